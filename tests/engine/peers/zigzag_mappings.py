"""ZigZag's reference mappings, as our workloads, hardware and loop nests."""

import itertools
import json
import math
from dataclasses import dataclass, replace

from peer_layers import one_layer

import stream_sim
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.model.hardware.accelerator import Accelerator, Unrolling
from stream_sim.model.loops import LOOPS
from stream_sim.model.workload.network import Workload

OPERANDS = {"I": "inputs", "W": "weights", "O": "outputs"}
FLOWS = ("to_array", "from_array", "drain", "fill")  # in the order of ZigZag's directions


@dataclass(frozen=True)
class Case:
    """One layer on one chip, with ZigZag's best mappings."""

    name: str
    workload: Workload
    hardware: Accelerator
    is_free: bool  # ZigZag chose the unrolling
    mappings: list[dict]

    def cost(self, **options):
        return stream_sim.cost_layer(self.workload, self.hardware, "layer", from_offchip=True, **options)


def read_cases(folder):
    for path in sorted(folder.glob("*.json")):
        file = json.loads(path.read_text("utf-8"))
        hardware, is_free = read_hardware(folder / file["hardware"]), "free" in file["mapping"]
        for layer in file["layers"]:
            name = f"{path.stem} {layer['network']} {layer['name']}"
            yield Case(name, workload_of(layer), hardware, is_free, layer["mappings"])


def workload_of(layer):
    n = layer["loops"]
    if layer["op"] == "Gemm":
        return one_layer("Gemm", [n["D"], n["C"]], [n["C"], n["K"]])
    (top, bottom), (left, right) = layer["padding"]["IY"], layer["padding"]["IX"]
    return one_layer(
        "Conv",
        [n["B"], n["G"] * n["C"], layer["input_size"]["IY"], layer["input_size"]["IX"]],
        [n["G"] * n["K"], n["C"], n["FY"], n["FX"]],
        group=n["G"],
        strides=[layer["stride"][axis] for axis in "YX"],
        dilations=[layer["dilation"][axis] for axis in "YX"],
        pads=[top, left, bottom, right],
    )


def nest_of(mapping):
    """Fractional lanes are rounded up. Double buffers are left open, so the fastest that fit are taken."""
    lanes = {loop: math.ceil(count) for loop, count in mapping["spatial_effective"]}
    levels = {}
    for letter, chain in mapping["levels"].items():
        spans = itertools.accumulate(len(level["temporal"]) for level in chain)
        levels[OPERANDS[letter]] = {level["memory"]: span for level, span in zip(chain[:-1], spans, strict=False)}
    return {
        "spatial": {name: {loop: lanes[loop] for loop in loops} for name, loops in mapping["spatial"].items()},
        "temporal": [{loop: trips} for loop, trips in mapping["temporal_order"]],
        "levels": levels,
    }


def with_unrolling(case, spatial):
    """The case on a core whose only dataflow is this unrolling."""
    dataflow = tuple(
        Unrolling(name, tuple(map(LOOPS.index, loops)), tuple(loops.values()))
        for name, loops in spatial.items()
        if loops
    )
    core = replace(case.hardware.cores[0], dataflows=(dataflow,))
    return replace(case, hardware=replace(case.hardware, cores=(core,)))
