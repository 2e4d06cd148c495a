"""The result: a plan with its schedule and figures."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from stream_sim.engine.bounds.model import Bound
from stream_sim.engine.schedule.timeline import Schedule
from stream_sim.evaluation.latencies import latencies_of
from stream_sim.evaluation.notebook import notebook_html
from stream_sim.evaluation.sustained import Response, SteadyState
from stream_sim.evaluation.wording import busiest_table, energy_table, format_latency
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.rules import Mapping
from stream_sim.model.workload.network import Workload
from stream_sim.search.derived import DerivedFigures
from stream_sim.search.statistics import OperatorStatistics
from stream_sim.support.assumptions import Topic
from stream_sim.support.tables import named_values
from stream_sim.support.units import format_bits, format_energy, format_power

_MOST_SHOWN = 60


class Allocation(dict[str, list[int]]):
    """The cores of each layer. It prints in a few lines, however many layers there are."""

    def __repr__(self) -> str:
        entries = [f"{name!r}: {cores}" for name, cores in islice(self.items(), _MOST_SHOWN)]
        entries += [f"... {len(self) - _MOST_SHOWN} more"] * (len(self) > _MOST_SHOWN)
        return "{" + ",\n  ".join(", ".join(entries[start : start + 3]) for start in range(0, len(entries), 3)) + "}"


class Baseline(NamedTuple):
    latency_cycles: int
    energy_pj: float
    peak_memory_bits: int


@dataclass(frozen=True, repr=False)
class SearchRecord:
    """How a front was found."""

    objectives: tuple[str, ...]
    limits: tuple[tuple[str, float], ...]  # the least throughput, or the most of another figure
    seed: int
    evaluations: int
    ending: str  # what stopped the search
    history: tuple[tuple[float, ...], ...]  # at each gain: the evaluations so far, and the best of each objective
    baseline: Baseline | None  # the figures of the user's own mapping
    constraints: Mapping  # all that the mapping and the options held it to
    statistics: tuple[OperatorStatistics, ...] = ()

    def __repr__(self) -> str:
        return f"<Search: {self.evaluations:,} evaluations, seed {self.seed}, ended by {self.ending}>"


@dataclass(frozen=True, eq=False, repr=False)
class StreamCostModelEvaluation(DerivedFigures):
    """Time is in cycles, energy in pJ and size in bits.

    Of a scenario, `latency` is that of the longest frame, and the other figures and the schedule are of a hyperperiod.
    """

    workload: Workload
    accelerator: Accelerator
    latency: int
    energy: float
    energy_breakdown: dict[str, float]
    max_memory_usage: dict[str, int]  # the peak of each on-chip memory
    max_offchip_usage: dict[str, int]
    core_utilization: dict[int, float]  # the share of the latency in which a core runs a tile
    pe_utilization: dict[int, float]  # its operations, over its PEs times the latency
    link_utilization: dict[str, float]  # the share of the latency that a used link needs for its bits
    offchip_read_bits: int
    offchip_write_bits: int
    allocation: Allocation
    host_ops: list[str]  # layers that no core runs
    assumptions: list[str]
    mapping: Mapping  # pins the whole plan, so `evaluate` gives this result again
    schedule: Schedule
    lower_bound: Bound  # of every plan that the user's mapping allows
    lower_bound_unmapped: Bound
    search: SearchRecord
    version: str  # of the stream-sim that made it
    settle: Callable[[], SteadyState]  # it simulates several frames, so only if they are asked about, and then once
    responses: tuple[Response, ...] = ()  # of a scenario's networks
    full_schedule: Schedule | None = None  # all the hyperperiods of a scenario
    function_values: dict[str, float] = field(default_factory=dict)  # of the user's objectives and limits, by name
    assumption_topics: dict[str, Topic] = field(default_factory=dict)  # of the assumptions that have one

    @property
    def steady_state(self) -> SteadyState:
        return self.settle()

    @property
    def interval_cycles(self) -> int:
        """The time between results when inputs keep coming."""
        return self.steady_state.interval_cycles

    @property
    def power_mw(self) -> float:
        """The mean: at a scenario's rates, at the least throughput that was asked for, or else flat out."""
        return self.power_mw_at(dict(self.search.limits).get("throughput", math.inf))

    def power_mw_at(self, inferences_per_second: float) -> float:
        """The mean, with the time between frames. Past the `throughput`, it is that when flat out."""
        return self._power_mw(inferences_per_second, self.steady_state.energy_pj, self.steady_state.wakes)

    @property
    def meets_deadlines(self) -> bool:
        return all(response.is_met for response in self.responses)

    @property
    def latency_gap(self) -> float:
        """The latency over its lower bound."""
        return _ratio(self.latency, self.lower_bound.latency_cycles)

    @property
    def energy_gap(self) -> float:
        return _ratio(self.energy, self.lower_bound.energy_pj)

    @property
    def executed_macs(self) -> int:
        """The workload's `total_macs`, less those that attention masks let it skip."""
        return sum(self.schedule.executed_macs)

    @property
    def latencies(self) -> dict[str, int]:
        """By network: the end of its last event, or in a scenario its worst latency."""
        if self.responses:
            return {response.network: response.worst_cycles for response in self.responses}
        networks = self.workload.networks
        return latencies_of(self.schedule, networks) if networks else {self.workload.name: self.latency}

    @property
    def peak_memory_bits(self) -> int:
        """The sum of the on-chip memories' peaks."""
        return sum(self.max_memory_usage.values())

    @property
    def is_complete(self) -> bool:
        """Whether all its work is priced."""
        return not self.host_ops or self.accelerator.host is not None

    def __repr__(self) -> str:
        return (
            f"<SCME {self.workload.name} on {self.accelerator.name}: {self.latency:,} cycles, "
            f"{self.energy:.4g} pJ{'' if self.is_complete else ', incomplete'}>"
        )

    def _repr_html_(self) -> str:
        figures = [
            ("Latency", format_latency(self.latency, self.accelerator.clock_hz)),
            ("Latency over its bound", f"{self.latency_gap:.2f} ×"),
            ("Inferences a second", f"{self.throughput:,.2f}"),
            ("Mean power", format_power(self.power_mw)),
            ("Energy", format_energy(self.energy)),
            ("Energy over its bound", f"{self.energy_gap:.2f} ×"),
            ("Peak memory", format_bits(self.peak_memory_bits)),
            ("Off-chip reads", format_bits(self.offchip_read_bits)),
            ("Off-chip writes", format_bits(self.offchip_write_bits)),
        ]
        cores = [(f"Core {n} ({self.accelerator.cores[n].name})", share) for n, share in self.core_utilization.items()]
        busy = zip(self.schedule.resources, self.schedule.busy_cycles.tolist(), strict=True)
        resources = [(resource["name"], cycles / self.schedule.span_cycles) for resource, cycles in busy if cycles]
        return notebook_html(
            [f"{self.workload.name} on {self.accelerator.name}"],
            self.is_complete,
            self.assumptions,
            named_values("Key figures", "Figure", figures),
            busiest_table([*cores, *resources]),
            energy_table({key: pj for key, pj in self.energy_breakdown.items() if pj}, self.energy),
        )


def _ratio(figure: float, bound: float) -> float:
    return figure / bound if bound else math.inf if figure else 1.0
