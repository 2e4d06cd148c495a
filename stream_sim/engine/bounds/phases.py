"""Work that must be done before most of some weights can be loaded, so that their times add up.

Take a fully connected layer, and the moment when the last of the inputs for the start of its reduction is written.
All that those inputs depend on is done by then. The sums that use that last input go on only afterwards, in the order
of the reduction, and need all the rest of the weights. No more of those can be on chip at that moment than fit.
"""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from stream_sim.engine.bounds.footprints import Footprint, elements_read, leading_box
from stream_sim.engine.bounds.model import Limit
from stream_sim.engine.bounds.traffic import Traffic
from stream_sim.engine.bounds.work import ComputeWork
from stream_sim.model.loops import LOOP_COUNT, REDUCTION_LOOPS, C, Extents, K
from stream_sim.model.workload.network import Layer, Operand, Tensor, Workload
from stream_sim.model.workload.views import clips

_START = 32  # the start of a reduction is one partition in so many
_MOST_TRIED = 3


def phase_limits(workload: Workload, work: ComputeWork, traffic: Traffic, work_cycles: float) -> Iterator[Limit]:
    layers = workload.layers
    for index in _most_promising(layers, work, traffic, work_cycles):
        layer = layers[index]
        start = tuple(-(-size // _START) if loop == C else size for loop, size in enumerate(layer.dims))
        before = work.limit_of(_points_before(layers, index, start))
        after = traffic.loading_cycles(_weights_after(layers, index, start, work))
        if before.cycles and after:
            resource = f'{before.resource} up to "{layer.name}", and then the loading of weights'
            yield Limit("phases", resource, before.cycles + after)


def _most_promising(layers: tuple[Layer, ...], work: ComputeWork, traffic: Traffic, work_cycles: float) -> list[int]:
    """Judged as if all earlier layers came before, and all later ones after."""
    least = [min(work.costs[index].cycles) if index in work.costs else 0.0 for index in range(len(layers))]
    shares_before = (np.cumsum(least) - least) / (sum(least) or 1)
    weights: dict[Tensor, int] = {}
    promise = {}
    for index in sorted(work.costs, reverse=True):
        for tensor, _ in _constants(layers[index]):
            weights[tensor] = tensor.size_bits
        if _is_fully_connected(layers[index]) and (after := traffic.loading_cycles(weights)):
            promise[index] = shares_before[index] * work_cycles + after
    return sorted(promise, key=lambda index: -promise[index])[:_MOST_TRIED]


def _is_fully_connected(layer: Layer) -> bool:
    """Every position of its data meets all its weights, in a reduction along C alone."""
    if layer.kind not in ("conv", "matmul") or any(layer.dims[loop] > 1 for loop in REDUCTION_LOOPS if loop != C):
        return False
    data, weights = ({n for axis in o.axes for n, _ in axis.terms if layer.dims[n] > 1} for o in layer.inputs[:2])
    return layer.inputs[1].is_constant and K not in data and weights <= {K, C}


def _points_before(layers: tuple[Layer, ...], pivot: int, start: Extents) -> dict[int, Extents]:
    """By layer, a box of points that the pivot's data depend on."""
    needed: dict[str, tuple[int, ...]] = {}

    def need(operands: tuple[Operand, ...], extents: Extents) -> None:
        for operand in operands:
            for source in operand.sources:
                if source.tensor.kind == "activation":
                    box, name = leading_box(Footprint(extents, (operand.axes, *source.view))), source.tensor.name
                    needed[name] = max(needed.get(name, box), box, key=math.prod)

    need(layers[pivot].inputs[:1], start)
    points = {}
    for index in reversed(range(pivot)):
        layer = layers[index]
        if layer.mask:
            continue
        if layer.output.name in needed and all(extents := _points_that_write(layer, needed[layer.output.name])):
            points[index] = extents
            need(layer.inputs, extents)
    return points


def _points_that_write(layer: Layer, box: tuple[int, ...]) -> Extents:
    """A box of points, all of whose results lie in this box of the output."""
    extents, nothing = list(layer.dims), (0,) * LOOP_COUNT
    for axis, size in zip(layer.outputs[0].axes, box, strict=False):
        if not size or (axis.offset, axis.divisor, axis.span) != (0, 1, 1) or any(c < 1 for _, c in axis.terms):
            return nothing
        left = size - 1
        for loop, coefficient in sorted(axis.terms, key=lambda term: term[1]):
            extents[loop] = min(extents[loop], left // coefficient + 1)
            left -= (extents[loop] - 1) * coefficient
    return tuple(extents) if len(box) == len(layer.outputs[0].axes) else nothing


def _weights_after(layers: tuple[Layer, ...], pivot: int, start: Extents, work: ComputeWork) -> dict[Tensor, int]:
    """The bits of each constant that a core still needs after that moment."""
    reads: dict[Tensor, set[Footprint]] = defaultdict(set)
    early: dict[Tensor, int] = defaultdict(int)
    layer = layers[pivot]
    for source in layer.inputs[1].sources:
        maps = (layer.inputs[1].axes, *source.view)
        reads[source.tensor].add(Footprint(layer.dims, maps))
        early[source.tensor] += elements_read(source.tensor.shape, [Footprint(start, maps)])
    # With one position, all its results are late, and so is each tile that cannot do without one of them.
    late = {layer.output.name} if math.prod(layer.dims) == layer.dims[K] * layer.dims[C] else set()
    for index, later in enumerate(layers[pivot + 1 :], pivot + 1):
        if any(_always_reads(later, operand, late) for operand in later.inputs):
            late.add(later.output.name)
            for tensor, read in _constants(later) if index in work.costs else ():
                reads[tensor].add(read)
    return {t: int(max(elements_read(t.shape, each) - early[t], 0) * t.stored_bits) for t, each in reads.items()}


def _always_reads(layer: Layer, operand: Operand, tensors: set[str]) -> bool:
    """Whether every point reads an element of these tensors, and none reads padding instead."""
    source = operand.sources[0]
    maps = (operand.axes, *source.view)
    shapes = [layer.dims, *(tuple(axis.size for axis in axes) for axes in maps)]
    return source.tensor.name in tensors and not any(
        clips(axis, shape) for axes, shape in zip(maps, shapes, strict=False) for axis in axes
    )


def _constants(layer: Layer) -> Iterator[tuple[Tensor, Footprint]]:
    for operand in layer.reads:
        for source in operand.sources:
            if source.tensor.kind == "constant":
                yield source.tensor, Footprint(layer.dims, (operand.axes, *source.view))
