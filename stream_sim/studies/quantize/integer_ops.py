"""Convolutions and matmuls on integers. They are held as float64, which is exact below 2**53, and fast."""

from typing import Any

import numpy as np
import onnx

from stream_sim.studies.quantize.float_model import attributes_of


def accumulate(node: onnx.NodeProto, data: np.ndarray, weights: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The sums of products, without a bias or any factor. `shape` is that of the result."""
    attributes = attributes_of(node)
    if node.op_type == "MatMul":
        return np.asarray(data @ weights)
    if node.op_type == "Gemm":
        return (data.T if attributes.get("transA") else data) @ (weights.T if attributes.get("transB") else weights)
    return _convolve(data, weights, shape, attributes, node.op_type == "ConvTranspose")


def _convolve(
    data: np.ndarray, weights: np.ndarray, shape: tuple[int, ...], attributes: dict[str, Any], is_transposed: bool
) -> np.ndarray:
    """Tap by tap. A tap pairs position n of the coarse side with n * stride + offset of the fine one."""
    groups, batch, kernel = attributes.get("group", 1), len(data), weights.shape[2:]
    strides, dilations = (attributes.get(key) or [1] * len(kernel) for key in ("strides", "dilations"))
    coarse, fine = (data.shape[2:], shape[2:]) if is_transposed else (shape[2:], data.shape[2:])
    reaches = [(taps - 1) * dilation + 1 for taps, dilation in zip(kernel, dilations, strict=True)]
    begins = _padding(attributes, coarse, fine, reaches, strides)
    data = data.reshape(batch, groups, -1, *data.shape[2:])
    weights = weights.reshape(groups, -1, *weights.shape[1:])
    weights = weights.swapaxes(1, 2) if is_transposed else weights  # groups, filters, channels, taps
    sums = np.zeros((batch, *weights.shape[:2], *shape[2:]))
    for tap in np.ndindex(*kernel):
        offsets = np.array(tap) * dilations - begins
        on_coarse, on_fine = zip(*map(_overlap, coarse, fine, strides, offsets), strict=True)
        read, written = (on_coarse, on_fine) if is_transposed else (on_fine, on_coarse)
        source, target = data[..., *read], sums[..., *written]
        if source.size:
            products = np.ascontiguousarray(weights[..., *tap]) @ source.reshape(*source.shape[:3], -1)
            target += products.reshape(target.shape)
    return sums.reshape(shape)


def _overlap(coarse: int, fine: int, stride: int, offset: int) -> tuple[slice, slice]:
    first = max(0, -(offset // stride))
    count = max(0, min(coarse, (fine - 1 - offset) // stride + 1) - first)
    start = first * stride + offset
    return slice(first, first + count), slice(start, start + count * stride, stride)


def _padding(
    attributes: dict[str, Any], coarse: tuple[int, ...], fine: tuple[int, ...], reaches: list[int], strides: list[int]
) -> np.ndarray:
    """At the beginning of each axis."""
    auto_pad = attributes.get("auto_pad", b"NOTSET")
    if not auto_pad.startswith(b"SAME") and "output_shape" not in attributes:
        return np.array((attributes.get("pads") or [0] * len(coarse))[: len(coarse)])
    totals = np.maximum((np.array(coarse) - 1) * strides + attributes.get("output_padding", 0) + reaches - fine, 0)
    return np.asarray(totals // 2 if auto_pad == b"SAME_UPPER" else totals - totals // 2)
