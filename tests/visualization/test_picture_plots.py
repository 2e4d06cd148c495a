"""The front, roofline and energy plots against arithmetic, and results in a notebook."""

import io
import pickle
from xml.etree import ElementTree

import pytest
from matplotlib import rc_context
from picture_cases import ODD_NAMES, chain, chip, crowd, front, odd, on_a_free_host, on_host, pair

import stream_sim
from stream_sim.support.errors import InputError
from stream_sim.utils import load_scme, save_scme
from stream_sim.visualization.energy import plot_energy
from stream_sim.visualization.front import plot_front
from stream_sim.visualization.roofline import plot_roofline


def artists(axes):
    return {child.get_label(): child for child in axes.get_children()}


def energies(axes):
    return {tick.get_text(): bar.get_width() for tick, bar in zip(axes.get_yticklabels(), axes.patches, strict=True)}


def test_the_front_has_its_solutions_bounds_and_baseline():
    [axes], best = plot_front(front()).axes, front()[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("Latency (cycles)", "Energy (nJ)")
    assert artists(axes)["Front"].get_xydata().tolist() == [[scme.latency, scme.energy / 1000] for scme in front()]
    latency, energy, _ = best.search.baseline
    assert artists(axes)["Baseline"].get_xydata().tolist() == [[latency, energy / 1000]]
    upright, level = axes.lines[-2:]
    assert upright.get_xdata()[0] == best.lower_bound.latency_cycles > axes.get_xlim()[0]
    assert level.get_ydata()[0] == best.lower_bound.energy_pj / 1000 > axes.get_ylim()[0]
    other = artists(plot_front(pair(), ("memory", "edp")).axes[0])
    assert other["Front"].get_xydata().tolist() == [pytest.approx([2 * 528 / 1024, 324 * 6400 / 1e6])]
    assert "Baseline" not in other


def test_the_roofline_lies_where_arithmetic_puts_it():
    drawn = artists(plot_roofline(pair()).axes[0])
    assert drawn["roofs"].get_xydata()[1].tolist() == [48 / 4, 48]  # three cores of 16 PEs, and 4 B a cycle
    # A layer has 1,024 MACs, and moves 256 B and its 16 B of weights off-chip. b also waits for a's result.
    expected = [[1024 / 272, 1024 / (64 + 4 + 64 + 64)], [1024 / 272, 1024 / (64 + 4 + 64)]]
    assert sorted(drawn["layers"].get_offsets().tolist()) == expected
    assert drawn["The whole run"].get_xydata().tolist() == [[2048 / 544, 2048 / 324]]


def test_a_layer_with_no_off_chip_traffic_is_at_the_edge():
    mapping = {"layers": [{"match": "Conv", "cores": [0], "tile": "whole", "preload": True}]}
    [axes] = plot_roofline(stream_sim.evaluate(chain("abc"), chip(), mapping)).axes
    assert artists(axes)["on chip"].get_offsets().tolist() == [[axes.get_xlim()[1], 16]]


def test_each_panel_of_energy_adds_up():
    components, layers = map(energies, plot_energy(pair()).axes)
    assert components == pytest.approx({"Off-chip memory": 544 * 8 / 1000, "Operations": 2.048})
    assert layers == pytest.approx({"a": 3.2, "b": 3.2})
    layers = energies(plot_energy(crowd()).axes[1])
    assert list(layers)[10:] == ["30 other layers"]
    assert sum(layers.values()) == pytest.approx(crowd().energy / 1000)


@pytest.mark.parametrize("plot", [plot_front, plot_roofline, plot_energy])
def test_plots_keep_names_as_text_and_save_for_papers(plot, tmp_path):
    figure = plot(odd(), fig_path=tmp_path / "p.pdf")
    assert b"/CIDFontType2" in (tmp_path / "p.pdf").read_bytes()
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg := io.StringIO(), format="svg")
    texts = {text.text for text in ElementTree.fromstring(svg.getvalue()).iterfind(".//{*}text")}
    assert {"chain on </title>$y^$", *(() if plot is plot_front else ODD_NAMES)} <= texts
    with pytest.raises(InputError, match="load_scme"):
        plot("best.pickle")
    with pytest.raises(InputError, match="must end in"):
        plot(pair(), fig_path=tmp_path / "p.html")


def test_what_has_no_picture_is_refused():
    for draw, message in (
        (lambda: plot_roofline(on_host("a")), "no roofline"),
        (lambda: plot_front([]), "hall of fame"),
        (lambda: plot_front([pair(), odd()]), "different problems"),
        (lambda: plot_front(front(), "front.pdf"), "two names"),
        (lambda: plot_front(front(), ("latency", "heat")), 'no objective "heat"'),
    ):
        with pytest.raises(InputError, match=message):
            draw()
    assert set(energies(plot_energy(on_host("a")).axes[0])) == {"Host", "Off-chip memory"}


def test_results_show_themselves_with_names_as_text():
    def texts(result):
        return list(ElementTree.fromstring(result._repr_html_()).itertext())

    assert {"324 cycles (324 ns)", "6.4 nJ", "Core(3) <-> Any", "68.0%"} <= set(texts(pair()))
    assert "incomplete" in texts(on_a_free_host())[0]
    assert texts(front())[0] == texts(front()[0])[0] == "chain on <i>$y^$"
    assert {f"{scme.latency:,}" for scme in front()} | set(front()[0].assumptions) <= set(texts(front()))


def test_a_hall_of_fame_is_a_list_however_it_is_stored(tmp_path):
    assert isinstance(front(), list)
    save_scme(front(), tmp_path / "saved.pickle")
    (tmp_path / "dumped.pickle").write_bytes(pickle.dumps(front()))
    for path in tmp_path.iterdir():
        assert isinstance(loaded := load_scme(path), list)
        assert loaded._repr_html_() == front()._repr_html_()
