"""Runs only the counters of a Loop, so that one without an end is refused before any of it is written out."""

import operator
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto

from stream_sim.formats.onnx import constants
from stream_sim.formats.onnx.graph import Value
from stream_sim.model.workload.limits import MAX_STEPS


def _both(first: bool | None, second: bool | None) -> bool | None:
    return False if False in (first, second) else first and second


def _product(first: int, second: int) -> int | None:
    return first * second if abs(first * second) < 2**31 else None  # beyond that, it may wrap


# A number that is not known is None, for which a rule gives None or raises a TypeError.
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("Identity", "Reshape", "Squeeze", "Unsqueeze"), lambda number, *_: number),
    **{"Add": operator.add, "Sub": operator.sub, "And": _both, "Or": operator.or_},
    **{"Less": operator.lt, "LessOrEqual": operator.le, "Greater": operator.gt, "GreaterOrEqual": operator.ge},
    "Max": max,
    "Min": min,
    "Mul": _product,
    "Not": lambda flag: flag ^ True,
    "Equal": lambda first, second: first - second == 0,
}
_CASTS: dict[int, Callable[..., Any]] = {
    TensorProto.INT32: int,
    TensorProto.INT64: int,
    TensorProto.FLOAT: int,  # all that we know are whole
    TensorProto.BOOL: lambda number: abs(number) > 0,
}


def count_trips(body: onnx.GraphProto, state: Sequence[Value], outer: Mapping[str, Value], most: int) -> int | None:
    """The most trips that arithmetic on whole numbers allows, up to one past the limit. None, if it cannot tell."""
    inputs, outputs = [info.name for info in body.input], [info.name for info in body.output]
    if len(inputs) < 2 or not outputs:
        return None
    known = _known(body, dict(zip(inputs[2:], state, strict=False)), outer)
    steps, reached = [], {*known, *inputs[:2]}
    for node in body.node:
        if (rule := _rule(node)) and node.output and not reached.isdisjoint(node.input[: 1 + (rule is _both)]):
            steps.append((rule, list(node.input), node.output[0]))
            reached.add(node.output[0])
    is_certain = True
    for trip in range(min(most, MAX_STEPS + 1)):
        numbers = known | {inputs[0]: trip, inputs[1]: True}
        for rule, read, name in steps:
            with suppress(TypeError):
                numbers[name] = rule(*map(numbers.get, read))
        if numbers.get(outputs[0]) is None:
            is_certain = False
            if all(rule is not _both for rule, _, _ in steps):
                return None
        elif not numbers[outputs[0]]:
            return trip + 1
        known |= {before: numbers.get(after) for before, after in zip(inputs[2:], outputs[1:], strict=False)}
    return min(most, MAX_STEPS + 1) if is_certain else None


def _known(body: onnx.GraphProto, state: Mapping[str, Value], outer: Mapping[str, Value]) -> dict[str, Any]:
    """The whole numbers at the start of the first trip: constants, and the sizes of outer tensors."""
    nodes = [node for node in body.node if node.output and not node.domain]
    arrays = {name: value.data for name, value in {**outer, **state}.items() if value.is_constant}
    literals = [(node.output[0], a.t) for node in nodes if node.op_type == "Constant" for a in node.attribute]
    tensors = (*literals, *((tensor.name, tensor) for tensor in body.initializer))
    arrays |= {name: constants.elements_of(tensor) for name, tensor in tensors if set(tensor.dims) <= {1}}
    known = {name: array.item() for name, array in arrays.items() if array is not None and _is_one_whole_number(array)}
    shapes = {}
    for node in nodes:
        with suppress(LookupError, TypeError):
            if node.op_type == "Shape" and not node.attribute:
                shapes[node.output[0]] = outer[node.input[0]].shape
            elif node.op_type == "Gather" and node.input[1] not in state:
                known[node.output[0]] = shapes[node.input[0]][known[node.input[1]]]
    return known


def _is_one_whole_number(array: np.ndarray) -> bool:
    return array.size == 1 and (array.dtype.kind in "biu" or (array.dtype.kind == "f" and array.item().is_integer()))


def _rule(node: onnx.NodeProto) -> Callable[..., Any] | None:
    if node.domain:
        return None
    if node.op_type == "Cast":
        return next((_CASTS.get(each.i) for each in node.attribute if each.name == "to"), None)
    return _ARITHMETIC.get(node.op_type)
