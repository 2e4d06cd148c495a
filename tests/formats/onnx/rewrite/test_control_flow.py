"""Branches, loops, sequences and lengths that the data decide. ONNX Runtime says what they compute."""

import re

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from rewrite_models import assumes, check, model, node, normal, on_host, run
from workload_checks import check_runs

from stream_sim.formats.deployment import read_deployment
from stream_sim.formats.workload import read_workload
from stream_sim.model.workload.limits import MAX_NESTING, MAX_STEPS
from stream_sim.report.outputs import run_command
from stream_sim.studies.quantize.float_model import load_float_model
from stream_sim.support.errors import InputError

X, W = {"x": normal(2, 3)}, {"w": normal(3, 3)}
PRODUCT = 2 * 3 * 3
FLAG = {"c": np.array(True)}
KINDS = {"i": (TensorProto.INT64, []), "t": (TensorProto.INT64, []), "go": (TensorProto.BOOL, [])}


def body(nodes, inputs="", outputs=None, constants=None):
    given = [
        helper.make_tensor_value_info(name, *KINDS.get(name, (TensorProto.FLOAT, None)))
        for name in filter(None, inputs.split(","))
    ]
    results = [helper.make_empty_tensor_value_info(n) for n in (outputs.split(",") if outputs else nodes[-1].output)]
    stored = [numpy_helper.from_array(np.asarray(array), name) for name, array in (constants or {}).items()]
    return helper.make_graph(nodes, "body", given, results, stored)


def products(data, count, name):
    names = [data, *(f"{name}{n}" for n in range(count))]
    return body([node("MatMul", f"{names[n]},w", names[n + 1]) for n in range(count)] or [node("Neg", data, name)])


def choice(condition, data, output, then, otherwise):
    branches = products(data, then, f"{output}_then"), products(data, otherwise, f"{output}_else")
    return node("If", condition, output, then_branch=branches[0], else_branch=branches[1])


def macs(onnx_model, **dims):
    return read_workload(onnx_model, dims=dims).total_macs


def weights(workload):
    return {name for name, tensor in workload.tensors.items() if tensor.kind == "constant" and tensor.shape}


def stored_as(onnx_model, name, shape):
    onnx_model.graph.value_info.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
    return onnx_model


@pytest.mark.parametrize(("then", "otherwise"), [(3, 1), (0, 2)])
def test_the_costlier_branch_is_counted_and_the_note_says_how_to_pick_the_other(then, otherwise):
    original = model([choice("c", "x", "y", then, otherwise)], X | FLAG, W)
    workload = read_workload(original)
    assert (on_host(workload), workload.total_macs) == ([], max(then, otherwise) * PRODUCT)
    other = int(re.search(r"pick the other with --dim c=(\d)", " ".join(workload.assumptions))[1])
    assert macs(original, c=other) == macs(original, c=bool(other)) == min(then, otherwise) * PRODUCT
    check_runs(workload)


def test_an_inputs_value_picks_a_branch_among_several_workloads_and_in_a_written_command():
    nodes = [node("Equal", "rate,high", "c"), choice("c", "x", "y", 3, 1)]
    original = model(nodes, X | {"rate": np.array(0)}, W | {"high": 16_000})
    assert [macs(original, rate=rate) for rate in (16_000, 8_000, 0)] == [3 * PRODUCT, PRODUCT, PRODUCT]
    plain = model([node("MatMul", "x,w")], X, W)
    assert read_deployment([original, plain], dims={"rate": 0}).total_macs == 2 * PRODUCT
    assert read_deployment(original, batch=3).total_macs == 9 * PRODUCT
    assert run_command(["m.onnx"], "chip", {"dims": {"c": False}}).endswith("--dim=c=0")
    for dims, problem in (({"c": 2}, "Give 0 or 1"), ({"high": 1}, "no such number"), ({"y": 1}, "no such number")):
        with pytest.raises(InputError, match=problem):
            macs(original, **dims)


def test_ifs_that_share_a_condition_agree_on_what_costs_most_in_all():
    nodes = [choice("c", "x", "a", 1, 2), node("Not", "c", "d"), choice("d", "a", "y", 0, 4)]
    assert macs(model(nodes, X | FLAG, W)) == max(1 + 4, 2 + 0) * PRODUCT
    inner = body([choice("c", "x", "inner", 1, 5)])
    assert macs(model([node("If", "c", then_branch=inner, else_branch=products("x", 2, "e"))], X | FLAG, W)) == 36


def test_the_work_that_decides_an_early_exit_is_counted():
    nodes = [node("MatMul", "x,w", "p"), node("ReduceMax", "p", "m", keepdims=0), node("Greater", "m,limit", "c")]
    original = model([*nodes, choice("c", "x", "y", 0, 2)], X, W | {"limit": np.float32(0.5)})
    assert (macs(original), macs(original, c=1)) == (3 * PRODUCT, PRODUCT)
    check_runs(read_workload(original))


def test_a_branch_that_does_not_suit_the_sizes_gives_way():
    wrong = body([node("MatMul", "x,x", "square")])
    workload = read_workload(
        model([node("If", "c", then_branch=wrong, else_branch=products("x", 1, "e"))], X | FLAG, W)
    )
    assert workload.total_macs == PRODUCT
    assert assumes(workload, "the other does not suit these sizes")


def test_quantize_says_that_it_cannot_see_into_a_branch():
    original = model([choice("c", "x", "y", 1, 0)], X | FLAG, W)
    with pytest.raises(InputError, match=r'"y/y_then0" lies within control flow.*--mode 0'):
        load_float_model(original, read_workload(original).imported, "small")


def cell(*more, outputs="again,next,each", inputs="i,go,h", constants=None):
    nodes = [node("MatMul", "h,w", "p"), node("Tanh", "p", "next"), node("Neg", "next", "each")]
    return body([*nodes, *(more or [node("Identity", "go", "again")])], inputs, outputs, constants)


def counting(limit):
    steps = node("Add", "t,one", "later"), node("Less", "later,limit", "again")
    return cell(*steps, inputs="i,go,h,t", outputs="again,next,later,each", constants={"one": 1, "limit": limit})


@pytest.mark.parametrize(("most", "limit"), [(4, 9), (9, 4), (2**63 - 1, 3), (None, 5), (3, 0)])
def test_a_loop_ends_at_its_count_or_its_condition(most, limit):
    loop = node("Loop", f"{'n' if most else ''},yes,x,zero", "y,t_end,all", body=counting(limit))
    constants = W | {"yes": True, "zero": 0} | ({"n": most} if most else {})
    trips = max(min(most or limit, limit), 1)
    check_runs(check([loop], X, constants, macs=trips * PRODUCT, outputs=["y", "all"]))


def halving(floor):
    """It goes on while a float that halves each trip, plus the trip's number mod 3, is above the floor."""
    steps = [node("Div", "rate,two", "slower"), node("Mod", "i,three", "turn")]
    steps += [node("Cast", "turn", "bonus", to=TensorProto.FLOAT), node("Add", "slower,bonus", "level")]
    steps += [node("Greater", "level,floor", "again")]
    constants = {"two": np.float32(2), "three": 3, "floor": np.float32(floor)}
    steps = cell(*steps, inputs="i,go,h,rate", outputs="again,next,slower,each", constants=constants)
    return model([node("Loop", ",yes,x,first", body=steps)], X, W | {"yes": True, "first": np.float32(10)})


def test_any_arithmetic_on_constants_may_end_a_loop():
    assert macs(halving(0.5)) == 7 * PRODUCT  # 5, 3.5, 3.25, 0.625, 1.3125, 2.15625, 0.078125


def test_a_counter_bounds_a_loop_that_the_data_may_end():
    nodes = [node("ReduceMax", "next", "top", keepdims=0), node("Cast", "top", "more", to=TensorProto.BOOL)]
    nodes += [node("Shape", "x", "shape"), node("Gather", "shape,one", "columns"), node("Less", "i,columns", "early")]
    steps = cell(*nodes, node("And", "more,early", "again"))
    original = model([node("Loop", ",,x", body=steps)], X, W | {"one": 1})
    assert (macs(original), macs(original, **{"y/trips": 2})) == (4 * PRODUCT, 2 * PRODUCT)
    with pytest.raises(InputError, match="no such number"):
        macs(nested_loops(3), **{"y/trips": 2})


def test_a_merged_decoder_reads_its_cache_only_in_the_branch_that_has_one():
    def attend(name, *nodes):
        steps = [*nodes, node("Transpose", f"{name}_all", f"{name}_keys"), node("MatMul", f"x,{name}_keys", name)]
        return body([node("MatMul", "x,w", f"{name}_new"), *steps], outputs=f"{name},{name}_all")

    step = attend("step", node("Concat", "past,step_new", "step_all", axis=0))
    prompt = attend("prompt", node("Identity", "prompt_new", "prompt_all"))
    merged = node("If", "use_cache_branch", "y,present", then_branch=step, else_branch=prompt)
    original = model([merged], X | {"past": normal(7, 3), "use_cache_branch": np.array([True])}, W)
    for dims, keys in (({}, 9), ({"use_cache_branch": 0}, 2)):
        workload = read_workload(original, dims=dims)
        assert (workload.total_macs, "past" in workload.tensors) == (PRODUCT + 2 * 3 * keys, keys == 9)
        assert assumes(workload, "updated in place: present") == (keys == 9)
        check_runs(workload)


def test_a_state_may_grow_and_a_loop_may_not_run():
    growing = body([node("Identity", "go", "again"), node("Concat", "h,x", "next", axis=0)], "i,go,h", "again,next")
    for trips in (0, 3):
        nodes = [node("Loop", "n,,x", "long", body=growing), node("MatMul", "long,w")]
        check(nodes, X, W | {"n": trips}, macs=(trips + 1) * PRODUCT)


def test_all_trips_share_their_weights_wherever_these_come_from():
    steps = [node("Identity", "go", "again"), node("Identity", "v", "same"), node("Transpose", "own", "turned")]
    steps += [
        node("MatMul", "h,v", "a"),
        node("MatMul", "a,turned", "b"),
        node("Einsum", "b,w", "next", equation="ij,kj"),
    ]
    loop = node("Loop", "n,,h0,u", "y", body=body(steps, "i,go,h,v", "again,next,same", {"own": normal(3, 3)}))
    constants = W | {"n": 4, "u": normal(3, 3), "h0": normal(2, 3)}
    workload = read_workload(model([loop], {}, constants))
    assert (workload.total_macs, len(weights(workload))) == (4 * 3 * PRODUCT, 3)


def test_trips_that_the_data_decide():
    given = model([node("Loop", "n,,x", "y", body=cell())], X | {"n": np.array(1)}, W)
    deciding = cell(node("ReduceMax", "next", "top", keepdims=0), node("Cast", "top", "again", to=TensorProto.BOOL))
    endless, early = (model([node("Loop", f"{n},,x", "y", body=deciding)], X, W | {"n": 6}) for n in ("", "n"))
    for original, name, flag in ((given, "n", "--dim n=N"), (endless, "y/trips", '--dim "y/trips=N"')):
        with pytest.raises(InputError, match=f"the data decide how often it runs. Add {flag},"):
            macs(original)
        assert macs(original, **{name: 5}) == 5 * PRODUCT
    assert (macs(early), macs(early, **{"y/trips": 2})) == (6 * PRODUCT, 2 * PRODUCT)
    assert assumes(read_workload(early), "may end early runs all its trips, unless --dim gives fewer: y/trips")
    with pytest.raises(InputError, match="at most 6 times"):
        macs(early, **{"y/trips": 7})


@pytest.mark.parametrize(("axis", "back", "out_axis", "out_back"), [(0, 0, 0, 0), (1, 1, -1, 0), (-1, 0, 1, 1)])
def test_a_scan_runs_along_any_axis_in_either_direction(axis, back, out_axis, out_back):
    steps = body(
        [node("MatMul", "h,w", "p"), node("Add", "p,row", "next"), node("Neg", "next", "each")], "h,row", "next,each"
    )
    ways = {"scan_input_axes": [axis], "scan_input_directions": [back]}
    ways |= {"scan_output_axes": [out_axis], "scan_output_directions": [out_back]}
    scan = node("Scan", "x,rows", "y,all", body=steps, num_scan_inputs=1, **ways)
    check([scan], X | {"rows": np.moveaxis(normal(5, 2, 3), 0, axis).copy()}, W, macs=5 * PRODUCT)


def test_the_first_scan_has_a_batch():
    steps = body(
        [node("MatMul", "row,w", "p"), node("Add", "p,h", "next"), node("Neg", "next", "each")], "h,row", "next,each"
    )
    scan = node("Scan", ",h0,rows", "y,all", body=steps, num_scan_inputs=1, directions=[1])
    check([scan], {"h0": normal(4, 2, 3), "rows": normal(4, 5, 2, 3)}, W, macs=4 * 5 * PRODUCT, opset=8)


def test_loops_and_branches_nest():
    inner = [node("Identity", "go", "on"), node("Less", "i,two", "c"), choice("c", "g", "picked", 2, 1)]
    outer = [node("Identity", "go", "again"), node("Loop", "i,,h", "next", body=body(inner, "i,go,g", "on,picked"))]
    loop = node("Loop", "n,,x", body=body(outer, "i,go,h", "again,next"))
    original = model([loop], X, W | {"n": 4, "two": 2})
    assert macs(original) == (0 + 2 + (2 + 2) + (2 + 2 + 1)) * PRODUCT


@pytest.mark.parametrize(
    ("split", "attributes"), [(np.array(2), {"axis": 1}), (np.array([1, 3, 1]), {"axis": -2}), (None, {"keepdims": 0})]
)
def test_sequences_are_views(split, attributes):
    nodes = [node("SplitToSequence", "x" if split is None else "x,split", "parts", **attributes)]
    nodes += [
        node("SequenceAt", "parts,last", "a"),
        node("MatMul", "a,w", "b"),
        node("SequenceErase", "parts,first", "few"),
    ]
    nodes += [node("SequenceInsert", "few,b,last", "more"), node("ConcatFromSequence", "more", "all", axis=-2)]
    constants = W | {"last": -1, "first": 0} | ({} if split is None else {"split": split})
    workload = check([*nodes, node("Relu", "all")], {"x": normal(4, 5, 3)}, constants)
    assert [layer.op for layer in workload.layers] == ["MatMul", "Relu"]


def test_a_loop_may_fill_a_sequence_and_a_model_may_return_one():
    steps = [
        node("Identity", "go", "again"),
        node("MatMul", "h,w", "next"),
        node("SequenceInsert", "list,next", "longer"),
    ]
    filling = body(steps, "i,go,h,list", "again,next,longer")
    filling.input[3].CopyFrom(helper.make_tensor_sequence_value_info("list", TensorProto.FLOAT, None))
    nodes = [helper.make_node("SequenceEmpty", [], ["none"]), node("Loop", "n,,x,none", "last,all", body=filling)]
    check([*nodes, node("ConcatFromSequence", "all", axis=1, new_axis=1)], X, W | {"n": 3}, macs=3 * PRODUCT)
    mapped = node("SequenceMap", "all", body=body([node("MatMul", "item,w", "p")], "item"))
    workload = read_workload(model([*nodes, mapped], X, W | {"n": 3}))
    assert (workload.total_macs, len(workload.outputs)) == (6 * PRODUCT, 3)


LENGTHS = {  # each makes `long` of 3 columns, and as many rows as `total` decides
    "Range": [node("Range", "zero,total,one", "at"), node("Gather", "x,at", "long")],
    "Range in steps": [node("Range", "one,total,two", "at"), node("Gather", "x,at", "long")],
    "Range to a vector": [
        node("Unsqueeze", "total,first", "end"),
        node("Range", "zero,end,one", "at"),
        node("Gather", "x,at", "long"),
    ],
    "Slice": [node("Unsqueeze", "total,first", "end"), node("Slice", "x,first,end", "long")],
    "Tile": [
        node("Unsqueeze", "total,first", "n"),
        node("Concat", "n,once", "by", axis=0),
        node("Tile", "x,by", "long"),
    ],
    "Pad": [node("Mul", "total,after", "pads"), node("Pad", "x,pads", "long")],
}


@pytest.mark.parametrize("kind", LENGTHS)
def test_a_length_is_given_as_the_number_or_as_a_size_that_the_file_names(kind):
    nodes = [node("ReduceSum", "durations", "total", keepdims=0), *LENGTHS[kind], node("MatMul", "long,w")]
    feeds = {"x": normal(40, 3), "durations": np.array([20, 3, 4])}
    constants = W | {"zero": 0, "one": 1, "two": 2, "first": [0], "once": [1], "after": [0, 0, 1, 0]}
    original = model(nodes, feeds, constants)
    rows = 27 if kind == "Range to a vector" else len(run(original, feeds)[0])  # only its kernel takes that
    with pytest.raises(InputError, match="Add --dim total=N, with a number for N"):
        macs(original)
    assert macs(original, total=27) == macs(stored_as(original, "y", ["frames", 3]), frames=rows) == rows * 9
    workload = read_workload(original, dims={"frames": rows})
    assert (on_host(workload), "total" in [layer.name for layer in workload.layers]) == ([], True)
    if kind == "Tile":
        with pytest.raises(InputError, match=r"cannot make it 81\. Give a size that it can, such as 80"):
            macs(original, frames=81)


def test_an_input_that_decides_a_length_may_have_the_name_of_a_dimension():
    nodes = [node("Range", "zero,n,one", "at"), node("Gather", "x,at", "long"), node("MatMul", "long,w")]
    original = model(nodes, X | {"n": np.array(1)}, W | {"zero": 0, "one": 1})
    original.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n"
    assert macs(original, n=5) == 5 * 9


def test_a_branch_past_a_limit_does_not_give_way():
    huge = body([node("Expand", "x,size", "huge")], constants={"size": [2**30, 2**30, 1, 1]})
    original = model([node("If", "c", then_branch=huge, else_branch=products("x", 1, "e"))], X | FLAG, W)
    with pytest.raises(InputError, match=r"too large.* Or leave that branch out with --dim c=0"):
        macs(original)
    assert macs(original, c=0) == PRODUCT


def test_a_shape_that_is_an_input_is_given_by_element():
    original = model([node("Expand", "x,size", "e"), node("MatMul", "e,w")], X | {"size": np.array([1, 1, 1])}, W)
    with pytest.raises(InputError, match=re.escape('--dim "size[0]=N" --dim "size[1]=N" --dim "size[2]=N"')):
        macs(original)
    assert macs(original, **{"size[0]": 5, "size[1]": 2, "size[2]": 1}) == 5 * PRODUCT


def test_a_selection_may_have_a_count_below_its_bound():
    nodes = [node("Compress", "x,flags", "some", axis=0), node("MatMul", "some,w")]
    original = stored_as(model(nodes, {"x": normal(30, 3), "flags": normal(30) > 0}, W), "y", ["found", 3])
    assert [macs(original), macs(original, found=11), macs(original, **{"some/count": 4})] == [30 * 9, 11 * 9, 4 * 9]
    with pytest.raises(InputError, match="a count from 1 to 30"):
        macs(original, found=31)


@pytest.mark.parametrize("rotary", [0, 1])
def test_attention_without_new_keys_reads_the_cache_of_another_layer(rotary):
    inputs = "q,k,v,pk,pv,lengths,total" + ",cos,sin" * rotary
    attention = node("ms.GroupQueryAttention", inputs, "y,nk,nv", num_heads=4, kv_num_heads=2, do_rotary=rotary)
    feeds = {"q": normal(1, 3, 64), "k": normal(1, 0, 32), "v": normal(1, 0, 32)}
    feeds |= {"pk": normal(1, 2, 9, 16), "pv": -normal(1, 2, 9, 16), "lengths": np.array([8], np.int32)}
    constants = {"total": np.int32(9)} | ({"cos": normal(16, 8), "sin": -normal(16, 8)} if rotary else {})
    check_runs(check([attention], feeds, constants, macs=2 * 4 * 3 * 9 * 16, outputs=["y"]))


def test_a_real_signal_may_lack_its_last_axis():
    original = model([node("STFT", "x,step,window")], {"x": normal(1, 32)}, {"step": 4, "window": normal(8)}, opset=17)
    assert read_workload(original).layers[0].output.shape == (1, (32 - 8) // 4 + 1, 8 // 2 + 1, 2)


def test_a_sequence_is_no_input():
    original = model([node("SequenceAt", "x,first")], X, {"first": 0})
    original.graph.input[0].CopyFrom(helper.make_tensor_sequence_value_info("x", TensorProto.FLOAT, [2]))
    with pytest.raises(InputError, match='input "x" is no tensor'):
        macs(original)


def nested_loops(*counts):
    steps = cell()
    for depth in range(1, len(counts)):
        inner = node("Loop", f"n{depth},,h", "deeper", body=steps)
        steps = body([node("Identity", "go", "again"), inner], "i,go,h", "again,deeper")
    return model([node("Loop", "n0,,x", body=steps)], X, W | {f"n{n}": count for n, count in enumerate(counts)})


def test_loops_past_the_limits_are_refused_before_they_are_written_out(monkeypatch):
    monkeypatch.setattr("stream_sim.formats.onnx.rewrite.builder.MAX_NODES", 500)  # so more work is another error
    endless = model([node("Loop", ",yes,x,zero", body=counting(2**40))], X, W | {"yes": True, "zero": 0})
    nested = nested_loops(MAX_STEPS + 1), nested_loops(2**63 - 1), nested_loops(30, 30, 30)
    for original in (*nested, endless, halving(-1)):
        with pytest.raises(InputError, match="trips are past the limit of 10,000"):
            macs(original)
    wide = products("h", 40, "p")
    wide = body([node("Identity", "go", "again"), *wide.node], "i,go,h", "again,p39")
    with pytest.raises(InputError, match="past the limit of 200,000 nodes"):
        macs(model([node("Loop", "n,,x", body=wide)], X, W | {"n": MAX_STEPS}))
    with pytest.raises(InputError, match="parts are past the limit"):
        macs(model([node("SplitToSequence", "x")], {"x": normal(MAX_STEPS + 1)}))


@pytest.mark.parametrize("depth", [MAX_NESTING, MAX_NESTING + 1, 200])
def test_nesting_has_a_limit(depth, tmp_path):
    original = model([node("Neg", "x", "o0")], X | {f"c{n}": np.array(True) for n in range(depth)}, W)
    graph = original.graph
    for n in range(depth):  # in place, since protobuf copies no deeper than it parses
        graph.node[0].CopyFrom(choice(f"c{n}", "x", f"o{n}", 1, 0))
        graph.output[0].name = f"o{n}"
        graph = next(each.g for each in graph.node[0].attribute if each.name == "then_branch")
    onnx.save(original, tmp_path / "deep.onnx")
    for source in (original, tmp_path / "deep.onnx"):
        if depth == MAX_NESTING:
            assert macs(source) == PRODUCT
        else:
            with pytest.raises(InputError, match=f"nested past the limit of {MAX_NESTING} levels"):
                macs(source)
