"""Attention is computed tile by tile, from only the blocks that each tile reads, and held against ONNX Runtime."""

import random
from collections import Counter

import numpy as np
import pytest
from random_plans import random_hardware, random_mapping
from small_models import model, node, run

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.workload import read_workload
from stream_sim.support.errors import InputError

HEADS, DEPTH = 2, 3


def random_attention(rng):
    """A model, which keys each of its queries sees, and its inputs."""
    rows, past, reach = rng.randint(2, 14), rng.choice([0, 0, 3, 9]), rng.randint(1, 6)
    own, key = np.arange(rows)[:, None] + past, np.arange(rows + past)
    seen = rng.choice(
        [
            key <= own + 99,
            key <= own,
            (key <= own) & (key > own - reach),
            abs(key - own) <= reach,
            (key <= own) & (key // reach == own // reach),
            key // reach == own // reach,
        ]
    )
    nodes = [node("MatMul", "q,k", "scores"), node("Add", "scores,mask", "masked"), node("Softmax", "masked", "p")]
    shapes = {"q": (1, HEADS, rows, DEPTH), "k": (1, HEADS, DEPTH, rows + past), "v": (1, HEADS, rows + past, DEPTH)}
    mask = np.where(seen, 0, -np.inf).astype(np.float32)
    values = np.random.default_rng(rng.getrandbits(32))
    feeds = {name: 2 * values.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    return model([*nodes, node("MatMul", "p,v", "y")], shapes, {"mask": mask}), seen, feeds


def replayed(schedule, seen, feeds):
    """What a tile has not read is NaN to it. A score's row has its running maximum and sum travel with it."""
    first = int(seen.any(axis=0).argmax())  # earlier keys are no part of the layers
    seen = seen[:, first:]
    shapes = {tensor["name"]: tensor["shape"] for tensor in schedule["tensors"]}
    stored = {name: np.full(shapes[name], np.nan) for name in ("scores", "y")} | feeds
    stored["p"] = np.full((*shapes["p"], 3), np.nan)
    dims, carried = {layer["name"]: layer["dims"] for layer in schedule["layers"]}, {}
    for tile in sorted(schedule["tiles"], key=lambda tile: tile["start"]):
        own = {name: np.full(array.shape, np.nan) for name, array in stored.items()}
        state = None
        for index in tile["reads"]:
            block = schedule["blocks"][index]
            box = tuple(slice(*span) for span in block["box"])
            if block.get("partial"):
                state = carried.pop(index)
            else:
                own[block["tensor"]][box] = stored[block["tensor"]][box]
        g, r, k, c = (
            slice(*tile["ranges"].get(loop, (0, dims[tile["layer"]][loop]))) for loop in ("G", "OX", "K", "C")
        )
        result, state = STEPS[tile["layer"]](own, state, seen, first, g, r, k, c)
        full = np.full(stored[tile["layer"]].shape, np.nan)
        full[0, g, r, k] = result
        for index in tile["writes"]:
            block = schedule["blocks"][index]
            box = tuple(slice(*span) for span in block["box"])
            if block.get("partial"):
                carried[index] = state
            else:
                stored[block["tensor"]][box] = full[box]
    return stored["y"]


def scores_of(own, sums, seen, first, g, r, k, c):
    sums = (0 if sums is None else sums) + own["q"][0, g, r, c] @ own["k"][0, g, c, first:][..., k]
    return sums, sums


def softmax_of(own, state, seen, first, g, r, k, c):
    scores = np.where(seen[r, k], own["scores"][0, g, r, k], -1e30)
    was, total = state or (-1e30, 0)
    most = np.maximum(was, scores.max(axis=-1, keepdims=True))
    shares = np.exp(scores - most) * seen[r, k]
    total = total * np.exp(was - most) + shares.sum(axis=-1, keepdims=True)
    return np.stack(np.broadcast_arrays(shares, most, total), axis=-1), (most, total)


def context_of(own, state, seen, first, g, r, k, c):
    sums, was, total = state or (0, -1e30, 1)
    for key in range(c.start, c.stop):
        sees = seen[r, key, None]
        share, most, so_far = (own["p"][0, g, r, key, n, None] for n in range(3))
        grown = sums * np.exp(np.minimum(was - most, 0)) + share * own["v"][0, g, first + key, k][:, None]
        sums, was, total = np.where(sees, grown, sums), np.where(sees, most, was), np.where(sees, so_far, total)
    return sums / total, (sums, was, total)


STEPS = {"scores": scores_of, "p": softmax_of, "y": context_of}


def scheduled(seed):
    rng = random.Random(seed)
    onnx_model, seen, feeds = random_attention(rng)
    workload, accelerator = read_workload(onnx_model), read_hardware(random_hardware(rng))
    mapping = random_mapping(rng, workload, accelerator)
    for rule, layer in ((x, y) for x in mapping["layers"] for y in workload.layers if y.name == x["match"]):
        keys, tile = "C" if layer.name == "y" else "K", {} if rule["tile"] == "whole" else rule["tile"]
        rule["tile"] = tile | {loop: rng.randint(1, min(layer.named_dims[loop], 5)) for loop in (keys, "OX")}
    return onnx_model, seen, feeds, stream_sim.evaluate(workload, accelerator, mapping)


@pytest.mark.parametrize("first_seed", range(0, 120, 20))
def test_tiles_compute_what_onnx_runtime_does(first_seed):
    met = Counter()
    for seed in range(first_seed, first_seed + 20):
        try:
            onnx_model, seen, feeds, scme = scheduled(seed)
        except InputError:  # the chip is too small
            continue
        # Its stream has many frames, so that is checked for a few.
        assert (check_schedule(scme.schedule.as_dict()) if seed % 10 else stream_sim.check(scme)) == [], seed
        assert scme.latency_gap >= 1 and scme.energy_gap >= 1 - 1e-9, seed
        assert scme.workload.total_macs == 2 * HEADS * seen.size * DEPTH
        assert 2 * HEADS * seen.sum() * DEPTH <= scme.executed_macs
        if not scme.host_ops:
            schedule = scme.schedule.as_dict()
            np.testing.assert_allclose(replayed(schedule, seen, feeds), run(onnx_model, feeds), atol=1e-4, err_msg=seed)
            met["online"] += any(block.get("partial") and block["tensor"] == "p" for block in schedule["blocks"])
            met["skipping"] += scme.executed_macs < scme.workload.total_macs
    assert met["online"] >= 5 and met["skipping"] >= 5


def test_the_replay_and_the_checker_miss_a_tile_that_is_needed():
    _, seen, feeds, scme = next(x for x in map(scheduled, (1, 2, 4, 5, 6)) if not x[3].host_ops and not x[1].all())
    schedule = scme.schedule.as_dict()
    reader = next(tile for tile in schedule["tiles"] if tile["layer"] == "p")
    reader["reads"] = [index for index in reader["reads"] if schedule["blocks"][index].get("partial")]
    assert np.isnan(replayed(schedule, seen, feeds)).any()

    schedule = scme.schedule.as_dict()
    for layer in schedule["layers"]:
        layer["mask"] |= {"back": None, "ahead": None, "chunk": None}
    assert "tile-cover" in {violation.rule for violation in stream_sim.checker.check_schedule(schedule)}
