"""All of every output is written, and all of every constant that is used is read."""

import math
from collections import Counter
from random import Random

import numpy as np
import onnx
import pytest
import random_models
from onnx import TensorProto, helper, numpy_helper
from small_models import model, node
from toys import chip

import stream_sim
from stream_sim.checker import check_schedule

ANY_LOOPS = {"dataflows": []}


def evaluated(onnx_model, mapping=None, hardware=None, **options):
    scme = stream_sim.evaluate(onnx_model, hardware or chip(core=ANY_LOOPS), mapping, **options)
    assert stream_sim.check(scme) == []
    assert scme.latency >= scme.lower_bound.latency_cycles
    return scme


def loaded_bits(scme):
    """By tensor, of the distinct blocks that leave off-chip memory."""
    schedule, bits = scme.schedule.as_dict(), Counter()
    blocks = {transfer["block"] for transfer in schedule["transfers"] if transfer["source"] == "offchip"}
    for block in blocks | {block for call in schedule["host_calls"] for block in call["reads"]}:
        bits[schedule["blocks"][block]["tensor"]] += schedule["blocks"][block]["bits"]
    return bits


def typed(element_type, *shape):
    return np.ones(shape, helper.tensor_dtype_to_np_dtype(element_type))


# Outputs

CONV = node("Conv", "x,w", "c")
ENLARGING = {
    "resize": ([node("Resize", "c,,s", "y")], {"s": np.array([1, 1, 4, 4], "f4")}, 4 * 24 * 24),
    "pad": ([node("Pad", "c,p", "y")], {"p": [0, 0, 5, 5] * 2}, 4 * 16 * 16),
    "reflect": ([node("Pad", "c,p", "y", mode="reflect")], {"p": [0, 0, 2, 2] * 2}, 4 * 10 * 10),
    "tile": ([node("Tile", "c,r", "y")], {"r": [1, 3, 1, 2]}, 12 * 6 * 12),
    "expand": ([node("Expand", "c,s", "y")], {"s": [5, 4, 6, 6]}, 5 * 4 * 6 * 6),
    "twice": ([node("Concat", "c,c", "y", axis=1)], {}, 8 * 6 * 6),
    "with a constant": ([node("Concat", "k,c", "y", axis=1)], {"k": (1, 3, 6, 6)}, 7 * 6 * 6),
    "repeated rows": ([node("Gather", "c,i", "y", axis=2)], {"i": [0, 0, 1, 1, 2, 2, 3, 3, 4, 5]}, 4 * 10 * 6),
    "holes": ([node("ConvTranspose", "c,t", "y", strides=[3, 3])], {"t": (4, 2, 1, 1)}, 2 * 16 * 16),
    "padded, then reshaped": ([node("Pad", "c,p", "q"), node("Flatten", "q", "y")], {"p": [0, 0, 1, 0] * 2}, 4 * 8 * 6),
}


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("kind", ENLARGING)
def test_an_enlarging_output_is_written_whole(kind, batch):
    nodes, constants, elements = ENLARGING[kind]
    scme = evaluated(model([CONV, *nodes], {"x": [1, 4, 6, 6]}, constants | {"w": (4, 4, 1, 1)}), batch=batch)
    assert scme.offchip_write_bits == 8 * batch * elements
    assert scme.lower_bound.latency_cycles >= batch * elements / 8


def test_outputs_that_share_a_tensor_are_each_written():
    nodes = [CONV, node("Transpose", "c", "t"), node("Transpose", "x", "u")]
    scme = evaluated(model(nodes, {"x": [1, 4, 6, 6]}, {"w": (4, 4, 1, 1)}, outputs=["t", "c", "u"]))
    assert scme.offchip_write_bits == 8 * 3 * 4 * 6 * 6


def test_a_cache_gets_only_its_new_rows_even_from_an_input():
    nodes = [node("Concat", "past,new", "present", axis=0), node("Relu", "new", "y")]
    scme = evaluated(model(nodes, {"past": [100, 8], "new": [2, 8]}, outputs=["present", "y"]))
    assert scme.offchip_write_bits == 8 * 2 * 2 * 8


def test_the_checker_finds_an_output_that_is_larger_than_what_is_written():
    schedule = evaluated(model([CONV], {"x": [1, 4, 6, 6]}, {"w": (4, 4, 1, 1)})).schedule.as_dict()
    (output,) = schedule["outputs"]
    for outputs in ([output | {"shape": [1, 4, 12, 12]}], [output, output]):
        assert [violation.rule for violation in check_schedule(schedule | {"outputs": outputs})] == ["output-size"]


@pytest.mark.parametrize("seed", range(150))
def test_random_models_write_all_of_every_output(seed):
    rng = Random(seed)
    onnx_model = random_models.random_model(rng, rng.randint(1, 6))
    scme = evaluated(onnx_model)
    sizes = {o.name: math.prod(d.dim_value for d in o.type.tensor_type.shape.dim) for o in onnx_model.graph.output}
    assert sorted(math.prod(axis.size for axis in o.axes) for o in scme.workload.outputs) == sorted(sizes.values())
    # What an output keeps of an input lies off-chip already.
    kept = {s.tensor for output in scme.workload.outputs for s in output.sources if s.tensor.kind == "input"}
    assert scme.offchip_write_bits >= 8 * (sum(sizes.values()) - sum(math.prod(tensor.shape) for tensor in kept))


# Constants


def test_a_bias_a_batch_norm_and_a_slope_are_moved():
    nodes = [node("Conv", "x,w,b", "c"), node("BatchNormalization", "c,g,h,m,v", "n"), node("PRelu", "n,a", "y")]
    constants = {"w": (16, 4, 1, 1), "a": (16, 1, 1)} | dict.fromkeys("bghmv", (16,))
    scme = evaluated(model(nodes, {"x": [1, 4, 6, 6]}, constants), weight_bits=4, activation_bits=16)
    assert len(scme.workload.layers) == 1
    assert loaded_bits(scme) == {"x": 16 * 144, "w": 4 * 64} | dict.fromkeys("bgha", 16 * 16)


def test_each_core_loads_only_the_bias_of_its_channels():
    onnx_model = model([node("Conv", "x,w,b", "y")], {"x": [1, 4, 6, 6]}, {"w": (16, 4, 1, 1), "b": (16,)})
    mapping = {"layers": [{"match": "y", "cores": [0, 1], "split": {"K": 2}}]}
    assert evaluated(onnx_model, mapping, chip(cores=2)).offchip_read_bits == 8 * (2 * 144 + 64 + 16)


def test_a_tile_reads_its_bias_once_from_the_memory():
    hardware = chip(memory={"energy": "1 pJ/bit"})
    inputs, constants = {"x": [1, 4, 6, 6]}, {"w": (16, 4, 1, 1), "b": (16,)}
    mapping = {"layers": [{"match": "y", "tile": {"K": 8, "OY": 2}}]}
    plain, biased = (
        evaluated(model([node("Conv", reads, "y")], inputs, constants), mapping, hardware) for reads in ("x,w", "x,w,b")
    )
    assert biased.energy_breakdown["core_accesses"] - plain.energy_breakdown["core_accesses"] == 6 * 8 * 8


def test_an_activation_that_does_not_fold_takes_its_slope_along():
    nodes = [node("Conv", "x,w,b", "c"), node("PRelu", "c,a", "y")]
    onnx_model = model(nodes, {"x": [1, 4, 6, 6]}, {"w": (16, 4, 1, 1), "b": (16,), "a": (16, 1, 1)})
    layers = evaluated(onnx_model, hardware=chip(core={"folds": []})).schedule.as_dict()["layers"]
    assert [layer["inputs"] for layer in layers] == [["x", "w", "b"], ["c", "a"]]


def quantised(nodes, constants, inputs=None, opset=21):
    onnx_model = model([*nodes], inputs or {"x": [1, 256]}, constants, opset=opset)
    onnx_model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    return onnx_model


PRODUCT = node("MatMul", "x,w", "y")
CODES, SCALES = typed(TensorProto.INT4, 256, 64), typed(TensorProto.FLOAT16, 8, 64)
N_BITS = {"domain": "com.microsoft", "K": 256, "N": 64, "block_size": 32}
WIDENED = node("Cast", "s", "s32", to=TensorProto.FLOAT)
# Each has 256 x 64 weights of 4 bits, and beside them so many bits for each block of 32.
FORMS = {
    "MatMulNBits": (
        [node("MatMulNBits", "x,q,s,z", "y", **N_BITS)],
        {"q": np.ones((64, 8, 16), "u1"), "s": np.ones(64 * 8, "f4"), "z": np.ones(64 * 4, "u1")},
        32 + 4,
    ),
    "MatMulBnb4": (
        [node("MatMulBnb4", "x,q,s", "y", **N_BITS, quant_type=1)],
        {"q": np.ones(256 * 32, "u1"), "s": np.ones(64 * 8, "f4")},
        32,
    ),
    "DequantizeLinear": (
        [WIDENED, node("DequantizeLinear", "q,s32,z", "w", axis=0, block_size=32), PRODUCT],
        {"q": CODES, "s": SCALES, "z": typed(TensorProto.INT4, 8, 64)},
        16 + 4,
    ),
    "transposed": (
        [WIDENED, node("DequantizeLinear", "q,s32", "t", axis=1, block_size=32), node("Transpose", "t", "w"), PRODUCT],
        {"q": CODES.T, "s": SCALES.T},
        16,
    ),
    "Cast and Mul": (
        [
            *(WIDENED, node("Cast", "q", "f", to=TensorProto.FLOAT), node("Cast", "z", "zf", to=TensorProto.FLOAT)),
            *(node("Sub", "f,zf", "d"), node("Mul", "s32,d", "m"), node("Reshape", "m,shape", "w"), PRODUCT),
        ],
        {
            "q": CODES.reshape(8, 32, 64),
            "s": SCALES[:, None],
            "z": typed(TensorProto.INT4, 8, 1, 64),
            "shape": [256, 64],
        },
        16 + 4,
    ),
    "repeated scales": (
        [
            *(WIDENED, node("Expand", "s32,blocks", "e"), node("Reshape", "e,shape", "r")),
            *(node("Cast", "q", "f", to=TensorProto.FLOAT), node("Mul", "f,r", "w"), PRODUCT),
        ],
        {"q": CODES, "s": SCALES[:, None], "blocks": [8, 32, 64], "shape": [256, 64]},
        16,
    ),
}


@pytest.mark.parametrize("options", [{}, {"weight_bits": 16, "batch": 2}])
@pytest.mark.parametrize("tile", [{"K": 64}, {"K": 16, "C": 64}])
@pytest.mark.parametrize("form", FORMS)
def test_packed_weights_keep_their_size_and_bring_their_scales(form, tile, options):
    nodes, constants, block_bits = FORMS[form]
    scme = evaluated(quantised(nodes, constants), {"layers": [{"match": "y", "tile": tile}]}, **options)
    assert scme.offchip_read_bits == 8 * 256 * options.get("batch", 1) + 4 * 256 * 64 + block_bits * 8 * 64


@pytest.mark.skipif(not onnx.defs.has("DequantizePacked"), reason="needs opset 29")
@pytest.mark.parametrize(
    ("name", "size", "block_bytes", "bits"),
    [("q4_0", 32, 18, 4), ("q5_1", 32, 24, 5), ("q6_k", 256, 210, 6), ("nvfp4", 64, 36, 4), ("tq1_0", 256, 54, 1)],
)
def test_packed_blocks_move_as_they_are_stored(name, size, block_bytes, bits):
    count = 64 * 256 // size * block_bytes
    nodes = [node("DequantizePacked", "q", "t", format=f"gguf:{name}", shape=[64, 256]), node("Transpose", "t", "w")]
    scme = evaluated(quantised([*nodes, PRODUCT], {"q": np.ones(count, "u1")}, opset=29))
    assert scme.offchip_read_bits == 8 * (256 + count)
    assert scme.workload.tensors["w"].bits == bits


@pytest.mark.parametrize("batch", [1, 5])
def test_a_lookup_takes_the_scales_of_its_rows_alone(batch):
    nodes = [node("GatherBlockQuantized", "q,x,s", "y", domain="com.microsoft", block_size=32, quantize_axis=1)]
    onnx_model = quantised(nodes, {"q": CODES, "s": np.ones((256, 2), "f4")}, {"x": [1, 3]})
    onnx_model.graph.input[0].type.tensor_type.elem_type = TensorProto.INT32
    assert evaluated(onnx_model, batch=batch).offchip_read_bits == batch * 3 * (32 + 4 * 64 + 2 * 32)


def test_networks_that_share_a_chip_have_parameters_of_their_own():
    nodes, constants, block_bits = FORMS["DequantizeLinear"]
    biased = quantised([*nodes, node("Add", "y,b", "out")], constants | {"b": (64,)})
    assert evaluated([biased, biased]).offchip_read_bits == 2 * (8 * 256 + 4 * 256 * 64 + block_bits * 8 * 64 + 8 * 64)


WHOLE_READERS = ("conv", "gemm", "matmul", "pool", "elementwise", "batch_norm", "activation", "norm", "written_out")


@pytest.mark.parametrize("seed", range(150))
def test_random_models_read_all_of_every_constant(seed):
    rng = Random(seed)
    operators = {function: n for function, n in random_models.OPERATORS.items() if function.__name__ in WHOLE_READERS}
    onnx_model = random_models.random_model(rng, rng.randint(1, 6), operators)
    runs = rng.choice(["all", ["conv", "matmul"]])
    hardware = chip(cores=2, size="4 KiB", core=ANY_LOOPS | {"runs": runs, "folds": rng.choice(["all", []])})
    scme = evaluated(onnx_model, hardware=hardware, batch=rng.choice([1, 2]))
    arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx_model.graph.initializer}
    live = {each.name for each in scme.workload.imported.nodes}
    used = {  # a batch norm's mean and variance merge into its scale and bias
        name
        for each in onnx_model.graph.node
        if each.name in live
        for name in each.input[: 3 if each.op_type == "BatchNormalization" else None]
    }
    due = {name: 8 * a.size for name, a in arrays.items() if name in used and a.dtype == "f4" and a.size > 1}
    assert {name: loaded_bits(scme)[name] for name in due} == due
