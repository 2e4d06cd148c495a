"""Transposed convolution and Resize, held against ONNX Runtime."""

import math
import random

import numpy as np
import pytest
from small_models import loops, model, node, read, result_of, run
from workload_checks import check_form, element, run_nest

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.formats.workload import read_workload
from stream_sim.support.errors import InputError


def random_window(rng, rank):
    kernel, strides, dilations = ([rng.randint(1, most) for _ in range(rank)] for most in (4, 3, 2))
    window = {"strides": strides, "dilations": dilations}
    if rng.random() < 0.3 and all(s <= k for s, k in zip(strides, kernel, strict=True)):
        return kernel, window | {"auto_pad": rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    pads = [rng.randint(0, (k + 1) // 2) for k in kernel * 2]
    return kernel, window | {"pads": pads, "output_padding": [rng.randrange(stride) for stride in strides]}


def check_phases(shape, weight_shape, **attributes):
    x, w = (np.random.default_rng(0).integers(1, 9, s).astype(np.float32) for s in (shape, weight_shape))
    small = model([node("ConvTranspose", "x,w", "y", **attributes)], {"x": shape}, {"w": w})
    workload, expected = read_workload(small), run(small, {"x": x})
    check_form(workload)
    assert workload.total_macs == math.prod(shape) * math.prod(weight_shape[1:])
    assert all(layer.macs <= math.prod(layer.dims) for layer in workload.layers)
    phases = {layer.output.name: run_nest(layer, {"x": x, "w": w}) for layer in workload.layers if layer.macs}
    output = result_of(workload, len(phases))
    assert [element(output, at, phases) for at in np.ndindex(expected.shape)] == expected.ravel().tolist()

    (whole,) = read_workload(small, split_transposed=False).layers
    assert whole.macs == workload.total_macs
    seen = tuple(axis.size for axis in whole.inputs[0].axes)
    filled = np.reshape([element(whole.inputs[0], at, {"x": x}) for at in np.ndindex(seen)], seen)
    assert (run_nest(whole, {"x": filled, "w": w}) == expected).all()


@pytest.mark.parametrize("seed", range(40))
def test_the_phases_and_the_zero_filled_form_compute_the_transposed_convolution(seed):
    rng = random.Random(seed)
    rank, groups = rng.choice([1, 1, 2, 2, 3]), rng.randint(1, 2)
    kernel, window = random_window(rng, rank)
    shape = (1, 2 * groups, *(rng.randint(3, 6 - rank) for _ in range(rank)))
    check_phases(shape, (2 * groups, 2 if rank < 3 else 1, *kernel), group=groups, **window)


@pytest.mark.parametrize("length", [8, 9, 10, 11])
def test_an_output_shape_decides_the_padding(length):
    check_phases((1, 2, 4), (2, 3, 5), strides=[2], output_shape=[length])


def test_the_tiles_of_a_phase_share_its_macs():
    small = model([node("ConvTranspose", "x,w", "y", strides=[2])], {"x": (1, 2, 7)}, {"w": (2, 3, 5)})
    mapping = {"layers": [{"match": "ConvTranspose", "tile": {"OX": 2}}]}
    schedule = stream_sim.evaluate(small, "quad_core", mapping).schedule.as_dict()
    assert check_schedule(schedule) == []
    assert sum(tile["macs"] for tile in schedule["tiles"]) == 14 * 3 * 5


def test_weights_must_suit_the_channels():
    with pytest.raises(InputError, match='node "y"'):
        read([node("ConvTranspose", "x,w", "y")], {"x": (1, 3, 4)}, {"w": (2, 2, 3)})


@pytest.mark.parametrize(
    ("op", "inputs", "opset", "attributes"),
    [
        ("Upsample", "x,s", 9, {}),
        ("Resize", "x,s", 10, {}),
        ("Resize", "x,,s", 13, {}),
        ("Resize", "x,,s", 18, {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}),
    ],
)
def test_nearest_upsampling_is_an_exact_view(op, inputs, opset, attributes):
    x, nodes = np.arange(12, dtype=np.float32).reshape(1, 1, 3, 4), [node("Relu", "in", "x")]
    nodes.append(node(op, inputs, "y", **attributes))
    small = model(nodes, {"in": x.shape}, {"s": np.float32([1, 1, 2, 3])}, opset=opset)
    output, expected = result_of(read_workload(small), 1), run(small, {"in": x})
    assert all(axis.span == 1 for axis in output.sources[0].view[0])
    assert [element(output, at, {"x": x}) for at in np.ndindex(expected.shape)] == expected.ravel().tolist()


@pytest.mark.parametrize(("mode", "taps"), [("linear", 2), ("cubic", 4)])
def test_interpolation_is_a_window(mode, taps):
    nodes = [node("Resize", "x,,s", "y", mode=mode)]
    (layer,) = read(nodes, {"x": (1, 3, 4, 5)}, {"s": np.float32([1, 1, 2, 2])}).layers
    assert (layer.kind, loops(layer)) == ("pool", {"G": 3, "OY": 8, "OX": 10, "FY": taps, "FX": taps})
    assert all(axis.span == 1 for axis in layer.inputs[0].sources[0].view[0])
