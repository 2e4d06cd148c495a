"""Where the energy goes."""

import numpy as np
from matplotlib.figure import Figure

from stream_sim.evaluation.accounting.events import Events
from stream_sim.evaluation.accounting.layers import layer_accounts
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.evaluation.wording import ENERGY_COMPONENTS
from stream_sim.support.units import format_energy
from stream_sim.visualization import arguments
from stream_sim.visualization.arguments import FigPath
from stream_sim.visualization.layers import layer_keys, short_names
from stream_sim.visualization.paper import MARGIN_PX, PAPER_PX
from stream_sim.visualization.sheet import TOP_PX, Sheet, saved
from stream_sim.visualization.style import (
    GREY,
    INK,
    MUTED,
    counted,
    energy_unit,
    figures_of,
    percent,
    title_of,
)

__all__ = ["plot_energy"]

MOST_LAYERS = 10
_ROW_PX, _GAP_PX, _LETTER_PX, _FIGURE_PX = 22, 84, 6.8, 104

Bar = tuple[str, float, str]  # its name, its energy in pJ, and its colour


def plot_energy(scme: StreamCostModelEvaluation, fig_path: FigPath = None) -> Figure:
    """The energy by component and by layer, written as PNG, PDF or SVG if `fig_path` is given."""
    arguments.check_scme(scme)
    arguments.check_path(fig_path, arguments.IMAGE_SUFFIXES)
    return saved(_draw(scme), fig_path)


def _draw(scme: StreamCostModelEvaluation) -> Figure:
    """Each panel adds up to the total."""
    spent = sorted(scme.energy_breakdown.items(), key=lambda pair: -pair[1])
    components = [(ENERGY_COMPONENTS[key], pj, MUTED) for key, pj in spent if pj or not scme.energy]
    panels: dict[str, list[Bar]] = {"By component": components, "By layer, with its transfers": _layer_bars(scme)}
    bars = [bar for own in panels.values() for bar in own]
    unit_pj, unit = energy_unit(longest_pj := max(pj for _, pj, _ in bars))
    left, top = MARGIN_PX + 8 + _LETTER_PX * max(len(name) for name, _, _ in bars), TOP_PX + 8
    sheet = Sheet(title_of(scme), figures_of(scme), top + _ROW_PX * len(bars) + _GAP_PX + 54, [], PAPER_PX)
    for title, own in panels.items():
        names, energies_pj, colors = zip(*own, strict=True)
        box = (left, top, PAPER_PX - left - MARGIN_PX - _FIGURE_PX, _ROW_PX * len(own))
        axes = sheet.axes(box, f"Energy ({unit})", "")
        axes.barh(range(len(own)), np.array(energies_pj) / unit_pj, 0.68, color=colors)
        axes.set_yticks(range(len(own)), names, parse_math=False, usetex=False)
        axes.set(xlim=(0, 1.02 * longest_pj / unit_pj or 1), ylim=(len(own) - 0.5, -0.5), label=title)
        axes.grid(False, axis="y")
        axes.tick_params(axis="y", length=0, pad=6)
        sheet.text(MARGIN_PX, top - 14, title, color=INK, weight="bold", size=9)
        for row, pj in enumerate(energies_pj):
            middle = top + _ROW_PX * (row + 0.5)
            sheet.text(PAPER_PX - MARGIN_PX - 40, middle, format_energy(pj), ha="right", color=INK)
            sheet.text(PAPER_PX - MARGIN_PX, middle, percent(pj / (scme.energy or 1)), ha="right")
        top += box[3] + _GAP_PX
    return sheet.figure


def _layer_bars(scme: StreamCostModelEvaluation) -> list[Bar]:
    events = Events(scme.schedule)
    energies_pj, keys = layer_accounts(events, scme.accelerator)["energy_pj"], layer_keys(events)
    labels = short_names([layer.name for layer in scme.workload.layers], 36)
    costliest, rest = np.split(np.argsort(-energies_pj, kind="stable"), [MOST_LAYERS])
    bars = [(labels[layer], energies_pj[layer], keys[layer].color) for layer in costliest]
    if len(rest):
        bars.append((counted(len(rest), "other layer"), energies_pj[rest].sum(), GREY))
    if static_pj := scme.energy_breakdown["static"]:
        bars.append((ENERGY_COMPONENTS["static"], static_pj, MUTED))
    return bars
