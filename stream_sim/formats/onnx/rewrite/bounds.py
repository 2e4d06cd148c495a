"""The operators whose data decide their shapes: the most that they can give, or the inputs that say how much."""

import math
from collections.abc import Callable

from onnx import TensorProto

from stream_sim.formats.onnx.graph import Node, Value
from stream_sim.formats.onnx.operators.reduction import checked_axes
from stream_sim.formats.onnx.operators.rule import TensorType

_SIZING = {  # the positions of the inputs whose values decide the output's shape
    **dict.fromkeys(("BlackmanWindow", "ConstantOfShape", "HammingWindow", "HannWindow"), (0,)),
    **dict.fromkeys(("AffineGrid", "CenterCropPad", "Expand", "OneHot", "Reshape", "Split", "Squeeze"), (1,)),
    **dict.fromkeys(("Tile", "Unsqueeze", "Upsample"), (1,)),
    **{"Col2Im": (1, 2), "DFT": (1, 2), "MaxUnpool": (2,), "MelWeightMatrix": (0, 1), "Pad": (1, 3)},
    **{"Range": (0, 1, 2), "Resize": (2, 3), "Slice": (1, 2, 3, 4), "STFT": (1, 3)},
}


def sizing_inputs(node: Node) -> list[Value]:
    is_old_resize = node.op == "Resize" and node.opset < 11
    positions = (1,) if is_old_resize or node.op.startswith("Reduce") else _SIZING.get(node.op, ())
    return [node.inputs[position] for position in positions if position in node.inputs]


def selected(node: Node, count: int | None) -> dict[int, TensorType]:
    """The outputs by position, if `count` items are selected, or else as many as can be."""

    def at_most(most: int) -> int:
        if count is not None and not 1 <= count <= most:
            raise node.error(f"it cannot select {count:,}", f"Give --dim a count from 1 to {most:,}.")
        return most if count is None else count

    return dict(enumerate(SELECTIONS[node.op](node, node.inputs[0], at_most)))


def _indices(*shape: int) -> TensorType:
    return TensorType(shape, TensorProto.INT64)


def _count(node: Node, position: int) -> int | None:
    """An optional input that is one whole number, if it is known."""
    data = node.inputs[position].data if position in node.inputs else None
    if data is not None and (data.size != 1 or data.dtype.kind != "i"):
        raise node.unsuited()
    return None if data is None else data.item()


def _along(node: Node, shape: tuple[int, ...], axis: int, at_most: Callable[[int], int]) -> tuple[int, ...]:
    (axis,) = checked_axes(node, [axis])
    return (*shape[:axis], at_most(shape[axis]), *shape[axis + 1 :])


def _kept(node: Node, data: Value, at_most: Callable[[int], int]) -> list[TensorType]:
    """Compress and Unique. The inverse indices of the latter are as many as it is given."""
    axis, size = node.attribute("axis"), math.prod(data.shape)
    shape = (at_most(size),) if axis is None else _along(node, data.shape, axis, at_most)
    each, inverse = _indices(shape[axis or 0]), _indices(size if axis is None else data.shape[axis])
    return [TensorType(shape, data.element_type), each, inverse, each]


def _top(node: Node, data: Value, at_most: Callable[[int], int]) -> list[TensorType]:
    shape = _along(node, data.shape, node.attribute("axis", -1), at_most)
    return [TensorType(shape, data.element_type), _indices(*shape)]


def _suppressed(node: Node, _boxes: Value, at_most: Callable[[int], int]) -> list[TensorType]:
    if len(node.inputs[1].shape) != 3:
        raise node.unsuited()
    (batch, classes, count), limit = node.inputs[1].shape, _count(node, 2)
    return [_indices(at_most(batch * classes * (count if limit is None else min(count, limit))), 3)]


SELECTIONS: dict[str, Callable[[Node, Value, Callable[[int], int]], list[TensorType]]] = {
    "Compress": _kept,
    "NonMaxSuppression": _suppressed,
    "NonZero": lambda _, data, at_most: [_indices(len(data.shape), at_most(math.prod(data.shape)))],
    "TopK": _top,
    "Unique": _kept,
}
