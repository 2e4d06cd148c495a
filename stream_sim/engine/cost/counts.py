"""How many elements cross a transfer, what room they take, and what energy."""

import math

from stream_sim.engine.cost.problem import FILL, INNER, OUTER, REDUCTION_MASK, SIDE_OF_FLOW, TO_ARRAY, Problem
from stream_sim.model.loops import LOOP_COUNT
from stream_sim.support.jit import FLAG, INDEX, NONE, NUMBER, REAL, Array, Record, helper, record, routine

MOVE = record(  # a transfer with its tile
    trips=(NUMBER, LOOP_COUNT),  # of each loop within one tile
    slide_loop=INDEX,  # the loop just above, if it slides a window; else NONE
    slide_trips=NUMBER,  # of that loop, within one run of overlapping tiles
    is_double=FLAG,
    # The rest follows from those.
    held=REAL,  # elements in one instance of the inner memory
    bursts=REAL,
    passes=REAL,  # over each sum
    elements=(REAL, 2),  # by side, over all instances
    burst=(REAL, 2),  # by side: the mean elements of one instance's burst, with all lanes in use
    full_burst=(REAL, 2),
    runs=REAL,  # of overlapping tiles; without sliding, each tile is one
    opening=REAL,  # the first burst of a run, over the mean
    returned=REAL,  # sums that come back down
    wide_cycles=(REAL, 4),  # by flow: of one burst
    final_cycles=(REAL, 4),  # and of one of finished outputs
)


@routine
def unroll(problem: Problem, factors: Array) -> None:
    """Takes on an unrolling, given as lanes by array dimension and loop."""
    task = problem.task[0]
    task.steps = task.points = task.outputs = 1.0
    for index in range(LOOP_COUNT):
        loop = problem.loops[index]
        loop.lanes = 1
        for dimension in range(len(factors)):
            loop.lanes *= factors[dimension, index]
        loop.trips = -(-loop.extent // loop.lanes)
        task.steps *= loop.trips
        task.points *= loop.extent
        task.outputs *= 1 if REDUCTION_MASK >> index & 1 else loop.extent
    for index in range(len(problem.transfers)):
        for side in range(2):
            _share_lanes(problem, factors, problem.transfers[index], side)


@helper
def _share_lanes(problem: Problem, factors: Array, transfer: Record, side: int) -> None:
    transfer.is_complete[side] = 1
    for loop in range(LOOP_COUNT):
        lanes = adjacent = seen = 1
        for dimension in range(len(factors) if problem.loops[loop].lanes > 1 else 0):
            seen *= factors[dimension, loop]
            lanes *= factors[dimension, loop] if transfer.served[side] >> dimension & 1 else 1
            adjacent = lanes if lanes == seen else adjacent
        transfer.lanes[side, loop], transfer.adjacent[side, loop] = lanes, adjacent
        if REDUCTION_MASK >> loop & 1 and min(seen, problem.loops[loop].extent) > adjacent and lanes < seen:
            transfer.is_complete[side] = 0


@helper
def _positions(transfer: Record, window: int, outputs: float, taps: float) -> float:
    """The distinct values of `stride * output + dilation * tap`."""
    stride, dilation = transfer.windows[window, 2], transfer.windows[window, 3]
    common = 1 if dilation == 1 else math.gcd(stride, dilation)
    repeats = max(0.0, outputs - dilation / common) * max(0.0, taps - stride / common)
    return min(outputs * taps - repeats, transfer.windows[window, 4])


@helper
def _span(problem: Problem, transfer: Record, side: int, loop: int, trips: int) -> float:
    """The most of a loop that one instance has in a tile."""
    extent, lanes = problem.loops[loop].extent, problem.loops[loop].lanes
    if trips * lanes <= extent:
        return float(trips * transfer.lanes[side, loop])
    _, fuller, next_fullest, _ = _shares(problem, transfer, side, loop, trips)
    return float(fuller[1] if fuller[0] else next_fullest[1])


@routine
def footprint(problem: Problem, transfer: Record, side: int, move: Record) -> float:
    """The elements of a full tile in one instance."""
    elements = 1.0
    for loop in range(LOOP_COUNT):
        if (transfer.loops & ~transfer.window_loops) >> loop & 1:
            elements *= _span(problem, transfer, side, loop, move.trips[loop])
    for window in range(transfer.window_count):
        loop, tap = transfer.windows[window, 0], transfer.windows[window, 1]
        outputs, taps = (
            _span(problem, transfer, side, loop, move.trips[loop]),
            _span(problem, transfer, side, tap, move.trips[tap]),
        )
        elements *= _positions(transfer, window, outputs, taps)
    return elements


@routine
def _shares(problem: Problem, transfer: Record, side: int, index: int, trips: int) -> tuple[tuple[int, int], ...]:
    """How a loop falls into tiles and instances: (how many, their size) for whole tiles, and for the last."""
    loop, lanes, adjacent = problem.loops[index], transfer.lanes[side, index], transfer.adjacent[side, index]
    instances = loop.lanes // lanes
    tiles, rest = divmod(loop.extent, loop.lanes * trips)
    whole = (tiles * instances, lanes * trips)
    if rest == 0:
        return whole, (0, 0), (0, 0), (0, 0)
    steps, active = divmod(rest, loop.lanes)  # the last step has only its first lanes active
    rounds, active = divmod(active, adjacent * instances)
    fuller, extra = divmod(active, adjacent)
    least = steps * lanes + rounds * adjacent
    return whole, (fuller, least + adjacent), (1, least + extra), (instances - fuller - 1, least)


@helper
def _run_trips(move: Record, loop: int) -> int:
    return move.slide_trips if loop == move.slide_loop else move.trips[loop]


@routine
def measure(problem: Problem, transfer: Record, move: Record) -> None:
    """Fills in all of a move that does not depend on other transfers."""
    move.bursts = move.passes = 1.0
    for loop in range(LOOP_COUNT):
        if move.trips[loop] < problem.loops[loop].trips:
            tiles = -(-problem.loops[loop].trips // move.trips[loop])
            move.bursts *= tiles
            move.passes *= tiles if REDUCTION_MASK >> loop & 1 else 1
    for side in range(2):
        move.full_burst[side] = footprint(problem, transfer, side, move)
        _count_side(problem, transfer, side, move)
    move.held = move.full_burst[INNER]
    _measure_runs(problem, transfer, move)
    for flow in range(4):
        side = SIDE_OF_FLOW[flow]
        is_final = problem.task[0].ends and transfer.is_complete[side] == 1
        move.wide_cycles[flow] = _burst_cycles(transfer, move, flow, transfer.wide_bits)
        move.final_cycles[flow] = _burst_cycles(transfer, move, flow, transfer.bits if is_final else transfer.wide_bits)


@helper
def _burst_cycles(transfer: Record, move: Record, flow: int, bits: int) -> float:
    mean, full = move.burst[SIDE_OF_FLOW[flow]], move.full_burst[SIDE_OF_FLOW[flow]]
    charged = max(mean, full) * _charged_bits(transfer, move, flow, bits)
    if mean < full:  # bursts of unlike size: each may waste nearly an access
        charged = min(charged, mean * bits + transfer.access_bits[flow] - 1)
    return charged * transfer.cycles_per_bit[flow]


@helper
def _measure_runs(problem: Problem, transfer: Record, move: Record) -> None:
    move.runs, move.opening = move.bursts, 1.0
    for window in range(transfer.window_count):
        loop, tap = transfer.windows[window, 0], transfer.windows[window, 1]
        if loop == move.slide_loop:
            trips, taps = problem.loops[loop].trips, _span(problem, transfer, INNER, tap, move.trips[tap])
            tiles, runs = -(-trips // move.trips[loop]), -(-trips // move.slide_trips)
            outputs = trips * transfer.lanes[INNER, loop]
            share = _positions(transfer, window, outputs / tiles, taps) / _positions(
                transfer, window, outputs / runs, taps
            )
            move.runs, move.opening = move.bursts // tiles * runs, share * tiles / runs


@routine
def _count_side(problem: Problem, transfer: Record, side: int, move: Record) -> None:
    elements = timed = 1.0  # over all tiles: of all instances, and of one with all its lanes in use
    for index in range(LOOP_COUNT):
        loop = problem.loops[index]
        if loop.extent == 1 or transfer.window_loops >> index & 1:
            continue
        if transfer.loops >> index & 1:
            elements *= loop.extent
            timed *= loop.trips * transfer.lanes[side, index]
            continue
        copies = 0
        for count, size in _shares(problem, transfer, side, index, move.trips[index]):
            copies += count if size else 0
        elements *= copies
        timed *= -(-loop.trips // move.trips[index])
    for window in range(transfer.window_count):
        loop, tap = transfer.windows[window, 0], transfer.windows[window, 1]
        positions, tap_shares = 0.0, _shares(problem, transfer, side, tap, move.trips[tap])
        for count, outputs in _shares(problem, transfer, side, loop, _run_trips(move, loop)):
            for tap_count, taps in tap_shares:
                if count * tap_count:
                    positions += count * tap_count * _positions(transfer, window, outputs, taps)
        elements *= positions
        runs, tap_runs = (
            -(-problem.loops[loop].trips // _run_trips(move, loop)),
            -(-problem.loops[tap].trips // move.trips[tap]),
        )
        mean_outputs = problem.loops[loop].trips * transfer.lanes[side, loop] / runs
        mean_taps = problem.loops[tap].trips * transfer.lanes[side, tap] / tap_runs
        timed *= runs * tap_runs * _positions(transfer, window, mean_outputs, mean_taps)
    move.elements[side], move.burst[side] = elements, timed / move.bursts


@helper
def _charged_bits(transfer: Record, move: Record, flow: int, bits: int) -> float:
    """The bits that one element costs, once its burst is rounded up to whole accesses."""
    access_bits, elements = transfer.access_bits[flow], move.full_burst[SIDE_OF_FLOW[flow]]
    return float(bits) if access_bits == 1 else math.ceil(elements * bits / access_bits) * access_bits / elements


@helper
def count_returns(problem: Problem, transfer: Record, moves: Array, move: Record, knows_parent: bool) -> None:
    """Sums go back down unless they start from zero. Without its parent, a move may only get a lower bound."""
    task = problem.task[0]
    if not transfer.is_output:
        move.returned = 0.0
    elif transfer.is_complete[OUTER]:
        move.returned = move.elements[OUTER] - (task.outputs if task.begins else 0.0)
    elif transfer.parent == NONE:  # each instance of the outermost memory has sums of its own
        move.returned = move.elements[OUTER] * (1 - 1 / move.passes) + (0.0 if task.begins else task.outputs)
    elif knows_parent:
        move.returned = move.elements[OUTER] - (
            moves[transfer.parent].elements[INNER] - moves[transfer.parent].returned
        )
    else:
        move.returned = 0.0


@routine
def traffic(problem: Problem, transfer: Record, move: Record, flow: int) -> tuple[float, float, float]:
    """The elements of one flow, their bits, and the bits charged for them."""
    side, task, finished = SIDE_OF_FLOW[flow], problem.task[0], 0.0
    if flow in (TO_ARRAY, FILL):
        elements = move.returned if transfer.is_output else move.elements[side]
    else:
        elements = move.elements[side] if transfer.is_output else 0.0
        finished = task.outputs if transfer.is_output and task.ends and transfer.is_complete[side] == 1 else 0.0
    charged = (elements - finished) * _charged_bits(transfer, move, flow, transfer.wide_bits)
    charged += finished * _charged_bits(transfer, move, flow, transfer.bits)
    return elements, (elements - finished) * transfer.wide_bits + finished * transfer.bits, charged


@routine
def share_pj(problem: Problem, transfer: Record, move: Record) -> float:
    """A transfer's share of the energy. The array's reads of sums count with the one above, whose tile decides them."""
    total, task = 0.0, problem.task[0]
    for flow in range(4):
        if transfer.pj_per_bit[flow] and not (
            flow == TO_ARRAY and transfer.is_output and transfer.child == NONE != transfer.parent
        ):
            total += traffic(problem, transfer, move, flow)[2] * transfer.pj_per_bit[flow]
    if transfer.is_output and transfer.child != NONE and problem.transfers[transfer.child].child == NONE:
        total += (task.sum_writes - move.elements[INNER] + move.returned) * task.sum_read_pj
    return total


@helper
def note_sums(problem: Problem, transfer: Record, move: Record) -> None:
    """Keeps what `share_pj` needs of the sums' transfer to the array."""
    problem.task[0].sum_writes = move.elements[OUTER]
    problem.task[0].sum_read_pj = (
        _charged_bits(transfer, move, TO_ARRAY, transfer.wide_bits) * transfer.pj_per_bit[TO_ARRAY]
    )


@helper
def sends_only_finished(problem: Problem, transfer: Record, move: Record, side: int) -> bool:
    return move.passes == 1 and transfer.is_complete[side] == 1 and problem.task[0].begins and problem.task[0].ends


@routine
def room_bits(problem: Problem, moves: Array, count: int, memory: int) -> float:
    """What the first `count` moves need of a memory, at the least."""
    bits = float(problem.memories[memory].resident_bits)
    for index in range(count):
        transfer, move = problem.transfers[index], moves[index]
        if transfer.memory[INNER] == memory:
            if transfer.child < count:
                is_narrow = sends_only_finished(
                    problem, problem.transfers[transfer.child], moves[transfer.child], OUTER
                )
            else:
                is_narrow = sends_only_finished(problem, transfer, move, INNER)
            bits += move.held * (transfer.bits if is_narrow else transfer.wide_bits) * (2 if move.is_double else 1)
    return bits


@routine
def count_residents(problem: Problem, move: Record) -> None:
    """Books the whole tile's share of each outermost memory that the scheduler cannot see into. Spoils `move`."""
    for index in range(len(problem.memories)):
        problem.memories[index].resident_bits = 0
    for loop in range(LOOP_COUNT):
        move.trips[loop] = problem.loops[loop].trips
    task = problem.task[0]
    for index in range(len(problem.transfers)):
        transfer = problem.transfers[index]
        memory = problem.memories[transfer.memory[OUTER]]
        if transfer.parent == NONE and memory.is_shared and task.fits_outermost:
            is_narrow = task.begins and task.ends and transfer.is_complete[OUTER] == 1
            memory.resident_bits += int(footprint(problem, transfer, OUTER, move)) * (
                transfer.bits if is_narrow else transfer.wide_bits
            )
