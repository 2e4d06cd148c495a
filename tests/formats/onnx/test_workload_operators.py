"""Each operator's loop nest. Where it can be, a nest is run and held against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from small_models import loops, model, node, read, run, tensor_names, whole_loops
from workload_checks import run_nest

from stream_sim.formats.workload import read_workload
from stream_sim.report.inspect.summary import summarize


def check_against_runtime(op, shapes, constant="", scale=1, **attributes):
    rng = np.random.default_rng(0)
    arrays = {n: rng.integers(1, 9, shape).astype(np.float32) for n, shape in zip("ab", shapes, strict=False)}
    feeds = {name: array for name, array in arrays.items() if name != constant}
    small = model(
        [node(op, ",".join(arrays), "y", **attributes)],
        {name: array.shape for name, array in feeds.items()},
        {name: array for name, array in arrays.items() if name == constant},
        opset=19 if op == "AveragePool" else 12,
    )
    (layer,) = read_workload(small).layers
    expected = run(small, feeds)
    assert layer.output.shape == expected.shape
    np.testing.assert_allclose(run_nest(layer, arrays), expected * scale, rtol=1e-5)
    return layer


@pytest.mark.parametrize(
    ("shapes", "attributes", "expected"),
    [
        ([(2, 3, 11), (4, 3, 3)], {"dilations": [2]}, {"B": 2, "K": 4, "C": 3, "OX": 7, "FX": 3}),
        (
            [(1, 6, 8, 9), (4, 3, 3, 2)],
            {"group": 2, "strides": [2, 1], "pads": [1, 0, 2, 1]},
            {"G": 2, "K": 2, "C": 3, "OY": 5, "OX": 9, "FY": 3, "FX": 2},
        ),
        ([(1, 3, 4, 4), (3, 1, 3, 3)], {"group": 3}, {"G": 3, "OY": 2, "OX": 2, "FY": 3, "FX": 3}),
        ([(1, 1, 4, 5, 6), (1, 1, 2, 1, 3)], {}, {"OZ": 3, "OY": 5, "OX": 4, "FZ": 2, "FX": 3}),
        ([(1, 1, 8), (1, 1, 3)], {"auto_pad": "SAME_UPPER", "strides": [2]}, {"OX": 4, "FX": 3}),
        ([(1, 1, 8), (1, 1, 3)], {"auto_pad": "SAME_LOWER", "strides": [2]}, {"OX": 4, "FX": 3}),
        ([(1, 1, 8), (1, 1, 3)], {"auto_pad": "VALID", "strides": [2]}, {"OX": 3, "FX": 3}),
    ],
)
def test_convolution(shapes, attributes, expected):
    assert loops(check_against_runtime("Conv", shapes, "b", **attributes)) == expected


@pytest.mark.parametrize(
    ("shapes", "constant", "expected"),
    [
        ([(3, 4), (4, 5)], "b", {"OX": 3, "C": 4, "K": 5}),
        ([(3, 4), (4, 5)], "a", {"K": 3, "C": 4, "OX": 5}),
        ([(4,), (4,)], "", {"C": 4}),
        ([(4,), (2, 4, 3)], "", {"G": 2, "C": 4, "K": 3}),
        ([(2, 3, 4), (4,)], "b", {"B": 2, "OX": 3, "C": 4}),
        ([(2, 6, 3, 4), (2, 6, 4, 5)], "", {"B": 2, "G": 6, "OX": 3, "C": 4, "K": 5}),
        ([(2, 1, 3, 4), (5, 4, 6)], "", {"B": 2, "G": 5, "OX": 3, "C": 4, "K": 6}),
        ([(1, 7, 3, 4), (4, 5)], "b", {"OY": 7, "OX": 3, "C": 4, "K": 5}),
        ([(2, 3, 4, 5, 1, 2), (3, 1, 1, 2, 1)], "", {"B": 2, "G": 3, "OZ": 4, "OY": 5, "C": 2}),
    ],
)
def test_matmul(shapes, constant, expected):
    layer = check_against_runtime("MatMul", shapes, constant)
    assert loops(layer) == expected
    assert [operand.is_constant for operand in layer.inputs] == [False, bool(constant)]


@pytest.mark.parametrize("constant", ["a", "b"])
@pytest.mark.parametrize(("trans_a", "trans_b"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_gemm(constant, trans_a, trans_b):
    shapes = [(4, 3) if trans_a else (3, 4), (5, 4) if trans_b else (4, 5)]
    layer = check_against_runtime("Gemm", shapes, constant, transA=trans_a, transB=trans_b)
    assert (layer.macs, loops(layer)["K"]) == (60, 3 if constant == "a" else 5)
    assert layer.inputs[1].is_constant


@pytest.mark.parametrize(("addend", "is_moved"), [((), False), ((5,), False), ((3, 1), True), ((3, 5), True)])
def test_gemm_moves_an_addend_that_is_no_bias(addend, is_moved):
    (layer,) = read([node("Gemm", "x,w,c", "y")], {"x": (3, 4)}, {"w": (4, 5), "c": addend}).layers
    assert tensor_names(layer) == ["x", "w"] + ["c"] * is_moved


def test_average_pools_sum_their_windows():
    window = {"kernel_shape": [3, 2], "strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 1, 1]}
    layer = check_against_runtime("AveragePool", [(2, 3, 7, 6)], scale=6, count_include_pad=1, **window)
    assert (layer.kind, layer.macs) == ("pool", 0)
    assert loops(layer) == {"B": 2, "G": 3, "OY": 4, "OX": 5, "FY": 3, "FX": 2}
    layer = check_against_runtime("GlobalAveragePool", [(1, 3, 4, 5)], scale=20)
    assert loops(layer) == {"G": 3, "FY": 4, "FX": 5}


@pytest.mark.parametrize("opset", [12, 18])
@pytest.mark.parametrize(("size", "kernel", "stride", "pad"), [(6, 3, 2, 0), (5, 2, 2, 1), (7, 3, 3, 1)])
def test_ceil_mode_counts_the_windows_that_a_runtime_does(opset, size, kernel, stride, pad):
    pool = node("MaxPool", "x", "y", kernel_shape=[kernel], strides=[stride], pads=[pad, pad], ceil_mode=1)
    small = model([pool], {"x": (1, 1, size)}, opset=opset)
    expected = run(small, {"x": np.zeros((1, 1, size), np.float32)})
    assert read_workload(small).layers[0].output.shape == expected.shape


def test_a_window_larger_than_its_input_ends_with_it():
    pool = node("AveragePool", "x", "y", kernel_shape=[1280, 1280], strides=[1280, 1280], ceil_mode=1)
    assert loops(read([pool], {"x": (1, 8, 7, 5)}).layers[0]) == {"G": 8, "FY": 7, "FX": 5}


def test_lrn_reads_neighbouring_channels():
    (layer,) = read([node("LRN", "x", "y", size=4)], {"x": (1, 6, 1, 1)}).layers
    sums = run_nest(layer, {"x": 10.0 ** np.arange(6).reshape(1, 6, 1, 1)})
    assert sums.ravel().tolist() == [111, 1111, 11110, 111100, 111000, 110000]
    assert whole_loops(layer) == {"C"}


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ({"axes": [2, 3]}, {"B": 2, "G": 3, "FY": 4, "FX": 5}),
        ({"axes": [-3], "keepdims": 0}, {"B": 2, "C": 3, "OY": 4, "OX": 5}),
        ({"keepdims": 0}, {"FZ": 2, "C": 3, "FY": 4, "FX": 5}),
    ],
)
def test_reduction(attributes, expected):
    assert loops(check_against_runtime("ReduceSum", [(2, 3, 4, 5)], **attributes)) == expected


def test_reduction_takes_its_axes_from_an_input_or_does_nothing():
    assert loops(read([node("ReduceMax", "x,a", "y")], {"x": (2, 3)}, {"a": [1]}).layers[0]) == {"B": 2, "C": 3}
    (layer,) = read([node("ReduceSum", "x", "y", noop_with_empty_axes=1)], {"x": (2, 3)}).layers
    assert loops(layer) == {"B": 2, "G": 3}


@pytest.mark.parametrize("shapes", [[(2, 1, 4), (3, 1)], [(), (5,)], [(2, 3, 2, 1, 3, 2, 2), (2, 1)]])
def test_elementwise_broadcasts(shapes):
    assert check_against_runtime("Mul", shapes).kind == "elementwise"


def test_a_sum_of_three_is_two_operations():
    (layer,) = read([node("Sum", "a,b,c", "y")], dict.fromkeys("abc", (1, 8, 5))).layers
    assert (layer.ops_per_point, loops(layer)) == (2, {"G": 8, "OX": 5})


def test_elementwise_names_its_axes_as_its_producer_did():
    nodes = [node("MatMul", "x,w", "m"), node("Transpose", "m", "t", perm=[2, 0, 1]), node("Add", "r,t", "y")]
    layers = read(nodes, {"x": (2, 7, 4), "r": (5, 2, 7)}, {"w": (4, 5)}).layers
    assert loops(layers[1]) == {"B": 2, "OX": 7, "G": 5}


@pytest.mark.parametrize(
    ("opset", "attributes", "expected"),
    [(11, {}, {"G", "OY", "OX"}), (11, {"axis": 2}, {"OY", "OX"}), (13, {}, {"OX"}), (13, {"axis": 1}, {"G"})],
)
def test_softmax_keeps_its_axes_whole(opset, attributes, expected):
    (layer,) = read([node("Softmax", "x", "y", **attributes)], {"x": (2, 3, 4, 5)}, opset=opset).layers
    assert (layer.kind, whole_loops(layer)) == ("reduce", expected)


def test_standalone_batch_norm_reads_a_scale_and_a_bias():
    nodes = [node("BatchNormalization", "x,s,b,m,v", "y")]
    (layer,) = read(nodes, {"x": (1, 3, 4, 5)}, dict.fromkeys("sbmv", (3,))).layers
    assert (tensor_names(layer), loops(layer)) == (["x", "s", "b"], {"G": 3, "OY": 4, "OX": 5})


@pytest.mark.parametrize(
    ("variant", "shape", "constants", "outputs"),
    [
        (node("Hardmax", "x", "y"), (1, 2, 4), {}, "y"),
        (node("Conv", "x,w", "y"), (1, 1, 2, 2, 2, 2), {"w": (1, 1, 1, 1, 1, 1)}, "y"),
        (node("MaxPool", "x", "y,i", kernel_shape=[2]), (1, 2, 4), {}, "yi"),
        (node("Pad", "x,p", "y", mode="reflect"), (4,), {"p": [-1, 1]}, "y"),
        (node("Dropout", "x,,t", "y"), (4,), {"t": True}, "y"),
        (node("Relu", "x", "y"), (2,) * 7, {}, "y"),
        (node("BatchNormalization", "x,s,s,s,s", "y,m,v", training_mode=1), (2, 3), {"s": (3,)}, "y"),
    ],
)
def test_what_is_not_modelled_is_named(variant, shape, constants, outputs):
    workload = read([variant], {"x": shape}, constants, list(outputs))
    assert summarize(workload)["host_ops"] == ["y"]
    assert len(workload.layers[0].outputs) == len(outputs)
    assert workload.assumptions[0].startswith(f"{variant.op_type} runs on the host")


def test_an_operator_of_another_domain_is_not_mistaken_for_ours():
    nodes = [node("Relu", "x", "h", domain="acme"), node("Relu", "h", "y")]
    layers = read(nodes, {"x": (4,)}, stored={"h": (9,)}).layers
    assert [(layer.op, layer.kind) for layer in layers] == [("acme.Relu", "host"), ("Relu", "elementwise")]
    assert layers[1].output.shape == (9,)


def test_control_flow_reads_what_its_branches_capture():
    result = helper.make_tensor_value_info("n", TensorProto.FLOAT, (4,))
    branch = helper.make_graph([node("Neg", "r", "n")], "branch", [], [result])
    choice = node("If", "c", "y", then_branch=branch, else_branch=branch)
    nodes = [node("Relu", "x", "r"), node("Cast", "flag", "c", to=TensorProto.BOOL), choice]
    layer = next(layer for layer in read(nodes, {"x": (4,), "flag": ()}).layers if "y/n" in layer.origin)
    assert (layer.kind, layer.origin[0], tensor_names(layer)) == ("elementwise", "r", ["x"])
