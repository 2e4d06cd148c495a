"""Default runs of the command line on large inputs: the time, the memory, and how good the front is."""

import json
import tempfile
from pathlib import Path

from cases import SEEDS, medians, models, simba
from memory import peak_memory_mb, run_command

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
        seconds, usage = run_command("run", *arguments, "--seed", seed, "--out", folder)
        solutions = json.loads(Path(folder, "summary.json").read_text("utf-8"))["solutions"]
    return seconds, peak_memory_mb(usage), solutions[0]["latency_gap"], min(each["energy_gap"] for each in solutions)


for label, arguments in RUNS.items():
    figures = medians(measure(arguments, seed) for seed in SEEDS)
    print("{}: {:.0f} s, {:.0f} MB, gaps of {:.3f} in latency and {:.3f} in energy".format(label, *figures), flush=True)
