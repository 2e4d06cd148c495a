"""Plans that the user gives the search to start from: a baseline, and the front of an earlier run."""

import math
import os
from contextlib import suppress
from typing import Any

from stream_sim.engine.schedule.simulator import Figures
from stream_sim.engine.tiling.plan import Plan
from stream_sim.evaluation.evaluate import plan_of
from stream_sim.evaluation.saved import front_of
from stream_sim.formats.mapping.reader import read_mapping
from stream_sim.model.mapping.constraints import resolve
from stream_sim.pipeline.limits import objectives_of
from stream_sim.pipeline.options import Options
from stream_sim.search.measures import Measures
from stream_sim.search.objectives import Objectives, as_cost
from stream_sim.search.seeds import adopted, first_job, plain_plan
from stream_sim.search.space import Space
from stream_sim.support.errors import InputError, errors_of


def baseline_of(source: Any, space: Space) -> tuple[Plan, Figures, list[str]]:
    """What `evaluate` gives for a mapping, whatever the search's own allows; and notes on the mapping."""
    constraints = space.constraints
    own = resolve(read_mapping(source, constraints.workload), constraints.workload, constraints.accelerator)
    with errors_of("baseline"):
        job, outcome, obstacle = first_job(other := Space(own, space.goals))
    notes = [f"In the baseline, {note}" for note in own.assumptions if note not in constraints.assumptions]
    notes += [f"The baseline leaves choices open, which could not take their defaults: {obstacle}"] * bool(obstacle)
    if own.workload.tensors != constraints.workload.tensors:
        notes.append("The baseline has other bit widths or zeros than this run. For the same, give them in --mapping.")
    return job.plan, Measures(other.simulator, outcome).figures, notes


def resumed_plans(source: Any, space: Space) -> list[Plan]:
    """From a hall of fame, its pickle, or the folder of its run. The chip may differ: plans are simulated anew."""
    label = os.fspath(source) if isinstance(source, str | os.PathLike) else "resume"
    results = front_of(source, label)
    ours = [(layer.name, layer.dims) for layer in space.layers]
    for scme in results:
        if [(layer.name, layer.dims) for layer in scme.workload.layers] != ours:
            raise InputError(
                f"{label}: this result is for {scme.workload.name}, with other layers or sizes than this run has. "
                "Give the same workload, batch and dimensions, or leave resume out."
            )
    return [plan_of(scme) for scme in results]


def check_resumes_in_place(options: Options, space: Space) -> None:
    """The resumed result is an input, so only a front that is no worse may replace it."""
    if change := _change_since(options.resume, space, objectives_of(options, space.constraints.accelerator.clock_hz)):
        raise InputError(
            f"{options.resume}: this run would overwrite the result that it resumes, and lose solutions of it. "
            f"{change}. Give the options that it was made with, or choose another --out."
        )


def _change_since(source: Any, space: Space, objectives: Objectives) -> str | None:
    """What would keep this run from holding all the solutions of the one that it resumes."""
    results = front_of(source, "resume")
    plans, chip, search = resumed_plans(source, space), results[0].accelerator, results[0].search
    if chip.name != space.constraints.accelerator.name:
        return f"It is for {chip.name}"
    if not set(search.objectives) <= set(objectives.names):
        return f"Its objectives were {','.join(search.objectives)}"
    before = {name: as_cost(name, limit) for name, limit in search.limits}
    if any(as_cost(name, limit) < before.get(name, math.inf) for name, limit in objectives.limits):
        return "Its limits were looser"
    with suppress(InputError):
        default = plain_plan(space)
        if all(adopted(space, default, plan) == plan for plan in plans):
            return None
    return "It has plans that this chip, --mapping, --fusion or the lack of --preload does not allow"
