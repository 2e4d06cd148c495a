"""A table, described once. The text, the page and the notebook each set it in their own way."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from stream_sim.support.units import format_bits

Value = str | float | None
TextKind = Literal[
    "text",  # a page may shorten it
    "prose",  # a page wraps it
]
NumberKind = Literal[
    "number",
    "time",  # in cycles
    "energy",  # in pJ
    "size",  # in bits
    "traffic",  # in bits, which text gives to the byte
    "percent",  # from 0 to 1
    "share",  # a percentage with a bar
]
EXPORT = "export"  # the view of columns for which a page has no room, but its CSV and the text do
_TEXT_UNITS = {"time": "cycles", "energy": "pJ", "traffic": "B"}


@dataclass(frozen=True)
class Column:
    title: str
    kind: TextKind | NumberKind
    values: Sequence[Value]
    unit: str = ""  # of a plain number
    decimals: int = 0  # of a plain number, on a page
    letters: int = 44  # the most of a text that a page shows
    full: float = 1.0  # the share that fills a bar
    view: str | None = None  # a page shows it only in this one, but exports it always
    total: Value = None  # for the last row of the text

    @property
    def is_text(self) -> bool:
        return self.kind in ("text", "prose")

    @property
    def heading(self) -> str:
        unit = _TEXT_UNITS.get(self.kind, self.unit)
        return f"{self.title} ({unit})" if unit else self.title

    def text(self, value: Value) -> str:
        """In the unit of the `heading`."""
        if value is None or isinstance(value, str):
            return cell(value)
        if self.kind in ("percent", "share"):
            return f"{value:.1%}"
        if self.kind == "size":
            return format_bits(value)
        return cell(-(-value // 8) if self.kind == "traffic" else value)


@dataclass(frozen=True)
class Listing:
    """A table for a reader."""

    title: str
    columns: Sequence[Column]

    def rows(self) -> list[tuple[Value, ...]]:
        return list(zip(*(column.values for column in self.columns), strict=True))

    def with_rows(self, rows: Iterable[Sequence[Value]]) -> "Listing":
        """The same columns, with these rows in place of its own."""
        rows = list(rows)
        return Listing(self.title, [replace(x, values=[row[n] for row in rows]) for n, x in enumerate(self.columns)])

    def in_views(self, *views: str) -> "Listing":
        """Without the columns that belong only to other views."""
        return Listing(self.title, [x for x in self.columns if x.view is None or x.view in views])


def shown_in(view: str, *columns: Column) -> list[Column]:
    return [replace(column, view=view) for column in columns]


def named_values(title: str, heading: str, rows: Iterable[tuple[str, Value]]) -> Listing:
    return Listing(title, [Column(heading, "text", ()), Column("Value", "number", ())]).with_rows(rows)


def cell(value: Value) -> str:
    if value is None:
        return "-"
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:,.4g}"
    return f"{value:,}"
