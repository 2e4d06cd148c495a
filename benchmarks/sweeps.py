"""A sweep's gain from a second worker, its overhead, what its workers reuse, and its driver's memory and pace."""

import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from cases import bundled_chip
from memory import peak_memory_mb

import stream_sim
from stream_sim.studies.sweep.driver import Driver
from stream_sim.studies.sweep.points import run_point
from stream_sim.studies.sweep.study import Study

BANDWIDTHS = [f"{bits} bit/cycle" for bits in range(64, 256, 48)]
EVALUATIONS = 2_000
SMALL = [{"workload": {"input": [1, 16, 16, 16], "layers": [{"op": "conv", "channels": 16, "kernel": 1}] * 8}}]


def sweep_of(bandwidths: list[str], workload: Any = "resnet18", **search: Any) -> dict[str, Any]:
    return {"workloads": workload, "hardware": "quad_core", "vary": {"offchip.bandwidth": bandwidths}, "search": search}


def timed(function: Any, *arguments: Any, **keywords: Any) -> float:
    start = time.perf_counter()
    function(*arguments, **keywords)
    return time.perf_counter() - start


def workers_and_overhead(scratch: Path) -> None:
    bare = 0.0
    for bandwidth in BANDWIDTHS:
        chip = bundled_chip("quad_core")
        chip["offchip"]["bandwidth"] = bandwidth
        bare += timed(stream_sim.explore, "resnet18", chip, evaluations=EVALUATIONS, jobs=1)
    sweep = sweep_of(BANDWIDTHS, evaluations=EVALUATIONS)
    one, two = (timed(stream_sim.sweep, sweep, scratch / str(n), jobs=n) for n in (1, 2))
    print(f"{len(BANDWIDTHS)} searches: {bare:.1f} s in a loop, {one:.1f} s with 1 worker, {two:.1f} s with 2.")
    print(f"The overhead is {one / bare - 1:+.1%}, and two workers are {one / two:.2f} times as fast.", flush=True)


def many_short_searches(scratch: Path) -> None:
    """Points of equal effort, so that no worker is left waiting long for the last."""
    sweep = sweep_of([f"{bits} bit/cycle" for bits in range(64, 256, 12)], evaluations=600)
    one, two = (timed(stream_sim.sweep, sweep, scratch / f"short{n}", jobs=n) for n in (1, 2))
    print(f"16 short searches: {one:.1f} s with 1 worker, {two:.1f} s with 2: {one / two:.2f} times as fast.")


def reuse() -> None:
    jobs = [job for _, job in Driver(Study(sweep_of(BANDWIDTHS[:2], evaluations=200)), None).jobs()]
    first, second = (timed(run_point, job) for job in jobs)
    sizes = [len(pickle.dumps(each)) / 1e3 for each in (jobs[0], run_point(jobs[0]))]
    print(f"A short search: {first:.2f} s, and {second:.2f} s on the next chip, with the costs of the first.")
    print("A job is {:.0f} kB, and its result {:.0f} kB.".format(*sizes), flush=True)


def driver(count: int, folder: str) -> None:
    """In a process of its own. The workers are its children, and do not count."""
    sweep = sweep_of([f"{64 + n} bit/cycle" for n in range(count // 10)], SMALL, evaluations=1)
    sweep["vary"]["offchip.energy"] = [f"{pj} pJ/bit" for pj in range(5, 15)]
    stream_sim.sweep(sweep, dry_run=True)  # imports
    start = time.process_time()
    stream_sim.sweep(sweep, folder)
    peak_mb, cpu_ms = peak_memory_mb(), 1e3 * (time.process_time() - start)
    print(f"The driver of {count:,} points: {peak_mb:.0f} MB, and {cpu_ms / count:.1f} ms of CPU a point.", flush=True)


if __name__ == "__main__":
    if sys.argv[1:]:
        driver(int(sys.argv[1]), sys.argv[2])
        sys.exit()
    with tempfile.TemporaryDirectory() as scratch:
        for count in ("100", "1000"):  # first, since a child's peak begins at its parent's
            subprocess.run([sys.executable, __file__, count, Path(scratch, f"driver{count}")], check=True)
        stream_sim.explore("resnet18", "quad_core", evaluations=30)  # loads the kernels
        reuse()
        workers_and_overhead(Path(scratch))
        many_short_searches(Path(scratch))
