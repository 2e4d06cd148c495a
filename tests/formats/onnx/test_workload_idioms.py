"""Norms, softmax and GELU give the same layer as one operator and written out."""

import numpy as np
import pytest
from small_models import loops, node, read, tensor_names, whole_loops

SCALARS = {"one": 1, "two": 2, "three": 3, "half": 0.5, "eps": 1e-5, "root2": 2**0.5, "a": 0.044715, "b": 0.79788}
CONSTANTS = {name: np.float32(value) for name, value in SCALARS.items()}
CONSTANTS |= {"last": [-1], "space": [2, 3], "gain": (6,), "channels": (4,), "column": (4, 1, 1), "pair": (2,)}
CONSTANTS |= {"grouped": [0, 2, -1], "image": [2, 4, 5, 6]}


def layers(text, shape=(2, 4, 6), outputs=None, **attributes):
    """`text` lists nodes as "output = Op inputs". The last takes the attributes."""
    steps = [step.split() for step in text.split(";")]
    nodes = [node(op, inputs, output, **attributes if output == "y" else {}) for output, _, op, inputs in steps]
    return read(nodes, {"x": shape}, CONSTANTS, outputs, opset=23).layers


def form(layer):
    return layer.op, layer.kind, loops(layer), whole_loops(layer), layer.ops_per_point, tensor_names(layer)


CENTRE = "m = ReduceMean x,last; d = Sub x,m;"
TORCH_LAYER_NORM = f"{CENTRE} q = Pow d,two; v = ReduceMean q,last; e = Add v,eps; r = Sqrt e; n = Div d,r;"
TORCH_LAYER_NORM += "s = Mul n,gain; y = Add s,gain"
WRITTEN_OUT = [
    ("LayerNormalization x,gain,gain", TORCH_LAYER_NORM),
    (  # TensorFlow
        "LayerNormalization x,gain,gain",
        f"{CENTRE} q = Mul d,d; v = ReduceMean q,last; e = Add v,eps; r = Sqrt e; i = Reciprocal r; g = Mul i,gain;"
        "s = Mul x,g; t = Mul m,g; u = Sub gain,t; y = Add s,u",
    ),
    (  # the mean of the squares, less the square of the mean
        "LayerNormalization x,gain",
        "q = Mul x,x; v = ReduceMean q,last; m = ReduceMean x,last; p = Mul m,m; w = Sub v,p; r = Sqrt w;"
        "d = Sub x,m; y = Div d,r",
    ),
    (
        "RMSNormalization x,gain",
        "q = Pow x,two; v = ReduceMean q,last; e = Add v,eps; r = Sqrt e; i = Reciprocal r; n = Mul x,i;y = Mul gain,n",
    ),
    ("LpNormalization x", "n = ReduceL2 x,last; c = Clip n,eps; s = Shape x; e = Expand c,s; y = Div x,e"),
    ("Softmax x", "m = ReduceMax x,last; d = Sub x,m; e = Exp d; s = ReduceSum e,last; y = Div e,s"),
    ("Softmax x", "e = Exp x; s = ReduceSum e,last; y = Div e,s"),
    ("LogSoftmax x", "m = ReduceMax x,last; d = Sub x,m; e = Exp d; s = ReduceSum e,last; l = Log s; y = Sub d,l"),
    ("Gelu x", "d = Div x,root2; e = Erf d; p = Add e,one; m = Mul x,p; y = Mul m,half"),
    ("Gelu x", "h = Mul half,x; d = Div x,root2; e = Erf d; p = Add one,e; y = Mul h,p"),
    (
        "Gelu x",
        "c = Pow x,three; k = Mul c,a; s = Add x,k; u = Mul s,b; t = Tanh u; p = Add t,one; h = Mul p,half;y = Mul x,h",
    ),
]


@pytest.mark.parametrize(("operator", "text"), WRITTEN_OUT)
def test_an_idiom_is_its_operator(operator, text):
    (whole,), (found,) = layers(f"y = {operator}"), layers(text)
    assert form(found) == form(whole)
    assert found.output.name == "y"


def test_a_layer_norm_has_tokens_on_rows_and_names_all_its_nodes():
    (layer,) = layers(TORCH_LAYER_NORM)
    assert (loops(layer), whole_loops(layer)) == ({"B": 2, "OX": 4, "G": 6}, {"G"})
    assert "".join(layer.origin) == "mdqvernsy"


def test_a_group_norm_by_way_of_an_instance_norm():
    text = "g = Reshape x,grouped; n = InstanceNormalization g,pair,pair; r = Reshape n,image; y = Mul r,column"
    (found,) = layers(text, (2, 4, 5, 6))
    assert (found.op, loops(found)) == ("GroupNormalization", {"B": 2, "G": 2, "K": 2, "OY": 5, "OX": 6})
    (whole,) = layers("y = GroupNormalization x,channels,channels", (2, 4, 5, 6), num_groups=2)
    assert form(found) == form(whole)


def test_a_layer_norm_by_way_of_a_batch_norm():
    nodes = [node("MatMul", "x,w", "p"), node("Reshape", "p,channels", "c"), node("ReduceMean", "c,axes", "m")]
    nodes += [node("Squeeze", "m,axes", "mean"), node("Sub", "c,m", "d")]
    nodes += [node("ReduceSumSquare", "d,axes", "q", keepdims=0), node("Div", "q,six", "variance")]
    nodes += [node("BatchNormalization", "c,unit,unit,mean,variance", "n"), node("Reshape", "n,tokens", "t")]
    nodes += [node("Mul", "t,gain", "s"), node("Add", "s,gain", "y")]
    constants = {"w": (6, 6), "channels": [1, 8, 6, 1], "axes": [0, 2, 3], "tokens": [2, 4, 6]}
    _, layer = read(nodes, {"x": (2, 4, 6)}, constants | {"six": np.float32(6), "unit": (8,), "gain": (6,)}).layers
    assert (layer.op, loops(layer), whole_loops(layer)) == ("LayerNormalization", {"OX": 8, "G": 6}, {"G"})


def test_an_instance_norm_written_out():
    (found,) = layers(TORCH_LAYER_NORM.replace("last", "space").replace("gain", "column"), (2, 4, 5, 6))
    (whole,) = layers("y = InstanceNormalization x,channels,channels", (2, 4, 5, 6))
    assert form(found) == form(whole)


def test_a_value_that_escapes_breaks_an_idiom():
    assert "LayerNormalization" not in [layer.op for layer in layers(TORCH_LAYER_NORM, outputs=["v", "y"])]


@pytest.mark.parametrize(
    "text",
    [
        "m = ReduceMean x,last; s = Sigmoid m; y = Mul x,s",
        "m = ReduceMean x,last; y = Div x,m",
        "t = Tanh x; y = Mul x,t",
    ],
)
def test_other_arithmetic_stays_as_it_is(text):
    assert {layer.op for layer in layers(text)} <= {"ReduceMean", "Mul", "Div", "Tanh"}


def test_a_scale_of_several_axes_is_moved():
    nodes = [node("LayerNormalization", "x,s", "y", axis=1)]
    (layer,) = read(nodes, {"x": (2, 4, 6)}, {"s": (4, 6)}).layers
    assert (tensor_names(layer), len(layer.whole_loops)) == (["x", "s"], 2)
