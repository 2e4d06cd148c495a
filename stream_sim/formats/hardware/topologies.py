"""The ways that a ring, a mesh or a torus has between its members."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

Way = tuple[int, int]
"""From, and to."""


def both_ways(pairs: Iterable[Sequence[int]]) -> list[Way]:
    return list(dict.fromkeys(way for a, b in pairs for way in ((a, b), (b, a))))


def line_ways(line: Sequence[int], wraps: bool, is_one_way: bool) -> list[Way]:
    pairs = list(pairwise([*line, line[0]] if wraps and len(line) > 1 else line))
    return pairs if is_one_way else both_ways(pairs)


def grid_ways(
    rows: Sequence[Sequence[int]], wraps: bool, is_one_way: bool, routing: str | None
) -> dict[Way, int | None]:
    """Those along the rows and then those along the columns, each with its turn in `routing`."""
    return {
        way: routing.index(axis) if routing else None
        for axis, lines in (("x", rows), ("y", zip(*rows, strict=True)))
        for line in lines
        for way in line_ways(line, wraps, is_one_way)
    }
