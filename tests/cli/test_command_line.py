import json
import signal
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
import typer
from toys import chain, chip

from stream_sim.cli import app, main
from stream_sim.utils import load_scme

RUN = ["run", "toy.onnx", "--hardware", "chip.yaml", "--evaluations", "100"]
OUT = Path("outputs/toy-chip")


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return ended.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    onnx.save(chain(("[bold]a", 16, 3), ("b", 8, 1)), "toy.onnx")
    Path("chip.yaml").write_text(json.dumps(chip(2), indent=1), encoding="utf-8")
    return call


def test_run_writes_a_checked_result_that_its_mapping_reproduces(cli):
    status, out, _ = cli(*RUN, "--weight-bits", "4")
    assert status == 0
    names = {"hall_of_fame.pickle", "summary.json", "mapping.yaml", "schedule.json"}
    names |= {"report.html", "report.json", "report.log"}
    pictures = {"timeline.html", "timeline.png", "memory.png", "timeline.pftrace"}
    assert {path.name for path in OUT.iterdir()} == names | pictures
    assert all(str(path) in out for path in OUT.iterdir())
    summary = json.loads((OUT / "summary.json").read_text("utf-8"))
    assert summary["evaluations"] == 100
    hidden = [assumption for assumption in summary["assumptions"] if assumption not in out]
    assert f"  {len(hidden)} more, " in out
    assert [s["latency_cycles"] for s in summary["solutions"]] == [
        s.latency for s in load_scme(OUT / "hall_of_fame.pickle")
    ]
    assert f"{summary['solutions'][0]['latency_cycles']:,}" in out
    assert cli("check", OUT)[0] == 0
    bound, best = summary["lower_bound"], summary["solutions"][0]
    assert f"{bound['latency_cycles']:,} cycles, set by {bound['resource']}" in out
    assert best.pop("latency_gap") == best["latency_cycles"] / bound["latency_cycles"]
    assert best.pop("energy_gap") == best["energy_pj"] / bound["energy_pj"]

    assert "--weight-bits=4" in (OUT / "mapping.yaml").read_text("utf-8")
    Path("pinned.yaml").write_bytes((OUT / "mapping.yaml").read_bytes())
    assert cli(*RUN, "--weight-bits", "4", "--mapping", "pinned.yaml", "--no-plots")[0] == 0
    again = json.loads((OUT / "summary.json").read_text("utf-8"))
    assert again["lower_bound_unmapped"] == bound
    assert min(again["solutions"][0].pop(gap) for gap in ("latency_gap", "energy_gap")) >= 1  # over the mapping's bound
    assert (again["evaluations"], again["solutions"]) == (1, summary["solutions"][:1])
    assert {path.name for path in OUT.iterdir()} == names


def test_check_fails_a_tampered_schedule(cli):
    cli(*RUN, "--no-plots")
    schedule = json.loads((OUT / "schedule.json").read_text("utf-8"))
    schedule["latency_cycles"] -= 1
    (OUT / "schedule.json").write_text(json.dumps(schedule), encoding="utf-8")
    status, out, _ = cli("check", OUT)
    assert (status, out.split(":")[0]) == (1, "latency")
    assert cli("check", "nowhere")[0] == 2


def test_inspect_lists_the_layers(cli):
    macs = 16 * 16 * (16 * 16 * 9 + 8 * 16)
    assert json.loads(cli("inspect", "toy.onnx", "--json")[1])["total_macs"] == macs
    out = cli("inspect", "toy.onnx", "--input-shape", "x=2,16,16,16")[1]
    assert "[bold]a" in out
    assert f"2 layers, {2 * macs:,} MACs" in out


def edit(old, new):
    return lambda: Path("chip.yaml").write_text(
        Path("chip.yaml").read_text("utf-8").replace(old, new), encoding="utf-8"
    )


@pytest.mark.parametrize(
    ("spoil", "flags", "words"),
    [
        (Path("toy.onnx").unlink, [], ["toy.onnx", "no such file"]),
        (Path("chip.yaml").unlink, [], ["chip.yaml", "no such file", "quad_core"]),
        (None, ["--mapping", "gone.yaml"], ["gone.yaml"]),
        (lambda: Path("toy.onnx").write_bytes(Path("toy.onnx").read_bytes()[:999]), [], ["toy.onnx"]),
        (edit('"op_energy"', '"op_enrgy"'), [], ["chip.yaml:", "op_enrgy", "op_energy"]),
        (edit('"1 MiB"', "1024"), [], ["chip.yaml:", "memories[0].size", "no unit"]),
        (edit('"1 MiB"', '"4 B"'), [], ["core0.sram", '"[bold]a"', "48 bits"]),
        (
            lambda: Path("m.yaml").write_text("layers:\n  - {match: b, cores: [2]}", encoding="utf-8"),
            ["--mapping", "m.yaml"],
            ["m.yaml:2", "no core 2"],
        ),
        (None, ["--dim", "batch"], ["--dim", "batch=4"]),
        (None, ["--objectives", "speed"], ["speed", "latency"]),
        (None, ["--out", "toy.onnx/x"], ["toy.onnx", "not a folder"]),
    ],
)
def test_bad_input_gets_one_message_and_leaves_an_earlier_result(cli, spoil, flags, words):
    cli(*RUN, "--no-plots")
    before = {path: path.read_bytes() for path in OUT.iterdir()}
    if spoil:
        spoil()
    status, out, error = cli(*RUN, *flags)
    assert (status, out, error.count("\n")) == (2, "", 1)
    assert all(word in error for word in words), error
    assert {path: path.read_bytes() for path in OUT.iterdir()} == before


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.slow
def test_ctrl_c_keeps_the_front_found_so_far(cli):
    command = [sys.executable, "-m", "stream_sim.cli", "run", "resnet18", "--hardware", "quad_core", "--no-plots"]
    with subprocess.Popen(
        [*command, "--evaluations", "1000000", "--out", "stopped"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    ) as process:
        assert any("plans" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        assert "stopped at the interrupt" in process.communicate(timeout=120)[0]
    assert process.returncode == 0
    assert cli("check", "stopped")[0] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "chip.yaml", "--hardware", "toy.onnx"], "toy.onnx: this is a workload, in the place of the hardware"),
        (["run", "toy.onnx", "--hardware", "chip"], 'Did you mean "chip.yaml"?'),
        ([*RUN, "--max-latency", "0.5"], 'a bare number is whole cycles. Give a unit, as in "0.5 ms"'),
        (["compare", "nowhere", "toy.onnx"], "nowhere: no such file or folder"),
    ],
)
def test_a_newcomers_slip_is_named(cli, arguments, message):
    status, _, error = cli(*arguments)
    assert status == 2 and message in error


def test_a_rate_says_so_if_one_inference_is_several_samples(cli):
    for samples in (1, 4):
        Path("net.yaml").write_text(f"layers: [{{op: relu, input: [{samples}, 8]}}]", encoding="utf-8")
        out = cli("run", "net.yaml", "--hardware", "chip.yaml", "--evaluations", 1, "--no-plots", "--out", "out")[1]
        asked = cli("analyze", "out", "--target-fps", 10)[1]
        assert ("which is 4x8" in out, "One frame is all of" in asked) == (samples > 1, samples > 1)


def test_commands_that_read_a_workload_share_their_flags():
    shared = {"--batch", "--activation-bits", "--weight-bits", "--dim", "--input-shape", "--ifmap", "--ifmap3d"}
    commands = typer.main.get_command(app).commands
    for name in ("run", "analyze", "visualize", "inspect", "loops", "optimize", "quantize"):
        assert shared <= {parameter.opts[0] for parameter in commands[name].params}, name


def test_loops_and_inspect_take_a_batch_and_widths(cli):
    assert "B=3" in cli("loops", "toy.onnx", "--hardware", "chip.yaml", "--layer", "b", "--batch", 3)[1]
    assert "8 bit" not in cli("inspect", "toy.onnx", "--activation-bits", 16, "--weight-bits", 4)[1]
