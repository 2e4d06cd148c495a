"""The best design over all workloads, and the effect of each parameter. Only points that are "ok" count."""

import math
from collections.abc import Callable, Iterable
from operator import itemgetter
from statistics import geometric_mean
from typing import Any

import numpy as np
from scipy import sparse

from stream_sim.studies.sweep.driver import Row
from stream_sim.studies.sweep.schema import GENERATION_METRICS
from stream_sim.studies.sweep.study import Study

METRICS: dict[str, Callable[[Row], float]] = {  # of one inference, and in seconds, since batch and clock may vary
    "latency": lambda row: row["latency_ms"] / row["batch"],
    "energy": lambda row: row["energy_pj"] / row["batch"],
    "edp": lambda row: row["latency_ms"] * row["energy_pj"] / row["batch"] ** 2,
    "memory": lambda row: row["peak_memory_bits"],
    "throughput": lambda row: 1 / (row["throughput"] or math.inf),
    "power": lambda row: row["power_mw"],
    "offchip": lambda row: row["offchip_bits"] / row["batch"],
    "area": lambda row: row["area_mm2"],
    "time_to_first_token": lambda row: row["time_to_first_token_s"],
    "tokens_per_second": lambda row: 1 / row["tokens_per_second"],  # since less is better
    "energy_per_token": lambda row: row["energy_per_token_pj"],
}
_FURTHER = {"edp": "edp_pj_ms", "memory": "peak_memory_bits", "offchip": "offchip_bits"}  # keys in the ranking
_SUSTAINED = ("throughput", "power_mw")
_MOST_LEVELS = 2000


def _mean(figures: list[float]) -> float:
    return float(f"{geometric_mean(figures):.12g}") if all(figures) else 0.0


def ranked(rows: list[Row], workload_count: int, objective: str) -> list[dict[str, Any]]:
    """The designs that run every workload, by the geometric mean of the objective. Of equals, the smallest is first."""
    by_design: dict[int, list[Row]] = {}
    for row in rows:
        if row["status"] == "ok":
            by_design.setdefault(row["design"], []).append(row)

    def mean(name: str, own: list[Row]) -> float:
        return _mean([METRICS[name](row) for row in own])

    entries = [
        (mean(objective, own), own[0]["area_mm2"], mean("energy", own), mean("latency", own), design)
        for design, own in by_design.items()
        if len(own) == workload_count
    ]
    least = min(entries)[0] if entries else 0
    return [
        {"design": n, "score": score / least if least else None, "latency_ms": ms, "energy_pj": pj, "area_mm2": area}
        | {key: _mean([row[key] for row in by_design[n]]) for key in generation_keys(by_design[n], all)}
        | {key: mean(name, by_design[n]) for name, key in _FURTHER.items()}
        | _sustained(by_design[n])
        for score, area, pj, ms, n in sorted(entries)
    ]


def _sustained(rows: list[Row]) -> dict[str, float]:
    means = {key: _mean([row[key] for row in rows]) for key in _SUSTAINED if all(row.get(key) for row in rows)}
    slacks = [row["slack_ms"] for row in rows if row.get("slack_ms") is not None]
    return means | ({"slack_ms": min(slacks)} if slacks else {})


def generation_keys(rows: list[Row], of: Callable[[Iterable[bool]], bool] = any) -> list[str]:
    """The figures of language models, if any of the rows has them; or all."""
    return [key for key in GENERATION_METRICS.values() if of(key in row for row in rows)]


def effects(study: Study, rows: list[Row], objective: str) -> list[dict[str, Any]]:
    """What each value multiplies the objective and the main figures by, against the first value with a result.

    It fits their logarithms as a sum of one term for the workload and one for each parameter. On a full grid that is
    the ratio of geometric means; with points missing or sampled, it is not misled by what else those points had.
    """
    rows = [row for row in rows if row["status"] == "ok" and row["latency_ms"] and row["energy_pj"]]
    designs = [study.designs[row["design"]] for row in rows]
    steps = np.array([(row["workload"], x.chip, *x.steps) for row, x in zip(rows, designs, strict=True)], int)
    levels = [np.unique(column, return_inverse=True) for column in steps.T]
    starts = np.cumsum([0, *(len(found) for found, _ in levels)])
    if not rows or starts[-1] > _MOST_LEVELS:
        return []
    columns = np.stack([start + index for start, (_, index) in zip(starts, levels, strict=False)], axis=1)
    chosen = sparse.csr_array((np.ones(columns.size), (np.repeat(range(len(rows)), len(levels)), columns.ravel())))
    keys = generation_keys(rows, all)
    figures = {name: METRICS[name] for name in ("latency", "energy", "area")}
    figures |= {name: itemgetter(key) for name, key in GENERATION_METRICS.items() if key in keys}
    own_figure = itemgetter("throughput") if objective == "throughput" else METRICS[objective]
    if objective not in figures and all(map(own_figure, rows)):  # 0 has no logarithm
        figures[objective] = own_figure
    logs = np.log([[of(row) for of in figures.values()] for row in rows])
    normal = (chosen.T @ chosen).toarray()
    inverse = np.linalg.pinv(normal, 1e-10, hermitian=True)
    terms, unseen = inverse @ (chosen.T @ logs), np.eye(len(normal)) - inverse @ normal

    found = []
    for axis, (start, (own, _)) in enumerate(zip(starts, levels, strict=False)):
        if axis and len(own) > 1:
            values = []
            for at, step in enumerate(own.tolist(), start):
                is_known = np.allclose(unseen[at], unseen[start], atol=1e-6)  # not if another always moved with it
                ratios = [round(math.exp(x), 6) if is_known else None for x in terms[at] - terms[start]]
                label = study.chips[step].label if axis == 1 else study.step_text(axis - 2, step)
                values.append({"value": label, **dict(zip(figures, ratios, strict=True))})
            name = "hardware" if axis == 1 else " and ".join(parameter.path for parameter in study.axes[axis - 2])
            found.append({"parameter": name, "values": values})
    return found
