"""The tensors in which values are stored. Quantised weights stay narrow, though the graph turns them into floats."""

import math
import re
from dataclasses import replace
from typing import Literal, cast

import onnx
from onnx import TensorProto

from stream_sim.formats.onnx.element_types import bits_in_name, is_codes
from stream_sim.formats.onnx.graph import EXPORT_AGAIN, Graph, Node, Unsupported, Value
from stream_sim.formats.onnx.operators import layout, rule_for
from stream_sim.formats.onnx.operators.nest import viewed
from stream_sim.model.workload.limits import MAX_PIECES
from stream_sim.model.workload.network import Axis, Source, Tensor
from stream_sim.model.workload.views import View, blocked
from stream_sim.support.errors import InputError

_FLOAT_BITS: dict[int, int] = {
    TensorProto.FLOAT16: 16,
    TensorProto.BFLOAT16: 16,
    TensorProto.FLOAT: 32,
    TensorProto.DOUBLE: 64,
}
_WIDEST_CODE_BITS = 16  # wider integers are indices or sums, not quantised weights
_RESCALING = ("Add", "Div", "Mul", "Sub")
# The weights in a block of each of DequantizePacked's formats (ONNX opset 29). The others have 256.
_BLOCK_SIZES = {
    **dict.fromkeys(("iq4_nl", "mxfp4", "q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q8_1"), 32),
    **{"nvfp4": 64, "q2_0": 64, "q1_0": 128},
}


class Storage:
    def __init__(self, graph: Graph, activation_bits: int, weight_bits: int) -> None:
        """Gives a view to each input and constant of the graph."""
        self.activation_bits, self.weight_bits = activation_bits, weight_bits
        self._in_file: dict[Value, View] = {}  # of a constant that only rearranges or repeats others
        self._typed: set[Value] = set()  # the constants whose width no option changes
        self._codes: set[Value] = set()  # those among them that may be quantised weights
        for value in graph.sources.values():
            self._store(value, "constant" if value.is_constant else "input")
        nodes = [node for node in graph.nodes if node.is_constant]
        for node in nodes:
            self._precompute(node)
        for value in (*graph.sources.values(), *(v for node in nodes for v in node.outputs.values())):
            if value.scales:  # late, since a scale may be computed after its weights
                value.view = View.of(replace(value.view.sources[0].tensor, scales=self._scales(value)))
        for node in nodes:
            if node.is_view or (node.op == "Expand" and 0 not in node.outputs[0].shape):  # nobody would store copies
                node.outputs[0].view = cast(dict[int, View], layout.RULES[node.op].lower(node))[0]

    def activation(self, value: Value) -> Tensor:
        bits = own_bits(value) or self.activation_bits
        return Tensor(value.name, value.shape, bits, "activation", self._scales(value))

    def parameter(self, vector: Value, shape: tuple[int, ...], axis: int | None) -> tuple[Source, ...]:
        """A bias or the like, as seen along one axis of a result. In float, it is no narrower than that result."""
        count = math.prod(vector.shape)
        along = Axis(count) if axis is None else Axis(count, ((axis, 1),), divisor=-(-shape[axis] // count))
        sources = vector.view.reshaped((count,)).through(shape, (along,)).sources
        if vector in self._typed:
            return sources
        bits = max(self.activation_bits, self.weight_bits)
        return tuple(replace(source, tensor=replace(source.tensor, bits=bits)) for source in sources)

    def _store(self, value: Value, kind: Literal["input", "constant"]) -> None:
        bits = own_bits(value)
        float_bits = self.weight_bits if kind == "constant" else self.activation_bits
        value.view = View.of(Tensor(value.name, value.shape, bits or float_bits, kind))
        if bits:
            self._typed.add(value)
            if bits <= _WIDEST_CODE_BITS and value.element_type != TensorProto.BOOL:
                self._codes.add(value)

    def _precompute(self, node: Node) -> None:
        for value in node.outputs.values():
            self._store(value, "constant")
        if not node.inputs or any(0 in value.shape for value in node.outputs.values()):
            return
        if node.op in layout.RULES:
            self._rearrange(node)
        elif node.op == "DequantizeLinear":
            self._keep_width(node.outputs[0], node.inputs[0])
        elif node.op == "DequantizePacked":
            self._unpack_blocks(node)
        elif node.op == "Unpack":
            self._narrow(node.outputs[0], node.attribute("bits") or (node.attribute("radix") - 1).bit_length())
        elif node.op in _RESCALING:
            self._rescale(node)

    def _rearrange(self, node: Node) -> None:
        """The result is stored in its new order, and its scales in their old one."""
        data = [value for position, value in node.inputs.items() if position == 0 or node.op == "Concat"]
        for value in node.outputs.values():
            bits = own_bits(value)
            if not bits or (data[0] in self._codes and data[0].view.sources[0].tensor.bits < bits):
                self._keep_width(value, data[0])
        if data[0].element_type == TensorProto.INT64:  # most are shapes, and none is quantised
            return
        for position, view in views_after(node, {value: self._as_in_file(value) for value in data}).items():
            self._in_file[node.outputs[position]] = view
        for scale in dict.fromkeys(scale for value in data for scale in value.scales):
            seen = {v: v.scales.get(scale) or View(v.shape, (), (None,) * len(v.shape)) for v in data}
            for position, view in views_after(node, seen).items():
                node.outputs[position].scales.setdefault(scale, view)

    def _rescale(self, node: Node) -> None:
        """`(Cast(codes) - zero) * scale` is dequantising, written out."""
        result, operands = node.outputs[0], [node.inputs[0], node.inputs[1]]
        for codes, scale in (operands, operands[::-1]):
            stored = sum(math.prod(source.tensor.shape) for source in self._as_in_file(scale).sources)
            if codes in self._codes and codes.shape == result.shape and stored < math.prod(result.shape):
                self._keep_width(result, codes)
                result.scales = codes.scales | result.scales
                counts = (1,) * (len(result.shape) - len(scale.shape)) + scale.shape
                result.add_scale(scale, blocked(result.shape, counts))
                return

    def _unpack_blocks(self, node: Node) -> None:
        """What a block has beyond its weights' nominal width is its scales."""
        packed, result, name = node.inputs[0], node.outputs[0], node.attribute("format").removeprefix("gguf:")
        if not (digit := re.search(r"\d", name)):
            raise node.error(f'its format "{name}" is unknown')
        bits, size = int(digit[0]), _BLOCK_SIZES.get(name, 256)
        blocks = (*result.shape[:-1], result.shape[-1] // size)
        scale_bytes = math.prod(packed.shape) // math.prod(blocks) - size * bits // 8
        scales = Value(f"{packed.name}/scales", (*blocks, scale_bytes), TensorProto.UINT8, is_constant=True)
        self._narrow(result, bits)
        result.add_scale(scales, (*blocked(result.shape, blocks), Axis(scale_bytes, span=scale_bytes)))

    def _keep_width(self, value: Value, source: Value) -> None:
        if source in self._typed:
            value.view = View.of(replace(value.view.sources[0].tensor, bits=source.view.sources[0].tensor.bits))
            self._typed.add(value)
            self._codes |= {value} if source in self._codes else set()

    def _narrow(self, value: Value, bits: int) -> None:
        value.view = View.of(replace(value.view.sources[0].tensor, bits=bits))
        self._typed.add(value)
        self._codes.add(value)

    def _as_in_file(self, value: Value) -> View:
        if value in self._in_file:
            return self._in_file[value]
        narrow = value in self._codes and value.view.sources[0].tensor.bits
        bits = narrow or own_bits(value) or _FLOAT_BITS[value.element_type]
        return View.of(Tensor(value.name, value.shape, bits, "constant" if value.is_constant else "input"))

    def _scales(self, value: Value) -> tuple[Source, ...]:
        return tuple(
            Source(source.tensor, (*seen.view, *source.view))
            for scale, view in value.scales.items()
            for seen in view.sources
            for source in self._as_in_file(scale).reshaped(seen.tensor.shape).sources
        )


def own_bits(value: Value) -> int | None:
    """The width that a value's type fixes. Floats of 16 bits and more stand for any width."""
    is_known = value.element_type in TensorProto.DataType.values() or is_codes(value.element_type)
    if not is_known or not value.element_type:
        raise InputError(f'"{value.name}" has no element type that ONNX {onnx.__version__} knows. {EXPORT_AGAIN}')
    return None if value.element_type in _FLOAT_BITS else bits_in_name(value.element_type) or 8


def views_after(node: Node, views: dict[Value, View]) -> dict[int, View]:
    """The views that a rearranging node gives, if its inputs have these. Nothing, if it is not modelled."""
    if sum(1 + len(source.view) for view in views.values() for source in view.sources) > MAX_PIECES:
        return {}
    inputs = {n: viewed(value, views[value]) if value in views else value for n, value in node.inputs.items()}
    try:
        lowered = rule_for(node).lower(replace(node, inputs=inputs))
    except (Unsupported, InputError):
        return {}
    return lowered if isinstance(lowered, dict) else {}
