"""A simulated plan's figures under the SCME's names. Those of its steady state are worked out only if asked for."""

import math
from functools import cached_property

from stream_sim.engine.schedule.critical_path import blame
from stream_sim.engine.schedule.ledger import Ledger
from stream_sim.engine.schedule.power import mean_power_mw
from stream_sim.engine.schedule.scenario import play_scenario
from stream_sim.engine.schedule.simulator import Outcome, Simulator
from stream_sim.engine.schedule.steady import Steady, steady_state
from stream_sim.model.workload.timing import inferences_per_second
from stream_sim.support.jit import Array


class Measures:
    """`rate_hz` is that of inferences, if the user has given one."""

    def __init__(self, simulator: Simulator, outcome: Outcome, rate_hz: float | None = None) -> None:
        self._simulator, self._outcome, self._rate_hz = simulator, outcome, rate_hz
        self.workload, self.accelerator, self.batch = (
            simulator.workload,
            simulator.accelerator,
            simulator.workload.batch,
        )
        self.played = play_scenario(simulator, outcome) if self.workload.timings else None
        self.figures = self.played.figures if self.played else outcome.figures
        self.latency, self.energy, self.peak_memory_bits, _ = self.figures

    @property
    def edp(self) -> float:
        return self.latency * self.energy

    @cached_property
    def _offchip_bits(self) -> tuple[int, int]:
        if self.played:
            return self.played.ledger.offchip_bits(self.played.frames)
        memories = self._outcome.run.memories[self._simulator.is_outside]
        return int(memories["read_bits"].sum()), int(memories["written_bits"].sum())

    @property
    def offchip_read_bits(self) -> int:
        return self._offchip_bits[0]

    @property
    def offchip_write_bits(self) -> int:
        return self._offchip_bits[1]

    @property
    def latencies(self) -> dict[str, int]:
        if self.played:
            return dict(zip(self.workload.networks, self.played.worst_cycles.tolist(), strict=True))
        return Ledger(self._simulator, self._outcome).network_ends() or {self.workload.name: self.latency}

    @cached_property
    def steady(self) -> Steady:
        return self.played.steady if self.played else steady_state(self._simulator, self._outcome)

    @property
    def interval_cycles(self) -> int:
        return math.ceil(self.steady.interval_cycles)

    @property
    def throughput(self) -> float:
        return inferences_per_second(self.workload.timings, self.batch, self.interval_cycles, self.accelerator.clock_hz)

    @property
    def power_mw(self) -> float:
        duty = min((self._rate_hz or math.inf) / self.throughput, 1) if self.interval_cycles else 1
        idling = self.accelerator.idle_pj_per_cycle, self.steady.wakes, self.accelerator.clock_hz
        return mean_power_mw(self.steady.energy_pj, self.interval_cycles, duty, *idling)

    @property
    def work(self) -> int:
        """Reads and writes of blocks, in all that has been simulated."""
        streamed = self.played or vars(self).get("steady")
        return len(self._outcome.tiling.accesses) + (streamed.work if streamed else 0)

    def stream_blame(self) -> Array | None:
        """By layer: its cycles on the critical path of the tightest frame, or of the steady state if that is known."""
        if self.played:
            ledger, frame = self.played.ledger, self.played.tightest
            path = ledger.path_of(frame, ledger.releases[frame])
        elif "steady" in vars(self):
            ledger, path = self.steady.ledger, self.steady.ledger.path_of(self.steady.frames[-1], self.steady.since)
        else:
            return None
        outcome = ledger.outcome
        return blame(outcome.tiling, outcome.residencies, outcome.run, len(self.workload.layers), path)
