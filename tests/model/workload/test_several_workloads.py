"""Networks that share a chip, by arithmetic."""

import json
import pickle
import shlex

import onnx
import pytest
from toys import chain, chip, on
from typer.testing import CliRunner

import stream_sim
from stream_sim import InputError
from stream_sim.checker import check_schedule
from stream_sim.cli import app
from stream_sim.formats.deployment import read_deployment

LIST = {"name": "my net/1", "input": [1, 8, 4, 4], "layers": [{"op": "conv", "channels": 8, "kernel": 1}]}
ZIGZAG = [
    {
        "id": 0,
        "operator_type": "Gemm",
        "equation": "O[b][k]+=W[k][c]*I[b][c]",
        "loop_dims": ["B", "K", "C"],
        "loop_sizes": [2, 8, 16],
        "operand_precision": {"W": 8, "I": 8, "O": 16, "O_final": 8},
        "operand_source": {"I": 0, "W": 0},
    }
]
# At 8 B and 64 MACs a cycle, a 1 x 1 convolution of 16 x 16 x 16 to K channels takes these cycles.
LOAD = {k: (4096 + 16 * k) // 8 for k in (64, 128)}
COMPUTE = {k: 4096 * k // 64 for k in LOAD}
STORE = {k: 256 * k // 8 for k in LOAD}


def two_networks():
    return [chain(("a", 64, 1)), chain(("a", 128, 1))]


def test_each_network_has_its_own_latency():
    scme = stream_sim.evaluate(two_networks(), chip(2), on(("toy/*", [0]), ("toy_2/*", [1])))
    first, second = scme.latencies["toy"], scme.latencies["toy_2"]
    # They share only the port: one waits while the other loads, and their stores do not meet.
    alone = {k: LOAD[k] + COMPUTE[k] + STORE[k] for k in LOAD}
    assert (first - alone[64], second - alone[128]) in [(0, LOAD[64]), (LOAD[128], 0)]
    assert second == scme.latency
    assert check_schedule(scme.schedule.as_dict()) == []
    assert pickle.loads(pickle.dumps(scme)).latencies == scme.latencies


def test_on_one_core_the_earlier_network_goes_first():
    scme = stream_sim.evaluate(two_networks(), chip(), on(("*", [0])))
    assert scme.latencies == {
        "toy": LOAD[64] + COMPUTE[64] + STORE[64],
        "toy_2": LOAD[64] + COMPUTE[64] + COMPUTE[128] + STORE[128],
    }


def test_a_batch_goes_through_each_and_folds_keep_their_network():
    model = chain(("a", 8, 1), ("r", "Relu"))
    scme = stream_sim.evaluate([model, model], chip(core={"folds": []}), batch=3)
    assert list(scme.allocation) == ["toy/a", "toy/r", "toy_2/a", "toy_2/r"]
    assert scme.offchip_read_bits == 2 * 8 * (8 * 16 + 3 * 4096)
    assert max(scme.latencies.values()) == scme.latency
    assert check_schedule(scme.schedule.as_dict()) == []


def test_a_list_of_layers_is_told_from_a_list_of_workloads():
    assert read_deployment(ZIGZAG, batch=2).total_macs == 2 * 2 * 8 * 16
    assert read_deployment(ZIGZAG).networks == read_deployment([LIST]).networks == ()
    assert read_deployment((LIST, ZIGZAG, LIST)).networks == ("my_net_1", "workload", "my_net_1_2")
    with pytest.raises(InputError, match=r"workload\[1\]: this is a layer"):
        read_deployment([LIST, *ZIGZAG])


def test_sizes_apply_where_they_match():
    sources = [chain(("a", 8, 1)), LIST, ZIGZAG, "llama_decode"]
    shapes = {"x": (1, 16, 2, 2), "input": (1, 8, 3, 3)}
    tensors = read_deployment(sources, dims={"layers": 1, "past": 5}, input_shapes=shapes).tensors
    assert (tensors["toy/x"].shape, tensors["my_net_1/input"].shape) == tuple(shapes.values())
    assert tensors["llama_decode/block0.keys.past"].shape == (1, 8, 5, 64)
    with pytest.raises(InputError, match=r'none of the workloads has an open dimension "pst"\. Did you mean "past"'):
        read_deployment(sources, dims={"pst": 5})
    with pytest.raises(InputError, match='none of the workloads has an input "image"'):
        read_deployment(sources[:3], input_shapes={"image": (1, 2)})


def test_run_reports_each_and_its_header_repeats_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, model in zip(("one", "two"), two_networks(), strict=True):
        onnx.save(model, f"{name}.onnx")
    (tmp_path / "hw.yaml").write_text(json.dumps(chip(2)), encoding="utf-8")

    def run(arguments, folder):
        result = CliRunner().invoke(app, [*arguments, "--no-plots"], catch_exceptions=False)
        return result.stdout, json.loads((tmp_path / folder / "summary.json").read_text("utf-8"))

    text, summary = run(
        shlex.split("run one.onnx two.onnx --hardware hw.yaml --batch 2 --evaluations 30"), "outputs/one+two-hw"
    )
    best = summary["solutions"][0]
    assert (summary["batch"], best["tokens_per_second"]) == (2, None)
    assert best["inferences_per_second"] == pytest.approx(2e9 / best["steady_state"]["interval_cycles"])
    assert f"{best['inferences_per_second']:,.6g} inferences a second" in text
    assert all(f"latency of {name}: {best['latencies_cycles'][name]:,} cycles" in text for name in ("one", "two"))
    mapping = tmp_path / "outputs/one+two-hw/mapping.yaml"
    command = next(line for line in mapping.read_text("utf-8").splitlines() if "stream-sim run" in line)
    _, again = run([*shlex.split(command.partition("stream-sim")[2]), "--mapping", str(mapping), "--out", "b"], "b")
    assert again["solutions"] == [best]
