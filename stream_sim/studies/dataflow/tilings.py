"""What the three searches share: a tiling, and the best of a grid of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_sim.studies.dataflow import tiled
from stream_sim.studies.dataflow.tiled import SystolicArray, TiledLayer, TilingCost, ceil_div
from stream_sim.support.jit import Array

Sizes = Array | Sequence[int]


class ArrayTiling(NamedTuple):
    """The better of two sorts first."""

    cycles: int
    moved_bits: int
    sizes: tuple[int, ...]  # of a tile: its filters, and then along each axis of the positions


def grid_cost(layer: TiledLayer, machine: SystolicArray, choices: Sequence[Sizes]) -> TilingCost:
    """Of every combination of a choice for each size."""
    filters, *tile = np.ix_(*(np.asarray(sizes, np.int64) for sizes in choices))
    return tiled.tiling_cost(layer, machine, filters, tiled.patches_of(layer, machine, tile))


def best_of(layer: TiledLayer, machine: SystolicArray, choices: Sequence[Sizes]) -> ArrayTiling:
    cost = grid_cost(layer, machine, choices)
    fastest = np.flatnonzero(cost.cycles == cost.cycles.min())
    at = np.unravel_index(fastest[cost.moved_bits.flat[fastest].argmin()], cost.cycles.shape)
    sizes = tuple(int(own[n]) for own, n in zip(choices, at, strict=True))
    return ArrayTiling(int(cost.cycles[at]), int(cost.moved_bits[at]), sizes)


def useful_filters(layer: TiledLayer, machine: SystolicArray) -> Array:
    """A larger tile is of use only if it makes fewer tiles, or fewer steps."""
    sizes = np.arange(1, layer.filters + 1)
    steps = tiled.array_steps([layer.filters], [sizes], machine.filter_lanes)
    rank = ceil_div(layer.filters, sizes) * (layer.filters + 1) + steps
    return sizes[np.diff(np.minimum.accumulate(rank), prepend=rank[0] + 1) < 0]


def useful_sizes(layer: TiledLayer, machine: SystolicArray, axis: int) -> list[Array]:
    """The tile sizes along an axis of the positions, in runs that make equally many tiles.

    Within a run, sizes that differ by the array's side leave equally many lanes idle. So the larger is of use only if
    it reads less, as it may at a padded edge.
    """
    extent, lanes = layer.extents[axis], machine.position_lanes
    sizes = np.arange(1, min(extent, machine.buffer_bits) + 1)
    tiles = np.sum([ceil_div(own, sizes) for own in {phase.extents[axis] for phase in layer.phases}], axis=0)
    useful = np.ones(len(sizes), bool)
    useful[lanes:] = tiles[lanes:] < tiles[:-lanes]
    for inputs in tiled.inputs_along(layer.reaches[axis], extent, sizes):
        useful[lanes:] |= inputs[lanes:] < inputs[:-lanes]
    return np.split(sizes[useful], np.flatnonzero(np.diff(tiles[useful])) + 1)
