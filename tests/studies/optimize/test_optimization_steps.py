"""What each optimisation buys, on toys whose figures follow from arithmetic."""

import json
import random
import re

import onnx
import pytest
from toys import chain, chip

import stream_sim
from stream_sim.cli import main
from stream_sim.studies.optimize import ablation as ladder
from stream_sim.studies.optimize import report
from stream_sim.studies.optimize.steps import STEPS
from stream_sim.utils import load_scme

NAMES = ["operator folding", "transposed convolution split", "prefetch", "allocation", "splitting", "layer fusion"]
WHOLE = {"layers": [{"match": "*", "tile": "whole"}]}
CONV_RELU = chain(("a", 16, 1), ("r", "Relu"))
MAP_CYCLES, WEIGHT_CYCLES, CONV_CYCLES = 16 * 256 // 8, 16 * 16 // 8, 2 * 2 * 256  # at 8 B a cycle, on 8 x 8 PEs
ALONE = 2 * MAP_CYCLES + WEIGHT_CYCLES + CONV_CYCLES


def optimize(workload, hardware, mapping=None, **options):
    return stream_sim.optimize(workload, hardware, mapping, **{"evaluations": 25} | options)


def cycles(result):
    return {trial.name: trial.cycles for trial in result.trials}


def ms(text):
    assert re.fullmatch(r"\d+\.\d{2,} ms", text)
    return float(text.split()[0])


def check_chain(content):
    kept = content["overall"]["baseline"]
    for entry in content["optimizations"]:
        assert list(entry) == ["name", "status", "pre_run", "post_run", "speedup"]
        if entry["speedup"] == "na":
            assert (entry["status"], entry["pre_run"], entry["post_run"]) == ("ineffective", "na", "na")
            continue
        before, after = ms(entry["pre_run"]), ms(entry["post_run"])
        assert (entry["pre_run"], entry["speedup"]) == (kept, f"{before / after:.2f}")
        assert entry["status"] == ("effective" if after < before else "ineffective")
        kept = entry["post_run"] if after < before else kept
    assert content["overall"]["optimized"] == kept
    assert content["overall"]["speedup"] == f"{ms(content['overall']['baseline']) / ms(kept):.2f}"


def test_folding_saves_the_activations_own_cycles():
    result = optimize(CONV_RELU, chip(), WHOLE)
    assert cycles(result)["operator folding"] == (ALONE + 16 * 256 // 8, ALONE)  # 8 channels a cycle
    assert [cycles(result)[name] for name in NAMES[3:]] == [None] * 3
    check_chain(result)


def test_prefetch_hides_the_second_layers_weights():
    result = optimize(chain(("a", 16, 1), ("b", 16, 1)), chip(), WHOLE)
    serial = 2 * (MAP_CYCLES + WEIGHT_CYCLES + CONV_CYCLES)
    assert cycles(result)["operator folding"] is None
    assert cycles(result)["prefetch"] == (serial, serial - WEIGHT_CYCLES)
    assert cycles(result)["layer fusion"] == (serial - WEIGHT_CYCLES,) * 2  # whole tiles cannot interleave
    assert result.mapping.stacks == "none"


def test_allocation_runs_two_networks_side_by_side_and_splitting_shares_one():
    fast = chip(2, offchip={"bandwidth": "1000000 bit/cycle", "energy": "1 pJ/bit"})
    conv, steps = chain(("a", 16, 3)), 9 * CONV_CYCLES
    two, one = cycles(optimize([conv, conv], fast)), cycles(optimize(conv, fast))
    assert two["allocation"] == pytest.approx((2 * steps, steps), abs=10)
    assert one["allocation"] == pytest.approx((steps, steps), abs=10)
    assert one["splitting"] == pytest.approx((steps, steps / 2), abs=10)


def test_fusion_keeps_a_large_map_on_chip():
    wide = chain(("a", 64, 1), ("b", 8, 1), channels=8, side=32)
    result = optimize(wide, chip(size="8 KiB", offchip={"bandwidth": "8 bit/cycle", "energy": "1 pJ/bit"}))
    before, after = cycles(result)["layer fusion"]
    spilled, least = 2 * (64 - 8) * 1024, 2 * 8 * 1024 + 2 * 8 * 64  # in bytes, and so in cycles
    assert before >= least + spilled
    assert least <= after < least + spilled / 2
    check_chain(result)


def test_the_baseline_takes_the_fastest_core_for_a_kind_and_pins_hold():
    hardware = chip(cores=0)
    hardware["core_types"]["small"] = hardware["core_types"]["matrix"] | {"array": {"rows": 8, "cols": 4}}
    hardware["cores"] = ["small", "matrix"]
    conv = chain(("a", 16, 1))
    assert optimize(conv, hardware, WHOLE).baseline_cycles == ALONE
    pinned = optimize(conv, hardware, {"prefetch": 0, "layers": [{"match": "a", "cores": [0], "tile": "whole"}]})
    assert pinned.baseline_cycles == pinned.scme.latency == ALONE + CONV_CYCLES
    assert set(cycles(pinned).values()) == {None}


def test_pinned_stacks_splits_and_widths_survive_unfolding():
    model = chain(("a", 16, 1), ("r", "Relu"), ("b", 16, 1), ("s", "Relu"))
    mapping = {"stacks": [["a", "b"]], "layers": [{"match": "a", "split": {"K": 2}, "weight_bits": 4}]}
    result = optimize(model, chip(2), mapping, evaluations=8)
    assert (result.mapping.stacks, result.scme.allocation["a"]) == ((("a", "b"),), [0, 1])
    assert result.scme.workload.tensors["a_w"].bits == 4
    assert stream_sim.evaluate(model, chip(2), result.mapping).latency == result.scme.latency


def test_what_only_a_free_host_could_run_stays_folded():
    result = optimize(CONV_RELU, chip(core={"runs": ["conv"]}), WHOLE)
    assert (result.baseline_cycles, cycles(result)["operator folding"]) == (ALONE, None)
    assert "stay folded" in result["diagnosis"]["message"]


def test_a_longer_search_is_not_sold_as_a_step(monkeypatch):
    idle = STEPS[NAMES.index("prefetch")]._replace(name="nothing", switch_on=lambda setting: setting)
    monkeypatch.setattr(ladder, "STEPS", [idle])
    search = ladder.search_from
    monkeypatch.setattr(ladder, "search_from", lambda s, n, *a, **k: search(s, n if s else 0, *a, **k))
    model, hardware = chain(("a", 64, 3), side=32), chip(size="8 KiB")
    result = optimize(model, hardware, evaluations=60)
    assert result.baseline_cycles < stream_sim.evaluate(model, hardware, {"prefetch": 0}).latency
    assert result["optimizations"][0]["status"] == "ineffective"


def test_a_mapping_without_folding_is_reproduced_on_its_own_workload(monkeypatch, tmp_path):
    monkeypatch.setattr(ladder, "STEPS", STEPS[1:])
    result = optimize(CONV_RELU, chip(), WHOLE | {"prefetch": 0}, out=tmp_path)
    assert report.OTHER_GRAPH in result.assumptions
    workload, mapping = load_scme(tmp_path / "optimized.pickle").workload, tmp_path / "optimized_mapping.yaml"
    assert stream_sim.evaluate(workload, chip(), mapping).latency == ALONE + 16 * 256 // 8
    with pytest.raises(stream_sim.InputError, match="is folded into"):
        stream_sim.evaluate(CONV_RELU, chip(), mapping)


def test_times_keep_the_digits_that_their_speedups_need():
    assert report.times_of([(13_280_000, 9_350_000)], 1e9) == {13_280_000: "13.28 ms", 9_350_000: "9.35 ms"}
    rng = random.Random(0)
    for _ in range(300):
        before, after = (rng.randrange(1, 10 ** rng.randrange(1, 9)) for _ in range(2))
        shown = report.times_of([(before, after)], 7e8)
        assert ms(shown[after]) == pytest.approx(after / 7e5, rel=0.005)
        assert f"{ms(shown[before]) / ms(shown[after]):.2f}" == f"{before / after:.2f}"


def test_shapes_are_diagnosed():
    def diagnosis(workload, **options):
        found = optimize(workload, chip(), evaluations=1, **options)["diagnosis"]
        return found["shape_variation"], found["test_data_source"]

    fixed, open_batch = chain(("a", 8, 1)), chain(("a", 8, 1))
    open_batch.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    assert diagnosis(fixed) == ("static", "deduced")
    assert diagnosis(open_batch) == ("dynamic", "deduced")
    assert diagnosis(open_batch, dims={"batch": 2}) == ("dynamic", "user provided")
    assert diagnosis([fixed, chain(("a", 8, 1), side=8)]) == ("multiple_static_shapes", "deduced")


@pytest.mark.parametrize(
    ("hardware", "options", "words"),
    [
        (chip(), {"evaluations": 0}, "evaluations"),
        (chip(), {"fusion": "all"}, 'takes no "fusion"'),
        (chip(core={"runs": ["pool"]}), {}, "nothing to optimise"),
        (chip(core={"runs": ["pool"]}), {"strict": True}, "strict"),
    ],
)
def test_bad_input_is_refused(hardware, options, words):
    with pytest.raises(stream_sim.InputError, match=words):
        optimize(CONV_RELU, hardware, **options)


def test_the_command_writes_the_report_and_a_mapping_that_run_reproduces(tmp_path, capsys):
    def command(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([*map(str, arguments), str(model), "--hardware", str(hardware), "--batch=2", "--weight-bits=4"])
        assert not ending.value.code

    model, hardware = tmp_path / "m.onnx", tmp_path / "chip.yaml"
    onnx.save(chain(("</script>[b]", 16, 3), ("r", "Relu"), ("=1+1", 16, 3)), model)
    hardware.write_text(json.dumps(chip(2, name="[red]\x1b[2J")), encoding="utf-8")
    command("optimize", "--out", tmp_path / "o", "--evaluations", 20)
    printed = capsys.readouterr().out
    assert r"m on [red]\x1b[2J" in printed
    assert all(word in printed for word in ("Assumptions:", *NAMES))
    content = json.loads((tmp_path / "o/optimization_report.json").read_text("utf-8"))
    assert set(content) == {
        *("software_context", "hardware_context", "user_config", "diagnosis", "optimizations", "overall"),
        *("model_info", "compatibility_list", "model_sdk"),
    }
    assert set(content["diagnosis"]) == {"model", "test_data_source", "shape_variation", "message", "test_data_info"}
    assert set(content["hardware_context"]) == {"device_type", "microarchitecture"}
    assert all(set(entry) == {"software", "version"} for entry in content["software_context"])
    assert content["model_info"] == {"input_format": "onnx"}
    assert [entry["name"] for entry in content["optimizations"]] == NAMES
    check_chain(content)

    command("run", "--mapping", tmp_path / "o/optimized_mapping.yaml", "--out", tmp_path / "r", "--no-plots")
    (again,) = json.loads((tmp_path / "r/summary.json").read_text("utf-8"))["solutions"]
    assert again["latency_cycles"] == load_scme(tmp_path / "o/optimized.pickle").latency
    assert again["latency_cycles"] / 1e6 == pytest.approx(ms(content["overall"]["optimized"]), rel=0.005)
