"""Samples are rows of a product, and a model's own are counted."""

import pytest
from small_models import model, node
from toys import chip

import stream_sim

PRODUCTS = {
    "matmul": model([node("MatMul", "x,w", "y")], {"x": [1, 16]}, {"w": (16, 16)}),
    "pointwise": model([node("Conv", "x,w", "y")], {"x": [1, 16, 1, 1]}, {"w": (16, 16, 1, 1)}),
    "whole window": model([node("Conv", "x,w", "y")], {"x": [1, 4, 2, 2]}, {"w": (16, 4, 2, 2)}),
}


def compute_cycles(scme):
    assert stream_sim.check(scme) == []
    assert scme.latency >= scme.lower_bound.latency_cycles
    return round(scme.core_utilization[0] * scme.latency)


@pytest.mark.parametrize("rows", ["OX", ["OY", "OX"], {"OX": 8}])
@pytest.mark.parametrize("kind", PRODUCTS)
def test_samples_fill_the_lanes_of_rows(kind, rows):
    hardware = chip(core={"dataflows": [{"rows": rows, "cols": "K"}]})
    assert compute_cycles(stream_sim.evaluate(PRODUCTS[kind], hardware, batch=64)) == 64 * 16 * 16 / 64


def test_samples_with_operands_of_their_own_are_no_rows():
    own = model([node("MatMul", "x,w", "y")], {"x": [1, 16], "w": [16, 16]})
    hardware = chip(core={"dataflows": [{"rows": "OX", "cols": "K"}]})
    assert compute_cycles(stream_sim.evaluate(own, hardware, batch=64)) == 64 * 16 * 16 / 8


def attention(shape):
    nodes = [node("Transpose", "x", "k", perm=[0, 2, 1]), node("MatMul", "x,k", "s"), node("MatMul", "s,x", "y")]
    return model(nodes, {"x": shape})


OWN = {
    "images": (model([node("Conv", "x,w", "y")], {"x": [4, 3, 8, 8]}, {"w": (8, 3, 3, 3)}), 4),
    "features": (model([node("Gemm", "x,w", "y")], {"x": [4, 8]}, {"w": (8, 8)}), 4),
    "sequences": (attention([4, 6, 8]), 4),
    "one sequence": (attention([1, 6, 8]), 1),
    "time first": (model([node("RNN", "x,w,w", "y", hidden_size=8)], {"x": [6, 4, 8]}, {"w": (1, 8, 8)}), 4),
    "one, time first": (model([node("RNN", "x,w,w", "y", hidden_size=8)], {"x": [6, 1, 8]}, {"w": (1, 8, 8)}), 1),
    "rows of a matrix": (model([node("MatMul", "x,w", "y")], {"x": [4, 8]}, {"w": (8, 8)}), 1),
    "frames of one clip": (
        model(
            [node("Conv", "x,w", "c"), node("ReduceMean", "c,axes", "y")],
            {"x": [4, 3, 8, 8]},
            {"w": (8, 3, 3, 3), "axes": [0]},
        ),
        1,
    ),
}


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize("kind", OWN)
def test_a_models_own_batch_counts(kind, batch):
    onnx_model, own = OWN[kind]
    scme = stream_sim.evaluate(onnx_model, chip(), batch=batch)
    assert scme.batch == own * batch
    figures = stream_sim.analyze(scme)["solutions"][0]["figures"]
    assert figures["frames_per_second"] == scme.throughput == pytest.approx(own * batch * 1e9 / scme.interval_cycles)


def test_a_dimension_that_is_called_the_batch_is_one():
    onnx_model = model([node("MatMul", "x,w", "y")], {"x": ["batch_size", 8]}, {"w": (8, 8)})
    assert stream_sim.evaluate(onnx_model, chip(), dims={"batch_size": 4}).batch == 4


@pytest.mark.parametrize(("name", "tokens"), [("llama_decode", 1), ("llama_prefill", 128)])
def test_a_decoders_own_batch_counts_its_tokens_once(name, tokens):
    dims = {"batch": 4, "layers": 1, "hidden": 32, "heads": 2, "kv_heads": 1, "ffn": 32, "vocabulary": 50}
    scme = stream_sim.evaluate(name, chip(), dims=dims)
    assert (scme.batch, scme.tokens_per_second) == (4, pytest.approx(4 * tokens * 1e9 / scme.interval_cycles))
