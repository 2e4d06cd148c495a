"""Mixtures of experts, in the form that a model would write out: TopK, Gather and MatMul."""

import math

from onnx import TensorProto

from stream_sim.formats.onnx.graph import Unsupported, Value
from stream_sim.formats.onnx.rewrite.builder import Builder, Rewrite
from stream_sim.model.workload.views import blocked

Projection = tuple[Value, Value | None]
"""Weights of (experts, outputs, inputs), and their bias."""

_PACKED = {2: "UINT2", 4: "UINT4", 8: "UINT8"}


def _mixture(b: Builder, x: Value, logits: Value, up: Projection, down: Projection, third: Projection | None) -> Value:
    tokens, k = math.prod(x.shape[:-1]), b.node.attribute("k", 1)
    if logits.shape != (tokens, up[0].shape[0]) or not 1 <= k <= logits.shape[1]:
        raise b.node.unsuited()
    if not all(each[0].is_constant for each in (up, down, third) if each):
        raise Unsupported("its experts are not constants")
    if b.node.attribute("use_sparse_mixer"):
        b.assume("A sparse mixer is taken to cost what a softmax and a TopK do")
    shares, chosen = b.top_k(b.op("Softmax", logits, part="routing", axis=-1), k)
    if b.node.attribute("normalize_routing_weights"):
        shares = b.op("Div", shares, b.op("ReduceSum", shares, [-1], part="total"), part="normalized")

    def project(rows: Value, projection: Projection, part: str) -> Value:
        weights, bias = (each and b.op("Gather", each, chosen, part=f"{part}_experts") for each in projection)
        assert weights is not None
        product = b.op("MatMul", rows, b.swap_last(weights), part=part)
        return b.add(product, bias and b.reshape(bias, *product.shape), f"{part}_bias")

    rows = b.reshape(x, tokens, 1, 1, -1)
    hidden = _activated(b, project(rows, up, "fc1"), third and project(rows, third, "fc3"), down[0].shape[2])
    results = b.reshape(project(hidden, down, "fc2"), tokens, k, -1)
    weighted = b.op("Mul", results, b.reshape(shares, tokens, k, 1), part="weighted")
    return b.reshape(b.op("ReduceSum", weighted, [1], part="combined"), *x.shape)


def _activated(b: Builder, gate: Value, linear: Value | None, width: int) -> Value:
    attribute, shape = b.node.attribute, (*gate.shape[:-1], width)
    kind = attribute("activation_type", "relu")
    if gate.shape[-1] == 2 * width and attribute("swiglu_fusion") == 2:
        gate, linear = b.split(gate, 3, [width, width])
    elif gate.shape[-1] == 2 * width:
        gate, linear = (b.reshape(each, *shape) for each in b.split(b.reshape(gate, *shape, 2), 4, [1, 1]))
    if kind == "swiglu" and linear:
        if (limit := attribute("swiglu_limit", math.inf)) < math.inf:
            gate, linear = b.op("Clip", gate, None, limit), b.op("Clip", linear, -limit, limit)
        linear = b.op("Add", linear, beta) if (beta := attribute("activation_beta")) else linear
    if kind in ("silu", "swiglu"):
        alpha = attribute("activation_alpha", 1) if kind == "swiglu" else 1
        gate = b.op("Mul", gate, b.op("Sigmoid", b.scale(gate, alpha)), part="silu")
    elif kind in ("gelu", "geglu"):
        gate = b.op("Gelu", gate, approximate="tanh")
    elif kind in ("relu", "relu2"):
        gate = b.op("Relu", gate)
        gate = b.op("Mul", gate, gate, part="squared") if kind == "relu2" else gate
    elif kind != "identity":
        b.refuse(f'its activation "{kind}" is not modelled')
    return b.op("Mul", gate, linear, part="gated") if linear else gate


def _float(
    b: Builder,
    x: Value,
    logits: Value,
    w1: Value,
    b1: Value | None,
    w2: Value,
    b2: Value | None,
    w3: Value | None,
    b3: Value | None,
) -> Value:
    if w2.shape[1] != x.shape[-1]:  # early releases stored them as (experts, inputs, outputs)
        w1, w2, w3 = b.swap_last(w1), b.swap_last(w2), w3 and b.swap_last(w3)
    return _mixture(b, x, logits, (w1, b1), (w2, b2), (w3, b3) if w3 else None)


def _quantised(b: Builder, x: Value, logits: Value, *_: Value | None) -> Value:
    inputs = b.node.inputs
    for position in sorted(inputs.keys() - range(14)):
        b.refuse(f'its input "{inputs[position].name}" is not modelled')

    def projection(number: int) -> Projection:
        packed, scales, bias = inputs[3 * number - 1], inputs[3 * number], inputs.get(3 * number + 1)
        bits = b.node.attribute(f"fc{number}_expert_weight_bits") or b.node.attribute("expert_weight_bits", 4)
        if _PACKED.get(bits) not in TensorProto.DataType.keys() or not packed.is_constant:  # noqa: SIM118 (no dict)
            raise Unsupported(f"its experts are not constants of a type that ONNX has, with {bits} bits")
        experts, outputs = scales.shape[:2]
        shape = experts, outputs, math.prod(packed.shape) * 8 // (bits * experts * outputs)
        weights = b.unpacked(packed, shape, TensorProto.DataType.Value(_PACKED[bits]))
        for each in filter(None, (scales, inputs.get(10 + number))):
            weights.add_scale(each, blocked(shape, (*each.shape, 1)[:3]))
        return b.free("Cast", weights, to=x.element_type), bias

    return _mixture(b, x, logits, projection(1), projection(2), projection(3) if 8 in inputs else None)


def _grouped(b: Builder, x: Value, w: Value, chosen: Value, bias: Value | None) -> Value:
    (tokens, depth), (_, choices), is_swapped = x.shape, chosen.shape, b.node.attribute("transB")
    experts, inputs, outputs = (w.shape[n] for n in ((0, 2, 1) if is_swapped else (0, 1, 2)))
    if (len(w.shape), chosen.shape[0], inputs) != (3, tokens, depth) or (bias and bias.shape != (experts, outputs)):
        raise b.node.unsuited()
    weights = b.op("Gather", w, chosen, part="experts")
    b.nodes[-1].is_routed = w.is_constant  # even if no TopK chose them
    product = b.op(
        "MatMul", b.reshape(x, tokens, 1, 1, depth), b.swap_last(weights) if is_swapped else weights, part=""
    )
    return b.add(b.reshape(product, tokens, choices, outputs), bias and b.op("Gather", bias, chosen, part="biases"))


_COMMON = (
    *("activation_alpha", "activation_beta", "activation_type", "k", "normalize_routing_weights", "swiglu_fusion"),
    *("swiglu_limit", "swiglu_limit_after_activation", "use_sparse_mixer"),
)
_PACKING = ("accuracy_level", "block_size", "expert_weight_bits", "weights_prepacked")

RULES = {
    "GroupedMatMul": Rewrite(_grouped, ("transB",)),
    "com.microsoft.MoE": Rewrite(_float, _COMMON),
    "com.microsoft.QMoE": Rewrite(
        _quantised, (*_COMMON, *_PACKING, *(f"fc{n}_expert_weight_bits" for n in (1, 2, 3))), (("quant_type", "int"),)
    ),
}
