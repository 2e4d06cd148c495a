"""Gives a report.json that an earlier release wrote the keys that it lacks, from those that it has."""

from typing import Any

from stream_sim.evaluation.accounting.critical_path import PARTS
from stream_sim.evaluation.accounting.offchip import grouped


def add_missing_keys(report: dict[str, Any]) -> None:
    report.setdefault("own_batch", 1)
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
    for point in report["front"]:
        point.setdefault("throughput", report["batch"] * report["clock_hz"] / (point["latency_cycles"] or 1))
        point.setdefault("power_mw", 1e-9 * point["energy_pj"] * report["clock_hz"] / (point["latency_cycles"] or 1))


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
