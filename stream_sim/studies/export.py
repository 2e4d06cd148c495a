"""`export`: the files of any one solution of a front."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from stream_sim.studies.analyze import PathLike, analyze, saved_at
from stream_sim.support.errors import InputError, check_flag
from stream_sim.support.files import check_outputs
from stream_sim.support.result_files import PICKLE, files_of_solution

if TYPE_CHECKING:
    from stream_sim.report.records import Report


def export(
    result: Any, out: PathLike, *, solution: int = 0, plots: bool = True, width_inches: float | None = None
) -> "Report":
    """Writes a solution's `mapping.yaml`, `schedule.json`, report and pictures into `out`, and returns that report.

    `result` is an SCME, a hall of fame, or the path of a pickle or of a run's folder. `width_inches` is that of
    `timeline.png` and `memory.png`.
    """
    from stream_sim.evaluation.saved import checked_solution, front_of
    from stream_sim.report.outputs import command_beside, write_solution
    from stream_sim.report.stored import report_texts
    from stream_sim.visualization.arguments import WIDTH_INCHES, check_width

    check_flag("plots", plots)
    if width_inches is not None and not plots:
        raise InputError("--width is that of the pictures, which --no-plots leaves out. Drop one of them.")
    check_width(width_inches := WIDTH_INCHES if width_inches is None else width_inches)
    folder, file = _checked_folder(out, plots), _pickle(Path(result)) if isinstance(result, str | os.PathLike) else None
    front = front_of(file or result, "export")
    index = checked_solution(solution, len(front), result if file else "export")
    report = analyze(front, solution=index)
    command = command_beside(file, front[0]) if file else None
    write_solution(folder, front[index], command, report_texts(report, saved_at(file, folder)), plots, width_inches)
    return report


def _checked_folder(out: Any, plots: bool) -> Path:
    if not isinstance(out, str | os.PathLike):
        raise InputError(f"out: {out!r:.60} is not a folder's name. Give one, and the solution as a keyword.")
    if Path(out, PICKLE).exists():
        raise InputError(f"{out}: this folder holds a run, whose files are those of solution 0. Choose another --out.")
    check_outputs(Path(out), files_of_solution(plots))
    return Path(out)


def _pickle(path: Path) -> Path:
    from stream_sim.evaluation.saved import is_saved_result

    if not is_saved_result(path):
        problem = "this holds no front with its schedules" if path.exists() else "no such file or folder"
        raise InputError(f"{path}: {problem}. Give a folder that `run` wrote, or a pickle.")
    return path / PICKLE if path.is_dir() else path
