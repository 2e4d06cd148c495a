"""Joins the limits into a bound."""

import math
from dataclasses import replace

from stream_sim.engine.bounds.chain import chain_limit
from stream_sim.engine.bounds.host import host_costs
from stream_sim.engine.bounds.journeys import journeys_of
from stream_sim.engine.bounds.late_weights import late_weight_limits
from stream_sim.engine.bounds.model import Bound, Limit, whole_cycles
from stream_sim.engine.bounds.phases import phase_limits
from stream_sim.engine.bounds.ports import Ports
from stream_sim.engine.bounds.reloads import reloaded_bits
from stream_sim.engine.bounds.sustained import scenario_bound
from stream_sim.engine.bounds.traffic import Traffic
from stream_sim.engine.bounds.transfers import transfer_energy
from stream_sim.engine.bounds.work import ComputeWork
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.hardware.memories import memories_of
from stream_sim.model.mapping.constraints import Constraints, able_cores
from stream_sim.model.rules import Rule


def lower_bound(constraints: Constraints) -> Bound:
    """Holds for every plan that the constraints allow."""
    if constraints.workload.timings:
        return scenario_bound(constraints)
    accelerator, workload, layers = constraints.accelerator, constraints.workload, constraints.workload.layers
    memories = memories_of(accelerator)
    journeys, work = journeys_of(constraints, memories), ComputeWork(constraints)
    traffic = Traffic(accelerator, memories, journeys, Ports(accelerator, memories, work))
    on_host = [layer for n, layer in enumerate(layers) if n not in work.costs]
    host_cycles, host_energies = host_costs(on_host, accelerator, memories, journeys)
    all_work = work.limit_of({index: layer.dims for index, layer in enumerate(layers)})
    phases = (
        limit for of in (phase_limits, late_weight_limits) for limit in of(workload, work, traffic, all_work.cycles)
    )
    reloads = reloaded_bits(constraints, memories)
    limits = [
        all_work,
        *work.partition_limits(),
        *traffic.limits(),
        Limit("host", "the host", host_cycles),
        *traffic.reload_limits(reloads),
        *sorted(phases, key=lambda limit: -limit.cycles)[:1],
        chain_limit(constraints),
    ]
    limits.sort(key=lambda limit: -whole_cycles(limit.cycles))
    setter = limits[0]
    if work.costs and not on_host and accelerator.software.launch_cycles:
        limits.insert(0, _with_launches(setter, all_work, len(layers), accelerator))
        setter = limits[0] if limits[0].cycles > 2 * setter.cycles else setter
    latency_cycles = whole_cycles(limits[0].cycles)
    moving = transfer_energy(accelerator, memories, journeys, reloads)
    energies = {
        "operations": math.fsum(cost.op_energy_pj for cost in work.costs.values()),
        "core_accesses": math.fsum(cost.access_energy_pj for cost in work.costs.values()),
        **{term: pj + host_energies[term] for term, pj in moving.items()},
        "host": float(host_energies["host"]),
        "static": accelerator.idle_pj_per_cycle * latency_cycles,
    }
    terms = tuple(limit for limit in limits if limit.cycles)
    return Bound(latency_cycles, math.fsum(energies.values()), setter.resource, setter.kind, terms, energies)


def _with_launches(largest: Limit, work: Limit, layer_count: int, accelerator: Accelerator) -> Limit:
    """Nothing moves or runs before the first launch has ended, and some core has its share of them all."""
    software, core_count = accelerator.software, sum(core.runs != () for core in accelerator.cores)
    count = -(-layer_count // core_count) if software.launch_per == "layer" else 1
    first = Limit("launch", f"a launch and {largest.resource}", software.launch_cycles + largest.cycles)
    of_a_core = Limit("launch", "launches", count * software.launch_cycles + work.cycles * (core_count == 1))
    return max(first, of_a_core, key=lambda limit: limit.cycles)


def without_mapping(constraints: Constraints) -> Constraints:
    """The same layers and widths, each free to run on any able core. What could be preloaded still may be."""
    rules = tuple(
        Rule(layer.name, cores=able_cores(layer, constraints.accelerator), preload=rule.preload)
        for layer, rule in zip(constraints.workload.layers, constraints.rules, strict=True)
    )
    return replace(constraints, rules=rules, stacks=None, prefetch=None)


def both_bounds(constraints: Constraints) -> tuple[Bound, Bound]:
    """Under the mapping, and without it."""
    free = without_mapping(constraints)
    unmapped = lower_bound(free)
    return unmapped if free.rules == constraints.rules else lower_bound(constraints), unmapped
