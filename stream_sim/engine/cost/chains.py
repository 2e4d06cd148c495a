"""For each choice, the least that a nest with it can cost, in any measure that is a sum over transfers.

The tiles of a nest form a chain, each inside the next. Dynamic programming finds the cheapest chain up to each
tile and on from it. It overlooks only that operands may share a memory, so its figures are sharp lower bounds.
"""

from typing import NamedTuple

import numpy as np

from stream_sim.engine.cost.choices import MOST_TILES, Choices
from stream_sim.engine.cost.problem import Problem
from stream_sim.model.loops import LOOP_COUNT
from stream_sim.support.jit import NONE, NUMBER, REAL, Array, routine

_MOST_STATES, _MOST_TRANSFERS = 256, 64


class Chains(NamedTuple):
    costs: Array  # [transfer, tile]: given
    others: Array  # [transfer, tile]: found; the least for all the other transfers together
    below: Array  # a state says how many of each operand's transfers have their tile, innermost first
    above: Array
    strides: Array  # by transfer: of its operand's digit in the state; 0 leaves it out
    digits: Array  # by transfer: that digit just before it
    radices: Array


def new_chains() -> Chains:
    costs, others = (np.empty((_MOST_TRANSFERS, MOST_TILES), REAL) for _ in range(2))
    below, above = (np.empty(_MOST_STATES * MOST_TILES, REAL) for _ in range(2))
    return Chains(costs, others, below, above, *(np.zeros(_MOST_TRANSFERS, NUMBER) for _ in range(3)))


@routine
def count_states(problem: Problem, chains: Chains) -> int:
    """Lays out the states. Returns how many there are, or 0 if too many."""
    transfers, states = problem.transfers, 1
    if len(transfers) > _MOST_TRANSFERS:
        return 0
    for top in range(len(transfers)):
        if transfers[top].parent != NONE:
            continue
        count, index = 0, top
        while index != NONE:
            count, index = count + 1, int(transfers[index].child)
        count -= transfers[top].is_output  # the sums' transfer to the array has no choice
        digit, index = count, top
        while index != NONE:
            digit -= 1
            chains.strides[index], chains.digits[index], chains.radices[index] = states * (digit >= 0), digit, count + 1
            index = int(transfers[index].child)
        states *= count + 1
        if states > _MOST_STATES:
            return 0
    return states


@routine
def cheapest_chains(problem: Problem, pool: Choices, chains: Chains, states: int, tiles: int) -> None:
    _sweep(problem, pool, chains, chains.below, states, tiles, 1)
    _sweep(problem, pool, chains, chains.above, states, tiles, -1)
    fixed = 0.0
    for transfer in range(len(problem.transfers)):
        fixed += chains.costs[transfer, 0] if chains.strides[transfer] == 0 else 0.0
    for transfer in range(len(problem.transfers)):
        stride, others = chains.strides[transfer], chains.others[transfer]
        for tile in range(tiles):
            others[tile] = np.inf if stride else chains.above[0]
        for state in range(states if stride else 0):
            if state // stride % chains.radices[transfer] == chains.digits[transfer]:
                below, above = chains.below[state * tiles :], chains.above[(state + stride) * tiles :]
                for tile in range(tiles):
                    others[tile] = min(others[tile], below[tile] + above[tile] + fixed)


@routine
def _sweep(problem: Problem, pool: Choices, chains: Chains, table: Array, states: int, tiles: int, way: int) -> None:
    """The least cost of the transfers before each state, within each tile; or backward, of those after, around it."""
    for turn in range(states):
        state = turn if way > 0 else states - 1 - turn
        row = table[state * tiles :]
        for tile in range(tiles):
            row[tile] = np.inf if turn else 0.0
        for transfer in range(len(problem.transfers)):
            stride = chains.strides[transfer]
            if stride and state // stride % chains.radices[transfer] == chains.digits[transfer] + (way > 0):
                earlier, costs = table[(state - way * stride) * tiles :], chains.costs[transfer]
                for tile in range(tiles):
                    row[tile] = min(row[tile], earlier[tile] + costs[tile])
        _spread(pool, row, tiles, way)


@routine
def _spread(pool: Choices, row: Array, tiles: int, way: int) -> None:
    """Gives each tile the least of those within it; or backward, of those around it."""
    stride = 1
    for loop in range(LOOP_COUNT):
        count = pool.size_counts[loop]
        for turn in range(1, count):
            target = turn if way > 0 else count - 1 - turn
            for source in range(target - way, -1 if way > 0 else count, -way):
                if pool.is_next[loop, min(source, target), max(source, target)]:
                    for start in range(0, tiles, stride * count):
                        into, out_of = start + target * stride, start + source * stride
                        for tile in range(stride):
                            row[into + tile] = min(row[into + tile], row[out_of + tile])
        stride *= count
