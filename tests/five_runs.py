"""Tiny searches of five kinds, each made once. The tests of pictures and pages share them, so must not change them."""

from dataclasses import dataclass
from functools import cache, cached_property

import stream_sim
from stream_sim.report.analysis import analyze

CAMERAS = [
    {"name": "near", "workload": "fsrcnn", "rate": "30 Hz", "input_shapes": {"input": [1, 1, 32, 32]}},
    {
        "name": "far",
        "workload": "fsrcnn",
        "rate": "60 Hz",
        "deadline": "8 ms",
        "input_shapes": {"input": [1, 1, 24, 24]},
    },
]
DECODER = {"layers": 1, "past": 32, "hidden": 256, "heads": 4, "kv_heads": 2, "ffn": 512, "vocabulary": 1000}
RUNS = {
    "resnet18": ("resnet18", "quad_core", {}),
    "bert": (
        "bert",
        "phone_npu",
        {"dims": {"layers": 1, "sequence": 16}, "objectives": ["energy", "memory", "latency"]},
    ),
    "mesh": ("mobilenetv2", "mesh_4x4", {"evaluations": 4}),
    "decoder": ("llama_decode", "quad_core", {"dims": DECODER, "objectives": ["throughput", "power", "offchip"]}),
    "scenario": ({"networks": CAMERAS}, "quad_core", {}),
}


@dataclass
class Run:
    front: list

    @cached_property
    def report(self):
        return analyze(self.front)


@cache
def run_named(name):
    workload, hardware, options = RUNS[name]
    return Run(stream_sim.explore(workload, hardware, **{"evaluations": 20, "jobs": 1} | options))
