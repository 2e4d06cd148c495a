"""Joins events into a bounded number of bars, for every timeline: the pictures' and the report's."""

import numpy as np

from stream_sim.engine.schedule.timeline import Table, table
from stream_sim.evaluation.accounting.arrays import argmax_by, max_by, sum_by
from stream_sim.evaluation.accounting.loads import cells_of, levelled
from stream_sim.visualization.arguments import TimeWindow

_MOST_GATHERED = 50_000
_SLICES = [digit * 10**power for power in range(18) for digit in (1, 2, 5)]


def joined(events: Table, group: Table, kind: Table) -> Table:
    """A bar for each group, in the order of their numbers, with its events' `count`, `cycles` and any `energy_pj`.

    It spans them all, and its other columns are those of an event of the kind that takes most of its cycles.
    """
    _, first, bar = np.unique(group, return_index=True, return_inverse=True)
    _, first_of_kind, pair = np.unique(bar * (int(kind.max()) + 1) + kind, return_index=True, return_inverse=True)
    cycles, count = events["cycles"], len(first)
    leading = events[first_of_kind[argmax_by(bar[first_of_kind], sum_by(pair, cycles, len(first_of_kind)), count)]]
    columns = _columns(leading) | {"start": events["start"][first], "end": max_by(bar, events["end"], count)}
    if "energy_pj" in columns:
        columns["energy_pj"] = np.bincount(bar, events["energy_pj"])
    counts = sum_by(bar, events["count"], count) if "count" in columns else np.bincount(bar)
    return table(**columns | {"cycles": sum_by(bar, cycles, count), "count": counts})


def one_per_slice(events: Table, kind: Table, most: int) -> Table:
    """Joins the events of one lane that start in the same of `most` slices of time."""
    elapsed = events["start"] - events["start"][0]
    return joined(events, elapsed // -(-(int(elapsed[-1]) + 1) // most), kind)


def bars_of(events: Table, window: TimeWindow, most: int) -> tuple[Table, int]:
    """The bars of the events in a window, and the slice of time in which they were merged, or 0.

    An event has a lane, layer, row, start, end, energy_pj and cycles. Events come by lane and start, and those
    of a lane do not overlap. A bar adds `count`, and is drawn from `left` for `width` cycles. Its `bottom` and `height`
    are shares of its lane.
    """
    events = events[(events["end"] > window.start) & (events["start"] < window.end)]
    slice_cycles = _finest_slice(events, window, most) if len(events) > most else 0
    if slice_cycles:
        bars = _merged(events, slice_cycles)
    else:
        bars = table(**_columns(events) | {"count": np.ones(len(events), int)}, left=events["start"])
    whole = np.ones(len(bars))
    return table(**_columns(bars), width=bars["cycles"], bottom=0 * whole, height=whole), slice_cycles


def gathered(events: Table, window: TimeWindow) -> Table:
    """Those in a window, each with a `count`. Of very many, those of a lane and layer that start together are one."""
    events = events[(events["end"] > window.start) & (events["start"] < window.end)]
    if len(events) <= _MOST_GATHERED:
        return table(**_columns(events), count=np.ones(len(events), np.int64))
    _, keys = _bar_keys(events, max(int(window.cycles) * len(np.unique(events["lane"])) // _MOST_GATHERED, 1))
    bars = joined(events, keys, events["layer"])
    return bars[np.lexsort((bars["start"], bars["lane"]))]


def stacked_bars_of(events: Table, window: TimeWindow, most: int, least_slice_cycles: float = 0) -> tuple[Table, int]:
    """The same for `gathered` events that share lanes. Those of one moment are stacked, each as high as its share."""
    if not len(events):
        return bars_of(events, window, most)
    if not least_slice_cycles and len(events) <= most and len(bars := _stacked(events, 0)) <= most:
        return bars, 0
    finest = max(window.cycles * len(np.unique(events["lane"])) / most, least_slice_cycles)
    for slice_cycles in _SLICES[min(int(np.searchsorted(_SLICES, finest)), len(_SLICES) - 1) :]:
        if len(bars := _stacked(events, slice_cycles)) <= most or slice_cycles >= window.end:
            break
    return bars, slice_cycles


def pitches_of(lanes: Table, starts: Table) -> Table:
    """The cycles from each start to the nearest other one in its lane."""
    order = np.lexsort((starts, lanes))
    gaps = np.where(np.diff(lanes[order]) == 0, np.diff(starts[order]), np.inf)
    pitches = np.empty(len(order))
    pitches[order] = np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))[: len(order)]
    return pitches


def _stacked(events: Table, slice_cycles: int) -> Table:
    """A bar for each event in each cell of its lane; or with slices, for each layer in cells of whole slices."""
    step = max(slice_cycles, 1)
    cells, first, last = cells_of(events["lane"], events["start"] // step * step, -(-events["end"] // step) * step)
    event = np.arange(len(events)).repeat(last - first)
    cell = np.arange(len(event)) + (last - (last - first).cumsum())[event]
    pieces, left, right = events[event], cells["start"][cell], (cells["start"] + cells["cycles"])[cell]
    inside = (np.minimum(pieces["end"], right) - np.maximum(pieces["start"], left)) / (pieces["end"] - pieces["start"])
    _, leader, bar = np.unique(
        cell * (len(events) + int(events["layer"].max())) + (pieces["layer"] if slice_cycles else event),
        return_index=True,
        return_inverse=True,
    )
    bars, cell, areas = joined(pieces, bar, pieces["layer"]), cell[leader], np.bincount(bar, pieces["cycles"] * inside)
    totals, widths = sum_by(cell, areas, len(cells)), cells["cycles"][cell]
    heights = areas / totals[cell] * levelled(totals, cells)[cell] / widths
    below = heights.cumsum() - heights
    bottoms = below - below[np.searchsorted(cell, cell)]
    return table(**_columns(bars), left=cells["start"][cell], width=widths, bottom=bottoms, height=heights)


def _finest_slice(events: Table, window: TimeWindow, most: int) -> int:
    """The shortest round slice that leaves at most `most` bars, or else one that spans the window."""
    low, high = 0, int(np.searchsorted(_SLICES, window.end))
    while low < high:
        middle = (low + high) // 2
        keys = np.sort(_bar_keys(events, _SLICES[middle])[1])
        low, high = (low, middle) if np.count_nonzero(np.diff(keys)) < most else (middle + 1, high)
    return _SLICES[low]


def _bar_keys(events: Table, slice_cycles: int) -> tuple[Table, Table]:
    """Per event, its cell (a slice of a lane, or an event at least that long) and its bar's key."""
    opens_cell = events["end"] - events["start"] >= slice_cycles
    opens_cell[1:] |= (np.diff(events["lane"]) != 0) | (np.diff(events["start"] // slice_cycles) != 0)
    cell = opens_cell.cumsum()
    return cell, cell * (int(events["layer"].max()) + 1) + events["layer"]


def _merged(events: Table, slice_cycles: int) -> Table:
    """A bar per layer and cell, as long as its events together: busy time stays true to scale."""
    cell, keys = _bar_keys(events, slice_cycles)
    _, first = np.unique(keys, return_index=True)
    bars = joined(events, keys, events["layer"])[np.argsort(first)]
    # The bars of a cell lie side by side from its first start, in the order in which they begin.
    cell = cell[np.sort(first)]
    leader, cycles_before = np.searchsorted(cell, cell), bars["cycles"].cumsum() - bars["cycles"]
    return table(**_columns(bars), left=bars["start"][leader] + cycles_before - cycles_before[leader])


def _columns(rows: Table) -> dict[str, Table]:
    return {name: rows[name] for name in rows.dtype.names or ()}
