"""Switches the optimisations on one by one, and keeps those that help."""

from dataclasses import dataclass, replace
from typing import Any

from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.model.rules import Mapping
from stream_sim.model.workload.network import Workload
from stream_sim.pipeline.progress import ProgressBar
from stream_sim.studies.optimize.searching import search_from
from stream_sim.studies.optimize.steps import OF_RUN, STEPS, StepSetting


@dataclass(frozen=True)
class StepResult:
    """One step. If it does not apply, it has an obstacle and no latencies."""

    name: str
    cycles: tuple[int, int] | None  # before and after
    obstacle: str | None

    @property
    def is_effective(self) -> bool:
        return self.cycles is not None and self.cycles[1] < self.cycles[0]


@dataclass
class _Rung:
    """The best plan with one set of optimisations. A later step may find it a better one."""

    scme: StreamCostModelEvaluation

    @property
    def cycles(self) -> int:
        return self.scme.latency


@dataclass(frozen=True)
class Ablation:
    baseline_cycles: int
    trials: list[StepResult]
    best: StreamCostModelEvaluation
    is_graph_of_run: bool  # whether `best` is on the graph that `run` schedules


def climb(setting: StepSetting, evaluations: int, progress: bool | None, **options: Any) -> Ablation:
    """`options` are those of each search."""
    with ProgressBar(progress, "Optimising") as bar:
        bar.say("baseline")
        first = best = _Rung(_fastest(setting, None, evaluations, options))
        tried: dict[str, tuple[_Rung, _Rung]] = {}
        obstacles: dict[str, str] = {}
        for step in STEPS:
            if obstacle := step.obstacle(setting):
                obstacles[step.name] = obstacle
                continue
            bar.say(step.name)
            wider = step.switch_on(setting)
            found = _Rung(_fastest(wider, best.scme, evaluations, options))
            tried[step.name] = best, found
            if found.cycles < best.cycles:
                # A longer search also finds better tiles. What its plan gains without this step is not this step's.
                best.scme = min(best.scme, _fastest(setting, found.scme, 0, options), key=lambda scme: scme.latency)
            if found.cycles < best.cycles or (step.is_done_by_run and found.cycles == best.cycles):
                best, setting = found, wider
    cycles = {name: (before.cycles, after.cycles) for name, (before, after) in tried.items()}
    trials = [StepResult(step.name, cycles.get(step.name), obstacles.get(step.name)) for step in STEPS]
    return Ablation(first.cycles, trials, best.scme, setting.allowed is setting.graphs[OF_RUN])


def _fastest(
    setting: StepSetting, start: StreamCostModelEvaluation | None, further: int, options: dict[str, Any]
) -> StreamCostModelEvaluation:
    workload, starts = setting.allowed.workload, [start] if start else []
    if start and _forms(start.workload) != _forms(workload):  # a search resumes only on the same layers
        starts, options = [], options | {"baseline": _carried_over(start, workload)}
    inputs = workload, setting.allowed.accelerator, setting.mapping
    return search_from(starts, further, *inputs, objectives="latency", **options)[0]


def _forms(workload: Workload) -> dict[str, tuple[int, ...]]:
    return {layer.name: layer.dims for layer in workload.layers}


def _carried_over(scme: StreamCostModelEvaluation, workload: Workload) -> Mapping:
    """Its choices for the layers that another graph has too."""
    before, after = _forms(scme.workload), _forms(workload)
    rules = tuple(rule for rule in scme.mapping.rules if after.get(rule.match) == before[rule.match])
    return replace(scme.mapping, stacks="none", rules=rules)
