"""The interactive timeline, in Chromium."""

import pytest
from picture_cases import ODD_NAMES, PORT, crowd, odd, on_a_free_host, pair, priced
from playwright.sync_api import expect

from stream_sim.support.errors import InputError
from stream_sim.visualization.schedule import visualize_timeline_plotly

LINES = "g.scatterlayer path.js-line[style*='stroke-width: 0.8px']"
PIXEL = """([lane, cycle]) => {
    const plot = document.getElementById("timeline"), {xaxis, yaxis} = plot._fullLayout;
    const {left, top} = plot.getBoundingClientRect();
    const y = yaxis.tickvals[yaxis.ticktext.indexOf(lane.replace("<", "&lt;").replace(">", "&gt;"))];
    return [left + xaxis._offset + xaxis.l2p(cycle), top + yaxis._offset + yaxis.l2p(y)];
}"""


@pytest.fixture
def show(open_page):
    def show(scme, **options):
        page = open_page(lambda path: visualize_timeline_plotly(scme, fig_path=path, **options))
        page.wait_for_selector(".updatemenu-button")
        return page

    return show


def hover(page, lane, cycle, off_px=0):
    page.mouse.move(0, 0)
    page.wait_for_selector(".hovertext", state="detached")
    x, y = page.evaluate(PIXEL, [lane, cycle])
    page.mouse.move(x + off_px, y)
    page.wait_for_selector(".hovertext")
    return page.locator(".hovertext tspan.line").all_text_contents()


def test_it_draws_and_hover_gives_the_figures(show):
    page = show(pair())
    links = [f"Core({a}) -> Core({b})" for a, b in ((0, 1), (1, 0), (1, 2), (2, 1))]
    power = "Power, to 48 mW"  # 16 MACs of 1 pJ a cycle, beside 32 bits of 1 pJ
    assert page.locator(".ytick").all_text_contents() == ["Core 0", "Core 1", "Core 2", *links, PORT, power]
    assert page.locator(".barlayer .point").count() == 2 + 10
    assert "324 cycles (324 ns)  ·  Energy 6.4 nJ  ·  EDP 2.07e+06" in page.locator(".gtitle").text_content()
    tile = ["b (Conv)", "K 0:4, C 0:4, OY 0:8, OX 0:8", "64 cycles, from 196 to 260", "1.02 nJ"]
    assert hover(page, "Core 2", 250) == tile
    for lane in (PORT, "Core(1) -> Core(2)"):
        assert hover(page, lane, 70) == [
            "b (16 B of weights)",
            "b.w [0:4, 0:4, 0:1, 0:1]",
            "offchip → core2.sram",
            "4 cycles, from 68 to 72",
            "128 pJ",
        ]


@pytest.mark.parametrize("at_first", [False, True])
def test_the_switch_shows_and_hides_dependencies(show, at_first):
    page = show(pair(), draw_dependencies=at_first, draw_communication=False)
    assert page.locator(".ytick").count() == 3 + 1  # cores, and power
    expect(page.locator(LINES)).to_have_count(int(at_first))
    for shown in (not at_first, at_first):
        page.locator(".updatemenu-button", has_text="Show" if shown else "Hide").click()
        expect(page.locator(LINES)).to_have_count(int(shown))


def test_odd_names_stay_text(show):
    page = show(odd())
    assert page.title() == "chain on </title>$y^$"
    assert page.locator(".gtitle").text_content().startswith(page.title())
    assert page.locator(".legendtext").all_text_contents() == list(ODD_NAMES)
    for name, tile in zip(ODD_NAMES, odd().schedule.tiles, strict=True):
        assert hover(page, "Core 0", int(tile["start"]) + 30)[0] == f"{name} (Conv)"
    assert hover(page, PORT, 66)[1].startswith(f"{ODD_NAMES[0]}.w [")


def test_host_calls_have_a_lane(show):
    page = show(on_a_free_host())
    assert "incomplete: 1 layer on the host" in page.locator(".gtitle").text_content()
    assert hover(page, "Host", on_a_free_host().latency, off_px=-2)[0] == "b (Hardmax)"


def test_a_priced_host_s_call_is_a_bar():
    [bar] = [trace for trace in visualize_timeline_plotly(priced()).data if trace.name == "b"]
    assert bar.hovertext[0].startswith("<b>b</b> (Hardmax)<br>On the host<br>")
    assert bar.base[0] + bar.x[0] == priced().latency


def test_a_crowd_is_merged_and_says_so(show):
    page = show(crowd())
    assert page.locator(".barlayer .point").count() <= 14_001
    assert page.locator(".legendtext").count() == 33
    assert "Tiles are merged by layer" in "".join(page.locator(".annotation").all_text_contents())


def test_a_thin_bar_answers_from_nearby_and_dragging_zooms(show):
    page, lane = show(pair(side=20)), "Core(1) -> Core(2)"
    assert hover(page, lane, 406, off_px=3)[3] == "4 cycles, from 404 to 408"
    page.mouse.move(*page.evaluate(PIXEL, [lane, 300]))
    page.mouse.down()
    page.mouse.move(*page.evaluate(PIXEL, [lane, 500]), steps=3)
    page.mouse.up()
    page.wait_for_function("document.getElementById('timeline').layout.xaxis.range[0] > 290")
    assert hover(page, PORT, 402)[3] == "4 cycles, from 400 to 404"


def test_a_window_shows_a_crowd_s_tiles_one_by_one():
    figure = visualize_timeline_plotly(crowd(), draw_communication=False, window_cycles=(1000, 1200))
    tiles = crowd().schedule.tiles
    starts = [start for trace in figure.data if trace.type == "bar" and trace.hovertext for start in trace.base]
    assert sorted(starts) == tiles["start"][(tiles["end"] > 1000) & (tiles["start"] < 1200)].tolist()
    assert figure.layout.xaxis.range == (1000, 1200)


@pytest.mark.parametrize("window", [(5, 5), (-1, 9), (400, 500), (1, 2, 3), "all"])
def test_a_bad_window_is_refused(window):
    with pytest.raises(InputError, match="window_cycles"):
        visualize_timeline_plotly(pair(), window_cycles=window)
