"""Damaged workloads, measurements and samples give a result or an InputError. FUZZ_ROUNDS sets how many are tried."""

import contextlib
import io
import json
import math
import random

import numpy as np
import onnx
import pytest
from damage import FLOATS, INTEGERS, ROUNDS, WORDS, damaged_bytes, damaged_text
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from random_models import random_model
from small_models import model, node

from stream_sim.formats.deployment import read_deployment
from stream_sim.report.measurements import read_measurements
from stream_sim.studies.quantize.samples import Data, Input
from stream_sim.support.errors import InputError

LAYER_LIST = """\
name: net
input: [1, 4, 16, 16]
layers:
  - {op: conv, name: a, channels: 8, kernel: 3, padding: same, groups: 2}
  - {op: relu}
  - {op: conv, name: b, channels: 8, kernel: [3, 1], stride: 1, dilation: 1, padding: [[1, 1], 0]}
  - {op: add, name: c, reads: [a, b]}
  - {op: concat, reads: [a, c], axis: 1}
  - {op: maxpool, kernel: 2}
  - {op: reshape, name: d, shape: [1, 16, 64]}
  - {op: transpose, name: e, order: [0, 2, 1]}
  - {op: matmul, reads: [d, e]}
  - {op: softmax, axis: 2}
  - {op: avgpool}
  - {op: flatten}
  - {op: matmul, columns: 10}
"""
ZIGZAG = """\
- id: 0
  name: a
  operator_type: Conv
  equation: O[b][g][k][oy][ox]+=W[g][k][c][fy][fx]*I[b][g][c][iy][ix]
  dimension_relations: [ix=2*ox+1*fx, iy=2*oy+1*fy]
  loop_dims: [B, K, G, OX, OY, C, FX, FY]
  loop_sizes: [1, 8, 2, 4, 4, 3, 3, 3]
  pr_loop_dims: [IX, IY]
  pr_loop_sizes: [8, 8]
  padding: [[1, 0], [1, 0]]
  operand_precision: {W: 8, I: 8, O: 16, O_final: 8}
- id: 1
  operator_type: Pooling
  equation: O[b][g][oy][ox]+=W[fx][fy]*I[b][g][iy][ix]
  dimension_relations: [ix=1*ox+1*fx, iy=1*oy+1*fy]
  loop_dims: [B, G, OX, OY, FX, FY]
  loop_sizes: [1, 16, 4, 4, 3, 3]
  operand_precision: {W: 0, I: 8, O: 16, O_final: 8}
  operand_source: {I: 0}
"""
TOPOLOGY = """\
Layer name,IFMAP Height,IFMAP Width,Filter Height,Filter Width,Channels,Num Filter,Strides,
first,17,19,3,5,4,1024,2,
second_DP,8,8,3,3,16,1,1,
"""
PRODUCTS = "Layer,M,N,K,Sparsity\nfirst,128,1024,64,1:1\nsecond,16,32,2000,2:4\n"
BY_POSITION = "name,H,W,R,S,C,K,U,V\nfirst,21,31,3,3,4,8,2,1\nsecond_DP,9,7,3,1,4,6,2\n"
ASV = "ifmap,32,16,3\nifmap3d,8,8,4,2\n16,3,5,2,False\n1024,4,4,1,True\n4,3,3,3,2,True\n2,64,32\n4,4,16,8\n"
TIMES = "layer,time_us\nfirst,1234.5\nsecond,20\nfirst,1240.25\n"
PROFILE = json.dumps([{"cat": "Node", "name": f"{name}_kernel_time", "dur": 12} for name in "aba"])


def damage_list(rng, items, choices):
    at, way = rng.randrange(len(items) or 1), rng.random()
    if not items or way < 0.15:
        items.append(rng.choice(choices))
    elif way < 0.3:
        del items[at : rng.choice([at + 1, len(items)])]
    else:
        items[at] = rng.choice(choices)


def any_attribute(rng, name):
    integers = [rng.choice(INTEGERS) for _ in range(rng.randint(1, 4))]
    return helper.make_attribute(name, rng.choice([integers, integers[0], rng.choice(FLOATS), rng.choice(WORDS)]))


def damage_attribute(rng, proto):
    if not proto.attribute or rng.random() < 0.25:
        names = onnx.defs.get_schema(proto.op_type).attributes if onnx.defs.has(proto.op_type) else ()
        proto.attribute.append(any_attribute(rng, rng.choice(sorted(names) or ["axis"])))
        return
    attribute = rng.choice(proto.attribute)
    if rng.random() < 0.1:
        proto.attribute.remove(attribute)
    elif rng.random() < 0.1:
        attribute.CopyFrom(any_attribute(rng, attribute.name))
    elif attribute.type == AttributeProto.INTS:
        damage_list(rng, attribute.ints, INTEGERS)
    elif attribute.type == AttributeProto.INT:
        attribute.i = rng.choice(INTEGERS)
    elif attribute.type == AttributeProto.FLOAT:
        attribute.f = rng.choice(FLOATS)
    elif attribute.type == AttributeProto.STRING:
        attribute.s = rng.choice(WORDS)
    elif attribute.type == AttributeProto.TENSOR:
        damage_tensor(rng, attribute.t)
    elif attribute.type == AttributeProto.GRAPH:
        damage_graph(rng, attribute.g)


def damage_tensor(rng, tensor):
    way = rng.random()
    if way < 0.1:
        tensor.data_type = rng.randrange(30)
    elif way < 0.4 or tensor.data_type not in (TensorProto.INT64, TensorProto.FLOAT):
        damage_list(rng, tensor.dims, INTEGERS)
    else:
        with contextlib.suppress(ValueError):  # it was damaged before
            array = numpy_helper.to_array(tensor)
            values = array.ravel().tolist()
            damage_list(rng, values, INTEGERS if tensor.data_type == TensorProto.INT64 else FLOATS)
            shape = array.shape if len(values) == array.size else -1
            tensor.CopyFrom(numpy_helper.from_array(np.array(values, array.dtype).reshape(shape), tensor.name))


def damage_graph(rng, graph):
    if not graph.node:
        return
    proto, way = rng.choice(graph.node), rng.random()
    names = ["", *(name for each in graph.node for name in (*each.input, *each.output))]
    if way < 0.3:
        damage_attribute(rng, proto)
    elif way < 0.55 and graph.initializer:
        damage_tensor(rng, rng.choice(graph.initializer))
    elif way < 0.7 and graph.input:
        declared = rng.choice(graph.input).type.tensor_type
        sizes = [dim.dim_value for dim in declared.shape.dim]
        damage_list(rng, sizes, INTEGERS)
        element_type = declared.elem_type if rng.random() < 0.85 else rng.randrange(30)
        declared.CopyFrom(helper.make_tensor_type_proto(element_type, sizes).tensor_type)
    elif way < 0.85:
        damage_list(rng, proto.input, names)
    elif way < 0.9:
        damage_list(rng, proto.output, [*names, "more"])
    else:
        proto.op_type = rng.choice(sorted({schema.name for schema in onnx.defs.get_all_schemas()}))


def damaged_model(rng, valid):
    if rng.random() < 0.15:
        return damaged_bytes(rng, valid.SerializeToString())
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        damage_graph(rng, valid.graph)
    if rng.random() < 0.1:
        valid.opset_import[0].version = rng.choice([*range(7, 26), *INTEGERS])
    return valid.SerializeToString()


def rewritten_models():
    """Those with what the random ones lack: rewrites, subgraphs and computed constants."""
    branch = model([node("Relu", "x", "inner")], {}).graph
    folded = [
        node("Range", "start,stop,step", "range"),
        node("Tile", "range,twice", "tiled"),
        node("ConstantOfShape", "shape", "zeros"),
        node("Expand", "zeros,shape", "wide"),
        node("Add", "x,wide", "sum"),
        node("Gather", "sum,tiled", "y", axis=1),
    ]
    quantised = [node("QuantizeLinear", "x,scale,zero", "q"), node("DequantizeLinear", "q,scale,zero", "d")]
    numbers = {"start": np.int64(0), "stop": np.int64(3), "step": np.int64(1), "twice": [2], "shape": [2, 4]}
    x, heads = {"x": (2, 4)}, dict.fromkeys("qkv", (1, 2, 3, 4))
    return [
        model(folded, x, numbers),
        model([node("LSTM", "x,w,r", "y", hidden_size=2)], {"x": (3, 1, 4)}, {"w": (1, 8, 4), "r": (1, 8, 2)}),
        model([node("If", "c", "y", then_branch=branch, else_branch=branch)], x, {"c": np.True_}),
        model([node("Einsum", "x,w", "y", equation="ij,jk->ik")], x, {"w": (4, 3)}),
        model([node("Attention", "q,k,v", "y", is_causal=1)], heads, opset=23),
        model([*quantised, node("Relu", "d", "y")], x, {"scale": np.float32(0.5), "zero": np.int8(0)}),
        model([node("TopK", "x,k", "y,indices"), node("NonZero", "y", "z")], x, {"k": [2]}),
    ]


def check_workload(path, batch=1):
    with contextlib.suppress(InputError):
        workload = read_deployment(path, batch=batch)
        assert 0 <= workload.total_macs < 2**53
        assert all(min(layer.dims) >= 1 for layer in workload.layers)
        assert all(min(tensor.shape, default=0) >= 0 for tensor in workload.tensors.values())


@pytest.mark.slow
def test_damaged_onnx_models(tmp_path):
    path = tmp_path / "model.onnx"
    for seed in range(3 * ROUNDS):
        rng = random.Random(seed)
        valid = random_model(rng, rng.randint(2, 4)) if seed % 3 else rng.choice(rewritten_models())
        path.write_bytes(damaged_model(rng, valid))
        check_workload(path, rng.choice([1, 1, 3]))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.yaml", LAYER_LIST),
        ("zigzag.yaml", ZIGZAG),
        ("conv.csv", TOPOLOGY),
        ("mnk.csv", PRODUCTS),
        ("a.txt", ASV),
        ("strides.csv", BY_POSITION),
    ],
    ids=lambda value: value.split()[0],
)
def test_damaged_lists_of_layers(tmp_path, name, text):
    path = tmp_path / name
    path.write_bytes(text.encode())
    assert read_deployment(path).total_macs
    for seed in range(ROUNDS // 3):
        path.write_bytes(damaged_text(random.Random(seed), text))
        check_workload(path)


@pytest.mark.parametrize(("name", "text"), [("times.csv", TIMES), ("profile.json", PROFILE)], ids=["csv", "json"])
def test_damaged_measurements(tmp_path, name, text):
    for seed in range(ROUNDS):
        (tmp_path / name).write_bytes(damaged_text(random.Random(seed), text))
        with contextlib.suppress(InputError):
            assert all(0 <= time < math.inf for time in read_measurements(tmp_path / name, 1e9).times_us.values())


@pytest.mark.parametrize(("name", "save"), [("x.npy", np.save), ("x.npz", np.savez), ("x.npz", np.savez_compressed)])
def test_damaged_samples(tmp_path, name, save):
    for seed in range(ROUNDS):
        rng, content = random.Random(seed), io.BytesIO()
        save(content, np.ones((2, 3, 2), np.float32, order=rng.choice("CF")))
        sizes = f"{rng.choice(INTEGERS)}, {rng.choice(INTEGERS)}, 2), }}".encode().ljust(52)
        stated = content.getvalue().replace(b"2, 3, 2), }".ljust(52), sizes)
        (tmp_path / name).write_bytes(damaged_bytes(rng, content.getvalue()) if seed % 4 else stated)
        with contextlib.suppress(InputError):
            for sample in Data(tmp_path / name, {"x": Input(np.dtype("f4"), (None, None, 2))})():
                assert np.isfinite(sample["x"]).all()
