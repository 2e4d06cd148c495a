"""The least energy of a layer inside a core."""

import math
from typing import NamedTuple

from stream_sim.engine.bounds.lanes import ALL_LOOPS, Side, most_lanes
from stream_sim.engine.cost.operation import ArrayOperand, Operation
from stream_sim.engine.cost.problem import chain_of
from stream_sim.model.hardware.accelerator import CoreType, Flow, MemoryLevel
from stream_sim.model.loops import REDUCTION_LOOPS, Extents, Role


class Accesses(NamedTuple):
    """In pJ, for a whole layer under one dataflow."""

    plain: float  # the operations, and all accesses but those to partial sums
    sums: float  # what those add, if every step read and wrote its sums at full width
    first_reads: float  # the part of it that is saved as sums start from zero
    last_writes: float  # and as finished sums are narrower


def least_energy(choices: list[Accesses]) -> float:
    """With a cut reduction, the tiles that begin and end it may be on the cores that save most by that."""
    savings = max(each.first_reads for each in choices) + max(each.last_writes for each in choices)
    return max(min(each.plain for each in choices), min(each.plain + each.sums for each in choices) - savings)


def accesses_of(operation: Operation, dims: Extents, core: CoreType, sides: list[Side]) -> Accesses:
    output, *inputs = operation.operands
    plain = math.prod(dims) * operation.ops_on(core) * core.op_energy_pj
    plain += sum(_passage_pj(operand, dims, core) for operand in operation.operands)
    # The innermost loop indexes some input, which therefore cannot stay in the PEs from one step to the next.
    if all(any(loop in operand.loops for operand in inputs) for loop in ALL_LOOPS if dims[loop] > 1):
        plain += min((_rereading_pj(operand, dims, core, sides) for operand in inputs), default=0.0)
    return Accesses(plain, *_sums_pj(output, dims, core, sides))


def _passage_pj(operand: ArrayOperand, dims: Extents, core: CoreType) -> float:
    """Each element passes through each memory on its way, at the least once."""
    near, far = _flows(operand)
    chain = [(core.memories[index], role) for index, role in chain_of(operand, core)]
    pj_per_bit = sum(memory.pj_per_bit(role, near) for memory, role in chain)
    pj_per_bit += sum(memory.pj_per_bit(role, far) for memory, role in chain[1:])
    return operand.elements(dims) * operand.least_bits * operand.passes * pj_per_bit


def _rereading_pj(operand: ArrayOperand, dims: Extents, core: CoreType, sides: list[Side]) -> float:
    """What it adds to read an input at every step. One read serves only those lanes that share memory and element."""
    memory, role = _innermost(operand, core)
    sharing = {loop for loop in ALL_LOOPS if loop not in operand.loops} | {window.tap for window in operand.windows}
    sharing |= {window.loop for window in operand.windows if dims[window.loop] > window.positions}
    reads = math.prod(dims) / most_lanes([side for side in sides if side.name in memory.shared_by], dims, sharing)
    return max(reads - operand.elements(dims), 0) * operand.least_bits * memory.pj_per_bit(role, "to_array")


def _sums_pj(output: ArrayOperand, dims: Extents, core: CoreType, sides: list[Side]) -> tuple[float, float, float]:
    """Every step writes its sums. It has read them too, unless instances of the memory share out the reduction."""
    memory, role = _innermost(output, core)
    within, across = ([side for side in sides if (side.name in memory.shared_by) == kind] for kind in (True, False))
    results = output.elements(dims)
    writes = math.prod(dims) / most_lanes(within, dims, [loop for loop in ALL_LOOPS if loop not in output.loops])
    wide_bits = max(output.bits, core.accumulator_bits) if output.grows else output.bits
    write_pj = memory.pj_per_bit(role, "from_array")
    read_pj = memory.pj_per_bit(role, "to_array") if most_lanes(across, dims, REDUCTION_LOOPS) == 1 else 0.0
    added = writes * wide_bits * (write_pj + read_pj) - results * output.bits * write_pj
    return added, results * wide_bits * read_pj, results * (wide_bits - output.bits) * write_pj


def _flows(operand: ArrayOperand) -> tuple[Flow, Flow]:
    return ("from_array", "drain") if operand.role == "outputs" else ("to_array", "fill")


def _innermost(operand: ArrayOperand, core: CoreType) -> tuple[MemoryLevel, Role]:
    index, role = chain_of(operand, core)[-1]
    return core.memories[index], role
