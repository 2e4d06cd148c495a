"""NSGA-II over plans. Each child has a seed of its own, drawn here, so processes never change the result."""

import itertools
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from random import Random
from typing import NamedTuple

from stream_sim.engine.bounds import Bound
from stream_sim.engine.schedule.simulator import MOST_ACCESSES
from stream_sim.engine.tiling.plan import Plan
from stream_sim.model.loops import OX, OY
from stream_sim.search.heuristics import first_heuristics, is_huge, random_heuristic, staged_heuristics
from stream_sim.search.objectives import Objectives, Point, as_cost, with_point
from stream_sim.search.offspring import Breeder, Brood, Individual, Made, Mutated, Task
from stream_sim.search.operators import crossed, replayed
from stream_sim.search.params import SearchParams
from stream_sim.search.population import Population
from stream_sim.search.seeds import adopted, first_job, seeded, simulated
from stream_sim.search.selection import thinned
from stream_sim.search.space import Space
from stream_sim.search.splicing import spliced
from stream_sim.search.statistics import Fate, OperatorStatistics
from stream_sim.search.stopping import Ending, Progress, StopRule
from stream_sim.search.workers import Workers
from stream_sim.search.yields import TRIAL_WORK, Yields, gain_of
from stream_sim.support.errors import InputError
from stream_sim.support.interrupts import InterruptGuard, interrupt_guard
from stream_sim.support.process import collector_paused


class Result(NamedTuple):
    front: list[Point]  # best in the first objective first
    evaluations: int
    ending: Ending
    history: tuple[tuple[float, ...], ...]  # at each gain: the evaluations, and the best of each objective
    front_size: int  # before it was thinned
    obstacle: str | None  # why the default plan could not be the first
    lost_starts: int  # that cannot run here
    statistics: tuple[OperatorStatistics, ...]


class _Pending(NamedTuple):
    source: Made | Mutated
    mother: Individual | None
    evaluations: int  # that it may take


def _made(operator: str, make: Callable[[Space], Plan], mother: Individual | None = None) -> _Pending:
    return _Pending(Made(operator, make), mother, 1)


class Search:
    def __init__(
        self,
        space: Space,
        objectives: Objectives,
        stop: StopRule,
        params: SearchParams,
        report: Callable[[int, list[Point]], None],
        bound: Bound,
    ) -> None:
        self._space, self._objectives, self._stop, self._params, self._report = space, objectives, stop, params, report
        self._rng, self._progress = Random(params.seed), Progress()
        self._statistics: dict[str, OperatorStatistics] = {}
        self._seen: set[Plan] = set()
        self._front: list[Point] = []
        self._reported, self._yields = 0, Yields()
        is_streamed = "throughput" in objectives.all_names or objectives.functions or space.constraints.workload.timings
        self._heuristics = [*first_heuristics(space), *(staged_heuristics(space) if is_streamed else ())]
        self._constructions = sum(heuristic.is_first for heuristic, _ in self._heuristics)
        self._breeder = Breeder(space, objectives, params)
        self._population = Population(objectives, params, bound, self._rng)
        self._history: list[tuple[float, ...]] = []

    def run(self, starts: Sequence[Plan] = ()) -> Result:
        """The front is never worse than `starts`, which cost none of the budget.

        Once they are simulated, Ctrl-C or a lack of memory ends the search with the front found so far.
        """
        first, obstacle = self._begin(starts)
        params = self._params
        with interrupt_guard() as guard, collector_paused():
            lost_starts = self._admit_starts(first, starts)
            earlier = self._front if starts else []
            guard.hold()
            with closing(Workers(self._breeder, params.jobs, self._progress)) as workers:
                try:
                    ending = self._evolve(self._sources(first), workers, guard)
                except KeyboardInterrupt:
                    ending = "interrupt"
                except MemoryError:
                    ending = "memory limit"
            is_scenario = bool(self._space.constraints.workload.timings)  # whose results keep all their frames
            room = params.stored_accesses // max(
                1, *(x.spent if is_scenario else x.work for x in self._population.champions)
            )
            front = thinned(self._front, min(max(room, params.fewest_solutions), params.most_solutions), earlier)
        names = self._objectives.names
        history = tuple((count, *map(as_cost, names, least)) for count, *least in self._history)
        spent = self._progress.evaluations, ending, history
        return Result(front, *spent, len(self._front), obstacle, lost_starts, tuple(self._statistics.values()))

    def _begin(self, starts: Sequence[Plan]) -> tuple[Plan, str | None]:
        first, outcome, obstacle = first_job(self._space, starts, is_searched=self._stop.evaluations > 1)
        for_memory = "memory" in self._space.goals  # line buffers need a tile for each line
        self._lines = sum(max(layer.dims[OY], layer.dims[OX]) for layer in self._space.layers if for_memory)
        self._admit(self._breeder.individual(first, outcome), None)
        return first.plan, obstacle

    def _admit_starts(self, first: Plan, starts: Sequence[Plan]) -> int:
        """All of them, however fine they are and however late it is. Returns how many cannot run here."""
        lost = len(starts)
        for plan in starts:
            with suppress(InputError):
                start = self._breeder.individual(*simulated(self._space, adopted(self._space, first, plan)))
                self._admit(start, None, is_free=True)
                lost -= 1
        return lost

    def _evolve(self, sources: Iterator[_Pending], workers: Workers, guard: InterruptGuard) -> Ending:
        params, progress, barren, taken = self._params, self._progress, 0, 0
        broods = self._broods(sources, workers)
        while not (ending := self._stop.ending(progress, is_seeded=taken >= self._constructions)):
            if guard.is_pressed:
                return "interrupt"
            barren, taken = 0 if self._take(*next(broods)) else barren + 1, taken + 1
            self._population.renew()
            if progress.evaluations >= self._reported + params.population:
                self._report(progress.evaluations, self._front)
                self._reported = progress.evaluations
            if barren > params.most_barren or not self._space.on_chip:
                return "no new plans"
        return ending

    def _broods(self, sources: Iterator[_Pending], workers: Workers) -> Iterator[tuple[Brood, _Pending]]:
        """In the order in which they were begun, a fixed number of batches later, so that workers seldom wait."""
        params, promised = self._params, 0
        batches: deque[tuple[Callable[[], Iterable[Brood]], list[_Pending]]] = deque()
        while True:
            while len(batches) < params.in_flight and self._progress.evaluations + promised < self._stop.evaluations:
                batch, work = [], 0
                while work < params.batch_work and (
                    left := self._stop.evaluations - self._progress.evaluations - promised
                ):
                    source, mother, count = next(sources)
                    if count > left and isinstance(source, Mutated):
                        source, count = source._replace(trials=int(left) - 1), int(left)
                    batch.append(_Pending(source, mother, count))
                    promised += count
                    work += TRIAL_WORK * count + (mother.spent if mother else params.batch_work)
                batches.append((workers.submit([self._task(each.source) for each in batch]), batch))
            results, batch = batches.popleft()
            for brood, pending in zip(results(), batch, strict=True):
                promised -= pending.evaluations
                yield brood, pending

    def _task(self, source: Made | Mutated) -> Task:
        """A plan may be a few times as fine as the best so far, so that no one plan stalls the search."""
        params, finer = self._params, self._params.finer
        tiles = max(
            finer * self._lines, *(finer * champion.point.tile_count for champion in self._population.champions)
        )
        accesses = max(16 * finer * self._lines, *(finer * champion.work for champion in self._population.champions))
        slack = params.seed_slack if isinstance(source, Made) and source.operator == "construction" else 1
        most_accesses = min(max(slack * params.most_accesses, accesses), MOST_ACCESSES)
        deadline = time.monotonic() + self._stop.seconds - self._progress.seconds
        return Task(source, max(slack * params.most_tiles, tiles), most_accesses, deadline)

    def _take(self, brood: Brood, pending: _Pending) -> bool:
        """Whether it has tried anything new."""
        source, mother, _ = pending
        self._progress.evaluations += brood.screened
        self._progress.work += brood.work
        child = "repeat" if brood.plan in self._seen else brood.child  # a worker knows only its own plans
        fate = child if isinstance(child, str) else self._admit(child, mother)
        if isinstance(source, Mutated):
            gain, work = 0.0, brood.work
            if not isinstance(child, str):
                gain = gain_of(source.mother.course.figures, child.point.figures, source.worth)
                work += child.spent
            self._yields.note(bool(source.trials), gain * (fate == "gain"), work, len(brood.trials))
        for names, own_fate, seconds in brood.trials:
            for name in names:
                so_far = self._statistics.get(name) or OperatorStatistics(name)
                self._statistics[name] = so_far.with_try(own_fate or fate, seconds / len(names))
        return bool(brood.screened) or fate in ("gain", "no gain")

    def _sources(self, first: Plan) -> Iterator[_Pending]:
        space, rng, params, population = self._space, self._rng, self._params, self._population
        at_random = ((random_heuristic(space, rng), None) for _ in range(0 if is_huge(space) else params.random_seeds))
        for heuristic, prefetch in (*self._heuristics, *at_random):
            if heuristic.is_first or self._progress.work < params.seeding_work:
                operator = "construction" if heuristic.is_first else "seeding"
                yield _made(operator, partial(seeded, start=first, heuristic=heuristic, prefetch=prefetch))
        for count in itertools.count():
            if count in params.first_splices or count % params.splice_period == params.splice_period - 1:
                plan = spliced(space, [each.parent for each in population.members], rng.choice(params.seam_shares))
                yield _made("splice", partial(adopted, start=first, plan=plan))
            for champion, gains in zip(population.champions, population.gains, strict=True):
                if changes := [change for change in gains if change[1] is not champion.point.plan]:
                    gains.clear()
                    yield _made("replay", partial(replayed, mother=champion.point.plan, changes=changes))
            (mother, worth), seed = population.pick(self._front), rng.getrandbits(64)
            is_end = any(mother is champion for champion in population.champions)
            if rng.random() < (params.crossover_rate if is_end else params.inner_crossover_rate):
                father = population.tournament().point.plan
                yield _made("crossover", partial(crossed, seed=seed, mother=mother.point.plan, father=father), mother)
            else:
                trials = self._trials(mother)
                yield _Pending(Mutated(mother.parent, seed, trials, worth), mother, trials + 1)

    def _trials(self, mother: Individual) -> int:
        """A plan of a few layers and tiles is as quick to simulate as an excerpt."""
        params, count = self._params, len(self._space.on_chip)
        trials = max(round(params.trials_per_layer * count), mother.work // params.work_per_trial)
        is_screened = trials >= params.fewest_trials and self._rng.random() < self._yields.screening_rate
        return min(trials, params.most_trials) * is_screened

    def _admit(self, child: Individual, mother: Individual | None, is_free: bool = False) -> Fate:
        point, before, progress = child.point, self._front, self._progress
        if point.plan in self._seen:
            return "repeat"
        self._front = with_point(before, point)
        self._seen.add(point.plan)
        if not is_free:
            progress.evaluations += 1
            progress.work += child.spent
        self._population.add(child, mother)
        if self._front is before:
            return "no gain"
        progress.note(point)
        if not point.excess:
            least = tuple(map(min, point.values, self._history[-1][1:])) if self._history else point.values
            if not self._history or least != self._history[-1][1:]:
                earlier = [row for row in self._history if row[0] < progress.evaluations]  # starts share a count
                self._history = [*earlier, (progress.evaluations, *least)]
        return "gain"
