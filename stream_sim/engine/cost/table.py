"""The cost of a tile on a core, worked out once for each shape and core type."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

from stream_sim.engine.cost.host import host_cost
from stream_sim.engine.cost.in_memory import in_memory_cost
from stream_sim.engine.cost.mapper import Mapper, NoNest
from stream_sim.engine.cost.modelled import ModelledTile, Ours, largest_tile
from stream_sim.engine.cost.operation import Operation, TileShape, Work, operation_of
from stream_sim.engine.cost.sparsity import as_seen_by
from stream_sim.engine.cost.tile_cost import Mapped, TileCost, cost_of
from stream_sim.engine.cost.usage import usages_of
from stream_sim.model.cost_models import CostModel, cost_model_named
from stream_sim.model.hardware.accelerator import Accelerator, CoreType, PostProcessing
from stream_sim.model.hardware.widths import at_width
from stream_sim.model.loops import LOOPS, ROLES, Extents
from stream_sim.model.rules import Goal
from stream_sim.model.workload.network import Layer, Workload
from stream_sim.support.errors import InputError

_NOT_MAPPED: dict[str, Any] = {"parameters": (), "per_result": Work(), "per_row": Work(), "per_online_row": Work()}
_RANKS: dict[Goal, Callable[[TileCost], tuple[float, float]]] = {
    "latency": lambda cost: (cost.cycles, cost.energy_pj),
    "memory": lambda cost: (cost.cycles, cost.energy_pj),
    "energy": lambda cost: (cost.energy_pj, cost.cycles),
    "edp": lambda cost: (cost.energy_pj * cost.cycles, cost.cycles),
}


_Kind = tuple[str, int, int]  # an operator's name, which a user's model may ask for, and the classes of layer and core


class _Request(NamedTuple):
    """What the mapper is asked."""

    shape: TileShape
    goal: Goal
    dataflow: int | None
    spare_bits: float | None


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


class Refused(InputError):
    """A user's cost model says that its core cannot run a tile."""

    def __init__(self, chip: str, core: CoreType, layer: Layer, shape: TileShape) -> None:
        sizes = " ".join(f"{loop}={size}" for loop, size in zip(LOOPS, shape.extents, strict=True) if size > 1)
        super().__init__(
            f'{chip}: the cost model "{core.cost_model}" cannot run the tile {layer.op} {sizes} of layer '
            f'"{layer.name}", nor the smallest. Pin a tile that it takes, or leave {layer.op} out of the "runs" of '
            f"core type {core.name}."
        )


class SharedCosts:
    """The loop nests that several searches have worked out. Past its size, it forgets the oldest."""

    def __init__(self, size: int = 50_000) -> None:
        self.nests: OrderedDict[tuple[object, ...], Mapped] = OrderedDict()
        self._size, self._lock = size, threading.Lock()

    def add(self, key: tuple[object, ...], nest: Mapped) -> None:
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
        self.may_refuse = [core.cost_model is not None for core in accelerator.cores]
        self._is_plain = [not (core.cost_model or core.macro) and core.clock_ratio == 1 for core in accelerator.cores]
        self._modelled: dict[tuple[_Kind, TileShape], list[ModelledTile]] = {}
        self._in_core_cycles: dict[tuple[int, int, _Request], TileCost] = {}
        self._in_chip_cycles: dict[tuple[_Kind, _Request], TileCost] = {}  # of the cores that are not plain
        self._shared = _SHARED.get()
        self._keeps_weights = "weights" not in accelerator.software.reloads

    def cost(
        self, layer: int, core: int, shape: TileShape, goal: Goal, dataflow: int | None, spare_bits: float = math.inf
    ) -> TileCost:
        """`spare_bits` is the room beside the tile's operands in the outermost memory of outputs."""
        request = _Request(shape, goal, dataflow, math.inf)
        cost = self._look_up(layer, core, request)
        if cost.scratch_bits > spare_bits:  # a power of two, so that few entries serve all tiles
            cost = self._look_up(layer, core, request._replace(spare_bits=(1 << int(spare_bits).bit_length()) // 2))
        return cost

    def core_type(self, layer: int, core: int) -> CoreType:
        return at_width(self._accelerator.cores[core], self.operations[layer].bits)

    def on_host(self, layer: int) -> TileCost:
        cycles, energy_pj = host_cost(self._layers[layer], self._accelerator.host)
        return TileCost(cycles, cycles, energy_pj, 0.0, 0, None, {})

    def estimate(
        self, layer: int, core: int, extents: Extents, dataflow: int | None, goal: Goal = "latency"
    ) -> TileCost:
        """The best way, as if the outermost memories held it all. It has a loop nest, whoever costs it."""
        request = _Request(TileShape(extents), goal, dataflow, None if self.limits_tiles[core] else math.inf)
        if not self.may_refuse[core]:
            return self._look_up(layer, core, request)
        cost = own = self._by_mapper(layer, core, request)

        def costed(tile: Extents) -> TileCost | None:
            with suppress(Refused, TooSmall):
                return self._look_up(layer, core, request._replace(shape=TileShape(tile)))
            return None

        if (tile := largest_tile(self._layers[layer], extents, costed)) and (one := costed(tile)):
            count = math.prod(-(-whole // size) for whole, size in zip(extents, tile, strict=True))
            times, energies = (count * one.cycles, count * one.ideal_cycles), (one.op_energy_pj, one.memory_energy_pj)
            cost = TileCost(*times, count * energies[0], count * energies[1], 0, None, {})
        return cost._replace(solution=own.solution)

    def lanes(self, layer: int, core: int, extents: Extents, dataflow: int | None) -> Extents:
        """The PEs along each loop, in the fastest way."""
        solution = self.estimate(layer, core, extents, dataflow).solution
        assert solution is not None
        return solution.lanes(extents)

    def _look_up(self, layer: int, core: int, request: _Request) -> TileCost:
        """In the chip's cycles."""
        if self._is_plain[core]:
            return self._by_mapper(layer, core, request)
        key, core_type = (self._kind(layer, core), request), self._accelerator.cores[core]
        if key not in self._in_chip_cycles:
            find = self._by_model if core_type.cost_model or core_type.macro else self._by_mapper
            self._in_chip_cycles[key] = find(layer, core, request).at_clock(core_type.clock_ratio)
        return self._in_chip_cycles[key]

    def _kind(self, layer: int, core: int) -> _Kind:
        return self._layers[layer].op, self._operation_class[layer], self._core_class[core]

    def _by_model(self, layer: int, core: int, request: _Request) -> TileCost:
        core_type, shape, shortages = self.core_type(layer, core), request.shape, []

        def by_mapper() -> TileCost | None:
            try:
                return self._by_mapper(layer, core, request)
            except TooSmall as shortage:
                shortages.append(shortage)
                return None

        ours: Ours = by_mapper
        key = self._kind(layer, core), shape
        if key not in self._modelled:
            tile = self._layers[layer], self.operations[layer], core_type, shape
            self._modelled[key] = [ModelledTile(name, model, *tile) for name, model in _models_of(core_type)]
        for modelled in self._modelled[key]:
            ours = partial(modelled.cost, ours)
        if cost := ours():
            return cost
        raise shortages[0] if shortages else Refused(self._accelerator.name, core_type, self._layers[layer], shape)

    def _by_mapper(self, layer: int, core: int, request: _Request) -> TileCost:
        """In the core's cycles."""
        key = self._operation_class[layer], self._core_class[core], request
        if key not in self._in_core_cycles:
            core_type = self.core_type(layer, core)
            operation, seen = as_seen_by(core_type, self.operations[layer], request.shape)
            mapped = TileShape(seen.extents) if operation.is_online else seen  # it has no partial sums
            task = operation._replace(**_NOT_MAPPED), _as_mapped(core_type), request._replace(shape=mapped)
            if not self._shared or not (nest := self._shared.nests.get(task)):
                try:
                    nest = self._mapped(*task)
                except NoNest as shortage:
                    raise TooSmall(self._accelerator.name, core_type, self._layers[layer], shortage) from None
                if self._shared:
                    self._shared.add(task, nest)
            cost = cost_of(operation, core_type, seen, nest, self._keeps_weights)
            # The mapper knows neither the time to issue nor the lanes' imbalance, so another dataflow may be better.
            if request.dataflow is None and cost.cycles != nest.solution.cycles and len(core_type.dataflows) > 1:
                for dataflow in range(len(core_type.dataflows)):
                    with suppress(TooSmall):
                        other = self._by_mapper(layer, core, request._replace(dataflow=dataflow))
                        cost = min(cost, other, key=_RANKS[request.goal])
            self._in_core_cycles[key] = cost
        return self._in_core_cycles[key]

    def _mapped(self, operation: Operation, core: CoreType, request: _Request) -> Mapped:
        owner = threading.get_ident(), core
        mapper = self._mappers.get(owner) or self._mappers.setdefault(owner, Mapper(core))
        best = mapper.best(operation, *request)
        return Mapped(best, *usages_of(operation, core, request.shape, best))


def _models_of(core: CoreType) -> Iterator[tuple[str, CostModel]]:
    """With their names. Each wraps the one before."""
    if core.macro:
        yield "in-memory", in_memory_cost
    if core.cost_model:
        yield core.cost_model, cost_model_named(core.cost_model)


@lru_cache(maxsize=1024)
def _as_mapped(core: CoreType) -> CoreType:
    """Without what no loop nest depends on, so that chips which differ only in that share their nests."""
    core = replace(core, clock_ratio=1.0, cost_model=None, static_pj_per_cycle=0.0)
    return replace(core, dma=None, instruction=None, post_processing=PostProcessing())


def _limits_tiles(core: CoreType) -> bool:
    """Whether a tile may fit the total size of the outermost memories, and yet have no loop nest."""
    tops = [core.outermost(role) for role in ROLES]
    is_shared_out = any(width.along not in (None, *top.shared_by) for width in core.widths for top in tops)
    return is_shared_out or any(
        core.instances(top) > 1 or any(core.outermost(role) is not top for role in top.holds) for top in tops
    )
