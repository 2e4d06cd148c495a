"""The figures that follow from others, alike for a plan in the search and for its SCME."""

from collections.abc import Sequence
from typing import Protocol

from stream_sim.engine.schedule.power import mean_power_mw
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.workload.network import Workload
from stream_sim.model.workload.timing import inferences_per_second


class _Result(Protocol):
    @property
    def workload(self) -> Workload: ...
    @property
    def accelerator(self) -> Accelerator: ...
    @property
    def latency(self) -> int: ...
    @property
    def energy(self) -> float: ...
    @property
    def interval_cycles(self) -> int: ...
    @property
    def throughput(self) -> float: ...


class DerivedFigures:
    @property
    def batch(self: _Result) -> int:
        return self.workload.batch

    @property
    def edp(self: _Result) -> float:
        return self.latency * self.energy

    @property
    def throughput(self: _Result) -> float:
        """Inferences a second, sustained: of each network, or in a scenario of all together."""
        workload = self.workload
        return inferences_per_second(workload.timings, workload.batch, self.interval_cycles, self.accelerator.clock_hz)

    @property
    def tokens_per_second(self: _Result) -> float | None:
        """None, unless the workload has a decoder."""
        return self.workload.tokens * self.throughput if self.workload.tokens else None

    def _power_mw(self: _Result, rate_hz: float, energy_pj: float, wakes: Sequence[tuple[float, int]]) -> float:
        """At a rate of inferences, from the energy and the wakes of one interval."""
        duty, chip = min(rate_hz / self.throughput, 1) if self.interval_cycles else 1, self.accelerator
        return mean_power_mw(energy_pj, self.interval_cycles, duty, chip.idle_pj_per_cycle, wakes, chip.clock_hz)
