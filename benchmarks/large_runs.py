"""Default runs of the command line on large inputs: the time, the memory, and how good the front is."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cases import SEEDS, medians, models, simba
from memory import peak_memory_mb

BERT = models()["bert_base_dynamo"]
RUNS = {
    "BERT-base on simba": [
        BERT["workload"],
        "--hardware",
        simba(),
        *(f"--dim={k}={n}" for k, n in BERT["dims"].items()),
    ],
    "the 7B decoder on quad_core": ["llama_decode", "--hardware", "quad_core"],
}


def measure(arguments: list[object], seed: int) -> tuple[float, ...]:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "stream_sim.cli", "run", *arguments, "--seed", seed, "--out", folder]
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - start
        solutions = json.loads(Path(folder, "summary.json").read_text("utf-8"))["solutions"]
    return seconds, peak_memory_mb(usage), solutions[0]["latency_gap"], min(each["energy_gap"] for each in solutions)


for label, arguments in RUNS.items():
    figures = medians(measure(arguments, seed) for seed in SEEDS)
    print("{}: {:.0f} s, {:.0f} MB, gaps of {:.3f} in latency and {:.3f} in energy".format(label, *figures), flush=True)
