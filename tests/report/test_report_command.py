"""`analyze`, its files, and measured times."""

import json
import re
from pathlib import Path

import onnx
import onnxruntime
import pytest
from toys import chain, chip, on

import stream_sim
from stream_sim.cli import main
from stream_sim.utils import save_scme

FILES = ("report.html", "report.json", "report.log")
MODEL = chain(("a", 16, 3), ("relu", "Relu"), ("b", 16, 1))
# With no prefetching, a loads for 512 + 288 cycles and computes for 9216; b loads 32, computes 1024 and stores 512.
A_US, B_US = 10.016, 1.568


@pytest.fixture(scope="module")
def scme():
    return stream_sim.evaluate(MODEL, chip(), on(("*", [0]), prefetch=0))


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys, scme):
    def call(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return ended.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    onnx.save(MODEL, "toy.onnx")
    Path("chip.yaml").write_text(json.dumps(chip(), indent=1), encoding="utf-8")
    save_scme([scme], "run/hall_of_fame.pickle")
    stream_sim.analyze(scme, out="run")
    return call


def contents(folder):
    """But for where the page's commands find the front, which depends on the folder."""
    page, *others = (Path(folder, file).read_text(encoding="utf-8") for file in FILES)
    return [re.sub(r'"result":(null|"[^"]*"),"target_fps"', "", page, count=1), *others]


def test_a_run_s_report_is_rebuilt_from_its_folder_its_pickle_or_its_json(cli):
    status, out, _ = cli(
        "run", "toy.onnx", "--hardware", "chip.yaml", "--evaluations", "30", "--no-plots", "--out", "r"
    )
    sentences = json.loads(contents("r")[1])["solutions"][0]["verdict"]["sentences"]
    assert status == 0
    assert all(sentence in out and sentence in contents("r")[2] for sentence in sentences)
    for number, source in enumerate(("r", "r/hall_of_fame.pickle", "r/report.json")):
        assert cli("analyze", source, "--out", number)[0] == 0
        assert contents(str(number)) == contents("r")


def test_a_workload_gets_a_quick_search_with_its_flags(cli):
    assert cli("analyze", "toy.onnx", "--hardware", "chip.yaml", "--weight-bits", "4", "--evaluations", "20")[0] == 0
    report = json.loads(contents("outputs/toy-chip-report")[1])
    assert report["bit_widths"]["layers"] == [
        {"op": "Conv", "input_bits": 8, "weight_bits": 4, "output_bits": 8, "count": 2}
    ]
    assert [(node["name"], node["kind"], node["layers"]) for node in report["imported"]["nodes"]] == [
        ("a", "core", [0]),
        ("relu", "fused", [0]),
        ("b", "core", [1]),
    ]
    assert [(t["name"], t["shape"], t["type"]) for t in report["model"]["inputs"]] == [
        ("x", [1, 16, 16, 16], "float32")
    ]


def test_a_frame_rate_groups_and_a_threshold_are_answered(cli):
    status, out, _ = cli("analyze", "run", "--target-fps", "1e5", "--group", "A", "--idle-threshold", "600 ns")
    assert status == 0
    for text in (out, contents("run")[2]):
        assert "It needs 0.8192 GB/s off-chip" in text  # 4096 + 4096 B a frame, as the weights stay
        assert "misses the target" in text
        # 0.5 pJ for each MAC and each of the 4,096 ReLUs, and 10 pJ a bit of 6,400 B
        row = ["A", "1", "589,824", "9,216", "800", "10,016", "86.5%", "10,016", "86.5%", "808,960"]
        assert row in [line.split() for line in text.splitlines()]
    assert [gap["cycles"] for gap in json.loads(contents("run")[1])["solutions"][0]["gaps"]] == [800]


@pytest.mark.slow
def test_what_if_reaches_the_verdict(cli):
    status, out, _ = cli("analyze", "run", "--what-if", "--evaluations", "10", "--jobs", "1")
    best = json.loads(contents("run")[1])["what_if"][0]
    assert (status, best["resource"]) == (0, "matrix array")
    assert "In simulation, doubling matrix array" in out
    assert cli("analyze", "run/report.json", "--out", "again")[0] == 0
    assert contents("again") == contents("run")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run/report.json --what-if", "needs the schedules"),
        ("run/report.json --idle-threshold 1us", "needs the schedules"),
        ("run --idle-threshold 500", "no unit of time"),
        ("run --idle-threshold=-5us", "0 or more"),
        ("run --seed 0", "is for a search"),
        ("run --jobs 2", "is for a search"),
        ("run --dim batch=2", "is for a search"),
        ("run --hardware chip.yaml", "its own hardware"),
        ("run run", "one result"),
        ("toy.onnx", "give the hardware too"),
        (".", "no hall_of_fame.pickle"),
        ("gone.json", "cannot be read"),
        ("run --target-fps 0", "not a frame rate"),
        ("run --target-fps nan", "not a frame rate"),
        ("run --group zebra", 'no layer has "zebra"'),
        ("run --group a --group A", "earlier keywords"),
        ("run --measured gone.csv", "cannot be read"),
        ("run --out toy.onnx", "is a file"),
    ],
)
def test_an_option_that_cannot_apply_is_an_error_and_changes_nothing(cli, arguments, words):
    before = contents("run")
    status, out, error = cli("analyze", *arguments.split())
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert words in error
    assert contents("run") == before


def test_python_refuses_what_it_cannot_use(scme):
    with pytest.raises(stream_sim.InputError, match="Give out too"):
        stream_sim.analyze(scme, target_fps=30)
    with pytest.raises(stream_sim.InputError, match="different workloads or chips"):
        stream_sim.analyze([scme, stream_sim.evaluate(MODEL, chip(2))])


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:-50], "cut short"),
        (lambda text: "[]", "no report"),
        (lambda text: text.replace('"format":1', '"format":2'), "newer stream-sim"),
        (lambda text: text.replace('"timeline"', '"other"'), "lacks the key 'timeline'"),
        (lambda text: text.replace('"compute":10240', '"compute":10241'), "damaged"),
        (lambda text: text.replace('"layer":[0,1]', '"layer":[0,7]'), "damaged"),
        (lambda text: text.replace('"pes":64', '"pes":"64"'), "see 'chip.cores.0.pes'"),
        (lambda text: text.replace('"cause":"offchip"', '"cause":"other"'), "damaged"),
        (lambda text: text.replace('"clock_hz":1000000000.0', '"clock_hz":NaN'), "damaged"),
    ],
)
def test_a_damaged_or_newer_report_is_refused(cli, damage, words):
    Path("bad.json").write_text(damage(contents("run")[1]), encoding="utf-8")
    status, _, error = cli("analyze", "bad.json")
    assert status == 2
    assert error.startswith("bad.json: ")
    assert words in error


def test_names_stay_text(cli):
    names = ["</script><b>", "=1+1", "$x_$", "[red]", "a\x1b[2J\nb"]
    onnx.save(chain(*((name, 16, 1) for name in names)), "odd.onnx")
    groups = [f"--group={name}" for name in names]
    status, out, _ = cli("analyze", "odd.onnx", "--hardware", "chip.yaml", "--evaluations", "1", "--out", "o", *groups)
    page, stored, log = contents("o")
    assert status == 0
    assert [layer["name"] for layer in json.loads(stored)["layers"]] == names
    assert "</script><b>" not in page
    for text in (out, log):
        assert all(name in text for name in (*names[:4], r"a\x1b[2J\nb"))
        assert "\x1b" not in text


def measure(scme, tmp_path, text):
    (tmp_path / "times.csv").write_text(text, encoding="utf-8")
    return stream_sim.analyze(scme, measured=tmp_path / "times.csv")["measured"]


@pytest.mark.parametrize(
    "text",
    [
        "layer,time_us\na,12.5\nb,2\nother,7\n",
        "\ufeffBoard 3\r\n\r\nTime (ms);Layer name\r\n0,0125;a\r\n0,002;b\r\n0,007;other\r\n;\r\n",
        "node\tcycles\tfps\na\t12000\t1\nrelu\t500\t1\nb\t2000\t1\nother\t7000\t1\n",  # a folded node adds to its layer
        'name, latency [µs], MB/s\n"a", 12.5, 1\nb, 1, 1\nb, 2, 1\nb, 50, 1\nother, 7, 1',  # repeated runs
    ],
)
def test_measured_times_stand_beside_estimates(scme, tmp_path, text):
    found = measure(scme, tmp_path, text)
    assert [row["measured_us"] for row in found["layers"]] == pytest.approx([12.5, 2])
    assert [row["error"] for row in found["layers"]] == pytest.approx([A_US / 12.5 - 1, B_US / 2 - 1])
    assert found["error"] == pytest.approx((A_US + B_US) / 14.5 - 1)
    assert found["unmatched"] == [{"name": "other", "measured_us": pytest.approx(7)}]


def test_a_spreadsheets_totals_are_no_layers(scme, tmp_path):
    with_totals = measure(scme, tmp_path, "layer,us\na,5\nSubtotal,5\nb,2\nSubtotal,2\nTOTAL:,7\n")
    assert with_totals == measure(scme, tmp_path, "layer,us\na,5\nb,2\n")


def test_a_layer_that_was_not_measured_is_named_and_left_out(scme, tmp_path):
    found = measure(scme, tmp_path, "layer,us\nb,2\n")
    assert (found["unmeasured"], found["estimated_us"]) == ([0], pytest.approx(B_US))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("layer,time\na,1\n", "time with its unit"),
        ("layer,time_us\n", "csv:1: no row follows"),
        ("layer,start_us,end_us\na,1,2\n", "could each be the time"),
        ("layer,time_us\na,-1\n", 'csv:2: "-1" is not a time'),
        ("layer,time_us\na,nan\n", "not a time"),
        ("layer,time_us\na,1,5\n", "more cells"),
        ('layer,time_us\na,"1,234"\n', "thousands mark"),
        ("layer;time_us\na;1.234\n", "thousands mark"),
        ("layer,time_us\n\na,\n", "csv:3: this row lacks"),
        ("layer,time_us\nzebra,1\n", "no name here"),
    ],
)
def test_doubtful_measurements_are_refused(scme, tmp_path, text, words):
    with pytest.raises(stream_sim.InputError, match=words):
        measure(scme, tmp_path, text)


@pytest.mark.parametrize("level", ["ORT_DISABLE_ALL", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL"])
def test_a_profile_from_onnx_runtime_is_matched(scme, tmp_path, level):
    options, model = onnxruntime.SessionOptions(), onnx.ModelProto.FromString(MODEL.SerializeToString())
    options.enable_profiling, options.profile_file_prefix, model.ir_version = True, str(tmp_path / "profile"), 8
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    session.run(None, {"x": [[[[1.0] * 16] * 16] * 16]})
    profile = Path(session.end_profiling())
    found = stream_sim.analyze(scme, measured=profile)["measured"]
    total_us = sum(e["dur"] for e in json.loads(profile.read_text("utf-8")) if e["name"].endswith("_kernel_time"))
    assert [row["layer"] for row in found["layers"]] == [0, 1]
    assert all(other["name"].startswith("Reorder") for other in found["unmatched"])
    assert found["measured_us"] + sum(other["measured_us"] for other in found["unmatched"]) == total_us
