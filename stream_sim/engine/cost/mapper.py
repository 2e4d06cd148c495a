"""The search for the best loop nest of a tile on a core."""

import math
from typing import NamedTuple

import numpy as np

from stream_sim.engine.cost.branching import (
    EDP,
    ENERGY,
    LATENCY,
    Tree,
    add_to_list,
    beats,
    keys,
    new_entries,
    open_list,
    sort_entries,
    tree_for,
)
from stream_sim.engine.cost.chains import Chains, new_chains
from stream_sim.engine.cost.choices import CHOICE, Choices, list_choices, list_sizes, new_choices
from stream_sim.engine.cost.counts import count_residents, count_returns, measure, note_sums, room_bits, traffic, unroll
from stream_sim.engine.cost.dataflows import Spreading, dataflows_for, spreading_of
from stream_sim.engine.cost.operation import Operation, TileShape, flattened, flattened_extents
from stream_sim.engine.cost.problem import FROM_ARRAY, INNER, REDUCTION_MASK, TO_ARRAY, Problem, pose, problem_of
from stream_sim.engine.cost.rounds import settle
from stream_sim.engine.cost.timing import TimingModel, timing_model_for
from stream_sim.engine.cost.unrollings import MOST_UNROLLINGS, beams_for, list_unrollings
from stream_sim.model.hardware.accelerator import CoreType
from stream_sim.model.loops import LOOP_COUNT, Extents
from stream_sim.model.rules import Goal
from stream_sim.support.jit import INDEX, NONE, Array, Record, copy_of, kernel, routine

_GOALS = {"latency": LATENCY, "energy": ENERGY, "edp": EDP, "memory": LATENCY}


class MapperBudget(NamedTuple):
    work: int  # for one unrolling, in looks at a choice
    beam_width: int


QUICK, THOROUGH = MapperBudget(1_000_000, 3), MapperBudget(3_000_000, 10)


class Solution(NamedTuple):
    """A loop nest, as the tile of each transfer."""

    cycles: int
    energy_pj: float
    scratch_bits: int
    steps: int
    is_proven: bool  # the search ran to its end
    groups: tuple[tuple[int, ...], ...]  # of flattened loops
    factors: Array  # lanes by array dimension and loop
    moves: Array

    def lanes(self, extents: Extents) -> Extents:
        """The PEs along each loop. Flattened loops fill theirs from the last loop on."""
        lanes = self.factors.prod(axis=0).tolist()
        for group in self.groups:
            room = lanes[group[0]]
            for loop in reversed(group):
                lanes[loop] = min(extents[loop], room)
                room = -(-room // lanes[loop])
        return tuple(lanes)


class NoNest(Exception):
    """No loop nest fits. The memory that comes closest would need so many bits in each instance."""

    def __init__(self, memory: int, bits: int) -> None:
        self.memory, self.bits = memory, bits


class _Search(NamedTuple):
    problem: Problem
    unrollings: Array
    pool: Choices
    chains: Chains
    tree: Tree
    timing: TimingModel
    bounds: Array  # of the unrollings
    order: Array


class Mapper:
    """Maps tiles onto one type of core. It reuses its arrays, so it serves one thread."""

    def __init__(self, core: CoreType) -> None:
        self._core = core
        self._beams = beams_for([size for _, size in core.array])
        self._pool, self._chains, self._entries = new_choices(), new_chains(), new_entries()
        self._bounds, self._order = np.empty(MOST_UNROLLINGS, CHOICE), np.empty(MOST_UNROLLINGS, INDEX)
        self._searches: dict[object, _Search] = {}

    def best(
        self,
        operation: Operation,
        shape: TileShape,
        goal: Goal,
        dataflow: int | None,
        spare_bits: float | None,
        budget: MapperBudget = QUICK,
    ) -> Solution:
        """`spare_bits` is the room for partial sums in the outermost memory. With None, nothing there is limited."""
        core, best, shortages = self._core, None, []
        spreadings = [spreading_of(way, core, shape.extents) for way in dataflows_for(core, dataflow, operation)]
        for spreading in (each for n, each in enumerate(spreadings) if each not in spreadings[:n]):
            search = self._search_for(operation, spreading)
            pose(
                search.problem,
                shape._replace(extents=flattened_extents(shape.extents, spreading.groups)),
                spare_bits is not None,
            )
            self._beams.found[0], self._beams.free_loops[:] = spreading.factors, spreading.free_loops
            figures = (math.inf,) * 3 if best is None else best[:3]
            limit_bits = 0 if goal == "memory" else math.inf if spare_bits is None else spare_bits
            search.tree.best[0] = (
                _GOALS[goal],
                limit_bits,
                *figures,
                budget.work,
                best is None or best.is_proven,
                NONE,
                NONE,
                0,
                0,
            )
            _map(
                search,
                list_unrollings(search.problem, self._beams, budget.beam_width) if any(spreading.free_loops) else 1,
            )
            _, _, cycles, energy_pj, scratch_bits, _, is_proven, unrolling, memory, bits, _ = search.tree.best[0].item()
            if unrolling != NONE:
                moves = copy_of(search.tree.best_moves)
                factors, steps = self._beams.found[unrolling].copy(), int(search.bounds[unrolling]["bits"])
                best = Solution(
                    int(cycles), energy_pj, int(scratch_bits), steps, is_proven, spreading.groups, factors, moves
                )
            elif best is not None:
                best = best._replace(is_proven=is_proven)
            elif memory != NONE:
                shortages.append((bits / core.memories[memory].size_bits, memory, int(bits)))
        if best is None:
            raise NoNest(*min(shortages)[1:])
        return best

    def _search_for(self, operation: Operation, spreading: Spreading) -> _Search:
        key = (operation, spreading.groups)
        if key not in self._searches:
            problem, _ = problem_of(flattened(operation, spreading.groups), self._core)
            tree, timing = tree_for(problem, self._entries, self._pool.moves), timing_model_for(problem)
            self._searches[key] = _Search(
                problem, self._beams.found, self._pool, self._chains, tree, timing, self._bounds, self._order
            )
        return self._searches[key]


@kernel
def _map(search: _Search, unrolling_count: int) -> None:
    problem, unrollings, pool, chains, tree, timing, bounds, order = search
    best, count = tree.best[0], 0
    for index in range(unrolling_count):
        unroll(problem, unrollings[index])
        if _can_fit(problem, tree.moves, best):
            _bound(problem, tree, bounds[index])
            order[count] = index
            count += 1
    sort_entries(order, 0, count, bounds)
    work = best.work_left
    for at in range(count):
        index = order[at]
        if not beats(best, bounds[index].cycles, bounds[index].energy_pj, 0.0):
            continue
        unroll(problem, unrollings[index])
        count_residents(problem, tree.moves[0])
        _list_all(problem, pool, tree)
        if settle(problem, pool, chains, tree, timing, work):
            best.unrolling = index


@routine
def _can_fit(problem: Problem, moves: Array, best: Record) -> bool:
    """Tries the nest that needs least room: the reduction innermost, and one step's worth of all else."""
    count_residents(problem, moves[0])
    for index in range(len(problem.transfers)):
        transfer = problem.transfers[index]
        _set_tile(
            problem,
            transfer,
            moves[index],
            REDUCTION_MASK if transfer.is_output and transfer.memory[INNER] != NONE else 0,
        )
    worst, worst_bits, worst_ratio = NONE, 0.0, 1.0
    for memory in range(len(problem.memories)):
        bits = room_bits(problem, moves, len(moves), memory)
        if bits / problem.memories[memory].size_bits > worst_ratio:
            worst, worst_bits, worst_ratio = memory, bits, bits / problem.memories[memory].size_bits
    if worst != NONE and (
        best.short_memory == NONE or worst_ratio < best.short_bits / problem.memories[best.short_memory].size_bits
    ):
        best.short_memory, best.short_bits = worst, worst_bits
    return worst == NONE


@routine
def _set_tile(problem: Problem, transfer: Record, move: Record, whole_loops: int) -> None:
    for loop in range(LOOP_COUNT):
        move.trips[loop] = problem.loops[loop].trips if whole_loops >> loop & 1 else 1
    move.slide_loop, move.is_double = NONE, False
    measure(problem, transfer, move)


@routine
def _bound(problem: Problem, tree: Tree, bound: Record) -> None:
    """What an unrolling would cost if every memory held its operands whole."""
    task = problem.task[0]
    bound.energy_pj, bound.cycles = task.points * task.ops_per_point * task.op_pj, task.steps * task.ops_per_point
    bound.bits = task.steps
    for port in range(len(tree.port_loads)):
        tree.port_loads[port] = 0.0
    for index in range(len(problem.transfers)):
        transfer, move = problem.transfers[index], tree.moves[index]
        _set_tile(
            problem,
            transfer,
            move,
            -1 if transfer.memory[INNER] != NONE else 0 if transfer.is_output else ~transfer.loops,
        )
        count_returns(problem, transfer, tree.moves, move, False)
        for flow in range(4):
            bits = traffic(problem, transfer, move, flow)[1]
            bound.energy_pj += bits * transfer.pj_per_bit[flow]
            if (
                transfer.port[flow] != NONE
                and transfer.served[1] == task.all_dimensions
                and flow in (TO_ARRAY, FROM_ARRAY)
            ):
                tree.port_loads[transfer.port[flow]] += bits * transfer.cycles_per_bit[flow]
                bound.cycles = max(bound.cycles, tree.port_loads[transfer.port[flow]])
    bound.cycles += task.overhead_cycles
    bound.first_key, bound.second_key = keys(tree.best[0].goal, bound.cycles, bound.energy_pj)


@routine
def _list_all(problem: Problem, pool: Choices, tree: Tree) -> None:
    counts, best = pool.counts[0], tree.best[0]
    counts.moves, counts.choices, counts.is_cut_short = 0, 0, False
    list_sizes(problem, pool)
    for index in range(len(problem.transfers)):
        if problem.transfers[index].is_output and problem.transfers[index].child == NONE:
            _set_tile(problem, problem.transfers[index], tree.moves[index], 0)
            note_sums(problem, problem.transfers[index], tree.moves[index])
    for transfer in range(len(problem.transfers)):
        entries = tree.lists[0, transfer]
        open_list(entries, counts.choices)
        list_choices(problem, pool, transfer)
        for index in range(entries.start, counts.choices):
            add_to_list(tree, entries, index, pool.choices[index])
    best.is_proven &= not counts.is_cut_short
