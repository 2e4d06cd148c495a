"""The Pareto front, with its lower bounds and the baseline."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.search.objectives import as_cost, figure_of, read_objectives
from stream_sim.support.errors import InputError
from stream_sim.visualization import arguments
from stream_sim.visualization.arguments import FigPath
from stream_sim.visualization.paper import MARGIN_PX, PAPER_PX
from stream_sim.visualization.sheet import TOP_PX, Sheet, saved
from stream_sim.visualization.style import BLUE, INK, MUTED, ORANGE, counted, energy_unit, title_of

__all__ = ["plot_front"]

_LEFT_PX, _PLOT_PX = 100, 340


def plot_front(
    hall_of_fame: Sequence[StreamCostModelEvaluation],
    objectives: Sequence[str] | None = None,
    fig_path: FigPath = None,
) -> Figure:
    """Every solution by two objectives, written as PNG, PDF or SVG if `fig_path` is given.

    They are the search's first two by default, or latency and energy if it had one.
    """
    front = arguments.front_of(hall_of_fame)
    arguments.check_path(fig_path, arguments.IMAGE_SUFFIXES)
    searched = front[0].search.objectives
    if objectives is None:
        objectives = searched[:2] if len(searched) > 1 else ("latency", "energy")
    if not isinstance(objectives, list | tuple) or len(names := _names(objectives, front[0])) != 2:
        raise InputError(f'objectives must be two names, as in ("latency", "energy"), but it is {objectives!r:.60}.')
    return saved(_draw(front, *names), fig_path)


def _names(objectives: Sequence[str], scme: StreamCostModelEvaluation) -> tuple[str, ...]:
    names = (x if isinstance(x, str) and x in scme.function_values else read_objectives([x])[0] for x in objectives)
    return tuple(dict.fromkeys(names))


def _draw(front: Sequence[StreamCostModelEvaluation], across: str, up: str) -> Figure:
    first, search, bound = front[0], front[0].search, front[0].lower_bound
    units = _units(front)

    def place(latency: float, energy: float, memory: float) -> tuple[float, float]:
        values = {"latency": latency, "energy": energy, "memory": memory, "edp": latency * energy}
        return values.get(across, np.nan) / units[across][0], values.get(up, np.nan) / units[up][0]

    subtitle = f"{counted(len(front), 'solution')} from {counted(search.evaluations, 'evaluation')}, seed {search.seed}"
    sheet = Sheet(title_of(first), subtitle, TOP_PX + _PLOT_PX + 60, [], PAPER_PX)
    axes = sheet.axes((_LEFT_PX, TOP_PX + 4, PAPER_PX - _LEFT_PX - MARGIN_PX, _PLOT_PX), units[across][1], units[up][1])
    ordered = sorted(front, key=lambda scme: [as_cost(name, figure_of(name, scme)) for name in (across, up)])
    x, y = (np.array([figure_of(name, scme) for scme in ordered]) / units[name][0] for name in (across, up))
    costs = np.array([as_cost(up, each) for each in y])
    is_unbeaten = costs <= np.minimum.accumulate(costs)  # a third objective may have kept the others
    axes.step(x[is_unbeaten], y[is_unbeaten], where="post", color=BLUE, linewidth=1, alpha=0.5)
    axes.plot(x, y, "o", color=BLUE, markersize=5, markeredgecolor="white", markeredgewidth=0.5, label="Front")
    if search.baseline:
        axes.plot(*place(*search.baseline), "D", color=ORANGE, markersize=6, label="Baseline")
    least = place(bound.latency_cycles, bound.energy_pj, np.nan)
    lines = [
        line(value, color=MUTED, linewidth=0.9, dashes=(4, 3))
        for line, value in zip((axes.axvline, axes.axhline), least, strict=True)
        if not np.isnan(value)
    ]
    for line in lines[:1]:
        line.set_label("Lower bound")
    axes.margins(0.06)
    axes.locator_params(nbins=6)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:,.12g}"))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False, fontsize=8.5, labelcolor=INK)
    return sheet.figure


def _units(front: Sequence[StreamCostModelEvaluation]) -> dict[str, tuple[float, str]]:
    """By objective: what its figures are divided by, and the name of its axis."""
    energy_pj, energy = energy_unit(max(scme.energy for scme in front))
    memory_bits, memory = (2**23, "MiB") if max(s.peak_memory_bits for s in front) >= 2**23 else (2**13, "KiB")
    power = int(np.log10(max(1, *(scme.edp for scme in front))))
    return {
        "latency": (1, "Latency (cycles)"),
        "energy": (energy_pj, f"Energy ({energy})"),
        "memory": (memory_bits, f"Peak memory ({memory})"),
        "edp": (10.0**power, f"EDP (1e{power} pJ × cycles)"),
        "throughput": (1, "Throughput (inferences a second)"),
        "power": (1, "Mean power (mW)"),
        "offchip": (2**23, "Off-chip traffic (MiB)"),
        **{name: (1, name) for name in front[0].function_values},
    }
