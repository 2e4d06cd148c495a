"""Latency and energy over their lower bounds, for every shared model: `python gaps.py [CHIP ...]`.

No figure here depends on time, so the searches run side by side, with one seed. Each is logged as it ends.
"""

import statistics
import sys
from concurrent.futures import ProcessPoolExecutor

from cases import models

import stream_sim


def gaps(job: tuple[str, str]) -> tuple[float, float, int]:
    chip, name = job
    front = stream_sim.explore(**models()[name], hardware=chip, jobs=1)
    figures = front[0].latency_gap, min(scme.energy_gap for scme in front), front[0].search.evaluations
    print(*job, *figures, file=sys.stderr, flush=True)
    return figures


if __name__ == "__main__":
    for chip in sys.argv[1:] or ["quad_core", "mesh_4x4"]:
        with ProcessPoolExecutor() as pool:
            rows = dict(zip(models(), pool.map(gaps, [(chip, name) for name in models()]), strict=True))
        rows["geometric mean"] = [statistics.geometric_mean(column) for column in zip(*rows.values(), strict=True)]
        print(f"\n| on {chip} | latency | energy | evaluations |\n|---|---|---|---|")
        for name, (latency, energy, evaluations) in rows.items():
            print(f"| {name} | {latency:.2f} | {energy:.2f} | {evaluations:,.0f} |", flush=True)
