"""Steepest descent, and what it minimises."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from stream_sim.engine.schedule.simulator import Figures
from stream_sim.search.space import Space

_ENERGY_WEIGHT = 0.2  # where it comes second: twice the energy must buy 13% of the time

Way = TypeVar("Way")


def measure(space: Space, figures: Figures) -> float:
    """What the objectives make of a plan, the first above all."""
    powers = {"latency": (1, _ENERGY_WEIGHT * ("energy" in space.goals)), "energy": (0, 1)}.get(space.goals[0], (1, 1))
    return float(figures.latency_cycles ** powers[0] * figures.energy_pj ** powers[1] or figures.latency_cycles)


def descend(best: Way, neighbours: Callable[[Way], Iterable[Way]], cost: Callable[[Way], float], gain: float) -> Way:
    """Moves to the cheapest neighbour for as long as that saves this share."""
    while cost(found := min(neighbours(best), key=cost, default=best)) < cost(best) * (1 - gain):
        best = found
    return best
