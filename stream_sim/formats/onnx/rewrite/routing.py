"""A product with weights that TopK picks for each token becomes one over the tokens of each expert.

So an expert is read once for all its tokens, and never copied.
"""

import math
from collections import Counter
from typing import NamedTuple

from onnx import TensorProto, helper

from stream_sim.formats.onnx.graph import Graph, Node, Value, split_dead
from stream_sim.formats.onnx.operators import layout
from stream_sim.formats.onnx.rewrite.builder import OPSET, Builder, Scope
from stream_sim.model.workload.experts import DISPATCH, expert_loads


class _Routed(NamedTuple):
    rows: Value
    table: Value  # of (experts, ..., ...)
    chosen: Value  # the experts of each token
    choices: int  # that a token makes
    depth: int  # of one expert's sums
    sums_choices: bool  # the product also adds up a token's experts


def route_experts(graph: Graph, scope: Scope, skew: float) -> None:
    if not any(node.op == "TopK" or node.is_routed for node in graph.nodes):
        return
    router = _Router(graph, scope, skew)
    nodes = [part for node in graph.nodes for part in router.visit(node)]
    live, dead = split_dead(nodes, graph.outputs)
    graph.nodes = [part for node in live for part in _with_one_output(node, scope, graph.outputs)]
    graph.dead += [node for node in dead if node.op != "Gather" and node.op not in layout.RULES]


class _Router:
    def __init__(self, graph: Graph, scope: Scope, skew: float) -> None:
        self._scope, self._skew = scope, skew
        self._producer = {value: node for node in graph.nodes for value in node.outputs.values()}
        self._sorted: dict[tuple[Value, Value], Value] = {}
        self._sorted_by: dict[Value, Value] = {}  # of what follows from an expert's results

    def visit(self, node: Node) -> list[Node]:
        if node.op == "MatMul" and (routed := self._routed(node, 1) or self._routed(node, 0)):
            nodes = self._by_expert(node, routed)
            self._sorted_by[node.outputs[0]] = routed.chosen
            return nodes
        if choices := [self._sorted_by[value] for value in node.inputs.values() if value in self._sorted_by]:
            self._sorted_by |= dict.fromkeys(node.outputs.values(), choices[0])
        return [node]

    def _origin(self, value: Value) -> Value:
        """Before all that only rearranges or casts it."""
        while (node := self._producer.get(value)) and (node.op in ("Cast", "Identity") or layout.only_rearranges(node)):
            value = node.inputs[0]
        return value

    def _routed(self, node: Node, position: int) -> _Routed | None:
        gather, rows = self._producer.get(self._origin(node.inputs[position])), node.inputs[1 - position]
        if not gather or gather.op != "Gather" or gather.attribute("axis", 0) or rows.is_constant:
            return None
        table, chosen = gather.inputs[0], self._origin(gather.inputs[1])
        top = self._producer.get(chosen)
        top = top if top and top.op == "TopK" else None
        if not (table.is_constant and len(table.shape) == 3 and (top or gather.is_routed)):
            return None
        slots = math.prod(chosen.shape)
        choices = chosen.shape[top.attribute("axis", -1)] if top else gather.inputs[1].shape[-1]
        depth = node.inputs[0].shape[-1]
        if math.prod(node.outputs[0].shape) * depth != slots * math.prod(table.shape[1:]):
            return None
        count = math.prod(rows.shape)
        if depth in table.shape[1:] and count in (slots * depth, slots // choices * depth):
            is_summed = count < slots * depth and self._sorted_by.get(rows) is chosen
            if not is_summed:
                return _Routed(rows, table, chosen, choices, depth, False)
        if depth // choices in table.shape[1:] and count == slots // choices * depth:
            return _Routed(rows, table, chosen, choices, depth // choices, True)
        return None

    def _by_expert(self, node: Node, routed: _Routed) -> list[Node]:
        b, (rows, table, chosen, choices, depth, sums_choices) = Builder(node, self._scope), routed
        tokens = math.prod(chosen.shape) // choices
        if self._sorted_by.get(rows) is not chosen:
            key = self._origin(rows), chosen
            if key not in self._sorted:
                inputs = b.reshape(rows, tokens, -1, depth), b.reshape(chosen, tokens, choices, 1)
                self._sorted[key] = Value(name := self._scope.fresh(f"{node.name}/dispatch"), (tokens, choices, depth))
                self._sorted[key].element_type = rows.element_type
                b.nodes.append(_node(DISPATCH, name, inputs, self._sorted[key], (name,)))
            rows = self._sorted[key]
        rows, parts, first_expert, first_row = b.reshape(rows, -1, depth), [], 0, 0
        loads = Counter(filter(None, self._loads(node, routed)))
        for load, count in loads.items():
            written = len(b.nodes)
            weights = b.slice(table, 0, first_expert, first_expert + count)
            weights = weights if table.shape[1] == depth else b.swap_last(weights)
            for view in b.nodes[written:]:
                view.is_view = True
            own = b.reshape(b.slice(rows, 0, first_row, first_row + count * load), count, load, depth)
            product = b.op("MatMul", own, weights, part="" if len(loads) == 1 else f"load{load}")
            b.nodes[-1].is_routed = loads.total() < table.shape[0] and not chosen.is_constant
            parts.append(b.reshape(product, count * load, -1))
            first_expert, first_row = first_expert + count, first_row + count * load
        result = b.concat(parts, 0)
        if sums_choices:
            result = b.op("ReduceSum", b.reshape(result, tokens, choices, -1), [1], part="combined")
        b.op("Reshape", result, list(node.outputs[0].shape))
        b.nodes[-1].outputs[0] = node.outputs[0]
        return b.nodes

    def _loads(self, node: Node, routed: _Routed) -> list[int]:
        """The rows of each expert, the busiest first."""
        experts, chosen = routed.table.shape[0], routed.chosen
        if chosen.data is not None:
            return sorted(Counter((chosen.data % experts).flat).values(), reverse=True)
        spread = f"by Zipf's law, with an exponent of {self._skew:g}" if self._skew else "evenly (see --expert-skew)"
        self._scope.assume(f"Tokens are taken to fall on the experts {spread}", node)
        choices = routed.choices if routed.choices <= experts else 1  # or a token chooses some twice
        return expert_loads(experts, math.prod(chosen.shape) // choices, choices, self._skew)


def _with_one_output(node: Node, scope: Scope, results: list[Value]) -> list[Node]:
    """A layer writes one tensor, so others hand on what a TopK finds. Its indices are as narrow as they can be."""
    if node.op != "TopK" or node.is_constant or (1 in node.inputs and node.inputs[1].data is None):
        return [node]
    values, found = list(node.outputs.values()), node.outputs.get(1, node.outputs.get(0))
    assert found is not None
    if 1 in node.outputs:
        found = Value(scope.fresh(f"{node.name}/found"), found.shape) if found in results else found
        size = node.inputs[0].shape[node.attribute("axis", -1)]
        found.element_type = (
            TensorProto.UINT8 if size <= 2**8 else TensorProto.UINT16 if size <= 2**16 else TensorProto.INT32
        )
    node.outputs, values = {0: found}, [value for value in values if value is not found]
    return [node, *(_node("TopKValues", scope.fresh(f"{node.name}/values"), (found,), x, node.origin) for x in values)]


def _node(op: str, name: str, inputs: tuple[Value, ...], output: Value, origin: tuple[str, ...]) -> Node:
    proto = helper.make_node(op, [value.name for value in inputs], [output.name], name)
    return Node(name, proto, OPSET, dict(enumerate(inputs)), {0: output}, origin)
