"""From the files to the first plan of ResNet-18, on a mesh of 32 x 32 cores. Each chip runs in a process of its own."""

import subprocess
import sys
import time

from cases import bundled_chip
from memory import peak_memory_mb

import stream_sim

SIDE = 32


def first_plan(name: str) -> None:
    chip = bundled_chip(name)
    chip["cores"][0]["count"], chip["links"][0]["mesh"] = SIDE * SIDE, {"rows": SIDE, "cols": SIDE}
    chip["offchip"]["cores"] = [[0], [SIDE - 1], [(SIDE - 1) * SIDE], [SIDE * SIDE - 1]]
    scme = stream_sim.evaluate("resnet18", chip)
    used = len({core for cores in scme.allocation.values() for core in cores})
    print(f"{name}: {time.process_time():.1f} s and {peak_memory_mb():.0f} MB, for a plan on {used:,} cores")


if sys.argv[1:]:
    first_plan(sys.argv[1])
else:
    stream_sim.evaluate("resnet18", "mesh_4x4")  # compiles
    for chip_name in ("mesh_4x4", "chiplet_mesh"):
        subprocess.run([sys.executable, __file__, chip_name], check=True)
