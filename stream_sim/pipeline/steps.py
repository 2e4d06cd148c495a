"""The five steps. Each imports what it needs as it runs, so that `--help`, or the error of a bad file, is quick."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from stream_sim.formats.deployment import READING, read_deployment
from stream_sim.model.rules import Rule
from stream_sim.pipeline.options import Options
from stream_sim.pipeline.progress import ProgressBar

if TYPE_CHECKING:
    from stream_sim.evaluation.hall_of_fame import HallOfFame
    from stream_sim.model.hardware.accelerator import Accelerator
    from stream_sim.model.mapping.constraints import Constraints
    from stream_sim.model.workload.network import Workload
    from stream_sim.search.space import Space


def read_accelerator(options: Options) -> "Accelerator":
    from stream_sim.formats.hardware.reader import read_hardware

    return read_hardware(options.hardware)


def read_network(options: Options, **reading: bool) -> "Workload":
    return read_deployment(options.workload, **{name: getattr(options, name) for name in READING}, **reading)


def apply_mapping(options: Options, accelerator: "Accelerator", workload: "Workload") -> "Constraints":
    """Finds which cores, tiles and stacks the mapping leaves open."""
    from stream_sim.formats.mapping.reader import read_mapping
    from stream_sim.model.mapping.constraints import on_host_error, resolve
    from stream_sim.model.mapping.scenarios import with_own_mappings

    mapping = options.mapping(workload) if callable(options.mapping) else read_mapping(options.mapping, workload)
    mapping, workload = with_own_mappings(mapping, workload)
    if options.preload:  # last, so that the user's own rules win
        mapping = replace(mapping, rules=(*mapping.rules, Rule("*", preload="auto", lenient=True)))
    constraints = resolve(mapping, workload, accelerator, options.fusion)
    on_host = [x for x, rule in zip(constraints.workload.layers, constraints.rules, strict=True) if not rule.cores]
    if on_host and options.strict:
        raise on_host_error(constraints.workload, on_host)
    return constraints


def cost_layers(options: Options, constraints: "Constraints") -> "Space":
    """Sets up the cost of tiles on cores, and checks that every layer fits one."""
    from stream_sim.pipeline.compiling import compiling_ahead
    from stream_sim.pipeline.limits import objectives_of
    from stream_sim.search.space import Space

    goals = objectives_of(options, constraints.accelerator.clock_hz).mapper_goals
    with ProgressBar(options.progress, "Costing layers"), compiling_ahead():
        return Space(constraints, goals)


def search(options: Options, space: "Space", assumptions: Sequence[str] = ()) -> "HallOfFame":
    """Searches the plans, and schedules each of the Pareto front in full."""
    from stream_sim.pipeline.searching import pareto_front

    return pareto_front(options, space, assumptions)


def constraints_of(options: Options) -> "Constraints":
    """The first three steps."""
    return apply_mapping(options, read_accelerator(options), read_network(options))
