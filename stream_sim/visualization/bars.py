"""Joins events into a bounded number of bars, for every timeline: the pictures' and the report's."""

import numpy as np

from stream_sim.engine.schedule.timeline import Table, table
from stream_sim.evaluation.accounting.arrays import argmax_by, max_by, sum_by
from stream_sim.visualization.arguments import TimeWindow


def joined(events: Table, group: Table, kind: Table) -> Table:
    """A bar for each group, in the order of their numbers, with the `count` of its events and their `cycles`.

    It spans them all, and its other columns are those of an event of the kind that takes most of its cycles.
    """
    _, first, bar = np.unique(group, return_index=True, return_inverse=True)
    _, first_of_kind, pair = np.unique(bar * (int(kind.max()) + 1) + kind, return_index=True, return_inverse=True)
    cycles, count = events["end"] - events["start"], len(first)
    leading = events[first_of_kind[argmax_by(bar[first_of_kind], sum_by(pair, cycles, len(first_of_kind)), count)]]
    columns = _columns(leading) | {"start": events["start"][first], "end": max_by(bar, events["end"], count)}
    return table(**columns, count=np.bincount(bar), cycles=sum_by(bar, cycles, count))


def one_per_slice(events: Table, kind: Table, most: int) -> Table:
    """Joins the events of one lane that start in the same of `most` slices of time. These bars never overlap."""
    elapsed = events["start"] - events["start"][0]
    return joined(events, elapsed // -(-(int(elapsed[-1]) + 1) // most), kind)


def bars_of(events: Table, window: TimeWindow, most: int) -> tuple[Table, int]:
    """The bars of the events in a window, and the slice of time in which they were merged, or 0.

    An event has a lane, layer, row, start, end and energy_pj. Events come by lane and start, and those
    of a lane do not overlap. A bar adds `count`, and is drawn from `left` for `cycles`.
    """
    events = events[(events["end"] > window.start) & (events["start"] < window.end)]
    if len(events) <= most:
        cycles = events["end"] - events["start"]
        return table(**_columns(events), count=np.ones(len(events), int), cycles=cycles, left=events["start"]), 0
    slice_cycles = _finest_slice(events, window, most)
    return _merged(events, slice_cycles), slice_cycles


def _finest_slice(events: Table, window: TimeWindow, most: int) -> int:
    """The shortest round slice that leaves at most `most` bars, or else one that spans the window."""
    slices = [digit * 10**power for power in range(18) for digit in (1, 2, 5)]
    low, high = 0, int(np.searchsorted(slices, window.end))
    while low < high:
        middle = (low + high) // 2
        keys = np.sort(_bar_keys(events, slices[middle])[1])
        low, high = (low, middle) if np.count_nonzero(np.diff(keys)) < most else (middle + 1, high)
    return slices[low]


def _bar_keys(events: Table, slice_cycles: int) -> tuple[Table, Table]:
    """Per event, its cell (a slice of a lane, or an event at least that long) and its bar's key."""
    opens_cell = events["end"] - events["start"] >= slice_cycles
    opens_cell[1:] |= (np.diff(events["lane"]) != 0) | (np.diff(events["start"] // slice_cycles) != 0)
    cell = opens_cell.cumsum()
    return cell, cell * (int(events["layer"].max()) + 1) + events["layer"]


def _merged(events: Table, slice_cycles: int) -> Table:
    """A bar per layer and cell, as long as its events together: busy time stays true to scale."""
    cell, keys = _bar_keys(events, slice_cycles)
    _, first, bar = np.unique(keys, return_index=True, return_inverse=True)
    bars = joined(events, keys, events["layer"])
    bars["energy_pj"] = np.bincount(bar, events["energy_pj"])
    bars = bars[np.argsort(first)]
    # The bars of a cell lie side by side from its first start, in the order in which they begin.
    cell = cell[np.sort(first)]
    leader, cycles_before = np.searchsorted(cell, cell), bars["cycles"].cumsum() - bars["cycles"]
    return table(**_columns(bars), left=bars["start"][leader] + cycles_before - cycles_before[leader])


def _columns(rows: Table) -> dict[str, Table]:
    return {name: rows[name] for name in rows.dtype.names or ()}
