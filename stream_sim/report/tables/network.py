"""The model: its ends, its widths, its nodes as imported, and its layers as scheduled."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

from stream_sim.report.records import Report
from stream_sim.report.records.network import LayerRow, NodeRow, TensorRow
from stream_sim.report.records.solution import SolutionDetail, Totals
from stream_sim.support.tables import EXPORT, Column, Listing, NumberKind, shown_in

_KINDS = {"core": "on a core", "fused": "fused", "host": "host", "view": "no work"}


def ends_table(report: Report) -> Listing:
    inputs, outputs = report["model"]["inputs"], report["model"]["outputs"]
    tensors = inputs + outputs
    columns = [
        Column("Tensor", "text", [tensor["name"] for tensor in tensors], letters=22),
        Column(
            "Role", "text", ["constant" if x["is_constant"] else "input" for x in inputs] + ["output"] * len(outputs)
        ),
        Column("Shape", "text", [shape_text(tensor["shape"]) for tensor in tensors]),
        Column("Type", "text", [tensor["type"] for tensor in tensors]),
        Column("Quantisation", "prose", [tensor["quantization"] for tensor in tensors]),
    ]
    return Listing("Inputs and outputs", columns)


def widths_table(report: Report) -> Listing:
    rows = report["bit_widths"]["layers"]
    columns = [
        Column("Operator", "text", [row["op"] for row in rows]),
        Column("Inputs", "number", [row["input_bits"] for row in rows], "bit"),
        Column("Weights", "number", [row["weight_bits"] for row in rows], "bit"),
        Column("Outputs", "number", [row["output_bits"] for row in rows], "bit"),
        Column("Layers", "number", [row["count"] for row in rows]),
    ]
    return Listing("Layers by bit width", columns)


def nodes_table(report: Report, solution: SolutionDetail) -> Listing:
    nodes, layers = report["imported"]["nodes"], report["layers"]
    cores = [dict.fromkeys(core for n in node["layers"] for core in solution["layers"][n]["cores"]) for node in nodes]
    scales = ["; ".join(filter(None, (tensor["quantization"] for tensor in node["outputs"]))) for node in nodes]
    columns = [
        Column("Node", "prose", [node["name"] for node in nodes]),
        Column("Operator", "text", [node["op"] for node in nodes], letters=20),
        *shown_in(
            "Placement",
            Column("Kind", "text", [_KINDS[node["kind"]] for node in nodes]),
            Column("Went into", "text", [", ".join(layers[n]["name"] for n in node["layers"]) for node in nodes]),
            Column("Cores", "text", list(map(_ranges, cores)), letters=20),
            Column("MACs", "number", [node["macs"] for node in nodes]),
        ),
        *_tensor_columns(nodes, type_letters=40),
        Column("Output quantisation", "text", scales, view="Formats"),
    ]
    return Listing("Nodes", columns)


def layers_table(report: Report, solution: SolutionDetail) -> Listing:
    def summed(title: str, kind: NumberKind, figure: Callable[[Totals], float]) -> Column:
        return Column(title, kind, list(map(figure, uses)), total=figure(solution["totals"]))

    layers, uses, fixed = report["layers"], solution["layers"], report["fixed_point"]
    snr = (
        [Column("SNR", "number", [x["snr_db"] for x in fixed["layers"]], "dB", 1)]
        if fixed and fixed["mode"] == 3
        else []
    )
    layouts = [
        [", ".join(f"({x['layout']})" for x in layer[side]) for layer in layers] for side in ("inputs", "outputs")
    ]
    columns = [
        Column("Layer", "prose", [layer["name"] for layer in layers]),
        Column("Operator", "text", [layer["op"] for layer in layers], letters=18),
        *snr,
        *shown_in(
            "Placement",
            Column("ONNX nodes", "text", [", ".join(layer["origin"]) for layer in layers], letters=40),
            Column("Kind", "text", [_KINDS[layer["kind"]] for layer in layers]),
            Column("Cores", "text", [_ranges(use["cores"]) for use in uses], letters=20),
            Column("Stack", "number", [use["stack"] for use in uses]),
            Column("Order", "number", [use["order"] for use in uses]),
            Column("Tiles", "number", [use["tiles"] for use in uses]),
            Column("Start", "time", [use["start"] for use in uses]),
            Column("End", "time", [use["end"] for use in uses]),
        ),
        *_tensor_columns(layers, type_letters=26),
        *shown_in(
            "Formats",
            Column("Input layouts", "text", layouts[0], letters=30),
            Column("Output layouts", "text", layouts[1], letters=28),
            Column("In", "number", [layer["input_bits"] for layer in layers], "bit"),
            Column("Weights", "number", [layer["weight_bits"] for layer in layers], "bit"),
            Column("Out", "number", [layer["output_bits"] for layer in layers], "bit"),
        ),
        *shown_in(
            "Traffic",
            summed("Read", "traffic", lambda use: use["read_bits"]),
            summed("Read time", "time", lambda use: use["read_cycles"]),
            summed("Weight read", "traffic", lambda use: use["weight_read_bits"]),
            summed("Weight read time", "time", lambda use: use["weight_read_cycles"]),
            summed("Write", "traffic", lambda use: use["write_bits"]),
            summed("Write time", "time", lambda use: use["write_cycles"]),
            summed("Off-chip", "traffic", lambda use: use["offchip_bits"]),
            summed("Energy", "energy", lambda use: use["energy_pj"]),
        ),
        Column("MACs", "number", [layer["macs"] for layer in layers], view=EXPORT),
        *shown_in(
            "Time",
            summed("MAC cycles", "number", lambda use: use["mac_cycles"]),
            summed("MAC time", "time", lambda use: use["mac_cycles"]),
            summed("Matrix cores", "time", lambda use: use["matrix_cycles"]),
            summed("Other cores", "time", lambda use: use["other_cycles"]),
            *[summed("Host", "time", lambda use: use["host_cycles"])] * bool(report["host_ops"]),
            summed("IO", "time", lambda use: use["io_cycles"]),
            summed("Plain sum", "time", lambda use: use["sum_cycles"]),
            summed("With overlap", "time", lambda use: use["overlapped_cycles"]),
            summed("Critical path", "time", lambda use: use["critical_cycles"]),
        ),
        Column("Loops", "text", [loops_text(layer["dims"]) for layer in layers], view=EXPORT),
    ]
    return Listing("Layers", columns)


def shape_text(shape: list[int]) -> str:
    return "×".join(map(str, shape)) or "scalar"


def loops_text(loops: dict[str, int]) -> str:
    return " ".join(f"{loop}={size}" for loop, size in loops.items())


def _tensor_columns(rows: Sequence[NodeRow | LayerRow], type_letters: int) -> list[Column]:
    sides: dict[str, list[Sequence[TensorRow]]] = {
        "Input": [row["inputs"] for row in rows],
        "Output": [row["outputs"] for row in rows],
    }
    traits = (
        ("names", "Tensors", 32, lambda tensor: tensor["name"]),
        ("shapes", "Tensors", 36, lambda tensor: shape_text(tensor["shape"])),
        ("types", "Formats", type_letters, lambda tensor: tensor["type"]),
    )
    return [
        Column(
            f"{side} {trait}",
            "text",
            [", ".join(map(text_of, tensors)) for tensors in operands],
            letters=letters if side == "Input" else min(letters, 28),
            view=view,
        )
        for trait, view, letters, text_of in traits
        for side, operands in sides.items()
    ]


def _ranges(cores: Iterable[int]) -> str:
    """Such as "4, 0–2": in the order of a layer's partitions."""
    runs = ([core for _, core in run] for _, run in groupby(enumerate(cores), key=lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
