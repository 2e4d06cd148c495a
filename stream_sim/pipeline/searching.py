"""The last step: the search, and the SCMEs of its front."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from stream_sim.engine.bounds import Bound, both_bounds, lower_bound
from stream_sim.engine.tiling.plan import Plan
from stream_sim.evaluation.evaluate import Evaluator
from stream_sim.evaluation.hall_of_fame import HallOfFame
from stream_sim.evaluation.scme import Baseline, SearchRecord, StreamCostModelEvaluation
from stream_sim.model.loops import LOOPS
from stream_sim.model.mapping.constraints import Constraints, as_mapping
from stream_sim.pipeline.deadlines import check_deadlines, check_schedulable
from stream_sim.pipeline.limits import check_kept, check_reachable, limits_note, objectives_of
from stream_sim.pipeline.options import DEFAULT_EVALUATIONS, Options
from stream_sim.pipeline.progress import ProgressBar
from stream_sim.pipeline.starts import baseline_of, resumed_plans
from stream_sim.search.measures import Measures
from stream_sim.search.nsga2 import Result, Search
from stream_sim.search.objectives import Objectives
from stream_sim.search.params import SearchParams
from stream_sim.search.space import Space
from stream_sim.search.stopping import StopRule
from stream_sim.support.assumptions import about
from stream_sim.support.interrupts import interrupt_guard

_WORK_LIMIT, _MOST_PATIENCE = 80_000_000, 2_000
_PATIENCE_PER_CHOICE, _IDLE_WORK_PER_CHOICE = 40, 400_000


def choice_count(space: Space, objectives: Objectives) -> int:
    """How much there is to search: more for a layer that has a choice of cores, and for a front than for one best."""
    layers = {space.identical[index] for index in space.on_chip}
    return sum(4 if len(space.cores[index]) > 1 else 1 for index in layers) * len(objectives.names) ** 2


def stop_rule_of(options: Options, choices: int, work: int = _WORK_LIMIT) -> StopRule:
    """The user's limits, and those defaults that none of them replaces."""
    rule = StopRule(options.evaluations or math.inf, options.time_limit or math.inf, options.patience or math.inf)
    if options.nb_ga_generations is not None:
        return rule | StopRule(options.nb_ga_individuals * (options.nb_ga_generations + 1))
    if options.evaluations:
        return rule
    rule |= StopRule(DEFAULT_EVALUATIONS)
    if options.patience:
        return rule
    if options.time_limit:
        return rule | StopRule(patience=_MOST_PATIENCE)
    patience = min(_PATIENCE_PER_CHOICE * max(choices, 1), _MOST_PATIENCE)
    return rule | StopRule(patience=patience, idle_work=_IDLE_WORK_PER_CHOICE * max(choices, 1)) | StopRule(work=work)


def pareto_front(options: Options, space: Space, assumptions: Sequence[str], work: int = _WORK_LIMIT) -> HallOfFame:
    constraints, notes = space.constraints, list(assumptions)
    objectives = objectives_of(options, constraints.accelerator.clock_hz)
    stop = stop_rule_of(options, choice_count(space, objectives), work)
    params = SearchParams(population=options.nb_ga_individuals, seed=options.seed, jobs=options.processes)
    with ProgressBar(options.progress, "Searching", int(stop.evaluations)) as bar, interrupt_guard():
        bounds = both_bounds(constraints)
        check_reachable(objectives, constraints, bounds[0])
        check_schedulable(constraints, is_searched=stop.evaluations > 1)
        starts, baseline = [] if options.resume is None else resumed_plans(options.resume, space), None
        if options.baseline is not None:
            plan, figures, of_baseline = baseline_of(options.baseline, space)
            starts, baseline, notes = [plan, *starts], Baseline(*figures[:3]), notes + of_baseline
        result = Search(space, objectives, stop, params, bar.show_front, _guide(constraints, bounds[0])).run(starts)
        if result.front[0].excess:
            simulator = space.simulator
            closest = Measures(simulator, simulator.simulate(simulator.cost(result.front[0].plan)), objectives.rate_hz)
            if closest.scenario and stop.evaluations > 1:
                check_deadlines(closest.scenario, constraints, result.evaluations)
            check_kept(objectives, closest, result.evaluations)
        is_default = stop.evaluations == 1 and not (starts or result.obstacle)
        notes[:0] = _assumptions(space, result) + (_defaults(space) if is_default else []) + limits_note(objectives)
        bar.say(f"ended; scheduling the {len(result.front)} plan(s) of the front in full")
        asked = objectives.names, objectives.limits, options.seed
        spent = result.evaluations, result.ending, result.history
        record = SearchRecord(*asked, *spent, baseline, as_mapping(constraints), result.statistics)
        in_full = Evaluator(space.simulator, constraints, notes, bounds, record, objectives)
        plans = [point.plan for point in result.front]
        return HallOfFame(_each_in_full(in_full, plans, params.jobs, may_drop=options.resume is None))


def _guide(constraints: Constraints, bound: Bound) -> Bound:
    """A bound says little of a user's cost model. That of our own tells the search better when it is nearly done."""
    chip = constraints.accelerator
    if not any(core.cost_model for core in chip.cores):
        return bound
    ours = replace(chip, cores=tuple(replace(core, cost_model=None) for core in chip.cores))
    return lower_bound(replace(constraints, accelerator=ours))


def _each_in_full(
    in_full: Callable[[Plan], StreamCostModelEvaluation], plans: list[Plan], jobs: int, may_drop: bool
) -> list[StreamCostModelEvaluation]:
    """A plan for which the memory does not suffice is tried again alone, and then does not cost the others."""

    def attempt(plan: Plan) -> StreamCostModelEvaluation | None:
        with suppress(MemoryError):
            return in_full(plan)
        return None

    with ThreadPoolExecutor(jobs) as pool:
        together = list((pool.map if min(jobs, len(plans)) > 1 else map)(attempt, plans))
    front = list(filter(None, (scme or attempt(plan) for scme, plan in zip(together, plans, strict=True))))
    if dropped := len(plans) - len(front):
        if not (front and may_drop):
            raise MemoryError
        for scme in front:
            scme.assumptions.append(f"{dropped} plan(s) of the front are left out: the memory ran out to record them.")
    return front


def _assumptions(space: Space, result: Result) -> list[str]:
    constraints = space.constraints
    notes = [*constraints.assumptions, *constraints.workload.assumptions, *constraints.accelerator.assumptions]
    notes += _smaller_tiles(constraints, result.front[0].plan)
    if any(space.simulator.costs.limits_tiles):
        notes.append(
            "An outermost memory has several instances, or is an inner one for another operand. "
            "Each tile fits it exactly, but other blocks are counted against its total size alone."
        )
    if result.obstacle:
        notes.append(f"Another plan stands in for the default one, which cannot be simulated: {result.obstacle}")
    if result.lost_starts:
        notes.append(f"{result.lost_starts} of the plans to start from cannot run on this chip with this mapping.")
    if result.front_size > len(result.front):
        notes.append(f"The front has {result.front_size:,} plans. The {len(result.front)} least crowded are kept.")
    if result.ending in ("interrupt", "time limit", "memory limit"):
        notes.append(f"The search stopped at the {result.ending}, after {result.evaluations:,} evaluations.")
    return notes


def _smaller_tiles(constraints: Constraints, plan: Plan) -> list[str]:
    notes = []
    for layer, rule, choice in zip(constraints.workload.layers, constraints.rules, plan.layers, strict=True):
        asked = rule.tile_of(choice.partition(layer.dims)) or ()
        if cut := [f"{LOOPS[n]}: {choice.tile[n]}" for n, size in enumerate(asked) if choice.tile[n] < size]:
            notes.append(f'{rule.where}: this tile of "{layer.name}" cannot run, and is cut to {{{", ".join(cut)}}}.')
    return notes


def _defaults(space: Space) -> list[str]:
    constraints = space.constraints
    rules = [rule for rule in constraints.rules if rule.cores]
    is_open = {
        "cores are those that run each layer soonest": any(
            len(space.cores[i]) > space.partition_counts(i)[0] for i in space.on_chip
        ),
        "tiles are as large as fits, unless smaller ones run faster": any(
            rule.tile is None and rule.tiles is None for rule in rules
        ),
        "no layers are fused": constraints.stacks is None,
        "prefetching goes as far as it can": constraints.prefetch is None,
        f"the mapper minimises {space.goals[0]}": any(rule.minimize is None for rule in rules),
    }
    taken = [default for default, applies in is_open.items() if applies]
    return [about("one run", f"With no search, where the mapping is silent: {'; '.join(taken)}.")] if taken else []
