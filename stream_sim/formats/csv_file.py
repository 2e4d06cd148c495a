"""The one place that reads CSV."""

import csv
import io
import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from stream_sim.support.errors import InputError

_EITHER = re.compile(r"\+?[1-9]\d{0,2}[,.]\d{3}")
_GROUPED = re.compile(r"\+?[1-9]\d{0,2}([,.' \u202f\u2019])\d{3}(?:\1\d{3})*(?:(?!\1)([,.])\d+)?")
_TOTAL = re.compile(r"((grand |sub[ -]?)?totals?|sum)( ?\(.*\))? ?:?", re.IGNORECASE)


class Table(NamedTuple):
    separator: str
    rows: list[tuple[int, list[str]]]  # the line and the cells of each that is not empty


def read_table(text: str, label: str, is_telling: Callable[[list[str]], object]) -> Table:
    """Split at the first separator that gives a telling row, such as a known header, or else at commas."""
    tables = (_split(text, separator, label) for separator in ",;\t|")
    return next((t for t in tables if any(is_telling(cells) for _, cells in t.rows)), None) or _split(text, ",", label)


def is_total(cell: str) -> bool:
    """Whether it is what a spreadsheet calls the row that sums the others."""
    return bool(_TOTAL.fullmatch(cell))


class Numbers:
    """The numbers of a column. One such as 1,234 has the marks that the others show, or else is refused."""

    def __init__(self, cells: Iterable[str], separator: str) -> None:
        cells = list(cells)
        marks = {mark for cell in cells if not _EITHER.fullmatch(cell) and (mark := _decimal_mark(cell))}
        self._decimal = marks.pop() if len(marks) == 1 else None
        self._doubts_points = separator == ";" or self._decimal == ","
        self._may_group = not any(re.match(r"\d{4}", cell) for cell in cells)

    def plain(self, cell: str, where: str) -> str:
        """With a point for decimals, and no mark for thousands. What is no number stays so."""
        mark = _decimal_mark(cell)
        if _EITHER.fullmatch(cell) and mark != self._decimal and (mark == "," or self._doubts_points):
            if not (self._decimal and self._may_group):
                raise InputError(
                    f'{where}: "{cell}" may have a decimal mark or a thousands mark. Drop it, or add a last 0.'
                )
            return re.sub("[,.]", "", cell)
        if (grouped := _GROUPED.fullmatch(cell)) and grouped[1] != mark:
            cell = cell.replace(grouped[1], "")
        return cell.replace(",", ".")


def _decimal_mark(cell: str) -> str | None:
    """As far as this number shows it."""
    if grouped := _GROUPED.fullmatch(cell):
        if grouped[2] or _EITHER.fullmatch(cell):
            return grouped[2] or grouped[1]
        return {",": ".", ".": ","}.get(grouped[1])
    number = re.fullmatch(r"\+?\d*([,.])\d+([eE][+-]?\d+)?", cell)
    return number[1] if number else None


def _split(text: str, separator: str, label: str) -> Table:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip().strip("\ufeff\u200b") for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{label}:{reader.line_num}: this is not CSV ({error}). Check the quotes.") from None
    return Table(separator, [(line, cells) for line, cells in rows if any(cells)])
