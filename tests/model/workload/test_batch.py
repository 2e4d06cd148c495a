"""A batch, by arithmetic."""

import pickle

import pytest
from onnx import TensorProto, helper
from toys import chain, chip, on

import stream_sim
from stream_sim import InputError
from stream_sim.checker import check_schedule
from stream_sim.formats.deployment import read_deployment
from stream_sim.formats.onnx.transformers import build_transformer
from stream_sim.model.loops import B
from stream_sim.model.workload.channels import channel_axes

SMALL = {"layers": 1, "hidden": 32, "heads": 4, "ffn": 48, "vocabulary": 100}
LLAMA = SMALL | {"kv_heads": 2}
HOST = {"throughput": "2 op/cycle", "latency": "100 cycle", "op_energy": "1 pJ"}


@pytest.mark.parametrize("tile", ["whole", {"B": 1}])
def test_weights_are_read_once(tile):
    scme = stream_sim.evaluate(chain(("a", 32, 3), ("b", 8, 1)), chip(), on(("Conv", [0], {"tile": tile})), batch=5)
    assert scme.offchip_read_bits == 8 * (32 * 16 * 9 + 8 * 32 + 5 * 16 * 256)
    assert scme.offchip_write_bits == 8 * 5 * 8 * 256
    assert [layer.dims[B] for layer in scme.workload.layers] == [5, 5]
    assert scme.workload.tensors["x"].shape == (5, 16, 16, 16)


@pytest.mark.parametrize("batch", [1, 4, 16])
def test_a_batch_shares_one_load_of_the_weights(batch):
    scme = stream_sim.evaluate(chain(("a", 256, 1), channels=256, side=1), chip(), on(("a", [0])), batch=batch)
    cycles = 256 * 256 // 8 + batch * (256 // 8 + 256 * 256 // 64 + 256 // 8)  # weights; and load, compute, store
    assert (scme.batch, scme.latency, scme.latencies) == (batch, cycles, {"toy": cycles})
    assert scme.throughput == pytest.approx(1e9 / (256 * 256 // 64))  # in a stream the weights stay, at any batch
    assert scme.tokens_per_second is None


@pytest.mark.parametrize("batch", [1, 4, 16])
def test_throughput_rises_where_weights_bound_the_run(batch):
    """The memory holds one layer's weights, so the array waits for each. Inputs and outputs move while it works."""
    net = chain(("a", 256, 1), ("b", 256, 1), channels=256, side=1)
    scme = stream_sim.evaluate(net, chip(size="100 KiB"), on(("*", [0])), batch=batch)
    cycles = 2 * 256 * 256 // 8 + batch * 2 * 256 * 256 // 64
    assert scme.throughput == pytest.approx(batch * 1e9 / cycles)
    assert stream_sim.check(scme) == []


def test_the_host_is_called_once_for_all_the_operations():
    model = chain(("h", "Hardmax"))
    (call,) = stream_sim.evaluate(model, chip(host=HOST), batch=3).schedule.as_dict()["host_calls"]
    assert (call["end"] - call["start"], call["energy_pj"]) == (100 + 3 * 4096 // 2, 3 * 4096 * (1 + 2 * 8 * 10))


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("bert", SMALL | {"sequence": 6}),
        ("llama_prefill", LLAMA | {"sequence": 6}),
        ("llama_decode", LLAMA | {"past": 9}),
    ],
)
@pytest.mark.parametrize("own", [1, 2])
def test_it_equals_the_model_built_with_that_batch(name, sizes, own):
    ours = stream_sim.evaluate(name, chip(), dims=sizes | {"batch": own}, batch=3)
    built = stream_sim.evaluate(name, chip(), dims=sizes | {"batch": 3 * own})
    assert ours.workload.total_macs == built.workload.total_macs
    assert (ours.offchip_read_bits, ours.offchip_write_bits) == (built.offchip_read_bits, built.offchip_write_bits)
    assert check_schedule(ours.schedule.as_dict()) == []
    tokens = 3 * own * sizes.get("sequence", 1)
    assert ours.steady_state.channel_bits == built.steady_state.channel_bits
    assert ours.tokens_per_second == (None if name == "bert" else pytest.approx(tokens * 1e9 / ours.interval_cycles))


def test_a_decoder_is_known_by_its_cache_and_its_tokens():
    model, _ = build_transformer("llama_decode", LLAMA | {"batch": 2})
    workload = read_deployment(model)
    assert (workload.batch, workload.tokens) == (2, 1)
    assert any("It is a decoder" in note for note in workload.assumptions)
    # The same cache, fed with features and not tokens.
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("embedding", TensorProto.FLOAT, (2, 1, 32)))
    model.graph.node.remove(next(node for node in model.graph.node if node.op_type == "Gather"))
    assert read_deployment(model).tokens == 0


def test_exported_decoders_and_encoders(shared):
    dims = {"past_sequence": 7, "total_sequence": 8}
    assert read_deployment(shared / "models/llama_decode_dynamo.onnx", dims=dims).tokens == 1
    assert read_deployment(shared / "models/whisper_tiny_encoder_ts.onnx").tokens == 0


def test_channels_and_unfolded_activations_follow():
    model = chain(("a", 8, 3), ("r", "Relu"), ("b", 8, 1))
    assert channel_axes(read_deployment(model, batch=4)) == dict.fromkeys(("x", "a_w", "r_out", "b_w", "b_out"), 1)
    scme = stream_sim.evaluate(model, chip(core={"folds": []}), on(("*", [0], {"tile": {"B": 1}})), batch=4)
    assert [(layer.name, layer.dims[B]) for layer in scme.workload.layers] == [("a", 4), ("r", 4), ("b", 4)]
    assert check_schedule(scme.schedule.as_dict()) == []


def test_a_stored_result_keeps_its_batch():
    scme = pickle.loads(pickle.dumps(stream_sim.evaluate(chain(("a", 8, 1)), chip(), batch=4)))
    again = stream_sim.evaluate(scme.workload, scme.accelerator, scme.mapping)
    assert (again.batch, again.latency) == (4, scme.latency)


@pytest.mark.parametrize("batch", [0, -1, 2.5, True, "2", None])
def test_a_batch_is_a_whole_number(batch):
    with pytest.raises(InputError, match="batch"):
        stream_sim.evaluate(chain(("a", 8, 1)), chip(), batch=batch)
