"""When a search ends. All but the time limit follow from the plans alone, so a seed fixes where it ends."""

import math
import time
from dataclasses import astuple, dataclass
from typing import Literal

from stream_sim.search.objectives import Point, scaled

Ending = Literal["budget", "time limit", "stagnation", "work limit", "no new plans", "interrupt", "memory limit"]
GAIN = 0.01  # less than this share of an objective is no progress


class Progress:
    """What a search has spent, and when it last gained."""

    def __init__(self) -> None:
        self.evaluations = self.work = self.last_gain_at = self.work_at_last_gain = 0
        self._began, self._milestones = time.monotonic(), list[Point]()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def note(self, point: Point) -> None:
        """Takes a new point of the front."""
        if not any(_is_near(milestone, point) for milestone in self._milestones):
            self._milestones.append(point)
            self.last_gain_at, self.work_at_last_gain = self.evaluations, self.work


@dataclass(frozen=True)
class StopRule:
    """A search ends at the first of its limits. `a | b` ends it where either rule would."""

    evaluations: float = math.inf
    seconds: float = math.inf
    patience: float = math.inf  # evaluations with no progress
    work: float = math.inf  # reads and writes of blocks, over all the plans simulated
    idle_work: float = math.inf  # the same, with no progress

    def __or__(self, other: "StopRule") -> "StopRule":
        return StopRule(*map(min, astuple(self), astuple(other)))

    def ending(self, progress: Progress, is_seeded: bool) -> Ending | None:
        """Until the constructed plans are in, no work counts as idle."""
        reached: dict[Ending, bool] = {
            "budget": progress.evaluations >= self.evaluations,
            "time limit": progress.seconds > self.seconds,
            "stagnation": progress.evaluations - progress.last_gain_at >= self.patience
            or (is_seeded and progress.work - progress.work_at_last_gain >= self.idle_work),
            "work limit": progress.work >= self.work,
        }
        return next((ending for ending, is_reached in reached.items() if is_reached), None)


def _is_near(milestone: Point, point: Point) -> bool:
    if point.excess or milestone.excess:
        return milestone.excess * (1 - GAIN) <= point.excess
    return all(scaled(old, 1 - GAIN) <= new for old, new in zip(milestone.values, point.values, strict=True))
