"""Deformable convolution: one layer samples every tap, and a convolution sums them."""

import math

from stream_sim.formats.onnx.graph import Value
from stream_sim.formats.onnx.operators.window import slides_of
from stream_sim.formats.onnx.rewrite.builder import Builder, Rewrite


def _deform_conv(b: Builder, x: Value, w: Value, offsets: Value, bias: Value | None, mask: Value | None) -> Value:
    """The taps of an output lie side by side along the last axis, so that a tile of rows reads a box of them."""
    (batch, channels, *space), kernel = x.shape, w.shape[2:]
    groups, taps, rank = b.node.attribute("offset_group", 1), math.prod(kernel), len(kernel)
    positions = [slide.positions for slide in slides_of(b.node, kernel)]
    row = (*positions[:-1], positions[-1] * taps)
    if groups < 1 or channels % groups or tuple(b.node.attribute("kernel_shape", kernel)) != kernel:
        raise b.node.unsuited()

    def by_tap(value: Value, count: int) -> Value:
        if value.shape != (batch, groups * taps * count, *positions):
            raise b.node.unsuited()
        split = b.reshape(value, batch * groups, taps, count, *positions)
        return b.reshape(b.transpose(split, 0, *range(3, 3 + rank), 1, 2), batch * groups, *row, count)

    # The offsets stand for the grid: adding a tap's own place to them is address arithmetic.
    samples = b.op("GridSample", b.reshape(x, batch * groups, -1, *space), by_tap(offsets, rank), part="samples")
    if mask:
        samples = b.op("Mul", samples, b.reshape(by_tap(mask, 1), batch * groups, 1, *row), part="masked")
    window = [*[1] * (rank - 1), taps]
    operands = b.reshape(samples, batch, channels, *row), b.reshape(w, *w.shape[:2], *window), bias
    return b.op("Conv", *operands, part="", strides=window, **b.attributes("group"))


RULES = {"DeformConv": Rewrite(_deform_conv, ("dilations", "group", "kernel_shape", "offset_group", "pads", "strides"))}
