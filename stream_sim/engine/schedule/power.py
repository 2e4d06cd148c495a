"""Static power, less what gating saves, and power against time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_sim.engine.schedule.run import Run
from stream_sim.engine.schedule.timeline import Table, table
from stream_sim.engine.tiling.tiler import Tiling
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.support.jit import NUMBER


def gated_spans(accelerator: Accelerator, tiling: Tiling, run: Run, since: int, until: int) -> Table:
    """start, end and saved_pj, of each time that a core is gated between two cycles.

    The order of tiles is known beforehand, so a core is woken in time for its next, and gating delays nothing.
    """
    count = len(accelerator.cores)
    savings = np.array([core.gating_pj_per_cycle for core in accelerator.cores] + [0])
    rows = np.flatnonzero(savings[tiling.tiles["core"]])
    # Each core's time lies between two tiles that take none: one long before, and one long after.
    cores = np.concatenate([np.arange(count), tiling.tiles["core"][rows], np.arange(count)])
    first, last = np.full(count, -1, NUMBER), np.full(count, 2**62, NUMBER)
    starts, ends = (np.concatenate([first, run.tiles[key][rows], last]) for key in ("start", "end"))
    order = np.lexsort((starts, cores))
    core, wakes = cores[order[1:]], np.array([core.wake_cycles for core in accelerator.cores])
    start, end = np.maximum(ends[order[:-1]], since), np.minimum(starts[order[1:]] - wakes[core], until)
    is_gated = (end > start) & (savings[core] > 0)
    start, end = start[is_gated], end[is_gated]
    return table(start=start, end=end, saved_pj=(end - start) * savings[core[is_gated]])


def repeating_gated_spans(tiles: Table, gating: Sequence[tuple[float, int]], since: int, period: int) -> Table:
    """The same in a period from `since`, if these tiles come again in every period, and no others do.

    `gating` has what gating saves and the cycles to wake, of each core.
    """
    spans = [table(start=np.zeros(0, NUMBER), end=np.zeros(0, NUMBER), saved_pj=np.zeros(0))]
    for core, (pj_per_cycle, wake_cycles) in enumerate(gating):
        if not pj_per_cycle:
            continue
        own = tiles[tiles["core"] == core]
        phases = (own["start"] - since) % max(period, 1)
        order = np.argsort(phases, kind="stable")
        starts = (since + period * np.arange(-1, 2, dtype=NUMBER)[:, None] + phases[order]).ravel()
        cycles = np.tile((own["end"] - own["start"])[order], 3)
        # Frames that do not quite repeat may meet on a core. The later tile then waits.
        ends = cycles.cumsum() + np.maximum.accumulate(starts - (cycles.cumsum() - cycles))
        start = np.maximum(np.append(since, ends), since)
        end = np.minimum(np.append(ends - cycles - wake_cycles, since + period), since + period)
        spans.append(table(start=start, end=end, saved_pj=(end - start) * float(pj_per_cycle))[end > start])
    return np.concatenate(spans)


def static_pj(accelerator: Accelerator, tiling: Tiling, run: Run, since: int, until: int) -> float:
    awake_pj = accelerator.awake_pj_per_cycle * (until - since)
    if accelerator.idle_pj_per_cycle == accelerator.awake_pj_per_cycle:
        return awake_pj
    return awake_pj - float(gated_spans(accelerator, tiling, run, since, until)["saved_pj"].sum())


def mean_power_mw(
    energy_pj: float,
    interval_cycles: int,
    duty: float,
    idle_pj_per_cycle: float,
    wakes: Sequence[tuple[float, int]],
    clock_hz: float,
) -> float:
    """If an interval's work comes only for a share of the time. Between frames, the cores that can are gated.

    `wakes` has what gating saves, and the cycles of waking that `energy_pj` lacks, of each such core that has work.
    """
    period_cycles = max(interval_cycles, 1) / duty
    idle_cycles = period_cycles - interval_cycles
    waking_pj = sum(pj_per_cycle * min(cycles, idle_cycles) for pj_per_cycle, cycles in wakes)
    total_pj = energy_pj + idle_pj_per_cycle * idle_cycles + waking_pj
    return milliwatts(total_pj / period_cycles, clock_hz)


def milliwatts(pj_per_cycle: float, clock_hz: float) -> float:
    return pj_per_cycle * clock_hz * 1e-9


class PowerTrace(NamedTuple):
    """The energy spent by each of some cycles. Between them, the power is constant."""

    cycles: Table
    spent_pj: Table

    def mean_pj_per_cycle(self, edges: Table) -> Table:
        """Between each edge and the next."""
        return np.diff(np.interp(edges, *self)) / np.diff(edges)

    def peak_pj_per_cycle(self, window_cycles: float) -> float:
        """Of a trace that begins at 0 and repeats. The fullest window begins or ends where the power changes."""
        period, period_pj = self.cycles[-1], self.spent_pj[-1]

        def spent(cycles: Table) -> Table:
            return np.asarray(cycles // period * period_pj + np.interp(cycles % period, *self))

        starts = np.concatenate([self.cycles, self.cycles - window_cycles])
        return float((spent(starts + window_cycles) - spent(starts)).max() / window_cycles)


def trace_of(
    work: list[tuple[Table, Table, Table]], static_pj_per_cycle: float, gated: Table, since: int, period: int
) -> PowerTrace:
    """Of a period that begins at `since`. Work outside it falls into the periods beside it, which are alike.

    `work` has the starts, ends and energies of events. Each spends evenly over its time, and a cycle at the least.
    """
    static = [since], [since + period], [static_pj_per_cycle * period]
    spendings = (*work, static, (gated["start"], gated["end"], -gated["saved_pj"]))
    starts, ends, energies_pj = (np.concatenate(column) for column in zip(*spendings, strict=True))
    cycles = np.maximum(ends - starts, 1)
    rates, starts = energies_pj / cycles, (starts - since) % period
    laps, ends = np.divmod(starts + cycles, period)
    edges, steps = np.unique(np.concatenate([starts, ends, [0, period]]), return_inverse=True)
    powers = np.bincount(steps, np.concatenate([rates, -rates, [rates @ laps, 0]])).cumsum()[:-1]
    return PowerTrace(edges, np.append(0, (np.maximum(powers, 0) * np.diff(edges)).cumsum()))
