"""Reads a schedule as events: what holds each core and link, and which tile feeds which."""

import numpy as np

from stream_sim.engine.schedule.timeline import HOST, Schedule, Table, table
from stream_sim.evaluation.accounting.events import Events
from stream_sim.evaluation.accounting.offchip import is_offchip_port
from stream_sim.evaluation.scme import StreamCostModelEvaluation


def tile_events(schedule: Schedule, with_instants: bool = False) -> Table:
    """The lane of a tile is its core, and the host's follows the cores'. Instants are host calls that take no time."""
    tiles = schedule.tiles
    on_host = tiles["core"] == HOST
    rows = np.flatnonzero(~on_host | (tiles["end"] > tiles["start"]) | with_instants)
    lanes = np.where(on_host, len(schedule.header["cores"]), tiles["core"])
    return _events(tiles, rows, lanes[rows], tiles["layer"][rows])


def used_links(scme: StreamCostModelEvaluation) -> list[int]:
    """In the order in which they are shown: links, buses, the buffers' ports, and last those that lead off-chip."""
    links, kinds = scme.accelerator.links, ("link", "bus", "port")
    used = {link for route in scme.schedule.routes for link in route}
    groups = {i: kinds.index(links[i].kind) + is_offchip_port(links[i], scme.accelerator) for i in used}
    return sorted(used, key=lambda i: (groups[i], () if links[i].kind == "port" else links[i].cores, i))


def transfer_events(events: Events, links: list[int], first_lane: int) -> Table:
    """A transfer is an event on each of `links` that it holds. They have a lane each."""
    lane_of_link = np.full(len(events.header["links"]), -1)
    lane_of_link[links] = first_lane + np.arange(len(links))
    holds = events.holds[lane_of_link[events.holds["link"]] >= 0]
    return _events(events.transfers, holds["transfer"], lane_of_link[holds["link"]], events.layer[holds["transfer"]])


def dependencies_of(schedule: Schedule) -> Table:
    """Each pair of tiles once, by consumer: producer, consumer."""
    accesses, count = schedule.accesses, len(schedule.tiles)
    reads = accesses["reads"] & (accesses["producer"] >= 0)
    keys = np.sort(accesses["tile"][reads].astype(np.int64) * count + accesses["producer"][reads])
    keys = keys[np.diff(keys, prepend=-1) != 0]
    return table(producer=keys % count, consumer=keys // count)


def _events(source: Table, rows: Table, lanes: Table, layers: Table) -> Table:
    order = np.lexsort((source["end"][rows], lanes))  # the rows come by start, which settles ties
    columns = {name: source[name][rows[order]] for name in ("start", "end", "energy_pj")}
    return table(lane=lanes[order].astype(int), layer=layers[order].astype(int), row=rows[order], **columns)
