"""QONNX's quantisers set widths, and are no layers."""

import numpy as np
import pytest
from onnx import helper
from rewrite_models import model, node, normal, on_host, widths
from workload_checks import check_runs

from stream_sim.formats.workload import read_workload
from stream_sim.support.errors import InputError

DOMAINS = ("qonnx.custom_op.general", "onnx.brevitas", "finn.custom_op.general")
NUMBERS = {"one": 1, "zero": 0, "half": 1.5} | {f"b{bits}": bits for bits in (2, 3, 4, 5, 6, 12, 99)}


def quant(inputs, output, op="Quant", domain=DOMAINS[0]):
    return helper.make_node(op, inputs.split(","), [output], output, domain=domain)


def read(nodes, feeds, **constants):
    made = model(nodes, feeds, {name: np.float32(number) for name, number in NUMBERS.items()} | constants)
    made.opset_import.extend(helper.make_opsetid(domain, 1) for domain in DOMAINS)
    return read_workload(made)


@pytest.mark.parametrize("domain", DOMAINS)
@pytest.mark.parametrize(
    ("op", "arguments", "bits"),
    [
        ("Quant", "one,zero,b3", 3),
        ("IntQuant", "one,zero,b12", 12),
        ("BipolarQuant", "one", 1),
        ("Trunc", "one,zero,b12,b5", 5),
        ("Trunc", "one,zero,b12,one,b6", 6),
        ("FloatQuant", "one,b3,b2,one,b99", 1 + 3 + 2),
    ],
)
def test_both_operands_take_the_width(domain, op, arguments, bits):
    nodes = [quant(f"{name},{arguments}", f"{name}q", op, domain) for name in "xw"] + [node("MatMul", "xq,wq")]
    (layer,) = read(nodes, {"x": normal(2, 16)}, w=normal(16, 8)).layers
    assert (widths(layer), layer.macs) == ([bits, bits, 8], 2 * 16 * 8)


def test_a_network_keeps_its_widths_through_pools_and_views():
    nodes = [
        quant("x,one,zero,b6", "xq"),
        quant("w,scales,zero,b3", "wq"),
        quant("bias,of_bias,zero,b12", "biasq"),
        node("Conv", "xq,wq,biasq", "conv"),
        node("Relu", "conv", "relu"),
        quant("relu,one,zero,b5", "wide"),
        quant("wide,one,zero,b5,b2", "narrow", "Trunc"),
        node("MaxPool", "narrow", "pool", kernel_shape=[2, 2], strides=[2, 2]),
        node("Flatten", "pool", "flat"),
        quant("v,one", "vq", "BipolarQuant"),
        node("Transpose", "vq", "vt"),
        node("MatMul", "flat,vt"),
    ]
    constants = {"w": normal(4, 3, 3, 3), "scales": normal(4, 1, 1, 1), "bias": normal(4), "of_bias": normal(4)}
    workload = read(nodes, {"x": normal(1, 3, 10, 10)}, v=normal(5, 64), **constants)
    assert {x.name: widths(x) for x in workload.layers} == {"conv": [6, 3, 2], "pool": [2, 2], "y": [2, 1, 8]}
    assert workload.total_macs == 4 * 8 * 8 * 27 + 64 * 5
    moved = {name: tensor.size_bits for name, tensor in workload.tensors.items() if tensor.kind == "constant"}
    assert moved == {"wq": 4 * 27 * 3, "scales": 4 * 32, "biasq": 4 * 12, "vt": 5 * 64}
    check_runs(workload)


def test_a_computed_scale_goes_to_the_host():
    workload = read([quant("x,s,zero,b4", "q"), node("Relu", "q")], {"x": normal(4), "s": normal(1)})
    assert on_host(workload) == ["q"]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("one,zero,half", "no whole number"),
        ("one,zero,zero", "to 0 bits"),
        ("one,zero,b99", "to 99 bits"),
        ("one,zero", "do not suit"),
        ("three,zero,b4", "does not broadcast"),
    ],
)
def test_bad_arguments_name_the_node(arguments, problem):
    with pytest.raises(InputError, match=f'node "q".*{problem}'):
        read([quant(f"x,{arguments}", "q"), node("Relu", "q")], {"x": normal(4)}, three=normal(3))
