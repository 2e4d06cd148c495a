"""The model's cycles against a toy that plays every cycle."""

import math
import random
from collections import Counter

import pytest
from cycle_toy import Toy
from loop_walk import Walk, number, port_of
from random_nests import core_of, layer_of, random_core, random_layer, random_nest

import stream_sim


def random_case(seed):
    """A random nest of some hundreds to a few thousand steps, on a core with room for it."""
    rng = random.Random(seed)
    while True:
        model, hardware = random_layer(rng, size=5), random_core(rng)
        nest = random_nest(rng, model, hardware)
        if 300 <= math.prod(trips for entry in nest["temporal"] for trips in entry.values()) <= 2000:
            for memory in core_of(hardware)["memories"]:
                memory["size"] = "16 MiB"
            return model, hardware, nest


def mapper_case(seed):
    """A layer that keeps the whole array busy for some hundreds of steps, and no nest."""
    rng = random.Random(seed)
    while True:
        model, hardware = random_layer(rng, size=5), random_core(rng)
        if 200 <= math.prod(layer_of(model).sizes.values()) / math.prod(core_of(hardware)["array"].values()) <= 800:
            return model, hardware, None


def busiest_port_cycles(walk):
    cycles = Counter()
    for bursts in walk.bursts().values():
        name, port = port_of(bursts[0].memory, bursts[0].operand, bursts[0].flow)
        for burst in bursts if name else ():
            cycles[name, burst.instance] += burst.port_bits / number(port["bandwidth"])
    return max(cycles.values(), default=0)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("case", [random_case, mapper_case])
@pytest.mark.slow
@pytest.mark.sampled(2)
def test_cycles_are_within_five_percent_of_the_toy_and_suffice_for_the_busiest_port(case, seed):
    model, hardware, nest = case(seed)
    cost = stream_sim.cost_layer(model, hardware, "layer", core=0, nest=nest)
    nest = nest or cost.nest
    assert cost.cycles >= busiest_port_cycles(Walk(model, hardware, nest)) - 1e-6
    assert cost.cycles == pytest.approx(Toy(model, hardware, nest).cycles, rel=0.05)
