"""The unrollings that the mapper tries: a beam search over the array dimensions that a dataflow leaves free.

It looks at no memory's size or bandwidth, so a better memory can never hide an unrolling from the mapper.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_sim.engine.cost.problem import INNER, OUTER, TO_ARRAY, Problem
from stream_sim.model.loops import LOOP_COUNT
from stream_sim.support.jit import INDEX, NONE, NUMBER, REAL, Array, kernel, routine

_SMALL_ARRAY_PES, _SMALL_TILE_POINTS = 8, 256  # up to here every unrolling is tried
MOST_UNROLLINGS = 2048
# A beam ranks by energy or by steps. One of few registers needs the least of shared registers. The plain one puts a
# single loop on each dimension, and is wider, since the ranks say little about reuse in time.
_BY_ENERGY, _FEW_REGISTERS, _PLAIN = 1, 2, 4


class Beams(NamedTuple):
    sizes: Array  # of the array's dimensions
    free_loops: Array  # by dimension: the loops that may go there, as a mask
    found: Array  # [unrolling, dimension, loop]; the first is given: what the dataflow fixes
    parents: Array
    children: Array
    ranks: Array  # [child, first or second key]
    trial: Array
    child_counts: Array  # how many there are, and how many there may be


def beams_for(sizes: list[int]) -> Beams:
    shape = (MOST_UNROLLINGS, len(sizes), LOOP_COUNT)
    found, parents, children = (np.empty(shape, NUMBER) for _ in range(3))
    ranks, trial = np.empty((MOST_UNROLLINGS, 2), REAL), np.empty(shape[1:], NUMBER)
    return Beams(
        np.array(sizes, NUMBER),
        np.zeros(len(sizes), NUMBER),
        found,
        parents,
        children,
        ranks,
        trial,
        np.zeros(2, INDEX),
    )


@routine
def copy_factors(source: Array, target: Array) -> None:
    for dimension in range(len(source)):
        for loop in range(LOOP_COUNT):
            target[dimension, loop] = source[dimension, loop]


@kernel
def list_unrollings(problem: Problem, beams: Beams, width: int) -> int:
    """Adds to `found`. Returns how many it then holds."""
    pes = found = 1
    for dimension in range(len(beams.sizes)):
        pes *= beams.sizes[dimension]
    points = 1
    for loop in range(LOOP_COUNT):
        points *= problem.loops[loop].extent
    is_small = pes <= _SMALL_ARRAY_PES and points <= _SMALL_TILE_POINTS
    for kind in range(1 if is_small else _PLAIN + 1):
        beams.child_counts[1] = len(beams.children) if is_small else width * width // 3 if kind == _PLAIN else width
        count = 1
        copy_factors(beams.found[0], beams.parents[0])
        for dimension in range(len(beams.sizes)):
            beams.child_counts[0] = 0
            for parent in range(count):
                copy_factors(beams.parents[parent], beams.trial)
                _extend(problem, beams, dimension, kind, is_small)
            count = beams.child_counts[0]
            for child in range(count):
                copy_factors(beams.children[child], beams.parents[child])
        for parent in range(count):
            if found < len(beams.found) and _index_of(beams.parents[parent], beams.found, found) == NONE:
                copy_factors(beams.parents[parent], beams.found[found])
                found += 1
    return found


@routine
def _extend(problem: Problem, beams: Beams, dimension: int, kind: int, is_small: bool) -> None:
    """Offers the trial as it is, and with each one or two loops on this dimension."""
    size, factors = beams.sizes[dimension], beams.trial[dimension]
    allowed = beams.free_loops[dimension] & ~(_costly_loops(problem, dimension) if kind & _FEW_REGISTERS else 0)
    ways = size if is_small else 2
    _offer(problem, beams, kind)
    for first in range(LOOP_COUNT):
        for way in range(ways if allowed >> first & 1 else 0):
            lanes = _lanes(problem, beams.trial, first, size, way, is_small)
            if lanes < 2:
                continue
            factors[first] = lanes
            _offer(problem, beams, kind)
            for second in range(LOOP_COUNT if size >= 2 * lanes and kind != _PLAIN else 0):
                for second_way in range(ways if second != first and allowed >> second & 1 else 0):
                    factors[second] = _lanes(problem, beams.trial, second, size // lanes, second_way, is_small)
                    if factors[second] > 1:
                        _offer(problem, beams, kind)
                    factors[second] = 1
            factors[first] = 1


@routine
def _lanes(problem: Problem, factors: Array, loop: int, room: int, way: int, is_small: bool) -> int:
    """Lanes for a loop: in a small array any number; else the fewest for the least steps, or the most that divide."""
    left, dimensions = problem.loops[loop].extent, 0
    for dimension in range(len(factors)):
        left = -(-left // factors[dimension, loop])
        dimensions += factors[dimension, loop] > 1
    if dimensions > 1:
        return 1
    if is_small:
        return way + 1 if way < min(room, left) else 1
    widest = -(-left // -(-left // room))
    return widest if way == 0 else math.gcd(left, room) if math.gcd(left, room) != widest else 1


@routine
def _costly_loops(problem: Problem, dimension: int) -> int:
    """The loops that would need an entry per lane, in a register shared along this dimension but not all."""
    loops = 0
    for index in range(len(problem.transfers)):
        transfer = problem.transfers[index]
        if transfer.served[INNER] >> dimension & 1 and transfer.served[INNER] != problem.task[0].all_dimensions:
            loops |= transfer.loops
    return loops


@routine
def _offer(problem: Problem, beams: Beams, kind: int) -> None:
    """The trial becomes a child, if there is room or it outranks the worst."""
    count, steps, energy = (
        beams.child_counts[0],
        _steps(problem, beams.trial),
        _energy_without_reuse(problem, beams.trial),
    )
    first, second = (energy, steps) if kind & _BY_ENERGY else (steps, energy)
    slot = count
    if count == beams.child_counts[1]:
        slot = 0
        for child in range(count):
            if (beams.ranks[child, 0], beams.ranks[child, 1]) > (beams.ranks[slot, 0], beams.ranks[slot, 1]):
                slot = child
        if (first, second) >= (beams.ranks[slot, 0], beams.ranks[slot, 1]):
            return
    if _index_of(beams.trial, beams.children, count) == NONE:
        copy_factors(beams.trial, beams.children[slot])
        beams.ranks[slot, 0], beams.ranks[slot, 1] = first, second
        beams.child_counts[0] = max(count, slot + 1)


@routine
def _steps(problem: Problem, factors: Array) -> float:
    steps = 1.0
    for loop in range(LOOP_COUNT):
        steps *= _trips(problem, factors, loop, -1)
    return steps


@routine
def _trips(problem: Problem, factors: Array, loop: int, dimensions: int) -> int:
    lanes, extent = 1, problem.loops[loop].extent
    for dimension in range(len(factors) if extent > 1 else 0):
        lanes *= factors[dimension, loop] if dimensions >> dimension & 1 else 1
    return extent if lanes == 1 else -(-extent // lanes)


@routine
def _energy_without_reuse(problem: Problem, factors: Array) -> float:
    """What the outer memories would spend if only multicast saved them reads. It serves to rank, no more."""
    energy = 0.0
    for index in range(len(problem.transfers)):
        transfer = problem.transfers[index]
        share = transfer.wide_bits * (transfer.pj_per_bit[TO_ARRAY] + 1e-9)  # free reads still take port time
        for loop in range(LOOP_COUNT):
            share *= _trips(problem, factors, loop, 0 if transfer.loops >> loop & 1 else transfer.served[OUTER])
        energy += share
    return energy


@routine
def _index_of(factors: Array, among: Array, count: int) -> int:
    for index in range(count):
        cell, cells = 0, len(factors) * LOOP_COUNT
        while (
            cell < cells
            and among[index, cell // LOOP_COUNT, cell % LOOP_COUNT] == factors[cell // LOOP_COUNT, cell % LOOP_COUNT]
        ):
            cell += 1
        if cell == cells:
            return index
    return NONE
