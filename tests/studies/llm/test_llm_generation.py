import json

import pytest
from decoder_configs import CONFIGS
from toys import chip

import stream_sim
from stream_sim.cli import main
from stream_sim.formats.decoders.graph import decoder_model
from stream_sim.formats.decoders.reader import read_decoder
from stream_sim.formats.workload import read_workload

LLAMA = CONFIGS["llama"]
NPU = chip(size="16 KiB")
QUICK = {"evaluations": 20, "jobs": 1}


def whole_pass(config, rows, past):
    """Every block and the logits, as one workload."""
    read = read_decoder(config).config
    return read_workload(decoder_model(read, read.blocks, "whole", 1, rows, past))


@pytest.mark.parametrize("name", ["llama", "gemma3_text", "qwen3_moe"])
@pytest.mark.sampled(3)
def test_interpolated_totals_are_those_of_simulating_every_step(name):
    """The window of 16 fills on the way."""
    config = CONFIGS[name] | {"hidden_size": 96, "intermediate_size": 256}
    result = stream_sim.llm(config, NPU, prompt=12, generate=8, evaluations=150, jobs=1)
    steps = [stream_sim.explore(whole_pass(config, 1, n), NPU, objectives="latency", **QUICK)[0] for n in range(12, 20)]
    assert len(result.decode.samples) < 8
    assert result.tokens_per_second == pytest.approx(8e9 / sum(step.latency for step in steps), rel=0.01)
    assert result.energy_per_token_pj == pytest.approx(sum(step.energy for step in steps) / 8, rel=0.01)
    assert result.decode.total_macs == sum(step.workload.total_macs for step in steps)
    assert result.first_tokens_per_second > result.tokens_per_second > result.last_tokens_per_second


@pytest.mark.parametrize(("size", "miss_cycles"), [("64 KiB", 1), ("125 KiB", 1), ("1 MiB", 0)])
def test_a_cache_gains_only_if_it_holds_the_whole_model(size, miss_cycles):
    """A step reads 131 KiB. The first cache could hold three blocks, and the second all seven without the logits."""
    cache = {"size": size, "miss_bandwidth": "1 B/cycle", "write_miss_bandwidth": "1 B/cycle"}
    result = stream_sim.llm(LLAMA, NPU | {"offchip": NPU["offchip"] | {"cache": cache}}, prompt=1, generate=1, **QUICK)
    most = 1e9 / (result.parameters - 210 * 48 + 7 * 2 * 16) / (1 / 8 + miss_cycles)  # the port's time for a byte
    assert 0.95 * most < result.tokens_per_second < most


def test_a_prompt_in_chunks_does_each_chunks_work_and_one_row_of_logits():
    result = stream_sim.llm(LLAMA, NPU, prompt=70, generate=1, prefill_chunk=16, batch=2, **QUICK)
    chunks = [(16, 0), (16, 16), (16, 32), (16, 48), (6, 64)]
    weights, scores = 2 * 48 * 48 + 2 * 48 * 16 + 3 * 48 * 80, sum(rows * (past + rows) for rows, past in chunks)
    assert result.prefill.passes == 5
    for words in ("This is one pass", "It is a decoder", "Outputs that extend"):  # true of one pass alone
        assert words in " ".join(result.results["decode"][0].assumptions) and words not in " ".join(result.assumptions)
    assert result.prefill.total_macs == 2 * (7 * (70 * weights + 2 * 48 * scores) + 211 * 48)
    assert result.time_to_first_token_s >= result.prefill.bound_seconds > result.prefill.executed_macs / 64e9 * 0.8
    assert sum(result.prefill.seconds_by_kind.values()) == pytest.approx(result.time_to_first_token_s)
    assert all(stream_sim.check(front[0]) == [] for front in result.results.values())


def test_decoding_runs_at_the_rate_of_the_port():
    """All weights but the embedding's, and the cache, at 8 B a cycle."""
    result = stream_sim.llm(LLAMA, NPU, prompt=1, generate=1, **QUICK)
    least_bytes = result.parameters - 210 * 48 + 7 * 2 * 16
    assert 0.95 * 8e9 / least_bytes < result.tokens_per_second < 8e9 / least_bytes
    assert result.decode.bound_kind == "offchip"


def test_a_model_that_does_not_fit_says_by_how_much():
    """8,030,261,248 parameters and 2 GiB of cache, in 8 GiB."""
    with pytest.raises(stream_sim.InputError, match=r"llama_8b does not fit dram, by 1\.48 GiB"):
        stream_sim.llm("llama_8b", "phone_npu", prompt=32767, generate=1)


def test_learned_positions_limit_the_context():
    with pytest.raises(stream_sim.InputError, match="it has 90 positions, not 91"):
        stream_sim.llm(CONFIGS["gpt2"], NPU, prompt=90, generate=1)


def test_an_export_agrees_with_its_configuration(shared):
    config = {"model_type": "llama", "vocab_size": 32000, "hidden_size": 512, "intermediate_size": 1376}
    config |= {"num_hidden_layers": 4, "num_attention_heads": 8, "num_key_value_heads": 2}
    sources = config, shared / "models" / "llama_decode_dynamo.onnx"
    ours, export = (stream_sim.llm(x, "single_core", prompt=8, generate=4, prefill_chunk=1, **QUICK) for x in sources)
    assert export.tokens_per_second == pytest.approx(ours.tokens_per_second, rel=0.02)
    assert export.time_to_first_token_s == pytest.approx(ours.time_to_first_token_s, rel=0.02)
    assert export.dram.kv_cache_bits == ours.dram.kv_cache_bits == 8 * 4 * 2 * 2 * 64 * 12
    with pytest.raises(stream_sim.InputError, match="a KV cache"):
        stream_sim.llm(shared / "models" / "bert_base_ts.onnx", "single_core")


def test_the_command_writes_its_results_and_a_page(tmp_path, browser):
    (tmp_path / "<b>").mkdir()
    (tmp_path / "<b>" / "config.json").write_text(json.dumps(LLAMA), encoding="utf-8")
    words = ["--hardware=single_core", "--prompt=40", "--generate=30", "--prefill-chunk=8", "--evaluations=5"]
    for _ in range(2):  # the second replaces the first
        with pytest.raises(SystemExit) as ending:
            main(["llm", str(tmp_path / "<b>"), *words, "--no-plots", f"--out={tmp_path / 'out'}"])
        assert not ending.value.code
    written = json.loads((tmp_path / "out" / "llm.json").read_text("utf-8"))
    assert written["tokens_per_second"] == pytest.approx(30 / written["decode"]["seconds"])
    assert stream_sim.check(tmp_path / "out" / "prefill") == stream_sim.check(tmp_path / "out" / "decode") == []
    sample = json.loads((tmp_path / "out" / "decode" / "summary.json").read_text("utf-8"))
    assert sample["workload"] == f"<b> (1 of {LLAMA['num_hidden_layers']} blocks)"
    assert sample["solutions"][0]["tokens_per_second"] is None
    assert sample["solutions"][0]["interval_cycles"] == sample["solutions"][0]["latency_cycles"]
    with pytest.raises(stream_sim.InputError, match=r"holds one, such as .*decode"):
        stream_sim.check(tmp_path / "out")
    with pytest.raises(stream_sim.InputError, match="Give it to `stream-sim llm`"):
        stream_sim.evaluate(tmp_path / "<b>" / "config.json", "single_core")
    page, errors = browser.new_page(), []
    page.on("pageerror", errors.append)
    page.goto((tmp_path / "out" / "llm.html").as_uri())
    assert (errors, page.inner_text("h1")) == ([], "<b> on single_core")
    assert page.locator("circle").count() == 2 * (
        len(written["prefill"]["samples"]) + len(written["decode"]["samples"])
    )


def test_a_sweep_ranks_chips_by_their_rate(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(LLAMA), encoding="utf-8")
    sweep = {
        "workloads": [{"workload": str(tmp_path), "name": "small", "prompt": 8, "generate": 2}],
        "hardware": NPU,
        "vary": {"offchip.bandwidth": ["1 B/cycle", "2 B/cycle"], "weight_bits": [4, 8]},
        "search": {"objectives": "tokens_per_second", "evaluations": 5},
    }
    result = stream_sim.sweep(sweep, tmp_path, jobs=1)
    ranking, (bandwidth, _) = result["ranking"], result["effects"]
    assert [value["tokens_per_second"] for value in bandwidth["values"]] == pytest.approx([1, 2], rel=0.05)
    assert [ranking[0]["design"], ranking[-1]["design"]] == [2, 1]
    assert ranking[0]["tokens_per_second"] == pytest.approx(4 * ranking[-1]["tokens_per_second"], rel=0.1)
    assert "time_to_first_token_s" in (tmp_path / "results.csv").read_text("utf-8")
    assert stream_sim.sweep(sweep, tmp_path, jobs=1)["counts"]["run"] == 0
    with pytest.raises(stream_sim.InputError, match="ranks language models"):
        stream_sim.sweep(sweep | {"workloads": "resnet18"}, dry_run=True)
