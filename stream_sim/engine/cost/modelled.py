"""Asks a cost model what a tile costs, and checks the answer."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from numbers import Real

from stream_sim.engine.cost.operation import Operation, TileShape
from stream_sim.engine.cost.tile_cost import TileCost
from stream_sim.model.cost_models import Cost, CostModel, Tile
from stream_sim.model.hardware.accelerator import CoreType
from stream_sim.model.loops import LOOPS, Extents
from stream_sim.model.workload.network import Layer
from stream_sim.support.errors import UserCodeError

_MOST_CYCLES, _MOST_PJ = 10**13, 1e18  # so that sums stay within int64
Ours = Callable[[], TileCost | None]


class ModelledTile:
    """One tile on one core type. The model is asked again only if it wraps ours, and that has changed."""

    def __init__(
        self, name: str, model: CostModel, layer: Layer, operation: Operation, core: CoreType, shape: TileShape
    ) -> None:
        self._name, self._model, self._layer, self._operation, self._core = name, model, layer, operation, core
        self._shape, self._wraps = shape, False
        self._answers: dict[object, Cost | None] = {}

    def cost(self, ours: Ours) -> TileCost | None:
        ours = cache(ours)
        first = self._priced(ours, keeps_weights=False)
        own = ours() if self._wraps else None
        if first and own and own.with_weights_kept and (kept := self._priced(lambda: own.with_weights_kept, True)):
            return first._replace(weight_layout=own.weight_layout, with_weights_kept=kept)
        return first

    def _priced(self, ours: Ours, keeps_weights: bool) -> TileCost | None:
        def default_cost() -> Cost | None:
            self._wraps = True
            return _public(own, self._core) if (own := ours()) else None

        def key() -> object:
            return repr(default_cost()) if self._wraps else None, keeps_weights

        if key() not in self._answers:
            answer = self._ask(self._tile(keeps_weights, default_cost))
            self._answers[key()] = answer
        if (cost := self._answers[key()]) is None:
            return None
        cycles, own = math.ceil(cost.cycles), ours() if self._wraps else None
        loads = self._least_loads(cycles) if cost.port_cycles is None else cost.port_cycles
        ports = {port: math.ceil(load) for port, load in loads.items()}
        cycles = max([cycles, *ports.values()])
        if own is None:
            return TileCost(cycles, math.ceil(cost.cycles), float(cost.energy_pj), 0.0, 0, None, ports)
        op_pj = max(own.op_energy_pj + (cost.energy_pj - own.energy_pj), 0.0)
        ideal_cycles, memory_pj = min(own.ideal_cycles, cycles), min(own.memory_energy_pj, cost.energy_pj)
        return TileCost(cycles, ideal_cycles, op_pj, memory_pj, own.scratch_bits, own.solution, ports)

    def _tile(self, keeps_weights: bool, default_cost: Callable[[], Cost | None]) -> Tile:
        layer, (output, *inputs), shape = self._layer, self._operation.operands, self._shape
        data, weights = inputs[:1], inputs[1:2] if self._operation.has_filters else []
        return Tile(
            op=layer.op,
            kind=layer.kind,
            sizes=dict(zip(LOOPS, shape.extents, strict=True)),
            activation_bits=self._operation.bits.activations,
            weight_bits=self._operation.bits.weights,
            output_bits=output.bits,
            input_density=math.prod(operand.density for operand in data),
            weight_density=math.prod(operand.density for operand in weights),
            sparsity=next((str(operand.pattern) for operand in weights if operand.pattern), None),
            begins=shape.begins,
            ends=shape.ends,
            keeps_weights=keeps_weights,
            core=self._core,
            default_cost=default_cost,
        )

    def _ask(self, tile: Tile) -> Cost | None:
        place = f'The cost model "{self._name}", on the tile {tile} of layer "{self._layer.name}",'
        try:
            cost = self._model(tile)
        except MemoryError:
            raise
        except Exception as error:
            raise UserCodeError(f"{place} raised {error!r}. Correct it, or return None for such a tile.") from error
        if cost is not None and (fault := self._fault(cost)):
            raise UserCodeError(f"{place} returned {fault}")
        return cost and replace(cost, port_cycles=cost.port_cycles and dict(cost.port_cycles))

    def _fault(self, cost: object) -> str | None:
        if not isinstance(cost, Cost):
            return f"{cost!r:.80}. Return a stream_sim.Cost, or None."
        if not _is_within(cost.cycles, _MOST_CYCLES) or not cost.cycles:
            return f"{cost.cycles!r:.80} cycles. Give a number above 0, and at most {_MOST_CYCLES:.0e}."
        if not _is_within(cost.energy_pj, _MOST_PJ):
            return f"{cost.energy_pj!r:.80} pJ. Give a number from 0 to {_MOST_PJ:.0e}."
        known = [(memory.name, n) for memory in self._core.memories for n in range(len(memory.ports))]
        loads = {} if cost.port_cycles is None else cost.port_cycles
        if not isinstance(loads, Mapping) or not all(
            k in known and _is_within(v, _MOST_CYCLES) for k, v in loads.items()
        ):
            return f"the port_cycles {loads!r:.120}. Give a dict of cycles, for any of the ports {known}."
        return None

    def _least_loads(self, cycles: int) -> dict[tuple[str, int], float]:
        loads: dict[tuple[str, int], float] = {}
        for operand in self._operation.operands:
            memory = self._core.outermost(operand.role)
            if port := memory.port(operand.role, "from_array" if operand.role == "outputs" else "to_array"):
                key = memory.name, memory.ports.index(port)
                bits = operand.elements(self._shape.extents) * operand.least_bits
                loads[key] = min(loads.get(key, 0) + bits / port.bits_per_cycle / self._core.instances(memory), cycles)
        return loads


def largest_tile(layer: Layer, extents: Extents, runs: Callable[[Extents], object]) -> Extents | None:
    """Within `extents`. From the smallest, each loop in turn grows as far as the model takes it."""
    if runs(extents):
        return extents
    tile = [size if loop in layer.uncut_loops else 1 for loop, size in enumerate(extents)]
    if not runs(tuple(tile)):
        return None
    for loop in reversed(range(len(tile))):
        least, most, size = tile[loop], extents[loop], extents[loop]
        while least < most:
            least, most = (size, most) if runs((*tile[:loop], size, *tile[loop + 1 :])) else (least, size - 1)
            size = (least + most + 1) // 2
        tile[loop] = least
    return tuple(tile)


def _public(cost: TileCost, core: CoreType) -> Cost:
    assert cost.solution is not None
    lanes = dict(zip((name for name, _ in core.array), cost.solution.factors.prod(axis=1).tolist(), strict=True))
    return Cost(cost.cycles, cost.energy_pj, dict(cost.port_cycles), lanes)


def _is_within(value: object, most: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and 0 <= float(value) <= most
