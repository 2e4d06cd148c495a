"""What the report's page reads: the report, and the tables that it shows of each solution."""

from collections.abc import Sequence
from typing import Any

from stream_sim.evaluation.wording import energy_table
from stream_sim.report.records import Report
from stream_sim.report.records.solution import SolutionDetail
from stream_sim.report.tables import activity, findings, network, rankings
from stream_sim.support.tables import Listing
from stream_sim.visualization.layers import OTHER_COLOR, OTHER_NAME, short_names

_LABEL_LETTERS = 26


def content_of(
    report: Report, result: str | None = None, target_fps: float | None = None, groups: Sequence[str] = ()
) -> dict[str, Any]:
    """`result` is the path from the page's folder to the saved front, for the commands that the page offers."""
    return {
        **report,
        "result": result,
        "target_fps": target_fps and float(target_fps),
        "groups": list(groups),
        "tables": _common_tables(report),
        "solutions": [
            {
                **solution,
                **dict.fromkeys(("gaps", "longest_gaps")),  # `idle` has them all, in less room
                "layers": [{**layer, "loop_nest": None} for layer in solution["layers"]],  # the partitions repeat it
                "tables": _tables(report, solution),
            }
            for solution in report["solutions"]
        ],
        "resource_labels": activity.resource_labels(report["chip"], report["solutions"][0]),
        "idle_causes": activity.IDLE_CAUSES,
        "layer_labels": short_names((layer["name"] for layer in report["layers"]), _LABEL_LETTERS),
        "other_layers": {"label": OTHER_NAME, "color": OTHER_COLOR},
    }


def _tables(report: Report, solution: SolutionDetail) -> dict[str, Listing]:
    """By the names of their CSV files."""
    return {
        "cores": activity.cores_table(report, solution),
        "links": activity.resources_table(report, solution),
        "top-total": rankings.top_layers_table(report, solution, "sum_cycles"),
        "top-io": rankings.top_layers_table(report, solution, "io_cycles"),
        "idle-time": activity.idle_table(report, solution),
        "energy": energy_table(solution["energy"]["by_component"], solution["figures"]["energy_pj"]),
        "layers": network.layers_table(report, solution),
        "nodes": network.nodes_table(report, solution),
        "operator-types": rankings.operators_table(solution),
        "groups": rankings.keywords_table(report, solution),
        "deadlines": findings.deadlines_table(solution["networks"]),
        "peak-power": findings.peak_power_table(solution),
        "bounds": findings.bounds_table(report, solution),
    }


def _common_tables(report: Report) -> dict[str, Listing]:
    """Those that stay when another solution is picked."""
    tables = {
        "front": findings.labelled_front_table(report),
        "bit-widths": network.widths_table(report),
        "inputs-and-outputs": network.ends_table(report),
        "what-would-help": findings.gains_table(report["what_if"] or []),
    }
    if measured := report["measured"]:
        tables["measured"] = findings.measured_table(report, measured)
    if fixed := report["fixed_point"]:
        tables["assignments"] = findings.assignments_table(fixed["candidates"])
        tables["float-nodes"] = findings.float_nodes_table(fixed["float_nodes"])
        tables["fixed-layers"] = findings.fixed_layers_table(fixed["layers"], fixed["mode"])
    return tables
