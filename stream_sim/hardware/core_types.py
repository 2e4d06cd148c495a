"""Builds a core type from its entry in a hardware file."""

import math

from stream_sim.errors import did_you_mean
from stream_sim.hardware.model import FLOWS, READ_FLOWS, CoreType, Dataflow, Memory, Port, Unrolling
from stream_sim.hardware.schema import MAX_PES, CoreTypeEntry, MemoryEntry, Unrolled
from stream_sim.loops import LOOPS, ROLES
from stream_sim.units import MAX_BITS, format_bits
from stream_sim.yaml_file import Node

MAX_ACCUMULATOR_BITS = 256


def build_core_type(name: str, entry: CoreTypeEntry, node: Node) -> CoreType:
    if math.prod(entry.array.values()) > MAX_PES:
        raise node["array"].error(f"a core can have at most {MAX_PES:,} PEs. Use several cores.")
    if (entry.accumulator or 0) > MAX_ACCUMULATOR_BITS:
        raise node["accumulator"].error(f"give the width of one sum, at most {MAX_ACCUMULATOR_BITS} bit.")
    core_type = CoreType(
        name=name,
        array=tuple(entry.array.items()),
        op_energy_pj=entry.op_energy,
        memories=tuple(_memory(m, entry.array, node["memories"][i]) for i, m in enumerate(entry.memories)),
        runs=None if entry.runs is None or "all" in entry.runs else tuple(entry.runs),
        dataflows=tuple(_dataflow(d, entry.array, node["dataflows"][i]) for i, d in enumerate(entry.dataflows)),
        accumulator_bits=entry.accumulator or CoreType.accumulator_bits,
        systolic=entry.systolic,
        tile_overhead_cycles=entry.tile_overhead or 0,
        static_pj_per_cycle=entry.static_power or 0.0,
        area_mm2=entry.area,
    )
    _check_hierarchy(core_type, node["memories"])
    return core_type


def _memory(entry: MemoryEntry, array: dict[str, int], node: Node) -> Memory:
    shared_by = list(array) if entry.shared_by is None else entry.shared_by
    for index, dimension in enumerate(shared_by):
        _check_dimension(dimension, array, node["shared_by"][index])
    holds = tuple(role for role in ROLES if role in entry.holds)
    write_flows = tuple(flow for flow in FLOWS if flow not in READ_FLOWS)
    ports = (entry.bandwidth, FLOWS), (entry.read_bandwidth, READ_FLOWS), (entry.write_bandwidth, write_flows)
    return Memory(
        entry.name,
        entry.size,
        holds,
        tuple(dimension for dimension in array if dimension in shared_by),
        *entry.pj_per_bit,
        ports=tuple(
            Port(bits_per_cycle, tuple((role, flow) for role in holds for flow in flows))
            for bits_per_cycle, flows in ports
            if bits_per_cycle
        ),
    )


def _dataflow(entry: dict[str, Unrolled], array: dict[str, int], node: Node) -> Dataflow:
    unrollings = {}
    for dimension, loops in entry.items():
        _check_dimension(dimension, array, node[dimension])
        factors = tuple(loops.values()) if isinstance(loops, dict) else None
        if factors and math.prod(factors) > array[dimension]:
            raise node[dimension].error(
                f"these factors need {math.prod(factors)} PEs, but {dimension} has {array[dimension]}. "
                "Lower them, or list the loops without factors."
            )
        unrollings[dimension] = Unrolling(dimension, tuple(map(LOOPS.index, loops)), factors)
    return tuple(unrollings[dimension] for dimension in array if dimension in unrollings)


def _check_dimension(dimension: str, array: dict[str, int], node: Node) -> None:
    if dimension not in array:
        raise node.error(f'the array has no dimension "{dimension}". {did_you_mean(dimension, array)}')


def _check_hierarchy(core_type: CoreType, node: Node) -> None:
    for role in ROLES:
        if not any(role in memory.holds for memory in core_type.memories):
            raise node.error(f'no memory holds {role}. Add "{role}" to the "holds" of one.')
    wide = {dimension for dimension, size in core_type.array if size > 1}
    for index, memory in enumerate(core_type.memories):
        if memory.size_bits * core_type.instances(memory) > MAX_BITS:
            raise node[index]["size"].error(f"all instances together can hold at most {format_bits(MAX_BITS)}.")
        for inner in core_type.memories[:index]:
            if inner.name == memory.name:
                raise node[index]["name"].error(f'two memories are called "{memory.name}". Rename one.')
            unserved = wide.intersection(inner.shared_by).difference(memory.shared_by)
            if unserved and set(inner.holds) & set(memory.holds):
                raise node[index].error(
                    f'"{memory.name}" feeds "{inner.name}", so it too must be shared by {min(unserved)}. '
                    'List memories innermost first, and check their "shared_by".'
                )
