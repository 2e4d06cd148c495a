"""`analyze`: the report of a saved result, or of a quick search."""

import math
import os
from collections.abc import Sequence
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stream_sim.api import explore
from stream_sim.support.errors import InputError, check_flag
from stream_sim.support.files import atomic_files, check_outputs
from stream_sim.support.interrupts import interrupt_guard
from stream_sim.support.result_files import PICKLE, REPORT

if TYPE_CHECKING:
    from stream_sim.evaluation.scme import StreamCostModelEvaluation
    from stream_sim.report.records import Report

QUICK_EVALUATIONS = 300
_EFFORTS = {"evaluations", "patience", "time_limit", "nb_ga_generations"}
PathLike = str | os.PathLike[str]
Front = list["StreamCostModelEvaluation"]


def analyze(
    source: Any,
    hardware: Any = None,
    *,
    solution: int | None = None,
    out: PathLike | None = None,
    idle_threshold_us: float | None = None,
    measured: PathLike | None = None,
    what_if: bool = False,
    target_fps: float | None = None,
    groups: Sequence[str] = (),
    **options: Any,
) -> "Report":
    """The content of `report.json`. With `out`, it writes the report's three files into that folder.

    `source` is an SCME, a hall of fame, or the path of a pickle, a run's folder or a `report.json`. With `hardware`
    it is a workload, and `options` are those of `explore`. Its front is saved in `out` too. `target_fps` and `groups`
    add tables to `report.log`, and fill the page's fields. The report is of `solution`, which comes first in it.
    """
    from stream_sim.report.measured import compare
    from stream_sim.report.measurements import read_measurements

    groups = [groups] if isinstance(groups, str) else list(groups)
    check_flag("what_if", what_if)
    _check_options(out, idle_threshold_us, target_fps, groups)
    if hardware is None:
        _check_no_search(options, what_if)
    else:
        _check_search(solution, out)
    if measured is not None:
        read_measurements(Path(measured), clock_hz=1.0)  # a fault in it should not wait for a search

    with interrupt_guard() as guard:
        if hardware is not None:
            source = _search(source, hardware, options)
        elif isinstance(source, str | os.PathLike):
            source = result_file(Path(source))
        if _is_report(source):
            _refuse_for_report(source, what_if, idle_threshold_us)
            front, report = Front(), _stored_report(source, solution)
        else:
            front = _front(source)
            report = _report_of(front, source, solution, idle_threshold_us)
        if measured is not None:  # before the what-if, which a file that matches no layer would waste
            report["measured"] = compare(report, read_measurements(Path(measured), report["clock_hz"]))
        if what_if:
            from stream_sim.studies.optimize.what_if import what_if as gains_of

            guard.release()  # a Ctrl-C that ended the quick search is spent
            evaluations = options.get("evaluations") if hardware is None else None
            report["what_if"] = gains_of(front, evaluations, options.get("progress"), options.get("jobs"))
            _quote_what_if(report)
        if out is not None:
            _write(Path(out), report, source, [] if hardware is None else front, target_fps, groups)
    return report


def saved_at(source: object, out: Path) -> str | None:
    """The path from a page's folder to its saved front. A page may be sent on, so it holds no absolute one."""
    if not isinstance(source, Path):
        return None
    result = (source.parent if source.name == PICKLE else source).resolve()
    try:
        return Path(os.path.relpath(result, out.resolve())).as_posix()
    except ValueError:  # on another of Windows' drives
        return None


def _report_of(front: Front, source: object, solution: int | None, idle_threshold_us: float | None) -> "Report":
    from stream_sim.evaluation.saved import checked_solution
    from stream_sim.report import analysis
    from stream_sim.report.stored import fixed_point_beside

    label = source if isinstance(source, Path) else "analyze"
    first = 0 if solution is None else checked_solution(solution, len(front), label)
    report = analysis.analyze(front, None if idle_threshold_us is None else float(idle_threshold_us), first)
    if isinstance(source, Path):
        report["fixed_point"] = fixed_point_beside(source, report)
    return report


def _stored_report(source: Path, solution: int | None) -> "Report":
    from stream_sim.evaluation.saved import checked_solution
    from stream_sim.report.stored import read_report

    report = read_report(source)
    if solution is not None:
        solution = checked_solution(solution, len(report["front"]), source)
        if solution not in (held := sorted(each["index"] for each in report["solutions"])):
            raise InputError(
                f"{source}: this report has the details of solution {', '.join(map(str, held))} only. "
                f"For solution {solution}, give the run's pickle."
            )
        report["solutions"].sort(key=lambda each: (each["index"] != solution, each["index"]))
    _estimate_anew(report)
    return report


def _estimate_anew(report: "Report") -> None:
    """Measurements that were stored may be beside another solution."""
    from stream_sim.report.measured import with_estimates

    if report["measured"]:
        report["measured"] = with_estimates(report, report["measured"])


def _quote_what_if(report: "Report") -> None:
    from stream_sim.report.verdict import verdict_of

    for each in report["solutions"] if report["what_if"] else ():
        each["verdict"] = verdict_of(report, each)


def _write(
    folder: Path, report: "Report", source: object, searched: Front, target_fps: float | None, groups: list[str]
) -> None:
    """The report takes over the findings of the one that it replaces."""
    from stream_sim.evaluation.saved import save_scme
    from stream_sim.report.stored import front_beside, keep_findings, report_texts

    is_of_a_run = isinstance(source, Path) and source.name == PICKLE and source.parent.resolve() == folder.resolve()
    keep_findings(report, folder, is_of_a_run)
    _estimate_anew(report)
    _quote_what_if(report)
    # The page's commands need the front of a quick search, but it must not take the place of a run's.
    is_saved = bool(searched) and not (folder / "summary.json").exists()
    if isinstance(source, Path) and _is_report(source):
        source = front_beside(source, report)
    texts = report_texts(report, "." if is_saved else saved_at(source, folder), target_fps, groups)
    with atomic_files(folder) as scratch:
        for name, text in texts.items():
            (scratch / name).write_text(text, encoding="utf-8")
        if is_saved:
            save_scme(searched, scratch / PICKLE)


def _refuse_for_report(source: Path, what_if: bool, idle_threshold_us: float | None) -> None:
    for option, is_given in (("what-if", what_if), ("another idle threshold", idle_threshold_us is not None)):
        if is_given:
            raise InputError(f"{source}: {option} needs the schedules, which a report lacks. Give the run's pickle.")


def result_file(path: Path) -> Path:
    """Of a folder, its pickle, or else its report."""
    from stream_sim.evaluation.saved import is_saved_result

    if path.is_dir():
        for file in (path / PICKLE, path / "report.json"):
            if file.exists():
                return file
        raise InputError(
            f"{path}: there is no hall_of_fame.pickle or report.json here. Give a folder that `run` wrote."
        )
    if not (is_saved_result(path) or _is_report(path)):
        problem = "this is no run's folder, .pickle or report.json" if path.exists() else "no such file or folder"
        raise InputError(f"{path}: {problem}. Give a result. To analyze a workload, give the hardware too.")
    return path


def _is_report(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".json"


def _check_options(out: PathLike | None, threshold_us: Any, target_fps: Any, groups: list[str]) -> None:
    if threshold_us is not None and not (isinstance(threshold_us, Real) and 0 <= float(threshold_us) < math.inf):
        raise InputError(f"idle threshold: {threshold_us!r} is not a time. Give microseconds, 0 or more.")
    if target_fps is not None and not (isinstance(target_fps, Real) and 0 < float(target_fps) < math.inf):
        raise InputError(f"target fps: {target_fps!r} is not a frame rate. Give a number above 0.")
    if not all(isinstance(keyword, str) and keyword for keyword in groups):
        raise InputError("group: a keyword is empty, or not text. Give a part of the layers' names.")
    if out is not None:
        check_outputs(Path(out), REPORT)
    elif target_fps is not None or groups:
        raise InputError(
            "target_fps and groups add tables to report.log, which is written only with out. Give out too."
        )


def _check_no_search(options: dict[str, Any], what_if: bool) -> None:
    if unused := [name for name in options if not (what_if and name in ("jobs", "evaluations", "progress"))]:
        raise InputError(f"{unused[0]}: this option is for a search. Leave it out, or give a workload and hardware.")


def _check_search(solution: int | None, out: PathLike | None) -> None:
    if solution is not None:
        raise InputError("solution: it picks from a saved result. Leave it out, or analyze the folder of a run.")
    if out is not None:
        check_outputs(Path(out), [PICKLE])


def _search(workload: Any, hardware: Any, options: dict[str, Any]) -> Front:
    from stream_sim.evaluation.saved import is_saved_result
    from stream_sim.evaluation.scme import StreamCostModelEvaluation

    for each in workload if isinstance(workload, list | tuple) else [workload]:
        if is_saved_result(each) or _is_report(each) or isinstance(each, StreamCostModelEvaluation):
            raise InputError(f"{each}: a result has its own hardware. Leave the hardware out, or give a workload.")
    effort: dict[str, Any] = {} if _EFFORTS & set(options) else {"evaluations": QUICK_EVALUATIONS}
    return explore(workload, hardware, **effort | options)


def _front(source: Any) -> Front:
    from stream_sim.evaluation.saved import front_of

    label = str(source) if isinstance(source, Path) else "analyze, without hardware"
    front = front_of(source, label)
    if len({(each.accelerator, tuple(each.workload.tensors.values())) for each in front}) > 1:
        raise InputError(f"{label}: these results are for different workloads or chips. Give those of one search.")
    return front
