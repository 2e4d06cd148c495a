"""A core type at the bit widths of one layer."""

from dataclasses import replace
from functools import lru_cache

from stream_sim.model.hardware.accelerator import CoreType, MemoryLevel, Unrolling, Width
from stream_sim.model.hardware.macros import COLUMNS, macros_at
from stream_sim.model.loops import FX, FY, FZ, OperandBits

_INDEX_BITS = 32  # outside products, such operands are indices and counts, which any core must handle


def width_for(core: CoreType, bits: OperandBits) -> Width | None:
    """The entry that serves these operands, if any. A product needs its own pair; other layers, enough bits."""
    if bits.weights is not None:
        return next((width for width in core.widths if (width.activation_bits, width.weight_bits) == bits), None)
    widest = max((width.activation_bits for width in core.widths), default=0)
    needed = bits.activations if bits.activations < _INDEX_BITS else min(bits.activations, widest)
    wide_enough = [width for width in core.widths if width.activation_bits >= needed]
    return min(wide_enough, key=lambda w: (w.activation_bits, abs(w.weight_bits - w.activation_bits)), default=None)


def supports(core: CoreType, bits: OperandBits) -> bool:
    if core.macro:
        return bits.weights is not None and bits.weights <= dict(core.array)[COLUMNS] * core.macro.cell_bits
    return not core.widths or width_for(core, bits) is not None


def speed_at(core: CoreType, bits: OperandBits) -> float:
    """The operations that one PE does in a cycle of the chip."""
    seen = at_width(core, bits)
    return seen.pe_count / core.pe_count / seen.cycles_per_op * core.clock_ratio


@lru_cache(maxsize=1024)
def at_width(core: CoreType, bits: OperandBits) -> CoreType:
    """The core as the cost model sees it. A PE that is several times as fast is as many lanes, which share it out."""
    if core.macro and bits.weights:
        return macros_at(core, bits.activations, bits.weights)
    width = width_for(core, bits)
    if width is None:
        return core
    core = replace(core, op_energy_pj=width.op_energy_pj, widths=(), mode=width)
    if width.along is None:
        return core
    lanes = round(width.speed)
    memories = tuple(m if width.along in m.shared_by else _share_of(m, lanes) for m in core.memories)
    return replace(with_longer(core, width.along, lanes), memories=memories)


def with_longer(core: CoreType, dimension: str, factor: int) -> CoreType:
    return replace(
        core,
        array=tuple((name, factor * size if name == dimension else size) for name, size in core.array),
        dataflows=tuple(
            tuple(_spread(each, factor) if each.dimension == dimension else each for each in dataflow)
            for dataflow in core.dataflows
        ),
    )


def _spread(unrolling: Unrolling, factor: int) -> Unrolling:
    """Grows the largest fixed factor; that of a filter loop last, since filters do not grow with the array."""
    if not (factors := unrolling.factors):
        return unrolling
    at = max(range(len(factors)), key=lambda n: (unrolling.loops[n] not in (FZ, FY, FX), factors[n]))
    return replace(unrolling, factors=(*factors[:at], factor * factors[at], *factors[at + 1 :]))


def _share_of(memory: MemoryLevel, lanes: int) -> MemoryLevel:
    ports = tuple(
        replace(port, bits_per_cycle=port.bits_per_cycle / lanes, access_bits=-(-port.access_bits // lanes))
        for port in memory.ports
    )
    return replace(memory, size_bits=max(memory.size_bits // lanes, 1), ports=ports)
