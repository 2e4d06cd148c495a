"""Quantised operators, as float operators between DequantizeLinear and QuantizeLinear."""

import math
from collections.abc import Callable

import numpy as np
from onnx import TensorProto

from stream_sim.formats.onnx.graph import Unsupported, Value
from stream_sim.formats.onnx.rewrite.builder import Builder, Rewrite
from stream_sim.model.workload.network import Axis
from stream_sim.model.workload.views import blocked

WINDOW = ("auto_pad", "dilations", "group", "kernel_shape", "pads", "strides")
_POOL = ("auto_pad", "ceil_mode", "count_include_pad", "kernel_shape", "pads", "strides")
_MAX_POOL = ("auto_pad", "ceil_mode", "dilations", "kernel_shape", "pads", "strides")
_GATHER_BLOCKS = ("bits", "block_size", "gather_axis", "quantize_axis")
_BNB4 = ("K", "N", "block_size", "quant_type", "training_mode", "transB")
_N_BITS = ("K", "N", "accuracy_level", "bits", "block_size", "weight_prepacked")
_PACKED = {2: "UINT2", 4: "UINT4", 8: "UINT8"}


def dequantise(b: Builder, data: Value, scale: Value | None, zero: Value | None, *, axis: int = -1) -> Value:
    if scale:
        return b.op("DequantizeLinear", data, scale, zero, axis=axis)
    ones = b.filled(zero.shape if zero else (), np.float32(1))
    ones.is_implied = True
    return b.op("DequantizeLinear", data, ones, zero, axis=axis)


def _quantise(b: Builder, data: Value, scale: Value, zero: Value | None, like: Value) -> Value:
    return b.op("QuantizeLinear", data, scale, zero, output_dtype=(zero or like).element_type)


def _bias(b: Builder, bias: Value | None, data_scale: Value, weight_scale: Value) -> Value | None:
    """An integer bias has the scale of the accumulator."""
    return bias and dequantise(b, bias, b.op("Mul", data_scale, weight_scale), None)


def _accumulators(value: Value) -> Value:
    value.element_type = TensorProto.INT32
    return value


def _channels_first(b: Builder, data: Value, apply: Callable[[Value], Value]) -> Value:
    if not b.node.attribute("channels_last"):
        return apply(data)
    last = len(data.shape) - 1
    return b.transpose(apply(b.transpose(data, 0, last, *range(1, last))), 0, *range(2, last + 1), 1)


def _conv(b: Builder, *inputs: Value) -> Value:
    x, x_scale, x_zero, w, w_scale, w_zero, y_scale, y_zero, *rest = inputs
    parameters = dequantise(b, w, w_scale, w_zero, axis=0), _bias(b, rest[0] if rest else None, x_scale, w_scale)
    data = dequantise(b, x, x_scale, x_zero)
    y = _channels_first(b, data, lambda data: b.op("Conv", data, *parameters, part="", **b.attributes(*WINDOW)))
    return _quantise(b, y, y_scale, y_zero, x)


def _gemm(
    b: Builder,
    x: Value,
    x_scale: Value,
    x_zero: Value,
    w: Value,
    w_scale: Value,
    w_zero: Value,
    bias: Value | None,
    y_scale: Value | None,
    y_zero: Value | None,
) -> Value:
    weights = dequantise(b, w, w_scale, w_zero, axis=0 if b.node.attribute("transB") else 1)
    operands = dequantise(b, x, x_scale, x_zero), weights, _bias(b, bias, x_scale, w_scale)
    y = b.op("Gemm", *operands, part="", beta=b.node.attribute("alpha"), **b.attributes("alpha", "transA", "transB"))
    return _quantise(b, y, y_scale, y_zero, x) if y_scale else y


def _linear(op: str, operands: int, *attributes: str) -> Rewrite:
    """An operator whose inputs are (data, scale, zero point) per operand, and then the result's two."""

    def expand(b: Builder, *inputs: Value) -> Value:
        def apply(first: Value) -> Value:
            opset = b.attributes("opset") | ({"opset": 17} if op == "ReduceMean" else {})  # `axes` as an attribute
            return b.op(op, first, *others, part="", **opset, **b.attributes(*attributes))

        first, *others = (dequantise(b, *inputs[3 * i : 3 * i + 3]) for i in range(operands))
        y_zero = b.node.inputs.get(3 * operands + 1)
        return _quantise(b, _channels_first(b, first, apply), inputs[3 * operands], y_zero, inputs[0])

    return Rewrite(expand, (*attributes, "channels_last", "opset"))


def _concat(b: Builder, y_scale: Value, y_zero: Value, *inputs: Value) -> Value:
    parts = [dequantise(b, *inputs[i : i + 3]) for i in range(0, len(inputs), 3)]
    return _quantise(b, b.concat(parts, b.node.attribute("axis")), y_scale, y_zero, inputs[0])


def _where(b: Builder, condition: Value, *inputs: Value) -> Value:
    chosen = b.op("Where", condition, dequantise(b, *inputs[:3]), dequantise(b, *inputs[3:6]), part="")
    return _quantise(b, chosen, inputs[6], inputs[7], inputs[0])


def _conv_integer(b: Builder, x: Value, w: Value, x_zero: Value | None, w_zero: Value | None) -> Value:
    operands = dequantise(b, x, None, x_zero), dequantise(b, w, None, w_zero, axis=0)
    return _accumulators(b.op("Conv", *operands, part="", **b.attributes(*WINDOW)))


def _matmul_integer(b: Builder, x: Value, w: Value, x_zero: Value | None, w_zero: Value | None) -> Value:
    return _accumulators(b.op("MatMul", dequantise(b, x, None, x_zero), dequantise(b, w, None, w_zero), part=""))


def _matmul_to_float(
    b: Builder,
    x: Value,
    w: Value,
    x_scale: Value,
    w_scale: Value,
    x_zero: Value | None,
    w_zero: Value | None,
    bias: Value | None,
) -> Value:
    return b.add(b.op("MatMul", dequantise(b, x, x_scale, x_zero), dequantise(b, w, w_scale, w_zero), part=""), bias)


def _dynamic(b: Builder, x: Value) -> tuple[Value, Value, Value]:
    b.assume("The range of a dynamically quantised tensor is found at no cost, and holds no tile back")
    scale, zero = b.source("scale", (), TensorProto.FLOAT), b.source("zero_point", (), TensorProto.UINT8)
    return _quantise(b, x, scale, zero, zero), scale, zero


def _dynamic_matmul(b: Builder, x: Value, w: Value, w_scale: Value, w_zero: Value | None, bias: Value | None) -> Value:
    data, scale, zero = _dynamic(b, x)
    return _matmul_to_float(b, data, w, scale, w_scale, zero, w_zero, bias)


def _unpack(b: Builder, packed: Value, shape: tuple[int, ...], *scales: Value | None) -> Value:
    bits = b.node.attribute("bits", 4)
    if _PACKED.get(bits) not in TensorProto.DataType.keys():  # noqa: SIM118 (it is no dict)
        b.refuse(f"ONNX has no type for its weights of {bits} bits")
        bits = 8
    if not all(value.is_constant for value in (packed, *scales) if value):
        b.refuse("its packed weights or their scales are not constants")
    return b.unpacked(packed, shape, TensorProto.DataType.Value(_PACKED[bits]))


def _matmul_n_bits(
    b: Builder, x: Value, w: Value, scales: Value, zeros: Value | None, groups: Value | None, bias: Value | None
) -> Value:
    rows, columns, block = (b.node.attribute(name) for name in ("K", "N", "block_size"))
    weights = _unpack(b, w, (rows, columns), scales, zeros, groups)
    for scale in filter(None, (scales, zeros)):
        count = math.prod(scale.shape)
        if count % columns:  # its blocks run on from one column into the next
            weights.add_scale(scale, (Axis(count, ((0, 1), (1, rows)), divisor=-(-rows * columns // count)),))
        else:
            weights.add_scale(scale, blocked(weights.shape, (count // columns, columns), block)[::-1])
    if groups:
        weights.add_scale(groups, blocked(weights.shape, (rows, 1))[:1])
    return b.add(b.op("MatMul", x, b.free("Cast", weights, to=x.element_type), part=""), bias)


def _matmul_bnb4(b: Builder, x: Value, w: Value, scales: Value) -> Value:
    if not b.node.attribute("transB", 1):
        raise Unsupported("its weights are not transposed")
    return _matmul_n_bits(b, x, w, scales, None, None, None)


def _max_pool(b: Builder, x: Value) -> Value:
    pooled = b.op("MaxPool", b.transpose(x, 0, 3, 1, 2), part="", **b.attributes(*_MAX_POOL))
    return b.transpose(pooled, 0, 2, 3, 1)


def _gather_blocks(b: Builder, table: Value, indices: Value, scales: Value, zeros: Value | None) -> Value:
    if table.element_type == TensorProto.UINT8:
        width = table.shape[-1] * 8 // b.node.attribute("bits", 4)
        table = _unpack(b, table, (*table.shape[:-1], width), scales, zeros)
    elif not all(value.is_constant for value in (table, scales, zeros) if value):
        raise Unsupported("its table is not a constant")
    for scale in filter(None, (scales, zeros)):
        table.add_scale(scale, blocked(table.shape, scale.shape, b.node.attribute("block_size", 128)))
    axis = b.node.attribute("gather_axis", 0)
    return b.op("Gather", b.free("Cast", table, to=scales.element_type), indices, part="", axis=axis)


def _standard(b: Builder, data: Value, scale: Value, zero: Value | None) -> Value:
    return b.op(b.node.proto.op_type, data, scale, zero, part="", **b.attributes("axis"))


RULES = {
    "ConvInteger": Rewrite(_conv_integer, WINDOW),
    "DynamicQuantizeLinear": Rewrite(_dynamic),
    "MatMulInteger": Rewrite(_matmul_integer),
    "QLinearConv": Rewrite(_conv, WINDOW),
    "QLinearMatMul": _linear("MatMul", 2),
    "com.microsoft.DequantizeLinear": Rewrite(_standard, ("axis",)),
    "com.microsoft.DynamicQuantizeMatMul": Rewrite(_dynamic_matmul),
    "com.microsoft.GatherBlockQuantized": Rewrite(_gather_blocks, _GATHER_BLOCKS),
    "com.microsoft.MatMulBnb4": Rewrite(_matmul_bnb4, _BNB4),
    "com.microsoft.MatMulIntegerToFloat": Rewrite(_matmul_to_float),
    "com.microsoft.MatMulNBits": Rewrite(_matmul_n_bits, _N_BITS),
    "com.microsoft.NhwcMaxPool": Rewrite(_max_pool, _MAX_POOL),
    "com.microsoft.QGemm": Rewrite(_gemm, ("alpha", "transA", "transB")),
    "com.microsoft.QLinearAdd": _linear("Add", 2),
    "com.microsoft.QLinearAveragePool": _linear("AveragePool", 1, *_POOL),
    "com.microsoft.QLinearConcat": Rewrite(_concat, ("axis",)),
    "com.microsoft.QLinearConv": Rewrite(_conv, (*WINDOW, "channels_last")),
    "com.microsoft.QLinearGlobalAveragePool": _linear("GlobalAveragePool", 1),
    "com.microsoft.QLinearLeakyRelu": _linear("LeakyRelu", 1, "alpha"),
    "com.microsoft.QLinearMul": _linear("Mul", 2),
    "com.microsoft.QLinearReduceMean": _linear("ReduceMean", 1, "axes", "keepdims"),
    "com.microsoft.QLinearSigmoid": _linear("Sigmoid", 1),
    "com.microsoft.QLinearSoftmax": _linear("Softmax", 1, "axis"),
    "com.microsoft.QLinearWhere": Rewrite(_where),
    "com.microsoft.QuantizeLinear": Rewrite(_standard, ("axis",)),
}
