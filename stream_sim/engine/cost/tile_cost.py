"""What a tile costs under a loop nest."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from stream_sim.engine.cost.issue import finishing_pj, issue_of
from stream_sim.engine.cost.mapper import Solution
from stream_sim.engine.cost.operation import CARRIED, Operation, TileShape
from stream_sim.engine.cost.sparsity import step_share
from stream_sim.engine.cost.usage import Usage
from stream_sim.model.hardware.accelerator import CoreType, Flow
from stream_sim.model.loops import ROLES, Role


class TileCost(NamedTuple):
    cycles: int
    ideal_cycles: int  # of its spatial unrolling
    op_energy_pj: float
    memory_energy_pj: float
    scratch_bits: int  # of partial sums in the outermost memory
    solution: Solution | None  # None on the host, and from a cost model that does not wrap ours
    port_cycles: dict[tuple[str, int], int]  # by memory and port
    weight_layout: int = 0  # equal if tiles hold their weights alike in inner memories; 0 if those do not stay
    with_weights_kept: "TileCost | None" = None

    @property
    def energy_pj(self) -> float:
        return self.op_energy_pj + self.memory_energy_pj

    def at_clock(self, ratio: float) -> "TileCost":
        """In the chip's cycles, from the core's."""

        def converted(cycles: int) -> int:
            return math.ceil(round(cycles / ratio, 6))

        return self._replace(
            cycles=converted(self.cycles),
            ideal_cycles=converted(self.ideal_cycles),
            port_cycles={port: converted(cycles) for port, cycles in self.port_cycles.items()},
            with_weights_kept=self.with_weights_kept and self.with_weights_kept.at_clock(ratio),
        )


class Mapped(NamedTuple):
    solution: Solution
    first: Usage
    kept: Usage | None  # with its weights in place
    weight_layout: int


def cost_of(operation: Operation, core: CoreType, shape: TileShape, nest: Mapped, keeps_weights: bool) -> TileCost:
    best = nest.solution
    array_pj = math.prod(shape.extents) * operation.ops_on(core) * core.op_energy_pj * operation.active_share
    op_pj = array_pj + finishing_pj(operation, core, shape)
    share = step_share(operation, core, shape.extents, best.groups, best.factors)

    def with_usage(usage: Usage) -> TileCost:
        issue = issue_of(operation, core, shape, best.groups, best.factors, loads_weights=usage is nest.first)
        memory_pj, ports = max(usage.energy_pj - array_pj, 0.0), usage.port_cycles.copy()
        if skipped := int(issue.steps * (1 - share)):  # the outermost memories still give all their values
            tops = {core.outermost(role).name for role in ROLES}
            ports = {port: cycles if port[0] in tops else math.ceil(share * cycles) for port, cycles in ports.items()}
            issue = issue._replace(steps=issue.steps - skipped)
        for role, flow, bits in _beside_the_array(operation, core, shape):
            memory = core.outermost(role)
            memory_pj += bits * memory.pj_per_bit(role, flow)
            if port := memory.port(role, flow):
                key = memory.name, memory.ports.index(port)
                ports[key] = ports.get(key, 0) + math.ceil(bits / port.bits_per_cycle / core.instances(memory))
        cycles = max([issue.cycles_beside(usage.cycles - skipped, core), *ports.values()])
        return TileCost(cycles, issue.steps + issue.finishing, op_pj, memory_pj, best.scratch_bits, best, ports)

    if not (nest.kept and keeps_weights):
        return with_usage(nest.first)
    return with_usage(nest.first)._replace(weight_layout=nest.weight_layout, with_weights_kept=with_usage(nest.kept))


def _beside_the_array(operation: Operation, core: CoreType, shape: TileShape) -> Iterator[tuple[Role, Flow, int]]:
    """What a tile takes straight from its outermost memories, or puts there, in bits."""
    for parameter in operation.parameters:
        yield parameter.role, "to_array", parameter.bits_in(shape.extents)
    if operation.is_online:
        rows = math.prod(size for loop, size in enumerate(shape.extents) if loop not in operation.row_loops)
        yield "outputs", "to_array", CARRIED * rows * core.accumulator_bits * (not shape.begins)
        yield "outputs", "from_array", CARRIED * rows * core.accumulator_bits * (not shape.ends)
