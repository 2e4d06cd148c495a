"""Writes the fixed-point model: the float graph, with QuantizeLinear and DequantizeLinear on its stored values."""

from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

from stream_sim.formats.onnx.graph import node_reads
from stream_sim.studies.quantize.network import FloatNetwork
from stream_sim.studies.quantize.sites import Widths
from stream_sim.studies.quantize.weights import TYPES, Quantizer, bias_of, for_range, for_weights

_BIAS_REACH = 2**30  # leaves as much again for the products


class FixedPoint(NamedTuple):
    model: onnx.ModelProto
    quantizers: dict[str, Quantizer]  # by the float model's value
    biases: dict[str, Quantizer]  # by node
    dequantized: dict[str, str]  # for each of the float model's values that has a quantiser, what its readers read


def fixed_point(network: FloatNetwork, widths: Widths) -> FixedPoint:
    quantizers = {
        name: for_range(network.ranges[name], bits) for name, bits in widths.items() if name in network.ranges
    }
    data_scales = {node.name: operand_quantizer(network, quantizers, node.input[0]) for node in network.products}
    biased = [
        (node, network.constants[bias], data.scale)
        for node in network.products
        if (bias := bias_of(node, network.constants)) and (data := data_scales[node.name])
        if node.input[1] in widths and _is_per_channel(network, node, bias)
    ]
    least_scales: dict[str, np.ndarray] = {}  # at which the bias fits its 32 bits
    for node, values, data_scale in biased:
        channels = network.constants[node.input[1]].shape[network.axes[node.input[1]] or 0]
        least = np.abs(values).reshape(-1, channels).max(axis=0) / float(data_scale) / _BIAS_REACH
        least_scales[node.input[1]] = np.maximum(least_scales.get(node.input[1], 0.0), least)
    for name in widths.keys() & network.axes.keys():
        least_scale = least_scales.get(name, 0)
        quantizers[name] = for_weights(network.constants[name], widths[name], network.axes[name], least_scale)
    biases = {
        node.name: Quantizer(32, np.resize(data_scale * quantizers[node.input[1]].scale, len(values)), 0, 0)
        for node, values, data_scale in biased
    }
    writer = _Writer(network, dict(sorted(quantizers.items())), biases)
    return FixedPoint(writer.model(), quantizers, biases, writer.dequantized)


def _is_per_channel(network: FloatNetwork, node: onnx.NodeProto, bias: str) -> bool:
    axis, values = network.axes.get(node.input[1]), network.constants[bias]
    return axis is not None and values.ndim == 1 and not len(values) % network.constants[node.input[1]].shape[axis]


def operand_quantizer(network: FloatNetwork, quantizers: dict[str, Quantizer], name: str) -> Quantizer | None:
    """The one quantiser of all that a value is a view of, if there is one."""
    node = network.producers.get(name)
    if name in quantizers or node is None or not network.is_view(node):
        return quantizers.get(name)
    parts = node.input if node.op_type == "Concat" else node.input[:1]
    first, *others = (operand_quantizer(network, quantizers, part) for part in parts)
    is_plain = first is not None and first.axis is None
    return first if is_plain and all(other and other.axis is None and other == first for other in others) else None


class _Writer:
    def __init__(self, network: FloatNetwork, quantizers: dict[str, Quantizer], biases: dict[str, Quantizer]) -> None:
        self._network, self._quantizers, self._biases = network, quantizers, biases
        graph = network.model.graph
        self._outputs = {info.name for info in graph.output}
        self._taken = {name for node in graph.node for name in (node.name, *node.input, *node.output)}
        self._nodes: list[onnx.NodeProto] = []
        self._tensors: list[onnx.TensorProto] = []
        self.dequantized: dict[str, str] = {}

    def model(self) -> onnx.ModelProto:
        network, original = self._network, self._network.model
        for name, quantizer in self._quantizers.items():
            if name in network.axes:
                self.dequantized[name] = self._store(name, network.constants[name], quantizer)
            elif name not in network.producers:
                self._requantize(name, name, self._fresh(f"{name}_dequantized"))
        for node in original.graph.node:
            self._add(node)
        nodes, needed = [], set(self._outputs)
        for node in reversed(self._nodes):  # float weights, and what was computed from them, are left behind
            if needed.intersection(node.output):
                nodes.append(node)
                needed.update(node_reads(node))
        tensors = [tensor for tensor in (*original.graph.initializer, *self._tensors) if tensor.name in needed]
        shapes = [info for info in original.graph.value_info if info.name in needed]
        graph = original.graph
        return helper.make_model(
            helper.make_graph(nodes[::-1], graph.name, graph.input, graph.output, tensors, value_info=shapes),
            opset_imports=original.opset_import,
            ir_version=original.ir_version,
            functions=original.functions,
            producer_name="stream-sim",
        )

    def _add(self, original: onnx.NodeProto) -> None:
        node = onnx.NodeProto()
        node.CopyFrom(original)
        node.input[:] = [self.dequantized.get(name, name) for name in node.input]
        if node.name in self._biases:
            bias = original.input[2]
            node.input[2] = self._store(bias, self._network.constants[bias], self._biases[node.name])
        self._nodes.append(node)
        for position, name in enumerate(original.output):
            if name in self._outputs and name in self._quantizers:  # the model's outputs keep their names
                node.output[position] = self._fresh(f"{name}_float")
                self._requantize(name, node.output[position], name)
            elif name in self._quantizers and name not in self._network.axes:
                self._requantize(name, name, self._fresh(f"{name}_dequantized"))

    def _requantize(self, name: str, source: str, target: str) -> None:
        parameters, stored = self._parameters(name, self._quantizers[name]), self._fresh(f"{name}_quantized")
        self._node("QuantizeLinear", name, [source, *parameters], stored)
        self._node("DequantizeLinear", name, [stored, *parameters], target)
        self.dequantized[name] = target

    def _store(self, name: str, values: np.ndarray, quantizer: Quantizer) -> str:
        stored = quantizer.integers(values) + quantizer.zero_point
        integers = self._integers(f"{name}_quantized", stored, quantizer.bits)
        target = self._fresh(f"{name}_dequantized")
        # With the last axis as 1, ONNX Runtime would give a matmul a kernel that rounds its inputs to 8 bits.
        axis = quantizer.axis
        along = {} if axis is None else {"axis": -1 if axis == values.ndim - 1 > 0 else axis}
        self._node("DequantizeLinear", name, [integers, *self._parameters(name, quantizer)], target, **along)
        return target

    def _parameters(self, name: str, quantizer: Quantizer) -> list[str]:
        self._tensors.append(scale := numpy_helper.from_array(quantizer.scale, self._fresh(f"{name}_scale")))
        zero_points = np.full(quantizer.scale.shape, quantizer.zero_point)
        return [scale.name, self._integers(f"{name}_zero_point", zero_points, quantizer.bits)]

    def _integers(self, name: str, values: np.ndarray, bits: int) -> str:
        packed = values.astype({4: "u1", 8: "u1", 16: "<u2", 32: "<i4"}[bits]).ravel()
        if bits == 4:  # two to a byte, the first in the low half
            packed = np.append(packed, np.zeros(len(packed) % 2, "u1"))
            packed = packed[::2] | packed[1::2] << 4
        name, data = self._fresh(name), packed.tobytes()
        self._tensors.append(onnx.TensorProto(name=name, data_type=TYPES[bits], dims=values.shape, raw_data=data))
        return name

    def _node(self, op: str, name: str, inputs: list[str], output: str, **attributes: int) -> None:
        own_name = self._fresh(f"{name}_{op}")
        self._nodes.append(helper.make_node(op, inputs, [output], own_name, None, None, None, **attributes))

    def _fresh(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name
