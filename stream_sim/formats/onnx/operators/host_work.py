"""The operations of a node that becomes no loop nest, from its shapes. A multiply-accumulate is two.

Where the work depends on the data, it is the most that the shapes allow.
"""

import math
from collections.abc import Callable, Iterable

from stream_sim.formats.onnx.graph import Node, Value
from stream_sim.formats.onnx.operators import elementwise, fourier, indexing, layout, normalization, qonnx, reduction
from stream_sim.formats.onnx.operators.warping import TAPS

_OVERLAP = 12  # operations for the intersection over union of two boxes, and its comparison
_PER_ELEMENT = {  # of the largest operand
    1: "Bernoulli BitCast CenterCropPad Col2Im Compress CumProd EyeLike Hardmax MaxUnpool "
    "NegativeLogLikelihoodLoss NonZero Pack RandomUniform RandomUniformLike Range ReverseSequence Scatter "
    "ScatterElements Unpack ai.onnx.ml.ArrayFeatureExtractor ai.onnx.ml.Binarizer ai.onnx.ml.Imputer "
    "ai.onnx.ml.LabelEncoder ai.onnx.ml.OneHotEncoder",
    2: "DequantizeLinear DequantizePacked ai.onnx.ml.Scaler",
    3: "LogCumSumExp QuantizeLinear ai.onnx.ml.Normalizer",
    5: "AffineGrid RandomNormal RandomNormalLike SoftmaxCrossEntropyLoss",
    6: "Multinomial",
}
_OPS = (
    dict.fromkeys([*layout.RULES, *indexing.RULES], 1)
    | {op: count for count, ops in _PER_ELEMENT.items() for op in ops.split()}
    | dict.fromkeys(qonnx.RULES, 5)  # to quantise and dequantise
    | normalization.OPS_PER_POINT
    | reduction.OPS_PER_POINT
)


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
    return TAPS[node.attribute("mode", default)] ** axes


def _conv(node: Node) -> int:
    return 2 * _written(node) * math.prod(node.inputs[1].shape[1:])


def _resize(node: Node) -> int:
    changed = sum(a != b for a, b in zip(node.inputs[0].shape, node.outputs[0].shape, strict=False))
    return _written(node) * _taps(node, changed, "nearest")


def _pooled_pixels(node: Node) -> int:
    return node.inputs[1].shape[0] * math.prod(node.inputs[0].shape[1:])


def _top_k(node: Node) -> int:
    kept = next(iter(node.outputs.values())).shape[node.attribute("axis", -1)]
    return _sorting(_size(node.inputs[0]), kept)


def _suppression(node: Node) -> int:
    """Each class sorts its boxes, and holds each against those that it has kept."""
    scores, kept = node.inputs[1].shape, node.outputs[0].shape[0]
    return _sorting(math.prod(scores), scores[-1]) + _OVERLAP * scores[-1] * kept


def _einsum(node: Node) -> int:
    """One pass over all its indices."""
    sizes: dict[object, int] = {}
    for term, value in zip(node.attribute("equation").partition("->")[0].split(","), node.inputs.values(), strict=True):
        before, _, after = term.replace(" ", "").partition("...")
        hidden = range(len(before) + len(after) - len(value.shape), 0)
        sizes |= {k: max(n, sizes.get(k, 1)) for k, n in zip([*before, *hidden, *after], value.shape, strict=True)}
    return math.prod(sizes.values()) * len(node.inputs)


_FORMULAS: dict[str, Callable[[Node], int | None]] = {
    **dict.fromkeys(
        ("AveragePool", "LpPool", "MaxPool"), lambda n: _written(n) * math.prod(n.attribute("kernel_shape"))
    ),
    **dict.fromkeys(("GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool"), lambda n: _size(n.inputs[0])),
    **dict.fromkeys(("Resize", "Upsample"), _resize),
    **dict.fromkeys(fourier.RULES, fourier.operations),
    "Conv": _conv,
    "ConvTranspose": lambda n: 2 * _size(n.inputs[0]) * math.prod(n.inputs[1].shape[1:]),
    "Det": lambda n: 2 * _size(n.inputs[0]) * n.inputs[0].shape[-1] // 3 + 1,
    "Einsum": _einsum,
    "Gemm": lambda n: 2 * _written(n) * n.inputs[1].shape[-1 if n.attribute("transB") else -2],
    "GridSample": lambda n: 2 * _written(n) * _taps(n, len(n.inputs[0].shape) - 2, "linear"),
    "LRN": lambda n: 2 * _written(n) * n.attribute("size"),
    "MatMul": lambda n: 2 * _written(n) * n.inputs[0].shape[-1],
    "MaxRoiPool": lambda n: max(_written(n), _pooled_pixels(n)),
    "NonMaxSuppression": _suppression,
    "TopK": _top_k,
    "Unique": lambda n: _sorting(_size(n.inputs[0]), _size(n.inputs[0])),
}
