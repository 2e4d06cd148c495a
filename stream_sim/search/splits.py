"""Shares a layer out over cores, so that they all finish at about the same time."""

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from stream_sim.engine.tiling.plan import LayerPlan
from stream_sim.model.loops import CHANNEL_LOOPS, SPACE_LOOPS
from stream_sim.model.rules import Sizes
from stream_sim.search.estimates import Estimate
from stream_sim.search.space import Space

SPLIT_LOOPS = CHANNEL_LOOPS + SPACE_LOOPS
MANY_CORES = 12
_GRAINS = 32  # of a loop for each core at most, so that a few sizes of partition recur and their costs are known


class Option(NamedTuple):
    cycles: float  # until its last core is done
    moving_cycles: float  # to bring a core its operands
    choice: LayerPlan
    weight_cycles: float  # the part of that which is for weights


def best_split(
    space: Space, index: int, cores: tuple[int, ...], loops: tuple[int, ...], moving_weight: float = 0.0
) -> LayerPlan:
    """The soonest done, over some of these cores, in whole tiles. Of equal cores the earlier ones are taken."""
    return soonest(known_options(space, index, cores, loops), moving_weight)


def known_options(space: Space, index: int, cores: tuple[int, ...], loops: tuple[int, ...]) -> list[Option]:
    key = space.identical[index], cores, loops
    return space.remembered(("splits", key), lambda: [*options(space, *key)])


def soonest(candidates: Iterable[Option], moving_weight: float) -> LayerPlan:
    return min(candidates, key=lambda o: (o.cycles + moving_weight * o.moving_cycles, len(o.choice.cores))).choice


def options(
    space: Space, index: int, cores: tuple[int, ...], loops: tuple[int, ...], loads: Sequence[float] = ()
) -> Iterator[Option]:
    """Splits along one of `loops`, unevenly if that helps, and evenly along several. `loads` delay the cores."""
    layer, rule = space.layers[index], space.constraints.rules[index]
    if rule.split is not None:
        yield even_option(space, index, cores, rule.split, loads)
        return
    yield even_option(space, index, cores, (), loads)
    loops = tuple(loop for loop in loops if layer.dims[loop] > 1 and loop not in layer.whole_loops)
    for loop in loops if len(cores) > 1 else ():
        yield _balanced(space, index, cores, loop, loads)
    for count in (2, 3) if len(cores) >= MANY_CORES else (2,):
        for some in itertools.combinations(loops, count):
            for factors in _factors(len(cores), tuple(min(layer.dims[loop], len(cores)) for loop in some)):
                yield even_option(space, index, cores, tuple(zip(some, factors, strict=True)), loads)


@cache
def _factors(count: int, most: tuple[int, ...]) -> list[tuple[int, ...]]:
    """Numbers of partitions along some loops, none of which could be larger. Along three, they take all the cores."""
    if len(most) == 1:
        return [(min(count, most[0]),)] if min(count, most[0]) > 1 else []
    return [
        (outer, *inner)
        for outer in range(2, min(count // 2, most[0]) + 1)
        for inner in _factors(count // outer, most[1:])
        if count // math.prod(inner) == outer and (len(most) == 2 or outer * math.prod(inner) == count)
    ]


def even_option(space: Space, index: int, cores: tuple[int, ...], split: Sizes, loads: Sequence[float] = ()) -> Option:
    estimate, choice = space.estimates[index], space.whole(index, ())._replace(split=split)
    partition, count = choice.partition(estimate.dims), math.prod(partitions for _, partitions in split)
    ends = estimate.cycles_on(cores, partition)
    ends = {core: cycles + loads[core] for core, cycles in ends.items()} if loads else ends
    chosen = sorted(cores, key=ends.__getitem__)[:count]
    return _option(space, index, ends[chosen[-1]], choice._replace(cores=tuple(sorted(chosen))))


def _option(space: Space, index: int, cycles: float, choice: LayerPlan) -> Option:
    estimate = space.estimates[index]
    partition = choice.partition(estimate.dims)
    inputs, weights = estimate.bits(partition, "inputs"), estimate.bits(partition, "weights")
    return Option(cycles, (inputs + weights) * space.cycles_per_bit, choice, weights * space.cycles_per_bit)


def _balanced(space: Space, index: int, cores: tuple[int, ...], loop: int, loads: Sequence[float]) -> Option:
    estimate = space.estimates[index]
    sizes, cycles = _fill(estimate, cores, loop, loads)
    return _option(space, index, cycles, with_shares(space.whole(index, ()), loop, dict(sorted(sizes.items()))))


def _fill(
    estimate: Estimate, cores: tuple[int, ...], loop: int, loads: Sequence[float]
) -> tuple[dict[int, int], float]:
    """Deals a loop out in steps that fill an array, each to the core that would finish it first."""
    left, queue, sizes, end = estimate.dims[loop], [], dict.fromkeys(cores, 0), 0.0
    for rank, core in enumerate(cores):
        cycles, lanes = estimate.by_core[core].total_cycles, estimate.by_core[core].lanes
        steps = -(-left // lanes[loop])
        grain = -(-steps // (_GRAINS * len(cores)))
        grain_cycles = cycles * grain / steps
        queue.append(((loads[core] if loads else 0) + grain_cycles, rank, grain * lanes[loop], grain_cycles))
    heapq.heapify(queue)
    while left:
        end, rank, size, grain_cycles = queue[0]
        heapq.heapreplace(queue, (end + grain_cycles, rank, size, grain_cycles))
        sizes[cores[rank]] += min(size, left)
        left -= min(size, left)
    return sizes, end


def with_shares(choice: LayerPlan, loop: int, sizes: dict[int, int]) -> LayerPlan:
    """A plan split along one loop, with so much for each core in turn. A core with nothing drops out."""
    sizes = {core: size for core, size in sizes.items() if size}
    count, total, shares = len(sizes), sum(sizes.values()), tuple(sizes.values())
    return choice._replace(
        cores=tuple(sizes),
        split=((loop, count),) if count > 1 else (),
        shares=() if shares == even_shares(total, count) else shares,
    )


def even_shares(size: int, partitions: int) -> tuple[int, ...]:
    return tuple(size * (n + 1) // partitions - size * n // partitions for n in range(partitions))
