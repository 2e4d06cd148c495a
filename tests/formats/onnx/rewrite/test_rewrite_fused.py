"""ONNX Runtime's fused operators, Einsum and the recurrent layers against ONNX Runtime."""

import math
import random

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from rewrite_models import assumes, check, integers, model, node, normal, on_host

from stream_sim.formats.workload import read_workload
from stream_sim.support.errors import InputError


@pytest.mark.parametrize(
    ("activation", "coefficients"),
    [("Relu", None), ("Clip", [0.0, 1.5]), ("LeakyRelu", [0.3]), ("HardSigmoid", [0.1, 0.4])],
)
@pytest.mark.parametrize(("inputs", "names"), [("x,w,b", ["y"]), ("x,w,b,z", ["y", "y/residual"])])
def test_fused_conv(activation, coefficients, inputs, names):
    conv = node("ms.FusedConv", inputs, activation=activation, activation_params=coefficients, group=2, pads=[1] * 4)
    feeds = {"x": normal(1, 4, 5, 5), "z": normal(1, 6, 5, 5)}
    workload = check([conv], feeds, {"w": normal(6, 2, 3, 3), "b": normal(6)}, macs=25 * 6 * 2 * 9)
    assert [(layer.name, layer.origin) for layer in workload.layers] == [(name, ("y",)) for name in names]


@pytest.mark.parametrize(
    ("fused", "shapes", "macs"),
    [
        (node("ms.FusedGemm", "a,b,c", activation="LeakyRelu", activation_alpha=0.2, transB=1), "23 43 4", 24),
        (node("ms.FusedMatMul", "a,b", alpha=0.5, transB=1), "523 543", 120),
        (node("ms.FusedMatMul", "a,b", transA=1, transBatchA=1, transBatchB=1), "3562 3564", 720),
        (node("ms.Gelu", "a"), "23", 0),
        (node("ms.BiasGelu", "a,b"), "23 3", 0),
        (node("ms.FastGelu", "a,b"), "23 3", 0),
        (node("ms.QuickGelu", "a", alpha=1.0), "23", 0),
        (node("SimplifiedLayerNormalization", "a,b", epsilon=0.1, axis=-1), "234 4", 0),
        (node("ms.SkipLayerNormalization", "a,b,c,d,e", "y,,,sum", epsilon=0.1), "234 234 4 4 4", 0),
        (node("ms.SkipSimplifiedLayerNormalization", "a,b,c,d", "y,,,sum", epsilon=0.1), "234 234 4 4", 0),
    ],
)
def test_fused_operators(fused, shapes, macs):
    arrays = [normal(*map(int, shape)) + i for i, shape in enumerate(shapes.split())]
    named = dict(zip("abcde", arrays, strict=False))
    feeds = {name: array for name, array in named.items() if array.ndim > 1}
    check([fused], feeds, {name: array for name, array in named.items() if name not in feeds}, macs)


@pytest.mark.parametrize("positions", ["", ",p"])
def test_embedding_with_its_norm(positions):
    embed = node("ms.EmbedLayerNormalization", "t,s,words,places,kinds,g,b,m" + positions, "y,n,sum", epsilon=0.1)
    feeds = {name: integers(np.int32, 0, high, 2, 3) for name, high in {"t": 9, "s": 2, "p": 5}.items()}
    constants = {"words": normal(9, 4), "places": normal(5, 4), "kinds": normal(2, 4), "g": normal(4), "b": -normal(4)}
    check([embed], feeds | {"m": np.array([[1, 1, 0], [1, 0, 0]], np.int32)}, constants)


def test_layer_norm_from_before_it_was_standard():
    check([node("LayerNormalization", "x,g,g")], {"x": normal(2, 3)}, {"g": normal(3)}, opset=11)


def test_an_unknown_activation_goes_to_the_host():
    conv = node("ms.FusedConv", "x,w", activation="Magic")
    workload = read_workload(model([conv], {"x": normal(1, 2, 3)}, {"w": normal(2, 2, 1)}))
    assert on_host(workload) == ["y"]
    assert assumes(workload, '"Magic"')


@pytest.mark.parametrize("broken", [node("ms.Attention", "x"), node("ms.FusedConv", "x,x"), node("LSTM", "x,x,x")])
def test_a_malformed_node_is_named(broken):
    with pytest.raises(InputError, match='node "y'):
        read_workload(model([broken], {"x": normal(2, 3)}))


def by_numpy(equation):
    return lambda _, feeds: [np.einsum(equation, *feeds.values())]


@pytest.mark.parametrize(
    ("equation", "shapes", "macs"),
    [
        ("bsd,dhe->bhse", "234 456", 2 * 3 * 4 * 5 * 6),
        ("...ij,...jk", "5123 634", 5 * 6 * 2 * 3 * 4),
        ("i...j, j -> ...i", "2345 5", 120),
        ("i,i", "3 3", 3),
        ("i,j->ji", "3 4", 12),
        ("ij,j->ji", "34 4", 0),
        ("ij,jk->k", "23 34", 12),
        ("ij,jk,kl->il", "23 34 45", 24 + 40),
        ("abcdefg,abcdegh->abcdefh", "2222234 2222245", 32 * 60),
        ("ijk->ki", "234", 0),
    ],
)
def test_einsum(equation, shapes, macs):
    feeds = {f"x{i}": normal(*map(int, shape)) + i for i, shape in enumerate(shapes.split())}
    check([node("Einsum", ",".join(feeds), equation=equation)], feeds, macs=macs, reference=by_numpy(equation))


@pytest.mark.parametrize("seed", range(40))
def test_random_contractions(seed):
    rng = random.Random(seed)
    sizes = {label: rng.randint(1, 4) for label in "abcdef"}
    left, right = (["f", *rng.sample("abcde", rng.randint(0, 3))] for _ in range(2))
    result = sorted({*left, *right} - {"f"})
    for labels in (left, right, result):
        rng.shuffle(labels)
    equation = f"{''.join(left)},{''.join(right)}->{''.join(result)}"
    feeds = {"l": normal(*map(sizes.get, left)), "r": normal(*map(sizes.get, right)) + 1}
    macs = math.prod(sizes[label] for label in {*left, *right})
    check([node("Einsum", "l,r", equation=equation)], feeds, macs=macs, reference=by_numpy(equation))


def test_a_diagonal_goes_to_the_host():
    assert on_host(read_workload(model([node("Einsum", "x", equation="ii->i")], {"x": normal(3, 3)}))) == ["y"]


CELLS = [("RNN", 1, {}), ("GRU", 3, {}), ("GRU", 3, {"linear_before_reset": 1}), ("LSTM", 4, {})]


def weights(directions, gates):
    width = gates * 5
    return {"w": normal(directions, width, 4), "r": normal(directions, width, 5), "b": normal(directions, 2 * width)}


@pytest.mark.parametrize(("op", "gates", "attributes"), [*CELLS, ("LSTM", 4, {"clip": 0.5})])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("has_state", [False, True])
def test_recurrent_layers(op, gates, attributes, direction, has_state):
    directions, is_lstm = 1 + (direction == "bidirectional"), op == "LSTM"
    feeds = {"x": normal(3, 2, 4), "h": normal(directions, 2, 5), "c": -normal(directions, 2, 5)}
    inputs = "x,w,r" + (",b,,h" + ",c" * is_lstm) * has_state
    layer = node(op, inputs, "y,last" + ",cell" * is_lstm, hidden_size=5, direction=direction, **attributes)
    check([layer], feeds, weights(directions, gates), macs=directions * 3 * 2 * gates * 5 * (4 + 5))


@pytest.mark.parametrize(("op", "gates", "attributes"), CELLS)
def test_batch_first_layers_share_their_weights_among_steps(op, gates, attributes):
    workload = check(
        [node(op, "x,w,r,b", "y,last", hidden_size=5, layout=1, **attributes)],
        {"x": normal(2, 3, 4)},
        weights(1, gates),
        reference=lambda original, feeds: ReferenceEvaluator(original).run(None, feeds),
    )
    stored = sum(math.prod(t.shape) for t in workload.tensors.values() if t.kind == "constant")
    assert stored == gates * 5 * (4 + 5 + 1) + 5 * attributes.get("linear_before_reset", 0)  # the biases are merged


def test_peepholes_go_to_the_host():
    lstm = node("LSTM", "x,w,r,,,,,p", hidden_size=5)
    assert on_host(read_workload(model([lstm], {"x": normal(3, 2, 4)}, weights(1, 4) | {"p": normal(1, 15)}))) == ["y"]
