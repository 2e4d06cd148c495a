"""Counts a model's nodes before its local functions are inlined: a few that call each other twice make any number."""

import graphlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

import onnx

from stream_sim.formats.onnx.graph import EXPORT_AGAIN, domain_name, subgraphs
from stream_sim.support.errors import InputError

Key = tuple[str, str, str]
"""A function's domain, name and overload."""


def count_nodes(model: onnx.ModelProto, kept: Collection[tuple[str, str]]) -> int:
    """At most how many there will be, if all functions are inlined but those whose domain and name are `kept`."""
    bodies: dict[Key, list[onnx.NodeProto]] = defaultdict(list)
    for function in model.functions:
        if (function.domain, function.name) not in kept:
            bodies[domain_name(function.domain), function.name, function.overload] += function.node
    try:
        order = list(graphlib.TopologicalSorter({key: _calls(body) for key, body in bodies.items()}).static_order())
    except graphlib.CycleError as error:
        names = " -> ".join(name for _, name, _ in reversed(error.args[1]))
        raise InputError(f"its local functions cannot be inlined: {names} form a cycle. {EXPORT_AGAIN}") from None
    sizes: dict[Key, int] = {}

    def count(nodes: Iterable[onnx.NodeProto]) -> int:
        # Each node of a function may use the subgraphs that the call hands it.
        return sum(sizes.get(_key(node), 1) * (1 + sum(count(body.node) for body in subgraphs(node))) for node in nodes)

    for key in order:
        sizes[key] = max(1, count(bodies.get(key, ())))
    return count(model.graph.node)


def _key(node: onnx.NodeProto) -> Key:
    return domain_name(node.domain), node.op_type, node.overload


def _calls(nodes: Iterable[onnx.NodeProto]) -> Iterator[Key]:
    for node in nodes:
        yield _key(node)
        for body in subgraphs(node):
            yield from _calls(body.node)
