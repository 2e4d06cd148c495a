"""Finds the nodes that a layer can apply to each result as it writes it: bias, batch norm, activation."""

import heapq

from stream_sim.workload.graph import Graph, Node, Unsupported, Value
from stream_sim.workload.operators import layout, rule_for
from stream_sim.workload.views import Shape


class Folder:
    def __init__(self, graph: Graph) -> None:
        self._nodes = graph.nodes
        self._outputs = set(graph.outputs)
        position = {node: i for i, node in enumerate(graph.nodes)}
        self._readers = {value: [position[n] for n in nodes] for value, nodes in graph.readers().items()}

    def epilogue(self, result: Value, channel_axis: int | None) -> list[Node]:
        """The longest run of pointwise nodes after `result` from which only the last value escapes.

        The run may branch and join, as `x * sigmoid(x)` does.
        """
        inside, run, closed = {result}, [], 0
        pending: list[int] = []
        seen: set[int] = set()
        value = result
        while value not in self._outputs:
            for position in set(self._readers[value]) - seen:
                seen.add(position)
                heapq.heappush(pending, position)
            node = self._nodes[heapq.heappop(pending)]
            if not _folds(node, inside, result.shape, channel_axis):
                break
            value = node.outputs[0]
            inside.add(value)
            run.append(node)
            if not pending and node.op not in layout.RULES:
                closed = len(run)
        return run[:closed]


def _folds(node: Node, inside: set[Value], shape: Shape, channel_axis: int | None) -> bool:
    try:
        pointwise = rule_for(node).pointwise
        if pointwise is None or node.outputs[0].shape != shape:
            return False
        inputs = pointwise(node)
    except Unsupported:
        return False
    return all(
        value in inside or (value.is_constant and _is_per_channel(own, shape, channel_axis)) for value, own in inputs
    )


def _is_per_channel(own: Shape, shape: Shape, channel_axis: int | None) -> bool:
    aligned = enumerate(own, start=len(shape) - len(own))
    return all(size == 1 or (axis == channel_axis and size == shape[axis]) for axis, size in aligned)
