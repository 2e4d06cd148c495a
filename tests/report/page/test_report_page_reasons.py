"""Asking the schedule why, in Chromium. What is expected is read from the schedule's own tables."""

from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from five_runs import run_named
from page_reading import exported, open_tab, press, rows, table
from playwright.sync_api import expect
from visualization.picture_cases import chain, chip

import stream_sim
from stream_sim.evaluation.accounting.events import Events
from stream_sim.report import timelines
from stream_sim.report.analysis import analyze
from stream_sim.visualization.layers import OTHER_COLOR, layer_keys

LEFT, RIGHT = 196, 2
TOP_OF_ROW = """name => {
    const canvas = document.querySelector("canvas"), tooltip = document.getElementById("tooltip");
    const { left, top, height } = canvas.getBoundingClientRect();
    const isAt = (y) => {
        canvas.dispatchEvent(new PointerEvent("pointermove", { clientX: left + 5, clientY: top + y + 0.5 }));
        return !tooltip.hidden && tooltip.firstChild.textContent.split(" · ")[0] === name;
    };
    let y = 0;
    while (y < height && !isAt(y)) y += 14;
    while (isAt(y - 1)) y--;
    return y;
}"""
PIXELS = """box => new Promise(done => requestAnimationFrame(() =>
    done([...document.querySelector("canvas").getContext("2d").getImageData(...box).data])))"""
SWATCHES = "items => items.map(item => [item.textContent, getComputedStyle(item.firstChild).color])"


def zoom_to(page, start, end):
    page.goto(f"{page.url.split('#')[0]}#schedule?cycles={start}-{end}&all-resources=true&all-memories=true")
    page.wait_for_function("start => location.hash.includes(start) && history.state", arg=f"cycles={start}-")


def spot(page, row, cycle=None):
    """By default, in the middle of the window."""
    (left, right), width = window(page), page.locator("canvas").bounding_box()["width"] - LEFT - RIGHT
    share = 0.5 if cycle is None else (cycle - left) / (right - left)
    return {"x": LEFT + share * width, "y": page.evaluate(TOP_OF_ROW, row) + 2}


def hover(page, row, cycle=None):
    page.locator("canvas").hover(position=spot(page, row, cycle))
    return page.locator("#tooltip:visible > *").all_text_contents()


def pixels(page, x, y, width=1, height=1):
    return np.reshape(page.evaluate(PIXELS, [int(x), y, width, height]), (-1, 4))


def window(page):
    return [int(word.replace(",", "")) for word in page.locator(".window").text_content().split()[1::2]]


def legend(page, title):
    return dict(page.locator(f".legends dt:text('{title}') + dd .legend > span").evaluate_all(SWATCHES))


def css(channels):
    return f"rgb({', '.join(map(str, channels[:3]))})"


def tensor_of(schedule, block):
    return schedule.header["tensors"][schedule.blocks["tensor"][block]]["name"]


def a_gap_tells_the_tile_or_tensor_that_it_awaits(page, run):
    schedule = run.front[0].schedule
    tiles, names = schedule.tiles, [layer["name"] for layer in schedule.header["layers"]]
    gaps = [
        (tiles["end"][before], tiles["start"][after], core, after)
        for core in range(len(schedule.header["cores"]))
        for before, after in pairwise(np.flatnonzero(tiles["core"] == core))
    ]

    def producers_of(tile):
        own = schedule.accesses[(schedule.accesses["tile"] == tile) & schedule.accesses["reads"]]["producer"]
        return tiles[own[own >= 0]]

    gaps.sort(key=lambda gap: gap[0] - gap[1])
    start, end, core, tile = next(gap for gap in gaps if (producers_of(gap[3])["end"] > gap[0]).any())
    producers = producers_of(tile)
    zoom_to(page, start, end)
    lines, last = hover(page, f"Core {core}"), producers[producers["end"].argmax()]
    assert lines[0].startswith("Idle: ") and lines[1].endswith(f"cycles {start:,} to {end:,}")
    assert any(names[last["layer"]] in line and line.endswith(f"ends at cycle {last['end']:,}") for line in lines)
    assert lines[-1] == f"Then runs {names[tiles['layer'][tile]]}"

    first = tiles[tiles["core"] >= 0][0]  # which can wait for nothing but a load
    if first["start"] and first["cause"] >= len(tiles):
        zoom_to(page, 0, first["start"])
        tensor = tensor_of(schedule, schedule.transfers["block"][first["cause"] - len(tiles)])
        assert any(x.startswith("Waits for") and f" of {tensor} (" in x for x in hover(page, f"Core {first['core']}"))


def long_gaps_open_with_rows_that_lead_to_the_timeline(page, run):
    schedule = run.front[0].schedule
    open_tab(page, "Overview")
    assert rows(page, "gaps")
    expected = []
    for core in range(len(schedule.header["cores"])):
        own = schedule.tiles[schedule.tiles["core"] == core]
        spans = zip([0, *own["end"]], [*own["start"], schedule.span_cycles], strict=True)
        expected += [(start - end, core, start, end) for start, end in spans if end > start]
    page.get_by_label("Longer than").fill("0")
    assert len(exported(page, "gaps")) == len(expected)
    _, core, start, end = min(expected)
    table(page, "gaps").locator("tbody button").first.click()
    expect(page.locator("canvas")).to_be_visible()
    left, right = window(page)
    assert left <= start and end <= right and right - left <= 1.5 * (end - start) + 1
    assert hover(page, f"Core {core}", (start + end) / 2)[0].startswith("Idle: ")


def a_memory_marks_its_peak_and_lists_its_tensors(page, run):
    schedule = run.front[0].schedule
    index, memory = max(enumerate(schedule.header["memories"]), key=lambda pair: pair[1]["peak_bits"])
    stays = schedule.residencies[schedule.residencies["memory"] == index]
    bits = schedule.blocks["bits"][stays["block"]]

    def is_there(cycle):
        return (stays["start"] <= cycle) & (cycle < stays["end"])

    def check_listing(cycle):
        expected, listed = Counter(), Counter()
        for block in stays["block"][is_there(cycle)]:
            expected[tensor_of(schedule, block)] += schedule.blocks["bits"][block] / 8
        for row in exported(page, "memory-contents"):
            listed[row["Tensor"]] += float(row["Size (B)"])
        assert listed == expected and listed
        expect(table(page, "memory-contents").locator("h3")).to_contain_text(f"at cycle {cycle:,}")
        return expected

    peak = next(cycle for cycle in np.sort(stays["start"]) if bits[is_there(cycle)].sum() == memory["peak_bits"])
    at_peak = spot(page, memory["name"], peak)
    assert pixels(page, *at_peak.values()).tolist() == [[31, 41, 51, 255]]
    page.locator("canvas").click(position=at_peak | {"x": 20})
    check_listing(peak)
    cycle = min(stays["end"].max() - 10, peak + 1000)
    zoom_to(page, cycle - 4.5, cycle + 5.5)
    page.locator("canvas").click(position=spot(page, memory["name"]))
    [(largest, _)] = check_listing(cycle).most_common(1)
    assert any(f" of {largest} (" in line for line in hover(page, memory["name"]))


def a_transfer_tells_its_tensor_size_source_and_target(page, run):
    schedule = run.front[0].schedule
    links, names = run.report["chip"]["links"], schedule.memory_names
    number = len(schedule.transfers) - 1 - schedule.transfers["sent"][::-1].argmax()  # the last has the least company
    transfer = schedule.transfers[number]
    port = next(link for link in schedule.routes[transfer["route"]] if links[link]["is_offchip"])
    zoom_to(page, transfer["start"], transfer["sent"])
    lines = hover(page, page.evaluate("port => report.resource_labels[port]", port), transfer["start"] + 0.5)
    [target] = schedule.targets["memory"][schedule.targets["transfer"] == number]
    size = page.evaluate("size", int(schedule.blocks["bits"][transfer["block"]]))
    tensor = tensor_of(schedule, transfer["block"])
    assert f"{size} of {tensor} (activations), {names[transfer['source']]} → {names[target]}" in lines


def a_search_jumps_to_its_layer_and_survives_with_the_zoom(page, run):
    schedule = run.front[0].schedule
    tile = schedule.tiles[np.argmax((schedule.tiles["end"] - schedule.tiles["start"]) * (schedule.tiles["core"] >= 0))]
    name, frames = schedule.header["layers"][tile["layer"]]["name"], schedule.event_frames[: len(schedule.tiles)]
    is_own = schedule.tiles["layer"] == tile["layer"]
    own = schedule.tiles[is_own & (frames == frames[is_own][0])]
    search = page.get_by_label("Find a layer")
    search.fill("no such thing")
    expect(page.locator(".found")).to_have_text("No such layer")
    search.fill(name)
    (left, right), start, end = window(page), own["start"].min(), own["end"].max()
    assert left <= start and end <= right and right - left <= 1.5 * (end - start) + 1
    middle = (own["start"][0] + own["end"][0]) / 2
    assert hover(page, f"Core {own['core'][0]}", middle)[0] == name
    press(page, "Zoom in")
    zoomed = window(page)
    open_tab(page, "Operators")
    for come_back in (page.go_back, page.reload):
        page.wait_for_function("() => location.href === addressText()")  # its writes are rationed
        come_back()
        expect(search).to_have_value(name)
        assert window(page) == pytest.approx(zoomed, abs=1)


def the_legends_have_the_colours_of_the_bars_and_of_the_pictures(page, run):
    schedule = run.front[0].schedule
    keys, labels = layer_keys(Events(schedule)), page.evaluate("report.layer_labels")
    colors = [css(bytes.fromhex(key.color[1:])) for key in keys]
    ranked = sorted((key.rank, labels[n], colors[n]) for n, key in enumerate(keys) if key.rank is not None)
    others = [("All other layers", css(bytes.fromhex(OTHER_COLOR[1:])))] * (len(ranked) < len(keys))
    assert list(legend(page, "Layers").items()) == [entry[1:] for entry in ranked] + others
    tiles = schedule.tiles[schedule.tiles["core"] >= 0]
    for color in {ranked[0][2], *(color for _, color in others)}:
        own = tiles[[colors[layer] == color for layer in tiles["layer"]]]
        tile = own[np.argmax(own["end"] - own["start"])]
        zoom_to(page, tile["start"], tile["end"])
        assert (
            css(
                pixels(
                    page,
                    *spot(page, f"Core {tile['core']}", tile["end"] - 0.2 * (tile["end"] - tile["start"])).values(),
                )[0]
            )
            == color
        )

    path, parts = run.report["solutions"][0]["critical_path"]["segments"], legend(page, "Critical path")
    assert not set(parts.values()) & {legend(page, "Memories")[kind] for kind in ("Weights", "Activations")}
    longest = np.argmax(np.subtract(path["end"], path["start"]))
    zoom_to(page, path["start"][longest], path["end"][longest])
    part = hover(page, "Critical path")[0].removeprefix("Critical path: ")
    [color] = [color for label, color in parts.items() if label.lower() == part.lower()]
    assert css(pixels(page, *spot(page, "Critical path").values())[0]) == color


def test_each_job(show, run):
    """On one page, since opening it takes longer than a job."""
    page = show(run.report, "schedule")
    for job in (
        a_gap_tells_the_tile_or_tensor_that_it_awaits,
        long_gaps_open_with_rows_that_lead_to_the_timeline,
        a_memory_marks_its_peak_and_lists_its_tensors,
        a_transfer_tells_its_tensor_size_source_and_target,
        a_search_jumps_to_its_layer_and_survives_with_the_zoom,
        the_legends_have_the_colours_of_the_bars_and_of_the_pictures,
    ):
        zoom_to(page, 0, run.front[0].schedule.span_cycles)
        job(page, run)


def test_a_layer_that_only_fills_the_ports_is_in_the_legend(show):
    assert "fc" in legend(show(run_named("mesh").report, "schedule"), "Layers")


def test_a_part_of_a_name_steps_through_its_layers(show):
    page = show(run_named("resnet18").report, "schedule")
    page.get_by_label("Find a layer").fill("DOWN sample")
    for stage in (2, 3, 4, 2):
        expect(page.locator(".found")).to_have_text(f"{stage - 1} of 3: layer{stage}.0.downsample")
        page.keyboard.press("Enter")
    press(page.locator(".legends"), "maxpool")
    expect(page.locator(".found")).to_have_text("1 of 1: maxpool")


@pytest.mark.parametrize("most_bars", [30_000, 100])
def test_a_lane_is_as_high_as_it_is_busy(show, monkeypatch, most_bars):
    """Each of 4,096 tiles loads its 4 B in a cycle, computes for one, and stores for one."""
    monkeypatch.setattr(timelines, "MOST_BARS", most_bars)
    layers = [{"match": "a", "cores": [0], "tile": {"OY": 1, "OX": 1}}]
    page = show(analyze([stream_sim.evaluate(chain("a", 64), chip(), {"prefetch": 0, "layers": layers})]), "schedule")
    page.get_by_label("Mark the critical path").uncheck()
    lane = pixels(page, LEFT + 100, page.evaluate(TOP_OF_ROW, "Core 0"), 800, 20)
    assert (lane[:, 3] > 200).mean() == pytest.approx(1 / 3, abs=0.05)


@pytest.mark.parametrize("settings", ["cycles=9-3&held=7-x", "cycles=0-1e99&held=0-1e99", "cycles=a&held=-"])
def test_a_mistyped_address_shows_the_whole_run(show, settings):
    run = run_named("decoder")
    page = show(run.report, f"schedule?{settings}")
    assert window(page) == [0, run.front[0].latency]
    expect(table(page, "memory-contents").locator("h3")).to_contain_text("its peak")


def test_a_report_of_the_first_release_tells_what_it_has(show):
    report = stream_sim.analyze(Path(__file__).parents[2] / "promises/format_1/run/report.json")
    page, gap = show(report, "schedule"), report["solutions"][0]["longest_gaps"][0]
    zoom_to(page, gap["start"], gap["start"] + gap["cycles"])
    assert hover(page, f"Core {gap['core']}")[0].startswith("Idle: ")
    assert hover(page, report["chip"]["memories"][0]["name"])[2].startswith("Weights ")
    assert len(legend(page, "Layers")) == len(report["layers"])
