"""Headings, tables and figures as text. All that users wrote passes `escaped` here."""

from collections.abc import Iterable, Sequence
from typing import Any

from stream_sim.support.plain_text import escaped, table_lines

Lines = list[str]


def heading(title: str, rule: str = "-") -> Lines:
    return ["", escaped(title), rule * len(escaped(title))]


def paragraph(title: str, sentences: Iterable[str]) -> Lines:
    """Nothing, if there is nothing to say."""
    lines = [escaped(sentence) for sentence in sentences]
    return [*heading(title), *lines] if lines else []


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[Any]], left: int = 1) -> Lines:
    cells = [[cell(value) for value in row] for row in rows]
    return ["", escaped(title), "", *(table_lines(header, cells, left) if cells else ["None."])]


def cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, str):
        return value
    return (
        f"{value:,.0f}"
        if isinstance(value, float) and abs(value) >= 1000
        else f"{value:,.4g}"
        if isinstance(value, float)
        else f"{value:,}"
    )


def percent(share: float | None, sign: str = "") -> str | None:
    return None if share is None else f"{share:{sign}.1%}"


def share_of(part: float, whole: float) -> str | None:
    return percent(part / whole if whole else None)


def whole_bytes(bits: int) -> int:
    return -(-bits // 8)


def gigabytes_per_second(bits_per_second: float) -> float:
    return bits_per_second / 8e9


def sizes(loops: dict[str, int]) -> str:
    return " ".join(f"{loop}={size}" for loop, size in loops.items())
