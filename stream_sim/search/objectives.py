"""What a search minimises, and the front of plans that nothing beats."""

from collections.abc import Callable, Sequence
from operator import le
from typing import NamedTuple

from stream_sim.errors import InputError, did_you_mean
from stream_sim.mapping.model import Goal
from stream_sim.schedule.simulator import Figures, Job
from stream_sim.tiling.plan import Plan

OBJECTIVES: dict[str, Callable[[Figures], float]] = {
    "latency": lambda figures: figures.latency_cycles,
    "energy": lambda figures: figures.energy_pj,
    "memory": lambda figures: figures.peak_memory_bits,
    "edp": lambda figures: figures.latency_cycles * figures.energy_pj,
}


def read_objectives(given: str | Sequence[str]) -> tuple[str, ...]:
    given = given if isinstance(given, Sequence) else [given]
    names = [str(name).strip().lower() for name in (given.split(",") if isinstance(given, str) else given)]
    for name in names or [""]:
        if name not in OBJECTIVES:
            raise InputError(f'objectives: there is no objective "{name}". {did_you_mean(name, OBJECTIVES)}')
    return tuple(dict.fromkeys(names))


def mapper_goals(objectives: tuple[str, ...]) -> tuple[Goal, ...]:
    """What a tile's mapper may minimise, the first objective's own first. A frugal tile can hide behind a transfer."""
    goals: list[Goal] = ["latency"]
    goals += ["energy", "edp"] if {"energy", "edp"} & set(objectives) else []
    goals += ["memory"] if "memory" in objectives else []
    return tuple(sorted(goals, key=lambda goal: goal != objectives[0]))


class Point(NamedTuple):
    values: tuple[float, ...]  # per objective
    figures: Figures  # they break ties, so that what is no objective is not wasted
    tile_count: int
    plan: Plan


def point_of(job: Job, figures: Figures, objectives: tuple[str, ...]) -> Point:
    # Twelve digits, so that the rounding of a sum cannot pass for a gain in energy.
    figures = figures._replace(energy_pj=float(f"{figures.energy_pj:.12g}"))
    return Point(tuple(OBJECTIVES[name](figures) for name in objectives), figures, job.tile_count, job.plan)


def with_point(front: list[Point], point: Point) -> list[Point]:
    """The Pareto front with one more candidate. It never holds two points of equal values."""
    for other in front:
        if all(map(le, other.values, point.values)) and other[:3] <= point[:3]:
            return front
    return [*(other for other in front if not all(map(le, point.values, other.values))), point]
