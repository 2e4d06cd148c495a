"""The largest shapes that control flow and data-dependent operators can give, and the most work that the first do."""

import math
from collections.abc import Callable, Sequence

from onnx import TensorProto

from stream_sim.formats.onnx.graph import Graph, Node, Value
from stream_sim.formats.onnx.operators.host_work import total_operations
from stream_sim.formats.onnx.operators.reduction import checked_axes
from stream_sim.formats.onnx.operators.rule import TensorType

Body = Callable[[str, Sequence[TensorType]], Graph]
"""The subgraph in an attribute, for inputs of the given types."""


def largest(node: Node, body: Body) -> dict[int, TensorType]:
    """The outputs that have a bound, by position."""
    if node.op == "If":
        return _either(body("then_branch", ()).outputs, body("else_branch", ()).outputs)
    if node.op == "Loop":
        return _loop(node, body)
    return dict(enumerate(_BOUNDS[node.op](node, node.inputs[0]))) if node.op in _BOUNDS else {}


def most_operations(node: Node, body: Body) -> int | None:
    """None, if the data alone decide."""
    if node.op == "If":
        counts = [total_operations(body(branch, ()).nodes) for branch in ("then_branch", "else_branch")]
        return None if None in counts else max(filter(None, counts), default=0)
    if node.op == "Loop":
        carried, graph = _iteration(node, body)
        trips = _trips(node) if [*map(_type, graph.outputs[1 : len(carried) + 1])] == carried else None
    elif node.op == "Scan" and node.opset > 8:
        trips, graph = _scan(node, body)
    else:
        return None
    each = total_operations(graph.nodes)
    return None if trips is None or each is None else trips * each


def _scan(node: Node, body: Body) -> tuple[int, Graph]:
    inputs, count = [node.inputs[i] for i in range(len(node.proto.input))], node.attribute("num_scan_inputs")
    axes = node.attribute("scan_input_axes") or [0] * count
    scanned = [(value, axis % len(value.shape)) for value, axis in zip(inputs[-count:], axes, strict=True)]
    slices = [TensorType(v.shape[:axis] + v.shape[axis + 1 :], v.element_type) for v, axis in scanned]
    return inputs[-count].shape[axes[0]], body("body", [*map(_type, inputs[:-count]), *slices])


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


def _iteration(node: Node, body: Body) -> tuple[list[TensorType], Graph]:
    """The state that a Loop carries, and its body."""
    if not node.inputs.keys() >= set(range(2, len(node.proto.input))):
        raise node.unsuited()
    carried = [_type(node.inputs[i]) for i in range(2, len(node.proto.input))]
    return carried, body("body", [_indices(), TensorType((), TensorProto.BOOL), *carried])


def _trips(node: Node) -> int | None:
    trips = _count(node, 0)
    return trips if trips is not None and 0 < trips < 2**31 - 1 else None  # exporters write a `while` as a huge count


def _loop(node: Node, body: Body) -> dict[int, TensorType]:
    carried, graph = _iteration(node, body)
    results = [*map(_type, graph.outputs[1:])]
    if results[: len(carried)] != carried:  # it grows, and every other output may grow with it
        return {}
    if (trips := _trips(node)) is None:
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
