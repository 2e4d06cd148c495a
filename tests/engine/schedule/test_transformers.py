"""The bundled transformers, by arithmetic."""

import pytest

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.formats.workload import read_workload

SEVEN_BILLION = {"layers": 32, "hidden": 4096, "heads": 32, "kv_heads": 32, "ffn": 11008}


def stored_tensors(schedule):
    return {schedule["blocks"][t["block"]]["tensor"] for t in schedule["transfers"] if t["targets"] == ["offchip"]}


def test_the_encoder_has_its_macs():
    block = 128 * (4 * 768 * 768 + 2 * 768 * 3072) + 2 * 128 * 128 * 768
    assert read_workload("bert").total_macs == 12 * block
    assert read_workload("bert", dims={"layers": 2, "batch": 3}).total_macs == 2 * 3 * block


@pytest.mark.parametrize(("name", "rows", "keys"), [("llama_prefill", 128, 128), ("llama_decode", 1, 1025)])
def test_the_decoder_has_its_macs_and_runs(name, rows, keys):
    scme = stream_sim.evaluate(name, "quad_core", dims={"layers": 2}, strict=True)
    block = rows * (2 * 2048 * 2048 + 2 * 2048 * 512 + 3 * 2048 * 8192) + 2 * rows * keys * 2048
    assert scme.workload.total_macs == 2 * block + 2048 * 32000
    assert check_schedule(scme.schedule.as_dict()) == []


@pytest.mark.parametrize(
    "sizes", [{"layers": 16, "hidden": 2048, "heads": 32, "kv_heads": 8, "ffn": 8192}, SEVEN_BILLION]
)
def test_a_decode_step_moves_its_weights_and_its_cache_once(sizes):
    layers, hidden, heads, kv_heads, ffn = sizes.values()
    kv_size = hidden // heads * kv_heads
    weight_bytes = layers * (2 * hidden * hidden + 2 * hidden * kv_size + 3 * hidden * ffn) + hidden * 32000
    scme = stream_sim.evaluate("llama_decode", "quad_core", dims=sizes)
    assert 1 <= scme.offchip_read_bits / 8 / (weight_bytes + layers * 2 * 1024 * kv_size) < 1.001
    assert scme.offchip_write_bits / 8 == layers * 2 * kv_size + 32000  # one more key and value, and the logits


@pytest.mark.slow
def test_fused_attention_keeps_its_scores_on_chip():
    fused = stream_sim.evaluate("bert", "quad_core", "fused_attention", dims={"sequence": 2048})
    scores = {name for name, tensor in fused.workload.tensors.items() if tensor.shape == (1, 12, 2048, 2048)}
    schedule = fused.schedule.as_dict()
    assert len(scores) == 2 * 12
    assert stored_tensors(schedule) & scores == set()
    assert check_schedule(schedule) == []
    unfused = stream_sim.evaluate("bert", "quad_core", dims={"sequence": 2048, "layers": 1})
    assert len(stored_tensors(unfused.schedule.as_dict()) & scores) == 2


@pytest.mark.parametrize(
    ("dims", "message"), [({"layer": 2}, 'Did you mean "layers"'), ({"hidden": 100}, "no multiple of heads=12")]
)
def test_a_wrong_size_is_named(dims, message):
    with pytest.raises(stream_sim.InputError, match=message):
        read_workload("bert", dims=dims)
