"""Writes the plain nodes that stand for one node of the file."""

import itertools
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import onnx
from onnx import helper

from stream_sim.formats.onnx import constants
from stream_sim.formats.onnx.graph import Node, Value
from stream_sim.formats.onnx.shapes import infer_node
from stream_sim.model.workload.limits import MAX_NODES
from stream_sim.model.workload.views import Shape

OPSET = min(25, onnx.defs.onnx_opset_version())
"""That of the nodes we write, whatever the file's. It has the norms and the narrow integers."""

Argument = Value | np.ndarray | list[int] | float | None


@dataclass
class Scope:
    """What the rewrites of one graph share."""

    sources: dict[str, Value]
    names: set[str]  # of all nodes and values
    notes: dict[str, list[str]] = field(default_factory=dict)  # node names by assumption
    repeats: Counter[str] = field(default_factory=Counter)
    written: int = 0  # nodes

    def count(self, node: Node) -> None:
        """Counts one node that is written for `node`."""
        self.written += 1
        if self.written > MAX_NODES:
            raise node.error(
                f"with it written out, the model is past the limit of {MAX_NODES:,} nodes",
                "Use a shorter sequence, or a part of the model.",
            )

    def fresh(self, name: str) -> str:
        found = name
        while found in self.names:
            self.repeats[name] += 1
            found = f"{name}_{self.repeats[name]}"
        self.names.add(found)
        return found

    def assume(self, assumption: str, about: Node | str) -> None:
        self.notes.setdefault(assumption, []).append(about if isinstance(about, str) else about.origin[0])


class Builder:
    """Each node gets its shapes as it is added, so a rewrite can read those of its own results."""

    def __init__(self, node: Node, scope: Scope, stored_shapes: dict[int, Shape] | None = None) -> None:
        self.node, self._scope = node, scope
        self.stored_shapes = stored_shapes or {}  # that the file gives the node's outputs, by position
        self.nodes: list[Node] = []
        self.prefix = ""  # of the parts' names, such as the step of a recurrence
        self.assumptions: list[str] = []
        self.refusal: str | None = None

    def op(
        self, op: str, *arguments: Argument, part: str | None = None, opset: int = OPSET, **attributes: Any
    ) -> Value:
        """Adds the node `name/part`. The one with `part=""` keeps the name."""
        self._scope.count(self.node)
        label = self._name(part or op.lower())
        inputs = {i: self._value(item, arguments[0]) for i, item in enumerate(arguments) if item is not None}
        names = [inputs[i].name if i in inputs else "" for i in range(max(inputs) + 1)]
        output, name = Value(label), self.node.name if part == "" else label
        proto = helper.make_node(op, names, [label], name, **attributes)
        self.nodes.append(Node(name, proto, opset, inputs, {0: output}, self.node.origin))
        infer_node(self.nodes[-1])
        return output

    def top_k(self, value: Value, k: int) -> tuple[Value, Value]:
        """The largest along the last axis, and their indices."""
        self._scope.count(self.node)
        name, count = self._name("top_k"), self.constant(np.array([k], np.int64))
        found = Value(name), Value(self._name("chosen"))
        proto = helper.make_node("TopK", [value.name, count.name], [each.name for each in found], name)
        self.nodes.append(Node(name, proto, OPSET, {0: value, 1: count}, dict(enumerate(found)), self.node.origin))
        infer_node(self.nodes[-1])
        return found

    def free(self, op: str, *arguments: Argument, **attributes: Any) -> Value:
        """Adds a step that the arithmetic needs, but that takes no work or data of its own."""
        output = self.op(op, *arguments, **attributes)
        self.nodes[-1].is_free = True
        return output

    def attributes(self, *names: str) -> dict[str, Any]:
        """Those of the named attributes that the node has."""
        return {name: value for name in names if (value := self.node.attribute(name)) not in (None, [])}

    def assume(self, assumption: str) -> None:
        self.assumptions.append(assumption)

    def refuse(self, reason: str) -> None:
        """Sends the node to the host. The rewrite goes on, since the host's outputs need shapes."""
        self.refusal = self.refusal or reason

    def constant(self, data: np.ndarray) -> Value:
        value = self.source("constant", data.shape, onnx.TensorProto.UNDEFINED)
        constants.set_data(value, data)
        return value

    def filled(self, shape: Shape, fill: np.generic) -> Value:
        """A constant of one number."""
        return self._made(shape, fill.dtype, lambda: np.full(shape, fill))

    def counting(self, length: int, dtype: type[np.integer]) -> Value:
        """The constant 0, 1, 2 and so on."""
        return self._made((length,), np.dtype(dtype), lambda: np.arange(length, dtype=dtype))

    def _made(self, shape: Shape, dtype: np.dtype, make: Callable[[], np.ndarray]) -> Value:
        """A constant whose size the file chooses, so that only a small one gets its elements."""
        if math.prod(shape) <= constants.MOST_INDICES:
            return self.constant(make())
        return self.source("constant", shape, helper.np_dtype_to_tensor_dtype(dtype))

    def source(self, part: str, shape: Shape, element_type: int, is_constant: bool = True) -> Value:
        """A value that no node computes."""
        value = Value(self._name(part), shape, element_type, is_constant)
        self._scope.sources[value.name] = value
        return value

    def unpacked(self, packed: Value, shape: Shape, element_type: int) -> Value:
        """The narrow weights that a constant holds as bytes. Nodes that share the one share the other."""
        name = f"{packed.name}/unpacked"
        return self._scope.sources.setdefault(name, Value(name, shape, element_type, is_constant=True))

    def add(self, value: Value, addend: Value | None, part: str = "bias") -> Value:
        return self.op("Add", value, addend, part=part) if addend else value

    def scale(self, value: Value, factor: float) -> Value:
        return value if factor == 1 else self.op("Mul", value, float(factor), part="scale")

    def cast(self, value: Value, element_type: int) -> Value:
        return value if value.element_type == element_type else self.op("Cast", value, to=element_type)

    def reshape(self, value: Value, *shape: int) -> Value:
        if -1 in shape:
            shape = tuple(math.prod(value.shape) // -math.prod(shape) if size == -1 else size for size in shape)
        if math.prod(shape) != math.prod(value.shape):
            raise self.node.mismatch(f'it cannot take "{value.name}" of shape {value.shape} as {shape}')
        return value if shape == value.shape else self.op("Reshape", value, list(shape))

    def transpose(self, value: Value, *order: int) -> Value:
        return value if list(order) == sorted(order) else self.op("Transpose", value, perm=order)

    def swap_last(self, value: Value) -> Value:
        rank = len(value.shape)
        return value if rank < 2 else self.transpose(value, *range(rank - 2), rank - 1, rank - 2)

    def slice(self, value: Value, axis: int, start: int, stop: int) -> Value:
        if not 0 <= start <= stop <= value.shape[axis]:
            raise self.node.mismatch(f'"{value.name}" of shape {value.shape} has no {start}:{stop} on axis {axis}')
        return value if stop - start == value.shape[axis] else self.op("Slice", value, [start], [stop], [axis])

    def split(self, value: Value, axis: int, lengths: Sequence[int]) -> list[Value]:
        ends = itertools.accumulate(lengths, initial=0)
        return [self.slice(value, axis, start, stop) for start, stop in itertools.pairwise(ends)]

    def pick(self, value: Value, index: int) -> Value:
        """`value[index]`."""
        return self.reshape(self.slice(value, 0, index, index + 1), *value.shape[1:])

    def concat(self, values: Sequence[Value], axis: int) -> Value:
        return values[0] if len(values) == 1 else self.op("Concat", *values, axis=axis)

    def stack(self, values: Sequence[Value]) -> Value:
        return self.concat([self.reshape(value, 1, *value.shape) for value in values], 0)

    def _name(self, part: str) -> str:
        return self._scope.fresh(f"{self.node.name}/{self.prefix}{part}")

    def _value(self, argument: Argument, first: Argument) -> Value:
        if isinstance(argument, Value):
            return argument
        if isinstance(argument, float) and isinstance(first, Value):
            return self.constant(np.array(argument, helper.tensor_dtype_to_np_dtype(first.element_type)))
        return self.constant(np.array(argument, np.int64) if isinstance(argument, list) else np.asarray(argument))


Results = Sequence[Value | None]


@dataclass(frozen=True)
class Rewrite:
    """`expand` takes a builder and the node's inputs, and returns its outputs; None stands for an absent one.

    An input past its parameters, an output that it does not return, or an attribute that is not
    listed sends the node to the host.
    """

    expand: Callable[..., Value | Results]
    attributes: tuple[str, ...] = ()
    defaults: tuple[tuple[str, object], ...] = ()  # attributes modelled at one value, which some tools write out
