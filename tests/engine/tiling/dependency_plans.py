"""Schedules of a model under random mappings and tight memories."""

import math

import stream_sim
from stream_sim.formats.workload import read_workload
from stream_sim.model.loops import LOOPS

CORES = 4
MOST_TILES = 48  # of one layer, unless a tight memory forces more


def chip(memory_bytes=2**20):
    memory = {
        "name": "sram",
        "size": f"{memory_bytes} B",
        "holds": ["inputs", "weights", "outputs"],
        "energy": "0.1 pJ/bit",
    }
    return {
        "name": "chip",
        "clock": "1 GHz",
        "offchip": {"bandwidth": "64 bit/cycle", "energy": "10 pJ/bit"},
        "core_types": {"any": {"array": {"rows": 2, "cols": 2}, "op_energy": "1 pJ", "memories": [memory]}},
        "cores": ["any"] * CORES,
        "links": [{"bus": list(range(CORES)), "bandwidth": "64 bit/cycle"}],
    }


def schedule_of(model, mapping=None, memory_bytes=2**20):
    return stream_sim.evaluate(model, chip(memory_bytes), mapping).schedule.as_dict()


def random_mapping(rng, model):
    """Tile sizes on any loops, and splits over cores, for each layer that runs on the chip."""
    layers = [layer for layer in read_workload(model).layers if layer.kind != "host"]
    rules = [_random_rule(rng, layer, _cuttable(layer)) for layer in layers]
    return {"stacks": rng.choice(["all", "none"]), "layers": rules}


def _cuttable(layer):
    """The size of each loop that a mapping may cut."""
    return {LOOPS[loop]: size for loop, size in enumerate(layer.dims) if size > 1 and loop not in layer.whole_loops}


def _random_rule(rng, layer, sizes):
    rule = {"match": layer.name, "cores": [rng.randrange(CORES)]}
    tile = {}
    for loop in rng.sample(list(sizes), len(sizes)):
        cut = tile | {loop: rng.choice([1, rng.randint(1, sizes[loop] - 1)])}
        if rng.random() < 0.6 and math.prod(math.ceil(sizes[x] / cut[x]) for x in cut) <= MOST_TILES:
            tile = cut
    rule["tile"] = tile or "whole"
    shared = [loop for loop in sizes if loop[0] not in "CF"]
    if shared and rng.random() < 0.5:
        loops = rng.sample(shared, min(len(shared), rng.randint(1, 2)))
        rule["split"] = {loop: 2 if len(loops) > 1 else rng.randint(2, min(CORES, sizes[loop])) for loop in loops}
        rule["cores"] = rng.sample(range(CORES), math.prod(rule["split"].values()))
    return rule
