"""The colours and the wording that all pictures share."""

import cmath
import math

import numpy as np

from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.evaluation.wording import format_latency
from stream_sim.support.errors import listing
from stream_sim.support.units import format_energy, format_power

INK, MUTED, GRID, BAND = "#1f2933", "#66727f", "#dde2e8", "#f4f6f8"
BLUE, ORANGE, GREY = "#4f8fcb", "#e3a04a", "#b6bfc9"
PALE_BLUE, RED, ROSE = "#a9c5e8", "#b8433a", "#c9667d"

_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
_LIGHTNESS = (0.64, 0.78, 0.70, 0.84)  # sets apart layers 5, 13 or 21 apart, whose hues are near
_OKLAB_TO_CONES = np.array([[1, 0.39634, 0.21580], [1, -0.10556, -0.06385], [1, -0.08948, -1.29149]])
_CONES_TO_RGB = np.array([[4.07674, -3.30771, 0.23097], [-1.26844, 2.60976, -0.34132], [-0.00420, -0.70342, 1.70761]])


def hue_color(index: int) -> str:
    """Hues step by the golden angle in Oklab, so that neighbours look unlike."""
    hue = cmath.rect(0.125, 4.4 + index * _GOLDEN_ANGLE)
    lightness = _LIGHTNESS[index % len(_LIGHTNESS)]
    linear = (_CONES_TO_RGB @ (_OKLAB_TO_CONES @ [lightness, hue.real, hue.imag]) ** 3).clip(0, 1)
    return "#" + "".join(f"{round(255 * channel ** (1 / 2.2)):02x}" for channel in linear)


def outline_color(color: str) -> str:
    return "#" + "".join(f"{round(0.76 * channel):02x}" for channel in bytes.fromhex(color[1:]))


def printable(name: str, most: int = 100) -> str:
    """On one line. A long name loses its middle, since exporters' names differ at either end."""
    text = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in name)
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def energy_unit(pj: float) -> tuple[float, str]:
    """The unit that suits an energy: its size in pJ, and its name."""
    units = ((1e12, "J"), (1e9, "mJ"), (1e6, "µJ"), (1e3, "nJ"))
    return next((pair for pair in units if pj >= pair[0]), (1, "pJ"))


def title_of(scme: StreamCostModelEvaluation) -> str:
    title = f"{printable(scme.workload.name, 40)} on {printable(scme.accelerator.name, 40)}"
    if scme.is_complete:
        return title
    return f"{title} (incomplete: {counted(len(scme.host_ops), 'layer')} on the host, at no cost)"


def figures_of(scme: StreamCostModelEvaluation) -> str:
    if scme.responses:
        late = [printable(each.network, 30) for each in scme.responses if not each.is_met]
        return (
            f"Hyperperiod {format_latency(scme.interval_cycles, scme.accelerator.clock_hz)}  ·  "
            f"Mean power {format_power(scme.power_mw)}  ·  {'Late: ' + listing(late, 3) if late else 'All on time'}"
        )
    return (
        f"Latency {format_latency(scme.latency, scme.accelerator.clock_hz)}  ·  "
        f"Energy {format_energy(scme.energy)}  ·  EDP {scme.edp:.3g} pJ × cycles"
    )
