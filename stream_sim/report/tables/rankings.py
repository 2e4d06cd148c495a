"""Where the time goes: by layer, by operator, and by groups of layers."""

from collections.abc import Sequence
from typing import Literal

from stream_sim.report.records import Report
from stream_sim.report.records.solution import SolutionDetail, Times, path_cycles
from stream_sim.support.tables import EXPORT, Column, Listing


def top_layers_table(report: Report, solution: SolutionDetail, key: Literal["sum_cycles", "io_cycles"]) -> Listing:
    title, top = (
        ("Most IO time", solution["top_io"]) if key == "io_cycles" else ("Most total time", solution["top_total"])
    )
    rows = [solution["layers"][index] for index in top]
    columns = [
        Column("Layer", "prose", [report["layers"][index]["name"] for index in top]),
        Column("Compute", "time", [row["compute_cycles"] for row in rows]),
        Column("IO", "time", [row["io_cycles"] for row in rows]),
        Column("Total", "time", [row["sum_cycles"] for row in rows]),
        Column("Of all", "percent", [row[key] / (solution["totals"][key] or 1) for row in rows]),
        Column("Critical path", "time", [row["critical_cycles"] for row in rows], view=EXPORT),
    ]
    return Listing(title, columns)


def operators_table(solution: SolutionDetail) -> Listing:
    rows = solution["by_op"]
    names = Column("Operator", "text", [row["op"] for row in rows])
    sums = _sum_columns([row["layers"] for row in rows], [row["macs"] for row in rows], rows, solution)
    return Listing("Time by operator type", [names, *sums])


def keywords_table(report: Report, solution: SolutionDetail) -> Listing:
    """A row for each layer, under its name. The row of a keyword is the sum of its layers' rows."""
    layers = report["layers"]
    names = Column("Keyword", "text", [layer["name"] for layer in layers])
    sums = _sum_columns([1] * len(layers), [layer["macs"] for layer in layers], solution["layers"], solution)
    return Listing("Time by keyword", [names, *sums])


def _sum_columns(counts: list[int], macs: list[int], rows: Sequence[Times], solution: SolutionDetail) -> list[Column]:
    critical: list[float] = [row["critical_cycles"] for row in rows]
    return [
        Column("Layers", "number", counts),
        Column("MACs", "number", macs),
        Column("Compute", "time", [row["compute_cycles"] for row in rows]),
        Column("Load and store", "time", [row["io_cycles"] for row in rows]),
        Column("Total", "time", [row["sum_cycles"] for row in rows]),
        Column("Of all", "share", [row["sum_cycles"] / (solution["totals"]["sum_cycles"] or 1) for row in rows]),
        Column("Critical path", "time", critical),
        Column(
            "Of latency",
            "percent",
            [each / (path_cycles(solution) or 1) for each in critical],
            view=EXPORT,
        ),
        Column("Energy", "energy", [row["energy_pj"] for row in rows]),
    ]
