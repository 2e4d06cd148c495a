"""A schedule: every tile, transfer and residency of a block in a memory."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from stream_sim.engine.schedule.packing import pack, unpack
from stream_sim.model.loops import LOOPS
from stream_sim.support.process import collector_paused

FIRST_FORMAT = 1  # its headers do not name it
HOST = -1  # as the core of a tile
_MOST_LISTED = 200_000  # tiles and transfers, which as text take about 100 MB
_CHUNK = 10_000  # rows that are Python objects at one time, as those take 50 times the room

Table = np.ndarray[Any, Any]
Records = Iterator[dict[str, Any]]
_NEVER_GATED = np.empty(0, [("start", np.int64), ("end", np.int64), ("saved_pj", float)])


class Schedule:
    """`header` is the part of `schedule.json` that describes the machine and the workload.

    The events are NumPy tables. Their `layer`, `tensor` and `memory` columns index the header's lists,
    off-chip memories counting on from the on-chip ones. A `cause` is the row of a tile, or the number
    of tiles plus the row of a transfer, or -1. The tables stay compressed until one is used.
    """

    def __init__(self, header: dict[str, Any], routes: list[list[int]], packed: bytes) -> None:
        self.header = header
        self.routes = routes  # lists of links
        self.packed = packed

    @cached_property
    def _tables(self) -> dict[str, Table]:
        tables = {"gated": _NEVER_GATED} | unpack(self.packed)
        return tables if "demands" in tables else self._from_first_format(tables)

    def _from_first_format(self, tables: dict[str, Table]) -> dict[str, Table]:
        """There, a transfer held each of its links whole until it ended."""
        tiles, transfers = (
            {name: rows[name] for name in rows.dtype.names or ()} for rows in (tables["tiles"], tables["transfers"])
        )
        count, routes = len(tiles["start"]), [self.routes[route] for route in transfers["route"].tolist()]
        users = np.repeat(np.arange(len(routes)), np.array(list(map(len, routes)), int))
        links = np.array([link for route in routes for link in route], int)
        held = (transfers["end"] - transfers["start"])[users].astype(float)
        plain = {"keeps_weights": np.zeros(count, bool), "launched": np.zeros(count, int)}
        return tables | {
            "tiles": table(**tiles, cycles=tiles["end"] - tiles["start"], **plain),
            "transfers": table(**transfers, sent=transfers["end"], stripes=np.ones(len(routes), int)),
            "demands": table(event=count + users, resource=links, cycles=held),
        }

    @property
    def tiles(self) -> Table:
        """By start: layer, core, ranges [loop, start or stop], start, end, port_cycles, ideal_cycles, energy_pj, cause,
        cycles (had nothing slowed it), keeps_weights, launched (the end of its own launch, or 0).

        `port_cycles` are for the ports of its core's memories, in the header's order.
        """
        return self._tables["tiles"]

    @property
    def accesses(self) -> Table:
        """By tile: tile, block, reads, writes, and producer (the tile that wrote what it reads, or -1)."""
        return self._tables["accesses"]

    @property
    def blocks(self) -> Table:
        """tensor, box [axis, start or stop] padded to the highest rank, bits, burst_bits, is_partial, is_scratch."""
        return self._tables["blocks"]

    @property
    def transfers(self) -> Table:
        """By start: block, source (a memory), route, start, end, energy_pj, cause, sent, stripes."""
        return self._tables["transfers"]

    @property
    def demands(self) -> Table:
        """event (numbered as a cause), resource, and the cycles of that resource which the event needs."""
        return self._tables["demands"]

    @property
    def resources(self) -> list[dict[str, Any]]:
        """Each with its name and kind. The links come first."""
        return list(self.header.get("resources", self.header["links"]))

    @property
    def busy_cycles(self) -> Table:
        """By resource: the sum of its demands."""
        return np.bincount(self.demands["resource"], self.demands["cycles"], len(self.resources)).astype(float)

    @property
    def executed_macs(self) -> list[int]:
        """By layer: without those of the tiles that a mask hides."""
        layers, points = self.header["layers"], np.diff(self.tiles["ranges"].astype(np.int64)).prod(axis=(1, 2))
        np.add.at(done := np.zeros(len(layers), np.int64), self.tiles["layer"], points)
        runs = (
            np.unique(np.stack([self.tiles["layer"], self.event_frames[: len(points)]]), axis=1)[0]
            if self.frames
            else ()
        )
        times = np.maximum(np.bincount(np.array(runs, int), minlength=len(layers)), 1).tolist()
        return [min(layer["macs"] * n, count) for layer, n, count in zip(layers, times, done.tolist(), strict=True)]

    @property
    def targets(self) -> Table:
        """By transfer: transfer, memory, and the tile that it is for."""
        return self._tables["targets"]

    @property
    def residencies(self) -> Table:
        """In on-chip memories: block, memory, start, end, is_preloaded."""
        return self._tables["residencies"]

    @property
    def gated(self) -> Table:
        """start, end and saved_pj, of each time that a core is gated."""
        return self._tables["gated"]

    @property
    def frames(self) -> list[dict[str, Any]]:
        """If it has several: release and end, and in a scenario network and deadline."""
        return list(self.header.get("frames", ()))

    @property
    def event_frames(self) -> Table:
        """The frame of each tile, and then of each transfer."""
        if self.frames:
            return self._tables["event_frames"]["frame"]
        return np.zeros(len(self.tiles) + len(self.transfers), np.int32)

    @property
    def span_cycles(self) -> int:
        """The time that it covers."""
        return int(self.header["latency_cycles"])

    @property
    def period_cycles(self) -> int:
        """The same, less what a scenario's last frames take of the next hyperperiod."""
        return int(self.header.get("period_cycles", self.span_cycles))

    def part(self, frames: range, since: int, until: int) -> "Schedule":
        """Some frames of a stream, with time counted from `since`. It is to be shown, and not checked."""
        tables, tile_count, own = dict(self._tables), len(self.tiles), np.isin(self.event_frames, frames)
        numbers = np.append(np.where(own, own.cumsum() - 1, -1), -1).astype(np.int32)
        tiles, transfers = self.tiles[own[:tile_count]], self.transfers[own[tile_count:]]
        span = int(np.concatenate([tiles["end"], transfers["end"], [until]]).max()) - since
        for rows, times in ((tiles, ("start", "end")), (transfers, ("start", "sent", "end"))):
            rows["cause"] = numbers[rows["cause"]]
            for time in times:
                rows[time] -= since
        tiles["launched"] = np.maximum(tiles["launched"] - since, 0)
        accesses, demands = self.accesses[own[self.accesses["tile"]]], self.demands[own[self.demands["event"]]]
        accesses["tile"], accesses["producer"] = numbers[accesses["tile"]], numbers[accesses["producer"]]
        demands["event"], targets = numbers[demands["event"]], self.targets[own[tile_count + self.targets["transfer"]]]
        targets["transfer"] = numbers[tile_count + targets["transfer"]] - len(tiles)
        targets["tile"] = np.maximum(numbers[targets["tile"]], 0)  # a spill may make room for another frame's
        stays = self.residencies[(self.residencies["end"] > since) & (self.residencies["start"] < since + span)]
        stays["start"], stays["end"] = ((stays[time] - since).clip(0, span) for time in ("start", "end"))
        tables |= {"tiles": tiles, "transfers": transfers, "accesses": accesses, "demands": demands, "targets": targets}
        tables |= {"residencies": stays, "gated": _NEVER_GATED}
        tables["event_frames"] = table(frame=self.event_frames[own] - frames.start)
        entries = [
            {key: value if key == "network" else value - since for key, value in self.frames[n].items()} for n in frames
        ]
        header = self.header | {"latency_cycles": span, "period_cycles": until - since, "frames": entries}
        return Schedule(header, self.routes, pack(tables.items()))

    @property
    def is_large(self) -> bool:
        """Whether files give its events packed or merged, rather than one by one."""
        return len(self.tiles) + len(self.transfers) > _MOST_LISTED

    @property
    def memory_names(self) -> list[str]:
        return [memory["name"] for memory in self.header["memories"] + self.header["offchip"]]

    def as_dict(self) -> dict[str, Any]:
        """The content of `schedule.json`."""
        return {"format": FIRST_FORMAT, **self.header} | {key: list(records) for key, records in self._lists().items()}

    @collector_paused()
    def write_json(self, path: Path) -> None:
        """The same as text, a few records at a time."""
        encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
        with path.open("w", encoding="utf-8") as file:
            file.write(encode({"format": FIRST_FORMAT, **self.header})[:-1])
            for key, records in self._lists().items():
                file.write(f',"{key}":[')
                comma = ""
                while chunk := list(islice(records, _CHUNK)):
                    file.write(comma + encode(chunk)[1:-1])
                    comma = ","
                file.write("]")
            file.write("}")

    def _lists(self) -> dict[str, Records]:
        on_host = self.tiles["core"] == HOST
        rows = np.where(on_host, on_host.cumsum(), (~on_host).cumsum()) - 1
        kinds, tile_rows = ["host_call" if host else "tile" for host in on_host.tolist()], rows.tolist()

        def event(cause: int) -> list[Any] | None:
            if cause >= len(kinds):
                return ["transfer", cause - len(kinds)]
            return None if cause < 0 else [kinds[cause], tile_rows[cause]]

        # In the file, scratch room is a figure of its tile and no block.
        numbers = np.where(self.blocks["is_scratch"], -1, (~self.blocks["is_scratch"]).cumsum() - 1)
        lists = {
            "blocks": self._block_dicts(),
            "tiles": self._tile_dicts(np.flatnonzero(~on_host), event, numbers),
            "host_calls": self._tile_dicts(np.flatnonzero(on_host), event, numbers),
            "transfers": self._transfer_dicts(event, numbers),
            "residencies": self._residency_dicts(numbers),
        }
        if self.frames:
            of_tiles, of_blocks = self.event_frames[: len(kinds)], self._tables["block_frames"]["frame"][numbers >= 0]
            for key, frames in (
                ("blocks", of_blocks),
                ("tiles", of_tiles[~on_host]),
                ("host_calls", of_tiles[on_host]),
            ):
                pairs = zip(lists[key], frames.tolist(), strict=True)
                lists[key] = (record | {"frame": frame} if frame >= 0 else record for record, frame in pairs)
        return lists

    def _block_dicts(self) -> Records:
        tensors = self.header["tensors"]
        return (
            {"tensor": tensors[tensor]["name"], "box": box[: len(tensors[tensor]["shape"])], "bits": bits}
            | ({"partial": True} if is_partial else {})
            for tensor, box, bits, _, is_partial, is_scratch in _rows(self.blocks)
            if not is_scratch
        )

    def _tile_dicts(self, rows: Table, event: Callable[[int], Any], numbers: Table) -> Records:
        macs = self._tile_macs()
        ports: list[list[str]] = [[] for _ in self.header["cores"]]
        for memory in self.header["memories"]:
            for core in () if memory.get("buffer") else memory["cores"]:
                ports[core] += [port["name"] for port in memory["ports"]]
        for row, tile, touched in zip(
            rows.tolist(), _rows(self.tiles[rows]), self._touched(rows, numbers), strict=True
        ):
            index, core, ranges, start, end, port_cycles, _, energy_pj, cause, cycles, keeps_weights, launched = tile
            layer = self.header["layers"][index]
            rest = {"start": start, "end": end, "energy_pj": energy_pj} | touched | {"cause": event(cause)}
            if core == HOST:
                yield {"layer": layer["name"]} | rest
                continue
            cut = {loop: span for loop, span in zip(LOOPS, ranges, strict=True) if span != [0, layer["dims"][loop]]}
            rest |= {"cycles": cycles} | ({"keeps_weights": True} if keeps_weights else {})
            rest |= {"launched": launched} if launched else {}
            if ports[core]:
                rest["port_cycles"] = dict(zip(ports[core], port_cycles, strict=False))
            yield {"layer": layer["name"], "core": core, "ranges": cut, "macs": macs[row]} | rest

    def _touched(self, rows: Table, numbers: Table) -> Records:
        """The blocks that each of these tiles reads and writes, and its scratch room."""
        accesses = self.accesses
        blocks = numbers[accesses["block"]]
        scratch = dict(accesses[["tile", "block"]][blocks < 0].tolist())
        reads, writes = (
            _groups(accesses["tile"][chosen], blocks[chosen], rows)
            for chosen in (accesses[mode] & (blocks >= 0) for mode in ("reads", "writes"))
        )
        for row, read, written in zip(rows.tolist(), reads, writes, strict=True):
            room = {"scratch_bits": int(self.blocks["bits"][scratch[row]])} if row in scratch else {}
            yield {"reads": read, "writes": written} | room

    def _tile_macs(self) -> list[int]:
        """Each layer's MACs, shared out by points. Only a transposed convolution has fewer MACs than points."""
        layers, macs = self.header["layers"], []
        totals, done = [math.prod(layer["dims"].values()) for layer in layers], Counter[tuple[int, int]]()
        points = np.diff(self.tiles["ranges"].astype(np.int64)).prod(axis=(1, 2)).tolist()
        for index, frame, count in zip(self.tiles["layer"].tolist(), self.event_frames.tolist(), points, strict=False):
            so_far = done[index, frame]
            before, after = (layers[index]["macs"] * n // totals[index] for n in (so_far, so_far + count))
            macs.append(after - before)
            done[index, frame] += count
        return macs

    def _transfer_dicts(self, event: Callable[[int], Any], numbers: Table) -> Records:
        memories = self.memory_names
        routes = [[self.header["links"][link]["name"] for link in route] for route in self.routes]
        targets = _groups(self.targets["transfer"], self.targets["memory"], np.arange(len(self.transfers)))
        for row, own in zip(_rows(self.transfers), targets, strict=True):
            block, source, route, start, end, energy_pj, cause, sent, stripes = row
            yield {
                "block": numbers.item(block),
                "source": memories[source],
                "targets": [memories[memory] for memory in own],
                "links": list(routes[route]),
                "start": start,
                "sent": sent,
                "end": end,
                "energy_pj": energy_pj,
                "cause": event(cause),
            } | ({"stripes": stripes} if stripes > 1 else {})

    def _residency_dicts(self, numbers: Table) -> Records:
        memories = self.memory_names
        return (
            {"block": number, "memory": memories[memory], "start": start, "end": end}
            | ({"preloaded": True} if is_preloaded else {})
            for block, memory, start, end, is_preloaded in _rows(self.residencies)
            if (number := numbers.item(block)) >= 0
        )

    def __repr__(self) -> str:
        return f"<Schedule: {len(self.tiles):,} tiles, {len(self.transfers):,} transfers>"


def table(**columns: Any) -> Table:
    arrays = {name: np.asarray(column) for name, column in columns.items()}
    rows = np.empty(len(next(iter(arrays.values()))), [(n, a.dtype, a.shape[1:]) for n, a in arrays.items()])
    for name, array in arrays.items():
        rows[name] = array
    return rows


def _rows(rows: Table) -> Iterator[Any]:
    for first in range(0, len(rows), _CHUNK):
        yield from zip(*(rows[name][first : first + _CHUNK].tolist() for name in rows.dtype.names or ()), strict=True)


def _groups(keys: Table, values: Table, wanted: Table) -> Iterator[list[int]]:
    """The values that have each of the wanted keys. `keys` are in order."""
    spans = table(first=np.searchsorted(keys, wanted), end=np.searchsorted(keys, wanted, side="right"))
    return (values[first:end].tolist() for first, end in _rows(spans))
