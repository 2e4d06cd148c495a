"""What more of each resource would gain."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.formats.workload import positive
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.pipeline.limits import option_of
from stream_sim.pipeline.progress import ProgressBar
from stream_sim.report.records import WhatIf
from stream_sim.search.objectives import FIGURES, as_cost
from stream_sim.studies.optimize.doubling import Doubling, doublings
from stream_sim.studies.optimize.searching import Front, search_from
from stream_sim.support.errors import InputError, listing

DEFAULT_EVALUATIONS = 100
_LEADERS, _LONGER = 3, 5  # a chip that gains has a new bottleneck, and its plans need longer to adapt


def what_if(
    hall_of_fame: Sequence[StreamCostModelEvaluation] | StreamCostModelEvaluation,
    evaluations: int | None = None,
    progress: bool | None = None,
    jobs: int | None = None,
) -> list[WhatIf]:
    """Doubles each resource in turn, and ranks the gains in the first objective. See docs/guides/optimize.md.

    Each chip, the unchanged one too, gets a search of `evaluations` plans from the ends of the front, and the
    leaders and the unchanged chip a longer one. A better plan would pass for better hardware, so the unchanged chip
    then tries the best plans of all others, and they try its.
    """
    front = _checked(hall_of_fame)
    further = DEFAULT_EVALUATIONS if evaluations is None else positive("evaluations", evaluations)
    run, chip = front[0], front[0].accelerator
    changes, objectives = doublings(chip), run.search.objectives
    options = {option_of(name): limit for name, limit in run.search.limits}

    def search(on: Accelerator, starts: Front, further: int) -> Front:
        inputs = run.workload, on, run.search.constraints
        found = search_from(starts, further, *inputs, objectives=objectives, seed=run.search.seed, jobs=jobs, **options)
        return _ends(found)

    def attempt(change: Doubling, starts: Front, further: int) -> Front | str:
        try:
            return search(change.accelerator, starts, further)
        except InputError as error:  # such as a limit that the changed chip does not keep
            return str(error)

    with ProgressBar(progress, "Doubling resources") as bar:
        bar.say("the unchanged chip")
        starts = _ends(front)
        reference, results = search(chip, starts, further), []
        for number, change in enumerate(changes, 1):
            bar.say(f"{number} of {len(changes)}")
            results.append(attempt(change, starts, further))
        if leaders := _leaders(results, reference):
            bar.say("searching on for the largest gains")
            reference = search(chip, reference, _LONGER * further)
            for index, ends in leaders:
                results[index] = attempt(changes[index], ends, _LONGER * further)
        bar.say("exchanging the best plans")
        found = [scme for result in results if not isinstance(result, str) for scme in result]
        reference = search(chip, _distinct([*reference, *found]), 0)
        for index, (change, result) in enumerate(zip(changes, results, strict=True)):
            own = [] if isinstance(result, str) else result
            if not {scme.mapping for scme in reference} <= {scme.mapping for scme in (*starts, *own)}:
                results[index] = attempt(change, _distinct([*own, *reference]), 0)
    return _ranked([_row(change, result, reference) for change, result in zip(changes, results, strict=True)])


def _checked(given: Any) -> Front:
    front = list(given) if isinstance(given, list | tuple) else [given]
    if not front or not all(isinstance(each, StreamCostModelEvaluation) for each in front):
        raise InputError("what_if: give a hall of fame, as explore or load_scme returns it.")
    if names := listing(front[0].function_values):
        raise InputError(f"what_if: a result does not keep its functions ({names}). Call explore for each chip.")
    return front


def _ends(front: Front) -> Front:
    """The best in each objective, the first objective's first."""
    return _distinct([min(front, key=partial(_cost, name)) for name in front[0].search.objectives])


def _cost(name: str, scme: StreamCostModelEvaluation) -> float:
    return as_cost(name, FIGURES[name](scme))


def _distinct(results: Front) -> Front:
    return list({scme.mapping: scme for scme in results}.values())


def _least(ends: Front, name: str) -> float:
    """A figure that was not searched for is that of the best solution."""
    return min(map(partial(_cost, name), ends if name in ends[0].search.objectives else ends[:1]))


def _leaders(results: list[Front | str], reference: Front) -> list[tuple[int, Front]]:
    """Those that gain most in the first objective, with their places."""
    name = reference[0].search.objectives[0]
    found = [(index, ends) for index, ends in enumerate(results) if not isinstance(ends, str)]
    gaining = [entry for entry in found if _least(entry[1], name) < _least(reference, name)]
    return sorted(gaining, key=lambda entry: _least(entry[1], name))[:_LEADERS]


def _row(change: Doubling, result: Front | str, reference: Front) -> WhatIf:
    def figure(name: str) -> float | None:
        return None if isinstance(result, str) else _least(result, name)

    def gain(name: str) -> float | None:
        before, after = _least(reference, name), figure(name)
        return None if after is None else 1 - after / before if before else 0.0

    objective = reference[0].search.objectives[0]
    return {
        "resource": change.resource,
        "change": change.change,
        "latency_cycles": figure("latency"),
        "energy_pj": figure("energy"),
        "reference_latency_cycles": _least(reference, "latency"),
        "reference_energy_pj": _least(reference, "energy"),
        "latency_gain": gain("latency"),
        "energy_gain": gain("energy"),
        "objective": objective,
        "gain": gain(objective),
        "assumes": change.assumes,
        "error": result if isinstance(result, str) else None,
    }


def _ranked(rows: list[WhatIf]) -> list[WhatIf]:
    """Best first, and only the best way to double each resource."""
    rows.sort(key=lambda x: (bool(x["error"]), *(-(g or 0) for g in (x["gain"], x["latency_gain"], x["energy_gain"]))))
    best: dict[tuple[str, str], WhatIf] = {}
    for row in rows:
        best.setdefault((row["resource"], row["assumes"]), row)
    return list(best.values())
