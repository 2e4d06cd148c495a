"""The LP relaxation of sharing layers out over unlike cores: any layer may be cut in any proportion.

The bound comes from its dual. Put a price of zero or more on a cycle of each core, one in all. The work costs at least
what each layer costs on its cheapest core, and T cycles of all cores are worth T. So *any* prices give a bound. It is
worked out here from the prices, so an error of the solver could only weaken it.
"""

import numpy as np

from stream_sim.support.jit import Array


def least_time(cycles: Array) -> tuple[float, Array]:
    """The time, and prices that prove it. `cycles[layer, core]` is infinite where a core may not run a layer."""
    is_allowed = np.isfinite(cycles)
    loads = np.where(is_allowed, cycles, 0)
    if is_allowed.sum() == len(cycles):  # no layer has a choice, so the busiest core decides
        prices = 1.0 * (loads.sum(axis=0) == loads.sum(axis=0).max())
    else:
        prices = _prices_of_two(cycles) if cycles.shape[1] == 2 else _prices_by_lp(cycles).clip(0)
    prices /= prices.sum()
    return float((loads * prices).min(axis=1, where=is_allowed, initial=np.inf).sum()), prices


def _prices_of_two(cycles: Array) -> Array:
    """The first core takes layers in the order in which they favour it. The one that is cut costs the same on both."""
    ordered = cycles[np.argsort(cycles[:, 0] / cycles[:, 1])]
    left_to_second = np.append(ordered[:0:-1, 1].cumsum()[::-1], 0)
    return 1 / ordered[np.argmax(ordered[:, 0].cumsum() >= left_to_second)]


def _prices_by_lp(cycles: Array) -> Array:
    """Minimises the time, with all of each layer shared out and no core busy for longer."""
    from scipy import optimize, sparse  # slow to import, and most chips have one or two kinds of core

    (layers, cores), (layer, core) = cycles.shape, np.nonzero(np.isfinite(cycles))
    # The unknowns are the share of a layer on each core that may run it, and last the time.
    share, loads = np.arange(len(layer)), cycles[layer, core] / cycles.min(axis=1).mean()
    busy = sparse.coo_array((loads, (core, share)), (cores, len(share)))
    overtime = sparse.hstack([busy, sparse.coo_array(-np.ones((cores, 1)))])
    whole = sparse.coo_array((np.ones(len(share)), (layer, share)), (layers, len(share) + 1))
    time = np.append(np.zeros(len(share)), 1)
    solution = optimize.linprog(time, overtime, np.zeros(cores), whole, np.ones(layers), method="highs-ipm")
    return -solution.ineqlin.marginals
