"""Attention as two matmuls and a softmax. Its operands are (batch, heads, positions, features) throughout."""

from collections.abc import Sequence

import numpy as np
from onnx import TensorProto

from stream_sim.formats.onnx.graph import Value
from stream_sim.formats.onnx.masks import HIDDEN
from stream_sim.formats.onnx.rewrite.builder import Builder, Results, Rewrite
from stream_sim.formats.onnx.rewrite.quantised import dequantise
from stream_sim.formats.onnx.rewrite.rotary import angles, merge_heads, rotate, split_heads
from stream_sim.model.workload.masks import Band


def _attend(b: Builder, q: Value, k: Value, v: Value, masks: Sequence[Value | None], band: Band | None) -> Value:
    (batch, heads, length, size), groups = q.shape, k.shape[1]
    if heads % groups:
        raise b.node.mismatch(f"its {heads} query heads do not divide among {groups} key heads")

    def grouped(x: Value) -> Value:
        """Heads that share their keys get an axis of their own, so that the keys are not repeated."""
        first, own, *rest = (1, 1, 1, 1, *x.shape)[-4:]
        return x if heads == groups else b.reshape(x, first, min(own, groups), -1, *rest)

    scores = b.op("MatMul", grouped(q), grouped(b.swap_last(k)), part="scores")
    scores = b.scale(scores, b.node.attribute("scale") or size**-0.5)
    if cap := b.node.attribute("softcap"):
        scores = b.scale(b.op("Tanh", b.scale(scores, 1 / cap)), cap)
    for mask in filter(None, masks):
        if mask.element_type == TensorProto.BOOL:
            scores = b.op("Where", grouped(mask), scores, _number(b, HIDDEN, scores), part="mask")
        else:
            scores = b.add(scores, grouped(b.cast(mask, scores.element_type)), "mask")
    if band:
        scores = b.free("Add", scores, b.cast(_written_out(b, band, length, k.shape[2]), scores.element_type))
    weights = b.op("Softmax", scores, part="softmax", axis=-1)
    # A query that sees no key has no tile that could write its result.
    if band and all(len(range(*band.keys_of(row, row, k.shape[2]))) for row in (0, length - 1)):
        b.nodes[-1].band = band
    context = b.op("MatMul", weights, grouped(v), part="context")
    return b.reshape(context, batch, heads, length, -1)


def _number(b: Builder, number: float, like: Value) -> Value:
    return b.cast(b.constant(np.array(number, np.float32)), like.element_type)


def _band(past: int, back: int = -1, ahead: int = -1) -> Band | None:
    """-1 is all keys."""
    return Band(past, back if back >= 0 else None, ahead if ahead >= 0 else None) if max(back, ahead) >= 0 else None


def _written_out(b: Builder, band: Band, queries: int, keys: int) -> Value:
    hidden = b.op("Expand", np.array(HIDDEN, np.float32), [queries, keys])
    late = b.op("Trilu", hidden, np.array(keys if band.ahead is None else band.past + band.ahead + 1), upper=1)
    early = None if band.back is None else b.op("Trilu", hidden, np.array(band.past - band.back - 1), upper=0)
    return b.add(late, early, "band")


def _causal(b: Builder, q: Value, k: Value) -> Band | None:
    return _band(k.shape[2] - q.shape[2], ahead=0) if b.node.attribute("unidirectional") else None


def _extend(b: Builder, past: Value | None, new: Value) -> Value:
    return b.concat([past, new], 2) if past else new


def _padding(b: Builder, mask: Value | None, q: Value, k: Value) -> Value | None:
    """Which keys count, from either the length of each sequence or a flag per key."""
    if not mask:
        return None
    batch, keys = q.shape[0], k.shape[2]
    if mask.shape == (batch,):
        return b.op("Less", b.counting(keys, np.int32), b.reshape(mask, batch, 1, 1, 1), part="padding")
    if len(mask.shape) in (2, 3) and mask.shape[-1] in (1, keys):
        return b.cast(b.reshape(mask, mask.shape[0], 1, -1, mask.shape[-1]), TensorProto.BOOL)
    b.refuse(f"its mask of shape {mask.shape} is not modelled")
    return None


def _standard(
    b: Builder,
    query: Value,
    key: Value,
    value: Value,
    mask: Value | None,
    past_key: Value | None,
    past_value: Value | None,
    lengths: Value | None,
) -> Results:
    attribute = b.node.attribute
    q = split_heads(b, query, attribute("q_num_heads"))
    k = _extend(b, past_key, split_heads(b, key, attribute("kv_num_heads")))
    v = _extend(b, past_value, split_heads(b, value, attribute("kv_num_heads")))
    past = past_key.shape[2] if past_key else 0
    if lengths:
        b.assume("The KV cache is taken to be full")
        past = k.shape[2] - q.shape[2]
    if mask and mask.shape[-1] not in (1, k.shape[2]):
        b.refuse("its mask is shorter than its keys")
        mask = None
    ahead = 0 if attribute("is_causal") else attribute("right_window_size", -1)
    y = _attend(b, q, k, v, [mask], _band(past, attribute("left_window_size", -1), ahead))
    return [y if len(query.shape) == 4 else merge_heads(b, y), k, v]


def _projecting(
    b: Builder, x: Value, w: Value, bias: Value | None, mask: Value | None, past: Value | None, extra: Value | None
) -> Results:
    """Attention with its three projections, whose weights lie side by side."""
    if b.node.attribute("do_rotary") or b.node.attribute("past_present_share_buffer"):
        b.refuse("it rotates its heads or shares its cache's buffer")
    widths = b.node.attribute("qkv_hidden_sizes") or [w.shape[1] // 3] * 3
    biases: Results = b.split(bias, 0, widths) if bias else [None] * 3
    q, k, v = (
        split_heads(b, b.add(b.op("MatMul", x, weights, part=part), own), b.node.attribute("num_heads"))
        for part, weights, own in zip(("query", "key", "value"), b.split(w, 1, widths), biases, strict=True)
    )
    if past:
        k, v = _extend(b, b.pick(past, 0), k), _extend(b, b.pick(past, 1), v)
    y = merge_heads(b, _attend(b, q, k, v, [_padding(b, mask, q, k), extra], _causal(b, q, k)))
    if b.node.attribute("past_present_share_buffer"):
        return [y, past]
    return [y, b.stack([k, v]) if 1 in b.node.outputs else None]


def _quantised(
    b: Builder,
    x: Value,
    w: Value,
    bias: Value,
    x_scale: Value,
    w_scale: Value,
    mask: Value | None,
    x_zero: Value | None,
    w_zero: Value | None,
    past: Value | None,
) -> Results:
    return _projecting(b, dequantise(b, x, x_scale, x_zero), dequantise(b, w, w_scale, w_zero), bias, mask, past, None)


def _unpack(b: Builder, packed: Value) -> list[Value]:
    """The operands in (batch, positions, heads, operands, features)."""
    parts = b.split(packed, 3, [1] * packed.shape[3])
    return [b.reshape(part, *packed.shape[:2], -1) for part in parts]


def _multi_head(
    b: Builder,
    query: Value,
    key: Value | None,
    value: Value | None,
    bias: Value | None,
    mask: Value | None,
    extra: Value | None,
    past_key: Value | None,
    past_value: Value | None,
) -> Results:
    given = filter(None, (query, key, value))
    operands = [part for x in given for part in (_unpack(b, x) if len(x.shape) == 5 else [x])]
    if bias:  # Keys and values that come split into heads have had theirs.
        width = operands[0].shape[2]
        biases = b.split(bias, 0, [width, width, bias.shape[0] - 2 * width])
        operands = [b.add(x, own) if len(x.shape) == 3 else x for x, own in zip(operands, biases, strict=True)]
    q, k, v = (split_heads(b, x, b.node.attribute("num_heads")) for x in operands)
    if 8 not in b.node.inputs:
        k, v = _extend(b, past_key, k), _extend(b, past_value, v)
    elif past_key and past_value:  # written in place, at an offset that is an input
        k, v = past_key, past_value
    return [merge_heads(b, _attend(b, q, k, v, [_padding(b, mask, q, k), extra], _causal(b, q, k))), k, v]


def _cached(b: Builder, new: int, is_borrowed: bool) -> int:
    """How many positions of GroupQueryAttention's cache come before the new ones.

    Its present has max(total, room) positions: the cache either grows, or is a buffer that has room for them.
    """
    cache, lengths, total, table, extra = map(b.node.inputs.get, (3, 5, 6, 7, 10))
    room = cache.shape[2] if cache else 0
    if total and total.data is not None:
        used = int(total.data.item())
    elif extra:
        used = extra.shape[3]
    else:
        used = 0
    if lengths and lengths.data is not None and used != new:  # a first prompt may be padded beyond its lengths
        used = max(int(lengths.data.max()) + 1, new)
    if not used:
        if cache:
            b.assume("The KV cache is taken to be full")
        grows = new > room or b.stored_shapes.get(1, ())[2:3] == (room + new,)
        if grows and not is_borrowed:  # it is no buffer
            return room
        used = min(room, table.shape[0]) if table and b.node.attribute("do_rotary") else room
    if not 0 <= used - new <= room:
        raise b.node.mismatch(f"{room} cached and {new} new positions do not make its total of {used}")
    return used - new


def _update(b: Builder, cache: Value | None, past: int, new: Value) -> tuple[Value, Value]:
    """The positions that are in use once `new` follows the first `past`, and the whole cache after that."""
    used = _extend(b, b.slice(cache, 2, 0, past) if cache and past else None, new)
    if cache and cache.shape[2] > used.shape[2]:
        return used, b.concat([used, b.slice(cache, 2, used.shape[2], cache.shape[2])], 2)
    return used, used


def _head_norm(b: Builder, x: Value, gain: Value | None, side: str) -> Value:
    epsilon = b.node.attribute(f"{side}_norm_epsilon") or b.node.attribute("qk_norm_epsilon", 1e-6)
    return b.op("RMSNormalization", x, gain, part=f"{side}_norm", epsilon=epsilon) if gain else x


def _grouped_query(b: Builder, query: Value, key: Value | None, value: Value | None, *_: Value | None) -> Results:
    attribute, inputs, new = b.node.attribute, b.node.inputs, query.shape[1]
    past_key, past_value, positions, extra, q_gain, k_gain = map(inputs.get, (3, 4, 9, 10, 14, 15))
    for position in sorted(inputs.keys() - {*range(11), 14, 15}):
        b.refuse(f'its input "{inputs[position].name}" is not modelled')
    if attribute("smooth_softmax", 0) > 0:
        b.refuse("it smooths its softmax")
    heads, groups = attribute("num_heads"), attribute("kv_num_heads")
    if key and value and not key.shape[1]:
        q = split_heads(b, query, heads)
        k = v = b.source("none", (q.shape[0], groups, 0, q.shape[3]), q.element_type)
    elif key and value:
        q, k, v = split_heads(b, query, heads), split_heads(b, key, groups), split_heads(b, value, groups)
    else:
        q, k, v = b.split(split_heads(b, query, heads + 2 * groups), 1, [heads, groups, groups])
    q, k = _head_norm(b, q, q_gain, "q"), _head_norm(b, k, k_gain, "k")
    is_borrowed = bool(past_key) and not k.shape[2]  # the cache of another layer, which has the new positions already
    past = _cached(b, new, is_borrowed)
    if attribute("do_rotary"):
        tables = angles(b, (inputs[7], inputs[8]), positions or past, new)
        q, k = (rotate(b, x, *tables, bool(attribute("rotary_interleaved"))) if x.shape[2] else x for x in (q, k))
    if is_borrowed and past_key and past_value:
        present_key, present_value = past_key, past_value
        k, v = b.slice(past_key, 2, 0, past + new), b.slice(past_value, 2, 0, past + new)
    else:
        (k, present_key), (v, present_value) = _update(b, past_key, past, k), _update(b, past_value, past, v)
    window = attribute("local_window_size", -1)
    band = _band(past, window - 1 if window > 0 else -1, 0 if attribute("causal", 1) else -1)
    y = _attend(b, q, k, v, [extra and b.slice(extra, 3, 0, past + new)], band)
    return [merge_heads(b, y), present_key, present_value]


_RUNTIME = ("mask_filter_value", "num_heads", "scale", "unidirectional")
_PROJECTING = (*_RUNTIME, "do_rotary", "past_present_share_buffer", "qkv_hidden_sizes", "rotary_embedding_dim")
_STANDARD = (
    *("is_causal", "kv_num_heads", "left_window_size", "q_num_heads", "qk_matmul_output_mode"),
    *("right_window_size", "scale", "softcap", "softmax_precision"),
)
_GROUPED = (
    *("causal", "do_rotary", "kv_num_heads", "local_window_size", "num_heads", "qk_output"),
    *("rotary_interleaved", "scale", "smooth_softmax", "softcap"),
    *("k_norm_epsilon", "q_norm_epsilon", "qk_norm_epsilon"),
)
_PLAIN_CACHE = (("k_quant_type", "NONE"), ("v_quant_type", "NONE"), ("sliding_window_cache", 0))

RULES = {
    "Attention": Rewrite(_standard, _STANDARD),
    "com.microsoft.Attention": Rewrite(_projecting, _PROJECTING),
    "com.microsoft.GroupQueryAttention": Rewrite(_grouped_query, _GROUPED, _PLAIN_CACHE),
    "com.microsoft.MultiHeadAttention": Rewrite(_multi_head, _RUNTIME),
    "com.microsoft.QAttention": Rewrite(_quantised, _PROJECTING),
}
