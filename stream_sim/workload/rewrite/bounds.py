"""The largest shapes that control flow and data-dependent operators can give."""

import math
from collections.abc import Callable, Sequence

from onnx import TensorProto

from stream_sim.workload.graph import Node, Value
from stream_sim.workload.operators.reduction import checked_axes
from stream_sim.workload.operators.rule import TensorType

Body = Callable[[str, Sequence[TensorType]], list[Value]]
"""The outputs of the subgraph in an attribute, for inputs of the given types."""


def largest(node: Node, body: Body) -> dict[int, TensorType]:
    """The outputs that have a bound, by position."""
    if node.op == "If":
        return _either(body("then_branch", ()), body("else_branch", ()))
    if node.op == "Loop":
        return _loop(node, body)
    return dict(enumerate(_BOUNDS[node.op](node, node.inputs[0]))) if node.op in _BOUNDS else {}


def _type(value: Value) -> TensorType:
    return TensorType(value.shape, value.element_type)


def _indices(*shape: int) -> TensorType:
    return TensorType(shape, TensorProto.INT64)


def _count(node: Node, position: int) -> int | None:
    """An optional input that is one whole number, if it is known."""
    data = node.inputs[position].data if position in node.inputs else None
    if data is not None and (data.size != 1 or data.dtype.kind != "i"):
        raise node.unsuited()
    return None if data is None else data.item()


def _either(first: list[Value], second: list[Value]) -> dict[int, TensorType]:
    return {
        i: TensorType(tuple(map(max, one.shape, other.shape)), one.element_type)
        for i, (one, other) in enumerate(zip(first, second, strict=False))
        if len(one.shape) == len(other.shape)
    }


def _loop(node: Node, body: Body) -> dict[int, TensorType]:
    if not node.inputs.keys() >= set(range(2, len(node.proto.input))):
        raise node.unsuited()
    carried = [_type(node.inputs[i]) for i in range(2, len(node.proto.input))]
    results = [*map(_type, body("body", [_indices(), TensorType((), TensorProto.BOOL), *carried]))][1:]
    if results[: len(carried)] != carried:  # it grows, and every other output may grow with it
        return {}
    trips = _count(node, 0)
    if trips is None or not 0 < trips < 2**31 - 1:  # exporters write a `while` as a huge count
        return dict(enumerate(carried))
    stacked = [TensorType((trips, *shape), element_type) for shape, element_type in results[len(carried) :]]
    return dict(enumerate(carried + stacked))


def _selected(node: Node, data: Value) -> list[TensorType]:
    """Compress and Unique keep at most everything."""
    axis = node.attribute("axis")
    checked_axes(node, [] if axis is None else [axis])
    shape = (math.prod(data.shape),) if axis is None else data.shape
    return [TensorType(shape, data.element_type), *[_indices(shape[axis or 0])] * 3]


def _suppressed(node: Node, boxes: Value) -> list[TensorType]:
    if len(node.inputs[1].shape) != 3:
        raise node.unsuited()
    (batch, classes, count), limit = node.inputs[1].shape, _count(node, 2)
    return [_indices(batch * classes * (count if limit is None else min(count, limit)), 3)]


_BOUNDS: dict[str, Callable[[Node, Value], list[TensorType]]] = {
    "Compress": _selected,
    "NonMaxSuppression": _suppressed,
    "NonZero": lambda _, data: [_indices(len(data.shape), math.prod(data.shape))],
    "TopK": lambda _, data: [_type(data), _indices(*data.shape)],
    "Unique": _selected,
}
