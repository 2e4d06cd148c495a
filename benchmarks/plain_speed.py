"""What streams, sparsity, macros and clocks cost a search that uses none of them, against an earlier commit.

`python plain_speed.py COMMIT`. ResNet-18 on `quad_core`, with the default effort and processes.
"""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

from cases import SEEDS
from earlier import ROOT, checked_out

TIMED = """
import json, sys, tempfile, time, stream_sim
from stream_sim.utils import save_scme
stream_sim.explore("resnet18", "quad_core", evaluations=30)[0].throughput  # loads the kernels
start = time.perf_counter()
front = stream_sim.explore("resnet18", "quad_core", seed=int(sys.argv[1]))
searched = time.perf_counter()
with tempfile.TemporaryDirectory() as folder:
    save_scme(front, folder + "/front.pickle")
print(json.dumps([searched - start, time.perf_counter() - start, [(x.latency, round(x.energy)) for x in front]]))
"""


def timed(tree: Path, seed: int) -> list:
    environment = os.environ | {"PYTHONPATH": str(tree)}
    return json.loads(subprocess.check_output([sys.executable, "-c", TIMED, str(seed)], cwd=tree, env=environment))


if __name__ == "__main__":
    with checked_out(sys.argv[1]) as tree:
        pairs = [(timed(ROOT, seed), timed(tree, seed)) for seed in SEEDS]
    for n, what in enumerate(("The search", "With the front saved")):
        print(f"{what}: {statistics.median(now[n] / then[n] for now, then in pairs):.2f} times as long")
    print("The fronts are", "the same." if all(now[2] == then[2] for now, then in pairs) else "NOT the same.")
