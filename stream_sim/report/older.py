"""Gives a report.json that an earlier release wrote the keys that it lacks, from those that it has."""

from typing import Any

from stream_sim.evaluation.accounting.critical_path import PARTS
from stream_sim.evaluation.accounting.offchip import grouped
from stream_sim.visualization.layers import MOST_COLORED
from stream_sim.visualization.style import hue_color


def add_missing_keys(report: dict[str, Any]) -> None:
    report.setdefault("own_batch", 1)
    report.setdefault("mappings", None)
    report.setdefault("assumption_topics", {})
    if "loop_nests" not in report:
        _add_partitions(report)
    if "offchip_channels" not in report["chip"]:
        _add_channels(report)
    for link in report["chip"]["links"]:
        link.setdefault("is_interface", False)
    for solution in report["solutions"]:
        if "resources" not in solution:  # links were the only ones, and transfers held them through their latency
            pairs = zip(report["chip"]["links"], solution["links"], strict=True)
            solution["resources"] = [
                {"name": link["name"], "kind": link["kind"], "busy_cycles": use["busy_cycles"]} for link, use in pairs
            ]
            for core in solution["cores"]:
                core["idle_cycles"].setdefault("launch", 0)
        if "steady_state" not in solution:
            _add_streams(solution)
        if "idle" not in solution:
            _add_reasons(solution)
    for point in report["front"]:
        point.setdefault("throughput", report["batch"] * report["clock_hz"] / (point["latency_cycles"] or 1))
        point.setdefault("power_mw", 1e-9 * point["energy_pj"] * report["clock_hz"] / (point["latency_cycles"] or 1))


def _add_partitions(report: dict[str, Any]) -> None:
    """It has no splits, and the loop nest of only the first core."""
    nests = report["loop_nests"] = []
    for layer in (layer for solution in report["solutions"] for layer in solution["layers"]):
        layer |= {"split": None, "partitions": []}
        if nest := dict(layer["loop_nest"] or {}):
            layer["partitions"].append({"core": nest.pop("core"), "ranges": {}, "nest": len(nests)})
            nests.append(nest)


def _add_reasons(solution: dict[str, Any]) -> None:
    """It has only the longest gaps, with their main cause, and names no tensor."""
    gaps = sorted(solution["longest_gaps"], key=lambda gap: (gap["core"], gap["start"]))
    columns = {key: [gap[key] for gap in gaps] for key in ("core", "start", "cause")}
    columns["end"] = [gap["start"] + gap["cycles"] for gap in gaps]
    columns["layer"] = [-1 if gap["layer"] is None else gap["layer"] for gap in gaps]
    columns["tile"] = columns["transfer"] = [-1] * len(gaps)
    solution["idle"] = {"gaps": columns, "cycles": {}, "tiles": {"layer": [], "core": [], "ranges": [], "end": []}}
    solution["transfers"] = {"tensor": [], "bits": [], "source": [], "targets": []}
    solution |= {"tensors": {"name": [], "kind": []}, "memory_names": []}
    for memory in solution["memory"]:
        cycles, totals = memory["steps"]["cycle"], memory["steps"]["total_bits"]
        memory |= {"peak_cycle": cycles[totals.index(max(totals))], "contents": None, "moments": None}
    layers = solution["layers"]
    busiest = sorted(range(len(layers)), key=lambda layer: -layers[layer]["sum_cycles"])[:MOST_COLORED]
    solution["timeline"]["legend"] = [{"layer": n, "color": hue_color(sorted(busiest).index(n))} for n in busiest]


def _add_streams(solution: dict[str, Any]) -> None:
    """One frame followed another."""
    figures, path = solution["figures"], solution["critical_path"]
    figures["span_cycles"], path["cycles"] = figures["latency_cycles"], dict.fromkeys(PARTS, 0) | path["cycles"]
    solution |= {"networks": [], "frames": [], "power": {"edges": [0], "power_mw": []}}
    solution["steady_state"] = {
        **{"interval_cycles": figures["latency_cycles"], "energy_pj": figures["energy_pj"], "overlap": "cold"},
        **{"bottleneck": "", "bottleneck_share": 0.0, "bound_cycles": 0, "bound_resource": "", "channel_bits": []},
        **{"in_flight": 1, "peak_memory_bits": 0, "peak_power": [], "idle_pj_per_cycle": 0.0, "wakes": []},
    }


def _add_channels(report: dict[str, Any]) -> None:
    """It has the traffic of each port without the padding of bursts, and that of each layer only in all."""
    chip = report["chip"]
    channels = grouped(
        {
            index: (chip["nodes"][link["memory"]]["name"], link["direction"], link["bits_per_cycle"])
            for index, link in enumerate(chip["links"])
            if link["is_offchip"]
        }
    )
    chip["offchip_channels"] = [{"name": each.name, "bits_per_cycle": each.bits_per_cycle} for each in channels]
    roof = channels[0].name if len(channels) == 1 else "all channels together", chip["offchip_bits_per_cycle"]
    for solution in report["solutions"]:
        bits = [sum(solution["links"][index]["bits"] for index in channel.links) for channel in channels]
        padded = solution["figures"]["offchip_read_bits"] + solution["figures"]["offchip_write_bits"]
        solution["offchip_channel_bits"] = [round(own * padded / max(sum(bits), 1)) for own in bits]
        for point in solution["roofline"]:
            point["channel"], point["channel_bits_per_cycle"] = roof if point["macs_per_byte"] else (None, None)
