"""Operators that work element by element, with broadcasting."""

import math

from stream_sim.formats.onnx.graph import Node, Unsupported, Value
from stream_sim.formats.onnx.operators.nest import Nest, Read, along, broadcast, inherit_loops, loop_sizes
from stream_sim.formats.onnx.operators.rule import OperatorRule
from stream_sim.model.workload.experts import DISPATCH
from stream_sim.model.workload.network import Function
from stream_sim.model.workload.vector_work import functions_in
from stream_sim.model.workload.views import Shape

_OPS_PER_POINT = {
    1: "Abs Acos Acosh Add And Asin Asinh Atan Atanh BitShift BitwiseAnd BitwiseNot BitwiseOr BitwiseXor "
    "Ceil Cos Cosh Div Equal Erf Exp Expm1 Floor Greater GreaterOrEqual IsInf IsNaN Less LessOrEqual Log Log1p "
    "Mod Mul Neg Not Or Pow Reciprocal Relu Round Sigmoid Sign Sin Sinh Sqrt Sub Tan Tanh ThresholdedRelu Trilu "
    "Where Xor",
    2: "Clip LeakyRelu PRelu Swish",
    3: "Elu HardSigmoid Shrink Softplus Softsign",
    4: "Celu HardSwish Selu",
    5: "Gelu Mish",
}
_OPS = {op: count for count, ops in _OPS_PER_POINT.items() for op in ops.split()}
_VARIADIC = ("Max", "Mean", "Min", "Sum")
_POWERS: dict[float, tuple[Function, ...]] = {1: (), 2: (), 3: (), 4: (), 0.5: ("sqrt",), -0.5: ("sqrt",), -1: ("div",)}

# These change what is computed at a point, but not which elements are read.
_COEFFICIENTS = (
    *("alpha", "approximate", "beta", "bias", "detect_negative", "detect_positive"),
    *("direction", "fmod", "gamma", "lambd", "max", "min"),
)


def _inputs(node: Node) -> list[tuple[Value, Shape]]:
    return [(value, value.shape) for value in node.inputs.values()]


def _elementwise(node: Node) -> Nest:
    shape, inputs = node.outputs[0].shape, list(dict.fromkeys(node.inputs.values()))
    moved = [value for value in inputs if not value.is_constant or math.prod(value.shape) > 1]
    data_first = sorted(moved, key=lambda value: value.is_constant)
    loops = inherit_loops(shape, [value for value in moved if len(value.shape) <= len(shape)])
    reads = [broadcast(node, value, loops, shape) for value in data_first]
    sizes = loop_sizes(loops, shape)
    return Nest("elementwise", sizes, reads, along(*loops), ops_per_point(node), functions=functions(node))


def ops_per_point(node: Node) -> int:
    if node.op in _VARIADIC:
        return max(1, len(node.inputs) - (node.op != "Mean"))
    return _OPS.get(node.op, 1)


def functions(node: Node) -> tuple[Function, ...]:
    """A compiler divides by a constant with a multiplication, and has short ways to some powers."""
    if node.op == "Div" and node.inputs[1].is_constant:
        return ()
    if node.op == "Pow":
        exponent = node.inputs[1].data if node.inputs[1].is_constant else None
        return _POWERS.get(exponent.item() if exponent is not None and exponent.size == 1 else math.nan, ("exp", "exp"))
    return functions_in(node.op)


def _batch_norm_inputs(node: Node) -> list[tuple[Value, Shape]]:
    data, *parameters = node.inputs.values()
    if node.attribute("training_mode") or len([name for name in node.proto.output if name]) > 1:
        raise Unsupported("it is in training mode")
    if not node.attribute("spatial", 1) or len(data.shape) < 2:
        raise Unsupported("its statistics are not per channel")
    if not all(value.is_constant for value in parameters):
        raise Unsupported("its parameters are not constants")
    for value in parameters:
        if value.shape != data.shape[1:2]:
            raise node.mismatch(f'"{value.name}" {value.shape} does not suit {data.shape[1]} channels')
    per_channel = (data.shape[1], *[1] * len(data.shape[2:]))
    return [(data, data.shape), *((value, per_channel) for value in parameters)]


def _batch_norm(node: Node) -> Nest:
    # The mean and variance merge into the scale and bias ahead of time, which leaves one MAC.
    data, scale, bias = (value for value, _ in _batch_norm_inputs(node)[:3])
    loops = inherit_loops(data.shape, [data])
    reads = [Read(data, along(*loops)), Read(scale, along(loops[1])), Read(bias, along(loops[1]))]
    return Nest("elementwise", loop_sizes(loops, data.shape), reads, along(*loops))


RULES = {
    **dict.fromkeys([*_OPS, *_VARIADIC], OperatorRule(_elementwise, _COEFFICIENTS, pointwise=_inputs)),
    # Only the routing of experts writes these two.
    **dict.fromkeys((DISPATCH, "TopKValues"), OperatorRule(_elementwise)),
    "Trilu": OperatorRule(_elementwise, ("upper",)),
    "BatchNormalization": OperatorRule(
        _batch_norm, ("epsilon", "momentum", "spatial", "training_mode"), pointwise=_batch_norm_inputs
    ),
}
