"""How each layer is split, and the loop nest of its first tile on each core, which a schedule does not store."""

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
from stream_sim.engine.tiling.plan import LayerPlan, pinned_plan
from stream_sim.model.hardware.accelerator import Accelerator, CoreType
from stream_sim.model.hardware.memories import memories_of
from stream_sim.model.loops import LOOPS
from stream_sim.model.rules import Rule
from stream_sim.model.workload.network import Workload
from stream_sim.report.inspect.layer_cost import loop_lines, reasons_for, special_notes, utilization_of
from stream_sim.report.records.solution import LoopLine, Nest, Partition, TileNest


class LoopNests:
    """It asks the mapper again, once for all the layers and solutions that are alike."""

    def __init__(self, workload: Workload, accelerator: Accelerator) -> None:
        self._layers = workload.layers
        self._costs = CostTable(workload, accelerator)
        self._fitter = Fitter(workload, accelerator, memories_of(accelerator), nests_of(workload), self._costs)
        self._numbers: dict[object, int] = {}
        self.distinct: list[Nest] = []

    def of(self, index: int, pinned: Rule, tiles: Table) -> tuple[dict[str, int], list[Partition]]:
        """The split, and its partitions but for those that a mask hides whole. `tiles` are the schedule's."""
        plan = pinned_plan(pinned, self._layers[index].dims)
        parts, shapes = self._fitter.partitions_of(index, plan)
        partitions: list[Partition] = [
            {
                "core": core,
                "ranges": {LOOPS[loop]: [int(part["start"][loop]), int(part["stop"][loop])] for loop, _ in plan.split},
                "nest": self._number(index, plan, core, own[0], spare_bits, tiles),
            }
            for core, part, own, spare_bits in zip(
                plan.cores, parts, shapes, self._fitter.spare_bits(parts), strict=True
            )
            if part["tile_count"]
        ]
        return {LOOPS[loop]: count for loop, count in plan.split if count > 1}, partitions

    def first_of(self, partitions: list[Partition]) -> TileNest | None:
        return {"core": partitions[0]["core"], **self.distinct[partitions[0]["nest"]]} if partitions else None

    def _number(self, index: int, plan: LayerPlan, core: int, shape: TileShape, spare_bits: int, tiles: Table) -> int:
        """Of its nest in `distinct`."""
        operation, core_type = self._costs.operations[index], self._costs.core_type(index, core)
        if core_type.cost_model:  # which need not be at hand
            cycles = int(tiles["cycles"][(tiles["layer"] == index) & (tiles["core"] == core)][0])
            return self._kept(_nest(operation, core_type, shape, cycles, special_notes(operation, core_type), []))
        cost = self._costs.cost(index, core, shape, plan.minimize, plan.dataflow, spare_bits)
        assert cost.solution is not None
        key = id(cost), shape  # the table keeps each cost, and gives it to all that are alike
        if key not in self._numbers:
            seen, seen_shape = as_seen_by(core_type, operation, shape)
            reasons, loops = _describe(seen, core_type, seen_shape, cost.solution)
            reasons += special_notes(operation, core_type)
            self._numbers[key] = self._kept(_nest(operation, core_type, shape, cost.cycles, reasons, loops))
        return self._numbers[key]

    def _kept(self, nest: Nest) -> int:
        if (number := self._numbers.setdefault(repr(nest), len(self.distinct))) == len(self.distinct):
            self.distinct.append(nest)
        return number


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


def _nest(
    operation: Operation,
    core: CoreType,
    shape: TileShape,
    cycles: int,
    reasons: list[str],
    loops: list[LoopLine],
) -> Nest:
    return {
        "tile": {loop: size for loop, size in zip(LOOPS, shape.extents, strict=True) if size > 1},
        "cycles": cycles,
        "utilization": utilization_of(operation, core, shape.extents, cycles),
        "reasons": reasons,
        "loops": loops,
    }
