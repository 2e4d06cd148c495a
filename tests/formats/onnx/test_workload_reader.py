"""Files, options, untidy graphs, and the errors for those that cannot be read."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from small_models import model, node, read

from stream_sim.formats.examples import locate
from stream_sim.formats.workload import read_workload
from stream_sim.report.inspect.summary import summarize
from stream_sim.support.errors import InputError


def conv(shape=(1, 3, 8, 8), weights=(4, 3, 3, 3), **attributes):
    return model([node("Conv", "x,w", "y", "conv", **attributes)], {"x": shape}, {"w": weights})


def error_of(source, **options):
    with pytest.raises(InputError) as caught:
        read_workload(source, **options)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def assumes(workload, text):
    return any(text in assumption for assumption in workload.assumptions)


def test_summary():
    summary = summarize(read_workload(conv()))
    assert list(summary) == ["total_macs", "assumptions", "host_ops", "unknown_ops", "layers"]
    dims = {"B": 1, "G": 1, "K": 4, "C": 3, "OZ": 1, "OY": 6, "OX": 6, "FZ": 1, "FY": 3, "FX": 3}
    assert summary["layers"] == [
        {"name": "conv", "op": "Conv", "origin": ["conv"], "dims": dims, "macs": 3888, "output_shape": [1, 4, 6, 6]}
    ]


def test_a_model_is_left_unchanged_and_a_workload_passes_through():
    small = conv(("N", 3, 8, 8))
    workload = read_workload(small, dims={"N": 2})
    assert small == conv(("N", 3, 8, 8))
    assert read_workload(workload) is workload
    assert "fixed" in error_of(workload, weight_bits=4)


def test_floats_take_the_given_widths():
    workload = read_workload(conv(), activation_bits=16, weight_bits=4)
    assert {name: tensor.bits for name, tensor in workload.tensors.items()} == {"x": 16, "w": 4, "y": 16}
    assert assumes(workload, "16 bits as activations and 4 bits as weights")


def test_quantised_weights_keep_their_width():
    nodes = [node("DequantizeLinear", "q,s", "d"), node("Transpose", "d", "w"), node("MatMul", "x,w", "y")]
    small = model(nodes, {"x": (2, 3)}, {"q": np.ones((4, 3), np.int8), "s": ()})
    assert read_workload(small, weight_bits=32).tensors["w"].bits == 8


@pytest.mark.parametrize("how", ["emptied", "external", "removed", "also an input"])
def test_weights_need_not_be_there(how):
    small = conv()
    weights, info = small.graph.initializer[0], onnx.helper.make_tensor_value_info("w", 1, (4, 3, 3, 3))
    if how == "external":
        onnx.external_data_helper.set_external_data(weights, "missing.bin")
    weights.ClearField("raw_data")
    if how == "removed":
        small.graph.ClearField("initializer")
        small.graph.value_info.append(info)
    if how == "also an input":
        small.graph.input.append(info)
    workload = read_workload(small)
    assert (workload.total_macs, workload.tensors["w"].kind) == (3888, "constant")


def test_a_huge_constant_is_never_computed():
    nodes = [node("ConstantOfShape", "s", "c"), node("Neg", "c", "w"), node("MatMul", "x,w", "y")]
    assert read(nodes, {"x": (1, 10**6)}, {"s": [10**6, 10**6]}).total_macs == 10**12


def test_shapes_follow_from_arithmetic_on_shapes():
    nodes = [
        node("Shape", "x", "s"),
        node("Gather", "s,one", "g"),
        node("Mul", "g,two", "m"),
        node("Concat", "m,rest", "target", axis=0),
        node("Reshape", "x,target", "r"),
        node("Relu", "r", "y"),
    ]
    (layer,) = read(nodes, {"x": (2, 3, 4)}, {"one": [1], "two": [2], "rest": [-1]}).layers
    assert layer.output.shape == (6, 4)


def test_an_input_used_only_as_a_weight_is_a_constant():
    nodes = [node("Transpose", "w", "t"), node("Gemm", "x,t,b", "y")]
    workload = read(nodes, {"x": (2, 3), "w": (4, 3), "b": (4,)})
    assert [operand.is_constant for operand in workload.layers[0].inputs] == [False, True]
    assert assumes(workload, "are constants: w, b.")


def test_the_only_data_of_a_gemm_is_no_weight():
    workload = read([node("Gemm", "w,x", "y")], {"x": (3, 2)}, {"w": (4, 3)})
    assert (workload.total_macs, workload.tensors["x"].kind) == (24, "input")


@pytest.mark.parametrize("batch", ["N", "batch_size", None, -1])
def test_an_open_batch_is_one(batch):
    workload = read_workload(conv((batch, 3, 8, 8)))
    assert workload.total_macs == 3888
    assert assumes(workload, "open batch")


def test_open_sizes_are_set_by_name_or_by_shape():
    small = conv(("N", 3, "H", "W"))
    by_name = read_workload(small, dims={"N": 2, "H": 8, "W": 5})
    assert by_name.total_macs == read_workload(small, input_shapes={"x": (2, 3, 8, 5)}).total_macs == 3888
    assert not assumes(by_name, "open batch")
    assert read_workload(conv(), input_shapes={"x": (1, 3, 3, 3)}).total_macs == 108


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        (("N", 3, "H", "W"), {}, "Add --dim H=N --dim W=N"),
        (("seq", 3, 8, 8), {}, "--dim seq=N"),
        ((1, 3, None, None), {}, "--input-shape x=1,3,N,N"),
        (None, {}, "--input-shape x="),
        ((1, 3, "height", 8), {"dims": {"heigth": 8}}, 'Did you mean "height"?'),
        ((1, 3, 8, 8), {"dims": {"N": 2}}, 'no input has an open dimension "N"'),
        ((1, 3, "H", 8), {"dims": {"H": 0}}, "--dim H: 0 is not a size"),
        ((1, 3, "H", 8), {"dims": {"H": 9}, "input_shapes": {"x": (1, 3, 8, 8)}}, "8 here but 9"),
        ((1, 3, 8, 8), {"input_shapes": {"w": (1,)}}, 'no input is "w"'),
        ((1, 3, 8, 8), {"input_shapes": {"x": (3, 8, 8)}}, "4 axes, not 3"),
        ((1, 3, 8, 8), {"input_shapes": {"x": (1, 3, -8, 8)}}, "-8 is not a size"),
        ((1, 3, 8, 8), {"activation_bits": 2.5}, "--activation-bits: 2.5"),
        ((0, 3, 8, 8), {}, "is empty"),
        ((1, 5, 8, 8), {}, 'small: node "conv" (Conv): "x" has 5 channels, but its weights expect 3'),
        ((1, 3, 2, 8), {}, "does not fit"),
    ],
)
def test_errors_in_sizes(shape, options, expected):
    assert expected in error_of(conv(shape), **options)


@pytest.mark.parametrize(
    ("nodes", "constants", "expected"),
    [
        ([node("Add", "x,w", "y")], {"w": (5,)}, 'node "y" (Add)'),
        ([node("MatMul", "x,w", "y")], {"w": (5, 2)}, 'node "y" (MatMul)'),
        ([node("Gemm", "x,w", "y")], {"w": (5, 2)}, 'node "y" (Gemm)'),
        ([node("Reshape", "x,s", "y")], {"s": [7]}, 'node "y" (Reshape)'),
        ([node("Slice", "x,s,s", "y")], {"s": [1]}, "is empty"),
        ([node("Relu", "x", "y", strength=2)], {}, "strength"),
        ([node("Relu", "ghost", "y")], {}, 'it reads "ghost"'),
        ([node("Relu", "x", "y"), node("Tanh", "x", "y", "again")], {}, 'node "again" (Tanh): it writes "y"'),
        ([node("Add", "x,b", "a"), node("Relu", "a", "b"), node("Relu", "b", "y")], {}, "a -> b -> a"),
        ([node("Magic", "x", "y", domain="acme")], {}, 'node "y" (acme.Magic): this operator is not supported'),
        ([node("Identity", "x", "y")], {}, "computes nothing"),
    ],
)
def test_errors_in_graphs(nodes, constants, expected):
    assert expected in error_of(model(nodes, {"x": (2, 3)}, constants))


@pytest.mark.parametrize(
    "attributes",
    [{"strides": [0, 1]}, {"pads": [1, 1]}, {"group": 3}, {"kernel_shape": [5, 5]}, {"auto_pad": "SAME"}],
)
def test_errors_in_a_convolution(attributes):
    assert 'node "conv" (Conv)' in error_of(conv(**attributes))


def test_old_broadcasting_is_refused():
    assert "opset 6" in error_of(model([node("Relu", "x", "y")], {"x": (2,)}, opset=6))


def test_stale_stored_shapes_are_not_trusted():
    nodes = [node("Relu", "x", "r"), node("Magic", "r", "y", domain="acme")]
    stored = {"r": (1, 4), "y": (1, 4)}
    assert "unknown" in error_of(model(nodes, {"x": (1, 4)}, stored=stored), input_shapes={"x": (2, 4)})
    assert "stale" in error_of(model(nodes, {"x": ("N", 4)}, stored=stored), dims={"N": 2})


def test_nodes_are_sorted_named_and_pruned():
    nodes = [
        node("Softmax", "c", "y", "twin"),
        node("Softmax", "b", "c", "twin"),
        node("Softmax", "a", "b", ""),
        node("Softmax", "x", "a", "Softmax_2"),
        node("Magic", "a", "unused", domain="acme"),
    ]
    workload = read(nodes, {"x": (2, 3)}, outputs=["y"])
    assert [layer.name for layer in workload.layers] == ["Softmax_2", "Softmax_3", "twin_1", "twin"]
    assert assumes(workload, "dropped: unused.")


def test_broken_files(tmp_path):
    whole, path = locate("resnet18", "workloads").read_bytes(), tmp_path / "broken.onnx"
    assert "no such file" in error_of(path)
    garbled = whole.replace(b"layer1.0.add", b"\xff" * 12)
    for content in (b"", b"name: not onnx\n", whole[:2], whole[:5000], whole[:-6], garbled):
        path.write_bytes(content)
        assert error_of(path).startswith(f"{path}: ")


def test_a_missing_file_is_reported_before_onnx_is_imported():
    code = (
        "import sys\nfrom stream_sim.formats.workload import read_workload\n"
        "try: read_workload('missing.onnx')\nexcept ValueError: sys.exit('onnx' in sys.modules)\nsys.exit(2)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
