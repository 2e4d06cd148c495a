"""NSGA-II over plans. Each child has a seed of its own, drawn in one thread, so threads never change the result."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from random import Random
from typing import NamedTuple

from stream_sim.engine.schedule.critical_path import blame
from stream_sim.engine.schedule.simulator import MOST_ACCESSES, CostedPlan, Outcome
from stream_sim.engine.tiling.plan import Plan
from stream_sim.model.loops import OX, OY
from stream_sim.search.heuristics import first_heuristics, random_heuristic
from stream_sim.search.objectives import Objectives, Point, with_point
from stream_sim.search.operators import MUTATIONS, Parent, crossed, drawn, mutant, replayed
from stream_sim.search.params import SearchParams
from stream_sim.search.seeds import adopted, first_job, seeded, simulated
from stream_sim.search.selection import select, thinned
from stream_sim.search.space import Space
from stream_sim.search.statistics import Fate, OperatorStatistics
from stream_sim.search.stopping import Ending, Progress, StopRule
from stream_sim.support.errors import InputError
from stream_sim.support.interrupts import InterruptGuard, interrupt_guard
from stream_sim.support.process import collector_paused


class Result(NamedTuple):
    front: list[Point]  # best in the first objective first
    evaluations: int
    ending: Ending
    history: tuple[tuple[float, ...], ...]  # at each gain: the evaluations, and the least of each objective
    front_size: int  # before it was thinned
    obstacle: str | None  # why the default plan could not be the first
    lost_starts: int  # that cannot run here
    statistics: tuple[OperatorStatistics, ...]


class _Individual(NamedTuple):
    point: Point
    parent: Parent
    work: int


class _OffspringTask(NamedTuple):
    operators: list[str]
    make: Callable[[], Plan]
    mother: _Individual | None = None


class Search:
    def __init__(
        self,
        space: Space,
        objectives: Objectives,
        stop: StopRule,
        params: SearchParams,
        report: Callable[[int, list[Point]], None],
    ) -> None:
        self._space, self._objectives, self._stop, self._params, self._report = space, objectives, stop, params, report
        self._rng, self._progress = Random(params.seed), Progress()
        self._statistics: dict[str, OperatorStatistics] = {}
        self._seen: set[Plan] = set()
        self._front: list[Point] = []
        self._population: list[_Individual] = []
        self._children: list[_Individual] = []
        self._champions: list[_Individual] = []  # the best in each objective
        self._gains: list[tuple[int, Plan, Plan]] = []  # changes that improved an objective, and wait to be replayed
        self._history: list[tuple[float, ...]] = []

    def run(self, starts: Sequence[Plan] = ()) -> Result:
        """The front is never worse than `starts`, which cost none of the budget.

        Once they are simulated, Ctrl-C or a lack of memory ends the search with the front found so far.
        """
        first, obstacle = self._begin(starts)
        params, pool = self._params, ThreadPoolExecutor(self._params.jobs)
        with interrupt_guard() as guard, collector_paused():
            try:
                lost_starts = self._admit_starts(first, starts, pool)
                earlier = self._front if starts else []
                guard.hold()
                try:
                    ending = self._evolve(self._tasks(first), pool, guard)
                except KeyboardInterrupt:
                    ending = "interrupt"
                except MemoryError:
                    ending = "memory limit"
            finally:
                pool.shutdown(cancel_futures=True)
            room = params.stored_accesses // max(1, *(champion.work for champion in self._champions))
            front = thinned(self._front, min(max(room, params.fewest_solutions), params.most_solutions), earlier)
        spent = self._progress.evaluations, ending, tuple(self._history)
        return Result(front, *spent, len(self._front), obstacle, lost_starts, tuple(self._statistics.values()))

    def _begin(self, starts: Sequence[Plan]) -> tuple[Plan, str | None]:
        first, outcome, obstacle = first_job(self._space, starts)
        for_memory = "memory" in self._space.goals  # line buffers need a tile for each line
        rows = sum(max(layer.dims[OY], layer.dims[OX]) for layer in self._space.layers if for_memory)
        params, finer = self._params, self._params.finer
        self._most_tiles = max(params.most_tiles, finer * first.tile_count, finer * rows)
        most_accesses = max(params.most_accesses, finer * len(outcome.tiling.accesses), 16 * finer * rows)
        self._most_accesses = min(most_accesses, MOST_ACCESSES)  # or the plan could not be scheduled in full
        self._admit(self._individual(first, outcome), None)
        return first.plan, obstacle

    def _admit_starts(self, first: Plan, starts: Sequence[Plan], pool: ThreadPoolExecutor) -> int:
        """All of them, however fine they are and however late it is. Returns how many cannot run here."""

        def attempt(plan: Plan) -> _Individual | None:
            try:
                return self._individual(*simulated(self._space, adopted(self._space, first, plan)))
            except InputError:
                return None

        found = list((pool.map if self._params.jobs > 1 else map)(attempt, starts))
        for start in filter(None, found):
            self._admit(start, None, is_free=True)
        return sum(start is None for start in found)

    def _evolve(self, tasks: Iterator[_OffspringTask], pool: ThreadPoolExecutor, guard: InterruptGuard) -> Ending:
        """Children are taken in the order in which they were begun, a fixed number later, so threads never wait."""
        params, progress, barren = self._params, self._progress, 0
        pending: deque[tuple[_OffspringTask, Callable[[], tuple[_Individual | Fate, float]]]] = deque()
        while not (ending := self._stop.ending(progress)):
            if guard.is_pressed:
                return "interrupt"
            room = int(min(params.in_flight, self._stop.evaluations - progress.evaluations))
            for task in islice(tasks, room - len(pending)):
                work = partial(self._timed, task)
                pending.append((task, pool.submit(work).result if params.jobs > 1 else work))
            task, result = pending.popleft()
            child, seconds = result()
            fate = child if isinstance(child, str) else self._admit(child, task.mother)
            barren = 0 if fate in ("gain", "no gain") else barren + 1
            for name in task.operators:
                so_far = self._statistics.get(name) or OperatorStatistics(name)
                self._statistics[name] = so_far.with_try(fate, seconds / len(task.operators))
            if len(self._children) >= params.population:
                rivals = self._population + self._children
                self._population = [rivals[n] for n in select([each.point for each in rivals], params.population)]
                self._children = []
                self._report(progress.evaluations, self._front)
            if barren > params.most_barren or not self._space.on_chip:
                return "no new plans"
        return ending

    def _tasks(self, first: Plan) -> Iterator[_OffspringTask]:
        space, rng, params = self._space, self._rng, self._params
        mutations = [mutation for mutation in MUTATIONS if mutation.applies(space)]
        for heuristic, prefetch in first_heuristics(space):
            yield _OffspringTask(["seeding"], partial(seeded, space, first, heuristic, prefetch))
        for _ in range(params.random_seeds):
            yield _OffspringTask(["seeding"], partial(seeded, space, first, random_heuristic(space, rng), None))
        while True:
            while self._gains:
                objective, before, after = self._gains.pop()
                if (champion := self._champions[objective].point.plan) is not after:
                    yield _OffspringTask(["replay"], partial(replayed, space, champion, before, after))
            mother, own_rng = self._pick(), Random(rng.getrandbits(64))
            if rng.random() < params.crossover_rate:
                father = self._tournament()
                make = partial(crossed, space, own_rng, mother.point.plan, father.point.plan)
                yield _OffspringTask(["crossover"], make, mother)
            else:
                chosen = drawn(mutations, own_rng, params.further_mutation_rate)
                make = partial(mutant, space, own_rng, mother.parent, chosen, params.alike_rate)
                yield _OffspringTask([mutation.name for mutation in chosen], make, mother)

    def _pick(self) -> _Individual:
        """The ends of the front are what people quote, so they breed most; above all the first objective's."""
        if self._rng.random() > self._params.champion_rate:
            return self._tournament()
        is_first = self._rng.random() < self._params.first_champion_rate
        return self._champions[0] if is_first else self._rng.choice(self._champions)

    def _tournament(self) -> _Individual:
        rng, population = self._rng, self._population or self._children
        # The population is in order of merit, so the lesser of two indices wins a tournament.
        return population[min(rng.randrange(len(population)), rng.randrange(len(population)))]

    def _timed(self, task: _OffspringTask) -> tuple[_Individual | Fate, float]:
        """Runs in any thread."""
        began = time.perf_counter()
        return self._try(task), time.perf_counter() - began

    def _try(self, task: _OffspringTask) -> _Individual | Fate:
        simulator = self._space.simulator
        if self._progress.seconds > self._stop.seconds:
            return "no gain"
        try:
            if (plan := task.make()) in self._seen:
                return "repeat"
            job = simulator.cost(plan)
            if job.tile_count > self._most_tiles:
                return "rejection"
            return self._individual(job, simulator.simulate(job, self._most_accesses))
        except InputError:  # a tile with no loop nest, too many blocks, or no room for its preloads
            return "rejection"

    def _individual(self, job: CostedPlan, outcome: Outcome) -> _Individual:
        cycles = blame(outcome.tiling, outcome.residencies, outcome.run, len(job.layers))
        parent = Parent(job.plan, cycles, outcome.run.cores["busy_cycles"])
        return _Individual(self._objectives.point_of(job, outcome.figures), parent, len(outcome.tiling.accesses))

    def _admit(self, child: _Individual, mother: _Individual | None, is_free: bool = False) -> Fate:
        point, before, progress = child.point, self._front, self._progress
        if point.plan in self._seen:
            return "repeat"
        self._front = with_point(before, point)
        self._seen.add(point.plan)
        if not is_free:
            progress.evaluations += 1
            progress.work += child.work
        self._children.append(child)
        self._champions = self._champions or [child] * len(point.values)
        for objective, champion in enumerate(self._champions):
            if self._rank(child, objective) <= self._rank(champion, objective):
                self._champions[objective] = child
            is_near = point.values[objective] < self._params.near * champion.point.values[objective]
            if mother and is_near and self._rank(child, objective)[:2] < self._rank(mother, objective)[:2]:
                self._gains.append((objective, mother.point.plan, point.plan))
        if self._front is before:
            return "no gain"
        progress.note(point)
        if not point.excess:
            least = tuple(map(min, point.values, self._history[-1][1:])) if self._history else point.values
            if not self._history or least != self._history[-1][1:]:
                earlier = [row for row in self._history if row[0] < progress.evaluations]  # starts share a count
                self._history = [*earlier, (progress.evaluations, *least)]
        return "gain"

    def _rank(self, individual: _Individual, objective: int) -> tuple[object, ...]:
        point, penalty = individual.point, (individual.work + self._params.free_work) ** self._params.thrift
        return point.excess, point.values[objective] * penalty, point.values
