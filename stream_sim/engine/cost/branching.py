"""Branch and bound over the transfers' tiles. Each choice strikes out the later ones that it does not nest with."""

from typing import NamedTuple

import numpy as np

from stream_sim.engine.cost.choices import MOST_CHOICES, Choices
from stream_sim.engine.cost.counts import count_returns, room_bits, share_pj
from stream_sim.engine.cost.problem import FROM_ARRAY, INNER, REDUCTION_MASK, TO_ARRAY, Problem
from stream_sim.engine.cost.timing import TimingModel, count_cycles, whole_cycles
from stream_sim.model.loops import LOOP_COUNT
from stream_sim.support.jit import FLAG, INDEX, NONE, NUMBER, REAL, Array, Record, helper, record, routine

LATENCY, ENERGY, EDP = range(3)
_TIE = 1e-12
_WORK_OF_TIMING = 100  # in looks at a choice

BEST = record(
    goal=INDEX,
    spare_bits=REAL,
    cycles=REAL,
    energy_pj=REAL,
    scratch_bits=REAL,
    work_left=NUMBER,
    is_proven=FLAG,
    unrolling=INDEX,
    short_memory=INDEX,  # where nothing fits: the memory that comes closest, and what it would need
    short_bits=REAL,
    improvements=NUMBER,
)
_WAITS = {"before": REAL, "between": REAL, "after": REAL}  # of the array; those of two transfers may coincide
_LIST = record(start=INDEX, stop=INDEX, energy_pj=REAL, cycles=REAL, reading=REAL, writing=REAL, **_WAITS)  # its minima
_DEPTH = record(
    cursor=INDEX,
    followed=INDEX,
    factors=NUMBER,
    energy_pj=REAL,  # of the transfers before it
    rest_pj=REAL,  # the least of those after it
    scratch_bits=REAL,
    cycles=REAL,  # these are lower bounds
    nest_pj=REAL,
    unhindered=REAL,
    **_WAITS,
)


class Tree(NamedTuple):
    entries: Array  # indices of choices
    lists: Array  # [depth, transfer]: the entries still open
    depths: Array
    moves: Array  # chosen so far
    best_moves: Array
    best: Array  # of one record
    port_loads: Array


def tree_for(problem: Problem, entries: Array, moves: Array) -> Tree:
    transfers = len(problem.transfers)
    lists, depths = np.zeros((transfers + 1, transfers), _LIST), np.zeros(transfers + 1, _DEPTH)
    chosen, best_moves = (np.zeros(transfers, moves.dtype) for _ in range(2))
    return Tree(entries, lists, depths, chosen, best_moves, np.zeros(1, BEST), np.zeros(problem.task[0].port_count))


def new_entries() -> Array:
    return np.empty(8 * MOST_CHOICES, INDEX)


@helper
def keys(goal: int, cycles: float, energy: float) -> tuple[float, float]:
    return (cycles, energy) if goal == LATENCY else (energy, cycles) if goal == ENERGY else (energy * cycles, cycles)


@helper
def beats(best: Record, cycles: float, energy: float, scratch_bits: float) -> bool:
    """Whether these figures are better than the best; or, if they are lower bounds, could be."""
    (first, second), (best_first, best_second) = (
        keys(best.goal, cycles, energy),
        keys(best.goal, best.cycles, best.energy_pj),
    )
    if not best_first * (1 - _TIE) <= first <= best_first * (1 + _TIE):
        return first < best_first
    if not best_second * (1 - _TIE) <= second <= best_second * (1 + _TIE):
        return second < best_second
    return scratch_bits < best.scratch_bits


@routine
def sort_entries(entries: Array, start: int, stop: int, choices: Array) -> None:
    """By the choices' keys, with Shell's sort."""
    gap = 1
    while gap < (stop - start) // 3:
        gap = 3 * gap + 1
    while gap:
        for index in range(start + gap, stop):
            entry, at = entries[index], index
            while at >= start + gap and _precedes(choices[entry], choices[entries[at - gap]]):
                entries[at] = entries[at - gap]
                at -= gap
            entries[at] = entry
        gap //= 3


@helper
def _precedes(a: Record, b: Record) -> bool:
    return a.first_key < b.first_key or (a.first_key == b.first_key and a.second_key < b.second_key)


@helper
def open_list(entries: Record, start: int) -> None:
    entries.start = entries.stop = start
    entries.energy_pj = entries.cycles = entries.reading = entries.writing = np.inf
    entries.before = entries.between = entries.after = np.inf


@helper
def add_to_list(tree: Tree, entries: Record, index: int, choice: Record) -> None:
    tree.entries[entries.stop] = index
    entries.stop += 1
    entries.energy_pj, entries.cycles = min(entries.energy_pj, choice.energy_pj), min(entries.cycles, choice.cycles)
    entries.reading, entries.writing = min(entries.reading, choice.reading), min(entries.writing, choice.writing)
    entries.before, entries.after = min(entries.before, choice.before), min(entries.after, choice.after)
    entries.between = min(entries.between, choice.between)


@helper
def _least_cycles(depth: Record, choice: Record) -> float:
    waits = max(depth.before, choice.before) + max(depth.between, choice.between) + max(depth.after, choice.after)
    return max(depth.cycles, choice.cycles, depth.unhindered + waits)


@helper
def _tighten(depth: Record, source: Record, choice: Record) -> None:
    """Gives a depth the bounds of `source`, raised by a choice or by the minima of a list."""
    depth.cycles, depth.unhindered = _least_cycles(source, choice), source.unhindered
    depth.before, depth.after = max(source.before, choice.before), max(source.after, choice.after)
    depth.between = max(source.between, choice.between)


@routine
def descend(problem: Problem, pool: Choices, tree: Tree, timing: TimingModel, width: int, wide: int, work: int) -> bool:
    """Depth first, for about so much work. True if it left no choice out.

    It follows at most `width` choices of each list, but all of those of the transfer `wide`.
    """
    best, task, root, last = tree.best[0], problem.task[0], tree.depths[0], len(problem.transfers) - 1
    root.energy_pj, root.scratch_bits = task.points * task.ops_per_point * task.op_pj, 0.0
    root.cycles = root.unhindered = count_cycles(problem, tree.moves, 0, timing)
    root.before = root.between = root.after = root.nest_pj = 0.0
    for transfer in range(last + 1):
        _tighten(root, root, tree.lists[0, transfer])
    depth, is_complete, stop_at = 0 if _open_depth(problem, pool, tree, timing, 0) else -1, True, best.work_left - work
    while depth >= 0:
        here = tree.depths[depth]
        if here.cursor == tree.lists[depth, depth].stop:
            depth -= 1
            continue
        choice = pool.choices[tree.entries[here.cursor]]
        here.cursor += 1
        best.work_left -= 1
        least_pj = max(here.energy_pj + choice.energy_pj + here.rest_pj, here.nest_pj, choice.nest_pj)
        if not beats(best, _least_cycles(here, choice), least_pj, here.scratch_bits):
            continue
        if best.work_left < stop_at and best.cycles < np.inf:
            return False
        if here.followed == width and depth != wide:
            depth, is_complete = depth - 1, False
        elif _take(problem, pool, tree, timing, depth, choice):
            here.followed += 1
            if depth < last:
                depth += _strike_out(problem, pool, tree, timing, depth, choice)
                continue
            leaf = tree.depths[last + 1]
            best.cycles, best.energy_pj, best.scratch_bits = leaf.cycles, leaf.energy_pj, leaf.scratch_bits
            best.improvements += 1
            for transfer in range(last + 1):
                tree.best_moves[transfer] = tree.moves[transfer]
    return is_complete


@routine
def _take(problem: Problem, pool: Choices, tree: Tree, timing: TimingModel, depth: int, choice: Record) -> bool:
    """Gives a transfer its tile. False if it does not fit, or cannot lead to a better nest."""
    transfer, best, here, there = problem.transfers[depth], tree.best[0], tree.depths[depth], tree.depths[depth + 1]
    tree.moves[depth] = pool.moves[choice.index]
    move = tree.moves[depth]
    move.is_double, here.factors = choice.is_double, choice.factors
    for side in range(2 if transfer.is_output else 1):  # what an output's transfer sends sets its outer memory's width
        memory = int(transfer.memory[side])
        if memory != NONE and room_bits(problem, tree.moves, depth + 1, memory) > problem.memories[memory].size_bits:
            return False
    there.energy_pj = here.energy_pj + choice.energy_pj
    if transfer.is_output:
        count_returns(problem, transfer, tree.moves, move, True)
        there.energy_pj = here.energy_pj + share_pj(problem, transfer, move)
    there.scratch_bits = here.scratch_bits
    if depth and tree.moves[0].passes > 1 and tree.depths[0].factors & ~choice.slide_factors == 0:
        there.scratch_bits = max(here.scratch_bits, _parked_bits(problem, tree.moves[0], move))
    _tighten(there, here, choice)
    there.nest_pj = max(here.nest_pj, choice.nest_pj)
    least_pj = max(there.energy_pj + here.rest_pj, there.nest_pj if depth + 1 < len(problem.transfers) else 0.0)
    if there.scratch_bits > best.spare_bits or not beats(best, there.cycles, least_pj, there.scratch_bits):
        return False
    best.work_left -= _WORK_OF_TIMING
    cycles = count_cycles(problem, tree.moves, depth + 1, timing)
    there.cycles = cycles if depth + 1 == len(problem.transfers) else max(there.cycles, cycles)
    return beats(best, there.cycles, least_pj, there.scratch_bits)


@routine
def _parked_bits(problem: Problem, top: Record, move: Record) -> float:
    """The sums that wait in the outermost memory, because this tile spans them but not their whole reduction."""
    task, sums, in_use = problem.task[0], 1.0, 1.0
    is_whole = True
    for index in range(LOOP_COUNT):
        loop, trips = problem.loops[index], move.slide_trips if index == move.slide_loop else move.trips[index]
        if REDUCTION_MASK >> index & 1:
            is_whole &= trips == loop.trips
        else:
            sums *= min(trips * loop.lanes, loop.extent)
            in_use *= min(top.trips[index] * loop.lanes, loop.extent)
    has_own_block = not (task.begins and task.ends)
    return 0.0 if is_whole or sums == in_use or has_own_block else sums * problem.transfers[0].wide_bits


@helper
def _nest(a: int, b: int) -> bool:
    return a & b == a or a & b == b


@routine
def _strike_out(problem: Problem, pool: Choices, tree: Tree, timing: TimingModel, depth: int, taken: Record) -> bool:
    """Makes the lists of the next depth. False if they leave no hope of a better nest."""
    best, there, transfers = tree.best[0], tree.depths[depth + 1], problem.transfers
    start = tree.lists[depth, len(transfers) - 1].stop
    least_pj = there.energy_pj + tree.depths[depth].rest_pj
    for index in range(depth + 1, len(transfers)):
        old, new, memory = tree.lists[depth, index], tree.lists[depth + 1, index], int(transfers[index].memory[INNER])
        room = np.inf
        if memory != NONE:
            room = problem.memories[memory].size_bits - room_bits(problem, tree.moves, depth + 1, memory)
        inside = taken.factors if transfers[index].operand == transfers[depth].operand else -1
        open_list(new, start)
        best.work_left -= old.stop - old.start
        for at in range(old.start, min(old.stop, old.start + len(tree.entries) - start)):
            choice = pool.choices[tree.entries[at]]
            if (
                _nest(choice.factors, taken.factors)
                and _nest(choice.slide_factors, taken.factors)
                and _nest(choice.factors, taken.slide_factors)
                and _nest(choice.slide_factors, taken.slide_factors)
                and choice.factors & ~inside == 0
                and choice.bits <= room
                and beats(
                    best,
                    _least_cycles(there, choice),
                    max(least_pj - old.energy_pj + choice.energy_pj, choice.nest_pj),
                    there.scratch_bits,
                )
            ):
                add_to_list(tree, new, tree.entries[at], choice)
        if new.stop == start:
            return False
        start, least_pj = new.stop, least_pj - old.energy_pj + new.energy_pj
        _tighten(there, there, new)
    return _open_depth(problem, pool, tree, timing, depth + 1)


@routine
def _open_depth(problem: Problem, pool: Choices, tree: Tree, timing: TimingModel, depth: int) -> bool:
    """Sums up a depth's lists, and sorts its own if there is hope. `timing` must hold the earlier transfers' loads."""
    here = tree.depths[depth]
    here.cursor, here.followed, here.rest_pj = tree.lists[depth, depth].start, 0, 0.0
    for port in range(len(tree.port_loads)):
        tree.port_loads[port] = timing.loads[0, port]
    for index in range(depth, len(problem.transfers)):
        entries, transfer = tree.lists[depth, index], problem.transfers[index]
        here.rest_pj += entries.energy_pj if index > depth else 0.0
        for port, cycles in ((transfer.port[TO_ARRAY], entries.reading), (transfer.port[FROM_ARRAY], entries.writing)):
            if port != NONE:
                tree.port_loads[port] += cycles
                here.cycles = max(here.cycles, whole_cycles(tree.port_loads[port]) + problem.task[0].overhead_cycles)
    entries, other_pj = tree.lists[depth, depth], here.energy_pj + here.rest_pj
    if not beats(tree.best[0], here.cycles, other_pj + entries.energy_pj, here.scratch_bits):
        return False
    for at in range(entries.start, entries.stop):
        choice = pool.choices[tree.entries[at]]
        cycles, energy = (
            max(_least_cycles(here, choice), choice.likely_cycles),
            max(other_pj + choice.energy_pj, choice.nest_pj),
        )
        choice.first_key, choice.second_key = keys(tree.best[0].goal, cycles, energy)
    sort_entries(tree.entries, int(entries.start), int(entries.stop), pool.choices)
    return True
