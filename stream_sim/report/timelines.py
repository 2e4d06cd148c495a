"""What the report draws on its time axis. Beyond a size, neighbours in time are joined."""

from typing import Any

import numpy as np

from stream_sim.engine.schedule.timeline import HOST, Table, table
from stream_sim.evaluation.accounting.arrays import argmax_by, at, max_by, sum_by
from stream_sim.evaluation.accounting.critical_path import PARTS, cycles_by_part
from stream_sim.evaluation.accounting.events import Events
from stream_sim.report.columns import columns_of
from stream_sim.visualization.arguments import TimeWindow
from stream_sim.visualization.occupancy import occupancy_of, steps_in

MOST_BARS = 30_000  # on all cores, and as many on all links
MOST_SEGMENTS = 5_000
MOST_STEPS = 16_000  # of all memories


def timeline_of(events: Events, path: Table, links: list[dict[str, Any]]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The lanes, and the critical path over them."""
    tiles, holds, core_count = events.tiles, events.holds, len(events.header["cores"])
    workers = [(f"Core {core}", "core") for core in range(core_count)] + [("Host", "host")] * (HOST in tiles["core"])
    used, link_lane = np.unique(holds["link"], return_inverse=True)
    carriers = [(links[link]["name"], "offchip" if links[link]["is_offchip"] else "link") for link in used]
    tile_lane = np.where(tiles["core"] == HOST, core_count, tiles["core"])
    held = events.transfers[["start", "end"]][holds["transfer"]]
    tile_bars = table(start=tiles["start"], end=tiles["end"], layer=tiles["layer"])
    link_bars = table(start=held["start"], end=held["end"], layer=events.layer[holds["transfer"]])
    lanes = _lanes(workers, tile_bars, tile_lane) + _lanes(carriers, link_bars, link_lane)

    # A transfer is shown on its off-chip port, or else on its narrowest link.
    rank = np.array([np.inf if link["is_offchip"] else -link["bits_per_cycle"] for link in links])[holds["link"]]
    transfer_lane = len(workers) + at(link_lane, argmax_by(holds["transfer"], rank, len(events.transfers)))
    timeline = {"is_aggregated": any(lane["is_aggregated"] for lane in lanes), "lanes": lanes}
    return timeline, _path(path, np.concatenate([tile_lane, transfer_lane])[path["event"]])


def memory_of(events: Events) -> list[dict[str, Any]]:
    occupancy, memories = occupancy_of(events.schedule), []
    most = _fair_share([len(steps) for steps in occupancy], MOST_STEPS)
    for memory, steps in zip(events.header["memories"], occupancy, strict=True):
        shown = steps if len(steps) <= most else steps_in(steps, TimeWindow(0, events.latency_cycles), most)[0]
        columns = columns_of(shown) | {"cycle": shown["cycle"].astype(np.int64).tolist()}
        memories.append({"peak_bits": memory["peak_bits"], "is_aggregated": shown is not steps, "steps": columns})
    return memories


def _lanes(names: list[tuple[str, str]], bars: Table, lane_of: Table) -> list[dict[str, Any]]:
    counts = np.bincount(lane_of, minlength=len(names))
    most, lanes = _fair_share(counts.tolist(), MOST_BARS), []
    by_lane = np.split(bars[np.argsort(lane_of, kind="stable")], counts.cumsum())
    for (name, kind), own in zip(names, by_lane, strict=False):
        shown = own if len(own) <= most else _joined_bars(own, most)
        lanes.append({"name": name, "kind": kind, "is_aggregated": shown is not own, "bars": columns_of(shown)})
    return lanes


def _joined_bars(bars: Table, most: int) -> Table:
    cycles = bars["end"] - bars["start"]
    group, first = _groups(bars, most)
    return table(
        start=bars["start"][first],
        end=max_by(group, bars["end"], len(first)),
        layer=bars["layer"][_leading(group, bars["layer"], cycles, len(first))],
        count=np.bincount(group),
        busy_cycles=sum_by(group, cycles, len(first)),
    )


def _path(path: Table, lane: Table) -> dict[str, Any]:
    segments = table(start=path["start"], end=path["end"], part=path["part"], layer=path["layer"], lane=lane)
    if is_aggregated := len(path) > MOST_SEGMENTS:
        group, first = _groups(segments, MOST_SEGMENTS)
        segments = segments[_leading(group, lane * len(PARTS) + path["part"], path["end"] - path["start"], len(first))]
        segments["start"], segments["end"] = path["start"][first], max_by(group, path["end"], len(first))
    return {
        "cycles": cycles_by_part(path),
        "events": len(np.unique(path["event"])),
        "is_aggregated": is_aggregated,
        "segments": columns_of(segments) | {"part": [PARTS[part] for part in segments["part"].tolist()]},
    }


def _fair_share(counts: list[int], total: int) -> int:
    """The most that each may keep, if those with fewer keep all."""
    for done, count in enumerate(sorted(counts)):
        if count > (share := total // (len(counts) - done)):
            return max(share, 4)
        total -= count
    return max(counts, default=0)


def _groups(bars: Table, most: int) -> tuple[Table, Table]:
    """Joins the bars that start in one slice of time. Returns each bar's group, and each group's first bar."""
    span = int(bars["start"][-1] - bars["start"][0]) + 1
    slices = (bars["start"] - bars["start"][0]) // -(-span // most)
    _, first, group = np.unique(slices, return_index=True, return_inverse=True)
    return group, first


def _leading(group: Table, kind: Table, cycles: Table, count: int) -> Table:
    """For each group, a row of the kind that has most of its cycles."""
    _, first, pair = np.unique(group * (int(kind.max()) + 1) + kind, return_index=True, return_inverse=True)
    return first[argmax_by(group[first], sum_by(pair, cycles, len(first)), count)]
