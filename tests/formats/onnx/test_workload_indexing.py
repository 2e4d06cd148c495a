"""Lookups, caches, and the boxes that tiles read through the views of real networks."""

import numpy as np
import pytest
from onnx import TensorProto
from small_models import loops, model, node, read, result_of, run
from workload_checks import element

import stream_sim
from stream_sim.engine.tiling.nests import find_box, nests_of, new_slots
from stream_sim.formats.workload import read_workload
from stream_sim.model.loops import LOOPS


def box_read(workload, piece=0, **ranges):
    """The box of a tensor that a tile of the last layer reads."""
    nests = nests_of(workload)
    slots = new_slots(nests)
    for loop, size in enumerate(workload.layers[-1].dims):
        start, stop = ranges.get(LOOPS[loop], (0, size))
        slots[loop] = start, stop - 1
    found = nests.pieces[nests.layers[-2]["first_piece"] + piece]
    slot = find_box(nests.steps.view(np.recarray), found.view(np.recarray), slots)
    return [(first, last + 1) for first, last in slots[slot : slot + found["rank"]].tolist()]


def traffic(small):
    """The elements of 8 bits that leave and enter off-chip memory."""
    schedule = stream_sim.evaluate(small, "quad_core").schedule.as_dict()
    moves = [(t, schedule["blocks"][t["block"]]["bits"] // 8) for t in schedule["transfers"]]
    return sum(n for t, n in moves if t["source"] == "offchip"), sum(n for t, n in moves if "offchip" in t["targets"])


@pytest.mark.parametrize(
    ("view", "constants"),
    [
        (node("Gather", "x,i", "y", axis=1), {"i": np.int64(-1)}),
        (node("Gather", "x,i", "y", axis=-1), {"i": [[5, 3], [4, 2]]}),
        (node("GatherElements", "x,i", "y", axis=2), {"i": [[[[3], [2]]]]}),
        (node("GatherND", "x,i", "y"), {"i": [[0, 1], [1, 3]]}),
        (node("GatherND", "x,i", "y", batch_dims=1), {"i": [[1], [3]]}),
        (node("Tile", "x,i", "y"), {"i": [1, 2, 1, 3]}),
        (node("DepthToSpace", "x", "y", blocksize=2), {}),
        (node("DepthToSpace", "x", "y", blocksize=2, mode="CRD"), {}),
        (node("SpaceToDepth", "x", "y", blocksize=2), {}),
        *(
            (node("Pad", "x,i", "y", mode=mode), {"i": [0, 0, 2, 1, 0, 0, 1, 3]})
            for mode in ("edge", "reflect", "wrap")
        ),
        (node("ScatterND", "x,i,u", "y"), {"i": [[1, 2], [1, 3]], "u": np.full((2, 4, 6), -1, np.float32)}),
    ],
)
def test_a_view_leads_to_the_right_element(view, constants):
    x = np.arange(1, 385, dtype=np.float32).reshape(2, 8, 4, 6)
    small = model([node("Relu", "in", "x"), view], {"in": x.shape}, constants, opset=19)
    workload, expected = read_workload(small), run(small, {"in": x})
    assert len(workload.layers) == 1 + (view.op_type in ("Tile", "Pad", "ScatterND"))  # these need a copy
    found = [element(result_of(workload, 1), at, constants | {"x": x}) for at in np.ndindex(expected.shape)]
    assert found == expected.ravel().tolist()


def test_irregular_indices_read_their_enclosing_box():
    workload = read([node("Gather", "x,i", "g"), node("Relu", "g", "y")], {"x": (9,)}, {"i": [3, 7, 2]})
    assert box_read(workload, G=(0, 1)) == [(2, 8)]


@pytest.mark.parametrize(("table_rows", "rows_read"), [(1000, 6), (2, 2)])
def test_a_lookup_reads_only_as_many_rows_as_it_needs(table_rows, rows_read):
    nodes = [node("Cast", "x", "ids", to=TensorProto.INT64), node("Gather", "table,ids", "y")]
    small = model(nodes, {"x": (2, 3)}, {"table": (table_rows, 16)})
    workload = read_workload(small)
    assert loops(workload.layers[0]) == {"B": 2, "OX": 3, "G": 16}
    assert any("one row of its table per index" in text for text in workload.assumptions)
    assert traffic(small) == (6 + rows_read * 16, 6 * 16)


@pytest.mark.parametrize(
    ("update", "positions"),
    [
        (node("Concat", "past,new", "present", axis=2), []),
        (node("ScatterND", "past,at,new", "present"), [[[[0, 0, 40]], [[0, 1, 40]]]]),
        (node("TensorScatter", "past,new,at", "present"), [40]),
    ],
)
def test_a_cache_is_updated_in_place(update, positions):
    inputs = {"x": (1, 2, 1, 8), "past": (1, 2, 99, 8)}
    small = model([node("Relu", "x", "new"), update], inputs, {"at": positions}, opset=24)
    assert any("updated in place: present" in text for text in read_workload(small).assumptions)
    assert traffic(small) == (16, 16)


def test_keys_stay_tight_through_a_batched_transpose():
    nodes = [node("Reshape", "k,heads", "a"), node("Transpose", "a", "b", perm=[0, 2, 1, 3])]
    nodes += [node("Reshape", "b,flat", "c"), node("Transpose", "c", "d", perm=[0, 2, 1])]
    nodes += [node("Reshape", "d,back", "e"), node("MatMul", "q,e", "y")]
    shapes = {"heads": [2, 5, 3, 4], "flat": [6, 5, 4], "back": [2, 3, 4, 5]}
    workload = read(nodes, {"k": (2, 5, 12), "q": (2, 3, 5, 4)}, shapes)
    assert box_read(workload, 1, G=(1, 2), K=(2, 4)) == [(0, 2), (2, 4), (4, 8)]


def test_grouped_queries_read_only_their_own_keys():
    nodes = [node("Unsqueeze", "k,two", "a"), node("Expand", "a,wide", "b"), node("Reshape", "b,heads", "c")]
    nodes += [node("MatMul", "q,c", "y")]
    shapes = {"two": [2], "wide": [1, 3, 4, 5, 6], "heads": [1, 12, 5, 6]}
    workload = read(nodes, {"k": (1, 3, 5, 6), "q": (1, 12, 7, 5)}, shapes)
    assert box_read(workload, 1, G=(5, 8)) == [(0, 1), (1, 2), (0, 5), (0, 6)]


def test_merged_heads_are_read_by_head_and_row():
    nodes = [node("Transpose", "x", "a", perm=[0, 2, 1, 3]), node("Reshape", "a,s", "b"), node("MatMul", "b,w", "y")]
    workload = read(nodes, {"x": (1, 3, 5, 4)}, {"s": [1, 5, 12], "w": (12, 2)})
    assert box_read(workload, OX=(1, 3), C=(4, 8)) == [(0, 1), (1, 2), (1, 3), (0, 4)]


def test_a_window_of_attention_reads_only_its_own_pixels():
    nodes = [node("Reshape", "x,grid", "a"), node("Transpose", "a", "b", perm=[0, 1, 3, 2, 4, 5])]
    nodes += [node("Reshape", "b,windows", "c"), node("MatMul", "c,w", "y")]
    workload = read(nodes, {"x": (1, 8, 12, 5)}, {"grid": [1, 2, 4, 3, 4, 5], "windows": [6, 16, 5], "w": (5, 2)})
    assert box_read(workload, B=(4, 5)) == [(0, 1), (4, 8), (4, 8), (0, 5)]


def test_a_channel_shuffle_streams_by_rows():
    nodes = [node("Reshape", "x,groups", "a"), node("Transpose", "a", "b", perm=[0, 2, 1, 3, 4])]
    nodes += [node("Reshape", "b,image", "c"), node("Conv", "c,w", "y", group=6)]
    workload = read(nodes, {"x": (1, 6, 4, 5)}, {"groups": [1, 2, 3, 4, 5], "image": [1, 6, 4, 5], "w": (6, 1, 1, 1)})
    assert box_read(workload, G=(3, 4), OY=(2, 3)) == [(0, 1), (4, 5), (2, 3), (0, 5)]


def test_tokens_from_an_image_are_rows_and_heads_are_groups():
    nodes = [node("Conv", "x,w", "c"), node("Reshape", "c,tokens", "a"), node("Transpose", "a", "b", perm=[0, 2, 1])]
    nodes += [node("Add", "b,position", "p"), node("Reshape", "p,heads", "h"), node("Mul", "h,turn", "y")]
    constants = {"w": (6, 1, 1, 1), "tokens": [1, 6, 20], "position": (20, 6), "heads": [1, 20, 2, 3]}
    _, add, turn = read(nodes, {"x": (1, 1, 4, 5)}, constants | {"turn": (20, 1, 3)}).layers
    assert (loops(add), loops(turn)) == ({"OX": 20, "G": 6}, {"OX": 20, "G": 2, "K": 3})
