"""`compare`: two saved results side by side, layer by layer."""

import json
import os
from pathlib import Path
from typing import Any

from stream_sim.analyzing import PathLike, analyze
from stream_sim.files import atomic_files, check_folder

FORMAT = 1
FILES = ("compare.json", "compare.html")
_TOTALS = ("latency_cycles", "latency_ms", "energy_pj", "peak_memory_bits", "offchip_read_bits", "offchip_write_bits")
_TIMES = ("critical", "compute", "io")


def compare(a: Any, b: Any, *, out: PathLike | None = None) -> dict[str, Any]:
    """Solution 0 of each. A result is an SCME, a hall of fame, or the path of a pickle, a folder or a `report.json`.

    Layers are paired by name. With `out`, it writes `compare.json` and `compare.html` into that folder.
    """
    from stream_sim.report.page import render_page

    if out is not None:
        check_folder(Path(out))
    reports = analyze(a), analyze(b)
    sides = [_layers(report) for report in reports]
    names = list(sides[0] | sides[1])
    document = {
        "format": FORMAT,
        **{key: _totals(source, report) for key, source, report in zip("ab", (a, b), reports, strict=True)},
        "changes": _changes(*(report["chip"]["file"] for report in reports)),
        "layers": [{"name": name, "a": sides[0].get(name), "b": sides[1].get(name)} for name in names],
        "notes": _notes(reports, sum(name not in sides[0] or name not in sides[1] for name in names)),
    }
    if out is not None:
        with atomic_files(Path(out)) as scratch:
            for name, text in zip(
                FILES, (json.dumps(document, indent=1), render_page(document, "compare")), strict=True
            ):
                (scratch / name).write_text(text, encoding="utf-8")
    return document


def _totals(source: Any, report: dict[str, Any]) -> dict[str, Any]:
    solution = report["solutions"][0]
    return {
        "source": os.fspath(source) if isinstance(source, str | os.PathLike) else None,
        **{key: report[key] for key in ("workload", "hardware", "batch", "complete")},
        **{key: solution["figures"][key] for key in _TOTALS},
        "least_energy_pj": min(point["energy_pj"] for point in report["front"]),
        "lower_bound_cycles": report["lower_bound"]["latency_cycles"],
        "verdict": solution["verdict"]["sentences"][0],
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


def _layers(report: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """In microseconds, since the clocks may differ."""
    return {
        layer["name"]: {"op": layer["op"]}
        | {f"{key}_us": 1e6 * row[f"{key}_cycles"] / report["clock_hz"] for key in _TIMES}
        | {key: row[key] for key in ("cores", "tiles", "offchip_bits", "energy_pj")}
        for layer, row in zip(report["layers"], report["solutions"][0]["layers"], strict=True)
    }


def _notes(reports: tuple[dict[str, Any], dict[str, Any]], unpaired: int) -> list[str]:
    a, b = reports
    notes = [f"{unpaired:,} layer(s) are in only one of the two."] * bool(unpaired)
    notes += [f"They do unequal work: {a['macs']:,} MACs against {b['macs']:,}."] * (a["macs"] != b["macs"])
    left_out = "is incomplete: it leaves out the time and energy of what runs on the host."
    return notes + [f"{name} {left_out}" for name, report in zip("AB", reports, strict=True) if not report["complete"]]
