"""Operators that only rearrange elements. They become views, not work."""

import itertools
import math

from stream_sim.workload.graph import Node, Unsupported, Value
from stream_sim.workload.model import Axis
from stream_sim.workload.operators.rule import Rule
from stream_sim.workload.views import Shape, View


def _check_arguments(node: Node) -> None:
    if not all(value.is_constant for position, value in node.inputs.items() if position):
        raise Unsupported("its arguments are not known before it runs")


def _data(node: Node) -> View:
    _check_arguments(node)
    return node.inputs[0].view


def _identity(node: Node) -> dict[int, View]:
    return {0: _data(node)}


def _unchanged(node: Node) -> list[tuple[Value, Shape]]:
    _check_arguments(node)
    training = node.inputs.get(2)
    if training and (training.data is None or training.data.any()):
        raise Unsupported("it may be in training mode")
    return [(node.inputs[0], node.inputs[0].shape)]


def _dropout(node: Node) -> dict[int, View]:
    return {0: _unchanged(node)[0][0].view}


def _reshape(node: Node) -> dict[int, View]:
    data, shape = _data(node), node.outputs[0].shape
    if math.prod(shape) != math.prod(data.shape):
        raise node.mismatch(f"it cannot reshape {data.shape} to {shape}")
    return {0: data.reshaped(shape)}


def _transpose(node: Node) -> dict[int, View]:
    data = _data(node)
    order = node.attribute("perm") or list(reversed(range(len(data.shape))))
    if sorted(order) != list(range(len(data.shape))):
        raise node.mismatch(f"{order} is no order of the axes of {data.shape}")
    axes = tuple(Axis(size, ((order.index(axis), 1),)) for axis, size in enumerate(data.shape))
    return {0: data.through(node.outputs[0].shape, axes)}


def expand(node: Node) -> dict[int, View]:
    data, shape = _data(node), node.outputs[0].shape
    aligned = enumerate(data.shape, start=len(shape) - len(data.shape))
    return {0: data.through(shape, tuple(Axis(n, ((i, 1),) if n > 1 else ()) for i, n in aligned))}


def _concat(node: Node) -> dict[int, View]:
    shape = node.outputs[0].shape
    axis, offsets, parts = node.attribute("axis"), [0] * len(shape), []
    for value in node.inputs.values():
        if 0 not in value.shape:
            parts.append(value.view.shifted(shape, offsets))
            offsets[axis] -= value.shape[axis]
    loops = max((part.loops for part in parts), key=lambda loops: sum(loop is not None for loop in loops))
    return {0: View(shape, tuple(source for part in parts for source in part.sources), loops)}


def _split(node: Node) -> dict[int, View]:
    data, axis, count = _data(node), node.attribute("axis", 0), len(node.proto.output)
    lengths = node.integers("split", 1) or [-(-data.shape[axis] // count)] * count
    starts, views = [0, *itertools.accumulate(lengths)], {}
    for position, value in node.outputs.items():
        offsets = [0] * len(data.shape)
        offsets[axis] = starts[position]
        views[position] = data.shifted(value.shape, offsets)
    return views


def _slice(node: Node) -> dict[int, View]:
    data, starts = _data(node), node.integers("starts", 1) or []
    sliced = node.integers("axes", 3) or range(len(starts))
    steps = node.integers("steps", 4) or [1] * len(starts)
    axes = [Axis(size, ((axis, 1),)) for axis, size in enumerate(data.shape)]
    for axis, start, step in zip(sliced, starts, steps, strict=True):
        size = data.shape[axis]
        first = min(max(start + size if start < 0 else start, 0), size - 1)
        axes[axis] = Axis(size, ((axis % len(axes), step),), first)
    return {0: data.through(node.outputs[0].shape, tuple(axes))}


def _pad(node: Node) -> dict[int, View]:
    data, pads, mode = _data(node), node.integers("pads", 1) or [], node.attribute("mode", "constant")
    if mode != "constant" and max(pads, default=0) > 0:
        raise Unsupported(f'its mode is "{mode}"')
    offsets = [0] * len(data.shape)
    for axis, before in zip(node.integers("axes", 3) or range(len(offsets)), pads, strict=False):
        offsets[axis] = -before
    return {0: data.shifted(node.outputs[0].shape, offsets)}


RULES = {
    "Cast": Rule(_identity, ("round_mode", "saturate", "to")),
    "Concat": Rule(_concat, ("axis",)),
    "Dropout": Rule(_dropout, ("ratio", "seed"), pointwise=_unchanged),
    "Expand": Rule(expand),
    "Flatten": Rule(_reshape, ("axis",)),
    "Identity": Rule(_identity, pointwise=_unchanged),
    "Pad": Rule(_pad, ("mode", "pads", "value")),
    "Reshape": Rule(_reshape, ("allowzero",)),
    "Slice": Rule(_slice, ("axes", "ends", "starts")),
    "Split": Rule(_split, ("axis", "num_outputs", "split")),
    "Squeeze": Rule(_reshape, ("axes",)),
    "Transpose": Rule(_transpose, ("perm",)),
    "Unsqueeze": Rule(_reshape, ("axes",)),
}
