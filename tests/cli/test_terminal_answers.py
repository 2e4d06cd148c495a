"""The terminal leads with the answer, which is about the figure that was asked for."""

import json
import re
from pathlib import Path

import onnx
import pytest
from toys import chain, chip, on

import stream_sim
from stream_sim.cli.front import print_front

RUN = "run toy.onnx --hardware chip.yaml --evaluations 1 --no-plots --out run"


@pytest.mark.parametrize(
    ("line", "start"),
    [
        (RUN, "toy on toy_chip"),
        ("analyze toy.onnx --hardware chip.yaml --evaluations 1", "toy on toy_chip"),
        ("optimize toy.onnx --hardware chip.yaml --evaluations 2 --jobs 1", "toy on toy_chip"),
        ("quantize toy.onnx --hardware chip.yaml --mode 0 --evaluations 1 --no-plots", "toy on toy_chip"),
        ("loops toy.onnx --hardware chip.yaml --layer a", "a on core"),
    ],
)
def test_the_answer_comes_before_the_assumptions_and_an_idle_host_is_left_out(command, line, start):
    status, out, _ = command(line)
    assert status == 0 and out.startswith(start)
    assert "Float tensors take 8 bits" in out
    assert "No host is given" not in out


def test_what_is_left_out_is_counted_and_is_shown_once_it_is_used(command):
    words = ("No host is given", "Exp, division", "at any bit width")
    out, log = command(RUN)[1], Path("run/report.log").read_text("utf-8")
    notes = json.loads(Path("run/summary.json").read_text("utf-8"))["assumptions"]
    hidden = [note for note in notes if note not in out]
    assert re.search(rf"  {len(hidden)} more, .* in run.report.log\n", out)
    assert all(note in log for note in hidden)
    assert all(word in " ".join(hidden) for word in words)

    onnx.save(chain(("a", 16, 3), ("b", "Sigmoid"), ("c", "Softmax")), "toy.onnx")
    Path("chip.yaml").write_text(json.dumps(chip(core={"runs": ["conv"]})), encoding="utf-8")
    out = command(f"{RUN} --weight-bits 4")[1]
    assert all(word in out for word in words)


def test_a_stored_result_leaves_out_what_its_run_did(command):
    def shown(line):
        return re.findall("  - .*", command(line)[1].partition("Assumptions:")[2])

    first = shown(RUN)
    assert shown("analyze run/report.json") == shown("analyze run") == first
    assert set(shown("visualize run")) < set(first)


def test_the_front_shows_every_objective(capsys):
    def twice(plan):
        return 2 * plan.latency

    scme = stream_sim.evaluate(chain(("a", 8, 1)), chip(), objectives=["edp", twice])
    print_front([scme])
    header, _, row = capsys.readouterr().out.splitlines()
    assert header.split("  ")[-1].strip() == "twice" and "EDP" in header
    assert row.split()[-2:] == [f"{scme.latency * scme.energy:,.6g}", f"{2 * scme.latency:,}"]


@pytest.mark.parametrize(
    ("objective", "words"),
    [
        # 4,096 B come in, with 128 B of weights, and 2,048 B go out: 501,760 pJ. 32,768 MACs take 16,384 pJ.
        ("energy", ["It takes 518 nJ", "off-chip memory, 97% of the energy", "Activations are 98%"]),
        ("offchip", ["It reads 4.12 KiB from off-chip memory, and writes 2 KiB", "Activations are 98%"]),
        ("memory", ["of memory on chip", "core0.sram", "mostly activations"]),
        ("power", ["Its mean power is", "off-chip memory, 97%"]),
        ("throughput", ["In a stream it sustains", "Then the off-chip port is busiest", "off the off-chip port would"]),
    ],
)
def test_advice_is_about_the_objective(objective, words):
    scme = stream_sim.evaluate(chain(("a", 8, 1)), chip(), on(("*", [0])), objectives=objective)
    sentences = stream_sim.analyze(scme)["solutions"][0]["verdict"]["sentences"]
    assert words[0] in sentences[0]
    assert all(word in " ".join(sentences) for word in words), sentences
    assert "More bandwidth" not in " ".join(sentences)


def test_each_end_of_a_front_gets_its_own_advice():
    model = chain(("a", 16, 3), ("b", 8, 1))
    front = stream_sim.explore(model, chip(2), objectives="latency,memory", evaluations=25, jobs=1)
    verdicts = {x["index"]: x["verdict"]["sentences"][0] for x in stream_sim.analyze(front)["solutions"]}
    assert verdicts[0].startswith("This run is bound by")
    assert "of memory on chip" in verdicts[len(front) - 1]


def test_a_sweep_shows_the_figure_that_it_is_ranked_by(command):
    onnx.save(chain(("a", 8, 1)), "toy.onnx")
    sweep = {
        "workloads": ["toy.onnx"],
        "hardware": chip(),
        "vary": {"activation_bits": [16, 8]},
        "search": {"evaluations": 1, "objectives": ["offchip"], "batch": 2},
    }
    Path("sweep.yaml").write_text(json.dumps(sweep), encoding="utf-8")
    out = command("sweep sweep.yaml --jobs 1 --out swept")[1]
    result = json.loads(Path("swept/sweep.json").read_text("utf-8"))
    bits = [256 * 24 * width + 128 * 8 / 2 for width in (8, 16)]  # the batch shares its weights
    assert [entry["offchip_bits"] for entry in result["ranking"]] == pytest.approx(bits)
    assert result["effects"][0]["values"][1]["offchip"] == pytest.approx(bits[0] / bits[1], rel=1e-5)
    assert any("No host is given" in note for note in result["assumptions"]) and "No host is given" not in out
    assert out.startswith("sweep: 2 points") and out.index("6.06 KiB") < out.index("12.1 KiB") < out.index(
        "Assumptions"
    )
