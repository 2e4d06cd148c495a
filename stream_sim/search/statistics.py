"""What each way of making plans gave a search."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from pydantic import Field

Fate = Literal["gain", "no gain", "rejection", "repeat"]


@dataclass(frozen=True)
class OperatorStatistics:
    """A child of several mutations counts for each, and they share its time."""

    name: str  # a mutation's, or "crossover", "replay" or "seeding"
    tries: int = 0
    gains: int = 0  # plans that joined the front
    rejections: int = 0  # plans that cannot run, or are too fine to simulate
    repeats: int = 0  # plans that were seen before
    # Not stored, so that the same seed gives the same file.
    seconds: Annotated[float, Field(exclude=True)] = field(default=0.0, compare=False)

    def with_try(self, fate: Fate, seconds: float) -> "OperatorStatistics":
        return replace(
            self,
            tries=self.tries + 1,
            gains=self.gains + (fate == "gain"),
            rejections=self.rejections + (fate == "rejection"),
            repeats=self.repeats + (fate == "repeat"),
            seconds=self.seconds + seconds,
        )
