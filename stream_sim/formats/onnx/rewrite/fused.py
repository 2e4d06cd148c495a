"""Fused operators, most of them ONNX Runtime's, taken apart again."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from onnx import TensorProto

from stream_sim.formats.onnx.graph import Value
from stream_sim.formats.onnx.rewrite.builder import Builder, Results, Rewrite
from stream_sim.formats.onnx.rewrite.quantised import WINDOW, dequantise

_GEMM = ("alpha", "beta", "transA", "transB")
_OF_ACTIVATION = ("activation_alpha", "activation_beta", "activation_gamma")
_COEFFICIENTS = {
    **dict.fromkeys(("HardSwish", "Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"), ()),
    **dict.fromkeys(("Elu", "LeakyRelu", "ThresholdedRelu"), ("alpha",)),
    "HardSigmoid": ("alpha", "beta"),
    "Selu": ("alpha", "gamma"),
}


def activate(b: Builder, data: Value, name: str | None, coefficients: Sequence[float | None] = ()) -> Value:
    """Applies an activation that an attribute names."""
    if name == "Clip":
        return b.op(name, data, *coefficients)
    if name in _COEFFICIENTS:
        return b.op(name, data, **dict(zip(_COEFFICIENTS[name], coefficients, strict=False)))  # type: ignore[arg-type]
    if name:
        b.refuse(f'its activation "{name}" is not modelled')
    return data


def _conv(b: Builder, x: Value, w: Value, bias: Value | None, residual: Value | None) -> Value:
    y = b.add(b.op("Conv", x, w, bias, part="", **b.attributes(*WINDOW)), residual, "residual")
    return activate(b, y, b.node.attribute("activation"), b.node.attribute("activation_params", ()))


def _gemm(b: Builder, x: Value, w: Value, bias: Value | None) -> Value:
    coefficients = b.attributes(*_OF_ACTIVATION)
    y = b.op("Gemm", x, w, bias, part="", **b.attributes(*_GEMM))
    return activate(b, y, b.node.attribute("activation"), list(coefficients.values()))


def _matmul(b: Builder, left: Value, right: Value) -> Value:
    def operand(value: Value, side: str) -> Value:
        if b.node.attribute(f"transBatch{side}"):
            last = len(value.shape) - 1
            value = b.transpose(value, *range(1, last), 0, last)
        return b.swap_last(value) if b.node.attribute(f"trans{side}") else value

    return b.scale(b.op("MatMul", operand(left, "A"), operand(right, "B"), part=""), b.node.attribute("alpha", 1))


def _gelu(approximate: str, b: Builder, x: Value, bias: Value | None) -> Value:
    return b.op("Gelu", b.add(x, bias), part="", approximate=approximate)


def _gemm_gelu(b: Builder, x: Value, w: Value, bias: Value | None) -> Value:
    return b.op("Gelu", b.add(b.op("MatMul", x, w, part=""), bias), approximate="tanh")


def _quick_gelu(b: Builder, x: Value) -> Value:
    return b.op("Mul", x, b.op("Sigmoid", b.scale(x, b.node.attribute("alpha", 1.702))), part="")


def _gated(activation: str, b: Builder, gate: Value, linear: Value) -> Value:
    if gate.shape != linear.shape:
        raise b.node.unsuited()
    return b.op("Mul", b.op(activation, gate, **b.attributes("alpha", "approximate")), linear, part="")


def _cast_like(b: Builder, x: Value, like: Value) -> Value:
    rounding = b.attributes("round_mode", "saturate")
    return b.op("Cast", x, part="", opset=b.node.opset, to=like.element_type, **rounding)


def _norm(op: str, b: Builder, x: Value, gain: Value, shift: Value | None) -> Value:
    return b.op(op, x, gain, shift, part="", **b.attributes("axis", "epsilon"))


def _skip_norm(b: Builder, x: Value, skip: Value, gain: Value, shift: Value | None, bias: Value | None) -> Results:
    total = b.add(b.add(x, bias), skip, "skip")
    return [_norm("LayerNormalization", b, total, gain, shift), None, None, total]


def _skip_rms_norm(b: Builder, x: Value, skip: Value, gain: Value, bias: Value | None) -> Results:
    total = b.add(b.add(x, bias), skip, "skip")
    return [_norm("RMSNormalization", b, total, gain, None), None, None, total]


def _embed(
    b: Builder,
    tokens: Value,
    segments: Value | None,
    word_table: Value,
    position_table: Value,
    segment_table: Value | None,
    gain: Value,
    shift: Value,
    mask: Value | None,
    positions: Value | None,
) -> Results:
    batch, length = tokens.shape
    total = b.op("Gather", word_table, tokens, part="words")
    if positions:
        total = b.add(total, b.op("Gather", position_table, positions, part="positions"), "add_positions")
    else:
        total = b.add(total, b.slice(position_table, 0, 0, length), "add_positions")
    if segments and segment_table:
        total = b.add(total, b.op("Gather", segment_table, segments, part="segments"), "add_segments")
    if mask:
        lengths = b.op("ReduceSum", b.cast(mask, TensorProto.INT32), [1], part="lengths", keepdims=0)
    else:
        lengths = b.filled((batch,), np.int32(0))
    return [_norm("LayerNormalization", b, total, gain, shift), lengths, total]


def _quantised_embed(b: Builder, tokens: Value, segments: Value | None, *inputs: Value) -> Results:
    stored = zip(inputs[:5], inputs[6:11], inputs[11:16], strict=True)
    words, places, kinds, gain, shift = (data and dequantise(b, data, scale, zero) for data, scale, zero in stored)
    return _embed(b, tokens, segments, words, places, kinds, gain, shift, inputs[5], None)


RULES = {
    "CastLike": Rewrite(_cast_like, ("round_mode", "saturate")),
    "GeGLU": Rewrite(partial(_gated, "Gelu"), ("approximate",)),
    "SimplifiedLayerNormalization": Rewrite(partial(_norm, "RMSNormalization"), ("axis", "epsilon", "stash_type")),
    "SwiGLU": Rewrite(partial(_gated, "Swish"), ("alpha",)),
    "com.microsoft.BiasGelu": Rewrite(partial(_gelu, "none")),
    "com.microsoft.EmbedLayerNormalization": Rewrite(_embed, ("epsilon", "mask_index_type")),
    "com.microsoft.FastGelu": Rewrite(partial(_gelu, "tanh")),
    "com.microsoft.FusedConv": Rewrite(_conv, (*WINDOW, "activation", "activation_params")),
    "com.microsoft.FusedGemm": Rewrite(_gemm, (*_GEMM, "activation", *_OF_ACTIVATION)),
    "com.microsoft.FusedMatMul": Rewrite(_matmul, ("alpha", "transA", "transB", "transBatchA", "transBatchB")),
    "com.microsoft.Gelu": Rewrite(partial(_gelu, "none")),
    "com.microsoft.GemmFastGelu": Rewrite(_gemm_gelu),
    "com.microsoft.QEmbedLayerNormalization": Rewrite(_quantised_embed, ("epsilon",)),
    "com.microsoft.QuickGelu": Rewrite(_quick_gelu, ("alpha",)),
    "com.microsoft.SkipLayerNormalization": Rewrite(_skip_norm, ("epsilon",)),
    "com.microsoft.SkipSimplifiedLayerNormalization": Rewrite(_skip_rms_norm, ("epsilon",)),
    "com.microsoft.TransposeMatMul": Rewrite(_matmul, ("alpha", "transA", "transB")),
}
