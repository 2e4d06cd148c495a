"""Measurements as CSV: a column for each key, with a unit in the title of a time or an energy."""

import re
from itertools import dropwhile
from pathlib import Path
from typing import Any

from stream_sim.formats.csv_file import Numbers, is_total, read_table
from stream_sim.formats.text_file import read_text
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.studies.calibrate.schema import MAX_ROWS, RowEntry
from stream_sim.support.errors import InputError, did_you_mean

_WITH_UNIT = re.compile(r"(?i)(time|energy)[\s_(\[/]+([fpnuµμm]?[sj])[)\]]?")
_NESTED = ("dims", "set")  # as in dims.tokens
_PLAIN = [key for key in RowEntry.model_fields if key not in (*_NESTED, "input_shapes", "transfers")]


def rows_of_csv(path: Path, label: str) -> list[YamlNode]:
    """Each with the keys that it would have in YAML."""
    separator, rows = read_table(read_text(path, label), label, _is_header)
    rows = list(dropwhile(lambda row: not _is_header(row[1]), rows))  # a title may stand above
    rows = [(line, cells) for line, cells in rows if not _is_total_row(cells, rows[0][1])]
    if not 2 <= len(rows) <= MAX_ROWS + 1:
        raise InputError(f'{label}: give a header such as "workload,mapping,time_us", and 1 to {MAX_ROWS:,} rows.')
    (first, header), *body = rows
    columns = {n: _column(title, f"{label}:{first}") for n, title in enumerate(header) if title[:1] not in ("", "#")}
    remarks = {n for n, title in enumerate(header) if title.startswith("#")}
    keys = [keys for keys, _ in columns.values()]
    if twice := next((each for each in keys if keys.count(each) > 1), None):
        raise InputError(f'{label}:{first}: two columns give "{".".join(twice)}". Keep one.')
    figures = [n for n, (keys, unit) in columns.items() if unit or keys == ("cycles",)]
    numbers = {n: Numbers((cells[n] for _, cells in body if n < len(cells)), separator) for n in figures}
    return [
        _row(
            {n: x for n, x in enumerate(cells) if x and n not in remarks},
            columns,
            numbers,
            separator,
            f"{label}:{line}",
        )
        for line, cells in body
    ]


def _is_header(cells: list[str]) -> bool:
    return "workload" in map(str.lower, cells)


def _is_total_row(cells: list[str], header: list[str]) -> bool:
    """By its workload, if it has one: any name will do for a row that was measured."""
    workload = dict(zip(map(str.lower, header), cells, strict=False)).get("workload")
    return any(map(is_total, [workload] if workload else cells))


def _column(title: str, where: str) -> tuple[tuple[str, ...], str]:
    """Its keys, and its unit."""
    key, _, inner = title.partition(".")
    if title.lower() in _PLAIN:
        return (title.lower(),), ""
    if key.lower() in _NESTED and inner:
        return (key.lower(), inner), ""
    if match := _WITH_UNIT.fullmatch(title):
        return (match[1].lower(),), match[2]
    known = [*_PLAIN, "time_us", "energy_uj", "dims.NAME", "set.PATH"]
    hint = did_you_mean(title, known, len(known))
    raise InputError(f'{where}: the column "{title}" is unknown. {hint} If it holds remarks, begin its title with #.')


def _row(
    cells: dict[int, str],
    columns: dict[int, tuple[tuple[str, ...], str]],
    numbers: dict[int, Numbers],
    separator: str,
    where: str,
) -> YamlNode:
    data: dict[str, Any] = {}
    for index, text in cells.items():
        if index not in columns:
            raise InputError(f"{where}: a cell has no title above it. Quote any cell with a {separator!r} in it.")
        (key, *inner), unit = columns[index]
        if index in numbers:
            text = f"{numbers[index].plain(text, where)} {unit}".strip()
        if inner:
            data.setdefault(key, {})[inner[0]] = text
        else:
            data[key] = text
    return YamlNode(data, where)
