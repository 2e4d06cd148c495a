"""The tabs and their controls, in Chromium."""

import pytest
import toys
from page_reading import TABS, column, figure, open_tab, pair_report, press, report_on, rows, table
from playwright.sync_api import expect
from visualization.picture_cases import chain, chip, on_a_free_host, on_host, pair, priced

import stream_sim
from stream_sim.report.analysis import analyze

CLIPPED = """() => [document.documentElement, ...document.querySelectorAll(".card, .scroller")]
    .filter(box => box.scrollWidth > box.clientWidth).map(box => box.textContent.slice(0, 40))"""
PRESS_ALL = """() => {
    const texts = [], pressed = new Set(), main = document.querySelector("main");
    const next = () => [...main.querySelectorAll(".switcher button, [type=checkbox], .opener")]
        .find(control => !pressed.has(control) && pressed.add(control));
    for (let control; control = next(); texts.push(main.innerHTML)) control.click();
    return [main.innerHTML, ...texts].join();
}"""
REPORTS = {
    "a plain run": pair_report,
    "a free host": lambda: analyze([on_a_free_host()]),
    "a priced host": lambda: analyze([priced()]),
    "other aims": lambda: analyze(
        stream_sim.explore(chain("ab"), chip(), objectives=["edp", "memory"], evaluations=30, progress=False)
    ),
    "only the host": lambda: analyze([on_host("a")]),
}


@pytest.mark.parametrize("case", REPORTS)
def test_every_tab_draws_whole_with_every_switch(show, case):
    page = show(REPORTS[case]())
    assert page.locator(".caution").count() == (case == "a free host")
    for tab in TABS:
        open_tab(page, tab)
        assert page.locator("h2").count() > 0
        assert page.evaluate(CLIPPED) == []
        markup = page.evaluate(PRESS_ALL)
        assert [word for word in ("NaN", "undefined", "null", "Infinity", "∞", "[object") if word in markup] == []


def test_the_overview_gives_the_figures(show):
    page = show(pair_report())
    assert page.locator(".verdict p").first.text_content() == pair_report()["solutions"][0]["verdict"]["sentences"][0]
    expected = {
        "Latency": "0.000324 ms",
        "Frame rate": "7,812,500 frames/s",  # the port takes 64 cycles for an input, and 64 for an output
        "MACs": "2.05 k",
        "Utilisation": "13.2%",  # 2,048 MACs of 48 × 324
        "Read from off-chip": "288 B",
        "Written off-chip": "256 B",
    }
    assert {label: figure(page, label).text_content() for label in expected} == expected
    assert rows(page, "cores")[0] == ["Core 0 · matrix", "64.00", "19.8", "19.8"]
    assert rows(page, "links")[0] == ["offchip port", "136.00", "42.0", "0.5"]
    assert rows(page, "bit-widths") == [["Conv", "8", "8", "8", "2"]]
    assert rows(page, "inputs-and-outputs")[0][:4] == ["x", "input", "1×4×8×8", "float32"]


def test_the_threshold_chooses_the_gaps(show):
    page = show(pair_report())
    threshold = page.get_by_label("Longer than")
    expect(threshold).to_have_value("0.002")  # 1% of 324 ns, rounded down
    assert len(rows(page, "gaps")) == 5
    threshold.fill("500")
    expect(table(page, "gaps")).to_contain_text("The longest is 324 ns")
    threshold.fill("0.1")
    assert [row[:3] for row in rows(page, "gaps")] == [
        ["Core 1", "0", "324.00"],
        ["Core 2", "0", "196.00"],
        ["Core 0", "132.00", "192.00"],
    ]
    threshold.fill("0.196")
    assert column(page, "gaps") == ["Core 1"]


def test_picking_a_point_switches_every_tab(show):
    def on(first, second):
        layers = [{"match": name, "cores": [core], "tile": "whole"} for name, core in (("a", first), ("b", second))]
        return stream_sim.evaluate(chain("ab"), chip(), {"stacks": "none", "layers": layers})

    report = analyze([pair(), on(0, 0)])  # on one core: 68 in, 2 × 64, and 64 out
    report["baseline"] = {"latency_cycles": 400, "energy_pj": 7000.0, "peak_memory_bits": 8000}
    report["front"].append(report["front"][0] | {"index": 2, "latency_cycles": 360})
    page = show(report)
    assert [page.locator(mark).count() for mark in (".point", ".detailed", ".baseline", ".bound")] == [3, 2, 1, 2]
    page.locator(".point:not(.detailed)").hover()
    expect(page.get_by_role("tooltip")).to_contain_text("no detail")
    page.get_by_role("button", name="Solution 1").click()
    expect(figure(page, "Latency")).to_have_text("0.000260 ms")
    expect(page.locator("#picker select")).to_have_value("1")
    open_tab(page, "Operators")
    expect(figure(page, "With overlap")).to_have_text("260 ns")
    page.locator("#picker select").select_option("0")
    expect(figure(page, "With overlap")).to_have_text("324 ns")


def test_a_search_shows_its_convergence(show):
    report = analyze(stream_sim.explore(chain("ab"), chip(), evaluations=30, progress=False))
    history = [(1, 900, 50.0), (4, 900, 40.0), (9, 700, 40.0), (20, 600, 40.0)]
    report["search"]["history"] = [dict(zip(("evaluations", "latency", "energy"), row, strict=True)) for row in history]
    card = show(report).get_by_role("region", name="Convergence")
    assert card.locator(".gain").count() == 3
    press(card, "Energy")
    assert card.locator(".gain").count() == 2


def test_operators_switch_graphs_and_open_to_loop_nests(show):
    page = show(pair_report(), "operators")
    assert rows(page, "layers")[0][:5] == ["a", "Conv", "64", "64.00", "64.00"]
    expect(figure(page, "Compute")).to_have_text("128 ns")
    press(page, "Tensors")
    assert rows(page, "layers")[1] == ["b", "Conv", "a.out, b.w", "b.out", "1×4×8×8, 4×4×1×1", "1×4×8×8"]
    page.locator("tr.opens").last.click()
    expect(page.locator(".nest")).to_contain_text("64 cycles on core 2, at 100.0% utilisation")
    expect(page.locator(".loops")).to_contain_text("for OX in range(8)")
    page.locator("tr.opens").last.click()
    expect(page.locator(".nest")).to_have_count(0)
    press(page, "As imported")
    expect(figure(page, "Nodes")).to_have_text("2")
    assert rows(page, "nodes")[1] == ["b", "Conv", "on a core", "b", "2", "1,024"]


def test_a_frame_rate_gives_its_bandwidth(show):
    page = show(pair_report(), "analysis")
    target, caution = page.get_by_label("Target"), page.locator(".caution")
    target.fill("1000000")
    expect(figure(page, "Needed")).to_have_text("512 MB/s")  # the weights stay
    expect(figure(page, "Of the fullest channel")).to_have_text("12.8%")
    expect(caution).to_have_count(0)
    target.fill("7800000")
    expect(caution).to_have_count(0)
    target.fill("8000000")
    expect(caution).to_contain_text("more bandwidth than the chip has")
    for bad in ("", "-3"):
        target.fill(bad)
        expect(page.locator("main")).to_contain_text("Type a rate above 0")


def test_a_frame_rate_must_fit_each_memory(show):
    flash = {"name": "flash", "holds": ["inputs"], "bandwidth": "1 GB/s", "energy": "1 pJ/bit"}
    dram = {"name": "dram", "holds": ["weights", "outputs"], "bandwidth": "100 GB/s", "energy": "1 pJ/bit"}
    scme = stream_sim.evaluate(toys.chain(("a", 16, 3)), toys.chip(offchip=[flash, dram]), toys.on(("*", [0])))
    page = show(stream_sim.analyze(scme), "analysis")
    page.get_by_label("Target").fill("200000")  # but the array takes 9,216 ns
    expect(page.locator(".caution")).to_contain_text("The chip has that bandwidth")
    page.get_by_label("Target").fill("1000000")  # of 4,096 B of inputs, and as many of outputs
    expect(figure(page, "Of the fullest channel")).to_have_text("409.6%")
    expect(page.locator(".caution")).to_contain_text("more bandwidth than the chip has (flash")
    open_tab(page, "Schedule")
    expect(page.get_by_label("Roofline")).to_contain_text("flash: 1")


def test_a_layer_counts_under_its_first_keyword(show):
    page = show(report_on(chip(), ["Enc.up", "enc.down", "dec.up", "head"]), "analysis")
    page.get_by_label("Keywords").fill("ENC, up,, (, enc")
    assert [row[:3] for row in rows(page, "groups")] == [
        ["enc", "2", "2,048"],
        ["up", "1", "1,024"],
        ["(", "0", "0"],
        ["(the rest)", "1", "1,024"],
    ]


def test_measured_times_and_gains_show_when_present(show):
    layer = {"layer": 1, "measured_us": 4.0, "estimated_us": 3.0, "error": -0.25, "names": ["b_kernel"]}
    layer["with_layers"] = []
    measured = layer | {"file": "board.csv", "layers": [layer], "mean_absolute_error": 0.25, "notes": []}
    measured |= {"unmatched": [{"name": "copy", "measured_us": 2.0}], "unmeasured": [0]}
    gain = {"resource": "off-chip bandwidth", "change": "32 to 64", "assumes": "It is free.", "error": None}
    gain |= {"latency_cycles": 243, "energy_pj": 6400.0, "latency_gain": 0.25, "energy_gain": 0.0}
    gain |= {"reference_latency_cycles": 324, "reference_energy_pj": 6400.0}
    failed = gain | dict.fromkeys(("latency_cycles", "energy_pj", "latency_gain", "energy_gain")) | {"error": "No fit."}
    page = show(pair_report() | {"measured": measured, "what_if": [gain, failed]}, "analysis")
    assert rows(page, "measured") == [["b", "b_kernel", "4.00", "3.00", "-25.0"]]
    expect(page.locator("main")).to_contain_text("copy: 2.00 µs")
    open_tab(page, "What would help")
    assert [row[1:] for row in rows(page, "what-would-help")] == [
        ["32 to 64", "243.00", "25.0", "6,400.00", "0"],
        ["32 to 64. No fit.", "–", "–", "–", "–"],
    ]
    expect(page.locator("details")).to_contain_text("It is free.")


def test_without_gains_it_gives_the_command(show):
    expect(show(pair_report(), "what-would-help").locator(".command")).to_contain_text("--what-if")
