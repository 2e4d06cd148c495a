"""Unrolls a tiling over frames. Each has tiles and activations of its own, and all share the weights."""

from typing import NamedTuple

import numpy as np

from stream_sim.engine.tiling.tiler import Tiling
from stream_sim.model.workload.merging import network_of
from stream_sim.model.workload.network import Workload
from stream_sim.support.jit import INDEX, NONE, Array


class Owners(NamedTuple):
    """Whose frames the layers and tensors belong to. Outside a scenario, all is one network."""

    of_layers: Array
    of_tensors: Array  # NONE for the constants that all frames share


class Frames(NamedTuple):
    networks: Array  # by frame, in the order of their releases
    releases: Array  # of the first so many. Each later one is released as the frame so many before it ends
    base: Tiling  # of one frame of each network. The unrolled one begins with it
    tile_origins: Array  # in the base
    tile_frames: Array
    block_origins: Array
    block_frames: Array  # NONE if it is shared
    shifts: Array  # by frame: from a tile of the base to its own


def owners_of(workload: Workload) -> Owners:
    numbers = {name: number for number, name in enumerate(workload.networks if workload.timings else ())}
    return Owners(
        np.array([numbers.get(network_of(layer.name), 0) for layer in workload.layers], INDEX),
        np.array([NONE if x in workload.reused else numbers.get(network_of(x), 0) for x in workload.tensors], INDEX),
    )


def tile_networks(base: Tiling, owners: Owners) -> Array:
    return np.asarray(owners.of_layers[base.partitions["layer"]][base.tiles["partition"]])


def unrolled(base: Tiling, owners: Owners, networks: Array, releases: Array) -> tuple[Tiling, Frames]:
    """Every network must have a frame. Copies keep their partitions, so a core may keep weights from frame to frame."""
    of_tiles, of_blocks = tile_networks(base, owners), owners.of_tensors[base.blocks["tensor"]]
    firsts = np.unique(networks, return_index=True)[1].astype(INDEX)
    tiles, blocks, accesses = [base.tiles], [base.blocks], [base.accesses]
    tile_origins, block_origins = [np.arange(len(of_tiles), dtype=INDEX)], [np.arange(len(of_blocks), dtype=INDEX)]
    tile_frames, block_frames = [firsts[of_tiles]], [np.where(of_blocks == NONE, NONE, firsts[of_blocks])]
    shifts = np.zeros(len(networks), INDEX)
    for network in range(len(firsts)):
        later = np.flatnonzero(networks == network)[1:].astype(INDEX)
        own_tiles, own_blocks = (np.flatnonzero(of == network).astype(INDEX) for of in (of_tiles, of_blocks))
        first, end = base.tiles["first_access"][own_tiles[0]], base.tiles["end_access"][own_tiles[-1]]
        turns = np.arange(len(later), dtype=INDEX)[:, None]
        by_tiles = sum(map(len, tiles)) - own_tiles[0] + turns * len(own_tiles)
        by_accesses = sum(map(len, accesses)) - first + turns * (end - first)
        numbers = np.tile(block_origins[0], (len(later), 1))
        numbers[:, own_blocks] = sum(map(len, blocks)) + turns * len(own_blocks) + np.arange(len(own_blocks))
        tiles.append(_copies(base.tiles[own_tiles], by_accesses, "first_access", "end_access"))
        blocks.append(_copies(base.blocks[own_blocks], by_tiles, "writer", "reader"))
        accesses.append(_copies(base.accesses[first:end], by_tiles, "producer"))
        accesses[-1]["block"] = numbers[:, base.accesses["block"][first:end]].ravel()
        tile_origins.append(np.tile(own_tiles, len(later)))
        block_origins.append(np.tile(own_blocks, len(later)))
        tile_frames.append(later.repeat(len(own_tiles)))
        block_frames.append(later.repeat(len(own_blocks)))
        shifts[later] = by_tiles.ravel()
    columns = (np.concatenate(each) for each in (tile_origins, tile_frames, block_origins, block_frames))
    frames = Frames(networks, releases, base, next(columns), next(columns), next(columns), next(columns), shifts)
    bursts = base.burst_bits[frames.block_origins] if len(base.burst_bits) else base.burst_bits
    whole = base._replace(tiles=_joined(tiles), blocks=_joined(blocks), accesses=_joined(accesses), burst_bits=bursts)
    return whole, frames


def in_turn(frames: Frames, owners: Owners, order: Array) -> Array:
    """Frame after frame, the tiles of each as `order` has those of the base."""
    networks = tile_networks(frames.base, owners)[order]
    own = [order[networks == network] for network in range(frames.networks.max() + 1)]
    return np.concatenate([own[network] + shift for network, shift in zip(frames.networks, frames.shifts, strict=True)])


def _copies(records: Array, shifts: Array, *indices: str) -> Array:
    """One for each row of `shifts`, by which these indices move."""
    copies = _joined([records] * len(shifts) or [records[:0]])
    for name in indices:
        copies[name] = np.where(records[name] == NONE, NONE, records[name] + shifts).ravel()
    return copies


def _joined(parts: list[Array]) -> Array:
    """As bytes, since NumPy copies records field by field."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)
