"""What a workload that was read must be like, and what its loop nests and views compute."""

import math

import numpy as np

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.model.loops import REDUCTION_LOOPS, G, K


def host_ops(workload):
    return {layer.name for layer in workload.layers if layer.kind == "host"}


def check_form(workload):
    """What the tiler and the cost model rely on."""
    assert len({layer.name for layer in workload.layers}) == len(workload.layers)
    written = set()
    for layer in workload.layers:
        sources = [source for operand in layer.inputs for source in operand.sources]
        assert all(s.tensor.kind != "activation" or s.tensor.name in written for s in sources)
        written |= {operand.sources[0].tensor.name for operand in layer.outputs}
        for axis in (axis for operand in layer.inputs + layer.outputs for axis in operand.axes):
            assert (axis.divisor, axis.wraps) == (1, False)
            assert all(layer.dims[loop] > 1 for loop, _ in axis.terms)
            # Only a window may move along an axis of one element: there it runs into the padding.
            assert axis.size > 1 or not axis.terms or layer.kind in ("conv", "pool")
        if layer.kind != "host":
            axes = layer.outputs[0].axes
            assert all([c for _, c in a.terms] in ([], [1]) or a.terms == ((G, layer.dims[K]), (K, 1)) for a in axes)
            kept = [loop for loop, size in enumerate(layer.dims) if size > 1 and loop not in REDUCTION_LOOPS]
            assert sorted(loop for axis in axes for loop, _ in axis.terms) == kept
            assert math.prod(layer.dims[loop] for loop in kept) == math.prod(layer.output.shape)


def check_runs(workload):
    assert check_schedule(stream_sim.evaluate(workload, "quad_core").schedule.as_dict()) == [], workload.name


def run_nest(layer, arrays):
    """At every point of the nest, adds the product of the inputs to the output."""
    points = np.indices(layer.dims).reshape(len(layer.dims), -1)

    def indices(operand):
        return [sum((c * points[i] for i, c in a.terms), points[0] * 0 + a.offset) for a in operand.axes]

    product = np.ones(points.shape[1])
    for operand in layer.inputs:
        array, at = arrays[operand.sources[0].tensor.name], indices(operand)
        for index, size in zip(at, array.shape, strict=True):
            product *= (index >= 0) & (index < size)
        product *= array[tuple(index % size for index, size in zip(at, array.shape, strict=True))]
    result = np.zeros((1, *layer.output.shape))
    np.add.at(result, (points[0] * 0, *indices(layer.outputs[0])), product)
    return result[0]


def element(operand, index, arrays):
    """What an operand holds at an index: that of the one source that has it, or the padding 0."""
    found = []
    for source in operand.sources:
        at = index
        for index_map in source.view:
            at = [(sum(c * at[i] for i, c in axis.terms) + axis.offset) // axis.divisor for axis in index_map]
            at = [i % axis.size if axis.wraps else i for i, axis in zip(at, index_map, strict=True)]
            if not all(0 <= i < axis.size for i, axis in zip(at, index_map, strict=True)):
                break
        else:
            found.append(arrays[source.tensor.name][tuple(at)])
    assert len(found) <= 1
    return sum(found)
