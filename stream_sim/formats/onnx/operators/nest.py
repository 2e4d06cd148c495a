"""An operator as a loop nest over ONNX values, and how its axes get their loops."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stream_sim.formats.onnx.graph import Node, Unsupported, Value
from stream_sim.model.loops import OX, OY, OZ, B, G, K, Kind
from stream_sim.model.workload.network import Axis, Function
from stream_sim.model.workload.views import Shape, View

_BY_RANK = {1: (G,), 2: (B, G), 3: (B, G, OX), 4: (B, G, OY, OX), 5: (B, G, OZ, OY, OX)}


class Index(NamedTuple):
    """The index along one axis: `sum(coefficient * loop) + offset`."""

    terms: Mapping[int, int]
    offset: int = 0


class Read(NamedTuple):
    value: Value
    indices: Sequence[Index]


@dataclass(frozen=True)
class Nest:
    """A layer in the making. Loops of size 1 may be left out, or appear in indices."""

    kind: Kind
    sizes: Mapping[int, int]
    reads: Sequence[Read]
    writes: Sequence[Index]
    ops_per_point: int = 1
    whole_loops: frozenset[int] = frozenset()
    counted_macs: int | None = None  # see `Layer`
    channel_axis: int | None = None  # of the output, if it is not that of K or G
    assumption: str = ""
    parameters: Sequence[tuple[Value, int | None]] = ()  # constant vectors, each with the output's axis that it follows
    functions: tuple[Function, ...] | None = None  # see `Layer`

    @property
    def shape(self) -> Shape:
        """That of the output."""
        return tuple(math.prod(self.sizes.get(loop, 1) for loop in index.terms) for index in self.writes)


class OutputPhase(NamedTuple):
    """A nest that computes, along each axis, every `stride`th output from `start`."""

    nest: Nest
    starts: Shape
    strides: Shape


def viewed(value: Value, view: View) -> Value:
    """A value as an operator sees it through a view of its own."""
    seen = Value(value.name, view.shape, value.element_type, value.is_constant)
    seen.view = view
    return seen


def spanning(value: Value, shape: Shape, followed: Sequence[int | None]) -> Value:
    """A value as seen from `shape`. Each of its axes follows one of those, or with None is needed whole."""
    axes = zip(value.shape, followed, strict=True)
    return viewed(
        value, value.view.through(shape, tuple(Axis(n, span=n) if i is None else Axis(n, ((i, 1),)) for n, i in axes))
    )


def along(*loops: int | None) -> list[Index]:
    """The indices of axes that each follow one loop, or none."""
    return [Index({} if loop is None else {loop: 1}) for loop in loops]


def along_unless_broadcast(value: Value, loops: Sequence[int | None]) -> list[Index]:
    return along(*(loop if size > 1 else None for loop, size in zip(loops, value.shape, strict=True)))


def loop_sizes(loops: Sequence[int | None], shape: Shape) -> dict[int, int]:
    return {loop: size for loop, size in zip(loops, shape, strict=True) if loop is not None}


def broadcast(node: Node, value: Value, loops: Sequence[int | None], shape: Shape) -> Read:
    """The read of a value that is broadcast to `shape`, whose axes follow `loops`."""
    lead = len(shape) - len(value.shape)
    if lead < 0 or any(size not in (1, full) for size, full in zip(value.shape, shape[lead:], strict=True)):
        raise node.mismatch(f'"{value.name}" of shape {value.shape} does not broadcast to {shape}')
    return Read(value, along_unless_broadcast(value, loops[lead:]))


def with_axis(vector: Value, shape: Shape) -> tuple[Value, int | None]:
    """A vector, and the axis of `shape` that it follows when it is broadcast."""
    aligned = enumerate(vector.shape, start=len(shape) - len(vector.shape))
    return vector, next((axis for axis, size in aligned if size > 1), None)


def bias_of(node: Node) -> list[tuple[Value, int]]:
    """That of a convolution, as its parameters."""
    return [(bias, 1)] if (bias := node.inputs.get(2)) and bias.is_constant else []


def assign_loops(shape: Shape, wishes: Iterable[tuple[int, int | None]], choices: Sequence[int]) -> list[int | None]:
    """A loop of its own for each axis longer than 1: by (axis, loop) wishes, then from `choices`."""
    loops: list[int | None] = [None] * len(shape)
    for axis, loop in (*wishes, *((axis, loop) for axis in range(len(shape)) for loop in choices)):
        if shape[axis] > 1 and loops[axis] is None and loop not in loops:
            loops[axis] = loop
    if any(size > 1 and loop is None for size, loop in zip(shape, loops, strict=True)):
        raise Unsupported("it has more axes than a layer has loops")
    return loops


def inherit_loops(shape: Shape, inputs: Iterable[Value], usual: Sequence[int] | None = None) -> list[int | None]:
    """Names axes as the inputs' producers did, so that fused layers are cut alike; else as `usual`, or by rank."""
    wishes = []
    for value in sorted(inputs, key=lambda value: value.shape != shape):
        named = list(enumerate(value.view.loops, start=len(shape) - len(value.shape)))
        has_heads = G in value.view.loops
        wishes += [(axis, G if loop == K and not has_heads else loop) for axis, loop in named]
    wishes += enumerate(usual or _BY_RANK.get(len(shape), ()))
    return assign_loops(shape, wishes, (B, G, OZ, OY, OX, K))
