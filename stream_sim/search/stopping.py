"""When a search ends."""

import math
import time
from dataclasses import dataclass
from typing import Literal

from stream_sim.search.objectives import Point

Ending = Literal["budget", "time limit", "stagnation", "work limit", "no new plans", "interrupt", "memory limit"]
GAIN = 0.01  # less than this share of an objective is no progress


@dataclass(frozen=True)
class Effort:
    evaluations: int
    population: int = 64
    seed: int = 0
    jobs: int = 1
    time_limit_s: float | None = None
    patience: int | None = None  # evaluations with no progress
    work: int | None = None  # reads and writes of blocks, over all the plans simulated


class Stopper:
    """All but the time limit follow from the plans alone, so that a seed fixes where the search ends."""

    def __init__(self, effort: Effort) -> None:
        self._effort, self.evaluations = effort, 0
        self._deadline = time.monotonic() + (effort.time_limit_s or math.inf)
        self._milestones: list[Point] = []
        self._progress_at = self._work = 0

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self._deadline

    def count(self, work: int) -> None:
        self.evaluations += 1
        self._work += work

    def note(self, point: Point, is_on_front: bool) -> None:
        if is_on_front and not any(_is_near(milestone, point) for milestone in self._milestones):
            self._milestones.append(point)
            self._progress_at = self.evaluations

    def ending(self) -> Ending | None:
        effort = self._effort
        reached: dict[Ending, bool] = {
            "budget": self.evaluations >= effort.evaluations,
            "time limit": self.is_late,
            "stagnation": self.evaluations - self._progress_at >= (effort.patience or math.inf),
            "work limit": self._work >= (effort.work or math.inf),
        }
        return next((ending for ending, is_reached in reached.items() if is_reached), None)


def _is_near(milestone: Point, point: Point) -> bool:
    if point.excess or milestone.excess:
        return milestone.excess * (1 - GAIN) <= point.excess
    return all(old * (1 - GAIN) <= new for old, new in zip(milestone.values, point.values, strict=True))
