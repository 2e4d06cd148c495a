"""The cost of a tile on a core, worked out once for each shape and core type."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from stream_sim.engine.cost.host import host_cost
from stream_sim.engine.cost.issue import finishing_pj, issue_of
from stream_sim.engine.cost.mapper import Mapper, NoNest, Solution
from stream_sim.engine.cost.operation import CARRIED, Operation, TileShape, Work, operation_of
from stream_sim.engine.cost.usage import Usage, usages_of
from stream_sim.model.hardware.accelerator import Accelerator, CoreType, Flow, PostProcessing
from stream_sim.model.hardware.widths import at_width
from stream_sim.model.loops import ROLES, Extents, Role
from stream_sim.model.rules import Goal
from stream_sim.model.workload.network import Layer, Workload
from stream_sim.support.errors import InputError

_NOT_MAPPED: dict[str, Any] = {"parameters": (), "per_result": Work(), "per_row": Work(), "per_online_row": Work()}


class TileCost(NamedTuple):
    cycles: int
    ideal_cycles: int  # of its spatial unrolling
    op_energy_pj: float
    memory_energy_pj: float
    scratch_bits: int  # of partial sums in the outermost memory
    solution: Solution | None  # None on the host
    port_cycles: dict[tuple[str, int], int]  # by memory and port
    weight_layout: int = 0  # equal if tiles hold their weights alike in inner memories; 0 if those do not stay
    with_weights_kept: "TileCost | None" = None

    @property
    def energy_pj(self) -> float:
        return self.op_energy_pj + self.memory_energy_pj


_RANKS: dict[Goal, Callable[[TileCost], tuple[float, float]]] = {
    "latency": lambda cost: (cost.cycles, cost.energy_pj),
    "memory": lambda cost: (cost.cycles, cost.energy_pj),
    "energy": lambda cost: (cost.energy_pj, cost.cycles),
    "edp": lambda cost: (cost.energy_pj * cost.cycles, cost.cycles),
}


class _Mapped(NamedTuple):
    solution: Solution
    first: Usage
    kept: Usage | None  # with its weights in place
    weight_layout: int


class TooSmall(InputError):
    """A memory cannot hold what any loop nest needs of it."""

    def __init__(self, chip: str, core: CoreType, layer: Layer, shortage: NoNest) -> None:
        memory = core.memories[shortage.memory]
        self.ratio = shortage.bits / memory.size_bits
        super().__init__(
            f'{chip}: memory {memory.name} of core type {core.name} is too small for layer "{layer.name}". '
            f"It has {memory.size_bits:,} bits, and the least that would do is {shortage.bits:,}. "
            "Make it larger, change the dataflow, or run the layer on another core."
        )


class SharedCosts:
    """The loop nests that several searches have worked out. Past its size, it forgets the oldest."""

    def __init__(self, size: int = 50_000) -> None:
        self.nests: OrderedDict[tuple[object, ...], _Mapped] = OrderedDict()
        self._size, self._lock = size, threading.Lock()

    def add(self, key: tuple[object, ...], nest: _Mapped) -> None:
        with self._lock:
            self.nests[key] = nest
            if len(self.nests) > self._size:
                self.nests.popitem(last=False)


_SHARED: ContextVar[SharedCosts | None] = ContextVar("shared_costs", default=None)


@contextmanager
def sharing_costs(shared: SharedCosts) -> Iterator[None]:
    """The tables that are made meanwhile draw on `shared`, and add to it."""
    token = _SHARED.set(shared)
    try:
        yield
    finally:
        _SHARED.reset(token)


class CostTable:
    """Layers that differ only in name share their entries, as do cores of one type."""

    def __init__(self, workload: Workload, accelerator: Accelerator) -> None:
        self._layers, self._accelerator = workload.layers, accelerator
        classes: dict[CoreType | Operation, int] = {}
        self.operations = [operation_of(layer) for layer in workload.layers]
        self._operation_class = [classes.setdefault(operation, len(classes)) for operation in self.operations]
        self._core_class = [classes.setdefault(core, len(classes)) for core in accelerator.cores]
        self._mappers: dict[tuple[int, CoreType], Mapper] = {}  # by thread
        limits = {number: _limits_tiles(core) for core, number in classes.items() if isinstance(core, CoreType)}
        self.limits_tiles = [limits[number] for number in self._core_class]
        self._costs: dict[tuple[object, ...], TileCost] = {}
        self._shared = _SHARED.get()
        self._keeps_weights = "weights" not in accelerator.software.reloads

    def cost(
        self, layer: int, core: int, shape: TileShape, goal: Goal, dataflow: int | None, spare_bits: float = math.inf
    ) -> TileCost:
        """`spare_bits` is the room beside the tile's operands in the outermost memory of outputs."""
        cost = self._look_up(layer, core, shape, goal, dataflow, math.inf)
        if cost.scratch_bits > spare_bits:  # a power of two, so that few entries serve all tiles
            cost = self._look_up(layer, core, shape, goal, dataflow, (1 << int(spare_bits).bit_length()) // 2)
        return cost

    def core_type(self, layer: int, core: int) -> CoreType:
        return at_width(self._accelerator.cores[core], self.operations[layer].bits)

    def on_host(self, layer: int) -> TileCost:
        cycles, energy_pj = host_cost(self._layers[layer], self._accelerator.host)
        return TileCost(cycles, cycles, energy_pj, 0.0, 0, None, {})

    def estimate(
        self, layer: int, core: int, extents: Extents, dataflow: int | None, goal: Goal = "latency"
    ) -> TileCost:
        """The best way, as if the outermost memories held it all."""
        spare_bits = None if self.limits_tiles[core] else math.inf
        return self._look_up(layer, core, TileShape(extents), goal, dataflow, spare_bits)

    def lanes(self, layer: int, core: int, extents: Extents, dataflow: int | None) -> Extents:
        """The PEs along each loop, in the fastest way."""
        solution = self.estimate(layer, core, extents, dataflow).solution
        assert solution is not None
        return solution.lanes(extents)

    def _look_up(
        self, layer: int, core: int, shape: TileShape, goal: Goal, dataflow: int | None, spare_bits: float | None
    ) -> TileCost:
        key = (self._operation_class[layer], self._core_class[core], shape, goal, dataflow, spare_bits)
        if key not in self._costs:
            operation, core_type = self.operations[layer], self.core_type(layer, core)
            mapped = TileShape(shape.extents) if operation.is_online else shape  # it has no partial sums
            task = operation._replace(**_NOT_MAPPED), _as_mapped(core_type), mapped, goal, dataflow, spare_bits
            if not self._shared or not (nest := self._shared.nests.get(task)):
                try:
                    nest = self._mapped(*task)
                except NoNest as shortage:
                    raise TooSmall(self._accelerator.name, core_type, self._layers[layer], shortage) from None
                if self._shared:
                    self._shared.add(task, nest)
            cost = _cost_of(operation, core_type, shape, nest, self._keeps_weights)
            if dataflow is None and cost.cycles > nest.solution.cycles and len(core_type.dataflows) > 1:
                # The mapper does not know the time to issue, so another dataflow may be better after all.
                for other in range(len(core_type.dataflows)):
                    with suppress(TooSmall):
                        cost = min(cost, self._look_up(layer, core, shape, goal, other, spare_bits), key=_RANKS[goal])
            self._costs[key] = cost
        return self._costs[key]

    def _mapped(
        self,
        operation: Operation,
        core: CoreType,
        shape: TileShape,
        goal: Goal,
        dataflow: int | None,
        spare_bits: float | None,
    ) -> _Mapped:
        owner = threading.get_ident(), core
        mapper = self._mappers.get(owner) or self._mappers.setdefault(owner, Mapper(core))
        best = mapper.best(operation, shape, goal, dataflow, spare_bits)
        return _Mapped(best, *usages_of(operation, core, shape, best))


@lru_cache(maxsize=1024)
def _as_mapped(core: CoreType) -> CoreType:
    """Without what no loop nest depends on, so that chips which differ only in that share their nests."""
    return replace(core, dma=None, instruction=None, post_processing=PostProcessing(), static_pj_per_cycle=0.0)


def _cost_of(operation: Operation, core: CoreType, shape: TileShape, nest: _Mapped, keeps_weights: bool) -> TileCost:
    best = nest.solution
    array_pj = math.prod(shape.extents) * operation.ops_on(core) * core.op_energy_pj
    op_pj = array_pj + finishing_pj(operation, core, shape)

    def cost_of(usage: Usage) -> TileCost:
        issue = issue_of(operation, core, shape, best.groups, best.factors, loads_weights=usage is nest.first)
        memory_pj, ports = max(usage.energy_pj - array_pj, 0.0), usage.port_cycles.copy()
        for role, flow, bits in _beside_the_array(operation, core, shape):
            memory = core.outermost(role)
            memory_pj += bits * memory.pj_per_bit(role, flow)
            if port := memory.port(role, flow):
                key = memory.name, memory.ports.index(port)
                ports[key] = ports.get(key, 0) + math.ceil(bits / port.bits_per_cycle / core.instances(memory))
        cycles = max([issue.cycles_beside(usage.cycles, core), *ports.values()])
        return TileCost(cycles, issue.steps + issue.finishing, op_pj, memory_pj, best.scratch_bits, best, ports)

    if not (nest.kept and keeps_weights):
        return cost_of(nest.first)
    return cost_of(nest.first)._replace(weight_layout=nest.weight_layout, with_weights_kept=cost_of(nest.kept))


def _beside_the_array(operation: Operation, core: CoreType, shape: TileShape) -> Iterator[tuple[Role, Flow, int]]:
    """What a tile takes straight from its outermost memories, or puts there, in bits."""
    for parameter in operation.parameters:
        yield parameter.role, "to_array", parameter.bits_in(shape.extents)
    if operation.is_online:
        rows = math.prod(size for loop, size in enumerate(shape.extents) if loop not in operation.row_loops)
        yield "outputs", "to_array", CARRIED * rows * core.accumulator_bits * (not shape.begins)
        yield "outputs", "from_array", CARRIED * rows * core.accumulator_bits * (not shape.ends)


def _limits_tiles(core: CoreType) -> bool:
    """Whether a tile may fit the total size of the outermost memories, and yet have no loop nest."""
    tops = [core.outermost(role) for role in ROLES]
    is_shared_out = any(width.along not in (None, *top.shared_by) for width in core.widths for top in tops)
    return is_shared_out or any(
        core.instances(top) > 1 or any(core.outermost(role) is not top for role in top.holds) for top in tops
    )
