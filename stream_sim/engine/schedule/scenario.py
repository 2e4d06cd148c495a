"""Simulates a scenario over its hyperperiod until it repeats. docs/internals/streams.md explains the method."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_sim.engine.schedule.frames import in_turn, unrolled
from stream_sim.engine.schedule.interleaving import FRAME, STEP, interleaved
from stream_sim.engine.schedule.ledger import Ledger
from stream_sim.engine.schedule.simulator import MOST_ACCESSES, Figures, Outcome, Simulator
from stream_sim.engine.schedule.steady import Steady
from stream_sim.model.workload.timing import hyperperiod_of
from stream_sim.support.errors import InputError
from stream_sim.support.jit import INDEX, NUMBER, Array

_SETTLED = 0.005  # by which a frame's latency may differ from one hyperperiod to the next
_MOST_HYPERPERIODS = 48


class ScenarioRun(NamedTuple):
    """The hyperperiod whose frame has the least slack, and the latencies of all that were tried."""

    ledger: Ledger
    frames: range
    since: int
    until: int
    worst_cycles: Array  # by network
    mean_cycles: Array
    deadline_cycles: Array
    growth: Array  # by network: what its latency gains in a hyperperiod, if a backlog builds up
    offsets: Array  # by network
    worst_offsets: tuple[tuple[int, ...], ...] = ()  # by network: those of its worst phase, if that is another
    work: int = 0

    @property
    def steady(self) -> Steady:
        return Steady("scenario", self.ledger, self.frames, self.since, self.until, self.until - self.since)

    @property
    def latencies(self) -> Array:
        """Of its frames."""
        return np.asarray(self.ledger.frame_ends - self.ledger.releases)[self.frames]

    @property
    def lateness(self) -> float:
        """0 if every deadline is met for good."""
        missed = np.maximum(self.worst_cycles / np.maximum(self.deadline_cycles, 1) - 1, 0)
        return float(missed.sum() + self.growth.sum() / (self.until - self.since))

    @property
    def tightest(self) -> int:
        """The frame that misses its deadline by most, or else the longest."""
        assert self.ledger.outcome.frames
        deadlines = np.maximum(self.deadline_cycles, 1)[self.ledger.outcome.frames.networks[self.frames]]
        return self.frames[int(np.argmax(self.latencies / deadlines if self.lateness else self.latencies))]

    @property
    def figures(self) -> Figures:
        """The longest latency of any frame, and the energy of a hyperperiod."""
        energy_pj = math.fsum(self.ledger.energies_pj(self.frames, self.since, self.until).values())
        excess_bits = self.ledger.simulator.excess_bits(self.ledger.offchip_peaks)
        peak_bits = self.ledger.outcome.figures.peak_memory_bits
        return Figures(int(self.worst_cycles.max()), energy_pj, peak_bits, excess_bits)


def simulate_scenario(simulator: Simulator, together: Outcome) -> ScenarioRun:
    """`together` is one frame of each network."""
    simulation = _Simulation(simulator, together)
    runs = [simulation.until_it_repeats(offsets) for offsets in simulation.phases()]
    shown = max(runs, key=lambda run: (run.growth.any(), (run.worst_cycles - run.deadline_cycles).max()))
    worst = [max([shown, *runs], key=lambda run: run.worst_cycles[n]) for n in range(len(shown.offsets))]
    return shown._replace(
        worst_offsets=tuple(() if run is shown else tuple(run.offsets.tolist()) for run in worst),
        worst_cycles=np.max([run.worst_cycles for run in runs], axis=0),
        mean_cycles=np.mean([run.mean_cycles for run in runs], axis=0),
        growth=np.max([run.growth for run in runs], axis=0),
        work=simulation.work,
    )


class _Simulation:
    def __init__(self, simulator: Simulator, together: Outcome) -> None:
        self._simulator, self._together, self.work = simulator, together, 0
        timings, clock_hz = simulator.workload.timings, simulator.accelerator.clock_hz
        self._hyperperiod = hyperperiod_of(timings)
        self._cycles, self._counts = self._hyperperiod.cycles(clock_hz), np.array(self._hyperperiod.counts)
        self._deadlines = np.array([timing.deadline_cycles(clock_hz) for timing in timings], NUMBER)
        self._offsets = np.array([timing.offset_cycles(clock_hz) for timing in timings], NUMBER)
        self._orders, self._steps = self._alone()
        tiles = together.tiling.tiles
        accesses = [(tiles["end_access"] - tiles["first_access"])[order].sum() for order in self._orders]
        self._accesses = max(int(self._counts @ accesses), 1)  # of a hyperperiod

    def _alone(self) -> tuple[list[Array], list[Array]]:
        """Each network's tiles and their pace, with the chip to itself and the weights that survive the others."""
        simulator, together, count = self._simulator, self._together, len(self._counts)
        networks = np.tile(np.arange(count, dtype=INDEX), 2)
        tiling, frames = unrolled(together.tiling, simulator.owners, networks, np.zeros(1, NUMBER))
        outcome = simulator.simulate_in_order(
            together.tiled, tiling, in_turn(frames, simulator.owners, together.order), frames
        )
        ledger, orders, all_steps = Ledger(simulator, outcome), [], []
        claims, releases = ledger.claims, ledger.releases
        self.work += len(tiling.accesses)
        for frame in range(count, 2 * count):
            own = outcome.order[frames.tile_frames[outcome.order] == frame]
            own = own[np.argsort(claims[own], kind="stable")]
            steps = np.empty(len(own), STEP)
            steps["claim"], steps["cycles"] = claims[own] - releases[frame], outcome.run.tiles["end"][own] - claims[own]
            steps["core"] = tiling.tiles["core"][own]
            orders.append(frames.tile_origins[own])
            all_steps.append(steps)
        return orders, all_steps

    def phases(self) -> Iterator[Array]:
        """The given offsets. Networks that drift against the most urgent also begin with it, so that their longest
        tile has just begun when it is released, and a third and two thirds of its period before it."""
        yield self._offsets
        rounding, urgent = self._hyperperiod.rounding, int(self._deadlines.argmin())
        if (drifts := np.array([each != rounding[urgent] for each in rounding])).any():
            longest = np.array([steps["claim"][steps["cycles"].argmax()] + 1 for steps in self._steps])
            period = self._cycles // self._counts[urgent]
            for lead in (0, longest, period // 3, 2 * period // 3):
                if ((offsets := np.where(drifts, self._offsets[urgent] - lead, self._offsets)) != self._offsets).any():
                    yield offsets

    def until_it_repeats(self, offsets: Array) -> ScenarioRun:
        longest = max(int((steps["claim"] + steps["cycles"]).max()) for steps in self._steps)
        margin, measured = min(longest // self._cycles + 1, _MOST_HYPERPERIODS // 3), 1
        most = min(MOST_ACCESSES // self._accesses, _MOST_HYPERPERIODS)
        if 2 * margin + measured > most:
            workload = self._simulator.workload
            raise InputError(
                f"{workload.name}: its {self._counts.sum():,} frames of a hyperperiod pass the simulator's limit. "
                "Give rates that repeat sooner, smaller networks, or larger tiles."
            )
        while True:
            run, repeats = self._simulate(offsets, margin, measured)
            margin, measured = 2 * margin, 2 * measured
            is_missed = (run.worst_cycles > self._deadlines).any()
            if repeats or is_missed or 2 * margin + measured > most:
                return run

    def _simulate(self, offsets: Array, margin: int, measured: int) -> tuple[ScenarioRun, bool]:
        """So many hyperperiods, with a `margin` of others before and after. Also whether the next is as their last."""
        simulator, cycles, count = self._simulator, self._cycles, 2 * margin + measured
        networks = np.arange(len(self._counts), dtype=INDEX).repeat(self._counts)
        turns = np.concatenate([np.arange(frames) for frames in self._counts])
        releases = (offsets[networks] + turns * cycles // self._counts[networks]) % cycles
        by_release, size = np.argsort(releases, kind="stable"), len(networks)
        releases = (releases[by_release] + cycles * np.arange(count, dtype=NUMBER)[:, None]).ravel()
        networks = np.tile(networks[by_release], count)
        tiling, frames = unrolled(self._together.tiling, simulator.owners, networks, releases)
        tiles = np.concatenate([self._orders[n] + shift for n, shift in zip(networks, frames.shifts, strict=True)])
        order = tiles[self._interleaved(networks, releases)]
        ledger = Ledger(simulator, simulator.simulate_in_order(self._together.tiled, tiling, order, frames))
        self.work += len(tiling.accesses)

        latencies = (ledger.frame_ends - releases).reshape(count, size)
        settled, following = latencies[margin:-margin], latencies[-margin]
        repeats = bool((np.abs(following - settled[-1]) <= _SETTLED * settled[-1]).all())
        own = [networks[:size] == network for network in range(len(self._counts))]
        worst = np.array([latencies[:, each].max(axis=1) for each in own])  # by network and hyperperiod
        # Only frames that wait for those of the hyperperiod before can build up a backlog.
        overruns = (ledger.frame_ends.reshape(count, size).max(axis=1) > cycles * np.arange(1, count + 1))[:-1].all()
        gains = np.diff(worst[:, margin - 1 : count - margin + 1]).mean(axis=1)
        growth = np.where(overruns & (gains * (measured + 1) > max(_SETTLED * cycles, 1)), gains, 0)
        shown = margin + int((settled - self._deadlines[networks[:size]]).max(axis=1).argmax())
        run = ScenarioRun(
            ledger,
            range(shown * size, (shown + 1) * size),
            shown * cycles,
            (shown + 1) * cycles,
            worst[:, margin:-margin].max(axis=1),
            np.array([settled[:, each].mean() for each in own]),
            self._deadlines,
            growth,
            offsets % (cycles // self._counts),
        )
        return run, repeats and not growth.any()

    def _interleaved(self, networks: Array, releases: Array) -> Array:
        priority = self._together.tiled.job.plan.priority
        ranks = np.argsort(priority)[networks] if priority else releases + self._deadlines[networks]
        sizes = np.array([len(steps) for steps in self._steps])[networks]
        lengths = np.array([steps["cycles"].sum() for steps in self._steps])[networks]
        frames = np.empty(len(networks), FRAME)
        frames["release"], frames["end"], frames["cursor"] = releases, sizes.cumsum(), sizes.cumsum() - sizes
        # Of equal deadlines the shorter frame goes first, so that the order of the list does not matter.
        frames["urgency"] = np.lexsort((lengths, releases, ranks)).argsort()
        steps = np.concatenate([self._steps[network].view(np.uint8) for network in networks]).view(STEP)
        return interleaved(steps, frames, len(self._simulator.accelerator.cores) + 1)
