"""What a solution was chosen for, and what would improve that figure. `verdict` has the advice on latency."""

import math
from collections.abc import Callable

from stream_sim.evaluation.wording import ENERGY_COMPONENTS
from stream_sim.report.records import Report
from stream_sim.report.records.solution import Detail, Figures
from stream_sim.support.units import format_bits, format_energy, format_power

_LABELS = {"latency": "fastest", "throughput": "most throughput", "offchip": "least traffic"}
_NEAR, _FAR = 1.05, 2.0  # as gaps
_ENERGY_CURES = {
    "operations": "Narrower operands, sparsity or cheaper operations would help.",
    "core_accesses": "Dataflows with more reuse would help, or small memories nearer the PEs.",
    "transfer_accesses": "Fewer copies between memories would help, as with layers split over fewer cores.",
    "links": "A mapping that moves less between cores would help, or cheaper links.",
    "host": "A core that runs the host's operators would help.",
    "static": "A faster plan would help, or a chip that leaks less.",
}


def label_of(objective: str) -> str:
    """Of the solution that is best in it."""
    return _LABELS.get(objective, f"least {objective}")


def objective_of(report: Report, solution: Detail) -> str:
    """The figure in which it is the best of its front, or else the first objective."""
    objectives = report["search"]["objectives"]
    own = (name for name in (*objectives, "latency", "energy") if label_of(name) in solution["labels"])
    return next(own, objectives[0]) if solution["index"] else objectives[0]


def advice_on(objective: str, report: Report, solution: Detail) -> list[str]:
    if objective in _ADVISERS:
        return _ADVISERS[objective](report, solution)
    value = report["front"][solution["index"]].get("function_values", {}).get(objective)
    return [] if value is None else [f"Its {objective} is {value:,.6g}."]


def outlook(gap: float) -> str:
    """What a figure's gap to its bound says of other plans."""
    near = f", so no other plan can save more than {at_most(1 - 1 / gap)}" * (gap <= _NEAR)
    return near + ", so a longer search or a freer mapping may find better" * (gap >= _FAR)


def at_most(share: float) -> str:
    return f"{math.ceil(1000 * share) / 1000:.1%}"


def _energy(report: Report, solution: Detail) -> list[str]:
    figures, spent = solution["figures"], solution["energy"]["by_component"]
    total, gap = figures["energy_pj"], figures["energy_gap"]
    if not total:
        return ["It takes no energy."]
    part = max(spent, key=spent.__getitem__)
    layer_pj, name = max((x["energy_pj"], y["name"]) for x, y in zip(solution["layers"], report["layers"], strict=True))
    bound = f", {gap:.2f} times the lower bound{outlook(max(gap, 1))}" if gap else ""
    return [
        f"It takes {format_energy(total)}{bound}.",
        f"The largest part is {ENERGY_COMPONENTS[part].lower()}, {spent[part] / total:.0%} of the energy.",
        f'The layer that takes most is "{name}", with {layer_pj / total:.0%}.',
        _cure_of_energy(part, figures),
    ]


def _power(report: Report, solution: Detail) -> list[str]:
    """The cures of energy are not all cures of power: a faster plan draws more."""
    spent, total = solution["energy"]["by_component"], solution["figures"]["energy_pj"]
    mean = f"Its mean power is {format_power(solution['figures']['power_mw'] or 0)}."
    if not total:
        return [mean]
    part = max(spent, key=spent.__getitem__)
    cure = _cure_of_energy(part, solution["figures"])
    return [
        mean,
        f"The largest part of its energy is {ENERGY_COMPONENTS[part].lower()}, {spent[part] / total:.0%}.",
        "A chip that leaks less would help." if part == "static" else f"At a given rate, {cure[0].lower()}{cure[1:]}",
    ]


def _cure_of_energy(part: str, figures: Figures) -> str:
    return _cure_of_traffic(figures) if part == "offchip" else _ENERGY_CURES[part]


def _traffic(report: Report, solution: Detail) -> list[str]:
    figures = solution["figures"]
    reads, writes = figures["offchip_read_bits"], figures["offchip_write_bits"]
    if not reads + writes:
        return ["Nothing goes off-chip."]
    moved = f"It reads {format_bits(reads)} from off-chip memory, and writes {format_bits(writes)}."
    return [moved, _cure_of_traffic(figures)]


def _cure_of_traffic(figures: Figures) -> str:
    bits = max(figures["offchip_read_bits"] + figures["offchip_write_bits"], 1)
    if (weights := figures["offchip_weight_read_bits"] / bits) >= 0.5:
        return (
            f"Weights are {weights:.0%} of the off-chip traffic, so narrower ones would help, or keeping them on chip."
        )
    cure = "fusing layers or larger memories" if figures["offchip_spill_bits"] else "narrower ones"
    return f"Activations are {1 - weights:.0%} of the off-chip traffic, so {cure} would help."


def _memory(report: Report, solution: Detail) -> list[str]:
    total, uses = solution["figures"]["peak_memory_bits"], solution["memory"]
    if not total:
        return ["It needs no memory on chip."]
    index = max(range(len(uses)), key=lambda index: uses[index]["peak_bits"])
    steps, name = uses[index]["steps"], report["chip"]["memories"][index]["name"]
    peak_bits, weight_bits = max(zip(steps["total_bits"], steps["weight_bits"], strict=True))
    cures = ["smaller tiles", *["a lower prefetch depth"] * (solution["figures"]["prefetch"] != 0)]
    if 2 * weight_bits >= peak_bits:
        kind, cures = "weights", [*cures, "narrower weights"]
    else:
        kind, cures = "activations", [*cures, "fusing layers", "narrower activations"]
    return [
        f"It needs {format_bits(total)} of memory on chip, as the sum of the memories' peaks.",
        f"The largest is that of {name}, {format_bits(uses[index]['peak_bits'])}, which is mostly {kind}.",
        f"{', '.join(cures[:-1]).capitalize()} or {cures[-1]} could lower it.",
    ]


def sustained(report: Report, solution: Detail) -> list[str]:
    steady, rate = solution["steady_state"], solution["figures"]["frames_per_second"]
    if not steady["bottleneck"]:
        return []
    busiest = f"{steady['bottleneck']} {'are' if steady['bottleneck'].startswith('cores') else 'is'} busiest"
    busiest += f", at {steady['bottleneck_share']:.0%}"
    if solution["networks"]:
        return [f"Over a hyperperiod, {busiest}."]
    gap = steady["interval_cycles"] / max(steady["bound_cycles"], 1)
    return [
        f"In a stream it sustains {rate:,.6g} inferences a second: a result every "
        f"{steady['interval_cycles']:,} cycles, {gap:.2f} times the bound set by {steady['bound_resource']}. "
        f"Then {busiest}."
    ]


def _throughput(report: Report, solution: Detail) -> list[str]:
    steady = solution["steady_state"]
    if not steady["bottleneck"] or solution["networks"]:
        return sustained(report, solution)
    if steady["bottleneck_share"] >= 0.9:
        cure = f"Taking work off {steady['bottleneck']} would help, or more speed there."
    else:
        cure = "Nothing is always busy, so more overlap between frames could help, or a larger batch."
    return [*sustained(report, solution), cure]


_ADVISERS: dict[str, Callable[[Report, Detail], list[str]]] = {
    "energy": _energy,
    "edp": _energy,
    "power": _power,
    "offchip": _traffic,
    "memory": _memory,
    "throughput": _throughput,
}
