"""A core that computes in its memory, as an array and its memories."""

import math
from dataclasses import replace

from stream_sim.model.hardware.accelerator import CoreType, Macro, MemoryLevel, Port, Unrolling, Width
from stream_sim.model.loops import FX, FY, FZ, C, G, K

CELLS = "cells"  # the memory
ROWS, COLUMNS, MACROS = DIMENSIONS = "rows", "columns", "macros"
_PARAMETER_ROWS = 8  # as much as a bias and a scale of 32 bits, beside each column of 8-bit weights
_SUMMED = (C, FZ, FY, FX)


def with_macros(core: CoreType) -> CoreType:
    """Adds the dataflows, and the cells as the outermost memory of weights, unless another memory holds those."""
    assert core.macro is not None
    macro, (rows, columns, count) = core.macro, (size for _, size in core.array)
    ways = [(G, K), (G, K, *_SUMMED)] if count > 1 else [(G,)]
    dataflows = tuple((Unrolling(ROWS, _SUMMED), Unrolling(COLUMNS, (K,)), Unrolling(MACROS, x)) for x in ways)
    core = replace(core, dataflows=dataflows, runs=("conv", "matmul") if core.runs is None else core.runs)
    if any("weights" in memory.holds for memory in core.memories):
        return core
    row_bits = columns * macro.cell_bits
    cells = _cells(macro, count * macro.depth * (rows + _PARAMETER_ROWS) * row_bits, DIMENSIONS, row_bits)
    return replace(core, memories=(cells, *core.memories))


def is_programmed_by_transfers(core: CoreType) -> bool:
    """Then only constants reach its cells."""
    return core.macro is not None and core.outermost("weights").name == CELLS


def programming_cycles(core: CoreType, bits: float) -> float:
    """Of the chip, for a transfer of weights. It is 0 where no transfer programs cells."""
    if not is_programmed_by_transfers(core):
        return 0
    return bits / core.outermost("weights").ports[0].bits_per_cycle / core.clock_ratio


def activations_and_cells(macro: Macro, activation_bits: int, weight_bits: int) -> tuple[int, int]:
    """That one multiplication takes."""
    return math.ceil(activation_bits / macro.input_bits), math.ceil(weight_bits / macro.cell_bits)


def macros_at(core: CoreType, activation_bits: int, weight_bits: int) -> CoreType:
    """The cells of one weight are a PE."""
    assert core.macro is not None
    macro, (rows, columns, count) = core.macro, (size for _, size in core.array)
    activations, cells = activations_and_cells(macro, activation_bits, weight_bits)
    op_pj, memories = activations * cells * macro.cell_pj, core.memories
    if not is_programmed_by_transfers(core):  # each PE waits while all the rows are written in turn
        memories = (_cells(macro, macro.depth * weight_bits, (), weight_bits / (rows * count)), *memories)
    return replace(
        core,
        array=((ROWS, rows), (COLUMNS, columns // cells), (MACROS, count)),
        op_energy_pj=op_pj,
        memories=memories,
        mode=Width(activation_bits, weight_bits, op_pj, 1 / (activations * macro.activation_cycles)),
    )


def _cells(macro: Macro, size_bits: int, shared_by: tuple[str, ...], bits_per_write: float) -> MemoryLevel:
    port = Port(bits_per_write / macro.row_write_cycles, (("weights", "fill"),))
    return MemoryLevel(CELLS, size_bits, ("weights",), shared_by, 0.0, macro.write_pj_per_bit, (port,))
