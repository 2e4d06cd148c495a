"""Turns a graph whose shapes are known into layers, joined by views of tensors."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from stream_sim.formats.onnx.folding import Epilogue, Folder
from stream_sim.formats.onnx.graph import Graph, Node, Unsupported, Value
from stream_sim.formats.onnx.idioms import contract_idioms
from stream_sim.formats.onnx.masks import take_masks
from stream_sim.formats.onnx.operators import layout, rule_for
from stream_sim.formats.onnx.operators.host_work import operations
from stream_sim.formats.onnx.operators.nest import (
    Index,
    Nest,
    OutputPhase,
    Read,
    along,
    inherit_loops,
    loop_sizes,
    with_axis,
)
from stream_sim.formats.onnx.operators.transposed import zero_filled
from stream_sim.formats.onnx.stored import Storage
from stream_sim.formats.onnx.written import appended_inputs, needing_copies
from stream_sim.model.loops import LOOPS, OX, G, K
from stream_sim.model.workload.attention import with_attention
from stream_sim.model.workload.imported import ImportedGraph
from stream_sim.model.workload.limits import MAX_PIECES_IN_ALL
from stream_sim.model.workload.masks import Mask
from stream_sim.model.workload.network import Axis, Fold, IndexMap, Layer, Operand, Source, Tensor, Workload
from stream_sim.model.workload.views import Shape, View, whole
from stream_sim.support.assumptions import about
from stream_sim.support.errors import InputError, listing

# Operators whose work a reader of the totals would miss if it vanished without a word.
_HEAVY = ("Conv", "Gemm", "MatMul", "Einsum")
_ONCE = (1,) * len(LOOPS)


class _Result(NamedTuple):
    """What a layer writes, the nodes that it stands for, and what it applies on the way."""

    tensor: Tensor
    origin: tuple[str, ...]
    folds: tuple[Fold, ...] = ()
    parameters: tuple[Source, ...] = ()


class Lowering:
    """One pass over the nodes. Each value gets its view before any node reads it."""

    def __init__(self, graph: Graph, activation_bits: int, weight_bits: int, split_transposed: bool) -> None:
        self._graph, self._split_transposed = graph, split_transposed
        self._storage = Storage(graph, activation_bits, weight_bits)
        self._layers: list[Layer] = []
        self._on_host: dict[str, list[str]] = defaultdict(list)  # node names by reason
        self._assumed: dict[str, list[str]] = defaultdict(list)  # layer names by assumption
        self._folded: set[Node] = set()
        self._scales: dict[Node, list[Node]] = defaultdict(list)  # by the matmul that takes them in
        self._names = {node.name for node in graph.nodes}
        self._products = {node.origin[0] for node in graph.nodes if node.op.startswith(_HEAVY)}

    def run(self, name: str, assumptions: list[str], imported: ImportedGraph) -> Workload:
        graph = self._graph
        constant_nodes = [node for node in graph.nodes if node.is_constant]
        graph.drop_constants()
        contract_idioms(graph)
        if padded := take_masks(graph, constant_nodes):
            self._assumed["Sequences are taken to have no padding, so a mask is only causal, or a window"] = padded
        folder = Folder(graph)
        pieces = 0
        for node in graph.nodes:
            pieces += layout.check_pieces(node, (value.view for value in node.inputs.values()))
            if pieces > MAX_PIECES_IN_ALL:
                problem = f"up to here, the nodes read over {MAX_PIECES_IN_ALL:,} pieces of tensors, which is the limit"
                raise node.error(problem, layout.FEWER_PIECES)
            self._lower(node, folder)
        makers = {value: node for node in graph.nodes for value in node.outputs.values()}
        results = [value for value in graph.outputs if not value.is_constant]
        for value in results:
            for tensor in appended_inputs(value):
                given = graph.sources[tensor.name]
                copy = self._add_copy(given, f"{tensor.name}@{value.name}", makers[value]).sources[0].tensor
                sources = (Source(copy, s.view) if s.tensor == tensor else s for s in value.view.sources)
                value.view = replace(value.view, sources=tuple(sources))
        for value in needing_copies(results):
            value.view = self._add_copy(value, value.name, makers[value])
        if not self._layers:
            raise InputError("the model computes nothing from its inputs. Give one with at least one layer.")
        outputs = tuple(_whole_operand(value) for value in results)
        on_host = [f"{why}: {listing(names)}." for why, names in self._on_host.items()]
        notes = [*on_host, *assumptions, *self._notes(constant_nodes)]
        workload = with_attention(Workload(name, tuple(self._layers), outputs, tuple(notes), imported=imported))
        if masked := [layer.name for layer in workload.layers if layer.mask and layer.online_outputs]:
            note = f"Masks cost nothing, and the tiles that they hide whole are skipped: {listing(masked)}."
            workload = replace(workload, assumptions=(*notes, about("one run", note)))
        # A constant that is one layer's operand and another's parameter is stored once, as the operand.
        operands = {s.tensor.name: s.tensor for layer in workload.layers for o in layer.inputs for s in o.sources}
        read = (source.tensor for layer in workload.layers for operand in layer.reads for source in operand.sources)
        if all(operands.setdefault(tensor.name, tensor) == tensor for tensor in read):
            return workload
        return workload.with_tensors(operands)

    def _lower(self, node: Node, folder: Folder) -> None:
        """Gives a node's outputs their views, and adds the layers that it needs."""
        if node not in self._folded and (product := folder.scaled_product(node)):
            self._scales[product].append(node)
            self._folded.add(node)
        if node in self._folded:
            node.outputs[0].view = next(value.view for value in node.inputs.values() if not value.is_constant)
            return
        try:
            is_whole = node.op == "ConvTranspose" and not self._split_transposed
            lowered = zero_filled(node) if is_whole else rule_for(node).lower(node)
        except Unsupported as reason:
            self._add_host_layer(node, str(reason))
            return
        if isinstance(lowered, dict):
            for position, value in node.outputs.items():
                value.view = lowered[position]
                if value.view.shape != value.shape:  # ONNX infers some sizes in 32 bits
                    raise node.unsuited()
        else:
            self._add_work(node, lowered, folder)

    def _add_work(self, node: Node, work: Nest | list[OutputPhase], folder: Folder) -> None:
        nest, result = work if isinstance(work, Nest) else work[0].nest, node.outputs[0]
        if any(len(read.indices) != len(read.value.shape) for read in nest.reads):
            raise node.unsuited()
        epilogue = folder.epilogue(result, _channel_axis(nest))
        self._folded.update(epilogue.nodes)
        folded = [*self._scales[node], *epilogue.nodes]
        # A product's MACs are those of the layers that name it, so no other product may.
        others = (name for member in folded for name in member.origin)
        origin = (*node.origin, *(n for n in others if not (n in self._products and node.op.startswith(_HEAVY))))
        final, stored = self._storage.activation(epilogue.final), self._storage.activation(epilogue.stored)
        tensor, folds = replace(stored, bits=final.bits), self._folds(result, epilogue, _channel_axis(nest))
        vectors = (*nest.parameters, *(with_axis(vector, result.shape) for vector in node.parameters))
        parameters = tuple(s for vector, axis in vectors for s in self._storage.parameter(vector, result.shape, axis))
        written = _Result(tensor, origin, folds, parameters)
        if isinstance(work, Nest):
            result.view = self._add_layer(node.name, node.op, work, written)
            if node.band:  # `with_attention` finds its loops
                self._layers[-1] = replace(self._layers[-1], mask=Mask(node.band, OX, K))
            if node.is_routed:
                self._layers[-1] = replace(self._layers[-1], is_routed=True)
        else:
            result.view = self._add_phases(node, work, written)

    def _add_copy(self, value: Value, written: str, node: Node) -> View:
        """A layer that writes a value anew, for the output that `node` gives."""
        is_view = not any(node.origin[0] in layer.origin for layer in self._layers)
        name, op = (node.name, node.op) if is_view else (f"{node.name}/copy", "Identity")
        while any(layer.name == name for layer in self._layers):
            name += "_"
        self._assumed["These layers write an output that pads, repeats or copies other tensors"].append(name)
        tensor = Tensor(written, value.shape, _whole_operand(value).bits, "activation")
        try:
            loops = inherit_loops(value.shape, [value])
        except Unsupported as reason:
            view, count = View.of(tensor), math.prod(value.shape)
            operands = (_whole_operand(value),), (Operand(whole(value.shape), view.sources),)
            self._layers.append(Layer(name, op, "host", _ONCE, *operands, node.origin, host_operations=count))
            self._on_host[f"{op} runs on the host, since {reason}"].append(name)
            return view
        nest = Nest("elementwise", loop_sizes(loops, value.shape), [Read(value, along(*loops))], along(*loops))
        return self._add_layer(name, op, nest, _Result(tensor, node.origin))

    def _folds(self, result: Value, epilogue: Epilogue, channel_axis: int | None) -> tuple[Fold, ...]:
        folds, before = [], result.name
        for step in epilogue.steps:
            # A tensor keeps the layer's layout, so a rearranged value's own name would promise other axes.
            after = f"{step.after.name}@{epilogue.stored.name}" if step.is_rearranged else step.after.name
            first, activations = step.work[0], step.activations
            op = activations[0] if activations else first.op
            origin = tuple(dict.fromkeys(name for node in step.nodes for name in node.origin))
            bits = self._storage.activation(step.before).bits
            own = tuple(s for v in step.parameters for s in self._storage.parameter(v, result.shape, channel_axis))
            fold = Fold(
                first.name, op, origin, step.ops_per_point, activations, before, after, bits, own, step.functions
            )
            folds.append(fold)
            before = after
        return tuple(folds)

    def _add_phases(self, node: Node, phases: list[OutputPhase], result: _Result) -> View:
        """Each phase writes a tensor of its own, which is named as the slice of the result that it is."""
        output, folds, parts = result.tensor, result.folds, []
        for number, (nest, starts, strides) in enumerate(phases):
            phase = f"/phase{number}" if len(phases) > 1 else ""
            name = node.name + phase
            while len(phases) > 1 and name in self._names:
                name += "_"
            slices = ",".join(f"{start}::{stride}" for start, stride in zip(starts, strides, strict=True))
            part = f"[{slices.replace('0::1,0::1', ':,:', 1)}]"
            tensor = replace(output, name=output.name + part, shape=nest.shape)
            own = tuple(replace(f, name=f.name + phase, before=f.before + part, after=f.after + part) for f in folds)
            view = self._add_layer(name, node.op, nest, result._replace(tensor=tensor, folds=own))
            parts.append(view.spread(output.shape, starts, strides))
        return View.joined(parts)

    def _add_layer(self, name: str, op: str, nest: Nest, result: _Result) -> View:
        output, origin, folds, parameters = result
        dims = tuple(nest.sizes.get(loop, 1) for loop in range(len(LOOPS)))
        axes = _axes(nest.writes, output.shape, dims)
        # Both loops of a grouped convolution name one axis, and G is what a reader calls it.
        view = View.of(output, tuple(axis.terms[0][0] if axis.terms else None for axis in axes))
        layer = Layer(
            name=name,
            op=op,
            kind=nest.kind,
            dims=dims,
            inputs=tuple(Operand(_axes(at, v.shape, dims), v.view.sources) for v, at in nest.reads),
            outputs=(Operand(axes, view.sources),),
            origin=tuple(dict.fromkeys(origin)),
            ops_per_point=nest.ops_per_point,
            whole_loops=frozenset(loop for loop in nest.whole_loops if dims[loop] > 1),
            counted_macs=nest.counted_macs,
            folds=folds,
            parameters=parameters,
            functions=nest.functions,
        )
        self._layers.append(layer)
        if nest.assumption:
            self._assumed[nest.assumption].append(name)
        return view

    def _add_host_layer(self, node: Node, reason: str) -> None:
        for value in node.outputs.values():
            value.view = View.of(self._storage.activation(value))
        inputs = tuple(_whole_operand(v) for v in dict.fromkeys(node.inputs.values()) if 0 not in v.shape)
        outputs = tuple(_whole_operand(value) for value in node.outputs.values())
        count = operations(node) if node.host_operations is None else node.host_operations
        layer = Layer(node.name, node.op, "host", _ONCE, inputs, outputs, node.origin, host_operations=count)
        self._layers.append(layer)
        self._on_host[f"{node.op} runs on the host, since {reason}"].append(node.name)

    def _notes(self, constant_nodes: list[Node]) -> list[str]:
        notes = [
            f"Float tensors take {self._storage.activation_bits} bits as activations and "
            f"{self._storage.weight_bits} bits as weights. Integer tensors and scales keep their own widths."
        ]
        notes += [f"{assumption}: {listing(names)}." for assumption, names in self._assumed.items()]
        if updated := [value.name for value in self._graph.outputs if _extends_an_input(value)]:
            notes.append(about("one run", f"Outputs that extend an input are updated in place: {listing(updated)}."))
        if heavy := [node.name for node in constant_nodes if node.domain or node.op.startswith(_HEAVY)]:
            notes.append(f"Nodes that read only constants are computed ahead of time: {listing(heavy)}.")
        if dead := [node.name for node in self._graph.dead]:
            notes.append(f"Nodes whose results no output needs are dropped: {listing(dead)}.")
        return notes


def _extends_an_input(value: Value) -> bool:
    return not value.is_constant and {"input", "activation"} <= {s.tensor.kind for s in value.view.sources}


def _whole_operand(value: Value) -> Operand:
    return Operand(whole(value.shape), value.view.sources)


def _axes(indices: Sequence[Index], shape: Shape, dims: Shape) -> IndexMap:
    return tuple(
        Axis(size, tuple((loop, c) for loop, c in sorted(index.terms.items()) if dims[loop] > 1), index.offset)
        for index, size in zip(indices, shape, strict=True)
    )


def _channel_axis(nest: Nest) -> int | None:
    if nest.channel_axis is not None:
        return nest.channel_axis
    loop = K if nest.kind == "matmul" or K in nest.sizes else G
    return next((axis for axis, index in enumerate(nest.writes) if loop in index.terms), None)
