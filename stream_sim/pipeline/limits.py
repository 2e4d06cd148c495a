"""The user's limits on latency, energy and memory, and the errors for those that cannot be kept."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from stream_sim.engine.bounds.model import Bound
from stream_sim.pipeline.options import Options
from stream_sim.search.objectives import OBJECTIVES, Objectives, Point, read_objectives
from stream_sim.support import units
from stream_sim.support.errors import InputError, errors_of

_SHOWN: dict[str, Callable[[float], str]] = {
    "latency": lambda cycles: f"{math.floor(cycles):,} cycles",
    "energy": lambda pj: f"{pj:.6g} pJ",
    "memory": lambda bits: f"{math.floor(bits):,} bits",
}


def objectives_of(options: Options, clock_hz: float) -> Objectives:
    readers: dict[str, Callable[[str], float]] = {
        "latency": lambda text: units.duration_cycles(text, clock_hz),
        "energy": units.total_energy_pj,
        "memory": units.size_bits,
    }
    given = {name: getattr(options, f"max_{name}") for name in readers}
    limits = tuple((name, _read(name, value, readers[name])) for name, value in given.items() if value is not None)
    return Objectives(read_objectives(options.objectives), limits)


def limits_note(objectives: Objectives) -> list[str]:
    kept = " and ".join(f"{_SHOWN[name](most)} of {name}" for name, most in objectives.limits)
    return [f"Every solution takes at most {kept}."] if kept else []


def check_reachable(objectives: Objectives, bound: Bound) -> None:
    least = {"latency": bound.latency_cycles, "energy": bound.energy_pj, "memory": 0}
    for name, most in objectives.limits:
        if most < least[name]:
            cause = f", set by {bound.resource}" * (name == "latency")
            raise InputError(
                f"max_{name}: no plan can keep to {_SHOWN[name](most)}. The lower bound is "
                f"{_SHOWN[name](least[name])}{cause}. Raise the limit, or change the hardware."
            )


def check_kept(objectives: Objectives, closest: Point, evaluations: int) -> None:
    for name, most in objectives.limits:
        if (taken := OBJECTIVES[name](closest.figures)) > most:
            raise InputError(
                f"max_{name}: none of {evaluations:,} plans keeps all the limits. The closest takes "
                f"{_SHOWN[name](taken)}, against {_SHOWN[name](most)}. Raise the limit, or give more evaluations."
            )


def _read(name: str, value: Any, read: Callable[[str], float]) -> float:
    """A bare number is in the units of a result: cycles, pJ or bits."""
    number = None
    with suppress(TypeError, ValueError):
        number = float(value)
    with errors_of(f"max_{name}"):
        most = read(str(value)) if number is None else number
    if name != "energy" and isinstance(value, str) and number is not None and number % 1 > 0:
        unit, example = ("cycles", "ms") if name == "latency" else ("bits", "MiB")
        raise InputError(f'max_{name}: a bare number is whole {unit}. Give a unit, as in "{value} {example}".')
    if isinstance(value, bool) or not 0 < most < math.inf:
        raise InputError(f"max_{name}: {value!r} will not do. Give a positive number, with its unit.")
    return most
