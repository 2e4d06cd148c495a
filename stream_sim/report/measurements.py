"""Reads measured layer times: a CSV file, or an ONNX Runtime profile."""

import math
import re
import statistics
from pathlib import Path
from typing import NamedTuple

from stream_sim.formats.csv_file import Numbers, is_total, read_table
from stream_sim.formats.text_file import read_text
from stream_sim.report.profiles import read_profile
from stream_sim.support.errors import InputError

MAX_MEASURED_BYTES = 2**28
MAX_TIME = 1e18  # in any unit, so that sums stay finite

_US_PER_UNIT = {"ns": 1e-3, "us": 1.0, "μs": 1.0, "ms": 1e3, "s": 1e6}
_NAME = re.compile(r"(layer|node|operator)([ _]?name)?|name")
_TIME = re.compile(r"(?:.*[\s_(\[/])?(ns|us|μs|ms|s|cycles)[)\]]?")


class LayerTimes(NamedTuple):
    file: str
    times_us: dict[str, float]  # by the file's own names
    notes: list[str]
    numbered: frozenset[str] = frozenset()  # the names that ONNX Runtime may have made up, for nodes without one


def read_measurements(path: Path, clock_hz: float) -> LayerTimes:
    text = read_text(path, str(path), MAX_MEASURED_BYTES)
    numbered: frozenset[str] = frozenset()
    if path.suffix.lower() == ".json":
        samples, notes, numbered = read_profile(path, text, MAX_TIME)
    else:
        rows, notes = _table(path, text, clock_hz)
        samples = [(name, "", time_us) for name, time_us in rows]
    runs: dict[tuple[str, str], list[float]] = {}
    for name, node, time_us in samples:
        runs.setdefault((name, node), []).append(time_us)
    if (most := max((len(each) for (name, _), each in runs.items() if not is_total(name)), default=0)) > 1:
        notes.append(f"A name is there up to {most:,} times. Those count as repeated runs, and their median is taken.")
    times_us: dict[str, float] = {}
    for (name, _), each in runs.items():  # one node's own name may be the one that is made up for another
        times_us[name] = times_us.get(name, 0) + statistics.median(each)
    return LayerTimes(path.name, times_us, notes, numbered)


def _table(path: Path, text: str, clock_hz: float) -> tuple[list[tuple[str, float]], list[str]]:
    separator, rows = read_table(text, str(path), _is_header)
    first = next((n for n, (_, cells) in enumerate(rows) if _is_header(cells)), None)
    if first is None:
        raise InputError(
            f"{path}: no header names a layer and a time with its unit. "
            'Begin with "layer,time_us", or use ns, ms, s or cycles.'
        )
    (line, header), *body = rows[first:]
    names, units = _columns(header)
    for found, what in ((names, "name"), (list(units), "time")):
        if len(found) > 1:
            listed = " and ".join(f'"{header[index]}"' for index in found)
            raise InputError(
                f"{path}:{line}: {listed} could each be the {what}. Keep one, and rename or remove the rest."
            )
    time, unit = units.popitem()
    width = max(index for index, title in enumerate(header, 1) if title)  # none hides the 024 of 1,024
    cells = [
        (f"{path}:{n}", *_cells(f"{path}:{n}", row, width, names[0], time, separator))
        for n, row in body
        if row != header
    ]
    numbers = Numbers((text for *_, text in cells), separator)
    samples = [(name, _time(where, text, numbers)) for where, name, text in cells]
    if not samples:
        raise InputError(f"{path}:{line}: no row follows the header. Add one for each layer.")
    scale = 1e6 / clock_hz if unit == "cycles" else _US_PER_UNIT[unit]
    notes = [f"Cycles are taken to be those of the simulated clock, {clock_hz / 1e6:g} MHz."]
    return [(name, scale * time) for name, time in samples], notes * (unit == "cycles")


def _is_header(cells: list[str]) -> bool:
    return all(_columns(cells))


def _columns(header: list[str]) -> tuple[list[int], dict[int, str]]:
    """Those that may hold the name, and those that may hold the time, with its unit."""
    titles = {n: title.casefold() for n, title in enumerate(header) if not re.search(r"/[sS][)\]]?$", title)}  # no rate
    names = [n for n, title in titles.items() if _NAME.fullmatch(title)]
    return names, {n: match[1] for n, title in titles.items() if (match := _TIME.fullmatch(title))}


def _cells(where: str, row: list[str], width: int, name: int, time: int, separator: str) -> tuple[str, str]:
    if any(row[width:]):
        raise InputError(
            f"{where}: this row has more cells than the header. Quote any cell with a {separator!r} in it."
        )
    if len(row) <= max(name, time) or not row[name] or not row[time]:
        raise InputError(f"{where}: this row lacks a name or a time. Complete it, or remove it.")
    return row[name], row[time]


def _time(where: str, text: str, numbers: Numbers) -> float:
    plain = numbers.plain(text, where)
    try:
        value = float(plain)
    except ValueError:
        value = math.nan
    if not 0 <= value <= MAX_TIME:
        raise InputError(
            f'{where}: "{text}" is not a time. Write a number such as 1234.5, with its unit in the header.'
        )
    return value
