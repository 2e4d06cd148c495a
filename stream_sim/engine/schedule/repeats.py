"""Estimates the figures of layers whose tiles repeat along rows, heads or samples, from a few of the repeats.

The loop is cut short twice, the second time some periods less. What those add is multiplied. A short run must
still overflow the memories that the full one does, so its length follows from the chip, and not from the workload.
"""

from dataclasses import replace
from typing import NamedTuple

from stream_sim.engine.schedule.simulator import CostedPlan, Seams, Simulator
from stream_sim.engine.tiling.partitions import partitions_of
from stream_sim.engine.tiling.plan import Plan
from stream_sim.model.loops import SPACE_LOOPS, Extents, G
from stream_sim.model.workload.views import with_item

_FEWEST_TILES = 500  # that are worth two runs
_LEAST_KEPT = 3  # tiles along the loop: a first, one in between, and a last
_LEAST_APART = 12  # tiles along it, since cores that share a port take turns in a longer rhythm
_LONGEST_PERIOD = 32  # in tiles of the coarsest layer
_MISMATCH = 0.004  # between the shares of their rows that two layers do in a period
_OVERFLOW = 2  # times the chip's memories, that a large tensor keeps


class Extrapolation(NamedTuple):
    latency_cycles: float
    energy_pj: float
    peak_memory_bits: float
    accesses: float  # of blocks, were every tile simulated
    simulated: int  # of those


class _Repeat(NamedTuple):
    share: float  # of the tiles, that the two runs simulate
    loop: int
    skipped: int  # periods, in the shorter run
    apart: int  # periods that the longer run has more
    tiles: dict[int, int]  # by layer: along the loop, in one period


def estimate(simulator: Simulator, plan: Plan, indices: list[int], seams: Seams, most_accesses: int) -> Extrapolation:
    """Of these layers of a plan."""
    job = simulator.cost_excerpt(plan, indices)

    def in_full(job: CostedPlan) -> Extrapolation:
        outcome = simulator.simulate(job, most_accesses, seams=seams)
        return Extrapolation(*outcome.figures[:3], len(outcome.tiling.accesses), len(outcome.tiling.accesses))

    loops = (*SPACE_LOOPS, G) if job.tile_count > _FEWEST_TILES else ()
    repeat = min(filter(None, (_repeat_along(simulator, job, indices, loop) for loop in loops)), default=None)
    if repeat is None or repeat.share > 0.6:
        return in_full(job)
    skipped = repeat.skipped, repeat.skipped - repeat.apart
    short, long = (in_full(_less_periods(simulator, job, repeat, periods)) for periods in skipped)
    times = repeat.skipped / repeat.apart
    cycles, energy_pj, _, accesses = (a + times * (b - a) for a, b in zip(short[:4], long[:4], strict=True))
    return Extrapolation(cycles, energy_pj, long.peak_memory_bits, accesses, short.simulated + long.simulated)


def _repeat_along(simulator: Simulator, job: CostedPlan, indices: list[int], loop: int) -> _Repeat | None:
    layers, choices = simulator.workload.layers, job.plan.layers
    counts = {  # of tiles in a partition, as fractions
        n: layers[n].dims[loop] / dict(choices[n].split).get(loop, 1) / choices[n].tile[loop]
        for n in indices
        if layers[n].dims[loop] > 1
    }
    if not counts or any(choices[n].shares and choices[n].split[0][0] == loop for n in counts):
        return None
    masks = filter(None, (layers[n].mask for n in counts))
    if any(loop in (mask.rows, mask.keys) for mask in masks) or any(loop == layers[n].online_loop for n in counts):
        return None
    kept_share, fewest = _share_to_keep(simulator, list(counts), loop), min(counts.values())
    for period in range(1, min(_LONGEST_PERIOD, int(fewest) // 4) + 1):
        tiles = {n: round(period * count / fewest) for n, count in counts.items()}
        shares = [tiles[n] / count for n, count in counts.items()]
        if max(shares) < min(shares) * (1 + _MISMATCH):
            kept = {n: max(_LEAST_KEPT + 1, tiles[n], kept_share * count) for n, count in counts.items()}
            skipped = min(int((count - kept[n]) / tiles[n]) for n, count in counts.items())
            constant = sum(job.layers[n].tile_count for n in indices if n not in counts) / job.tile_count
            apart = -(-_LEAST_APART // period)
            return _Repeat(2 * constant + 2 - (2 * skipped - apart) * min(shares), loop, skipped, apart, tiles)
    return None


def _share_to_keep(simulator: Simulator, indices: list[int], loop: int) -> float:
    """Of a loop, so that the largest tensor along it still overflows the chip."""
    room_bits = sum(memory.capacity_bits or 0 for memory in simulator.memories[: simulator.on_chip_count])
    sizes = [
        source.tensor.size_bits
        for layer in (simulator.workload.layers[index] for index in indices)
        for operand in (*layer.inputs, *layer.outputs)
        if any(loop in dict(axis.terms) for axis in operand.axes)
        for source in operand.sources
    ]
    return _OVERFLOW * room_bits / max(sizes)


def _less_periods(simulator: Simulator, job: CostedPlan, repeat: _Repeat, periods: int) -> CostedPlan:
    dims = {}
    for index, tiles in repeat.tiles.items():
        layer, choice, loop = simulator.workload.layers[index], job.plan.layers[index], repeat.loop
        size = layer.dims[loop] - periods * tiles * choice.tile[loop] * dict(choice.split).get(loop, 1)
        dims[index] = with_item(layer.dims, loop, size)
    return shortened(simulator, job, dims)


def shortened(simulator: Simulator, job: CostedPlan, dims: dict[int, Extents]) -> CostedPlan:
    """With shorter loops in some layers. Their tiles must keep their shapes, and so their costs."""
    layers = list(job.layers)
    for index, own in dims.items():
        shorter = replace(simulator.workload.layers[index], dims=own)
        partitions, _ = partitions_of(index, shorter, job.plan.layers[index], simulator.fitter.sites)
        count = int(partitions["tile_count"].sum())
        layers[index] = layers[index]._replace(tile_count=count, partitions=partitions.tobytes())
    return CostedPlan(job.plan, layers)
