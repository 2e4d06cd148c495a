"""Finds the constants of a graph, and the values of those small enough to decide a shape."""

import math
import warnings
from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
import onnx
from onnx import helper, numpy_helper

from stream_sim.formats.onnx.external import external_tensors
from stream_sim.formats.onnx.graph import Node, Value, node_reads
from stream_sim.model.workload.limits import shape_fault

Arrays = Mapping[str, np.ndarray]
"""By the names of values."""

MOST_ELEMENTS = 1024
"""The size up to which a constant's value is read or computed."""

MOST_INDICES = 1 << 16
"""The same for indices. To assign to a slice, TorchScript lists every position in it."""

# The values of their inputs, or their attributes, say how large the result is.
_EXPANDING = {
    *("AffineGrid", "BlackmanWindow", "CenterCropPad", "Col2Im", "ConstantOfShape", "DFT", "Expand", "HammingWindow"),
    *("HannWindow", "MaxUnpool", "MelWeightMatrix", "OneHot", "Pad", "Range", "Resize", "STFT", "Tile", "Upsample"),
}


def is_worth_computing(shape: tuple[int, ...], element_type: int) -> bool:
    most = MOST_INDICES if element_type == onnx.TensorProto.INT64 else MOST_ELEMENTS
    return math.prod(filter(None, shape)) <= most


def is_cheap(node: Node, types: Mapping[int, tuple[tuple[int, ...], int]]) -> bool:
    """Whether a node takes little time and memory to compute. `types` are those of its outputs that are known."""
    if "pads" in (attribute.name for attribute in node.proto.attribute) and node.op != "Pad":
        return False  # a window's padded input is built whole, however few its results
    is_bounded = bool(types) or node.op not in _EXPANDING
    return is_bounded and all(is_worth_computing(*found) for found in types.values())


def set_constant(value: Value, tensor: onnx.TensorProto | onnx.SparseTensorProto) -> None:
    value.is_constant, value.shape = True, tuple(tensor.dims)
    if isinstance(tensor, onnx.SparseTensorProto):
        value.element_type = tensor.values.data_type
        return
    value.element_type = tensor.data_type
    is_small = not shape_fault(value.shape) and is_worth_computing(value.shape, value.element_type)
    value.data, value.stored = (elements_of(tensor), None) if is_small else (None, tensor)


def elements_of(tensor: onnx.TensorProto) -> np.ndarray | None:
    try:
        return None if tensor.data_location == onnx.TensorProto.EXTERNAL else numpy_helper.to_array(tensor)
    except (ValueError, TypeError, KeyError):  # stripped of its data
        return None


def set_data(value: Value, data: np.ndarray) -> None:
    value.is_constant, value.shape, value.data = True, data.shape, data
    value.element_type = helper.np_dtype_to_tensor_dtype(data.dtype)


def read_literal(node: Node) -> bool:
    """Fills in the output of a node that needs no input's value. Says whether this is one."""
    if 0 not in node.outputs:
        return False
    output = node.outputs[0]
    if node.op == "Constant" and (
        tensor := node.typed("value", onnx.TensorProto) or node.typed("sparse_value", onnx.SparseTensorProto)
    ):
        set_constant(output, tensor)
    elif node.op == "Shape" and 0 in node.inputs:
        shape = node.inputs[0].shape[node.typed("start", int, 0) : node.typed("end", int)]
        set_data(output, np.array(shape, np.int64))
    elif node.op == "Size" and 0 in node.inputs:
        set_data(output, np.array(math.prod(node.inputs[0].shape), np.int64))
    else:
        return False
    return True


def gives_constants(node: Node) -> bool:
    if node.op.startswith("Random") or node.op in ("Bernoulli", "Multinomial"):
        return False
    return node.op == "Constant" or (bool(node.inputs) and all(v.is_constant for v in node.inputs.values()))


def evaluate(node: Node, given: Mapping[str, np.ndarray] | None = None) -> dict[int, np.ndarray]:
    """The outputs of a node by position, if the values of all its inputs are at hand, or given."""
    values = {name: (given or {}).get(value.name, value.data) for name, value in node.named_inputs.items()}
    feeds = {name: data for name, data in values.items() if data is not None}
    if node.domain or len(feeds) < len(values):
        return {}
    results = evaluator_of(node.proto, node.opset)(feeds)
    return {position: results[name] for position in node.outputs if (name := node.proto.output[position]) in results}


def evaluator_of(proto: onnx.NodeProto, opset: int) -> Callable[[Arrays], Arrays]:
    """Runs a standard node in ONNX's reference evaluator. It gives no outputs where that fails."""
    from onnx.reference import ReferenceEvaluator

    reads, writes = (list(dict.fromkeys(filter(None, names))) for names in (node_reads(proto), proto.output))
    inputs, outputs = (list(map(helper.make_empty_tensor_value_info, names)) for names in (reads, writes))
    graph = helper.make_graph([proto], "constant", inputs, outputs)
    evaluator = cache(lambda: ReferenceEvaluator(graph, opsets={"": opset}))
    is_external = any(external_tensors(proto))  # the evaluator would open whatever file they name

    def run(arrays: Arrays) -> Arrays:
        if is_external:
            return {}
        try:
            with warnings.catch_warnings(action="ignore"):
                results = evaluator().run(None, {name: arrays[name] for name in reads})
        except Exception:  # It raises all kinds. Whatever needs the value will report that it is unknown.
            return {}
        pairs = zip(writes, results, strict=True)
        return {name: np.asarray(array) for name, array in pairs if isinstance(array, np.ndarray | np.generic)}

    return run
