"""Index maps, held against NumPy and ONNX Runtime one element at a time."""

import math
import random

import numpy as np
import pytest
from small_models import model, node, read, result_of, run
from workload_checks import element

from stream_sim.formats.workload import read_workload
from stream_sim.model.workload.network import Axis


def random_shape(rng, elements):
    shape = []
    for _ in range(rng.randint(0, 3)):
        shape.append(rng.choice([n for n in range(1, elements + 1) if elements % n == 0]))
        elements //= shape[-1]
    return rng.sample([*shape, elements], len(shape) + 1)


def random_view(rng, x, y, shape):
    """A node from `x` to `y`, its constants, and the shape of `y`."""
    axis, shape = rng.randrange(len(shape)), list(shape)
    op = rng.choice(["Reshape", "Reshape", "Transpose", "Slice", "Pad", "Concat", "Split", "Expand"])
    if op == "Transpose":
        order = rng.sample(range(len(shape)), len(shape))
        return node(op, x, y, perm=order), {}, [shape[i] for i in order]
    if op == "Concat":
        shape[axis] *= 2
        return node(op, f"{x},{x}", y, axis=axis - len(shape)), {}, shape
    if op == "Split" and shape[axis] > 1:
        first = rng.randrange(1, shape[axis])
        shape[axis] -= first
        return node(op, f"{x},{y}a", f"{y}_,{y}", axis=axis), {f"{y}a": [first, shape[axis]]}, shape
    if op == "Slice":
        start, step = rng.randrange(-shape[axis], shape[axis]), rng.choice([1, 1, 2, -1, -2])
        end = rng.choice([999, start % shape[axis] + 2]) if step > 0 else -999
        shape[axis] = len(range(shape[axis])[start:end:step])
        arguments = {f"{y}a": [start], f"{y}b": [end], f"{y}c": [axis - len(shape)], f"{y}d": [step]}
        return node(op, ",".join([x, *arguments]), y), arguments, shape
    if op == "Pad":
        pads = rng.sample([rng.randint(-(shape[axis] > 1), 2), rng.randint(0, 2)], 2)
        shape[axis] += sum(pads)
        return node(op, f"{x},{y}a,,{y}b", y), {f"{y}a": pads, f"{y}b": [axis]}, shape
    if op == "Expand":
        shape = [2] * (len(shape) < 3) + [2 if size == 1 else size for size in shape]
        return node(op, f"{x},{y}a", y), {f"{y}a": shape}, shape
    shape = random_shape(rng, math.prod(shape))
    return node("Reshape", f"{x},{y}a", y), {f"{y}a": shape}, shape


@pytest.mark.parametrize("seed", range(150))
def test_a_chain_of_views_leads_to_the_right_element(seed):
    rng = random.Random(seed)
    shape = random_shape(rng, rng.choice([6, 12, 24]))
    x = np.arange(1, math.prod(shape) + 1, dtype=np.float32).reshape(shape)
    nodes, constants = [node("Relu", "x", "v0")], {}
    for i in range(rng.randint(1, 5)):
        view, arguments, shape = random_view(rng, f"v{i}", f"v{i + 1}", shape)
        nodes.append(view)
        constants |= arguments
    small = model(nodes, {"x": x.shape}, constants, [f"v{len(nodes) - 1}"])
    workload, expected = read_workload(small), run(small, {"x": x})
    output = result_of(workload, 1)
    if len(workload.layers) == 1:  # else a layer copies it
        assert expected.size <= x.size
    assert tuple(axis.size for axis in output.axes) == expected.shape
    assert [element(output, at, {"v0": x}) for at in np.ndindex(expected.shape)] == expected.ravel().tolist()


def sources_after(nodes, inputs, constants=None):
    return read([*nodes, node("Relu", nodes[-1].output[0], "y")], inputs, constants).layers[0].inputs[0].sources


@pytest.mark.parametrize(
    "nodes",
    [
        [node("Identity", "x", "a"), node("Dropout", "a", "b,mask"), node("Cast", "b", "c", to=10)],
        [node("Flatten", "x", "a"), node("Shape", "x", "s"), node("Reshape", "a,s", "b")],
        [node("Transpose", "x", "a", perm=[1, 2, 0]), node("Transpose", "a", "b", perm=[2, 0, 1])],
        [node("Unsqueeze", "x,one", "a"), node("Squeeze", "a,one", "b")],
        [node("Concat", "x,z", "a", axis=1), node("Split", "a", "b,c", axis=1, num_outputs=2)],
    ],
)
def test_views_that_cancel_leave_no_map(nodes):
    (source,) = sources_after(nodes, {"x": (2, 3, 4), "z": (2, 3, 4)}, {"one": [1]})
    assert (source.tensor.name, source.view) == ("x", ())


def test_a_concat_of_concats_is_one_shift_per_source():
    nodes = [node("Concat", "a,b", "ab", axis=0), node("Concat", "c,ab", "cab", axis=0)]
    sources = sources_after(nodes, {"a": (2,), "b": (3,), "c": (4,)})
    assert [[axis.offset for (axis,) in source.view] for source in sources] == [[0], [-4], [-6]]


def test_a_reshape_leaves_unrelated_axes_tight():
    (source,) = sources_after([node("Reshape", "x,s", "a")], {"x": (5, 12, 7)}, {"s": [5, 3, 4, 7]})
    assert source.view == ((Axis(5, ((0, 1),)), Axis(12, ((1, 4), (2, 1))), Axis(7, ((3, 1),))),)


def test_an_uneven_split_gives_its_last_part_the_rest():
    nodes = [node("Relu", "x", "r"), node("Split", "r", "a,b,c", num_outputs=3)]
    (last,) = read(nodes, {"x": (8,)}, outputs=["c"]).outputs
    assert [element(last, [i], {"r": np.arange(8)}) for i in range(last.axes[0].size)] == [6, 7]
