"""The least time in which unlike cores can share out some work, if any layer may be cut in any proportion.

Put a price of zero or more on a cycle of each core. All the work costs at least what each layer costs on its cheapest
core, and in T cycles the cores sell at most T times the sum of their prices. So *any* prices give a bound. The simplex
method finds the best, and an error in it could only weaken the bound.
"""

import numpy as np

from stream_sim.support.jit import Array

_MOST_PIVOTS = 1000
_TOLERANCE = 1e-9


def least_time(cycles: Array) -> tuple[float, Array]:
    """The time, and prices that prove it. `cycles[layer, core]` is infinite where a core may not run a layer."""
    layers, cores = np.arange(len(cycles)), cycles.shape[1]
    is_barred, scale = np.isinf(cycles), cycles.min(axis=1).sum()
    loads = np.where(is_barred, 0.0, cycles / scale)
    # A column is one way to memory all the layers. We run as many of them as fit in one unit of time.
    inverse, amounts, gains = np.eye(cores), np.ones(cores), np.zeros(cores)
    best, best_prices, prices = 0.0, np.ones(cores), np.ones(cores) / cores
    for pivot in range(_MOST_PIVOTS):
        if prices.min() < -_TOLERANCE:  # that core had better have time to spare
            column, gain = np.eye(cores)[prices.argmin()], 0.0
        else:
            prices = prices.clip(0)
            cheapest = np.where(is_barred, np.inf, loads * prices).argmin(axis=1)
            column, gain = np.bincount(cheapest, loads[layers, cheapest], cores), 1.0
            if (time := column @ prices / prices.sum()) > best:
                best, best_prices = time, prices
            if pivot and column @ prices > 1 - _TOLERANCE:
                break
        step = inverse @ column
        row = np.divide(amounts, step, out=np.full(cores, np.inf), where=step > _TOLERANCE).argmin()
        change = (np.eye(cores)[row] - step) / step[row]
        inverse, amounts = inverse + np.outer(change, inverse[row]), amounts + change * amounts[row]
        gains[row] = gain
        prices = gains @ inverse
    return float(best * scale), best_prices / best_prices.sum()
