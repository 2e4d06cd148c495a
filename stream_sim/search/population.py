"""Who breeds: NSGA-II's population, and beside it the champion of each objective."""

from random import Random

from stream_sim.engine.bounds import Bound
from stream_sim.engine.tiling.plan import Plan
from stream_sim.search.objectives import Objectives, Point, scaled
from stream_sim.search.offspring import Individual
from stream_sim.search.params import SearchParams
from stream_sim.search.screening import Worth
from stream_sim.search.selection import select

_WORTH = {"latency": (1, 0, 0), "energy": (0, 1, 0), "memory": (0, 0, 1), "edp": (1, 1, 0)}
_WORTH |= {"throughput": _WORTH["latency"], "power": _WORTH["energy"], "offchip": _WORTH["energy"]}  # on an excerpt
_GUESSES = ((1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (1, 0, 1), (0, 1, 1), (1, 1, 1))
_SECOND = 0.02  # the worth of the other objectives, to the best in one


class Population:
    def __init__(self, objectives: Objectives, params: SearchParams, bound: Bound, rng: Random) -> None:
        self._objectives, self._params, self._rng = objectives, params, rng
        least = {
            "latency": bound.latency_cycles,
            "energy": bound.energy_pj,
            "edp": bound.latency_cycles * bound.energy_pj,
        }
        self._least = [least.get(name, 0) for name in objectives.names]
        self._selected: list[Individual] = []
        self._children: list[Individual] = []
        self.champions: list[Individual] = []
        # By objective: changes that improved it, and wait to be replayed on its champion.
        self.gains: list[list[tuple[Plan, Plan]]] = [[] for _ in objectives.names]

    @property
    def members(self) -> list[Individual]:
        return self.champions + self._selected + self._children

    def add(self, child: Individual, mother: Individual | None) -> None:
        self._children.append(child)
        self.champions = self.champions or [child] * len(child.point.values)
        for objective, champion in enumerate(self.champions):
            if self._rank(child, objective) <= self._rank(champion, objective):
                self.champions[objective] = child
            is_near = child.point.values[objective] < scaled(champion.point.values[objective], self._params.near)
            if mother and is_near and self._rank(child, objective)[:2] < self._rank(mother, objective)[:2]:
                self.gains[objective].append((mother.point.plan, child.point.plan))

    def renew(self) -> None:
        """Selects the next generation, once there are enough children."""
        if len(self._children) >= (size := self._params.population):
            rivals = self._selected + self._children
            self._selected, self._children = [rivals[n] for n in select([each.point for each in rivals], size)], []

    def pick(self, front: list[Point]) -> tuple[Individual, Worth]:
        """A mother, and what each figure is worth to her.

        The ends of the front are what people quote, so they breed most; above all the first objective's. One that has
        all but reached its bound leaves its turns to the rest.
        """
        rng, objectives, params = self._rng, self._objectives, self._params
        at = 0 if rng.random() < params.first_champion_rate else rng.randrange(len(self.champions))
        is_done = self._least[at] <= self.champions[at].point.values[at] < params.near_bound * self._least[at]
        if rng.random() < params.champion_rate * (params.done_rate if is_done else 1):
            mother, shares = self.champions[at], [1 if n == at else _SECOND for n in range(len(self.champions))]
        else:
            shares = self._normal(front, (mother := self.tournament()).point)
        worth = [*zip(objectives.names, shares, strict=True)]
        worth += [(name, 10 if mother.point.excess else rng.random()) for name, _ in objectives.limits]
        worth += [("latency", 10)] * (mother.point.excess > 0 and not objectives.limits)  # it misses a deadline
        # What a user's function wants is unknown, so each mother has a guess of her own.
        wants = _WORTH | {name: rng.choice(_GUESSES) for name, _ in objectives.functions}
        latency, energy, memory = (sum(wants[name][n] * share for name, share in worth) for n in range(3))
        return mother, Worth(latency, energy, memory, params.thrift * shares[0])

    def tournament(self) -> Individual:
        rng, rivals = self._rng, self._selected or self._children
        # They are in order of merit, so the lesser of two indices wins.
        return rivals[min(rng.randrange(len(rivals)), rng.randrange(len(rivals)))]

    def _normal(self, front: list[Point], point: Point) -> list[float]:
        """Of the front near a point, roughly, in shares of its values."""
        near = sorted(front, key=lambda other: abs(other.values[0] - point.values[0]))[: self._rng.randint(3, 12)]
        spans = [max(column) - min(column) for column in zip(*(other.values for other in near), strict=True)]
        shares = [abs(value) / span if span else 1.0 for value, span in zip(point.values, spans, strict=True)]
        return [share / (max(shares) or 1) * self._rng.uniform(0.5, 1) for share in shares]

    def _rank(self, individual: Individual, objective: int) -> tuple[object, ...]:
        point, penalty = individual.point, (individual.work + self._params.free_work) ** self._params.thrift
        return point.excess, scaled(point.values[objective], penalty), point.values
