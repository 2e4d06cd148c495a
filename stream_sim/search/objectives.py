"""What a search minimises, the limits that it keeps, and the front of plans that nothing beats."""

import math
from collections.abc import Callable, Sequence
from operator import le
from typing import NamedTuple

from stream_sim.engine.schedule.simulator import CostedPlan, Figures
from stream_sim.engine.tiling.plan import Plan
from stream_sim.model.mapping.rules import Goal
from stream_sim.support.errors import InputError, did_you_mean

OBJECTIVES: dict[str, Callable[[Figures], float]] = {
    "latency": lambda figures: figures.latency_cycles,
    "energy": lambda figures: figures.energy_pj,
    "memory": lambda figures: figures.peak_memory_bits,
    "edp": lambda figures: figures.latency_cycles * figures.energy_pj,
}


class Point(NamedTuple):
    excess: float  # over the limits, as a sum of their shares. A plan with less beats any with more
    values: tuple[float, ...]  # per objective
    figures: Figures  # they break ties, so that what is no objective is not wasted
    tile_count: int
    plan: Plan


class Objectives(NamedTuple):
    names: tuple[str, ...]
    limits: tuple[tuple[str, float], ...] = ()  # the most of "latency", "energy" or "memory"

    @property
    def mapper_goals(self) -> tuple[Goal, ...]:
        """What a tile's mapper may minimise, the default first. A tile of low energy can hide behind a transfer."""
        names = {*self.names, *dict(self.limits)}
        goals: list[Goal] = ["latency"]
        goals += ["energy", "edp"] if {"energy", "edp"} & names else []
        goals += ["memory"] if "memory" in names else []
        return tuple(sorted(goals, key=lambda goal: goal != self.names[0]))

    def point_of(self, job: CostedPlan, figures: Figures) -> Point:
        excess = sum(max(OBJECTIVES[name](figures) / most - 1, 0) for name, most in self.limits)
        # Twelve digits, so that the rounding of a sum cannot pass for a gain in energy.
        figures = figures._replace(energy_pj=float(f"{figures.energy_pj:.12g}"))
        values = tuple(OBJECTIVES[name](figures) for name in self.names)
        return Point(excess + math.log1p(figures.excess_bits), values, figures, job.tile_count, job.plan)


def read_objectives(given: str | Sequence[str]) -> tuple[str, ...]:
    given = given if isinstance(given, Sequence) else [given]
    names = [str(name).strip().lower() for name in (given.split(",") if isinstance(given, str) else given)]
    for name in names or [""]:
        if name not in OBJECTIVES:
            raise InputError(f'objectives: there is no objective "{name}". {did_you_mean(name, OBJECTIVES)}')
    return tuple(dict.fromkeys(names))


def with_point(front: list[Point], point: Point) -> list[Point]:
    """The Pareto front with one more candidate; the same list if it adds nothing. No two points have equal values."""
    if not front or point.excess != front[0].excess:
        return [point] if not front or point.excess < front[0].excess else front
    for other in front:
        if all(map(le, other.values, point.values)) and other[:4] <= point[:4]:
            return front
    return [*(other for other in front if not all(map(le, point.values, other.values))), point]
