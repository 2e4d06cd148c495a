"""Reads measured layer times: a CSV file, or an ONNX Runtime profile."""

import csv
import io
import json
import math
import re
import statistics
from pathlib import Path
from typing import NamedTuple

from stream_sim.report.profiles import read_profile
from stream_sim.support.errors import InputError

MAX_MEASURED_BYTES = 2**28
MAX_TIME = 1e18  # in any unit, so that sums stay finite

_US_PER_UNIT = {"ns": 1e-3, "us": 1.0, "μs": 1.0, "ms": 1e3, "s": 1e6}
_NAME = re.compile(r"(layer|node|operator)([ _]?name)?|name")
_TIME = re.compile(r"(?:.*[\s_(\[/])?(ns|us|μs|ms|s|cycles)[)\]]?")


class Measurements(NamedTuple):
    file: str
    times_us: dict[str, float]  # by the file's own names
    notes: list[str]
    numbered: frozenset[str] = frozenset()  # the names that ONNX Runtime may have made up, for nodes without one


def read_measurements(path: Path, clock_hz: float) -> Measurements:
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_MEASURED_BYTES + 1)
        if len(raw) > MAX_MEASURED_BYTES:
            raise InputError(f"{path}: this is larger than {MAX_MEASURED_BYTES >> 20} MiB. Measure fewer runs.")
        text = raw.decode(json.detect_encoding(raw))  # a spreadsheet's "Unicode text" is UTF-16
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Give the path of the measured times.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as CSV in UTF-8.") from None
    is_profile = path.suffix.lower() == ".json"
    numbered: frozenset[str] = frozenset()
    if is_profile:
        samples, notes, numbered = read_profile(path, text, MAX_TIME)
    else:
        rows, notes = _table(path, text, clock_hz)
        samples = [(name, "", time_us) for name, time_us in rows]
    runs: dict[tuple[str, str], list[float]] = {}
    for name, node, time_us in samples:
        runs.setdefault((name, node), []).append(time_us)
    if (most := max(map(len, runs.values()))) > 1:
        notes.append(f"A name is there up to {most:,} times. Those count as repeated runs, and their median is taken.")
    times_us: dict[str, float] = {}
    for (name, _), each in runs.items():  # one node's own name may be the one that is made up for another
        times_us[name] = times_us.get(name, 0) + statistics.median(each)
    return Measurements(path.name, times_us, notes, numbered)


def _table(path: Path, text: str, clock_hz: float) -> tuple[list[tuple[str, float]], list[str]]:
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
        try:
            rows = [(f"{path}:{reader.line_num}", [cell.strip() for cell in row]) for row in reader]
        except csv.Error as error:
            raise InputError(f"{path}:{reader.line_num}: this is not CSV ({error}). Save it as CSV.") from None
        for number, (where, header) in enumerate(rows):
            if columns := _columns(where, header):
                name, time, unit = columns
                scale = 1e6 / clock_hz if unit == "cycles" else _US_PER_UNIT[unit]
                body = [(where, row) for where, row in rows[number + 1 :] if any(row) and row != header]
                if not body:
                    raise InputError(f"{where}: no row follows the header. Add one for each layer.")
                width = max(index for index, title in enumerate(header, 1) if title)  # none hides the 024 of 1,024
                samples = [_sample(where, row, width, name, time, delimiter) for where, row in body]
                notes = [f"Cycles are taken to be those of the simulated clock, {clock_hz / 1e6:g} MHz."]
                return [(name, scale * time) for name, time in samples], notes * (unit == "cycles")
    raise InputError(
        f"{path}: no header names a layer and a time with its unit. "
        'Begin with "layer,time_us", or use ns, ms, s or cycles.'
    )


def _columns(where: str, header: list[str]) -> tuple[int, int, str] | None:
    """Those of the name and of the time, and its unit; if this is the header."""
    titles = [title.casefold() for title in header]
    names = [index for index, title in enumerate(titles) if _NAME.fullmatch(title)]
    units = {
        i: m[1]
        for i, title in enumerate(titles)
        if (m := _TIME.fullmatch(title)) and not title.endswith(("/s", "/s)", "/s]"))
    }
    if not names or not units:
        return None
    for found, what in ((names, "name"), (list(units), "time")):
        if len(found) > 1:
            listed = " and ".join(f'"{header[index]}"' for index in found)
            raise InputError(f"{where}: {listed} could each be the {what}. Keep one, and rename or remove the rest.")
    return names[0], *units.popitem()


def _sample(where: str, row: list[str], width: int, name: int, time: int, delimiter: str) -> tuple[str, float]:
    if any(row[width:]):
        raise InputError(
            f"{where}: this row has more cells than the header. Quote any cell with a {delimiter!r} in it."
        )
    if len(row) <= max(name, time) or not row[name] or not row[time]:
        raise InputError(f"{where}: this row lacks a name or a time. Complete it, or remove it.")
    text = row[time]
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}" if delimiter != ";" else r"[1-9]\d{0,2}[,.]\d{3}", text):
        raise InputError(f'{where}: "{text}" may have a decimal mark or a thousands mark. Drop it, or add a last 0.')
    try:
        value = float(text.replace(",", ".") if "." not in text else text)
    except ValueError:
        value = math.nan
    if not 0 <= value <= MAX_TIME:
        raise InputError(
            f'{where}: "{text}" is not a time. Write a number such as 1234.5, with its unit in the header.'
        )
    return row[name], value
