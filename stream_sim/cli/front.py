"""What `run` prints of a front: its solutions, their bounds, and the rates of solution 0."""

from typing import TYPE_CHECKING

from stream_sim.cli.terminal import print_table, say
from stream_sim.pipeline.options import Options
from stream_sim.support.units import format_bits, format_power

if TYPE_CHECKING:
    from stream_sim.evaluation.scme import StreamCostModelEvaluation

_MOST_ROWS = 12
_ALWAYS = ("latency", "energy", "memory", "offchip")  # other figures have a column only if they are asked for
_HEADINGS = {"throughput": "inferences/s", "power": "mW", "edp": "EDP (cycles x pJ)"}


def print_result(front: "list[StreamCostModelEvaluation]", options: Options) -> None:
    best = front[0]
    plans = f"{best.search.evaluations:,} plans" if best.search.evaluations > 1 else "one plan"
    starts = ", and the baseline" * bool(options.baseline) + ", and those resumed" * bool(options.resume)
    found = f"the Pareto front of {plans}{starts}" if starts or best.search.evaluations > 1 else plans
    say(f"{best.workload.name} on {best.accelerator.name}: {found}")
    print_front(front)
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
    if scme.responses:
        _print_deadlines(scme)
    else:
        _print_throughput(scme)
    asked = dict(scme.search.limits).get("throughput")
    rate = "at these rates" if scme.responses else f"at {asked:,.6g} a second" if asked else "flat out"
    window_s, peak_mw = scme.steady_state.peak_power_mw[2]
    peak = f"{format_power(peak_mw)} over {1e6 * window_s:g} µs{' flat out' * bool(asked)}"
    say(f"Solution 0's mean power, {rate}: {format_power(scme.power_mw)}. Its peak is {peak}.")


def _print_deadlines(scme: "StreamCostModelEvaluation") -> None:
    def ms(*times: float) -> list[str]:
        return [f"{1e3 * cycles / scme.accelerator.clock_hz:.4g}" for cycles in times]

    say(
        f"Those figures are of the longest frame, and of a hyperperiod of {ms(scme.interval_cycles)[0]} ms. Solution 0:"
    )
    rows = [
        (
            x.network,
            f"{x.rate_hz:g}",
            *ms(x.deadline_cycles, x.worst_cycles, x.mean_cycles, x.slack_cycles),
            "yes" if x.is_met else "NO",
        )
        for x in scme.responses
    ]
    print_table(("network", "Hz", "deadline (ms)", "worst (ms)", "mean (ms)", "slack (ms)", "on time"), rows, left=1)


def _print_throughput(scme: "StreamCostModelEvaluation") -> None:
    each = " of each network" * bool(scme.workload.networks)
    tokens = "" if scme.tokens_per_second is None else f", and {scme.tokens_per_second:,.6g} tokens a second"
    rate = f"{scme.throughput:,.6g} inferences a second{each}{tokens}"
    say(f"Solution 0's sustained throughput, at a batch of {scme.batch:,}: {rate}")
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


def print_front(front: "list[StreamCostModelEvaluation]") -> None:
    from stream_sim.search.objectives import figure_of

    shown = sorted({round(n * (len(front) - 1) / (_MOST_ROWS - 1)) for n in range(_MOST_ROWS)})
    further = [name for name in front[0].search.objectives if name not in _ALWAYS]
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
            f"{(scme.schedule.tiles['core'] >= 0).sum():,}",
            *(f"{figure_of(name, scme):,.6g}" for name in further),
        )
        for index, scme in ((index, front[index]) for index in shown)
    ]
    if baseline := front[0].search.baseline:
        (latency, energy, memory_bits), bound = baseline, front[0].lower_bound
        time = f"{latency:,}", f"{1e3 * latency / front[0].accelerator.clock_hz:.4g}"
        latency_gap = f"{latency / bound.latency_cycles:.2f}" if bound.latency_cycles else ""
        energy_gap = f"{energy / bound.energy_pj:.2f}" if bound.energy_pj else ""
        rows.append(
            (
                "baseline",
                *time,
                latency_gap,
                f"{energy:.4e}",
                energy_gap,
                format_bits(memory_bits),
                *[""] * (2 + len(further)),
            )
        )
    header = "solution", "cycles", "ms", "gap", "energy (pJ)", "gap", "peak memory", "off-chip", "tiles"
    print_table((*header, *(_HEADINGS.get(name, name) for name in further)), rows)
    if len(shown) < len(front):
        say(f"({len(shown)} of {len(front)} solutions are shown.)")
