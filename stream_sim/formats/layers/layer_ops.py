"""What each `op` of a list of layers adds to the model, and the shape of its result."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any, NamedTuple

from stream_sim.formats.layers import layer_schema as schema
from stream_sim.formats.layers.onnx_builder import Array, OnnxBuilder
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.workload.views import Shape


@dataclass(frozen=True)
class LayerCall:
    """One entry of the list, with what it reads."""

    name: str
    inputs: list[Array]
    reads_feature_map: bool  # channels before positions, as a convolution leaves them
    node: YamlNode
    builder: OnnxBuilder

    def add(self, op: str, shape: Shape, *weights: Array, **attributes: Any) -> Array:
        return self.builder.node(op, self.name, [*self.inputs, *weights], shape, **attributes)


class Op(NamedTuple):
    entry: type[schema.ListEntry]
    build: Callable[[Any, LayerCall], Array]
    least_inputs: int = 1
    most_inputs: float = 1


def _per_axis(given: Any, rank: int, node: YamlNode) -> list[Any]:
    if isinstance(given, list) and len(given) != rank:
        raise node.error(f"the input has {rank} spatial axes, not {len(given)}. Give one value, or one for each.")
    return given if isinstance(given, list) else [given] * rank


def _window(entry: schema.WindowEntry, step: LayerCall, kernel: Any, stride: Any) -> tuple[Shape, dict[str, list[int]]]:
    """The output's spatial shape, and ONNX's attributes."""
    shape = step.inputs[0].shape
    if not 3 <= len(shape) <= 5:
        raise step.node.error(
            f"a {entry.op} reads a batch, channels and 1 to 3 spatial axes, as [1, 3, 224, 224], not {list(shape)}."
        )
    given = {"kernel": kernel, "stride": stride, "dilation": entry.dilation, "padding": entry.padding}
    kernels, strides, dilations, paddings = (_per_axis(v, len(shape) - 2, step.node[key]) for key, v in given.items())
    positions, before, after = [], [], []
    for size, taps, jump, dilation, padding in zip(shape[2:], kernels, strides, dilations, paddings, strict=True):
        reach = (taps - 1) * dilation + 1
        if padding == "same":
            total = max(0, (size - 1) // jump * jump + reach - size)
            padding = [total // 2, total - total // 2]
        first, last = padding if isinstance(padding, list) else (padding, padding)
        if reach > first + size + last:
            raise step.node["kernel"].error(
                f"a window of {reach} does not fit in the input {list(shape)}. Add padding, or use a smaller kernel."
            )
        positions.append((first + size + last - reach) // jump + 1)
        before.append(first)
        after.append(last)
    attributes = {"kernel_shape": kernels, "strides": strides, "dilations": dilations, "pads": before + after}
    return tuple(positions), attributes


def _conv(entry: schema.ConvEntry, step: LayerCall) -> Array:
    positions, window = _window(entry, step, entry.kernel, entry.stride or 1)
    batch, channels = step.inputs[0].shape[:2]
    if channels % entry.groups or entry.channels % entry.groups:
        raise step.node["groups"].error(
            f"{channels} input and {entry.channels} output channels do not divide into {entry.groups} groups. "
            "Give a number that divides both."
        )
    weights = step.builder.weights(step.name, (entry.channels, channels // entry.groups, *window["kernel_shape"]))
    return step.add("Conv", (batch, entry.channels, *positions), weights, group=entry.groups, **window)


def _pool(op: str, entry: schema.WindowEntry, step: LayerCall) -> Array:
    shape = step.inputs[0].shape
    kernel = entry.kernel or list(shape[2:])
    positions, window = _window(entry, step, kernel, entry.stride or kernel)
    if entry.kernel:
        return step.add(op, (*shape[:2], *positions), **window)
    if entry.model_fields_set & {"stride", "dilation", "padding"}:
        raise step.node.error("a pool without a kernel takes the whole input. Add one, as in `kernel: 2`.")
    return step.add(f"Global{op}", (*shape[:2], *positions))


def _matmul(entry: schema.MatmulEntry, step: LayerCall) -> Array:
    left = step.inputs[0].shape
    if (entry.columns is None) == (len(step.inputs) == 1):
        raise step.node.error('give either "columns", to multiply by weights, or two layers to read: `reads: [a, b]`.')
    if entry.columns:
        # It would sum over the width alone, which is never what a classifier means.
        if step.reads_feature_map:
            raise step.node.error(
                f"this reads a feature map {list(left)}. Put `{{op: flatten}}` or a reshape before it."
            )
        weights = step.builder.weights(step.name, (left[-1], entry.columns))
        return step.add("Gemm" if len(left) == 2 else "MatMul", (*left[:-1], entry.columns), weights)
    right = step.inputs[1].shape
    if min(len(left), len(right)) < 2 or left[-1] != right[-2]:
        raise step.node["reads"].error(
            f"cannot multiply {list(left)} by {list(right)}: the first needs as many columns as the second has rows. "
            "Transpose or reshape one."
        )
    return step.add("MatMul", (*_broadcast(step, [left[:-2], right[:-2]]), left[-2], right[-1]))


def _broadcast(step: LayerCall, shapes: list[Shape]) -> Shape:
    axes = list(zip_longest(*(shape[::-1] for shape in shapes), fillvalue=1))[::-1]
    if any(len(set(sizes) - {1}) > 1 for sizes in axes):
        raise step.node["reads"].error(f"{_shapes(step)} do not match. Along each axis, sizes must be equal or 1.")
    return tuple(map(max, axes))


def _shapes(step: LayerCall) -> str:
    return " and ".join(f"{array.name} {list(array.shape)}" for array in step.inputs)


def _elementwise(op: str, _: schema.ListEntry, step: LayerCall) -> Array:
    return step.add(op, _broadcast(step, [array.shape for array in step.inputs]))


def _axis(entry: schema.AxisEntry, step: LayerCall) -> int:
    """By default the channels of a feature map, and otherwise the last."""
    shape = step.inputs[0].shape
    if entry.axis is None:
        return 1 if step.reads_feature_map else len(shape) - 1
    if entry.axis >= len(shape):
        raise step.node["axis"].error(f"the input {list(shape)} has no axis {entry.axis}. Count them from 0.")
    return entry.axis


def _softmax(entry: schema.AxisEntry, step: LayerCall) -> Array:
    return step.add("Softmax", step.inputs[0].shape, axis=_axis(entry, step))


def _concat(entry: schema.AxisEntry, step: LayerCall) -> Array:
    axis, shapes = _axis(entry, step), [array.shape for array in step.inputs]
    if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise step.node["reads"].error(f"{_shapes(step)} do not match. They may differ only along axis {axis}.")
    shape = (*shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :])
    return step.add("Concat", shape, axis=axis)


def _flatten(_: schema.ListEntry, step: LayerCall) -> Array:
    batch, *rest = step.inputs[0].shape
    return step.builder.reshape(step.name, step.inputs[0], (batch, math.prod(rest)))


def _reshape(entry: schema.ReshapeEntry, step: LayerCall) -> Array:
    shape = step.inputs[0].shape
    if math.prod(entry.shape) != math.prod(shape):
        raise step.node["shape"].error(f"give a shape with the {math.prod(shape):,} elements of {list(shape)}.")
    return step.builder.reshape(step.name, step.inputs[0], tuple(entry.shape))


def _transpose(entry: schema.TransposeEntry, step: LayerCall) -> Array:
    shape = step.inputs[0].shape
    axes = list(range(len(shape)))
    order = entry.order or axes[:-2] + axes[-2:][::-1]
    if sorted(order) != axes:
        raise step.node["order"].error(f"the input is {list(shape)}. List each of the axes {axes} once.")
    return step.add("Transpose", tuple(shape[axis] for axis in order), perm=order)


_UNARY = ("Relu", "LeakyRelu", "Gelu", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh", "Exp", "Sqrt")
_BINARY = ("Add", "Sub", "Mul", "Div", "Max", "Min")

OPS = {
    "conv": Op(schema.ConvEntry, _conv),
    "matmul": Op(schema.MatmulEntry, _matmul, 1, 2),
    "maxpool": Op(schema.WindowEntry, partial(_pool, "MaxPool")),
    "avgpool": Op(schema.WindowEntry, partial(_pool, "AveragePool")),
    "softmax": Op(schema.AxisEntry, _softmax),
    **{op.lower(): Op(schema.ListEntry, partial(_elementwise, op), 2, 2) for op in _BINARY},
    **{op.lower(): Op(schema.ListEntry, partial(_elementwise, op)) for op in _UNARY},
    "concat": Op(schema.AxisEntry, _concat, 2, math.inf),
    "flatten": Op(schema.ListEntry, _flatten),
    "reshape": Op(schema.ReshapeEntry, _reshape),
    "transpose": Op(schema.TransposeEntry, _transpose),
}
