"""Sequences, as lists of tensors that are known ahead. Reading one at a fixed position takes no work."""

from collections.abc import Callable, Sequence

import numpy as np

from stream_sim.formats.onnx.graph import Value
from stream_sim.formats.onnx.rewrite.builder import Builder
from stream_sim.model.workload.limits import MAX_STEPS


class NotKnown(Exception):
    """The rule needs the elements of `value`."""

    def __init__(self, value: Value) -> None:
        self.value = value


def sequence(items: Sequence[Value]) -> Value:
    return Value("", items=tuple(items))


def items_of(b: Builder, position: int) -> tuple[Value, ...]:
    given = b.node.inputs.get(position)
    if not given or given.items is None:
        raise b.node.error(
            f'its input "{given.name if given else position}" is no sequence that the model builds',
            "Export the model with tensors as its inputs.",
        )
    return given.items


def _tensor(b: Builder, position: int) -> Value:
    if position not in b.node.inputs or b.node.inputs[position].items is not None:
        raise b.node.unsuited()
    return b.node.inputs[position]


def _numbers(b: Builder, position: int) -> list[int]:
    given = _tensor(b, position)
    if not given.is_constant or given.data is None:
        raise NotKnown(given)
    if given.data.dtype.kind != "i" or not given.data.size:
        raise b.node.unsuited()
    return [int(number) for number in given.data.flat]


def _position(b: Builder, at: int, length: int, last: int) -> int:
    """That in the input `at`, counted from the front. By default it is `last`, the highest that is valid."""
    position = _numbers(b, at)[0] if at in b.node.inputs else last
    if not -length <= position <= last or last < 0:
        raise b.node.mismatch(f"its sequence of {length} has no position {position}")
    return position + length * (position < 0)


def _split(b: Builder) -> Value:
    data, axis, is_given = _tensor(b, 0), b.node.typed("axis", int, 0), 1 in b.node.inputs
    if not -len(data.shape) <= axis < len(data.shape):
        raise b.node.unsuited()
    axis, size, lengths = axis % len(data.shape), data.shape[axis], _numbers(b, 1) if is_given else [1]
    if not (is_given and b.node.inputs[1].shape) and (each := lengths[0]) > 0:
        if size > each * MAX_STEPS:
            raise b.node.too_large(f"its {-(-size // each):,} parts are past the limit of {MAX_STEPS:,}")
        lengths = [min(each, size - start) for start in range(0, size, each)]
    if sum(lengths) != size or min(lengths, default=0) < 0:
        raise b.node.mismatch(f"its parts do not add up to the {size} positions on axis {axis}")
    parts = b.split(data, axis, lengths)
    if not is_given and not b.node.attribute("keepdims", 1):
        parts = [b.reshape(part, *data.shape[:axis], *data.shape[axis + 1 :]) for part in parts]
    return sequence(parts)


def _at(b: Builder) -> Value:
    items, position = items_of(b, 0), _tensor(b, 1)
    if position.data is None and len({item.shape for item in items}) == 1:
        return b.op("Gather", b.stack(items), b.reshape(position), part="")
    return items[_position(b, 1, len(items), len(items) - 1)]


def _insert(b: Builder) -> Value:
    items = items_of(b, 0)
    position = _position(b, 2, len(items), len(items))
    return sequence((*items[:position], _tensor(b, 1), *items[position:]))


def _erase(b: Builder) -> Value:
    items = items_of(b, 0)
    position = _position(b, 1, len(items), len(items) - 1)
    return sequence(items[:position] + items[position + 1 :])


def _concat(b: Builder) -> Value:
    items, axis = items_of(b, 0), b.node.typed("axis", int)
    if not items or axis is None:
        raise b.node.mismatch("it has no axis, or its sequence is empty")
    if b.node.attribute("new_axis"):
        items = tuple(b.op("Unsqueeze", item, [axis]) for item in items)
    return b.concat(items, axis)


RULES: dict[str, Callable[[Builder], Value]] = {
    "ConcatFromSequence": _concat,
    "SequenceAt": _at,
    "SequenceConstruct": lambda b: sequence([_tensor(b, n) for n in range(len(b.node.proto.input))]),
    "SequenceEmpty": lambda _: sequence(()),
    "SequenceErase": _erase,
    "SequenceInsert": _insert,
    "SequenceLength": lambda b: b.constant(np.array(len(items_of(b, 0)), np.int64)),
    "SplitToSequence": _split,
}
