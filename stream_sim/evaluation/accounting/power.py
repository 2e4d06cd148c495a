"""A schedule's power against time."""

import numpy as np

from stream_sim.engine.schedule.power import PowerTrace, milliwatts, repeating_gated_spans, trace_of
from stream_sim.engine.schedule.timeline import Schedule, Table


def power_trace(schedule: Schedule) -> PowerTrace:
    work = [(rows["start"], rows["end"], rows["energy_pj"]) for rows in (schedule.tiles, schedule.transfers)]
    header, gated = schedule.header, schedule.gated
    if "period_cycles" in header:  # a hyperperiod
        gating = [(core.get("gating_pj_per_cycle", 0), core.get("wake_cycles", 0)) for core in header["cores"]]
        gated = repeating_gated_spans(schedule.tiles, gating, 0, schedule.period_cycles)
    return trace_of(work, header["static_pj_per_cycle"], gated, 0, max(schedule.period_cycles, 1))


def power_steps(trace: PowerTrace, start: float, end: float, most: int, clock_hz: float) -> tuple[Table, Table]:
    """Edges in cycles, and the mean mW between them. If the power changes more often, there are `most` equal steps."""
    end = min(end, trace.cycles[-1])
    changes = trace.cycles[(trace.cycles > start) & (trace.cycles < end)]
    edges = np.concatenate([[start], changes, [end]]) if len(changes) < most else np.linspace(start, end, most + 1)
    edges = edges if start < end else edges[:1]
    return edges, trace.mean_pj_per_cycle(edges) * milliwatts(1, clock_hz)
