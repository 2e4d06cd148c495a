"""The search for the best mapping of a tile on a core."""

import itertools

from stream_sim.cost.model import Nest, Spread, TileCost, mapping_cost
from stream_sim.hardware.model import CoreType, Dataflow, Unrolling
from stream_sim.loops import ROLES, Extents, G, K, Role
from stream_sim.mapping.model import Goal


def best_cost(
    nest: Nest, core: CoreType, extents: Extents, begins: bool, ends: bool, goal: Goal, dataflow: int | None
) -> TileCost:
    dataflows = core.dataflows if dataflow is None else (core.dataflows[dataflow],)
    holdable: list[Role | None] = [role for role in ROLES if sum(role in m.holds for m in core.memories) > 1]
    costs = [
        mapping_cost(nest, core, extents, begins, ends, _spreads(nest, core, choice), held)
        for choice in dataflows or _free_dataflows(core, extents)
        for held in holdable or [None]
    ]
    if goal == "latency":
        return min(costs, key=lambda cost: (cost.cycles, cost.energy_pj))
    return min(costs, key=lambda cost: (cost.energy_pj * (cost.cycles if goal == "edp" else 1), cost.cycles))


def _free_dataflows(core: CoreType, extents: Extents) -> list[Dataflow]:
    loops = [loop for loop, size in enumerate(extents) if size > 1] or [K]
    return [
        tuple(Unrolling(dimension, (loop,)) for (dimension, _), loop in zip(core.array, choice, strict=True))
        for choice in itertools.product(loops, repeat=len(core.array))
    ]


def _spreads(nest: Nest, core: CoreType, dataflow: Dataflow) -> list[Spread]:
    """Spreads that share a loop become one, as wide as both."""
    spreads: list[Spread] = []
    for unrolling in dataflow:
        loops = tuple(dict.fromkeys(G if loop == K and not nest.has_filters else loop for loop in unrolling.loops))
        if unrolling.factors is None:
            found = [Spread(loops, dict(core.array)[unrolling.dimension])]
        else:
            found = [Spread((loop,), factor) for loop, factor in zip(loops, unrolling.factors, strict=False)]
        for spread in found:
            for other in [other for other in spreads if set(other.loops) & set(spread.loops)]:
                spreads.remove(other)
                spread = Spread(tuple(dict.fromkeys(other.loops + spread.loops)), other.width * spread.width)
            spreads.append(spread)
    return spreads
