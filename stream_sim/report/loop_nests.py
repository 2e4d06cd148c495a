"""The loop nest of each layer's first tile, which a schedule does not store."""

from stream_sim.engine.cost.issue import issue_of
from stream_sim.engine.cost.loop_nest import as_dict, nest_of
from stream_sim.engine.cost.mapper import Solution
from stream_sim.engine.cost.model import NestCost
from stream_sim.engine.cost.operation import Operation, TileShape, flattened, flattened_extents
from stream_sim.engine.cost.problem import pose, problem_of
from stream_sim.engine.cost.sparsity import as_seen_by
from stream_sim.engine.cost.table import CostTable
from stream_sim.engine.schedule.timeline import Table
from stream_sim.engine.tiling.fit import Fitter
from stream_sim.engine.tiling.nests import nests_of
from stream_sim.engine.tiling.plan import pinned_plan
from stream_sim.model.hardware.accelerator import Accelerator, CoreType
from stream_sim.model.hardware.memories import memories_of
from stream_sim.model.loops import LOOPS
from stream_sim.model.rules import Rule
from stream_sim.model.workload.network import Workload
from stream_sim.report.inspect.layer_cost import loop_lines, reasons_for, special_notes, utilization_of
from stream_sim.report.records import LoopLine, TileNest


class LoopNests:
    """It asks the mapper again, once for all the layers and solutions that are alike."""

    def __init__(self, workload: Workload, accelerator: Accelerator) -> None:
        self._layers = workload.layers
        self._costs = CostTable(workload, accelerator)
        self._fitter = Fitter(workload, accelerator, memories_of(accelerator), nests_of(workload), self._costs)
        self._described: dict[tuple[int, TileShape], TileNest] = {}

    def of(self, index: int, pinned: Rule, tiles: Table) -> TileNest:
        """`tiles` are the schedule's."""
        layer = self._layers[index]
        plan = pinned_plan(pinned, layer.dims)
        parts, shapes = self._fitter.partitions_of(index, plan)
        core, shape, spare_bits = plan.cores[0], shapes[0][0], self._fitter.spare_bits(parts)[0]
        operation, core_type = self._costs.operations[index], self._costs.core_type(index, core)
        if core_type.cost_model:  # which need not be at hand
            cycles = int(tiles["cycles"][(tiles["layer"] == index) & (tiles["core"] == core)][0])
            return _tile_nest(operation, core, core_type, shape, cycles, special_notes(operation, core_type), [])
        cost = self._costs.cost(index, core, shape, plan.minimize, plan.dataflow, spare_bits)
        assert cost.solution is not None
        key = id(cost), shape  # the table keeps each cost, and gives it to all that are alike
        if key not in self._described:
            seen, seen_shape = as_seen_by(core_type, operation, shape)
            reasons, loops = _describe(seen, core_type, seen_shape, cost.solution)
            reasons += special_notes(operation, core_type)
            self._described[key] = _tile_nest(operation, core, core_type, shape, cost.cycles, reasons, loops)
        return {**self._described[key], "core": core}


def _describe(
    operation: Operation, core: CoreType, shape: TileShape, solution: Solution
) -> tuple[list[str], list[LoopLine]]:
    groups, issue = solution.groups, issue_of(operation, core, shape, solution.groups, solution.factors)
    problem, _ = problem_of(flattened(operation, groups), core)
    pose(problem, shape._replace(extents=flattened_extents(shape.extents, groups)), True)
    nest = nest_of(problem, groups, solution.factors, solution.moves)
    # The loads of the ports would take a kernel that a search does not compile.
    cost = NestCost(solution.cycles, solution.steps, solution.energy_pj, {}, [], [])
    loops = loop_lines(as_dict(nest, core, [operand.name for operand in operation.operands]))
    return reasons_for(nest, cost, core, shape.extents, issue, []), loops


def _tile_nest(
    operation: Operation,
    core_id: int,
    core: CoreType,
    shape: TileShape,
    cycles: int,
    reasons: list[str],
    loops: list[LoopLine],
) -> TileNest:
    return {
        "core": core_id,
        "tile": {loop: size for loop, size in zip(LOOPS, shape.extents, strict=True) if size > 1},
        "cycles": cycles,
        "utilization": utilization_of(operation, core, shape.extents, cycles),
        "reasons": reasons,
        "loops": loops,
    }
