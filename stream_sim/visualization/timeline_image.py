"""Draws a timeline with Matplotlib."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.markers import CARETRIGHTBASE
from matplotlib.patches import StepPatch

from stream_sim.engine.schedule.timeline import Table
from stream_sim.visualization.sheet import AXIS_PX, MARGIN_PX, TOP_PX, WIDTH_PX, Sheet
from stream_sim.visualization.style import BAND, INK, PALE_BLUE, RED, ROSE, figures_of, layer_color, printable, title_of
from stream_sim.visualization.timeline import Section, Timeline

_LETTER_PX, _BUSY_PX, _LEGEND_ROW_PX = 6.6, 40, 17


def draw_timeline(timeline: Timeline) -> Figure:
    legend_title, listed = timeline.legend()
    entries = [(printable(timeline.layer_names[layer], 40), layer_color(layer)) for layer in listed]
    entry_px = 44 + _LETTER_PX * max((len(name) for name, _ in entries), default=0)
    columns = min(8, int((WIDTH_PX - 2 * MARGIN_PX) / entry_px))
    legend_px = _LEGEND_ROW_PX * (-(-len(entries) // columns) + 2) if entries else 0
    axis_top = TOP_PX + timeline.height
    sheet = Sheet(title_of(timeline.scme), figures_of(timeline.scme), axis_top + AXIS_PX + legend_px, timeline.notes)

    names = [printable(lane.name, 40) for lane in timeline.lanes]
    left = MARGIN_PX + 8 + _LETTER_PX * max(map(len, names))
    width = WIDTH_PX - left - _BUSY_PX - MARGIN_PX
    row = sheet.broken_axes((left, TOP_PX, width, timeline.height), [s.window for s in timeline.sections])
    for axes, section in zip(row, timeline.sections, strict=True):
        _draw_section(axes, timeline, section)
    row[0].set_yticks(timeline.middles, names, parse_math=False)
    row[0].tick_params(axis="y", length=0, pad=6)

    sheet.text(WIDTH_PX - MARGIN_PX, TOP_PX - 8, "Busy", ha="right")
    for lane in timeline.lanes:
        sheet.text(WIDTH_PX - MARGIN_PX, TOP_PX + lane.middle, lane.busy, ha="right")
    sheet.text(left + width / 2, axis_top + 36, "Time (cycles)", ha="center", color=INK, size=9)
    if entries:
        sheet.text(MARGIN_PX, axis_top + AXIS_PX + 2, legend_title, color=INK, weight="bold")
        sheet.legend(MARGIN_PX - 4, axis_top + AXIS_PX + 10, entries, loc="upper left", ncols=columns)
    return sheet.figure


def _draw_section(axes: Axes, timeline: Timeline, section: Section) -> None:
    start, end = section.window
    heights = np.array([lane.height - 2 for lane in timeline.lanes])
    bands = _rectangles(np.full(len(heights), start), np.full(len(heights), end), timeline.middles, heights)
    axes.add_collection(PolyCollection(bands, facecolors=BAND, linewidths=0, zorder=0), autolim=False)
    for label, bars in (("tiles", section.tiles), ("transfers", section.transfers)):
        axes.add_collection(_collection(timeline, bars, label), autolim=False)
    lines = list(np.stack([section.dependencies["cycles"], section.dependencies["y"]], axis=-1))
    opacity = timeline.line_opacity * 0.6  # unlike a page's lines, these darken where they cross
    dependencies = LineCollection(lines, colors=INK, linewidths=0.5, alpha=opacity, zorder=0.9, label="dependencies")
    axes.add_collection(dependencies, autolim=False)
    if len(section.host_calls):
        cycles = timeline.scme.schedule.tiles["start"][section.host_calls]
        y = np.full(len(cycles), timeline.middles[timeline.host_lane])
        axes.plot(cycles, y, "D", color=INK, markersize=4, clip_on=False, label="host calls")
    if len(frames := timeline.frames):
        spans = _rectangles(frames["release"], frames["end"], frames["y"], np.full(len(frames), 9))
        colors = np.where(frames["end"] > frames["deadline"], ROSE, PALE_BLUE).tolist()
        axes.add_collection(PolyCollection(spans, facecolors=colors, linewidths=0, label="frames"), autolim=False)
        axes.hlines(frames["y"], frames["end"], frames["deadline"], color=RED, linewidth=0.5)
        axes.plot(frames["release"], frames["y"], ls="", marker=CARETRIGHTBASE, color=INK, ms=5, label="releases")
        axes.plot(frames["deadline"], frames["y"], "|", color=RED, markersize=12, mew=1.6, label="deadlines")
    edges, powers_mw = section.power
    style: dict[str, Any] = {"facecolor": ROSE, "linewidth": 0, "snap": False, "label": "power"}
    if len(powers_mw):
        axes.add_artist(StepPatch(timeline.power_heights(powers_mw), edges, baseline=timeline.height - 1, **style))
    axes.set_xlim(start, end)
    axes.set_ylim(timeline.height, 0)


def _collection(timeline: Timeline, bars: Table, label: str) -> PolyCollection:
    layers, shade = np.unique(bars["layer"], return_inverse=True)
    return PolyCollection(
        _rectangles(bars["left"], bars["left"] + bars["width"], *timeline.extents(bars)),
        facecolors=to_rgba_array([layer_color(layer) for layer in layers])[shade],
        edgecolors=to_rgba_array([layer_color(layer, 0.14) for layer in layers])[shade],
        linewidths=timeline.outline_px * 0.6,
        snap=False,  # snapped to pixels, short bars would vanish or swell
        label=label,
    )


def _rectangles(left: Table, right: Table, middle: Table, height: Table) -> list[Table]:
    top, bottom = middle - height / 2, middle + height / 2
    return list(np.array([[left, top], [right, top], [right, bottom], [left, bottom]]).transpose(2, 0, 1))
