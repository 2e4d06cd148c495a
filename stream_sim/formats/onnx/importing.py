"""Records an ONNX graph as the file has it, with the shapes that we inferred."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

import onnx

from stream_sim.formats.onnx.graph import Graph, Node, Value
from stream_sim.model.workload.imported import ImportedGraph, ImportedNode, ImportedTensor, Quantization

_CONVERSIONS = ("QuantizeLinear", "DequantizeLinear")
_KEEP_VALUES = {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"}
_OUTPUT_SCALE = {  # its position among the inputs; 3 for the other QLinear operators, which have one operand
    **dict.fromkeys(_CONVERSIONS, 1),
    **dict.fromkeys(("QLinearConv", "QLinearMatMul", "QLinearAdd", "QLinearMul"), 6),
    **dict.fromkeys(("QGemm", "QLinearWhere"), 7),
    "QLinearConcat": 0,
}


def record(nodes: Sequence[Node], graph: Graph, proto: onnx.GraphProto) -> ImportedGraph:
    """`nodes` are those of the file, with its control flow written out."""
    values = dict.fromkeys(value for node in nodes for value in (*node.inputs.values(), *node.outputs.values()))
    given = (graph.sources[info.name] for info in proto.input if info.name in graph.sources)
    inputs = [value for value in given if not value.is_constant]
    tensors = {value: _tensor(value) for value in (*values, *inputs, *graph.outputs)}
    scales = _scales(nodes)
    return ImportedGraph(
        tuple(ImportedNode(n.name, n.op, _names(n.inputs.values()), _names(n.outputs.values())) for n in nodes),
        tuple(tensors.values()),
        tuple(replace(tensors[value], quantization=scales.get(value)) for value in inputs),
        tuple(replace(tensors[value], quantization=scales.get(value)) for value in graph.outputs),
    )


def with_profile_names(imported: ImportedGraph, proto: onnx.GraphProto) -> ImportedGraph:
    """ONNX Runtime names a node without a name by its index in `proto`, as in the file, less the Constant nodes."""
    kept = (node for node in proto.node if node.op_type != "Constant")
    names = {output: node.name or f"{node.op_type}_{n}" for n, node in enumerate(kept) for output in node.output}
    nodes = (replace(node, profile_name=names.get(node.outputs[0], "")) for node in imported.nodes)
    return replace(imported, nodes=tuple(nodes))


def _scales(nodes: Sequence[Node]) -> dict[Value, Quantization]:
    """How values are quantised. A value shares it with what a reshape or a transpose makes of it."""
    found: dict[Value, Quantization] = {}
    for node in nodes:
        op = node.proto.op_type
        if op not in _OUTPUT_SCALE and not op.startswith("QLinear"):
            continue
        for position, value in node.inputs.items():  # an operand's scale and zero point follow it
            is_operand = position == 0 if op in _CONVERSIONS else "int8" in _dtype(value.element_type)
            if is_operand and not value.is_constant and position + 1 in node.inputs:
                stored = node.outputs[0] if op == "QuantizeLinear" else value
                found.setdefault(value, _quantization(node, position + 1, stored))
        if (position := _OUTPUT_SCALE.get(op, 3)) in node.inputs and 0 in node.outputs and not node.is_constant:
            stored = node.inputs[0] if op == "DequantizeLinear" else node.outputs[0]
            found[node.outputs[0]] = _quantization(node, position, stored)
    pairs = [(n.inputs[0], n.outputs[0]) for n in nodes if found and n.op in _KEEP_VALUES and 0 in n.outputs]
    for source, target in [*pairs, *((after, before) for before, after in reversed(pairs))]:
        if source in found:
            found.setdefault(target, found[source])
    return found


def _quantization(node: Node, position: int, stored: Value) -> Quantization:
    zero_point = node.inputs.get(position + 1)
    zeros = tuple(map(int, _numbers(zero_point))) if zero_point else (0,)
    return Quantization(_dtype(stored.element_type), _numbers(node.inputs[position]), zeros)


def _numbers(value: Value) -> tuple[float, ...]:
    """With the digits that their own type needs: a float32 0.02 stays 0.02."""
    numbers = () if value.data is None else tuple(float(str(number)) for number in value.data.flat)
    return numbers if all(map(math.isfinite, numbers)) else ()


def _tensor(value: Value) -> ImportedTensor:
    return ImportedTensor(value.name, tuple(map(int, value.shape)), _dtype(value.element_type), bool(value.is_constant))


def _names(values: Iterable[Value]) -> tuple[str, ...]:
    return tuple(value.name for value in values)


@cache
def _dtype(element_type: int) -> str:
    is_known = element_type in onnx.TensorProto.DataType.values()
    name = onnx.TensorProto.DataType.Name(element_type).lower() if is_known else "undefined"
    return {"float": "float32", "double": "float64"}.get(name, name)
