"""stream-sim run"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stream_sim.api import run_stages
from stream_sim.cli import flags
from stream_sim.cli.terminal import print_assumptions, print_table, say, warn_if_incomplete
from stream_sim.files import check_folder, default_folder
from stream_sim.units import format_bits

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
    activation_bits: flags.ActivationBits = None,
    weight_bits: flags.WeightBits = None,
    dim: flags.Dims = None,
    input_shape: flags.InputShapes = None,
    ifmap: flags.Ifmap = None,
    ifmap3d: flags.Ifmap3d = None,
) -> None:
    """Search for the best schedules of a network on an accelerator. Ctrl-C keeps the front found so far."""
    folder = out or default_folder(workloads, hardware)
    check_folder(folder)
    search = {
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
        "activation_bits": activation_bits,
        "weight_bits": weight_bits,
        **flags.shape_options(dim, input_shape, ifmap, ifmap3d),
    }
    context = run_stages(workloads, hardware, mapping, fusion=fusion, strict=strict, progress=True, **search, **model)

    from stream_sim.outputs import run_command, write_outputs
    from stream_sim.report.analysis import analyze
    from stream_sim.report.text.answers import inputs_text

    again = run_command(workloads, hardware, **model)
    front = context.hall_of_fame
    report = analyze(front)
    written = write_outputs(folder, front, report, again, plots=not no_plots)

    warn_if_incomplete(front[0].is_complete, front[0].host_ops)
    print_assumptions(context.assumptions)
    found = f"the Pareto front of {context.evaluations:,} plans" if context.evaluations > 1 else "one plan"
    say(f"{context.workload.name} on {context.accelerator.name}: {found}")
    _print_front(front)
    _print_bounds(front[0])
    _print_search(front[0])
    _print_rates(front[0])
    for text in inputs_text(report):
        say(f"One inference is all of {text}. To count samples, keep the model's own batch at 1 and give --batch.")
    for memory in context.accelerator.offchip:
        size = "" if memory.size_bits is None else f", of {format_bits(memory.size_bits)}"
        say(f"Solution 0's peak use of {memory.name}: {format_bits(front[0].max_offchip_usage[memory.name])}{size}")
    say()
    for sentence in report["solutions"][0]["verdict"]["sentences"]:
        say(sentence)
    say()
    say("Solution 0, and the whole front, are in:")
    for path in written:
        say(f"  {path}")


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
