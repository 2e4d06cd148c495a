"""The schedule as a trace for Perfetto, in its own format. The numbers of the fields are those of its `Trace` proto."""

import os
from collections.abc import Iterable, Iterator

import numpy as np

from stream_sim.engine.schedule.timeline import Table
from stream_sim.evaluation.accounting.events import Events
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.model.loops import LOOPS
from stream_sim.support.files import atomic_path
from stream_sim.visualization import arguments
from stream_sim.visualization.events import tile_events, transfer_events, used_links
from stream_sim.visualization.occupancy import occupancy_of
from stream_sim.visualization.style import title_of
from stream_sim.visualization.wire import double, integer, joined, message, text

__all__ = ["write_trace"]

SUFFIXES = (".pftrace", ".perfetto-trace", ".pb")

_PACKET = 1  # of Trace
_TIMESTAMP, _SEQUENCE, _EVENT, _INTERNED, _FLAGS, _DESCRIPTOR = 8, 10, 11, 12, 13, 60  # of TracePacket
_UUID, _NAME, _PARENT, _COUNTER, _ORDERING, _RANK = 1, 2, 5, 8, 11, 12  # of TrackDescriptor
_ARGUMENT, _TYPE, _NAME_ID, _TRACK, _LEVEL = 4, 9, 10, 11, 44  # of TrackEvent
_KEY_ID, _INTEGER, _REAL, _TEXT_ID = 1, 3, 5, 17  # of DebugAnnotation
_EVENT_NAMES, _KEYS, _TEXTS = 2, 3, 29  # of InternedData
_ID, _STRING = 1, 2  # of its entries
_UNIT = 3  # of CounterDescriptor
_BEGIN, _END, _COUNT = 1, 2, 4  # types of events
_DEFINES_STRINGS, _USES_STRINGS, _BY_RANK, _BYTES = 1, 2, 3, 3


def write_trace(scme: StreamCostModelEvaluation, path: str | os.PathLike[str]) -> None:
    """Every tile and transfer on a track per core and link, and the memories' use as counters.

    Times are rounded to Perfetto's nanoseconds. A slice's arguments hold its exact cycles.
    """
    arguments.check_scme(scme)
    arguments.check_path(path, SUFFIXES, is_needed=True)
    trace = _Trace(scme)
    events = [trace.tiles(), trace.transfers(), *trace.memories()]
    with atomic_path(path) as scratch, scratch.open("wb") as file:
        file.writelines(part.tobytes() for part in (trace.strings(), *trace.tracks, *events))


class _Trace:
    """Events refer to strings and tracks by number, so those are gathered on the way and written first."""

    def __init__(self, scme: StreamCostModelEvaluation) -> None:
        self._scme, self._schedule = scme, scme.schedule
        self._strings: dict[int, dict[str, int]] = {_EVENT_NAMES: {}, _KEYS: {}, _TEXTS: {}}
        self._layers = [layer["name"] for layer in scme.schedule.header["layers"]]
        self.tracks: list[Table] = []
        self._root = self._track(title_of(scme), integer(_ORDERING, _BY_RANK))

    def tiles(self) -> Table:
        header, events = self._schedule.header, tile_events(self._schedule, with_instants=True)
        names = [f"Core {index} ({core['type']})" for index, core in enumerate(header["cores"])]
        tracks = self._group("Cores", names + ["Host"] * bool(self._scme.host_ops))
        details = [self._text("op", [layer["op"] for layer in header["layers"]], events["layer"])]
        ranges = self._schedule.tiles["ranges"][events["row"]].astype(np.int64)
        for loop in np.flatnonzero((ranges[:, :, 1] > 1).any(axis=0)):
            spans, which = np.unique(ranges[:, loop, 0] << 32 | ranges[:, loop, 1], return_inverse=True)
            details.append(self._text(LOOPS[loop], ["{}:{}".format(*divmod(s, 2**32)) for s in spans.tolist()], which))
        return self._slices(events, tracks, self._ids(_EVENT_NAMES, self._layers)[events["layer"]], details)

    def transfers(self) -> Table:
        schedule, links = self._schedule, used_links(self._scme)
        tracks = self._group("Links", [self._scme.accelerator.links[link].name for link in links])
        events = transfer_events(Events(schedule), links, first_lane=0)
        transfers, memories = schedule.transfers[events["row"]], schedule.memory_names
        targets = [""] * len(schedule.transfers)
        for transfer, memory in schedule.targets[["transfer", "memory"]].tolist():
            targets[transfer] += f", {memories[memory]}" if targets[transfer] else memories[memory]
        details = [
            self._text("layer", self._layers, events["layer"]),
            self._text("source", memories, transfers["source"]),
            self._text("targets", targets, events["row"]),
            self._argument("bits", integer(_INTEGER, schedule.blocks["bits"][transfers["block"]])),
        ]
        tensors = self._ids(_EVENT_NAMES, (tensor["name"] for tensor in schedule.header["tensors"]))
        return self._slices(events, tracks, tensors[schedule.blocks["tensor"][transfers["block"]]], details)

    def memories(self) -> Iterator[Table]:
        names = [memory["name"] for memory in self._schedule.header["memories"]]
        tracks = self._group("Memory use", names, message(_COUNTER, integer(_UNIT, _BYTES)))
        for track, steps in zip(tracks, occupancy_of(self._schedule), strict=True):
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


def _packet(*fields: Table) -> Table:
    return message(_PACKET, integer(_SEQUENCE, 1), *fields)
