"""The schedule as a trace for Perfetto, in its own format. The numbers of the fields are those of its `Trace` proto."""

import heapq
import os
from collections.abc import Iterable, Iterator

import numpy as np

from stream_sim.engine.schedule.timeline import Table
from stream_sim.evaluation.accounting.events import Events
from stream_sim.evaluation.accounting.loads import load_of
from stream_sim.evaluation.accounting.offchip import is_offchip_port
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.model.loops import LOOPS
from stream_sim.support.files import atomic_path
from stream_sim.visualization import arguments
from stream_sim.visualization.arguments import TimeWindow
from stream_sim.visualization.bars import bars_of
from stream_sim.visualization.events import flow_events, tile_events, used_resources
from stream_sim.visualization.occupancy import occupancy_of, steps_in
from stream_sim.visualization.style import title_of
from stream_sim.visualization.wire import double, integer, joined, message, text

__all__ = ["write_trace"]

SUFFIXES = (".pftrace", ".perfetto-trace", ".pb")
_MOST_STEPS = 8_000  # of each group of tracks, in the trace of a large schedule

_PACKET = 1  # of Trace
_TIMESTAMP, _SEQUENCE, _EVENT, _INTERNED, _FLAGS, _DESCRIPTOR = 8, 10, 11, 12, 13, 60  # of TracePacket
_UUID, _NAME, _PARENT, _COUNTER, _ORDERING, _RANK = 1, 2, 5, 8, 11, 12  # of TrackDescriptor
_ARGUMENT, _TYPE, _NAME_ID, _TRACK, _LEVEL = 4, 9, 10, 11, 44  # of TrackEvent
_KEY_ID, _INTEGER, _REAL, _TEXT_ID = 1, 3, 5, 17  # of DebugAnnotation
_EVENT_NAMES, _KEYS, _TEXTS = 2, 3, 29  # of InternedData
_ID, _STRING = 1, 2  # of its entries
_UNIT, _UNIT_NAME = 3, 6  # of CounterDescriptor
_BEGIN, _END, _COUNT = 1, 2, 4  # types of events
_DEFINES_STRINGS, _USES_STRINGS, _BY_RANK, _BYTES = 1, 2, 3, 3


def write_trace(scme: StreamCostModelEvaluation, path: str | os.PathLike[str]) -> None:
    """Every tile and transfer on the cores and resources that it uses; off-chip bandwidth and memory use as counters.

    Times are rounded to Perfetto's nanoseconds. A slice's arguments hold its exact cycles.
    Of a large schedule, tiles are merged, and resources have only their load.
    """
    arguments.check_scme(scme)
    arguments.check_path(path, SUFFIXES, is_needed=True)
    trace = _Trace(scme)
    if scme.schedule.is_large:
        events = [trace.merged_tiles(), *trace.loads(), *trace.memories(_MOST_STEPS)]
    else:
        events = [trace.tiles(), *trace.flows(), trace.bandwidth(), *trace.memories()]
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.writelines(part.tobytes() for part in (trace.strings(), *trace.tracks, *events))


class _Trace:
    """Events refer to strings and tracks by number, so those are gathered on the way and written first."""

    def __init__(self, scme: StreamCostModelEvaluation) -> None:
        self._scme, self._schedule = scme, scme.schedule
        self._accounts = Events(scme.schedule)
        self._strings: dict[int, dict[str, int]] = {_EVENT_NAMES: {}, _KEYS: {}, _TEXTS: {}}
        self._layers = [layer["name"] for layer in scme.schedule.header["layers"]]
        self.tracks: list[Table] = []
        self._root = self._track(title_of(scme), integer(_ORDERING, _BY_RANK))

    def tiles(self) -> Table:
        header, events = self._schedule.header, tile_events(self._schedule, with_instants=True)
        tracks = self._cores()
        details = [self._text("op", [layer["op"] for layer in header["layers"]], events["layer"])]
        ranges = self._schedule.tiles["ranges"][events["row"]].astype(np.int64)
        for loop in np.flatnonzero((ranges[:, :, 1] > 1).any(axis=0)):
            spans, which = np.unique(ranges[:, loop, 0] << 32 | ranges[:, loop, 1], return_inverse=True)
            details.append(self._text(LOOPS[loop], ["{}:{}".format(*divmod(s, 2**32)) for s in spans.tolist()], which))
        return self._slices(events, tracks, self._ids(_EVENT_NAMES, self._layers)[events["layer"]], details)

    def merged_tiles(self) -> Table:
        bars, _ = bars_of(tile_events(self._schedule), TimeWindow(0, self._scme.schedule.span_cycles), _MOST_STEPS)
        bars["start"], bars["end"] = bars["left"], bars["left"] + bars["width"]
        count = self._argument("tiles", integer(_INTEGER, bars["count"]))
        return self._slices(bars, self._cores(), self._ids(_EVENT_NAMES, self._layers)[bars["layer"]], [count])

    def loads(self) -> Iterator[Table]:
        """The share of each slice of time in which a resource is busy, each flow counted where it starts."""
        used, flows, latency = used_resources(self._scme), self._accounts.flows, self._scme.schedule.span_cycles
        names = [self._schedule.resources[index]["name"] for index in used]
        tracks = self._group("Load", names, message(_COUNTER, text(_UNIT_NAME, "%")))
        width = -(-latency // min(max(_MOST_STEPS // len(used), 100), 1_000))
        for track, index in zip(tracks, used, strict=True):
            own = flows[flows["resource"] == index]
            busy = np.bincount(own["start"] // width, own["cycles"], latency // width + 1)
            yield self._events(
                width * np.arange(len(busy)), _COUNT, track, double(_LEVEL, 100 * np.minimum(busy / width, 1))
            )

    def _cores(self) -> Table:
        names = [f"Core {index} ({core['type']})" for index, core in enumerate(self._schedule.header["cores"])]
        return self._group("Cores", names + ["Host"] * bool(self._scme.host_ops))

    def flows(self) -> Iterator[Table]:
        used, tile_count = used_resources(self._scme), len(self._schedule.tiles)
        events, resources = np.concatenate([*flow_events(self._accounts, used, first_lane=0)]), self._schedule.resources
        names = [resources[index]["name"] for index in used]
        moves, tiles = events[events["row"] >= tile_count], events[events["row"] < tile_count]
        yield self._shared("Transfers", names, moves, *self._of_transfers(moves["row"] - tile_count, moves["layer"]))
        if len(tiles):
            layers = self._ids(_EVENT_NAMES, self._layers)[tiles["layer"]]
            yield self._shared("Ports of tiles and host calls", [f"{x}: compute" for x in names], tiles, layers, [])

    def bandwidth(self) -> Table:
        chip, flows = self._scme.accelerator, self._accounts.flows
        ports = [index for index, link in enumerate(chip.links) if is_offchip_port(link, chip)]
        names = [f"{chip.links[port].name} bandwidth" for port in ports]
        tracks = self._group("Off-chip bandwidth", names, message(_COUNTER, text(_UNIT_NAME, "GB/s")))
        steps = load_of(flows[np.isin(flows["resource"], ports)])[0]
        peaks = np.array([link.bits_per_cycle * chip.clock_hz / 8e9 for link in chip.links])[steps["resource"]]
        track = tracks[np.searchsorted(ports, steps["resource"])]
        return self._events(steps["start"], _COUNT, track, double(_LEVEL, steps["share"] * peaks))

    def _shared(self, title: str, lanes: list[str], events: Table, names: Table, details: list[Table]) -> Table:
        """Slices on one track must not overlap, so a resource has as many tracks as it has flows at once."""
        keys, events["lane"] = np.unique(events["lane"] << 32 | _depths(events), return_inverse=True)
        places = [divmod(key, 2**32) for key in keys.tolist()]
        tracks = self._group(title, [lanes[lane] + f" ({depth + 1})" * (depth > 0) for lane, depth in places])
        demands = self._argument("demand_cycles", double(_REAL, events["cycles"]))
        return self._slices(events, tracks, names, [demands, *details])

    def _of_transfers(self, rows: Table, layers: Table) -> tuple[Table, list[Table]]:
        """Their names and their arguments."""
        schedule = self._schedule
        transfers, memories = schedule.transfers[rows], schedule.memory_names
        targets = [""] * len(schedule.transfers)
        for transfer, memory in schedule.targets[["transfer", "memory"]].tolist():
            targets[transfer] += f", {memories[memory]}" if targets[transfer] else memories[memory]
        details = [
            self._text("layer", self._layers, layers),
            self._text("source", memories, transfers["source"]),
            self._text("targets", targets, rows),
            self._argument("bits", integer(_INTEGER, schedule.blocks["bits"][transfers["block"]])),
            self._argument("arrival_cycle", integer(_INTEGER, transfers["end"])),
        ]
        tensors = self._ids(_EVENT_NAMES, (tensor["name"] for tensor in schedule.header["tensors"]))
        return tensors[schedule.blocks["tensor"][transfers["block"]]], details

    def memories(self, most_steps: int | None = None) -> Iterator[Table]:
        names = [memory["name"] for memory in self._schedule.header["memories"]]
        tracks = self._group("Memory use", names, message(_COUNTER, integer(_UNIT, _BYTES)))
        for track, steps in zip(tracks, occupancy_of(self._schedule), strict=True):
            if most_steps:
                steps, _ = steps_in(
                    steps, TimeWindow(0, self._scme.schedule.span_cycles), max(most_steps // len(names), 100)
                )
            yield self._events(steps["cycle"], _COUNT, track, double(_LEVEL, steps["total_bits"] / 8))

    def strings(self) -> Table:
        entries = [
            message(kind, integer(_ID, number), text(_STRING, string))
            for kind, numbers in self._strings.items()
            for string, number in numbers.items()
        ]
        return _packet(integer(_FLAGS, _DEFINES_STRINGS), message(_INTERNED, *entries))

    def _slices(self, events: Table, tracks: Table, names: Table, details: list[Table]) -> Table:
        """Each end is written right after its begin, which settles ties in time."""
        figures = (
            self._argument("start_cycle", integer(_INTEGER, events["start"])),
            self._argument("cycles", integer(_INTEGER, events["end"] - events["start"])),
            self._argument("energy_pj", double(_REAL, events["energy_pj"])),
        )
        track = tracks[events["lane"]]
        begins = self._events(events["start"], _BEGIN, track, integer(_NAME_ID, names), *figures, *details)
        return joined(begins, self._events(events["end"], _END, track))

    def _events(self, cycles: Table, kind: int, track: Table, *fields: Table) -> Table:
        times_ns = np.rint(cycles * (1e9 / self._scme.accelerator.clock_hz))
        event = message(_EVENT, integer(_TYPE, kind), integer(_TRACK, track), *fields)
        return _packet(integer(_TIMESTAMP, times_ns), integer(_FLAGS, _USES_STRINGS), event)

    def _group(self, title: str, names: list[str], *fields: Table) -> Table:
        group = self._track(title, integer(_PARENT, self._root), integer(_ORDERING, _BY_RANK))
        return np.array([self._track(name, integer(_PARENT, group), *fields) for name in names], int)

    def _track(self, name: str, *fields: Table) -> int:
        uuid = len(self.tracks) + 1
        descriptor = message(_DESCRIPTOR, integer(_UUID, uuid), text(_NAME, name), integer(_RANK, uuid), *fields)
        self.tracks.append(_packet(descriptor))
        return uuid

    def _text(self, key: str, texts: list[str], which: Table) -> Table:
        return self._argument(key, integer(_TEXT_ID, self._ids(_TEXTS, texts)[which]))

    def _argument(self, key: str, value: Table) -> Table:
        return message(_ARGUMENT, integer(_KEY_ID, self._ids(_KEYS, [key])), value)

    def _ids(self, kind: int, strings: Iterable[str]) -> Table:
        numbers = self._strings[kind]
        return np.array([numbers.setdefault(string, len(numbers) + 1) for string in strings], int)


def _depths(events: Table) -> Table:
    """For each event, the first track of its lane that is free when it starts."""
    depths, current = [], -1
    running: list[tuple[int, int]] = []
    free: list[int] = []
    for lane, start, end in zip(*(events[key].tolist() for key in ("lane", "start", "end")), strict=True):
        if lane != current:
            current, running, free = lane, [], []
        while running and running[0][0] <= start:
            heapq.heappush(free, heapq.heappop(running)[1])
        depths.append(heapq.heappop(free) if free else len(running))
        heapq.heappush(running, (end, depths[-1]))
    return np.array(depths, np.int64)


def _packet(*fields: Table) -> Table:
    return message(_PACKET, integer(_SEQUENCE, 1), *fields)
