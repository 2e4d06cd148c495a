"""Runs only the counters of a Loop, so that one without an end is refused before any of it is written out."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx

from stream_sim.formats.onnx import constants
from stream_sim.formats.onnx.graph import Value
from stream_sim.formats.onnx.operators import elementwise
from stream_sim.model.workload.limits import MAX_RANK, MAX_STEPS

# On counters, none of these has a large result.
_CHEAP = {
    *elementwise.RULES,
    *("Cast", "CastLike", "Constant", "Gather", "Identity", "Reshape", "Slice", "Squeeze", "Unsqueeze"),
}


def count_trips(
    body: onnx.GraphProto, opset: int, state: Sequence[Value], outer: Mapping[str, Value], most: int
) -> int | None:
    """The most trips that its counters allow, up to one past the limit. None, if they cannot tell."""
    inputs, outputs = [info.name for info in body.input], [info.name for info in body.output]
    if len(inputs) < 2 or not outputs:
        return None
    carried = dict(zip(inputs[2:], outputs[1:], strict=False))
    nodes = [node for node in body.node if node.output and not node.domain]
    fixed = _constants(outer) | _stored(body) | _shapes(nodes, outer)
    steps = [(node, constants.evaluator_of(node, opset)) for node in _behind(outputs[0], nodes, carried)]
    counters, is_certain = _constants(dict(zip(inputs[2:], state, strict=False))), True
    for trip in range(min(most, MAX_STEPS + 1)):
        known = fixed | counters | {inputs[0]: np.array(trip, np.int64), inputs[1]: np.array(True)}
        for node, evaluate in steps:
            if all(name in known for name in node.input if name):
                known |= _counters(evaluate(known))
            elif node.op_type == "And" and any(name in known and not known[name].any() for name in node.input):
                known[node.output[0]] = np.array(False)  # whatever the data say
        if outputs[0] not in known:
            is_certain = False
            if all(node.op_type != "And" for node, _ in steps):
                return None
        elif not known[outputs[0]].any():
            return trip + 1
        counters = {before: known[after] for before, after in carried.items() if after in known}
    return min(most, MAX_STEPS + 1) if is_certain else None


def _behind(condition: str, nodes: list[onnx.NodeProto], carried: Mapping[str, str]) -> list[onnx.NodeProto]:
    """The cheap nodes that it follows from, in this trip or through the state."""
    reads = {name: node.input for node in nodes if node.op_type in _CHEAP for name in node.output}
    pending, seen = [condition], {condition}
    for name in pending:
        pending += (fresh := {*([carried[name]] if name in carried else reads.get(name, ()))} - seen)
        seen |= fresh
    return [node for node in nodes if node.op_type in _CHEAP and not seen.isdisjoint(node.output)]


def _constants(values: Mapping[str, Value]) -> dict[str, np.ndarray]:
    return _counters({name: value.data for name, value in values.items() if value.is_constant})


def _stored(body: onnx.GraphProto) -> dict[str, np.ndarray]:
    return _counters({x.name: constants.elements_of(x) for x in body.initializer if _is_counter(tuple(x.dims))})


def _shapes(nodes: list[onnx.NodeProto], outer: Mapping[str, Value]) -> dict[str, np.ndarray]:
    """Of outer tensors."""
    whole = (node for node in nodes if node.op_type == "Shape" and node.input and not node.attribute)
    return {node.output[0]: np.array(outer[node.input[0]].shape, np.int64) for node in whole if node.input[0] in outer}


def _counters(arrays: Mapping[str, np.ndarray | None]) -> dict[str, np.ndarray]:
    return {name: array for name, array in arrays.items() if array is not None and _is_counter(array.shape)}


def _is_counter(shape: tuple[int, ...]) -> bool:
    """One number, or as few as a shape has."""
    return set(shape) <= {1} or (len(shape) == 1 and shape[0] <= MAX_RANK)
