"""What the report draws on its time axis. Beyond a size, neighbours in time are joined."""

import numpy as np

from stream_sim.engine.schedule.timeline import HOST, Table, table
from stream_sim.evaluation.accounting.arrays import argmax_by, at
from stream_sim.evaluation.accounting.critical_path import PARTS
from stream_sim.evaluation.accounting.events import Events
from stream_sim.report.records import Bars, ChipLink, LaneBars, Lanes, MemoryUse, Segments, Steps
from stream_sim.visualization.arguments import TimeWindow
from stream_sim.visualization.bars import one_per_slice
from stream_sim.visualization.events import tile_events, transfer_events
from stream_sim.visualization.occupancy import occupancy_of, steps_in

MOST_BARS = 30_000  # on all cores, and as many on all links
MOST_SEGMENTS = 5_000
MOST_STEPS = 16_000  # of all memories


def timeline_of(events: Events, links: list[ChipLink]) -> Lanes:
    workers, used = _workers(events), np.unique(events.holds["link"]).tolist()
    carriers = [(links[link]["name"], "offchip" if links[link]["is_offchip"] else "link") for link in used]
    lanes = _lanes(workers, tile_events(events.schedule, with_instants=True))
    lanes += _lanes(carriers, transfer_events(events, used, first_lane=0))
    return {"is_aggregated": any(lane["is_aggregated"] for lane in lanes), "lanes": lanes}


def segments_of(events: Events, path: Table, links: list[ChipLink]) -> tuple[Segments, bool]:
    """The critical path over the lanes, and whether it is aggregated."""
    holds, cores = events.holds, events.tiles["core"]
    # A transfer is shown on its off-chip port, or else on its narrowest link.
    rank = np.array([np.inf if link["is_offchip"] else -link["bits_per_cycle"] for link in links])[holds["link"]]
    link_lane = len(_workers(events)) + np.unique(holds["link"], return_inverse=True)[1]
    transfer_lane = at(link_lane, argmax_by(holds["transfer"], rank, len(events.transfers)))
    lane = np.concatenate([np.where(cores == HOST, len(events.header["cores"]), cores), transfer_lane])[path["event"]]
    rows = table(start=path["start"], end=path["end"], part=path["part"], layer=path["layer"], lane=lane)
    if is_aggregated := len(path) > MOST_SEGMENTS:
        rows = one_per_slice(rows, lane * len(PARTS) + path["part"], MOST_SEGMENTS)
    segments: Segments = {
        "start": rows["start"].tolist(),
        "end": rows["end"].tolist(),
        "part": [PARTS[part] for part in rows["part"].tolist()],
        "layer": rows["layer"].tolist(),
        "lane": rows["lane"].tolist(),
    }
    return segments, is_aggregated


def memory_of(events: Events) -> list[MemoryUse]:
    occupancy, memories = occupancy_of(events.schedule), list[MemoryUse]()
    most = _fair_share([len(steps) for steps in occupancy], MOST_STEPS)
    for memory, steps in zip(events.header["memories"], occupancy, strict=True):
        shown = steps if len(steps) <= most else steps_in(steps, TimeWindow(0, events.latency_cycles), most)[0]
        cycles, weights, totals = (
            shown[key].astype(np.int64).tolist() for key in ("cycle", "weight_bits", "total_bits")
        )
        columns = Steps(cycle=cycles, weight_bits=weights, total_bits=totals)
        memories.append({"peak_bits": memory["peak_bits"], "is_aggregated": shown is not steps, "steps": columns})
    return memories


def _workers(events: Events) -> list[tuple[str, str]]:
    cores = [(f"Core {core}", "core") for core in range(len(events.header["cores"]))]
    return cores + [("Host", "host")] * (HOST in events.tiles["core"])


def _lanes(names: list[tuple[str, str]], events: Table) -> list[LaneBars]:
    counts = np.bincount(events["lane"], minlength=len(names))
    most, lanes = _fair_share(counts.tolist(), MOST_BARS), list[LaneBars]()
    for (name, kind), own in zip(names, np.split(events, counts.cumsum()), strict=False):
        shown = own if len(own) <= most else one_per_slice(own, own["layer"], most)
        bars = Bars(start=shown["start"].tolist(), end=shown["end"].tolist(), layer=shown["layer"].tolist())
        if shown is not own:
            bars["count"], bars["busy_cycles"] = shown["count"].tolist(), shown["cycles"].tolist()
        lanes.append({"name": name, "kind": kind, "is_aggregated": shown is not own, "bars": bars})
    return lanes


def _fair_share(counts: list[int], total: int) -> int:
    """The most that each may keep, if those with fewer keep all."""
    for done, count in enumerate(sorted(counts)):
        if count > (share := total // (len(counts) - done)):
            return max(share, 4)
        total -= count
    return max(counts, default=0)
