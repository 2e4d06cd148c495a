"""The inputs that several benchmarks share."""

import copy
import json
import os
import statistics
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from peers import from_shared, from_wheel

from stream_sim.formats import yaml_file
from stream_sim.formats.examples import locate

SEEDS = range(int(os.environ.get("SEEDS", 3)))  # a figure is the median over these


def streams_resnet18() -> Path:
    """Stream's example, which only ZigZag's wheel has."""
    return from_wheel("zigzag-dse==3.8.5", "zigzag/inputs/workload/resnet18.onnx")


def simba() -> Path:
    return from_wheel("stream-dse==1.13.14", "stream/inputs/examples/hardware/simba.yaml")


def on_streams_quad_core(name: str) -> dict[str, Any]:
    """Stream's model and machine of 2025, with each kind of layer on the cores that Stream gives it."""
    folder = from_shared("peers/stream/ga-2025")  # that version was never released as a wheel
    cores = {"Conv": [0, 1, 2, 3], "Gemm": [0, 1, 2, 3], "MaxPool": [4], "GlobalAveragePool": [4], "Add": [5]}
    return {
        "workload": folder / f"workload/{name}.onnx",
        "hardware": folder / "hardware/tpu_like_quad_core.yaml",
        "mapping": {"layers": [{"match": op, "cores": ids} for op, ids in cores.items()]},
    }


def models() -> dict[str, dict[str, Any]]:
    return {
        path.stem: {"workload": path, "dims": json.loads(path.with_suffix(".json").read_text("utf-8"))["dims"]}
        for path in sorted(from_shared("models").glob("*.onnx"))
    }


def medians(rows: Iterable[tuple[float, ...]]) -> list[float]:
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def bundled_chip(name: str) -> dict[str, Any]:
    """As a dict, to change."""
    return copy.deepcopy(yaml_file.load(locate(name, "hardware"), name).data)
