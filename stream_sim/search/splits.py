"""Shares a layer out over cores, so that they all finish at about the same time."""

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from stream_sim.engine.tiling.plan import LayerPlan
from stream_sim.model.loops import CHANNEL_LOOPS, SPACE_LOOPS
from stream_sim.model.mapping.rules import Sizes
from stream_sim.search.estimates import Estimate
from stream_sim.search.space import Space

SPLIT_LOOPS = CHANNEL_LOOPS + SPACE_LOOPS
_GRAINS = 32  # of a loop for each core at most, so that a few sizes of partition recur and their costs are known


class Option(NamedTuple):
    cycles: float  # until its last core is done
    moving_cycles: float  # to bring a core its operands
    choice: LayerPlan


_KNOWN: WeakKeyDictionary[Space, dict[object, list[Option]]] = WeakKeyDictionary()


def best_split(
    space: Space, index: int, cores: tuple[int, ...], loops: tuple[int, ...], moving_weight: float = 0.0
) -> LayerPlan:
    """The soonest done, over some of these cores, in whole tiles. Of equal cores the earlier ones are taken."""
    known, key = _KNOWN.setdefault(space, {}), (space.identical[index], cores, loops)
    return soonest(known.get(key) or known.setdefault(key, [*options(space, *key)]), moving_weight)


def soonest(candidates: Iterable[Option], moving_weight: float) -> LayerPlan:
    return min(candidates, key=lambda o: (o.cycles + moving_weight * o.moving_cycles, len(o.choice.cores))).choice


def options(
    space: Space, index: int, cores: tuple[int, ...], loops: tuple[int, ...], loads: Sequence[float] = ()
) -> Iterator[Option]:
    """Splits along one of `loops`, unevenly if that helps, and evenly along two. `loads` delay the cores."""
    layer, rule = space.layers[index], space.constraints.rules[index]
    if rule.split is not None:
        yield even_option(space, index, cores, rule.split, loads)
        return
    yield even_option(space, index, cores, (), loads)
    loops = tuple(loop for loop in loops if layer.dims[loop] > 1 and loop not in layer.whole_loops)
    for loop in loops if len(cores) > 1 else ():
        yield _balanced(space, index, cores, loop, loads)
    for a, b in itertools.combinations(loops, 2):
        for outer in range(2, min(len(cores) // 2, layer.dims[a]) + 1):
            inner = min(len(cores) // outer, layer.dims[b])
            if len(cores) // inner == outer:  # else a larger `outer` would do as well
                yield even_option(space, index, cores, ((a, outer), (b, inner)), loads)


def even_option(space: Space, index: int, cores: tuple[int, ...], split: Sizes, loads: Sequence[float] = ()) -> Option:
    estimate, choice = space.estimates[index], space.whole(index, ())._replace(split=split)
    partition, count = choice.partition(estimate.dims), math.prod(partitions for _, partitions in split)
    ends = estimate.cycles_on(cores, partition)
    ends = {core: cycles + loads[core] for core, cycles in ends.items()} if loads else ends
    chosen = sorted(cores, key=ends.__getitem__)[:count]
    moving_cycles = estimate.bits(partition, "inputs", "weights") * space.cycles_per_bit
    return Option(ends[chosen[-1]], moving_cycles, choice._replace(cores=tuple(sorted(chosen))))


def _balanced(space: Space, index: int, cores: tuple[int, ...], loop: int, loads: Sequence[float]) -> Option:
    estimate = space.estimates[index]
    sizes, cycles = _fill(estimate, cores, loop, loads)
    choice = with_shares(space.whole(index, ()), loop, dict(sorted(sizes.items())))
    moving_cycles = estimate.bits(choice.partition(estimate.dims), "inputs", "weights") * space.cycles_per_bit
    return Option(cycles, moving_cycles, choice)


def _fill(
    estimate: Estimate, cores: tuple[int, ...], loop: int, loads: Sequence[float]
) -> tuple[dict[int, int], float]:
    """Deals a loop out in steps that fill an array, each to the core that would finish it first."""
    left, queue, sizes, end = estimate.dims[loop], [], dict.fromkeys(cores, 0), 0.0
    for rank, core in enumerate(cores):
        cycles, _, lanes = estimate.by_core[core]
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
