"""Zeros measured from a model's weights and from samples."""

import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from small_models import model, node
from toys import chip

import stream_sim
from stream_sim import InputError, measure_sparsity
from stream_sim.cli import main
from stream_sim.formats.mapping.reader import read_mapping

KEYS = ("sparsity", "input_density", "weight_density", "activation_density")
HALF = {"sparsity": "2:4", "weight_density": 0.5}


def pruned(shape, kept=2, group=4, axis=0):
    """Ones, of which each group along the axis keeps so many, at random places."""
    others = [size for position, size in enumerate(shape) if position != axis]
    places = np.random.default_rng(0).random((*others, shape[axis] // group, group)).argsort()
    return np.moveaxis((places < kept).reshape(*others, -1), -1, axis).astype(np.float32)


def rules_of(mapping):
    def keys(rule):
        return {k: str(rule.sparsity) if k == "sparsity" else getattr(rule, k) for k in KEYS if getattr(rule, k)}

    return {rule.match: keys(rule) for rule in mapping.rules}


def measured(*arguments, data=None, **keywords):
    return rules_of(measure_sparsity(model(*arguments, **keywords), data))


def product(weights):
    return model([node("MatMul", "x,w", "y")], {"x": (1, len(weights))}, {"w": weights})


@pytest.mark.parametrize(
    ("nodes", "x", "w", "axis"),
    [
        ([node("MatMul", "x,w", "y")], (1, 32), (32, 32), 0),
        ([node("MatMul", "w,x", "y")], (32, 2), (32, 32), 1),
        ([node("MatMul", "x,w", "y")], (2, 1, 32), (2, 32, 32), 1),
        ([node("Gemm", "x,w", "y")], (1, 32), (32, 32), 0),
        ([node("Gemm", "x,w", "y", transB=1)], (1, 32), (32, 32), 1),
        ([node("Gemm", "w,x", "y", transA=1)], (32, 2), (32, 32), 0),
        ([node("Transpose", "w", "t"), node("MatMul", "x,t", "y")], (1, 64), (32, 64), 1),
        ([node("Reshape", "w,shape", "t"), node("MatMul", "x,t", "y")], (1, 32), (2, 16, 32), 1),
        ([node("Conv", "x,w", "y")], (1, 8, 4, 4), (8, 8, 3, 3), 1),
        ([node("Conv", "x,w", "y", group=2)], (1, 16, 4, 4), (8, 8, 3, 3), 1),
        ([node("ConvTranspose", "x,w", "y")], (1, 8, 4, 4), (8, 8, 3, 3), 0),
    ],
)
def test_a_pattern_counts_only_along_the_reduction(nodes, x, w, axis):
    assert measured(nodes, {"x": x}, {"w": pruned(w, axis=axis), "shape": [32, 32]}) == {"y": HALF}
    across = pruned(w, axis=2 if len(w) == 3 else 1 - axis)
    assert measured(nodes, {"x": x}, {"w": across, "shape": [32, 32]}) == {"y": {"weight_density": 0.5}}


@pytest.mark.parametrize(("kept", "group", "depth"), [(1, 4, 32), (3, 4, 32), (2, 8, 32), (5, 16, 32), (1, 2, 6)])
def test_the_sparsest_pattern_is_given(kept, group, depth):
    found = rules_of(measure_sparsity(product(pruned((depth, 64), kept, group))))
    assert found == {"y": {"sparsity": f"{kept}:{group}", "weight_density": kept / group}}


@pytest.mark.parametrize("density", [0.01, 0.05, 0.2, 0.5])
def test_few_values_make_no_pattern_by_accident(density):
    for seed in range(5):
        kept = np.random.default_rng(seed).random((64, 64)) < density
        share = pytest.approx(kept.sum() / 4096, rel=1e-3)
        assert rules_of(measure_sparsity(product(np.float32(kept)))) == {"y": {"weight_density": share}}
        assert rules_of(measure_sparsity(product(kept * pruned((64, 64)))))["y"].get("sparsity") in (None, "2:4")


def test_one_full_group_breaks_a_pattern():
    weights = pruned((4, 50))
    weights[:, 7] = 1
    assert rules_of(measure_sparsity(product(weights))) == {"y": {"weight_density": 102 / 200}}


def test_a_short_group_is_no_pattern_where_taps_follow():
    weights = pruned((16, 8, 3, 3), axis=1)[:, :6]
    assert "sparsity" not in measured([node("Conv", "x,w", "y")], {"x": (1, 6, 4, 4)}, {"w": weights})["y"]


def test_dense_weights_get_no_rule_and_empty_ones_the_least_density(tmp_path):
    assert not measure_sparsity(product(np.ones((8, 8), np.float32))).rules
    measure_sparsity(product(np.zeros((8, 8), np.float32)), out=tmp_path / "m.yaml")
    assert rules_of(read_mapping(tmp_path / "m.yaml")) == {"y": {"weight_density": 1e-6}}


@pytest.mark.parametrize(("transposed", "rule"), [(0, HALF), (1, {"weight_density": 0.5})])
def test_shared_weights_have_a_pattern_only_if_it_holds_for_all(transposed, rule):
    nodes = [node("Gemm", "x,w", "a"), node("Gemm", "a,w", "b", transB=transposed)]
    assert measured(nodes, {"x": (1, 32)}, {"w": pruned((32, 32))}) == {"a": rule, "b": rule}


@pytest.mark.parametrize("depth", [16, 128])  # the reader keeps small weights dequantised
@pytest.mark.parametrize("form", ["qdq", "operator", "integer", "trained"])
def test_quantised_weights_are_zero_at_their_zero_point(form, depth):
    zeros = np.arange(1, 17, dtype=np.uint8)
    constants = {"s": np.float32(1), "z": np.uint8(0), "ws": np.ones(16, np.float32), "wz": zeros}
    constants["w"] = np.uint8(np.where(pruned((depth, 16)), 0, zeros))
    restored = [node("DequantizeLinear", "w,ws,wz", "d", axis=1), node("MatMul", "x,d", "y")]
    nodes = {
        "qdq": restored,
        "operator": [node("QuantizeLinear", "x,s,z", "q"), node("QLinearMatMul", "q,s,z,w,ws,wz,s,z", "y")],
        "integer": [node("QuantizeLinear", "x,s,z", "q"), node("MatMulInteger", "q,w,z,wz", "y")],
        "trained": [node("QuantizeLinear", "float,ws,wz", "w", axis=1), *restored],
    }[form]
    if form == "trained":  # 0.1 rounds to zero
        constants["float"] = np.float32(constants.pop("w")) - zeros + np.float32(0.1)
    assert measured(nodes, {"x": (1, depth)}, constants, opset=13) == {"y": HALF}


def test_packed_weights_are_named_as_not_measured():
    packed = node("MatMulNBits", "x,w,s", "y", domain="com.microsoft", K=32, N=8, bits=4, block_size=32)
    made = model([packed], {"x": (1, 32)}, {"w": np.zeros((8, 1, 16), np.uint8), "s": (8,)})
    made.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    mapping = measure_sparsity(made)
    assert not mapping.rules
    assert "not measured" in mapping.notes[-1]


def test_a_sparse_initializer():
    made, weights = product(pruned((32, 32))), pruned((32, 32))
    values = numpy_helper.from_array(np.ones(512, np.float32), "w")
    del made.graph.initializer[:]
    made.graph.sparse_initializer.append(
        helper.make_sparse_tensor(values, numpy_helper.from_array(np.argwhere(weights)), [32, 32])
    )
    assert rules_of(measure_sparsity(made)) == {"y": HALF}


SIGNS = np.float32([[1, 1, 1, -1]] * 4)
X = np.float32([[1, 0, 0, 0], [-1, -1, 0, 0], [5, 5, 5, 0], [0, 0, 0, 0]])  # 6 of 16; after the ReLU 3 + 1 + 3 + 0


def test_activations_are_measured_after_what_folds_into_their_layer():
    nodes = [node("MatMul", "x,w", "a"), node("Transpose", "a", "t"), node("Relu", "t", "y")]
    found = measured(nodes, {"x": ("n", 4)}, {"w": SIGNS}, data={"x": X})
    assert found == {"a": {"input_density": 6 / 16, "activation_density": 7 / 16}}


@pytest.mark.parametrize("is_output", [False, True])
def test_a_quantiser_may_stand_for_the_relu(is_output):
    """The zero point -128 clips what is negative. That of the input is 3."""
    nodes = [node("QuantizeLinear", "x,s,three", "xq"), node("DequantizeLinear", "xq,s,three", "xd")]
    nodes += [node("MatMul", "xd,w", "a"), node("QuantizeLinear", "a,s,least", "q")]
    nodes += [node("DequantizeLinear", "q,s,least", "y")] * (not is_output)
    constants = {"w": SIGNS, "s": np.float32(1), "three": np.int8(3), "least": np.int8(-128)}
    found = measured(nodes, {"x": (1, 4)}, constants, data={"x": X + np.float32(0.1)})
    assert found == {"a": {"input_density": 6 / 16, "activation_density": 7 / 16}}


def test_each_phase_of_a_transposed_convolution_has_its_own_density():
    nodes = [node("ConvTranspose", "x,w", "a", strides=[2]), node("Relu", "a", "y")]
    found = measured(nodes, {"x": (1, 1, 4)}, {"w": np.float32([[[1, -1]]])}, data={"x": SIGNS[None, :1]})
    assert found == {"a/phase0": {"activation_density": 3 / 4}, "a/phase1": {"activation_density": 1 / 4}}


def test_unlike_inputs_of_one_layer_stay_dense():
    made = model([node("Add", "x,z", "y")], {"x": (1, 4), "z": (1, 4)})
    mapping = measure_sparsity(made, {"x": X, "z": np.full_like(X, 2)})
    assert not mapping.rules
    assert mapping.notes[-1].endswith(": x.")


@pytest.fixture
def command(tmp_path, capsys, monkeypatch):
    """Gives what is printed, or the error."""
    monkeypatch.chdir(tmp_path)
    made = model([node("MatMul", "x,w", "y")], {"x": ("n", "depth")}, {"w": pruned((64, 32))})
    onnx.save(made, "net.onnx", save_as_external_data=True, location="net.bin")

    def run(flags="", workload="net.onnx", status=0):
        with pytest.raises(SystemExit, match=str(status)):
            main(["sparsity", workload, *flags.split()])
        return capsys.readouterr()[bool(status)]

    return run


def test_the_written_mapping_runs(command):
    """64 x 32 weights take 32 cycles on 8 x 8 PEs, and half of that at 2:4."""
    np.save("x.npy", pruned((2, 64), 1, 4, axis=1))
    text = command("--data x.npy")
    assert command("--data x.npy --out m.yaml") == ""
    assert Path("m.yaml").read_text("utf-8") == text
    assert rules_of(read_mapping("m.yaml"))["y"].items() >= (HALF | {"input_density": 0.25}).items()
    for mapping, cycles in ((None, 32), ("m.yaml", 16), (measure_sparsity("net.onnx", "x.npy"), 16)):
        scme = stream_sim.evaluate("net.onnx", chip(core={"sparsity": ["2:4"]}), mapping, dims={"depth": 64})
        assert scme.schedule.tiles["cycles"].sum() == cycles


def test_only_data_needs_onnx_runtime(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert '{match: "y", sparsity: "2:4", weight_density: 0.5}' in command("--dim depth=64")
    assert "--data needs ONNX Runtime" in command("--data x.npy", status=2)


def test_only_its_own_unedited_file_is_replaced(command):
    for _ in range(2):
        command("--dim depth=64 --out m.yaml")
    Path("m.yaml").write_text(edited := Path("m.yaml").read_text("utf-8").replace("0.5", "0.4"), "utf-8")
    assert "would overwrite" in command("--dim depth=64 --out m.yaml", status=2)
    assert "which is an input" in command("--dim depth=64 --out net.onnx", status=2)
    assert Path("m.yaml").read_text("utf-8") == edited


def test_a_model_without_weights_is_refused(command):
    Path("net.bin").unlink()
    for flags, workload in (("--dim depth=64", "net.onnx"), ("", "resnet18"), ("", "bert")):
        assert "with its trained weights" in command(f"{flags} --out m.yaml", workload, status=2)
    assert not Path("m.yaml").exists()


def test_weights_that_are_cut_short_are_refused():
    made = product(pruned((64, 32)))
    made.graph.initializer[0].raw_data = bytes(100)
    with pytest.raises(InputError, match='"w" are damaged'):
        measure_sparsity(made)
