"""The one place that turns an input's bytes into text."""

import re
from pathlib import Path

import chardet

from stream_sim.support.errors import InputError

MAX_FILE_BYTES = 4 * 2**20

# Unicode, and the code page of spreadsheets on Windows. A short file would pass for many others.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be", "cp1252")


def read_text(path: Path, label: str, most_bytes: int = MAX_FILE_BYTES) -> str:
    """With plain line ends and spaces. Errors begin with `label`."""
    try:
        with path.open("rb") as file:
            raw = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"{label}: cannot be read ({error.strerror or error}). Check the path.") from None
    if len(raw) > most_bytes:
        raise InputError(f"{label}: this is larger than {most_bytes >> 20} MiB. Is it the right file?")
    try:
        text = raw.decode(chardet.detect(raw, max_bytes=most_bytes, include_encodings=_ENCODINGS)["encoding"])  # type: ignore[arg-type]
    except (TypeError, UnicodeDecodeError):  # binary data has the encoding None
        raise InputError(f"{label}: this is not text, or has control characters. Save it as text in UTF-8.") from None
    # No-break spaces come with text pasted from a web page, and no error could show them.
    return re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")
