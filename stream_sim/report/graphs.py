"""The network as imported and as scheduled."""

from collections import Counter
from typing import Any

from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.model.workload.imported import ImportedTensor
from stream_sim.model.workload.network import Layer, Workload, tensor_names
from stream_sim.report.records.network import (
    BitWidths,
    Imported,
    LayerRow,
    ModelEnds,
    NodeRow,
    OperandWidths,
    ScheduledTensor,
    TensorRow,
)

_COUNTED_OPS = ("Conv", "ConvTranspose", "Gemm", "MatMul")


def model_of(workload: Workload) -> ModelEnds:
    graph = workload.imported
    return {"inputs": list(map(_imported, graph.inputs)), "outputs": list(map(_imported, graph.outputs))}


def imported_of(workload: Workload, layers: list[LayerRow]) -> Imported:
    graph, went_into = workload.imported, layers_by_node(layers)
    led: dict[str, list[LayerRow]] = {}
    for layer in layers:
        led.setdefault(layer["origin"][0], []).append(layer)
    nodes: list[NodeRow] = []
    for node in graph.nodes:
        own = led.get(node.name, [])
        if own:
            kind = "host" if any(layer["kind"] == "host" for layer in own) else "core"
        else:
            kind = "fused" if node.name in went_into else "view"
        nodes.append(
            {
                "name": node.name,
                "profile_name": node.profile_name,
                "op": node.op,
                "kind": kind,
                "inputs": [_imported(graph.tensors_by_name[name]) for name in node.inputs],
                "outputs": [_imported(graph.tensors_by_name[name]) for name in node.outputs],
                "layers": went_into.get(node.name, []),
                "macs": sum(layer["macs"] for layer in own),
            }
        )
    kinds = {kind: sum(node["kind"] == kind for node in nodes) for kind in ("core", "fused", "host", "view")}
    return {"nodes": nodes, "totals": {"nodes": len(nodes), "macs": sum(node["macs"] for node in nodes)} | kinds}


def layers_by_node(layers: list[LayerRow]) -> dict[str, list[int]]:
    went_into: dict[str, list[int]] = {}
    for index, layer in enumerate(layers):
        for name in dict.fromkeys(layer["origin"]):
            went_into.setdefault(name, []).append(index)
    return went_into


def layers_of(scme: StreamCostModelEvaluation) -> list[LayerRow]:
    tensors = {tensor["name"]: _scheduled(tensor) for tensor in scme.schedule.header["tensors"]}
    on_host = set(scme.host_ops)
    return [
        {
            "name": layer.name,
            "op": layer.op,
            "origin": list(layer.origin or [layer.name]),
            "kind": "host" if layer.name in on_host else "fused" if len(layer.origin) > 1 else "core",
            "dims": {loop: size for loop, size in layer.named_dims.items() if size > 1},
            "macs": layer.macs,
            "inputs": [tensors[name] for name in tensor_names(layer.inputs)],
            "outputs": [tensors[name] for name in tensor_names(layer.outputs)],
            **_widths(layer),
        }
        for layer in scme.workload.layers
    ]


def bit_widths_of(workload: Workload, layers: list[LayerRow]) -> BitWidths:
    counts = Counter(
        (x["op"], x["input_bits"], x["weight_bits"], x["output_bits"]) for x in layers if x["op"] in _COUNTED_OPS
    )
    tensors = workload.operands.values()
    return {
        "activations": sorted({tensor.bits for tensor in tensors if tensor.kind != "constant"}),
        "weights": sorted({tensor.bits for tensor in tensors if tensor.kind == "constant"}),
        "layers": [
            {"op": op, "input_bits": data, "weight_bits": weights, "output_bits": results, "count": count}
            for (op, data, weights, results), count in sorted(counts.items(), key=lambda pair: (pair[0][0], -pair[1]))
        ],
    }


def _widths(layer: Layer) -> OperandWidths:
    if layer.kind in ("conv", "matmul"):
        data, weights = layer.inputs[:1], layer.inputs[1:2]
    else:
        data, weights = (tuple(o for o in layer.inputs if o.is_constant == wanted) for wanted in (False, True))
    widths = [max((operand.bits for operand in operands), default=None) for operands in (data, weights, layer.outputs)]
    return {"input_bits": widths[0], "weight_bits": widths[1], "output_bits": widths[2]}


def _imported(tensor: ImportedTensor) -> TensorRow:
    return {
        "name": tensor.name,
        "shape": list(tensor.shape),
        "type": tensor.dtype,
        "quantization": str(tensor.quantization) if tensor.quantization else None,
        "is_constant": tensor.is_constant,
    }


def _scheduled(tensor: dict[str, Any]) -> ScheduledTensor:
    return {
        "name": tensor["name"],
        "shape": tensor["shape"],
        "type": f"{tensor['bits']} bit",
        "quantization": None,
        "is_constant": tensor["kind"] == "constant",
        "bits": tensor["bits"],
        "layout": ",".join(map(str, tensor["stored_axes"])),
    }
