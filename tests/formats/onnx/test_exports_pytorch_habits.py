"""Graphs in the forms that PyTorch's exporters give them."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from stream_sim.formats.workload import read_workload


def read(nodes, shape, constants):
    protos = [
        helper.make_node(op, reads.split(), [result], result, **dict(*rest)) for op, reads, result, *rest in nodes
    ]
    graph = helper.make_graph(
        protos,
        "export",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_empty_tensor_value_info(nodes[-1][2])],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()],
    )
    return read_workload(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]))


@pytest.mark.parametrize("batch", [1, 3])
def test_tokens_stay_on_ox_when_they_come_before_the_batch(batch):
    nodes = [
        ("LayerNormalization", "x scale", "norm"),
        ("Transpose", "norm", "swapped", {"perm": [1, 0, 2]}),
        ("MatMul", "swapped w", "projected"),
    ]
    layer = read(nodes, (batch, 5, 8), {"scale": np.ones(8, "f"), "w": np.ones((8, 24), "f")}).layers[-1]
    assert [layer.named_dims[loop] for loop in ("B", "OX", "C", "K")] == [batch, 5, 8, 24]
    assert (layer.macs, layer.output.shape) == (batch * 5 * 8 * 24, (5, batch, 24))


@pytest.mark.parametrize(("shape", "is_norm"), [([1, 4, 1], True), ([1, 1, 4], False)])
def test_a_layer_norm_may_drop_its_axis_if_a_reshape_puts_it_back(shape, is_norm):
    nodes = [
        ("ReduceMean", "x axes", "mean"),
        ("Sub", "x mean", "centred"),
        ("Mul", "centred centred", "square"),
        ("ReduceMean", "square axes", "variance", {"keepdims": 0}),
        ("Reshape", "variance shape", "reshaped"),
        ("Sqrt", "reshaped", "deviation"),
        ("Div", "centred deviation", "y"),
    ]
    workload = read(nodes, (1, 4, 4), {"axes": [-1], "shape": shape})
    assert ([layer.op for layer in workload.layers] == ["LayerNormalization"]) == is_norm


def test_assigning_to_a_large_slice_is_a_view():
    """`x[:, 8:] = relu(x[:, 8:])`, with a pair of indices for each of its 2,048 elements."""
    nodes = [
        ("Slice", "x start end axes", "part"),
        ("Relu", "part", "new"),
        ("Expand", "rows grid", "all_rows"),
        ("Expand", "columns grid", "all_columns"),
        ("Concat", "all_rows all_columns", "positions", {"axis": -1}),
        ("ScatterND", "x positions new", "y"),
    ]
    indices = {"rows": np.arange(32).reshape(-1, 1, 1), "columns": np.arange(8, 72).reshape(-1, 1), "grid": [32, 64, 1]}
    workload = read(nodes, (32, 72), {"start": [8], "end": [72], "axes": [1]} | indices)
    assert [layer.op for layer in workload.layers] == ["Relu"]
    assert {source.tensor.name for source in workload.outputs[0].sources} == {"x", "new"}
