"""Published models with branches, loops and lengths that the data decide: our MACs beside those of ONNX Runtime.

Each is then scheduled on `quad_core`, and the schedule checked. Name some to run only those.
"""

import json
import math
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from peers import HERE, from_wheel, run_peer

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.formats.workload import read_workload

Feeds = dict[str, np.ndarray]
Case = tuple[Path, Feeds, Callable[[list[np.ndarray]], dict[str, Any]]]  # the last gives our options, from its outputs

_MACS = {  # from the shapes of a node's inputs and of its first output
    "Conv": lambda inputs, out: math.prod(out) * math.prod(inputs[1][1:]),
    "ConvTranspose": lambda inputs, _: math.prod(inputs[0]) * math.prod(inputs[1][1:]),
    "Gemm": lambda inputs, out: math.prod(inputs[0]) * out[1],
    "MatMul": lambda inputs, out: math.prod(out) * inputs[0][-1],
    **dict.fromkeys(("GRU", "LSTM", "RNN"), lambda x, _: math.prod(x[0][:2]) * (math.prod(x[1]) + math.prod(x[2]))),
}


def silero(rate: int, samples: int, dims: dict[str, int]) -> Case:
    path = from_wheel("silero-vad", "silero_vad/data/silero_vad.onnx")
    feeds = {"input": np.zeros((1, samples), "f4"), "state": np.zeros((2, 1, 128), "f4"), "sr": np.array(rate)}
    return path, feeds, lambda _: {"dims": dims, "input_shapes": {x: feeds[x].shape for x in ("input", "state")}}


def piper() -> Case:
    path = hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    feeds = {"input": np.arange(20, 28)[None], "input_lengths": np.array([8]), "scales": np.array([0, 1, 0], "f4")}
    return Path(path), feeds, lambda outputs: {"dims": {"phonemes": 8, "/Cast_output_0": outputs[0].size // 256}}


def kokoro() -> Case:
    path = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    feeds = {"input_ids": np.array([[0, 50, 83, 0]]), "style": np.zeros((1, 256), "f4"), "speed": np.array([4], "f4")}
    return Path(path), feeds, lambda outputs: {"dims": {"sequence_length": 4, "num_samples": outputs[0].size}}


def keras() -> Case:
    path = HERE / ".peers" / "keras.onnx"
    shape = run_peer("tf2onnx", ["tensorflow-cpu", "tf2onnx"], "in_keras.py", str(path))
    return path, {"x": np.zeros(shape, "f4")}, lambda _: {}


CASES: dict[str, Callable[[], Case]] = {
    "silero": lambda: silero(16_000, 576, {}),
    "silero-8k": lambda: silero(8_000, 288, {"sr": 8_000}),
    "keras": keras,
    "piper": piper,
    "kokoro": kokoro,
}


def in_runtime(path: Path, feeds: Feeds) -> tuple[int, list[np.ndarray]]:
    """The MACs of every node that runs, in subgraphs too, from the shapes in a profile; and the outputs."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")  # packed weights have no shape there
    with tempfile.TemporaryDirectory() as scratch:
        options.enable_profiling, options.profile_file_prefix, options.log_severity_level = True, f"{scratch}/run", 3
        session = onnxruntime.InferenceSession(path, options)
        outputs = session.run(None, feeds)
        events = json.loads(Path(session.end_profiling()).read_text("utf-8"))
    macs = 0
    for call in (event["args"] for event in events if event["name"].endswith("_kernel_time")):
        if call["op_name"] in _MACS:
            inputs, results = ([next(iter(x.values())) for x in call[f"{io}_type_shape"]] for io in ("input", "output"))
            macs += _MACS[call["op_name"]](inputs, results[0])
    return macs, outputs


def main() -> None:
    is_right = True
    for name in sys.argv[1:] or CASES:
        path, feeds, options_for = CASES[name]()
        expected, outputs = in_runtime(path, feeds)
        options, start = options_for(outputs), time.perf_counter()
        workload = read_workload(path, **options)
        hosted = sum(layer.kind == "host" for layer in workload.layers)
        print(f"{name} {options}: {workload.total_macs:,} MACs, and {expected:,} in ONNX Runtime.", flush=True)
        result = stream_sim.evaluate(workload, "quad_core")
        violations = check_schedule(result.schedule.as_dict())
        print(
            f"  {len(workload.layers):,} layers, {hosted} on the host, {result.latency:,.0f} cycles, "
            f"{len(violations)} violations, {time.perf_counter() - start:.0f} s"
        )
        is_right &= workload.total_macs == expected and not violations
    sys.exit(not is_right)


if __name__ == "__main__":
    main()
