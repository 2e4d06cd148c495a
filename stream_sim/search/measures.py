"""A simulated plan's figures under the SCME's names. Most are worked out only if asked for."""

import math
from functools import cached_property

import numpy as np

from stream_sim.engine.cost.sparsity import speed_of
from stream_sim.engine.schedule.critical_path import blame
from stream_sim.engine.schedule.ledger import Ledger
from stream_sim.engine.schedule.scenario import simulate_scenario
from stream_sim.engine.schedule.simulator import Outcome, Simulator
from stream_sim.engine.schedule.steady import Steady, steady_state
from stream_sim.search.derived import DerivedFigures
from stream_sim.support.jit import NUMBER, Array


class Measures(DerivedFigures):
    """What a function among the objectives or limits is given. `rate_hz` is that of inferences, if the user has one."""

    def __init__(self, simulator: Simulator, outcome: Outcome, rate_hz: float | None = None) -> None:
        self._simulator, self._outcome, self._rate_hz = simulator, outcome, rate_hz
        self.workload, self.accelerator = simulator.workload, simulator.accelerator
        self.scenario = simulate_scenario(simulator, outcome) if self.workload.timings else None
        self.figures = self.scenario.figures if self.scenario else outcome.figures
        self.latency, self.energy, self.peak_memory_bits, _ = self.figures

    @cached_property
    def _offchip_bits(self) -> tuple[int, int]:
        if self.scenario:
            return self.scenario.ledger.offchip_bits(self.scenario.frames)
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
        if self.scenario:
            return dict(zip(self.workload.networks, self.scenario.worst_cycles.tolist(), strict=True))
        return self.window[0].network_ends() or {self.workload.name: self.latency}

    @cached_property
    def window(self) -> tuple[Ledger, range, int, int]:
        """The frames that the figures are of, and their first and last cycle."""
        return (
            self.scenario[:4] if self.scenario else (Ledger(self._simulator, self._outcome), range(1), 0, self.latency)
        )

    @property
    def _span_cycles(self) -> int:
        return max(self.window[3] - self.window[2], 1)

    @property
    def energy_breakdown(self) -> dict[str, float]:
        return self.window[0].energies_pj(*self.window[1:])

    @property
    def max_memory_usage(self) -> dict[str, int]:
        peaks = self.window[0].outcome.run.memories["peak_bits"][: self._simulator.on_chip_count].tolist()
        return dict(zip((memory.name for memory in self._simulator.memories), peaks, strict=False))

    @property
    def max_offchip_usage(self) -> dict[str, int]:
        return dict(zip((store.name for store in self.accelerator.offchip), self.window[0].offchip_peaks, strict=True))

    @cached_property
    def _core_work(self) -> tuple[list[float], list[float]]:
        return _work_per_core(*self.window[:2])

    @property
    def core_utilization(self) -> dict[int, float]:
        busy, _ = self._core_work
        return {core: busy[core] / self._span_cycles for core in range(len(self.accelerator.cores))}

    @property
    def pe_utilization(self) -> dict[int, float]:
        busy, operations = self._core_work
        return {  # a user's cost model may be faster than the array
            n: min(operations[n], core.pe_count * busy[n]) / (core.pe_count * self._span_cycles)
            for n, core in enumerate(self.accelerator.cores)
        }

    @property
    def link_utilization(self) -> dict[str, float]:
        links = zip(self.accelerator.links, self.window[0].resource_cycles(self.window[1]).tolist(), strict=False)
        return {link.name: cycles / self._span_cycles for link, cycles in links if cycles}

    @property
    def allocation(self) -> dict[str, list[int]]:
        layers = zip(self.workload.layers, self._outcome.tiled.job.plan.layers, strict=True)
        return {layer.name: list(choice.cores) for layer, choice in layers if choice.cores}

    @property
    def host_ops(self) -> list[str]:
        allocation = self.allocation
        return [layer.name for layer in self.workload.layers if layer.name not in allocation]

    @cached_property
    def steady(self) -> Steady:
        return self.scenario.steady if self.scenario else steady_state(self._simulator, self._outcome)

    @property
    def interval_cycles(self) -> int:
        return math.ceil(self.steady.interval_cycles)

    @property
    def power_mw(self) -> float:
        return self._power_mw(self._rate_hz or math.inf, self.steady.energy_pj, self.steady.wakes)

    @property
    def work(self) -> int:
        """Reads and writes of blocks, in all that has been simulated."""
        streamed = self.scenario or vars(self).get("steady")
        return len(self._outcome.tiling.accesses) + (streamed.work if streamed else 0)

    def stream_blame(self) -> Array | None:
        """By layer: its cycles on the critical path of the tightest frame, or of the steady state if that is known."""
        if self.scenario:
            ledger, frame = self.scenario.ledger, self.scenario.tightest
            path = ledger.path_of(frame, ledger.releases[frame])
        elif "steady" in vars(self):
            ledger, path = self.steady.ledger, self.steady.ledger.path_of(self.steady.frames[-1], self.steady.since)
        else:
            return None
        outcome = ledger.outcome
        return blame(outcome.tiling, outcome.residencies, outcome.run, len(self.workload.layers), path)


def _work_per_core(ledger: Ledger, frames: range) -> tuple[list[float], list[float]]:
    """The cycles of its tiles, and its operations in cycles of one PE."""
    simulator, outcome = ledger.simulator, ledger.outcome
    cores, parts, tiles, runs = (
        simulator.accelerator.cores,
        outcome.tiling.partitions,
        outcome.tiling.tiles,
        outcome.run.tiles,
    )
    own, operations = ledger.are_of(np.arange(len(tiles)), frames), [0.0] * len(cores)
    shapes = [shape for layer in outcome.tiled.job.layers for shape in layer.shapes]
    of_tiles = np.array([math.prod(shape.extents) for shape in shapes], NUMBER)[tiles["shape_index"]]
    points = np.bincount(tiles["partition"], of_tiles * own, len(parts)).tolist()
    for core, index, count in zip(parts["core"].tolist(), parts["layer"].tolist(), points, strict=True):
        if core < len(cores):  # the host comes after them
            operation = simulator.costs.operations[index]
            operations[core] += count * operation.ops_on(cores[core]) / speed_of(operation, cores[core])
    return np.bincount(tiles["core"], (runs["end"] - runs["start"]) * own, len(cores)).tolist(), operations
