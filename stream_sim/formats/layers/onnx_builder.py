"""Builds an ONNX model without weights, so that other formats get their layers from the one ONNX reader."""

from typing import Any, NamedTuple

import onnx
from onnx import TensorProto, helper

from stream_sim.model.workload.views import Shape

_OPSET = 20  # the first with Gelu


class Array(NamedTuple):
    """A value of the model."""

    name: str
    shape: Shape


class OnnxBuilder:
    """Nodes are named by the caller, and each result after its node."""

    def __init__(self) -> None:
        self._graph = onnx.GraphProto()
        self._names: set[str] = set()
        self._unread: dict[str, Array] = {}

    def input(self, name: str, shape: Shape) -> Array:
        array = self._new(name, shape)
        self._graph.input.append(_declared(array))
        return array

    def weights(self, layer: str, shape: Shape) -> Array:
        array = self._new(f"{layer}.weight", shape)
        self._graph.initializer.add(
            name=array.name, dims=shape, data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL
        )
        return array

    def node(self, op: str, name: str, inputs: list[Array], shape: Shape, **attributes: Any) -> Array:
        result = self._new(name, shape)
        self._graph.node.append(helper.make_node(op, [x.name for x in inputs], [result.name], name, **attributes))
        for array in inputs:
            self._unread.pop(array.name, None)
        self._unread[result.name] = result
        return result

    def reshape(self, name: str, data: Array, shape: Shape) -> Array:
        return self.node("Reshape", name, [data, self._integers(f"{name}.shape", shape)], shape)

    def crop(self, name: str, data: Array, shape: Shape) -> Array:
        ends = [self._integers(f"{name}.starts", (0,) * len(shape)), self._integers(f"{name}.ends", shape)]
        return self.node("Slice", name, [data, *ends], shape)

    def model(self) -> onnx.ModelProto:
        """Its outputs are the results that nothing reads."""
        model = helper.make_model(self._graph, opset_imports=[helper.make_opsetid("", _OPSET)])
        model.graph.output.extend(map(_declared, self._unread.values()))
        return model

    def _integers(self, name: str, values: Shape) -> Array:
        array = self._new(name, (len(values),))
        self._graph.initializer.append(helper.make_tensor(array.name, TensorProto.INT64, array.shape, values))
        return array

    def _new(self, name: str, shape: Shape) -> Array:
        while name in self._names:
            name += "'"
        self._names.add(name)
        return Array(name, shape)


def _declared(array: Array) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(array.name, TensorProto.FLOAT, array.shape)
