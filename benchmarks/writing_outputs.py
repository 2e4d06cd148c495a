"""The time to write all of `run`'s outputs, against that of the default search; and the page of a large schedule."""

import tempfile
import time
from pathlib import Path

import stream_sim
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.report.analysis import analyze
from stream_sim.report.outputs import SavedFront

SEARCHES = [("resnet18", "quad_core"), ("bert", "quad_core"), ("resnet18", "mesh_4x4")]
FINE = {"stacks": "all", "layers": [{"match": "Conv", "split": "none", "tile": {"OY": 1, "OX": 3, "K": 8}}]}


def write(front: list[StreamCostModelEvaluation]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        SavedFront(Path(folder), front, "").add_details(lambda: analyze(front), plots=True)
        seconds, page_mb = time.perf_counter() - start, Path(folder, "report.html").stat().st_size / 1e6
    return f"{len(front[0].schedule.tiles):,} tiles, written in {seconds:.1f} s, a page of {page_mb:.1f} MB"


if __name__ == "__main__":
    stream_sim.explore("fsrcnn", "quad_core", evaluations=100)  # compiles or loads the kernels
    for workload, hardware in SEARCHES:
        start = time.perf_counter()
        front = stream_sim.explore(workload, hardware)
        print(f"{workload} on {hardware}: searched in {time.perf_counter() - start:.1f} s; {write(front)}", flush=True)
    print(f"resnet18 on quad_core, in fine tiles: {write([stream_sim.evaluate('resnet18', 'quad_core', FINE)])}")
