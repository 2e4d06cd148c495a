import re
from functools import partial

import pytest

from stream_sim.support import units
from stream_sim.support.errors import InputError

bandwidth = partial(units.bits_per_cycle, clock_hz=500e6)
time = partial(units.cycles, clock_hz=300e6)
power = partial(units.pj_per_cycle, clock_hz=500e6)


@pytest.mark.parametrize(
    ("read", "text", "expected"),
    [
        (units.size_bits, "32 bit", 32),
        (units.size_bits, "4 Bytes", 32),
        (units.size_bits, "1 kB", 8000),
        (units.size_bits, "1 KB", 8000),
        (units.size_bits, "1 KiB", 8192),
        (units.size_bits, "1MB", 8_000_000),
        (units.size_bits, "1.5\N{NO-BREAK SPACE}MiB", 3 * 2**22),
        (units.size_bits, "1.2 MiB", 12 * 2**23 // 10),
        (units.size_bits, "2 Gb", 2 * 10**9),
        (units.size_bits, "2 kbit", 2000),
        (units.size_bits, "1e3 B", 8000),
        (units.size_bits, "1_024 B", 8192),
        (bandwidth, "64 bit/cycle", 64),
        (bandwidth, "8 B per cycle", 64),
        (bandwidth, "25.6 GB/s", 409.6),
        (bandwidth, "25.6 Gb/s", 51.2),
        (bandwidth, "1 Gbps", 2),
        (bandwidth, "1 GiB / s", 2**33 / 500e6),
        (units.energy_pj, "40 fJ", 0.04),
        (units.energy_pj, "0.002 nJ/MAC", 2),
        (units.energy_pj, "0 pJ", 0),
        (units.pj_per_bit, "16 pJ/B", 2),
        (units.pj_per_bit, "200 fJ/bit", 0.2),
        (time, "3 cycles", 3),
        (time, "10 ns", 3),
        (time, "11 ns", 4),
        (time, "1 µs", 300),
        (power, "5 mW", 10),
        (power, "5 pJ/cycle", 5),
        (units.frequency_hz, "1.2 GHz", 1.2e9),
        (units.frequency_hz, "200 mhz", 2e8),
        (units.area_mm2, "1.5 mm²", 1.5),
        (units.area_mm2, "250000 um^2", 0.25),
    ],
)
def test_reads(read, text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (units.size_bits, "1024", 'Write "1024 B" or "1024 bit"'),
        (units.size_bits, "1 mb", 'Write "MB" for bytes or "Mbit" for bits'),
        (units.size_bits, "1 kib", '"KiB" for bytes'),
        (units.size_bits, "1,024 B", "thousands separator"),
        (units.size_bits, "1 024 B", "thousands separator"),
        (units.size_bits, "1.024 B", "whole number"),
        (units.size_bits, "2² B", "not a number"),
        (units.size_bits, "64 K", "not a unit of size"),
        (units.size_bits, "0 B", "out of range"),
        (units.size_bits, "1e999 B", "out of range"),
        (units.size_bits, "nan B", "not a number"),
        (bandwidth, "64 bit", "not a unit of bandwidth"),
        (bandwidth, "1 gb/s", "ambiguous"),
        (bandwidth, "0 bit/cycle", "out of range"),
        (units.energy_pj, "-1 pJ", "out of range"),
        (units.energy_pj, "1 pJ/bit", "not a unit"),
        (units.pj_per_bit, "1 pJ", "not a unit"),
        (units.pj_per_bit, "0", "no unit"),
        (power, "5 MW", "not a unit"),
        (time, "inf ns", "not a number"),
        (units.frequency_hz, "0 GHz", "out of range"),
    ],
)
def test_refuses(read, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text)


def test_formats():
    bits = {0: "0 B", 4: "4 bit", 8000: "1000 B", 3 * 2**22: "1.5 MiB", 2**23 - 8: "1 MiB"}
    assert {value: units.format_bits(value) for value in bits} == bits
    energies = {0: "0 pJ", 0.04: "0.04 pJ", 999.9: "1 nJ", 123_456: "123 nJ", 1.871e9: "1.87 mJ"}
    assert {value: units.format_energy(value) for value in energies} == energies
