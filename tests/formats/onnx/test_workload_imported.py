"""The record of the graph as the file has it, against the file itself."""

import pickle

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import stream_sim
from stream_sim.formats.deployment import read_deployment
from stream_sim.formats.examples import locate
from stream_sim.formats.workload import read_workload
from stream_sim.model.workload.imported import ImportedNode, ImportedTensor, Quantization
from stream_sim.model.workload.unfolding import unfold

ZIGZAG = [
    {
        "id": 0,
        "operator_type": "Gemm",
        "equation": "O[b][k]+=W[k][c]*I[b][c]",
        "loop_dims": ["B", "K", "C"],
        "loop_sizes": [2, 8, 16],
        "operand_precision": {"W": 8, "I": 4, "O": 16, "O_final": 8},
        "operand_source": {"I": 0, "W": 0},
    }
]


def quantised():
    constants = {"s": np.float32(0.02), "z": np.uint8(128), "t": np.float32(0.5), "w": np.ones((4, 3), np.float32)}
    nodes = [
        helper.make_node("Flatten", ["x"], ["flat"], "flatten"),
        helper.make_node("QuantizeLinear", ["flat", "s", "z"], ["q"], "quantise"),
        helper.make_node("DequantizeLinear", ["q", "s", "z"], ["d"], "dequantise"),
        helper.make_node("MatMul", ["d", "w"], ["m"]),
        helper.make_node("QuantizeLinear", ["m", "t"], ["y"], "last"),
        helper.make_node("Relu", ["m"], ["plain"], "relu"),
    ]
    graph = helper.make_graph(
        nodes,
        "net",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 2, 2])],
        [helper.make_empty_tensor_value_info(name) for name in ("y", "plain")],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def test_nodes_and_shapes_are_those_of_the_file():
    graph = onnx.shape_inference.infer_shapes(
        onnx.load(locate("resnet18", "workloads"), load_external_data=False)
    ).graph
    imported = read_workload("resnet18").imported
    nodes = (ImportedNode(n.name, n.op_type, (*n.input,), (*n.output,), n.name) for n in graph.node)
    assert imported.nodes == tuple(nodes)
    assert graph.value_info
    for info in graph.value_info:
        shape = tuple(dim.dim_value for dim in info.type.tensor_type.shape.dim)
        assert imported.tensors_by_name[info.name].shape == shape


def test_inputs_and_outputs_keep_their_types_and_scales():
    imported = read_workload(quantised()).imported
    assert imported.inputs == (
        ImportedTensor("x", (1, 2, 2), "float32", False, Quantization("uint8", (0.02,), (128,))),
    )
    assert imported.outputs == (
        ImportedTensor("y", (1, 3), "uint8", False, Quantization("uint8", (0.5,), (0,))),
        ImportedTensor("plain", (1, 3), "float32"),
    )
    assert imported.nodes[3].name == "MatMul_3"


def test_it_survives_every_pass_and_a_pickle():
    plain = read_workload(quantised())
    assert unfold(plain).imported == read_deployment(quantised(), batch=3).imported == plain.imported
    scme = stream_sim.evaluate(plain, "quad_core", {"layers": [{"match": "MatMul", "weight_bits": 4}]})
    assert pickle.loads(pickle.dumps(scme)).workload.imported == plain.imported
    both = read_deployment([quantised(), quantised()])
    assert [tensor.name for tensor in both.imported.inputs] == ["net/x", "net_2/x"]
    assert {name for layer in both.layers for name in layer.origin} <= {node.name for node in both.imported.nodes}
    assert {name for node in both.imported.nodes for name in node.inputs} <= both.imported.tensors_by_name.keys()


def test_a_file_of_layers_has_them_as_nodes():
    imported = read_workload(ZIGZAG).imported
    assert [(node.name, node.outputs) for node in imported.nodes] == [("Layer0", ("Layer0[O]",))]
    assert [(tensor.name, tensor.dtype) for tensor in imported.inputs] == [("Layer0[I]", "4 bit")]


def test_an_if_that_is_decided_gives_way_to_its_branch():
    def branch(op):
        nodes = [helper.make_node(op, ["a"], [op], "inner")]
        return helper.make_graph(nodes, op, [], [helper.make_empty_tensor_value_info(op)])

    nodes = [
        helper.make_node("Exp", ["x"], ["a"], "first"),
        helper.make_node("If", ["c"], ["b"], "if", then_branch=branch("Softmax"), else_branch=branch("Tanh")),
        helper.make_node("Add", ["a", "b"], ["y"], "last"),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 4]) for name in "xy")
    graph = helper.make_graph(nodes, "net", [x], [y], [numpy_helper.from_array(np.array(True), "c")])
    workload = read_workload(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]))
    assert [node.op for node in workload.imported.nodes] == ["Exp", "Softmax", "Identity", "Add"]
    assert workload.imported.nodes[1].name == workload.layers[1].origin[0] == "if/inner"
