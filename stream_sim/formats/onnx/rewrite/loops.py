"""Unrolls Loop, Scan and SequenceMap. All trips share the weights."""

import math
from collections.abc import Sequence

import numpy as np

from stream_sim.formats.onnx.decided import undecided
from stream_sim.formats.onnx.graph import Node, Value, is_whole_number, trips_name
from stream_sim.formats.onnx.rewrite.builder import Builder
from stream_sim.formats.onnx.rewrite.counters import count_trips
from stream_sim.formats.onnx.rewrite.recurrent import FULL_LENGTH, INITIAL_STATE
from stream_sim.formats.onnx.rewrite.sequences import items_of, sequence
from stream_sim.formats.onnx.rewrite.walk import Walk
from stream_sim.model.workload.limits import MAX_NODES, MAX_STEPS

_ENDLESS = 2**63 - 1
_FEWER = "Use a shorter sequence or fewer trips (--dim, --input-shape)."


class _Trips:
    """Writes a body out, trip by trip. `count` is None if only the trips themselves will tell."""

    def __init__(self, walk: Walk, b: Builder, count: int | None) -> None:
        self._walk, self._b, self._count, self.done = walk, b, count, 0
        self._check(count or 1, 0)

    def run(self, inputs: Sequence[Value], outputs: int) -> list[Value]:
        self._check(self.done + 1, 0)
        before = self._walk.scope.written
        with self._walk.repeated(self._count or 1):
            nodes, results = self._walk.body(self._b.node, "body", inputs, f"step_{self.done}/")
        if len(results) < outputs:
            raise self._b.node.error('its "body" has too few outputs')
        self._b.nodes += nodes
        self.done += 1
        if self._count and self.done == 2:  # the first trip also prepared the weights
            self._check(self._count, self._walk.scope.written - before)
        return results

    def expect(self, count: int) -> None:
        self._count = count
        self._check(count, 0)

    def _check(self, trips: int, nodes_each: int) -> None:
        node, around = self._b.node, self._walk.repeats
        if trips * around > MAX_STEPS:
            counted = "with those of the loops around it, " * (around > 1)
            raise node.error(f"{counted}its trips are past the limit of {MAX_STEPS:,}", _FEWER)
        if trips * around * nodes_each > MAX_NODES:
            raise node.error(f"with it written out, the model is past the limit of {MAX_NODES:,} nodes", _FEWER)


def _inputs(node: Node, first: int) -> list[Value]:
    positions = range(first, len(node.proto.input))
    if not node.inputs.keys() >= set(positions):
        raise node.unsuited()
    return [node.inputs[position] for position in positions]


def _initial(walk: Walk, b: Builder, given: list[Value], first: int) -> list[Value]:
    """The state, which the body takes from its input `first` on. Were it constant, so would the first trip be.

    Counters stay constants, and so do the weights that tf2onnx hands from trip to trip.
    """
    body, state = walk.subgraph(b.node, "body"), list(given)
    same = {info.name: info.name for info in body.input}
    for node in body.node:
        if node.op_type == "Identity" and node.output and node.input and node.input[0] in same:
            same[node.output[0]] = same[node.input[0]]
    for n, (value, before, after) in enumerate(zip(given, body.input[first:], body.output[first // 2 :], strict=False)):
        is_data = not is_whole_number(value) and math.prod(value.shape) > 1
        if value.is_constant and is_data and same.get(after.name) != before.name:
            walk.scope.assume(INITIAL_STATE, b.node)
            state[n] = b.source("initial", value.shape, value.element_type, is_constant=False)
            state[n].data = value.data
    return state


def _number(node: Node, value: Value) -> int | None:
    if math.prod(value.shape) != 1 or not is_whole_number(value):
        raise node.error(f'"{value.name}" of shape {value.shape} is not one whole number')
    return int(value.data.item()) if value.is_constant and value.data is not None else None


def _most_trips(walk: Walk, node: Node) -> int:
    if 1 in node.inputs and _number(node, node.inputs[1]) == 0:
        return 0
    most = _number(node, node.inputs[0]) if 0 in node.inputs else _ENDLESS
    if most is None:
        raise walk.asking(node, "how often it runs", [node.inputs[0]])
    return max(most, 0)


def _loop(walk: Walk, b: Builder) -> list[Value]:
    node, name = b.node, trips_name(b.node.proto)
    most, given = _most_trips(walk, node), _inputs(node, 2)
    counted = count_trips(walk.subgraph(node, "body"), node.opset, given, walk.captured(node), most)
    if name in walk.decided.dims:
        most, counted = most if counted is None else counted, walk.decided.dims[name]
        if counted > most:
            raise node.error(f"it runs at most {most:,} times", f"Give --dim {name} no more than that.")
    trips = _Trips(walk, b, counted)
    state = _initial(walk, b, given, first=2) if most and counted != 0 else given
    yes, rows, conditions = b.constant(np.array(True)), [], [node.inputs[1]] if 1 in node.inputs else []
    needed = max(len(state), max(node.outputs) + 1) + 1
    for trip in range(most if counted is None else counted):
        again, *results = trips.run([b.constant(np.array(trip, np.int64)), yes, *state], needed)
        state = results[: len(state)]
        rows.append(results[len(state) :])
        conditions.append(again)
        if (answer := _number(node, again)) == 0:  # as in the runtimes, even with no first condition
            break
        if answer is None and counted is None:
            if most > MAX_STEPS:
                raise undecided(node, "how often it runs", [name])
            trips.expect(most)
    if open_conditions := [value for value in conditions if _number(node, value) is None]:
        walk.keep(*open_conditions)
        if walk.decided.number(name) is None:
            walk.scope.assume("A Loop that the data may end early runs all its trips, unless --dim gives fewer", name)
    elif counted == 0 and most:  # with no trip, nothing tells whether the data decide
        walk.decided.number(name)
    if not rows:
        _, results = walk.body(node, "body", [b.constant(np.array(0, np.int64)), yes, *state], "unused/")
        return [*state, *(b.source("none", (0, *v.shape), v.element_type) for v in results[len(state) + 1 :])]
    return [*state, *(_stacked(b, column, 0) for column in zip(*rows, strict=True))]


def _stacked(b: Builder, values: Sequence[Value], axis: int) -> Value:
    shape = values[0].shape
    if any(value.shape != shape or value.items is not None for value in values):
        raise b.node.mismatch("the results of its trips differ in shape, so they cannot be stacked")
    axis = _axis(b, axis, len(shape) + 1)
    return b.concat([b.reshape(value, *shape[:axis], 1, *shape[axis:]) for value in values], axis)


def _axis(b: Builder, axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise b.node.unsuited()
    return axis % rank


def _each(b: Builder, name: str, count: int) -> list[int]:
    """An attribute with a number for each scanned input or output."""
    numbers = b.node.typed(name, list) or [0] * count
    if len(numbers) != count or not all(isinstance(number, int) for number in numbers):
        raise b.node.error(f'its "{name}" should be {count} whole numbers')
    return numbers


def _taken(b: Builder, value: Value, axis: int, position: int) -> Value:
    return b.reshape(b.slice(value, axis, position, position + 1), *value.shape[:axis], *value.shape[axis + 1 :])


def _scan(walk: Walk, b: Builder) -> list[Value]:
    node, is_batched = b.node, b.node.opset < 9  # at first, all had a leading batch, and lengths came before them
    inputs, count = _inputs(node, is_batched), node.typed("num_scan_inputs", int, 0)
    if not 0 < count <= len(inputs) or any(value.items is not None for value in inputs):
        raise node.unsuited()
    state, scanned = _initial(walk, b, inputs[:-count], first=0), inputs[-count:]
    axes = [
        _axis(b, axis, len(value.shape) - is_batched)
        for value, axis in zip(scanned, _each(b, "scan_input_axes", count), strict=True)
    ]
    lengths = {value.shape[axis + is_batched] for value, axis in zip(scanned, axes, strict=True)}
    if len(lengths) > 1 or 0 in lengths or (is_batched and len({value.shape[:1] for value in inputs}) > 1):
        raise node.mismatch("its scanned inputs are empty, or differ in length")
    (length,), samples = lengths, scanned[0].shape[0] if is_batched else 1
    trips = _Trips(walk, b, length * samples)
    backwards = _each(b, "directions" if is_batched else "scan_input_directions", count)

    def run(state: list[Value], scanned: list[Value]) -> list[Value]:
        rows = []
        for trip in range(length):
            places = zip(scanned, axes, backwards, strict=True)
            slices = [_taken(b, value, axis, length - 1 - trip if back else trip) for value, axis, back in places]
            results = trips.run([*state, *slices], max(len(state), max(node.outputs) + 1))
            state = results[: len(state)]
            rows.append(results[len(state) :])
        ways = (_each(b, f"scan_output_{what}", len(rows[0])) for what in ("axes", "directions"))
        columns = zip(zip(*rows, strict=True), *ways, strict=True)
        return [*state, *(_stacked(b, column[:: -1 if back else 1], axis) for column, axis, back in columns)]

    if not is_batched:
        return run(state, scanned)
    if not samples:
        raise node.unsuited()
    if 0 in node.inputs:
        walk.scope.assume(FULL_LENGTH, node)
    each = [run([b.pick(v, n) for v in state], [b.pick(v, n) for v in scanned]) for n in range(samples)]
    return [_stacked(b, column, 0) for column in zip(*each, strict=True)]


def _map(walk: Walk, b: Builder) -> list[Value]:
    inputs, length, outputs = _inputs(b.node, 0), len(items_of(b, 0)), max(b.node.outputs) + 1
    if any(value.items is not None and len(value.items) != length for value in inputs):
        raise b.node.mismatch("its sequences differ in length")
    trips = _Trips(walk, b, length)
    rows = [trips.run([v if v.items is None else v.items[n] for v in inputs], outputs) for n in range(length)]
    return [sequence([row[position] for row in rows]) for position in range(outputs)]


RULES = {"Loop": _loop, "Scan": _scan, "SequenceMap": _map}
