"""Whole graphs: real exports, control flow, local functions and large files."""

import json
import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper
from rewrite_models import assumes, check, macs_by_node, model, node, normal, on_host
from workload_checks import check_runs

from stream_sim.formats.onnx.reader import load_model
from stream_sim.formats.workload import read_workload
from stream_sim.support.errors import InputError

EXPORTS = (
    "einsum_attention_ts",
    "lstm_ts",
    "minilm_ort_fused",
    "resnet18_ort_fused",
    "resnet18_qdq",
    "resnet18_qoperator",
)


@pytest.mark.parametrize("name", EXPORTS)
def test_real_exports_have_exact_macs_and_run(shared, name):
    expected = json.loads((shared / "models" / f"{name}.json").read_text("utf-8"))
    workload = read_workload(shared / "models" / f"{name}.onnx", dims=expected["dims"])
    assert (on_host(workload), workload.total_macs) == ([], expected["total_macs"])
    counted = {name: entry["macs"] for name, entry in expected["nodes"].items() if not entry.get("constant")}
    macs = macs_by_node(workload)
    assert {name: macs[name] for name in counted} == counted
    check_runs(workload)


def test_a_decode_step_runs():
    attention = node(
        "ms.GroupQueryAttention", "qkv,,,pk,pv,n,n,cos,sin", "y,ck,cv", num_heads=4, kv_num_heads=2, do_rotary=1
    )
    feeds = {"x": normal(1, 1, 64), "pk": normal(1, 2, 9, 16), "pv": normal(1, 2, 9, 16), "n": np.zeros(1, np.int32)}
    constants = {"w": normal(64, 128), "cos": normal(16, 8), "sin": normal(16, 8)}
    check_runs(read_workload(model([node("MatMul", "x,w", "qkv"), attention], feeds, constants)))


def test_a_graph_that_onnx_runtime_optimised_keeps_its_macs(tmp_path):
    nodes = [node("Conv", "x,w", "c"), node("Relu", "c", "r"), node("Transpose", "r", "t", perm=[0, 2, 1])]
    nodes += [node("MatMul", "t,r", "m"), node("Sigmoid", "m", "s"), node("Mul", "m,s", "a"), node("Flatten", "a", "f")]
    nodes += [node("Gemm", "f,v", "g"), node("Tanh", "g")]
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "fused.onnx")
    original = model(nodes, {"x": normal(1, 2, 5)}, {"w": normal(3, 2, 2), "v": normal(16, 2)}, opset=17)
    onnxruntime.InferenceSession(original.SerializeToString(), options)
    assert sum(part.domain != "" for part in onnx.load(tmp_path / "fused.onnx").graph.node) >= 3
    workload = read_workload(tmp_path / "fused.onnx")
    assert (on_host(workload), [layer.macs for layer in workload.layers]) == ([], [48, 48, 32])


def body(nodes, inputs=(), outputs=None):
    names = (inputs, outputs or nodes[-1].output)
    return helper.make_graph(nodes, "body", *([helper.make_empty_tensor_value_info(n) for n in own] for own in names))


def choice(data, output):
    product = body([node("Einsum", f"{data},w", "out", equation="ij,jk")])
    return node("If", "c", output, then_branch=product, else_branch=body([node("Concat", "x,x", "out", axis=0)]))


def test_a_known_condition_takes_its_branch():
    nodes = [choice("x", "a"), choice("a", "y")]
    workload = check(nodes, {"x": normal(2, 3)}, {"c": True, "w": normal(3, 3)}, macs=36)
    assert [layer.name for layer in workload.layers] == ["a/out", "y/out"]


@pytest.mark.parametrize(
    ("selection", "shape"),
    [
        (node("NonZero", "x"), (3, 24)),
        (node("Unique", "x"), (24,)),
        (node("Compress", "x,flags", axis=1), (1, 6, 4)),
        (node("NonMaxSuppression", "x,scores,most"), (10, 3)),
    ],
)
def test_data_dependent_shapes_take_their_bound(selection, shape):
    feeds = {"x": normal(1, 6, 4), "flags": normal(6) > 0, "scores": normal(1, 2, 6)}
    workload = read_workload(model([selection], feeds, {"most": np.array([5])}))
    assert (on_host(workload), workload.layers[0].output.shape) == (["y"], shape)
    assert assumes(workload, "at their largest: y")


def test_local_functions_are_inlined():
    opsets = [helper.make_opsetid("", 23), helper.make_opsetid("local", 1)]
    steps = [node("MatMul", "in,weights", "product"), node("Relu", "product", "out")]
    calls = [helper.make_node("Dense", [x, "w"], [y], y, domain="local") for x, y in ("xa", "ay")]
    original = model(calls, {"x": normal(2, 3)}, {"w": normal(3, 3)})
    original.functions.append(helper.make_function("local", "Dense", ["in", "weights"], ["out"], steps, opsets[:1]))
    original.opset_import.append(opsets[1])
    assert [layer.macs for layer in read_workload(original).layers] == [18, 18]


def test_large_weights_are_not_loaded(tmp_path):
    weights = np.zeros((1024, 1024), np.float32)
    literal = helper.make_node("Constant", [], ["v"], value=onnx.numpy_helper.from_array(weights))
    nodes = [literal, node("MatMul", "x,w", "a"), node("MatMul", "a,v", "b"), node("Reshape", "b,shape")]
    path = tmp_path / "large.onnx"
    onnx.save(model(nodes, {"x": normal(1, 1024)}, {"w": weights, "shape": [32, 32]}), path)
    tracemalloc.start()
    loaded = load_model(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100_000
    assert loaded.graph.initializer[0].data_type == TensorProto.FLOAT
    assert read_workload(path).total_macs == 2 * weights.size
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(InputError, match="cut short"):
        read_workload(path)
