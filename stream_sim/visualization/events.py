"""Reads a schedule as events: what holds each core and link, and which tile feeds which."""

import numpy as np

from stream_sim.schedule.timeline import HOST, Schedule, Table, table

__all__ = ["dependencies_of", "tile_events", "transfer_events"]


def tile_events(schedule: Schedule) -> Table:
    """The lane of a tile is its core."""
    rows = np.flatnonzero(schedule.tiles["core"] != HOST)
    return _events(schedule.tiles, rows, schedule.tiles["core"][rows], schedule.tiles["layer"][rows])


def transfer_events(schedule: Schedule, lane_of_link: Table) -> Table:
    """A transfer is an event on every link that it holds."""
    crosses = np.zeros((len(schedule.routes), len(lane_of_link)), bool)
    for index, route in enumerate(schedule.routes):
        crosses[index, route] = True
    rows, links = np.nonzero(crosses[schedule.transfers["route"]])
    return _events(schedule.transfers, rows, lane_of_link[links], _transfer_layers(schedule)[rows])


def dependencies_of(schedule: Schedule) -> Table:
    """Each pair of tiles once, by consumer: producer, consumer."""
    accesses, count = schedule.accesses, len(schedule.tiles)
    reads = accesses["reads"] & (accesses["producer"] >= 0)
    keys = np.sort(accesses["tile"][reads].astype(np.int64) * count + accesses["producer"][reads])
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return table(producer=keys % count, consumer=keys // count)


def _transfer_layers(schedule: Schedule) -> Table:
    """The layer that each transfer is for, or that wrote its block if it goes off-chip."""
    layers, accesses, transfers = schedule.tiles["layer"], schedule.accesses, schedule.transfers
    writer = np.zeros(len(schedule.blocks), int)
    writer[accesses["block"][accesses["writes"]]] = accesses["tile"][accesses["writes"]]
    target = schedule.targets[np.searchsorted(schedule.targets["transfer"], np.arange(len(transfers)))]
    leaves = target["memory"] >= len(schedule.header["memories"])
    return layers[np.where(leaves, writer[transfers["block"]], target["tile"])]


def _events(source: Table, rows: Table, lanes: Table, layers: Table) -> Table:
    order = np.argsort(lanes, kind="stable")  # the rows come by start
    columns = {name: source[name][rows[order]] for name in ("start", "end", "energy_pj")}
    return table(lane=lanes[order].astype(int), layer=layers[order].astype(int), row=rows[order], **columns)
