"""Plain text for the terminal. Names from users' files appear as they are, never as markup or control codes."""

import sys
from collections.abc import Iterable, Sequence

from rich.cells import cell_len


def printable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    shown = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    return shown.encode(encoding, "backslashreplace").decode(encoding)


def say(text: str = "") -> None:
    print(printable(text))


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 0) -> None:
    """The first `left` columns are text, and the others numbers. Nothing is cut short or wrapped."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in (lines[0], ["-" * width for width in widths], *lines[1:]):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        print("  ".join(c + gaps[i] if i < left else gaps[i] + c for i, c in enumerate(line)).rstrip())


def print_assumptions(assumptions: Sequence[str]) -> None:
    if assumptions:
        say("Assumptions:")
        for assumption in assumptions:
            say(f"  - {assumption}")
        say()
