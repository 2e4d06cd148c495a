"""Which layers a schedule's latency is spent on: the chain of causes, back from its last event."""

import numpy as np

from stream_sim.engine.schedule.residencies import Residencies
from stream_sim.engine.schedule.run import Run
from stream_sim.engine.tiling.tiler import Tiling
from stream_sim.support.jit import NONE, REAL, Array, brief_kernel

_UNAVOIDABLE = 0.2  # the weight of a first load from off-chip, which no plan can do without


def blame(tiling: Tiling, plan: Residencies, run: Run, layer_count: int) -> Array:
    """By layer, the cycles of its tiles and their transfers on the critical path."""
    cycles = np.zeros(layer_count, REAL)
    _walk(tiling.partitions, tiling.tiles, plan.residencies, run.tiles, run.residencies, run.flows.clock, cycles)
    return cycles


@brief_kernel
def _walk(
    partitions: Array,
    tiles: Array,
    residencies: Array,
    tile_runs: Array,
    residency_runs: Array,
    clock: Array,
    cycles: Array,
) -> None:
    event, until = clock[0].event, clock[0].now
    while event != NONE:
        if event < len(tiles):
            tile, start, event = event, tile_runs[event].start, tile_runs[event].cause
            spent, until = float(until - start), start
        else:  # one that only frees bandwidth does so before it arrives
            residency, state = residencies[event - len(tiles)], residency_runs[event - len(tiles)]
            tile, spent, until, event = residency.tile, float(until - state.start), state.start, state.cause
            if residencies[residency.source].is_original and residencies[residency.source].first_child == state.carrier:
                spent *= _UNAVOIDABLE
        cycles[partitions[tiles[tile].partition].layer] += spent
