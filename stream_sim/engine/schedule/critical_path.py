"""Which layers a schedule's latency is spent on: the chain of causes, back from its last event."""

from typing import NamedTuple

import numpy as np

from stream_sim.engine.schedule.residencies import Residencies
from stream_sim.engine.schedule.run import Run
from stream_sim.engine.tiling.tiler import Tiling
from stream_sim.support.jit import NONE, REAL, Array, brief_kernel

_UNAVOIDABLE = 0.2  # the weight of a first load from off-chip, which no plan can do without


class Path(NamedTuple):
    last_event: int
    since: int
    until: int


def blame(tiling: Tiling, plan: Residencies, run: Run, layer_count: int, path: Path | None = None) -> Array:
    """By layer, the cycles of its tiles and their transfers on the critical path: by default, of the whole run."""
    cycles, clock = np.zeros(layer_count, REAL), run.flows.clock[0]
    ends = path or Path(int(clock["event"]), 0, int(clock["now"]))
    _walk(tiling.partitions, tiling.tiles, plan.residencies, run.tiles, run.residencies, *ends, cycles)
    return cycles


@brief_kernel
def _walk(
    partitions: Array,
    tiles: Array,
    residencies: Array,
    tile_runs: Array,
    residency_runs: Array,
    event: int,
    since: int,
    until: int,
    cycles: Array,
) -> None:
    while event != NONE and until > since:
        if event < len(tiles):
            tile, start, event = event, tile_runs[event].start, tile_runs[event].cause
            spent, until = float(until - start), start
        else:  # one that only frees bandwidth does so before it arrives
            residency, state = residencies[event - len(tiles)], residency_runs[event - len(tiles)]
            tile, spent, until, event = residency.tile, float(until - state.start), state.start, state.cause
            if residencies[residency.source].is_original and residencies[residency.source].first_child == state.carrier:
                spent *= _UNAVOIDABLE
        cycles[partitions[tiles[tile].partition].layer] += spent
