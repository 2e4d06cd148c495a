"""Whether the parts of a stored report add up, and the indices that only the page follows lead somewhere."""

from collections.abc import Mapping
from typing import Any

from stream_sim.evaluation.accounting.critical_path import tightest_frame
from stream_sim.evaluation.accounting.idleness import CAUSES
from stream_sim.report.records import Report
from stream_sim.report.records.solution import SolutionDetail, path_cycles


def is_consistent(report: Report) -> bool:
    return _has_its_mappings(report) and all(_adds_up(report, solution) for solution in report["solutions"])


def _has_its_mappings(report: Report) -> bool:
    if not (mappings := report["mappings"]):
        return True
    files, lines = mappings["solutions"], range(len(mappings["lines"]))
    return len(files) == len(report["front"]) and all(line in lines for file in files for line in file)


def _adds_up(report: Report, solution: SolutionDetail) -> bool:
    path, latency, chip = solution["critical_path"], solution["figures"]["latency_cycles"], report["chip"]
    if frames := solution["frames"]:
        tightest = frames[tightest_frame(frames)]
        latency = tightest["end"] - tightest["release"]
    lanes, layers = solution["timeline"]["lanes"], range(len(report["layers"]))
    span = solution["figures"]["span_cycles"]
    return (
        path_cycles(solution) == latency
        and {frame["network"] for frame in frames} == {each["network"] for each in solution["networks"]}
        and len(solution["power"]["edges"]) == len(solution["power"]["power_mw"]) + 1
        and all(core["busy_cycles"] + sum(core["idle_cycles"].values()) == span for core in solution["cores"])
        and _are_columns(path["segments"], layer=layers, lane=range(len(lanes)))
        and all(_are_columns(lane["bars"], layer=layers) for lane in lanes)
        and all(x["nest"] in range(len(report["loop_nests"])) for row in solution["layers"] for x in row["partitions"])
        and all(_are_columns(memory["steps"]) for memory in solution["memory"])
        and all(entry["layer"] in layers for entry in solution["timeline"]["legend"])
        and _are_reasons_consistent(report, solution)
        and all(node in range(len(chip["nodes"])) for link in chip["links"] for node in link["nodes"])
    )


def _are_reasons_consistent(report: Report, solution: SolutionDetail) -> bool:
    idle, moved, layers, cores = solution["idle"], solution["transfers"], len(report["layers"]), len(solution["cores"])
    tensors, memories = range(len(solution["tensors"]["name"])), range(len(solution["memory_names"]))
    tiles, transfers = range(-1, len(idle["tiles"]["end"])), range(-1, len(moved["bits"]))
    gaps, lanes = {**idle["gaps"], **idle["cycles"]}, solution["timeline"]["lanes"]
    return (
        _are_columns(gaps, core=range(cores), layer=range(-1, layers), tile=tiles, transfer=transfers)
        and {*idle["gaps"]["cause"], *idle["cycles"]} <= set(CAUSES)
        and _are_columns(idle["tiles"], layer=range(layers), core=range(-1, cores))
        and _are_columns(solution["tensors"])
        and _are_columns(moved, tensor=tensors, source=memories)
        and all(memory in memories for targets in moved["targets"] for memory in targets)
        and all(transfer in transfers for lane in lanes for transfer in lane["bars"].get("transfer", ()))
        and all(_are_columns(use["contents"], tensor=tensors) for use in solution["memory"] if use["contents"])
    )


def _are_columns(columns: Mapping[str, Any], **indices: range) -> bool:
    are_even = len({len(column) for column in columns.values()}) == 1
    return are_even and all(index in valid for key, valid in indices.items() for index in set(columns[key]))
