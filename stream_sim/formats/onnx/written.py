"""Finds the outputs that hold more than the layers behind them write."""

import math
from collections import defaultdict

from stream_sim.formats.onnx.graph import Value
from stream_sim.model.workload.network import Box, Tensor
from stream_sim.model.workload.views import box_behind

_MOST_BOXES = 256  # of one tensor; beyond these, they are taken to overlap


def appended_inputs(output: Value) -> list[Tensor]:
    """An output that only joins inputs extends the largest, as a cache. These are the others, which it writes."""
    tensors = list(dict.fromkeys(source.tensor for source in output.view.sources))
    sizes = [math.prod(tensor.shape) for tensor in tensors]
    if any(tensor.kind != "input" for tensor in tensors) or sum(sizes) < math.prod(output.shape):
        return []
    return [tensor for tensor in tensors if tensor is not tensors[sizes.index(max(sizes))]]


def needing_copies(outputs: list[Value]) -> list[Value]:
    """An output is a view only if each of its elements has one of its own behind it, which no other output has.

    So one that pads, repeats, or rearranges an input needs a layer to write it. One that extends an input does not.
    """
    taken: dict[str, list[Box]] = defaultdict(list)
    short = set()
    for value in sorted(outputs, key=lambda v: (v.view.sources[0].tensor.name != v.name, -math.prod(v.shape))):
        sources = [source for source in value.view.sources if source.tensor.kind != "constant"]
        if not any(source.tensor.kind == "activation" or not source.view for source in sources):
            sources = []
        own: dict[str, list[Box]] = defaultdict(list)
        for source in sources:
            name, box = source.tensor.name, box_behind(source, tuple((0, size) for size in value.shape))
            others = own[name] + taken[name]
            if box is not None and len(others) < _MOST_BOXES and not any(_meet(box, other) for other in others):
                own[name].append(box)
        if sum(math.prod(b - a for a, b in box) for boxes in own.values() for box in boxes) < math.prod(value.shape):
            short.add(value)
        else:
            for name, boxes in own.items():
                taken[name] += boxes
    return [value for value in outputs if value in short]


def _meet(box: Box, other: Box) -> bool:
    return all(a < d and c < b for (a, b), (c, d) in zip(box, other, strict=True))
