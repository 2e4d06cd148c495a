"""How reports, pictures and notebooks word the parts of a result."""

from collections.abc import Mapping

from stream_sim.evaluation.sustained import Response
from stream_sim.support.tables import Column, Listing

_MOST_BUSY = 16
ENERGY_COMPONENTS = {  # by the keys of `energy_breakdown`
    "operations": "Operations",
    "core_accesses": "Memory accesses by tiles",
    "transfer_accesses": "Memory accesses by transfers",
    "links": "Links",
    "offchip": "Off-chip memory",
    "host": "Host",
    "static": "Static",
}


def energy_table(by_component: Mapping[str, float], total_pj: float) -> Listing:
    spent = sorted(by_component.items(), key=lambda pair: -pair[1])
    columns = [
        Column("Component", "text", [ENERGY_COMPONENTS.get(key, key) for key, _ in spent]),
        Column("Energy", "energy", [pj for _, pj in spent], total=total_pj),
        Column("Share", "share", [pj / (total_pj or 1) for _, pj in spent]),
    ]
    return Listing("Energy by component", columns)


def busiest_table(shares: list[tuple[str, float]]) -> Listing:
    """Of cores and resources, each with its share of the latency."""
    busiest = sorted(shares, key=lambda pair: -pair[1])[:_MOST_BUSY]
    heading = "Core or resource" if len(busiest) == len(shares) else f"The {len(busiest)} busiest of {len(shares)}"
    return Listing("Busy time", [Column(heading, "text", ()), Column("Busy", "share", ())]).with_rows(busiest)


def format_time(seconds: float) -> str:
    """Such as "1.25 ms"."""
    units = ((1, "s"), (1e-3, "ms"), (1e-6, "µs"))
    scale, unit = next((pair for pair in units if seconds >= pair[0]), (1e-9, "ns"))
    return f"{seconds / scale:.4g} {unit}"


def missed_text(response: Response, clock_hz: float) -> str:
    deadline, late, growth, least = (
        format_time(cycles / clock_hz)
        for cycles in (
            response.deadline_cycles,
            abs(response.slack_cycles),
            response.growth_cycles,
            response.bound.cycles,
        )
    )
    faults = [f"misses its deadline of {deadline} by {late}"] * (response.slack_cycles < 0)
    faults += [f"falls {growth} further behind in each hyperperiod"] * (response.growth_cycles > 0)
    verdict = "rules" if response.bound.cycles > response.deadline_cycles else "does not rule"
    return f"{response.network} {', and '.join(faults)}. Its bound of {least} {verdict} out meeting it."


def format_latency(cycles: int, clock_hz: float) -> str:
    return f"{cycles:,} cycles ({format_time(cycles / clock_hz)})"
