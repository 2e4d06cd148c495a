"""NSGA-II over plans. Each child has a seed of its own, drawn in one thread, so threads never change the result."""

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
from stream_sim.search.operators import Parent, crossed, mutant, mutations_of, replayed
from stream_sim.search.seeds import adopted, first_job, seeded
from stream_sim.search.selection import select, thinned
from stream_sim.search.space import Space
from stream_sim.search.stopping import Effort, Ending, Stopper
from stream_sim.support.errors import InputError
from stream_sim.support.interrupts import InterruptGuard, interrupt_guard
from stream_sim.support.process import collector_paused

# Each solution is stored with all its events, so of large schedules fewer are kept.
_FEWEST_SOLUTIONS, _MOST_SOLUTIONS, _STORED_ACCESSES = 12, 100, 1_000_000
_IN_FLIGHT = 16  # children that are bred before the first of them is seen
_RANDOM_HEURISTICS = 16
_CROSSOVER_RATE, _CHAMPION_RATE, _FIRST_CHAMPION_RATE = 0.08, 0.7, 0.6
_NEAR = 1.1  # to a champion, for a gain to be tried on it too
_MOST_BARREN = 3_000  # tries in a row that give no new plan
# A plan may be this fine, or a few times as fine as the default, so that no one plan stalls the search.
_MOST_TILES, _MOST_ACCESSES, _FINER = 20_000, 300_000, 4
_THRIFT, _FREE_WORK = 0.006, 2_000  # twice the work must gain 0.4%


class Result(NamedTuple):
    front: list[Point]  # best in the first objective first
    evaluations: int
    ending: Ending
    history: tuple[tuple[float, ...], ...]  # at each gain: the evaluations, and the least of each objective
    front_size: int  # before it was thinned
    obstacle: str | None  # why the default plan could not be the first
    lost_starts: int  # that cannot run here


class _Individual(NamedTuple):
    point: Point
    parent: Parent
    work: int


class _OffspringTask(NamedTuple):
    make: Callable[[], Plan]
    mother: _Individual | None = None


class Search:
    def __init__(
        self, space: Space, aim: Objectives, effort: Effort, report: Callable[[int, list[Point]], None]
    ) -> None:
        self._space, self._aim, self._effort, self._report = space, aim, effort, report
        self._rng, self._stopper = Random(effort.seed), Stopper(effort)
        self._seen: set[Plan] = set()
        self._front: list[Point] = []
        self._population: list[_Individual] = []
        self._children: list[_Individual] = []
        self._champions: list[_Individual] = []  # the best in each objective
        self._gains: list[tuple[int, Plan, Plan]] = []  # changes that improved an objective, and wait to be replayed
        self._history: list[tuple[float, ...]] = []

    def run(self, starts: Sequence[Plan] = ()) -> Result:
        """The front is never worse than `starts`, which cost none of the effort.

        Once they are simulated, Ctrl-C or a lack of memory ends the search with the front found so far.
        """
        first, obstacle = self._begin(starts)
        pool = ThreadPoolExecutor(self._effort.jobs)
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
            room = _STORED_ACCESSES // max(1, *(champion.work for champion in self._champions))
            front = thinned(self._front, min(max(room, _FEWEST_SOLUTIONS), _MOST_SOLUTIONS), earlier)
        history = tuple(self._history)
        return Result(front, self._stopper.evaluations, ending, history, len(self._front), obstacle, lost_starts)

    def _begin(self, starts: Sequence[Plan]) -> tuple[Plan, str | None]:
        first, outcome, obstacle = first_job(self._space, starts)
        for_memory = "memory" in self._space.goals  # line buffers need a tile for each line
        rows = sum(max(layer.dims[OY], layer.dims[OX]) for layer in self._space.layers if for_memory)
        self._most_tiles = max(_MOST_TILES, _FINER * first.tile_count, _FINER * rows)
        most_accesses = max(_MOST_ACCESSES, _FINER * len(outcome.tiling.accesses), 16 * _FINER * rows)
        self._most_accesses = min(most_accesses, MOST_ACCESSES)  # or the plan could not be scheduled in full
        self._admit(self._individual(first, outcome), None)
        return first.plan, obstacle

    def _admit_starts(self, first: Plan, starts: Sequence[Plan], pool: ThreadPoolExecutor) -> int:
        """All of them, however fine they are and however late it is. Returns how many cannot run here."""
        simulator = self._space.simulator

        def simulated(plan: Plan) -> _Individual | None:
            try:
                job = simulator.cost(adopted(self._space, first, plan))
                return self._individual(job, simulator.simulate(job))
            except InputError:
                return None

        found = list((pool.map if self._effort.jobs > 1 else map)(simulated, starts))
        for start in filter(None, found):
            if start.point.plan not in self._seen:
                self._admit(start, None, is_free=True)
        return sum(start is None for start in found)

    def _evolve(self, tasks: Iterator[_OffspringTask], pool: ThreadPoolExecutor, guard: InterruptGuard) -> Ending:
        """Children are taken in the order in which they were begun, a fixed number later, so threads never wait."""
        effort, stopper, barren = self._effort, self._stopper, 0
        pending: deque[tuple[_OffspringTask, Callable[[], _Individual | None]]] = deque()
        while not (ending := stopper.ending()):
            if guard.is_pressed:
                return "interrupt"
            for task in islice(tasks, min(_IN_FLIGHT, effort.evaluations - stopper.evaluations) - len(pending)):
                work = partial(self._try, task)
                pending.append((task, pool.submit(work).result if effort.jobs > 1 else work))
            task, result = pending.popleft()
            child, barren = result(), barren + 1
            if child and child.point.plan not in self._seen:
                self._admit(child, task.mother)
                barren = 0
            if len(self._children) >= effort.population:
                rivals = self._population + self._children
                self._population = [rivals[n] for n in select([each.point for each in rivals], effort.population)]
                self._children = []
                self._report(stopper.evaluations, self._front)
            if barren > _MOST_BARREN or not self._space.on_chip:
                return "no new plans"
        return ending

    def _tasks(self, first: Plan) -> Iterator[_OffspringTask]:
        space, rng, mutations = self._space, self._rng, mutations_of(self._space)
        for heuristic, prefetch in first_heuristics(space):
            yield _OffspringTask(partial(seeded, space, first, heuristic, prefetch))
        for _ in range(_RANDOM_HEURISTICS):
            yield _OffspringTask(partial(seeded, space, first, random_heuristic(space, rng), None))
        while True:
            while self._gains:
                objective, before, after = self._gains.pop()
                if (champion := self._champions[objective].point.plan) is not after:
                    yield _OffspringTask(partial(replayed, space, champion, before, after))
            mother, own_rng = self._pick(), Random(rng.getrandbits(64))
            if rng.random() < _CROSSOVER_RATE:
                father = self._tournament()
                yield _OffspringTask(partial(crossed, space, own_rng, mother.point.plan, father.point.plan), mother)
            else:
                yield _OffspringTask(partial(mutant, space, own_rng, mother.parent, mutations), mother)

    def _pick(self) -> _Individual:
        """The ends of the front are what people quote, so they breed most; above all the first objective's."""
        if self._rng.random() > _CHAMPION_RATE:
            return self._tournament()
        return self._champions[0] if self._rng.random() < _FIRST_CHAMPION_RATE else self._rng.choice(self._champions)

    def _tournament(self) -> _Individual:
        rng, population = self._rng, self._population or self._children
        # The population is in order of merit, so the lesser of two indices wins a tournament.
        return population[min(rng.randrange(len(population)), rng.randrange(len(population)))]

    def _try(self, task: _OffspringTask) -> _Individual | None:
        """Runs in any thread."""
        simulator = self._space.simulator
        try:
            if self._stopper.is_late or (plan := task.make()) in self._seen:
                return None
            job = simulator.cost(plan)
            if job.tile_count > self._most_tiles:
                return None
            return self._individual(job, simulator.simulate(job, self._most_accesses))
        except InputError:  # a tile with no loop nest, too many blocks, or no room for its preloads
            return None

    def _individual(self, job: CostedPlan, outcome: Outcome) -> _Individual:
        cycles = blame(outcome.tiling, outcome.residencies, outcome.run, len(job.layers))
        parent = Parent(job.plan, cycles, outcome.run.cores["busy_cycles"])
        return _Individual(self._aim.point_of(job, outcome.figures), parent, len(outcome.tiling.accesses))

    def _admit(self, child: _Individual, mother: _Individual | None, is_free: bool = False) -> None:
        point, before = child.point, self._front
        self._front = with_point(before, point)
        self._seen.add(point.plan)
        if not is_free:
            self._stopper.count(child.work)
        self._stopper.note(point, self._front is not before)
        self._children.append(child)
        self._champions = self._champions or [child] * len(point.values)
        for objective, champion in enumerate(self._champions):
            if _rank(child, objective) <= _rank(champion, objective):
                self._champions[objective] = child
            is_near = point.values[objective] < _NEAR * champion.point.values[objective]
            if mother and is_near and _rank(child, objective)[:2] < _rank(mother, objective)[:2]:
                self._gains.append((objective, mother.point.plan, point.plan))
        if self._front is not before and not point.excess:
            least = tuple(map(min, point.values, self._history[-1][1:])) if self._history else point.values
            if not self._history or least != self._history[-1][1:]:
                earlier = [row for row in self._history if row[0] < self._stopper.evaluations]  # starts share a count
                self._history = [*earlier, (self._stopper.evaluations, *least)]


def _rank(individual: _Individual, objective: int) -> tuple[object, ...]:
    """Finer tiles must pay their way, or ever smaller gains would slow the search to a crawl."""
    point = individual.point
    return point.excess, point.values[objective] * (individual.work + _FREE_WORK) ** _THRIFT, point.values
