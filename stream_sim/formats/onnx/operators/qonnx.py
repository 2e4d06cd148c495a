"""QONNX's quantisers, as Brevitas and FINN write them. Each is a QuantizeLinear and a DequantizeLinear of any width."""

from itertools import zip_longest
from typing import NoReturn

import numpy as np

from stream_sim.formats.onnx.graph import Node, Unsupported, Value
from stream_sim.formats.onnx.operators.rule import OperatorRule, TensorType
from stream_sim.model.workload.limits import MAX_BITS

_DOMAINS = ("qonnx.custom_op.general", "onnx.brevitas", "finn.custom_op.general")
_INPUT_COUNTS = {"BipolarQuant": (2,), "FloatQuant": (6,), "IntQuant": (4,), "Quant": (4,), "Trunc": (5, 6)}
_ATTRIBUTES = ("has_inf", "has_nan", "has_subnormal", "narrow", "rounding_mode", "saturation", "signed")


def is_quantiser(node: Node) -> bool:
    """Whether it is one whose scales and width are fixed."""
    return node.op in RULES and all(value.is_constant for position, value in node.inputs.items() if position)


def result_bits(node: Node) -> int:
    if node.proto.op_type == "BipolarQuant":
        return 1
    if node.proto.op_type == "FloatQuant":  # a sign, an exponent and a mantissa
        bits = 1 + _width(node, 2) + _width(node, 3)
    else:
        bits = _width(node, max(node.inputs))
    if not 1 <= bits <= MAX_BITS:
        raise node.error(f"it quantises to {bits} bits", f"Use 1 to {MAX_BITS}.")
    return bits


def scales(node: Node) -> list[Value]:
    """Those of its result, with any zero points. From its second version, Trunc gives the result a scale of its own."""
    if node.proto.op_type == "Trunc" and len(node.inputs) == 6:
        return [node.inputs[4], node.inputs[2]]
    return [node.inputs[n] for n in ((1,) if node.proto.op_type in ("BipolarQuant", "FloatQuant") else (1, 2))]


def _width(node: Node, position: int) -> int:
    """Where channels differ, the tensor is stored at the widest."""
    value = node.inputs[position]
    if value.data is None:
        raise node.error(
            f'the file does not hold the value of its width "{value.name}"',
            "Save the model with its small constants inside the file.",
        )
    widths = value.data.astype(float) if value.data.dtype.kind not in "OSUc" else np.empty(0)
    if not widths.size or not np.isfinite(widths).all() or (widths % 1).any() or widths.min() < 0:
        raise node.error(f'its width "{value.name}" is no whole number of bits')
    return int(widths.max())


def _types(node: Node) -> list[TensorType]:
    count = len(node.proto.input)
    if count not in _INPUT_COUNTS[node.proto.op_type] or len(node.inputs) != count or node.outputs.keys() != {0}:
        raise node.unsuited()
    data = node.inputs[0]
    for scale in scales(node):
        if any(own not in (1, size) for own, size in zip_longest(scale.shape[::-1], data.shape[::-1], fillvalue=1)):
            raise node.mismatch(f'"{scale.name}" of shape {scale.shape} does not broadcast to {data.shape}')
    return [TensorType(data.shape, data.element_type)]


def _computed(node: Node) -> NoReturn:
    """The others are gone before lowering: they only set widths."""
    raise Unsupported("its scale or width is not known before it runs")


RULES = {f"{domain}.{op}": OperatorRule(_computed, _ATTRIBUTES, _types) for domain in _DOMAINS for op in _INPUT_COUNTS}
