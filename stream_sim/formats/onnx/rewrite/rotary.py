"""Rotary position embedding, as two products and a sum."""

import numpy as np

from stream_sim.formats.onnx.graph import Value
from stream_sim.formats.onnx.rewrite.builder import Builder, Rewrite


def angles(b: Builder, tables: tuple[Value, Value], positions: Value | int, length: int) -> tuple[Value, Value]:
    """The rows of the cosine and sine tables: at `positions`, or `length` of them from a known start."""

    def rows(table: Value, part: str) -> Value:
        if isinstance(positions, int):
            return b.slice(table, 0, positions, positions + length)
        return b.op("Gather", table, positions, part=part)

    return rows(tables[0], "cos"), rows(tables[1], "sin")


def rotate(b: Builder, x: Value, cos: Value, sin: Value, is_interleaved: bool) -> Value:
    """Turns the leading pairs of each head of `x`, which is (batch, heads, positions, features)."""
    (*outer, length, size), half = x.shape, cos.shape[-1]
    axis, pairs, single = (4, (half, 2), (half, 1)) if is_interleaved else (3, (2, half), (1, half))
    turning = b.reshape(b.slice(x, 3, 0, 2 * half), *outer, length, *pairs)
    cos, sin = (b.reshape(table, -1, 1, length, *single) for table in (cos, sin))
    first, second = b.split(turning, axis, [1, 1])
    across = b.concat([b.free("Neg", second), first], axis)
    products = b.op("Mul", turning, cos, part="times_cos"), b.op("Mul", across, sin, part="times_sin")
    turned = b.reshape(b.op("Add", *products, part="rotated"), *outer, length, 2 * half)
    return turned if 2 * half == size else b.concat([turned, b.slice(x, 3, 2 * half, size)], 3)


def split_heads(b: Builder, x: Value, heads: int) -> Value:
    """(batch, positions, heads × features) as (batch, heads, positions, features), unless it is so already."""
    return x if len(x.shape) == 4 else b.transpose(b.reshape(x, *x.shape[:2], heads, -1), 0, 2, 1, 3)


def merge_heads(b: Builder, x: Value) -> Value:
    return b.reshape(b.transpose(x, 0, 2, 1, 3), x.shape[0], x.shape[2], -1)


def _embed(b: Builder, x: Value, cos: Value, sin: Value, heads: int) -> Value:
    half = b.node.attribute("rotary_embedding_dim", 0) // 2 or cos.shape[-1]
    cos, sin = (b.slice(table, -1, 0, half) for table in (cos, sin))
    turned = rotate(b, split_heads(b, x, heads), cos, sin, bool(b.node.attribute("interleaved")))
    return turned if len(x.shape) == 4 else merge_heads(b, turned)


def _standard(b: Builder, x: Value, cos: Value, sin: Value, positions: Value | None) -> Value:
    if positions:
        cos, sin = angles(b, (cos, sin), positions, x.shape[-2])
    return _embed(b, x, cos, sin, b.node.attribute("num_heads"))


def _runtime(b: Builder, x: Value, positions: Value, cos: Value, sin: Value) -> Value:
    length = x.shape[-2]
    if b.node.attribute("is_packed_batching") or b.node.attribute("scale", 1) != 1:
        b.refuse("it packs its batch or scales its angles")
        return x
    if positions.shape in ((), (1,)) and length > 1:  # only the first position is given
        positions = b.op("Add", positions, b.counting(length, np.int64), part="positions")
    heads = b.node.attribute("num_heads") or x.shape[-1] // (2 * cos.shape[-1])
    return _embed(b, x, *angles(b, (cos, sin), positions, length), heads)


_COMMON = ("interleaved", "num_heads", "rotary_embedding_dim")

RULES = {
    "RotaryEmbedding": Rewrite(_standard, _COMMON),
    "com.microsoft.RotaryEmbedding": Rewrite(_runtime, (*_COMMON, "is_packed_batching", "scale")),
}
