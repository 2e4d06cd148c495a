"""The report's three files."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stream_sim.report.analysis import FORMAT
from stream_sim.report.comparison import comparison_of
from stream_sim.report.older import add_missing_keys
from stream_sim.report.page import render_page
from stream_sim.report.text import render_text
from stream_sim.support.errors import InputError
from stream_sim.support.files import atomic_files

_CURE = "Give the report.json that `run` wrote, or its hall_of_fame.pickle."


def report_texts(report: dict[str, Any], target_fps: float | None = None, groups: Sequence[str] = ()) -> dict[str, str]:
    """By the name of the file."""
    return {
        "report.json": json.dumps(report, separators=(",", ":"), allow_nan=False),
        "report.log": render_text(report, target_fps, groups),
        "report.html": render_page(report),
    }


def write_report(folder: Path, report: dict[str, Any], target_fps: float | None, groups: Sequence[str]) -> None:
    texts = report_texts(report, target_fps, groups)
    with atomic_files(folder) as scratch:
        for file, text in texts.items():
            (scratch / file).write_text(text, encoding="utf-8")


def read_report(path: Path) -> dict[str, Any]:
    try:
        report = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). {_CURE}") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path}: this file is cut short, damaged, or not JSON. {_CURE}") from None
    version = report.get("format") if isinstance(report, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{path}: this report has format {version}, from a newer stream-sim. Upgrade to open it.")
    try:
        add_missing_keys(report)
        render_text(report)  # these read nearly every key
        comparison_of(report, report)
        json.dumps(report, allow_nan=False)
        is_whole = version == FORMAT and all(_is_whole(report, solution) for solution in report["solutions"])
    except KeyError as error:
        raise InputError(f"{path}: this is no report, or a damaged one: it lacks the key {error}. {_CURE}") from None
    except Exception:  # damaged data can fail in any way
        is_whole = False
    if not is_whole:
        raise InputError(f"{path}: this is no report, or a damaged one. {_CURE}")
    return report


def findings_in(folder: Path, report: dict[str, Any], is_its_own: bool) -> dict[str, Any]:
    """What an earlier `analyze` of this very result found, which its pickle does not hold.

    A folder that is not the result's own may be of another chip with the same figures.
    """
    try:
        earlier = read_report(folder / "report.json")
    except InputError:
        return {}

    def identity(of: dict[str, Any]) -> str:
        front = [[point[key] for key in ("latency_cycles", "energy_pj", "peak_memory_bits")] for point in of["front"]]
        inputs = [] if is_its_own else [of[key] for key in ("chip", "layers", "lower_bound")]
        return json.dumps([of["workload"], of["hardware"], of["search"], front, inputs])

    is_same = identity(earlier) == identity(report)
    return {key: earlier[key] for key in ("what_if", "measured", "fixed_point") if is_same and earlier[key] is not None}


def fixed_point_beside(result: Path, report: dict[str, Any]) -> dict[str, Any] | None:
    """What `quantize` measured of this very result, which its pickle does not hold."""
    try:
        fixed: dict[str, Any] = json.loads(result.with_name("quantization.json").read_bytes())
        is_its_own = all(fixed[key] == report["front"][0][key] for key in ("latency_cycles", "energy_pj"))
        return fixed if is_its_own and fixed["assumptions"] == report["assumptions"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _is_whole(report: dict[str, Any], solution: dict[str, Any]) -> bool:
    """Whether its parts add up, and what only the page reads is there."""
    path, latency = solution["critical_path"], solution["figures"]["latency_cycles"]
    lanes, layers = solution["timeline"]["lanes"], range(len(report["layers"]))
    return (
        sum(path["cycles"].values()) == latency
        and all(map(_has_figures, (solution["figures"], *solution["layers"], *report["front"], report["lower_bound"])))
        and all(core["busy_cycles"] + sum(core["idle_cycles"].values()) == latency for core in solution["cores"])
        and _are_columns(path["segments"], ("start", "end"), layer=layers, lane=range(len(lanes)))
        and all(_are_columns(lane["bars"], ("start", "end"), layer=layers) for lane in lanes)
        and all(_are_columns(memory["steps"], ("cycle", "total_bits", "weight_bits")) for memory in solution["memory"])
        and all(
            node in range(len(report["chip"]["nodes"])) for link in report["chip"]["links"] for node in link["nodes"]
        )
    )


def _has_figures(row: dict[str, Any]) -> bool:
    return all(type(row[key]) in (int, float) for key in row if key.endswith(("_cycles", "_bits", "_pj", "_ms")))


def _are_columns(columns: dict[str, list[Any]], numbers: tuple[str, ...], **indices: range) -> bool:
    return (
        len({len(column) for column in columns.values()}) == 1
        and all(set(map(type, columns[key])) <= {int} for key in (*numbers, *indices))
        and all(index in valid for key, valid in indices.items() for index in set(columns[key]))
    )
