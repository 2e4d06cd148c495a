"""The loop nest of each layer's first tile, which a schedule does not store."""

from typing import Any

from stream_sim.cost.loop_nest import as_dict, nest_of
from stream_sim.cost.mapper import Solution
from stream_sim.cost.model import NestCost
from stream_sim.cost.operation import Operation, TileShape, flattened, flattened_extents, operation_of
from stream_sim.cost.problem import pose, problem_of
from stream_sim.cost.table import CostTable
from stream_sim.explain.layer_cost import loop_lines, reasons_for, utilization_of
from stream_sim.hardware.model import Accelerator, CoreType
from stream_sim.hardware.places import places_of
from stream_sim.loops import LOOPS
from stream_sim.mapping.model import Rule
from stream_sim.tiling.fit import Fitter
from stream_sim.tiling.nests import nests_of
from stream_sim.tiling.plan import pinned_plan
from stream_sim.workload.model import Workload


class LoopNests:
    """It asks the mapper again, once for all the layers and solutions that are alike."""

    def __init__(self, workload: Workload, accelerator: Accelerator) -> None:
        self._layers = workload.layers
        self._costs = CostTable(workload, accelerator)
        self._fitter = Fitter(workload, accelerator, places_of(accelerator), nests_of(workload), self._costs)
        self._described: dict[tuple[int, TileShape], dict[str, Any]] = {}

    def of(self, index: int, pinned: Rule) -> dict[str, Any]:
        layer = self._layers[index]
        plan = pinned_plan(pinned, layer.dims)
        parts, shapes = self._fitter.parts_of(index, plan)
        core, shape, spare_bits = plan.cores[0], shapes[0][0], self._fitter.spare_bits(parts)[0]
        solution = self._costs.cost(index, core, shape, plan.minimize, plan.dataflow, spare_bits).solution
        assert solution is not None
        key = id(solution), shape  # the table keeps each solution, and gives it to all that are alike
        if key not in self._described:
            self._described[key] = _describe(operation_of(layer), self._costs.core_type(index, core), shape, solution)
        return {"core": core} | self._described[key]


def _describe(operation: Operation, core: CoreType, shape: TileShape, solution: Solution) -> dict[str, Any]:
    groups, cycles = solution.groups, solution.cycles
    problem, _ = problem_of(flattened(operation, groups), core)
    pose(problem, shape._replace(extents=flattened_extents(shape.extents, groups)), True)
    nest = nest_of(problem, groups, solution.factors, solution.moves)
    # The loads of the ports would take a kernel that a search does not compile.
    cost = NestCost(cycles, solution.steps, solution.energy_pj, {}, [], [])
    return {
        "tile": {loop: size for loop, size in zip(LOOPS, shape.extents, strict=True) if size > 1},
        "cycles": cycles,
        "utilization": utilization_of(core, shape.extents, operation.ops_per_point, cycles),
        "reasons": reasons_for(nest, cost, core, shape.extents, operation.ops_per_point, []),
        "loops": loop_lines(as_dict(nest, core, [stream.name for stream in operation.streams])),
    }
