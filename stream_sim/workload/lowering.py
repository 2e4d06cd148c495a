"""Turns a graph whose shapes are known into layers, joined by views of tensors."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

import onnx
from onnx import TensorProto

from stream_sim.errors import InputError
from stream_sim.loops import LOOPS, G, K
from stream_sim.workload.folding import Folder
from stream_sim.workload.graph import EXPORT_AGAIN, Graph, Node, Unsupported, Value, listing
from stream_sim.workload.model import Axis, IndexMap, Layer, Operand, Tensor, Workload
from stream_sim.workload.operators import layout, rule_for
from stream_sim.workload.operators.nest import Index, Nest
from stream_sim.workload.views import Shape, View, whole

# Operators whose work a reader of the totals would miss if it vanished without a word.
_HEAVY = ("Conv", "Gemm", "MatMul", "Einsum")


class Lowering:
    """One pass over the nodes. Each value gets its view before any node reads it."""

    def __init__(self, graph: Graph, activation_bits: int, weight_bits: int) -> None:
        self._graph = graph
        self._activation_bits, self._weight_bits = activation_bits, weight_bits
        self._layers: list[Layer] = []
        self._on_host: dict[str, list[str]] = defaultdict(list)  # node names by reason
        self._has_unmoved_parameters = False

    def run(self, name: str, assumptions: list[str]) -> Workload:
        graph = self._graph
        constant_nodes = [node for node in graph.nodes if node.is_constant]
        self._store_sources(constant_nodes)
        graph.drop_constants()
        folder, folded = Folder(graph), set()
        for node in graph.nodes:
            if node not in folded:
                folded.update(self._lower(node, folder))
        if not self._layers:
            raise InputError("the model computes nothing from its inputs. Give one with at least one layer.")
        outputs = tuple(_whole_operand(value) for value in graph.outputs if not value.is_constant)
        notes = [*self._host_notes(), *assumptions, *self._notes(constant_nodes)]
        return Workload(name, tuple(self._layers), outputs, tuple(notes))

    def _store_sources(self, constant_nodes: list[Node]) -> None:
        for value in self._graph.sources.values():
            value.view = View.of(self._tensor(value, "constant" if value.is_constant else "input"))
        stored_as: dict[Value, Value] = {}
        for node in constant_nodes:
            for value in node.outputs.values():
                # Quantised weights stay narrow, though the graph turns them into floats.
                if node.op in layout.RULES or node.op == "DequantizeLinear":
                    stored_as[value] = stored_as.get(node.inputs[0], node.inputs[0])
                bits = _own_bits(value) or _own_bits(stored_as.get(value, value)) or self._weight_bits
                value.view = View.of(Tensor(value.name, value.shape, bits, "constant"))
            if node.op == "Expand" and 0 not in node.outputs[0].shape:  # nobody would store the copies
                node.outputs[0].view = layout.expand(node)[0]

    def _lower(self, node: Node, folder: Folder) -> list[Node]:
        """Adds a node's layer or views. Returns the later nodes that it took in."""
        try:
            lowered = rule_for(node).lower(node)
        except Unsupported as reason:
            self._add_host_layer(node, str(reason))
            return []
        if not isinstance(lowered, Nest):
            for position, value in node.outputs.items():
                value.view = lowered[position]
            return []
        epilogue = folder.epilogue(node.outputs[0], _channel_axis(lowered))
        self._add_layer(node, lowered, epilogue)
        return epilogue

    def _add_layer(self, node: Node, nest: Nest, epilogue: list[Node]) -> None:
        dims = tuple(nest.sizes.get(loop, 1) for loop in range(len(LOOPS)))
        result = [node, *epilogue][-1].outputs[0]
        axes = _axes(nest.writes, result.shape, dims)
        # Both loops of a grouped convolution name one axis, and G is what a reader calls it.
        loops = tuple(axis.terms[0][0] if axis.terms else None for axis in axes)
        result.view = View.of(self._tensor(result, "activation"), loops)
        layer = Layer(
            name=node.name,
            op=node.op,
            kind=nest.kind,
            dims=dims,
            inputs=tuple(Operand(_axes(at, v.shape, dims), v.view.sources) for v, at in nest.reads),
            outputs=(Operand(axes, result.view.sources),),
            origin=tuple(member.name for member in (node, *epilogue)),
            ops_per_point=nest.ops_per_point,
            whole_loops=frozenset(loop for loop in nest.whole_loops if dims[loop] > 1),
        )
        self._layers.append(layer)
        unread = set(node.inputs.values()) - {read.value for read in nest.reads}
        self._has_unmoved_parameters |= bool(epilogue or (unread and nest.kind != "reduce"))

    def _add_host_layer(self, node: Node, reason: str) -> None:
        for value in node.outputs.values():
            value.view = View.of(self._tensor(value, "activation"))
        inputs = tuple(_whole_operand(v) for v in dict.fromkeys(node.inputs.values()) if 0 not in v.shape)
        outputs = tuple(_whole_operand(value) for value in node.outputs.values())
        dims = (1,) * len(LOOPS)
        self._layers.append(Layer(node.name, node.op, "host", dims, inputs, outputs, (node.name,)))
        self._on_host[f"{node.op} runs on the host, since {reason}"].append(node.name)

    def _tensor(self, value: Value, kind: Literal["input", "constant", "activation"]) -> Tensor:
        float_bits = self._weight_bits if kind == "constant" else self._activation_bits
        return Tensor(value.name, value.shape, _own_bits(value) or float_bits, kind)

    def _host_notes(self) -> list[str]:
        return [f"{why}; its work is not counted: {listing(names)}." for why, names in self._on_host.items()]

    def _notes(self, constant_nodes: list[Node]) -> list[str]:
        notes = [
            f"Float tensors take {self._activation_bits} bits as activations and {self._weight_bits} bits "
            "as weights. Integer tensors keep their own widths."
        ]
        if self._has_unmoved_parameters:
            notes.append(
                "Biases, batch norms and activations that fold into a layer take no time or energy. "
                "Their parameters are not moved, nor are scalar constants."
            )
        if heavy := [node.name for node in constant_nodes if node.domain or node.op.startswith(_HEAVY)]:
            notes.append(f"Nodes that read only constants are computed ahead of time: {listing(heavy)}.")
        if dead := [node.name for node in self._graph.dead]:
            notes.append(f"Nodes whose results no output needs are dropped: {listing(dead)}.")
        return notes


def _own_bits(value: Value) -> int | None:
    """The width that a value's type fixes. Floats of 16 bits and more stand for any width."""
    if value.element_type not in TensorProto.DataType.values() or not value.element_type:
        raise InputError(f'"{value.name}" has no element type that ONNX {onnx.__version__} knows. {EXPORT_AGAIN}')
    type_name = TensorProto.DataType.Name(value.element_type)
    if type_name in ("FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16"):
        return None
    digits = re.search(r"\d+", type_name)
    return int(digits[0]) if digits else 8


def _whole_operand(value: Value) -> Operand:
    return Operand(whole(value.shape), value.view.sources)


def _axes(indices: Sequence[Index], shape: Shape, dims: Shape) -> IndexMap:
    return tuple(
        Axis(size, tuple((loop, c) for loop, c in sorted(index.terms.items()) if dims[loop] > 1), index.offset)
        for index, size in zip(indices, shape, strict=True)
    )


def _channel_axis(nest: Nest) -> int | None:
    loop = K if nest.kind == "matmul" or K in nest.sizes else G
    return next((axis for axis, index in enumerate(nest.writes) if loop in index.terms), None)
