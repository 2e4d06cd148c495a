"""Workloads of one layer, named "layer", from the sizes that a peer lists."""

from onnx import TensorProto, helper

from stream_sim.formats.workload import read_workload


def one_layer(op, input_shape, weight_shape, **attributes):
    weights = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=weight_shape, data_location=TensorProto.EXTERNAL)
    weights.external_data.add(key="location", value="absent")  # only their shape counts
    graph = helper.make_graph(
        [helper.make_node(op, ["x", "w"], ["y"], "layer", **attributes)],
        "one_layer",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, input_shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [weights],
    )
    return read_workload(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]))
