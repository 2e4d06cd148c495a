"""Transposed convolution, as one dense convolution for each phase of its stride, or as one over inserted zeros.

Col2Im spreads its input in the same way, but only adds.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from stream_sim.formats.onnx.graph import Node, Unsupported
from stream_sim.formats.onnx.operators.nest import Index, Nest, OutputPhase, Read, along, bias_of, viewed
from stream_sim.formats.onnx.operators.rule import OperatorRule
from stream_sim.formats.onnx.operators.window import WINDOW_ATTRIBUTES, Slide, spatial
from stream_sim.model.loops import B, C, G, K
from stream_sim.model.workload.limits import MAX_PHASES
from stream_sim.model.workload.views import View


class _Comb(NamedTuple):
    """Along one axis: every `stride`th output from `start`, and the taps that reach them."""

    start: int
    stride: int
    taps: range  # from the last, since that one meets the earliest input
    slide: Slide


class _Spread(NamedTuple):
    """Along one axis, input `i` and tap `f` meet in output `i * stride + f * dilation - pad`."""

    size: int
    outputs: int
    kernel: int
    stride: int
    dilation: int
    pad: int

    @property
    def phases(self) -> int:
        return min(self.kernel, self.stride // math.gcd(self.stride, self.dilation))


def _combs(spread: _Spread) -> list[_Comb]:
    size, outputs, kernel, stride, dilation, pad = spread
    common, combs = math.gcd(stride, dilation), []
    for first_tap in range(spread.phases):
        taps, start = range(first_tap, kernel, stride // common)[::-1], (first_tap * dilation - pad) % stride
        # Outputs that the padding crops count as MACs, so they take their time too.
        positions = max(size, len(range(start, outputs, stride)))
        first_input = (start + pad - taps[0] * dilation) // stride
        combs.append(_Comb(start, stride, taps, Slide(positions, len(taps), 1, dilation // common, -first_input)))
    return sorted(combs, key=lambda comb: comb.start)


def _spreads(node: Node) -> list[_Spread]:
    data, weights, groups = node.inputs[0], node.inputs[1].shape, node.attribute("group", 1)
    if len(data.shape) < 3 or data.shape[1:2] != weights[:1] or groups < 1 or weights[0] % groups:
        raise node.mismatch(f'"{data.name}" {data.shape} does not suit weights {weights} in {groups} groups')
    if tuple(node.attribute("kernel_shape", weights[2:])) != weights[2:]:
        raise node.error(f"its kernel_shape is not that of its weights {weights}")
    space, kernel, outputs = node.inputs[0].shape[2:], node.inputs[1].shape[2:], node.outputs[0].shape[2:]
    rank, auto_pad = len(space), node.attribute("auto_pad") or "NOTSET"
    strides, dilations = (node.attribute(name) or [1] * rank for name in ("strides", "dilations"))
    pads, extra = node.attribute("pads") or [0] * 2 * rank, node.attribute("output_padding") or [0] * rank
    if {len(kernel), len(outputs), len(strides), len(dilations), len(extra)} != {rank} or min(strides + dilations) < 1:
        raise node.error(f"kernel {kernel}, {strides=} and {dilations=} make no {rank}-D window")
    spreads = []
    for axis, size in enumerate(space):
        pad = pads[axis]
        if auto_pad.startswith("SAME") or node.attribute("output_shape"):
            full = (size - 1) * strides[axis] + (kernel[axis] - 1) * dilations[axis] + 1 + extra[axis]
            pad = (max(0, full - outputs[axis]) + (auto_pad != "SAME_UPPER")) // 2
        spreads.append(_Spread(size, outputs[axis], kernel[axis], strides[axis], dilations[axis], pad))
    return spreads


def _own_taps(taps: list[Index], combs: tuple[_Comb, ...]) -> list[Index]:
    """Where a phase's taps lie in the whole kernel."""
    return [Index(dict.fromkeys(tap.terms, c.taps.step), c.taps[0]) for tap, c in zip(taps, combs, strict=True)]


def _phase(node: Node, combs: tuple[_Comb, ...]) -> OutputPhase:
    data, weights, groups = node.inputs[0], node.inputs[1], node.attribute("group", 1)
    sizes, window, taps, positions = spatial([comb.slide for comb in combs])
    sizes |= {B: data.shape[0], G: groups, K: weights.shape[1], C: weights.shape[0] // groups}
    summed, channel = Index({G: sizes[C], C: 1}), Index({G: sizes[K], K: 1})
    reads = [Read(data, [*along(B), summed, *window]), Read(weights, [summed, *along(K), *_own_taps(taps, combs)])]
    if 2 in node.inputs and not node.inputs[2].is_constant:
        reads.append(Read(node.inputs[2], [channel]))
    macs = math.prod(data.shape) * sizes[K] * math.prod(len(comb.taps) for comb in combs)
    nest = Nest("conv", sizes, reads, [*along(B), channel, *positions], counted_macs=macs, parameters=bias_of(node))
    return _placed(nest, combs)


def _placed(nest: Nest, combs: tuple[_Comb, ...]) -> OutputPhase:
    return OutputPhase(nest, (0, 0, *(comb.start for comb in combs)), (1, 1, *(comb.stride for comb in combs)))


def zero_filled(node: Node) -> Nest:
    """One convolution with all taps, reversed, over an input in which zeros follow each element."""
    spreads, data = _spreads(node), node.inputs[0]
    slides = [Slide(x.outputs, x.kernel, 1, x.dilation, (x.kernel - 1) * x.dilation - x.pad) for x in spreads]
    nest = _phase(node, tuple(_Comb(0, 1, range(slide.kernel)[::-1], slide) for slide in slides)).nest
    strides = (1, 1, *(spread.stride for spread in spreads))
    shape = tuple(size * stride for size, stride in zip(data.shape, strides, strict=True))
    filled = viewed(data, data.view.spread(shape, (0,) * len(shape), strides))
    return replace(nest, reads=[Read(filled, nest.reads[0].indices), *nest.reads[1:]])


def _phase_combs(node: Node, spreads: list[_Spread]) -> Iterator[tuple[_Comb, ...]]:
    if (count := math.prod(spread.phases for spread in spreads)) > MAX_PHASES:
        raise node.error(
            f"its strides split it into {count:,} layers, past the limit of {MAX_PHASES:,}", "Use smaller strides."
        )
    return itertools.product(*map(_combs, spreads))


def _conv_transpose(node: Node) -> Nest | list[OutputPhase]:
    phases = [_phase(node, combs) for combs in _phase_combs(node, _spreads(node))]
    nest, _, strides = phases[0]
    if len(nest.reads) > 2 and len(phases) < math.prod(strides):
        raise Unsupported("some of its outputs are only a bias, which is not known before it runs")
    return nest if max(strides) == 1 and nest.shape == node.outputs[0].shape else phases


def _blocks(node: Node) -> list[_Spread]:
    image, block = node.outputs[0].shape[2:], node.integers("block_shape", 2) or []
    strides, dilations = (node.attribute(name) or [1] * len(image) for name in ("strides", "dilations"))
    pads = node.attribute("pads") or [0] * 2 * len(image)
    if {len(block), len(strides), len(dilations), len(pads) / 2} != {len(image)} or not image:
        raise node.unsuited()
    if min(*block, *strides, *dilations) < 1 or min(pads) < 0:
        raise node.error(f"{block=}, {strides=}, {dilations=} and {pads=} make no window")
    spreads = []
    for size, kernel, stride, dilation, before, after in zip(
        image, block, strides, dilations, pads, pads[len(image) :], strict=False
    ):
        count = (before + size + after - (kernel - 1) * dilation - 1) // stride + 1
        spreads.append(_Spread(max(count, 0), size, kernel, stride, dilation, before))
    if node.inputs[0].shape[1:] != (node.outputs[0].shape[1] * math.prod(block), math.prod(x.size for x in spreads)):
        raise node.unsuited()
    return spreads


def _col2im(node: Node) -> Nest | list[OutputPhase] | dict[int, View]:
    """Blocks that lie side by side are only rearranged."""
    data, shape, spreads = node.inputs[0], node.outputs[0].shape, _blocks(node)
    blocks = data.view.reshaped((*shape[:2], *(x.kernel for x in spreads), *(x.size for x in spreads)))
    if all(x.dilation == 1 and (x.stride == x.kernel or x.size == 1) for x in spreads):
        order = (axis for n in range(2, len(shape)) for axis in (n + len(spreads), n))
        padded = blocks.transposed((0, 1, *order)).reshaped((*shape[:2], *(x.size * x.kernel for x in spreads)))
        return {0: padded.shifted(shape, (0, 0, *(x.pad for x in spreads)))}
    phases = []
    for combs in _phase_combs(node, spreads):
        sizes, window, taps, positions = spatial([comb.slide for comb in combs])
        read = Read(viewed(data, blocks), [*along(B, G), *_own_taps(taps, combs), *window])
        nest = Nest("pool", sizes | {B: shape[0], G: shape[1]}, [read], [*along(B, G), *positions])
        phases.append(_placed(nest, combs))
    return phases[0].nest if max(phases[0].strides) == 1 and phases[0].nest.shape == shape else phases


RULES = {
    "Col2Im": OperatorRule(_col2im, ("dilations", "pads", "strides")),
    "ConvTranspose": OperatorRule(_conv_transpose, (*WINDOW_ATTRIBUTES, "group", "output_padding", "output_shape")),
}
