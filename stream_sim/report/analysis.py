"""The one analysis of a front. docs/reference/report-format.md gives its keys."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import cast

import numpy as np

from stream_sim.engine.bounds.model import Bound
from stream_sim.evaluation.front_table import points_of
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.formats.mapping.writer import mapping_text
from stream_sim.report.advice import label_of
from stream_sim.report.chip import chip_of
from stream_sim.report.columns import finite
from stream_sim.report.constraints import constraints_of
from stream_sim.report.gaps import usual_threshold_us
from stream_sim.report.graphs import bit_widths_of, imported_of, layers_of, model_of
from stream_sim.report.loop_nests import LoopNests
from stream_sim.report.records import BaselinePoint, LatencyTerm, LowerBound, Mappings, Report
from stream_sim.report.solution import detail_of
from stream_sim.report.verdict import verdict_of
from stream_sim.search.objectives import as_cost, figure_of
from stream_sim.support.version import __version__, versions

FORMAT = 1


def analyze(
    hall_of_fame: Sequence[StreamCostModelEvaluation],
    idle_threshold_us: float | None = None,
    solution: int = 0,
) -> Report:
    best = hall_of_fame[0]
    workload, clock_hz, search = best.workload, best.accelerator.clock_hz, best.search
    chip, layers, nests = chip_of(best), layers_of(best), LoopNests(workload, best.accelerator)
    front = points_of(hall_of_fame)
    if idle_threshold_us is None:
        idle_threshold_us = usual_threshold_us(
            (hall_of_fame[n].schedule for n in chosen_points(hall_of_fame)), clock_hz
        )
    threshold_cycles = idle_threshold_us * clock_hz / 1e6
    report: Report = {
        "format": FORMAT,
        "workload": workload.name,
        "hardware": best.accelerator.name,
        "clock_hz": clock_hz,
        "batch": best.batch,
        "own_batch": best.workload.own_batch,
        "macs": workload.total_macs,
        "versions": versions(),
        "complete": best.is_complete,
        "host_ops": list(best.host_ops),
        "assumptions": [*best.assumptions, *_version_note(best)],
        "assumption_topics": dict(best.assumption_topics),
        "search": {
            "objectives": list(search.objectives),
            "limits": dict(search.limits),
            "constraints": constraints_of(best),
            "seed": search.seed,
            "evaluations": search.evaluations,
            "ending": search.ending,
            "history": [
                {
                    "evaluations": int(evaluations),
                    **dict(zip(search.objectives, map(finite, map(float, least)), strict=True)),
                }
                for evaluations, *least in search.history
            ],
        },
        "lower_bound": _bound(best.lower_bound),
        "lower_bound_unmapped": _bound(best.lower_bound_unmapped),
        "front": front,
        "mappings": _mappings(hall_of_fame),
        "baseline": cast(BaselinePoint, search.baseline._asdict()) if search.baseline else None,
        "chip": chip,
        "model": model_of(workload),
        "bit_widths": bit_widths_of(workload, layers),
        "imported": imported_of(workload, layers),
        "layers": layers,
        "solutions": [],
        "loop_nests": nests.distinct,  # the solutions add to it
        "what_if": None,
        "measured": None,
        "fixed_point": None,
        "idle_threshold_us": idle_threshold_us,
    }
    chosen: dict[int, list[str]] = {solution: [], **chosen_points(hall_of_fame)}  # the report is of its first
    for index, labels in chosen.items():
        detail = detail_of(hall_of_fame[index], index, labels, chip, nests, threshold_cycles)
        report["solutions"].append({**detail, "verdict": verdict_of(report, detail)})
    return report


def _mappings(front: Sequence[StreamCostModelEvaluation]) -> Mappings:
    numbers: dict[str, int] = {}
    files = (mapping_text(scme.mapping).splitlines() for scme in front)
    solutions = [[numbers.setdefault(line, len(numbers)) for line in lines] for lines in files]
    return {"lines": list(numbers), "solutions": solutions}


def _version_note(scme: StreamCostModelEvaluation) -> list[str]:
    note = (
        f"This result was made by stream-sim {scme.version}, and its figures and schedules are as stored. Loop nests "
        f"and what-if searches are those of {__version__}, and may differ from what it was priced with."
    )
    return [note] * (scme.version != __version__)


def chosen_points(front: Sequence[StreamCostModelEvaluation]) -> dict[int, list[str]]:
    """Solution 0, the extremes and the knee, with their labels."""
    chosen: dict[int, list[str]] = {0: []}
    searched = [x for name in front[0].search.objectives for x in (("latency", "energy") if name == "edp" else [name])]
    costs = {
        name: [as_cost(name, figure_of(name, scme)) for scme in front] for name in ("latency", "energy", *searched)
    }
    for name, own in costs.items():
        chosen.setdefault(int(np.argmin(own)), []).append(label_of(name))
    if others := [index for index in range(len(front)) if index not in chosen]:
        # The knee is nearest the best corner, with each figure scaled to its range on the front.
        values = np.array([costs[name] for name in dict.fromkeys(searched)], float).T
        spans = np.ptp(values, axis=0)
        scaled = (values - values.min(axis=0)) / np.where(spans, spans, 1)
        chosen[others[int(np.square(scaled[others]).sum(axis=1).argmin())]] = ["knee"]
    return dict(sorted(chosen.items()))


def _bound(bound: Bound) -> LowerBound:
    terms = [LatencyTerm(kind=x.kind, resource=x.resource, cycles=float(x.cycles)) for x in bound.latency_terms]
    return cast(LowerBound, asdict(bound) | {"latency_terms": terms})
