"""Fits costs to measurements with few simulations, by successive linearisation.

Each round takes the slopes by finite differences. SciPy minimises the error of that linear model, which costs no
simulation, and each point that is then tried corrects the slopes (Broyden's update).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from stream_sim.studies.calibrate.parameters import Parameter
from stream_sim.studies.calibrate.slopes import TINY, Model, Slope, slopes_at
from stream_sim.support.jit import Array

_SOFT = 0.03  # errors count by their square up to about this, and by their size beyond
_EXACT = 1e-8  # the loss of rows that are right to the digits that are written
_SMALL_GAIN = 0.02  # of the loss. Tolerances are relative, since the loss of small errors is their square.
_SMALL_STEP, _LEAST_WORTH = 0.005, 0.00025  # a point is tried if it promises this share of the loss, or this much
_ROUNDS, _TRIES = 8, 5
_FASTER = 4  # a rate grows by at most this factor at a time: some other limit soon takes over
_AT_BOUND = 1e-4  # as a change of the rows


class Fit(NamedTuple):
    costs: Array
    slopes: list[Slope]  # as the last round found them


def fit(model: Model, parameters: Sequence[Parameter], start: Array) -> Fit:
    costs, slopes = start, None
    for _ in range(_ROUNDS):
        before = loss(model([costs])[0])
        slopes = slopes_at(model, parameters, costs, slopes)
        costs, after = _descend(model, parameters, costs, slopes)
        if not is_gain(before, after):
            break
    return Fit(costs, slopes or [])


def is_gain(before: float, after: float) -> bool:
    """Of two losses."""
    return before - after >= max(_EXACT, _SMALL_GAIN * after)


def loss(ratios: Array) -> float:
    """SciPy's soft L1 loss, scaled to be near the mean absolute error."""
    return float(np.mean(np.hypot(np.log(np.maximum(ratios, TINY)), _SOFT) - _SOFT))


def _descend(
    model: Model, parameters: Sequence[Parameter], costs: Array, found: Sequence[Slope]
) -> tuple[Array, float]:
    """A better point, and its loss."""
    origins, slopes = np.array([x.origin for x in found]), np.column_stack([x.by_row for x in found])
    low, high = np.array([parameter.limits for parameter in parameters], float).T
    is_rate = np.array([parameter.kind.is_rate for parameter in parameters])
    low = np.where([x.is_flat for x in found], origins, low)  # if a higher cost changes nothing, nor does a lower one
    ratios, reach = model([costs])[0], np.full(len(costs), np.inf)
    for _ in range(_TRIES):
        least = np.max([low, origins - reach, is_rate * origins / _FASTER], axis=0)
        best = _best_if_linear(parameters, origins, ratios, slopes, least, np.minimum(high, origins + reach))
        step, now = best - origins, loss(ratios)
        if now - loss(ratios + slopes @ step) <= min(_LEAST_WORTH, _SMALL_STEP * now):
            break
        trial = np.where(step == 0, costs, best)
        tried = model([trial])[0]
        slopes = _corrected(slopes, step, tried - ratios)
        if loss(tried) < now:
            costs, origins, ratios = trial, best, tried
        else:
            reach = np.abs(step) / 2
    return costs, loss(ratios)


def _corrected(slopes: Array, step: Array, moved: Array) -> Array:
    """The miss of each row goes mostly to the values that were known to move it."""
    weights = (slopes**2 + 0.1 * np.mean(slopes**2, axis=0)) * step
    return slopes + weights * ((moved - slopes @ step) / np.maximum(weights @ step, TINY**2))[:, None]


def _best_if_linear(
    parameters: Sequence[Parameter], costs: Array, ratios: Array, slopes: Array, low: Array, high: Array
) -> Array:
    """Whole numbers are rounded one by one, the coarsest first, so that the other values make up for each."""
    sizes = np.linalg.norm(slopes / np.maximum(ratios, _SOFT)[:, None], axis=0)
    point, is_free = costs.copy(), sizes * (high - low) > 2 * _AT_BOUND
    whole = [n for n in np.argsort(-sizes, kind="stable") if is_free[n] and parameters[n].kind.is_whole]
    for index in (*whole, None):
        if is_free.any():
            fixed = ratios + slopes[:, ~is_free] @ (point - costs)[~is_free]
            scale, origin = sizes[is_free], costs[is_free]
            bounds = (low[is_free] - origin) * scale, (high[is_free] - origin) * scale
            point[is_free] = origin + _best_step(fixed, slopes[:, is_free] / scale, *bounds) / scale
        if index is not None:
            point[index], is_free[index] = parameters[index].rounded(point[index]), False
    return np.array([parameter.rounded(cost) for parameter, cost in zip(parameters, point, strict=True)])


def _best_step(ratios: Array, slopes: Array, low: Array, high: Array) -> Array:
    """A slight pull towards no step keeps values that only count together from drifting apart."""
    pull = 1e-3 * np.eye(len(low))

    def residuals(step: Array) -> Array:
        linear = ratios + slopes @ step
        floored = np.maximum(linear, _SOFT)  # below it the logarithm goes on as its tangent
        return np.append(np.log(floored) + (linear - floored) / _SOFT, pull @ step)

    def jacobian(step: Array) -> Array:
        return np.vstack([slopes / np.maximum(ratios + slopes @ step, _SOFT)[:, None], pull])

    # SciPy's first trust region is as large as the start, so the start is moved away from 0.
    result = least_squares(
        lambda x: residuals(x - 1),
        np.ones(len(low)),
        lambda x: jacobian(x - 1),
        (low + 1, high + 1),
        loss="soft_l1",
        f_scale=_SOFT,
        ftol=1e-6,
        max_nfev=200,
    )
    step = result.x - 1  # it never quite reaches a bound
    return np.where(step - low < _AT_BOUND, low, np.where(high - step < _AT_BOUND, high, step))
