"""The one place that reads CSV."""

import csv
import io
from collections.abc import Callable
from typing import NamedTuple

from stream_sim.support.errors import InputError


class Table(NamedTuple):
    separator: str
    rows: list[tuple[int, list[str]]]  # the line and the cells of each that is not empty


def read_table(text: str, label: str, is_telling: Callable[[list[str]], object]) -> Table:
    """Split at the first separator that gives a telling row, such as a known header, or else at commas."""
    tables = (_split(text, separator, label) for separator in ",;\t|")
    return next((t for t in tables if any(is_telling(cells) for _, cells in t.rows)), None) or _split(text, ",", label)


def _split(text: str, separator: str, label: str) -> Table:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip().strip("\ufeff\u200b") for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise InputError(f"{label}:{reader.line_num}: this is not CSV ({error}). Check the quotes.") from None
    return Table(separator, [(line, cells) for line, cells in rows if any(cells)])
