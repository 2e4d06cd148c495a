"""The traffic that a small chip adds: Hong and Kung's bound, with the constant of Smith and van de Geijn (2017).

Cut a schedule wherever 2 S more bits of a product's operands have come, on a chip of S bits. A piece then has at most
3 S bits to work on. By the Loomis-Whitney inequality it does at most sqrt(x y z) MACs with x, y and z elements of the
three operands, which is most with S bits of each. So M N K MACs need about 2 M N K / sqrt(S) elements.
"""

import math

import numpy as np

from stream_sim.engine.bounds.footprints import Footprint, elements_read
from stream_sim.engine.cost.operation import operation_of
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.hardware.memories import Memory
from stream_sim.model.hardware.widths import at_width
from stream_sim.model.loops import REDUCTION_LOOPS
from stream_sim.model.mapping.constraints import Constraints
from stream_sim.model.workload.network import Layer, Operand


def reloaded_bits(constraints: Constraints, memories: tuple[Memory, ...]) -> int:
    """That are read from off-chip beyond one read of each element, however layers are fused."""
    accelerator, total = constraints.accelerator, 0.0
    room_bits = sum(memory.capacity_bits or 0 for memory in memories if memory.kind != "offchip")
    room_bits += _inner_bits(accelerator)
    counted: set[str] = set()  # one load could serve two layers that read the same tensor
    for layer, rule in zip(constraints.workload.layers, constraints.rules, strict=True):
        names = [source.tensor.name for operand in layer.inputs[:2] for source in operand.sources]
        is_product = layer.kind in ("conv", "matmul") and not layer.mask
        if is_product and rule.cores and len(set(names) - counted) == len(names) > 1:
            cores = {accelerator.cores[core] for core in rule.cores}
            sum_bits = min(at_width(core, operation_of(layer).bits).accumulator_bits for core in cores)
            if (bits := _beyond_once(layer, sum_bits, room_bits)) > 0:
                counted.update(names)
                total += bits
    return int(total)


def _inner_bits(accelerator: Accelerator) -> int:
    """Of the cores' inner memories, and of a register for each operand in each PE."""
    return sum(
        sum(x.size_bits * core.instances(x) for x in core.memories if all(core.outermost(n) is not x for n in x.holds))
        + 3 * core.pe_count * max(core.accumulator_bits, 32)
        for core in accelerator.cores
    )


def _beyond_once(layer: Layer, sum_bits: int, room_bits: int) -> float:
    operands = (*layer.inputs[:2], layer.outputs[0])
    loops = [{loop for axis in operand.axes for loop, _ in axis.terms} for operand in operands]
    if any(size > 1 and sum(loop in own for own in loops) < 2 for loop, size in enumerate(layer.dims)):
        return 0.0
    macs, element_bits = float(math.prod(layer.dims)), float(sum_bits)
    once_bits = math.prod(layer.output.shape) * sum_bits  # a sum that starts from zero is not loaded
    for operand, own in zip(operands[:2], loops, strict=False):
        real_share, uses = _windows(layer, operand, own)
        macs, element_bits = macs * real_share, element_bits * min(s.tensor.stored_bits for s in operand.sources) / uses
        once_bits += sum(s.tensor.size_bits for s in operand.sources)
    return 2 * macs * math.sqrt(element_bits / room_bits) - 2 * room_bits - once_bits


def _windows(layer: Layer, operand: Operand, loops: set[int]) -> tuple[float, int]:
    """The share of points that read no padding, and the most of those along its own loops that read one element."""
    dims, source = layer.dims, operand.sources[0]
    read = Footprint(dims, (operand.axes, *source.view))
    is_plain = all((axis.divisor, axis.span) == (1, 1) for axes in read.maps[:1] for axis in axes)
    if not is_plain or len(operand.sources) > 1 or any(axis.span > 1 for axes in source.view for axis in axes):
        return 0.0, 1
    if elements_read(source.tensor.shape, [read]) == math.prod(dims[loop] for loop in loops):
        return 1.0, 1
    terms = [term for axis in operand.axes for term in axis.terms]
    if source.view or len(terms) > len(loops) or not loops.intersection(REDUCTION_LOOPS):
        return 0.0, 1
    share, uses = 1.0, 1
    for axis in operand.axes:
        positions = np.array(axis.offset)
        for loop, step in axis.terms:
            positions = np.add.outer(positions, step * np.arange(dims[loop]))
        real = positions[(positions >= 0) & (positions < axis.size)]
        share, uses = share * real.size / positions.size, uses * int(np.bincount(real).max(initial=1))
    return share, uses
