"""A plan while it is being changed."""

from random import Random

from stream_sim.engine.tiling.plan import LayerPlan, Plan
from stream_sim.search.space import Space, cuts_of


class Draft:
    def __init__(self, space: Space, rng: Random, plan: Plan) -> None:
        self.space, self.rng = space, rng
        self.layers, self.cuts, self.prefetch = list(plan.layers), cuts_of(plan), plan.prefetch
        self.priority = plan.priority

    def set(self, index: int, choice: LayerPlan) -> None:
        """Does nothing if the layer may not run so."""
        if self.space.allows(index, choice):
            self.layers[index] = self.space.settle(index, choice)

    def plan(self) -> Plan:
        return self.space.plan(self.layers, self.cuts, self.prefetch, self.priority)
