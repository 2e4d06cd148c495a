"""Operators whose MACs are often miscounted. Each count is the outputs times the products that one of them sums."""

import numpy as np
import pytest
from onnx import TensorProto, numpy_helper
from small_models import model, node
from workload_checks import check_form, check_runs, host_ops

from stream_sim.formats.workload import read_workload

IMAGE, FILTERS, SAME = (1, 3, 8, 8), (4, 3, 3, 3), [1] * 4


def conv(image, filters, op="Conv", **attributes):
    return model([node(op, "x,w", "y", **attributes)], {"x": image}, {"w": filters})


def of_inputs(op, a, b, **attributes):
    return model([node(op, "a,b", "y", **attributes)], {"a": a, "b": b})


def weight_from_constant():
    constant = node("Constant", "", "w", value=numpy_helper.from_array(np.ones(FILTERS, np.float32)))
    return model([constant, node("Conv", "x,w", "y")], {"x": IMAGE})


def quantized_conv():
    """The weight is the fourth input."""
    constants = {"s": np.float32(0.1), "z": np.uint8(0), "w": np.ones(FILTERS, np.int8), "wz": np.int8(0)}
    made = model([node("QLinearConv", "x,s,z,w,s,wz,s,z", "y", pads=SAME)], {"x": IMAGE}, constants)
    made.graph.input[0].type.tensor_type.elem_type = TensorProto.UINT8
    return made


def concat_unnamed():
    """No node has a name, and two layers share a weight."""
    halves = [node("Conv", "x,w", half, "") for half in "ab"]
    nodes = [*halves, node("Concat", "a,b,x", "c", "", axis=1), node("Conv", "c,v", "y", "")]
    return model(nodes, {"x": IMAGE}, {"w": (4, 3, 1, 1), "v": (2, 4 + 4 + 3, 1, 1)})


OPERATORS = {
    "open batch": (conv(("N", 3, 8, 8), FILTERS, pads=SAME), 4 * 8 * 8 * 27),
    "open sizes": (conv((1, 3, "H", "W"), FILTERS, pads=SAME), 4 * 10 * 6 * 27),
    "weight from a Constant": (weight_from_constant(), 4 * 6 * 6 * 27),
    "weight as an input": (of_inputs("Conv", IMAGE, FILTERS), 4 * 6 * 6 * 27),
    "not square": (conv((1, 3, 8, 20), (4, 3, 1, 5), strides=[2, 1]), 4 * 4 * 16 * 3 * 5),
    "auto_pad": (conv((1, 3, 15, 15), FILTERS, auto_pad="SAME_UPPER", strides=[2, 2]), 4 * 8 * 8 * 27),
    "depthwise": (conv((1, 32, 56, 56), (32, 1, 3, 3), group=32, pads=SAME), 32 * 56 * 56 * 9),
    "grouped": (conv((1, 32, 56, 56), (32, 8, 3, 3), group=4, pads=SAME), 32 * 56 * 56 * 8 * 9),
    "3-D": (conv((1, 4, 6, 10, 12), (8, 4, 3, 3, 3), pads=[1] * 6), 8 * 6 * 10 * 12 * 4 * 27),
    "1-D, dilated": (conv((1, 16, 100), (32, 16, 5), dilations=[2]), 32 * (100 - 8) * 16 * 5),
    # Here each input meets each tap of each filter, since inserted zeros are no MACs.
    "transposed": (conv((1, 8, 8, 8), (8, 4, 4, 4), "ConvTranspose", pads=SAME, strides=[2, 2]), 8 * 8 * 8 * 4 * 16),
    "quantized": (quantized_conv(), 4 * 8 * 8 * 27),
    "concat": (concat_unnamed(), 2 * (4 * 8 * 8 * 3) + 2 * 8 * 8 * 11),
    "broadcast matmul": (of_inputs("MatMul", (2, 1, 3, 4), (5, 4, 6)), 2 * 5 * 3 * 6 * 4),
    "vector matmul": (of_inputs("MatMul", (4,), (2, 4, 3)), 2 * 3 * 4),
    "transposed Gemm": (of_inputs("Gemm", (7, 3), (5, 7), transA=1, transB=1), 3 * 5 * 7),
}


@pytest.mark.parametrize("name", OPERATORS)
def test_it_has_exact_macs_and_runs(name):
    made, macs = OPERATORS[name]
    workload = read_workload(made, dims={"H": 10, "W": 6} if name == "open sizes" else {})
    check_form(workload)
    assert (workload.total_macs, host_ops(workload)) == (macs, set())
    check_runs(workload)


def test_a_quantized_convolution_writes_the_models_output():
    assert read_workload(quantized_conv()).layers[0].output.name == "y"
