"""The content of `quantization.json`, which the report holds too. docs/guides/quantize.md gives its keys."""

from typing import TYPE_CHECKING, Any, Literal

from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.model.workload.imported import ImportedGraph
from stream_sim.model.workload.network import tensor_names
from stream_sim.report.columns import finite
from stream_sim.report.records import Report
from stream_sim.report.records.network import LayerRow
from stream_sim.report.text.fixed_point import findings_of
from stream_sim.studies.quantize.options import QuantizeOptions

if TYPE_CHECKING:
    from stream_sim.studies.quantize.accuracy import Accuracy

FORMAT = 1
_OF_MODE_3 = ("snr_db", "snr_alone_db", "channel_snr_alone_db", "output_snr_alone_db", "weight_peak_ratio")
_TRAFFIC: dict[str, Literal["offchip_activation_read_bits", "offchip_write_bits", "offchip_weight_read_bits"]] = {
    "read": "offchip_activation_read_bits",
    "write": "offchip_write_bits",
    "weight": "offchip_weight_read_bits",
}
Entry = dict[str, Any]


def document_of(
    report: Report,
    scme: StreamCostModelEvaluation,
    float_graph: ImportedGraph,
    options: QuantizeOptions,
    accuracy: "Accuracy | None",
) -> Entry:
    figures = report["solutions"][0]["figures"]
    seconds = figures["latency_ms"] / 1e3
    layers = [_layer(layer, scme, accuracy) for layer in report["layers"]]
    rated = [layer for layer in layers if layer["snr_alone_db"] is not None]
    document = {
        "format": FORMAT,
        "workload": report["workload"],
        "hardware": report["hardware"],
        "mode": int(options.mode),
        "widths": _widths(scme, float_graph),
        **{key: figures[key] for key in ("latency_cycles", "latency_ms", "frames_per_second", "energy_pj")},
        "traffic": {
            name: {"bytes": figures[key] / 8, "gigabytes_per_second": figures[key] / 8e9 / seconds if seconds else None}
            for name, key in _TRAFFIC.items()
        },
        "host_ops": report["host_ops"],
        "samples": accuracy.sample_count if accuracy else 0,
        "is_indicative": accuracy is not None and options.data is None,
        "snr_db": {name: finite(snr_db) for name, snr_db in accuracy.snr_db.items()} if accuracy else {},
        "bit_true": _bit_true(layers, scme) if options.mode > 1 else None,
        "weakest_layer": min(rated, key=_lower_snr_db)["name"] if rated else None,
        "layers": layers,
        "min_snr_db": None if options.min_snr is None else float(options.min_snr),
        "candidates": [
            {
                "name": each.name,
                "snr_db": finite(each.snr_db),
                "latency_cycles": each.front[0].latency,
                "energy_pj": each.front[0].energy,
                "is_chosen": accuracy is not None and each.problem is accuracy.problem,
            }
            for each in (accuracy.candidates if accuracy else ())
        ],
        "float_nodes": [
            {"name": node.name, "op": node.op, "type": output.dtype, "shape": list(output.shape)}
            for node in float_graph.nodes
            if not float_graph.is_constant(node)
            for output in [float_graph.tensors_by_name[node.outputs[0]]]
        ],
        "files": [],
        "assumptions": report["assumptions"],
    }
    return document | {"findings": findings_of(document)}


def _lower_snr_db(layer: Entry) -> float:
    return float(min(layer[key] for key in ("snr_alone_db", "channel_snr_alone_db") if layer[key] is not None))


def _widths(scme: StreamCostModelEvaluation, float_graph: ImportedGraph) -> dict[str, list[int]]:
    """Those in force, of all that is no integer in the float model."""
    outputs, integers = tensor_names(scme.workload.outputs), float_graph.integer_names
    found: dict[str, set[int]] = {key: set() for key in ("input_bits", "output_bits", "activation_bits", "weight_bits")}
    for name, tensor in scme.workload.operands.items():
        if name not in integers:
            kind = "output" if tensor.kind == "activation" and name in outputs else tensor.kind
            found["weight_bits" if kind == "constant" else f"{kind}_bits"].add(tensor.bits)
    return {key: sorted(widths) for key, widths in found.items()}


def _layer(layer: LayerRow, scme: StreamCostModelEvaluation, accuracy: "Accuracy | None") -> Entry:
    node = layer["origin"][0]
    measured = accuracy.by_node.get(node, {}) if accuracy else {}
    row: Entry = {key: layer[key] for key in ("name", "op", "input_bits", "weight_bits", "output_bits")}
    row |= {key: finite(measured.get(key)) for key in _OF_MODE_3} | {"bit_true": None}
    if accuracy and layer["macs"] and (outcome := accuracy.outcomes.get(node)):
        cores = [scme.accelerator.cores[core] for core in scme.allocation.get(layer["name"], ())]
        has_bits = min((core.accumulator_bits for core in cores), default=None)
        row["bit_true"] = vars(outcome) | {
            "core_accumulator_bits": has_bits,
            "overflows": has_bits is not None and outcome.accumulator_bits > has_bits,
            "could_overflow": has_bits is not None and outcome.worst_accumulator_bits > has_bits,
        }
    return row


def _bit_true(layers: list[Entry], scme: StreamCostModelEvaluation) -> Entry:
    checked = {layer["name"]: layer["bit_true"] for layer in layers if layer["bit_true"]}
    steps = max((outcome["difference_steps"] for outcome in checked.values()), default=0)
    return {
        "matches": not steps if checked else None,
        "difference_steps": steps,
        "checked": len(checked),
        "unchecked": [layer.name for layer in scme.workload.layers if layer.macs and layer.name not in checked],
        "differing": [name for name, outcome in checked.items() if outcome["difference_steps"]],
        "overflows": [name for name, outcome in checked.items() if outcome["overflows"]],
        "could_overflow": [name for name, outcome in checked.items() if outcome["could_overflow"]],
    }
