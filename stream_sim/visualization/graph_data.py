"""What the page of a graph shows: the nodes of both views, their places, their details and their colours."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from stream_sim.evaluation.accounting.events import Events
from stream_sim.evaluation.accounting.layers import layer_accounts, stack_numbers
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.model.hardware.core_names import name_cores
from stream_sim.model.workload.imported import ImportedGraph
from stream_sim.model.workload.network import Layer, Workload, tensor_names
from stream_sim.support.units import format_energy
from stream_sim.visualization.layered import NODE_HEIGHT, NODE_WIDTH, lay_out
from stream_sim.visualization.layers import OTHER_COLOR, OTHER_NAME, layer_keys, legend_of, short_names
from stream_sim.visualization.style import BLUE, GREY, ORANGE, counted, hue_color

_HOST = "#3d4852"
_LABEL_LETTERS = (32, 24, 18, 13)  # a node shows the longest that fits
_KINDS = {
    "conv": ("Convolution", BLUE),
    "matmul": ("Matmul", "#9a7fd1"),
    "pool": ("Pooling", "#4cb391"),
    "elementwise": ("Elementwise", ORANGE),
    "reduce": ("Reduction", "#dd7a8a"),
    "host": ("Host", _HOST),
}


@dataclass
class _Node:
    name: str
    op: str
    role: str  # "layer", "folded" into one, "free" of work, or a "port": an input or output
    reads: Sequence[str] = ()
    writes: Sequence[str] = ()
    layers: Sequence[int] = ()  # that it is, or that it went into
    facts: list[tuple[str, str]] = field(default_factory=list)


def graph_data(workload: Workload, host_ops: set[str], scme: StreamCostModelEvaluation | None) -> dict[str, Any]:
    kinds = [list(_KINDS).index("host" if layer.name in host_ops else layer.kind) for layer in workload.layers]
    colorings = {"operator": _coloring(list(_KINDS.values()), [[kind] for kind in kinds])}
    facts = [_layer_facts(layer) for layer in workload.layers]
    stacks: Sequence[int] = ()
    if scme is not None:
        events, stacks = Events(scme.schedule), stack_numbers(scme.workload, scme.mapping)
        colorings = {"core": _by_core(scme), "stack": _by_stack(stacks), "layer": _by_layer(events)} | colorings
        for own, more in zip(facts, _result_facts(scme, events), strict=True):
            own += more
    return {
        "node_size": (NODE_WIDTH, NODE_HEIGHT),
        "views": {"imported": _imported(workload), "layers": _layers(workload, facts)},
        "colorings": colorings,
        "stacks": stacks,
    }


def _imported(workload: Workload) -> dict[str, Any]:
    graph, went_into = workload.imported, defaultdict(list)
    for index, layer in enumerate(workload.layers):
        for name in dict.fromkeys(layer.origin or [layer.name]):
            went_into[name].append(index)
    leaders = {(layer.origin or [layer.name])[0] for layer in workload.layers}
    nodes = []
    for node in graph.nodes:
        if not graph.is_constant(node):
            role = "layer" if node.name in leaders else "folded" if node.name in went_into else "free"
            nodes.append(_Node(node.name, node.op, role, node.inputs, node.outputs, went_into.get(node.name, ())))
    notes = [f"{counted(len(graph.nodes), 'node')}, as imported"]
    if constant := len(graph.nodes) - len(nodes):
        notes.append(f"Not drawn: {constant:,} that only compute constants or shapes.")
    if (copies := workload.batch // workload.own_batch) > 1:
        notes.append(f"Shapes are those of one of the batch's {copies:,} inputs.")
    tensors = {t.name: (t.shape, t.dtype, t.is_constant) for t in graph.tensors}
    inputs, outputs = ([tensor.name for tensor in ports] for ports in (graph.inputs, graph.outputs))
    return _view(_with_ports(nodes, inputs, outputs, _quantizations(graph)), tensors, notes)


def _layers(workload: Workload, facts: list[list[tuple[str, str]]]) -> dict[str, Any]:
    nodes = []
    for index, layer in enumerate(workload.layers):
        op = " + ".join([layer.op, *(fold.op for fold in layer.folds)]).replace("BatchNormalization", "BatchNorm")
        reads, writes = tensor_names(layer.inputs), tensor_names(layer.outputs)
        nodes.append(_Node(layer.name, op, "layer", reads, writes, [index], facts[index]))
    tensors = {name: (t.shape, f"{t.bits} bit", t.kind == "constant") for name, t in workload.tensors.items()}
    inputs = [name for name, tensor in workload.tensors.items() if tensor.kind == "input"]
    notes = [f"{counted(len(nodes), 'layer')}, with {workload.total_macs:,} MACs"]
    outputs = dict.fromkeys(tensor_names(workload.outputs))
    kept = {name: [("Output", "It is part of one, and stays in place")] for name in inputs if name in outputs}
    return _view(_with_ports(nodes, inputs, [name for name in outputs if name not in kept], kept), tensors, notes)


def _with_ports(
    nodes: list[_Node], inputs: Sequence[str], outputs: Sequence[str], facts: dict[str, list[tuple[str, str]]]
) -> list[_Node]:
    first = [_Node(name, "Input", "port", writes=[name], facts=facts.get(name, [])) for name in inputs]
    last = [_Node(name, "Output", "port", reads=[name], facts=facts.get(name, [])) for name in outputs]
    return first + nodes + last


def _quantizations(graph: ImportedGraph) -> dict[str, list[tuple[str, str]]]:
    ports = graph.inputs + graph.outputs
    return {port.name: [("Quantised", str(port.quantization))] for port in ports if port.quantization}


def _view(nodes: list[_Node], tensors: dict[str, tuple[Any, ...]], notes: list[str]) -> dict[str, Any]:
    """Tensors are given as (shape, type, is_constant), and nodes refer to them by number."""
    writer = {name: index for index, node in enumerate(nodes) for name in node.writes}
    readers = [list[int]() for _ in nodes]
    for index, node in enumerate(nodes):
        for source in dict.fromkeys(writer[name] for name in node.reads if name in writer):
            readers[source].append(index)
    layout = lay_out(readers)
    if layout.hidden_edges:
        notes.append(f"Not drawn: the {layout.hidden_edges:,} longest edges. A node's details list them all.")
    number = {name: n for n, name in enumerate(dict.fromkeys(t for node in nodes for t in (*node.reads, *node.writes)))}
    names = list(dict.fromkeys(node.name for node in nodes))
    shortened = zip(names, *(short_names(names, most) for most in _LABEL_LETTERS), strict=True)
    labels = {own[0]: list(dict.fromkeys(own))[1:] for own in shortened}
    return {
        "notes": notes,
        "box": {"left": layout.span[0], "right": layout.span[1], "bottom": max(layout.y) + NODE_HEIGHT},
        "tensors": [(name, *tensors[name]) for name in number],
        "nodes": [
            vars(node)
            | {"reads": [number[name] for name in node.reads], "writes": [number[name] for name in node.writes]}
            | {"labels": labels[node.name], "readers": own, "x": x, "y": y, "path": path}
            for node, own, x, y, path in zip(nodes, readers, layout.x, layout.y, layout.paths, strict=True)
        ],
    }


def _layer_facts(layer: Layer) -> list[tuple[str, str]]:
    loops = " ".join(f"{loop}={size}" for loop, size in layer.named_dims.items() if size > 1)
    return [("Loops", loops)] * bool(loops) + [("MACs", f"{layer.macs:,}")] * bool(layer.macs)


def _result_facts(scme: StreamCostModelEvaluation, events: Events) -> list[list[tuple[str, str]]]:
    accounts = layer_accounts(events, scme.accelerator)
    return [
        [
            ("Runs on", _place_of(scme, layer)),
            ("Tiles", f"{row['tiles']:,}, from cycle {row['start']:,} to {row['end']:,}"),
            ("Compute", f"{counted(row['compute_cycles'], 'cycle')} in all"),
            ("Transfers", f"{counted(row['io_cycles'], 'cycle')} in all"),
            ("Energy", format_energy(row["energy_pj"])),
        ]
        for layer, row in zip(scme.workload.layers, accounts, strict=True)
    ]


def _cores_of(scme: StreamCostModelEvaluation, layer: Layer) -> list[int]:
    return sorted(set(scme.allocation.get(layer.name, ())))


def _place_of(scme: StreamCostModelEvaluation, layer: Layer) -> str:
    cores = _cores_of(scme, layer)
    return name_cores(cores) if cores else "host"


def _by_core(scme: StreamCostModelEvaluation) -> dict[str, Any]:
    keys = [(f"Core {index} ({core.name})", hue_color(index)) for index, core in enumerate(scme.accelerator.cores)]
    layers = scme.workload.layers
    chosen = [_cores_of(scme, layer) or [len(keys)] for layer in layers]
    return _coloring([*keys, ("Host", _HOST)], chosen, [_place_of(scme, layer) for layer in layers])


def _by_stack(stacks: Sequence[int]) -> dict[str, Any]:
    sizes = Counter(stacks)
    fused = {stack: index for index, stack in enumerate(stack for stack, size in sizes.items() if size > 1)}
    keys = [(f"Stack {stack} ({sizes[stack]:,} layers)", hue_color(index)) for stack, index in fused.items()]
    chosen = [[fused.get(stack, len(keys))] for stack in stacks]
    return _coloring([*keys, ("A stack of its own", GREY)], chosen, [f"stack {stack}" for stack in stacks])


def _by_layer(events: Events) -> dict[str, Any]:
    """As in the timelines."""
    keys, labels = layer_keys(events), short_names([layer["name"] for layer in events.header["layers"]], 32)
    entry = {layer: index for index, layer in enumerate(legend_of(keys, range(len(keys)))[1])}
    entries = [(labels[layer], keys[layer].color) for layer in entry]
    return _coloring([*entries, (OTHER_NAME, OTHER_COLOR)], [[entry.get(n, len(entry))] for n in range(len(keys))])


def _coloring(keys: list[tuple[str, str]], chosen: list[list[int]], tags: Sequence[str] = ()) -> dict[str, Any]:
    """`keys` are the legend's names and colours. Each layer has some of them, and a tag that says it in words."""
    return {"keys": keys, "of_layers": chosen, "tags": tags}
