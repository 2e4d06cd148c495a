"""Operators that slide a window: convolution, pooling and LRN."""

from dataclasses import dataclass

import onnx

from stream_sim.formats.onnx.graph import Node, Unsupported
from stream_sim.formats.onnx.operators.nest import Index, Nest, Read, along, bias_of
from stream_sim.formats.onnx.operators.rule import OperatorRule, TensorType
from stream_sim.model.loops import FX, FY, FZ, OX, OY, OZ, B, C, G, K
from stream_sim.model.workload.views import Shape


@dataclass(frozen=True)
class Slide:
    """A window's way along one spatial axis."""

    positions: int
    kernel: int
    stride: int = 1
    dilation: int = 1
    pad_before: int = 0


def slides_of(node: Node, kernel: Shape) -> list[Slide]:
    space, rank = node.inputs[0].shape[2:], len(kernel)
    if not space or len(space) != rank:
        raise node.mismatch(f"a kernel {kernel} does not suit an input of shape {node.inputs[0].shape}")
    strides, dilations = (node.attribute(name) or [1] * rank for name in ("strides", "dilations"))
    pads, auto_pad = node.attribute("pads") or [0] * 2 * rank, node.attribute("auto_pad") or "NOTSET"
    lengths = (len(strides), len(dilations), len(pads))
    if lengths != (rank, rank, 2 * rank) or min(*kernel, *strides, *dilations) < 1 or min(pads) < 0:
        raise node.error(f"kernel {kernel}, {strides=}, {dilations=} and {pads=} make no {rank}-D window")
    if auto_pad not in ("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER") or (auto_pad != "NOTSET" and any(pads)):
        raise node.error(f'auto_pad "{auto_pad}" is unknown, or contradicts {pads=}')
    slides = []
    for axis, (size, stride) in enumerate(zip(space, strides, strict=True)):
        reach, before = (kernel[axis] - 1) * dilations[axis] + 1, pads[axis]
        taps, room = kernel[axis], before + size + pads[rank + axis] - reach
        if auto_pad.startswith("SAME"):
            positions = -(-size // stride)
            padding = max(0, (positions - 1) * stride + reach - size)
            before = (padding + (auto_pad == "SAME_LOWER")) // 2
        elif node.attribute("ceil_mode"):
            positions = -(-room // stride) + 1
            # Runtimes drop a last window that starts in the padding, whatever the opset.
            positions -= (positions - 1) * stride >= before + size
            # The window may be far larger than the padded input, and ends where that does.
            taps = min(taps, -(-(room + reach) // dilations[axis]))
        else:
            positions = room // stride + 1
        if positions < 1:
            raise node.mismatch(f"its kernel {kernel} does not fit in an input of {space}")
        slides.append(Slide(positions, taps, stride, dilations[axis], before))
    return slides


def spatial(slides: list[Slide]) -> tuple[dict[int, int], list[Index], list[Index], list[Index]]:
    """The sizes of the spatial loops, and the spatial indices of the input, kernel and output."""
    if len(slides) > 3:
        raise Unsupported("it has more than three spatial axes")
    outer, inner = (OZ, OY, OX)[3 - len(slides) :], (FZ, FY, FX)[3 - len(slides) :]
    sizes: dict[int, int] = {}
    window = []
    for position, tap, slide in zip(outer, inner, slides, strict=True):
        sizes |= {position: slide.positions, tap: slide.kernel}
        window.append(Index({position: slide.stride, tap: slide.dilation}, -slide.pad_before))
    return sizes, window, along(*inner), along(*outer)


def _conv_types(node: Node) -> list[TensorType]:
    data, weights, groups = node.inputs[0], node.inputs[1].shape, node.attribute("group", 1)
    positions = [slide.positions for slide in slides_of(node, weights[2:])]
    if tuple(node.attribute("kernel_shape", weights[2:])) != weights[2:]:
        raise node.error(f"its kernel_shape is not that of its weights {weights}")
    if groups < 1 or weights[0] % groups:
        raise node.error(f"its {weights[0]} output channels do not divide into {groups} groups")
    if data.shape[1] != weights[1] * groups:
        raise node.mismatch(f'"{data.name}" has {data.shape[1]} channels, but its weights expect {weights[1] * groups}')
    if 2 in node.inputs and node.inputs[2].shape != weights[:1]:
        raise node.error(f"its bias of shape {node.inputs[2].shape} does not suit {weights[0]} channels")
    return [TensorType((data.shape[0], weights[0], *positions), data.element_type)]


def _conv(node: Node) -> Nest:
    data, weights, groups = node.inputs[0], node.inputs[1], node.attribute("group", 1)
    sizes, window, taps, positions = spatial(slides_of(node, weights.shape[2:]))
    sizes |= {B: data.shape[0], G: groups, K: weights.shape[0] // groups, C: weights.shape[1]}
    channel = Index({G: sizes[K], K: 1})
    summed = Index({G: sizes[C], C: 1})
    reads = [Read(data, [*along(B), summed, *window]), Read(weights, [channel, *along(C), *taps])]
    if 2 in node.inputs and not node.inputs[2].is_constant:
        reads.append(Read(node.inputs[2], [channel]))
    return Nest("conv", sizes, reads, [*along(B), channel, *positions], parameters=bias_of(node))


def _pool_slides(node: Node) -> list[Slide]:
    is_global = node.op.startswith("Global")
    return slides_of(node, node.inputs[0].shape[2:] if is_global else tuple(node.attribute("kernel_shape")))


def _pool_types(node: Node) -> list[TensorType]:
    data = node.inputs[0]
    shape = (*data.shape[:2], *(slide.positions for slide in _pool_slides(node)))
    return [TensorType(shape, data.element_type), TensorType(shape, onnx.TensorProto.INT64)]


def _pool(node: Node) -> Nest:
    data = node.inputs[0]
    sizes, window, _, positions = spatial(_pool_slides(node))
    sizes |= {B: data.shape[0], G: data.shape[1]}
    ops = 2 if "Lp" in node.op else 1
    return Nest("pool", sizes, [Read(data, [*along(B, G), *window])], [*along(B, G), *positions], ops)


def _lrn(node: Node) -> Nest:
    data, size = node.inputs[0], node.attribute("size")
    if size < 1 or len(data.shape) < 2:
        raise node.error(f"it cannot sum {size} channels of an input of shape {data.shape}")
    sizes, window, _, positions = spatial([Slide(length, kernel=1) for length in data.shape[2:]])
    sizes |= {B: data.shape[0], G: data.shape[1], C: size}
    read = Read(data, [*along(B), Index({G: 1, C: 1}, -((size - 1) // 2)), *window])
    # The sum scales the element at the window's centre, so one tile must see both.
    return Nest("pool", sizes, [read], [*along(B, G), *positions], 2, frozenset({C}))


WINDOW_ATTRIBUTES = ("auto_pad", "dilations", "kernel_shape", "pads", "strides")
_POOLS = ("MaxPool", "AveragePool", "LpPool")
_POOL = OperatorRule(_pool, (*WINDOW_ATTRIBUTES, "ceil_mode", "count_include_pad", "p", "storage_order"), _pool_types)

RULES = {
    "Conv": OperatorRule(_conv, (*WINDOW_ATTRIBUTES, "group"), _conv_types),
    "LRN": OperatorRule(_lrn, ("alpha", "beta", "bias", "size")),
    **{prefix + op: _POOL for op in _POOLS for prefix in ("", "Global")},
}
