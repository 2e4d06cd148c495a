"""Operators that take or replace elements by their indices. With constant indices they are views."""

import math

import numpy as np

from stream_sim.formats.onnx.constants import elements_of
from stream_sim.formats.onnx.graph import Node, Unsupported
from stream_sim.formats.onnx.operators.nest import Nest, Read, along, inherit_loops, loop_sizes, spanning, viewed
from stream_sim.formats.onnx.operators.reduction import checked_axes
from stream_sim.formats.onnx.operators.rule import OperatorRule
from stream_sim.model.loops import OX, OY, OZ, B, G
from stream_sim.model.workload.network import Axis
from stream_sim.model.workload.views import View, identity

_TOKENS = {2: (OX, G), 3: (B, OX, G), 4: (B, OY, OX, G), 5: (B, OZ, OY, OX, G)}  # their loops, by rank
_LOOKUP = "A lookup is taken to read one row of its table per index: the first rows, in turn"


def _require(node: Node, shapes_agree: bool) -> None:
    """ONNX infers the outputs of these operators without comparing their inputs."""
    if not shapes_agree:
        raise node.unsuited()


def _enclosing(size: int, indices: np.ndarray | None, first_axis: int) -> Axis:
    """The axis that a table of indices gives, whose own axes count from `first_axis`: exact if it is regular."""
    if indices is None:
        return Axis(size, span=size)
    table = np.asarray(indices % size, np.int64)
    steps = [int(np.diff(table, axis=i).flat[0]) if length > 1 else 0 for i, length in enumerate(table.shape)]
    if np.ptp(table - np.tensordot(steps, np.indices(table.shape), 1)):
        return Axis(size, offset=int(table.min()), span=int(np.ptp(table)) + 1)
    return Axis(size, tuple((first_axis + i, step) for i, step in enumerate(steps) if step), int(table.flat[0]))


def _gathered(node: Node, axis: int, along_axis: Axis) -> View:
    data, added = node.inputs[0], len(node.inputs[1].shape) - 1
    axes = [Axis(size, ((i + added * (i > axis), 1),)) for i, size in enumerate(data.shape)]
    axes[axis] = along_axis
    return data.view.through(node.outputs[0].shape, tuple(axes))


def _gather(node: Node) -> Nest | dict[int, View]:
    data, indices, shape = node.inputs[0], node.inputs[1], node.outputs[0].shape
    axis = node.attribute("axis", 0) % len(data.shape)
    size, rank = data.shape[axis], len(indices.shape)
    if indices.is_constant:
        return {0: _gathered(node, axis, _enclosing(size, indices.data, axis))}
    # Which rows are read matters only if a layer must first compute them.
    is_lookup = all(source.tensor.kind != "activation" for source in data.view.sources)
    in_turn = tuple((axis + i, math.prod(indices.shape[i + 1 :])) for i in range(rank))
    rows = Axis(size, in_turn, wraps=math.prod(indices.shape) > size) if is_lookup else Axis(size, span=size)
    table = viewed(data, _gathered(node, axis, rows))
    loops = inherit_loops(shape, [table], _TOKENS.get(len(shape)))
    reads = [Read(indices, along(*loops[axis : axis + rank])), Read(table, along(*loops))]
    return Nest("elementwise", loop_sizes(loops, shape), reads, along(*loops), assumption=_LOOKUP * is_lookup)


def _constant_indices(node: Node) -> np.ndarray | None:
    if not node.inputs[1].is_constant:
        raise Unsupported("its indices are not known before it runs")
    return node.inputs[1].data


def _gather_elements(node: Node) -> dict[int, View]:
    data, shape, (axis,) = node.inputs[0], node.inputs[1].shape, checked_axes(node, [node.attribute("axis", 0)])
    _require(node, len(shape) == len(data.shape) and all(n <= data.shape[i] for i, n in enumerate(shape) if i != axis))
    axes = list(identity(data.shape))
    axes[axis] = _enclosing(data.shape[axis], _constant_indices(node), 0)
    return {0: data.view.through(node.outputs[0].shape, tuple(axes))}


def _gather_nd(node: Node) -> dict[int, View]:
    data, indices, batch = node.inputs[0], _constant_indices(node), node.attribute("batch_dims", 0)
    *outer, depth = node.inputs[1].shape
    _require(node, 0 <= batch <= len(outer) and batch + depth <= len(data.shape))
    axes = list(identity(data.shape[:batch]))
    for i, size in enumerate(data.shape[batch : batch + depth]):
        axes.append(_enclosing(size, None if indices is None else indices[..., i], 0))
    axes += [Axis(size, ((i, 1),)) for i, size in enumerate(data.shape[batch + depth :], start=len(outer))]
    return {0: data.view.through(node.outputs[0].shape, tuple(axes))}


def _overwritten(old: View, new: View, corner: list[int]) -> View:
    """`old`, with `new` in place of the box that begins at `corner`."""
    axis = next((i for i, size in enumerate(old.shape) if size != new.shape[i]), None)
    if axis is None:
        return new
    start, stop = corner[axis], corner[axis] + new.shape[axis]
    middle = _overwritten(old.sliced(axis, range(start, stop)), new, corner)
    before, after = old.sliced(axis, range(start)), old.sliced(axis, range(stop, old.shape[axis]))
    return View.concatenated([before, middle, after], axis)


def _scatter_nd(node: Node) -> Nest | dict[int, View]:
    data, given = node.inputs[0], node.inputs[1]
    indices = elements_of(given.stored) if given.stored else _constant_indices(node)
    if indices is None or not indices.size:
        raise Unsupported("the file does not hold its indices")
    *outer, depth = indices.shape or (0,)
    _require(node, 1 <= depth <= len(data.shape) and node.inputs[2].shape == (*outer, *data.shape[depth:]))
    points = indices.reshape(-1, depth) % data.shape[:depth]
    corner, box = points.min(axis=0), (np.ptp(points, axis=0) + 1).tolist()
    is_box = math.prod(box) == len(points) and (points - corner == np.indices(box).reshape(depth, -1).T).all()
    inner = (*box, *data.shape[depth:])
    if is_box and node.attribute("reduction", "none") == "none":
        return {0: _overwritten(data.view, node.inputs[2].view.reshaped(inner), corner.tolist())}
    # A layer writes all of the result. Within the box around the positions, any update may belong to a tile.
    followed = [*[None] * len(outer), *range(depth, len(inner))]
    new = node.inputs[2].view.reshaped(inner) if is_box else spanning(node.inputs[2], inner, followed).view
    updates = viewed(node.inputs[2], new.shifted(data.shape, [*(-corner).tolist(), *[0] * len(data.shape[depth:])]))
    loops = inherit_loops(data.shape, [data])
    reads = [Read(value, along(*loops)) for value in sorted((data, updates), key=lambda value: value.is_constant)]
    return Nest("elementwise", loop_sizes(loops, data.shape), reads, along(*loops))


def _one_hot(node: Node) -> Nest:
    """Compares each index with each class."""
    indices, values, shape = node.inputs[0], node.inputs[2], node.outputs[0].shape
    axis = node.attribute("axis", -1) % len(shape)
    _require(node, shape[:axis] + shape[axis + 1 :] == indices.shape)
    loops = inherit_loops(shape, [], _TOKENS.get(len(shape)) if axis == len(indices.shape) else None)
    reads = [Read(indices, along(*loops[:axis], *loops[axis + 1 :]))]
    if not values.is_constant:
        reads.append(Read(spanning(values, (), [None] * len(values.shape)), []))
    return Nest("elementwise", loop_sizes(loops, shape), reads, along(*loops))


def _tensor_scatter(node: Node) -> dict[int, View]:
    old, new = node.inputs[0].view, node.inputs[1].view
    (axis,), starts = checked_axes(node, [node.attribute("axis", -2)]), node.integers("write_indices", 2) or [0]
    _require(node, len(new.shape) == len(old.shape) and len(starts) in (1, old.shape[0]))
    _require(node, all(size == old.shape[i] for i, size in enumerate(new.shape) if i != axis))
    if node.attribute("mode", "linear") == "circular":
        starts = [start % old.shape[axis] for start in starts]
    if min(starts) < 0 or max(starts) + new.shape[axis] > old.shape[axis]:
        raise Unsupported("it writes past the end of its cache")
    if len(set(starts)) == 1:
        return {0: _overwritten(old, new, starts[:1] * len(old.shape))}
    samples = [
        _overwritten(old.sliced(0, range(i, i + 1)), new.sliced(0, range(i, i + 1)), [start] * len(old.shape))
        for i, start in enumerate(starts)
    ]
    return {0: View.concatenated(samples, 0)}


RULES = {
    "Gather": OperatorRule(_gather, ("axis",)),
    "GatherElements": OperatorRule(_gather_elements, ("axis",)),
    "GatherND": OperatorRule(_gather_nd, ("batch_dims",)),
    "OneHot": OperatorRule(_one_hot, ("axis",)),
    "ScatterND": OperatorRule(_scatter_nd, ("reduction",)),
    "TensorScatter": OperatorRule(_tensor_scatter, ("axis", "mode")),
}
