"""What a plan does when inputs keep coming, as plain data."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from stream_sim.engine.bounds.model import Limit, offchip_text, whole_cycles
from stream_sim.engine.schedule.machine import resources_of
from stream_sim.engine.schedule.power import milliwatts
from stream_sim.engine.schedule.scenario import ScenarioRun
from stream_sim.engine.schedule.steady import Overlap, Steady
from stream_sim.evaluation.accounting.offchip import channels_of
from stream_sim.model.hardware.accelerator import Accelerator, Link
from stream_sim.model.hardware.core_names import name_cores

PEAK_WINDOWS_S = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2)
_AS_BUSY = 0.98


@dataclass(frozen=True)
class SteadyState:
    """Of one interval: the time between results, or a scenario's hyperperiod."""

    interval_cycles: int
    energy_pj: float
    overlap: Overlap = "cold"
    in_flight: int = 1  # frames
    bottleneck: str = ""  # the busiest core or resource. These have defaults only where no stream is simulated
    bottleneck_share: float = 0.0
    bound: Limit | None = None
    channel_bits: tuple[int, ...] = ()  # by off-chip channel
    peak_memory_bits: int = 0
    peak_power_mw: tuple[tuple[float, float], ...] = ()  # by window, in seconds
    wakes: tuple[tuple[float, int], ...] = ()  # as `mean_power_mw` takes them

    @property
    def bound_cycles(self) -> int:
        return whole_cycles(self.bound.cycles) if self.bound else 0


class Response(NamedTuple):
    """Of a scenario's network: the time from the release of a frame to its end."""

    network: str
    rate_hz: float
    deadline_cycles: int
    worst_cycles: int
    mean_cycles: float
    bound: Limit  # on the latency
    growth_cycles: float  # of the latency in each hyperperiod, if a backlog builds up
    worst_offsets: tuple[int, ...]  # of all networks, if rates drift and its worst phase is not the schedule's

    @property
    def slack_cycles(self) -> int:
        return self.deadline_cycles - self.worst_cycles

    @property
    def is_met(self) -> bool:
        return self.slack_cycles >= 0 and not self.growth_cycles


def responses_of(scenario: ScenarioRun, bounds: list[Limit]) -> tuple[Response, ...]:
    workload = scenario.ledger.simulator.workload
    rates = [timing.rate_hz for timing in workload.timings]
    times = (each.tolist() for each in (scenario.deadline_cycles, scenario.worst_cycles, scenario.mean_cycles))
    return tuple(
        map(Response, workload.networks, rates, *times, bounds, scenario.growth.tolist(), scenario.worst_offsets)
    )


def steady_state_of(steady: Steady, bound: Limit) -> SteadyState:
    ledger, accelerator = steady.ledger, steady.ledger.simulator.accelerator
    loads, interval_cycles, cores = steady.loads, math.ceil(steady.interval_cycles), len(accelerator.cores)
    resources = resources_of(accelerator, ledger.simulator.memories)
    if (busiest := int(loads.argmax())) < cores:
        bottleneck = name_cores([core for core in range(cores) if loads[core] >= _AS_BUSY * loads[busiest]])
    elif (number := busiest - cores - 1) < 0:
        bottleneck = "the host"
    elif number < len(accelerator.links):
        bottleneck = _link_text(accelerator.links[number], accelerator)
    else:
        bottleneck = f"the resource {resources[number].name}"
    bits = ledger.port_bits(steady.frames)
    trace = ledger.power(steady.frames, steady.since, max(interval_cycles * steady.intervals, 1))
    peaks = (trace.peak_pj_per_cycle(seconds * accelerator.clock_hz) for seconds in PEAK_WINDOWS_S)
    return SteadyState(
        interval_cycles=interval_cycles,
        energy_pj=steady.energy_pj,
        overlap=steady.overlap,
        in_flight=steady.in_flight,
        bottleneck=bottleneck,
        bottleneck_share=float(loads[busiest]) / max(interval_cycles, 1),
        bound=bound,
        channel_bits=tuple(round(bits[list(x.links)].sum() / steady.intervals) for x in channels_of(accelerator)),
        peak_memory_bits=ledger.outcome.figures.peak_memory_bits,
        peak_power_mw=tuple(
            zip(PEAK_WINDOWS_S, (milliwatts(peak, accelerator.clock_hz) for peak in peaks), strict=True)
        ),
        wakes=steady.wakes,
    )


def _link_text(link: Link, accelerator: Accelerator) -> str:
    """A port is named after its memory."""
    if link.memory is None:
        return link.name if link.kind == "bus" else f"the link {link.name}"
    alike = [other for other in accelerator.links if (other.memory, other.direction) == (link.memory, link.direction)]
    direction, number = f" {link.direction}" * (link.direction != "both"), f" {alike.index(link)}" * (len(alike) > 1)
    return f"the {offchip_text(link.memory)}{direction} port{number}"
