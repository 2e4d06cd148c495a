"""The Matplotlib figures' data, against arithmetic and against walking the schedule's records."""

import io
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib import rc_context
from matplotlib.colors import to_hex
from picture_cases import DRAM, ODD_NAMES, PORT, crowd, odd, on_a_free_host, pair, priced, side_by_side

from stream_sim.support.errors import InputError
from stream_sim.visualization import memory_image, timeline
from stream_sim.visualization.memory_usage import plot_memory_usage
from stream_sim.visualization.schedule import plot_timeline_brokenaxes, visualize_timeline_plotly

VIEWS = {visualize_timeline_plotly: "p.html", plot_timeline_brokenaxes: "p.png", plot_memory_usage: "p.png"}


def artist(axes, label):
    return next(child for child in axes.get_children() if child.get_label() == label)


def bars(figure, label, section=0):
    """(lane, left, right, colour) of each bar."""
    lanes = {tick.get_position()[1]: tick.get_text() for tick in figure.axes[0].get_yticklabels()}
    collection = artist(figure.axes[section], label)
    corners = [path.vertices for path in collection.get_paths()]
    return [
        (lanes[round(c[0, 1] + c[2, 1]) / 2], c[0, 0], c[2, 0], to_hex(color))
        for c, color in zip(corners, collection.get_facecolor(), strict=False)
    ]


def shares(figure, label="transfers", lane_px=26):
    """(lane, left, right, bottom, top) of each bar. The last two are shares of its lane."""
    ticks = {tick.get_position()[1]: tick.get_text() for tick in figure.axes[0].get_yticklabels()}
    found = []
    for corners in (path.vertices for path in artist(figure.axes[0], label).get_paths()):
        middle = min(ticks, key=lambda y: abs(y - corners[0, 1]))
        edges = [round(0.5 + (middle - y) / (0.72 * lane_px), 9) for y in (corners[2, 1], corners[0, 1])]
        found.append((ticks[middle], corners[0, 0], corners[2, 0], *edges))
    return found


def legend(figure):
    entries = zip(figure.legends[0].get_texts(), figure.legends[0].get_patches(), strict=True)
    return {text.get_text(): to_hex(swatch.get_facecolor()) for text, swatch in entries}


def words(figure):
    return "\n".join(text.get_text() for text in figure.texts)


def test_tiles_and_transfers_lie_where_arithmetic_puts_them():
    figure = plot_timeline_brokenaxes(pair())
    a, b = legend(figure)["a"], legend(figure)["b"]
    assert a != b
    assert bars(figure, "tiles") == [("Core 0", 68, 132, a), ("Core 2", 196, 260, b)]
    outward, back = ["Core(0) -> Core(1)", "Core(1) -> Core(2)"], ["Core(2) -> Core(1)", "Core(1) -> Core(0)"]
    assert sorted(bars(figure, "transfers")) == sorted(
        [(PORT, 0, 64, a), (PORT, 64, 68, a)]
        + [(link, 68, 72, b) for link in (PORT, *outward)]
        + [(link, 132, 196, b) for link in outward]
        + [(link, 260, 324, b) for link in (*back, PORT)]
    )
    [line] = artist(figure.axes[0], "dependencies").get_segments()
    assert line.tolist() == [[132, figure.axes[0].get_yticks()[0]], [196, figure.axes[0].get_yticks()[2]]]
    assert "Latency 324 cycles (324 ns)  ·  Energy 6.4 nJ  ·  EDP 2.07e+06" in words(figure)
    assert "merged" not in words(figure)


def test_transfers_that_share_a_port_are_stacked_as_high_as_their_shares():
    figure = plot_timeline_brokenaxes(side_by_side())
    assert [bar[1:] for bar in shares(figure) if bar[:2] == (DRAM, 0)] == [(0, 128, 0, 0.25), (0, 128, 0.25, 0.5)]
    assert "as high as its mean share" in words(figure)


def test_sections_show_their_own_events_and_options_leave_things_out():
    figure = plot_timeline_brokenaxes(pair(), False, (0, 75), (25, 25), False)
    assert [axes.get_xlim() for axes in figure.axes] == [(0, 81), (243, 324)]
    assert [[bar[0] for bar in bars(figure, "tiles", i)] for i in (0, 1)] == [["Core 0"], ["Core 2"]]
    lanes = [tick.get_text() for tick in figure.axes[0].get_yticklabels()]
    assert lanes == ["Core 0", "Core 1", "Core 2", "Power, to 48 mW"]  # 16 MACs of 1 pJ, beside 32 bits of 1 pJ
    assert not bars(figure, "transfers")
    assert not artist(figure.axes[0], "dependencies").get_segments()


def test_merged_bars_keep_every_lane_s_busy_time_and_say_so():
    scme = crowd()
    figure, records = plot_timeline_brokenaxes(scme), scme.schedule.as_dict()
    expected, drawn = Counter(), Counter()
    for event in records["tiles"] + records["transfers"]:
        for lane in event.get("links") or [f"Core {event['core']}"]:
            expected[lane] += event["end"] - event["start"]
    tiles, transfers = shares(figure, "tiles", 48), shares(figure)
    assert len(tiles) <= 8_000
    assert len(transfers) <= 6_000
    for one, other in pairwise(sorted(tiles)):  # side by side, or one on top of the other
        assert one[0] != other[0] or one[2] <= other[1] or one[4] <= other[3]
    assert all(0 <= bottom < top <= 1 for *_, bottom, top in tiles + transfers)
    for lane, left, right, bottom, top in tiles + transfers:
        drawn[lane] += (right - left) * (top - bottom)
    assert drawn == pytest.approx(expected)
    assert len(set(legend(figure).values())) == 32 + 1
    for note in (
        "Tiles too thin to draw are merged",
        "Transfers are merged",
        f"Of {39 * 256:,} dependencies",
        "busiest of 40",
    ):
        assert note in words(figure)


def test_merged_tiles_stand_beside_exact_transfers(monkeypatch):
    monkeypatch.setattr(timeline, "MOST_TILE_BARS", 1)
    bars = [trace for trace in visualize_timeline_plotly(pair()).data if trace.type == "bar"]
    assert sum(sum(trace.x) for trace in bars) == 2 * 64 + sum(
        round(324 * share) for share in pair().link_utilization.values()
    )


def test_a_priced_host_s_calls_take_their_time():
    [call], figure = priced().schedule.as_dict()["host_calls"], plot_timeline_brokenaxes(priced())
    assert bars(figure, "tiles")[-1] == ("Host", call["start"], call["end"], legend(figure)["b"])
    assert f"\n{(call['end'] - call['start']) / priced().latency:.0%}\n" in words(figure)
    assert "incomplete" not in words(figure)


def test_of_many_links_and_memories_the_idlest_are_left_out(monkeypatch):
    monkeypatch.setattr("stream_sim.visualization.timeline.MOST_LINKS_IN_AN_IMAGE", 3)
    monkeypatch.setattr(memory_image, "MANY_MEMORIES", 1)
    timeline, memory = plot_timeline_brokenaxes(pair()), plot_memory_usage(pair())
    assert {bar[0] for bar in bars(timeline, "transfers")} == {PORT, "Core(0) -> Core(1)", "Core(1) -> Core(2)"}
    assert "the 3 busiest are drawn. None of the others is busy for more than 20%" in words(timeline)  # 64 of 324
    assert [axes.get_label() for axes in memory.axes] == ["core0.sram", "core2.sram"]
    assert "Of 3 memories, the 2 that hold anything" in words(memory)


def test_memory_steps_are_exact():
    panels = {axes.get_label(): axes for axes in plot_memory_usage(pair()).axes}
    assert list(panels) == ["core0.sram", "core1.sram", "core2.sram"]
    totals, edges, weights = artist(panels["core0.sram"], "activations").get_data()
    assert edges.tolist() == [0, 64, 68, 132, 196, 324]
    assert (totals - weights).tolist() == [2048, 2048, 4096, 2048, 0]
    assert weights.tolist() == [0, 128, 128, 0, 0]
    assert artist(panels["core0.sram"], "weights").get_data().values.tolist() == weights.tolist()
    assert artist(panels["core0.sram"], "capacity").get_ydata() == [4096 * 8] * 2


def test_a_section_of_memory_starts_at_the_level_reached():
    totals, edges, _ = artist(plot_memory_usage(pair(), (25,), (25,)).axes[0], "activations").get_data()
    assert (edges.tolist(), totals.tolist()) == ([81, 132, 162], [4224, 2048])


@pytest.mark.parametrize("most_steps", [4_000, 50])
def test_memory_peaks_are_the_scme_s_even_when_thinned(monkeypatch, most_steps):
    monkeypatch.setattr(memory_image, "MOST_STEPS", most_steps)
    figure = plot_memory_usage(crowd())
    steps = {axes.get_label(): artist(axes, "activations").get_data().values for axes in figure.axes}
    assert {name: totals.max() for name, totals in steps.items()} == crowd().max_memory_usage
    assert max(map(len, steps.values())) <= most_steps
    assert ("fullest moment" in words(figure)) == (most_steps == 50)


def test_odd_names_stay_text():
    def drawn(figure):
        with rc_context({"svg.fonttype": "none"}):
            figure.savefig(svg := io.StringIO(), format="svg")
        return [text.text for text in ElementTree.fromstring(svg.getvalue()).iterfind(".//{*}text")]

    assert {*ODD_NAMES, "chain on </title>$y^$"} <= set(drawn(plot_timeline_brokenaxes(odd())))
    assert "chain on </title>$y^$" in drawn(plot_memory_usage(odd()))


def test_a_result_with_a_free_host_is_marked_incomplete(tmp_path):
    page, timeline, memory = (view(on_a_free_host(), fig_path=tmp_path / name) for view, name in VIEWS.items())
    assert all("incomplete" in title for title in (page.layout.title.text, words(timeline), words(memory)))
    assert len(artist(timeline.axes[0], "host calls").get_xdata()) == 1


@pytest.mark.parametrize(("name", "start"), [("p.PNG", b"\x89PNG"), ("p.pdf", b"%PDF"), ("p.svg", b"<?xml")])
def test_the_suffix_picks_the_format(tmp_path, name, start):
    plot_memory_usage(pair(), fig_path=tmp_path / "new" / name)
    assert [path.read_bytes()[: len(start)] for path in (tmp_path / "new").iterdir()] == [start]


def test_without_a_path_nothing_is_written_and_pyplot_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert all(view(pair()) is not None for view in VIEWS)
    assert not list(tmp_path.iterdir())
    assert plot_memory_usage(pair()).canvas.manager is None


def test_the_drawing_libraries_load_late():
    code = (
        "import sys, stream_sim.visualization.schedule, stream_sim.visualization.memory_usage;"
        "sys.exit('matplotlib' in sys.modules or 'plotly' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("view", VIEWS)
def test_a_wrong_result_or_path_is_refused(view, tmp_path):
    for wrong, cure in (([pair()], r"hall_of_fame\[0\]"), ("best.pickle", "load_scme"), (None, "evaluate")):
        with pytest.raises(InputError, match=cure):
            view(wrong)
    with pytest.raises(InputError, match=f"must end in {VIEWS[view][1:]}"):
        view(pair(), fig_path=tmp_path / "p.txt")
    with pytest.raises(InputError, match="but it is"):
        view(pair(), str(tmp_path / VIEWS[view]))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("view", [plot_timeline_brokenaxes, plot_memory_usage])
@pytest.mark.parametrize(
    ("starts", "lengths", "message"),
    [
        ((0, 90), (10,), "one of each per section"),
        ((95,), (10,), "from 95% to 105%"),
        ((-1,), (10,), "between 0% and 100%"),
        ((5,), (0,), "more than 0%"),
        ((), (), "Give 1 to 8"),
        ((np.nan,), (10,), "must be numbers"),
    ],
)
def test_bad_sections_are_refused(view, starts, lengths, message):
    with pytest.raises(InputError, match=message):
        view(pair(), section_start_percent=starts, percent_shown=lengths)
