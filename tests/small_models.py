"""ONNX models of a few nodes, for tests of the reader."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from stream_sim.formats.workload import read_workload
from stream_sim.model.loops import LOOPS


def node(op, inputs, outputs, name=None, **attributes):
    """A node named after its first output, unless told otherwise. Names are separated by commas."""
    inputs, outputs = inputs.split(",") if inputs else [], outputs.split(",")
    return helper.make_node(op, inputs, outputs, outputs[0] if name is None else name, **attributes)


def model(nodes, inputs, constants=None, outputs=None, opset=18, stored=None):
    """A constant is a shape (tuple) of float weights, a list of integers, or an array."""

    def array(constant):
        if isinstance(constant, tuple):
            return np.ones(constant, np.float32)
        return np.array(constant, np.int64) if isinstance(constant, list) else np.asarray(constant)

    def floats(shapes):
        return [helper.make_tensor_value_info(name, TensorProto.FLOAT, s) for name, s in shapes.items()]

    graph = helper.make_graph(
        nodes,
        "small",
        floats(inputs),
        [helper.make_empty_tensor_value_info(name) for name in outputs or nodes[-1].output[:1]],
        [numpy_helper.from_array(array(constant), name) for name, constant in (constants or {}).items()],
        value_info=floats(stored or {}),
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", opset)])


def read(*arguments, **keywords):
    return read_workload(model(*arguments, **keywords))


def run(onnx_model, feeds):
    """The first output, as ONNX Runtime computes it."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(onnx_model.SerializeToString(), options).run(None, feeds)[0]


def result_of(workload, working_layers):
    """The view that is the only output, or that the layer after these copies into it."""
    (view,) = workload.layers[-1].inputs if len(workload.layers) > working_layers else workload.outputs
    return view


def loops(layer):
    return {loop: size for loop, size in layer.named_dims.items() if size > 1}


def whole_loops(layer):
    return {LOOPS[loop] for loop in layer.whole_loops}


def tensor_names(layer):
    return [source.tensor.name for operand in layer.inputs for source in operand.sources]
