"""The CPU time in which we reach the latency of Stream 2.1.1, on its own quad-core. It needs `python3.12`."""

import json
import tempfile
from pathlib import Path

from cases import SEEDS, medians, streams_resnet18
from memory import run_command
from peers import run_peer

MODEL = str(streams_resnet18())
peer = run_peer("stream-2.1.1", ["stream-dse==2.1.1", "six"], "in_stream_2_1_1.py", MODEL, base="python3.12")


def run(seed: int, evaluations: int) -> tuple[float, int]:
    """A whole process, from its start to its files."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--seed", str(seed), "--evaluations", str(evaluations), "--no-plots", "--out", folder]
        _, usage = run_command("run", MODEL, "--hardware", peer["hardware"], *options)
        best = json.loads(Path(folder, "summary.json").read_text("utf-8"))["solutions"][0]
    return usage.ru_utime + usage.ru_stime, best["latency_cycles"]


def time_to_match(seed: int) -> tuple[float, int, int]:
    """Doubles the evaluations until a run is no slower than Stream's schedule."""
    evaluations = 1
    while (result := run(seed, evaluations))[1] > peer["cycles"] and evaluations < 10_000:
        evaluations *= 2
    return *result, evaluations


run(0, 30)  # compiles
seconds, cycles, evaluations = medians(map(time_to_match, SEEDS))
print(f"Stream 2.1.1: {peer['cycles']:,.0f} cycles in {peer['seconds']:.1f} CPU seconds")
print(f"stream-sim: {cycles:,} cycles in {seconds:.1f} CPU seconds, after {evaluations} evaluation(s)")
print(f"That is 1/{peer['seconds'] / seconds:.1f} of the time.")
