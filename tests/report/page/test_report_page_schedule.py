"""The timeline and the drawing of the chip, in Chromium."""

from itertools import combinations

import pytest
from page_reading import figure, pair_report, press, report_on
from playwright.sync_api import expect
from visualization.picture_cases import chain, chip, side_by_side

import stream_sim
from stream_sim.report.analysis import analyze
from stream_sim.report.page import render_page

# Pixels from the canvas's corner, for three cores, five links and three memories.
LEFT, RIGHT = 196, 2
ROWS = {"critical": 36, "core 0": 84, "core 2": 132, "core 2, foot": 144, "memory 2": 372}
ROWS |= {"last resource, head": 226, "last resource, foot": 231}  # for two cores and five resources
COLOR = """([x, y]) => new Promise(done => requestAnimationFrame(() =>
    done([...document.querySelector("canvas").getContext("2d").getImageData(x, y, 1, 1).data])))"""
BOXES = "boxes => boxes.map(box => box.getBoundingClientRect().toJSON())"


def spot(page, row, share):
    width = page.locator("canvas").bounding_box()["width"] - LEFT - RIGHT
    return {"x": LEFT + share * width, "y": ROWS[row]}


def hover(page, row, share):
    page.locator("canvas").hover(position=spot(page, row, share))
    return page.locator("#tooltip:visible > *").all_text_contents()


def color(page, row, share):
    return page.evaluate(COLOR, list(spot(page, row, share).values()))


def test_hover_and_paint_agree_with_the_schedule(show):
    page = show(pair_report(), "schedule")
    expect(figure(page, "Compute")).to_have_text("39.5%")  # 128 of 324
    tile = ["b", "A tile on Core 2 · matrix", "64.0 ns: cycles 196 to 260", "On the critical path"]
    assert hover(page, "core 2", 250 / 324) == tile
    assert hover(page, "core 2", 150 / 324) == [
        "Idle: another tile",
        "196 ns: cycles 0 to 196",
        "Another tile 132 ns · Link 64.0 ns",
        "Waits for a tile of a on core 0, which ends at cycle 132",
        "Waits for 256 B of a.out (activations), core0.sram → core2.sram",
        "Then runs b",
    ]
    assert hover(page, "core 2", 300 / 324) == [
        "Idle: no work",
        "64.0 ns: cycles 260 to 324",
        "No tile follows on this core",
    ]
    assert hover(page, "critical", 100 / 324)[:2] == ["Critical path: compute", "a"]
    assert hover(page, "memory 2", 240 / 324)[2] == "Weights 16 B, activations 512 B"
    is_painted = [color(page, "core 2", cycle / 324)[3] == 255 for cycle in (194, 198, 258, 262)]
    assert is_painted == [False, True, True, False]
    assert color(page, "core 2, foot", 240 / 324) == [31, 41, 51, 255]
    page.get_by_label("Mark the critical path").uncheck()
    assert color(page, "core 2, foot", 240 / 324) == [0, 0, 0, 0]
    assert color(page, "memory 2", 240 / 324)[3] < 255  # 528 B of 4 KiB do not reach the middle of the row
    page.get_by_label("Scale memories").check()
    assert color(page, "memory 2", 240 / 324)[3] == 255
    expect(page.locator(".aggregation")).not_to_contain_text("≈")


def test_a_shared_port_is_as_full_as_its_load_and_names_all_that_share_it(show):
    page = show(analyze([side_by_side()]), "schedule")
    lines = hover(page, "last resource, foot", 0.1)
    assert [lines[0], *lines[1:5:2]] == ["dram port", *["a: 25.0% of it for 128 ns: cycles 0 to 128"] * 2]
    assert set(lines[2:5:2]) == {f"128 B of x (activations), dram → core{core}.sram" for core in (0, 1)}
    assert [color(page, f"last resource, {part}", 0.1)[3] == 255 for part in ("foot", "head")] == [True, False]


def test_zoom_and_pan_move_timeline_and_memory_together(show):
    page = show(pair_report(), "schedule")
    window, canvas = page.locator(".window"), page.locator("canvas")
    press(page, "Zoom in")
    expect(window).to_have_text("Cycles 81 to 243")
    assert hover(page, "core 2", 0.9)[0] == "b"
    assert hover(page, "memory 2", 0.9)[1].endswith("at cycle 226, its peak")
    page.mouse.down()
    hover(page, "core 2", 0.1)
    page.mouse.up()
    expect(window).to_have_text("Cycles 162 to 324")
    press(page, "Zoom out")
    expect(window).to_have_text("Cycles 0 to 324")
    canvas.dblclick(position=spot(page, "core 0", 0))
    expect(window).to_have_text("Cycles 0 to 108")
    canvas.press("ArrowUp")
    expect(window).to_have_text("Cycles 27 to 81")
    press(page, "Whole run")
    hover(page, "core 0", 0)
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    expect(window).to_have_text("Cycles 0 to 229")  # by the root of 2


def test_a_hundred_thousand_tiles_open_zoom_and_say_that_they_are_aggregated(show):
    names = [f"layer{index}" for index in range(25)]
    layers = [{"match": name, "cores": [i % 3], "tile": {"OY": 1, "OX": 1}} for i, name in enumerate(names)]
    scme = stream_sim.evaluate(chain(names, side=64), chip(), {"stacks": "all", "layers": layers})
    report = analyze([scme])
    assert report["solutions"][0]["figures"]["tiles"] == 25 * 64 * 64
    largest = report | {"solutions": report["solutions"] * 4}  # three extremes and a knee
    assert len(render_page(largest).encode()) < 15e6
    page = show(report, "schedule")
    expect(page.locator(".aggregation")).to_contain_text("Rows marked ≈ are aggregated")
    for _ in range(3):
        press(page, "Zoom in")
    start, end = (round(scme.latency * share / 16) for share in (7, 9))
    shown = [int(word.replace(",", "")) for word in page.locator(".window").text_content().split()[1::2]]
    assert shown == pytest.approx([start, end], abs=1)
    assert "aggregated" in hover(page, "core 0", 0.5)[1]
    assert color(page, "core 0", 0.5)[3] > 64


def mesh(side, **changes):
    links = [{"mesh": {"rows": side, "cols": side}, "bandwidth": "32 bit/cycle"}]
    return chip(cores=["matrix"] * side**2, links=links, **changes)


def torus():
    """Each of its two networks has a router at every core."""
    entry = {"torus": {"rows": 3, "cols": 3}, "one_way": True, "bandwidth": "32 bit/cycle", "interface": "8 bit/cycle"}
    return chip(cores=["matrix"] * 9, links=[entry | {"network": name} for name in ("a", "b")])


def ring_with_bus():
    links = [{kind: list(range(count)), "bandwidth": "32 bit/cycle"} for kind, count in (("ring", 4), ("bus", 6))]
    offchip = [
        {"name": name, "holds": holds, "bandwidth": "32 bit/cycle", "energy": "1 pJ/bit"}
        for name, holds in (("flash", ["weights"]), ("dram", ["inputs", "outputs"]))
    ]
    return chip(cores=["matrix"] * 6, links=links, offchip=offchip)


BUFFER = {"name": "l2", "size": "64 KiB", "cores": "each", "bandwidth": "64 bit/cycle", "energy": "0 pJ/bit"}


@pytest.mark.parametrize(
    ("hardware", "columns", "links"),
    [
        (ring_with_bus, 6, 8 + 1 + 2),
        (lambda: mesh(4), 4, 48 + 1),
        (lambda: mesh(6, buffers=[BUFFER]), 6, 120 + 36 + 1),
        (torus, 3, 2 * (18 + 18) + 1),
    ],
    ids=["ring", "mesh", "mesh with buffers", "torus with routers"],
)
def test_the_chip_shows_every_link_and_no_box_covers_another(show, hardware, columns, links):
    page = show(report_on(hardware()), "schedule")
    assert page.locator(".chip .link").count() == links
    assert len({round(box["x"]) for box in page.locator(".chip .box.core").evaluate_all(BOXES)}) == columns
    [frame], boxes = page.locator(".chip").evaluate_all(BOXES), page.locator(".chip .box").evaluate_all(BOXES)
    for a, b in combinations(boxes, 2):
        assert a["right"] < b["left"] or b["right"] < a["left"] or a["bottom"] < b["top"] or b["bottom"] < a["top"]
    for box in page.locator(".chip .box, .chip text").evaluate_all(BOXES):
        assert frame["left"] <= box["left"] and box["right"] <= frame["right"]
        assert frame["top"] <= box["top"] and box["bottom"] <= frame["bottom"]


def test_a_large_chip_opens_with_its_busiest_rows(show):
    page = show(report_on(mesh(4)), "schedule")
    before = page.locator("canvas").bounding_box()["height"]
    page.get_by_label("All memories").check()
    assert page.locator("canvas").bounding_box()["height"] == before + 6 * 34
