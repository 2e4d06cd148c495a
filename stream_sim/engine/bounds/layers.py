"""The least that a layer costs on each type of core, however it is cut.

A core's tiles together cost at least the figures here times their share of the layer: no piece of a layer fills more
lanes, or has more points for each element of an operand, than the whole does. One tile alone may cost less, if it finds
its weights in place.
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
from stream_sim.model.loops import ROLES, Extents, Role

CorePort = tuple[Role, int]
"""A port of an outermost memory: the first operand that the memory holds, and the port's number there."""


class LeastCost(NamedTuple):
    cycles: tuple[float, ...]  # for each type of core
    port_cycles: tuple[dict[CorePort, float], ...]
    fill: float  # the layer's points, over those with the idle lanes that no cutting avoids
    op_energy_pj: float
    access_energy_pj: float


@lru_cache(maxsize=4096)
def least_cost(operation: Operation, dims: Extents, cores: tuple[CoreType, ...], dataflow: int | None) -> LeastCost:
    cores = tuple(at_width(core, operation.bits) for core in cores)
    choices = [[sides_of(core, way, dims) for way in dataflows_for(core, dataflow, operation)] for core in cores]
    occupied = padded(dims, [sides for each in choices for sides in each])
    cycles, accesses, port_cycles = [], [], tuple(_port_cycles(operation, dims, core) for core in cores)
    for core, each, ports in zip(cores, choices, port_cycles, strict=True):
        steps = math.prod(occupied) / max(most_lanes(sides, occupied) for sides in each)
        cycles.append(max([steps * operation.ops_per_point * core.cycles_per_op, *ports.values()]))
        accesses += [accesses_of(operation, dims, core, sides) for sides in each]
    op_pj = math.prod(dims) * operation.ops_per_point * min(core.op_energy_pj for core in cores)
    fill = math.prod(dims) / math.prod(occupied)
    return LeastCost(tuple(cycles), port_cycles, fill, op_pj, least_energy(accesses) - op_pj)


def _port_cycles(operation: Operation, dims: Extents, core: CoreType) -> dict[CorePort, float]:
    """Each element of each operand crosses a port of the outermost memory, at the least once."""
    loads: dict[CorePort, float] = defaultdict(float)
    for operand in operation.operands:
        memory = core.outermost(operand.role)
        if port := memory.port(operand.role, "from_array" if operand.role == "outputs" else "to_array"):
            bits = elements_of(operand, dims) * operand.bits
            role = next(role for role in ROLES if core.outermost(role) is memory)
            loads[role, memory.ports.index(port)] += bits / port.bits_per_cycle / core.instances(memory)
    return dict(loads)
