"""The report's three files."""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from stream_sim.evaluation.saved import front_of
from stream_sim.report.analysis import FORMAT
from stream_sim.report.consistency import is_consistent
from stream_sim.report.older import add_missing_keys
from stream_sim.report.page import render_page
from stream_sim.report.page.content import content_of
from stream_sim.report.records import Report
from stream_sim.report.text import render_text
from stream_sim.support.errors import InputError
from stream_sim.support.result_files import PICKLE

_CURE = "Give the report.json that `run` wrote, or its hall_of_fame.pickle."


def report_texts(
    report: Report, result: str | None = None, target_fps: float | None = None, groups: Sequence[str] = ()
) -> dict[str, str]:
    """By the name of the file. `result` is the path from their folder to the saved front."""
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
        if version == FORMAT and is_consistent(checked):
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


def front_beside(file: Path, report: Report) -> Path | None:
    """The pickle beside a report.json, if it holds the same front."""
    try:
        front = front_of(saved := file.with_name(PICKLE), "")
    except InputError:
        return None
    theirs = [(x.workload.name, x.accelerator.name, x.latency, x.energy) for x in front]
    ours = [(report["workload"], report["hardware"], x["latency_cycles"], x["energy_pj"]) for x in report["front"]]
    return saved if theirs == ours else None


def fixed_point_beside(result: Path, report: Report) -> dict[str, Any] | None:
    """What `quantize` measured of this very result, which its pickle does not hold."""
    try:
        fixed: dict[str, Any] = json.loads(result.with_name("quantization.json").read_bytes())
        is_its_own = all(fixed[key] == report["front"][0][key] for key in ("latency_cycles", "energy_pj"))
        return fixed if is_its_own and fixed["assumptions"] == report["assumptions"] else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
