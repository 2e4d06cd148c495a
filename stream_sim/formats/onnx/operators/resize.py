"""Resize and Upsample: a view if they take the nearest element, and a window if they interpolate."""

import math
from fractions import Fraction

import numpy as np

from stream_sim.formats.onnx.graph import Node, Unsupported
from stream_sim.formats.onnx.operators.nest import Nest, Read, along, inherit_loops, loop_sizes, viewed
from stream_sim.formats.onnx.operators.rule import OperatorRule
from stream_sim.model.loops import FX, FY, FZ
from stream_sim.model.workload.limits import MAX_RESIZED
from stream_sim.model.workload.network import Axis
from stream_sim.model.workload.views import View, identity

_RADIUS = {"linear": 1, "bilinear": 1, "cubic": 2}


def _is_early(node: Node) -> bool:
    return node.op == "Upsample" or node.opset < 11


def _scales(node: Node) -> dict[int, float]:
    """The scale of each axis that changes."""
    old, new = node.inputs[0].shape, node.outputs[0].shape
    if node.attribute("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise Unsupported("it keeps an aspect ratio")
    scales = [after / before for before, after in zip(old, new, strict=True)]
    given = node.inputs.get(1 if _is_early(node) else 2)
    if given and given.data is None and 0 not in given.shape:
        raise Unsupported("its scales are not known before it runs")
    listed = given.data.ravel().tolist() if given and given.data is not None else node.attribute("scales", ())
    if not all(0 < scale < math.inf for scale in listed):
        raise node.error(f"its scales {listed} are not all positive numbers")
    for axis, scale in zip(node.attribute("axes") or range(len(old)), listed, strict=False):
        scales[axis] = scale
    return {axis: scale for axis, scale in enumerate(scales) if scale != 1}


def _coordinates(node: Node, axis: int, scale: float) -> tuple[np.ndarray, Fraction]:
    """Where each output lies in the input, and how far they are apart."""
    old, new = node.inputs[0].shape[axis], node.outputs[0].shape[axis]
    mode = "asymmetric" if _is_early(node) else node.attribute("coordinate_transformation_mode", "half_pixel")
    if new > MAX_RESIZED:
        raise node.too_large(f"it resizes an axis to {new:,}, past the limit of {MAX_RESIZED:,}")
    at = np.arange(new)
    if mode == "align_corners":
        return at * (old - 1) / max(new - 1, 1), Fraction(old - 1, max(new - 1, 1))
    centres = (at + 0.5) / scale - 0.5
    by_mode = {
        "asymmetric": at / scale,
        "half_pixel": centres,
        "half_pixel_symmetric": centres + (old - new / scale) / 2,
        "pytorch_half_pixel": centres * (new > 1),
        "tf_half_pixel_for_nn": centres + 0.5,
    }
    if mode not in by_mode:
        raise Unsupported(f'its coordinates are "{mode}"')
    return by_mode[mode], Fraction(1 / scale).limit_denominator(4096)


def _line(first: np.ndarray, last: np.ndarray, step: Fraction) -> tuple[int, int]:
    """The offset and span with which a line of slope `step` covers each range from `first` to `last`."""
    rise, run = np.arange(len(first)) * step.numerator, step.denominator
    offset = int((first * run + run - 1 - rise).min())
    return offset, int((last - (rise + offset) // run).max()) + 1


def _nearest(node: Node, axis: int, scale: float) -> Axis:
    (at, step), size = _coordinates(node, axis, scale), node.inputs[0].shape[axis]
    mode = node.attribute("nearest_mode", "round_prefer_floor")
    if _is_early(node):
        mode = "floor" if scale > 1 else "ceil"
    # Runtimes compute in floats, so with an inexact scale a tie may fall either way.
    doubt = 0 if (scale * 64).is_integer() else 1e-6 * size
    at = at + {"round_prefer_floor": -0.5, "round_prefer_ceil": 0.5}.get(mode, 0)
    to_index = np.ceil if mode in ("ceil", "round_prefer_floor") else np.floor
    first, last = (to_index(at + error).clip(0, size - 1).astype(int) for error in (-doubt, doubt))
    offset, span = _line(first, last, step)
    return Axis(size, ((axis, step.numerator),), offset, step.denominator, span)


def _interpolate(node: Node, scales: dict[int, float], radius: int) -> Nest:
    """Reads a view with one more axis for the taps along each axis that changes."""
    data, shape = node.inputs[0], node.outputs[0].shape
    if len(scales) > 3:
        raise Unsupported("it interpolates along more than three axes")
    axes, taps = list(identity(data.shape)), list[int]()
    for axis, scale in scales.items():
        at, step = _coordinates(node, axis, scale)
        reach = math.ceil(radius / min(scale, 1)) if node.attribute("antialias") else radius
        below = np.floor(at).astype(int)
        offset, span = _line(below - reach + 1, below + reach, step)
        terms = ((axis, step.numerator), (len(shape) + len(taps), step.denominator))
        axes[axis] = Axis(data.shape[axis], terms, offset, step.denominator, span - 2 * reach + 1)
        taps.append(2 * reach)
    windows = viewed(data, data.view.through((*shape, *taps), tuple(axes)))
    outer, inner = inherit_loops(shape, [data]), (FZ, FY, FX)[3 - len(taps) :]
    sizes = loop_sizes([*outer, *inner], windows.shape)
    # A tap beyond the edge takes the edge's value, which only another tap reads.
    return Nest("pool", sizes, [Read(windows, along(*outer, *inner))], along(*outer), whole_loops=frozenset(inner))


def _resize(node: Node) -> Nest | dict[int, View]:
    data, scales, mode = node.inputs[0], _scales(node), node.attribute("mode", "nearest")
    if node.attribute("coordinate_transformation_mode") == "tf_crop_and_resize":
        raise Unsupported("it crops")
    if scales and mode in _RADIUS:
        return _interpolate(node, scales, _RADIUS[mode])
    if scales and mode != "nearest":
        raise Unsupported(f'its mode is "{mode}"')
    axes = (_nearest(node, i, scales[i]) if i in scales else same for i, same in enumerate(identity(data.shape)))
    return {0: data.view.through(node.outputs[0].shape, tuple(axes))}


_ATTRIBUTES = (
    *("antialias", "axes", "coordinate_transformation_mode", "cubic_coeff_a", "exclude_outside"),
    *("extrapolation_value", "keep_aspect_ratio_policy", "mode", "nearest_mode", "scales"),
)

RULES = dict.fromkeys(("Resize", "Upsample"), OperatorRule(_resize, _ATTRIBUTES))
