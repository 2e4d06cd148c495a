"""Operators that a user registers."""

import pytest
from small_models import loops, model, node, whole_loops

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.formats.onnx.operators import OPERATORS
from stream_sim.formats.workload import read_workload

NODES = [node("Blur", "x,k", "b", domain="acme", stride=2), node("Relu", "b", "y")]
MODEL = model(NODES, {"x": (1, 8, 32)}, {"k": (3,)})


@pytest.fixture(autouse=True)
def forget():
    yield
    OPERATORS.pop("acme.Blur", None)


def blur(shapes, attributes):
    (batch, channels, width), (taps,) = shapes
    stride = attributes["stride"]
    return {
        "kind": "conv",
        "loops": {"B": batch, "G": channels, "OX": width // stride, "FX": taps},
        "inputs": [["B", "G", f"{stride}*OX + FX - 1"], ["FX"]],
        "output": ["B", "G", "OX"],
        "whole": ["FX"],
    }


def test_a_registered_operator_is_a_layer_like_any_other():
    stream_sim.register_operator("Blur", blur, domain="acme")
    (layer,) = read_workload(MODEL).layers
    assert (layer.op, layer.origin, layer.macs, layer.output.shape) == ("acme.Blur", ("b", "y"), 384, (1, 8, 16))
    assert (loops(layer), whole_loops(layer)) == ({"G": 8, "OX": 16, "FX": 3}, {"FX"})
    assert layer.inputs[0].axes[2].offset == -1
    assert check_schedule(stream_sim.evaluate(MODEL, "quad_core").schedule.as_dict()) == []


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"kinds": "conv"}, "is no dict of kind, loops, inputs, output"),
        ({"kind": "blur"}, "is none of conv, matmul"),
        ({"loops": {"X": 3}}, "'X' is none of the loops B, G"),
        ({"loops": {"G": 0}}, "its loop G is 0"),
        ({"inputs": [["B", "G", "OX"]]}, "it has 2 inputs, but 1 are described"),
        ({"inputs": [["G", "OX"], ["FX"]]}, "has the shape (1, 8, 32), but 2 indices"),
        ({"inputs": [["B", "G", "OX / 2"], ["FX"]]}, "'OX / 2' is no index"),
        ({"inputs": [["B", "G", "OY"], ["FX"]]}, "'OY' is none of the loops"),
        ({"inputs": [["B", "G", "OX - FX"], ["FX"]]}, "positive factors"),
        ({"inputs": [None, ["FX"]]}, '"x" is no constant'),
        ({"inputs": [["B", "G", "OX"], None]}, "its weights second"),
        ({"output": ["B", "G"]}, "the loop OX once"),
        ({"output": ["G", "OX", "FX"]}, "the loop FX nowhere"),
        ({"output": ["B", "G", "2*OX"]}, "must be one loop"),
        ({"ops_per_point": 0.5}, "its ops_per_point is 0.5"),
        ({"whole": "FX"}, "not a list"),
    ],
)
def test_a_wrong_description_names_the_node_and_the_fault(change, expected):
    stream_sim.register_operator("Blur", lambda *arguments: blur(*arguments) | change, domain="acme")
    with pytest.raises(stream_sim.InputError, match=r'node "b" \(acme.Blur\)') as caught:
        read_workload(MODEL)
    assert expected in str(caught.value)


@pytest.mark.parametrize("arguments", [("", blur), (blur, "Blur"), ("Blur", {})])
def test_wrong_arguments_are_refused_at_once(arguments):
    with pytest.raises(stream_sim.InputError, match="register_operator"):
        stream_sim.register_operator(*arguments)
