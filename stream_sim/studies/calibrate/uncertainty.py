"""How well the measurements determine each value."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from stream_sim.studies.calibrate.crossvalidation import CrossValidation, Solution
from stream_sim.studies.calibrate.measurements import Row
from stream_sim.studies.calibrate.parameters import Parameter
from stream_sim.studies.calibrate.results import FittedValue, Status
from stream_sim.studies.calibrate.slopes import TINY, downward_slope
from stream_sim.support.jit import Array

_OWN_SHARE = 0.02  # of a value's effect on the rows. With less, other values can stand in for it.
_CORRELATED = 0.5  # with less than this share, the others double its standard error: a variance inflation factor of 4
_PARTNER = 0.2  # how much of that effect a value must make up for, beside the one that does most, to be named
_SHARP, _WEAK = 0.01, 0.5  # standard errors, over the value
_ROUNDING = 1e-4  # no value is written or fitted more finely
_WIDENINGS = 3  # each at most doubles a standard error


class _Effect(NamedTuple):
    """Of a value on the rows, when the others make up for it as best they can."""

    direction: Array  # of the costs, for a unit of its own
    by_row: Array
    own_share: float  # of the effect that it has alone
    partners: list[int]


def values_of(parameters: Sequence[Parameter], found: CrossValidation) -> list[FittedValue]:
    solution = found.of_all
    costs, has_effect, ratios = solution.costs, solution.has_effect, solution.evaluated([solution.costs])[0]
    slopes = np.column_stack([_lesser_slope(solution, each, n) for n, each in enumerate(parameters)])
    slopes /= np.maximum(ratios, TINY)[:, None]
    noise = _noise(solution.rows, ratios, slopes)
    values = []
    for index, (parameter, cost) in enumerate(zip(parameters, costs.tolist(), strict=True)):
        value, first = parameter.cost_of(cost), parameter.places[0]
        effect, error = _effect(slopes, index), None
        if effect.own_share > _OWN_SHARE:
            error = _standard_error(solution, parameters, index, effect, noise)
            error = max(error * (value**2 if parameter.kind.is_rate else 1), _ROUNDING * value)
        is_sharp = error is not None and error <= _SHARP * value
        partners = [] if is_sharp else [parameters[n].path for n in effect.partners]
        others = " and ".join(partners)
        status: Status
        if not has_effect[index]:
            status, reason = "no effect", "It has no effect on any row near its value, and is left as it was."
        elif np.isclose(cost, parameter.limits, rtol=1e-3, atol=0).any():
            status, reason = "at a limit", "It is at the end of its range."
        elif not slopes[:, index].any():
            status, reason = "at a limit", "It limits no row, so any faster value fits as well."
        elif error is None:
            status, reason = "in combination", f"The rows show it only together with {others}. Fix one of them."
        elif partners:
            status = "correlated"
            reason = f"It trades against {others}. Fix one of them, or measure rows that tell them apart."
        elif error > _WEAK * value:
            status, reason = "weak", "Its effect is small beside the errors that remain."
        else:
            status, reason = "determined", ""
        values.append(
            FittedValue(
                path=parameter.path,
                places=[str(place.location) for place in parameter.places],
                was=first.text,
                text=parameter.text(cost) if has_effect[index] else first.text,
                value=parameter.in_unit(value),
                unit=first.unit,
                standard_error=None if error is None else parameter.in_unit(error),
                folds=[parameter.in_unit(parameter.cost_of(float(x.costs[index]))) for x in found.of_folds],
                status=status,
                reason=reason,
                trades_against=partners,
            )
        )
    return values


def _lesser_slope(solution: Solution, parameter: Parameter, index: int) -> Array:
    """A fit often ends where another limit takes over, and the rows then bound the value from one side alone."""
    upward = solution.slopes[index]
    if upward.is_flat:
        return np.zeros_like(upward.by_row)
    downward = downward_slope(solution.model, parameter, solution.costs, index)
    if downward is not None and np.linalg.norm(downward) < np.linalg.norm(upward.by_row) / 2:
        return downward
    return upward.by_row


def _effect(slopes: Array, index: int) -> _Effect:
    sizes = np.linalg.norm(slopes, axis=0)
    scales = np.where(sizes, sizes, 1)
    others = slopes / scales
    column, others[:, index] = others[:, index].copy(), 0
    shares = np.linalg.lstsq(others, column, rcond=_OWN_SHARE / 10)[0]
    direction = -shares * sizes[index] / scales
    direction[index] = 1
    own = float(np.linalg.norm(column - others @ shares))
    is_partner = (own < _CORRELATED) & (abs(shares) > _PARTNER * abs(shares).max())
    return _Effect(direction, slopes @ direction, own, np.flatnonzero(is_partner).tolist())


def _noise(rows: Sequence[Row], ratios: Array, slopes: Array) -> Array:
    """By row: the scatter of its quantity, widened by Student's t so that two standard errors cover 95%."""
    squares = np.log(np.where(ratios > 0, ratios, 1)) ** 2
    scaled = slopes / np.maximum(np.linalg.norm(slopes, axis=0), TINY**2)
    freedom = 1 - np.sum(scaled * np.linalg.pinv(scaled, rcond=_OWN_SHARE / 10).T, axis=1)  # 1 less the leverage
    noise = np.zeros(len(rows))
    for quantity in {row.quantity for row in rows}:
        is_own = np.array([row.quantity == quantity for row in rows])
        sample = is_own if freedom[is_own].sum() > 0.5 else np.ones_like(is_own)  # too few show no scatter
        degrees = max(freedom[sample].sum(), 1)
        noise[is_own] = np.sqrt(squares[sample].sum() / degrees) * stdtrit(degrees, ndtr(2)) / 2
    return noise


def _standard_error(
    solution: Solution, parameters: Sequence[Parameter], index: int, effect: _Effect, noise: Array
) -> float:
    """That of a linear regression, widened if the rows move less than it says at two standard errors to either side.

    They do when another limit takes over, or when a new plan avoids the cost.
    """
    weights, costs = effect.by_row / (effect.by_row @ effect.by_row), solution.costs  # from the rows to the cost
    error = linear = float(np.linalg.norm(weights * noise))
    for _ in range(_WIDENINGS):
        ends = [costs + side * 2 * error * effect.direction for side in (-1, 1)]
        points = [np.array([each.rounded(x) for each, x in zip(parameters, end, strict=True)]) for end in ends]
        present, *tried = solution.evaluated([costs, *points])
        shown = [
            weights @ ((ratios - present) / np.maximum(present, TINY)) / (point - costs)[index]
            for point, ratios in zip(points, tried, strict=True)
            if point[index] != costs[index]
        ]
        earlier, error = error, float(np.clip(linear / max(np.mean(shown or 1), TINY), error, 2 * error))
        if error <= 1.2 * earlier:
            break
    return error
