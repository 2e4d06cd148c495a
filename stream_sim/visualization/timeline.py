"""What a timeline shows, whichever library draws it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stream_sim.engine.schedule.timeline import HOST, Table, table
from stream_sim.evaluation.accounting.events import Events
from stream_sim.evaluation.accounting.power import power_steps, power_trace
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.support.errors import listing
from stream_sim.support.units import format_power
from stream_sim.visualization.arguments import WIDTH_INCHES, TimeWindow
from stream_sim.visualization.bars import bars_of, gathered, pitches_of, stacked_bars_of
from stream_sim.visualization.events import dependencies_of, flow_events, tile_events, used_resources
from stream_sim.visualization.layers import layer_keys, legend_of
from stream_sim.visualization.style import counted, percent, printable

# A browser redraws this many in about a second. They are shared out over the sections.
MOST_TILE_BARS = 8_000
MOST_TRANSFER_BARS = 6_000
MOST_DEPENDENCIES = 3_000
MOST_HOST_CALLS = 1_000
MOST_POWER_STEPS = 1_000
MOST_LINKS_IN_AN_IMAGE = 56  # at the usual width, and fewer below it; a page can scroll, and so has them all
_FINEST_INCHES = 0.012  # thinner bars side by side blur, and viewers of PDFs widen them to a solid lane
_OUTLINE_PX, _OUTLINE_SHARE = 0.6, 0.05


@dataclass(frozen=True)
class Lane:
    """Lengths are in pixels, downward."""

    name: str
    top: float
    height: float
    busy: str  # its share of the latency

    @property
    def middle(self) -> float:
        return self.top + self.height / 2


@dataclass(frozen=True)
class Section:
    window: TimeWindow
    tiles: Table  # bars
    transfers: Table  # bars on the lanes of resources, which tiles and host calls use too
    host_calls: Table  # rows of the schedule's tiles: the calls that take no time, and so have no bar
    dependencies: Table  # cycles and y, each [at the producer, at the consumer]
    power: tuple[Table, Table]  # edges in cycles, and the mW between them


class Timeline:
    """Lanes for the cores, the host if it runs anything, the used resources, a scenario's networks, and power.

    `image_inches` is the width of an image. A page has none, and keeps its thin bars, since it can be zoomed.
    """

    def __init__(
        self,
        scme: StreamCostModelEvaluation,
        windows: Sequence[TimeWindow],
        dependencies: bool,
        transfers: bool,
        image_inches: float | None = None,
    ) -> None:
        self.scme = scme
        self.notes: list[str] = []  # what was merged or left out
        self.layer_names = [layer["name"] for layer in scme.schedule.header["layers"]]
        events = Events(scme.schedule)
        self.keys = layer_keys(events)
        scale = min((image_inches or WIDTH_INCHES) / WIDTH_INCHES, 1)
        most_links = round(scale * MOST_LINKS_IN_AN_IMAGE) if image_inches else None
        self.host_lane = len(scme.accelerator.cores)
        shares = scme.schedule.busy_cycles / max(scme.schedule.span_cycles, 1)
        used = self._resources(shares, most_links) if transfers else []
        trace, steps = power_trace(scme.schedule), MOST_POWER_STEPS // len(windows)
        powers = [power_steps(trace, *window, steps, scme.accelerator.clock_hz) for window in windows]
        self.most_mw = float(max(powers_mw.max(initial=0) for _, powers_mw in powers))
        carriers = [(scme.schedule.resources[index]["name"], percent(shares[index])) for index in used]
        self.lanes = _lanes(scme, carriers, self.most_mw, scale)
        self.height = self.lanes[-1].top + self.lanes[-1].height
        self.middles = np.array([lane.middle for lane in self.lanes])
        self.thicknesses = np.array([0.72 * lane.height for lane in self.lanes])

        tiles = tile_events(scme.schedule)
        first_lane = self.host_lane + bool(scme.host_ops)
        moves = flow_events(events, used, first_lane) if used else [tiles[:0]]
        divisor = len(windows) * (4 if scme.schedule.is_large else 1)  # its bars are merged in any case
        by_window = zip(*([gathered(batch, window) for window in windows] for batch in moves), strict=True)
        # Labels take about an inch and a half.
        finest = [
            _FINEST_INCHES * w.cycles * len(windows) / (image_inches - 1.5) if image_inches else 0 for w in windows
        ]
        flows = [
            stacked_bars_of(own, window, MOST_TRANSFER_BARS // divisor, least if _are_crowded(own, least).any() else 0)
            for own, window, least in zip(map(np.concatenate, by_window), windows, finest, strict=True)
        ]
        lines = self._lines(dependencies_of(scme.schedule)[: None if dependencies else 0])
        parts = (
            self._tile_bars(tiles, windows, finest, MOST_TILE_BARS // divisor),
            self._bars(flows, "Transfers", "large"),
            self._host_calls(windows),
            self._dependencies(lines, windows),
            powers,
        )
        self.sections = [Section(*fields) for fields in zip(windows, *parts, strict=True)]
        if scme.responses:
            self.notes.append(
                "A frame's bar runs from its release (a triangle) to its end. A red mark is its deadline."
            )
        if others := [printable(x.network, 30) for x in scme.responses if x.worst_offsets and not x.is_met]:
            self.notes.append(f"The rates drift, and the worst frames of {listing(others, 3)} come at other offsets.")
        if any((section.transfers["height"] < 0.99).any() for section in self.sections):
            self.notes.append("On a link, port or engine, a bar is as high as its mean share of the bandwidth.")

    @cached_property
    def frames(self) -> Table:
        """Of a scenario: network, y, release, end and deadline."""
        frames, networks = self.scme.schedule.frames, self.scme.workload.networks
        numbers = np.array([networks.index(frame["network"]) for frame in frames], int)
        times = {key: np.array([frame[key] for frame in frames], float) for key in ("release", "end", "deadline")}
        return table(network=numbers, y=self.middles[numbers - len(networks) - 1], **times)

    def power_heights(self, powers_mw: Table) -> Table:
        """As places in the last lane."""
        return self.height - (self.lanes[-1].height - 2) * powers_mw / (self.most_mw or 1) - 1

    def extents(self, bars: Table) -> tuple[Table, Table]:
        """The middle of each bar, and its thickness."""
        full = self.thicknesses[bars["lane"]]
        return self.middles[bars["lane"]] + full * (0.5 - bars["bottom"] - bars["height"] / 2), full * bars["height"]

    def outlines_px(self, bars: Table, cycles_per_px: float) -> Table:
        """Outlines part neighbours and keep a lone short bar in sight. In a crowd they thin out, not to fill it."""
        room_px = np.maximum(bars["width"], pitches_of(bars["lane"], bars["left"])) / cycles_per_px
        return np.minimum(_OUTLINE_SHARE * np.minimum(room_px, self.extents(bars)[1]), _OUTLINE_PX)

    @property
    def line_opacity(self) -> float:
        """Dependencies fade as they multiply, so that the bars show through."""
        count = sum(len(section.dependencies) for section in self.sections)
        return min(0.6, 6 / max(count, 1) ** 0.5)

    def legend(self) -> tuple[str, list[int], bool]:
        layers = np.concatenate([bars["layer"] for s in self.sections for bars in (s.tiles, s.transfers)])
        return legend_of(self.keys, layers.tolist())

    def _resources(self, shares: Table, most: int | None) -> list[int]:
        used = used_resources(self.scme)
        left_out = sorted(used, key=lambda index: -shares[index])[most or len(used) :]
        if left_out:
            self.notes.append(
                f"Of {len(used):,} used resources, the {most} busiest are drawn. "
                f"None of the others is busy for more than {np.ceil(100 * shares[left_out[0]]):.0f}% of the time."
            )
        return [index for index in used if index not in left_out]

    def _tile_bars(self, tiles: Table, windows: Sequence[TimeWindow], finest: list[float], most: int) -> list[Table]:
        """Crowded tiles are stacked as transfers are, so that a lane is as full as it is busy."""
        apart, crowds = [], []
        for window, least in zip(windows, finest, strict=True):
            is_crowded = _are_crowded(tiles, least)
            crowd = gathered(tiles[is_crowded], window)
            crowds.append(stacked_bars_of(crowd, window, most // 2, least))
            apart.append(bars_of(tiles[~is_crowded], window, most // 2 if len(crowd) else most))
        if slice_cycles := max(cycles for _, cycles in crowds):
            self.notes.append(
                f"Tiles too thin to draw are merged within slices of up to {counted(slice_cycles, 'cycle')}; "
                "a bar is as high as its core is busy."
            )
        pairs = zip(self._bars(apart, "Tiles", "long"), crowds, strict=True)
        return [np.concatenate([bars, crowd]) if len(crowd) else bars for bars, (crowd, _) in pairs]

    def _bars(self, by_section: list[tuple[Table, int]], noun: str, size: str) -> list[Table]:
        bars, slices = zip(*by_section, strict=True)
        if max(slices):
            self.notes.append(
                f"{noun} are merged by layer within slices of up to {counted(max(slices), 'cycle')}; "
                f"a bar is as {size} as its parts together."
            )
        return list(bars)

    def _host_calls(self, windows: Sequence[TimeWindow]) -> list[Table]:
        tiles = self.scme.schedule.tiles
        rows = np.flatnonzero((tiles["core"] == HOST) & (tiles["end"] == tiles["start"]))
        cycles = tiles["start"][rows]
        seen = [rows[(cycles >= window.start) & (cycles <= window.end)] for window in windows]
        return self._thinned(seen, MOST_HOST_CALLS, "host calls")

    def _lines(self, pairs: Table) -> Table:
        tiles, producer, consumer = self.scme.schedule.tiles, pairs["producer"], pairs["consumer"]
        y = self.middles[np.where(tiles["core"] == HOST, self.host_lane, tiles["core"])]
        cycles = np.column_stack([tiles["end"][producer], tiles["start"][consumer]])
        return table(cycles=cycles, y=np.column_stack([y[producer], y[consumer]]))

    def _dependencies(self, lines: Table, windows: Sequence[TimeWindow]) -> list[Table]:
        """Those with an end in view; a line that only passes through tells nothing."""
        cycles = lines["cycles"]
        seen = [lines[((cycles >= w.start) & (cycles <= w.end)).any(axis=1)] for w in windows]
        return self._thinned(seen, MOST_DEPENDENCIES, "dependencies")

    def _thinned(self, per_section: list[Table], most: int, noun: str) -> list[Table]:
        share = most // len(per_section)
        kept = [rows[np.linspace(0, len(rows) - 1, min(share, len(rows))).astype(int)] for rows in per_section]
        drawn, total = sum(map(len, kept)), sum(map(len, per_section))
        if drawn < total:
            self.notes.append(f"Of {total:,} {noun}, an even sample of {drawn:,} is drawn.")
        return kept


def _are_crowded(events: Table, finest_cycles: float) -> Table:
    """Whether each is too thin to draw, and close to another."""
    is_thin = events["end"] - events["start"] < finest_cycles
    return is_thin & (pitches_of(events["lane"], events["start"]) < 3 * finest_cycles) if is_thin.any() else is_thin


def _lanes(
    scme: StreamCostModelEvaluation, carriers: list[tuple[str, str]], most_mw: float, scale: float
) -> list[Lane]:
    cores = [(f"Core {core}", percent(share)) for core, share in scme.core_utilization.items()]
    if scme.host_ops:
        calls = scme.schedule.tiles[scme.schedule.tiles["core"] == HOST]
        busy = (calls["end"] - calls["start"]).sum() / max(scme.schedule.span_cycles, 1)
        cores.append(("Host", percent(busy) if scme.is_complete else ""))
    lanes, top = [], 0.0
    # Each group shrinks towards the height of a line of text as it grows.
    networks, power = (
        [(f"{x.network}, {x.rate_hz:g} Hz", "") for x in scme.responses],
        f"Power, to {format_power(most_mw)}",
    )
    groups = (cores, 48, 20, 320), (carriers, 26, 14, 260), (networks, 26, 14, 260), ([(power, "")], 60, 60, 60)
    for group, tallest, shortest, room in groups:
        height = max(round(min(tallest, max(shortest, room // max(len(group), 1))) * scale**0.5), 12)
        lanes += [Lane(name, top + row * height, height, busy) for row, (name, busy) in enumerate(group)]
        top += len(group) * height + round(14 * scale**0.5) * bool(group)
    return lanes
