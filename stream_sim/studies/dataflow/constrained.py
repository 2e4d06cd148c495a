"""Tilings from the problem with real-valued sizes: rounded, and refined by local search."""

import itertools
import math
from functools import lru_cache

import numpy as np
from scipy.optimize import minimize

from stream_sim.model.loops import INPUTS, OUTPUTS, WEIGHTS
from stream_sim.studies.dataflow.tiled import SystolicArray, TiledLayer, moved_bits, sum_bits
from stream_sim.studies.dataflow.tilings import ArrayTiling, Sizes, best_of, useful_filters, useful_sizes
from stream_sim.support.jit import Array

# The operand that stays, and whether the input channels are cut. Outputs gain nothing by staying unless they are.
_REGIMES = ((INPUTS, False), (INPUTS, True), (WEIGHTS, False), (WEIGHTS, True), (OUTPUTS, True))
_SPREAD = [2 ** (n / 4) for n in range(-4, 5)]
_WEIGHT_OF_TRAFFIC = 0.05  # beside that of cycles: it decides among tilings that are about as fast


def constrained(layer: TiledLayer, machine: SystolicArray) -> ArrayTiling:
    return min(_rounded(layer, machine))


def combined(layer: TiledLayer, machine: SystolicArray) -> ArrayTiling:
    """From each rounded tiling, tries all sizes of two loops at a time, until no pair gains."""
    axes = (np.concatenate(useful_sizes(layer, machine, axis)) for axis in range(len(layer.extents)))
    useful = [useful_filters(layer, machine), *axes]
    pairs = list(itertools.combinations([loop for loop, sizes in enumerate(useful) if len(sizes) > 1 or not loop], 2))

    def descend(tiling: ArrayTiling) -> ArrayTiling:
        for pair in pairs or [(0, 0)]:
            choices: list[Sizes] = [useful[loop] if loop in pair else [size] for loop, size in enumerate(tiling.sizes)]
            if (found := best_of(layer, machine, choices))[:2] < tiling[:2]:
                return descend(found)
        return tiling

    return min(map(descend, set(_rounded(layer, machine))))


def _rounded(layer: TiledLayer, machine: SystolicArray) -> list[ArrayTiling]:
    """The best rounding in each regime."""
    extents = (layer.filters, *layer.extents)
    lanes = (machine.filter_lanes, *[machine.position_lanes] * len(layer.extents))
    return [
        best_of(layer, machine, list(map(_roundings, _solve(layer, machine, *regime), extents, lanes)))
        for regime in _REGIMES
    ]


def _roundings(size: float, extent: int, lanes: int) -> list[int]:
    """Whole sizes near `size` that cut the loop evenly, or fill the array's side. With 1, some tiling always fits."""
    tiles = math.ceil(extent / size)
    # Where another loop is rounded one way, this one must go the other, and in a small tile by a good deal.
    counts = {tiles - 1, tiles + 1, *(round(tiles * factor) for factor in _SPREAD)}
    even = {-(-extent // max(1, count)) for count in counts}
    filling = {grain * (n // grain) for grain in _grains(lanes) for n in (int(size), -(-extent // tiles) + grain - 1)}
    return sorted({min(max(n, 1), extent) for n in (1, *even, *filling)})


@lru_cache
def _grains(lanes: int) -> list[int]:
    return [grain for grain in range(1, lanes + 1) if not lanes % grain]


def _solve(layer: TiledLayer, machine: SystolicArray, stays: int, is_cut: bool) -> list[float]:
    """The filters and positions of a tile. In the logarithms of the sizes, the problem is nearly convex."""
    extents = np.array([layer.filters, layer.channels, *layer.extents], float)
    inputs, halos = (np.array([getattr(reach, field) for reach in layer.reaches]) for field in ("size", "halo"))
    output_bits = sum_bits(layer, machine) if is_cut else layer.bits[OUTPUTS]

    def figures(logs: Array) -> tuple[float, Array]:
        """The bits moved, and how far each limit is kept. The last variable stands for the cycles."""
        (filters, channels, *tile), cycles = np.exp(logs[:-1]), np.exp(logs[-1])
        by_filter, by_channel, *along = extents / np.exp(logs[:-1])
        patches, moved = math.prod(along), np.prod(inputs + np.minimum(halos, inputs) * (np.array(along) - 1))
        bits = moved_bits(layer, machine, moved, (by_filter, by_channel, patches))[stays]
        busy = min(filters, machine.filter_lanes) * min(math.prod(tile), machine.position_lanes)
        held = [
            channels * moved / patches * layer.bits[INPUTS],
            channels * filters * layer.taps * layer.bits[WEIGHTS],
            layer.outputs / (layer.groups * by_filter * patches) * output_bits,
        ]
        rooms = np.divide(machine.share_bits, held) if machine.share_bits else [machine.buffer_bits / sum(held)]
        return float(bits), np.log([cycles * busy / layer.macs, cycles * float(machine.bits_per_cycle) / bits, *rooms])

    most = np.log(extents)
    least = np.array([0, 0 if is_cut else most[1], *[0] * len(layer.extents)])
    result = minimize(
        lambda logs: logs[-1] + _WEIGHT_OF_TRAFFIC * math.log(figures(logs)[0]),
        [*(least + most) / 2, math.log(layer.macs)],
        method="SLSQP",
        bounds=[*zip(least, most, strict=True), (0, 60)],
        constraints={"type": "ineq", "fun": lambda logs: figures(logs)[1]},
        options={"ftol": 1e-8},
    )
    filters, _, *tile = np.clip(np.exp(np.nan_to_num(result.x[:-1])) * (1 + 1e-6), 1, extents)
    return [filters, *tile]
