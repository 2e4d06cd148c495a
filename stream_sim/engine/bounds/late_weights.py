"""Work that a layer waits for, and then weights that cannot be done with before it: their times add up.

Take the moment when a layer's last tile ends. All that it depends on has been computed. What that tile wrote is *late*,
and so is all that is computed from it. The late region spreads over all channels in a dense layer, and over the image
by each window, until it meets every weight. No more of those weights can be on chip at that moment than fit.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np

from stream_sim.engine.bounds.footprints import Footprint, elements_read, reads_all
from stream_sim.engine.bounds.model import Limit
from stream_sim.engine.bounds.traffic import Traffic
from stream_sim.engine.bounds.work import ComputeWork
from stream_sim.model.loops import REDUCTION_LOOPS, Extents
from stream_sim.model.workload.network import Axis, IndexMap, Layer, Operand, Source, Tensor, Workload

_MOST_TRIED = 12
_LONGEST_AXIS = 4096  # that is followed position by position

Runs = tuple[int, ...]
"""For each axis or loop, a length. Some box with these sides is late, wherever the last tile lies."""


def late_weight_limits(workload: Workload, work: ComputeWork, traffic: Traffic, work_cycles: float) -> Iterator[Limit]:
    layers = workload.layers
    for pivot in _most_promising(layers, work, traffic, work_cycles):
        before = work.limit_of({index: layers[index].dims for index in _needed_whole(layers, pivot)})
        if after := traffic.loading_cycles(_late_weights(layers, pivot, work)):
            resource = f'{before.resource} up to "{layers[pivot].name}", and then the loading of weights'
            yield Limit("phases", resource, before.cycles + after)


def _most_promising(layers: tuple[Layer, ...], work: ComputeWork, traffic: Traffic, work_cycles: float) -> list[int]:
    """Judged as if all earlier layers came before, and all weights but those of the next layer after."""
    least = np.cumsum([min(work.costs[index].cycles) if index in work.costs else 0.0 for index in range(len(layers))])
    weights: dict[Tensor, int] = {}
    promise = {}
    for index in sorted(work.costs, reverse=True):
        if after := traffic.loading_cycles(weights):
            promise[index] = least[index] / (least[-1] or 1) * work_cycles + after
        constants = (s.tensor for operand in layers[index].inputs for s in operand.sources if operand.is_constant)
        weights |= {tensor: tensor.size_bits for tensor in constants}
    best = sorted(promise, key=lambda index: -promise[index])[:1]
    # The late region takes a few layers to grow, and a layer on a side branch depends on less.
    return [index for n in best for index in range(n, n - _MOST_TRIED, -1) if index in work.costs]


def _needed_whole(layers: tuple[Layer, ...], pivot: int) -> list[int]:
    """The pivot, and the layers all of whose results it depends on."""
    needed, indices = {layers[pivot].output.name}, []
    for index in range(pivot, -1, -1):
        if (layer := layers[index]).output.name in needed:
            indices.append(index)
            needed.update(s.tensor.name for x in layer.inputs for s in x.sources if reads_all(layer, x, s))
    return indices


def _late_weights(layers: tuple[Layer, ...], pivot: int, work: ComputeWork) -> dict[Tensor, int]:
    late = {layers[pivot].output.name: (1,) * len(layers[pivot].output.shape)}
    bits: dict[Tensor, int] = defaultdict(int)
    for index, layer in enumerate(layers[pivot + 1 :], pivot + 1):
        reached = [
            runs
            for operand in layer.inputs
            for source in operand.sources
            if source.tensor.name in late and (runs := _late_points(layer, operand, source, late[source.tensor.name]))
        ]
        if not reached or index not in work.costs or layer.mask:
            continue
        points = max(reached, key=math.prod)
        late[layer.output.name] = tuple(_run_along(axis, layer.dims, points) for axis in layer.outputs[0].axes)
        for operand in (operand for operand in layer.inputs if operand.is_constant and len(operand.sources) == 1):
            tensor, loops = operand.sources[0].tensor, _loops_of(operand)
            read = Footprint(layer.dims, (operand.axes, *operand.sources[0].view))
            if elements_read(tensor.shape, [read]) == math.prod(layer.dims[n] for n in loops):  # one for each point
                bits[tensor] = max(bits[tensor], int(math.prod(points[n] for n in loops) * tensor.stored_bits))
    return bits


def _loops_of(operand: Operand) -> set[int]:
    return {loop for axis in operand.axes for loop, _ in axis.terms}


def _late_points(layer: Layer, operand: Operand, source: Source, runs: Runs) -> Extents | None:
    """Of the points that read a late element. Along the taps of a window: those that some such point has."""
    dims, loops = layer.dims, _loops_of(operand)
    points = [1 if loop in loops else size for loop, size in enumerate(dims)]
    if not reads_all(layer, operand, source):
        return None
    if sum(len(axis.terms) for axis in operand.axes) > len(loops):  # a loop on two axes ties them together
        return tuple(points)
    read = Footprint(dims, (operand.axes, *source.view))
    if runs == source.tensor.shape and elements_read(runs, [read]) == math.prod(dims[loop] for loop in loops):
        return dims
    for seen, index_map in reversed(list(pairwise(read.maps))):
        runs = _in_view(len(seen), index_map, runs)
    for axis, run in zip(operand.axes, runs, strict=True):
        terms = [(loop, step) for loop, step in axis.terms if dims[loop] > 1]
        terms.sort(key=lambda term: term[0] in REDUCTION_LOOPS)
        if (axis.divisor, axis.span, axis.wraps) != (1, 1, False) or not terms:
            continue
        if _is_dense(axis, dims):
            for loop, _ in terms:
                points[loop] = dims[loop] if run == axis.size else run if len(terms) == 1 else 1
        elif len(terms) == 2 and terms[0][0] not in REDUCTION_LOOPS and terms[1][0] in REDUCTION_LOOPS:
            (loop, stride), (tap, dilation) = terms
            if dilation == 1 and stride > 0 and axis.size <= _LONGEST_AXIS:
                points[loop], points[tap] = _in_window(axis.size, axis.offset, stride, dims[loop], dims[tap], run)
    return tuple(points)


def _in_view(rank: int, index_map: IndexMap, runs: Runs) -> Runs:
    """They carry over along axes that a view only shifts, or moves."""
    seen, sources = [1] * rank, [source for axis in index_map for source, _ in axis.terms]
    for axis, run in zip(index_map, runs, strict=True):
        if len(axis.terms) == 1 and (axis.terms[0][1], axis.divisor, axis.span, axis.wraps) == (1, 1, 1, False):
            seen[axis.terms[0][0]] = run if sources.count(axis.terms[0][0]) == 1 else 1
    return tuple(seen)


def _is_dense(axis: Axis, dims: Extents) -> bool:
    """Whether its loops number its positions, one point for each."""
    step = 1
    for loop, coefficient in sorted((term for term in axis.terms if dims[term[0]] > 1), key=lambda term: term[1]):
        if coefficient != step:
            return False
        step *= dims[loop]
    return (axis.offset, axis.divisor, axis.span, axis.size) == (0, 1, 1, step)


@lru_cache(maxsize=1024)
def _in_window(size: int, offset: int, stride: int, outputs: int, taps: int, run: int) -> tuple[int, int]:
    """The fewest outputs, and the fewest taps, that meet a run of positions."""
    first = np.arange(size - run + 1)[:, None] - offset - np.arange(taps)  # by where the run lies, and by tap
    low, high = np.maximum(-(-first // stride), 0), np.minimum((first + run - 1) // stride, outputs - 1)
    meets = low <= high
    span = high.max(axis=1, where=meets, initial=-1) - low.min(axis=1, where=meets, initial=outputs) + 1
    return max(int(span.min()), 1), max(int(meets.sum(axis=1).min()), 1)


def _run_along(axis: Axis, dims: Extents, points: Extents) -> int:
    loops = [loop for loop, _ in axis.terms if dims[loop] > 1]
    if not loops or not _is_dense(axis, dims):
        return 1
    return math.prod(points[n] for n in loops) if len(loops) == 1 or all(points[n] == dims[n] for n in loops) else 1
