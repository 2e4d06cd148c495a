"""The tiles that each transfer can take under one unrolling.

A tile is a number of trips for each loop. Some loop order gives a set of tiles exactly if they nest: of any
two, one's trips divide the other's. So the mapper picks tiles, and never has to list orders.
"""

from typing import NamedTuple

import numpy as np

from stream_sim.engine.cost.counts import MOVE, count_returns, footprint, measure, sends_only_finished, share_pj
from stream_sim.engine.cost.problem import FROM_ARRAY, INNER, TO_ARRAY, Problem
from stream_sim.engine.cost.timing import least_waits, port_cycles, whole_cycles
from stream_sim.model.loops import LOOP_COUNT
from stream_sim.support.jit import FLAG, INDEX, NONE, NUMBER, REAL, Array, Record, helper, record, routine

SMALL_TILE_STEPS = 100  # up to here, a tile may take any number of trips of a loop
_MOST_SIZES, MOST_TILES = 100, 8192  # of a loop, and of a transfer
MOST_CHOICES = 1 << 18

CHOICE = record(
    factors=NUMBER,  # the prime powers in its trips, as a mask: tiles nest if their masks do
    slide_factors=NUMBER,  # the same for its run of overlapping tiles
    energy_pj=REAL,  # lower bounds
    cycles=REAL,
    before=REAL,  # waits of the array
    between=REAL,
    after=REAL,
    reading=REAL,  # cycles on the ports of its outer memory
    writing=REAL,
    bits=REAL,  # the least room
    nest_pj=REAL,  # the least of a whole nest with it
    likely_cycles=REAL,  # a guess at such a nest's, to sort by
    tile=INDEX,  # its number among all tiles
    first_key=REAL,  # to sort by
    second_key=REAL,
    index=INDEX,  # of its move
    is_double=FLAG,
)
_COUNTS = record(moves=INDEX, choices=INDEX, tiles=INDEX, is_cut_short=FLAG)


class Choices(NamedTuple):
    sizes: Array  # [loop, n]: trips, ascending
    masks: Array
    is_next: Array  # [loop, n, m]: size m holds size n, with none between them
    size_counts: Array
    digits: Array
    moves: Array
    choices: Array
    counts: Array


def new_choices() -> Choices:
    sizes, masks = (np.zeros((LOOP_COUNT, _MOST_SIZES + 1), NUMBER) for _ in range(2))
    size_counts, digits = (np.zeros(LOOP_COUNT, NUMBER) for _ in range(2))
    moves, choices = np.empty(MOST_CHOICES, MOVE), np.empty(MOST_CHOICES, CHOICE)
    is_next = np.zeros((LOOP_COUNT, _MOST_SIZES + 1, _MOST_SIZES + 1), FLAG)
    return Choices(sizes, masks, is_next, size_counts, digits, moves, choices, np.zeros(1, _COUNTS))


@routine
def list_sizes(problem: Problem, pool: Choices) -> None:
    tiles = 1.0
    for loop in range(LOOP_COUNT):
        trips, count = problem.loops[loop].trips, 0
        smooth, size = _next_smooth(trips), 1
        while size < trips and count < _MOST_SIZES:
            if problem.task[0].steps <= SMALL_TILE_STEPS or trips % size == 0 or smooth % size == 0:
                pool.sizes[loop, count] = size
                count += 1
            size = size + 1 if size * size < smooth or smooth <= SMALL_TILE_STEPS else _next_large(trips, smooth, size)
        pool.sizes[loop, count], pool.size_counts[loop] = trips, count + 1
        tiles *= count + 1
    while tiles > MOST_TILES:  # thin out the loop with the most sizes
        loop = 0
        for other in range(LOOP_COUNT):
            loop = other if pool.size_counts[other] > pool.size_counts[loop] else loop
        count = pool.size_counts[loop]
        kept = count // 2 + 1
        for index in range(kept):
            pool.sizes[loop, index] = pool.sizes[loop, min(2 * index, count - 1)]
        pool.size_counts[loop], tiles = kept, tiles / count * kept
    pool.counts[0].tiles = round(tiles)
    _mask_sizes(pool)


@routine
def _next_large(trips: int, smooth: int, size: int) -> int:
    """Past the square root, the next divisor of either number is found from its small partner."""
    following = trips
    for number in (trips, smooth):
        partner = number // (size + 1)
        while partner > 1 and number % partner:
            partner -= 1
        following = min(following, number // max(partner, 1))
    return max(following, size + 1)


@routine
def _next_smooth(number: int) -> int:
    while True:
        rest = number
        for prime in (2, 3, 5, 7):
            while rest % prime == 0:
                rest //= prime
        if rest == 1:
            return number
        number += 1


@routine
def _mask_sizes(pool: Choices) -> None:
    """A bit for each size that no smaller ones make up, set in all that it divides. The whole loop holds any."""
    bit = 0
    for loop in range(LOOP_COUNT):
        last = pool.size_counts[loop] - 1
        for index in range(last + 1):
            pool.masks[loop, index] = 0
        for index in range(1, last + 1):
            is_told_apart = index < last
            for other in range(last):
                is_within = _holds(pool, loop, other, index)
                is_told_apart &= not is_within or pool.sizes[loop, other] % pool.sizes[loop, index] == 0
            if not is_told_apart:
                for other in range(index, last + 1):
                    if other == last or pool.sizes[loop, other] % pool.sizes[loop, index] == 0:
                        pool.masks[loop, other] |= 1 << min(bit, 62)
                bit += 1
        for inner in range(last):
            for outer in range(inner + 1, last + 1):
                is_next = _holds(pool, loop, outer, inner)
                for between in range(inner + 1, outer if is_next else 0):
                    is_next &= not (_holds(pool, loop, outer, between) and _holds(pool, loop, between, inner))
                pool.is_next[loop, inner, outer] = is_next


@helper
def _holds(pool: Choices, loop: int, outer: int, inner: int) -> bool:
    return pool.masks[loop, inner] & ~pool.masks[loop, outer] == 0


@routine
def list_choices(problem: Problem, pool: Choices, index: int) -> None:
    """Appends every tile of a transfer that could fit its memory."""
    transfer, counts = problem.transfers[index], pool.counts[0]
    is_array = transfer.memory[INNER] == NONE
    varied = -1 if not is_array else 0 if transfer.is_output else ~transfer.loops  # a PE keeps one element, and no sum
    room = (
        np.inf
        if is_array
        else problem.memories[transfer.memory[INNER]].size_bits - problem.memories[transfer.memory[INNER]].resident_bits
    )
    for loop in range(LOOP_COUNT):
        pool.digits[loop] = 0
    stepped = 0
    while stepped < LOOP_COUNT:
        if counts.choices > (index + 1) * (MOST_CHOICES // len(problem.transfers)) - 8 * _MOST_SIZES:
            counts.is_cut_short = True
            return
        move, mask = pool.moves[counts.moves], 0
        for loop in range(LOOP_COUNT):
            move.trips[loop] = pool.sizes[loop, pool.digits[loop]]
            mask |= pool.masks[loop, pool.digits[loop]]
        if footprint(problem, transfer, INNER, move) * transfer.bits <= room:
            move.slide_loop = NONE
            _add(problem, pool, index, room, mask, mask)
            _add_slides(problem, pool, index, room, mask)
            stepped = 0
        else:  # nor will any more trips of the loop that has just grown
            pool.digits[stepped] = 0
            stepped += 1
        while stepped < LOOP_COUNT and (
            pool.digits[stepped] + 1 == pool.size_counts[stepped] or not varied >> stepped & 1
        ):
            pool.digits[stepped] = 0
            stepped += 1
        if stepped < LOOP_COUNT:
            pool.digits[stepped] += 1


@routine
def can_slide(problem: Problem, transfer: Record, window: int) -> bool:
    loop, tap = transfer.windows[window, 0], transfer.windows[window, 1]
    is_private = (
        transfer.lanes[INNER, loop] * transfer.lanes[INNER, tap] == problem.loops[loop].lanes * problem.loops[tap].lanes
    )
    return transfer.keeps_overlap and transfer.windows[window, 3] == 1 and is_private


@routine
def _add_slides(problem: Problem, pool: Choices, index: int, room: float, mask: int) -> None:
    transfer = problem.transfers[index]
    for window in range(transfer.window_count if transfer.keeps_overlap else 0):
        loop = transfer.windows[window, 0]
        digit = pool.digits[loop]
        for longer in range(digit + 1, pool.size_counts[loop] if can_slide(problem, transfer, window) else 0):
            if _holds(pool, loop, longer, digit):
                move = pool.moves[pool.counts[0].moves]
                for other in range(LOOP_COUNT):
                    move.trips[other] = pool.sizes[other, pool.digits[other]]
                move.slide_loop, move.slide_trips = loop, pool.sizes[loop, longer]
                _add(problem, pool, index, room, mask, mask | pool.masks[loop, longer])


@routine
def _add(problem: Problem, pool: Choices, index: int, room: float, mask: int, slide_mask: int) -> None:
    """Prices the move in the next free slot, and adds it with one buffer and with two, as far as they fit."""
    transfer, counts = problem.transfers[index], pool.counts[0]
    move = pool.moves[counts.moves]
    measure(problem, transfer, move)
    count_returns(problem, transfer, pool.moves, move, False)
    bits = move.held * (transfer.bits if sends_only_finished(problem, transfer, move, INNER) else transfer.wide_bits)
    energy, tile = share_pj(problem, transfer, move), 0
    for loop in range(LOOP_COUNT - 1, -1, -1):
        tile = tile * pool.size_counts[loop] + pool.digits[loop]
    for buffers in range(1, 3 if transfer.may_double and move.bursts > 1 else 2):
        if bits * buffers <= room:
            choice, move.is_double = pool.choices[counts.choices], buffers == 2
            choice.factors, choice.slide_factors, choice.index, choice.is_double = (
                mask,
                slide_mask,
                counts.moves,
                move.is_double,
            )
            choice.before, choice.between, choice.after, busiest = least_waits(problem, index, move)
            unhindered = problem.task[0].steps * problem.task[0].ops_per_point
            waiting = unhindered + choice.before + choice.between + choice.after
            choice.cycles = whole_cycles(max(busiest, waiting)) + problem.task[0].overhead_cycles
            choice.energy_pj, choice.bits, choice.tile = energy, bits * buffers, tile
            choice.nest_pj = choice.likely_cycles = 0.0
            choice.reading = port_cycles(problem, transfer, move, TO_ARRAY)
            choice.writing = port_cycles(problem, transfer, move, FROM_ARRAY)
            counts.choices += 1
    counts.moves += bits <= room
