"""Bounds for streams of frames. Frames may overlap, and as many weights as fit may stay on chip."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from stream_sim.engine.bounds.chain import chain_limit
from stream_sim.engine.bounds.host import host_costs
from stream_sim.engine.bounds.journeys import Journey, journeys_of
from stream_sim.engine.bounds.model import Bound, Limit, whole_cycles
from stream_sim.engine.bounds.ports import Ports
from stream_sim.engine.bounds.traffic import Traffic
from stream_sim.engine.bounds.transfers import transfer_energy
from stream_sim.engine.bounds.work import ComputeWork
from stream_sim.engine.schedule.frames import owners_of
from stream_sim.model.hardware.memories import memories_of
from stream_sim.model.mapping.constraints import Constraints
from stream_sim.model.workload.merging import network_of
from stream_sim.model.workload.timing import hyperperiod_of


def interval_limit(constraints: Constraints) -> Limit:
    """No plan gives results closer together."""
    return _sustained(constraints, [1])[0][0]


def load_limit(constraints: Constraints) -> Limit:
    """What a scenario needs of its busiest resource in a hyperperiod, at the true rates."""
    timings = constraints.workload.timings
    seconds = float(hyperperiod_of(timings).seconds)
    return _sustained(constraints, [timing.rate_hz * seconds for timing in timings])[0][0]


def network_limits(constraints: Constraints) -> list[list[Limit]]:
    """On the latency of a frame of each network of a scenario, the largest first."""
    workload, found = constraints.workload, []
    for network in workload.networks:
        own = [index for index, layer in enumerate(workload.layers) if network_of(layer.name) == network]
        outputs = tuple(x for x in workload.outputs if network_of(x.sources[0].tensor.name) == network)
        alone = replace(workload, layers=tuple(workload.layers[index] for index in own), outputs=outputs)
        chain = chain_limit(replace(constraints, workload=alone, rules=tuple(constraints.rules[n] for n in own)))
        limits, _ = _sustained(constraints, [int(network == other) for other in workload.networks])
        found.append(sorted([*limits, chain], key=lambda limit: -whole_cycles(limit.cycles)))
    return found


def scenario_bound(constraints: Constraints) -> Bound:
    """Of the longest latency, and of the energy of a hyperperiod."""
    accelerator, hyperperiod = constraints.accelerator, hyperperiod_of(constraints.workload.timings)
    limits = max(network_limits(constraints), key=lambda own: own[0].cycles)
    energies = _sustained(constraints, hyperperiod.counts)[1]
    energies["static"] = accelerator.idle_pj_per_cycle * hyperperiod.cycles(accelerator.clock_hz)
    first, terms = limits[0], tuple(limit for limit in limits if limit.cycles)
    return Bound(whole_cycles(first.cycles), math.fsum(energies.values()), first.resource, first.kind, terms, energies)


def _sustained(constraints: Constraints, frames: Sequence[float]) -> tuple[list[Limit], dict[str, float]]:
    """The limits, largest first, and the energies of so many frames of each network."""
    accelerator, workload, layers = constraints.accelerator, constraints.workload, constraints.workload.layers
    memories, numbers = memories_of(accelerator), {name: n for n, name in enumerate(workload.networks)}
    by_layer = [frames[network] for network in owners_of(workload).of_layers]
    on_chip = frozenset(n for n, memory in enumerate(memories) if memory.kind != "offchip")
    buffers = frozenset(n for n, memory in enumerate(memories) if memory.kind == "buffer")

    def in_stream(journey: Journey) -> Journey:
        count = frames[numbers[network_of(journey.tensor.name)] if workload.timings else 0]
        stays = journey.tensor.name in workload.reused
        share, places = journey.visible_share * (min(count, 1) if stays else count), buffers.union(*journey.reads)
        return journey._replace(visible_share=share, preloads=places & on_chip if stays else frozenset())

    once, work = journeys_of(constraints, memories), ComputeWork(constraints, by_layer)
    journeys = [journey for journey in map(in_stream, once) if journey.visible_share]
    host_cycles, host_energies, launches = 0.0, Counter[str](), 0.0
    for layer, rule, count in zip(layers, constraints.rules, by_layer, strict=True):
        if rule.cores:
            launches += count
        elif count:
            cycles, own = host_costs([layer], accelerator, memories, once)
            host_cycles += count * cycles
            host_energies.update({term: count * pj for term, pj in own.items()})
    software, all_work = accelerator.software, work.limit_of({n: layer.dims for n, layer in enumerate(layers)})
    launch_cycles = software.launch_cycles * launches / len(accelerator.cores) * (software.launch_per == "layer")
    limits = [
        all_work,
        *work.partition_limits(),
        *Traffic(accelerator, memories, journeys, Ports(accelerator, memories, work)).limits(),
        Limit("host", "the host", host_cycles),
        Limit("launch", "launches", launch_cycles and launch_cycles + all_work.cycles * (len(accelerator.cores) == 1)),
    ]
    energies = {
        "operations": math.fsum(cost.op_energy_pj for cost in work.costs.values()),
        "core_accesses": math.fsum(cost.access_energy_pj for cost in work.costs.values()),
        **{term: pj + host_energies[term] for term, pj in transfer_energy(accelerator, memories, journeys, 0).items()},
        "host": float(host_energies["host"]),
    }
    return sorted(limits, key=lambda limit: -whole_cycles(limit.cycles)), energies
