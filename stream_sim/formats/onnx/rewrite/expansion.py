"""Applies the rewrite of one node, and joins what it wrote to the rest of the graph."""

import inspect
from functools import cache

from stream_sim.formats.onnx.graph import Node, Unsupported, Value, split_dead
from stream_sim.formats.onnx.operators.host_work import total_operations
from stream_sim.formats.onnx.operators.rule import TensorType
from stream_sim.formats.onnx.rewrite import (
    attention,
    deformable,
    einsum,
    experts,
    fused,
    linear_attention,
    quantised,
    recurrent,
    rotary,
)
from stream_sim.formats.onnx.rewrite.builder import Builder, Rewrite, Scope
from stream_sim.model.workload.views import Shape
from stream_sim.support.errors import InputError

_FAMILIES = (quantised, fused, attention, rotary, experts, einsum, deformable, linear_attention, recurrent)
REWRITES: dict[str, Rewrite] = {op: rule for family in _FAMILIES for op, rule in family.RULES.items()}

# What a rewrite trips over when an input is missing or has the wrong rank.
_MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


class HostOnly(Unsupported):
    """The node must go to the host. `types` and `operations` are those of its nearest variant that we model."""

    def __init__(self, reason: str, types: dict[int, TensorType], operations: int | None = None) -> None:
        super().__init__(reason)
        self.types, self.operations = types, operations


def expand(node: Node, scope: Scope, stored_shapes: dict[int, Shape]) -> list[Node]:
    """The plain nodes that write the outputs of `node`, with all their shapes. Raises `HostOnly`."""
    b = Builder(node, scope, stored_shapes)
    try:
        results = _run(b, REWRITES[node.op])
    except Unsupported as reason:
        raise HostOnly(str(reason), {}) from None
    except (InputError, *_MALFORMED) as error:
        if b.refusal:
            raise HostOnly(b.refusal, {}) from None
        if isinstance(error, InputError):
            raise
        raise node.unsuited() from None
    for position in node.outputs.keys() - results.keys():
        b.refuse(f'its output "{node.outputs[position].name}" is not modelled')
    if b.refusal:
        types = {i: TensorType(value.shape, value.element_type) for i, value in results.items()}
        raise HostOnly(b.refusal, types, total_operations(b.nodes))
    _join(b, results)
    nodes, _ = split_dead(b.nodes, list(node.outputs.values()))
    for assumption in b.assumptions:
        scope.assume(assumption, node)
    return nodes


@cache
def _arity(rewrite: Rewrite) -> tuple[int, bool]:
    """How many inputs a rewrite names, and whether it takes any more."""
    kinds = [parameter.kind for parameter in inspect.signature(rewrite.expand).parameters.values()]
    return kinds.count(inspect.Parameter.POSITIONAL_OR_KEYWORD) - 1, inspect.Parameter.VAR_POSITIONAL in kinds


def _run(b: Builder, rewrite: Rewrite) -> dict[int, Value]:
    node, (count, is_variadic) = b.node, _arity(rewrite)
    count = max(count, len(node.proto.input)) if is_variadic else count
    for name in (attribute.name for attribute in node.proto.attribute):
        if name not in rewrite.attributes and node.attribute(name) not in ([], dict(rewrite.defaults).get(name)):
            b.refuse(f'its attribute "{name}" is not modelled')
    for position, value in node.inputs.items():
        if position >= count:
            b.refuse(f'its input "{value.name}" is not modelled')
    results = rewrite.expand(b, *(node.inputs.get(position) for position in range(count)))
    return {i: value for i, value in enumerate([results] if isinstance(results, Value) else results) if value}


def _join(b: Builder, results: dict[int, Value]) -> None:
    """Lets the new nodes write the very values that the later nodes read."""
    made = {node.outputs[0] for node in b.nodes}
    outputs: dict[Value, Value] = {}
    for position, output in b.node.outputs.items():
        result = results[position]
        if result not in made or result in outputs:
            result = b.op("Identity", result)
        output.take_over(result)
        outputs[result] = output
    for node in b.nodes:
        node.inputs = {i: outputs.get(value, value) for i, value in node.inputs.items()}
        node.outputs = {i: outputs.get(value, value) for i, value in node.outputs.items()}
