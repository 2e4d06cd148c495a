"""The mapper's time over ResNet-18's distinct layers on `tpu_like`, beside ZigZag's, on ZigZag's own files."""

import math
import time
from dataclasses import replace

from peers import run_peer

from stream_sim.engine.cost.mapper import THOROUGH, Mapper
from stream_sim.engine.cost.operation import TileShape, operation_of
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.workload import read_workload
from stream_sim.model.hardware.accelerator import Unrolling
from stream_sim.model.loops import C, K
from stream_sim.model.rules import Goal
from stream_sim.report.inspect.from_offchip import with_offchip

DATAFLOW = (Unrolling("D1", (K,), (32,)), Unrolling("D2", (C,), (32,)))  # as in ZigZag's mapping file

peer = run_peer("zigzag-3.8.5", ["zigzag-dse==3.8.5", "six"], "in_zigzag.py")
layers = [layer for layer in read_workload(peer["model"]).layers if layer.name in peer["seconds"]]
assert len(layers) == len(peer["seconds"])
accelerator = read_hardware(peer["hardware"])
core = with_offchip(replace(accelerator.cores[0], dataflows=(DATAFLOW,)), accelerator)


def time_mapper(goal: Goal) -> float:
    """CPU seconds from layers to loop nests, with a new mapper that has seen none of them."""
    start = time.process_time()
    mapper = Mapper(core)
    for layer in layers:
        mapper.best(operation_of(layer), TileShape(layer.dims), goal, None, math.inf, THOROUGH)
    return time.process_time() - start


time_mapper("latency")  # loads the kernels
theirs = sum(peer["seconds"].values())
print(f"{'ZigZag 3.8.5':23} {theirs:8.3f} s for {len(layers)} layers")
for goal in ("latency", "energy"):
    ours = time_mapper(goal)
    print(f"stream-sim, for {goal:7} {ours:8.3f} s, or 1/{theirs / ours:.0f} of ZigZag's")
