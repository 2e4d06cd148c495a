"""What the report draws on its time axis. Beyond a size, neighbours in time are joined."""

from collections.abc import Callable, Iterable

import numpy as np

from stream_sim.engine.schedule.timeline import HOST, Table, table
from stream_sim.evaluation.accounting.critical_path import PART_OF_KIND, PARTS
from stream_sim.evaluation.accounting.events import Events
from stream_sim.evaluation.accounting.power import power_steps, power_trace
from stream_sim.report.records.chip import ChipLink
from stream_sim.report.records.timeline import Bars, LaneBars, Lanes, MemoryUse, Power, Segments, Steps
from stream_sim.report.tensors import TensorIndex, contents_of
from stream_sim.visualization.arguments import TimeWindow
from stream_sim.visualization.bars import one_per_slice
from stream_sim.visualization.events import flow_events, tile_events
from stream_sim.visualization.layers import layer_keys
from stream_sim.visualization.occupancy import occupancy_of, steps_in

MOST_BARS = 30_000  # on all cores, and as many on all resources
MOST_SEGMENTS = 5_000
MOST_STEPS = 16_000  # of all memories
MOST_CHANGES = 40_000  # of the bits that a tensor has in a memory
MOST_POWER_STEPS = 2_000


def timeline_of(events: Events, links: list[ChipLink], traffic: TensorIndex) -> Lanes:
    resources, used = events.schedule.resources, np.unique(events.flows["resource"]).tolist()
    kinds = ["offchip" if link["is_offchip"] else "link" for link in links]
    kinds += [PART_OF_KIND[resource["kind"]] for resource in resources[len(links) :]]
    tiles, most = tile_events(events.schedule, with_instants=True), MOST_BARS // (4 if events.schedule.is_large else 1)
    lanes = _lanes(_workers(events), [tiles], _fair_share(np.bincount(tiles["lane"]).tolist(), most))
    names, counts = [(resources[n]["name"], kinds[n]) for n in used], np.bincount(events.flows["resource"])[used]
    flows, most = flow_events(events, used, 0), _fair_share(counts.tolist(), most)
    lanes += _lanes(names, flows, most, lambda rows: traffic.numbers(rows - len(events.tiles)))
    ranked = sorted(
        (key.rank, layer, key.color) for layer, key in enumerate(layer_keys(events)) if key.rank is not None
    )
    return {
        "is_aggregated": any(lane["is_aggregated"] for lane in lanes),
        "lanes": lanes,
        "legend": [{"layer": layer, "color": color} for _, layer, color in ranked],
    }


def segments_of(events: Events, path: Table) -> tuple[Segments, bool]:
    """The critical path over the lanes, and whether it is aggregated."""
    cores, tightest = events.tiles["core"], events.tightest[len(events.tiles) :]
    transfer_lane = len(_workers(events)) + np.searchsorted(np.unique(events.flows["resource"]), tightest)
    lane = np.concatenate([np.where(cores == HOST, len(events.header["cores"]), cores), transfer_lane])[path["event"]]
    rows = table(
        **{key: path[key] for key in ("start", "end", "part", "layer")}, lane=lane, cycles=path["end"] - path["start"]
    )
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


def power_of(events: Events, clock_hz: float) -> Power:
    edges, powers_mw = power_steps(power_trace(events.schedule), 0, events.span_cycles, MOST_POWER_STEPS, clock_hz)
    return {"edges": edges.tolist(), "power_mw": [float(f"{power_mw:.7g}") for power_mw in powers_mw]}


def memory_of(events: Events, traffic: TensorIndex) -> list[MemoryUse]:
    occupancy, memories = occupancy_of(events.schedule), list[MemoryUse]()
    changes = [traffic.changes_in(index) for index in range(len(occupancy))]
    most = _fair_share([len(steps) for steps in occupancy], MOST_STEPS)
    most_changes = _fair_share([len(own) for own in changes], MOST_CHANGES // (4 if events.schedule.is_large else 1))
    for memory, steps, own in zip(events.header["memories"], occupancy, changes, strict=True):
        shown = steps if len(steps) <= most else steps_in(steps, TimeWindow(0, events.span_cycles), most)[0]
        cycles, weights, totals = (
            shown[key].astype(np.int64).tolist() for key in ("cycle", "weight_bits", "total_bits")
        )
        contents, moments = contents_of(own, steps, most_changes)
        memories.append(
            {
                "peak_bits": memory["peak_bits"],
                "is_aggregated": shown is not steps,
                "steps": Steps(cycle=cycles, weight_bits=weights, total_bits=totals),
                "peak_cycle": int(steps["cycle"][steps["total_bits"].argmax()]),
                "contents": contents,
                "moments": moments,
            }
        )
    return memories


def _workers(events: Events) -> list[tuple[str, str]]:
    cores = [(f"Core {core}", "core") for core in range(len(events.header["cores"]))]
    return cores + [("Host", "host")] * (HOST in events.tiles["core"])


def _lanes(
    names: list[tuple[str, str]],
    batches: Iterable[Table],
    most: int,
    transfers_of: Callable[[Table], list[int]] | None = None,
) -> list[LaneBars]:
    """Only the lanes of resources have transfers. A joined bar names one of its own."""
    lanes: list[LaneBars] = [
        {"name": name, "kind": kind, "is_aggregated": False, "bars": Bars(start=[], end=[], layer=[])}
        for name, kind in names
    ]
    for events in batches:
        for own in filter(len, np.split(events, np.flatnonzero(np.diff(events["lane"])) + 1)):
            shown = own if len(own) <= most else one_per_slice(own, own["layer"], most)
            bars = Bars(start=shown["start"].tolist(), end=shown["end"].tolist(), layer=shown["layer"].tolist())
            if shown is not own:
                bars["count"] = shown["count"].tolist()
            if shown is not own or transfers_of:
                bars["busy_cycles"] = shown["cycles"].round(3).tolist()
            if transfers_of:
                bars["transfer"] = transfers_of(shown["row"])
            lanes[own["lane"][0]].update({"is_aggregated": shown is not own, "bars": bars})
    return lanes


def _fair_share(counts: list[int], total: int) -> int:
    """The most that each may keep, if those with fewer keep all."""
    for done, count in enumerate(sorted(counts)):
        if count > (share := total // (len(counts) - done)):
            return max(share, 4)
        total -= count
    return max(counts, default=0)
