"""Headings, paragraphs and tables as text. All that users wrote passes `escaped` here."""

from collections.abc import Iterable, Sequence

from stream_sim.support.plain_text import escaped, table_lines
from stream_sim.support.tables import Column, Listing, Value

Lines = list[str]


def heading(title: str, rule: str = "-") -> Lines:
    return ["", escaped(title), rule * len(escaped(title))]


def paragraph(title: str, sentences: Iterable[str]) -> Lines:
    """Nothing, if there is nothing to say."""
    lines = [escaped(sentence) for sentence in sentences]
    return [*heading(title), *lines] if lines else []


def table(listing: Listing, detail: str = "") -> Lines:
    """Its columns of text come first. The `detail` follows its title."""
    columns = sorted(listing.columns, key=lambda column: not column.is_text)
    rows = list(zip(*(map(column.text, column.values) for column in columns), strict=True))
    if any(column.total is not None for column in columns):
        rows.append(("total", *("" if x.total is None else x.text(x.total) for x in columns[1:])))
    lines = table_lines([x.heading for x in columns], rows, sum(x.is_text for x in columns)) if rows else ["None."]
    return ["", escaped(listing.title + detail), "", *lines]


def plain_table(title: str, header: Sequence[str], rows: Iterable[Sequence[Value]], left: int = 1) -> Lines:
    """One that only the text has, as the page draws a chart. Its first `left` columns are text."""
    columns = [Column(name, "text" if index < left else "number", ()) for index, name in enumerate(header)]
    return table(Listing(title, columns).with_rows(rows))


def percent(share: float | None) -> str | None:
    return None if share is None else f"{share:.1%}"


def share_of(part: float, whole: float) -> str | None:
    return percent(part / whole if whole else None)


def gigabytes_per_second(bits_per_second: float) -> float:
    return bits_per_second / 8e9
