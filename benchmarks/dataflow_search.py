"""`dataflow` on ASV's networks, beside that tool's recorded runs; and how close Constrained comes on random ones."""

import json
import random
import tempfile
import time
from pathlib import Path
from typing import Any

from peers import from_shared

import stream_sim

RANDOM_NETWORKS = 60


def searched(lines: list[str], **options: Any) -> tuple[int, int, float]:
    """Cycles, bytes and CPU seconds."""
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "net.txt")).write_text("\n".join(lines), encoding="utf-8")
        start = time.process_time()
        totals = stream_sim.dataflow(path, **options)["overall_result"]
    return totals["total_cycle"], totals["total_transfer"], time.process_time() - start


def random_network(rng: random.Random) -> tuple[list[str], dict[str, Any]]:
    rank, lines = rng.choice([2, 2, 2, 3]), []
    for _ in range(rng.choice([1, 3, 5])):
        kernel = [rng.choice([1, 2, 3, 3, 4, 5])] * rank
        fields = rng.choice([3, 16, 24, 37, 64, 128, 200, 512]), *kernel, rng.choice([1, 1, 2]), rng.random() < 0.25
        lines.append(",".join(map(str, fields)))
    sizes = [*(rng.randint(33, 700 if rank == 2 else 100) for _ in range(rank)), rng.choice([3, 64])]
    return lines, {
        "ifmap" if rank == 2 else "ifmap3d": sizes,
        "bufsize": rng.choice([8192, 30_000, 2**17, 500_000, 1_572_864]),
        "sa_size": rng.choice([8, 16, 24, 32, 128]),
        "memory_bandwidth": rng.choice([1, 4, 25.6, 100]),
        "split": rng.random() < 0.6,
        "combine": rng.random() < 0.5,
    }


recorded = json.loads(from_shared("peers/asv/results.json").read_text("utf-8"))["runs"]
runs = [run for run in recorded if run["python"] == "2.7"]
print("| network | mode | ASV's fewest cycles | Exhaustive | bytes | CPU s |\n|---|---|---|---|---|---|")
for network in dict.fromkeys(run["network"] for run in runs):
    layers = next(run["layers"] for run in runs if run["network"] == network and "layers" in run)
    lines = [",".join(map(str, (x["out_channels"], *x["kernel"], x["stride"], x["deconv"]))) for x in layers]
    for mode in ("plain", "split", "split_combine"):
        own = [
            run["total_cycle"] for run in runs if (run["network"], run["mode"]) == (network, mode) and "layers" in run
        ]
        switches = {"split": "split" in mode, "combine": "combine" in mode, "search_method": "Exhaustive"}
        cycles, moved, seconds = searched(lines, ifmap=(960, 576, 6), ifmap3d=(480, 288, 96, 64), **switches)
        print(
            f"| {network} | {mode} | {f'{min(own):,}' if own else 'fails'} | {cycles:,} | {moved:,} | {seconds:.1f} |"
        )

ratios, beaten = [], 0
for seed in range(RANDOM_NETWORKS):
    rng = random.Random(seed)
    lines, options = random_network(rng)
    rounded = searched(lines, **options)[0]
    ratios.append(rounded / searched(lines, search_method="Exhaustive", **options)[0])
    beaten += (
        rounded > searched(lines, static=True, buffer_partition=[rng.randint(1, 6) for _ in range(3)], **options)[0]
    )
print(f"\nOn {RANDOM_NETWORKS} random cases, Constrained is at most {max(ratios) - 1:.2%} over Exhaustive.")
print(f"With random fixed shares of the buffer, it takes fewer cycles than with free ones in {beaten}.")
