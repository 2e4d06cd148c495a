"""The search under one unrolling, in rounds. Each sharpens the choices' bounds, and then branches more widely."""

import numpy as np

from stream_sim.engine.cost.branching import ENERGY, Tree, add_to_list, beats, descend, open_list
from stream_sim.engine.cost.chains import Chains, cheapest_chains, count_states
from stream_sim.engine.cost.choices import MOST_CHOICES, Choices
from stream_sim.engine.cost.problem import FROM_ARRAY, TO_ARRAY, Problem
from stream_sim.engine.cost.timing import TimingModel, whole_cycles
from stream_sim.support.jit import NONE, Record, helper, routine

_PJ, _WAITS = -2, -3  # measures to sum over transfers; any other is a port, for its cycles
_FIRST_WORK = 6_000  # enough for most tiles on simple cores, with no sharpening
_WIDTHS = (2, 3, 6, MOST_CHOICES)


@routine
def settle(problem: Problem, pool: Choices, chains: Chains, tree: Tree, timing: TimingModel, work: int) -> bool:
    """Searches the lists of depth 0, in passes that each take a share of `work`. True if it betters the best."""
    best = tree.best[0]
    improvements, transfers = best.improvements, len(problem.transfers)
    is_done = descend(problem, pool, tree, timing, MOST_CHOICES, NONE, _FIRST_WORK)
    sharpened_at = NONE
    # Narrow passes find a good nest soon. If a full pass then takes too long, each transfer in turn gets a wide one.
    for turn in range(len(_WIDTHS) + transfers + 1):
        if not is_done and sharpened_at != best.improvements:
            sharpened_at, is_done = best.improvements, not _sharpen(problem, pool, chains, tree)
        if not is_done:
            wide = turn - len(_WIDTHS)
            width = _WIDTHS[turn] if wide < 0 else 1 if wide < transfers else MOST_CHOICES
            is_done = descend(problem, pool, tree, timing, width, wide, work // (2 if width == MOST_CHOICES else 4))
    best.is_proven &= is_done
    return best.improvements > improvements


@routine
def _sharpen(problem: Problem, pool: Choices, chains: Chains, tree: Tree) -> bool:
    """Raises the bounds of the choices, and drops the hopeless. False if that leaves a transfer with none."""
    states, is_timed = count_states(problem, chains), tree.best[0].goal != ENERGY
    for measure in range(problem.task[0].port_count - 1, _WAITS - 1, -1):
        sharers = 0
        for transfer in range(len(problem.transfers)):
            sharers += (
                problem.transfers[transfer].port[TO_ARRAY] == measure
                or problem.transfers[transfer].port[FROM_ARRAY] == measure
            )
        if measure == _PJ or (is_timed and (measure == _WAITS or (measure >= 0 and sharers > 1))):
            if not _drop_hopeless(problem, pool, tree):
                return False
            if states:
                _raise_bounds(problem, pool, chains, tree, states, measure)
    return _drop_hopeless(problem, pool, tree)


@routine
def _drop_hopeless(problem: Problem, pool: Choices, tree: Tree) -> bool:
    for transfer in range(len(problem.transfers)):
        entries = tree.lists[0, transfer]
        start, stop = entries.start, entries.stop
        open_list(entries, start)
        for at in range(start, stop):
            choice = pool.choices[tree.entries[at]]
            if choice.nest_pj < np.inf and beats(tree.best[0], choice.cycles, choice.nest_pj, 0.0):
                add_to_list(tree, entries, tree.entries[at], choice)
        if entries.stop == start:
            return False
    return True


@helper
def _cost(problem: Problem, transfer: int, choice: Record, measure: int) -> float:
    if measure == _PJ:
        return choice.energy_pj
    if measure == _WAITS:
        return choice.before + choice.between + choice.after
    ports = problem.transfers[transfer].port
    return choice.reading * (ports[TO_ARRAY] == measure) + choice.writing * (ports[FROM_ARRAY] == measure)


@routine
def _raise_bounds(problem: Problem, pool: Choices, chains: Chains, tree: Tree, states: int, measure: int) -> None:
    task, tiles = problem.task[0], int(pool.counts[0].tiles)
    for transfer in range(len(problem.transfers)):
        for tile in range(tiles):
            chains.costs[transfer, tile] = np.inf
        for at in range(tree.lists[0, transfer].start, tree.lists[0, transfer].stop):
            choice = pool.choices[tree.entries[at]]
            chains.costs[transfer, choice.tile] = min(
                chains.costs[transfer, choice.tile], _cost(problem, transfer, choice, measure)
            )
    cheapest_chains(problem, pool, chains, states, tiles)
    for transfer in range(len(problem.transfers)):
        for at in range(tree.lists[0, transfer].start, tree.lists[0, transfer].stop):
            choice = pool.choices[tree.entries[at]]
            least = _cost(problem, transfer, choice, measure) + chains.others[transfer, choice.tile]
            if measure == _PJ:
                choice.nest_pj = least + task.points * task.ops_per_point * task.op_pj
            elif measure == _WAITS:  # waits may coincide, so their sum is no bound
                choice.likely_cycles = least + task.steps * task.ops_per_point + task.overhead_cycles
            else:
                choice.cycles = max(choice.cycles, whole_cycles(least) + task.overhead_cycles)
