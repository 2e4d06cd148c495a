"""DFT and STFT, as fast transforms: vector work with no MACs, of which a tile takes whole transforms."""

import math
from dataclasses import replace
from typing import NamedTuple

from stream_sim.formats.onnx.graph import Node, Unsupported
from stream_sim.formats.onnx.operators.nest import Nest, Read, along, inherit_loops, loop_sizes, spanning, viewed
from stream_sim.formats.onnx.operators.reduction import checked_axes
from stream_sim.formats.onnx.operators.rule import OperatorRule
from stream_sim.model.loops import OX, B, G, K
from stream_sim.model.workload.network import Axis
from stream_sim.model.workload.views import identity, with_item


class _Transform(NamedTuple):
    axis: int  # of the output
    length: int
    operations: int  # of one


def _transform(node: Node) -> _Transform:
    """n complex points take 5 n log2 n operations, and real ones half as many, as benchFFT counts."""
    data, shape = node.inputs[0], node.outputs[0].shape
    if len(data.shape) < 2 or data.shape[-1] > 2:
        raise node.unsuited()
    window = node.inputs.get(2) if node.op == "STFT" else None
    if node.op == "STFT":
        axis, length = 2, _number(node, "frame_length", 3) or (window.shape[0] if window else data.shape[1])
    else:
        given = _number(node, "axis", 2) if node.opset >= 20 else node.attribute("axis", 1)
        (axis,) = checked_axes(node, [-2 if given is None else given])
        length = _number(node, "dft_length", 1) or max(data.shape[axis] * (shape[-1] == 2), shape[axis])
    if axis == len(shape) - 1 or length < 1 or (window and window.shape != (length,)):
        raise node.unsuited()
    parts = min(data.shape[-1], shape[-1])
    count = math.ceil(2.5 * parts * length * math.log2(length)) + (length * parts if window else 0)
    return _Transform(axis, length, max(count, 1))


def _number(node: Node, name: str, position: int) -> int | None:
    if position not in node.inputs:
        return None
    if (data := node.inputs[position].data) is None:
        raise Unsupported(f'its "{name}" is not known before it runs')
    if data.size != 1:
        raise node.unsuited()
    return int(data.item())


def operations(node: Node) -> int | None:
    """None, if only the data tell its length or axis."""
    try:
        axis, _, each = _transform(node)
    except Unsupported:
        return None
    return each * math.prod(with_item(node.outputs[0].shape, axis, 1)[:-1])


def _nest(node: Node, transform: _Transform, loops: list[int | None], axes: tuple[Axis, ...]) -> Nest:
    """`axes` lead from the output to the input, but for its real and imaginary parts."""
    data, shape, parts = node.inputs[0], node.outputs[0].shape, node.inputs[0].shape[-1]
    seen = (*shape[:-1], min(parts, shape[-1]))
    signal = viewed(data, data.view.through(seen, (*axes, Axis(parts, span=parts))))
    reads = [Read(signal, along(*loops[:-1], loops[-1] if seen[-1] > 1 else None))]
    whole = frozenset(loop for loop in (loops[transform.axis], loops[-1]) if loop is not None)
    ops = -(-transform.operations // (shape[transform.axis] * shape[-1]))
    return Nest("reduce", loop_sizes(loops, shape), reads, along(*loops), ops, whole)


def _dft(node: Node) -> Nest:
    transform, data, shape = _transform(node), node.inputs[0], node.outputs[0].shape
    size = data.shape[transform.axis]
    used = transform.length if shape[-1] == 2 else transform.length // 2 + 1  # a real result needs half the spectrum
    axes = with_item(identity(data.shape[:-1]), transform.axis, Axis(size, span=min(size, used)))
    return _nest(node, transform, inherit_loops(shape, [data]), axes)


def _stft(node: Node) -> Nest:
    transform, data, shape = _transform(node), node.inputs[0], node.outputs[0].shape
    step = _number(node, "frame_step", 1) or 0
    if step < 1 or transform.length > data.shape[1]:
        raise node.unsuited()
    frames = Axis(data.shape[1], ((1, step),), span=transform.length)
    nest = _nest(node, transform, [B, OX, G, K], (Axis(data.shape[0], ((0, 1),)), frames))
    window = [Read(spanning(node.inputs[2], shape[2:3], [None]), along(G))] if 2 in node.inputs else []
    return replace(nest, reads=[*nest.reads, *window])


RULES = {"DFT": OperatorRule(_dft, ("axis", "inverse", "onesided")), "STFT": OperatorRule(_stft, ("onesided",))}
