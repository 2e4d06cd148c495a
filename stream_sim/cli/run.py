"""stream-sim run"""

import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stream_sim.cli import flags
from stream_sim.cli.terminal import print_assumptions, print_table, say, warn
from stream_sim.pipeline import steps
from stream_sim.pipeline.options import Options
from stream_sim.support.files import check_outputs, default_folder
from stream_sim.support.interrupts import interrupt_guard
from stream_sim.support.result_files import PICKLE, files_of_run
from stream_sim.support.units import format_bits

if TYPE_CHECKING:
    from stream_sim.evaluation.scme import StreamCostModelEvaluation

_MOST_ROWS = 12


@flags.with_options(flags.SEARCH, flags.SEED, flags.PLANS, flags.HOST, flags.READING)
def run(
    workloads: Annotated[list[str], flags.WORKLOADS],
    hardware: flags.Hardware,
    mapping: flags.Mapping = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="[default: outputs/<workload>-<hardware>]")] = None,
    no_plots: flags.NoPlots = False,
    max_latency: Annotated[str | None, typer.Option(metavar="TIME", help='Such as "2 ms", or cycles.')] = None,
    max_energy: Annotated[str | None, typer.Option(metavar="ENERGY", help='Such as "1.5 mJ", or pJ.')] = None,
    max_memory: Annotated[str | None, typer.Option(metavar="SIZE", help='Such as "512 KiB", or bits.')] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="FILE", help="A mapping to start from and compare with.")
    ] = None,
    resume: Annotated[Path | None, typer.Option(metavar="RESULT", help="Go on from a run's folder or pickle.")] = None,
    **options: Any,
) -> None:
    """Search for the best schedules of a network on an accelerator. Ctrl-C keeps the front found so far."""
    folder = out or default_folder(workloads, hardware)
    files = files_of_run(plots=not no_plots)
    check_outputs(folder, files, [workloads, hardware, mapping, baseline])
    inputs = {"workload": workloads, "hardware": hardware, "mapping": mapping, "baseline": baseline, "resume": resume}
    options |= inputs | {"max_latency": max_latency, "max_energy": max_energy, "max_memory": max_memory}
    job = Options(**options, progress=True)
    with interrupt_guard():
        space = steps.cost_layers(job, steps.constraints_of(job))

        from stream_sim.pipeline.starts import check_resumes_in_place
        from stream_sim.report.outputs import SavedFront, kept_note, run_command

        if resume and resume.resolve() in (folder.resolve(), (folder / PICKLE).resolve()):
            check_resumes_in_place(job, space)
        front = steps.search(job, space)
        try:
            saved = SavedFront(folder, front, run_command(workloads, hardware, options))
        finally:
            with suppress(BrokenPipeError):  # a reader that has seen enough must not cost the other files
                _print_result(front, job)
                sys.stdout.flush()

    from stream_sim.report.analysis import analyze
    from stream_sim.report.text.answers import inputs_text

    report_of = cache(lambda: analyze(front))
    try:
        saved.add_details(report_of, plots=not no_plots)
    except KeyboardInterrupt:
        warn(f"Interrupted. {kept_note(folder)}")
        raise typer.Exit(130) from None
    report = report_of()
    for text in inputs_text(report):
        say(f"One inference is all of {text}. To count samples, keep the model's own batch at 1 and give --batch.")
    say()
    for sentence in report["solutions"][0]["verdict"]["sentences"]:
        say(sentence)
    say()
    say("Solution 0, and the whole front, are in:")
    for name in files:
        say(f"  {folder / name}")


def _print_result(front: "list[StreamCostModelEvaluation]", options: Options) -> None:
    best = front[0]
    print_assumptions(best.assumptions)
    plans = f"{best.search.evaluations:,} plans" if best.search.evaluations > 1 else "one plan"
    starts = "".join(
        text
        for text, given in ((", and the baseline", options.baseline), (", and those resumed", options.resume))
        if given
    )
    found = f"the Pareto front of {plans}{starts}" if starts or best.search.evaluations > 1 else plans
    say(f"{best.workload.name} on {best.accelerator.name}: {found}")
    _print_front(front)
    _print_bounds(best)
    _print_search(best)
    _print_rates(best)
    for memory in best.accelerator.offchip:
        size = "" if memory.size_bits is None else f", of {format_bits(memory.size_bits)}"
        say(f"Solution 0's peak use of {memory.name}: {format_bits(best.max_offchip_usage[memory.name])}{size}")


def _print_search(scme: "StreamCostModelEvaluation") -> None:
    if scme.search.ending in ("stagnation", "work limit"):
        say(f"The search ended by {scme.search.ending}. --evaluations, with --resume, takes it further.")
    if scme.search.baseline:
        latency, energy, _ = scme.search.baseline
        say(
            f"Solution 0 takes {scme.latency / max(latency, 1):.1%} of the baseline's latency, "
            f"and {scme.energy / energy if energy else 1:.1%} of its energy."
        )


def _print_rates(scme: "StreamCostModelEvaluation") -> None:
    each = " of each network" * bool(scme.workload.networks)
    tokens = "" if scme.tokens_per_second is None else f", and {scme.tokens_per_second:,.6g} tokens a second"
    rate = f"{scme.throughput:,.6g} inferences a second{each}{tokens}"
    say(f"Solution 0's throughput, at a batch of {scme.batch:,}: {rate}")
    for name, cycles in scme.latencies.items() if each else ():
        say(f"Solution 0's latency of {name}: {cycles:,} cycles, {1e3 * cycles / scme.accelerator.clock_hz:.4g} ms")


def _print_bounds(scme: "StreamCostModelEvaluation") -> None:
    mapped, free = (
        f"{bound.latency_cycles:,} cycles, set by {bound.resource}; {bound.energy_pj:.4e} pJ"
        for bound in (scme.lower_bound, scme.lower_bound_unmapped)
    )
    say(f"A gap is a figure over its lower bound: {mapped}.")
    if free != mapped:
        say(f"Without the mapping, the bound is {free}.")


def _print_front(front: "list[StreamCostModelEvaluation]") -> None:
    shown = sorted({round(n * (len(front) - 1) / (_MOST_ROWS - 1)) for n in range(_MOST_ROWS)})
    rows: list[tuple[str, ...]] = [
        (
            str(index),
            f"{scme.latency:,}",
            f"{1e3 * scme.latency / scme.accelerator.clock_hz:.4g}",
            f"{scme.latency_gap:.2f}",
            f"{scme.energy:.4e}",
            f"{scme.energy_gap:.2f}",
            format_bits(scme.peak_memory_bits),
            format_bits(scme.offchip_read_bits + scme.offchip_write_bits),
            f"{len(scme.schedule.tiles) - len(scme.host_ops):,}",
        )
        for index, scme in ((index, front[index]) for index in shown)
    ]
    if baseline := front[0].search.baseline:
        (latency, energy, memory_bits), bound = baseline, front[0].lower_bound
        time = f"{latency:,}", f"{1e3 * latency / front[0].accelerator.clock_hz:.4g}"
        gaps = (
            f"{own / least:.2f}" if least else ""
            for own, least in ((latency, bound.latency_cycles), (energy, bound.energy_pj))
        )
        rows.append(("baseline", *time, next(gaps), f"{energy:.4e}", next(gaps), format_bits(memory_bits), "", ""))
    print_table(("solution", "cycles", "ms", "gap", "energy (pJ)", "gap", "peak memory", "off-chip", "tiles"), rows)
    if len(shown) < len(front):
        say(f"({len(shown)} of {len(front)} solutions are shown.)")
