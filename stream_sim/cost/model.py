"""What one mapping of a tile costs: array steps, and traffic and stalls at the outermost memories."""

import math
from typing import NamedTuple

from stream_sim.hardware.model import READ_FLOWS, CoreType, Flow
from stream_sim.loops import LOOPS, Extents, Role
from stream_sim.workload.model import Layer, Operand


class Stream(NamedTuple):
    """An operand as the array sees it."""

    role: Role
    bits: int
    loops: frozenset[int]  # those that index it


class Nest(NamedTuple):
    """All that the cost of a layer's tiles depends on. The output is the last stream."""

    streams: tuple[Stream, ...]
    ops_per_point: int
    has_filters: bool  # else its channels are G, which a dataflow's K unrolls


class Spread(NamedTuple):
    """Loops that run side by side on `width` PEs, flattened if there are several."""

    loops: tuple[int, ...]
    width: int


class TileCost(NamedTuple):
    cycles: int
    ideal_cycles: int  # the steps of its spatial unrolling
    op_energy_pj: float
    memory_energy_pj: float
    unrolled: Extents  # the PEs along each loop

    @property
    def energy_pj(self) -> float:
        return self.op_energy_pj + self.memory_energy_pj


def nest_of(layer: Layer) -> Nest:
    def stream(operand: Operand, role: Role) -> Stream:
        return Stream(role, operand.bits, frozenset(loop for axis in operand.axes for loop, _ in axis.terms))

    inputs = [stream(operand, "weights" if operand.is_constant else "inputs") for operand in layer.inputs]
    streams = (*inputs, stream(layer.outputs[0], "outputs"))
    return Nest(streams, layer.ops_per_point, layer.kind in ("conv", "matmul"))


def mapping_cost(
    nest: Nest,
    core: CoreType,
    extents: Extents,
    begins: bool,
    ends: bool,
    spreads: list[Spread],
    held: Role | None,
) -> TileCost:
    """`held` is the role that stays in the array's registers while the others stream past it."""
    spread_loops = {loop for spread in spreads for loop in spread.loops}
    spreads = spreads + [
        Spread((loop,), 1) for loop in range(len(LOOPS)) if extents[loop] > 1 and loop not in spread_loops
    ]
    points = [math.prod(extents[loop] for loop in spread.loops) for spread in spreads]
    steps = [-(-count // spread.width) for count, spread in zip(points, spreads, strict=True)]
    traffic: dict[tuple[Role, Flow], int] = {}
    for stream in nest.streams:
        # The array shares or sums what a spread does not index, so that counts once a step.
        once = math.prod(extents[loop] for loop in stream.loops)
        streamed = math.prod(
            p if stream.loops & set(s.loops) else n for s, p, n in zip(spreads, points, steps, strict=True)
        )
        elements = once if stream.role == held else streamed
        if stream.role != "outputs":
            traffic[stream.role, "to_array"] = traffic.get((stream.role, "to_array"), 0) + elements * stream.bits
            continue
        wide = core.accumulator_bits
        traffic["outputs", "from_array"] = (elements - once) * wide + once * (stream.bits if ends else wide)
        traffic["outputs", "to_array"] = (elements - once * begins) * wide
    ideal_cycles = math.prod(steps) * nest.ops_per_point
    cycles, memory_pj = ideal_cycles, 0.0
    for memory in core.memories:
        flows = {flow: bits for flow, bits in traffic.items() if core.outermost(flow[0]) is memory}
        for (_, flow), bits in flows.items():
            memory_pj += bits * (memory.read_pj_per_bit if flow in READ_FLOWS else memory.write_pj_per_bit)
        for port in memory.ports:
            bits = sum(flows.get(flow, 0) for flow in port.carries)
            cycles = max(cycles, math.ceil(bits / (port.bits_per_cycle * core.instances(memory))))
    cycles += core.tile_overhead_cycles + (sum(size - 1 for _, size in core.array) if core.systolic else 0)
    unrolled = [1] * len(LOOPS)
    for spread in spreads:
        room = spread.width
        for loop in spread.loops:
            unrolled[loop] = min(extents[loop], room)
            room = max(1, room // unrolled[loop])
    op_pj = math.prod(extents) * nest.ops_per_point * core.op_energy_pj
    return TileCost(cycles, ideal_cycles, op_pj, memory_pj, tuple(unrolled))
