"""The one walk of a graph, which rewrites each node or else infers its shapes, and writes out control flow."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import onnx

from stream_sim.formats.onnx import constants
from stream_sim.formats.onnx.decided import Decided, NamedAxis, element_names, origins, undecided
from stream_sim.formats.onnx.graph import Graph, Node, Value, build_graph, captured_names, node_reads
from stream_sim.formats.onnx.operators import OPERATORS
from stream_sim.formats.onnx.operators.rule import TensorType
from stream_sim.formats.onnx.rewrite import bounds, sequences
from stream_sim.formats.onnx.rewrite.builder import Builder, Scope
from stream_sim.formats.onnx.rewrite.expansion import REWRITES, HostOnly, expand
from stream_sim.formats.onnx.shapes import Shapes, has_schema
from stream_sim.support.errors import InputError

Control = Mapping[str, Callable[["Walk", Builder], list[Value]]]  # by operator: what writes out its subgraphs


class BranchCost(NamedTuple):
    """In order of weight. Work that cannot be known must not vanish with the branch that has it."""

    can_run: bool = False
    unknown_nodes: int = 0
    operations: int = 0
    output_elements: int = 0

    def plus(self, other: "BranchCost") -> "BranchCost":
        return BranchCost(self.can_run and other.can_run, *(a + b for a, b in zip(self[1:], other[1:], strict=True)))


class Choice(NamedTuple):
    condition: object
    costs: dict[bool, BranchCost]  # by the truth of the condition


class Walk:
    """`sizes` are those of the inputs' named dimensions, or None if the file's stored shapes are stale."""

    def __init__(
        self,
        graph: Graph,
        proto: onnx.GraphProto,
        sizes: Mapping[str, int] | None,
        scope: Scope,
        control: Control,
        decided: Decided | None = None,
    ) -> None:
        self._graph, self._proto, self._sizes, self._control = graph, proto, sizes, control
        self.scope, self.decided = scope, decided or Decided()
        self.makers: dict[Value, Node] = {}
        self.choices: list[Choice] = []
        self.within: dict[object, bool] = {}  # the conditions of the Ifs around the current node
        self.repeats = 1  # the trips of the loops around it
        self._site: tuple[object, ...] = ()  # its subgraph in the file, whatever the trip
        self._plain: dict[Node, list[Node]] = {}  # what each rewritten node became
        self._read_as: dict[Value, Value] = {}
        self._weights: dict[tuple[object, ...], Value] = {}  # the initializers of subgraphs, which all trips share
        self._prepared: dict[tuple[object, ...], Node] = {}  # and so do the nodes that read only constants
        self._counts: dict[Node, str] = {}  # the names of the counts that are taken at their bounds
        self._count_names: dict[tuple[object, ...], str] = {}
        self._kept: dict[Value, None] = {}

    def run(self) -> list[Node]:
        """Leaves plain nodes in the graph. Returns those of the file, with control flow written out."""
        graph, given = self._graph, list(self._graph.sources.values())
        shapes = Shapes(graph, self._proto, self._sizes)
        for value in given:
            self._pin(value)
        nodes = self._nodes(graph, shapes)
        outputs = []
        for value in graph.outputs:
            if value.items is None:
                outputs.append(value)
            else:
                b = Builder(self.makers[value], self.scope)
                outputs += [b.op("Identity", item, part=str(n)) for n, item in enumerate(value.items)]
                nodes += self._own(b, b.nodes)
        nodes = list(dict.fromkeys(nodes))
        graph.nodes, graph.outputs = self.plain(nodes), outputs
        return nodes

    @property
    def kept(self) -> list[Value]:
        """The conditions and lengths that the model must compute, though no node that is left reads them."""
        made = {value for node in self._graph.nodes for value in node.outputs.values()}
        return [value for value in self._kept if value in made and value not in self._graph.outputs]

    def keep(self, *values: Value) -> None:
        """Arithmetic on a few of the model's inputs is not worth a layer."""
        computed = (v for v in values if not v.is_constant and any(o in self.makers for o in origins(v, self.makers)))
        self._kept |= dict.fromkeys(computed)

    def plain(self, nodes: Iterable[Node]) -> list[Node]:
        return list(dict.fromkeys(part for node in nodes for part in self._plain.get(node, [node])))

    @contextmanager
    def repeated(self, trips: int) -> Iterator[None]:
        self.repeats *= trips
        try:
            yield
        finally:
            self.repeats //= trips

    def subgraph(self, node: Node, attribute: str) -> onnx.GraphProto:
        proto = node.attribute(attribute)
        if not isinstance(proto, onnx.GraphProto):
            raise node.error(f'it has no "{attribute}"')
        return proto

    def captured(self, node: Node) -> dict[str, Value]:
        names = enumerate(node_reads(node.proto))
        return {name: node.inputs[position] for position, name in names if name and position >= len(node.proto.input)}

    def body(
        self, node: Node, attribute: str, inputs: Sequence[Value], prefix: str = ""
    ) -> tuple[list[Node], list[Value]]:
        """The nodes of a subgraph, under the name of `node`, and its outputs."""
        proto, prefix = self.subgraph(node, attribute), f"{node.name}/{prefix}"
        stored, captured = {tensor.name for tensor in proto.initializer}, self.captured(node)
        if len(inputs) > len(proto.input) or any(info.name not in stored for info in proto.input[len(inputs) :]):
            raise node.error(f'its "{attribute}" takes {len(proto.input)} inputs, and not {len(inputs)}')
        outer = {name: captured[name] for name in captured_names(proto) if name in captured}
        for info, value in zip(proto.input, inputs, strict=False):
            if not value.in_file and not value.is_constant:
                value.in_file = info.name
                self._pin(value)
            outer[info.name] = value
        body = build_graph(proto, self._graph.opsets, outer)
        by_name = {value.in_file: value for value in body.outputs} | outer
        if not all(info.name for info in proto.output):
            raise node.error(f'an output of its "{attribute}" has no name')
        shapes, around = Shapes(body, proto, self._sizes), self._site
        self._site = (*around, node.name_in_file, attribute)
        try:
            for name, value in body.sources.items():
                self._read_as[value] = self._weights.setdefault((*self._site, name), value)
                if self._read_as[value] is value:
                    value.name = self.scope.fresh(f"{node.name}/{name}")
                    self.scope.sources[value.name] = value
            for part in body.nodes:
                part.name = self.scope.fresh(prefix + part.name)
                part.origin = (part.name,)
            for value in (value for part in body.nodes for value in part.outputs.values()):
                value.name = self.scope.fresh(prefix + value.name)
            nodes = self._nodes(body, shapes)
        finally:
            self._site = around
        return nodes, [self._read_as.get(value, value) for value in (by_name[info.name] for info in proto.output)]

    def asking(self, node: Node, what: str, values: Iterable[Value], shown: Sequence[str] = ()) -> InputError:
        """The error that says which numbers to give, so that `values` are known."""
        roots = [root for value in values if not value.is_constant for root in origins(value, self.makers)]
        if not roots or not all(map(element_names, roots)):
            return node.error(f"{what} is unknown until the model runs", "Export it with fixed sizes.")
        names = [name for root in dict.fromkeys(roots) for name in element_names(root)]
        names = [name for name in names if name not in self.decided.solved and name not in self.decided.dims] or names
        is_plainer = len(names) == len(shown) == 1 and shown[0] not in self.decided.dims
        return undecided(node, what, names, shown if is_plainer else ())

    def _nodes(self, graph: Graph, shapes: Shapes) -> list[Node]:
        nodes = []
        for node in graph.nodes:
            node.inputs = {position: self._read_as.get(value, value) for position, value in node.inputs.items()}
            if earlier := self._earlier(node, node.name_in_file):
                nodes.append(earlier)
                continue
            self.makers |= dict.fromkeys(node.outputs.values(), node)
            nodes += (visited := self._visit(node, shapes))
            if visited == [node] and node not in self._plain and node.op != "Identity":
                self._remember(node, node.name_in_file)
            if self._site and node.op == "Identity" and 0 in node.inputs:
                self._pass_on(node.inputs[0], node.outputs[0])
            for value in node.outputs.values():
                self._pin(value)
                self._compare(value, shapes)
        shapes.check_stored()
        return nodes

    def _key(self, node: Node, *place: object) -> tuple[object, ...] | None:
        """What is the same in each trip for a node that reads only the same constants."""
        if not self._site or not constants.gives_constants(node):
            return None
        return (*self._site, *place, *map(_identity, node.inputs.values()))

    def _remember(self, node: Node, *place: object) -> None:
        if key := self._key(node, *place):
            self._prepared[key] = node

    def _earlier(self, node: Node, *place: object) -> Node | None:
        """The node of an earlier trip that stands for this one."""
        earlier = self._prepared.get(self._key(node, *place) or ())
        if not earlier or earlier.outputs.keys() != node.outputs.keys():
            return None
        for position, value in node.outputs.items():
            value.take_over(earlier.outputs[position])
            self._read_as[value] = earlier.outputs[position]
        return earlier

    def _shared(self, node: Node, parts: list[Node]) -> Iterator[Node]:
        """The parts of a rewritten node, with the weights that an earlier trip prepared."""
        for n, part in enumerate(parts):
            part.inputs = {position: self._read_as.get(value, value) for position, value in part.inputs.items()}
            if not (earlier := self._earlier(part, node.name_in_file, n, part.op)):
                self._remember(part, node.name_in_file, n, part.op)
            yield earlier or part

    def _visit(self, node: Node, shapes: Shapes) -> list[Node]:
        lists = [value for value in node.inputs.values() if value.items is not None]
        if node.op in self._control or node.op in sequences.RULES or (lists and node.op == "Identity"):
            return self._write_out(node)
        if lists:
            raise node.error(f'it reads the sequence "{lists[0].name}"', "Export the model with a tensor there.")
        if reshaped := _standard_shapes(node):
            b = Builder(node, self.scope)
            node.inputs |= {position: b.reshape(node.inputs[position], *shape) for position, shape in reshaped.items()}
            return self._own(b, b.nodes) + self._visit(node, shapes)
        if node.op == "LayerNormalization":  # ONNX Runtime wrote it long before it was standard
            node.opset = max(node.opset, 17)
        is_precomputed = constants.gives_constants(node) and has_schema(node)
        if node.op not in REWRITES or node.op in OPERATORS or is_precomputed:
            self.scope.count(node)
            shapes.infer(node, partial(self._estimate, node, shapes))
            return [node]
        try:
            self._plain[node] = list(self._shared(node, expand(node, self.scope, shapes.stored_shapes(node))))
        except HostOnly as refused:
            self.scope.assume(f"This variant of {node.op} is left to the host, since {refused}", node)
            shapes.infer(node, partial(self._guess, node, refused), str(refused))
            node.host_operations = refused.operations
        return [node]

    def _write_out(self, node: Node) -> list[Node]:
        """Control flow and sequences leave no node of their own. Their outputs are views of what they lead to."""
        b = Builder(node, self.scope)
        self.scope.count(node)
        try:
            if node.op in self._control:
                results = self._control[node.op](self, b)
            else:
                results = [sequences.RULES[node.op](b)] if node.op in sequences.RULES else [*node.inputs.values()][:1]
        except sequences.NotKnown as unknown:
            raise self.asking(node, f'its input "{unknown.value.name}"', [unknown.value]) from None
        if max(node.outputs) >= len(results):
            raise node.error("it has more outputs than it gives")
        for position, output in node.outputs.items():
            output.items = results[position].items
            if output.items is None:
                output.take_over(b.op("Identity", results[position]))
                b.nodes[-1].outputs[0] = output
                self._pass_on(results[position], output)
        return self._own(b, b.nodes)

    def _pass_on(self, value: Value, copy: Value) -> None:
        """Weights that are only handed on stay one tensor."""
        if value.is_constant:
            self._read_as[copy] = value

    def _own(self, b: Builder, nodes: list[Node]) -> list[Node]:
        """The nodes that a builder wrote stand for themselves, since the one that they came from is gone."""
        for part in nodes:
            if part.origin == b.node.origin:
                part.origin = (part.name,)
                self.makers |= dict.fromkeys(part.outputs.values(), part)
        return nodes

    def _pin(self, value: Value) -> None:
        """Later nodes read a constant in place of a value that the user gave."""
        if (self.decided.dims or self.decided.solved) and not value.is_constant:
            data = self.decided.elements(value)
            if data is not None:
                self.keep(value)
                given = self._read_as[value] = Value(self.scope.fresh(f"{value.name}/given"))
                constants.set_data(given, data)
                self.scope.sources[given.name] = given
                number = ",".join(str(int(each)) for each in data.flat)
                self.scope.assume(
                    "These values, which the data decide, are taken as given", f"{value.in_file}={number}"
                )

    def _compare(self, value: Value, shapes: Shapes) -> None:
        """Notes the sizes of the axes that the user named. One that is off may follow from a count at its bound."""
        declared = shapes.declared(value) if self.decided.dims else ()
        for axis, (dim, size) in enumerate(zip(declared, value.shape, strict=False)):
            if isinstance(dim, str) and dim in self.decided.dims and len(declared) == len(value.shape):
                self.decided.sizes[NamedAxis(value.name, axis, dim)] = size
                if size != self.decided.dims[dim] and (node := self._bounded_before(value)):
                    raise undecided(node, "how many it selects", [self._counts[node]])

    def _bounded_before(self, value: Value) -> Node | None:
        pending, seen = [value] if self._counts else [], {value}
        for each in pending:
            if node := self.makers.get(each):
                if node in self._counts:
                    return node
                pending += (fresh := [v for v in node.inputs.values() if v not in seen])
                seen.update(fresh)
        return None

    def _guess(self, node: Node, refused: HostOnly) -> dict[int, TensorType]:
        self.scope.assume("A variant on the host is taken to give the shapes that its operator usually does", node)
        return refused.types

    def _estimate(self, node: Node, shapes: Shapes) -> dict[int, TensorType]:
        """The outputs whose shapes neither ONNX nor the file can tell."""
        if node.op in bounds.SELECTIONS:
            first = next(iter(node.outputs.values())).in_file
            name = self._count_names.setdefault((node.op, *node.inputs.values()), f"{first}/count")
            if (count := self.decided.number(name)) is None:
                self._counts[node] = name
                self.scope.assume("Outputs whose shapes depend on the data are taken at their largest", node)
            return bounds.selected(node, count)
        if open_inputs := [value for value in bounds.sizing_inputs(node) if not value.is_constant]:
            declared = shapes.declared(next(iter(node.outputs.values())))
            shown = [dim for dim in declared if dim and isinstance(dim, str) and dim not in (self._sizes or {})]
            raise self.asking(node, "the shape of its output", open_inputs, shown)
        return shapes.with_sizes(node, self.decided.dims)


def _identity(value: Value) -> object:
    """Shapes and single numbers are the same if they are equal, and weights only if they are one value."""
    if value.data is not None and (value.data.size <= 1 or (value.data.dtype.kind == "i" and value.data.ndim <= 1)):
        return value.element_type, value.shape, value.data.tobytes()
    return value


def _standard_shapes(node: Node) -> dict[int, tuple[int, ...]]:
    """Of the inputs that exporters write, and runtimes take, with another rank than ONNX asks for."""
    if node.op == "STFT" and 0 in node.inputs and len(node.inputs[0].shape) == 2:
        return {0: (*node.inputs[0].shape, 1)}
    return {position: () for position, value in node.inputs.items() if node.op == "Range" and value.shape == (1,)}
