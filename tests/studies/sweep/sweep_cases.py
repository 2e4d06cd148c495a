"""Small sweeps, and the processes that run them."""

import csv
import json
import time
from pathlib import Path

import onnx
from toys import chain, chip

BANDWIDTHS = [16, 32, 64]


def small_sweep(folder, **keys):
    """Writes two networks, a chip and a sweep of 12 points into the folder. Returns the sweep's path."""
    folder.mkdir(exist_ok=True)
    onnx.save(chain(("a", 16, 3), ("b", 8, 1)), folder / "wide.onnx")
    onnx.save(chain(("a", 8, 1), ("b", 8, 3), ("c", 8, 1), side=8), folder / "deep.onnx")
    (folder / "chip.yaml").write_text(json.dumps(chip(2), indent=1), encoding="utf-8")
    sweep = {
        "workloads": ["wide.onnx", "deep.onnx"],
        "hardware": "chip.yaml",
        "vary": {"offchip.bandwidth": [f"{bits} bit/cycle" for bits in BANDWIDTHS], "weight_bits": [4, 8]},
        "search": {"evaluations": 60, "seed": 3},
    }
    (folder / "sweep.yaml").write_text(json.dumps(sweep | keys, indent=1), encoding="utf-8")
    return folder / "sweep.yaml"


def table(folder):
    with (folder / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def stored(folder):
    """When each stored point was written."""
    return {path.parent.name: path.stat().st_mtime_ns for path in Path(folder).glob("points/[!.]*/result.json")}


def wait_for(condition, seconds=240):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end
        time.sleep(0.01)
    return result
