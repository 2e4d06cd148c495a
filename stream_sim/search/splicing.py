"""A crossover of many parents: each stretch of the network is taken from the plan that gets through it soonest."""

from collections.abc import Sequence

import numpy as np

from stream_sim.engine.tiling.plan import Plan
from stream_sim.search.operators import Parent
from stream_sim.search.space import Space, cuts_of


def spliced(space: Space, parents: Sequence[Parent], seam_share: float) -> Plan:
    """A shortest path over the layers. It may change plans where both begin a stack, for a share of the latency."""
    cuts = np.array([cuts_of(parent.plan) for parent in parents])
    is_cut = cuts > 0
    steps = np.diff([np.maximum.accumulate(parent.course.ends) for parent in parents], prepend=0)
    seam_cycles = seam_share * steps.sum(axis=1).min()
    cycles, origins = np.zeros(len(parents)), []
    for index in range(len(space.layers)):
        soonest = int(np.where(is_cut[:, index], cycles, np.inf).argmin())
        changes = is_cut[:, index] & (cycles > cycles[soonest] + seam_cycles)
        origins.append(np.where(changes, soonest, np.arange(len(parents))))
        cycles = np.where(changes, cycles[soonest] + seam_cycles, cycles) + steps[:, index]
    chosen = [int(cycles.argmin())]
    for origin in origins[:0:-1]:
        chosen.insert(0, int(origin[chosen[0]]))
    layers = [parents[number].plan.layers[index] for index, number in enumerate(chosen)]
    first = parents[chosen[0]].plan
    return space.plan(layers, cuts[chosen, np.arange(len(chosen))].tolist(), first.prefetch, first.priority)
