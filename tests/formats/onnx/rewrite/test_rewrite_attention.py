"""Attention and rotary embeddings against ONNX Runtime."""

import math

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator
from rewrite_models import assumes, check, info, integers, macs_by_node, model, node, normal, on_host

from stream_sim.formats.workload import read_workload


def by_specification(original, feeds):
    return ReferenceEvaluator(original).run(None, feeds)


@pytest.mark.parametrize("groups", [4, 2, 1])
@pytest.mark.parametrize("attributes", [{}, {"is_causal": 1}, {"scale": 0.3, "softcap": 2.0}])
@pytest.mark.parametrize("mask", [None, normal(3, 8), normal(2, 4, 3, 8), normal(2, 1, 3, 8) > -1])
def test_standard_attention_with_a_cache(groups, attributes, mask):
    feeds = {"q": normal(2, 3, 4 * 8), "k": normal(2, 3, groups * 8) + 1, "v": normal(2, 3, groups * 6)}
    feeds |= {"pk": normal(2, groups, 5, 8), "pv": normal(2, groups, 5, 6)} | ({} if mask is None else {"m": mask})
    inputs = f"q,k,v,{'m' * ('m' in feeds)},pk,pv"
    attention = node("Attention", inputs, "y,ck,cv", q_num_heads=4, kv_num_heads=groups, **attributes)
    check([attention], feeds, macs=2 * 4 * 3 * 8 * (8 + 6))


@pytest.mark.parametrize(
    "attributes", [{"is_causal": 1}, {"left_window_size": 1, "right_window_size": 2}, {"left_window_size": 0}]
)
def test_windows(attributes):
    feeds = {"q": normal(1, 2, 4, 8), "k": normal(1, 2, 6, 8), "v": normal(1, 2, 6, 4)}
    workload = check([node("Attention", "q,k,v", **attributes)], feeds, opset=25, reference=by_specification)
    assert [layer.name for layer in workload.layers] == ["y/scores", "y/softmax", "y/context"]


def test_grouped_keys_are_not_repeated_and_only_new_ones_are_made():
    feeds = {"x": normal(1, 1, 16), "q": normal(1, 1, 64), "pk": normal(1, 2, 30, 8), "pv": normal(1, 2, 30, 8)}
    attention = node("Attention", "q,k,k,,pk,pv", "y,ck,cv", q_num_heads=8, kv_num_heads=2)
    workload = read_workload(model([node("Relu", "x", "k"), attention], feeds))
    keys = workload.layers[1].inputs[1]
    assert math.prod(axis.size for axis in keys.axes) == 2 * 31 * 8
    for operand in (keys, workload.outputs[1]):
        assert [source.tensor.name for source in operand.sources] == ["pk", "k"]


@pytest.mark.parametrize("mask", [np.array([5, 2], np.int32), np.array([[1] * 5, [1, 1, 0, 1, 0]], np.int32)])
@pytest.mark.parametrize("attributes", [{}, {"unidirectional": 1}, {"qkv_hidden_sizes": [6, 6, 12]}])
def test_attention_with_projections(mask, attributes):
    key, _, value = attributes.get("qkv_hidden_sizes", [8] * 3)
    check(
        [node("ms.Attention", "x,w,b,m", num_heads=2, **attributes)],
        {"x": normal(2, 5, 7), "m": mask},
        {"w": normal(7, 24), "b": normal(24)},
        macs=2 * 5 * 7 * 24 + 2 * 5 * 5 * (key + value),
    )


def test_attention_with_a_stacked_cache():
    attention = node("ms.Attention", "x,w,b,,past", "y,present", num_heads=2, unidirectional=1)
    feeds = {"x": normal(1, 2, 8), "past": normal(2, 1, 2, 3, 4)}
    check([attention], feeds, {"w": normal(8, 24), "b": normal(24)}, macs=2 * 8 * 24 + 2 * 2 * 5 * 8)


def test_quantised_attention():
    constants = {"w": integers(np.int8, -9, 9, 8, 24), "b": normal(24), "s": np.float32(0.05), "z": np.uint8(9)}
    feeds = {"x": integers(np.uint8, 0, 20, 2, 5, 8)}
    check([node("ms.QAttention", "x,w,b,s,s,,z", num_heads=2)], feeds, constants, macs=2 * 5 * (8 * 24 + 2 * 5 * 8))


def test_multi_head_attention_is_not_charged_with_its_projection():
    nodes = [
        node("MatMul", "x,w", "q"),
        node("ms.MultiHeadAttention", "q,k,v,b,m,,pk,pv", "y,ck,cv", num_heads=2, unidirectional=1),
    ]
    feeds = {"x": normal(2, 3, 5), "k": normal(2, 3, 8), "v": -normal(2, 3, 8), "m": np.ones((2, 7), np.int32)}
    feeds |= {"pk": normal(2, 2, 4, 4), "pv": normal(2, 2, 4, 4) + 1}
    workload = check(nodes, feeds, {"w": normal(5, 8), "b": normal(24)})
    assert macs_by_node(workload) == {"q": 2 * 3 * 5 * 8, "y": 2 * 2 * 3 * 7 * 8}


@pytest.mark.parametrize(
    "attributes", [{}, {"do_rotary": 1}, {"do_rotary": 1, "rotary_interleaved": 1}, {"local_window_size": 2}]
)
@pytest.mark.parametrize(("new", "past", "room"), [(1, 5, 5), (4, 0, 0), (3, 2, 2), (1, 3, 8)])
@pytest.mark.parametrize("is_packed", [False, True])
def test_group_query_attention(attributes, new, past, room, is_packed):
    feeds = {"q": normal(1, new, 128)}
    if not is_packed:
        feeds = {"q": normal(1, new, 64), "k": normal(1, new, 32), "v": normal(1, new, 32) + 1}
    inputs = "q,," if is_packed else "q,k,v"
    if room:
        cache = normal(1, 2, room, 16) * (np.arange(room) < past)[:, None]
        feeds |= {"pk": cache, "pv": -cache}
    inputs += f",{'pk,pv' if room else ','},lengths,total" + ",cos,sin" * ("do_rotary" in attributes)
    constants = {"lengths": np.array([past + new - 1], np.int32), "total": np.int32(past + new)}
    constants |= {"cos": np.cos(normal(9, 8)), "sin": np.sin(normal(9, 8))}
    attention = node("ms.GroupQueryAttention", inputs, "y,ck,cv", num_heads=4, kv_num_heads=2, **attributes)
    check([attention], feeds, constants, macs=2 * new * (past + new) * 64)


@pytest.mark.parametrize("attributes", [{}, {"do_rotary": 1}])
@pytest.mark.parametrize(
    ("new", "room", "total", "known"),
    [
        (1, 8, 8, ""),  # a step that fills the buffer
        (8, 8, 8, ""),  # a prompt that does
        (3, 8, 8, ""),
        (6, 2, 8, ""),  # too many for a buffer, so the cache grows
        (1, 8, 4, "lengths"),
        (1, 8, 4, "bias"),
    ],
)
def test_a_static_cache_takes_the_new_positions_into_itself(attributes, new, room, total, known):
    cache = normal(1, 2, room, 16) * (np.arange(room) < total - new)[:, None]
    feeds = {"q": normal(1, new, 128), "pk": cache, "pv": -cache, "total": np.array(total, np.int32)}
    constants = {"cos": np.cos(normal(8, 8)), "sin": np.sin(normal(8, 8))}
    (constants if known == "lengths" else feeds)["lengths"] = np.array([total - 1], np.int32)
    inputs = "q,,,pk,pv,lengths,total" + (",cos,sin" if attributes else ",,")
    if known == "bias":
        inputs, feeds["bias"] = f"{inputs},,bias", normal(1, 4, new, total)
    attention = node("ms.GroupQueryAttention", inputs, "y,ck,cv", num_heads=4, kv_num_heads=2, **attributes)
    check([attention], feeds, constants, macs=2 * new * total * 64)


@pytest.mark.parametrize("present", [8, 8 + 3])
def test_the_shape_that_the_file_gives_the_present_tells_a_growing_cache_from_a_buffer(present):
    feeds = {"q": normal(1, 3, 128), "pk": normal(1, 2, 8, 16), "n": np.zeros(1, np.int32)}
    original = model([node("ms.GroupQueryAttention", "q,,,pk,pk,n,n", "y,ck,cv", num_heads=4, kv_num_heads=2)], feeds)
    original.graph.output[1].CopyFrom(info("ck", normal(1, 2, present, 16)))
    assert read_workload(original).total_macs == 2 * 3 * present * 64


def test_a_buffer_is_used_no_further_than_its_rotary_table():
    feeds = {"q": normal(1, 1, 128), "pk": normal(1, 2, 32, 16), "n": np.zeros(1, np.int32)}
    attention = node("ms.GroupQueryAttention", "q,,,pk,pk,n,n,t,t", num_heads=4, kv_num_heads=2, do_rotary=1)
    assert read_workload(model([attention], feeds, {"t": normal(20, 8)})).total_macs == 2 * 20 * 64


def grouped_query(inputs, **attributes):
    feeds = {"q": normal(1, 1, 128), "pk": normal(1, 2, 5, 16), "n": np.zeros(1, np.int32), "sink": normal(4)}
    attention = node("ms.GroupQueryAttention", inputs, "y,ck,cv", num_heads=4, kv_num_heads=2, **attributes)
    return read_workload(model([attention], feeds))


def test_norms_of_queries_and_keys_are_layers():
    feeds = {"q": normal(1, 1, 128), "n": np.zeros(1, np.int32)}
    attention = node("ms.GroupQueryAttention", "q,,,,,n,n,,,,,,,,g,g", num_heads=4, kv_num_heads=2, k_quant_type="NONE")
    layers = read_workload(model([attention], feeds, {"g": normal(16)})).layers
    assert [(x.name, x.output.shape) for x in layers[:2]] == [("y/q_norm", (1, 4, 1, 16)), ("y/k_norm", (1, 2, 1, 16))]


def test_a_cache_of_unknown_length_is_full():
    workload = grouped_query("q,,,pk,pk,n,n")
    assert workload.total_macs == 2 * 5 * 64  # the new position is the last of the buffer's 5
    assert assumes(workload, "taken to be full: y")


@pytest.mark.parametrize(
    ("inputs", "attributes", "reason"),
    [
        (",,,,,sink", {}, 'input "sink"'),
        ("", {"sliding_window_cache": 1}, "sliding"),
        ("", {"smooth_softmax": 1}, "smooths"),
        ("", {"magic": 1}, '"magic"'),
    ],
)
def test_what_is_not_modelled_goes_to_the_host(inputs, attributes, reason):
    workload = grouped_query("q,,,pk,pk,n,n" + inputs, **attributes)
    assert (on_host(workload), workload.layers[0].output.shape) == (["y"], (1, 1, 64))
    assert assumes(workload, reason)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("turned", [8, 4])
@pytest.mark.parametrize("shape", [(2, 3, 5, 8), (2, 5, 24)])
def test_rotary_embedding(interleaved, turned, shape):
    attributes = {"interleaved": interleaved, "rotary_embedding_dim": turned, "num_heads": 3}
    x, tables = normal(*shape), {"cos": np.cos(normal(9, turned // 2)), "sin": np.sin(normal(9, turned // 2))}
    feeds = {"x": x, "p": integers(np.int64, 0, 9, 2, 5)}
    check([node("RotaryEmbedding", "x,cos,sin,p", **attributes)], feeds, tables, macs=0)
    check([node("ms.RotaryEmbedding", "x,p,cos,sin", **attributes)], feeds, tables)
    check([node("ms.RotaryEmbedding", "x,p,cos,sin", **attributes)], {"x": x, "p": np.array([2])}, tables)
    rows = {name: table[feeds["p"]] for name, table in tables.items()}
    check([node("RotaryEmbedding", "x,cos,sin", **attributes)], {"x": x} | rows)
