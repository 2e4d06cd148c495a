"""Two reports side by side: the content of `compare.json`."""

import json
from typing import Any, Final

from stream_sim.report.differences import differences
from stream_sim.report.records import Report

FORMAT = 1
_TOTALS: Final = (
    "latency_cycles",
    "latency_ms",
    "frames_per_second",
    "energy_pj",
    "power_mw",
    "peak_memory_bits",
    "offchip_read_bits",
    "offchip_write_bits",
)
_TIMES: Final = ("critical_cycles", "compute_cycles", "io_cycles")


def comparison_of(a: Report, b: Report) -> dict[str, Any]:
    left, right = _layers(a), _layers(b)
    return {
        "format": FORMAT,
        "a": _totals(a),
        "b": _totals(b),
        "changes": _changes(a["chip"]["file"], b["chip"]["file"]),
        "layers": [{"name": name, "a": left.get(name), "b": right.get(name)} for name in left | right],
        "notes": _notes((a, b), len(left.keys() ^ right.keys())),
    }


def _totals(report: Report) -> dict[str, Any]:
    solution = report["solutions"][0]
    return {
        **{key: report[key] for key in ("workload", "hardware", "batch", "complete")},
        "solution": solution["index"],
        **{key: solution["figures"][key] for key in _TOTALS},
        "least_energy_pj": min(point["energy_pj"] for point in report["front"]),
        "lower_bound_cycles": report["lower_bound"]["latency_cycles"],
        "verdict": " ".join(solution["verdict"]["sentences"][: 1 + bool(solution["networks"])]),
    }


def _changes(a: Any, b: Any, path: str = "") -> list[dict[str, str]]:
    """Where two hardware files differ."""
    if isinstance(a, dict) and isinstance(b, dict):
        pairs = {f"{path}.{key}" if path else key: (a.get(key), b.get(key)) for key in a | b}
    elif isinstance(a, list) and isinstance(b, list) and len(a) == len(b):
        pairs = {f"{path}[{index}]": pair for index, pair in enumerate(zip(a, b, strict=True))}
    else:
        return [{"key": path, "a": _brief(a), "b": _brief(b)}] if a != b else []
    return [change for key, pair in pairs.items() for change in _changes(*pair, key)]


def _brief(value: Any) -> str:
    text = "none" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 40 else f"{text[:37]}..."


def _layers(report: Report) -> dict[str, dict[str, Any]]:
    """In microseconds, since the clocks may differ."""
    return {
        layer["name"]: {"op": layer["op"]}
        | {key.replace("cycles", "us"): 1e6 * row[key] / report["clock_hz"] for key in _TIMES}
        | {key: row[key] for key in ("cores", "tiles", "offchip_bits", "energy_pj")}
        for layer, row in zip(report["layers"], report["solutions"][0]["layers"], strict=True)
    }


def _notes(reports: tuple[Report, Report], unpaired: int) -> list[str]:
    a, b = reports
    notes = [f"{unpaired:,} layer(s) are in only one of the two."] * bool(unpaired)
    notes += [f"They do unequal work: {a['macs']:,} MACs against {b['macs']:,}."] * (a["macs"] != b["macs"])
    notes += differences(a, b)
    left_out = "is incomplete: it leaves out the time and energy of what runs on the host."
    return notes + [f"{name} {left_out}" for name, report in zip("AB", reports, strict=True) if not report["complete"]]
