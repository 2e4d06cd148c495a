"""The stages of the main job. Each imports what it needs as it runs, so that a bad file is reported at once."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from stream_sim.model.loops import LOOPS
from stream_sim.model.mapping.rules import Rule
from stream_sim.pipeline.options import DEFAULT_PATIENCE, DEFAULT_WORK
from stream_sim.pipeline.progress import ProgressBar
from stream_sim.stages.pipeline import Context, Stage
from stream_sim.support.errors import InputError
from stream_sim.support.interrupts import interrupt_guard

if TYPE_CHECKING:
    from stream_sim.engine.tiling.plan import LayerPlan, Plan
    from stream_sim.evaluation.scme import StreamCostModelEvaluation
    from stream_sim.search.nsga2 import Result


class AcceleratorParserStage(Stage):
    """Reads the hardware."""

    gives = ("accelerator",)

    def run(self, context: Context) -> None:
        from stream_sim.formats.hardware.reader import read_hardware

        context.accelerator = read_hardware(context.options.accelerator)


class ONNXModelParserStage(Stage):
    """Reads the network, or several."""

    gives = ("workload",)

    def run(self, context: Context) -> None:
        from stream_sim.formats.deployment import READING, read_deployment

        reading = {name: getattr(context.options, name) for name in READING}
        context.workload = read_deployment(context.options.workload_path, **reading)


class GenerateCNWorkloadHybridStage(Stage):
    """Reads the mapping, and finds which cores, tiles and stacks it leaves open."""

    needs = ("accelerator", "workload")
    gives = ("constraints",)

    def run(self, context: Context) -> None:
        from stream_sim.formats.mapping.reader import read_mapping
        from stream_sim.model.mapping.constraints import on_host_error, resolve

        mapping = read_mapping(context.options.mapping_path)
        if context.options.preload:  # last, so that the user's own rules win
            mapping = replace(mapping, rules=(*mapping.rules, Rule("*", preload="auto", lenient=True)))
        context.constraints = resolve(mapping, context.workload, context.accelerator, context.options.fusion)
        context.workload = workload = context.constraints.workload
        on_host = [x for x, rule in zip(workload.layers, context.constraints.rules, strict=True) if not rule.cores]
        if on_host and context.options.strict:
            raise on_host_error(workload, on_host)


class IntraCoreMappingStage(Stage):
    """Sets up the cost of tiles on cores, and checks that every layer fits one."""

    needs = ("constraints",)
    gives = ("space",)

    def run(self, context: Context) -> None:
        from stream_sim.pipeline.compiling import compiling_ahead
        from stream_sim.pipeline.limits import aim_of
        from stream_sim.search.space import Space

        goals = aim_of(context.options, context.accelerator.clock_hz).mapper_goals
        with ProgressBar(context.options.progress, "Costing layers"), compiling_ahead():
            context.space = Space(context.constraints, goals)


class InterCoreMappingStage(Stage):
    """Searches the plans, and schedules each of the Pareto front in full."""

    needs = ("space",)
    gives = ("hall_of_fame",)

    def run(self, context: Context) -> None:
        from stream_sim.engine.bounds import both_bounds
        from stream_sim.evaluation.evaluate import evaluate_plan
        from stream_sim.evaluation.scme import Baseline, SearchRecord
        from stream_sim.model.mapping.resolved import as_mapping
        from stream_sim.pipeline.limits import aim_of, check_kept, check_reachable, limits_note
        from stream_sim.pipeline.starts import baseline_of, resumed_plans
        from stream_sim.search.nsga2 import Search
        from stream_sim.search.stopping import Effort

        options, space = context.options, context.space
        if (context.workload, context.accelerator) != (space.simulator.workload, space.simulator.accelerator):
            raise InputError(
                "A stage changed the workload or the accelerator after the mapping was applied to them. "
                "Put it before GenerateCNWorkloadHybridStage."
            )
        aim, is_open = aim_of(options, context.accelerator.clock_hz), options.is_effort_open
        effort = Effort(
            evaluations=options.most_evaluations,
            population=options.nb_ga_individuals,
            seed=options.seed,
            jobs=options.threads,
            time_limit_s=options.time_limit,
            patience=DEFAULT_PATIENCE if is_open else options.patience,
            work=DEFAULT_WORK if is_open and options.time_limit is None else None,
        )
        with ProgressBar(options.progress, "Searching", effort.evaluations) as bar, interrupt_guard():
            bounds = both_bounds(space.constraints)
            check_reachable(aim, bounds[0])
            starts, baseline = [] if options.resume is None else resumed_plans(options.resume, space), None
            if options.baseline is not None:
                plan, figures, notes = baseline_of(options.baseline, space)
                starts, baseline = [plan, *starts], Baseline(*figures[:3])
                context.assumptions += notes
            result = Search(space, aim, effort, bar.show_front).run(starts)
            check_kept(aim, result.front[0], result.evaluations)
            context.evaluations = result.evaluations
            context.assumptions[:0] = _assumptions(context, result, bool(starts)) + limits_note(aim)
            bar.say(f"ended; scheduling the {len(result.front)} plan(s) of the front in full")
            held_to = as_mapping(space.constraints)
            record = SearchRecord(aim.objectives, aim.limits, options.seed, *result[1:4], baseline, held_to)
            rules, notes = space.constraints.rules, context.assumptions
            in_full = partial(
                evaluate_plan, space.simulator, rules=rules, assumptions=notes, bounds=bounds, search=record
            )
            plans = [point.plan for point in result.front]
            context.hall_of_fame = _each_in_full(in_full, plans, effort.jobs, may_drop=options.resume is None)


def _each_in_full(
    in_full: "Callable[[Plan], StreamCostModelEvaluation]", plans: "list[Plan]", jobs: int, may_drop: bool
) -> "list[StreamCostModelEvaluation]":
    """A plan for which the memory does not suffice is tried again alone, and then does not cost the others."""

    def attempt(plan: "Plan") -> "StreamCostModelEvaluation | None":
        with suppress(MemoryError):
            return in_full(plan)
        return None

    with ThreadPoolExecutor(jobs) as pool:
        together = list(pool.map(attempt, plans))
    front = list(filter(None, (scme or attempt(plan) for scme, plan in zip(together, plans, strict=True))))
    if dropped := len(plans) - len(front):
        if not (front and may_drop):
            raise MemoryError
        for scme in front:
            scme.assumptions.append(f"{dropped} plan(s) of the front are left out: the memory ran out to record them.")
    return front


def _assumptions(context: Context, result: "Result", has_starts: bool) -> list[str]:
    notes = [*context.constraints.assumptions, *context.workload.assumptions, *context.accelerator.assumptions]
    notes += _smaller_tiles(context, result.front[0].plan.layers)
    if any(context.space.simulator.costs.limits_tiles):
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
    is_default = context.options.most_evaluations == 1 and not (has_starts or result.obstacle)
    return notes + (_defaults(context) if is_default else [])


def _smaller_tiles(context: Context, choices: "tuple[LayerPlan, ...]") -> list[str]:
    notes = []
    for layer, rule, choice in zip(context.workload.layers, context.constraints.rules, choices, strict=True):
        asked = rule.tile_of(choice.partition(layer.dims)) or ()
        if cut := [f"{LOOPS[n]}: {choice.tile[n]}" for n, size in enumerate(asked) if choice.tile[n] < size]:
            notes.append(f'{rule.where}: this tile of "{layer.name}" cannot run, and is cut to {{{", ".join(cut)}}}.')
    return notes


def _defaults(context: Context) -> list[str]:
    constraints = context.constraints
    rules = [rule for rule in constraints.rules if rule.cores]
    is_open = {
        "each layer goes to the cores that compute it soonest": any(
            len(context.space.cores[i]) > context.space.partition_counts(i)[0] for i in context.space.on_chip
        ),
        "tiles are as large as fits": any(rule.tile is None and rule.tiles is None for rule in rules),
        "no layers are fused": constraints.stacks is None,
        "prefetching has no limit": constraints.prefetch is None,
        f"the mapper minimises {context.space.goals[0]}": any(rule.minimize is None for rule in rules),
    }
    taken = [default for default, applies in is_open.items() if applies]
    return [f"With no search, where the mapping is silent: {'; '.join(taken)}."] if taken else []
