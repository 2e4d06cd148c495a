"""In-memory arrays in the format of ZigZag. Clocks and energies are those that ZigZag 3.8.5 gives for these macros."""

import math
import re
from dataclasses import replace

import pytest
from peer_files import DRAM, core, memory, port

import stream_sim
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.hardware.writer import hardware_text
from stream_sim.support.errors import InputError

# The type, the bits of a slice, of an input and a weight, and of an ADC; columns, rows and macros; ns and pJ a cycle.
MACROS = [
    ("analog", 2, [8, 8], 6, [16, 64], 8.61324, 77.63258),
    ("analog", 1, [4, 4], 4, [8, 32, 2], 4.66732, 23.87004),
    ("analog", 4, [4, 2], 5, [32, 16], 4.07612, 29.79888),
    ("digital", 1, [8, 8], 0, [16, 64], 3.43204, 34.65504),
    ("digital", 2, [8, 4], 0, [8, 32, 2], 2.83932, 19.42315),
    ("digital", 4, [4, 8], 0, [32, 16], 2.629, 66.26189),
]


def zigzag_file(kind="analog", slice_bits=2, bits=(8, 8), adc_bits=6, sizes=(16, 64), **cell_keys):
    dimensions = ["D1", "D2", "D3"][: len(sizes)]
    cells = memory(bits[1], port("read_write", bits[1], ["I2, fh", "I2, tl"]), operands=["I2"], served_dimensions=[])
    flows = ["I1, fh", "I1, tl", "O, fh", "O, fl", "O, th", "O, tl"]
    sram = memory(2**20, port("read_write", 4096, flows, least=8), operands=["I1", "O"], served_dimensions=dimensions)
    memories = {"weights": cells | {"r_cost": 0} | cell_keys, "sram": sram}
    array = {"is_imc": True, "imc_type": kind, "bit_serial_precision": slice_bits, "input_precision": list(bits)}
    array |= {"adc_resolution": adc_bits, "dimensions": dimensions, "sizes": list(sizes)}
    return core(memories | {"dram": DRAM | {"served_dimensions": dimensions}}) | {"operational_array": array}


@pytest.mark.parametrize("macro", MACROS)
def test_a_full_macro_has_zigzags_clock_and_energy(macro):
    *keys, cycle_ns, cycle_pj = macro
    _, slice_bits, (input_bits, weight_bits), _, (columns, rows, *count) = keys
    layer = {"op": "matmul", "input": [10, rows], "columns": columns * math.prod(count)}
    mapping = {"layers": [{"match": "*", "tile": "whole"}]}
    bits = {"activation_bits": input_bits, "weight_bits": weight_bits}
    result = stream_sim.evaluate({"layers": [layer]}, zigzag_file(*keys), mapping, **bits)
    cycles = 10 * input_bits // slice_bits
    assert 1e9 / result.accelerator.clock_hz == pytest.approx(cycle_ns)
    assert result.schedule.tiles["ideal_cycles"].sum() == cycles
    assert result.energy_breakdown["operations"] == pytest.approx(cycles * cycle_pj, rel=1e-5)


@pytest.mark.parametrize("macro", MACROS)
def test_a_converted_macro_reads_back_equal(macro, file):
    chip = read_hardware(zigzag_file(*macro[:-2]))
    again = read_hardware(file("ours.yaml", hardware_text(chip)))
    assert replace(again, assumptions=()) == replace(chip, assumptions=())


def test_larger_cells_store_several_weights():
    chip = read_hardware(zigzag_file(size=32))
    assert chip.cores[0].macro.depth == 4
    assert "takes no energy on: pe." in " ".join(chip.assumptions)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"slice_bits": 16}, "bit_serial_precision: a slice cannot be wider than an input"),
        ({"size": 4}, "memories.weights: the first memory is the cells of one weight"),
        ({"served_dimensions": ["D1"]}, "memories.weights: the first memory is the cells of one weight"),
        ({"sizes": [16]}, "dimensions: a macro has columns and rows"),
    ],
)
def test_what_is_no_macro_is_refused(keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_hardware(zigzag_file(**keys))
