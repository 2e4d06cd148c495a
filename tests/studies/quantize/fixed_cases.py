"""Small models with weights, and the SNR as anyone would measure it."""

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper


def model_of(nodes, weights, inputs, outputs=("y",), opset=17):
    graph = helper.make_graph(
        nodes,
        "small",
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in inputs.items()],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
        [numpy_helper.from_array(np.asarray(values, np.float32), name) for name, values in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def cnn(outlier=None, batch=1):
    """Three convolutions of 16 channels on 8 x 8, a residual sum, a pool and a classifier."""
    rng = np.random.default_rng(0)
    weights = {f"w{n}": rng.normal(0, 0.1, (16, 16, 3, 3)) for n in (1, 2, 3)}
    weights |= {f"b{n}": rng.normal(0, 0.1, 16) for n in (1, 2, 3)} | {"wf": rng.normal(0, 0.1, (32, 256))}
    if outlier:
        weights[outlier[0]][3, 5, 1, 1] = outlier[1]
    node = helper.make_node
    nodes = [
        node("Conv", ["x", "w1", "b1"], ["c1"], "conv1", pads=[1] * 4),
        node("Relu", ["c1"], ["r1"], "relu1"),
        node("Conv", ["r1", "w2", "b2"], ["c2"], "conv2", pads=[1] * 4),
        node("Relu", ["c2"], ["r2"], "relu2"),
        node("Conv", ["r2", "w3", "b3"], ["c3"], "conv3", pads=[1] * 4),
        node("Add", ["c3", "r1"], ["sum"], "add"),
        node("MaxPool", ["sum"], ["pooled"], "pool", kernel_shape=[2, 2], strides=[2, 2]),
        node("Flatten", ["pooled"], ["flat"], "flatten"),
        node("Gemm", ["flat", "wf"], ["y"], "fc", transB=1),
    ]
    return model_of(nodes, weights, {"x": [batch, 16, 8, 8]})


def images(count=6):
    return np.random.default_rng(1).normal(size=(count, 16, 8, 8)).astype(np.float32)


def plain_snr_db(exact, rounded, samples):
    """Of the first output. Each model is a path or a message."""
    sessions = [
        onnxruntime.InferenceSession(x.SerializeToString() if hasattr(x, "graph") else str(x)) for x in (exact, rounded)
    ]
    a, b = (np.concatenate([s.run(None, x)[0].ravel() for x in samples]).astype(float) for s in sessions)
    return 10 * np.log10((a**2).sum() / ((a - b) ** 2).sum())
