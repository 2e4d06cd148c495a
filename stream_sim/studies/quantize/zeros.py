"""Which elements of a model's values are zero. In a quantised value, those are the ones at its zero point."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import onnx
from onnx import numpy_helper

from stream_sim.formats.onnx.constants import Arrays, evaluator_of
from stream_sim.formats.onnx.graph import domain_name
from stream_sim.model.workload.imported import ImportedGraph
from stream_sim.studies.quantize.float_model import OPSET, attributes_of, first_quantised, producers_of, upstream
from stream_sim.support.errors import InputError

Fetch = Callable[[str], np.ndarray | None]
"""A value's elements by its name, if they can be had."""

_QUANTISERS = ("QuantizeLinear", "DynamicQuantizeLinear")
_REARRANGING = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose")
_KEEPING_CODES = (*_REARRANGING, "Concat", "Split", "Slice", "Gather", "Pad", "Resize", "MaxPool", "NhwcMaxPool")
# How many inputs after an operand its zero point comes. It is 2 for the QLinear operators too.
_ZERO_POINT_AFTER = {
    **dict.fromkeys(("DequantizeLinear", "ConvInteger", "MatMulInteger", "QGemm", "DynamicQuantizeMatMul"), 2),
    "MatMulIntegerToFloat": 4,
}


class _ZeroPoint(NamedTuple):
    name: str  # "" is 0
    axis: int | None  # along which it may vary; None if the value is rearranged before it applies
    block: int = 0


class Zeros:
    def __init__(self, model: onnx.ModelProto, graph: ImportedGraph, label: str) -> None:
        self._model, self._graph, self._label = model, graph, label
        self._producers, self._is_quantised = producers_of(model), bool(first_quantised(graph))
        self._stored: dict[str, onnx.TensorProto | onnx.SparseTensorProto] = {
            **{tensor.name: tensor for tensor in model.graph.initializer},
            **{tensor.values.name: tensor for tensor in model.graph.sparse_initializer},
        }
        self._outputs = {tensor.name: tensor for tensor in graph.outputs}
        self._readers: dict[str, list[onnx.NodeProto]] = defaultdict(list)
        for node in model.graph.node:
            for name in dict.fromkeys(node.input):
                self._readers[name].append(node)
        own = {*self._producers, *self._stored, *(info.name for info in model.graph.input)}
        self.values = {name: tensor for name, tensor in graph.tensors_by_name.items() if name in own}

    def as_stored(self, name: str) -> str:
        """A value that is only read quantised is stored so, and the quantiser may stand for its ReLU."""
        at = name
        while at not in self._outputs and (readers := self._readers[at]) and all(x.input[0] == at for x in readers):
            if all(node.op_type in _QUANTISERS for node in readers):
                return next((node.output[0] for node in readers if node.output[0] in self.values), name)
            if len(readers) > 1 or readers[0].op_type not in _REARRANGING:
                break
            at = readers[0].output[0]
        return name

    def needed_for(self, name: str) -> list[str]:
        """The values that `nonzeros` fetches."""
        return [name, *(point.name for point in self.zero_points(name) if point.name)]

    def nonzeros(self, name: str, fetch: Fetch) -> np.ndarray | None:
        """True where the value is not zero. None if its elements are unknown, or which of them stand for zero."""
        if (elements := fetch(name)) is None:
            return None
        if not self._has_codes(name):
            return np.asarray(elements != 0)
        zeros = [_spread(point, fetch, elements.shape) for point in self.zero_points(name)]
        if name in self._outputs and (own := self._outputs[name].quantization) and len(set(own.zero_point)) == 1:
            zeros.append(np.asarray(own.zero_point[0]))
        if not zeros or any(zero is None or (zero != zeros[0]).any() for zero in zeros):
            return None
        return np.asarray(elements != zeros[0])

    def zero_points(self, name: str) -> Iterator[_ZeroPoint]:
        """Those that its readers apply."""
        pending, seen = [name] * self._has_codes(name), {name}
        while pending:
            for node in self._readers[at := pending.pop()]:
                if node.op_type in _KEEPING_CODES:
                    pending += [each for each in node.output if each not in seen and self._has_codes(each)]
                    seen.update(node.output)
                elif after := 2 if node.op_type.startswith("QLinear") else _ZERO_POINT_AFTER.get(node.op_type):
                    position = list(node.input).index(at)
                    point = node.input[position + after] if position + after < len(node.input) else ""
                    axis = _channel_axis(node, position) if at == name else None
                    yield _ZeroPoint(point, axis, attributes_of(node).get("block_size", 0))

    def constant(self, name: str) -> np.ndarray | None:
        """Its elements, if they are stored or follow from stored ones by standard operators."""
        needed = upstream([name], self._producers)
        found = {each: self._elements(each) for each in needed & self._stored.keys()}
        opset = next((entry.version for entry in self._model.opset_import if not domain_name(entry.domain)), OPSET)
        for node in self._model.graph.node if name not in found else ():
            if needed.intersection(node.output) and found.keys() >= set(filter(None, node.input)):
                found |= _evaluated(node, found, opset)
        return found.get(name)

    def _has_codes(self, name: str) -> bool:
        is_narrow = name in self.values and re.fullmatch(r"u?int(2|4|8|16)", self.values[name].dtype)
        return self._is_quantised and bool(is_narrow)

    def _elements(self, name: str) -> np.ndarray:
        tensor = self._stored[name]
        try:
            if isinstance(tensor, onnx.TensorProto):
                return numpy_helper.to_array(tensor)
            values, indices = map(numpy_helper.to_array, (tensor.values, tensor.indices))
            dense = np.zeros(tensor.dims, values.dtype)
            dense.flat[indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), dense.shape)] = values
            return dense
        except (ValueError, TypeError, KeyError, IndexError):
            cure = "Export or download the .onnx file again."
            raise InputError(f'{self._label}: the weights "{name}" are damaged. {cure}') from None


def _channel_axis(node: onnx.NodeProto, position: int) -> int:
    attributes = attributes_of(node)
    if node.op_type == "DequantizeLinear":
        return int(attributes.get("axis", 1))
    if "Conv" in node.op_type or attributes.get("transB"):
        return 0
    return -1 if position else -2  # a matmul's right operand has one for each column, and its left for each row


def _spread(point: _ZeroPoint, fetch: Fetch, shape: tuple[int, ...]) -> np.ndarray | None:
    """A zero point that broadcasts over its value."""
    if (given := fetch(point.name) if point.name else np.zeros(())) is None:
        return None
    zero = given.astype(np.int32)
    if len(distinct := np.unique(zero)) == 1:
        return distinct.reshape(())
    if point.axis is None:
        return None
    try:
        if point.block:
            zero = zero.take(np.arange(shape[point.axis]) // point.block, point.axis)
        elif zero.ndim == 1:
            zero = np.moveaxis(zero.reshape(-1, *[1] * (len(shape) - 1)), 0, point.axis)
        return np.broadcast_to(zero, shape)
    except (ValueError, IndexError):  # it does not suit the value
        return None


def _evaluated(node: onnx.NodeProto, values: Arrays, opset: int) -> Arrays:
    if node.op_type in ("Loop", "Scan", "If"):  # their work has no bound
        return {}
    if node.op_type in ("QuantizeLinear", "DequantizeLinear"):  # the evaluator has only their later versions
        opset = max(opset, OPSET)
    return evaluator_of(node, opset)(values)
