"""Finds the batch that a model has in its own shapes."""

from dataclasses import replace

from stream_sim.model.loops import B
from stream_sim.model.workload.network import Box, Layer, Operand, Source, Tensor, Workload
from stream_sim.model.workload.views import box_behind
from stream_sim.support.assumptions import about


def with_own_batch(workload: Workload, named: int | None = None, is_exported: bool = False) -> Workload:
    """`named` is the size of the dimension that the file calls its batch, if it has one."""
    batch = named or _batch_of(workload, is_exported)
    if batch == 1:
        return workload
    note = f"The model has a batch of {batch:,} of its own, so one run of it is {batch:,} inferences."
    return replace(workload, batch=batch, own_batch=batch, assumptions=(*workload.assumptions, about("one run", note)))


def _batch_of(workload: Workload, is_exported: bool) -> int:
    """The first axis of the first input, or of a sequence the second, if the network keeps its slices apart."""
    inputs = (tensor for tensor in workload.tensors.values() if tensor.kind == "input" and len(tensor.shape) > 1)
    data = next(inputs, None)
    if data is None or data.shape[0] == 1:
        return 1
    readers = [x for x in workload.layers if any(s.tensor == data for o in x.inputs for s in o.sources)]
    count = data.shape[0]
    if len(data.shape) == 2 and not (is_exported and any(x.op in ("Gemm", "Gather") for x in readers)):
        return 1  # the rows of a bare matrix may as well be tokens, but exporters give samples to these two
    is_kept = all(output.axes and output.axes[0].size == count for output in workload.outputs)
    if is_kept and any(x.kind in ("conv", "pool") and x.dims[B] == count for x in readers):
        return count
    needed = _needed_by_last_outputs(workload, data)
    axes = zip(data.shape[: 2 if len(data.shape) == 3 else 1], needed or (), strict=False)
    return next((size for size, span in axes if span == (size - 1, size)), 1)


def _needed_by_last_outputs(workload: Workload, tensor: Tensor) -> Box | None:
    """The box of a tensor on which the last element of each output depends."""
    needed: dict[str, Box] = {}

    def need(operand: Operand, box: Box, is_of_loops: bool) -> None:
        for source in operand.sources:
            if own := box_behind(Source(source.tensor, (operand.axes,) * is_of_loops + source.view), box):
                pairs = zip(own, needed.get(source.tensor.name, own), strict=True)
                needed[source.tensor.name] = tuple((min(a, c), max(b, d)) for (a, b), (c, d) in pairs)

    for output in workload.outputs:
        need(output, tuple((axis.size - 1, axis.size) for axis in output.axes), False)
    for layer in reversed(workload.layers):
        if any(output.sources[0].tensor.name in needed for output in layer.outputs):
            points = _points_behind(layer, needed.get(layer.output.name, ()))
            for operand in layer.inputs:
                need(operand, points, True)
    return needed.get(tensor.name)


def _points_behind(layer: Layer, written: Box) -> Box:
    points = [(0, size) for size in layer.dims]
    for axis, span in zip(layer.outputs[0].axes, written, strict=False):
        if len(axis.terms) == 1 and (loop := axis.terms[0][0]) not in layer.whole_loops:
            points[loop] = span
    return tuple(points)
