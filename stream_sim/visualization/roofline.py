"""Each layer's speed against its off-chip traffic, under the chip's roofs."""

from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from stream_sim.evaluation.accounting.arrays import NONE
from stream_sim.evaluation.accounting.events import Events
from stream_sim.evaluation.accounting.layers import layer_accounts
from stream_sim.evaluation.accounting.offchip import channels_of, traffic_bits
from stream_sim.evaluation.accounting.roofline import (
    RooflinePoint,
    peak_macs_per_cycle,
    roofline_point,
    roofline_points,
)
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.support.errors import InputError
from stream_sim.visualization import arguments
from stream_sim.visualization.arguments import FigPath
from stream_sim.visualization.layers import OTHER_COLOR, OTHER_NAME, layer_keys, legend_of
from stream_sim.visualization.paper import MARGIN_PX, PAPER_PX, Paper
from stream_sim.visualization.sheet import TOP_PX, Sheet, legend_size, saved
from stream_sim.visualization.style import GREY, INK, figures_of, printable, title_of

__all__ = ["plot_roofline"]

# The marker of the layers under a slope, and the line of that slope.
_LOOKS: tuple[tuple[str, Any], ...] = (("o", "-"), ("s", "--"), ("D", ":"), ("p", "-."))
_LEFT_PX, _PLOT_PX, _LABEL_PX = 92, 340, 200
_DOT_AREA = 36.0  # in square points


def plot_roofline(scme: StreamCostModelEvaluation, fig_path: FigPath = None) -> Figure:
    """A point for each layer with MACs, and one for the run; written as PNG, PDF or SVG if `fig_path` is given."""
    arguments.check_scme(scme)
    arguments.check_path(fig_path, arguments.IMAGE_SUFFIXES)
    return saved(_draw(scme), fig_path)


def _draw(scme: StreamCostModelEvaluation) -> Figure:
    events, layers, channels = Events(scme.schedule), scme.workload.layers, channels_of(scme.accelerator)
    accounts, traffic = layer_accounts(events, scme.accelerator), traffic_bits(events, channels)
    points = roofline_points(executed := scme.schedule.executed_macs, accounts, channels, traffic)
    keys, paper = layer_keys(events), Paper(PAPER_PX)
    points.sort(key=lambda point: (keys[point.layer].rank is None, keys[point.layer].rank))
    if not points:
        raise InputError(f"{scme.workload.name}: no core runs a convolution or a matmul, so there is no roofline.")
    peak, macs = peak_macs_per_cycle(scme.accelerator, scme.workload), sum(executed[p.layer] for p in points)
    whole = roofline_point(NONE, macs, scme.schedule.span_cycles, channels, traffic.sum(axis=0))
    rates = sorted({p.channel_bits_per_cycle for p in (whole, *points) if p.channel_bits_per_cycle}, reverse=True)
    intensities = [
        *(8 * peak / rate for rate in rates),
        *(p.macs_per_byte for p in (whole, *points) if p.macs_per_byte),
    ]
    left, right = min(intensities) / 3, max(intensities) * 4
    on_chip = [point for point in points if not point.macs_per_byte]

    title, listed, has_others = legend_of(keys, [point.layer for point in points])
    colors = {layer: keys[layer].color for layer in listed}
    entries = list(zip(paper.fitted([layer.name for layer in layers], _LABEL_PX, listed), colors.values(), strict=True))
    entries += [(OTHER_NAME, OTHER_COLOR)] * has_others
    notes = ["A layer's cycles are those in which any of its tiles or transfers runs. Rings are layers at one point."]
    notes += ["A triangle at the right edge is a layer that moves nothing off-chip."] * bool(on_chip)
    notes += ["Bytes are those of the off-chip channel that a layer keeps busy longest."] * (len(channels) > 1)
    legend_top = TOP_PX + _PLOT_PX + 56
    sheet = Sheet(title_of(scme), figures_of(scme), legend_top + legend_size(paper, entries)[1], notes, PAPER_PX)
    box = (_LEFT_PX, TOP_PX - 8, PAPER_PX - _LEFT_PX - MARGIN_PX, _PLOT_PX)
    axes = sheet.axes(box, "MACs per off-chip byte", "MACs per cycle")
    _draw_axes(axes, peak, right)
    handles = []
    for rate, (marker, line) in zip(rates, cycle(_LOOKS)):
        corners = [left, 8 * peak / rate, right], [left * rate / 8, peak, peak]
        axes.plot(*corners, line, color=INK, linewidth=1.2, label="roofs")
        _draw_points(axes, [p for p in points if p.channel_bits_per_cycle == rate], colors, right, marker, "layers")
        names = dict.fromkeys(str(p.channel) for p in (whole, *points) if p.channel_bits_per_cycle == rate)
        label = f"{printable(', '.join(names), 40)}: {rate / 8:,.4g} B a cycle"
        handles.append(
            Line2D([], [], color=INK, linestyle=line, linewidth=1.2, marker=marker, mfc="white", label=label)
        )
    _draw_points(axes, on_chip, colors, right, ">", "on chip")
    label = "The whole run" + f" ({printable(str(whole.channel), 30)})" * (len(channels) > 1)
    place = whole.macs_per_byte or right, whole.macs_per_cycle
    handles += axes.plot(*place, "*", color=INK, markersize=11, markeredgewidth=0, zorder=4, label=label)
    key = axes.legend(handles=handles, loc="lower right", edgecolor=GREY, fontsize=8.5, labelcolor=INK, handlelength=3)
    for text in key.get_texts():
        text.set_parse_math(False)
    lowest = min(peak / 5, *(p.macs_per_cycle for p in (whole, *points)))
    axes.set(xlim=(left, right), ylim=(lowest / 2, peak * 2))
    sheet.titled_legend(legend_top, f"{title} with MACs", entries)
    return sheet.figure


def _draw_points(
    axes: Axes, points: list[RooflinePoint], colors: dict[int, str], right: float, marker: str, label: str
) -> None:
    own = points[::-1]  # the named ones on top
    x, y = [p.macs_per_byte or right for p in own], [p.macs_per_cycle for p in own]
    sizes = _areas(x, y, named=sum(p.layer in colors for p in own))
    edges = [0.5 * (size == _DOT_AREA) for size in sizes]  # an edge would cover a thin ring
    style: dict[str, Any] = {"edgecolors": "white", "linewidths": edges, "zorder": 3, "clip_on": False}
    axes.scatter(x, y, sizes, c=[colors.get(p.layer, OTHER_COLOR) for p in own], marker=marker, label=label, **style)


def _areas(x: list[float], y: list[float], named: int) -> list[float]:
    """The named points are the last. One that later ones would hide grows, and shows as a ring around them."""
    places = np.log([x, y]).T[len(x) - named :]
    hiding = [(abs(places[index + 1 :] - place).max(axis=1) < 0.06).sum() for index, place in enumerate(places)]
    ring_pt = min(3.5, 24 / max([1, *hiding]))
    return [_DOT_AREA] * (len(x) - named) + [(6 + ring_pt * count) ** 2 for count in hiding]


def _draw_axes(axes: Axes, peak: float, right: float) -> None:
    axes.set(xscale="log", yscale="log")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:,.12g}"))
        axis.set_minor_formatter(NullFormatter())
    style: dict[str, Any] = {"textcoords": "offset points", "ha": "right", "size": 8, "color": INK}
    axes.annotate(f"{peak:,} MACs a cycle", (right, peak), (-4, 5), **style)
