"""Sampling, folding, Fourier transforms and other operators with sizes and attributes drawn at random.

Shapes are those that ONNX Runtime computes, or that the specification gives. MACs and operations come from arithmetic.
"""

import contextlib
import math
import random
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from onnx import defs
from onnx.reference import ReferenceEvaluator
from small_models import loops, model, node, read, run
from workload_checks import check_form, check_runs, element, host_ops

from stream_sim.formats.workload import read_workload
from stream_sim.model.workload.batching import batched
from stream_sim.model.workload.vector_work import functions_of
from stream_sim.model.workload.views import box_behind
from stream_sim.support.errors import InputError

SEEDS = range(12)


class Drawn(NamedTuple):
    model: onnx.ModelProto
    macs: int = 0
    operations: int | None = None  # of its first layer
    shape: tuple[int, ...] | None = None  # if ONNX Runtime cannot tell it


def sizes(rng, count, low=1, high=5):
    return tuple(rng.randint(low, high) for _ in range(count))


def grid_sample(rng):
    mode, taps = rng.choice([("nearest", 1), ("linear", 2), ("cubic", 4)])
    rank = 2 if mode == "cubic" else rng.choice([2, 3])
    (batch, channels), places = sizes(rng, 2), sizes(rng, rank)
    inputs = {"x": (batch, channels, *sizes(rng, rank)), "grid": (batch, *places, rank)}
    made = model([node("GridSample", "x,grid", "y", mode=mode)], inputs, opset=20)
    return Drawn(made, operations=batch * channels * math.prod(places) * taps**rank)


def roi_align(rng):
    image, (regions, height, width), ratio = sizes(rng, 4, 1, 9), sizes(rng, 3), rng.randint(0, 2)
    nodes = [node("RoiAlign", "x,boxes,images", "y", output_height=height, output_width=width, sampling_ratio=ratio)]
    samples = ratio**2 or math.ceil(image[2] / height) * math.ceil(image[3] / width)
    made = model(nodes, {"x": image, "boxes": (regions, 4)}, {"images": [0] * regions})
    return Drawn(made, operations=regions * image[1] * height * width * samples * 4)


def window(rng, rank):
    """A size, a kernel, the attributes, and the positions that they give."""
    kernel, strides, dilations = sizes(rng, rank, 1, 3), sizes(rng, rank, 1, 3), sizes(rng, rank, 1, 2)
    pads, space = sizes(rng, 2 * rank, 0, 1), sizes(rng, rank, 5, 8)
    if rng.random() < 0.3:
        strides, dilations = kernel, (1,) * rank
    starts = [
        range(-pads[n], space[n] + pads[rank + n] - (kernel[n] - 1) * dilations[n], strides[n]) for n in range(rank)
    ]
    return space, kernel, {"strides": strides, "dilations": dilations, "pads": pads}, tuple(map(len, starts))


def deform_conv(rng):
    rank, (batch, groups, offset_groups, depth, filters) = rng.randint(1, 3), sizes(rng, 5, 1, 2)
    (space, kernel, attributes, places), depth = window(rng, rank), depth * offset_groups
    taps = math.prod(kernel)
    inputs = {"x": (batch, groups * depth, *space), "offsets": (batch, offset_groups * taps * rank, *places)}
    inputs |= {"mask": (batch, offset_groups * taps, *places)} if rng.random() < 0.5 else {}
    names = "x,w,offsets,b" + ",mask" * ("mask" in inputs)
    nodes = [node("DeformConv", names, "y", group=groups, offset_group=offset_groups, **attributes)]
    made = model(nodes, inputs, {"w": (groups * filters, depth, *kernel), "b": (groups * filters,)}, opset=19)
    shape = (batch, groups * filters, *places)
    samples = batch * groups * depth * taps * math.prod(places)
    return Drawn(made, math.prod(shape) * depth * taps, samples * 2**rank, shape)


def col2im(rng):
    (space, block, attributes, places), (batch, channels) = window(rng, rng.choice([2, 3])), sizes(rng, 2, 1, 2)
    nodes = [node("Col2Im", "x,image,block", "image_", **attributes), node("Concat", "image_,image_", "twice", axis=0)]
    inputs = {"x": (batch, channels * math.prod(block), math.prod(places))}
    return Drawn(model([*nodes, node("Neg", "twice", "y")], inputs, {"image": list(space), "block": list(block)}))


def one_hot(rng):
    shape = sizes(rng, rng.randint(1, 3))
    nodes = [
        node("Cast", "x", "indices", to=onnx.TensorProto.INT64),
        node("OneHot", "indices,depth,values", "y", axis=rng.randint(-len(shape) - 1, len(shape))),
    ]
    made = model(nodes, {"x": shape}, {"depth": np.int64(7), "values": (2,)})
    return Drawn(made, operations=math.prod(shape) * 7)


def top_k(rng):
    shape = sizes(rng, rng.randint(1, 4), 2, 6)
    axis = rng.randrange(-len(shape), len(shape))
    nodes = [node("TopK", "x,k", "values,indices", axis=axis)]
    outputs = rng.choice([["values"], ["indices"], ["values", "indices"]])
    return Drawn(model(nodes, {"x": shape}, {"k": [rng.randint(1, shape[axis])]}, outputs))


def dft(rng):
    shape, opset, is_onesided = sizes(rng, rng.randint(2, 3), 2, 9), rng.choice([17, 20]), rng.randint(0, 1)
    axis, length = rng.randrange(1, len(shape)), rng.choice(["", "length"])
    attributes = {"onesided": is_onesided, "inverse": rng.randint(0, 1)} | ({"axis": axis} if opset == 17 else {})
    parts = 2 if attributes["inverse"] else rng.randint(1, 2 - is_onesided)
    nodes = [node("DFT", f"x,{length}" + ",axis" * (opset == 20), "y", **attributes)]
    constants = {"length": np.int64(rng.randint(2, 12)), "axis": np.int64(axis)}
    return Drawn(model(nodes, {"x": (*shape, parts)}, constants, opset=opset))


def stft(rng):
    length, attributes = rng.randint(2, 16), rng.choice([{}, {"onesided": 0}, {"onesided": 1}])
    nodes = [node("STFT", "x,step," + rng.choice(["window", "window,length", ",length"]), "y", **attributes)]
    constants = {"step": np.int64(rng.randint(1, 20)), "window": (length,), "length": np.int64(length)}
    return Drawn(model(nodes, {"x": (rng.randint(1, 2), rng.randint(16, 60), 1)}, constants))


def scatter_nd(rng):
    shape, depth = sizes(rng, 3, 2, 6), rng.randint(1, 3)
    points = rng.sample(list(np.ndindex(shape[:depth])), 2)
    nodes = [node("ScatterND", "x,at,new", "z", reduction=rng.choice(["none", "add"])), node("Neg", "z", "y")]
    return Drawn(model(nodes, {"x": shape, "new": (2, *shape[depth:])}, {"at": np.array(points)}))


def gemm(rng):
    rows, (depth, columns), swaps = sizes(rng, rng.randint(0, 4)), sizes(rng, 2), sizes(rng, 2, 0, 1)
    left = (*rows[:-1], depth, *rows[-1:]) if swaps[0] else (*rows, depth)
    shape, right = (*rows, columns), (columns, depth) if swaps[1] else (depth, columns)
    operands = {"a": left, "b": right, "c": tuple(rng.choice([1, n]) for n in shape[rng.randint(0, len(rows)) :])}
    inputs = {name: operands.pop(name) for name in rng.choice(["a", "b", "ac"])}
    made = model([node("Gemm", "a,b,c", "y", transA=swaps[0], transB=swaps[1])], inputs, operands, opset=29)
    return Drawn(made, math.prod(shape) * depth, shape=shape)


def grouped_matmul(rng):
    (tokens, choices, experts, depth, columns), is_swapped = sizes(rng, 5), rng.randint(0, 1)
    inputs, nodes = {"x": (tokens, depth)}, []
    constants = {"w": (experts, columns, depth) if is_swapped else (experts, depth, columns), "b": (experts, columns)}
    if (source := rng.choice(["router", "input", "file"])) == "router":
        choices = min(choices, experts)
        inputs["scores"], constants["k"] = (tokens, experts), [choices]
        nodes = [node("TopK", "scores,k", "best,chosen")]
    elif source == "input":
        inputs["given"] = (tokens, choices)
        nodes = [node("Cast", "given", "chosen", to=onnx.TensorProto.INT64)]
    else:
        constants["chosen"] = np.reshape(sizes(rng, tokens * choices, 0, experts - 1), (tokens, choices))
    nodes.append(node("GroupedMatMul", rng.choice(["x,w,chosen", "x,w,chosen,b"]), "y", transB=is_swapped))
    made = model(nodes, inputs, constants, opset=29)
    return Drawn(made, tokens * choices * depth * columns, shape=(tokens, choices, columns))


def gated(rng):
    shape, nodes = sizes(rng, 3), [node("MatMul", "x,w", "gate"), node(rng.choice(["SwiGLU", "GeGLU"]), "gate,x", "y")]
    made = model(nodes, {"x": shape}, {"w": (shape[2], shape[2])}, opset=29)
    return Drawn(made, math.prod(shape) * shape[2], shape=shape)


KINDS = (
    grid_sample,
    roi_align,
    deform_conv,
    col2im,
    one_hot,
    top_k,
    dft,
    stft,
    scatter_nd,
    gemm,
    grouped_matmul,
    gated,
)
needs_opset_29 = pytest.mark.skipif(defs.onnx_opset_version() < 29, reason="this onnx has no opset 29")
each_kind = pytest.mark.parametrize(
    "draw", [pytest.param(x, marks=[needs_opset_29] * (x in (gemm, grouped_matmul, gated))) for x in KINDS]
)


def feeds_of(made):
    shapes = {info.name: [dim.dim_value for dim in info.type.tensor_type.shape.dim] for info in made.graph.input}
    return {name: np.random.default_rng(0).random(shape, np.float32) for name, shape in shapes.items()}


@each_kind
def test_shapes_and_work(draw):
    for seed in SEEDS:
        drawn = draw(random.Random(seed))
        workload = read_workload(drawn.model)
        check_form(workload)
        assert workload.imported.outputs[0].shape == (drawn.shape or run(drawn.model, feeds_of(drawn.model)).shape), (
            seed
        )
        assert (workload.total_macs, host_ops(workload)) == (drawn.macs, set()), seed
        first = workload.layers[0]
        assert drawn.operations in (None, math.prod(first.dims) * first.ops_per_point), seed


@each_kind
def test_it_is_scheduled_and_checked(draw):
    check_runs(batched(read_workload(draw(random.Random(0)).model), 2))


@each_kind
def test_damaged_attributes_and_shapes_are_read_or_refused(draw):
    for seed in SEEDS:
        rng = random.Random(seed)
        made = draw(rng).model
        number = rng.choice([-(2**40), -3, -1, 0, 1, 2, 7, 2**40])
        attributes = [each for part in made.graph.node for each in part.attribute]
        if attributes and rng.random() < 0.6:
            attribute = rng.choice(attributes)
            if attribute.ints:
                attribute.ints[rng.randrange(len(attribute.ints)) :] = [number]
            elif attribute.s:
                attribute.s = b"other"
            else:
                attribute.i = number
        elif (dims := rng.choice(made.graph.input).type.tensor_type.shape.dim) and rng.random() < 0.5:
            del dims[rng.randrange(len(dims))]
        else:
            (rng.choice(dims) if dims else dims.add()).dim_value = abs(number)
        with contextlib.suppress(InputError):
            check_form(read_workload(made))


@pytest.mark.parametrize("seed", SEEDS)
def test_col2im_adds_the_elements_that_the_reference_does(seed):
    """ONNX Runtime differs from it for some volumes."""
    made = col2im(random.Random(seed)).model
    arrays, (*phases, last) = feeds_of(made), read_workload(made).layers
    expected = -ReferenceEvaluator(made).run(None, arrays)[0]
    for layer in phases:
        arrays[layer.output.name] = np.zeros(layer.output.shape)
        for point in np.ndindex(layer.dims):
            at, to = (
                [sum(c * point[n] for n, c in x.terms) + x.offset for x in o.axes] for o in layer.inputs + layer.outputs
            )
            if all(0 <= index < axis.size for index, axis in zip(at, layer.inputs[0].axes, strict=True)):
                arrays[layer.output.name][tuple(to)] += element(layer.inputs[0], at, arrays)
    found = [element(last.inputs[0], index, arrays) for index in np.ndindex(expected.shape)]
    np.testing.assert_allclose(found, expected.ravel(), rtol=1e-5)


def test_a_sample_needs_all_of_a_short_axis_and_a_window_of_a_long_one():
    workload = read([node("GridSample", "x,grid", "y")], {"x": (1, 1, 100, 4000), "grid": (1, 10, 20, 2)})
    (source,) = workload.layers[0].inputs[0].sources
    middle = 200 * 3 + 100  # of the fourth of 20 outputs
    assert box_behind(source, ((0, 1), (0, 1), (0, 1), (3, 4), (0, 2), (0, 2)))[2:] == (
        (0, 100),
        (middle - 64, middle + 64),
    )
    check_runs(workload)


def test_the_operations_of_fourier_transforms():
    (complex_,) = read([node("DFT", "x", "y", axis=1)], {"x": (3, 64, 2)}).layers
    assert math.prod(complex_.dims) * complex_.ops_per_point == 3 * 5 * 64 * 6
    constants = {"step": np.int64(16), "window": (64,)}
    (real,) = read([node("STFT", "x,step,window", "y", onesided=0)], {"x": (1, 128, 1)}, constants).layers
    assert (loops(real), real.ops_per_point) == ({"OX": 5, "G": 64, "K": 2}, (2.5 * 64 * 6 + 64) / 128)


@pytest.mark.parametrize("width", [24, 4096])
def test_stored_positions_of_any_number_give_a_view(width, tmp_path):
    at = np.moveaxis(np.indices((1, 8, 2, width)), 0, -1) + np.array([0, 0, 1, 0])
    nodes = [node("Relu", "x", "new"), node("ScatterND", "cache,at,new", "y")]
    onnx.save(model(nodes, {"x": (1, 8, 2, width), "cache": (1, 8, 4, width)}, {"at": at}), tmp_path / "cache.onnx")
    assert [layer.op for layer in read_workload(tmp_path / "cache.onnx").layers] == ["Relu"]


def test_stored_positions_may_be_reshaped_first():
    nodes = [node("Relu", "x", "new"), node("Reshape", "flat,shape", "at"), node("ScatterND", "cache,at,new", "y")]
    workload = read(nodes, {"x": (2000, 3), "cache": (3000, 3)}, {"flat": np.arange(2000), "shape": [-1, 1]})
    assert [layer.op for layer in workload.layers] == ["Relu"]


@needs_opset_29
def test_stored_choices_give_the_loads_of_the_experts():
    constants = {"w": (8, 4, 6), "chosen": np.array([[5], [5], [2], [5]])}
    workload = read([node("GroupedMatMul", "x,w,chosen", "y")], {"x": (4, 4)}, constants, opset=29)
    assert [loops(x) for x in workload.layers if x.macs] == [{"OX": 3, "K": 6, "C": 4}, {"K": 6, "C": 4}]


@needs_opset_29
@pytest.mark.parametrize("op", ["Log1p", "Expm1"])
def test_logarithms_and_exponentials_near_zero_fold_as_slow_functions(op):
    (layer,) = read([node("MatMul", "x,w", "z"), node(op, "z", "y")], {"x": (2, 4)}, {"w": (4, 4)}, opset=29).layers
    assert [functions_of(fold) for fold in layer.folds] == [("exp",)]


def test_weights_that_are_cast_like_an_input_stay_weights():
    nodes = [node("CastLike", "w,x", "cast"), node("MatMul", "x,cast", "y")]
    (layer,) = read(nodes, {"x": (2, 4)}, {"w": np.ones((4, 3), np.float16)}).layers
    assert layer.weights is not None
