"""What a schedule implies about its events: whose they are, and when each thing that they need was there."""

from functools import cached_property
from typing import cast

import numpy as np

from stream_sim.engine.schedule.timeline import HOST, Schedule, Table, table
from stream_sim.evaluation.accounting.arrays import NONE, argmax_by, at, batches, latest, max_by, previous_in
from stream_sim.evaluation.accounting.loads import load_of
from stream_sim.model.loops import OUTPUTS, ROLES

READ, WEIGHT_READ, WRITE = range(3)
_FULL = 0.9  # as the load of a resource, which is an estimate


class Events:
    """Each figure is a column beside the schedule's tiles or transfers, worked out when first used."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule, self.header = schedule, schedule.header
        self.tiles, self.transfers, self.targets = schedule.tiles, schedule.transfers, schedule.targets
        self.span_cycles = schedule.span_cycles
        self.tile_cycles = self.tiles["end"] - self.tiles["start"]
        self.moved = schedule.blocks[["tensor", "bits", "burst_bits"]][self.transfers["block"]]
        self.is_constant = np.array([tensor["kind"] == "constant" for tensor in self.header["tensors"]])
        self.is_outside = np.array(  # by memory: an endpoint is on the chip
            [False] * len(self.header["memories"]) + [not memory.get("endpoint") for memory in self.header["offchip"]]
        )
        self._target = self.targets["memory"][np.unique(self.targets["transfer"], return_index=True)[1]]  # the first
        self.reads_offchip = self.is_outside[self.transfers["source"]]
        self.writes_offchip = self._by_transfer(self.is_outside[self.targets["memory"]]) > 0
        self.is_offchip = self.reads_offchip | self.writes_offchip

    # Whose they are

    @cached_property
    def role(self) -> Table:
        """Of each transfer. One that goes outward, to a buffer above or off-chip, is a write."""
        memories, source = self.header["memories"] + self.header["offchip"], self.transfers["source"]
        levels = np.array([int("buffer" in memory) for memory in memories]) + 2 * (
            np.arange(len(memories)) >= len(self.header["memories"])
        )
        number = {memory["name"]: index for index, memory in enumerate(memories)}
        above = np.array([number.get(memory.get("buffers", {}).get("activations"), NONE) for memory in memories])
        is_outward = self._by_transfer(levels[self.targets["memory"]]) > levels[source]
        reads = np.where(self.is_constant[self.moved["tensor"]], WEIGHT_READ, READ)
        return np.where(is_outward | (above[source] == self._target), WRITE, reads)

    @cached_property
    def layer(self) -> Table:
        """Of each transfer: the layer whose result it writes, or else the first to wait for it."""
        writers = {name: index for index, layer in enumerate(self.header["layers"]) for name in layer["outputs"]}
        writer = np.array([writers.get(tensor["name"], NONE) for tensor in self.header["tensors"]])
        writer = writer[self.moved["tensor"]]
        first = self.targets["tile"][argmax_by(self.targets["transfer"], -self.targets["tile"], len(self.transfers))]
        return np.where((self.role == WRITE) & (writer != NONE), writer, self.tiles["layer"][first])

    @cached_property
    def event_layer(self) -> Table:
        """Of the tiles and then the transfers, as causes and demands number them."""
        return np.concatenate([self.tiles["layer"], self.layer])

    @cached_property
    def engine(self) -> Table:
        """Of each transfer: which of the header's `dmas` issues it, or NONE."""
        number = {dma["name"]: index for index, dma in enumerate(self.header.get("dmas", ()))}
        engines = [number.get(memory.get("dma"), NONE) for memory in self.header["memories"] + self.header["offchip"]]
        return np.array(engines)[np.where(self.role == WRITE, self.transfers["source"], self._target)]

    @cached_property
    def host_crossings(self) -> Table:
        """A row for each block that a host call takes through a port: layer, link, bits, is_weight, is_offchip."""
        number = {link["name"]: index for index, link in enumerate(self.header["links"])}
        ports = {memory["name"]: memory.get("host_ports", {}) for memory in self.header["offchip"]}
        links = [[number.get(ports[t["home"]].get(role), NONE) for role in ROLES] for t in self.header["tensors"]]
        accesses = self.schedule.accesses[(self.tiles["core"] == HOST)[self.schedule.accesses["tile"]]]
        tile, blocks = accesses["tile"], self.schedule.blocks[accesses["block"]]
        is_weight = self.is_constant[blocks["tensor"]]
        link = np.array(links)[blocks["tensor"], np.where(accesses["writes"], OUTPUTS, is_weight)]
        names = self.schedule.memory_names
        is_offchip = self.is_outside[[names.index(tensor["home"]) for tensor in self.header["tensors"]]]
        columns = {"bits": blocks["bits"], "is_weight": is_weight, "is_offchip": is_offchip[blocks["tensor"]]}
        return table(layer=self.tiles["layer"][tile], link=link, **columns)[link != NONE]

    # What they ask of resources

    @cached_property
    def flows(self) -> Table:
        """The schedule's demands, each with the start and end between which it is served."""
        demands = self.schedule.demands[self.schedule.demands["cycles"] > 0]
        start = np.concatenate([self.tiles["start"], self.transfers["start"]])[demands["event"]]
        end = np.concatenate([self.tiles["end"], self.transfers["sent"]])[demands["event"]]
        return table(**{key: demands[key] for key in ("event", "resource", "cycles")}, start=start, end=end)

    @cached_property
    def largest_demand(self) -> Table:
        """By event, in whole cycles."""
        cycles = np.ceil(self.flows["cycles"] * (1 - 1e-15) - 1e-7)  # a whole quotient may be inexact in binary
        return max_by(self.flows["event"], cycles, len(self.event_layer))

    @cached_property
    def tightest(self) -> Table:
        """By event: the resource that is fullest while it runs, or NONE. Of full ones, that of which it needs most."""
        flows, links = self.flows, self.header["links"]
        widths = {x["name"]: x["bits_per_cycle"] for m in self.header["memories"] for x in m["ports"]}
        widths |= {link["name"]: link["bits_per_cycle"] for link in links}
        narrowness = [-widths.get(resource["name"], 0) for resource in self.schedule.resources]
        rank = np.lexsort((self.schedule.busy_cycles.round(3), narrowness)).argsort()
        tightest = np.full(len(self.event_layer), NONE)
        for rows in batches(flows["event"]):
            own = flows[rows]
            own = own[np.lexsort((rank[own["resource"]], own["cycles"].round(6), self._fullness[rows], own["event"]))]
            last = own[np.diff(own["event"], append=NONE) != 0]
            tightest[last["event"]] = last["resource"]
        return tightest

    @cached_property
    def _fullness(self) -> Table:
        """Of each flow's resource while it runs."""
        fullness = np.empty(len(self.flows))
        for rows in batches(self.flows["resource"]):
            fullness[rows] = np.minimum(load_of(self.flows[rows])[1].round(3), _FULL)
        return fullness

    # What a tile needs

    @cached_property
    def previous_tile(self) -> Table:
        return previous_in(self.tiles["core"])

    @cached_property
    def core_free_at(self) -> Table:
        return at(self.tiles["end"], self.previous_tile)

    @cached_property
    def released_at(self) -> Table:
        releases = np.array([frame["release"] for frame in self.schedule.frames] or [0])
        return releases[self.schedule.event_frames[: len(self.tiles)]]

    @cached_property
    def launched_at(self) -> Table:
        """When a tile's core is free, its frame is released, and any launch is over."""
        return cast(Table, np.maximum.reduce([self.core_free_at, self.released_at, self.tiles["launched"]]))

    @cached_property
    def last_producer(self) -> Table:
        """Of the tiles and host calls whose results a tile reads, the last to end; or NONE."""
        reads = self._awaited_reads
        last = argmax_by(reads["tile"], at(self.tiles["end"], reads["producer"], NONE), len(self.tiles))
        return at(reads["producer"], last, NONE)

    @cached_property
    def last_delivery(self) -> Table:
        """Of the transfers that a tile needs, the last to end; or NONE."""
        reads, blocks = self._awaited_reads, self.schedule.blocks
        core, tensor = self.tiles["core"][reads["tile"]], blocks["tensor"][reads["block"]]
        number = {name: index for index, name in enumerate(self.schedule.memory_names)}
        places = np.array(
            [[number[c[role]] for role in ("inputs", "weights", "outputs")] for c in self.header["cores"]]
        )
        homes = np.array([number[tensor["home"]] for tensor in self.header["tensors"]])
        role = np.where(blocks["is_partial"][reads["block"]], 2, self.is_constant[tensor])
        memory = np.where(core == HOST, homes[tensor], places[core, role])
        bringers = self._bringer(reads["block"], memory, self.tiles["start"][reads["tile"]])
        last = argmax_by(reads["tile"], at(self.transfers["end"], bringers, NONE), len(self.tiles))
        return np.where(self._awaits_store, self.tiles["cause"] - len(self.tiles), at(bringers, last, NONE))

    @cached_property
    def tile_room_wait(self) -> Table:
        """The cycles for which a tile lacked only room for its results."""
        ends = at(self.tiles["end"], self.last_producer), at(self.transfers["end"], self.last_delivery)
        return self.tiles["start"] - np.maximum.reduce([self.launched_at, *ends])

    @cached_property
    def _awaited_reads(self) -> Table:
        """Those of tiles that follow a gap. The others waited for nothing but their core."""
        accesses = self.schedule.accesses
        return accesses[accesses["reads"] & (self.tiles["start"] > self.core_free_at)[accesses["tile"]]]

    @cached_property
    def _awaits_store(self) -> Table:
        """With no prefetching, a core waits until its last tile's results are out."""
        if self.header["prefetch"] != 0:
            return np.zeros(len(self.tiles), bool)
        cause = np.maximum(self.tiles["cause"] - len(self.tiles), NONE)
        writer = at(self._writer, cause, NONE)
        return (at(self.role, cause) == WRITE) & (writer != NONE) & (writer == self.previous_tile)

    # What a transfer needs

    @cached_property
    def feeder(self) -> Table:
        """The transfer that brought a transfer's block to its source, or NONE."""
        return self._bringer(self.transfers["block"], self.transfers["source"], self.transfers["start"])

    @cached_property
    def bandwidth_free_at(self) -> Table:
        """The last cycle, up to a transfer's start, in which another one left a resource of its that was full."""
        free_at = np.zeros(len(self.transfers), np.int64)
        for rows in batches(self.flows["resource"]):
            rows = rows[self.flows["event"][rows] >= len(self.tiles)]
            own = self.flows[rows]
            full = own[(self._fullness[rows] == _FULL) | (own["resource"] == self.tightest[own["event"]])]
            ends = at(full["end"], latest(full["resource"], full["end"], own["resource"], own["start"]))
            np.maximum.at(free_at, own["event"] - len(self.tiles), ends)
        return free_at

    @cached_property
    def transfer_room_wait(self) -> Table:
        """The cycles for which a transfer lacked only room at its target."""
        start, stays = self.transfers["start"], self.schedule.residencies
        needs = [self.bandwidth_free_at, at(self.transfers["end"], self.feeder), at(self.tiles["end"], self._writer)]
        opens = self._fetches_from[self.targets["tile"]]
        needs.append(self._by_transfer(opens * (opens <= start[self.targets["transfer"]])))
        # It may also have waited for a faster route. Only the end of a stay gives room.
        asked = start[self.targets["transfer"]]
        freed = at(stays["end"], latest(stays["memory"], stays["end"], self.targets["memory"], asked), NONE) == asked
        return (start - np.maximum.reduce(needs)) * self._by_transfer(freed)

    @cached_property
    def _fetches_from(self) -> Table:
        """By tile: the cycle from which the prefetch depth and its core's launches let it fetch."""
        launching = np.flatnonzero(self.tiles["launched"])
        core, start = self.tiles["core"], self.tiles["start"]
        opens = at(self.launched_at[launching], latest(core[launching], start[launching], core, start))
        opens = np.maximum(opens, self.released_at)
        if (depth := self.header["prefetch"]) is None:
            return opens
        return np.maximum(opens, at(self.tiles["end"], previous_in(core, depth + 1)))

    @cached_property
    def _writer(self) -> Table:
        """The last tile to write a transfer's block before it, or NONE."""
        writes = self.schedule.accesses[self.schedule.accesses["writes"]]
        ends = self.tiles["end"][writes["tile"]]
        return at(writes["tile"], latest(writes["block"], ends, self.transfers["block"], self.transfers["start"]), NONE)

    def _bringer(self, block: Table, memory: Table, cycle: Table) -> Table:
        """The last transfer to bring each block to a memory by a cycle, or NONE."""
        count, transfer = len(self.schedule.memory_names), self.targets["transfer"]
        keys = self.transfers["block"][transfer].astype(np.int64) * count + self.targets["memory"]
        rows = latest(keys, self.transfers["end"][transfer], block.astype(np.int64) * count + memory, cycle)
        return at(transfer, rows, NONE)

    def _by_transfer(self, of_targets: Table) -> Table:
        return max_by(self.targets["transfer"], of_targets, len(self.transfers))
