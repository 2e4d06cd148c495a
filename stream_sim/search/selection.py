"""NSGA-II's selection, by deap: by front, and within a front the least crowded."""

import math
from collections.abc import Sequence
from functools import cache
from operator import le
from typing import Any, NamedTuple

from deap import base, tools

from stream_sim.search.objectives import Point


class _Candidate(NamedTuple):
    number: int
    fitness: Any


def select(points: Sequence[Point], size: int) -> list[int]:
    """The indices of the best, best first. Plans that keep the limits come before those that do not."""
    # Of equals, the one with the fewest tiles stays, as it is quickest to simulate. Then the youngest
    # does, which lets the search drift across plateaus.
    by_size = sorted(range(len(points)), key=lambda index: -points[index].tile_count)
    distinct = {points[index][:2]: index for index in by_size}.values()
    fitness = _fitness(len(points[0].values))
    allowed = [_Candidate(index, fitness(points[index].values)) for index in distinct if not points[index].excess]
    chosen = []
    if len(points[0].values) == 1 or len(allowed) < 2:  # deap's fast sort needs two of each
        chosen = tools.selBest(allowed, size)
    else:
        for front in tools.sortLogNondominated(allowed, size):
            room = _crowding_distances([points[candidate.number].values for candidate in front])
            chosen += [front[index] for index in sorted(range(len(front)), key=lambda index: -room[index])]
    beyond = sorted((index for index in distinct if points[index].excess), key=lambda index: points[index][:2])
    return [*(candidate.number for candidate in chosen), *beyond][:size]


def thinned(front: Sequence[Point], size: int, earlier: Sequence[Point]) -> list[Point]:
    """The `size` least crowded of a front. Its ends always stay, and so does one as good as each `earlier` point."""
    ranked = select(front, len(front))
    kept = {min(ranked, key=lambda n: front[n].values[objective]) for objective in range(len(front[0].values))}
    for point in earlier:
        as_good = [n for n in ranked if all(map(le, front[n].values, point.values))]
        if kept.isdisjoint(as_good):
            kept.update(as_good[:1])
    kept.update([n for n in ranked if n not in kept][: max(size - len(kept), 0)])
    return sorted((front[n] for n in kept), key=lambda point: point.values)


def _crowding_distances(front: list[tuple[float, ...]]) -> list[float]:
    """The mean gap between a point's two neighbours, as a share of each objective's range. deap's own is private."""
    room, order, count = [0.0] * len(front), list(range(len(front))), len(front[0])
    for column in zip(*front, strict=True):
        order.sort(key=column.__getitem__)
        room[order[0]] = room[order[-1]] = math.inf
        if span := column[order[-1]] - column[order[0]]:
            for below, index, above in zip(order, order[1:], order[2:], strict=False):
                room[index] += (column[above] - column[below]) / (count * span)
    return room


@cache
def _fitness(objective_count: int) -> type:
    return type("Fitness", (base.Fitness,), {"weights": (-1.0,) * objective_count})
