"""What each event of a run costs, and which frame it is for. All is worked out when it is first used."""

from functools import cached_property
from typing import NamedTuple, cast

import numpy as np

from stream_sim.engine.schedule.critical_path import Path
from stream_sim.engine.schedule.power import PowerTrace, gated_spans, repeating_gated_spans, static_pj, trace_of
from stream_sim.engine.schedule.simulator import Outcome, Simulator
from stream_sim.engine.schedule.timeline import table
from stream_sim.engine.tiling.tiler import READ
from stream_sim.model.loops import OUTPUTS
from stream_sim.model.workload.merging import network_of
from stream_sim.support.jit import INDEX, NONE, NUMBER, Array


class _Shares(NamedTuple):
    """Bits that events take through some memories or links."""

    events: Array
    places: Array
    bits: Array


class Ledger:
    """Events are numbered as tiles, and then as the residencies that transfers fill first: their carriers."""

    def __init__(self, simulator: Simulator, outcome: Outcome) -> None:
        self.simulator, self.outcome = simulator, outcome
        self._tiling, self._run, self._residencies = outcome.tiling, outcome.run, outcome.residencies.residencies
        self._tile_count, carrier = len(outcome.order), outcome.run.residencies["carrier"]
        self.filled = np.flatnonzero(carrier != NONE)
        self.carriers = self.filled[carrier[self.filled] == self.filled]
        self._event_count = self._tile_count + len(carrier)

    # Frames

    @cached_property
    def event_frames(self) -> Array:
        """A shared weight moves for the frame that first needs it."""
        if not (frames := self.outcome.frames):
            return np.zeros(self._event_count, INDEX)
        own = frames.block_frames[self._residencies["block"]]
        return np.append(frames.tile_frames, np.where(own == NONE, frames.tile_frames[self._residencies["tile"]], own))

    def are_of(self, events: Array, frames: range) -> Array:
        own = self.event_frames[events]
        return cast(Array, (own >= frames.start) & (own < frames.stop))

    @cached_property
    def _spans(self) -> tuple[Array, Array, Array]:
        """Every event, with its start and end."""
        tiles, moves = self._run.tiles, self._run.residencies
        return (
            np.append(np.arange(self._tile_count), self._tile_count + self.carriers),
            np.append(tiles["start"], moves["start"][self.carriers]),
            np.append(tiles["end"], moves["filled"][self.carriers]),
        )

    @cached_property
    def frame_ends(self) -> Array:
        events, _, ends = self._spans
        np.maximum.at(found := np.zeros(self.event_frames.max() + 1, NUMBER), self.event_frames[events], ends)
        return found

    @property
    def releases(self) -> Array:
        return cast(Array, self._run.frames["release"])

    def network_ends(self) -> dict[str, int]:
        """Of networks that start together: the end of each one's last event."""
        workload, (_, _, ends), tiling = self.simulator.workload, self._spans, self._tiling
        layers, tensors = (
            np.array([network_of(name) for name in names])
            for names in ([x.name for x in workload.layers], workload.tensors)
        )
        of_tiles = layers[tiling.partitions["layer"][tiling.tiles["partition"]]]
        owners = np.append(of_tiles, tensors[tiling.blocks["tensor"][self._residencies["block"][self.carriers]]])
        return {network: int(ends[owners == network].max()) for network in workload.networks}

    def path_of(self, frame: int, since: int) -> Path:
        events, _, ends = self._spans
        last = events[(ends == self.frame_ends[frame]) & (self.event_frames[events] == frame)][-1]
        return Path(int(last), int(since), int(self.frame_ends[frame]))

    @cached_property
    def claims(self) -> Array:
        """By tile: since when it has had its core, and has waited for nothing but its data."""
        tiles, runs, order = self._tiling.tiles, self._run.tiles, self.outcome.order
        ends = np.append(runs["end"], 0)
        claims = np.maximum(self.releases[runs["frame"]], np.minimum(ends[runs["router"]], runs["start"]))
        readers = np.arange(len(tiles)).repeat(tiles["end_access"] - tiles["first_access"])
        np.maximum.at(claims, readers, ends[self._tiling.accesses["producer"]])
        followed = order[runs["next_on_core"][order] != NONE]
        np.maximum.at(claims, runs["next_on_core"][followed], ends[followed])
        return cast(Array, claims)

    # Time

    @cached_property
    def demands(self) -> Array:
        demands = self._run.flows.demands[: self._run.flows.clock["demands"][0]]
        return cast(Array, demands[demands["event"] != NONE])

    def core_cycles(self, frames: range) -> Array:
        """By core, and last the host. Launches count."""
        own, runs = self.are_of(np.arange(self._tile_count), frames), self._run.tiles
        cycles = runs["end"] - runs["start"] + self.simulator.machine.launch_cycles * (runs["launched"] > 0)
        return np.bincount(self._tiling.tiles["core"], cycles * own, len(self._run.cores))

    def resource_cycles(self, frames: range) -> Array:
        cycles = self.demands["cycles"] * self.are_of(self.demands["event"], frames)
        return np.bincount(self.demands["resource"], cycles, len(self._run.flows.resources))

    # Traffic

    @cached_property
    def _host(self) -> tuple[_Shares, Array, Array]:
        """What the host's calls take through off-chip memories, whether they write it, and by which port."""
        tiles = self._tiling.tiles
        calls = np.flatnonzero(tiles["core"] == len(self.simulator.accelerator.cores))
        counts = (tiles["end_access"] - tiles["first_access"])[calls]
        rows = np.arange(counts.sum()) + (tiles["end_access"][calls] - counts.cumsum()).repeat(counts)
        accesses = self._tiling.accesses[rows]
        blocks, is_write = self._tiling.blocks[accesses["block"]], accesses["mode"] != READ
        roles = np.where(is_write, OUTPUTS, blocks["is_constant"])
        ports = self.simulator.machine.memories["host_ports"][accesses["memory"], roles]
        return _Shares(calls.repeat(counts), accesses["memory"], blocks["bits"]), is_write, ports

    def _accessed(self, rows: Array, memories: Array, are_writes: bool) -> _Shares:
        """Off-chip memory pays for whole bursts."""
        bits, bursts = self._residencies["bits"][rows], self._tiling.burst_bits
        if len(bursts):
            bits = np.where(memories >= self.simulator.on_chip_count, bursts[self._residencies["block"][rows]], bits)
        own = _Shares(self._tile_count + self._run.residencies["carrier"][rows], memories, bits)
        host, is_write, _ = self._host
        return _Shares(*(np.append(a, b[is_write == are_writes]) for a, b in zip(own, host, strict=True)))

    @cached_property
    def _reads(self) -> _Shares:
        sources = self._residencies["source"][self.carriers]
        return self._accessed(self.carriers, self._residencies["memory"][sources], are_writes=False)

    @cached_property
    def _writes(self) -> _Shares:
        return self._accessed(self.filled, self._residencies["memory"][self.filled], are_writes=True)

    def _crossings(self, in_bursts: bool) -> _Shares:
        hops, (host, _, ports) = self.demands[["event", "resource"]][self.demands["is_hop"]], self._host
        rows, bursts = hops["event"] - self._tile_count, self._tiling.burst_bits
        bits = (
            bursts[self._residencies["block"][rows]] if in_bursts and len(bursts) else self._residencies["bits"][rows]
        )
        own = hops["event"], hops["resource"], bits / self._run.residencies["stripes"][rows]
        return _Shares(*map(np.append, own, (host.events, ports, host.bits)))

    def offchip_bits(self, frames: range) -> tuple[int, int]:
        """Read, and written."""
        read, written = (
            int(each.bits[self.simulator.is_outside[each.places] & self.are_of(each.events, frames)].sum())
            for each in (self._reads, self._writes)
        )
        return read, written

    def port_bits(self, frames: range) -> Array:
        """By link, in whole bursts, as those of off-chip memories move them."""
        events, links, bits = self._crossings(in_bursts=True)
        return np.bincount(links, bits * self.are_of(events, frames), len(self.simulator.accelerator.links))

    @cached_property
    def offchip_peaks(self) -> list[int]:
        """A frame's inputs lie there from its release to its end, and its outputs until its end."""
        simulator, runs = self.simulator, self._run.residencies
        if not (frames := self.outcome.frames):
            return list(self._run.memories["peak_bits"][simulator.on_chip_count :].tolist())
        tensors, peaks = simulator.workload.tensors.values(), []
        input_bits = np.array([tensor.size_bits * (tensor.kind == "input") for tensor in tensors], NUMBER)
        for memory in range(simulator.on_chip_count, len(simulator.memories)):
            own = input_bits * (simulator.backing_stores.memories == memory)
            by_network = np.array(
                [own[simulator.owners.of_tensors == n].sum() for n in range(max(frames.networks) + 1)]
            )
            rows = np.flatnonzero((self._residencies["memory"] == memory) & ~self._residencies["is_original"])
            stays_until = self.frame_ends[self.event_frames[self._tile_count + rows]]
            ends = np.where(runs["end"][rows] == NONE, stays_until, runs["end"][rows])
            bits = np.append(by_network[frames.networks], self._residencies["bits"][rows])
            cycles = np.concatenate([self.releases, runs["start"][rows], self.frame_ends, ends])
            changes = np.append(bits, -bits)
            most = changes[np.lexsort((changes, cycles))].cumsum().max()
            peaks.append(int(simulator.backing_stores.fixed_bits[memory] - own.sum() + most))
        return peaks

    # Energy

    @cached_property
    def _spendings(self) -> dict[str, list[tuple[Array, Array]]]:
        """Events and their energies, under the names of `energy_breakdown`."""
        simulator, tiles, taken = self.simulator, np.arange(self._tile_count), self._run.tiles["cost"]
        costs = [cost for layer in self.outcome.tiled.job.layers for cost in layer.costs]
        of_ops = np.array([cost.op_energy_pj for cost in costs])[taken]
        on_host = self._tiling.tiles["core"] == len(simulator.accelerator.cores)
        accesses = [
            (each.events, each.bits * pj_per_bit[each.places], each.places >= simulator.on_chip_count)
            for each, pj_per_bit in (
                (self._reads, simulator.read_pj_per_bit),
                (self._writes, simulator.write_pj_per_bit),
            )
        ]
        crossings = self._crossings(in_bursts=False)
        return {
            "operations": [(tiles[~on_host], of_ops[~on_host])],
            "core_accesses": [(tiles, np.array([cost.memory_energy_pj for cost in costs])[taken])],
            "transfer_accesses": [(events[~is_off], pj[~is_off]) for events, pj, is_off in accesses],
            "links": [(crossings.events, crossings.bits * simulator.link_pj_per_bit[crossings.places])],
            "offchip": [(events[is_off], pj[is_off]) for events, pj, is_off in accesses],
            "host": [(tiles[on_host], of_ops[on_host])],
        }

    @cached_property
    def event_pj(self) -> Array:
        parts = (part for parts in self._spendings.values() for part in parts)
        return sum((np.bincount(*part, self._event_count) for part in parts), np.zeros(self._event_count))

    def work_pj(self, frames: range) -> dict[str, float]:
        return {
            name: sum(float(pj[self.are_of(events, frames)].sum()) for events, pj in parts)
            for name, parts in self._spendings.items()
        }

    def energies_pj(self, frames: range, since: int, until: int) -> dict[str, float]:
        """Of the work for some frames, and of the static power between two cycles. In a stream, those are a period."""
        if self.outcome.frames:
            static = self.repeating_static_pj(frames, until - since)
        else:
            static = static_pj(self.simulator.accelerator, self._tiling, self._run, since, until)
        return self.work_pj(frames) | {"static": static}

    def repeating_static_pj(self, frames: range, period: int) -> float:
        saved_pj = float(self._repeating_gated(frames, 0, period)["saved_pj"].sum())
        return self.simulator.accelerator.awake_pj_per_cycle * period - saved_pj

    def _repeating_gated(self, frames: range, since: int, period: int) -> Array:
        """It follows from these frames alone, as those before may still show the cold start."""
        own, runs = self.are_of(np.arange(self._tile_count), frames), self._run.tiles
        tiles = table(core=self._tiling.tiles["core"][own], start=runs["start"][own], end=runs["end"][own])
        gating = [(core.gating_pj_per_cycle, core.wake_cycles) for core in self.simulator.accelerator.cores]
        return repeating_gated_spans(tiles, gating, since, period)

    def gated(self, since: int, until: int) -> Array:
        return gated_spans(self.simulator.accelerator, self._tiling, self._run, since, until)

    def power(self, frames: range, since: int, period: int) -> PowerTrace:
        """Over a period from `since`, in which these frames' work repeats."""
        events, starts, ends = self._spans
        own = self.are_of(events, frames)
        work = starts[own], ends[own], self.event_pj[events[own]]
        static_pj_per_cycle = self.simulator.accelerator.awake_pj_per_cycle
        return trace_of([work], static_pj_per_cycle, self._repeating_gated(frames, since, period), since, period)
