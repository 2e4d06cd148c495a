"""What a network turns off on purpose is no weakness of the layer that does it."""

import numpy as np
import pytest
from fixed_cases import model_of
from onnx.helper import make_node
from toys import chip

import stream_sim

TAILS = {
    "softmax": [make_node("Softmax", ["logits"], ["y"], "tail")],
    "folded sigmoid": [make_node("Sigmoid", ["logits"], ["y"], "tail")],
    "product of probabilities": [
        make_node("Softmax", ["logits"], ["classes"], "tail"),
        make_node("Sigmoid", ["logits"], ["objects"], "objects"),
        make_node("Mul", ["classes", "objects"], ["y"], "scores"),
    ],
    "gelu": [make_node("Gelu", ["logits"], ["y"], "tail")],
}


@pytest.mark.parametrize("tail", TAILS)
def test_values_that_are_meant_to_vanish_do_not_make_the_weakest_layer(tail):
    """An outlier leaves `spoilt` about 20 dB. Most logits are near -8, so their results are under half a step."""
    rng = np.random.default_rng(0)
    weights = {"w1": rng.normal(0, 0.1, (64, 64)), "w2": rng.normal(0, 0.1, (64, 100))}
    weights["w1"][0, 0], weights["w2"][0] = 30, 0
    weights["bias"] = np.where(np.arange(100) < 10, 3, -8 if tail != "gelu" else -4)
    nodes = [
        make_node("MatMul", ["x", "w1"], ["hidden"], "spoilt"),
        make_node("Gemm", ["hidden", "w2", "bias"], ["logits"], "classifier"),
        *TAILS[tail],
    ]
    model, data = model_of(nodes, weights, {"x": [1, 64]}, opset=20), rng.normal(size=(8, 64)).astype(np.float32)
    result = stream_sim.quantize(model, chip(), data={"x": data}, mode=3, evaluations=1)
    assert result["weakest_layer"] == "spoilt"
