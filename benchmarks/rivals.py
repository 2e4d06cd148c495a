"""At equal evaluations: our front beside random search, and beside our search held to Stream's space."""

from contextlib import suppress
from random import Random

import numpy as np
from cases import SEEDS, medians
from fronts import Front, hypervolume

import stream_sim
from stream_sim.engine.tiling.plan import LayerPlan
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.workload import read_workload
from stream_sim.model.mapping.constraints import resolve
from stream_sim.model.rules import Mapping
from stream_sim.search.sizes import TILE_LOOPS, tile_sizes, with_size
from stream_sim.search.space import PREFETCH_DEPTHS, Space
from stream_sim.search.splits import SPLIT_LOOPS

EVALUATIONS, CHIP = 1_000, "quad_core"


def searched(name: str, seed: int, mapping: object = None) -> Front:
    return [(s.latency, s.energy) for s in stream_sim.explore(name, CHIP, mapping, seed=seed, evaluations=EVALUATIONS)]


def in_streams_space(name: str, seed: int) -> Front:
    """One core a layer, and fixed tiles. Stream's user picks one of two modes: this gets the best of both."""
    modes = (("all", {"OY": 1}), ("none", "whole"))
    mappings = [{"stacks": stacks, "layers": [{"match": "*", "split": "none", "tile": tile}]} for stacks, tile in modes]
    return [point for mapping in mappings for point in searched(name, seed, mapping)]


def at_random(space: Space, seed: int) -> Front:
    rng, points = Random(seed), []
    while len(points) < EVALUATIONS:
        with suppress(stream_sim.InputError):
            layers = [space.settle(index, random_choice(space, index, rng)) for index in range(len(space.layers))]
            plan = space.plan(layers, [rng.random() < 0.5 for _ in layers], rng.choice(PREFETCH_DEPTHS))
            points.append(space.simulator.simulate(space.simulator.cost(plan), 1_000_000).figures[:2])
    return points


def random_choice(space: Space, index: int, rng: Random) -> LayerPlan:
    """Any cores and even split. Tiles are among the larger, or nearly every plan would be too fine to simulate."""
    layer, count = space.layers[index], rng.choice(space.partition_counts(index))
    loops = [loop for loop in SPLIT_LOOPS if layer.dims[loop] >= count > 1 and loop not in layer.whole_loops]
    choice = space.whole(index, tuple(rng.sample(space.cores[index], count if loops else 1)))
    choice = choice._replace(split=((rng.choice(loops), count),) if loops else ())
    loop = rng.choice([loop for loop in TILE_LOOPS if layer.dims[loop] > 1])
    choice = with_size(choice, loop, rng.choice(tile_sizes(space, index, choice, loop)[-4:]))
    return choice._replace(stationary=rng.choice(["weights", "inputs"]), minimize=rng.choice(space.goals))


for name in ("resnet18", "mobilenetv2"):
    space = Space(resolve(Mapping(), read_workload(name), read_hardware(CHIP)), ("latency", "energy", "edp"))
    rows = []
    for seed in SEEDS:
        fronts = searched(name, seed), at_random(space, seed), in_streams_space(name, seed)
        # Just beyond the worst of the fronts' best points.
        ends = [min(front, key=lambda point, n=n: point[n]) for front in fronts for n in (0, 1)]
        volumes = [hypervolume(front, 1.1 * np.max(ends, axis=0)) for front in fronts]
        edps = [min(latency * energy for latency, energy in front) for front in fronts]
        rows.append((*volumes, edps[1] / edps[0], edps[2] / edps[0]))
    print(
        "{}: hypervolume {:.3f}, against {:.3f} at random and {:.3f} in Stream's space. "
        "Their least EDP is {:.2f} and {:.2f} times ours.".format(name, *medians(rows))
    )
