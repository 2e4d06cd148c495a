"""The operators of linear attention and state-space models, which carry a state from one call to the next."""

import math

import numpy as np
from onnx import helper

from stream_sim.formats.onnx.graph import Value
from stream_sim.formats.onnx.rewrite.builder import Builder, Results, Rewrite
from stream_sim.model.workload.limits import MAX_STEPS
from stream_sim.model.workload.views import Shape

_UPDATE_RULES = ("linear", "gated", "delta", "gated_delta")


def _zeros(b: Builder, shape: Shape, like: Value) -> Value:
    return b.filled(shape, np.zeros(1, helper.tensor_dtype_to_np_dtype(like.element_type))[0])


def _causal_conv(b: Builder, x: Value, w: Value, bias: Value | None, past: Value | None) -> Results:
    (batch, channels, length), dilation = x.shape, b.node.attribute("dilation", 1)
    kept, activation = (w.shape[2] - 1) * dilation, b.node.attribute("activation", "none")
    if dilation < 1 or w.shape[:-1] != (channels, 1) or (past and past.shape != (batch, channels, kept)):
        raise b.node.unsuited()
    if activation not in ("none", "silu", "swish"):
        raise b.node.error(f'its activation "{activation}" is unknown')
    if kept:
        x = b.concat([past, x], 2) if past else b.op("Pad", x, [0, 0, kept, 0, 0, 0])
    y = b.op("Conv", x, w, bias, part="", group=channels, dilations=[dilation])
    present = b.slice(x, 2, length, length + kept) if kept else _zeros(b, (batch, channels, 0), x)
    return [y if activation == "none" else b.op("Mul", y, b.op("Sigmoid", y), part="silu"), present]


def _standard(
    b: Builder, q: Value, k: Value, v: Value, past: Value | None, decay: Value | None, beta: Value | None
) -> Results:
    keys = b.node.attribute("kv_num_heads")
    return _recurrence(b, keys, b.node.attribute("v_num_heads") or keys, q, k, v, past, decay, beta)


def _runtime(
    b: Builder, q: Value, k: Value, v: Value, past: Value | None, decay: Value | None, beta: Value | None
) -> Results:
    """ONNX Runtime's attribute counts the heads of values, and those of keys follow from their width."""
    keys = k.shape[-1] * b.node.attribute("q_num_heads") // q.shape[-1]
    return _recurrence(b, keys, b.node.attribute("kv_num_heads"), q, k, v, past, decay, beta)


def _recurrence(
    b: Builder,
    key_heads: int,
    state_heads: int,
    q: Value,
    k: Value,
    v: Value,
    past: Value | None,
    decay: Value | None,
    beta: Value | None,
) -> Results:
    """Token by token. Several queries may share a state, and several states a key or a query."""
    attribute, (batch, steps, _) = b.node.attribute, q.shape
    query_heads, rule = attribute("q_num_heads"), attribute("update_rule", "gated_delta")
    if rule not in _UPDATE_RULES or ("gated" in rule, "delta" in rule) != (bool(decay), bool(beta)):
        raise b.node.error(f'its update rule "{rule}" is unknown, or does not suit its decay and beta')
    heads, queries = min(query_heads, key_heads), max(query_heads // state_heads, 1)
    if heads < 1 or state_heads % heads or not {key_heads, query_heads / queries} <= {heads, state_heads}:
        raise b.node.error("its heads of queries, keys and values do not divide into groups")
    states = state_heads // heads
    if steps > MAX_STEPS:
        raise b.node.error(
            f"its {steps:,} steps are past the limit of {MAX_STEPS:,}", "Use a shorter sequence (--dim, --input-shape)."
        )
    like = past or q

    def by_head(value: Value, *sizes: int) -> Value:
        """As (batch, heads, states, tokens × rows, width), given all those sizes but the batch and the tokens."""
        if value.shape[:-1] != (batch, steps):
            raise b.node.unsuited()
        split = b.reshape(b.cast(value, like.element_type), batch, steps, *sizes)
        return b.reshape(b.transpose(split, 0, 2, 3, 1, 4, 5), batch, *sizes[:2], steps * sizes[2], -1)

    keys, values = by_head(k, heads, key_heads // heads, 1, -1), by_head(v, heads, states, 1, -1)
    depth, width = keys.shape[-1], values.shape[-1]
    rows, columns = by_head(q, heads, query_heads // (heads * queries), queries, depth), b.swap_last(keys)
    state_shape = state_heads, depth, width
    gates = decay and b.swap_last(b.op("Exp", by_head(decay, heads, states, 1, -1), part="decay"))
    rates = beta and by_head(beta, *((heads, states) if beta.shape[-1] > 1 else (1, 1)), 1, 1)
    if (past and past.shape != (batch, *state_shape)) or (gates and gates.shape[3] not in (1, depth)):
        raise b.node.unsuited()
    state = b.reshape(past or _zeros(b, (batch, *state_shape), q), batch, heads, states, depth, width)
    outputs, history = [], []
    for t in range(steps):
        b.prefix = f"step_{t}/"
        update = b.slice(values, 3, t, t + 1)
        if gates:
            state = b.op("Mul", state, b.slice(gates, 4, t, t + 1), part="decayed")
        if rates:
            recalled = b.op("MatMul", b.slice(keys, 3, t, t + 1), state, part="recalled")
            error = b.op("Sub", update, recalled, part="error")
            update = b.op("Mul", error, b.slice(rates, 3, t, t + 1), part="update")
        state = b.add(b.op("MatMul", b.slice(columns, 4, t, t + 1), update, part="outer"), state, "state")
        output = b.op("MatMul", b.slice(rows, 3, t * queries, (t + 1) * queries), state, part="output")
        outputs.append(b.scale(output, attribute("scale") or 1 / math.sqrt(depth)))
        history += [b.reshape(state, batch, 1, *state_shape)] if 2 in b.node.outputs else []
    b.prefix = ""
    by_token = b.transpose(b.reshape(b.concat(outputs, 3), batch, state_heads, steps, -1), 0, 2, 1, 3)
    y = b.cast(b.reshape(by_token, batch, steps, -1), q.element_type)
    return [y, b.reshape(state, batch, *state_shape), b.concat(history, 1) if history else None]


_ATTENTION = ("chunk_size", "kv_num_heads", "q_num_heads", "scale", "update_rule")
_OF_CONV = ("activation", "dilation")
_PLAIN_CONV = (("channels_last", 0), ("ndim", 1), ("state_window", 0))

RULES = {
    "CausalConvWithState": Rewrite(_causal_conv, _OF_CONV),
    "LinearAttention": Rewrite(_standard, (*_ATTENTION, "v_num_heads")),
    "com.microsoft.CausalConvWithState": Rewrite(_causal_conv, _OF_CONV, _PLAIN_CONV),
    "com.microsoft.LinearAttention": Rewrite(_runtime, _ATTENTION, (("state_window", 0),)),
}
