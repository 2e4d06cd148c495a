"""The least that a layer costs on each type of core, however it is cut.

A core's tiles together cost at least the figures here times their share of the layer: no piece of a layer fills more
lanes, or has more points for each element of an operand, than the whole does. One tile alone may cost less, if it finds
its weights in place.
"""

import math
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from stream_sim.engine.bounds.accesses import Accesses, accesses_of, least_energy
from stream_sim.engine.bounds.footprints import Footprint, elements_read
from stream_sim.engine.bounds.lanes import most_lanes, padded, sides_of
from stream_sim.engine.cost.dataflows import dataflows_for
from stream_sim.engine.cost.issue import finishing_pj
from stream_sim.engine.cost.operation import Operation, TileShape
from stream_sim.engine.cost.sparsity import least_shares
from stream_sim.model.hardware.accelerator import CoreType
from stream_sim.model.hardware.widths import at_width
from stream_sim.model.loops import REDUCTION_LOOPS, ROLES, Extents, Role
from stream_sim.model.workload.network import Layer

CorePort = tuple[Role, int]
"""A port of an outermost memory: the first operand that the memory holds, and the port's number there."""


class LeastCost(NamedTuple):
    cycles: tuple[float, ...]  # for each type of core
    port_cycles: tuple[dict[CorePort, float], ...]
    fill: float  # the layer's points, over those with the idle lanes that no cutting avoids
    op_energy_pj: float
    access_energy_pj: float
    sums_energy_pj: float  # the part of that which is for partial sums

    def repeated(self, count: float) -> "LeastCost":
        return self.times(count)._replace(
            access_energy_pj=count * self.access_energy_pj, sums_energy_pj=count * self.sums_energy_pj
        )

    def times(self, share: float) -> "LeastCost":
        """Under a mask. It shortens sums, and a sum's first and last steps are cheaper, so those count for nothing."""
        ports = tuple({port: share * cycles for port, cycles in each.items()} for each in self.port_cycles)
        cycles = tuple(share * each for each in self.cycles)
        plain_pj = self.access_energy_pj - self.sums_energy_pj
        return LeastCost(cycles, ports, self.fill, share * self.op_energy_pj, share * plain_pj, 0.0)


class Room(NamedTuple):
    """What a tile must hold for each of its results, and the loops that it cannot cut."""

    input_bits: float
    whole_loops: frozenset[int]


def room_of(layer: Layer) -> Room:
    """Its input counts if each point has an element of its own."""
    operand = layer.inputs[0]
    source, maps = operand.sources[0], (operand.axes, *operand.sources[0].view)
    is_one_each = elements_read(source.tensor.shape, [Footprint(layer.dims, maps)]) == math.prod(layer.dims)
    is_plain = all(axis.span == 1 for axes in maps for axis in axes) and source.tensor.kind != "constant"
    return Room(source.tensor.stored_bits * (is_one_each and is_plain), layer.uncut_loops)


@lru_cache(maxsize=4096)
def least_cost(
    operation: Operation, dims: Extents, cores: tuple[CoreType, ...], dataflow: int | None, room: Room
) -> LeastCost:
    cores = tuple(at_width(core, operation.bits) for core in cores)
    choices = [[sides_of(core, way, dims) for way in dataflows_for(core, dataflow, operation)] for core in cores]
    occupied = padded(dims, [sides for each in choices for sides in each])
    cycles, accesses, port_cycles = [], [], tuple(_port_cycles(operation, dims, core) for core in cores)
    ops_pj = []
    is_reduced = any(dims[loop] > 1 for loop in REDUCTION_LOOPS)
    for core, each, ports in zip(cores, choices, port_cycles, strict=True):
        if _is_beyond_nests(operation, core):
            lanes = max(most_lanes(sides, dims) for sides in each)
            shares = (0.0, 0.0) if core.cost_model else least_shares(operation, core)
            ops = math.prod(dims) * operation.ops_on(core)
            cycles.append(shares[0] * ops * core.cycles_per_op / lanes / core.clock_ratio)
            ops_pj.append(shares[1] * ops * core.op_energy_pj)
            accesses.append(Accesses(ops_pj[-1], 0.0, 0.0, 0.0))
            continue
        steps = math.prod(occupied) / max(most_lanes(sides, occupied) for sides in each)
        tiles = _fewest_tiles(operation, dims, core, room)
        if room.whole_loops:  # a tile has few rows, which may not fill the lanes. It takes its steps along them anyway
            row = math.prod(dims[loop] for loop in room.whole_loops)
            steps = max(steps, tiles * row / max(most_lanes(sides, dims, room.whole_loops) for sides in each))
        # With unlike cores, one may begin a reduction and leave its results to another.
        issued = _issue_cycles(operation, dims, core, steps, has_results=len(cores) == 1 or not is_reduced)
        cycles.append(max([(issued + tiles * core.tile_overhead_cycles) / core.clock_ratio, *ports.values()]))
        ops_pj.append(math.prod(dims) * (operation.ops_on(core) * core.op_energy_pj))
        accesses += [accesses_of(operation, dims, core, sides) for sides in each]
    op_pj = min(ops_pj)
    results_pj = min(0.0 if core.cost_model else finishing_pj(operation, core, TileShape(dims)) for core in cores)
    fill = math.prod(dims) / math.prod(occupied)
    all_pj, plain_pj = least_energy(accesses), min(each.plain for each in accesses)
    return LeastCost(tuple(cycles), port_cycles, fill, op_pj + results_pj, all_pj - op_pj, all_pj - plain_pj)


def _is_beyond_nests(operation: Operation, core: CoreType) -> bool:
    """Of a core that leaves zeros out, only the operations that remain are sure. Of a user's model, nothing is."""
    return core.cost_model is not None or least_shares(operation, core) != (1, 1)


def _fewest_tiles(operation: Operation, dims: Extents, core: CoreType, room: Room) -> float:
    """As a fraction, since cores share a layer in any proportion."""
    memory = core.outermost("outputs")
    results = math.prod(size for loop, size in enumerate(dims) if loop not in REDUCTION_LOOPS)
    row = math.prod(dims[loop] for loop in room.whole_loops if loop not in REDUCTION_LOOPS)
    bits = min(operation.operands[0].bits * operation.operands[0].packing, core.accumulator_bits)
    bits += room.input_bits * (core.outermost("inputs") is memory)
    return results / row / max(memory.size_bits * core.instances(memory) // (row * bits), 1)


def _issue_cycles(operation: Operation, dims: Extents, core: CoreType, steps: float, has_results: bool) -> float:
    cycles = steps * operation.ops_on(core) * core.cycles_per_op
    if instruction := core.instruction:
        # Whichever loops the granule names, an instruction has no more points than that, times the array.
        is_named = all(size == 1 or loop in dict(instruction.granule) for loop, size in enumerate(dims))
        most_points = math.prod(size for _, size in instruction.granule) * (1 if is_named else core.pe_count)
        count = operation.per_point.ops * (math.prod(dims) / most_points if instruction.granule else steps)
        cycles = max(cycles + count * instruction.overhead_cycles, count * instruction.least_cycles)
    results = math.prod(size for loop, size in enumerate(dims) if loop not in REDUCTION_LOOPS) * has_results
    if not operation.has_filters:
        return cycles + results / core.pe_count * operation.per_result.ops_on(core) * core.cycles_per_op
    return max(cycles, results * operation.per_result.ops / (core.post_processing.ops_per_cycle or math.inf))


def _port_cycles(operation: Operation, dims: Extents, core: CoreType) -> dict[CorePort, float]:
    """Each element of each operand crosses a port of the outermost memory, at the least once."""
    loads: dict[CorePort, float] = defaultdict(float)
    for operand in () if _is_beyond_nests(operation, core) else operation.operands:
        memory = core.outermost(operand.role)
        if port := memory.port(operand.role, "from_array" if operand.role == "outputs" else "to_array"):
            bits = operand.elements(dims) * operand.least_bits * operand.passes
            role = next(role for role in ROLES if core.outermost(role) is memory)
            cycles = bits / port.bits_per_cycle / core.instances(memory) / core.clock_ratio
            loads[role, memory.ports.index(port)] += cycles
    return dict(loads)
