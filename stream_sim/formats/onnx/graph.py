"""An ONNX graph as named nodes in running order, joined by the values that they share."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError
from typing import Any

import numpy as np
import onnx

from stream_sim.model.workload.masks import Band
from stream_sim.model.workload.network import IndexMap, Tensor
from stream_sim.model.workload.views import Shape, View
from stream_sim.support.errors import InputError
from stream_sim.support.ordering import running_order

EXPORT_AGAIN = "Export the model again."
_CHECK_SIZES = "Check the sizes of the model's inputs (--dim, --input-shape)."


class Unsupported(Exception):
    """Raised, with the reason, by the rule of an operator for a variant that it cannot model."""


class Mismatch(InputError):
    """A node cannot run on inputs of these sizes."""


@dataclass(eq=False)
class Value:
    """An ONNX value. Shape inference fills in what it is, and lowering its `view`."""

    name: str
    shape: Shape = ()
    element_type: int = onnx.TensorProto.UNDEFINED
    is_constant: bool = False
    data: np.ndarray | None = None  # only of small constants
    stored: onnx.TensorProto | None = field(default=None, repr=False)  # of a larger one, which may lack its elements
    is_implied: bool = False  # a constant that only a rewrite needs, and no file stores
    in_file: str = ""  # its name there; none if a rewrite made it
    items: "tuple[Value, ...] | None" = field(default=None, repr=False)  # only of a sequence
    view: View = field(init=False, repr=False)
    # If it is quantised: its scales and zero points, each as a view of this value's shape.
    scales: "dict[Value, View]" = field(default_factory=dict, repr=False)

    def add_scale(self, scale: "Value", axes: IndexMap) -> None:
        """`axes` lead from our indices to those of the scale, reshaped to their sizes. One number is an immediate."""
        shape = tuple(axis.size for axis in axes)
        if math.prod(shape) > 1:
            self.scales[scale] = View.of(Tensor(scale.name, shape, 0, "constant")).through(self.shape, axes)

    def take_over(self, other: "Value") -> None:
        """Becomes what `other` is, under its own name."""
        self.shape, self.element_type = other.shape, other.element_type
        self.is_constant, self.data = other.is_constant, other.data


def is_whole_number(value: Value) -> bool:
    """Whether it holds integers or booleans."""
    is_known = value.element_type in onnx.TensorProto.DataType.values()
    return is_known and onnx.TensorProto.DataType.Name(value.element_type).startswith(("INT", "UINT", "BOOL"))


@dataclass(eq=False)
class Node:
    """An ONNX node. An optional input that is left out, or an output that nothing uses, is absent."""

    name: str
    proto: onnx.NodeProto = field(repr=False)
    opset: int
    inputs: dict[int, Value]  # by position; what its subgraphs capture comes last
    outputs: dict[int, Value]
    origin: tuple[str, ...] = ()  # the nodes of the file that it stands for; by default itself
    is_free: bool = False  # only in a rewrite: it is dropped before lowering, and its first input read instead
    is_view: bool = False  # of a constant, which is not stored anew in the shape that this gives it
    is_routed: bool = False  # as its layer
    band: Band | None = None  # the mask of a softmax
    parameters: tuple[Value, ...] = ()  # the vectors that a written-out operator applies, broadcast to its output
    host_operations: int | None = None  # of a refused variant, counted from the nodes within

    def __post_init__(self) -> None:
        self.origin = self.origin or (self.name,)
        self.name_in_file = self.name  # in a subgraph, `name` gets a prefix

    @property
    def named_inputs(self) -> dict[str, Value]:
        """By the names in `proto`, which a value from another graph or trip does not have."""
        names = self.proto.input
        return {names[n] if n < len(names) else value.name: value for n, value in self.inputs.items()}

    @property
    def domain(self) -> str:
        return domain_name(self.proto.domain)

    @cached_property
    def op(self) -> str:
        return f"{self.domain}.{self.proto.op_type}" if self.domain else self.proto.op_type

    @property
    def is_constant(self) -> bool:
        return all(value.is_constant for value in self.outputs.values())

    def attribute(self, name: str, default: Any = None) -> Any:
        for attribute in self.proto.attribute:
            if attribute.name == name:
                if attribute.ref_attr_name or not attribute.type:
                    raise self.error(f'its attribute "{name}" has no value')
                value = onnx.helper.get_attribute_value(attribute)
                return value.decode(errors="replace") if isinstance(value, bytes) else value
        return default

    def typed(self, name: str, kind: type, default: Any = None) -> Any:
        """An attribute that ONNX's checker has not seen."""
        value = self.attribute(name, default)
        if value is not default and not isinstance(value, kind):
            raise self.error(f'its attribute "{name}" is no {kind.__name__}')
        return value

    def integers(self, name: str, position: int) -> list[int] | None:
        """A list that older opsets give as an attribute, and newer ones as an input."""
        if position not in self.inputs:
            return self.attribute(name)
        data = self.inputs[position].data
        if data is None:
            raise Unsupported(f'its "{name}" are not known before it runs')
        return [int(item) for item in data.flat]

    def error(self, problem: str, cure: str = EXPORT_AGAIN) -> InputError:
        return InputError(f'node "{self.name}" ({self.op}): {problem}. {cure}')

    def too_large(self, problem: str) -> InputError:
        return self.error(problem, _CHECK_SIZES)

    def mismatch(self, problem: str) -> InputError:
        return Mismatch(str(self.error(problem, _CHECK_SIZES)))

    def unsuited(self) -> InputError:
        shapes = ", ".join(f"{value.name} {value.shape}" for value in self.inputs.values())
        return self.mismatch(f"its attributes and its inputs {shapes} do not suit this operator")


@dataclass(eq=False)
class Graph:
    """The nodes that the outputs need, each after those that it reads."""

    nodes: list[Node]
    sources: dict[str, Value]  # what is read but no node makes: inputs and initializers
    outputs: list[Value]
    dead: list[Node]
    opsets: Mapping[str, int]  # by domain

    def drop_constants(self) -> None:
        """Leaves only run-time work. A node that is read just for its shape is dead too."""
        working = [node for node in self.nodes if not node.is_constant]
        self.nodes, dead = split_dead(working, self.outputs)
        self.dead += dead

    def readers(self) -> dict[Value, list[Node]]:
        readers = defaultdict(list)
        for node in self.nodes:
            for value in dict.fromkeys(node.inputs.values()):
                readers[value].append(node)
        return readers


def domain_name(domain: str) -> str:
    return "" if domain == "ai.onnx" else domain


def build_graph(graph: onnx.GraphProto, opsets: Mapping[str, int], outer: Mapping[str, Value]) -> Graph:
    """`outer` holds the values that a subgraph is given. They are none of its sources."""
    values = dict(outer)

    def link(names: Iterable[str]) -> dict[int, Value]:
        return {i: values.setdefault(name, Value(name, in_file=name)) for i, name in enumerate(names) if name}

    nodes = [
        Node(name, proto, opsets.get(domain_name(proto.domain), 1), link(node_reads(proto)), link(proto.output))
        for name, proto in zip(unique_names(graph.node), graph.node, strict=True)
    ]
    outputs = list(dict.fromkeys(link(output.name for output in graph.output).values()))
    _check_written_once(nodes, graph)
    live, dead = split_dead(nodes, outputs)
    made = {value for node in live for value in node.outputs.values()} | set(outer.values())
    read = [*(value for node in live for value in node.inputs.values()), *outputs]
    return Graph(_sorted(live), {v.name: v for v in read if v not in made}, outputs, dead, opsets)


def unique_names(nodes: Sequence[onnx.NodeProto]) -> Iterator[str]:
    given, used = {node.name for node in nodes}, set()
    for position, node in enumerate(nodes):
        name = node.name
        if not name or name in used:
            fresh = (f"{node.name or node.op_type}_{number}" for number in itertools.count(position))
            name = next(other for other in fresh if other not in given and other not in used)
        used.add(name)
        yield name


def node_reads(node: onnx.NodeProto) -> list[str]:
    """A node's inputs, and then the outer values that its subgraphs use."""
    return [*node.input, *dict.fromkeys(name for body in subgraphs(node) for name in captured_names(body))]


def captured_names(body: onnx.GraphProto) -> list[str]:
    local = _declared(body) | {name for inner in body.node for name in inner.output}
    used = [name for inner in body.node for name in node_reads(inner)] + [output.name for output in body.output]
    return [name for name in dict.fromkeys(used) if name not in local]


def graphs_within(graph: onnx.GraphProto) -> Iterator[tuple[onnx.GraphProto, int]]:
    """A graph and all its subgraphs, each with its depth."""
    pending = [(graph, 0)]
    while pending:
        yield (found := pending.pop())
        pending += [(body, found[1] + 1) for node in found[0].node for body in subgraphs(node)]


def trips_name(loop: onnx.NodeProto) -> str:
    """That under which `--dim` gives the trips of a Loop."""
    return f"{loop.name or next(filter(None, loop.output), '')}/trips"


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [body for each in node.attribute for body in ([each.g] if each.HasField("g") else each.graphs)]


def _declared(graph: onnx.GraphProto) -> set[str]:
    tensors = (*graph.initializer, *(tensor.values for tensor in graph.sparse_initializer))
    return {value.name for value in graph.input} | {tensor.name for tensor in tensors}


def _check_written_once(nodes: list[Node], graph: onnx.GraphProto) -> None:
    written = _declared(graph)
    for node in nodes:
        for value in node.outputs.values():
            if value.name in written:
                raise node.error(f'it writes "{value.name}", which the graph already defines')
            written.add(value.name)


def split_dead(nodes: list[Node], outputs: list[Value]) -> tuple[list[Node], list[Node]]:
    """The nodes that `outputs` need, cleared of the outputs that nothing uses; and the others."""
    producer = {value: node for node in nodes for value in node.outputs.values()}
    needed, live, pending = set(outputs), set(), list(outputs)
    while pending:
        node = producer.get(pending.pop())
        if node and node not in live:
            live.add(node)
            needed.update(node.inputs.values())
            pending += node.inputs.values()
    for node in live:
        node.outputs = {i: value for i, value in node.outputs.items() if value in needed}
    return [node for node in nodes if node in live], [node for node in nodes if node not in live]


def _sorted(nodes: list[Node]) -> list[Node]:
    """A running order: that of the file, where it is one."""
    producer = {value: i for i, node in enumerate(nodes) for value in node.outputs.values()}
    awaited = {i: {producer[v] for v in node.inputs.values() if v in producer} for i, node in enumerate(nodes)}
    try:
        return [nodes[i] for i in running_order(awaited)]
    except CycleError as error:
        cycle = [nodes[i].name for i in error.args[1]]
        names = " -> ".join(cycle if len(cycle) < 12 else [*cycle[:5], "...", *cycle[-5:]])
        raise InputError(f"these nodes form a cycle, so none can run first: {names}. {EXPORT_AGAIN}") from None
