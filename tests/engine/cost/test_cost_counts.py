"""The model's accesses, energy and room against a walk of the loops."""

import copy
import math
import random
from collections import Counter
from functools import cache

import pytest
from loop_walk import Walk, number
from random_nests import chain_of, core_of, layer_of, random_core, random_layer, random_nest

import stream_sim

SEEDS = range(300)


@cache
def case(seed):
    """A small layer, a core whose inner memories have exactly the room that the nest needs, the nest and its walk."""
    rng = random.Random(seed)
    model = random_layer(rng, size=3)
    while not 12 <= math.prod(layer_of(model).sizes.values()) <= 800:
        model = random_layer(rng, size=3)
    hardware = random_core(rng)
    nest = random_nest(rng, model, hardware)
    if seed % 4 == 0:
        invite_sliding(layer_of(model), core_of(hardware), nest)
    walk = Walk(model, hardware, nest)
    return model, resized(hardware, walk.room()), nest, walk


def invite_sliding(layer, core, nest):
    """Few random nests slide. This ends the inputs' tiles under a window's output loop, and keeps the overlap."""
    outputs = {window.output for window in layer.windows if layer.sizes[window.tap] > window.stride}
    spans = [span for span, entry in enumerate(nest["temporal"]) if outputs.intersection(entry)]
    for memory in chain_of(layer, core, "inputs")[:-1] if spans else ():
        memory["keeps_overlap"] = True
        nest["levels"].setdefault("inputs", {})[memory["name"]] = spans[0]


def resized(hardware, sizes):
    hardware = copy.deepcopy(hardware)
    for memory in core_of(hardware)["memories"]:
        if memory["name"] in sizes:
            memory["size"] = f"{sizes[memory['name']]} bit"
    return hardware


def cost_of(model, hardware, nest):
    return stream_sim.cost_layer(model, hardware, "layer", core=0, nest=nest)


def rounds_plainly(bursts):
    """Whether the mean burst rounds up to whole accesses as each of them does."""
    return len({burst.bits for burst in bursts}) == 1 or bursts[0].port.get("access", "1 bit") == "1 bit"


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.slow
def test_accesses_and_energy_are_those_of_the_walk(seed):
    model, hardware, nest, walk = case(seed)
    cost, flows = cost_of(model, hardware, nest), walk.bursts()
    assert cost.steps == len(walk.steps)
    assert {key: (access.elements, access.bits) for key, access in cost.accesses.items()} == {
        key: (sum(burst.elements for burst in bursts), sum(burst.bits for burst in bursts))
        for key, bursts in flows.items()
    }
    energies = {
        key: sum(burst.energy_pj for burst in bursts) for key, bursts in flows.items() if rounds_plainly(bursts)
    }
    assert {key: cost.accesses[key].energy_pj for key in energies} == pytest.approx(energies)
    operations = math.prod(walk.layer.sizes.values()) * walk.layer.operations + walk.layer.finishing_operations
    accesses_pj = sum(access.energy_pj for access in cost.accesses.values())
    assert cost.energy_pj == pytest.approx(operations * number(walk.core["op_energy"]) + accesses_pj)


@pytest.mark.slow
@pytest.mark.parametrize("third", range(3))
@pytest.mark.sampled(3)
def test_a_nest_is_refused_when_a_memory_is_one_bit_too_small(third):
    for seed in SEEDS[third::3]:
        model, hardware, nest, walk = case(seed)
        if room := walk.room():
            name = random.Random(seed).choice(sorted(room))
            with pytest.raises(stream_sim.InputError, match=name):
                cost_of(model, resized(hardware, {name: room[name] - 1}), nest)


def features_of(walk):
    layer, flows = walk.layer, walk.bursts()
    levels = [(operand, level) for operand, chain in walk.chains.items() for level in chain[1:-1]]
    trips = {loop: math.prod(n for name, n in walk.temporal if name == loop) for loop in walk.sizes}
    lanes = Counter(loop for _, loop, _ in walk.spatial)
    rounded = [bursts for bursts in flows.values() if bursts[0].port_bits > bursts[0].bits]
    found = {
        "matmul": layer.op == "MatMul",
        "pooling": not layer.has_filters,
        "a function of each result": layer.finishing_operations > 0,
        "batch": layer.sizes.get("B", 1) > 1,
        "groups": layer.has_filters and layer.sizes.get("G", 1) > 1,
        "stride": any(window.stride > 1 for window in layer.windows),
        "dilation": any(window.dilation > 1 and layer.sizes[window.tap] > 1 for window in layer.windows),
        "lanes that don't divide": any(size % walk.width[loop] for loop, size in walk.sizes.items()),
        "trips that don't divide": math.prod(trips.values()) > len(walk.steps),
        "loops that share a dimension": any(len(loops) > 1 for loops in walk.nest["spatial"].values()),
        "a loop on two dimensions": any(count > 1 for count in lanes.values()),
        "flattened loops": any("*" in loop for loop in walk.sizes),
        "three inner memories": any(len(chain) == 5 for chain in walk.chains.values()),
        "uneven levels": len({(level.memory["name"], level.span) for _, level in levels}) > len(walk.room()),
        "double buffer": any(level.is_double for _, level in levels),
        "sums that come back": any(key[1:] == ("outputs", "fill") for key in flows),
        "only finished sums": any(name == "outputs" and not level.holds_partial_sums for name, level in levels),
        "rounding to accesses": any(map(rounds_plainly, rounded)),
    }
    return walk.features | {name for name, is_found in found.items() if is_found}, set(found)


@pytest.mark.slow
def test_the_cases_exercise_every_feature():
    seen, wanted = Counter(), {"idle instance", "sliding", "tile larger than the tensor"}
    for seed in SEEDS:
        features, names = features_of(case(seed)[-1])
        seen.update(features)
        wanted |= names
    assert {name: seen[name] for name in wanted if seen[name] < 5} == {}
