"""LSTM, GRU and RNN: one matmul projects all the inputs, and then each step is a few layers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from onnx import helper

from stream_sim.formats.onnx.constants import MOST_INDICES
from stream_sim.formats.onnx.graph import Value
from stream_sim.formats.onnx.rewrite.builder import Builder, Results, Rewrite
from stream_sim.formats.onnx.rewrite.fused import activate
from stream_sim.formats.onnx.rewrite.quantised import dequantise
from stream_sim.model.workload.limits import MAX_STEPS

INITIAL_STATE = "A recurrent layer reads its initial state like an input, even if that is constant"
FULL_LENGTH = "Every sequence is taken to be of the full length"

Activation = Callable[[Value], Value]
Step = Callable[[Value, list[Value]], list[Value]]
"""From a step's projected input and the states before it, to the states after it. The output comes first."""


def _rnn(b: Builder, weights: Value, _bias: Value | None, functions: Sequence[Activation]) -> Step:
    return lambda x, states: [functions[0](b.op("Gemm", states[0], weights, x, part="gates", transB=1))]


def _lstm(b: Builder, weights: Value, _bias: Value | None, functions: Sequence[Activation]) -> Step:
    (f, g, h), size = functions, weights.shape[1]

    def step(x: Value, states: list[Value]) -> list[Value]:
        gates, fresh = b.split(b.op("Gemm", states[0], weights, x, part="gates", transB=1), 1, [3 * size, size])
        admit, emit, keep = b.split(f(gates), 1, [size] * 3)
        kept, admitted = b.op("Mul", keep, states[1], part="kept"), b.op("Mul", admit, g(fresh), part="admitted")
        cell = b.op("Add", kept, admitted, part="cell")
        return [b.op("Mul", emit, h(cell), part="hidden"), cell]

    return step


def _gru(b: Builder, weights: Value, bias: Value | None, functions: Sequence[Activation]) -> Step:
    (f, g), size = functions, weights.shape[1]
    gate_weights, fresh_weights = b.split(weights, 0, [2 * size, size])

    def step(x: Value, states: list[Value]) -> list[Value]:
        (hidden,), (gates, fresh) = states, b.split(x, 1, [2 * size, size])
        keep, reset = b.split(f(b.op("Gemm", hidden, gate_weights, gates, part="gates", transB=1)), 1, [size] * 2)
        if b.node.attribute("linear_before_reset"):
            linear = b.op("Gemm", hidden, fresh_weights, bias, part="linear", transB=1)
            fresh = g(b.op("Add", fresh, b.op("Mul", reset, linear, part="reset"), part="fresh"))
        else:
            damped = b.op("Mul", reset, hidden, part="reset")
            fresh = g(b.op("Gemm", damped, fresh_weights, fresh, part="fresh", transB=1))
        kept = b.op("Mul", keep, b.op("Sub", hidden, fresh, part="change"), part="kept")
        return [b.op("Add", fresh, kept, part="hidden")]

    return step


@dataclass(frozen=True)
class Cell:
    make_step: Callable[[Builder, Value, Value | None, Sequence[Activation]], Step]
    activations: tuple[str, ...]
    states: tuple[str, ...] = ("h",)


def _project(b: Builder, x: Value, weights: Value, bias: Value | None) -> tuple[Value, Value | None]:
    """The inputs of all gates, directions and steps; and the bias that must wait for a GRU's reset gate."""
    directions, width, features = weights.shape
    projected = b.op("MatMul", x, b.swap_last(b.reshape(weights, -1, features)), part="input")
    if not bias:
        return projected, None
    early, recurrent = b.split(bias, 1, [width, width])
    late = None
    if b.node.attribute("linear_before_reset"):
        recurrent, late = b.split(recurrent, 1, [width // 3 * 2, width // 3])
        recurrent = b.op("Pad", recurrent, [0, 0, 0, width // 3])
    return b.add(projected, b.reshape(b.add(early, recurrent), directions * width)), late


def _initial(b: Builder, given: Value | None, name: str, shape: tuple[int, ...], like: Value) -> Value:
    if given and not given.is_constant:
        return b.transpose(given, 1, 0, 2) if b.node.attribute("layout") else given
    # Were it a constant, the first step would be computed ahead of time. No runtime does that.
    b.assume(INITIAL_STATE)
    state = b.source(f"initial_{name}", shape, like.element_type, is_constant=False)
    if not given and math.prod(shape) <= MOST_INDICES:
        state.data = np.zeros(shape, helper.tensor_dtype_to_np_dtype(like.element_type))
    elif given and given.data is not None:
        state.data = given.data.swapaxes(0, b.node.attribute("layout", 0))
    return state


def _activations(b: Builder, cell: Cell, direction: int) -> list[Activation]:
    def apply(name: str, is_clipped: bool, value: Value) -> Value:
        limit = b.node.attribute("clip")
        return activate(b, b.op("Clip", value, -limit, limit) if limit and is_clipped else value, name)

    count = len(cell.activations)
    names = [name.decode() for name in b.node.attribute("activations", ())] or cell.activations * 2
    return [partial(apply, names[direction * count + i], i < 2) for i in range(count)]


def _unroll(
    cell: Cell, b: Builder, x: Value, w: Value, r: Value, bias: Value | None, lengths: Value | None, *rest: Value | None
) -> Results:
    is_batch_first, way = b.node.attribute("layout"), b.node.attribute("direction", "forward")
    x = b.transpose(x, 1, 0, 2) if is_batch_first else x
    (steps, batch, _), (directions, width, size) = x.shape, r.shape
    if directions != 1 + (way == "bidirectional") or size != b.node.attribute("hidden_size", size):
        raise b.node.error(f"its recurrent weights {r.shape} do not suit its direction or hidden size")
    if steps * directions > MAX_STEPS:
        raise b.node.error(
            f"its {steps * directions:,} steps are past the limit of {MAX_STEPS:,}",
            "Use a shorter sequence (--dim, --input-shape).",
        )
    if any(rest[len(cell.states) :]) or b.node.attribute("input_forget"):
        b.refuse("it has peepholes or coupled gates")
    if lengths and (lengths.data is None or (lengths.data != steps).any()):
        b.assume(FULL_LENGTH)
    projected, late_bias = _project(b, x, w, bias)
    given = zip(cell.states, (*rest, None, None), strict=False)
    initial = [_initial(b, state, name, (directions, batch, size), x) for name, state in given]
    outputs, finals = [], []
    for direction, inputs in enumerate(b.split(projected, 2, [width] * directions)):
        is_reverse = way == "reverse" or direction == 1
        late = late_bias and b.pick(late_bias, direction)
        step = cell.make_step(b, b.pick(r, direction), late, _activations(b, cell, direction))
        states, hidden = [b.pick(state, direction) for state in initial], {}
        for time in reversed(range(steps)) if is_reverse else range(steps):
            b.prefix = f"{'reverse' if is_reverse else 'step'}_{time}/"
            states = step(b.pick(inputs, time), states)
            hidden[time] = b.reshape(states[0], 1, 1, batch, size)
        b.prefix = ""
        outputs.append(b.concat([hidden[time] for time in range(steps)], 0))
        finals.append(states)
    y, last = b.concat(outputs, 1), [b.stack(states) for states in zip(*finals, strict=True)]
    if is_batch_first:
        return [b.transpose(y, 2, 0, 1, 3), *(b.transpose(state, 1, 0, 2) for state in last)]
    return [y, *last]


_LSTM = Cell(_lstm, ("Sigmoid", "Tanh", "Tanh"), ("h", "c"))


def _quantised_lstm(b: Builder, x: Value, w: Value, r: Value, *rest: Value) -> Results:
    bias, lengths, hidden, cell, peepholes, w_scale, w_zero, r_scale, r_zero = rest
    w = b.swap_last(dequantise(b, w, w_scale, w_zero, axis=0))
    r = b.swap_last(dequantise(b, r, r_scale, r_zero, axis=0))
    return _unroll(_LSTM, b, x, w, r, bias, lengths, hidden, cell, peepholes)


_COMMON = ("activations", "clip", "direction", "hidden_size", "layout")

RULES = {
    "GRU": Rewrite(partial(_unroll, Cell(_gru, ("Sigmoid", "Tanh"))), (*_COMMON, "linear_before_reset")),
    "LSTM": Rewrite(partial(_unroll, _LSTM), (*_COMMON, "input_forget")),
    "RNN": Rewrite(partial(_unroll, Cell(_rnn, ("Tanh",))), _COMMON),
    "com.microsoft.DynamicQuantizeLSTM": Rewrite(_quantised_lstm, (*_COMMON, "input_forget")),
}
