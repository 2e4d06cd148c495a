"""Colours, names and sizes: by arithmetic, by the extents of Matplotlib's text, and by counting pixels."""

import io
import random
from collections import Counter
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from five_runs import RUNS, run_named
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.image import imread
from matplotlib.text import Text
from picture_cases import chain, chip, crowd, pair
from PIL import Image

import stream_sim
from stream_sim.cli import main
from stream_sim.evaluation.accounting.events import Events
from stream_sim.studies.quantize.picture import draw_candidates, draw_layers
from stream_sim.support.errors import InputError
from stream_sim.utils import save_scme
from stream_sim.visualization.energy import plot_energy
from stream_sim.visualization.graph import visualize_graph
from stream_sim.visualization.layers import layer_keys, short_names
from stream_sim.visualization.memory_usage import plot_memory_usage
from stream_sim.visualization.roofline import plot_roofline
from stream_sim.visualization.schedule import plot_timeline_brokenaxes, visualize_timeline_plotly

OTHERS = "All other layers"
PARTS = [
    "attention/self/query/MatMul",
    "attention/self/key/MatMul",
    "attention/output/dense/MatMul",
    "output/dense/MatMul",
]
EXPORTED = [f"/model/bert/encoder/layer.{block}/{part}" for block in range(8) for part in PARTS]


@cache
def exported():
    """PyTorch's names, on a chip whose own name is long."""
    return stream_sim.evaluate(chain(EXPORTED), chip(name="WM" * 30), {"layers": [{"match": "Conv", "tile": "whole"}]})


@cache
def a_fifth_busy():
    """A core takes a cycle for a pixel, whose 4 B in and 4 B out take 5 cycles or so off-chip."""
    offchip = {"bandwidth": "16 bit/cycle", "energy": "1 pJ/bit", "cores": [0]}
    layers = [{"match": "a", "cores": [0], "tile": {"OY": 1, "OX": 1}}]
    return stream_sim.evaluate(chain("a", side=19), chip(offchip=offchip), {"layers": layers, "prefetch": 0})


def assert_legible(figure):
    """Of each text that is drawn: it is 7 pt or more, on the sheet, and clear of all others."""
    drawn, draw = {}, Text.draw

    def recorded(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            drawn[text] = Text.get_window_extent(text, renderer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", recorded)
        FigureCanvasAgg(figure).draw()
    assert min(text.get_fontsize() for text in drawn) >= 7
    assert [text for text, box in drawn.items() if not all(figure.bbox.contains(*at) for at in box.corners())] == []
    assert [(a, b) for a, b in combinations(drawn, 2) if drawn[a].fully_overlaps(drawn[b])] == []
    return [text.get_text() for text in drawn]


def legend(figure):
    entries = zip(figure.legends[0].get_texts(), figure.legends[0].get_patches(), strict=True)
    return {text.get_text(): to_hex(swatch.get_facecolor()) for text, swatch in entries}


def inked_share(pixels):
    """Of a lane with one colour of bars, blue on a pale band: by the red of its pixels."""
    band, bar = 0xF4 / 255, int(layer_keys(Events(a_fifth_busy().schedule))[0].color[1:3], 16) / 255
    return (band - pixels[..., 0].mean()) / (band - bar)


def test_layers_rank_by_their_time_on_cores_and_links():
    # Each has 64 cycles on a core and 68 on the off-chip port. Only b's data cross links: 2 × (4 + 64 + 64) cycles.
    assert [key.rank for key in layer_keys(Events(pair().schedule))] == [1, 0]


def test_a_layer_that_only_fills_the_off_chip_ports_is_in_the_legend():
    scme, on_cores = run_named("mesh").front[0], Counter()
    for layer, start, end in scme.schedule.tiles[["layer", "start", "end"]].tolist():
        on_cores[scme.workload.layers[layer].name] += end - start
    assert "fc" not in dict(on_cores.most_common(32))
    assert "fc" in legend(plot_timeline_brokenaxes(scme, False, width_inches=3.5))


def test_short_names_keep_what_sets_them_apart():
    for most in (28, 20):
        for name, label in zip(EXPORTED, short_names(EXPORTED, most), strict=True):
            block, part = name.removeprefix("/model/bert/encoder/layer.").split("/", 1)
            assert block in label
            assert ["query", "key", "attention", "dense"][PARTS.index(part)] in label
    assert short_names(["/layer1/layer1.0/conv1/Conv", "a\nb"], 20) == ["layer1.0/conv1/Conv", "a\\nb"]


@pytest.mark.parametrize("most", [10, 16, 40])
def test_short_names_fit_and_are_distinct(most):
    rng, pieces = random.Random(most), ["/", ".", "_", "…", " #1", "1", "0", "conv", "x" * 30]
    names = list({"".join(rng.choices(pieces, k=rng.randint(1, 9))) for _ in range(500)}) + EXPORTED
    labels = short_names(sorted(names), most)
    assert len(set(labels)) == len(names)
    assert max(map(len, labels)) <= most


def test_a_layer_has_one_colour_in_all_pictures(open_page):
    scme = crowd()
    timeline = plot_timeline_brokenaxes(scme, False)
    listed = legend(timeline)
    assert len(set(listed.values())) == len(listed) == 32 + 1
    colors = {layer.name: listed.get(layer.name, listed[OTHERS]) for layer in scme.workload.layers}
    for collection in timeline.axes[0].collections[1:3]:
        assert {to_hex(color) for color in collection.get_facecolor()} <= set(listed.values())
    assert legend(plot_roofline(scme)) == listed
    axes = plot_energy(scme).axes[1]
    for tick, bar in zip(axes.get_yticklabels()[:10], axes.patches, strict=False):
        assert to_hex(bar.get_facecolor()) == colors[tick.get_text()]
    part = legend(plot_timeline_brokenaxes(scme, False, (0,), (1,)))
    assert part.items() <= listed.items()
    for trace in (trace for trace in visualize_timeline_plotly(scme).data if trace.type == "bar"):
        assert trace.marker.color == listed[trace.name]
        assert {colors[text[3 : text.index("</b>")]] for text in trace.hovertext} == {trace.marker.color}

    page = open_page(lambda path: visualize_graph(scme, path))
    page.click("text=By layer")
    page.click("#fit")
    fills = (
        "nodes => nodes.map(node => [node.firstChild.textContent, node.querySelector('.band').getAttribute('fill')])"
    )
    assert dict(page.locator(".node.layer").evaluate_all(fills)) == colors


@pytest.mark.parametrize("name", [*RUNS, "exported"])
@pytest.mark.sampled(2)
def test_timelines_and_memories_are_legible_in_a_column_and_on_a_page(name):
    scme = exported() if name == "exported" else run_named(name).front[0]
    for width_inches in (3.5, 7):
        timeline = plot_timeline_brokenaxes(scme, False, width_inches=width_inches)
        assert len(legend(timeline)) == len(timeline.legends[0].get_texts())
        for figure in (timeline, plot_memory_usage(scme, width_inches=width_inches)):
            assert figure.get_figwidth() == width_inches
            assert figure.get_figheight() < 10
            assert figure.axes[0].bbox.width > 0.3 * figure.bbox.width
            assert len(figure.axes[-1].get_xticks()) >= 2
            assert_legible(figure)


def test_a_column_has_the_fullest_of_many_memories():
    """The last 16 cores take two rows each, and the others one."""
    offchip = {"bandwidth": "32 bit/cycle", "energy": "1 pJ/bit"}
    hardware = chip(cores=["matrix"] * 24, offchip=offchip, links=[])
    rule = {"match": "a", "cores": list(range(24)), "split": {"OY": [1] * 8 + [2] * 16}, "tile": "whole"}
    figure = plot_memory_usage(stream_sim.evaluate(chain("a", 40), hardware, {"layers": [rule]}), width_inches=3.5)
    assert [axes.get_label() for axes in figure.axes] == [f"core{core}.sram" for core in range(8, 24)]
    assert figure.get_figheight() < 9
    assert "Of 24 memories, the 16 fullest are drawn." in assert_legible(figure)


@pytest.mark.parametrize("view", [plot_timeline_brokenaxes, plot_memory_usage])
def test_sections_stay_legible_and_a_wrong_width_is_refused(view, tmp_path):
    assert_legible(view(pair(), section_start_percent=(0, 50, 95), percent_shown=(30, 5, 5), width_inches=3.5))
    for width in (2, 350, "7in", None, True, np.nan):
        with pytest.raises(InputError, match="inches from 3 to 40"):
            view(pair(), fig_path=tmp_path / "p.png", width_inches=width)
    with pytest.raises(InputError, match="an inch for each"):
        view(pair(), section_start_percent=(0, 20, 40, 60), percent_shown=(5,) * 4, width_inches=3.5)
    assert not list(tmp_path.iterdir())


def test_export_takes_a_width(tmp_path):
    def status(*flags):
        with pytest.raises(SystemExit) as ended:
            main(["export", str(tmp_path / "pair.pickle"), "--out", str(tmp_path / "out"), *flags])
        return ended.value.code

    save_scme([pair()], tmp_path / "pair.pickle")
    assert status("--width", "0") == status("--width", "7", "--no-plots") == 2
    assert not (tmp_path / "out").exists()
    assert status("--width", "3.5") == 0
    for name in ("timeline.png", "memory.png"):
        with Image.open(tmp_path / "out" / name) as image:
            assert image.width / image.info["dpi"][0] == pytest.approx(3.5, abs=0.01)


@pytest.mark.parametrize("width_inches", [3.5, 7, 13])
def test_a_lane_of_an_image_is_as_full_as_it_is_busy(width_inches):
    assert a_fifth_busy().core_utilization[0] == pytest.approx(0.2, abs=0.01)
    figure = plot_timeline_brokenaxes(a_fifth_busy(), False, width_inches=width_inches)
    figure.set_dpi(300)
    (canvas := FigureCanvasAgg(figure)).draw()
    axes = figure.axes[0]
    first, second = axes.get_yticks()[:2]
    corners = [(0, first - 0.36 * (second - first)), (a_fifth_busy().latency, first + 0.36 * (second - first))]
    (left, top), (right, bottom) = axes.transData.transform(corners).round().astype(int)
    pixels = np.asarray(canvas.buffer_rgba())[::-1][bottom:top, left:right] / 255
    assert inked_share(pixels) == pytest.approx(0.2, abs=0.07)


def test_a_lane_of_the_page_is_as_full_as_it_is_busy(open_page):
    page = open_page(lambda path: visualize_timeline_plotly(a_fifth_busy(), False, False, path))
    lane = page.locator(".barlayer .trace").bounding_box()
    assert inked_share(imread(io.BytesIO(page.screenshot(clip=lane)))) == pytest.approx(0.2, abs=0.07)


def test_the_page_s_other_layers_look_as_their_swatch(open_page):
    page = open_page(lambda path: visualize_timeline_plotly(run_named("mesh").front[0], False, False, path))
    fills = "paths => paths.map(path => path.style.fill)"
    swatches = page.locator(".legend .legendpoints path").evaluate_all(fills)
    assert page.locator(".legendtext").all_text_contents()[-2:] == ["fc", OTHERS]
    assert set(page.locator(".barlayer .point path").evaluate_all(fills)) == set(swatches)
    assert set(page.locator(".barlayer .trace").last.locator("path").evaluate_all(fills)) == {swatches[-1]}


def test_exported_names_are_distinct_on_the_graph_and_the_page(open_page):
    names = [trace.name for trace in visualize_timeline_plotly(exported()).data if trace.type == "bar"]
    assert len(set(names)) == len(set(legend(plot_roofline(exported())))) == 32
    page = open_page(lambda path: visualize_graph(exported(), path))
    labels = page.locator(".layer .name").all_text_contents()
    assert len(set(labels)) == len(labels) > 8


def test_labels_of_snr_plots_stay_apart():
    names = [f"A{a}W{w}" for a in (4, 8, 16) for w in (4, 8, 16)]
    costs = [(100, 10.0)] * 5 + [(101, 10.2), (900, 60.0), (900, 60.0), (899, 59.9)]
    series = dict.fromkeys(("snr_db", "snr_alone_db", "channel_snr_alone_db", "output_snr_alone_db"), 20.0)
    document = {
        **{"workload": "w", "hardware": "h", "is_indicative": True, "energy_pj": 900, "min_snr_db": 30},
        "candidates": [
            {"name": name, "snr_db": snr_db, "latency_cycles": cost, "energy_pj": cost, "is_chosen": False}
            for name, (cost, snr_db) in zip(names, costs, strict=True)
        ],
        "layers": [{"name": name, **series} for name in EXPORTED],
        "weakest_layer": EXPORTED[0],
    }
    texts = Counter(assert_legible(draw_candidates(document, 1e9)))
    assert [texts[name] for name in names] == [2] * 9
    assert any(EXPORTED[0] in text for text in assert_legible(draw_layers(document)))
