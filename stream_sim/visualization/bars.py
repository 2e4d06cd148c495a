"""Turns events into a bounded number of bars."""

import numpy as np

from stream_sim.engine.schedule.timeline import Table, table
from stream_sim.visualization.arguments import TimeWindow


def bars_of(events: Table, window: TimeWindow, most: int) -> tuple[Table, int]:
    """The bars of the events in a window, and the slice of time in which they were merged, or 0.

    An event has a lane, layer, row, start, end and energy_pj. Events come by lane and start, and those
    of a lane do not overlap. A bar adds `count`, and is drawn from `left` for `cycles`.
    """
    events = events[(events["end"] > window.start) & (events["start"] < window.end)]
    if len(events) <= most:
        columns = {name: events[name] for name in events.dtype.names or ()}
        cycles = events["end"] - events["start"]
        return table(**columns, count=np.ones(len(events), int), left=events["start"], cycles=cycles), 0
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
    end, cycles = np.zeros(len(first), np.int64), np.zeros(len(first), np.int64)
    np.maximum.at(end, bar, events["end"])
    np.add.at(cycles, bar, events["end"] - events["start"])
    bars = table(
        **{name: events[name][first] for name in ("lane", "layer", "row", "start")},
        end=end,
        energy_pj=np.bincount(bar, events["energy_pj"]),
        count=np.bincount(bar),
        left=np.zeros(len(first), np.int64),
        cycles=cycles,
    )[np.argsort(first)]
    # The bars of a cell lie side by side from its first start, in the order in which they begin.
    cell = cell[np.sort(first)]
    leader, cycles_before = np.searchsorted(cell, cell), bars["cycles"].cumsum() - bars["cycles"]
    bars["left"] = bars["start"][leader] + cycles_before - cycles_before[leader]
    return bars
