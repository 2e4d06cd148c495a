"""NSGA-II over plans. All that is random happens in one thread, so a seed fixes the result."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from random import Random
from typing import Any, Literal, NamedTuple

from deap import base, tools

from stream_sim.errors import InputError
from stream_sim.schedule.simulator import Figures, Job
from stream_sim.search.objectives import Point, point_of, with_point
from stream_sim.search.operators import offspring
from stream_sim.search.seeds import first_job, seeds
from stream_sim.search.space import Space
from stream_sim.tiling.plan import Plan

Ending = Literal["budget", "time limit", "no new plans", "interrupt"]

_TRIES_PER_PLAN = 30  # at finding one not seen before
# A plan may be this fine, or a few times as fine as the default, so that no one plan stalls the search.
_MOST_TILES, _MOST_ACCESSES, _FINER = 20_000, 200_000, 4


@dataclass(frozen=True)
class Effort:
    evaluations: int
    population: int
    time_limit_s: float | None
    seed: int
    jobs: int


class Result(NamedTuple):
    front: list[Point]  # best in the first objective first
    evaluations: int
    ending: Ending


class _Individual(NamedTuple):
    point: Point
    fitness: Any


class Search:
    def __init__(
        self,
        space: Space,
        objectives: tuple[str, ...],
        effort: Effort,
        report: Callable[[int, list[Point]], None],
    ) -> None:
        self._space, self._objectives, self._effort, self._report = space, objectives, effort, report
        self._rng = Random(effort.seed)
        self._fitness = type("Fitness", (base.Fitness,), {"weights": (-1.0,) * len(objectives)})
        self._seen: set[Plan | None] = {None}
        self._front: list[Point] = []
        self._evaluations = 0

    def run(self) -> Result:
        """Ctrl-C ends the search with the front found so far."""
        first, outcome = first_job(self._space)
        starts = seeds(self._space, self._rng)
        self._most_tiles = max(_MOST_TILES, _FINER * first.tile_count)
        self._most_accesses = max(_MOST_ACCESSES, _FINER * len(outcome.tiling.accesses))
        self._deadline = time.monotonic() + (self._effort.time_limit_s or float("inf"))
        self._seen.add(first.plan)
        population = [self._admit(first, outcome.figures)]
        pool = ThreadPoolExecutor(self._effort.jobs)
        try:
            ending = self._evolve(population, starts, pool)
        except KeyboardInterrupt:
            ending = "interrupt"
        finally:
            pool.shutdown(cancel_futures=True)
        return Result(sorted(self._front, key=lambda point: point.values), self._evaluations, ending)

    def _evolve(self, population: list[_Individual], starts: Iterator[Plan | None], pool: ThreadPoolExecutor) -> Ending:
        effort, candidates = self._effort, starts
        while self._evaluations < effort.evaluations:
            count = min(effort.population, effort.evaluations - self._evaluations)
            jobs = islice(self._new_jobs(islice(candidates, _TRIES_PER_PLAN * effort.population)), count)
            results = list((pool.map if effort.jobs > 1 else map)(self._simulate, jobs))
            population = self._select(population + [self._admit(*result) for result in results if result])
            self._report(self._evaluations, self._front)
            if time.monotonic() > self._deadline:
                return "time limit"
            if not any(results) and candidates is not starts:
                return "no new plans"
            candidates = self._children(population)
        return "budget"

    def _children(self, population: list[_Individual]) -> Iterator[Plan | None]:
        rng, count = self._rng, len(population)
        while True:
            # The population is in order of merit, so the lesser of two indices wins a tournament.
            mother, father = (population[min(rng.randrange(count), rng.randrange(count))] for _ in range(2))
            child = None
            with suppress(InputError):
                child = offspring(self._space, rng, mother.point.plan, father.point.plan)
            yield child

    def _new_jobs(self, plans: Iterator[Plan | None]) -> Iterator[Job]:
        for plan in plans:
            if time.monotonic() > self._deadline:
                return
            if plan is not None and plan not in self._seen:
                self._seen.add(plan)
                try:
                    job = self._space.simulator.price(plan)
                except InputError:  # a tile with no loop nest
                    continue
                if job.tile_count <= self._most_tiles:
                    yield job

    def _simulate(self, job: Job) -> tuple[Job, Figures] | None:
        with suppress(InputError):  # too many blocks, or no room for its preloads
            if time.monotonic() <= self._deadline:
                return job, self._space.simulator.simulate(job, self._most_accesses).figures
        return None

    def _admit(self, job: Job, figures: Figures) -> _Individual:
        point = point_of(job, figures, self._objectives)
        self._front = with_point(self._front, point)
        self._evaluations += 1
        return _Individual(point, self._fitness(point.values))

    def _select(self, individuals: list[_Individual]) -> list[_Individual]:
        """The next population, best first: by front, and within a front the least crowded."""
        # Of equals, the one with the fewest tiles stays, as it is quickest to simulate. Then the youngest
        # does, which lets the search drift across plateaus.
        by_size = sorted(individuals, key=lambda individual: -individual.point.tile_count)
        distinct = list({individual.point.values: individual for individual in by_size}.values())
        size = self._effort.population
        if len(self._objectives) == 1 or len(distinct) == 1:  # deap's fast sort needs two of each
            return list(tools.selBest(distinct, size))
        chosen = []
        for front in tools.sortLogNondominated(distinct, size):
            tools.emo.assignCrowdingDist(front)
            chosen += sorted(front, key=lambda individual: -individual.fitness.crowding_dist)
        return chosen[:size]
