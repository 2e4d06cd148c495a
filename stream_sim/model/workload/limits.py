"""How large a workload may be. The kernels count in 64 bits, and a small file can ask for any amount of work."""

import math

from stream_sim.model.workload.network import Axis, Layer, Operand, Workload
from stream_sim.support.errors import InputError

MAX_ONNX_BYTES = 2**31  # as much as a protobuf holds
MAX_ROWS = 20_000  # of a topology of SCALE-Sim, or a list of ASV
MAX_NODES = 200_000  # with subgraphs, and once functions and fused or recurrent operators are written out
MAX_STEPS = 10_000  # of a recurrent operator in both directions, or of loops within each other; parts of a split
MAX_NESTING = 24  # subgraphs within each other
MAX_PHASES = 2**12  # of one transposed convolution, each of which is a layer
MAX_RESIZED = 2**22  # along one axis, since each position is looked at
MAX_PIECES, MAX_PIECES_IN_ALL = 50_000, 2_000_000  # the tensors, and the maps to them, behind a node's inputs
MAX_RANK = 32
MAX_BITS = 64  # of an element
MAX_EXTENT = 2**30  # of a loop or a stored axis, since indices are 32 bits wide
MAX_ELEMENTS = 2**46  # of a tensor, and the points of a layer's loops
MAX_TOTAL = 2**52  # operations, or elements. Each moves under 2**10 bits, so a sum of bits stays below 2**62
MAX_REACH = 2**60  # of an index, before it is clipped to its tensor

SMALLER = "Check the sizes, or use a smaller input or batch."


def shape_fault(shape: tuple[int, ...]) -> str | None:
    """Why no tensor may have this shape, as the end of a sentence."""
    if len(shape) > MAX_RANK:
        return f"has {len(shape):,} axes, past the limit of {MAX_RANK}"
    if min(shape, default=0) < 0:
        return f"has the shape {shape}, with a negative size"
    if math.prod(filter(None, shape)) > MAX_ELEMENTS:
        return f"is too large: its shape {shape} is past the limit of {MAX_ELEMENTS:.1e} elements"
    return None


def within_limits(workload: Workload, place: str) -> Workload:
    """The workload, unless it is too large. Errors begin with `place`."""
    for layer in workload.layers:
        _check_sizes(layer.dims, f'{place}: layer "{layer.name}"')
        _check_reach(layer.inputs, layer.dims, f'{place}: layer "{layer.name}"')
    _check_reach(workload.outputs, (), f"{place}: an output")
    for name, tensor in workload.tensors.items():
        _check_sizes(tensor.shape, f'{place}: tensor "{name}"')
    totals = {
        "operations": sum(map(_operations, workload.layers)),
        "elements in its tensors": sum(math.prod(tensor.shape) for tensor in workload.tensors.values()),
    }
    for what, total in totals.items():
        if total > MAX_TOTAL:
            raise InputError(
                f"{place}: the network is too large, with {total:.1e} {what}. The limit is {MAX_TOTAL:.1e}. {SMALLER}"
            )
    return workload


def _check_sizes(sizes: tuple[int, ...], what: str) -> None:
    if max(sizes, default=1) > MAX_EXTENT or math.prod(sizes) > MAX_ELEMENTS:
        raise InputError(
            f"{what} is too large, with sizes {[size for size in sizes if size > 1]}. "
            f"The limits are {MAX_EXTENT:,} along one axis and {MAX_ELEMENTS:.1e} in all. {SMALLER}"
        )


def _check_reach(operands: tuple[Operand, ...], dims: tuple[int, ...], what: str) -> None:
    if any(_reach(operand, dims) > MAX_REACH for operand in operands):
        raise InputError(
            f"{what} reads at indices past the limit of {MAX_REACH:.1e}. Check the strides, dilations and padding."
        )


def _operations(layer: Layer) -> int:
    if layer.kind == "host":  # its loops count only samples
        moved = sum(math.prod(axis.size for axis in operand.axes) for operand in layer.inputs + layer.outputs)
        return moved + (layer.host_operations or 0) * math.prod(layer.dims)
    folded = sum(fold.ops_per_point for fold in layer.folds) * math.prod(layer.output.shape)
    return math.prod(layer.dims) * layer.ops_per_point + folded


def _reach(operand: Operand, dims: tuple[int, ...]) -> int:
    """A bound on every number that arises on the way from the loops to a tensor."""

    def farthest(axis: Axis, sizes: tuple[int, ...]) -> int:
        return abs(axis.offset) + axis.divisor + axis.span + sum(abs(step) * sizes[n] for n, step in axis.terms)

    most = 0
    for source in operand.sources:
        sizes = dims
        for index_map in (operand.axes, *source.view):
            most = max([most, *(farthest(axis, sizes) for axis in index_map)])
            sizes = tuple(axis.size for axis in index_map)
    return most
