"""The steady state of a plan, when inputs keep coming. docs/internals/streams.md explains the method."""

import math
from typing import Literal, NamedTuple

import numpy as np

from stream_sim.engine.schedule.frames import in_turn, unrolled
from stream_sim.engine.schedule.ledger import Ledger
from stream_sim.engine.schedule.simulator import Outcome, Simulator
from stream_sim.support.jit import INDEX, NUMBER, Array, copy_of

Overlap = Literal[
    "cold",  # a frame starts when the last has ended, and finds nothing on chip
    "warm",  # the same, but weights stay
    "pipelined",  # each core goes on to the next frame when it is done with this one
    "interleaved",  # a core that has several stages of the pipeline takes turns at their frames
    "scenario",  # frames are released at their rates, and the interval is the hyperperiod
]
MOST_STREAMED = 3_000_000  # reads and writes of blocks, over all frames
_MOST_FRAMES = 512
_ROUNDS = (4, 12, 24)
_STRETCH = 1.25  # of a frame's latency, by those beside it
_SETTLED = 0.002  # by which the spacings of results may differ
_WORTH_INTERLEAVING = 1.1  # the interval, over the busiest core's or resource's work


class Steady(NamedTuple):
    """A stream that was simulated, and the part of it that has settled."""

    overlap: Overlap
    ledger: Ledger
    frames: range
    since: int
    until: int
    interval_cycles: float
    in_flight: int = 1
    step_cycles: int | None = None  # of an interleaved order
    work: int = 0  # of all the streams that were tried

    @property
    def intervals(self) -> int:
        return 1 if self.overlap == "scenario" else len(self.frames)

    @property
    def loads(self) -> Array:
        """The cycles that an interval takes of each core, the host, and each resource."""
        return (
            np.append(self.ledger.core_cycles(self.frames), self.ledger.resource_cycles(self.frames)) / self.intervals
        )

    @property
    def wakes(self) -> tuple[tuple[float, int], ...]:
        """As `mean_power_mw` takes them. A core's idle time between frames holds a part of its wake already."""
        cores, outcome = self.ledger.simulator.accelerator.cores, self.ledger.outcome
        last = self.frames if self.overlap == "scenario" else self.frames[-1:]
        is_last, wakes = self.ledger.are_of(np.arange(len(outcome.order)), last), []
        for index, core in enumerate(cores):
            if core.wake_cycles and len(own := outcome.run.tiles[is_last & (outcome.tiling.tiles["core"] == index)]):
                idle_cycles = max(round(self.interval_cycles) - int(own["end"].max() - own["start"].min()), 0)
                wakes.append((core.gating_pj_per_cycle, max(core.wake_cycles - idle_cycles, 0)))
        return tuple(wakes)

    @property
    def energy_pj(self) -> float:
        """Of one interval."""
        static_pj = self.ledger.repeating_static_pj(self.frames, math.ceil(self.interval_cycles) * self.intervals)
        return (sum(self.ledger.work_pj(self.frames).values()) + static_pj) / self.intervals


def steady_state(simulator: Simulator, first: Outcome) -> Steady:
    """The quickest of the ways in which frames may follow one another. `first` is one frame alone."""
    tried = [cold := cold_start(simulator, first)]
    most = min(MOST_STREAMED // max(len(first.tiling.accesses), 1), _MOST_FRAMES)
    # A decoder's step needs the token of the step before.
    deepest = 1 if simulator.workload.tokens else min(max(2 * len(simulator.accelerator.cores), 16), (most + 1) // 3)
    if cold.until and most >= _frames_for(1, 1) and (deepest > 1 or _may_keep_weights(cold)):
        in_flight = min(_in_flight(cold, cold), deepest)
        tried.append(_settled(cold, in_flight, most))
        if in_flight < min(_in_flight(cold, tried[-1]), deepest) and _is_held_up(tried[-1], 1 + _SETTLED):
            tried.append(_settled(cold, in_flight := min(_in_flight(cold, tried[-1]), deepest), most))
        if in_flight > 1 and _is_held_up(tried[-1], _WORTH_INTERLEAVING) and len(simulator.accelerator.cores) > 1:
            step_cycles = max(math.ceil(tried[-1].loads.max()), cold.until // in_flight + 1)
            tried.append(_settled(cold, in_flight, most, step_cycles))
        while in_flight > 1 and not _has_room(tried[-1]):
            tried.append(_settled(cold, in_flight := (in_flight + 1) // 2, most))
    # Of equals the later wins, as weights that stay save energy.
    best = min(filter(_has_room, tried[::-1]), key=lambda steady: steady.interval_cycles, default=cold)
    return best._replace(work=sum(steady.work for steady in tried))


def cold_start(simulator: Simulator, first: Outcome) -> Steady:
    if first.tiling.partitions["preload"].any():  # only a first frame finds those weights there for nothing
        partitions = copy_of(first.tiling.partitions)
        partitions["preload"] = False
        first = simulator.simulate_in_order(first.tiled, first.tiling._replace(partitions=partitions), first.order)
    latency = first.figures.latency_cycles
    return Steady("cold", Ledger(simulator, first), range(1), 0, latency, latency)


def streamed(cold: Steady, in_flight: int, rounds: int, step_cycles: int | None = None) -> Steady:
    """Measures so many rounds of `in_flight` frames, after others that fill the pipeline, and before its last.

    With `step_cycles` it is a modulo schedule: tiles are in the order that they would have, were frames so far apart.
    """
    simulator, alone, count = cold.ledger.simulator, cold.ledger.outcome, _frames_for(in_flight, rounds)
    tiling, frames = unrolled(alone.tiling, simulator.owners, np.zeros(count, INDEX), np.zeros(in_flight, NUMBER))
    order = in_turn(frames, simulator.owners, alone.order)
    if step_cycles is not None:
        claims = cold.ledger.claims[frames.tile_origins[order]] + frames.tile_frames[order] * NUMBER(step_cycles)
        order = order[np.argsort(claims, kind="stable")]
    ledger = Ledger(simulator, simulator.simulate_in_order(alone.tiled, tiling, order, frames))
    ends, stop = np.maximum.accumulate(ledger.frame_ends).tolist(), count - max(in_flight - 1, 1)
    settled = range(stop - rounds * in_flight, stop)
    since, until = ends[settled.start - 1], ends[stop - 1]
    overlap: Overlap = "warm" if in_flight == 1 else "pipelined" if step_cycles is None else "interleaved"
    steady = Steady(overlap, ledger, settled, since, until, 0, in_flight, step_cycles, len(tiling.accesses))
    # Results may bunch up for a while, but no core or resource can do more than it has time for.
    return steady._replace(interval_cycles=max((until - since) / len(settled), float(steady.loads.max())))


def _frames_for(in_flight: int, rounds: int) -> int:
    return (rounds + 1 + rounds // 4) * in_flight + max(in_flight - 1, 1)


def _settled(cold: Steady, in_flight: int, most: int, step_cycles: int | None = None) -> Steady:
    """Simulates more frames until the results of the first rounds are as far apart as those of the last."""
    steady = streamed(cold, in_flight, 1, step_cycles)
    for rounds in _ROUNDS:
        ends = steady.ledger.frame_ends[steady.frames.start - 1 : steady.frames.stop]
        step = 1 if len(steady.frames) == in_flight else len(steady.frames) // 2
        spacings = np.diff(ends[::step]) / step
        if np.abs(spacings - steady.interval_cycles).max() <= _SETTLED * steady.interval_cycles:
            break
        if _frames_for(in_flight, rounds) <= most:
            longer = streamed(cold, in_flight, rounds, step_cycles)
            steady = longer._replace(work=steady.work + longer.work)
    return steady


def _may_keep_weights(cold: Steady) -> bool:
    """Enough of those that a frame moves to tell. If frames do not overlap, that is all that a stream gains."""
    simulator, outcome = cold.ledger.simulator, cold.ledger.outcome
    loads = outcome.residencies.residencies[["block", "bits"]][cold.ledger.carriers]
    weight_bits = loads["bits"][outcome.tiling.blocks["is_constant"][loads["block"]]].sum()
    room_bits = sum(memory.capacity_bits or math.inf for memory in simulator.memories[: simulator.on_chip_count])
    return bool(room_bits > _SETTLED * weight_bits)


def _in_flight(cold: Steady, steady: Steady) -> int:
    """As many frames as keep the busiest core or resource at work."""
    return max(math.ceil(_STRETCH * cold.until / max(steady.loads.max(), 1)), 2)


def _is_held_up(steady: Steady, factor: float) -> bool:
    return bool(steady.interval_cycles > factor * steady.loads.max())


def _has_room(steady: Steady) -> bool:
    """Off-chip, for the inputs and outputs of all the frames in flight."""
    simulator = steady.ledger.simulator
    is_limited = any(memory.size_bits for memory in simulator.accelerator.offchip)
    return not (is_limited and simulator.excess_bits(steady.ledger.offchip_peaks))
