"""Every gap in a core's work, and what the core waited for."""

import numpy as np

from stream_sim.engine.schedule.timeline import HOST, Table, table
from stream_sim.evaluation.accounting.arrays import NONE, at, max_by
from stream_sim.evaluation.accounting.events import Events

CAUSES = ("dependency", "host", "offchip", "link", "room", "launch", "no_work")
_DEPENDENCY, _HOST, _OFFCHIP, _LINK, _ROOM, _LAUNCH, _NO_WORK = range(len(CAUSES))


def spans_of_gaps(events: Events) -> Table:
    """core, start, end, and tile (the next, or NONE). Those that no tile follows come last."""
    tiles, count = events.tiles, len(events.header["cores"])
    on_core = tiles["core"] != HOST
    waiting = np.flatnonzero(on_core & (tiles["start"] > events.core_free_at))
    done_at = max_by(tiles["core"][on_core], tiles["end"][on_core], count)
    finished = np.flatnonzero(done_at < events.span_cycles)
    return table(
        core=np.append(tiles["core"][waiting], finished),
        start=np.append(events.core_free_at[waiting], done_at[finished]),
        end=np.append(tiles["start"][waiting], np.full(len(finished), events.span_cycles)),
        tile=np.append(waiting, np.full(len(finished), NONE)),
    )


def gaps_of(events: Events) -> Table:
    """The same, with their cycles by each of `CAUSES` (see docs/guides/report.md)."""
    gaps = spans_of_gaps(events)
    cycles, is_last = np.zeros((len(gaps), len(CAUSES)), np.int64), gaps["tile"] == NONE
    cycles[~is_last] = _waits(events, gaps["tile"][~is_last])
    cycles[is_last, _NO_WORK] = (gaps["end"] - gaps["start"])[is_last]
    return table(**{key: gaps[key] for key in ("core", "start", "end", "tile")}, cycles=cycles)


def awaited_in(events: Events, gaps: Table) -> tuple[Table, Table]:
    """Of each gap, the last tile or host call and the last transfer that it waits for. Either may be NONE."""
    producer, transfer = (at(rows, gaps["tile"], NONE) for rows in (events.last_producer, events.last_delivery))
    computed_at = at(events.tiles["end"], producer)
    awaits_tile = (computed_at > gaps["start"]) & gaps["cycles"][:, [_DEPENDENCY, _HOST]].any(axis=1)
    ready_at = np.maximum(computed_at, at(events.launched_at, gaps["tile"]))
    awaits_transfer = at(events.transfers["end"], transfer) > ready_at
    return np.where(awaits_tile, producer, NONE), np.where(awaits_transfer, transfer, NONE)


def _waits(events: Events, tile: Table) -> Table:
    """A gap runs until the tile's operands are computed, then until they arrive, and then until it has room.

    A launch takes its own part of that.
    """
    cycles, row = np.zeros((len(tile), len(CAUSES)), np.int64), np.arange(len(tile))
    producer, free_at = events.last_producer[tile], events.launched_at[tile]
    cycles[:, _LAUNCH] = events.header.get("software", {}).get("launch_cycles", 0) * (
        events.tiles["launched"][tile] > 0
    )
    computed_at = np.maximum(free_at, at(events.tiles["end"], producer))
    cycles[:, _NO_WORK] = np.maximum(events.released_at - events.core_free_at, 0)[tile]
    waited = computed_at - events.core_free_at[tile] - cycles[:, _LAUNCH] - cycles[:, _NO_WORK]
    cycles[row, np.where(at(events.tiles["core"], producer) == HOST, _HOST, _DEPENDENCY)] = waited
    cycles[:, _ROOM] = events.tile_room_wait[tile]

    transfer, until = events.last_delivery[tile], events.tiles["start"][tile] - cycles[:, _ROOM]
    while (is_left := until > computed_at).any():  # back along the last block's way, one transfer at a time
        row, transfer, until, computed_at = row[is_left], transfer[is_left], until[is_left], computed_at[is_left]
        feeder, start = events.feeder[transfer], events.transfers["start"][transfer]
        since = np.maximum(computed_at, at(events.transfers["end"], feeder))
        room = np.maximum(start - np.maximum(since, start - events.transfer_room_wait[transfer]), 0)
        cycles[row, _ROOM] += room
        cycles[row, np.where(events.is_offchip[transfer], _OFFCHIP, _LINK)] += until - since - room
        transfer, until = feeder, since
    return cycles
