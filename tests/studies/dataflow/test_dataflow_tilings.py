"""The searches, against a walk of the tiles and against trying every tiling."""

import itertools
import math
import random

import numpy as np
import pytest
from small_models import model, node
from tile_walk import Conv, brute_force, cycles_of, fits, patches, walk

import stream_sim
from stream_sim.studies.dataflow.options import METHODS, DataflowOptions
from stream_sim.studies.dataflow.results import parts_of

ORDERS = {"inputs": "PCK", "weights": "KCP", "outputs": "KPC"}


def random_conv(rng, most):
    """A model, and the same convolution for the walk, whose axes run from the width outward."""
    rank, groups, filters, channels = rng.choice([2, 2, 3]), rng.choice([1, 1, 2]), rng.randint(1, 5), rng.randint(1, 4)
    kernel, strides, dilations = ([rng.randint(1, n) for _ in range(rank)] for n in (3, 3, 2))
    reach = [(k - 1) * d + 1 for k, d in zip(kernel, dilations, strict=True)]
    pads = [rng.randint(0, r - 1) for r in reach * 2]
    outputs = [rng.randint(2, most if rank == 2 else (most + 1) // 2) for _ in range(rank)]
    sizes = [
        (outputs[a] - 1) * strides[a] + reach[a] - pads[a] - pads[a + rank] + rng.randrange(strides[a])
        for a in range(rank)
    ]
    if min(sizes) < 1:
        return random_conv(rng, most)
    conv = node("Conv", "x,w", "y", strides=strides, dilations=dilations, pads=pads, group=groups)
    small = model([conv], {"x": (1, groups * channels, *sizes)}, {"w": (groups * filters, channels, *kernel)})
    phase = [(outputs[a], [f * dilations[a] - pads[a] for f in range(kernel[a])]) for a in range(rank)]
    return small, Conv(groups, filters, channels, sizes[::-1], strides[::-1], [phase[::-1]])


def random_deconv(rng, most):
    """Input `i` and tap `f` meet in output `i * stride + f - pad`. A phase has at least as many outputs as inputs."""
    filters, channels, strides = rng.randint(1, 4), rng.randint(1, 3), [rng.randint(2, 3), 2]
    kernel, sizes = [rng.randint(2, 4) for _ in range(2)], [rng.randint(2, most - 2) for _ in range(2)]
    pads = [rng.randint(0, k // 2) for k in kernel]
    axes, outputs = [], []
    for size, taps, stride, pad in zip(sizes, kernel, strides, pads, strict=True):
        outputs.append((size - 1) * stride + taps - 2 * pad)
        offsets = [[(r + pad - f) // stride for f in range(taps) if (r + pad - f) % stride == 0] for r in range(stride)]
        axes.append([(max(size, len(range(r, outputs[-1], stride))), own) for r, own in enumerate(offsets) if own])
    deconv = node("ConvTranspose", "x,w", "y", strides=strides, pads=pads * 2)
    small = model([deconv], {"x": (1, channels, *sizes)}, {"w": (channels, filters, *kernel)})
    phases = [list(phase[::-1]) for phase in itertools.product(*axes)]
    blank = max(0, math.prod(outputs) - sum(math.prod(n for n, _ in phase) for phase in phases)) * filters
    return small, Conv(1, filters, channels, sizes[::-1], [1, 1], phases, blank)


def apart(conv):
    return [conv._replace(phases=[phase], blank=conv.blank * (n == 0)) for n, phase in enumerate(conv.phases)]


def random_machine(rng, largest):
    shares = [rng.randint(1, 4) for _ in range(3)] if rng.random() < 0.3 else None
    return {
        "sa_size": rng.choice([2, 3, 4]),
        "bit_width": rng.choice([8, 16, 32]),
        "bufsize": round(math.exp(rng.uniform(math.log(60), math.log(largest)))),
        "memory_bandwidth": rng.choice([0.3, 1, 2.56, 8]),
        "buffer_partition": shares,
        "static": shares is not None,
    }


@pytest.mark.parametrize("seed", range(40))
def test_exhaustive_is_the_best_of_every_tiling_and_order(seed):
    rng = random.Random(seed)
    small, conv = (random_conv if seed % 3 else random_deconv)(rng, 6)
    machine, combine = random_machine(rng, 500), seed % 2 == 0
    figures = [machine[key] for key in ("sa_size", "bit_width", "bufsize", "memory_bandwidth", "buffer_partition")]
    ways = [[brute_force(part, *figures) for part in way] for way in [apart(conv)] + [[conv]] * combine]
    totals = [(sum(c for c, _ in way), sum(bits for _, bits in way) // 8) for way in ways if None not in way]
    options = machine | {"split": True, "combine": combine, "search_method": "Exhaustive"}
    if not totals:
        with pytest.raises(stream_sim.InputError, match="smallest tile needs"):
            stream_sim.dataflow(small, **options)
    else:
        assert tuple(stream_sim.dataflow(small, **options)["overall_result"].values()) == min(totals)


@pytest.mark.parametrize("seed", range(30))
def test_each_method_reports_what_a_walk_of_its_tiles_finds(seed):
    rng = random.Random(1000 + seed)
    small, conv = (random_conv if seed % 3 else random_deconv)(rng, 20)
    machine = random_machine(rng, 3000)
    machine["bufsize"] += 4500 if machine["static"] else 700
    totals = {}
    for method in METHODS:
        report = stream_sim.dataflow(small, search_method=method, split=True, combine=seed % 2 == 0, **machine)
        parts, totals[method] = parts_of(report["dnn_result"][0]), tuple(report["overall_result"].values())
        for part, own in zip(parts, [conv] if len(parts) == 1 else apart(conv), strict=True):
            filters, *tile = part["c_0, w_0, h_0"]
            tiling = filters, part["tile_input_channels"], patches(own, tile), ORDERS[part["stays"]]
            steps, moved, held = walk(own, *tiling, machine["sa_size"], machine["bit_width"])
            assert (part["array_steps"], 8 * part["total_transfer"]) == (steps, moved)
            assert part["total_cycle"] == cycles_of(steps, moved, machine["memory_bandwidth"])
            assert [8 * part["buffer_bytes"][role] for role in ("inputs", "outputs", "weights")] == held
            assert fits(held, machine["bufsize"], machine["buffer_partition"])
            assert math.prod(part["Tile size"]) == own.groups * math.ceil(own.filters / filters) * len(tiling[2])
    assert totals["Exhaustive"] <= totals["Combined"] <= totals["Constrained"]


@pytest.mark.parametrize(
    ("network", "options"),
    [
        ("flownet", {}),
        ("flownet", {"bufsize": 65536, "memory_bandwidth": 2, "split": True, "combine": True}),
        ("cost_volume", {"bufsize": 262144, "sa_size": 32, "ifmap3d": (64, 32, 48, 64)}),
        ("mobilenetv2", {"bufsize": 32768, "bit_width": 8}),
    ],
)
@pytest.mark.slow
@pytest.mark.sampled(4)
def test_the_methods_keep_their_order_over_a_network(network, options):
    def cycles(method, **more):
        return stream_sim.dataflow(network, search_method=method, **options | more)["overall_result"]["total_cycle"]

    dynamic = {method: cycles(method) for method in METHODS}
    assert dynamic["Exhaustive"] <= dynamic["Combined"] <= dynamic["Constrained"] <= 1.02 * dynamic["Exhaustive"]
    for method in METHODS:
        assert dynamic[method] <= cycles(method, static=True, buffer_partition=(3, 3, 4))


def test_the_steps_are_those_that_the_scheduler_gives_the_same_tiles():
    small = model([node("Conv", "x,w", "y", pads=[1] * 4)], {"x": (1, 5, 13, 11)}, {"w": (9, 5, 3, 3)})
    part = stream_sim.dataflow(small, sa_size=4, bufsize=900, search_method="Exhaustive")["dnn_result"][0]["result"]
    assert math.prod(part["Tile size"]) > 2
    tile = dict(zip(("K", "OX", "OY"), part["c_0, w_0, h_0"], strict=True))
    scme = stream_sim.evaluate(small, DataflowOptions(sa_size=4).hardware, {"layers": [{"match": "y", "tile": tile}]})
    assert np.sum(scme.schedule.tiles["end"] - scme.schedule.tiles["start"]) == part["array_steps"]


def test_a_batch_and_a_matmuls_heads_are_costed():
    conv = model([node("Conv", "x,w", "y")], {"x": (3, 8, 4, 4)}, {"w": (16, 8, 1, 1)})
    assert stream_sim.dataflow(conv, memory_bandwidth=1000)["overall_result"] == {
        "total_cycle": 3 * 8,
        "total_transfer": 2 * (3 * 8 * 16 + 16 * 8 + 3 * 16 * 16),
    }
    heads = model([node("MatMul", "q,k", "s"), node("Softmax", "s", "y")], {"q": (2, 3, 32, 8), "k": (2, 3, 8, 32)})
    report = stream_sim.dataflow(heads, memory_bandwidth=1000)
    assert report["overall_result"] == {"total_cycle": 6 * 2 * 2 * 8, "total_transfer": 2 * 6 * (2 * 32 * 8 + 32 * 32)}
    assert any("Left out: y (Softmax)" in note for note in report["assumptions"])
