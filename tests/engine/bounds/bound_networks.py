"""Small networks for the bounds."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def network(nodes, shape, weights):
    """From the input "x" to the last node's output."""
    graph = helper.make_graph(
        nodes,
        "toy",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)],
        [helper.make_tensor_value_info(nodes[-1].output[0], TensorProto.FLOAT, None)],
        [numpy_helper.from_array(np.ones(sizes, np.float32), name) for name, sizes in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def classifier(channels, side, widths, batch=1, convolutions=2):
    """3 x 3 convolutions that keep the shape, and then fully connected layers of these widths."""
    nodes, weights, x = [], {}, "x"
    for name in (f"conv{n}" for n in range(convolutions)):
        nodes.append(helper.make_node("Conv", [x, f"{name}_w"], [x := f"{name}_out"], name, pads=[1] * 4))
        weights[f"{name}_w"] = (channels, channels, 3, 3)
    nodes.append(helper.make_node("Flatten", [x], [x := "flat"]))
    for n, sizes in enumerate(zip([channels * side * side, *widths], widths, strict=False)):
        nodes.append(helper.make_node("MatMul", [x, f"fc{n}_w"], [x := f"fc{n}_out"], f"fc{n}"))
        weights[f"fc{n}_w"] = sizes
    return network(nodes, [batch, channels, side, side], weights)
