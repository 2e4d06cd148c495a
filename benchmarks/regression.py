"""One evaluation of row-tiled ResNet-18 on `quad_core`, beside an earlier commit's: `python regression.py COMMIT`."""

import io
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TIMING = (
    "from timing import time_fused; from stream_sim.formats.workload import read_workload;"
    "print(time_fused(read_workload('resnet18'), {'OY': 1}, 1.0)[1])"
)


def seconds(tree: Path) -> float:
    environment = os.environ | {"PYTHONPATH": str(tree)}
    return float(subprocess.check_output([sys.executable, "-c", TIMING], cwd=tree / "benchmarks", env=environment))


with tempfile.TemporaryDirectory() as earlier:
    archive = subprocess.check_output(["git", "archive", sys.argv[1]], cwd=ROOT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(earlier, filter="data")
    ratios = [seconds(ROOT) / seconds(Path(earlier)) for _ in range(9)]
print(f"An evaluation takes {statistics.median(ratios):.2f} times as long ({min(ratios):.2f} to {max(ratios):.2f}).")
