"""Finds the nodes that a layer can apply to each result as it writes it: bias, batch norm, activation."""

import heapq
import math
from typing import NamedTuple

from stream_sim.workload.graph import Graph, Node, Unsupported, Value
from stream_sim.workload.operators import layout, rule_for
from stream_sim.workload.views import Shape


class Epilogue(NamedTuple):
    nodes: list[Node]  # without the views among them
    stored: Value  # the last value that has the layer's own layout
    final: Value


class Folder:
    def __init__(self, graph: Graph) -> None:
        self._nodes = graph.nodes
        self._outputs = set(graph.outputs)
        position = {node: i for i, node in enumerate(graph.nodes)}
        self._readers = {value: [position[n] for n in nodes] for value, nodes in graph.readers().items()}

    def epilogue(self, result: Value, channel_axis: int | None) -> Epilogue:
        """The longest run of pointwise nodes after `result` from which only the last value escapes.

        It may lead through transposes and reshapes, as in a graph that has its channels last.
        """
        nodes = self._pointwise_run(result, channel_axis)
        stored = final = value = nodes[-1].outputs[0] if nodes else result
        while (reader := self._only_reader(value)) and layout.only_rearranges(reader):
            channel_axis = layout.axis_after(reader, channel_axis)
            value = reader.outputs[0]
            if run := self._pointwise_run(value, channel_axis):
                nodes += run
                final = value = run[-1].outputs[0]
        return Epilogue(nodes, stored, final)

    def scaled_product(self, node: Node) -> Node | None:
        """If `node` only scales an operand of a matmul, that matmul: it can scale its results instead."""
        if node.op not in ("Mul", "Div"):
            return None
        data, factor = node.inputs[0], node.inputs[1]
        if node.op == "Mul" and data.is_constant:
            data, factor = factor, data
        value = node.outputs[0]
        is_scalar = factor.is_constant and math.prod(factor.shape) == 1
        if not is_scalar or (data.shape, data.element_type) != (value.shape, value.element_type):
            return None
        while (reader := self._only_reader(value)) and layout.only_rearranges(reader):
            value = reader.outputs[0]
        return reader if reader and reader.op == "MatMul" else None

    def _only_reader(self, value: Value) -> Node | None:
        is_private = value not in self._outputs and len(self._readers[value]) == 1
        return self._nodes[self._readers[value][0]] if is_private else None

    def _pointwise_run(self, result: Value, channel_axis: int | None) -> list[Node]:
        """The run may branch and join, as `x * sigmoid(x)` does."""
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
