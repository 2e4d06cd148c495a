"""Cuts the large weights out of an ONNX file's bytes before they are parsed, so that they are never loaded."""

import itertools
import math
import mmap

import numpy as np
from google.protobuf.message import DecodeError
from onnx import TensorProto

from stream_sim.model.workload.limits import MAX_NODES

LARGE = 1 << 16
"""Bytes from which a field is looked into. The constants whose values we read are all smaller, but for masks
and positions."""

# Field numbers of onnx.proto: the messages that lead to tensors, and the fields that hold a tensor's elements.
_INNER = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph"},
    "tensor": {},
}
_MOST_FIELDS = 10 * MAX_NODES  # in one message; a graph lists its nodes, weights and shapes
_ELEMENTS, _RAW_DATA = (4, 5, 7, 9, 10, 11), 9
_LARGEST_MASK = 1 << 28  # bytes
_MOST_COORDINATES = 8
_VARINT, _DELIMITED, _FIXED_SIZES = 0, 2, {1: 8, 5: 4}


def without_weights(content: mmap.mmap, start: int, stop: int, message: str = "model") -> bytes:
    """The message in `content[start:stop]`. What is left out is not even paged in."""
    kept, fields = [], itertools.count()
    while start < stop:
        key, head = _read_varint(content, start)
        body, end = _extent(content, head, wire_type=key & 7)
        if end > stop or key >> 3 == 0 or next(fields) > _MOST_FIELDS:
            raise DecodeError
        is_large, field = end - body >= LARGE, key >> 3
        if is_large and field in _INNER[message]:
            inner = without_weights(content, body, end, _INNER[message][field])
            kept += [content[start:head], _varint(len(inner)), inner]
        elif (
            not (is_large and message == "tensor" and field in _ELEMENTS)
            or _may_be_positions(b"".join(kept), end - body)
            or (field == _RAW_DATA and _may_be_mask(b"".join(kept), content, body, end))
        ):
            kept.append(content[start:end])
        start = end
    return b"".join(kept)


def _may_be_positions(earlier_fields: bytes, size_bytes: int) -> bool:
    """Whether it is a list of coordinates, as a ScatterND has."""
    tensor = TensorProto.FromString(earlier_fields)
    is_index = tensor.data_type in (TensorProto.INT32, TensorProto.INT64)
    return is_index and len(tensor.dims) > 1 and tensor.dims[-1] <= _MOST_COORDINATES and size_bytes <= _LARGEST_MASK


def _may_be_mask(earlier_fields: bytes, content: mmap.mmap, start: int, stop: int) -> bool:
    """Whether it is a matrix whose first or last row is a few runs of two values."""
    shape = TensorProto.FromString(earlier_fields).dims
    if len(shape) < 2 or min(shape) < 1 or stop - start > _LARGEST_MASK:
        return False
    width, rest = divmod(stop - start, math.prod(shape))
    if rest or width not in (1, 2, 4, 8):
        return False
    length = width * shape[-1]
    rows = (np.frombuffer(content[at : at + length], f"u{width}") for at in (start, stop - length))
    return any(np.count_nonzero(np.diff(row)) in (1, 2) for row in rows)


def _extent(content: mmap.mmap, position: int, wire_type: int) -> tuple[int, int]:
    """Where the payload of a field begins and ends."""
    if wire_type in _FIXED_SIZES:
        return position, position + _FIXED_SIZES[wire_type]
    if wire_type not in (_VARINT, _DELIMITED):
        raise DecodeError
    number, end = _read_varint(content, position)
    return (position, end) if wire_type == _VARINT else (end, end + number)


def _read_varint(content: mmap.mmap, position: int) -> tuple[int, int]:
    number = 0
    for count, byte in enumerate(content[position : position + 10]):
        number |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return number, position + count + 1
    raise DecodeError


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
