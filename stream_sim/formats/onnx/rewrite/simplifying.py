"""Turns a model into a graph of plain nodes, in which all shapes and widths are known."""

from collections.abc import Mapping
from typing import NamedTuple

import onnx

from stream_sim.formats.onnx.decided import Decided, inner_names, is_among, with_named_sizes
from stream_sim.formats.onnx.graph import Graph, Node, build_graph, domain_name
from stream_sim.formats.onnx.graph_inputs import no_such_dim, open_dims, settle_inputs
from stream_sim.formats.onnx.importing import record
from stream_sim.formats.onnx.rewrite import loops, widths
from stream_sim.formats.onnx.rewrite.branches import costliest, take_branch
from stream_sim.formats.onnx.rewrite.builder import Scope
from stream_sim.formats.onnx.rewrite.routing import route_experts
from stream_sim.formats.onnx.rewrite.walk import Control, Walk
from stream_sim.model.workload.imported import ImportedGraph
from stream_sim.model.workload.views import Shape
from stream_sim.support.errors import listing

CONTROL: Control = {"If": take_branch, **loops.RULES}


class Simplified(NamedTuple):
    graph: Graph
    imported: ImportedGraph  # as it was
    sizes: Mapping[str, int]  # of the inputs' named dimensions
    assumptions: list[str]


class _Walked(NamedTuple):
    walk: Walk
    graph: Graph
    nodes: list[Node]  # of the file
    stated: dict[str, widths.Stated]
    sizes: Mapping[str, int] | None
    assumptions: list[str]


def simplify(
    model: onnx.ModelProto, dims: Mapping[str, int], input_shapes: Mapping[str, Shape], expert_skew: float
) -> Simplified:
    proto, opsets = model.graph, {domain_name(entry.domain): entry.version for entry in model.opset_import}
    named = open_dims(proto)
    of_inputs = {name: size for name, size in dims.items() if name in named}
    inner = {name: size for name, size in dims.items() if name not in named}
    known = inner_names(proto) if inner else set()
    if unknown := [name for name in inner if not is_among(name, known)]:
        raise no_such_dim(unknown[0], proto)

    def walked(decided: Decided) -> _Walked:
        graph, assumptions = build_graph(proto, opsets, {}), list[str]()
        sizes = settle_inputs(graph, proto, of_inputs, input_shapes, assumptions)
        values = (value for node in graph.nodes for value in (*node.inputs.values(), *node.outputs.values()))
        scope = Scope(graph.sources, {node.name for node in graph.nodes + graph.dead} | {v.name for v in values})
        stated, walk = widths.take_stated(graph, scope), Walk(graph, proto, sizes, scope, CONTROL, decided)
        return _Walked(walk, graph, walk.run(), stated, sizes, assumptions)

    found, decided = with_named_sizes(walked, inner, of_inputs, {})
    if (branches := costliest(found.walk.choices, decided.branches)) != decided.branches:
        found, decided = with_named_sizes(walked, inner, of_inputs, branches)
    if unmet := [name for name in inner if name not in decided.met]:
        raise no_such_dim(unmet[0], proto)
    graph, scope = found.graph, found.walk.scope
    imported = record(found.nodes, graph, proto)  # before the widths change types and names
    graph.outputs += found.walk.kept
    route_experts(graph, scope, expert_skew)
    widths.settle(graph, found.stated, scope)
    notes = [f"{assumption}: {listing(dict.fromkeys(names))}." for assumption, names in scope.notes.items()]
    return Simplified(graph, imported, found.sizes or {}, found.assumptions + notes)
