"""The best of all tilings, by branch and bound over how many tiles there are along each axis."""

import math

import numpy as np

from stream_sim.studies.dataflow import tiled
from stream_sim.studies.dataflow.tiled import NEVER, Patches, SystolicArray, TiledLayer, ceil_div
from stream_sim.studies.dataflow.tilings import ArrayTiling, best_of, useful_filters, useful_sizes
from stream_sim.support.jit import Array

_MOST_AT_ONCE = 2**17  # tilings of the positions


def exhaustive(layer: TiledLayer, machine: SystolicArray) -> ArrayTiling:
    filters = useful_filters(layer, machine)
    runs = [useful_sizes(layer, machine, axis) for axis in range(len(layer.extents))]
    shape = tuple(map(len, runs))
    hoped = Patches(*(np.broadcast_to(x, shape).ravel() for x in _best_conceivable(layer, machine, runs)))
    cycles, bits = np.full((2, math.prod(shape)), NEVER)
    for size in filters:
        bound = tiled.tiling_cost(layer, machine, size, hoped)
        is_less = (bound.cycles < cycles) | ((bound.cycles == cycles) & (bound.moved_bits < bits))
        cycles[is_less], bits[is_less] = bound.cycles[is_less], bound.moved_bits[is_less]
    best = best_of(layer, machine, [[1]] * (1 + len(runs)))
    branches, at_once = np.lexsort((hoped.tiles, bits, cycles)), 1
    members = math.prod(np.ix_(*(np.array(list(map(len, own))) for own in runs)))
    ends, done = np.cumsum(np.ravel(members)[branches]), 0
    while done < len(branches) and (cycles[branches[done]], bits[branches[done]]) < best[:2]:
        stop = int(np.searchsorted(ends, ends[done] + at_once, "right"))
        best = _better(layer, machine, filters, _members(runs, branches[done:stop]), best)
        done, at_once = stop, min(8 * at_once, _MOST_AT_ONCE)
    return best


def _members(runs: list[list[Array]], branches: Array) -> Array:
    """The tile sizes of these combinations of runs, by axis."""
    sizes: list[Array] = []
    owners = np.arange(len(branches))
    for own, indices in zip(runs, np.unravel_index(branches, tuple(map(len, runs))), strict=True):
        lengths = np.array(list(map(len, own)))
        repeats = lengths[indices[owners]]
        within = np.arange(repeats.sum()) - np.repeat(repeats.cumsum() - repeats, repeats)
        owners, sizes = np.repeat(owners, repeats), [np.repeat(earlier, repeats) for earlier in sizes]
        sizes.append(np.concatenate(own)[(lengths.cumsum() - lengths)[indices[owners]] + within])
    return np.array(sizes)


def _better(layer: TiledLayer, machine: SystolicArray, filters: Array, tiles: Array, best: ArrayTiling) -> ArrayTiling:
    """Steps are cheap to count, and rule out most."""
    steps = tiled.array_steps([layer.filters], [filters], machine.filter_lanes) * (layer.groups * layer.channels)
    tiles = tiles[:, steps.min() * tiled.position_steps(layer, machine, list(tiles)) <= best.cycles]
    if not tiles.size:
        return best
    patches = tiled.patches_of(layer, machine, list(tiles))
    for size in filters[steps * patches.steps.min() <= best.cycles]:
        cost = tiled.tiling_cost(layer, machine, size, patches)
        at = np.where(cost.cycles == cost.cycles.min(), cost.moved_bits, NEVER).argmin()
        if (cost.cycles[at], cost.moved_bits[at]) < best[:2]:
            best = ArrayTiling(int(cost.cycles[at]), int(cost.moved_bits[at]), (int(size), *tiles[:, at].tolist()))
    return best


def _best_conceivable(layer: TiledLayer, machine: SystolicArray, runs: list[list[Array]]) -> Patches:
    """For each combination of runs: the least of each figure that any of its tilings can have."""
    moved, held = [], []
    for reach, extent, own in zip(layer.reaches, layer.extents, runs, strict=True):
        starts = np.cumsum([0, *map(len, own[:-1])])
        least = [np.minimum.reduceat(x, starts) for x in tiled.inputs_along(reach, extent, np.concatenate(own))]
        moved.append(least[0])
        held.append(least[1])
    smallest = np.ix_(*(np.array([sizes[0] for sizes in own]) for own in runs))
    steps = sum(
        taps
        * np.maximum(ceil_div(math.prod(extents), machine.position_lanes), math.prod(map(ceil_div, extents, smallest)))
        for taps, extents in layer.phases
    )
    return tiled.patches_of(layer, machine, smallest)._replace(
        steps=np.asarray(steps),
        inputs_moved=np.asarray(math.prod(np.ix_(*moved))),
        inputs_held=np.asarray(math.prod(np.ix_(*held))),
    )
