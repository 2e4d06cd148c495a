"""Checks what a user passes to a view."""

import math
import os
from collections.abc import Iterable, Sequence
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.support.errors import InputError

FigPath = str | os.PathLike[str] | None

IMAGE_SUFFIXES = (".png", ".pdf", ".svg")
WIDTH_INCHES = 13  # fills a screen
_LEAST_INCHES, _MOST_INCHES = 3, 40
_MOST_SECTIONS = 8


class TimeWindow(NamedTuple):
    """A stretch of time, in cycles."""

    start: float
    end: float

    @property
    def cycles(self) -> float:
        return self.end - self.start


def check_scme(scme: object) -> None:
    if isinstance(scme, StreamCostModelEvaluation):
        return
    if isinstance(scme, list | tuple) and scme and isinstance(scme[0], StreamCostModelEvaluation):
        raise InputError("A picture shows one SCME, but this is a hall of fame. Pass hall_of_fame[0].")
    cure = "Load it with load_scme." if isinstance(scme, str | os.PathLike) else "Get one from evaluate."
    raise InputError(f"A picture shows an SCME, but this is {scme!r:.60}. {cure}")


def front_of(given: object) -> list[StreamCostModelEvaluation]:
    """A lone SCME is a front of one."""
    front: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
    if not front or not all(isinstance(each, StreamCostModelEvaluation) for each in front):
        cure = "Load it with load_scme." if isinstance(given, str | os.PathLike) else "Get one from explore."
        raise InputError(f"This picture shows a hall of fame, but this is {given!r:.60}. {cure}")
    if len({(scme.workload.name, scme.accelerator.name, scme.lower_bound) for scme in front}) > 1:
        raise InputError("These SCMEs come from different problems, so no one bound holds. Plot each front alone.")
    return front


def check_flags(**flags: Any) -> None:
    """Catches a path or a section that was passed in the wrong position."""
    for name, flag in flags.items():
        if isinstance(flag, Iterable) or flag not in (True, False):
            raise InputError(f"{name} must be True or False, but it is {flag!r:.60}.")


def check_path(fig_path: object, suffixes: Sequence[str], is_needed: bool = False) -> None:
    if fig_path is None and not is_needed:
        return
    if not isinstance(fig_path, str | os.PathLike):
        rule = "path must be a path" if is_needed else "fig_path must be a path or None"
        raise InputError(f"{rule}, but it is {fig_path!r:.60}.")
    if Path(fig_path).suffix.lower() not in suffixes:
        raise InputError(f"{fig_path}: this file's name must end in {' or '.join(suffixes)}.")


def check_width(width_inches: Any, sections: int = 1) -> None:
    if not isinstance(width_inches, Real) or not _LEAST_INCHES <= float(width_inches) <= _MOST_INCHES:
        raise InputError(
            f"The width is {width_inches!r:.60}. Give a number of inches from {_LEAST_INCHES} to {_MOST_INCHES}, "
            "such as 3.5 for a column or 7 for a page."
        )
    if sections > float(width_inches):
        raise InputError(f"{sections} sections cannot be read in {width_inches} inches. Allow an inch for each.")


def sections_of(latency_cycles: int, section_start_percent: object, percent_shown: object) -> list[TimeWindow]:
    starts = _numbers("section_start_percent", section_start_percent, "(0, 90)")
    lengths = _numbers("percent_shown", percent_shown, "(10, 10)")
    if len(starts) != len(lengths):
        raise InputError(
            f"section_start_percent has {len(starts)} values and percent_shown has {len(lengths)}. "
            "Give one of each per section, as in (0, 90) and (10, 10)."
        )
    if not 1 <= len(starts) <= _MOST_SECTIONS:
        raise InputError(f"There are {len(starts)} sections. Give 1 to {_MOST_SECTIONS}.")
    span = max(latency_cycles, 1)  # a workload that is all on the host takes no time
    sections = []
    for start, length in zip(starts, lengths, strict=True):
        if not 0 <= start < start + length <= 100 + 1e-9:
            raise InputError(
                f"A section runs from {start:g}% to {start + length:g}% of the latency. "
                "Each must lie between 0% and 100%, and show more than 0%."
            )
        sections.append(TimeWindow(span * start / 100, span * (start + length) / 100))
    return sections


def window_of(latency_cycles: int, window_cycles: object) -> TimeWindow:
    span = max(latency_cycles, 1)
    if window_cycles is None:
        return TimeWindow(0, span)
    ends = _numbers("window_cycles", window_cycles, "(0, 50_000)")
    if len(ends) != 2 or not 0 <= ends[0] < min(ends[1], span):
        raise InputError(
            f"window_cycles is {window_cycles!r:.60}. Give a first cycle from 0 to {span - 1:,}, "
            "and a later one at which to stop."
        )
    return TimeWindow(ends[0], min(ends[1], span))


def _numbers(name: str, given: object, example: str) -> list[float]:
    values: list[Any] = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not all(isinstance(v, Real) and not isinstance(v, bool) and math.isfinite(v) for v in values):
        raise InputError(f"{name} must be numbers, as in {example}, but it is {given!r:.60}.")
    return [float(value) for value in values]
