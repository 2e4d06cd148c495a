"""What was run on the chip, simulated with no more work than its figures need."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from stream_sim.engine.schedule.ledger import Ledger
from stream_sim.engine.schedule.machine import Machine, machine_of
from stream_sim.engine.schedule.recording import record
from stream_sim.engine.schedule.simulator import Simulator
from stream_sim.engine.schedule.traffic import Transfer, ends_of
from stream_sim.engine.tiling.plan import Plan
from stream_sim.evaluation.accounting.events import Events
from stream_sim.evaluation.accounting.layers import layer_accounts
from stream_sim.formats.hardware.paths import Change
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.hardware.memories import memories_of
from stream_sim.pipeline import steps
from stream_sim.pipeline.limits import objectives_of
from stream_sim.pipeline.options import Options
from stream_sim.search.measures import Measures
from stream_sim.search.seeds import first_job
from stream_sim.search.space import Space
from stream_sim.support.errors import InputError


class Target:
    """A variant of the chip, with what experiments on it share."""

    def __init__(self, accelerator: Accelerator) -> None:
        self.accelerator = accelerator

    @cached_property
    def machine(self) -> Machine:
        return machine_of(self.accelerator, memories_of(self.accelerator))


class Modelled(NamedTuple):
    plan: Plan | None
    cycles: int
    energy_pj: float = 0.0
    layer_cycles: Sequence[int] = ()


class Inference(NamedTuple):
    where: str
    changes: tuple[Change, ...]  # to the hardware, for this one alone
    options: Options  # with the workload and the mapping read
    by_layer: bool

    def simulate(self, target: Target, plan: Plan | None) -> Modelled:
        """With no plan, it takes that of `evaluate`."""
        accelerator = target.accelerator
        constraints = steps.apply_mapping(self.options, accelerator, self.options.workload)
        if plan is None:
            space = Space(constraints, objectives_of(self.options, accelerator.clock_hz).mapper_goals)
            simulator, first = space.simulator, first_job(space)
            job, outcome = first.job, first.outcome
            if outcome.figures.excess_bits:
                raise InputError(f"{constraints.workload.name} does not fit off-chip memory. Give that a larger size.")
        else:
            simulator = Simulator(constraints.workload, accelerator)
            job = simulator.cost(plan)
        if plan is not None or self.by_layer:
            outcome = simulator.simulate(job, keep_ranges=self.by_layer)
        whole = Modelled(job.plan, *Measures(simulator, outcome).figures[:2])
        if not self.by_layer:
            return whole
        accounts = layer_accounts(Events(record(Ledger(simulator, outcome))), accelerator)
        return whole._replace(layer_cycles=accounts["overlapped_cycles"].tolist())


class Traffic(NamedTuple):
    where: str
    changes: tuple[Change, ...]
    transfers: tuple[Transfer, ...]

    def simulate(self, target: Target, plan: Plan | None) -> Modelled:
        return Modelled(None, max(ends_of(target.machine, self.transfers)))


Experiment = Inference | Traffic
