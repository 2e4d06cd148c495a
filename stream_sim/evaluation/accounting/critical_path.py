"""The chain of causes from cycle 0 to the last event, and what each of its cycles is spent on."""

import numpy as np

from stream_sim.engine.schedule.timeline import HOST, Table, table
from stream_sim.evaluation.accounting.arrays import NONE, at, sum_by
from stream_sim.evaluation.accounting.events import Events

PARTS = ("compute", "stall", "link", "offchip", "room", "host")
_COMPUTE, _STALL, _LINK, _OFFCHIP, _ROOM, _HOST = range(len(PARTS))


def critical_path(events: Events) -> Table:
    """Segments that cover the latency, in order: start, end, part (of `PARTS`), layer, event (as a `cause`).

    docs/guides/report.md defines the parts. A tile's stalls are put at its end.
    """
    tiles, transfers = events.tiles, events.transfers
    starts, ends, causes = (np.concatenate([tiles[key], transfers[key]]) for key in ("start", "end", "cause"))
    path = _chain(causes.tolist(), int(ends.argmax()) if len(ends) else NONE)
    start, end, is_tile = starts[path], ends[path], path < len(tiles)
    tile, transfer = np.where(is_tile, path, NONE), np.where(is_tile, NONE, path - len(tiles))

    on_host = at(tiles["core"], tile) == HOST
    moving = np.where(at(events.is_offchip, transfer), _OFFCHIP, _LINK)
    head, tail = _room_cycles(events, tile, transfer, start, end)
    stall = np.where(is_tile & ~on_host, np.maximum(end - start - at(tiles["ideal_cycles"], tile), 0), 0)
    # Each event is three segments, of which most are empty.
    cuts = np.stack([start, start + head, np.maximum(end - tail - stall, start + head), end], axis=1)
    main = np.select([on_host, is_tile], [_HOST, _COMPUTE], moving)
    segments = table(
        start=cuts[:, :-1].ravel(),
        end=cuts[:, 1:].ravel(),
        part=np.stack([np.full(len(path), _ROOM), main, np.where(is_tile, _STALL, _ROOM)], axis=1).ravel(),
        layer=np.concatenate([tiles["layer"], events.layer])[path].repeat(3),
        event=path.repeat(3),
    )
    return segments[segments["end"] > segments["start"]]


def cycles_by_part(path: Table) -> dict[str, int]:
    return dict(zip(PARTS, sum_by(path["part"], path["end"] - path["start"], len(PARTS)).tolist(), strict=True))


def _chain(causes: list[int], event: int) -> Table:
    chain = []
    while event != NONE:
        chain.append(event)
        event = causes[event]
    return np.array(chain[::-1], np.int64)


def _room_cycles(events: Events, tile: Table, transfer: Table, start: Table, end: Table) -> tuple[Table, Table]:
    """The cycles at the head and at the tail of each transfer on the path that more room would have hidden."""
    is_transfer = transfer != NONE
    run = np.cumsum(~is_transfer)  # transfers with no tile between them have the number of the tile before
    # A transfer that lacked room would have begun so much sooner, and with it those that follow in its run.
    hidden_until = start + at(events.transfer_room_wait, transfer)
    run_end = np.append(start[~is_transfer], events.latency_cycles)[run]
    head = np.clip(np.maximum.accumulate(np.minimum(hidden_until, run_end) * is_transfer) - start, 0, end - start)
    # A tile that lacked room would have run beside the run before it, but gains only the time that links stood free.
    first = np.flatnonzero(is_transfer & np.append(True, ~is_transfer)[:-1])
    slack = np.zeros(len(tile) + 1, np.int64)
    slack[run[first]] = start[first] - events.links_free_at[transfer[first]]
    wait = np.append(events.tile_room_wait[tile[~is_transfer]], 0)[run]
    tail = np.clip(end - (run_end - np.minimum(wait, slack[run])), 0, end - start)
    return head * is_transfer, tail * is_transfer
