"""Linear attention and its causal convolution compute what ONNX's reference and ONNX Runtime do."""

import numpy as np
import pytest
from onnx import defs
from onnx.reference import ReferenceEvaluator
from rewrite_models import check, model, node, normal
from workload_checks import check_form, check_runs

from stream_sim.formats.workload import read_workload
from stream_sim.model.workload.limits import MAX_STEPS
from stream_sim.support.errors import InputError

BATCH, STEPS, DEPTH, WIDTH = 2, 3, 4, 5
needs_opset_29 = pytest.mark.skipif(defs.onnx_opset_version() < 29, reason="this onnx has no opset 29")


def reference(made, feeds):
    return ReferenceEvaluator(made).run(None, feeds)


def operands(rule, queries, keys, values, is_fine):
    """`is_fine` gives a decay for each element of a key, and a rate for each head."""
    sizes = {"q": queries * DEPTH, "k": keys * DEPTH, "v": values * WIDTH}
    sizes |= {"decay": values * (DEPTH if is_fine else 1)} if "gated" in rule else {}
    sizes |= {"beta": values if is_fine else 1} if "delta" in rule else {}
    feeds = {name: normal(n + 1, BATCH, STEPS, size)[0] / 2 for n, (name, size) in enumerate(sizes.items())}
    feeds |= {"past": normal(BATCH, values, DEPTH, WIDTH)} if is_fine else {}
    names = ",".join(name * (name in feeds) for name in ("q", "k", "v", "past", "decay", "beta"))
    products = values * (1 + ("delta" in rule)) + max(queries, values)  # to write and recall each state, and to read it
    return names, feeds, BATCH * STEPS * products * DEPTH * WIDTH


@needs_opset_29
@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
@pytest.mark.parametrize(("queries", "keys", "values", "is_fine"), [(2, 2, 2, False), (6, 2, 2, True), (2, 2, 6, True)])
def test_the_standard_operator(rule, queries, keys, values, is_fine):
    names, feeds, macs = operands(rule, queries, keys, values, is_fine)
    heads = {"q_num_heads": queries, "kv_num_heads": keys, "v_num_heads": values * (values > keys)}
    nodes = [node("LinearAttention", names, "y,present,states", update_rule=rule, **heads)]
    check_form(check(nodes, feeds, macs=macs, reference=reference, opset=29))


@pytest.mark.parametrize(("queries", "keys", "values"), [(4, 2, 2), (2, 2, 4), (2, 4, 4), (4, 2, 4)])
def test_onnx_runtimes_operator(queries, keys, values):
    names, feeds, macs = operands("gated_delta", queries, keys, values, is_fine=True)
    nodes = [node("ms.LinearAttention", names, "y,present", q_num_heads=queries, kv_num_heads=values)]
    workload = check(nodes, feeds, macs=macs)
    if (queries, values) == (2, 4) and keys == 2:
        check_runs(workload)


def test_too_many_steps_are_refused():
    feeds = dict.fromkeys("qkv", np.zeros((1, MAX_STEPS + 1, 1), np.float32))
    made = model([node("ms.LinearAttention", "q,k,v", q_num_heads=1, kv_num_heads=1, update_rule="linear")], feeds)
    with pytest.raises(InputError, match="10,001 steps are past the limit"):
        read_workload(made)


@pytest.mark.parametrize("op", [pytest.param("CausalConvWithState", marks=needs_opset_29), "ms.CausalConvWithState"])
@pytest.mark.parametrize(("length", "dilation", "inputs"), [(1, 1, "x,w,b,past"), (9, 2, "x,w,,past"), (2, 1, "x,w")])
def test_a_causal_convolution(op, length, dilation, inputs):
    feeds = {"x": normal(2, 6, length)} | ({"past": normal(2, 6, 3 * dilation)} if "past" in inputs else {})
    nodes = [node(op, inputs, "y,present", dilation=dilation, activation="silu")]
    options = {} if op.startswith("ms.") else {"reference": reference, "opset": 29}
    workload = check(nodes, feeds, {"w": normal(6, 1, 4), "b": normal(6)}, macs=2 * 6 * length * 4, **options)
    assert [fold.op for fold in workload.layers[0].folds] == ["Swish"]
    check_runs(workload)
