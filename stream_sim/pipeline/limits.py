"""The user's limits, and the errors for those that cannot be kept."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

from stream_sim.engine.bounds.model import Bound, whole_cycles
from stream_sim.engine.bounds.sustained import interval_limit
from stream_sim.engine.schedule.power import milliwatts
from stream_sim.model.mapping.constraints import Constraints
from stream_sim.model.workload.timing import hyperperiod_of
from stream_sim.pipeline.options import Options
from stream_sim.search.measures import Measures
from stream_sim.search.objectives import (
    FIGURES,
    Function,
    Objectives,
    as_cost,
    by_name,
    listed,
    name_of,
    read_objectives,
)
from stream_sim.support import units
from stream_sim.support.errors import InputError, errors_of

_SHOWN: dict[str, Callable[[float], str]] = {
    "latency": lambda cycles: f"{math.floor(cycles):,} cycles",
    "energy": lambda pj: f"{pj:.6g} pJ",
    "memory": lambda bits: f"{math.floor(bits):,} bits",
    "power": lambda mw: f"{mw:.6g} mW",
    "throughput": lambda hz: f"{hz:,.6g} inferences a second",
}


def option_of(limit: str) -> str:
    return "min_throughput" if limit == "throughput" else f"max_{limit}" if limit in FIGURES else f"limits: {limit}"


def objectives_of(options: Options, clock_hz: float) -> Objectives:
    readers: dict[str, Callable[[str], float]] = {
        "latency": lambda text: units.duration_cycles(text, clock_hz),
        "energy": units.total_energy_pj,
        "memory": units.size_bits,
        "power": units.power_mw,
        "throughput": units.rate_hz,
    }
    given = {name: getattr(options, option_of(name)) for name in readers}
    limits = tuple((name, _read(name, value, readers[name])) for name, value in given.items() if value is not None)
    own = _function_limits(options.limits)
    functions = by_name(filter(callable, (*listed(options.objectives), *own)))
    limits += tuple((name_of(function, functions), most) for function, most in own.items())
    return Objectives(read_objectives(options.objectives, functions), limits, tuple(functions.items()))


def _function_limits(given: Any) -> dict[Function, float]:
    def is_limit(function: Any, most: Any) -> bool:
        return callable(function) and isinstance(most, Real) and math.isfinite(most)

    if given is not None and not (isinstance(given, Mapping) and all(map(is_limit, given, given.values()))):
        raise InputError(
            f"limits: {given!r:.80} will not do. Give a dict from each function to the most that it may give."
        )
    return {function: float(most) for function, most in (given or {}).items()}


def _shown(name: str, figure: float) -> str:
    return _SHOWN[name](figure) if name in _SHOWN else f"{figure:.6g}"


def limits_note(objectives: Objectives) -> list[str]:
    most = " and ".join(f"{_shown(name, x)} of {name}" for name, x in objectives.limits if name != "throughput")
    notes = [f"Every solution takes at most {most}."] if most else []
    if rate_hz := objectives.rate_hz:
        notes.append(f"Every solution sustains {_SHOWN['throughput'](rate_hz)}, and its power is that at this rate.")
    return notes


def check_reachable(objectives: Objectives, constraints: Constraints, bound: Bound) -> None:
    workload, accelerator = constraints.workload, constraints.accelerator
    best = {"latency": bound.latency_cycles, "energy": bound.energy_pj, "memory": 0}
    best["power"], causes = milliwatts(accelerator.idle_pj_per_cycle, accelerator.clock_hz), {"latency": bound.resource}
    if workload.timings:
        if "throughput" in objectives.all_names:
            raise InputError(f"{workload.name}: a scenario sets its own rates. Leave throughput out of the options.")
        best["power"] = 1e-9 * bound.energy_pj / float(hyperperiod_of(workload.timings).seconds)
    elif objectives.rate_hz:
        limit = interval_limit(constraints)
        best["throughput"] = workload.batch * accelerator.clock_hz / max(whole_cycles(limit.cycles), 1)
        causes["throughput"] = limit.resource
    for name, asked in objectives.limits:
        if name in best and as_cost(name, asked) < as_cost(name, best[name]):
            cause, side = (
                f", set by {causes[name]}" if name in causes else "",
                "upper" if name == "throughput" else "lower",
            )
            raise InputError(
                f"{option_of(name)}: no plan can keep to {_SHOWN[name](asked)}. The {side} bound is "
                f"{_SHOWN[name](best[name])}{cause}. {_relax(name)}, or change the hardware."
            )


def check_kept(objectives: Objectives, closest: Measures, evaluations: int) -> None:
    for name, asked in objectives.limits:
        if objectives.excess(name, closest):
            raise InputError(
                f"{option_of(name)}: none of {evaluations:,} plans keeps all the limits. The closest "
                f"{'reaches' if name == 'throughput' else 'takes'} {_shown(name, objectives.figure(name, closest))}, "
                f"against {_shown(name, asked)}. {_relax(name)}, or give more evaluations."
            )


def _relax(name: str) -> str:
    return "Lower the limit" if name == "throughput" else "Raise the limit"


def _read(name: str, value: Any, read: Callable[[str], float]) -> float:
    """A bare number is in the units of a result: cycles, pJ, bits, mW or inferences a second."""
    number = None
    with suppress(TypeError, ValueError):
        number = float(value)
    with errors_of(option_of(name)):
        limit = read(str(value)) if number is None else number
    if name in ("latency", "memory") and isinstance(value, str) and number is not None and number % 1 > 0:
        unit, example = ("cycles", "ms") if name == "latency" else ("bits", "MiB")
        raise InputError(f'max_{name}: a bare number is whole {unit}. Give a unit, as in "{value} {example}".')
    if isinstance(value, bool) or not 0 < limit < math.inf:
        raise InputError(f"{option_of(name)}: {value!r} will not do. Give a positive number, with its unit.")
    return limit
