"""Plain text for the terminal. Names from users' files appear as they are, never as markup or control codes."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import typer

from stream_sim.support.plain_text import escaped, table_lines


def printable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return escaped(text).encode(encoding, "backslashreplace").decode(encoding)


def say(text: str = "") -> None:
    print(printable(text))


def print_document(text: str) -> None:
    """A file's content: UTF-8, whatever the terminal's encoding. A notebook's output takes only text."""
    typer.echo(text.encode() if hasattr(sys.stdout, "buffer") else text, nl=False)


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], left: int = 0) -> None:
    print("\n".join(table_lines(header, rows, left, printable)))


def print_files(heading: str, folder: Path, names: Iterable[str]) -> None:
    say()
    say(heading)
    for name in names:
        say(f"  {folder / name}")
