"""How full each on-chip memory is over time."""

import numpy as np

from stream_sim.engine.schedule.timeline import Schedule, Table, table
from stream_sim.visualization.arguments import TimeWindow


def occupancy_of(schedule: Schedule) -> list[Table]:
    """Per memory, steps from cycle 0 that each last until the next: cycle, weight_bits, total_bits.

    Changes within a cycle are netted, as they are for the memory's peak.
    """
    residencies, blocks = schedule.residencies, schedule.blocks
    is_constant = np.array([tensor["kind"] == "constant" for tensor in schedule.header["tensors"]])
    weight_bits = blocks["bits"] * is_constant[blocks["tensor"]]
    memories = [residencies[residencies["memory"] == index] for index in range(len(schedule.header["memories"]))]
    return [_steps(own, weight_bits[own["block"]], blocks["bits"][own["block"]]) for own in memories]


def steps_in(steps: Table, window: TimeWindow, most: int) -> tuple[Table, bool]:
    """The steps of a window, from its start, and whether they are exact.

    If there are more than `most`, each of `most` equal slices shows its fullest moment: the peak stays.
    """
    cycles = steps["cycle"]
    changes = cycles[(cycles > window.start) & (cycles < window.end)]
    is_exact = len(changes) < most
    starts = np.append(window.start, changes) if is_exact else np.linspace(*window, most, endpoint=False)
    moments = np.sort(np.append(starts, changes))
    seen = steps[np.searchsorted(cycles, moments, side="right") - 1]
    slice_of = np.searchsorted(starts, moments, side="right")
    fullest = seen[np.lexsort((-seen["total_bits"], slice_of))[np.searchsorted(moments, starts)]]
    return table(cycle=starts, weight_bits=fullest["weight_bits"], total_bits=fullest["total_bits"]), is_exact


def _steps(residencies: Table, weight_bits: Table, total_bits: Table) -> Table:
    cycles, step = np.unique(np.concatenate([residencies["start"], residencies["end"], [0]]), return_inverse=True)

    def level(bits: Table) -> Table:
        changes = np.zeros(len(cycles), np.int64)
        np.add.at(changes, step[:-1], np.concatenate([bits, -bits]))
        return changes.cumsum()

    return table(cycle=cycles, weight_bits=level(weight_bits), total_bits=level(total_bits))
