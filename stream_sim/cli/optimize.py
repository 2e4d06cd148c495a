"""stream-sim optimize"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stream_sim.cli import flags
from stream_sim.cli.assumptions import print_assumptions, unused_by
from stream_sim.cli.flags import valued
from stream_sim.cli.terminal import print_files, print_table, say, warn
from stream_sim.studies.optimize import job
from stream_sim.support.files import check_outputs, default_folder
from stream_sim.support.interrupts import interrupt_guard
from stream_sim.support.result_files import OPTIMIZED

if TYPE_CHECKING:
    from stream_sim.studies.optimize.report import OptimizationReport


@flags.with_options(flags.SEED, flags.HOST, flags.READING)
def optimize(
    workloads: Annotated[list[str], flags.WORKLOADS],
    hardware: flags.Hardware,
    mapping: Annotated[str | None, valued("FILE", "Constraints that hold in every step.")] = None,
    out: Annotated[Path | None, valued("DIR", "[default: outputs/<workload>-<hardware>-optimized]")] = None,
    evaluations: Annotated[int, typer.Option(help="Plans to simulate in each step.")] = job.DEFAULT_EVALUATIONS,
    **options: Any,
) -> None:
    """Tell what folding, prefetch, allocation, splitting and layer fusion each buy."""
    folder = out or default_folder(workloads, hardware, "-optimized")
    check_outputs(folder, OPTIMIZED, [workloads, hardware, mapping])
    with interrupt_guard():
        report = job.optimize(workloads, hardware, mapping, progress=True, evaluations=evaluations, **options)

        from stream_sim.report.outputs import run_command

        report.write(folder, run_command(workloads, hardware, options))
    best = report.scme
    if not report.is_graph_of_run:
        warn("Warning: a step that run always takes was undone, so it refuses the final mapping. See the assumptions.")
    say(f"{best.workload.name} on {best.accelerator.name}: what each optimisation buys")
    _print_steps(report)
    print_assumptions(report.assumptions, folder / OPTIMIZED[0], unused_by(best))
    print_files("The report, the final mapping and its result are in:", folder, OPTIMIZED)


def _print_steps(report: "OptimizationReport") -> None:
    overall = report["overall"]
    rows = [("baseline", "", "", overall["baseline"], f"{report.baseline_cycles:,}", "")]
    for trial, entry in zip(report.trials, report["optimizations"], strict=True):
        status = f"does not apply: {trial.obstacle}" if trial.obstacle else entry["status"]
        cycles = f"{trial.cycles[1]:,}" if trial.cycles else "na"
        rows.append((trial.name, status, entry["pre_run"], entry["post_run"], cycles, entry["speedup"]))
    final = f"{report.scme.latency:,}"
    rows.append(("overall", "", overall["baseline"], overall["optimized"], final, overall["speedup"]))
    print_table(("step", "status", "before", "after", "cycles after", "speedup"), rows, left=2)
