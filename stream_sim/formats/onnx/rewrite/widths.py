"""Settles the width at which each value is stored, and drops the conversions that this makes free."""

import math
from collections import defaultdict
from typing import NamedTuple

import onnx
from onnx import TensorProto

from stream_sim.formats.onnx.element_types import bits_in_name, codes_of, is_codes
from stream_sim.formats.onnx.graph import Graph, Node, Value
from stream_sim.formats.onnx.operators import OPERATORS, layout, qonnx
from stream_sim.formats.onnx.rewrite.builder import Scope
from stream_sim.model.workload.views import blocked

_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)
_INDICES = (TensorProto.INT64, TensorProto.BOOL)
_INTEGERS = {
    int(name.removeprefix("INT")): code for name, code in TensorProto.DataType.items() if name.startswith("INT")
}
_FREE_CONVERSIONS = (
    "Quantising and rescaling cost nothing, and a tensor that is only read quantised is stored so, "
    "even an input or output"
)
_SELECTING = ("Gather", "GlobalMaxPool", "MaxPool", "ReduceMax", "ReduceMin", "Relu")  # they make no new values
_STATED = ("act_size", "weight_size", "output_size")


class Stated(NamedTuple):
    """The element types that Stream's attributes ask of a node."""

    activations: int | None = None
    weights: int | None = None


def take_stated(graph: Graph, scope: Scope) -> dict[str, Stated]:
    """Takes Stream's attributes off the nodes, since no operator has them. Returns them by node name."""
    stated = {}
    for node in graph.nodes:
        if any(attribute.name in _STATED for attribute in node.proto.attribute):
            stated[node.name] = Stated(_integer_type(node, "act_size"), _integer_type(node, "weight_size"))
            if node.attribute("weight_size") == 0:
                scope.assume('A "weight_size" of 0 sets no width, so any constants keep their own', node)
            if node.attribute("output_size") is not None:
                scope.assume('"output_size" is not used, since the core sets the width of partial sums', node)
            bare = onnx.NodeProto()
            bare.CopyFrom(node.proto)
            del bare.attribute[:]
            bare.attribute.extend(attribute for attribute in node.proto.attribute if attribute.name not in _STATED)
            node.proto = bare
    return stated


def _integer_type(node: Node, attribute: str) -> int | None:
    bits = node.attribute(attribute)
    if bits is None or (attribute == "weight_size" and bits == 0):  # how Stream marks a node without weights
        return None
    if not isinstance(bits, int) or bits not in _INTEGERS:
        raise node.error(
            f'its "{attribute}" is {bits!r}, and ONNX has no integer of that many bits',
            f"Use one of {sorted(_INTEGERS)}, or drop the attribute and set the width in the mapping.",
        )
    return _INTEGERS[bits]


def settle(graph: Graph, stated: dict[str, Stated], scope: Scope) -> None:
    working = [node for node in graph.nodes if not node.is_constant]
    conversions = _conversions(working, set(graph.sources.values()))
    own = {node: stated.get(node.origin[0], Stated()) for node in working}
    _follow_readers(graph, working, conversions, own)
    for node in conversions:
        scope.assume(_FREE_CONVERSIONS, node)
    # Small constants stay dequantised, since their values tell what an operator does.
    unpacking = [n for n in graph.nodes if n.op == "DequantizeLinear" and n.is_constant and n.outputs[0].data is None]
    free = {*conversions, *unpacking, *(node for node in graph.nodes if node.is_free)}
    scaling = [n for n in graph.nodes if n.op == "DequantizeLinear" and (n.is_constant or n in conversions)]
    quantisers = [node for node in graph.nodes if qonnx.is_quantiser(node)]
    _bypass(graph, free)
    for node in scaling:
        _add_scales(node, node.inputs[0] if node in free else node.outputs[0])
    for node in quantisers:
        _add_codes(node)
    _follow_codes(graph.nodes)
    _follow_writers([node for node in graph.nodes if not node.is_constant], own)


def _add_scales(node: Node, stored: Value) -> None:
    """A DequantizeLinear's scales and zero points go wherever its data does."""
    if node.inputs[0].element_type == TensorProto.INT32:  # a bias, in the scale of the sums that it is added to
        return
    shape, axis = stored.shape, node.attribute("axis", 1)
    for scale in (value for position, value in node.inputs.items() if position and not value.is_implied):
        if math.prod(scale.shape) <= 1:
            continue
        counts = scale.shape
        if len(counts) == 1:
            counts = tuple(counts[0] if axis in (n, n - len(shape)) else 1 for n in range(len(shape)))
        elif len(counts) == 2 and len(shape) == 3:  # ONNX Runtime's LSTM has one for each direction and gate
            counts = (counts[0], 1, counts[1])
        if len(counts) != len(shape) or math.prod(counts) != math.prod(scale.shape):
            raise node.unsuited()
        stored.add_scale(scale, blocked(shape, counts, node.attribute("block_size", 0)))


def _add_codes(node: Node) -> None:
    """A quantiser of QONNX makes narrow weights of a constant. Its scales go wherever its data does."""
    stored = node.outputs[0] if node.is_constant else node.inputs[0]
    if node.is_constant:
        stored.element_type = codes_of(qonnx.result_bits(node))
    for scale in qonnx.scales(node):
        if 1 < math.prod(scale.shape) < math.prod(stored.shape):  # a bias is in the scale of its sums
            stored.add_scale(scale, blocked(stored.shape, (1,) * (len(stored.shape) - len(scale.shape)) + scale.shape))


def _follow_codes(nodes: list[Node]) -> None:
    """QONNX does not quantise again what is only selected from quantised values, as by a max pool."""
    for node in nodes:
        if node.is_constant or not (node.op in layout.RULES or node.op in _SELECTING):
            continue
        types = [value.element_type for n, value in node.inputs.items() if n == 0 or node.op == "Concat"]
        for value in node.outputs.values():
            if value.element_type in _FLOATS and all(map(is_codes, types)):
                value.element_type = max(types, key=_bits)


def _conversions(nodes: list[Node], sources: set[Value]) -> dict[Node, None]:
    """The nodes that change only the format of their first input: they happen at a layer's edge."""
    found: dict[Node, None] = {}
    accumulators: set[Value] = set()
    for node in nodes:
        if node.op in ("QuantizeLinear", "DequantizeLinear"):
            if all(value.is_constant or value in sources for i, value in node.inputs.items() if i):
                found[node] = None
        elif qonnx.is_quantiser(node):
            found[node] = None
        elif node.op == "Cast":
            if node.inputs[0] in accumulators and node.outputs[0].element_type in _FLOATS:
                found[node] = None
        elif node.op in ("Conv", "MatMul") or (node.op == "Add" and accumulators & {*node.inputs.values()}):
            accumulators |= {value for value in node.outputs.values() if value.element_type == TensorProto.INT32}
    return found


def _follow_readers(graph: Graph, nodes: list[Node], conversions: dict[Node, None], own: dict[Node, Stated]) -> None:
    """A wide value that all its readers take narrow is written narrow in the first place."""
    wishes: dict[Value, set[int | None]] = defaultdict(set, {value: {None} for value in graph.outputs})

    def grant(value: Value) -> None:
        types = [wish for wish in wishes[value] if wish]
        if types and len(types) == len(wishes[value]) and not value.is_constant and _is_wide(value):
            value.element_type = max(types, key=_bits)

    for node in reversed(nodes):
        for value in node.outputs.values():
            grant(value)
        passed = {own[node].activations}
        if qonnx.is_quantiser(node):  # its readers may ask for fewer bits still
            result, codes = node.outputs[0], codes_of(qonnx.result_bits(node))
            passed = {codes if _is_wide(result) else min(codes, result.element_type, key=_bits)}
        elif node in conversions and node.op != "DequantizeLinear":
            passed = {node.outputs[0].element_type}
        elif node.op in layout.RULES and not own[node].activations:
            passed = set().union(*(wishes[value] for value in node.outputs.values()))
        for position, value in node.inputs.items():
            wishes[value] |= {None} if position and node in conversions else passed
    for value in graph.sources.values():
        grant(value)


def _is_wide(value: Value) -> bool:
    return value.element_type in (*_FLOATS, TensorProto.INT32)


def _bits(element_type: int) -> int:
    return bits_in_name(element_type) or 32


def _follow_writers(nodes: list[Node], own: dict[Node, Stated]) -> None:
    """A stated width holds for a node's weights and result, and for what folds into that result."""
    sized: set[Value] = set()
    weights: dict[Value, int] = {}
    for node in nodes:
        activations, weight_type = own[node]
        data = [value for value in node.inputs.values() if not value.is_constant]
        keeps_width = node.op in layout.RULES or (node.op in OPERATORS and OPERATORS[node.op].pointwise)
        if not activations and keeps_width and data and sized.issuperset(data):
            activations = max((value.element_type for value in data), key=_bits)
        for value in node.outputs.values():
            if activations and value.element_type != TensorProto.BOOL:
                value.element_type = activations
                sized.add(value)
        for value in node.inputs.values():
            if weight_type and value.is_constant and value.element_type not in _INDICES:
                weights[value] = max(weight_type, weights.get(value, weight_type), key=_bits)
    for value, element_type in weights.items():
        value.element_type = element_type


def _bypass(graph: Graph, free: set[Node]) -> None:
    """Lets the readers of each free node read its first input."""
    same: dict[Value, Value] = {}
    writers: dict[Value, Node] = {}
    for node in graph.nodes:
        node.inputs = {i: same.get(value, value) for i, value in node.inputs.items()}
        writers |= dict.fromkeys(node.outputs.values(), node)
        if node in free:
            value, output = node.inputs[0], node.outputs[0]
            same[output] = value
            if node.op == "QuantizeLinear" and value in writers and writers[value].origin == node.origin:
                value.name = output.name  # the name that the file knows it by
    graph.nodes = [node for node in graph.nodes if node not in free]
    graph.outputs = list(dict.fromkeys(same.get(value, value) for value in graph.outputs))
