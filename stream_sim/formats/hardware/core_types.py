"""Builds a core type from its entry in a hardware file."""

import math
from collections.abc import Container, Iterable, Sequence
from typing import TypeVar

from stream_sim.formats.hardware.clocks import at_operating_point, in_own_cycles
from stream_sim.formats.hardware.core_schema import (
    MAX_PES,
    CoreTypeEntry,
    InstructionEntry,
    MacroEntry,
    MemoryEntry,
    PostProcessingEntry,
    Unrolled,
)
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.hardware.accelerator import (
    FLOWS,
    FLOWS_OF,
    READ_FLOWS,
    WRITE_FLOWS,
    CoreType,
    Dataflow,
    Flow,
    FunctionTimes,
    Instruction,
    Macro,
    MemoryLevel,
    Port,
    PostProcessing,
    Unrolling,
    Width,
)
from stream_sim.model.hardware.macros import CELLS, DIMENSIONS, with_macros
from stream_sim.model.loops import KINDS, LOOPS, ROLES, Role
from stream_sim.support.errors import did_you_mean
from stream_sim.support.spelling import spelled
from stream_sim.support.units import MAX_BITS, format_bits

MAX_ACCUMULATOR_BITS = 256

T = TypeVar("T")


def build_core_type(name: str, entry: CoreTypeEntry, node: YamlNode, chip_hz: float) -> CoreType:
    entry = in_own_cycles(entry, node)
    macro = entry.macro
    array = dict(zip(DIMENSIONS, (macro.rows, macro.columns, macro.count), strict=True)) if macro else entry.array or {}
    check_array(array, node["macro" if macro else "array"])
    if (entry.accumulator or 0) > MAX_ACCUMULATOR_BITS:
        raise node["accumulator"].error(f"give the width of one sum, at most {MAX_ACCUMULATOR_BITS} bit.")
    if (entry.gated_power or 0) > (entry.static_power or 0):
        raise node["gated_power"].error('this is more than the "static_power" of the core when it is awake. Lower it.')
    if entry.wake_time is not None and entry.gated_power is None:
        raise node["wake_time"].error('only a core that is gated wakes. Give "gated_power" too.')
    times, network = entry.function_times, entry.array_network
    core_type = CoreType(
        name=name,
        array=tuple(array.items()),
        op_energy_pj=entry.op_energy or 0.0,
        memories=tuple(_memory(m, array, node["memories"][i]) for i, m in enumerate(entry.memories)),
        runs=None if entry.runs is None or "all" in entry.runs else tuple(entry.runs),
        dataflows=tuple(_dataflow(d, array, node["dataflows"][i]) for i, d in enumerate(entry.dataflows)),
        accumulator_bits=entry.accumulator or CoreType.accumulator_bits,
        systolic=entry.systolic,
        tile_overhead_cycles=entry.tile_overhead or 0,
        static_pj_per_cycle=entry.static_power or 0.0,
        gated_pj_per_cycle=entry.gated_power,
        wake_cycles=entry.wake_time or 0,
        area_mm2=entry.area,
        folds=None if entry.folds is None or "all" in entry.folds else tuple(entry.folds),
        widths=_widths(entry, array, node["widths"]),
        dma=entry.dma.engine if entry.dma else None,
        function_times=FunctionTimes(**times.model_dump(exclude_none=True)) if times else FunctionTimes(),
        instruction=_instruction(entry.instruction) if entry.instruction else None,
        post_processing=_post_processing(entry.post_processing) if entry.post_processing else PostProcessing(),
        multicast_pj_per_bit=(network and network.multicast_energy) or 0.0,
        reduction_pj_per_bit=(network and network.reduction_energy) or 0.0,
        cost_model=entry.cost_model,
        macro=_macro(macro) if macro else None,
        skips=tuple(entry.sparsity or ()),
        gates=tuple(entry.zero_gating or ()),
    )
    for role in (role for role in ROLES if role != "weights" or not macro):
        if not any(role in memory.holds for memory in core_type.memories):
            raise node["memories"].error(f'no memory holds {role}. Add "{role}" to the "holds" of one.')
    check_hierarchy(core_type, [node["memories"][index] for index in range(len(entry.memories))])
    _check_systolic(core_type, node["systolic"])
    if macro:
        _check_macro_core(core_type, node)
        core_type = with_macros(core_type)
    return at_operating_point(core_type, entry, node, chip_hz)


def _macro(entry: MacroEntry) -> Macro:
    adc: tuple[int | None, int, float] = None, 0, 0.0
    if entry.adc:
        adc = entry.adc.columns, entry.adc.time, entry.adc.energy
    energies = entry.cell_energy, entry.row_energy, entry.column_energy, entry.macro_energy
    programming = entry.programming.row_time, entry.programming.energy
    return Macro(entry.cell, entry.input_slice, entry.read_time, *adc, *energies, entry.depth, *programming)


def _check_macro_core(core: CoreType, node: YamlNode) -> None:
    if (core.runs is None and "runs" in node) or set(core.runs or ()) & (set(KINDS) - {"conv", "matmul"}):
        raise node["runs"].error("a macro runs only convolutions and matmuls. Give the rest to another core type.")
    for index, memory in enumerate(core.memories):
        if memory.name == CELLS:
            raise node["memories"][index]["name"].error(f'"{CELLS}" are the macro\'s own. Choose another name.')


def _instruction(entry: InstructionEntry) -> Instruction:
    granule = tuple(sorted((LOOPS.index(loop), size) for loop, size in (entry.granule or {}).items()))
    return Instruction(granule, entry.overhead or 0, entry.least or 0, entry.least_with_weights or 0)


def _post_processing(entry: PostProcessingEntry) -> PostProcessing:
    activations = PostProcessing.activations if entry.activations is None else entry.activations
    return PostProcessing(entry.throughput, entry.op_energy, activations)


def _widths(entry: CoreTypeEntry, array: dict[str, int], node: YamlNode) -> tuple[Width, ...]:
    widths: dict[tuple[int, int], Width] = {}
    for index, given in enumerate(entry.widths or ()):
        pair, along = (given.activations, given.weights or given.activations), given.along
        if pair in widths:
            raise node[index].error(f"{pair[0]}-bit activations with {pair[1]}-bit weights are listed twice. Keep one.")
        if given.speed > 1:
            if along is None and len(array) > 1:
                sides = " or ".join(array)
                raise node[index].error(f'say which side of the array has the further lanes. Add "along": {sides}.')
            along = dimension_of(along or next(iter(array)), array, node[index]["along"])
            check_array(array | {along: array[along] * round(given.speed)}, node[index]["speed"])
        elif along is not None:
            raise node[index]["along"].error('only a "speed" above 1 adds lanes. Leave it out.')
        op_pj = entry.op_energy if given.op_energy is None else given.op_energy
        widths[pair] = Width(*pair, op_pj or 0.0, given.speed, along)
    return tuple(widths.values())


def _memory(entry: MemoryEntry, array: dict[str, int], node: YamlNode) -> MemoryLevel:
    shared_by = tuple(array) if entry.shared_by is None else dimensions_of(entry.shared_by, array, node["shared_by"])
    holds = tuple(role for role in ROLES if role in entry.holds)
    if entry.keeps_overlap and "inputs" not in holds:
        raise node["keeps_overlap"].error("only tiles of inputs overlap, and this memory holds none. Leave it out.")
    return MemoryLevel(
        entry.name,
        entry.size,
        holds,
        shared_by,
        *entry.pj_per_bit,
        ports=_listed_ports(entry, holds, node["ports"]) if entry.ports else _short_ports(entry, holds),
        keeps_overlap=entry.keeps_overlap,
    )


def carried(holds: Iterable[Role], flows: Container[Flow] = FLOWS) -> tuple[tuple[Role, Flow], ...]:
    """Those of `flows` that each role has."""
    return tuple((role, flow) for role in holds for flow in FLOWS_OF[role] if flow in flows)


def _short_ports(entry: MemoryEntry, holds: tuple[Role, ...]) -> tuple[Port, ...]:
    forms = (entry.bandwidth, FLOWS), (entry.read_bandwidth, READ_FLOWS), (entry.write_bandwidth, WRITE_FLOWS)
    return tuple(
        Port(bits_per_cycle, carried(holds, flows), entry.access or 1)
        for bits_per_cycle, flows in forms
        if bits_per_cycle
    )


def _listed_ports(entry: MemoryEntry, holds: tuple[Role, ...], node: YamlNode) -> tuple[Port, ...]:
    ports = []
    taken: dict[tuple[Role, Flow], int] = {}
    for index, port in enumerate(entry.ports or ()):
        flows = port.carries if isinstance(port.carries, dict) else dict.fromkeys(holds, port.carries or list(FLOWS))
        for role in flows:
            if role not in holds:
                raise node[index]["carries"][role].error(f'this memory holds no {role}. Add them to its "holds".')
        carries = tuple(pair for role in holds for pair in carried([role], flows.get(role, ())))
        if not carries:
            raise node[index]["carries"].error('inputs and weights have only the flows "to_array" and "fill".')
        for role, flow in carries:
            if taken.setdefault((role, flow), index) != index:
                raise node[index]["carries"].error(
                    f'ports[{taken[role, flow]}] already carries "{flow}" of {role}. Give each flow one port.'
                )
        ports.append(Port(port.bandwidth, carries, port.access or 1, port.read_energy, port.write_energy))
    return tuple(ports)


def _dataflow(entry: dict[str, Unrolled], array: dict[str, int], node: YamlNode) -> Dataflow:
    unrollings = {}
    for dimension, (loops, place) in by_dimension(entry, array, node).items():
        if isinstance(loops, str):
            unrollings[dimension] = Unrolling(dimension, ())
            continue
        factors = tuple(loops.values()) if isinstance(loops, dict) else None
        if factors and math.prod(factors) > array[dimension]:
            raise place.error(
                f"these factors need {math.prod(factors)} PEs, but {dimension} has {array[dimension]}. "
                "Lower them, or list the loops without factors."
            )
        unrollings[dimension] = Unrolling(dimension, tuple(map(LOOPS.index, loops)), factors)
    return tuple(unrollings[dimension] for dimension in array if dimension in unrollings)


def check_array(array: dict[str, int], node: YamlNode) -> None:
    if math.prod(array.values()) > MAX_PES:
        raise node.error(f"a core can have at most {MAX_PES:,} PEs. Use several cores.")


def dimension_of(name: str, array: dict[str, int], node: YamlNode) -> str:
    if (dimension := spelled(name, array)) not in array:
        raise node.error(f'the array has no dimension "{name}". {did_you_mean(name, array)}')
    return dimension


def dimensions_of(names: Sequence[str], array: dict[str, int], node: YamlNode) -> tuple[str, ...]:
    """In the array's order."""
    named = {dimension_of(name, array, node[index]) for index, name in enumerate(names)}
    return tuple(dimension for dimension in array if dimension in named)


def by_dimension(values: dict[str, T], array: dict[str, int], node: YamlNode) -> dict[str, tuple[T, YamlNode]]:
    """Each value and its place, under the array's own name for its dimension."""
    found = {}
    for name, value in values.items():
        if (dimension := dimension_of(name, array, node[name])) in found:
            raise node[name].error(f'"{dimension}" is given twice. Keep one.')
        found[dimension] = value, node[name]
    return found


def _check_systolic(core_type: CoreType, node: YamlNode) -> None:
    role = core_type.systolic
    chain = [memory for memory in core_type.memories if role in memory.holds]
    if chain and (len(chain) == 1 or core_type.instances(chain[0]) != core_type.pe_count):
        raise node.error(
            f"{role} stay in the PEs, so they need a memory in each PE and another that feeds it. "
            f"List one first, with `holds: [{role}], shared_by: []`."
        )


def check_hierarchy(core_type: CoreType, nodes: Sequence[YamlNode]) -> None:
    """`nodes` are those of its memories."""
    wide = {dimension for dimension, size in core_type.array if size > 1}
    for index, memory in enumerate(core_type.memories):
        if memory.size_bits * core_type.instances(memory) > MAX_BITS:
            raise nodes[index]["size"].error(f"all instances together can hold at most {format_bits(MAX_BITS)}.")
        for inner in core_type.memories[:index]:
            if inner.name == memory.name:
                raise nodes[index]["name"].error(f'two memories are called "{memory.name}". Rename one.')
            unserved = wide.intersection(inner.shared_by).difference(memory.shared_by)
            if unserved and set(inner.holds) & set(memory.holds):
                raise nodes[index].error(
                    f'"{memory.name}" feeds "{inner.name}", so it too must be shared by {min(unserved)}. '
                    "List memories innermost first, and check which dimensions each serves."
                )
