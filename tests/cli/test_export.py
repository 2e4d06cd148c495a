"""Any solution of a front can be taken away."""

import json
import shlex
import shutil
from pathlib import Path

import onnx
import pytest
from toys import chain, chip

import stream_sim
from stream_sim.utils import load_scme, save_mapping

OLD = Path(__file__).parents[1] / "promises" / "format_1"
SEARCH = "--objectives latency,memory --evaluations 6 --jobs 1 --no-plots --out run"
RUN = f"run toy.onnx --hardware chip.yaml {SEARCH}"
FILES = {"mapping.yaml", "schedule.json", "report.json", "report.log", "report.html"}
SCENARIO = """
networks:
  - {name: near, workload: toy.onnx, rate: 1000 Hz}
  - {name: far, workload: toy.onnx, rate: 2000 Hz, batch: 2}
"""


@pytest.fixture
def command(command):
    onnx.save(chain(("a", 8, 3), ("b", 8, 1), channels=8, side=4), "toy.onnx")
    return command


def read(*path):
    return json.loads(Path(*path).read_text("utf-8"))


def names_in(folder):
    return {path.name for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    "inputs",
    [
        "toy.onnx --hardware chip.yaml",
        "toy.onnx --hardware chip.yaml --batch 3 --weight-bits 4 --input-shape x=1,8,2,4",
        "toy.onnx --hardware sparse_chip.yaml --mapping sparse.yaml",
        "scenario.yaml --hardware chip.yaml",
    ],
    ids=["plain", "batch", "sparsity", "scenario"],
)
def test_each_exported_mapping_gives_its_figures_again_and_each_schedule_passes(command, inputs):
    Path("scenario.yaml").write_text(SCENARIO, encoding="utf-8")
    Path("sparse.yaml").write_text('layers: [{match: "*", sparsity: "2:4", activation_density: 0.5}]', encoding="utf-8")
    Path("sparse_chip.yaml").write_text(json.dumps(chip(2, "16 KiB", {"sparsity": ["2:4"]})), encoding="utf-8")
    assert command(f"run {inputs} {SEARCH}")[0] == 0
    front = read("run/summary.json")["solutions"]
    assert len(front) > 1
    for index, figures in enumerate(front):
        assert command(f"export run --solution {index} --out one --no-plots")[0] == 0
        assert names_in("one") == FILES
        assert command("check one")[0] == command(f"check run --solution {index}")[0] == 0
        first = read("one/report.json")["solutions"][0]
        assert (first["index"], first["figures"]["energy_pj"]) == (index, figures["energy_pj"])

        again = shlex.split(Path("one/mapping.yaml").read_text("utf-8").splitlines()[1])[2:]
        assert command(f"{' '.join(again)} --mapping one/mapping.yaml --no-plots --out again")[0] == 0
        (found,) = read("again/summary.json")["solutions"]
        for key in figures.keys() - {"latency_gap", "energy_gap", "steady_state", "networks"}:  # those have bounds
            assert found[key] == figures[key], key
        assert read("again/schedule.json") == read("one/schedule.json")


def test_an_export_replaces_an_earlier_one_with_its_pictures_but_no_run_and_no_edited_file(command):
    command(RUN)
    assert command("export run --solution 1 --out one")[0] == 0
    assert names_in("one") == FILES | {"timeline.html", "timeline.png", "memory.png", "timeline.pftrace"}
    assert command("export run --out one --no-plots")[0] == 0
    assert names_in("one") == FILES
    assert Path("one/mapping.yaml").read_bytes() == Path("run/mapping.yaml").read_bytes()

    Path("one/mapping.yaml").write_text("stacks: none", encoding="utf-8")
    for line, words in (
        ("export run --solution 1 --out one", "changed"),
        ("export run --solution 1 --out run", "holds a run"),
        ("export run/report.json --out other", "no front"),
        ("check one --solution 1", "one schedule"),
        ("analyze toy.onnx --hardware chip.yaml --solution 1", "saved result"),
        ("compare run run --solution 0 --solution 1 --solution 0", "3 are given"),
    ):
        status, _, error = command(line)
        assert status == 2 and words in error, line


def test_every_command_takes_a_solution_and_refuses_one_that_is_not_there(command):
    command(RUN)
    front = load_scme("run")
    for line in (
        "export run --out no",
        "check run",
        "analyze run --out no",
        "visualize run --out no",
        "compare run run",
    ):
        for index in (-1, len(front)):
            status, out, error = command(f"{line} --solution {index}")
            assert (status, out) == (2, "")
            assert f"no solution {index}. Give a number from 0 to {len(front) - 1}." in error
    assert not Path("no").exists()

    last = len(front) - 1
    assert command(f"compare run run/report.json --solution 0 --solution {last} --out both")[0] == 0
    sides = [read("both/compare.json")[side] for side in "ab"]
    assert [(x["solution"], x["latency_cycles"]) for x in sides] == [(n, front[n].latency) for n in (0, last)]

    Path("times.csv").write_text("layer,time_us\na,1\n", encoding="utf-8")
    assert command("analyze run --measured times.csv")[0] == 0
    out = command(f"analyze run --solution {last} --target-fps 1")[1]
    assert f"Solution {last} meets the target: it sustains {front[last].throughput:,.6g}" in out
    report = read("run/report.json")  # the measured times are kept, beside this solution's
    cycles = report["solutions"][0]["layers"][0]["overlapped_cycles"]
    assert report["measured"]["estimated_us"] == pytest.approx(cycles / 1e3)


def test_a_result_of_format_1_is_exported_with_its_own_figures(command):
    shutil.copytree(OLD / "search", "old")
    front = read("old/summary.json")["solutions"]
    last = len(front) - 1
    assert command(f"export old --solution {last} --out one --no-plots")[0] == 0
    assert read("one/schedule.json")["latency_cycles"] == front[last]["latency_cycles"]
    assert "may give others" in Path("one/mapping.yaml").read_text("utf-8")
    assert command("check one")[0] == command(f"check old --solution {last}")[0] == 0
    assert command(f"analyze old/report.json --solution {last} --out told")[0] == 0


def test_python_exports_checks_and_saves_a_mapping(tmp_path):
    model, path = chain(("a", 16, 3), ("b", 8, 1)), tmp_path / "mine.yaml"
    front = stream_sim.explore(model, chip(2), objectives="latency,memory", evaluations=25, jobs=1)
    last = len(front) - 1
    assert stream_sim.export(front, tmp_path / "one", solution=last, plots=False)["solutions"][0]["index"] == last
    assert stream_sim.check(front, solution=last) == []
    for given in (front[last], front[last].mapping):
        save_mapping(given, path)
        again = stream_sim.evaluate(model, chip(2), path)
        assert (again.latency, again.peak_memory_bits) == (front[last].latency, front[last].peak_memory_bits)
    for solution in (True, "1", 1.0):
        with pytest.raises(stream_sim.InputError, match="no solution"):
            stream_sim.export(front, tmp_path / "no", solution=solution)
    with pytest.raises(stream_sim.InputError, match="one SCME"):
        save_mapping(front, path)
    path.write_text("stacks: none", encoding="utf-8")
    with pytest.raises(stream_sim.InputError, match="overwrite"):
        save_mapping(front[0], path)
