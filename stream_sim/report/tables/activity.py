"""When cores and resources are busy, and why cores are idle."""

from collections.abc import Sequence

from stream_sim.report.records import Report
from stream_sim.report.records.chip import Chip, ChipLink
from stream_sim.report.records.solution import Detail, Gap, SolutionDetail
from stream_sim.support.tables import EXPORT, Column, Listing, Value, shown_in

IDLE_CAUSES = {
    "dependency": "Another tile",
    "offchip": "Off-chip",
    "link": "Link",
    "room": "Room",
    "host": "Host",
    "launch": "Launch",
    "no_work": "No work",
}


def shares_of_span(cycles: list[float], solution: SolutionDetail) -> list[float]:
    return [own / (solution["figures"]["span_cycles"] or 1) for own in cycles]


def cores_table(report: Report, solution: SolutionDetail) -> Listing:
    busy: list[float] = [core["busy_cycles"] for core in solution["cores"]]
    columns = [
        Column("Core", "text", _core_names(report), letters=28),
        Column("Busy", "time", busy),
        Column(_span_title(solution), "share", shares_of_span(busy, solution)),
        Column("PEs in use", "percent", [core["pe_utilization"] for core in solution["cores"]]),
    ]
    return Listing("Busy time per core", columns)


def idle_table(report: Report, solution: SolutionDetail) -> Listing:
    cores = solution["cores"]
    idle = [core["idle_cycles"] for core in cores]
    columns = [
        Column("Core", "text", _core_names(report), letters=20),
        Column("Idle", "percent", shares_of_span([sum(own.values()) for own in idle], solution)),
        Column("Gaps", "number", [core["gap_count"] for core in cores]),
        Column("Mean", "time", [core["mean_gap_cycles"] for core in cores]),
        Column("Longest", "time", [core["longest_gap_cycles"] for core in cores]),
        *(Column(label, "time", [own[cause] for own in idle], view=EXPORT) for cause, label in IDLE_CAUSES.items()),
    ]
    return Listing("Idle time per core", columns)


def gaps_table(report: Report, gaps: list[Gap]) -> Listing:
    following = [None if gap["layer"] is None else report["layers"][gap["layer"]]["name"] for gap in gaps]
    columns = [
        Column("Core", "text", [f"Core {gap['core']}" for gap in gaps]),
        Column("From", "time", [gap["start"] for gap in gaps]),
        Column("Length", "time", [gap["cycles"] for gap in gaps]),
        Column("Cause", "text", [IDLE_CAUSES[gap["cause"]] for gap in gaps]),
        Column("Next layer", "text", following, letters=24),
    ]
    return Listing("Long gaps", columns)


def resources_table(report: Report, solution: SolutionDetail) -> Listing:
    """The busiest come first. Only links have traffic and a bandwidth."""
    resources, links = solution["resources"], report["chip"]["links"]
    order = sorted(range(len(resources)), key=lambda index: -resources[index]["busy_cycles"])

    def ranked(values: Sequence[Value]) -> list[Value]:
        return [values[index] if index < len(values) else None for index in order]

    busy = [resource["busy_cycles"] for resource in resources]
    bits = [use["bits"] for _, use in zip(links, solution["links"], strict=True)]
    columns = [
        Column("Resource", "text", ranked(resource_labels(report["chip"], solution)), letters=28),
        Column("Name in schedule.json", "text", ranked([resource["name"] for resource in resources]), view=EXPORT),
        Column("Busy", "time", ranked([round(cycles) for cycles in busy])),
        Column(_span_title(solution), "share", ranked(shares_of_span(busy, solution))),
        Column("Moved", "traffic", ranked(bits)),
        *shown_in(
            EXPORT,
            Column("Kind", "text", ranked([resource["kind"] for resource in resources])),
            Column("Bandwidth", "number", ranked([link["bits_per_cycle"] for link in links]), "bit/cycle"),
        ),
    ]
    return Listing("Busy time per resource", columns)


def resource_labels(chip: Chip, solution: Detail) -> list[str]:
    others = solution["resources"][len(chip["links"]) :]
    return [_link_label(link, chip) for link in chip["links"]] + [resource["name"] for resource in others]


def _link_label(link: ChipLink, chip: Chip) -> str:
    """A port is named after its memory."""
    if link["memory"] is None:
        return link["name"].replace(" -> ", " → ", 1)
    alike = [x for x in chip["links"] if (x["memory"], x["direction"]) == (link["memory"], link["direction"])]
    direction = f" {link['direction']}" * (link["direction"] != "both")
    return f"{chip['nodes'][link['memory']]['name']}{direction} port" + f" {alike.index(link)}" * (len(alike) > 1)


def _core_names(report: Report) -> list[str]:
    return [f"Core {index} · {core['type']}" for index, core in enumerate(report["chip"]["cores"])]


def _span_title(solution: SolutionDetail) -> str:
    return "Of the time" if solution["networks"] else "Of latency"
