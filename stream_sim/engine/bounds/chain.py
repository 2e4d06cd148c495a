"""The longest chain of layers: however small its tiles are, each waits for one of the layer before."""

import math

from stream_sim.engine.bounds.footprints import reads_all
from stream_sim.engine.bounds.model import Limit
from stream_sim.model.hardware.accelerator import CoreType
from stream_sim.model.mapping.constraints import Constraints


def chain_limit(constraints: Constraints) -> Limit:
    """A tile takes its core's overhead and a step. The first load and the last store take their latency and set-up."""
    accelerator, workload = constraints.accelerator, constraints.workload
    offchip = {memory.name for memory in accelerator.offchip}
    port_cycles = 1 + min(link.latency_cycles for link in accelerator.links if link.memory in offchip)
    ends = {name: 0 for name, tensor in workload.tensors.items() if tensor.kind == "input"}
    on_chip = set[str]()
    for layer, rule in zip(workload.layers, constraints.rules, strict=True):
        cores = [accelerator.cores[core] for core in rule.cores or ()]
        setup_cycles = min((core.dma.setup_cycles if core.dma else 0 for core in cores), default=0)
        arrivals = [
            ends[name] + (port_cycles + setup_cycles) * (bool(cores) and name not in on_chip)
            for operand in layer.inputs
            for source in operand.sources
            if (name := source.tensor.name) in ends and reads_all(layer, operand, source)
        ]
        own_cycles = min(map(_least_tile_cycles, cores), default=0)
        ends[layer.output.name] = max(arrivals, default=0) + own_cycles
        on_chip.update([layer.output.name] * bool(cores))
    whole = {x.sources[0].tensor.name for x in workload.outputs if not x.sources[0].view}
    cycles = max((end + port_cycles * (name in whole & on_chip) for name, end in ends.items()), default=0)
    return Limit("chain", "the longest chain of layers", cycles)


def _least_tile_cycles(core: CoreType) -> int:
    return 1 if core.cost_model else max(math.floor((core.tile_overhead_cycles + 1) / core.clock_ratio), 1)
