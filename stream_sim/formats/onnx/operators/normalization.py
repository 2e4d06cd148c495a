"""Operators whose every output needs whole axes of the input: softmax, the norms and running sums."""

from collections.abc import Iterable
from dataclasses import replace

from stream_sim.formats.onnx.graph import Node, Unsupported, Value
from stream_sim.formats.onnx.operators.nest import (
    Index,
    Nest,
    Read,
    along,
    broadcast,
    inherit_loops,
    loop_sizes,
    with_axis,
)
from stream_sim.formats.onnx.operators.reduction import checked_axes
from stream_sim.formats.onnx.operators.rule import OperatorRule, TensorType
from stream_sim.model.loops import OX, OY, OZ, B, G, K

_STANDARDIZE = 7  # sum, subtract, square, sum, divide, scale, shift
OPS_PER_POINT = {
    **dict.fromkeys(("LayerNormalization", "InstanceNormalization", "GroupNormalization"), _STANDARDIZE),
    **dict.fromkeys(("Softmax", "LogSoftmax"), 5),  # maximum, subtract, exponent, sum, divide
    "MeanVarianceNormalization": _STANDARDIZE - 2,
    "RMSNormalization": 4,  # square, sum, divide, scale
    "LpNormalization": 3,  # square or magnitude, sum, divide
    "CumSum": 1,
}


def is_parameter(value: Value) -> bool:
    """Whether a value is a constant scalar or vector, which like a bias does not pass through the array."""
    return value.is_constant and sum(size > 1 for size in value.shape) <= 1


def _operands(node: Node) -> list[Value]:
    return [value for position, value in node.inputs.items() if position and not is_parameter(value)]


def _vectors(node: Node) -> list[Value]:
    return [value for position, value in node.inputs.items() if position and is_parameter(value)]


def _over(node: Node, default_axes: Iterable[int]) -> Nest:
    """The nest that keeps some axes whole. A node that was written out lists its own as `axes`."""
    data = node.inputs[0]
    axes, last = checked_axes(node, node.attribute("axes") or default_axes), len(data.shape) - 1
    is_of_tokens = axes == {last} and last == 2 and node.op in ("LayerNormalization", "RMSNormalization")
    loops = inherit_loops(data.shape, [data], (B, OX, G) if is_of_tokens else None)
    whole = frozenset(loop for axis, loop in enumerate(loops) if axis in axes and loop is not None)
    reads = [Read(data, along(*loops))]
    return Nest("reduce", loop_sizes(loops, data.shape), reads, along(*loops), OPS_PER_POINT[node.op], whole)


def _from_axis(node: Node, default: int) -> range:
    (axis,) = checked_axes(node, [node.attribute("axis", default)])
    return range(axis, len(node.inputs[0].shape))


def _softmax(node: Node) -> Nest:
    flattens = node.opset < 13 and not node.attribute("axes")
    return _over(node, _from_axis(node, 1) if flattens else [node.attribute("axis", -1)])


def _layer_norm(node: Node) -> Nest:
    nest, shape = _over(node, _from_axis(node, -1)), node.inputs[0].shape
    loops = [next(iter(index.terms), None) for index in nest.writes]
    reads = [*nest.reads, *(broadcast(node, value, loops, shape) for value in _operands(node))]
    axes = [axis for axis, loop in enumerate(loops) if loop in nest.whole_loops]
    parameters = [with_axis(broadcast(node, value, loops, shape).value, shape) for value in _vectors(node)]
    return replace(nest, reads=reads, channel_axis=axes[0] if len(axes) == 1 else None, parameters=parameters)


def _instance_norm(node: Node) -> Nest:
    nest = _over(node, range(2, len(node.inputs[0].shape)))
    reads = [*nest.reads, *(Read(value, nest.writes[1:2]) for value in _operands(node))]
    return replace(nest, reads=reads, channel_axis=1, parameters=[(value, 1) for value in _vectors(node)])


def _group_norm(node: Node) -> Nest:
    data, groups = node.inputs[0], node.attribute("num_groups")
    if len(data.shape) < 2 or groups < 1 or data.shape[1] % groups:
        raise node.mismatch(f"the channels of {data.shape} do not divide into {groups} groups")
    if len(data.shape) > 5:
        raise Unsupported("it has more than three spatial axes")
    space = (OZ, OY, OX)[5 - len(data.shape) :]
    sizes = {B: data.shape[0], G: groups, K: data.shape[1] // groups} | loop_sizes(space, data.shape[2:])
    indices = [*along(B), Index({G: sizes[K], K: 1}), *along(*space)]
    # Before opset 21, the scale and bias are per group.
    others = [Read(value, along(G) if value.shape == (groups,) else indices[1:2]) for value in _operands(node)]
    nest = Nest("reduce", sizes, [Read(data, indices), *others], indices, _STANDARDIZE, frozenset({K, *space}))
    return replace(nest, parameters=[(value, 1) for value in _vectors(node)])


def _like_input(node: Node) -> list[TensorType]:
    """At some opsets, ONNX infers no shape for these norms."""
    return [TensorType(node.inputs[0].shape, node.inputs[0].element_type)]


_LAYER_NORM = OperatorRule(_layer_norm, ("axes", "axis", "epsilon", "stash_type"))

RULES = {
    **dict.fromkeys(("Softmax", "LogSoftmax"), OperatorRule(_softmax, ("axes", "axis"))),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization"), _LAYER_NORM),
    "InstanceNormalization": OperatorRule(_instance_norm, ("epsilon",)),
    "GroupNormalization": OperatorRule(_group_norm, ("epsilon", "num_groups", "stash_type"), _like_input),
    "LpNormalization": OperatorRule(lambda node: _over(node, [node.attribute("axis", -1)]), ("axes", "axis", "p")),
    "MeanVarianceNormalization": OperatorRule(lambda node: _over(node, (0, 2, 3)), ("axes", "epsilon"), _like_input),
    "CumSum": OperatorRule(lambda node: _over(node, node.integers("axis", 1) or ()), ("exclusive", "reverse")),
}
