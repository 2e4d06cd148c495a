"""The best of the ways to run a few layers. Each is simulated alone, and on a part of their loops."""

import math
from collections.abc import Callable, Iterable
from functools import cache

import numpy as np

from stream_sim.engine.schedule.repeats import shortened
from stream_sim.engine.schedule.simulator import Seams
from stream_sim.engine.tiling.plan import LayerPlan
from stream_sim.search.descent import Way, descend, measure
from stream_sim.search.draft import Draft
from stream_sim.search.space import IN_TURN, JOINED, Space
from stream_sim.support.errors import InputError

_SLOWEST = 2  # times the best core's cycles, that a core may take to be of the team
_FEW_TILES = 2_500  # to which a trial is cut down
_MOST_WORK = 1_500_000  # reads and writes of blocks, in all trials of a descent
_LEAST_GAIN = 0.005

Choices = tuple[tuple[int, LayerPlan], ...]
"""By layer. They are one stack."""


def team_of(space: Space, index: int) -> tuple[int, ...]:
    by_core = space.estimates[index].by_core
    best = min(estimate.total_cycles for estimate in by_core.values())
    return tuple(core for core, estimate in by_core.items() if estimate.cycles <= _SLOWEST * best)


def best_way(
    draft: Draft, starts: Iterable[Way], neighbours: Callable[[Way], Iterable[Way]], choices: Callable[[Way], Choices]
) -> Way:
    work = [0]

    @cache
    def cost(own: Choices) -> float:
        try:
            figure, accesses = _tried(draft, own) if work[0] < _MOST_WORK else (math.inf, 0)
        except InputError:
            return math.inf
        work[0] += accesses
        return figure

    def cost_of(way: Way) -> float:
        return cost(choices(way))

    return descend(min(starts, key=cost_of), neighbours, cost_of, _LEAST_GAIN)


def _tried(draft: Draft, choices: Choices) -> tuple[float, int]:
    """What the objectives make of it, with nothing on chip at first; and the work of finding out."""
    space, simulator, layers = draft.space, draft.space.simulator, list(draft.layers)
    for index, choice in choices:
        layers[index] = space.settle(index, choice) if space.allows(index, choice) else layers[index]
    first, last = choices[0][0], choices[-1][0]
    cuts = [JOINED if first < index <= last else IN_TURN for index in range(len(layers))]
    dims = {index: list(space.layers[index].dims) for index, _ in choices}
    job, share = simulator.cost_excerpt(space.plan(layers, cuts, None), dims), 1.0
    masks = [mask for index in dims if (mask := space.layers[index].mask)]
    for loop in layers[last].order[:-1]:
        sizes = {own[loop] for own in dims.values()}
        period = math.lcm(*(dict(layers[n].split).get(loop, 1) * layers[n].tile[loop] for n in dims))
        if len(sizes) > 1 or (size := max(sizes)) % period or any(loop == mask.rows for mask in masks):
            break
        # Two periods at least, in which what stays from one to the next shows.
        kept = period * max(int(_FEW_TILES * size / (job.tile_count * share * period)), 1 + (len(dims) == 1))
        if kept < size:
            share *= kept / size
            for own in dims.values():
                own[loop] = kept
        if kept > period:
            break
    is_result = np.array([name == space.layers[last].output.name for name in simulator.workload.tensors])
    short = shortened(simulator, job, {index: tuple(own) for index, own in dims.items()})
    outcome = simulator.simulate(short, _MOST_WORK, seams=Seams(np.zeros_like(is_result), is_result))
    cycles, energy_pj, *_ = figures = outcome.figures
    whole = figures._replace(latency_cycles=round(cycles / share), energy_pj=energy_pj / share)
    return measure(space, whole), len(outcome.tiling.accesses)
