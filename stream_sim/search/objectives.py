"""What a search minimises, the limits that it keeps, and the front of plans that nothing beats."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Real
from operator import attrgetter, le
from typing import Any, NamedTuple

import numpy as np

from stream_sim.engine.schedule.simulator import CostedPlan, Figures
from stream_sim.engine.tiling.plan import Plan
from stream_sim.model.rules import Goal
from stream_sim.search.measures import Measures
from stream_sim.support.errors import InputError, UserCodeError, did_you_mean

Function = Callable[[Measures], float]
FIGURES: dict[str, Callable[[Any], float]] = {  # of an SCME, or of a plan's measures
    "latency": attrgetter("latency"),
    "energy": attrgetter("energy"),
    "memory": attrgetter("peak_memory_bits"),
    "edp": attrgetter("edp"),
    "throughput": attrgetter("throughput"),
    "power": attrgetter("power_mw"),
    "offchip": lambda result: result.offchip_read_bits + result.offchip_write_bits,
}


def figure_of(name: str, scme: Any) -> float:
    """One of ours, or what a user's function gave."""
    return FIGURES[name](scme) if name in FIGURES else float(scme.function_values[name])


def as_cost(name: str, figure: float) -> float:
    """Less is better. It also turns a cost back into its figure."""
    return figure if name != "throughput" else 1 / figure if figure else math.inf


class Point(NamedTuple):
    excess: float  # over the limits and deadlines, as a sum of their shares. A plan with less beats any with more
    values: tuple[float, ...]  # per objective, as costs
    figures: Figures  # they break ties, so that what is no objective is not wasted
    tile_count: int
    plan: Plan


class Objectives(NamedTuple):
    names: tuple[str, ...]
    limits: tuple[tuple[str, float], ...] = ()  # the least throughput, or the most of another figure
    functions: tuple[tuple[str, Function], ...] = ()  # the user's, by their names among the others

    def figure(self, name: str, measures: Measures) -> float:
        return FIGURES[name](measures) if name in FIGURES else _called(name, dict(self.functions)[name], measures)

    @property
    def all_names(self) -> set[str]:
        return {*self.names, *dict(self.limits)}

    @property
    def rate_hz(self) -> float | None:
        """At which the chip really runs, if that is known."""
        return dict(self.limits).get("throughput")

    @property
    def mapper_goals(self) -> tuple[Goal, ...]:
        """What a tile's mapper may minimise, the default first. A tile of low energy can hide behind a transfer."""
        goals: list[Goal] = ["latency"]
        goals += ["energy", "edp"] if {"energy", "edp", "power", "offchip"} & self.all_names or self.functions else []
        goals += ["memory"] if "memory" in self.all_names or self.functions else []
        first = "energy" if self.names[0] in ("power", "offchip") else self.names[0]
        return tuple(sorted(goals, key=lambda goal: goal != first))

    def excess(self, name: str, measures: Measures) -> float:
        """By what share a plan passes a limit."""
        most = as_cost(name, dict(self.limits)[name])
        return max((as_cost(name, self.figure(name, measures)) - most) / (abs(most) or 1), 0)

    def point_of(self, job: CostedPlan, measures: Measures) -> Point:
        excess = sum(self.excess(name, measures) for name, _ in self.limits) + math.log1p(measures.figures.excess_bits)
        excess += measures.scenario.lateness if measures.scenario else 0
        values = tuple(_rounded(as_cost(name, self.figure(name, measures))) for name in self.names)
        figures = measures.figures._replace(energy_pj=_rounded(measures.energy))
        return Point(excess, values, figures, job.tile_count, job.plan)


def _called(name: str, function: Function, measures: Measures) -> float:
    try:
        value = function(measures)
    except MemoryError:
        raise
    except Exception as error:
        raise UserCodeError(
            f'The function "{name}" raised {error!r}, on a plan of {measures.latency:,} cycles.'
        ) from error
    if not isinstance(value, Real | np.bool_) or not math.isfinite(value):
        raise UserCodeError(f'The function "{name}" returned {value!r:.80}. Return a finite number.')
    return float(value)


def scaled(cost: float, factor: float) -> float:
    """Worse by a factor above 1, though a user's function may be negative."""
    return cost * factor if cost >= 0 else cost / factor


def _rounded(figure: float) -> float:
    """To twelve digits, so that the rounding of a sum cannot pass for a gain."""
    return float(f"{figure:.12g}") if isinstance(figure, float) else figure


def by_name(functions: Iterable[Function]) -> dict[str, Function]:
    """Each once, by its own name unless that is taken. An object that can be called need not have a hash."""
    named: dict[str, Function] = {}
    for function in (each for each in functions if each not in named.values()):
        name = getattr(function, "__name__", "")
        is_free = name.isidentifier() and name not in (*FIGURES, *named, "evaluations")
        named[name if is_free else f"function {len(named) + 1}"] = function
    return named


def name_of(given: Any, functions: Mapping[str, Function]) -> str:
    return next((name for name, function in functions.items() if function == given), str(given).strip().lower())


def listed(given: Any) -> list[Any]:
    return given.split(",") if isinstance(given, str) else list(given) if isinstance(given, Sequence) else [given]


def read_objectives(given: Any, functions: Mapping[str, Function] | None = None) -> tuple[str, ...]:
    own = functions or {}
    names = [name_of(each, own) for each in listed(given)]
    for name in names or [""]:
        if name not in FIGURES and name not in own:
            raise InputError(f'objectives: there is no objective "{name}". {did_you_mean(name, FIGURES)}')
    return tuple(dict.fromkeys(names))


def with_point(front: list[Point], point: Point) -> list[Point]:
    """The Pareto front with one more candidate; the same list if it adds nothing. No two points have equal values."""
    if not front or point.excess != front[0].excess:
        return [point] if not front or point.excess < front[0].excess else front
    for other in front:
        if all(map(le, other.values, point.values)) and other[:4] <= point[:4]:
            return front
    return [*(other for other in front if not all(map(le, point.values, other.values))), point]
