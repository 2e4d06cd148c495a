"""stream-sim run"""

import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stream_sim.api import STAGES
from stream_sim.cli import flags
from stream_sim.cli.terminal import print_assumptions, print_table, say, warn
from stream_sim.stages import Context, MainStage, Stage
from stream_sim.support.errors import InputError
from stream_sim.support.files import check_outputs, default_folder
from stream_sim.support.interrupts import interrupt_guard
from stream_sim.support.result_files import PICKLE, files_of_run
from stream_sim.support.units import format_bits

if TYPE_CHECKING:
    from stream_sim.evaluation.scme import StreamCostModelEvaluation

_MOST_ROWS = 12


def run(
    workloads: Annotated[list[str], flags.WORKLOADS],
    hardware: flags.Hardware,
    mapping: flags.Mapping = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="[default: outputs/<workload>-<hardware>]")] = None,
    no_plots: flags.NoPlots = False,
    objectives: flags.Objectives = "latency,energy",
    max_latency: Annotated[str | None, typer.Option(metavar="TIME", help='Such as "2 ms", or cycles.')] = None,
    max_energy: Annotated[str | None, typer.Option(metavar="ENERGY", help='Such as "1.5 mJ", or pJ.')] = None,
    max_memory: Annotated[str | None, typer.Option(metavar="SIZE", help='Such as "512 KiB", or bits.')] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="FILE", help="A mapping to start from and compare with.")
    ] = None,
    resume: Annotated[Path | None, typer.Option(metavar="RESULT", help="Go on from a run's folder or pickle.")] = None,
    evaluations: flags.Evaluations = None,
    patience: flags.Patience = None,
    time_limit: flags.TimeLimit = None,
    seed: flags.Seed = 0,
    jobs: flags.Jobs = None,
    fusion: flags.Fusion = "auto",
    batch: flags.Batch = 1,
    preload: flags.Preload = False,
    strict: flags.Strict = False,
    free_op: flags.FreeOps = None,
    activation_bits: flags.ActivationBits = None,
    weight_bits: flags.WeightBits = None,
    dim: flags.Dims = None,
    input_shape: flags.InputShapes = None,
    ifmap: flags.Ifmap = None,
    ifmap3d: flags.Ifmap3d = None,
) -> None:
    """Search for the best schedules of a network on an accelerator. Ctrl-C keeps the front found so far."""
    folder = out or default_folder(workloads, hardware)
    files = files_of_run(plots=not no_plots)
    check_outputs(folder, files, [workloads, hardware, mapping, baseline])
    search = {
        "fusion": fusion,
        "strict": strict,
        "objectives": objectives,
        "max_latency": max_latency,
        "max_energy": max_energy,
        "max_memory": max_memory,
        "baseline": baseline,
        "resume": resume,
        "preload": preload,
        "evaluations": evaluations,
        "patience": patience,
        "time_limit": time_limit,
        "seed": seed,
        "jobs": jobs,
    }
    model: dict[str, Any] = {
        "batch": batch,
        "free_ops": free_op,
        "activation_bits": activation_bits,
        "weight_bits": weight_bits,
        **flags.shape_options(dim, input_shape, ifmap, ifmap3d),
    }
    stages: list[type[Stage]] = list(STAGES)
    if resume and resume.resolve() in (folder.resolve(), (folder / PICKLE).resolve()):
        stages.insert(-1, _ResumesInPlace)
    inputs = {"workload_path": workloads, "accelerator": hardware, "mapping_path": mapping}
    with interrupt_guard():
        front, context = MainStage(stages, progress=True, **inputs, **search, **model).run()

        from stream_sim.report.outputs import SavedFront, kept_note, run_command

        try:
            saved = SavedFront(folder, front, run_command(workloads, hardware, **model))
        finally:
            with suppress(BrokenPipeError):  # a reader that has seen enough must not cost the other files
                _print_result(context)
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


class _ResumesInPlace(Stage):
    """The resumed result is an input, so only a front that is no worse may replace it."""

    needs = ("space",)

    def run(self, context: Context) -> None:
        from stream_sim.pipeline.limits import aim_of
        from stream_sim.pipeline.starts import change_since

        resume, aim = context.options.resume, aim_of(context.options, context.accelerator.clock_hz)
        if change := change_since(resume, context.space, aim):
            raise InputError(
                f"{resume}: this run would overwrite the result that it resumes, and lose solutions of it. {change}. "
                "Give the options that it was made with, or choose another --out."
            )


def _print_result(context: Context) -> None:
    front, options = context.hall_of_fame, context.options
    print_assumptions(front[0].assumptions)
    plans = f"{context.evaluations:,} plans" if context.evaluations > 1 else "one plan"
    starts = "".join(
        text
        for text, given in ((", and the baseline", options.baseline), (", and those resumed", options.resume))
        if given
    )
    found = f"the Pareto front of {plans}{starts}" if starts or context.evaluations > 1 else plans
    say(f"{context.workload.name} on {context.accelerator.name}: {found}")
    _print_front(front)
    _print_bounds(front[0])
    _print_search(front[0])
    _print_rates(front[0])
    for memory in context.accelerator.offchip:
        size = "" if memory.size_bits is None else f", of {format_bits(memory.size_bits)}"
        say(f"Solution 0's peak use of {memory.name}: {format_bits(front[0].max_offchip_usage[memory.name])}{size}")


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
