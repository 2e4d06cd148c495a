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
from stream_sim.visualization.layers import OTHER_COLOR, OTHER_NAME
from stream_sim.visualization.paper import PX_PER_INCH, PX_PER_PT, Paper
from stream_sim.visualization.sheet import Sheet, legend_size
from stream_sim.visualization.style import BAND, INK, PALE_BLUE, RED, ROSE, figures_of, outline_color, title_of
from stream_sim.visualization.timeline import Section, Timeline

_NAMES_SHARE, _ENTRY_SHARE = 0.36, 0.42  # of the width: the most for a lane's name, and for a layer's in the legend


def draw_timeline(timeline: Timeline, width_inches: float) -> Figure:
    paper, heading = Paper(width_inches * PX_PER_INCH), (title_of(timeline.scme), figures_of(timeline.scme))
    legend_title, listed, has_others = timeline.legend()
    labels = paper.fitted(timeline.layer_names, min(_ENTRY_SHARE * paper.room_px, 280 - 140 * paper.is_narrow), listed)
    entries = [(label, timeline.keys[layer].color) for label, layer in zip(labels, listed, strict=True)]
    entries += [(OTHER_NAME, OTHER_COLOR)] * has_others
    top = paper.heading(*heading)[-1].y_px + 2 * paper.row_px
    legend_top = top + timeline.height + 3.4 * paper.row_px
    height = legend_top + (legend_size(paper, entries)[1] if entries else 0)
    sheet = Sheet(*heading, height, timeline.notes, paper.width_px)

    names = [lane.name for lane in timeline.lanes]
    if paper.is_narrow:
        names = [name.replace(" <-> ", "↔").replace(" -> ", "→") for name in names]
    names = paper.fitted(names, _NAMES_SHARE * paper.room_px)
    left, right = paper.margin_px + 6 + max(map(paper.text_px, names)), paper.width_px - paper.margin_px
    width = right - left - paper.text_px("100%") - paper.margin_px / 3
    row = sheet.broken_axes((left, top, width, timeline.height), [s.window for s in timeline.sections])
    for axes, section in zip(row, timeline.sections, strict=True):
        _draw_section(axes, timeline, section, section.window.cycles / axes.bbox.width)
    row[0].set_yticks(timeline.middles, names, parse_math=False)
    row[0].tick_params(axis="y", length=0, pad=4)

    sheet.text(right, top - 7, "Busy", ha="right")
    for lane in timeline.lanes:
        sheet.text(right, top + lane.middle, lane.busy, ha="right")
    sheet.text(left + width / 2, top + timeline.height + 2.3 * paper.row_px, "Time (cycles)", ha="center", color=INK)
    if entries:
        sheet.titled_legend(legend_top, legend_title, entries)
    return sheet.figure


def _draw_section(axes: Axes, timeline: Timeline, section: Section, cycles_per_px: float) -> None:
    start, end = section.window
    heights = np.array([lane.height - 2 for lane in timeline.lanes])
    bands = _rectangles(np.full(len(heights), start), np.full(len(heights), end), timeline.middles, heights)
    axes.add_collection(PolyCollection(bands, facecolors=BAND, linewidths=0, zorder=0), autolim=False)
    for label, bars in (("tiles", section.tiles), ("transfers", section.transfers)):
        axes.add_collection(_collection(timeline, bars, label, cycles_per_px), autolim=False)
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
        axes.plot(frames["deadline"], frames["y"], "|", color=RED, markersize=9, mew=1.6, label="deadlines")
    edges, powers_mw = section.power
    style: dict[str, Any] = {"facecolor": ROSE, "linewidth": 0, "snap": False, "label": "power"}
    if len(powers_mw):
        axes.add_artist(StepPatch(timeline.power_heights(powers_mw), edges, baseline=timeline.height - 1, **style))
    axes.set_xlim(start, end)
    axes.set_ylim(timeline.height, 0)


def _collection(timeline: Timeline, bars: Table, label: str, cycles_per_px: float) -> PolyCollection:
    layers, shade = np.unique(bars["layer"], return_inverse=True)
    colors = [timeline.keys[layer].color for layer in layers]
    return PolyCollection(
        _rectangles(bars["left"], bars["left"] + bars["width"], *timeline.extents(bars)),
        facecolors=to_rgba_array(colors)[shade],
        edgecolors=to_rgba_array(list(map(outline_color, colors)))[shade],
        linewidths=(timeline.outlines_px(bars, cycles_per_px) / PX_PER_PT).tolist(),
        snap=False,  # snapped to pixels, short bars would vanish or swell
        label=label,
    )


def _rectangles(left: Table, right: Table, middle: Table, height: Table) -> list[Table]:
    top, bottom = middle - height / 2, middle + height / 2
    return list(np.array([[left, top], [right, top], [right, bottom], [left, bottom]]).transpose(2, 0, 1))
