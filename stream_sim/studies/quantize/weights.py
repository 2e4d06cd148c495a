"""The constants that are stored as integers: the weights and biases of products, and tables."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto

from stream_sim.studies.quantize.calibration import PRODUCTS, Range
from stream_sim.studies.quantize.float_model import attributes_of

# Unsigned, since on processors without VNNI, ONNX Runtime's kernels for signed weights saturate.
TYPES = {4: TensorProto.UINT4, 8: TensorProto.UINT8, 16: TensorProto.UINT16, 32: TensorProto.INT32}
_LEAST_SCALE = 1e-16  # the product of two is still a normal float32


class Quantizer(NamedTuple):
    """real = scale * (stored - zero_point)"""

    bits: int
    scale: np.ndarray
    zero_point: int
    axis: int | None = None  # along which the scale varies

    @property
    def reach(self) -> int:
        """The most that a stored value can lie from the zero point."""
        return max(self.zero_point, 2**self.bits - 1 - self.zero_point)

    def integers(self, values: np.ndarray) -> np.ndarray:
        """Of a constant that its scale covers, counted from the zero point."""
        shape = [-1 if axis == self.axis else 1 for axis in range(values.ndim)]
        return np.rint(values / self.scale.astype(np.float64).reshape(shape))


def for_range(extent: Range, bits: int) -> Quantizer:
    """Asymmetric. The range takes in zero, which padding needs to be exact."""
    low, high = min(float(extent[0]), 0.0), max(float(extent[1]), 0.0)
    scale = max((high - low) / (2**bits - 1), _LEAST_SCALE)
    return Quantizer(bits, np.asarray(scale, np.float32), round(-low / scale))


def for_weights(values: np.ndarray, bits: int, axis: int | None, least_scale: np.ndarray | float = 0.0) -> Quantizer:
    """Symmetric."""
    peaks = np.abs(values).max(axis=tuple(n for n in range(values.ndim) if n != axis))
    scale = np.maximum(peaks / (2 ** (bits - 1) - 1), np.maximum(least_scale, _LEAST_SCALE))
    return Quantizer(bits, np.asarray(scale, np.float32), 2 ** (bits - 1), axis)


def channel_axes(model: onnx.ModelProto, ranks: dict[str, int]) -> dict[str, int | None]:
    """Of those among these constants that a product or a lookup reads. None, if its readers do not agree."""
    axes: dict[str, int | None] = {}
    for node in model.graph.node:
        for position, name in enumerate(node.input[: 2 if node.op_type in PRODUCTS else node.op_type == "Gather"]):
            if name in ranks:
                axis = _channel_axis(node, position, ranks[name])
                axes[name] = axis if axes.get(name, axis) == axis else None
    return axes


def _channel_axis(node: onnx.NodeProto, position: int, rank: int) -> int | None:
    attributes = attributes_of(node)
    if rank < 2:
        return None
    if node.op_type == "Gather":
        return int(attributes.get("axis", 0)) % rank
    if node.op_type == "MatMul":
        return rank - 2 + position
    if node.op_type == "Gemm":
        return position ^ bool(attributes.get(("transA", "transB")[position]))
    return int(node.op_type == "ConvTranspose") if position else None


def bias_of(node: onnx.NodeProto, among: Collection[str]) -> str | None:
    is_scaled = any(attributes_of(node).get(factor, 1) != 1 for factor in ("alpha", "beta"))
    has_one = node.op_type in PRODUCTS and len(node.input) > 2 and node.input[2] in among
    return node.input[2] if has_one and not is_scaled else None
