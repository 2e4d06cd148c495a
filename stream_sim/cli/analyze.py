"""stream-sim analyze"""

from pathlib import Path
from typing import Annotated, Any

import typer

from stream_sim.cli import flags
from stream_sim.cli.assumptions import print_assumptions, unused_in
from stream_sim.cli.flags import valued
from stream_sim.cli.terminal import print_files, say, warn
from stream_sim.studies import analyze as analyzing
from stream_sim.support.errors import InputError, errors_of
from stream_sim.support.files import default_folder
from stream_sim.support.units import duration_cycles

_SOURCES = "A run's folder, its pickle or its report.json. With --hardware, one or more workloads."
_WHAT_IF = "Double each resource in turn, and rank the gains."
_GROUP = "Sum the layers with it in their names. May be repeated."
_EVALUATIONS = f"Plans to simulate; with a result, for each what-if.  [default: {analyzing.QUICK_EVALUATIONS}; 100]"


@flags.with_options(flags.SEED, flags.PLANS, flags.HOST, flags.READING)
def analyze(
    sources: Annotated[list[str], typer.Argument(metavar="RESULT|WORKLOAD...", help=_SOURCES)],
    hardware: Annotated[str | None, flags.HARDWARE] = None,
    solution: flags.Solution = None,
    out: Annotated[Path | None, valued("DIR", "[default: beside the result, or in outputs/]")] = None,
    idle_threshold: Annotated[str | None, valued("TIME", "List longer gaps.  [default: about 1% of a run]")] = None,
    measured: Annotated[Path | None, valued("FILE", "A CSV of layer times, or an ONNX Runtime profile.")] = None,
    what_if: Annotated[bool, typer.Option("--what-if", help=_WHAT_IF)] = False,
    target_fps: Annotated[float | None, valued("N", "Show the off-chip bandwidth that it needs.")] = None,
    group: Annotated[list[str] | None, valued("KEYWORD", _GROUP)] = None,
    mapping: flags.Mapping = None,
    evaluations: Annotated[int | None, typer.Option(help=_EVALUATIONS)] = None,
    **options: Any,
) -> None:
    """Explain a saved result, or a workload after a quick search: what bounds it, and what would help."""
    from stream_sim.report.text import answers

    options |= {key: value for key, value in (("mapping", mapping), ("evaluations", evaluations)) if value is not None}
    if hardware is not None or what_if:
        options["progress"] = True
    if hardware is not None:
        source: Any = sources
        folder = out or default_folder(sources, hardware, "-report")
    elif len(sources) > 1:
        raise InputError(f"{sources[1]}: analyze takes one result. If these are workloads, give --hardware too.")
    else:
        source = analyzing.result_file(Path(sources[0]))
        folder = out or _beside(source)
    report = analyzing.analyze(
        source,
        hardware,
        solution=solution,
        out=folder,
        idle_threshold_us=None if idle_threshold is None else _microseconds(idle_threshold),
        measured=measured,
        what_if=what_if,
        target_fps=target_fps,
        groups=group or (),
        **options,
    )

    if not report["complete"]:
        left_out = ", ".join(report["host_ops"])
        warn(f"Warning: the result is incomplete. It leaves out the time and energy of: {left_out}")
    first = report["solutions"][0]
    which = f"solution {first['index']}, of {report['search']['evaluations']:,} plan(s)"
    say(f"{report['workload']} on {report['hardware']}: {which}")
    for line in (*first["verdict"]["sentences"], *answers.lines(report, target_fps, group or ())):
        say(line)
    print_assumptions(report["assumptions"], folder / "report.log", unused_in(report))
    print_files("The report is in:", folder, ("report.html", "report.json", "report.log"))


def _beside(result: Path) -> Path:
    """A folder with other results keeps the report of its own run."""
    is_of_a_run = result.name in ("hall_of_fame.pickle", "report.json")
    return result.parent if is_of_a_run else result.with_name(f"{result.stem}-report")


def _microseconds(text: str) -> float:
    if not text.strip().endswith("s") or "cycle" in text.lower():
        raise InputError(f'--idle-threshold: "{text}" has no unit of time. Write one such as "20 us".')
    with errors_of("--idle-threshold"):
        return duration_cycles(text, clock_hz=1e6)
