"""The times of a real ONNX Runtime profile land on the right layers, though the file names no node."""

import json
from pathlib import Path

import numpy as np
import onnx.parser
import onnxruntime
import pytest
from toys import chip

import stream_sim

MODEL = """
<ir_version: 8, opset_import: ["": 17, "local": 1]>
unnamed (float[1, 2] x) => (float[1, 6] y) {
    unused = Constant<value = float {1}>()
    u = Constant<value = float[2, 3] {1, 1, 1, 1, 1, 1}>()
    v = Constant<value = float[3, 2] {1, 1, 1, 1, 1, 1}>()
    a = MatMul(x, u)
    b = MatMul(a, v)
    c = local.Twice(b)
    w = Constant<value = float[2, 1] {1, 1}>()
    d = MatMul(c, w)
    z = Constant<value = float[1, 6] {1, 1, 1, 1, 1, 1}>()
    y = MatMul(d, z)
}
<domain: "local", opset_import: ["": 17]>
Twice (p) => (r) { q = Softmax(p) r = Softmax(q) }
"""


@pytest.fixture
def case(tmp_path):
    """Each matmul's time is made the width of its result, which tells them apart."""
    model, options = onnx.parser.parse_model(MODEL), onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "profile")
    options.graph_optimization_level, options.log_severity_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    session.run(None, {"x": np.ones((1, 2), np.float32)})
    profile = Path(session.end_profiling())
    events = json.loads(profile.read_text("utf-8"))
    for event in events:
        if event["name"].endswith("_kernel_time"):
            event["dur"] = event["args"]["output_type_shape"][0]["float"][1]
    profile.write_text(json.dumps(events), encoding="utf-8")
    return stream_sim.analyze(stream_sim.evaluate(model, chip()), out=tmp_path, measured=profile), profile


def test_unnamed_nodes_go_by_the_runtimes_numbers_and_keep_our_names(case):
    report, _ = case
    times = {report["layers"][row["layer"]]["name"]: row["measured_us"] for row in report["measured"]["layers"]}
    assert times == {"MatMul_3": 3, "MatMul_4": 2, "MatMul_8": 1, "MatMul_10": 6}


def test_a_result_that_lacks_those_numbers_is_not_guessed_at(case, tmp_path):
    report, profile = case
    for node in report["imported"]["nodes"]:
        del node["profile_name"]
    (tmp_path / "report.json").write_text(json.dumps(report), encoding="utf-8")
    with pytest.raises(stream_sim.InputError, match="Run the workload again"):
        stream_sim.analyze(tmp_path / "report.json", measured=profile)
