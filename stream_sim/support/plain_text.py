"""Text in which names from users' files are never markup or control codes."""

from collections.abc import Callable, Iterable, Sequence

from rich.cells import cell_len


def escaped(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def table_lines(
    header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 0, shown: Callable[[str], str] = escaped
) -> list[str]:
    """The first `left` columns are text, and the others numbers. Nothing is cut short or wrapped."""
    cells = [[shown(cell) for cell in row] for row in (header, *rows)]
    widths, lines = [max(map(cell_len, column)) for column in zip(*cells, strict=True)], []
    for row in (cells[0], ["-" * width for width in widths], *cells[1:]):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        lines.append("  ".join(c + gaps[i] if i < left else gaps[i] + c for i, c in enumerate(row)).rstrip())
    return lines
