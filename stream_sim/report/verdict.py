"""A few plain sentences on a solution, made from the rest of the report."""

import math

from stream_sim.report.advice import advice_on, at_most, objective_of, outlook, sustained
from stream_sim.report.deadlines import deadlines, is_ruled_out, on_the_path
from stream_sim.report.records import LatencyTerm, Report
from stream_sim.report.records.solution import Detail, Figures, Partition, Verdict, path_cycles
from stream_sim.report.tables.activity import resource_labels
from stream_sim.support.units import format_bits
from stream_sim.visualization.style import counted

PART_NAMES = {
    "compute": "compute",
    "stall": "stalls",
    "port": "memory accesses",
    "link": "on-chip transfers",
    "offchip": "off-chip transfers",
    "dma": "the issuing of transfers",
    "latency": "the latency of transfers",
    "room": "transfers that wait for room",
    "launch": "launches",
    "host": "the host",
    "turn": "waiting for other frames",
}
_LIMITS_EASED = {  # the kinds of lower limit that fall when a part is relieved
    "compute": ("cores", "phases", "chain"),
    "stall": ("cores", "phases", "chain"),
    "port": ("cores", "phases", "buffer", "memory"),
    "link": ("links", "buffer"),
    "offchip": ("offchip", "links", "phases"),
    "dma": ("dma", "chain"),
    "latency": ("chain",),
    "room": ("phases",),
    "host": ("host",),
    "launch": (),
    "turn": (),
}
_NOTABLE = 0.15  # as a share of the latency, or of the traffic
_ALL = 0.995  # as a share that rounds to 100%
_FULL = 0.9  # as the share of the latency in which a resource is busy
_LEAST_GAIN = 0.01
_MOST_NAMED = 5


def verdict_of(report: Report, solution: Detail) -> Verdict:
    path, latency = solution["critical_path"], path_cycles(solution)
    left_out = f"The time and energy of the host's {counted(len(report['host_ops']), 'layer')} are left out."
    caveats = [left_out] * (not report["complete"])
    if not latency:
        return {
            "sentences": ["Nothing takes time.", *caveats],
            "bottleneck": "host",
            "share": 0.0,
            "resource": "the host",
        }
    shares = {part: n / latency for part, n in sorted(path["cycles"].items(), key=lambda pair: -pair[1]) if n}
    # The largest part may not be worth relieving, if another resource is busy nearly all the time behind it.
    # A scenario's limits may be another network's.
    limits = [] if solution["networks"] else report["lower_bound"]["latency_terms"]
    floors = {part: _floor(limits, part) for part in shares}
    bottleneck = max(shares, key=lambda part: min(shares[part], 1 - floors[part]["cycles"] / latency))

    def named(part: str) -> str:
        share = path["resource_shares"][part]
        where = f"{'' if share >= _ALL else ' mostly' if share >= 0.5 else ' partly'} on {path['resources'][part]}"
        return ("transfers" if part == "offchip" else PART_NAMES[part]) + where * (
            part not in ("host", "launch", "turn")
        )

    others = [f"{n:.0%} is {named(part)}" for part, n in shares.items() if part != bottleneck and n >= _NOTABLE]
    floor, headroom = floors[bottleneck], 1 - floors[bottleneck]["cycles"] / latency
    eased = "More bandwidth" if bottleneck == "offchip" else "That"  # narrower operands lower the other limits too
    ceiling = f"{eased} alone can save at most {at_most(headroom)}, because of {floor['resource']}."
    largest = max(shares, key=shares.__getitem__)
    outweighed = (
        f"Relieving {PART_NAMES[largest]} would gain less, since {floors[largest]['resource']} "
        f"must be busy {floors[largest]['cycles'] / latency:.0%} of the time."
    )
    full = _full(report, solution)
    more = f", and {len(full) - _MOST_NAMED} more" * (len(full) > _MOST_NAMED)
    subject = f"The tightest frame of {on_the_path(solution)['network']}" if solution["networks"] else "This run"
    on_latency = [
        f"{subject} is bound by {named(bottleneck)}, {shares[bottleneck]:.0%} of the critical path.",
        *[f"Of that path, {' and '.join(others)}."] * bool(others),
        *[outweighed] * (largest != bottleneck),
        *[f"Busy nearly all the time: {', '.join(full[:_MOST_NAMED])}{more}."] * bool(full),
        _gap(report, solution),
        _cure(report, solution, bottleneck),
        *[ceiling] * (headroom < min(shares[bottleneck], 0.5)),
        *_spills(solution["figures"]),
        *sustained(report, solution),
    ]
    objective = objective_of(report, solution)
    if objective in ("latency", "edp"):
        body = on_latency + advice_on(objective, report, solution)
    else:
        time = _time(report, latency)
        timed = f"{subject}, of {time}," if solution["networks"] else f"Its latency of {time}"
        body = [*advice_on(objective, report, solution), f"{timed} is bound by {named(bottleneck)}."]
    sentences = [*deadlines(report, solution), *body, *_simulated(report, solution), *caveats]
    resource = path["resources"][bottleneck]
    return {"sentences": sentences, "bottleneck": bottleneck, "share": shares[bottleneck], "resource": resource}


def _floor(limits: list[LatencyTerm], part: str) -> LatencyTerm:
    """The largest lower limit that would stay if a part were relieved."""
    eased = (*_LIMITS_EASED[part], "launch")  # that one is a sum with another
    staying = (limit for limit in limits if limit["kind"] not in eased)
    return next(staying, LatencyTerm(kind="", resource="nothing", cycles=0))


def _full(report: Report, solution: Detail) -> list[str]:
    """Resources, the busiest first. The path passes only one of those that are full side by side."""
    labels, span = resource_labels(report["chip"], solution), solution["figures"]["span_cycles"]
    shares = [(use["busy_cycles"] / span, label) for use, label in zip(solution["resources"], labels, strict=True)]
    return [f"{label} ({share:.0%})" for share, label in sorted(shares, key=lambda pair: -pair[0]) if share >= _FULL]


def _time(report: Report, cycles: int) -> str:
    return f"{cycles:,} cycles ({1e3 * cycles / report['clock_hz']:.4g} ms)"


def _gap(report: Report, solution: Detail) -> str:
    cycles, bound, gap = path_cycles(solution), report["lower_bound"], solution["figures"]["latency_gap"]
    takes = f"It takes {_time(report, cycles)}"
    if solution["networks"]:
        own = on_the_path(solution)
        own_gap = cycles / max(own["bound_cycles"], 1)
        return f"{takes}, {own_gap:.2f} times its lower bound, set by {own['bound_resource']}."
    if gap is None:
        return f"{takes}."
    if gap == 1:
        return f"{takes}, which is the lower bound set by {bound['resource']}."
    return f"{takes}, {gap:.2f} times the lower bound set by {bound['resource']}{outlook(gap)}."


def _spills(figures: Figures) -> list[str]:
    spilt = figures["offchip_spill_bits"]
    if spilt <= _NOTABLE * (figures["offchip_read_bits"] + figures["offchip_write_bits"]):
        return []
    return [
        f"{format_bits(spilt)} of intermediate results go off-chip and come back, "
        "which fusing layers or larger memories could avoid."
    ]


def _cure(report: Report, solution: Detail, bottleneck: str) -> str:
    path = solution["critical_path"]
    if solution["networks"] and is_ruled_out(own := on_the_path(solution)):
        return f"No priority or search can help: it needs more of {own['bound_resource']}, or less work."
    if bottleneck == "compute":
        return _cure_of_compute(report, solution)
    others = " and whatever else is as busy" * (len(_full(report, solution)) > 1)
    wider = f"More bandwidth on {path['resources'][bottleneck]}{others} would help"
    if bottleneck == "offchip":
        weights = path["offchip_weight_cycles"] / path["cycles"]["offchip"]
        kind, share = ("weights", weights) if weights >= 0.5 else ("activations", 1 - weights)
        return f"{wider}, or narrower {kind}, which take {share:.0%} of that time."
    return {
        "stall": "Wider memory ports or larger inner memories would help, or larger tiles if each has a fixed cost.",
        "port": f"{wider}, or separate ports for tiles and transfers.",
        "dma": "Fewer and larger transfers would help, or an engine that starts them sooner and has more in flight.",
        "latency": "Larger tiles would help, or deeper prefetching with room for it. More bandwidth would not.",
        "link": f"{wider}, or a mapping that moves less between memories.",
        "room": "Larger memories or smaller tiles would let more transfers hide behind compute.",
        "launch": "Fewer launches would help, as with one for each stack of fused layers, or a quicker runtime.",
        "turn": "Another priority or cores of its own would help, or smaller tiles in the other networks.",
        "host": "A core that runs the host's operators would help, or a faster host.",
    }[bottleneck]


def _cure_of_compute(report: Report, solution: Detail) -> str:
    """From the slowest partition of the layer with most of the critical path, or the cores that could share it."""
    rows, chip_cores = solution["layers"], report["chip"]["cores"]
    index = max(range(len(rows)), key=lambda index: (bool(rows[index]["partitions"]), rows[index]["critical_cycles"]))
    row, name, latency = rows[index], report["layers"][index]["name"], path_cycles(solution)
    slowest = max(row["partitions"], key=lambda partition: _relative_cycles(report, partition))
    used = report["loop_nests"][slowest["nest"]]["utilization"]
    if row["critical_cycles"] >= _NOTABLE * latency and used < 0.5:
        core = f"core {slowest['core']}, where it takes longest" if len(row["partitions"]) > 1 else "its core"
        return f'A dataflow that suits "{name}" would help: it uses {used:.0%} of the PEs of {core}.'
    kind = chip_cores[slowest["core"]]["type"]
    alike = [core for core, chip_core in zip(solution["cores"], chip_cores, strict=True) if chip_core["type"] == kind]
    busy = sum(core["busy_cycles"] for core in alike) / (len(alike) * solution["figures"]["span_cycles"])
    if len(alike) > 1 and busy < 0.6:
        return f"Sharing the work more widely could help: cores of type {kind} are busy {busy:.0%} of the time."
    used = sum(core["pe_utilization"] for core in alike) / (len(alike) * busy)
    if used < 0.5:
        return f"Dataflows that suit the layers would help: busy cores of type {kind} use {used:.0%} of their PEs."
    return f"More PEs would help: busy cores of type {kind} use {used:.0%} of theirs."


def _relative_cycles(report: Report, partition: Partition) -> float:
    """Its size along the split loops, at the pace of its first tile."""
    nest = report["loop_nests"][partition["nest"]]
    size = math.prod(stop - start for start, stop in partition["ranges"].values())
    return size * nest["cycles"] / math.prod(nest["tile"].values())


def _simulated(report: Report, solution: Detail) -> list[str]:
    """The changes are ranked by the first objective, in which solution 0 is best."""
    ranked = [change for change in report["what_if"] or () if not change["error"]]
    if not ranked or solution["index"]:
        return []
    best = ranked[0]
    if (best["gain"] or 0) < _LEAST_GAIN:
        return [f"In simulation, no doubled resource saves {_LEAST_GAIN:.0%} of the {best['objective']}."]
    change = f"{best['resource']} ({best['change']})"
    return [f"In simulation, doubling {change} helps most: it saves {best['gain']:.0%} of the {best['objective']}."]
