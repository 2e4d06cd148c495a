"""Small models with random weights, and what their rewritten graphs compute in ONNX Runtime."""

from collections import Counter

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

from stream_sim.formats.onnx.graph import build_graph
from stream_sim.formats.onnx.graph_inputs import settle_inputs
from stream_sim.formats.onnx.rewrite.builder import OPSET, Scope
from stream_sim.formats.onnx.rewrite.simplifying import CONTROL
from stream_sim.formats.onnx.rewrite.walk import Walk
from stream_sim.formats.workload import read_workload

RUNTIME = "com.microsoft"


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def integers(dtype, low, high, *shape):
    return np.random.default_rng([high, *shape]).integers(low, high, shape).astype(dtype)


def node(op, inputs, outputs="y", name=None, **attributes):
    """A node named after its first output. Names are separated by commas, and `ms.` is ONNX Runtime's domain."""
    domain, outputs = RUNTIME if op.startswith("ms.") else "", outputs.split(",")
    return helper.make_node(
        op.removeprefix("ms."), inputs.split(","), outputs, name or outputs[0], domain=domain, **attributes
    )


def info(name, array):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)


def model(nodes, feeds, constants=None, outputs=None, opset=23):
    graph = helper.make_graph(
        nodes,
        "small",
        [info(name, array) for name, array in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs or filter(None, nodes[-1].output)],
        [numpy_helper.from_array(np.asarray(array), name) for name, array in (constants or {}).items()],
    )
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid(RUNTIME, 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets)


def run(onnx_model, feeds):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 3, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(onnx_model.SerializeToString(), options).run(None, feeds)


def rewritten(original, feeds):
    """The graph after the walk, with the free nodes still in it, as a model."""
    graph = build_graph(original.graph, {entry.domain: entry.version for entry in original.opset_import}, {})
    settle_inputs(graph, original.graph, {}, {}, [])
    Walk(graph, original.graph, {}, Scope(graph.sources, set()), CONTROL).run()
    nodes = []
    for part in graph.nodes:
        inputs = [part.inputs[i].name if i in part.inputs else "" for i in range(max(part.inputs) + 1)]
        nodes.append(helper.make_node(part.op, inputs, [value.name for value in part.outputs.values()]))
        nodes[-1].attribute.extend(part.proto.attribute)
    constants = {name: value.data for name, value in graph.sources.items() if value.data is not None}
    constants |= {tensor.name: numpy_helper.to_array(tensor) for tensor in original.graph.initializer}
    return model(nodes, feeds, constants, [value.name for value in graph.outputs], OPSET), graph.outputs


def check(nodes, feeds, constants=None, macs=None, tolerance=1e-4, reference=run, **options):
    """The rewritten graph computes what the original does, in the shapes inferred, with nothing on the host."""
    original = model(nodes, feeds, constants, **options)
    plain, outputs = rewritten(original, feeds)
    for expected, found, value in zip(reference(original, feeds), run(plain, feeds), outputs, strict=True):
        assert expected.shape == found.shape == value.shape
        np.testing.assert_allclose(found.astype(float), expected.astype(float), rtol=1e-4, atol=tolerance)
    workload = read_workload(original)
    assert on_host(workload) == []
    assert macs is None or workload.total_macs == macs
    return workload


def on_host(workload):
    return [layer.name for layer in workload.layers if layer.kind == "host"]


def macs_by_node(workload):
    macs = Counter()
    for layer in workload.layers:
        macs.update(dict.fromkeys(layer.origin, layer.macs))
    return macs


def widths(layer):
    return [operand.bits for operand in layer.inputs + layer.outputs]


def assumes(workload, text):
    return any(text in assumption for assumption in workload.assumptions)
