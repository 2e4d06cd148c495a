"""The cycles of a loop nest.

Tiles change at nested boundaries between steps. A *level* is the boundaries of one transfer, known by how many
there are. Bursts that block the array lengthen the step before their boundary; those into a second buffer
only keep their level's period from being shorter than its ports need. So we go from the steps outward, and
keep for each outer level the length of a period that ends at one of its boundaries.
"""

from typing import NamedTuple

import numpy as np

from stream_sim.engine.cost.problem import FILL, TO_ARRAY, Problem
from stream_sim.support.jit import NONE, REAL, Array, Record, helper, routine

_SLACK = 1 - 1e-12  # so that the error of a float cannot round a whole number up


class TimingModel(NamedTuple):
    boundaries: Array  # by level
    periods: Array  # by level
    loads: Array  # [level, port]: cycles within such a period; the last row is scratch
    blocked: Array  # by transfer: the boundaries at which its bursts block
    closing: Array  # by transfer: the boundaries of the innermost tile around it that spans the whole reduction


def timing_model_for(problem: Problem) -> TimingModel:
    levels = 2 * len(problem.transfers) + 2
    loads = np.zeros((levels + 1, problem.task[0].port_count), REAL)
    return TimingModel(
        np.zeros(levels, REAL), np.zeros(levels, REAL), loads, *(np.zeros(levels, REAL) for _ in range(2))
    )


@helper
def whole_cycles(cycles: float) -> float:
    return np.ceil(cycles * _SLACK)


@routine
def count_cycles(problem: Problem, moves: Array, count: int, work: TimingModel) -> float:
    """The cycles with the first `count` transfers; more never take fewer. Row 0 of `loads` gets the ports' totals."""
    last = _find_levels(problem, moves, count, work) - 1
    task, ports = problem.task[0], work.loads.shape[1]
    step = float(task.ops_per_point)
    for level in range(last + 1):
        for port in range(ports):
            work.loads[level, port] = 0.0
        skew, shift = _pauses(problem, moves, count, work, level)
        if level < last:
            work.periods[level] = _mean_period(problem, moves, count, work, level, NONE, step + skew + shift)
        else:
            loading, storing = _ends(problem, moves, count, work, level)
            # The first loads and the last stores each overlap one step of a neighbouring tile.
            work.periods[level] = max(step + shift, loading) + max(skew, storing - step)
    for inner in range(last):
        others = work.boundaries[inner] / work.boundaries[inner + 1] - 1
        has_second_buffer = False
        for transfer in range(count):
            has_second_buffer |= moves[transfer].bursts == work.boundaries[inner] > work.blocked[transfer]
        for level in range(inner, last + 1):
            if has_second_buffer and level < last:
                work.periods[level] = _mean_period(problem, moves, count, work, level, inner, work.periods[level])
            if level > inner:
                work.periods[level] += others * work.periods[inner]
                for port in range(ports):
                    work.loads[level, port] += others * work.loads[inner, port]
    cycles = work.periods[last]
    for port in range(ports):
        work.loads[0, port] = work.loads[last, port]
        cycles = max(cycles, work.loads[0, port])
    return whole_cycles(cycles) + task.overhead_cycles


@helper
def _find_levels(problem: Problem, moves: Array, count: int, work: TimingModel) -> int:
    """Lists the distinct numbers of boundaries, from the steps down to 1. Returns how many there are."""
    for index in range(count):
        parent = problem.transfers[index].parent
        work.blocked[index] = moves[index].bursts
        work.closing[index] = (
            moves[index].bursts if moves[index].passes == 1 else 1.0 if parent == NONE else work.closing[parent]
        )
        if moves[index].is_double:
            work.blocked[index] = 1.0 if parent == NONE else work.blocked[parent]
    levels, boundaries = 0, problem.task[0].steps
    while True:
        work.boundaries[levels] = boundaries
        levels += 1
        if boundaries == 1:
            return levels
        fewer = 1.0
        for index in range(count):
            if problem.transfers[index].is_timed or problem.transfers[index].may_double:
                for number in (moves[index].bursts, moves[index].runs):
                    fewer = number if fewer < number < boundaries else fewer
        boundaries = fewer


@routine
def _mean_period(
    problem: Problem, moves: Array, count: int, work: TimingModel, level: int, inner: int, least: float
) -> float:
    """Adds to a period the bursts that block at its end or, given an `inner` level, those hidden within it.

    The first pass over sums loads nothing and the last stores less, so this is a mean over those phases.
    """
    scratch, ports, boundaries = len(work.loads) - 1, work.loads.shape[1], work.boundaries[level]
    for port in range(ports):
        work.loads[scratch, port] = work.loads[level, port]
    mean, phase = 0.0, 0.0
    while phase < 1:
        end = 1.0
        for index in range(count):
            if problem.transfers[index].is_output and _is_due(problem, moves, work, index, boundaries, inner):
                share = _end_share(moves[index], work.closing[index], boundaries)
                end = min(end, share if share > phase else 1.0, 1 - share if 1 - share > phase else 1.0)
        busiest = 0.0
        for port in range(ports):
            load = 0.0
            for index in range(count):
                if _is_due(problem, moves, work, index, boundaries, inner):
                    share = _end_share(moves[index], work.closing[index], boundaries)
                    load += _load(problem, index, moves[index], port, phase < share) * _size(moves[index], boundaries)
                    load += _store(problem, index, moves[index], port, phase >= 1 - share)
                    load += _shift(problem, index, moves[index]) if port == ports - 1 and inner != NONE else 0.0
            total = work.loads[scratch, port] + load
            # Where sums pass, the inner load is a mean over their phases, which must not be rounded up.
            busiest = max(busiest, whole_cycles(load), total if _carries_sums(problem, port) else whole_cycles(total))
            work.loads[level, port] += (end - phase) * load
        mean += (end - phase) * max(least, busiest)
        phase = end
    return mean


@helper
def _carries_sums(problem: Problem, port: int) -> bool:
    return problem.task[0].sum_ports >> min(port, 62) & 1 == 1


@helper
def _is_due(problem: Problem, moves: Array, work: TimingModel, index: int, boundaries: float, inner: int) -> bool:
    if not problem.transfers[index].is_timed:
        return False
    if inner == NONE:
        return work.blocked[index] >= boundaries
    return work.blocked[index] < boundaries and moves[index].bursts == work.boundaries[inner]


@helper
def _end_share(move: Record, closing: float, boundaries: float) -> float:
    """The share of a level's boundaries that begin a first pass over a transfer's sums; as many end a last."""
    return 1.0 if boundaries <= closing else (move.bursts / move.passes - closing) / (move.bursts - closing)


@helper
def _size(move: Record, boundaries: float) -> float:
    """A burst at a level's boundaries, over the mean: a sliding window takes a whole tile, and then what is new."""
    if boundaries <= move.runs:
        return move.opening
    return (move.bursts - move.runs * move.opening) / (move.bursts - move.runs)


@helper
def _load(problem: Problem, index: int, move: Record, port: int, is_first_pass: bool) -> float:
    transfer = problem.transfers[index]
    if transfer.is_output and is_first_pass and problem.task[0].begins:
        return 0.0
    cycles = move.wide_cycles[TO_ARRAY] if transfer.port[TO_ARRAY] == port else 0.0
    return cycles + (move.wide_cycles[FILL] if transfer.port[FILL] == port else 0.0)


@helper
def _store(problem: Problem, index: int, move: Record, port: int, is_last_pass: bool) -> float:
    cycles = 0.0
    for flow in range(4):
        if flow not in (TO_ARRAY, FILL) and problem.transfers[index].port[flow] == port:
            cycles += move.final_cycles[flow] if is_last_pass else move.wide_cycles[flow]
    return cycles


@helper
def _shift(problem: Problem, index: int, move: Record) -> float:
    return problem.task[0].shift_rows * move.held if problem.transfers[index].is_systolic else 0.0


@helper
def _ends(problem: Problem, moves: Array, count: int, work: TimingModel, level: int) -> tuple[float, float]:
    """The cycles of the nest's first loads, and of its last stores."""
    loading = storing = 0.0
    for port in range(work.loads.shape[1]):
        loads = stores = 0.0
        for index in range(count):
            loads += _load(problem, index, moves[index], port, True) * moves[index].opening
            stores += _store(problem, index, moves[index], port, True)
        loading, storing = max(loading, loads), max(storing, stores)
        work.loads[level, port] = loads + stores
    return whole_cycles(loading), whole_cycles(storing)


@helper
def _pauses(problem: Problem, moves: Array, count: int, work: TimingModel, level: int) -> tuple[float, float]:
    """At a level's boundaries: the cycles for a systolic array to drain and fill, and to shift a tile in."""
    for index in range(count):
        if problem.transfers[index].is_systolic and work.blocked[index] >= work.boundaries[level]:
            return float(problem.task[0].skew_cycles), _shift(problem, index, moves[index])
    return 0.0, 0.0


@helper
def port_cycles(problem: Problem, transfer: Record, move: Record, flow: int) -> float:
    """The cycles for which one flow holds its port, over the whole nest."""
    last_passes = move.bursts / move.passes if transfer.is_output else 0.0
    if flow in (TO_ARRAY, FILL):
        return (move.bursts - (last_passes if problem.task[0].begins else 0.0)) * move.wide_cycles[flow]
    return (move.bursts - last_passes) * move.wide_cycles[flow] + last_passes * move.final_cycles[flow]


@routine
def least_waits(problem: Problem, index: int, move: Record) -> tuple[float, float, float, float]:
    """The least that a move makes the array wait before, between and after its steps; and its busiest port's cycles."""
    transfer, task = problem.transfers[index], problem.task[0]
    step, blocked = task.ops_per_point, 1.0 if move.is_double else move.bursts
    before = between = after = busiest = 0.0
    for flow in range(4 if transfer.is_timed else 0):
        total = port_cycles(problem, transfer, move, flow)
        if flow in (TO_ARRAY, FILL):
            at_end = 0.0 if transfer.is_output and task.begins else move.wide_cycles[flow] * move.opening
            before = max(before, whole_cycles(at_end) - step)
        else:
            at_end = move.final_cycles[flow]
            after = max(after, whole_cycles(at_end) - step)
        if move.bursts > 1:  # each other burst has one step to hide in, or with a second buffer one tile
            mean = (total - at_end) / (move.bursts - 1)
            is_even = not transfer.is_output and move.runs == move.bursts
            hidden = task.steps / move.bursts * step if move.is_double else step
            between = max(between, (move.bursts - 1) * ((whole_cycles(mean) if is_even else mean) - hidden))
        busiest = max(busiest, total)
    if transfer.is_systolic:
        shift = _shift(problem, index, move)
        before, after = max(before, shift), max(after, task.skew_cycles)
        between = max(between, (blocked - 1) * (task.skew_cycles + shift))
    return before, between, after, busiest
