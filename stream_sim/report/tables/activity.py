"""When cores and links are busy, and why cores are idle."""

from stream_sim.report.records import Chip, ChipLink, Gap, Report, SolutionDetail
from stream_sim.support.tables import EXPORT, Column, Listing, shown_in

IDLE_CAUSES = {
    "dependency": "Another tile",
    "offchip": "Off-chip",
    "link": "Link",
    "room": "Room",
    "host": "Host",
    "no_work": "No work",
}


def shares_of_latency(cycles: list[float], solution: SolutionDetail) -> list[float]:
    return [own / (solution["figures"]["latency_cycles"] or 1) for own in cycles]


def cores_table(report: Report, solution: SolutionDetail) -> Listing:
    busy: list[float] = [core["busy_cycles"] for core in solution["cores"]]
    columns = [
        Column("Core", "text", _core_names(report), letters=28),
        Column("Busy", "time", busy),
        Column("Of latency", "share", shares_of_latency(busy, solution)),
        Column("PEs in use", "percent", [core["pe_utilization"] for core in solution["cores"]]),
    ]
    return Listing("Busy time per core", columns)


def idle_table(report: Report, solution: SolutionDetail) -> Listing:
    cores = solution["cores"]
    idle = [core["idle_cycles"] for core in cores]
    columns = [
        Column("Core", "text", _core_names(report), letters=20),
        Column("Idle", "percent", shares_of_latency([sum(own.values()) for own in idle], solution)),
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


def links_table(report: Report, solution: SolutionDetail) -> Listing:
    """The busiest come first."""
    pairs = sorted(zip(report["chip"]["links"], solution["links"], strict=True), key=lambda x: -x[1]["busy_cycles"])
    busy: list[float] = [use["busy_cycles"] for _, use in pairs]
    columns = [
        Column("Link or port", "text", [link_label(link, report["chip"]) for link, _ in pairs], letters=28),
        Column("Name in schedule.json", "text", [link["name"] for link, _ in pairs], view=EXPORT),
        Column("Busy", "time", busy),
        Column("Of latency", "share", shares_of_latency(busy, solution)),
        Column("Moved", "traffic", [use["bits"] for _, use in pairs]),
        *shown_in(
            EXPORT,
            Column("Kind", "text", [link["kind"] for link, _ in pairs]),
            Column("Bandwidth", "number", [link["bits_per_cycle"] for link, _ in pairs], "bit/cycle"),
        ),
    ]
    return Listing("Busy time per link and port", columns)


def link_label(link: ChipLink, chip: Chip) -> str:
    """A port is named after its memory."""
    if link["memory"] is None:
        return link["name"].replace(" -> ", " → ", 1)
    alike = [x for x in chip["links"] if (x["memory"], x["direction"]) == (link["memory"], link["direction"])]
    direction = f" {link['direction']}" * (link["direction"] != "both")
    return f"{chip['nodes'][link['memory']]['name']}{direction} port" + f" {alike.index(link)}" * (len(alike) > 1)


def _core_names(report: Report) -> list[str]:
    return [f"Core {index} · {core['type']}" for index, core in enumerate(report["chip"]["cores"])]
