"""Builds a core type from a core file of Stream or ZigZag."""

import math
from dataclasses import replace

from stream_sim.formats.hardware.core_types import by_dimension, check_array, check_hierarchy, dimensions_of
from stream_sim.formats.hardware.peers.macros import as_macros
from stream_sim.formats.hardware.peers.memories import build_memory
from stream_sim.formats.hardware.peers.notes import Notes
from stream_sim.formats.hardware.peers.schema import BITS_OF, LOOP_OF, ROLE_OF, CoreFile
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.hardware.accelerator import CoreType, Dataflow, Unrolling
from stream_sim.model.loops import FX, FY, LOOPS, OX, OY, ROLES, Role
from stream_sim.model.onnx_ops import onnx_ops
from stream_sim.support.spelling import spelled

ACCUMULATOR_BITS = 16  # the peers' default: twice an 8-bit activation
_ONNX_NAMES = {"Silu": "Swish"}


def build_core_type(name: str, file: CoreFile, root: YamlNode, notes: Notes) -> CoreType:
    if not file.computes:
        raise root["type" if all(file.operational_array.sizes) else "operational_array"].error(
            "this core only holds data. Give a system file in which it is linked to cores that compute."
        )
    array = dict(zip(file.operational_array.dimensions, file.operational_array.sizes, strict=True))
    check_array(array, root["operational_array"]["sizes"])
    for operand in ROLE_OF:
        if not any(operand in memory.operands for memory in file.memories.values()):
            raise root["memories"].error(f'no memory on the chip holds {operand}. Add it to the "operands" of one.')
    is_imc = file.operational_array.is_imc
    notes.ignore(["a macro's dataflows"] * bool(is_imc and file.dataflows))
    core = CoreType(
        name=name,
        array=tuple(array.items()),
        op_energy_pj=float(file.operational_array.unit_energy or 0),
        memories=tuple(build_memory(key, each, array, root["memories"][key]) for key, each in file.memories.items()),
        runs=None if is_imc and file.operator_types is None else _runs(name, file, root["operator_types"], notes),
        dataflows=() if is_imc else _dataflows(name, file, array, root["dataflows"], notes),
    )
    check_hierarchy(core, [root["memories"][key] for key in file.memories])
    core = replace(core, accumulator_bits=_accumulator_bits(core, file, notes))
    if is_imc:
        return as_macros(core, file.operational_array, root, notes)
    return replace(core, systolic=_systolic(core, file, root["operational_array"]["systolic_dimensions"], notes))


def _runs(name: str, file: CoreFile, node: YamlNode, notes: Notes) -> tuple[str, ...] | None:
    if file.operator_types is None:
        notes.add("No operator_types are given, so any kind of layer can run on: {}.", name)
        return None
    ops = {given: spelled(_ONNX_NAMES.get(given.capitalize(), given), onnx_ops()) for given in file.operator_types}
    runs = tuple(dict.fromkeys(op for op in ops.values() if op in onnx_ops()))
    if not runs:
        raise node.error("this names no ONNX op type, such as Conv. Give one, or leave it out for all.")
    notes.add("Only the layers of their operator_types run on: {}.", name)
    notes.add(
        "These operator_types are not ONNX op types, and match no layer: {}.",
        *(given for given, op in ops.items() if op not in runs),
    )
    return runs


def _accumulator_bits(core: CoreType, file: CoreFile, notes: Notes) -> int:
    stated = file.operand_precision.accumulator
    if stated is None:
        notes.add(f"Sums are {ACCUMULATOR_BITS} bits wide on: {{}}.", core.name)
        return ACCUMULATOR_BITS
    if all(memory.size_bits >= BITS_OF[stated] for memory in core.memories if "outputs" in memory.holds):
        notes.add("Sums are as wide as operand_precision.accumulator on: {}.", f"{core.name} ({BITS_OF[stated]} bits)")
        return BITS_OF[stated]
    notes.add(
        f"The registers cannot hold operand_precision.accumulator, so sums are {ACCUMULATOR_BITS} bits wide on: {{}}.",
        core.name,
    )
    return ACCUMULATOR_BITS


def _systolic(core: CoreType, file: CoreFile, node: YamlNode, notes: Notes) -> Role | None:
    """The file does not name the operand that stays, so it must be the only one with a memory in each PE."""
    dimensions = dimensions_of(file.operational_array.systolic_dimensions, dict(core.array), node)
    if not dimensions:
        return None
    chains = {role: [memory for memory in core.memories if role in memory.holds] for role in ROLES}
    staying = [role for role, chain in chains.items() if len(chain) > 1 and core.instances(chain[0]) == core.pe_count]
    if len(staying) == 1 and math.prod(size for key, size in core.array if key in dimensions) == core.pe_count:
        notes.add(f"The array is systolic, and {staying[0]} stay in its PEs, on: {{}}.", core.name)
        return staying[0]
    notes.add(
        "systolic_dimensions does not settle which operand stays in the whole array, so it takes no time to fill "
        "and drain on: {}.",
        core.name,
    )
    return None


def _dataflows(name: str, file: CoreFile, array: dict[str, int], node: YamlNode, notes: Notes) -> tuple[Dataflow, ...]:
    given = by_dimension(file.dataflows, array, node)
    if not any(file.dataflows.values()):
        notes.add("No dataflows are given, so any loops can be unrolled on: {}.", name)
        return ()
    dataflow = tuple(
        _unrolling(name, dimension, size, *given.get(dimension, ([], node)), notes) for dimension, size in array.items()
    )
    pairs = [pair for each in dataflow for pair in zip(each.loops, each.factors or (), strict=True)]
    unrolled = [math.prod(factor for each, factor in pairs if each == loop) for loop in range(len(LOOPS))]
    if (unrolled[OX], unrolled[FX]) != (unrolled[OY], unrolled[FY]):
        notes.add("OX and FX run along the width, though Stream sizes them by a convolution's height, on: {}.", name)
    return (dataflow,)


def _unrolling(
    name: str, dimension: str, size: int, given: list[tuple[str, int]], node: YamlNode, notes: Notes
) -> Unrolling:
    factors: dict[int, int] = {}
    for index, (word, factor) in enumerate(given):
        loop = LOOPS.index(LOOP_OF[word])
        if loop in factors:
            raise node[index].error(f"{LOOP_OF[word]} is already unrolled along {dimension}. Keep one.")
        factors[loop] = min(factor, size // math.prod(factors.values()))
        if factors[loop] < factor:
            notes.add(
                "Factors are cut down to the array: {}.", f"{name}.{dimension} {word} {factor} to {factors[loop]}"
            )
        if LOOP_OF[word] != word:
            notes.add("These loops are read as ours, in every kind of layer: {}.", f"{word} as {LOOP_OF[word]}")
    return Unrolling(dimension, tuple(factors), tuple(factors.values()) or None)
