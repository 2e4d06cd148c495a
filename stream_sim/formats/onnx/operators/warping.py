"""GridSample and RoiAlign: windows at places that the data decide, so a tile needs all that is within reach."""

from stream_sim.formats.onnx.graph import Node, Unsupported, Value
from stream_sim.formats.onnx.operators.nest import Nest, Read, along, loop_sizes, spanning, viewed
from stream_sim.formats.onnx.operators.rule import OperatorRule
from stream_sim.model.loops import FX, FY, FZ, OX, OY, OZ, B, G
from stream_sim.model.workload.network import Axis
from stream_sim.model.workload.views import Shape, identity, whole

TAPS = {"nearest": 1, "linear": 2, "bilinear": 2, "cubic": 4, "bicubic": 4}  # along each axis
_REACH = {1: 2**14, 2: 128, 3: 25}  # elements along each of so many axes: few enough that a core holds a channel's
_NEARBY = "A tile is taken to need all of its input within a window of 128 × 128, or its like, around each output"
_LARGEST = f"Each region is taken to span its whole input. {_NEARBY}"


def _within_reach(size: int, axis: int, outputs: int, reach: int) -> Axis:
    if size <= reach:
        return Axis(size, span=size)
    return Axis(size, ((axis, size),), size // 2 - reach // 2 * outputs, outputs, reach)


def _sampled(data: Value, batch: Axis, shape: Shape, taps: Shape, places: list[Read], note: str) -> Nest:
    outer, inner = (B, G, *(OZ, OY, OX)[-len(taps) :]), (FZ, FY, FX)[-len(taps) :]
    space = (_within_reach(data.shape[n], n, shape[n], _REACH[len(taps)]) for n in range(2, len(shape)))
    windows = viewed(data, data.view.through((*shape, *taps), (batch, identity(data.shape)[1], *space)))
    reads = [Read(windows, along(*outer, *inner)), *places]
    sizes = loop_sizes([*outer, *inner], windows.shape)
    return Nest("pool", sizes, reads, along(*outer), whole_loops=frozenset(inner), assumption=note)


def _grid_sample(node: Node) -> Nest:
    data, grid, mode = node.inputs[0], node.inputs[1], node.attribute("mode", "linear")
    rank = len(data.shape) - 2
    if mode not in TAPS:
        raise node.error(f'its mode "{mode}" is unknown')
    if rank < 1 or (grid.shape[0], grid.shape[-1]) != (data.shape[0], rank):
        raise node.unsuited()
    if rank > 3:
        raise Unsupported("it has more than three spatial axes")
    places = Read(spanning(grid, grid.shape[:-1], [*range(rank + 1), None]), along(B, *(OZ, OY, OX)[-rank:]))
    return _sampled(data, identity(data.shape)[0], node.outputs[0].shape, (TAPS[mode],) * rank, [places], _NEARBY)


def _roi_align(node: Node) -> Nest:
    """The regions are on B. Each sample of a bin has two taps along each axis."""
    data, regions, images = node.inputs[0], node.inputs[1], node.inputs[2]
    shape, ratio = node.outputs[0].shape, node.attribute("sampling_ratio", 0)
    if ratio < 0 or (regions.shape, images.shape) != ((shape[0], 4), shape[:1]):
        raise node.unsuited()
    taps = tuple(2 * (ratio or -(-size // bins)) for size, bins in zip(data.shape[2:], shape[2:], strict=True))
    places = [Read(spanning(regions, shape[:1], [0, None]), along(B))]
    if data.shape[0] > 1:
        places.append(Read(images, along(B)))
    return _sampled(data, whole(data.shape)[0], shape, taps, places, _LARGEST)


_OF_REGIONS = ("coordinate_transformation_mode", "output_height", "output_width", "sampling_ratio", "spatial_scale")

RULES = {
    "GridSample": OperatorRule(_grid_sample, ("align_corners", "mode", "padding_mode")),
    "RoiAlign": OperatorRule(_roi_align, ("mode", *_OF_REGIONS)),
}
