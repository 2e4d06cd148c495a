"""Reads quantities such as "1 MiB" into bits, cycles, pJ, Hz and mm², and formats them for display.

k, K, M, G and T are powers of 1000; Ki, Mi, Gi and Ti are powers of 1024. B is a byte, b is a bit.
Arithmetic is exact until the end, so that "10 ns" at 300 MHz is 3 cycles and not 4.
"""

import math
import re
import unicodedata
from collections.abc import Callable
from fractions import Fraction

from stream_sim.support.errors import InputError

# Far above any real chip, and low enough that sums over cores and transfers stay within int64.
MAX_BITS = 2**43
MAX_CYCLES = 10**9
_MAX_PJ = 10**9

_QUANTITY = re.compile(r"([+-]?(?:\d{1,30}(?:_\d{3}){0,9}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][+-]?\d{1,3})?)(.*)")
_DATA = re.compile(r"([kmgt]i?)?(bits?|bytes?|b)", re.IGNORECASE)
_OPS = re.compile(r"([kmgt]?)(op|flop|mac)(s?)(?:/(.+))?", re.IGNORECASE | re.ASCII)
_CYCLE = ("cycle", "cycles", "cc", "clk")
_SMALL = {prefix: Fraction(1, 1000**power) for power, prefix in enumerate(("", "m", "u", "n", "p", "f"))}
_HZ = {"hz": 1, "khz": 10**3, "mhz": 10**6, "ghz": 10**9}
_MM2 = {"cm2": Fraction(100), "mm2": Fraction(1), "um2": Fraction(1, 10**6)}

Scale = Fraction | int | None
"""What a unit is worth in ours, or None if it is not a unit of that kind."""


def size_bits(text: str) -> int:
    """A size such as "1.2 MiB" is rounded down to whole bits."""
    bits = _read(text, _bits, "size", ("B", "bit"))
    _check_range(text, bits, 1, MAX_BITS, "1 bit and 1 TiB")
    if bits < 1000 and bits.denominator != 1:
        raise InputError(f'"{text}" is {float(bits):g} bits. Give a whole number of bits.')
    return math.floor(bits)


def is_easily_misread(size: str) -> bool:
    """Whether a valid size is in a unit that people use in two senses, such as KB, MB or Mb."""
    return re.search(r"(K|[MmGgTt])B\s*$|[KMGT]i?b\s*$", size) is not None


def bits_per_cycle(text: str, clock_hz: float) -> float:
    def scale(unit: str) -> Scale:
        data, _, time = re.sub(r"(?<=[bB])ps$", "/s", unit).partition("/")
        bits, period = _bits(data), _cycles(time, clock_hz)
        return bits / Fraction(period) if bits and period else None

    rate = _read(text, scale, "bandwidth", ("bit/cycle", "B/cycle", "GB/s"))
    _check_range(text, rate, Fraction(1, 1000), 10**9, "0.001 and 1e9 bit/cycle")
    return float(rate)


def ops_per_cycle(text: str, clock_hz: float) -> float:
    """A throughput such as "20 GOP/s", "1 TOPS" or "8 op/cycle". A multiply-accumulate is two operations."""

    def scale(unit: str) -> Scale:
        match = _OPS.fullmatch(unit)
        if not match:
            return None
        prefix, base, plural = (part.lower() for part in match.groups()[:3])
        period = _cycles(match[4] or ("s" if plural and base != "mac" else ""), clock_hz)  # "GMACs" is a count
        ops = 1000 ** ("kmgt".index(prefix) + 1 if prefix else 0) * (2 if base == "mac" else 1)
        return ops / Fraction(period) if period else None

    rate = _read(text, scale, "throughput", ("GOP/s", "op/cycle"))
    _check_range(text, rate, Fraction(1, 10**4), 10**9, "0.0001 and 1e9 op/cycle")
    return float(rate)


def energy_pj(text: str) -> float:
    """The energy of one operation."""

    def scale(unit: str) -> Scale:
        return _pj(re.sub(r"(?i)/(op|mac)$", "", unit))

    return _checked_pj(text, _read(text, scale, "energy per operation", ("pJ", "fJ")))


def pj_per_bit(text: str) -> float:
    def scale(unit: str) -> Scale:
        energy, _, data = unit.partition("/")
        pj, bits = _pj(energy), _bits(data)
        return Fraction(pj) / bits if pj and bits else None

    return _checked_pj(text, _read(text, scale, "energy per bit", ("pJ/bit", "pJ/B")))


def pj_per_cycle(text: str, clock_hz: float) -> float:
    """A power."""

    def scale(unit: str) -> Scale:
        if watts := _prefixed(unit, "w"):
            return watts * 10**12 / Fraction(clock_hz)
        energy, _, time = unit.partition("/")
        return _pj(energy) if time.lower() in _CYCLE else None

    return _checked_pj(text, _read(text, scale, "power", ("mW", "pJ/cycle")))


def cycles(text: str, clock_hz: float) -> int:
    """A time, rounded up to whole cycles."""
    time = _read(text, lambda unit: _cycles(unit, clock_hz), "time", ("cycles", "ns"))
    _check_range(text, time, 0, MAX_CYCLES, "0 and 1e9 cycles")
    return math.ceil(time)


def duration_cycles(text: str, clock_hz: float) -> float:
    """The time of a whole run, not rounded."""
    return float(_read(text, lambda unit: _cycles(unit, clock_hz), "time", ("cycles", "ms")))


def total_energy_pj(text: str) -> float:
    return float(_read(text, _pj, "energy", ("mJ", "pJ")))


def frequency_hz(text: str) -> float:
    hz = _read(text, lambda unit: _HZ.get(unit.lower()), "frequency", ("MHz", "GHz"))
    _check_range(text, hz, 10**3, 10**12, "1 kHz and 1000 GHz")
    return float(hz)


def rate_hz(text: str) -> float:
    """Of frames or inferences."""
    scales = _HZ | dict.fromkeys(("fps", "/s", "frames/s", "inferences/s"), 1)
    hz = _read(text, lambda unit: scales.get(unit.lower()), "rate", ("Hz", "fps"))
    _check_range(text, hz, Fraction(1, 1000), 10**9, "0.001 Hz and 1 GHz")
    return float(hz)


def volts(text: str) -> float:
    voltage = _read(text, lambda unit: _prefixed(unit, "v"), "voltage", ("V", "mV"))
    _check_range(text, voltage, Fraction(1, 100), 100, "10 mV and 100 V")
    return float(voltage)


def power_mw(text: str) -> float:
    return float(_read(text, lambda unit: _prefixed(unit, "w"), "power", ("mW", "W")) * 1000)


def area_mm2(text: str) -> float:
    mm2 = _read(text, lambda unit: _MM2.get(unit.lower().replace("^", "")), "area", ("mm2", "um2"))
    _check_range(text, mm2, Fraction(1, 10**6), 10**6, "1 um2 and 1e6 mm2")
    return float(mm2)


def format_bits(bits: float) -> str:
    """Such as "1.5 MiB". Less than a byte is given in bits."""
    if 0 < abs(bits) < 8:
        return f"{bits:g} bit"
    return _format(bits / 8, 1024, ("B", "KiB", "MiB", "GiB", "TiB"))


def format_energy(pj: float) -> str:
    """Such as "1.87 mJ"."""
    return _format(pj, 1000, ("pJ", "nJ", "µJ", "mJ", "J"))


def format_power(mw: float) -> str:
    """Such as "43.1 mW"."""
    return _format(1000 * mw, 1000, ("µW", "mW", "W", "kW"))


def _format(value: float, step: int, units: tuple[str, ...]) -> str:
    power = 0
    while abs(value) >= step - 0.5 and power + 1 < len(units):
        value, power = value / step, power + 1
    digits = f"{value + 1e-9:.0f}" if abs(value) >= 100 else f"{value:.3g}"  # a half rounds up, as on the pages
    return f"{digits} {units[power]}"


def _read(text: str, scale_of: Callable[[str], Scale], kind: str, usual: tuple[str, ...]) -> Fraction:
    # NFKC turns no-break spaces into spaces, "²" into "2", and the micro sign into a Greek mu.
    plain = " ".join(unicodedata.normalize("NFKC", text).replace("\N{GREEK SMALL LETTER MU}", "u").split())
    if re.search(r"\d[,' ]\d", plain):
        raise InputError(f'"{text}" is ambiguous. Write no thousands separator, and a point for decimals.')
    match = _QUANTITY.fullmatch(plain)
    if not match or re.match(r"\d", match[2]) or re.search(r"\d[⁰¹²³⁴-⁹]", text):
        raise InputError(f'"{text}" is not a number with a unit, such as "8 {usual[0]}".')
    number, unit = match[1], re.sub("(?i) per ", "/", match[2]).replace(" ", "")
    if not unit:
        cures = " or ".join(f'"{number} {example}"' for example in usual)
        raise InputError(f'"{text}" has no unit. Write {cures}.')
    scale = scale_of(unit)
    if scale is None:
        raise InputError(f'"{unit}" is not a unit of {kind}. Use one such as {" or ".join(usual)}.')
    return Fraction(number) * scale


def _check_range(text: str, value: Fraction, least: Fraction | int, most: int, limits: str) -> None:
    if not least <= value <= most:
        raise InputError(f'"{text}" is out of range. It must lie between {limits}.')


def _checked_pj(text: str, pj: Fraction) -> float:
    _check_range(text, pj, 0, _MAX_PJ, "0 and 1 mJ for each bit, operation or cycle")
    return float(pj)


def _bits(unit: str) -> Scale:
    match = _DATA.fullmatch(unit)
    if not match or not unit.isascii():
        return None
    prefix, base = match[1] or "", match[2]
    if base == "b" and prefix.islower():  # typed without the shift key, so the "b" tells nothing
        proper = prefix.capitalize() if prefix != "k" else prefix
        raise InputError(f'"{unit}" is ambiguous. Write "{proper}B" for bytes or "{proper}bit" for bits.')
    power = "kmgt".index(prefix[0].lower()) + 1 if prefix else 0
    is_byte = base == "B" or base.lower().startswith("byte")
    return (1024 if len(prefix) == 2 else 1000) ** power * (8 if is_byte else 1)


def _prefixed(unit: str, base: str) -> Scale:
    """Letter case is free, but for "M": that is mega, and never a way to write milli."""
    if not unit.lower().endswith(base) or unit.startswith("M"):
        return None
    return _SMALL.get(unit.lower().removesuffix(base))


def _pj(unit: str) -> Scale:
    joules = _prefixed(unit, "j")
    return joules and joules * 10**12


def _cycles(unit: str, clock_hz: float) -> Scale:
    if unit.lower() in _CYCLE:
        return 1
    seconds = _prefixed(unit, "s") or _prefixed(unit, "sec")
    return seconds and seconds * Fraction(clock_hz)
