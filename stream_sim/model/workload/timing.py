"""When the frames of a scenario's networks are released, and when they are due."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import count
from typing import NamedTuple

from stream_sim.support.units import duration_cycles

MOST_FRAMES = 2_000  # in a hyperperiod
_FEW_FRAMES, _MANY_FRAMES = 32, 128
_NEAR = Fraction(101, 100)  # by which a rate may be rounded up


@dataclass(frozen=True)
class Timing:
    """Times stay as they were written, since they may be in cycles or in seconds, and a sweep may vary the clock."""

    rate_hz: float  # of frames. A frame is a whole batch
    deadline: str | None = None  # after its release; None is the period
    offset: str | None = None
    batch: int = 1

    def deadline_cycles(self, clock_hz: float) -> int:
        return math.floor(duration_cycles(self.deadline, clock_hz) if self.deadline else clock_hz / self.rate_hz)

    def offset_cycles(self, clock_hz: float) -> int:
        return round(duration_cycles(self.offset, clock_hz)) if self.offset else 0


class Hyperperiod(NamedTuple):
    seconds: Fraction
    counts: tuple[int, ...]  # of each network's frames
    rounding: tuple[Fraction, ...]  # each rate as it is played, over the true one. Unequal ones drift apart

    def cycles(self, clock_hz: float) -> int:
        return max(math.floor(self.seconds * Fraction(clock_hz)), 1)


def hyperperiod_of(timings: Sequence[Timing]) -> Hyperperiod:
    """Exact if it has few frames. Else rates are rounded up, so that 29.97 and 60 Hz take 3 frames and not 2,999."""
    rates = [Fraction(timing.rate_hz).limit_denominator(10**6) for timing in timings]
    choices: list[Hyperperiod] = []
    for slowest in count(1):
        counts = tuple(round(slowest * rate / min(rates)) for rate in rates)
        if choices and sum(counts) > _MANY_FRAMES:
            break
        seconds = min(n / rate for n, rate in zip(counts, rates, strict=True))
        choices.append(Hyperperiod(seconds, counts, tuple(n / seconds / r for n, r in zip(counts, rates, strict=True))))
    exact = [each for each in choices if max(each.rounding) == 1 and sum(each.counts) <= _FEW_FRAMES]
    near = [each for each in choices if max(each.rounding) <= _NEAR]
    return [*exact, *near, min(choices, key=lambda each: max(each.rounding))][0]


def inferences_per_second(timings: Sequence[Timing], batch: int, interval_cycles: int, clock_hz: float) -> float:
    """In a scenario, of all its networks together."""
    if timings:
        return math.fsum(timing.rate_hz * timing.batch for timing in timings)
    return batch * clock_hz / interval_cycles if interval_cycles else math.inf
