"""The folder that a run writes. The front is saved first, as the rest is larger and can be made again from it."""

import json
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

from stream_sim.evaluation.saved import figures_line, save_scme
from stream_sim.evaluation.schedule_file import write_schedule
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.formats.mapping.writer import mapping_text
from stream_sim.model.workload.unknown import op_names
from stream_sim.report.records import Report
from stream_sim.report.stored import report_texts
from stream_sim.report.summary import summary_of
from stream_sim.support.errors import InputError
from stream_sim.support.files import atomic_files
from stream_sim.support.result_files import (
    MAPPING,
    PICKLE,
    REPORT,
    SCHEDULE,
    files_of_run,
    files_of_solution,
    is_ours,
    sealed,
)
from stream_sim.support.version import __version__
from stream_sim.visualization.arguments import WIDTH_INCHES

AGAIN = "To get them again, give this file as --mapping, with another --out, to:\n"

Writer = Callable[[Path], object]


class SavedFront:
    """Making one saves the front, and `further` files, in place of all of an earlier result and the `stale` ones.

    So whatever fails later, the folder holds whole files of one result.
    """

    def __init__(
        self,
        folder: Path,
        front: list[StreamCostModelEvaluation],
        command: str | None,
        further: Mapping[str, Writer] | None = None,
        stale: Iterable[str] = (),
    ) -> None:
        self._folder, self._best = folder, front[0]
        writers: dict[str, Writer] = {
            PICKLE: partial(save_scme, front),
            "summary.json": text_writer(json.dumps(summary_of(front), indent=1)),
            MAPPING: _mapping_writer(self._best, command),
            **(further or {}),
        }
        with atomic_files(folder, stale=[*files_of_run(plots=True), *stale]) as scratch:
            for name, write in writers.items():
                write(scratch / name)
        self._identity = self._identity_now()

    def add(self, writers: Mapping[str, Writer]) -> None:
        """All of these files, or none."""
        try:
            with atomic_files(self._folder) as scratch:
                for name, write in writers.items():
                    write(scratch / name)
                if self._identity_now() != self._identity:
                    raise InputError(
                        f"{self._folder}: another command has replaced this result meanwhile. Give each its own --out."
                    )
        except InputError as error:
            if not isinstance(error.__cause__, OSError):
                raise
            raise InputError(f"{error} {kept_note(self._folder)}") from error
        except MemoryError:
            raise InputError(
                f"{self._folder}: there is too little memory to write {', '.join(writers)}. {kept_note(self._folder)}"
            ) from None

    def add_details(self, report: Callable[[], Report], plots: bool) -> None:
        """The rest of `files_of_run`."""
        for writers in _details(self._best, cache(lambda: report_texts(report(), ".")), plots):
            self.add(writers)

    def _identity_now(self) -> tuple[int, int]:
        status = (self._folder / PICKLE).stat()
        return status.st_ino, status.st_mtime_ns


def write_solution(
    folder: Path,
    scme: StreamCostModelEvaluation,
    command: str | None,
    texts: Mapping[str, str],
    plots: bool,
    width_inches: float,
) -> None:
    """`files_of_solution`: all of them, or none. `texts` are the report's."""
    with atomic_files(folder, stale=files_of_solution(plots=True)) as scratch:
        for writers in ({MAPPING: _mapping_writer(scme, command)}, *_details(scme, lambda: texts, plots, width_inches)):
            for name, write in writers.items():
                write(scratch / name)


def _mapping_writer(scme: StreamCostModelEvaluation, command: str | None) -> Writer:
    again = f" {AGAIN}{command}" if command else ""
    if scme.version != __version__:
        again = f" They are of stream-sim {scme.version}, and {__version__} may give others.\n{command or ''}"
    return text_writer(sealed(mapping_text(scme.mapping, figures_line(scme) + again)))


def command_beside(result: Path, best: StreamCostModelEvaluation) -> str | None:
    """The `run` that read a pickle's inputs, which only the heading of solution 0's mapping tells."""
    file = result.with_name(MAPPING)
    if not is_ours(file):
        return None
    heading = rf"# {re.escape(figures_line(best))} .*\n# (stream-sim run .*)\n"
    found = re.match(heading, file.read_text(encoding="utf-8", errors="replace"))
    return found[1] if found else None


def _details(
    scme: StreamCostModelEvaluation,
    texts: Callable[[], Mapping[str, str]],
    plots: bool,
    width_inches: float = WIDTH_INCHES,
) -> Iterator[dict[str, Writer]]:
    """Groups of files, the most needed first."""
    yield {SCHEDULE: partial(write_schedule, scme.full_schedule or scme.schedule)}
    yield {name: lambda path: path.write_text(texts()[path.name], encoding="utf-8") for name in REPORT}
    if plots:
        yield _pictures(scme, width_inches)


def kept_note(folder: Path) -> str:
    return f"The front is saved in {folder / PICKLE}, which analyze and run --resume take."


def text_writer(text: str) -> Writer:
    return lambda path: path.write_text(text, encoding="utf-8")


def _pictures(scme: StreamCostModelEvaluation, width_inches: float) -> dict[str, Writer]:
    from stream_sim.visualization.memory_usage import plot_memory_usage
    from stream_sim.visualization.perfetto import write_trace
    from stream_sim.visualization.schedule import plot_timeline_brokenaxes, visualize_timeline_plotly

    return {  # dependencies would crowd a whole network's timeline
        "timeline.html": lambda path: visualize_timeline_plotly(scme, draw_dependencies=False, fig_path=path),
        "timeline.png": lambda path: plot_timeline_brokenaxes(scme, False, fig_path=path, width_inches=width_inches),
        "memory.png": lambda path: plot_memory_usage(scme, fig_path=path, width_inches=width_inches),
        "timeline.pftrace": partial(write_trace, scme),
    }


def run_command(workloads: list[str], hardware: str, options: Mapping[str, Any]) -> str:
    """The command to which a written mapping gives its result again. `options` are keywords of `explore`."""
    words = ["stream-sim", "run", *(Path(name).name for name in workloads), "--hardware", Path(hardware).name]
    words += [f"--batch={n}" for n in [options.get("batch", 1)] if n > 1]
    words += [f"--{kind}-bits={n}" for kind in ("activation", "weight", "kv") if (n := options.get(f"{kind}_bits"))]
    words += [f"--expert-skew={skew}" for skew in [options.get("expert_skew")] if skew]
    words += [f"--dim={name}={int(size)}" for name, size in (options.get("dims") or {}).items()]
    shapes = options.get("input_shapes") or {}
    words += [f"--input-shape={name}={','.join(map(str, shape))}" for name, shape in shapes.items()]
    words += [f"--free-op={name}" for name in op_names(options.get("free_ops") or ())]
    return shlex.join(words)
