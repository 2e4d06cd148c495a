"""What the readers of comma-separated layers share."""

import csv
import io
import re
from collections.abc import Iterator

from stream_sim.formats.layers.layer_schema import MAX_SIZE
from stream_sim.support.errors import InputError

SEPARATORS = ",;\t|"


def split_rows(text: str, separator: str, label: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's line, and its cells."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip().strip("\ufeff\u200b") for cell in cells]
    except csv.Error as error:
        raise InputError(f"{label}:{reader.line_num}: this is not CSV ({error}). Check the quotes.") from None


def size_of(cell: str, where: str) -> int:
    # "1.000" is a thousand in much of the world, and "024" is the tail of 1,024.
    number = re.fullmatch(r"\+?([1-9][0-9]{0,9})(\.00?)?", cell)
    if not number or int(number[1]) > MAX_SIZE:
        problem = f'"{cell}" is not a size' if cell else "the size is missing"
        raise InputError(f"{where}: {problem}. Write a whole number from 1 to {MAX_SIZE}, in digits alone.")
    return int(number[1])
