"""Finds the nodes that a layer can apply to each result as it writes it: bias, batch norm, activation."""

import heapq
import math
from typing import NamedTuple

from stream_sim.formats.onnx.graph import Graph, Node, Unsupported, Value
from stream_sim.formats.onnx.operators import layout, rule_for
from stream_sim.formats.onnx.operators.elementwise import functions, ops_per_point
from stream_sim.model.workload.network import Function
from stream_sim.model.workload.views import Shape

_LINEAR = ("Add", "BatchNormalization", "Mean", "Neg", "Round", "Sub", "Sum")  # Round, as part of requantising
# Activations that exporters write as a value times a function of it, by that function.
_GATED = {("Sigmoid",): "Swish", ("HardSigmoid",): "HardSwish", ("Clip",): "HardSwish", ("Softplus", "Tanh"): "Mish"}


class FoldStep(NamedTuple):
    """The fewest nodes that read one value and let only one escape."""

    nodes: list[Node]
    before: Value
    is_rearranged: bool  # it comes after a transpose or a reshape

    @property
    def after(self) -> Value:
        return self.nodes[-1].outputs[0]

    @property
    def work(self) -> list[Node]:
        return [node for node in self.nodes if node.op not in layout.RULES]

    @property
    def ops_per_point(self) -> int:
        return sum(map(ops_per_point, self.work))

    @property
    def functions(self) -> tuple[Function, ...]:
        return tuple(function for node in self.work for function in functions(node))

    @property
    def parameters(self) -> list[Value]:
        """Its constants that vary by channel. A batch norm's mean and variance merge into the others ahead of time."""
        read = (v for node in self.work for n, v in node.inputs.items() if n < 3 or node.op != "BatchNormalization")
        return list(dict.fromkeys(value for value in read if value.is_constant and math.prod(value.shape) > 1))

    @property
    def activations(self) -> tuple[str, ...]:
        """Its functions that are not linear, or the name of the activation that they spell."""
        ops = tuple(node.op for node in self.work if not _is_linear(node))
        return (_GATED[ops[:-1]],) if ops[:-1] in _GATED and ops[-1] == "Mul" else tuple(dict.fromkeys(ops))


class Epilogue(NamedTuple):
    steps: list[FoldStep]
    stored: Value  # the last value that has the layer's own layout
    final: Value

    @property
    def nodes(self) -> list[Node]:
        """Without the transposes and reshapes between them."""
        return [node for step in self.steps for node in step.nodes]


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
        steps = self._pointwise_run(result, channel_axis, is_rearranged=False)
        stored = final = value = steps[-1].after if steps else result
        while (reader := self._only_reader(value)) and layout.only_rearranges(reader):
            channel_axis = layout.axis_after(reader, channel_axis)
            value = reader.outputs[0]
            if run := self._pointwise_run(value, channel_axis, is_rearranged=True):
                steps += run
                final = value = run[-1].after
        return Epilogue(steps, stored, final)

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

    def _pointwise_run(self, result: Value, channel_axis: int | None, is_rearranged: bool) -> list[FoldStep]:
        """The run may branch and join, as `x * sigmoid(x)` does."""
        inside, run = {result}, []
        steps: list[FoldStep] = []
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
                steps.append(FoldStep(run, steps[-1].after if steps else result, is_rearranged))
                run = []
        return steps


def _is_linear(node: Node) -> bool:
    if node.op == "Mul":
        return any(value.is_constant for value in node.inputs.values())
    return node.inputs[1].is_constant if node.op == "Div" else node.op in _LINEAR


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
