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
from stream_sim.visualization.sheet import AXIS_PX, MARGIN_PX, TOP_PX, WIDTH_PX, Sheet
from stream_sim.visualization.style import BLUE, INK, ORANGE, RED, figures_of, percent, printable, title_of

MOST_STEPS = 4_000  # in a panel, which is fewer pixels wide
MANY_MEMORIES = 32  # beyond them, panels are small and unused memories have none
_WEIGHTS, _ACTIVATIONS, _CAPACITY = ORANGE, BLUE, RED
_SCALE_PX, _HEADING_PX = 62, 38
_LEAST_FILL = 0.03  # of its capacity; a memory that stays emptier is drawn to the scale of its peak


def draw_memories(scme: StreamCostModelEvaluation, windows: Sequence[TimeWindow]) -> Figure:
    """The heights in a panel's axes are in bits."""
    memories, most = scme.schedule.header["memories"], MOST_STEPS // len(windows)
    occupancy, notes = occupancy_of(scme.schedule), []
    used = [index for index, memory in enumerate(memories) if memory["peak_bits"]]
    if len(memories) > MANY_MEMORIES and 0 < len(used) < len(memories):
        notes.append(f"Of {len(memories):,} memories, the {len(used):,} that hold anything are drawn.")
        memories, occupancy = [memories[index] for index in used], [occupancy[index] for index in used]
    panels = [[steps_in(steps, window, most) for window in windows] for steps in occupancy]
    if any(_full_scale_bits(memory) < memory["capacity_bits"] for memory in memories):
        notes.append(f"A memory that stays under {_LEAST_FILL:.0%} full is magnified to its peak.")
    if not all(is_exact for panel in panels for _, is_exact in panel):
        notes.append(f"Where use changes over {most:,} times, each of {most:,} slices shows its fullest moment.")
    peaks = ", ".join(f"{printable(name, 20)} {format_bits(bits)}" for name, bits in scme.max_offchip_usage.items())
    has_endpoints = any(memory.is_endpoint for memory in scme.accelerator.offchip)
    stores = "Endpoints and off-chip memory are" if has_endpoints else "Off-chip memory is"
    notes.append(printable(f"{stores} not drawn. Peak use: {peaks}.", 190))

    is_compact = len(memories) > MANY_MEMORIES and len(windows) == 1
    columns = 4 if is_compact else 2 if len(memories) > 6 and len(windows) <= 2 else 1
    rows, heading_px = -(-len(memories) // columns), 30 if is_compact else _HEADING_PX
    width, height = (WIDTH_PX - MARGIN_PX) / columns, min(220, max(40 if is_compact else 70, 480 // rows))
    bottom = TOP_PX - 16 + rows * (height + heading_px)
    sheet = Sheet(title_of(scme), figures_of(scme), bottom + AXIS_PX, notes)
    for index, (memory, panel) in enumerate(zip(memories, panels, strict=True)):
        row, column = divmod(index, columns)
        left, top = MARGIN_PX + _SCALE_PX + column * width, bottom - (rows - row) * (height + heading_px)
        box = (left, top + heading_px, width - _SCALE_PX - MARGIN_PX, height)
        sections = sheet.broken_axes(box, windows)
        for axes, (steps, _) in zip(sections, panel, strict=True):
            _draw_steps(axes, steps, memory)
            axes.tick_params(labelbottom=index + columns >= len(memories))
        _label(sheet, box, sections[0], memory, is_compact)
        if row == 0:
            sheet.text(left + box[2] / 2, bottom + 36, "Time (cycles)", ha="center", color=INK, size=9)
    entries = [("Weights", _WEIGHTS), ("Activations", _ACTIVATIONS)]
    sheet.legend(WIDTH_PX - MARGIN_PX, 54, entries, loc="center right", ncols=2, fontsize=9)
    return sheet.figure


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


def _label(
    sheet: Sheet, box_px: tuple[float, float, float, float], axes: Axes, memory: dict[str, Any], is_compact: bool
) -> None:
    left, top, width, _ = box_px
    peak_bits, capacity_bits, full_bits = memory["peak_bits"], memory["capacity_bits"], _full_scale_bits(memory)
    levels = (0, full_bits) if is_compact else (0, full_bits / 2, full_bits)
    axes.set_yticks(levels, [format_bits(bits) for bits in levels])
    share, is_magnified = percent(peak_bits / capacity_bits), full_bits != capacity_bits
    if is_compact:  # the scale gives the capacity, or else the peak
        use = f"{share} of {format_bits(capacity_bits)}" if is_magnified else f"peak {share}"
    else:
        use = f"peak {format_bits(peak_bits)} ({share})" if peak_bits else "unused"
        use += f"  ·  capacity {format_bits(capacity_bits)}{'  ·  magnified' * is_magnified}"
    name = printable(memory["name"], 20 if is_compact else 28)
    sheet.text(left, top - 10, name, color=INK, weight="bold", size=7.5 if is_compact else 8.5)
    sheet.text(left + width, top - 10, use, ha="right")
