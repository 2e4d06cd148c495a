"""Fits on some rows and predicts the others, and then fits on all."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from stream_sim.studies.calibrate.bench import Bench, Plans, Variant
from stream_sim.studies.calibrate.fitting import fit, is_gain, loss
from stream_sim.studies.calibrate.measurements import Measurements, Row
from stream_sim.studies.calibrate.parameters import Parameter
from stream_sim.studies.calibrate.slopes import Model, Slope, slopes_at
from stream_sim.support.errors import InputError
from stream_sim.support.jit import Array

DEFAULT_FOLDS = 3
_PLANNINGS, _PATIENCE = 12, 2  # at most, and in a row without a gain
_WORTH_A_REFIT = 0.05  # how far new plans move the rows, over the errors that remain


class Solution(NamedTuple):
    costs: Array
    has_effect: list[bool]  # by parameter: one without stays as the file has it
    variant: Variant
    slopes: list[Slope]
    rows: list[Row]  # that it was fitted to: those of the quantities that the values move
    model: Model  # with the plans of its last fit
    evaluated: Model  # with plans chosen for each point


class CrossValidation(NamedTuple):
    of_folds: list[Solution]
    of_all: Solution
    held_out: Array  # by row


def folds_of(measurements: Measurements, asked: int | None, value_count: int) -> list[int]:
    """For each row. The largest groups are dealt first, each to the fold that has the fewest rows."""
    rows = measurements.rows
    groups = Counter(row.group for row in rows)
    sizes = [0] * (asked or max(2, min(DEFAULT_FOLDS, len(groups))))
    if len(groups) < len(sizes):
        raise InputError(
            f"{measurements.label}: too few rows: they form {len(groups)} group(s), and {len(sizes)} folds need one "
            'each. Rows of the same layer shapes are one group. Measure other shapes, or give rows a "group"'
            f"{', or give fewer --folds' * (len(groups) > 1)}."
        )
    fold_of: dict[Hashable, int] = {}
    for group, count in groups.most_common():
        fold_of[group] = sizes.index(min(sizes))
        sizes[fold_of[group]] += count
    if (left := len(rows) - max(sizes)) <= value_count:
        raise InputError(
            f"{measurements.label}: too few rows to fit {value_count} value(s). With a fold held out, {left} of the "
            f"{len(rows)} are left, and a fit needs {value_count + 1}. Measure more, or fit fewer values."
        )
    return [fold_of[row.group] for row in rows]


def cross_validate(
    bench: Bench, parameters: Sequence[Parameter], rows: Sequence[Row], folds: list[int], begin: Callable[[int], None]
) -> CrossValidation:
    start, held_out = np.array([parameter.start for parameter in parameters], float), np.zeros(len(rows))
    solutions = []
    for fold in range(max(folds) + 1):
        begin(fold)
        is_held = np.equal(folds, fold)
        seen, unseen = ([x for x, held in zip(rows, is_held, strict=True) if held == which] for which in (False, True))
        solutions.append(_solve(bench, parameters, seen, start))
        held_out[is_held] = bench.figures(unseen, [solutions[-1].variant])[0]
    begin(len(solutions))
    # Each fold's point has been simulated on every row, so the best of them is a warm start that costs nothing.
    ratios = bench.figures(rows, [each.variant for each in solutions]) / [row.measured for row in rows]
    best = solutions[int(np.argmin([loss(each) for each in ratios]))]
    return CrossValidation(solutions, _solve(bench, parameters, rows, best.costs), held_out)


def _solve(bench: Bench, parameters: Sequence[Parameter], given: Sequence[Row], costs: Array) -> Solution:
    """Plans are held fixed during a fit, since choosing one takes several simulations and makes the figures jump.

    They favour the values that they were chosen for, so fitting and planning take turns until they agree.
    """

    def variant_of(point: Array, is_set: Sequence[bool] = (True,) * len(parameters)) -> Variant:
        chosen = (each.changes(cost) for each, cost, wanted in zip(parameters, point, is_set, strict=True) if wanted)
        return tuple(change for changes in chosen for change in changes)

    def ratios(rows: Sequence[Row], plans: Plans | None, points: Sequence[Array]) -> Array:
        return bench.figures(rows, list(map(variant_of, points)), plans) / [row.measured for row in rows]

    slopes = slopes_at(partial(ratios, given, bench.plans(given, variant_of(costs))), parameters, costs, None)
    rows = _rows_to_fit(given, slopes)
    evaluated, fits, least, idle = partial(ratios, rows, None), [], np.inf, 0
    for _ in range(_PLANNINGS):
        model = partial(ratios, rows, bench.plans(rows, variant_of(costs)))
        costs, slopes = fit(model, parameters, costs)
        planned_anew = evaluated([costs])[0]
        fits.append((loss(planned_anew), costs, slopes, model))
        least, idle = (fits[-1][0], 0) if is_gain(least, fits[-1][0]) else (least, idle + 1)
        moved, remaining = np.linalg.norm(planned_anew - [model([costs])[0], np.ones(len(rows))], axis=1)
        onward = _onward(evaluated, parameters, fits[-2][1], costs) if len(fits) > 1 else costs
        if idle == _PATIENCE or (onward is costs and moved <= _WORTH_A_REFIT * remaining):
            break
        costs = onward
    _, best, slopes, model = min(fits, key=lambda each: each[0])
    costs, has_effect = best.copy(), [True] * len(parameters)
    for index in (n for n, slope in enumerate(slopes) if slope.is_flat):
        without = [wanted and n != index for n, wanted in enumerate(has_effect)]
        if np.array_equal(*bench.figures(given, [variant_of(best), variant_of(best, without)])):
            has_effect, costs[index] = without, parameters[index].start
    return Solution(costs, has_effect, variant_of(costs, has_effect), slopes, rows, model, evaluated)


def _onward(evaluated: Model, parameters: Sequence[Parameter], earlier: Array, costs: Array) -> Array:
    """As far again as the last turn went, if that is better: turns fall short, and may stall on their own plans."""
    point = np.array([each.rounded(cost) for each, cost in zip(parameters, 2 * costs - earlier, strict=True)])
    return point if is_gain(*map(loss, evaluated([costs, point]))) else costs


def _rows_to_fit(rows: Sequence[Row], slopes: Sequence[Slope]) -> list[Row]:
    """The errors of a quantity that no value moves would only hide the gains in the other."""
    moved = {row.quantity for n, row in enumerate(rows) if any(slope.by_row[n] for slope in slopes)}
    return [row for row in rows if row.quantity in moved or not moved]
