"""PyTorch's `export_params=False` lists the weights as inputs, after the data."""

import pytest
from onnx import TensorProto, helper

from stream_sim.formats.workload import read_workload


def read(nodes, inputs):
    infos = [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in inputs.items()]
    protos = [helper.make_node(op, reads, [result], result) for op, reads, result in nodes]
    graph = helper.make_graph(protos, "export", infos, [helper.make_empty_tensor_value_info(nodes[-1][2])])
    return read_workload(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), weight_bits=4)


def test_a_linear_layer_has_constant_weights_and_its_bias_folds():
    nodes = [
        ("LayerNormalization", ["input.1", "norm.weight", "norm.beta"], "norm"),
        ("MatMul", ["norm", "onnx::MatMul_20"], "product"),
        ("Add", ["fc.bias", "product"], "biased"),
        ("Add", ["biased", "past.0"], "sum"),
    ]
    data = {"input.1": (1, 5, 8), "past.0": (1, 5, 6)}
    workload = read(nodes, data | {"norm.weight": (8,), "norm.beta": (8,), "fc.bias": (6,), "onnx::MatMul_20": (8, 6)})
    assert [layer.origin for layer in workload.layers] == [("norm",), ("product", "biased"), ("sum",)]
    assert [operand.bits for operand in workload.layers[1].inputs] == [8, 4]
    assert {name for name, tensor in workload.tensors.items() if tensor.kind == "input"} == set(data)
    assert any("onnx::MatMul_20" in assumption for assumption in workload.assumptions)


@pytest.mark.parametrize("names", [("onnx::MatMul_0", "onnx::MatMul_1"), ("a.1", "b.1"), ("fc.weight", "input.1")])
def test_data_is_not_taken_for_weights(names):
    workload = read([("MatMul", names, "product")], dict.fromkeys(names, (4, 4)))
    assert workload.total_macs == 64
    assert not workload.layers[0].inputs[1].is_constant
