"""Protocol Buffers' wire format for many messages at once: a matrix of bytes, with a row for each.

All rows have one length, since a varint may be padded with empty groups, as Perfetto's own writer does.
"""

from typing import Any

import numpy as np

from stream_sim.engine.schedule.timeline import Table

_VARINT, _DOUBLE, _SIZED = 0, 1, 2


def integer(field: int, values: Any) -> Table:
    """None may be negative."""
    return joined(_varints(field << 3 | _VARINT), _varints(values))


def double(field: int, values: Table) -> Table:
    return joined(_varints(field << 3 | _DOUBLE), values.astype("<f8").view(np.uint8).reshape(-1, 8))


def text(field: int, value: str) -> Table:
    return message(field, np.frombuffer(value.encode(errors="replace"), np.uint8)[None])


def message(field: int, *fields: Table) -> Table:
    return joined(_varints(field << 3 | _SIZED), _varints(sum(each.shape[1] for each in fields)), *fields)


def joined(*fields: Table) -> Table:
    """Side by side. A field with one row is the same in every message."""
    rows = next((len(each) for each in fields if len(each) != 1), 1)
    return np.hstack([each if len(each) == rows else each.repeat(rows, axis=0) for each in fields])


def _varints(values: Any) -> Table:
    numbers = np.atleast_1d(values).astype(np.int64)
    width = max(1, -(-int(numbers.max(initial=0)).bit_length() // 7))
    groups = (numbers[:, None] >> 7 * np.arange(width)).astype(np.uint8) | 0x80
    groups[:, -1] &= 0x7F
    return groups
