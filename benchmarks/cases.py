"""The inputs that several benchmarks share."""

import copy
import json
import os
import statistics
from collections.abc import Iterable
from typing import Any

from peers import SHARED

from stream_sim.formats import yaml_file
from stream_sim.formats.examples import locate

SEEDS = range(int(os.environ.get("SEEDS", 5)))  # a figure is the median over these
_STREAM = SHARED / "peers/stream"
STREAMS_QUAD_CORE = _STREAM / "ga-2025/hardware/tpu_like_quad_core.yaml"
SIMBA = _STREAM / "v1.13/hardware/simba.yaml"


def on_streams_quad_core(name: str) -> dict[str, Any]:
    """Stream's own model and machine, with each kind of layer on the cores that Stream gives it."""
    workload = _STREAM / f"ga-2025/workload/{name}.onnx"
    return {"workload": workload, "hardware": STREAMS_QUAD_CORE, "mapping": _STREAM / "own_mapping.yaml"}


def models() -> dict[str, dict[str, Any]]:
    return {
        path.stem: {"workload": path, "dims": json.loads(path.with_suffix(".json").read_text("utf-8"))["dims"]}
        for path in sorted((SHARED / "models").glob("*.onnx"))
    }


def medians(rows: Iterable[tuple[float, ...]]) -> list[float]:
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def bundled_chip(name: str) -> dict[str, Any]:
    """As a dict, to change."""
    return copy.deepcopy(yaml_file.load(locate(name, "hardware"), name).data)
