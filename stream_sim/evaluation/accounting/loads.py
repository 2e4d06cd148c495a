"""How busy each resource is: exactly over the whole run, and by estimate over time.

A flow is a row of resource, start, end, and the cycles that it needs between those.
"""

import numpy as np

from stream_sim.engine.schedule.timeline import Table, table
from stream_sim.evaluation.accounting.arrays import sum_by


def cells_of(resources: Table, starts: Table, ends: Table) -> tuple[Table, Table, Table]:
    """Cuts each resource's time at these cycles: cells of resource, start and cycles; and those that each bounds.

    A resource's last cell follows all its flows, and is as long as the run.
    """
    cycles, rank = np.unique(np.concatenate([starts, ends]), return_inverse=True)
    keys, cell = np.unique(np.tile(resources, 2).astype(np.int64) * len(cycles) + rank, return_inverse=True)
    resource, start = keys // len(cycles), cycles[keys % len(cycles)]
    lengths = np.where(np.diff(resource, append=-1) == 0, np.diff(start, append=0), cycles.max(initial=0))
    return table(resource=resource, start=start, cycles=lengths), cell[: len(starts)], cell[len(starts) :]


def levelled(demands: Table, cells: Table) -> Table:
    """The cycles served in each cell.

    A schedule keeps no rates, so demands come spread evenly over their flows. But a transfer that shares speeds up as
    others end, so what a cell cannot serve passes to the next.
    """
    excess = np.append(0, (demands - cells["cycles"]).cumsum())
    return np.clip(demands - np.diff(excess - np.minimum.accumulate(excess)), 0, cells["cycles"])


def load_of(flows: Table) -> tuple[Table, Table]:
    """Steps of resource, start and the share of it in use; and the mean of that share during each flow."""
    cells, first, last = cells_of(flows["resource"], flows["start"], flows["end"])
    spans, count = flows["end"] - flows["start"], len(cells)
    rates = (sum_by(first, flows["cycles"] / spans, count) - sum_by(last, flows["cycles"] / spans, count)).cumsum()
    is_used = (np.bincount(first, minlength=count) - np.bincount(last, minlength=count)).cumsum() > 0
    served = levelled(rates * is_used * cells["cycles"], cells) * is_used
    before = served.cumsum() - served
    steps = table(resource=cells["resource"], start=cells["start"], share=served / cells["cycles"])
    return steps, (before[last] - before[first]) / spans
