"""Quick guesses at what a share of a layer costs. They only steer the search: every plan is then simulated."""

import math
from typing import NamedTuple

import numpy as np

from stream_sim.engine.cost.table import CostTable
from stream_sim.engine.cost.tile_cost import TileCost
from stream_sim.engine.schedule.simulator import Simulator
from stream_sim.model.hardware.macros import programming_cycles
from stream_sim.model.loops import Extents, Role
from stream_sim.model.rules import Goal
from stream_sim.model.workload.network import Layer, Operand


class CoreEstimate(NamedTuple):
    """A whole layer on one core."""

    cycles: int
    lanes: Extents  # the PEs along each loop
    groups: tuple[tuple[tuple[int, ...], int], ...]  # loops that are flattened onto the same lanes, and how many
    programming_cycles: float  # of a macro's cells, which may take far longer than the work

    @property
    def total_cycles(self) -> float:
        return self.cycles + self.programming_cycles


class OperandSize(NamedTuple):
    role: Role
    bits: float
    loops: list[int]  # those that index it


class Estimate:
    """Of one layer, on each of the cores that may run it. `cores` gives for each the first core that is alike."""

    def __init__(
        self, costs: CostTable, index: int, layer: Layer, cores: dict[int, int], dataflow: int | None, is_cold: bool
    ) -> None:
        """`is_cold` if its weights are not expected to lie in place."""
        self.dims, self.alike, firsts = layer.dims, cores, {}
        self._costs, self._index, self._dataflow = costs, index, dataflow
        operands = zip(costs.operations[index].operands, (layer.outputs[0], *layer.inputs), strict=True)
        self._footprints = [
            OperandSize(seen.role, _bits(operand, layer.dims), [loop for loop in seen.loops if layer.dims[loop] > 1])
            for seen, operand in operands
        ]
        for core in set(cores.values()):
            cost = costs.estimate(index, core, layer.dims, dataflow)
            assert cost.solution is not None
            lanes = cost.solution.factors.prod(axis=0).tolist()
            groups = tuple((group, lanes[group[0]]) for group in cost.solution.groups)
            programming = is_cold * programming_cycles(costs.core_type(index, core), self.bits(layer.dims, "weights"))
            firsts[core] = CoreEstimate(cost.cycles, cost.solution.lanes(layer.dims), groups, programming)
        self.by_core = {core: firsts[first] for core, first in cores.items()}

    def cost(self, core: int, goal: Goal) -> TileCost:
        """Of the whole layer."""
        return self._costs.estimate(self._index, self.alike[core], self.dims, self._dataflow, goal)

    def cycles(self, core: int, extents: Extents) -> float:
        """In proportion to the steps of the array, unrolled as for the whole layer, and to the weights programmed."""
        cycles, lanes, _, programming = self.by_core[core]
        share = 1.0
        for size, whole, step in zip(extents, self.dims, lanes, strict=True):
            if size < whole:
                share *= -(-size // step) / -(-whole // step)
        weight_share = programming and self.bits(extents, "weights") / self.bits(self.dims, "weights")
        return cycles * share + programming * weight_share

    def cycles_on(self, cores: tuple[int, ...], extents: Extents) -> dict[int, float]:
        distinct = {self.alike[core]: core for core in cores}
        cycles = {first: self.cycles(core, extents) for first, core in distinct.items()}
        return {core: cycles[self.alike[core]] for core in cores}

    def bits(self, extents: Extents, *roles: Role) -> float:
        """Of the operands that a box touches, halos aside."""
        total = 0.0
        for role, bits, loops in self._footprints:
            if role in roles:
                for loop in loops:
                    bits *= extents[loop] / self.dims[loop]
                total += bits
        return total

    def lanes(self, cores: tuple[int, ...], loop: int) -> int:
        """A step along a loop that keeps all these cores' arrays full."""
        return max(self.by_core[core].lanes[loop] for core in cores)


class BackingStore(NamedTuple):
    """How a tensor lies off-chip."""

    cycles_per_bit: float  # with all the ports of its backing store
    pj_per_bit: float
    burst_bits: int
    stored_axes: list[int]


class Placement(NamedTuple):
    backing_stores: dict[str, BackingStore]  # by tensor
    on_chip_bits: int
    buffer_bits: int  # the part of that which is in buffers
    pj_per_bit: float  # from one core to another
    is_bus: bool  # no link is one core's own, so the traffic of all cores adds up


def storage_of(simulator: Simulator) -> Placement:
    links, tensors, stores = simulator.accelerator.links, simulator.workload.tensors, simulator.backing_stores
    rates = {
        index: sum(link.bits_per_cycle for link in links if link.memory == memory.name and link.direction != "write")
        for index, memory in enumerate(simulator.memories)
        if memory.kind == "offchip"
    }
    axes = np.split(stores.stored_axes, np.cumsum([len(tensor.shape) for tensor in tensors.values()]))
    backing_stores = zip(stores.memories.tolist(), stores.burst_bits.tolist(), axes, strict=False)
    on_chip = simulator.memories[: simulator.on_chip_count]
    between = simulator.machine.ways[0][: len(on_chip), : len(on_chip)]
    ways_pj = between["pj_per_bit"][between["distance"] > 0]
    return Placement(
        {
            name: BackingStore(1 / (rates[n] or math.inf), simulator.memories[n].read_pj_per_bit, bits, order.tolist())
            for name, (n, bits, order) in zip(tensors, backing_stores, strict=True)
        },
        sum(memory.capacity_bits or 0 for memory in on_chip),
        sum(memory.capacity_bits or 0 for memory in on_chip if memory.kind == "buffer"),
        float(np.median(ways_pj)) if len(ways_pj) else 2 * simulator.memories[-1].read_pj_per_bit,
        all(link.kind != "link" for link in links),
    )


def _bits(operand: Operand, dims: Extents) -> float:
    touched = (min(axis.size, axis.span + sum(abs(c) * (dims[n] - 1) for n, c in axis.terms)) for axis in operand.axes)
    return math.prod(touched) * operand.stored_bits
