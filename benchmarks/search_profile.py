"""The share of a default search that goes into filling the cost table. One thread, so that the times add up."""

import time
from typing import Any

import stream_sim
from stream_sim.engine.cost.mapper import Mapper, Solution

seconds: list[float] = []
untimed_best = Mapper.best


def timed_best(*arguments: Any) -> Solution:
    start = time.process_time()
    solution = untimed_best(*arguments)
    seconds.append(time.process_time() - start)
    return solution


stream_sim.evaluate("resnet18", "quad_core")  # loads the kernels
Mapper.best = timed_best
start = time.process_time()
stream_sim.explore("resnet18", "quad_core", jobs=1)
total = time.process_time() - start
print(f"Of {total:.1f} s, mapping {len(seconds):,} tiles takes {sum(seconds):.1f} s: {sum(seconds) / total:.0%}.")
