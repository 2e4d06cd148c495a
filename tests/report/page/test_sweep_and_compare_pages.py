import pytest
from page_reading import column, exported, figure, press, rows
from toys import chain, chip, on

import stream_sim

MARKUP = "<img src=x onerror=alert(1)>"


def sweep_of(**keys):
    layers = {"layers": [{"name": "a", "op": "conv", "input": [1, 16, 16, 16], "channels": 16, "kernel": 1}]}
    return {
        "workloads": [{"workload": layers, "name": MARKUP}],
        "hardware": chip(),
        "search": {"evaluations": 5},
    } | keys


def test_a_sweep_s_page_names_the_best_design_and_keeps_names_as_text(show):
    widths = ["4 bit/cycle", "16 bit/cycle", "8 bit/cycle"]  # all so narrow that the port sets the latency
    page = show(stream_sim.sweep(sweep_of(vary={"offchip.bandwidth": widths}), jobs=1), kind="sweep")
    assert "Design 1 is the best" in page.locator(".verdict").inner_text()
    assert column(page, "designs", 1) == [widths[1], widths[2], widths[0]]
    assert column(page, "effects", 1) == widths
    assert figure(page, "Points").inner_text() == "3"
    assert [row["Workload"] for row in exported(page, "points")] == [MARKUP] * 3
    for name in ("designs", "effects"):
        assert {(row["Model"], row["Hardware"]) for row in exported(page, name)} == {(MARKUP, "toy_chip")}
    assert page.locator("img").count() == 0
    assert page.locator("svg circle").count() == 3 * (3 + 1)  # three charts, and a mark on the best


def test_both_tables_of_a_sweep_give_one_inference(show):
    result = stream_sim.sweep(sweep_of(search={"evaluations": 1, "batch": 4}), jobs=1)
    page, (point,) = show(result, kind="sweep"), result["rows"]
    for name in ("designs", "points"):
        (row,) = exported(page, name)
        assert float(row["Latency per inference (µs)"]) == pytest.approx(point["latency_cycles"] / 1e3 / 4)
        assert float(row["Energy per inference (nJ)"]) == pytest.approx(point["energy_pj"] / 1e3 / 4)


def test_a_sweep_ranked_by_memory_shows_it(show):
    search = {"evaluations": 1, "objectives": ["memory"]}
    result = stream_sim.sweep(sweep_of(search=search, vary={"activation_bits": [16, 8]}), jobs=1)
    page, peaks = show(result, kind="sweep"), [row["peak_memory_bits"] / 8192 for row in result["rows"]]
    assert float(figure(page, "Peak memory").inner_text().split()[0]) == pytest.approx(min(peaks), rel=0.01)
    for name, expected in (("designs", sorted(peaks)), ("points", peaks)):
        assert [float(row["Peak memory (KiB)"]) for row in exported(page, name)] == pytest.approx(expected)
    assert page.locator("svg", has_text="Peak memory").count() == 2


def test_a_sweep_with_no_result_gives_the_reasons(show):
    page = show(stream_sim.sweep(sweep_of(area={"budget": "1 um2"}), jobs=1), kind="sweep")
    assert "No design has a complete result" in page.locator(".verdict").inner_text()
    assert "over budget" in rows(page, "points")[0]


def test_a_comparison_s_page_sets_layers_side_by_side(show):
    model, mapping = chain(("x", 16, 3), ("y", 8, 1)), on(("*", [0]))
    a, b = (stream_sim.evaluate(model, chip(clock=clock), mapping) for clock in ("1 GHz", "2 GHz"))
    page = show(stream_sim.compare(a, b), kind="compare")
    assert "0.500 × A" in page.locator(".figure", has_text="Latency").last.inner_text()
    assert rows(page, "changes") == [["clock", "1 GHz", "2 GHz"]]
    assert column(page, "layers") == ["x", "y"]
    press(page, "Energy and place")
    assert rows(page, "layers")[0][-4:-2] == ["0", "0"]
