"""The operations of a node that becomes no loop nest, from its shapes. A multiply-accumulate is two.

Where the work depends on the data, it is the most that the shapes allow.
"""

import math
from collections.abc import Callable, Iterable

from stream_sim.formats.onnx.graph import Node, Value
from stream_sim.formats.onnx.operators import elementwise, indexing, layout, normalization, reduction

_OVERLAP = 12  # operations for the intersection over union of two boxes, and its comparison
_PER_ELEMENT = {  # of the largest operand
    1: "Bernoulli BitCast CastLike CenterCropPad Col2Im Compress CumProd Expm1 EyeLike Hardmax Log1p MaxUnpool "
    "NegativeLogLikelihoodLoss NonZero OneHot Pack RandomUniform RandomUniformLike Range ReverseSequence Scatter "
    "ScatterElements Unpack ai.onnx.ml.ArrayFeatureExtractor ai.onnx.ml.Binarizer ai.onnx.ml.Imputer "
    "ai.onnx.ml.LabelEncoder ai.onnx.ml.OneHotEncoder",
    2: "DequantizeLinear DequantizePacked ai.onnx.ml.Scaler",
    3: "LogCumSumExp QuantizeLinear SwiGLU ai.onnx.ml.Normalizer",
    5: "AffineGrid RandomNormal RandomNormalLike SoftmaxCrossEntropyLoss",
    6: "GeGLU Multinomial",
}
_OPS = (
    dict.fromkeys([*layout.RULES, *indexing.RULES], 1)
    | {op: count for count, ops in _PER_ELEMENT.items() for op in ops.split()}
    | normalization.OPS_PER_POINT
    | reduction.OPS_PER_POINT
)
_TAPS = {"nearest": 1, "linear": 2, "bilinear": 2, "cubic": 4, "bicubic": 4}  # along each axis


def operations(node: Node) -> int | None:
    """None, if they cannot be known."""
    if node.op in _FORMULAS:
        try:
            return _FORMULAS[node.op](node)
        except (LookupError, TypeError):  # its shapes came from the file, and its inputs do not suit it
            raise node.unsuited() from None
    if node.op in indexing.RULES and node.op.startswith("Gather"):
        return _written(node)
    largest = max(map(_size, (*node.inputs.values(), *node.outputs.values())))
    if node.op in elementwise.RULES:
        return largest * elementwise.ops_per_point(node)
    return largest * _OPS[node.op] if node.op in _OPS else None


def total_operations(nodes: Iterable[Node]) -> int | None:
    """Of a graph. Its views and constants take none."""
    working = (node for node in nodes if not (node.is_constant or node.is_free or node.op in layout.RULES))
    counts = [node.host_operations or operations(node) for node in working]
    return None if None in counts else sum(filter(None, counts))


def _size(value: Value) -> int:
    return math.prod(value.shape)


def _written(node: Node) -> int:
    return _size(next(iter(node.outputs.values())))


def _sorting(count: int, kept: int) -> int:
    """The comparisons that put so many items through a heap of `kept`."""
    return count * max(math.ceil(math.log2(max(kept, 1))), 1)


def _taps(node: Node, axes: int, default: str) -> int:
    return _TAPS[node.attribute("mode", default)] ** axes


def _conv(node: Node) -> int:
    return 2 * _written(node) * math.prod(node.inputs[1].shape[1:])


def _deformed(node: Node) -> int:
    """Each tap of each input channel is interpolated first."""
    data, kernel = node.inputs[0].shape, node.inputs[1].shape[2:]
    samples = _written(node) // node.inputs[1].shape[0] * data[1] * math.prod(kernel)
    return _conv(node) + 2 * samples * 2 ** len(kernel)


def _resize(node: Node) -> int:
    changed = sum(a != b for a, b in zip(node.inputs[0].shape, node.outputs[0].shape, strict=False))
    return _written(node) * _taps(node, changed, "nearest")


def _roi_align(node: Node) -> int:
    """With no sampling ratio, a region takes about one sample for each pixel, and may span the map."""
    samples = node.attribute("sampling_ratio", 0) ** 2 * _written(node)
    return 2 * 4 * (samples or max(_written(node), _pooled_pixels(node)))


def _pooled_pixels(node: Node) -> int:
    return node.inputs[1].shape[0] * math.prod(node.inputs[0].shape[1:])


def _top_k(node: Node) -> int:
    kept = next(iter(node.outputs.values())).shape[node.attribute("axis", -1)]
    return _sorting(_size(node.inputs[0]), kept)


def _suppression(node: Node) -> int:
    """Each class sorts its boxes, and holds each against those that it has kept."""
    scores, kept = node.inputs[1].shape, node.outputs[0].shape[0]
    return _sorting(math.prod(scores), scores[-1]) + _OVERLAP * scores[-1] * kept


def _fourier(count: int, length: int) -> int:
    """A fast transform of n complex points takes 5 n log2 n."""
    return 5 * _sorting(count * length, length)


def _dft(node: Node) -> int:
    data = node.inputs[2].data if 2 in node.inputs else None
    axis = node.attribute("axis", -2 if node.opset >= 20 else 1) if data is None else data.item()
    given, made = node.inputs[0].shape, node.outputs[0].shape
    return _fourier(math.prod(made[:-1]) // made[axis], max(given[axis], made[axis]))


def _stft(node: Node) -> int:
    batch, frames, bins, _ = node.outputs[0].shape
    return _fourier(batch * frames, 2 * (bins - 1) if node.attribute("onesided", 1) else bins)


def _einsum(node: Node) -> int:
    """One pass over all its indices."""
    sizes: dict[object, int] = {}
    for term, value in zip(node.attribute("equation").partition("->")[0].split(","), node.inputs.values(), strict=True):
        before, _, after = term.replace(" ", "").partition("...")
        hidden = range(len(before) + len(after) - len(value.shape), 0)
        sizes |= {k: max(n, sizes.get(k, 1)) for k, n in zip([*before, *hidden, *after], value.shape, strict=True)}
    return math.prod(sizes.values()) * len(node.inputs)


_FORMULAS: dict[str, Callable[[Node], int]] = {
    **dict.fromkeys(
        ("AveragePool", "LpPool", "MaxPool"), lambda n: _written(n) * math.prod(n.attribute("kernel_shape"))
    ),
    **dict.fromkeys(("GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool"), lambda n: _size(n.inputs[0])),
    **dict.fromkeys(("Resize", "Upsample"), _resize),
    "CausalConvWithState": lambda n: 2 * _size(n.inputs[0]) * n.inputs[1].shape[-1],
    "Conv": _conv,
    "ConvTranspose": lambda n: 2 * _size(n.inputs[0]) * math.prod(n.inputs[1].shape[1:]),
    "DeformConv": _deformed,
    "Det": lambda n: 2 * _size(n.inputs[0]) * n.inputs[0].shape[-1] // 3 + 1,
    "DFT": _dft,
    "Einsum": _einsum,
    "Gemm": lambda n: 2 * _written(n) * n.inputs[1].shape[-1 if n.attribute("transB") else -2],
    "GridSample": lambda n: 2 * _written(n) * _taps(n, len(n.inputs[0].shape) - 2, "linear"),
    "GroupedMatMul": lambda n: 2 * _written(n) * n.inputs[0].shape[-1],
    "LRN": lambda n: 2 * _written(n) * n.attribute("size"),
    "MatMul": lambda n: 2 * _written(n) * n.inputs[0].shape[-1],
    "MaxRoiPool": lambda n: max(_written(n), _pooled_pixels(n)),
    "NonMaxSuppression": _suppression,
    "RoiAlign": _roi_align,
    "STFT": _stft,
    "TopK": _top_k,
    "Unique": lambda n: _sorting(_size(n.inputs[0]), _size(n.inputs[0])),
}
