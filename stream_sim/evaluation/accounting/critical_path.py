"""The chain of causes from cycle 0 to the last event, and what each of its cycles is spent on."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stream_sim.engine.schedule.timeline import HOST, Table, table
from stream_sim.evaluation.accounting.arrays import NONE, at, sum_by
from stream_sim.evaluation.accounting.events import Events

PARTS = ("compute", "stall", "port", "link", "offchip", "dma", "latency", "room", "host", "launch", "turn")
_COMPUTE, _STALL, _PORT, _LINK, _OFFCHIP, _DMA, _LATENCY, _ROOM, _HOST, _LAUNCH, _TURN = range(len(PARTS))
PART_OF_KIND = {"memory port": "port", "issue": "dma", "requests": "dma"}  # the other resources are links


def critical_path(events: Events) -> Table:
    """Segments that cover the latency, in order: start, end, part (of `PARTS`), layer, event (as a `cause`).

    In a scenario, that is the latency of the frame with the least slack. docs/guides/report.md defines the parts.
    """
    tiles, transfers = events.tiles, events.transfers
    starts, ends, causes = (np.concatenate([tiles[key], transfers[key]]) for key in ("start", "end", "cause"))
    frames = events.schedule.frames or [{"release": 0, "end": events.span_cycles, "deadline": 0}]
    frame = tightest_frame(frames)
    release, last = frames[frame]["release"], frames[frame]["end"]
    own_ends = np.where(events.schedule.event_frames == frame, ends, NONE)
    path = _chain(causes.tolist(), int(own_ends.argmax()) if len(ends) else NONE)
    start, is_tile = starts[path], path < len(tiles)
    end = np.append(start, last)[1:]  # a transfer that frees bandwidth does so before it arrives
    tile, transfer = np.where(is_tile, path, NONE), np.where(is_tile, NONE, path - len(tiles))
    # Each event is five segments, of which most are empty.
    tile_cuts, tile_parts = _of_tiles(events, tile, start)
    transfer_cuts, transfer_parts = _of_transfers(events, tile, transfer, start)
    layers, since, segments = events.event_layer[path], start, []
    if len(path):  # what has no cause starts at a release, or after a launch
        waiting = np.full(len(path), _TURN if events.schedule.frames else _LAUNCH)
        first = {"start": 0 * start, "end": start, "part": waiting, "layer": layers, "event": path}
        segments.append(table(**{key: column[:1][start[:1] > 0] for key, column in first.items()}))
    for own in zip([*tile_cuts, end], [*transfer_cuts, end], tile_parts, transfer_parts, strict=True):
        until, part = np.clip(np.where(is_tile, *own[:2]), since, end), np.where(is_tile, *own[2:])
        layer = np.where(part == _LAUNCH, np.append(layers[1:], layers[-1:]), layers)  # the one that is launched
        columns = {"start": since, "end": until, "part": part, "layer": layer, "event": path}
        segments.append(table(**{key: column[until > since] for key, column in columns.items()}))
        since = until
    joined = np.concatenate(segments)
    joined = joined[joined["end"] > release]
    joined["start"] = np.maximum(joined["start"], release)
    joined["part"][events.schedule.event_frames[joined["event"]] != frame] = _TURN
    return joined[np.argsort(joined["start"])]


def tightest_frame(frames: Sequence[Mapping[str, Any]]) -> int:
    return min(range(len(frames)), key=lambda number: frames[number]["deadline"] - frames[number]["end"])


_Split = tuple[list[Table], list[Table | int]]  # the cycles at which an event's parts meet, and those parts


def _of_tiles(events: Events, tile: Table, start: Table) -> _Split:
    """Its steps, what its busiest port needs beyond them, its other stalls, and what sharing its ports adds.

    Any time from its end to the next event is a launch.
    """
    on_host = at(events.tiles["core"], tile) == HOST
    lengths = at(events.tiles["ideal_cycles"], tile), at(events.largest_demand, tile), at(events.tiles["cycles"], tile)
    own_end = at(events.tiles["end"], tile)
    cuts = [np.where(on_host, own_end, np.minimum(start + cycles, own_end)) for cycles in lengths]
    return [*cuts, own_end], [np.where(on_host, _HOST, _COMPUTE), _PORT, _STALL, _PORT, _LAUNCH]


def _of_transfers(events: Events, tile: Table, transfer: Table, start: Table) -> _Split:
    """It moves until it is sent, which room might have hidden. Then: its engine's set-up and its route's latency."""
    sent = at(events.transfers["sent"], transfer)
    head, tail = _room_cycles(events, tile, transfer, start, np.maximum(sent, start))
    kinds = [PARTS.index(PART_OF_KIND.get(resource["kind"], "link")) for resource in events.schedule.resources]
    moving = at(np.array(kinds), at(events.tightest[len(events.tiles) :], transfer, NONE), _LINK)
    moving[(moving == _LINK) & (at(events.is_offchip, transfer) > 0)] = _OFFCHIP
    setups = np.array([dma["setup_cycles"] for dma in events.header.get("dmas", ())])
    set_up = sent + at(setups, at(events.engine, transfer, NONE))
    return [start + head, sent - tail, sent, set_up], [_ROOM, moving, _ROOM, _DMA, _LATENCY]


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
    run_end = np.append(start[~is_transfer], events.span_cycles)[run]
    head = np.clip(np.maximum.accumulate(np.minimum(hidden_until, run_end) * is_transfer) - start, 0, end - start)
    # A tile that lacked room would have run beside the run before it, but gains only the time that bandwidth was spare.
    first = np.flatnonzero(is_transfer & np.append(True, ~is_transfer)[:-1])
    slack = np.zeros(len(tile) + 1, np.int64)
    slack[run[first]] = start[first] - events.bandwidth_free_at[transfer[first]]
    wait = np.append(events.tile_room_wait[tile[~is_transfer]], 0)[run]
    tail = np.clip(end - (run_end - np.minimum(wait, slack[run])), 0, end - start)
    return head * is_transfer, tail * is_transfer
