"""Draws a roofline with Matplotlib."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from stream_sim.accounting.events import Events
from stream_sim.accounting.layers import layer_accounts
from stream_sim.accounting.roofline import offchip_bits_per_cycle, peak_macs_per_cycle, roofline_points
from stream_sim.errors import InputError
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.visualization.sheet import MARGIN_PX, PAPER_PX, TOP_PX, Sheet
from stream_sim.visualization.style import GREY, INK, figures_of, layer_color, printable, title_of

MOST_NAMED = 8
_LEFT_PX, _PLOT_PX, _LEGEND_ROW_PX = 92, 340, 17


def draw_roofline(scme: StreamCostModelEvaluation) -> Figure:
    accounts, layers = layer_accounts(Events(scme.schedule), scme.accelerator), scme.workload.layers
    points = sorted(roofline_points(scme.workload, accounts), key=lambda p: -accounts["overlapped_cycles"][p.layer])
    if not points:
        raise InputError(f"{scme.workload.name}: no core runs a convolution or a matmul, so there is no roofline.")
    peak, bytes_per_cycle = (
        peak_macs_per_cycle(scme.accelerator, scme.workload),
        offchip_bits_per_cycle(scme.accelerator) / 8,
    )
    macs = sum(layers[point.layer].macs for point in points)
    whole = 8 * macs / max(accounts["offchip_bits"].sum(), 1), macs / scme.latency
    intensities = [whole[0], peak / bytes_per_cycle, *(p.macs_per_byte for p in points if p.macs_per_byte)]
    left, right = min(intensities) / 3, max(intensities) * 4
    on_chip = [point for point in points if not point.macs_per_byte]

    named = sorted(points[:MOST_NAMED])
    colors = {point.layer: layer_color(point.layer) for point in named}
    entries = [(printable(layers[point.layer].name, 30), colors[point.layer]) for point in named]
    entries += [("Other layers", GREY)] * (len(points) > len(named))
    notes = ["A layer's cycles are those in which any of its tiles or transfers runs. Rings are layers at one point."]
    notes += ["A triangle at the right edge is a layer that moves nothing off-chip."] * bool(on_chip)
    legend_top = TOP_PX + _PLOT_PX + 56
    sheet = Sheet(
        title_of(scme), figures_of(scme), legend_top + _LEGEND_ROW_PX * (-(-len(entries) // 3) + 2), notes, PAPER_PX
    )
    box = (_LEFT_PX, TOP_PX - 8, PAPER_PX - _LEFT_PX - MARGIN_PX, _PLOT_PX)
    axes = sheet.axes(box, "MACs per off-chip byte", "MACs per cycle")
    _draw_roofs(axes, peak, bytes_per_cycle, left, right)
    style: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.5, "zorder": 3, "clip_on": False}
    for marker, label, own in (("o", "layers", [p for p in points if p.macs_per_byte]), (">", "on chip", on_chip)):
        own = own[::-1]  # the named ones on top
        x, y = [p.macs_per_byte or right for p in own], [p.macs_per_cycle for p in own]
        sizes = _areas(x, y, named=sum(p.layer in colors for p in own))
        axes.scatter(x, y, sizes, c=[colors.get(p.layer, GREY) for p in own], marker=marker, label=label, **style)
    [star] = axes.plot(*whole, "*", color=INK, markersize=11, markeredgewidth=0, zorder=4, label="The whole run")
    axes.legend(handles=[star], loc="lower right", edgecolor=GREY, fontsize=8.5, labelcolor=INK, handletextpad=0.2)
    axes.set(xlim=(left, right), ylim=(min(whole[1], peak / 5, *(p.macs_per_cycle for p in points)) / 2, peak * 2))
    title = "Layers" if len(named) == len(points) else f"The {len(named)} longest of {len(points):,} layers with MACs"
    sheet.text(MARGIN_PX, legend_top, title, color=INK, weight="bold")
    sheet.legend(MARGIN_PX - 4, legend_top + 8, entries, loc="upper left", ncols=3, columnspacing=1.2)
    return sheet.figure


def _areas(x: list[float], y: list[float], named: int) -> list[float]:
    """The named points are the last. One that later ones would hide grows, and shows as a ring around them."""
    places = np.log([x, y]).T[len(x) - named :]
    hiding = [(abs(places[index + 1 :] - place).max(axis=1) < 0.06).sum() for index, place in enumerate(places)]
    return [36.0] * (len(x) - named) + [(6 + 3.5 * count) ** 2 for count in hiding]


def _draw_roofs(axes: Axes, peak: float, bytes_per_cycle: float, left: float, right: float) -> None:
    ridge = peak / bytes_per_cycle
    axes.loglog([left, ridge, right], [left * bytes_per_cycle, peak, peak], color=INK, linewidth=1.2, label="roofs")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:,.12g}"))
        axis.set_minor_formatter(NullFormatter())
    style: dict[str, Any] = {"textcoords": "offset points", "ha": "right", "size": 8, "color": INK}
    axes.annotate(f"{peak:,} MACs a cycle", (right, peak), (-4, 5), **style)
    axes.annotate(f"{bytes_per_cycle:,.4g} B a cycle off-chip", (ridge, peak), (-14, -4), **style)
