"""The least that a layer costs on each type of core, however it is cut.

A tile costs at least the figures here times its share of the layer: no piece of a layer fills more lanes, or has more
points for each element of an operand, than the whole does.
"""

import math
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

from stream_sim.engine.bounds.accesses import accesses_of, elements_of, least_energy
from stream_sim.engine.bounds.lanes import most_lanes, padded, sides_of
from stream_sim.engine.cost.dataflows import dataflows_for
from stream_sim.engine.cost.operation import Operation
from stream_sim.model.hardware.accelerator import CoreType
from stream_sim.model.hardware.widths import at_width
from stream_sim.model.loops import Extents


class LeastCost(NamedTuple):
    cycles: tuple[float, ...]  # for each type of core
    fill: float  # the layer's points, over those with the idle lanes that no cutting avoids
    op_energy_pj: float
    access_energy_pj: float


@lru_cache(maxsize=4096)
def least_cost(operation: Operation, dims: Extents, cores: tuple[CoreType, ...], dataflow: int | None) -> LeastCost:
    cores = tuple(at_width(core, operation.bits) for core in cores)
    choices = [[sides_of(core, way, dims) for way in dataflows_for(core, dataflow, operation)] for core in cores]
    occupied = padded(dims, [sides for each in choices for sides in each])
    cycles, accesses = [], []
    for core, each in zip(cores, choices, strict=True):
        steps = math.prod(occupied) / max(most_lanes(sides, occupied) for sides in each)
        cycles.append(max(steps * operation.ops_per_point * core.cycles_per_op, _port_cycles(operation, dims, core)))
        accesses += [accesses_of(operation, dims, core, sides) for sides in each]
    op_pj = math.prod(dims) * operation.ops_per_point * min(core.op_energy_pj for core in cores)
    return LeastCost(tuple(cycles), math.prod(dims) / math.prod(occupied), op_pj, least_energy(accesses) - op_pj)


def _port_cycles(operation: Operation, dims: Extents, core: CoreType) -> float:
    """Each element of each operand crosses a port of the outermost memory, at the least once."""
    loads: dict[object, float] = defaultdict(float)
    for operand in operation.operands:
        memory = core.outermost(operand.role)
        if port := memory.port(operand.role, "from_array" if operand.role == "outputs" else "to_array"):
            bits = elements_of(operand, dims) * operand.bits
            loads[memory.name, port] += bits / port.bits_per_cycle / core.instances(memory)
    return max(loads.values(), default=0.0)
