"""A pipeline for streams: runs of layers, each on a team of cores, with the slowest stage as quick as can be."""

from collections import defaultdict

import numpy as np

from stream_sim.search.space import Space
from stream_sim.support.jit import Array


def staged_cores(space: Space, cores: dict[int, tuple[int, ...]], stages: int) -> dict[int, tuple[int, ...]]:
    """Layers that may take the same `cores` share them out. In a scenario, each counts as often as it runs."""
    rates = [timing.rate_hz for timing in space.constraints.workload.timings] or [1]
    rivals, staged = defaultdict(list), dict(cores)
    for index, own in cores.items():
        rivals[own].append(index)
    for own, indices in rivals.items():
        teams = [tuple(team.tolist()) for team in np.array_split(own, min(stages, len(own)))]
        speeds = [
            [sum(1 / max(space.estimates[n].by_core[c].cycles, 1) for c in team) for n in indices] for team in teams
        ]
        loads = np.take(rates, space.simulator.owners.of_layers[indices]) / np.array(speeds)
        for index, stage in zip(indices, _balanced(loads), strict=True):
            if len(teams[stage]) >= space.partition_counts(index)[0]:
                staged[index] = teams[stage]
    return staged


def _balanced(loads: Array) -> list[int]:
    """The stage of each layer, given `loads[stage, layer]`. It bisects on the load of the busiest."""

    def filled(most: float) -> list[int] | None:
        stages, stage, load = [], 0, 0.0
        for column in loads.T.tolist():
            while load + column[stage] > most:
                stage, load = stage + 1, 0.0
                if stage == len(loads):
                    return None
            load += column[stage]
            stages.append(stage)
        return stages

    low, high, best = 0.0, float(loads[0].sum()), [0] * loads.shape[1]
    while high > 1.001 * low:
        middle = (low + high) / 2
        low, high, best = (low, middle, found) if (found := filled(middle)) else (middle, high, best)
    return best
