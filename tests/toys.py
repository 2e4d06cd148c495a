"""Small networks and chips whose figures follow from arithmetic."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper


def chain(*layers, channels=16, side=16):
    """Convolutions as (name, output channels, kernel), with same padding, or other operators as (name, op)."""
    nodes, weights, x, inputs = [], [], "x", channels
    for name, *rest in layers:
        if len(rest) == 2:
            outputs, kernel = rest
            weights.append(numpy_helper.from_array(np.ones((outputs, inputs, kernel, kernel), np.float32), f"{name}_w"))
            nodes.append(helper.make_node("Conv", [x, f"{name}_w"], [f"{name}_out"], name, pads=[kernel // 2] * 4))
            inputs = outputs
        else:
            nodes.append(helper.make_node(rest[0], [x], [f"{name}_out"], name))
        x = f"{name}_out"
    graph = helper.make_graph(
        nodes,
        "toy",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, channels, side, side])],
        [helper.make_tensor_value_info(x, TensorProto.FLOAT, None)],
        weights,
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


def chip(cores=1, size="1 MiB", core=None, memory=None, **top):
    """Cores of 8 x 8 PEs over K and C, with one free memory each, on a port of 8 B a cycle and 10 pJ a bit."""
    sram = {"name": "sram", "size": size, "holds": ["inputs", "weights", "outputs"], "energy": "0 pJ/bit"}
    matrix = {"array": {"rows": 8, "cols": 8}, "op_energy": "0.5 pJ", "dataflows": [{"rows": "K", "cols": "C"}]}
    return {
        "name": "toy_chip",
        "clock": "1 GHz",
        "offchip": {"bandwidth": "64 bit/cycle", "energy": "10 pJ/bit"},
        "core_types": {"matrix": matrix | {"memories": [sram | (memory or {})]} | (core or {})},
        "cores": ["matrix"] * cores,
    } | top


def on(*rules, **top):
    """A mapping from (match, cores, further keys), in whole tiles and unfused unless it says otherwise."""
    layers = [{"match": match, "cores": cores, "tile": "whole"} | dict(*more) for match, cores, *more in rules]
    return {"stacks": "none", "layers": layers} | top
