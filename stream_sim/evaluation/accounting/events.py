"""What a schedule implies about its events: whose they are, and when each thing that they need was there."""

from functools import cached_property

import numpy as np

from stream_sim.engine.schedule.timeline import HOST, Schedule, Table, table
from stream_sim.evaluation.accounting.arrays import NONE, argmax_by, at, latest, max_by, previous_in, sum_by
from stream_sim.model.loops import OUTPUTS, ROLES

READ, WEIGHT_READ, WRITE = range(3)


class Events:
    """Each figure is a column beside the schedule's tiles or transfers, worked out when first used."""

    def __init__(self, schedule: Schedule) -> None:
        self.schedule, self.header = schedule, schedule.header
        self.tiles, self.transfers, self.targets = schedule.tiles, schedule.transfers, schedule.targets
        self.latency_cycles: int = self.header["latency_cycles"]
        self.tile_cycles = self.tiles["end"] - self.tiles["start"]
        self.transfer_cycles = self.transfers["end"] - self.transfers["start"]
        self.moved = schedule.blocks[["tensor", "bits", "burst_bits"]][self.transfers["block"]]
        self.is_constant = np.array([tensor["kind"] == "constant" for tensor in self.header["tensors"]])
        # How far each memory is from the arrays: a core's, a buffer, or off-chip.
        levels = [int("buffer" in memory) for memory in self.header["memories"]] + [2] * len(self.header["offchip"])
        self._source_level = np.array(levels)[self.transfers["source"]]
        self._target_level = self._by_transfer(np.array(levels)[self.targets["memory"]])
        self.reads_offchip, self.writes_offchip = self._source_level == 2, self._target_level == 2
        self.is_offchip = self.reads_offchip | self.writes_offchip

    # Whose they are

    @cached_property
    def role(self) -> Table:
        """Of each transfer. One that goes outward, to a buffer or off-chip, is a write."""
        reads = np.where(self.is_constant[self.moved["tensor"]], WEIGHT_READ, READ)
        return np.where(self._target_level > self._source_level, WRITE, reads)

    @cached_property
    def layer(self) -> Table:
        """Of each transfer: the layer whose result it writes, or else the first to wait for it."""
        writers = {name: index for index, layer in enumerate(self.header["layers"]) for name in layer["outputs"]}
        writer = np.array([writers.get(tensor["name"], NONE) for tensor in self.header["tensors"]])
        writer = writer[self.moved["tensor"]]
        first = self.targets["tile"][argmax_by(self.targets["transfer"], -self.targets["tile"], len(self.transfers))]
        return np.where((self.role == WRITE) & (writer != NONE), writer, self.tiles["layer"][first])

    @cached_property
    def holds(self) -> Table:
        """A row for each link of each transfer, by start: transfer, link."""
        routes, route = self.schedule.routes, self.transfers["route"]
        lengths = np.array([len(links) for links in routes], np.int64)
        links = np.array([link for links in routes for link in links], np.int64)
        transfer = np.repeat(np.arange(len(route)), lengths[route])
        shift = lengths.cumsum()[route] - lengths[route].cumsum()
        return table(transfer=transfer, link=links[np.arange(len(transfer)) + shift[transfer]])

    @cached_property
    def host_crossings(self) -> Table:
        """A row for each block that a host call takes through an off-chip port: tile, layer, link, bits, is_weight."""
        number = {link["name"]: index for index, link in enumerate(self.header["links"])}
        ports = {memory["name"]: memory.get("host_ports", {}) for memory in self.header["offchip"]}
        links = [[number.get(ports[t["home"]].get(role), NONE) for role in ROLES] for t in self.header["tensors"]]
        accesses = self.schedule.accesses[(self.tiles["core"] == HOST)[self.schedule.accesses["tile"]]]
        tile, blocks = accesses["tile"], self.schedule.blocks[accesses["block"]]
        is_weight = self.is_constant[blocks["tensor"]]
        link = np.array(links)[blocks["tensor"], np.where(accesses["writes"], OUTPUTS, is_weight)]
        rows = table(tile=tile, layer=self.tiles["layer"][tile], link=link, bits=blocks["bits"], is_weight=is_weight)
        return rows[link != NONE]

    @cached_property
    def host_port_cycles(self) -> Table:
        """By link. A call holds all its ports for as long as its blocks take, one after the other."""
        crossings, links = self.host_crossings, self.header["links"]
        rates = np.array([link["bits_per_cycle"] for link in links])[crossings["link"]]
        cycles = np.ceil(crossings["bits"] / rates * (1 - 1e-15)).astype(np.int64)
        held = np.unique(crossings[["tile", "link"]])
        return sum_by(held["link"], sum_by(crossings["tile"], cycles, len(self.tiles))[held["tile"]], len(links))

    # What a tile needs

    @cached_property
    def previous_tile(self) -> Table:
        return previous_in(self.tiles["core"])

    @cached_property
    def core_free_at(self) -> Table:
        return at(self.tiles["end"], self.previous_tile)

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
        tiles, tensor = self.tiles[["core", "start"]][reads["tile"]], blocks["tensor"][reads["block"]]
        number = {name: index for index, name in enumerate(self.schedule.memory_names)}
        places = np.array(
            [[number[c[role]] for role in ("inputs", "weights", "outputs")] for c in self.header["cores"]]
        )
        homes = np.array([number[tensor["home"]] for tensor in self.header["tensors"]])
        role = np.where(blocks["is_partial"][reads["block"]], 2, self.is_constant[tensor])
        memory = np.where(tiles["core"] == HOST, homes[tensor], places[tiles["core"], role])
        bringers = self._bringer(reads["block"], memory, tiles["start"])
        last = argmax_by(reads["tile"], at(self.transfers["end"], bringers, NONE), len(self.tiles))
        return np.where(self._awaits_store, self.tiles["cause"] - len(self.tiles), at(bringers, last, NONE))

    @cached_property
    def tile_room_wait(self) -> Table:
        """The cycles for which a tile lacked only room for its results."""
        ends = at(self.tiles["end"], self.last_producer), at(self.transfers["end"], self.last_delivery)
        return self.tiles["start"] - np.maximum.reduce([self.core_free_at, *ends])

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
    def links_free_at(self) -> Table:
        ends = at(self.transfers["end"][self.holds["transfer"]], previous_in(self.holds["link"]))
        return max_by(self.holds["transfer"], ends, len(self.transfers))

    @cached_property
    def transfer_room_wait(self) -> Table:
        """The cycles for which a transfer lacked only room at its target."""
        start, stays = self.transfers["start"], self.schedule.residencies
        needs = [self.links_free_at, at(self.transfers["end"], self.feeder), at(self.tiles["end"], self._writer)]
        if (depth := self.header["prefetch"]) is not None:
            gate = at(previous_in(self.tiles["core"], depth + 1), self.targets["tile"], NONE)
            opens = at(self.tiles["end"], gate)
            needs.append(self._by_transfer(opens * (opens <= start[self.targets["transfer"]])))
        # It may also have waited for a faster route. Only the end of a stay gives room.
        asked = start[self.targets["transfer"]]
        freed = at(stays["end"], latest(stays["memory"], stays["end"], self.targets["memory"], asked), NONE) == asked
        return (start - np.maximum.reduce(needs)) * self._by_transfer(freed)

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
