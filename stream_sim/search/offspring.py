"""Makes one child, and simulates it. All follows from its task, so it may run anywhere."""

import time
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from stream_sim.engine.schedule.simulator import CostedPlan, Outcome
from stream_sim.engine.tiling.plan import Plan
from stream_sim.search.course import course_of
from stream_sim.search.measures import Measures
from stream_sim.search.objectives import Objectives, Point
from stream_sim.search.operators import MUTATIONS, Child, Parent, drawn, repeat_in_alike_layers
from stream_sim.search.params import SearchParams
from stream_sim.search.screening import Worth, excerpt_around, screen
from stream_sim.search.space import Space
from stream_sim.search.statistics import Fate
from stream_sim.support.errors import InputError


class Individual(NamedTuple):
    point: Point
    parent: Parent
    work: int  # reads and writes of blocks, in one frame
    spent: int  # and in all that was simulated


class Made(NamedTuple):
    """A plan that needs no chance."""

    operator: str
    make: Callable[[Space], Plan]


class Mutated(NamedTuple):
    mother: Parent
    seed: int
    trials: (
        int  # the most mutations to screen, of which the child has those that gain. With none, it has one unscreened
    )
    worth: Worth


class Task(NamedTuple):
    source: Made | Mutated
    most_tiles: int
    most_accesses: int
    deadline: float


class Trial(NamedTuple):
    operators: list[str]
    fate: Fate | None  # None is the child's
    seconds: float


class Brood(NamedTuple):
    plan: Plan | None
    child: Individual | Fate
    trials: list[Trial]
    screened: int  # of the trials
    work: int  # beside that of the child


class Breeder:
    def __init__(self, space: Space, objectives: Objectives, params: SearchParams) -> None:
        self._space, self._objectives, self._params = space, objectives, params
        self._mutations = [mutation for mutation in MUTATIONS if mutation.applies(space)]
        self._local_mutations = [mutation for mutation in self._mutations if mutation.is_local]
        self._seen: set[Plan] = set()  # of its own tasks, which it takes in order

    def individual(self, job: CostedPlan, outcome: Outcome) -> Individual:
        measures = Measures(self._space.simulator, outcome, self._objectives.rate_hz)
        point, course = self._objectives.point_of(job, measures), course_of(self._space.simulator, outcome)
        if (blame := measures.stream_blame()) is not None:
            course = course._replace(blame=blame, figures=measures.figures)
        return Individual(point, Parent(job.plan, course), len(outcome.tiling.accesses), measures.work)

    def __call__(self, task: Task) -> Brood:
        source, began = task.source, time.perf_counter()
        if time.monotonic() > task.deadline:
            return Brood(None, "no gain", [], 0, 0)
        if isinstance(source, Mutated) and source.trials:
            return self._improved(task, source)
        names = [source.operator] if isinstance(source, Made) else []
        plan: Plan | None
        try:
            if isinstance(source, Made):
                plan = source.make(self._space)
            else:
                child = Child(self._space, Random(source.seed), source.mother)
                for mutation in drawn(self._mutations, child.rng, self._params.further_mutation_rate):
                    names.append(mutation.name)
                    mutation.mutate(child)
                plan = self._repeated(child)
            result = self._simulated(task, plan)
        except InputError:  # a tile with no loop nest, or too many tiles
            plan, result = None, "rejection"
        return Brood(plan, result, [Trial(names, None, time.perf_counter() - began)], 0, 0)

    def _improved(self, task: Task, source: Mutated) -> Brood:
        space, rng, (plan, course) = self._space, Random(source.seed), source.mother
        trials, screened, work = list[Trial](), 0, 0
        most_work = self._params.screening_share * course.work.sum()
        while len(trials) < source.trials and work < most_work and time.monotonic() < task.deadline:
            began, child = time.perf_counter(), Child(space, rng, Parent(plan, course))
            mutations = drawn(self._local_mutations, rng, self._params.further_mutation_rate / 2)
            fate: Fate | None = "repeat"
            try:
                for mutation in mutations:
                    mutation.mutate(child)
                if indices := excerpt_around(space, plan, changed := child.plan()):
                    gain, spent = screen(space, plan, changed, indices, course, source.worth)
                    screened, work, fate = screened + 1, work + spent, "no gain"
                    if gain > self._params.least_gain:
                        plan, fate = self._repeated(child), None
            except InputError:
                fate = "rejection"
            trials.append(Trial([mutation.name for mutation in mutations], fate, time.perf_counter() - began))
        return Brood(
            plan, "repeat" if plan is source.mother.plan else self._simulated(task, plan), trials, screened, work
        )

    def _repeated(self, child: Child) -> Plan:
        if child.rng.random() < self._params.alike_rate:
            repeat_in_alike_layers(child)
        return child.plan()

    def _simulated(self, task: Task, plan: Plan) -> Individual | Fate:
        if plan in self._seen:
            return "repeat"
        try:
            if (job := self._space.simulator.cost(plan)).tile_count > task.most_tiles:
                return "rejection"
            child = self.individual(job, self._space.simulator.simulate(job, task.most_accesses))
        except InputError:  # too many tiles or blocks, or no room for its preloads
            return "rejection"
        self._seen.add(plan)
        return child
