"""Finds the norms, softmax and GELU where an exporter wrote them out, and makes each one node again.

Exporters order the arithmetic in many ways. So an idiom is no fixed pattern, but a small region that
reads one value, gives one of the same shape, and is told by its reductions and functions.
"""

import math
from collections.abc import Sequence
from typing import Any

from onnx import helper

from stream_sim.formats.onnx.graph import Graph, Node, Unsupported, Value
from stream_sim.formats.onnx.operators.normalization import is_parameter

_MOST_NODES = 20
_REDUCTIONS = {"GlobalAveragePool", "ReduceL1", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceSum", "ReduceSumSquare"}
_ARITHMETIC = {"Abs", "Add", "Cast", "Clip", "Div", "Expand", "Identity", "Max", "Mul", "Neg", "Pow", "Sub"}
_APPLYING = _ARITHMETIC - {"Expand"}  # whose constants are numbers to compute with, not shapes
_FUNCTIONS = {"Erf", "Exp", "Log", "Reciprocal", "Sqrt", "Tanh"}
_MEMBERS = _REDUCTIONS | _ARITHMETIC | _FUNCTIONS | {"BatchNormalization", "Squeeze"}
# Keras reshapes its tokens into channels, and gives a batch norm their statistics.
_KERAS_LAYER_NORM = ["BatchNormalization", "Div", "ReduceMean", "ReduceSumSquare", "Squeeze", "Sub"]
_GELU_CONSTANTS = {"Erf": (math.sqrt(2), math.sqrt(0.5)), "Tanh": (0.044715, 0.044715 * math.sqrt(2 / math.pi))}


def contract_idioms(graph: Graph) -> None:
    _share_masks(graph)
    finder = _Finder(graph)
    replaced: dict[Node, Node | None] = {}
    for node in graph.nodes:
        if node not in replaced and (found := finder.group_norm(node) or finder.idiom(node)):
            region, whole = found
            if not any(member in replaced for member in region):
                replaced |= dict.fromkeys(region) | {region[-1]: whole}
    graph.nodes = [kept for node in graph.nodes if (kept := replaced.get(node, node))]


def _share_masks(graph: Graph) -> None:
    """One exporter turns the same attention mask into numbers anew in each block, and the other once."""
    first: dict[tuple[Any, ...], Node] = {}
    same: dict[Value, Value] = {}
    kept, outputs = [], set(graph.outputs)
    for node in graph.nodes:
        node.inputs = {position: same.get(value, value) for position, value in node.inputs.items()}
        choices = [_scalar(value) for value in node.inputs.values()][1:] if node.op == "Where" else [None]
        if None not in choices and (mask := node.outputs[0]) not in outputs:
            twin = first.setdefault((node.inputs[0], *choices, mask.shape, mask.element_type), node)
            if twin is not node:
                same[mask] = twin.outputs[0]
                twin.origin += node.origin
                continue
        kept.append(node)
    graph.nodes = kept


class _Finder:
    """Each search gives the nodes of a region in running order, and the node to take their place."""

    def __init__(self, graph: Graph) -> None:
        self._outputs, self._readers = set(graph.outputs), graph.readers()
        self._position = {node: i for i, node in enumerate(graph.nodes)}
        self._producer = {value: node for node in graph.nodes for value in node.outputs.values()}

    def group_norm(self, first: Node) -> tuple[list[Node], Node] | None:
        """PyTorch reshapes each group into one channel of an instance norm, and back."""
        region = [first]
        for op, following in (("Reshape", "InstanceNormalization"), ("InstanceNormalization", "Reshape")):
            value = region[-1].outputs.get(0)
            if region[-1].op != op or value in self._outputs or not value:
                return None
            region += self._readers[value]
            if region[-1].op != following:
                return None
        data, grouped = first.inputs[0], first.outputs[0].shape
        if len(region) != 3 or any(_variables(node) != [node.inputs[0]] for node in region):
            return None
        if region[-1].outputs[0].shape != data.shape or min(len(data.shape), len(grouped)) < 3:
            return None
        if grouped[0] != data.shape[0] or data.shape[1] % grouped[1]:
            return None
        return region, _contracted("GroupNormalization", data, region, region[1].name, num_groups=grouped[1])

    def idiom(self, first: Node) -> tuple[list[Node], Node] | None:
        """Grows a region from `first`, reader by reader, until it is an idiom or cannot be one."""
        if first.op not in _MEMBERS or len(_variables(first)) != 1:
            return None
        (data,), region, node = _variables(first), set[Node](), first
        while self._take(node, data, region):
            *inner, last = nodes = sorted(region, key=self._position.__getitem__)
            values = [member.outputs[0] for member in inner]
            if any(value in self._outputs or len(self._readers[value]) > _MOST_NODES for value in values):
                return None
            outside = [reader for value in values for reader in self._readers[value] if reader not in region]
            if not outside and last.outputs[0].shape == data.shape and (whole := _recognized(data, nodes)):
                return nodes, whole
            if not (following := outside or self._readers[last.outputs[0]][:1]):
                return None
            node = min(following, key=self._position.__getitem__)
        return None

    def _take(self, node: Node, data: Value, region: set[Node]) -> bool:
        """Adds a node to a region, with all that lies between `data` and it. Says whether that is allowed."""
        if len(region) == _MOST_NODES or node.outputs.keys() != {0}:
            return False
        if node.op not in _MEMBERS and not self._restores_axes(node):
            return False
        if not all(is_parameter(value) for value in node.inputs.values() if value.is_constant):
            return False
        region.add(node)
        earlier = [self._producer.get(value) for value in _variables(node) if value is not data]
        return all(other and (other in region or self._take(other, data, region)) for other in earlier)

    def _restores_axes(self, node: Node) -> bool:
        """Whether a Reshape puts back the axes that a reduction dropped, as one exporter does for a variance."""
        reduction = self._producer.get(node.inputs[0]) if node.op == "Reshape" else None
        if not reduction or reduction.op not in _REDUCTIONS:
            return False
        axes, shape = _reduced_axes(reduction), reduction.inputs[0].shape
        return node.outputs[0].shape == tuple(1 if axis in axes else size for axis, size in enumerate(shape))


def _recognized(data: Value, nodes: list[Node]) -> Node | None:
    # A region that forks later begins with work that is no part of the idiom.
    if sum(data in node.inputs.values() for node in nodes) < 2 and nodes[0].op != "Exp":
        return None
    reductions = [node for node in nodes if node.op in _REDUCTIONS]
    if not reductions:
        return _contracted("Gelu", data, nodes, nodes[0].name) if _is_gelu(nodes) else None
    axes = {_reduced_axes(node) for node in reductions}
    op = _norm_type(nodes, sorted(node.op.replace("GlobalAveragePool", "ReduceMean") for node in reductions))
    if op is None or len(axes) > 1 or not (reduced := axes.pop()):
        return None
    if op == "LayerNormalization" and len(reduced) > 1 and reduced == tuple(range(2, len(data.shape))):
        return _contracted("InstanceNormalization", data, nodes, nodes[0].name)
    return _contracted(op, data, nodes, nodes[0].name, axes=reduced)


def _norm_type(nodes: list[Node], reductions: list[str]) -> str | None:
    ops = {node.op for node in nodes}
    if sorted(node.op for node in nodes) == _KERAS_LAYER_NORM:
        return "LayerNormalization"
    read = [value for node in nodes if node.op != "Reshape" for value in _variables(node)]
    if "BatchNormalization" in ops or len({len(value.shape) for value in (*read, nodes[-1].outputs[0])}) > 1:
        return None
    powers = {_scalar(node.inputs[1]) for node in nodes if node.op == "Pow"}
    divides = bool(ops & {"Div", "Reciprocal"}) or -0.5 in powers
    has_root = "Sqrt" in ops or bool(powers & {0.5, -0.5})
    functions = ops & (_FUNCTIONS - {"Reciprocal", "Sqrt"})
    if reductions in (["ReduceSum"], ["ReduceMax", "ReduceSum"]) and "Exp" in functions:
        if functions == {"Exp", "Log"} and nodes[-1].op == "Sub":
            return "LogSoftmax"
        return "Softmax" if functions == {"Exp"} and divides else None
    if functions or not divides:
        return None
    if reductions in (["ReduceL1"], ["ReduceL2"]) or (has_root and reductions in (["ReduceSum"], ["ReduceSumSquare"])):
        return "LpNormalization"
    if not has_root or set(reductions) != {"ReduceMean"}:
        return None
    return "RMSNormalization" if len(reductions) == 1 else "LayerNormalization"


def _is_gelu(nodes: list[Node]) -> bool:
    functions = [node.op for node in nodes if node.op not in _ARITHMETIC]
    scalars = [_scalar(value) for node in nodes for value in node.inputs.values() if value.is_constant]
    if len(functions) != 1 or nodes[-1].op != "Mul" or len(_variables(nodes[-1])) != 2 or None in scalars:
        return False
    telling = _GELU_CONSTANTS.get(functions[0], ())
    return any(math.isclose(scalar or 0, constant, rel_tol=1e-2) for scalar in scalars for constant in telling)


def _reduced_axes(node: Node) -> tuple[int, ...]:
    """Empty if they are not known."""
    rank = len(node.inputs[0].shape)
    try:
        axes = range(2, rank) if node.op == "GlobalAveragePool" else node.integers("axes", 1) or ()
    except Unsupported:
        return ()
    return tuple(sorted({axis % rank for axis in axes}))


def _contracted(op: str, data: Value, nodes: Sequence[Node], name: str, **attributes: Any) -> Node:
    result = nodes[-1].outputs[0]
    proto = helper.make_node(op, [data.name], [result.name], name, **attributes)
    origin = tuple(dict.fromkeys(name for node in nodes for name in node.origin))
    applied = (value for node in nodes if node.op in _APPLYING for value in node.inputs.values())
    vectors = tuple(dict.fromkeys(value for value in applied if value.is_constant and math.prod(value.shape) > 1))
    return Node(name, proto, nodes[0].opset, {0: data}, {0: result}, origin, parameters=vectors)


def _variables(node: Node) -> list[Value]:
    return [value for value in dict.fromkeys(node.inputs.values()) if not value.is_constant]


def _scalar(value: Value) -> float | None:
    return float(value.data.flat[0]) if value.data is not None and value.data.size == 1 else None
