"""The idle gaps of the cores, and what each waits for."""

import math
from collections.abc import Iterable

import numpy as np

from stream_sim.engine.schedule.timeline import Schedule, Table
from stream_sim.evaluation.accounting.arrays import NONE, at
from stream_sim.evaluation.accounting.events import Events
from stream_sim.evaluation.accounting.idleness import CAUSES, awaited_in, spans_of_gaps
from stream_sim.model.loops import LOOPS
from stream_sim.report.records.solution import Gap
from stream_sim.report.records.timeline import AwaitedTiles, Idle
from stream_sim.report.tensors import TensorIndex

MOST_GAPS = 20_000
_LONG_SHARE = 0.01  # of the run


def usual_threshold_us(schedules: Iterable[Schedule], clock_hz: float) -> float:
    """A round time that lists a gap of each schedule that has one: at most 1% of it, and half its longest gap."""
    limits = [
        min(_LONG_SHARE * schedule.span_cycles, int((gaps["end"] - gaps["start"]).max()) / 2)
        for schedule in schedules
        if len(gaps := spans_of_gaps(Events(schedule)))
    ]
    if not limits:
        return 0.0
    digits, exponent = f"{1e6 * min(limits) / clock_hz:e}".split("e")
    return float(f"{max(digit for digit in (1, 2, 5) if digit <= math.floor(float(digits)))}e{exponent}")


def longest_of(gaps: Table) -> Table:
    """Those that a report keeps, the longest first."""
    return gaps[np.argsort(gaps["start"] - gaps["end"], kind="stable")[:MOST_GAPS]]


def rows_of_gaps(events: Events, gaps: Table) -> list[Gap]:
    layers, causes = at(events.tiles["layer"], gaps["tile"], NONE).tolist(), gaps["cycles"].argmax(axis=1).tolist()
    return [
        Gap(core=core, start=start, cycles=end - start, cause=CAUSES[cause], layer=None if layer == NONE else layer)
        for (core, start, end), cause, layer in zip(
            gaps[["core", "start", "end"]].tolist(), causes, layers, strict=True
        )
    ]


def idle_of(events: Events, gaps: Table, traffic: TensorIndex) -> Idle:
    gaps = gaps[np.lexsort((gaps["start"], gaps["core"]))]
    tile, transfer = awaited_in(events, gaps)
    tiles = np.unique(tile[tile != NONE])
    return {
        "gaps": {
            "core": gaps["core"].tolist(),
            "start": gaps["start"].tolist(),
            "end": gaps["end"].tolist(),
            "cause": [CAUSES[cause] for cause in gaps["cycles"].argmax(axis=1).tolist()],
            "layer": at(events.tiles["layer"], gaps["tile"], NONE).tolist(),
            "tile": np.where(tile == NONE, NONE, np.searchsorted(tiles, tile)).tolist(),
            "transfer": traffic.numbers(transfer),
        },
        "cycles": {cause: own.tolist() for cause, own in zip(CAUSES, gaps["cycles"].T, strict=True) if own.any()},
        "tiles": _described(events, events.tiles[tiles]),
    }


def _described(events: Events, tiles: Table) -> AwaitedTiles:
    def cut(layer: int, ranges: list[list[int]]) -> str:
        dims, spans = events.header["layers"][layer]["dims"], zip(LOOPS, ranges, strict=True)
        return ", ".join(f"{loop} {start}:{stop}" for loop, (start, stop) in spans if 0 < stop - start < dims[loop])

    layers = tiles["layer"].tolist()
    ranges = list(map(cut, layers, tiles["ranges"].tolist()))
    return {"layer": layers, "core": tiles["core"].tolist(), "ranges": ranges, "end": tiles["end"].tolist()}
