"""Costs one layer on one core, with the mapper's loop nest or the user's."""

import itertools
import math
from dataclasses import replace
from typing import Any, NamedTuple, get_args

from stream_sim.engine.cost.issue import finishing_pj, issue_of
from stream_sim.engine.cost.loop_nest import LoopNest, as_dict, moves_of, nest_of
from stream_sim.engine.cost.mapper import THOROUGH, Mapper, NoNest, Solution
from stream_sim.engine.cost.model import NestCost, nest_cost
from stream_sim.engine.cost.operation import Operation, TileShape, flattened, flattened_extents, operation_of
from stream_sim.engine.cost.problem import INNER, Problem, port_names, pose, problem_of
from stream_sim.engine.cost.sparsity import as_seen_by
from stream_sim.engine.cost.table import TooSmall
from stream_sim.engine.cost.tile_cost import TileCost
from stream_sim.model.hardware.accelerator import FLOWS, CoreType
from stream_sim.model.hardware.widths import at_width
from stream_sim.model.loops import LOOPS, ROLES, G, K
from stream_sim.model.mapping.constraints import Constraints
from stream_sim.model.rules import Goal
from stream_sim.report.inspect.from_offchip import FROM_OFFCHIP, check_is_plain, with_offchip
from stream_sim.report.inspect.layer_cost import LayerCost, reasons_for, special_notes, utilization_of
from stream_sim.report.inspect.nest_file import read_nest
from stream_sim.search.seeds import plain_plan
from stream_sim.search.space import Space
from stream_sim.support.errors import InputError, did_you_mean


class _Tile(NamedTuple):
    core: int
    core_type: CoreType
    shape: TileShape
    count_in_layer: int
    solution: Solution | None  # the mapper's
    priced: TileCost | None = None  # as a schedule has it


def cost_of_layer(
    constraints: Constraints, name: str, core: int | None, nest: Any, minimize: Goal | None, from_offchip: bool
) -> LayerCost:
    constraints = _narrowed(constraints, name, core, minimize, has_nest=nest is not None)
    layer = constraints.workload.layers[0]
    whole = operation_of(layer)
    if nest is not None or from_offchip:
        _check_is_nest_alone(constraints, whole)
    tile = _whole_layer(constraints, nest is None) if from_offchip else _first_tile(constraints, nest is None)
    core_type, sizes, special = tile.core_type, tile.shape.extents, special_notes(whole, tile.core_type)
    if core_type.cost_model and tile.solution is None:
        raise InputError(
            f'"{name}" has no loop nest on core {tile.core}: the cost model "{core_type.cost_model}" prices it. '
            "`stream-sim run` reports the cost of its tiles."
        )
    operation, shape = as_seen_by(core_type, whole, tile.shape)
    tile, extents = tile._replace(shape=shape), shape.extents
    notes = [*constraints.assumptions, *[FROM_OFFCHIP] * from_offchip]
    if nest is not None:
        loop_nest, cost, ports = _users_nest(nest, operation, tile)
        if not _follows_a_dataflow(loop_nest, core_type, operation):
            notes.append(f"This unrolling is none of the dataflows of {core_type.name}, so no schedule would use it.")
    else:
        assert tile.solution is not None
        groups, factors, moves = tile.solution.groups, tile.solution.factors, tile.solution.moves.copy()
        problem, ports = _posed(operation, tile, groups)
        loop_nest, cost = nest_of(problem, groups, factors, moves), nest_cost(problem, factors, moves)
        if not tile.solution.is_proven:
            notes.append("The mapper reached its limit of work, so a better loop nest may exist.")
        if not core_type.dataflows or not all(u.loops for dataflow in core_type.dataflows for u in dataflow):
            notes.append("The core leaves the unrolling free. Only the most promising are tried.")
        if constraints.rules[0].minimize is None:
            notes.append("The mapper minimises cycles at any cost in energy. To weigh both, minimize edp.")
    operands, memories = [operand.name for operand in operation.operands], core_type.memories
    issue = issue_of(operation, core_type, tile.shape, loop_nest.groups, loop_nest.factors)
    cycles = issue.cycles_beside(cost.cycles, core_type)
    energy_pj = cost.energy_pj + finishing_pj(operation, core_type, tile.shape)
    if special and tile.priced:
        cycles, energy_pj = tile.priced.cycles, tile.priced.energy_pj
    return LayerCost(
        layer=layer.name,
        core=tile.core,
        core_type=core_type,
        tile=dict(zip(LOOPS, sizes, strict=True)),
        tile_count=tile.count_in_layer,
        cycles=cycles,
        steps=cost.steps,
        energy_pj=energy_pj,
        network_energy_pj=cost.network_energy_pj,
        utilization=utilization_of(whole, core_type, sizes, cycles),
        nest=as_dict(loop_nest, core_type, operands),
        accesses={(memories[m].name, operands[s], FLOWS[f]): t for (m, s, f), t in sorted(cost.traffic.items())},
        room_bits={memory.name: bits for memory, bits in zip(memories, cost.room_bits, strict=True) if bits},
        reasons=reasons_for(loop_nest, cost, core_type, extents, issue, ports) + special,
        assumptions=notes,
    )


def _check_is_nest_alone(constraints: Constraints, operation: Operation) -> None:
    for core in constraints.rules[0].cores or ():
        if notes := special_notes(operation, constraints.accelerator.cores[core]):
            raise InputError(
                f"{constraints.accelerator.name}: a loop nest alone cannot price core {core}. {notes[0]} "
                "Choose another core, or leave out the nest and from_offchip."
            )


def _narrowed(
    constraints: Constraints, name: str, core: int | None, minimize: Goal | None, has_nest: bool
) -> Constraints:
    """The constraints of one layer alone, with the options as further pins."""
    workload, names = constraints.workload, [layer.name for layer in constraints.workload.layers]
    if name not in names:
        if owner := next((layer.name for layer in workload.layers if name in layer.origin), None):
            raise InputError(f'{workload.name}: "{name}" is part of the layer "{owner}". Name that layer.')
        raise InputError(f'{workload.name} has no layer "{name}". {did_you_mean(str(name), names)}')
    layer, rule = workload.layers[names.index(name)], constraints.rules[names.index(name)]
    if not rule.cores:
        raise InputError(f'No core of {constraints.accelerator.name} can run "{name}" ({layer.op}), so it has no cost.')
    if core is not None and core not in rule.cores:
        raise InputError(
            f'core: "{name}" may not run on core {core!r}. The hardware and the mapping allow {list(rule.cores)}.'
        )
    if minimize is not None and (has_nest or minimize not in get_args(Goal)):
        cure = (
            "A nest of your own leaves nothing to minimise."
            if has_nest
            else did_you_mean(str(minimize), get_args(Goal))
        )
        raise InputError(f"minimize: {minimize!r} will not do. {cure}")
    rule = replace(rule, split=rule.split or (), minimize=minimize or rule.minimize)
    if core is not None:
        rule = replace(rule, cores=(core, *(other for other in rule.cores or () if rule.split and other != core)))
    notes = (*workload.assumptions, *constraints.accelerator.assumptions)
    return replace(
        constraints,
        workload=replace(workload, layers=(layer,), outputs=()),
        rules=(rule,),
        stacks=None,
        assumptions=notes,
    )


def _first_tile(constraints: Constraints, is_mapped: bool) -> _Tile:
    """The first tile that a schedule would run."""
    accelerator = constraints.accelerator
    if not is_mapped:  # the user's nest may fit inner memories where none of the mapper's does
        accelerator = replace(accelerator, cores=tuple(map(_with_endless_inner_memories, accelerator.cores)))
    space = Space(replace(constraints, accelerator=accelerator), ("latency",))
    job = space.simulator.cost(plain_plan(space))
    priced, core = job.layers[0], job.plan.layers[0].cores[0]
    core_type = at_width(constraints.accelerator.cores[core], constraints.workload.layers[0].operand_bits)
    return _Tile(core, core_type, priced.shapes[0], priced.tile_count, priced.costs[0].solution, priced.costs[0])


def _with_endless_inner_memories(core: CoreType) -> CoreType:
    outermost = [core.outermost(role) for role in ROLES]
    return replace(core, memories=tuple(m if m in outermost else replace(m, size_bits=2**50) for m in core.memories))


def _whole_layer(constraints: Constraints, is_mapped: bool) -> _Tile:
    accelerator, layer, rule = constraints.accelerator, constraints.workload.layers[0], constraints.rules[0]
    if rule.tile or rule.tiles or rule.split:
        raise InputError("from_offchip runs the whole layer on one core. Take its tile and split out of the mapping.")
    tiles, error, shape = [], None, TileShape(layer.dims)
    check_is_plain(accelerator, rule.cores or ())
    for core in {accelerator.cores[core]: core for core in reversed(rule.cores or ())}.values():
        core_type = with_offchip(at_width(accelerator.cores[core], layer.operand_bits), accelerator)
        dataflow = rule.dataflow if isinstance(rule.dataflow, int) else None
        try:
            goal = "latency" if rule.minimize in (None, "memory") else rule.minimize
            best = (
                Mapper(core_type).best(operation_of(layer), shape, goal, dataflow, math.inf, THOROUGH)
                if is_mapped
                else None
            )
            tiles.append(_Tile(core, core_type, shape, 1, best))
        except NoNest as shortage:
            error = TooSmall(accelerator.name, core_type, layer, shortage)
    if error and not tiles:
        raise error
    return min(tiles, key=lambda tile: (tile.solution.cycles if tile.solution else 0, tile.core))


def _posed(operation: Operation, tile: _Tile, groups: tuple[tuple[int, ...], ...]) -> tuple[Problem, list[str]]:
    problem, ports = problem_of(flattened(operation, groups), tile.core_type)
    pose(problem, tile.shape._replace(extents=flattened_extents(tile.shape.extents, groups)), True)
    return problem, port_names(tile.core_type, ports)


def _users_nest(source: Any, operation: Operation, tile: _Tile) -> tuple[LoopNest, NestCost, list[str]]:
    core = tile.core_type
    nest, root = read_nest(source, operation, core, tile.shape.extents)
    problem, ports = _posed(operation, tile, nest.groups)
    options = [nest]
    if "double_buffered" not in root:
        transfers = [
            (int(transfer.operand), int(transfer.memory[INNER]))
            for transfer in problem.transfers
            if transfer.may_double
        ]
        subsets = (subset for count in range(len(transfers) + 1) for subset in itertools.combinations(transfers, count))
        options = [nest._replace(doubled=set(subset)) for subset in itertools.islice(subsets, 4096)]
    costs = [(option, nest_cost(problem, nest.factors, moves_of(option, problem, core))) for option in options]
    sizes = [memory.size_bits for memory in core.memories]
    for memory, bits in zip(core.memories, costs[0][1].room_bits, strict=True):
        if bits > memory.size_bits:
            raise root["levels"].error(
                f"this nest needs {bits:,} bits in {memory.name}, which has {memory.size_bits:,}. "
                "Hold fewer loops there."
            )
    fitting = [pair for pair in costs if all(map(int.__le__, pair[1].room_bits, sizes))]
    best, cost = min(fitting, key=lambda pair: pair[1].cycles)
    return best, cost, ports


def _follows_a_dataflow(nest: LoopNest, core: CoreType, operation: Operation) -> bool:
    aliases = set() if operation.has_filters else {G, K}
    for dataflow in core.dataflows:
        allowed = {
            u.dimension: set(u.loops or range(len(LOOPS))) | (aliases if K in u.loops else set()) for u in dataflow
        }
        rows = zip(core.array, nest.factors, strict=True)
        if all(set((row > 1).nonzero()[0].tolist()) <= allowed.get(name, set()) for (name, _), row in rows):
            return True
    return not core.dataflows
