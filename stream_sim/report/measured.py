"""Measured times beside estimated ones."""

import re
import statistics

from stream_sim.formats.csv_file import is_total
from stream_sim.report.graphs import layers_by_node
from stream_sim.report.measurements import LayerTimes
from stream_sim.report.records import Measured, MeasuredLayer, Report, TimePair
from stream_sim.support.errors import InputError

# What ONNX Runtime adds to the name of a node, or of its output, when it fuses or rewrites it.
_DECORATION = re.compile(r"^fused |(_(bn_|mul_)?nchwc|_token_\d+|_quant|/\w+Fusion/?)+$")


def compare(report: Report, measurements: LayerTimes) -> Measured:
    known = _layers_by_name(report)
    if measurements.numbered:
        known = _as_numbered(known, report, measurements.file)
    matches = {name: known.get(name) or known.get(_DECORATION.sub("", name)) for name in measurements.times_us}
    groups = _groups({name: layers for name, layers in matches.items() if layers})
    if not groups:
        raise InputError(
            f'{measurements.file}: no name here, such as "{next(iter(matches))}", is a layer or a node of '
            f'{report["workload"]}, such as "{report["layers"][0]["name"]}". Use the names that `inspect` lists.'
        )
    rows: list[MeasuredLayer] = []
    for (layer, *others), names in groups:
        measured_us = sum(measurements.times_us[name] for name in names)
        rows.append({"layer": layer, "with_layers": others, "names": names, **_pair(measured_us, 0)})
    covered = {layer for layers, _ in groups for layer in layers}
    matched: Measured = {
        "file": measurements.file,
        "layers": rows,
        **_pair(0, 0),
        "mean_absolute_error": None,
        "unmatched": [
            {"name": name, "measured_us": us}
            for name, us in measurements.times_us.items()
            if not matches[name] and not is_total(name)
        ],
        "unmeasured": [layer for layer in range(len(report["layers"])) if layer not in covered],
        "notes": measurements.notes,
    }
    return with_estimates(report, matched)


def with_estimates(report: Report, measured: Measured) -> Measured:
    """Beside the times of the report's first solution."""
    us_per_cycle, layers = 1e6 / report["clock_hz"], report["solutions"][0]["layers"]
    rows: list[MeasuredLayer] = []
    for row in measured["layers"]:
        cycles = sum(layers[index]["overlapped_cycles"] for index in (row["layer"], *row["with_layers"]))
        rows.append({**row, **_pair(row["measured_us"], us_per_cycle * cycles)})
    errors = [abs(row["error"]) for row in rows if row["error"] is not None]
    return {
        **measured,
        "layers": rows,
        **_pair(sum(row["measured_us"] for row in rows), sum(row["estimated_us"] for row in rows)),
        "mean_absolute_error": statistics.fmean(errors) if errors else None,
    }


def _layers_by_name(report: Report) -> dict[str, list[int]]:
    """A node's name goes before a layer's, as the layers of one node share its time; and that before a tensor's."""
    nodes, layers = report["imported"]["nodes"], report["layers"]
    return (
        {tensor["name"]: node["layers"] for node in nodes for tensor in node["outputs"]}
        | {layer["name"]: [index] for index, layer in enumerate(layers)}
        | layers_by_node(layers)
    )


def _as_numbered(known: dict[str, list[int]], report: Report, file: str) -> dict[str, list[int]]:
    """We name a node that has no name by its place in the file. ONNX Runtime does too, but counts no Constant nodes."""
    nodes = report["imported"]["nodes"]
    if any(node.get("profile_name") is None for node in nodes):  # the result of an earlier release, or of no ONNX file
        if any(node["op"] == "Constant" for node in nodes):
            raise InputError(
                f"{file}: its nodes go by number, and this result of {report['workload']} is too old to know ONNX "
                "Runtime's numbers. Run the workload again."
            )
        return known
    ours = {node["name"] for node in nodes if node["profile_name"] != node["name"]}
    theirs: dict[str, list[int]] = {}
    for node in nodes:
        theirs.setdefault(str(node["profile_name"]), []).extend(node["layers"])
    return {name: layers for name, layers in known.items() if name not in ours} | theirs


def _groups(matches: dict[str, list[int]]) -> list[tuple[list[int], list[str]]]:
    """The smallest sets of layers and of names that stand for the same work."""
    groups: list[tuple[set[int], list[str]]] = []
    for name, layers in matches.items():
        met = [group for group in groups if not group[0].isdisjoint(layers)]
        joined = set(layers).union(*(own for own, _ in met)), [*(n for _, names in met for n in names), name]
        groups = [group for group in groups if group not in met] + [joined]
    return sorted((sorted(layers), names) for layers, names in groups)


def _pair(measured_us: float, estimated_us: float) -> TimePair:
    error = estimated_us / measured_us - 1 if measured_us else None
    return {"measured_us": measured_us, "estimated_us": estimated_us, "error": error}
