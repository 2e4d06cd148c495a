"""What was found beyond one schedule: the front, the bounds, gains, measured times and fixed-point figures."""

from typing import Any

from stream_sim.evaluation.front_table import front_table
from stream_sim.evaluation.wording import format_time
from stream_sim.report.records import Measured, Report, WhatIf
from stream_sim.report.records.solution import NetworkTimes, SolutionDetail
from stream_sim.report.tables.network import shape_text
from stream_sim.support.tables import EXPORT, Column, Listing
from stream_sim.visualization.style import counted

_SNRS = {
    "SNR": "snr_db",
    "Alone": "snr_alone_db",
    "Channel": "channel_snr_alone_db",
    "At outputs": "output_snr_alone_db",
}


def labelled_front_table(report: Report) -> Listing:
    names = {x["index"]: f"{x['index']}: {', '.join(x['labels'])}" for x in report["solutions"] if x["labels"]}
    labels = [names.get(x["index"], str(x["index"])) for x in report["front"]]
    return front_table(report["front"], labels, report["search"]["objectives"], report["clock_hz"])


def bounds_table(report: Report, solution: SolutionDetail) -> Listing:
    terms = report["lower_bound"]["latency_terms"]
    cycles = [term["cycles"] for term in terms]
    columns = [
        Column("Resource", "prose", [term["resource"][:1].upper() + term["resource"][1:] for term in terms]),
        Column("Needs at least", "time", cycles),
        Column("Of this latency", "share", [each / (solution["figures"]["latency_cycles"] or 1) for each in cycles]),
    ]
    return Listing("Lower bounds on latency", columns)


def deadlines_table(networks: list[NetworkTimes]) -> Listing:
    columns = [
        Column("Network", "text", [each["network"] for each in networks]),
        Column("On time", "text", ["yes" if each["is_met"] else "no" for each in networks]),
        Column("Rate", "number", [each["rate_hz"] for each in networks], "Hz", 2),
        Column("Deadline", "time", [each["deadline_cycles"] for each in networks]),
        Column("Worst latency", "time", [each["worst_cycles"] for each in networks]),
        Column("Mean latency", "time", [each["mean_cycles"] for each in networks]),
        Column("Slack", "time", [each["slack_cycles"] for each in networks]),
        Column("Lower bound", "time", [each["bound_cycles"] for each in networks]),
    ]
    return Listing("Deadlines", columns)


def peak_power_table(solution: SolutionDetail) -> Listing:
    peaks = solution["steady_state"]["peak_power"]
    columns = [
        Column("Window", "text", [format_time(peak["window_s"]) for peak in peaks]),
        Column("Peak power", "number", [peak["power_mw"] for peak in peaks], "mW", 1),
    ]
    return Listing("Peak power", columns)


def gains_table(changes: list[WhatIf]) -> Listing:
    latency, energy = [x["latency_gain"] for x in changes], [x["energy_gain"] for x in changes]
    full = max((gain for gain in latency + energy if gain and gain > 0), default=1)
    columns = [
        Column("Resource", "text", [x["resource"] for x in changes]),
        Column("Change", "prose", [f"{x['change']}. {x['error']}" if x["error"] else x["change"] for x in changes]),
        Column("Latency", "time", [x["latency_cycles"] for x in changes]),
        Column("Latency saved", "share", latency, full=full),
        Column("Energy", "energy", [x["energy_pj"] for x in changes]),
        Column("Energy saved", "share", energy, full=full),
        Column("Assumes", "text", [x["assumes"] for x in changes], view=EXPORT),
    ]
    return Listing("What would help", columns)


def measured_table(report: Report, measured: Measured) -> Listing:
    rows, layers = measured["layers"], report["layers"]
    columns = [
        Column("Layer", "prose", [", ".join(layers[n]["name"] for n in (x["layer"], *x["with_layers"])) for x in rows]),
        Column("Named in the file", "text", [", ".join(row["names"]) for row in rows]),
        Column("Measured", "number", [row["measured_us"] for row in rows], "µs", 2, total=measured["measured_us"]),
        Column("Estimated", "number", [row["estimated_us"] for row in rows], "µs", 2, total=measured["estimated_us"]),
        Column("Error", "percent", [row["error"] for row in rows], total=measured["error"]),
    ]
    return Listing("Measured beside estimated", columns)


def assignments_table(candidates: list[dict[str, Any]]) -> Listing:
    columns = [
        Column("Widths", "text", [each["name"] + " (chosen)" * each["is_chosen"] for each in candidates]),
        Column("SNR", "number", [each["snr_db"] for each in candidates], "dB", 1),
        Column("Latency", "time", [each["latency_cycles"] for each in candidates]),
        Column("Energy", "energy", [each["energy_pj"] for each in candidates]),
    ]
    return Listing("SNR against cost", columns)


def float_nodes_table(nodes: list[dict[str, Any]]) -> Listing:
    columns = [
        Column("Node", "text", [node["name"] for node in nodes], letters=24),
        Column("Operator", "text", [node["op"] for node in nodes], letters=18),
        Column("Output", "text", [node["type"] for node in nodes]),
        Column("Shape", "text", [shape_text(node["shape"]) for node in nodes], view=EXPORT),
    ]
    return Listing("Float model", columns)


def fixed_layers_table(layers: list[dict[str, Any]], mode: int) -> Listing:
    bits = [" / ".join(str(x[key] or "–") for key in ("input_bits", "weight_bits", "output_bits")) for x in layers]
    columns = [
        Column("Layer", "text", [layer["name"] for layer in layers], letters=24),
        Column("Operator", "text", [layer["op"] for layer in layers], letters=12),
        Column("Bits", "text", bits),
    ]
    if mode == 3:
        columns += [Column(title, "number", [x[key] for x in layers], "dB", 1) for title, key in _SNRS.items()]
    if mode >= 2:
        checks = [layer["bit_true"] for layer in layers]
        columns += [
            Column("Bit-true", "text", [check and _outcome(check["difference_steps"]) for check in checks]),
            Column("Sums", "number", [check and check["accumulator_bits"] for check in checks], "bit"),
        ]
    return Listing("Fixed-point model", columns)


def _outcome(steps: int) -> str:
    return f"off by {counted(steps, 'step')}" if steps else "match"
