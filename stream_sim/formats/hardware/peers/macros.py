"""An in-memory array of ZigZag or Stream as our macro.

Their files give no energies. Those follow from counts of gates at 28 nm, as in Sun, Houshmand and Verhelst, "Analog or
Digital In-memory Computing? Benchmarking through Quantitative Modeling" (ICCAD 2023), with ZigZag 3.8's constants.
"""

import math
from dataclasses import replace

from stream_sim.formats.hardware.peers.notes import Notes
from stream_sim.formats.hardware.peers.schema import ArrayEntry
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.hardware.accelerator import CoreType, Macro
from stream_sim.model.hardware.macros import CELLS, COLUMNS, DIMENSIONS, MACROS, ROWS, with_macros

_PJ_PER_FF = 0.9**2 / 1000  # at 0.9 V
_NAND_PJ = 0.7 * _PJ_PER_FF
_PRODUCT_PJ, _BITLINE_PJ, _ADDER_PJ, _FLIP_FLOP_PJ = (gates * _NAND_PJ for gates in (0.5, 0.5, 6, 3))  # of one bit
_NAND_NS = 0.0478
_SUM_NS, _FIRST_CARRY_NS, _CARRY_NS = (gates * _NAND_NS for gates in (4.8, 4.4, 2))  # through a full adder


def as_macros(core: CoreType, entry: ArrayEntry, root: YamlNode, notes: Notes) -> CoreType:
    """By their names, the first dimension is the columns and the second the rows. The first memory is the cells."""
    sizes, (cells, *others) = dict(core.array), core.memories
    if len(sizes) < 2:
        raise root["operational_array"]["dimensions"].error("a macro has columns and rows. Give both.")
    columns, rows, *banks = sorted(sizes)
    assert entry.input_precision is not None and entry.bit_serial_precision is not None
    input_bits, weight_bits = entry.input_precision
    if entry.bit_serial_precision > input_bits:
        raise root["operational_array"]["bit_serial_precision"].error(
            f"a slice cannot be wider than an input. Give at most {input_bits}."
        )
    if cells.holds != ("weights",) or cells.shared_by or cells.size_bits < weight_bits:
        raise root["memories"][cells.name].error(
            "the first memory is the cells of one weight. Give it the operand I2 alone, its size, and no dimensions."
        )
    names = {columns: COLUMNS, rows: ROWS} | dict.fromkeys(banks, MACROS)
    memories = []
    for memory in others:
        if 0 < len(set(banks) & set(memory.shared_by)) < len(banks) or memory.name == CELLS:
            raise root["memories"][memory.name].error(
                f'let it serve all of {", ".join(banks)} or none, and call only the first memory "{CELLS}".'
            )
        served = {names[dimension] for dimension in memory.shared_by} | (set() if banks else {MACROS})
        memories.append(replace(memory, shared_by=tuple(name for name in DIMENSIONS if name in served)))
    macro = _macro(entry, sizes[rows], sizes[columns], cells.size_bits // weight_bits, cells.write_pj_per_bit)
    notes.add("The macro's energies are those of ZigZag's model at 28 nm, on: {}.", core.name)
    notes.add("A macro is the exception on bit widths: its time and energy follow them, on: {}.", core.name)
    notes.add("A row of cells is written in one cycle, whatever their ports, on: {}.", core.name)
    if cells.read_pj_per_bit or macro.depth > 1:
        notes.add(
            "Reading the cells, and choosing among the weights that they store, takes no energy on: {}.", core.name
        )
    notes.ignore(["a digital macro's adc_resolution"] * bool(entry.imc_type == "digital" and entry.adc_resolution))
    array = zip(DIMENSIONS, (sizes[rows], sizes[columns], math.prod(sizes[bank] for bank in banks)), strict=True)
    return with_macros(replace(core, array=tuple(array), op_energy_pj=0.0, memories=tuple(memories), macro=macro))


def _macro(entry: ArrayEntry, rows: int, columns: int, depth: int, write_pj_per_bit: float) -> Macro:
    """A weight's cells count as one, with all their converters."""
    assert entry.input_precision is not None and entry.bit_serial_precision is not None
    (input_bits, weight_bits), slice_bits = entry.input_precision, entry.bit_serial_precision
    terms, term_bits, sum_bits = _sums(entry, rows)
    shifted_adders = (terms > 1) * (term_bits * (terms - 1) + terms * (math.log2(terms) - 0.5))
    column_pj = shifted_adders * _ADDER_PJ + (slice_bits < input_bits) * sum_bits * (_ADDER_PJ + _FLIP_FLOP_PJ)
    if entry.imc_type == "analog":
        adc_pj = weight_bits * (100 * entry.adc_resolution + 0.001 * 4**entry.adc_resolution) * _PJ_PER_FF
        dac_pj = (slice_bits > 1) * 50 * slice_bits * _PJ_PER_FF
        adc: tuple[int | None, int, float] = 1, 0, adc_pj
        energies = 0.0, dac_pj + columns * weight_bits * _PRODUCT_PJ, column_pj + rows * weight_bits * _BITLINE_PJ, 0.0
    else:  # a tree has an adder's bits for each row in use, but for the first
        column_pj -= slice_bits * (weight_bits + math.log2(rows) + 1) * _ADDER_PJ
        tree_pj = slice_bits * (weight_bits + 1) * _ADDER_PJ + min(column_pj, 0) / rows  # no energy is negative
        adc = None, 0, 0.0
        energies = tree_pj, 0.0, max(column_pj, 0), slice_bits * weight_bits * rows * columns * _PRODUCT_PJ
    return Macro(weight_bits, slice_bits, 1, *adc, *energies, depth, 1, write_pj_per_bit)


def _sums(entry: ArrayEntry, rows: int) -> tuple[int, float, float]:
    """A column shifts and adds so many terms of so many bits, into an accumulator of so many."""
    assert entry.input_precision is not None and entry.bit_serial_precision is not None
    input_bits, weight_bits = entry.input_precision
    if entry.imc_type == "analog":
        return weight_bits, entry.adc_resolution, input_bits + weight_bits + entry.adc_resolution
    return entry.bit_serial_precision, weight_bits + math.log2(rows), input_bits + weight_bits + math.log2(rows)


def macro_clock_hz(entry: ArrayEntry) -> float:
    """A cycle is the path through a product, a converter or a tree, the shifted sum and the accumulator."""

    def adders_ns(levels: float, carried_bits: float) -> float:
        return (levels - 1) * _SUM_NS + _FIRST_CARRY_NS + (carried_bits - 1) * _CARRY_NS

    assert entry.input_precision is not None and entry.bit_serial_precision is not None
    rows = entry.sizes[entry.dimensions.index(sorted(entry.dimensions)[1])]
    terms, term_bits, sum_bits = _sums(entry, rows)
    is_analog = entry.imc_type == "analog"
    path_ns = entry.adc_resolution * (0.00653 * rows + 0.64) if is_analog else adders_ns(math.log2(rows), term_bits - 1)
    path_ns += _NAND_NS + (terms > 1) * adders_ns(math.log2(terms), terms)
    if entry.bit_serial_precision < entry.input_precision[0]:
        path_ns += adders_ns(1, sum_bits - term_bits - (terms > 1) * terms)
    return round(1e9 / path_ns)
