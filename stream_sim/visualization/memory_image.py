"""Draws the occupancy of the memories with Matplotlib."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import StepPatch

from stream_sim.engine.schedule.timeline import Table
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.support.units import format_bits
from stream_sim.visualization.arguments import TimeWindow
from stream_sim.visualization.occupancy import occupancy_of, steps_in
from stream_sim.visualization.paper import PX_PER_INCH, Paper
from stream_sim.visualization.sheet import WIDTH_PX, Sheet
from stream_sim.visualization.style import BLUE, INK, ORANGE, RED, figures_of, percent, printable, title_of

MOST_STEPS = 4_000  # in a panel, which is fewer pixels wide
MANY_MEMORIES = 32  # beyond them, panels are small and unused memories have none
_WEIGHTS, _ACTIVATIONS, _CAPACITY = ORANGE, BLUE, RED
_LEAST_PANEL_PX = 310
_PRINTED_ROWS = 16  # of panels: more would not fit on a page
_LEAST_FILL = 0.03  # of its capacity; a memory that stays emptier is drawn to the scale of its peak


def draw_memories(scme: StreamCostModelEvaluation, windows: Sequence[TimeWindow], width_inches: float) -> Figure:
    """The heights in a panel's axes are in bits."""
    paper, heading = Paper(width_inches * PX_PER_INCH), (title_of(scme), figures_of(scme))
    # In print, the line along finer steps would blot out the colours under it.
    most = (int(paper.width_px / 2) if paper.is_narrow else MOST_STEPS) // len(windows)
    memories = scme.schedule.header["memories"]
    occupancy, notes = occupancy_of(scme.schedule), []
    drawn, which = _drawn(paper, memories, len(windows))
    if len(drawn) < len(memories):
        notes.append(f"Of {len(memories):,} memories, the {len(drawn):,} {which} are drawn.")
        memories, occupancy = [memories[index] for index in drawn], [occupancy[index] for index in drawn]
    panels = [[steps_in(steps, window, most) for window in windows] for steps in occupancy]
    if any(_full_scale_bits(memory) < memory["capacity_bits"] for memory in memories):
        notes.append(f"A memory that stays under {_LEAST_FILL:.0%} full is magnified to its peak.")
    if not all(is_exact for panel in panels for _, is_exact in panel):
        notes.append(f"Where use changes over {most:,} times, each of {most:,} slices shows its fullest moment.")
    peaks = ", ".join(f"{printable(name, 20)} {format_bits(bits)}" for name, bits in scme.max_offchip_usage.items())
    has_endpoints = any(memory.is_endpoint for memory in scme.accelerator.offchip)
    stores = "Endpoints and off-chip memory are" if has_endpoints else "Off-chip memory is"
    notes.append(printable(f"{stores} not drawn. Peak use: {peaks}.", 190))

    columns, height = _grid(paper, len(memories), len(windows))
    rows, heading_px = -(-len(memories) // columns), (2.2 if height > 40 else 1.6) * paper.row_px
    levels = [np.linspace(0, _full_scale_bits(memory), 3 if height >= 60 else 2).tolist() for memory in memories]
    scale_px = 10 + max(map(paper.text_px, {format_bits(bits) for own in levels for bits in own}))
    pitch = (paper.room_px + paper.row_px) / columns
    width = pitch - paper.row_px - scale_px
    names = paper.fitted([memory["name"] for memory in memories], 0.55 * width, is_bold=True)
    legend_y = paper.heading(*heading)[-1].y_px + 1.3 * paper.row_px
    bottom = legend_y + rows * (height + heading_px) + 4
    sheet = Sheet(*heading, bottom + 3.5 * paper.row_px, notes, paper.width_px)
    for index, (memory, panel, name) in enumerate(zip(memories, panels, names, strict=True)):
        row, column = divmod(index, columns)
        left, top = (
            paper.margin_px + scale_px + column * pitch,
            bottom - (rows - row) * (height + heading_px) + heading_px,
        )
        sections = sheet.broken_axes((left, top, width, height), windows)
        for axes, (steps, _) in zip(sections, panel, strict=True):
            _draw_steps(axes, steps, memory)
            axes.tick_params(labelbottom=index + columns >= len(memories))
        sections[0].set_yticks(levels[index], list(map(format_bits, levels[index])))
        room_px = width - paper.text_px(name, is_bold=True) - 8
        use = next((text for text in _uses(memory) if paper.text_px(text) <= room_px), "")
        sheet.text(left, top - 0.55 * paper.row_px, name, color=INK, weight="bold")
        sheet.text(left + width, top - 0.55 * paper.row_px, use, ha="right")
        if row == 0:
            sheet.text(left + width / 2, bottom + 2.3 * paper.row_px, "Time (cycles)", ha="center", color=INK)
    entries = [("Weights", _WEIGHTS), ("Activations", _ACTIVATIONS)]
    sheet.legend(paper.margin_px, legend_y, entries, loc="center left", ncols=2)
    return sheet.figure


def _drawn(paper: Paper, memories: list[dict[str, Any]], sections: int) -> tuple[list[int], str]:
    """The memories that have a panel, and what sets them apart."""
    fills = np.array([memory["peak_bits"] / memory["capacity_bits"] for memory in memories])
    most = _PRINTED_ROWS * _grid(paper, len(memories), sections)[0] if paper.is_narrow else len(memories)
    if len(memories) > min(MANY_MEMORIES, most) and 0 < np.count_nonzero(fills) <= most:
        return np.flatnonzero(fills).tolist(), "that hold anything"
    return sorted(np.argsort(-fills, kind="stable")[:most].tolist()), "fullest"


def _grid(paper: Paper, panels: int, sections: int) -> tuple[int, float]:
    """The columns, and the height of a panel in pixels."""
    is_compact = panels > MANY_MEMORIES and sections == 1
    columns = 4 if is_compact else 2 if panels > 6 and sections <= 2 else 1
    columns = max(1, min(columns, int(paper.room_px / _LEAST_PANEL_PX)))
    rows = -(-panels // columns)
    height_px = min(220, max(40 if is_compact or (paper.is_narrow and rows > 10) else 70, 480 // rows))
    return columns, max(height_px * min(paper.width_px / WIDTH_PX, 1) ** 0.7, 24)


def _full_scale_bits(memory: dict[str, Any]) -> int:
    peak_bits, capacity_bits = memory["peak_bits"], memory["capacity_bits"]
    return int(peak_bits if 0 < peak_bits < _LEAST_FILL * capacity_bits else capacity_bits)


def _draw_steps(axes: Axes, steps: Table, memory: dict[str, Any]) -> None:
    edges = np.append(steps["cycle"], axes.get_xlim()[1])
    weights, totals = steps["weight_bits"], steps["total_bits"]
    style: dict[str, Any] = {"linewidth": 0, "snap": False}
    # Unlike `stairs`, `add_artist` does not walk every step in Python to find the limits.
    axes.add_artist(StepPatch(weights, edges, facecolor=_WEIGHTS, label="weights", **style))
    style["baseline"] = weights
    axes.add_artist(StepPatch(totals, edges, facecolor=_ACTIVATIONS, label="activations", **style))
    # A line along the top keeps a peak of a few cycles in sight.
    outline = np.append(totals, totals[-1])
    axes.step(edges, outline, where="post", color=INK, linewidth=0.35, alpha=0.6, label="total")
    axes.axhline(memory["capacity_bits"], color=_CAPACITY, linewidth=0.9, dashes=(4, 3), label="capacity")
    axes.set_ylim(0, 1.05 * _full_scale_bits(memory))
    axes.set_label(memory["name"])


def _uses(memory: dict[str, Any]) -> list[str]:
    """What a panel says of its peak, from the longest wording to the shortest."""
    peak_bits, capacity_bits = memory["peak_bits"], memory["capacity_bits"]
    share, capacity = percent(peak_bits / capacity_bits), format_bits(capacity_bits)
    peak = f"peak {format_bits(peak_bits)} ({share})" if peak_bits else "unused"
    if _full_scale_bits(memory) != capacity_bits:  # the scale gives the peak, and not the capacity
        return [
            f"{peak}  ·  capacity {capacity}  ·  magnified",
            f"{share} of {capacity}, magnified",
            f"{share} of {capacity}",
            share,
        ]
    return [f"{peak}  ·  capacity {capacity}", peak, f"peak {share}", share]
