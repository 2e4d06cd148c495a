"""The report's three files."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from stream_sim.evaluation.accounting.idleness import CAUSES
from stream_sim.report.analysis import FORMAT
from stream_sim.report.older import add_missing_keys
from stream_sim.report.page import render_page
from stream_sim.report.page.content import content_of
from stream_sim.report.records import Report, SolutionDetail
from stream_sim.report.text import render_text
from stream_sim.support.errors import InputError

_CURE = "Give the report.json that `run` wrote, or its hall_of_fame.pickle."


def report_texts(
    report: Report, result: str | None = None, target_fps: float | None = None, groups: Sequence[str] = ()
) -> dict[str, str]:
    """By the name of the file. `result` is where the front is saved: "." if beside them."""
    return {
        "report.json": json.dumps(report, separators=(",", ":"), allow_nan=False),
        "report.log": render_text(report, target_fps, groups),
        "report.html": render_page(report, result=result, target_fps=target_fps, groups=groups),
    }


def read_report(path: Path) -> Report:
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
        json.dumps(report, allow_nan=False)
        _validator().validate_python(report, strict=True)  # its copy would turn whole numbers into floats
        checked: Report = report
        render_text(checked)  # these two follow the indices, and read `fixed_point`
        content_of(checked)
        is_sound = version == FORMAT and _has_its_mappings(checked)
        if is_sound and all(_is_consistent(checked, solution) for solution in checked["solutions"]):
            return checked
        fault = ""
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        fault = f": it lacks the key {first['loc'][-1]!r}" if first["type"] == "missing" else f": see {place!r}"
    except KeyError as error:
        fault = f": it lacks the key {error}"
    except Exception:  # damaged data can fail in any way
        fault = ""
    raise InputError(f"{path}: this is no report, or a damaged one{fault}. {_CURE}")


@cache
def _validator() -> TypeAdapter[Report]:
    return TypeAdapter(Report)


def keep_findings(report: Report, folder: Path, is_its_own: bool) -> None:
    """Adds what an earlier `analyze` of this very result found, which its pickle does not hold, unless found anew.

    A folder that is not the result's own may be of another chip with the same figures.
    """
    try:
        earlier = read_report(folder / "report.json")
    except InputError:
        return

    def identity(of: Report) -> object:
        front = [[point["latency_cycles"], point["energy_pj"], point["peak_memory_bits"]] for point in of["front"]]
        inputs = [] if is_its_own else [of["chip"], of["layers"], of["lower_bound"]]
        return json.loads(json.dumps([of["workload"], of["hardware"], of["search"], front, inputs]))

    if identity(earlier) == identity(report):
        report["what_if"] = earlier["what_if"] if report["what_if"] is None else report["what_if"]
        report["measured"] = report["measured"] or earlier["measured"]
        report["fixed_point"] = report["fixed_point"] or earlier["fixed_point"]


def fixed_point_beside(result: Path, report: Report) -> dict[str, Any] | None:
    """What `quantize` measured of this very result, which its pickle does not hold."""
    try:
        fixed: dict[str, Any] = json.loads(result.with_name("quantization.json").read_bytes())
        is_its_own = all(fixed[key] == report["front"][0][key] for key in ("latency_cycles", "energy_pj"))
        return fixed if is_its_own and fixed["assumptions"] == report["assumptions"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _has_its_mappings(report: Report) -> bool:
    if not (mappings := report["mappings"]):
        return True
    files, lines = mappings["solutions"], range(len(mappings["lines"]))
    return len(files) == len(report["front"]) and all(line in lines for file in files for line in file)


def _is_consistent(report: Report, solution: SolutionDetail) -> bool:
    """Whether its parts add up, and the indices that only the page follows lead somewhere."""
    path, latency, chip = solution["critical_path"], solution["figures"]["latency_cycles"], report["chip"]
    lanes, layers = solution["timeline"]["lanes"], range(len(report["layers"]))
    span = solution["figures"]["span_cycles"]
    return (
        (sum(path["cycles"].values()) == latency or bool(solution["frames"]))  # another phase may have the longest
        and len(solution["power"]["edges"]) == len(solution["power"]["power_mw"]) + 1
        and all(core["busy_cycles"] + sum(core["idle_cycles"].values()) == span for core in solution["cores"])
        and _are_columns(path["segments"], layer=layers, lane=range(len(lanes)))
        and all(_are_columns(lane["bars"], layer=layers) for lane in lanes)
        and all(x["nest"] in range(len(report["loop_nests"])) for row in solution["layers"] for x in row["partitions"])
        and all(_are_columns(memory["steps"]) for memory in solution["memory"])
        and all(entry["layer"] in layers for entry in solution["timeline"]["legend"])
        and _are_reasons_consistent(report, solution)
        and all(node in range(len(chip["nodes"])) for link in chip["links"] for node in link["nodes"])
    )


def _are_reasons_consistent(report: Report, solution: SolutionDetail) -> bool:
    idle, moved, layers, cores = solution["idle"], solution["transfers"], len(report["layers"]), len(solution["cores"])
    tensors, memories = range(len(solution["tensors"]["name"])), range(len(solution["memory_names"]))
    tiles, transfers = range(-1, len(idle["tiles"]["end"])), range(-1, len(moved["bits"]))
    gaps, lanes = {**idle["gaps"], **idle["cycles"]}, solution["timeline"]["lanes"]
    return (
        _are_columns(gaps, core=range(cores), layer=range(-1, layers), tile=tiles, transfer=transfers)
        and {*idle["gaps"]["cause"], *idle["cycles"]} <= set(CAUSES)
        and _are_columns(idle["tiles"], layer=range(layers), core=range(-1, cores))
        and _are_columns(solution["tensors"])
        and _are_columns(moved, tensor=tensors, source=memories)
        and all(memory in memories for targets in moved["targets"] for memory in targets)
        and all(transfer in transfers for lane in lanes for transfer in lane["bars"].get("transfer", ()))
        and all(_are_columns(use["contents"], tensor=tensors) for use in solution["memory"] if use["contents"])
    )


def _are_columns(columns: Mapping[str, Any], **indices: range) -> bool:
    are_even = len({len(column) for column in columns.values()}) == 1
    return are_even and all(index in valid for key, valid in indices.items() for index in set(columns[key]))
