"""No work is free: the host takes time and energy, and its operands cross the off-chip port."""

from dataclasses import replace

import numpy as np
import pytest
from onnx import TensorProto, helper
from small_models import model, node
from toys import chain, chip

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.formats.examples import bundled
from stream_sim.formats.hardware.reader import read_hardware

MATRIX_ONLY = {"runs": ["conv", "matmul"]}
ELEMENTS = 16 * 16 * 16


def operations(onnx_model, **options):
    schedule = stream_sim.evaluate(onnx_model, chip(core={"runs": ["Acos"]}), **options).schedule.as_dict()
    assert check_schedule(schedule) == []
    return sum(layer["host_ops"] for layer in schedule["layers"])


def test_a_chip_without_a_host_gets_a_modest_one():
    scme = stream_sim.evaluate(chain(("soft", "Softmax")), chip(core=MATRIX_ONLY))
    assert scme.latency == 5 * ELEMENTS / 10  # 10 GOP/s at 1 GHz
    assert (scme.offchip_read_bits, scme.offchip_write_bits) == (8 * ELEMENTS, 8 * ELEMENTS)
    assert scme.energy == 10 * 5 * ELEMENTS + 10 * 2 * 8 * ELEMENTS
    assert scme.is_complete
    assert any("10 GOP/s" in note for note in scme.assumptions)


def test_a_fast_host_waits_for_the_port():
    host = {"throughput": "1 TOPS", "latency": "7 cycles"}
    scme = stream_sim.evaluate(chain(("soft", "Softmax")), chip(core=MATRIX_ONLY, host=host))
    assert scme.latency == 7 + 2 * 8 * ELEMENTS / 64
    assert stream_sim.analyze(scme)["solutions"][0]["links"] == [{"busy_cycles": 1024, "bits": 2 * 8 * ELEMENTS}]


def test_the_host_and_the_cores_share_the_port():
    networks = [chain(("soft", "Softmax")), chain(("conv", 16, 1))]
    offchip = {"bandwidth": "1 bit/cycle", "energy": "10 pJ/bit"}
    scme = stream_sim.evaluate(networks, chip(core=MATRIX_ONLY, offchip=offchip))
    assert scme.latency >= 8 * (4 * ELEMENTS + 16 * 16)
    schedule = scme.schedule.as_dict()
    assert check_schedule(schedule) == []
    (call,) = schedule["host_calls"]
    first = schedule["transfers"][0]
    cycles = first["end"] - first["start"]
    first["start"], first["sent"], first["end"] = call["start"], call["start"] + cycles, call["start"] + cycles
    call["end"] = call["start"] + 2 * 8 * ELEMENTS  # which its own operands fill
    assert "bandwidth" in {violation.rule for violation in check_schedule(schedule)}
    call["end"] = call["start"] + 2 * 8 * ELEMENTS - 1
    assert "host-duration" in {violation.rule for violation in check_schedule(schedule)}


def body(nodes, inputs, outputs):
    infos = ([helper.make_tensor_value_info(n, *kind) for n, kind in side.items()] for side in (inputs, outputs))
    return helper.make_graph(nodes, "body", *infos)


FLAG, ROWS = (TensorProto.BOOL, []), (TensorProto.FLOAT, [4, 8])
PRODUCT = body([node("MatMul", "x,w", "p")], {}, {"p": ROWS})
STEP = body(
    [node("Identity", "go", "more"), node("MatMul", "h,w", "next")],
    {"i": (TensorProto.INT64, []), "go": FLAG, "h": ROWS},
    {"more": FLAG, "next": ROWS},
)
KNOWN = {
    "folded work": ([node("MatMul", "x,w", "p"), node("Sigmoid", "p", "y")], {}, 2 * 4 * 8 * 8 + 4 * 8),
    "top k": ([node("TopK", "x,k", "y,i")], {"k": [4]}, 4 * 8 * (1 + 2)),
    "loop": ([node("Loop", "n,,x", "y", body=STEP)], {"n": np.array(7)}, 7 * 2 * 4 * 8 * 8),
    "the costlier branch": (
        [
            *(node("ReduceMax", "x", "m", keepdims=0), node("Cast", "m", "c", to=TensorProto.BOOL)),
            node("If", "c", "y", then_branch=body([node("Neg", "x", "n")], {}, {"n": ROWS}), else_branch=PRODUCT),
        ],
        {},
        4 * 8 + 2 * 4 * 8 * 8,
    ),
    "pool with indices": (
        [node("Reshape", "x,s", "r"), node("MaxPool", "r", "p,y", kernel_shape=[3]), node("Identity", "y", "out")],
        {"s": [1, 4, 8]},
        4 * 6 * 3,
    ),
}


@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("kind", KNOWN)
def test_known_operators_count_their_real_work(kind, batch):
    nodes, constants, count = KNOWN[kind]
    assert operations(model(nodes, {"x": [4, 8]}, constants | {"w": (8, 8)}), batch=batch) == batch * count


def test_a_refused_variant_counts_the_products_within_it():
    attention = node("Attention", "q,k,v", "y,,,scores")
    shapes = dict.fromkeys("qkv", (1, 2, 64, 16))
    products, scaling, softmax = 2 * 2 * (2 * 64 * 64 * 16), 2 * 64 * 64, 5 * 2 * 64 * 64
    assert operations(model([attention], shapes, outputs=["y", "scores"], opset=23)) == products + scaling + softmax


def unknown():
    onnx_model = model([node("MoE", "x", "y", name="experts", domain="acme")], {"x": [512, 8]}, stored={"y": [512, 8]})
    onnx_model.opset_import.append(helper.make_opsetid("acme", 1))
    return onnx_model


def test_an_operator_of_unknown_work_is_refused_with_its_cures():
    assert stream_sim.inspect(unknown())["unknown_ops"] == ["experts"]
    with pytest.raises(stream_sim.InputError, match=r"experts \(acme.MoE\).*register_operator.*--free-op acme.MoE"):
        stream_sim.evaluate(unknown(), chip())


@pytest.mark.parametrize("name", ["acme.MoE", "MoE", "experts"])
def test_a_free_operator_only_moves_its_operands(name):
    assert stream_sim.evaluate(unknown(), chip(), free_ops=[name]).latency == 2 * 8 * 512 * 8 / 64


def test_a_free_operator_must_be_there():
    with pytest.raises(stream_sim.InputError, match=r"--free-op Moe: .*acme.MoE"):
        stream_sim.evaluate(unknown(), chip(), free_ops=["Moe"])


def without(accelerator, core_type):
    """Its links and memories stay, which can only help."""
    cores = tuple(replace(core, runs=()) if core == core_type else core for core in accelerator.cores)
    return replace(accelerator, cores=cores)


SMALL = {
    "bert": {"dims": {"layers": 1, "sequence": 64, "hidden": 256, "heads": 4, "ffn": 512, "vocabulary": 100}},
    "mobilenetv2": {"input_shapes": {"input": (1, 3, 64, 64)}},
}


@pytest.mark.parametrize("workload", SMALL)
@pytest.mark.parametrize("name", [name for name in bundled("hardware") if len(set(read_hardware(name).cores)) > 1])
@pytest.mark.slow
@pytest.mark.sampled(7)
def test_taking_a_kind_of_core_away_gains_nothing_by_way_of_the_host(name, workload):
    accelerator, options = read_hardware(name), SMALL[workload] | {"objectives": "latency", "jobs": 1}
    whole = stream_sim.explore(workload, accelerator, evaluations=60, **options)[0]
    for core_type in dict.fromkeys(accelerator.cores):
        rest = stream_sim.explore(workload, without(accelerator, core_type), evaluations=60, **options)[0]
        assert rest.host_ops == whole.host_ops or rest.latency > whole.latency, core_type.name
