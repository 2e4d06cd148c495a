"""Finds the tensors whose elements lie in another file."""

from collections.abc import Iterator

import onnx
from google.protobuf.message import Message

_WITHOUT_TENSORS = (onnx.ValueInfoProto, onnx.TypeProto)


def external_tensors(message: Message) -> Iterator[onnx.TensorProto]:
    """Wherever they are. ONNX's own search misses sparse ones, whose files ONNX Runtime would then open itself."""
    if isinstance(message, onnx.TensorProto):
        if message.data_location == onnx.TensorProto.EXTERNAL:
            yield message
    elif not isinstance(message, _WITHOUT_TENSORS):
        for field, value in message.ListFields():
            if field.message_type:
                for inner in [value] if isinstance(value, Message) else value:
                    yield from external_tensors(inner)
