"""Simulates a plan with every event recorded."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

from stream_sim.engine.bounds import Bound, Limit
from stream_sim.engine.bounds.sustained import interval_limit, load_limit, network_limits
from stream_sim.engine.schedule.recording import record
from stream_sim.engine.schedule.simulator import CostedPlan, Simulator
from stream_sim.engine.schedule.steady import cold_start, steady_state, streamed
from stream_sim.engine.schedule.timeline import Schedule
from stream_sim.engine.tiling.backing_stores import overflow_error
from stream_sim.engine.tiling.plan import Plan, pinned_plan
from stream_sim.evaluation.scme import Allocation, SearchRecord, StreamCostModelEvaluation
from stream_sim.evaluation.sustained import SteadyState, responses_of, steady_state_of
from stream_sim.model.cost_models import is_available
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.loops import OX
from stream_sim.model.mapping.constraints import Constraints, resolve
from stream_sim.model.mapping.sparsity import SPARSITY_KEYS
from stream_sim.model.rules import Mapping, Rule
from stream_sim.model.workload.network import Workload
from stream_sim.search.measures import Measures
from stream_sim.search.objectives import Objectives
from stream_sim.support.assumptions import topics_of
from stream_sim.support.version import __version__

_MOST_CHECKED = 50_000  # reads and writes of blocks. The checker takes some 2 s for them


class _Settler:
    """Results hold this, so it has a simulator of its own, which maps no tile: mappers take tens of MB."""

    def __init__(self, workload: Workload, accelerator: Accelerator, constraints: Constraints) -> None:
        self._workload, self._accelerator, self._constraints = workload, accelerator, constraints

    @cached_property
    def limit(self) -> Limit:
        return (load_limit if self._workload.timings else interval_limit)(self._constraints)

    @cached_property
    def _simulator(self) -> Simulator:
        return Simulator(self._workload, self._accelerator)

    def __call__(self, job: CostedPlan) -> SteadyState:
        return steady_state_of(steady_state(self._simulator, self._simulator.simulate(job)), self.limit)


class Evaluator:
    """Makes the SCMEs of a front."""

    def __init__(
        self,
        simulator: Simulator,
        constraints: Constraints,
        assumptions: Sequence[str],
        bounds: tuple[Bound, Bound],
        search: SearchRecord,
        objectives: Objectives,
    ) -> None:
        self._simulator, self._constraints, self._objectives = simulator, constraints, objectives
        self._assumptions, self._bounds, self._search = assumptions, bounds, search
        self._settler = _Settler(simulator.workload, simulator.accelerator, constraints)

    @cached_property
    def _network_limits(self) -> list[Limit]:
        return [limits[0] for limits in network_limits(self._constraints)]

    def __call__(self, plan: Plan) -> StreamCostModelEvaluation:
        simulator, workload, accelerator = self._simulator, self._simulator.workload, self._simulator.accelerator
        outcome = simulator.simulate(simulator.cost(plan), keep_ranges=True)
        measures = Measures(simulator, outcome, self._objectives.rate_hz)
        settle: Callable[[], SteadyState] = partial(self._settler, outcome.tiled.job)
        ledger, frames, since, until = measures.window
        if scenario := measures.scenario:
            settle = partial(replace, steady_state_of(scenario.steady, self._settler.limit))
        offchip_peaks = measures.max_offchip_usage
        for store in accelerator.offchip:
            if offchip_peaks[store.name] > (store.size_bits or math.inf):
                what = "all that lies there at once, in the plan found that needs least"
                raise overflow_error(workload, accelerator, store, offchip_peaks[store.name], what)
        whole = record(ledger)
        schedule = whole.part(frames, since, until) if scenario else whole
        return StreamCostModelEvaluation(
            workload=workload,
            accelerator=accelerator,
            latency=measures.latency,
            energy=measures.energy,
            energy_breakdown=measures.energy_breakdown,
            max_memory_usage=measures.max_memory_usage,
            max_offchip_usage=offchip_peaks,
            core_utilization=measures.core_utilization,
            pe_utilization=measures.pe_utilization,
            link_utilization=measures.link_utilization,
            offchip_read_bits=measures.offchip_read_bits,
            offchip_write_bits=measures.offchip_write_bits,
            allocation=Allocation(measures.allocation),
            host_ops=measures.host_ops,
            assumptions=list(map(str, self._assumptions)),
            assumption_topics=topics_of(self._assumptions),
            mapping=_pinned(workload, plan, self._constraints.rules),
            schedule=schedule,
            lower_bound=self._bounds[0],
            lower_bound_unmapped=self._bounds[1],
            search=self._search,
            version=__version__,
            settle=cache(settle),  # a cached property would hold one lock for all results
            responses=responses_of(scenario, self._network_limits) if scenario else (),
            full_schedule=whole if scenario else None,
            function_values={name: self._objectives.figure(name, measures) for name, _ in self._objectives.functions},
        )


def plan_of(scme: StreamCostModelEvaluation) -> Plan:
    pinned = scme.mapping
    rules = tuple(replace(rule, weight_bits=None, activation_bits=None) for rule in pinned.rules)
    constraints = resolve(replace(pinned, rules=rules), scme.workload, scme.accelerator)
    layers = map(pinned_plan, constraints.rules, (layer.dims for layer in scme.workload.layers))
    prefetch = None if constraints.prefetch == "unlimited" else constraints.prefetch
    return Plan(tuple(layers), constraints.stacks or (), prefetch, constraints.priority or ())


def stream_of(scme: StreamCostModelEvaluation) -> Schedule | None:
    """The frames that its interval was measured on, simulated again. None if they do not overlap or keep anything,
    or if another release made it, whose machine may differ; or if its cost model is not at hand.

    A long stream is cut to one round of the frames in flight. That shows their room, but not the interval.
    """
    if not all(map(is_available, filter(None, {core.cost_model for core in scme.accelerator.cores}))):
        return None
    if scme.full_schedule or scme.steady_state.overlap == "cold" or scme.version != __version__:
        return None
    simulator = Simulator(scme.workload, scme.accelerator)
    first = simulator.simulate(simulator.cost(plan_of(scme)), keep_ranges=True)
    steady = steady_state(simulator, first)
    if len(steady.frames) > steady.in_flight and len(steady.ledger.outcome.tiling.accesses) > _MOST_CHECKED:
        return record(streamed(cold_start(simulator, first), steady.in_flight, 1, steady.step_cycles).ledger)
    claim = {"frames": [steady.frames.start, steady.frames.stop], "interval_cycles": scme.interval_cycles}
    return record(steady.ledger, {"steady": claim})


def _pinned(workload: Workload, plan: Plan, given: Sequence[Rule]) -> Mapping:
    rules = tuple(
        Rule(
            match=layer.name,
            cores=choice.cores,
            split=choice.split,
            shares=choice.shares or None,
            tile=tuple((loop, size) for loop, size in enumerate(choice.tile) if size < layer.dims[loop]),
            stationary=None if choice.order else choice.stationary,
            scan=choice.scan if choice.tile[OX] < layer.dims[OX] and not choice.order else None,
            order=choice.order or None,
            first_stripe=choice.first_stripe if choice.tile[OX] < layer.dims[OX] else None,
            minimize=choice.minimize,
            dataflow="best" if choice.dataflow is None else choice.dataflow,
            preload=choice.preload,
            input_bits=rule.input_bits,
            weight_bits=rule.weight_bits,
            activation_bits=rule.activation_bits,
            **{key: getattr(rule, key) for key in SPARSITY_KEYS},
        )
        for layer, choice, rule in zip(workload.layers, plan.layers, given, strict=True)
        if choice.cores
    )
    is_reordered = plan.stacks != tuple(sorted(plan.stacks))
    listed = (stack for stack in plan.stacks if len(stack) > 1 or is_reordered)
    stacks = tuple(tuple(workload.layers[index].name for index in stack) for stack in listed)
    priority = tuple(workload.networks[n] for n in plan.priority) if workload.timings else None
    return Mapping(stacks or "none", rules, "unlimited" if plan.prefetch is None else plan.prefetch, priority=priority)
