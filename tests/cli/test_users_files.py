"""No command replaces or removes an input, or a file that is not from an earlier result."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import stream_sim
from stream_sim import InputError
from stream_sim.search.nsga2 import Search
from stream_sim.studies.sweep.driver import Driver
from stream_sim.support.result_files import is_converted_chip, is_ours
from stream_sim.utils import load_scme
from stream_sim.visualization.graph import visualize_graph
from stream_sim.visualization.memory_usage import plot_memory_usage

STORED = Path(__file__).parents[1] / "promises/format_1"
ON = "toy.onnx --hardware chip.yaml --evaluations 1"
COMMANDS = {
    "run": f"run {ON} --out out",
    "analyze": f"analyze {ON} --out out",
    "optimize": f"optimize {ON} --out out",
    "quantize": f"quantize {ON} --mode 3 --min-snr 5 --save-tensors --out out",
    "sweep": "sweep stored/sweep.yaml --jobs 1 --out out",
    "compare": "compare stored/run stored/search --out out",
    "dataflow": "dataflow --dnnfile toy.onnx --outfile out/d.json --plot out/d.png",
    "dataflow pdf": "dataflow --dnnfile toy.onnx --plot out/d.pdf",
    "dataflow svg": "dataflow --dnnfile toy.onnx --plot out/d.svg",
    "convert": "convert chip.yaml --out out/ours.yaml",
    "schemas": "schemas --out out",
    "visualize": "visualize toy.onnx --out out",
}


def content(folder="out"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def write_own(path):
    """What a user might keep under this name."""
    if path.suffix in (".png", ".pdf", ".svg"):
        Figure().savefig(path)
    else:
        texts = {".json": '{"format": 1, "workload": "mine", "hardware": "mine"}', ".html": "<!DOCTYPE html><p>Mine"}
        path.write_text(texts.get(path.suffix, "# mine\nstacks: none\n"), encoding="utf-8")


def forbid_work(patch):
    for owner in (Search, Driver):
        patch.setattr(owner, "run", lambda *_: pytest.fail("the work began"))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_replaces_its_own_files_and_no_others(name, command, monkeypatch):
    shutil.copytree(STORED, "stored")
    for _ in range(2):
        assert command(COMMANDS[name])[0] == 0
    written = {path: data for path, data in content().items() if path.parent.name == "out" and data}
    assert written
    forbid_work(monkeypatch)
    for path, ours in written.items():
        write_own(path)
        before = content()
        status, _, error = command(COMMANDS[name])
        assert status == 2 and error.startswith(f"{path}: the result would overwrite this file"), path
        assert content() == before
        path.write_bytes(ours)


@pytest.mark.parametrize(
    ("first", "second", "name"),
    [
        ("run", f"run {ON} --mapping", "mapping.yaml"),
        ("run", f"run {ON} --baseline", "mapping.yaml"),
        ("run", f"quantize {ON} --mode 0 --mapping", "mapping.yaml"),
        ("optimize", f"optimize {ON} --mapping", "optimized_mapping.yaml"),
        ("quantize", f"quantize {ON} --min-snr 5 --mapping", "widths.yaml"),
        ("quantize", f"quantize {ON} --save-tensors --data", "tensors.npz"),
    ],
)
def test_an_earlier_results_file_is_kept_when_it_is_an_input(first, second, name, command, monkeypatch):
    assert command(COMMANDS[first])[0] == 0
    before = content()
    forbid_work(monkeypatch)
    status, _, error = command(f"{second} out/../out/{name} --out out")
    assert status == 2 and f"{name}, which is an input" in error
    assert content() == before


def test_convert_does_not_replace_the_file_that_it_reads(command):
    command(COMMANDS["convert"])
    assert "which is an input" in command("convert out/ours.yaml --out out/ours.yaml")[2]


@pytest.mark.parametrize(("name", "file"), [("run", "mapping.yaml"), ("convert", "ours.yaml")])
def test_a_file_of_ours_that_was_edited_is_the_users(name, file, command):
    command(COMMANDS[name])
    path = Path("out", file)
    path.write_bytes(path.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))  # as Git may do: no edit
    assert command(COMMANDS[name])[0] == 0
    path.write_bytes(edited := path.read_bytes().replace(b"0", b"1", 1))
    assert command(COMMANDS[name])[0] == 2
    assert path.read_bytes() == edited


def test_a_run_without_pictures_leaves_the_users(command):
    assert command(f"run {ON} --out out --no-plots")[0] == 0
    write_own(Path("out/timeline.png"))
    plot_memory_usage(load_scme("out")[0], fig_path="out/memory.png")
    pictures = {path: data for path, data in content().items() if path.suffix == ".png"}
    assert command(f"run {ON} --out out --no-plots")[0] == 0
    assert len(pictures) == 2 and pictures.items() <= content().items()


def test_the_functions_refuse_as_the_commands_do(command, monkeypatch):
    jobs = {
        "report.log": lambda: stream_sim.analyze("toy.onnx", "chip.yaml", out="."),
        "optimized.pickle": lambda: stream_sim.optimize("toy.onnx", "chip.yaml", out="."),
        "summary.json": lambda: stream_sim.quantize("toy.onnx", "chip.yaml", mode=0, out="."),
        "results.csv": lambda: stream_sim.sweep(STORED / "sweep.yaml", "."),
        "compare.html": lambda: stream_sim.compare(STORED / "run", STORED / "run", out="."),
        "d.json": lambda: stream_sim.dataflow("toy.onnx", outfile="d.json"),
        "index.html": lambda: visualize_graph("toy.onnx").save("index.html"),
    }
    forbid_work(monkeypatch)
    for name, job in jobs.items():
        write_own(Path(name))
        before = content(".")
        with pytest.raises(InputError, match=f"{name}: the result would overwrite"):
            job()
        assert content(".") == before


def test_results_of_the_first_release_are_ours(command, tmp_path):
    shutil.copytree(STORED / "search", "out")
    assert command(f"run {ON} --out out --no-plots")[0] == 0
    assert json.loads(Path("out/summary.json").read_bytes())["workload"] == "toy"
    headings = {
        "widths.yaml": "# Widths that keep 12.5 dB. Give this file as --mapping to quantize, or to:\n",
        "optimized_mapping.yaml": "# 1540 cycles, 395264 pJ.\n",
    }
    for name, heading in (headings | {"c.yaml": "# Assumed when this was converted:\n"}).items():
        Path(name).write_text(f"{heading}layers: []\n", encoding="utf-8")
    assert all(is_ours(Path(name)) for name in headings) and is_converted_chip(Path("c.yaml"))


WRITER = """
import os, sys
from pathlib import Path
from stream_sim.support.files import atomic_files
from stream_sim.support.result_files import sealed

text, steps, replace = sys.argv[1], iter(range(int(sys.argv[2]))), Path.replace
def step():
    if next(steps, None) is None:
        print("waiting", flush=True)
        sys.stdin.read()
        os._exit(9)
Path.replace = lambda *paths: (step(), replace(*paths), step())
with atomic_files(Path("out")) as scratch:
    for name in ("widths.yaml", "mapping.yaml"):
        (scratch / name).write_text(sealed(text + "\\n"))
"""


# Two files step aside, the new ones are declared whole, and two step in: five renames, of two steps each.
@pytest.mark.parametrize("step", range(10))
def test_what_a_killed_writer_left_is_cleared_and_one_result_is_whole(step, command):
    subprocess.run([sys.executable, "-c", WRITER, "old", "99"], check=True)
    Path("out/.writing-a-paper").mkdir()
    Path("out/.writing-a-paper/draft").touch()
    words = [sys.executable, "-c", WRITER, "new", str(step)]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as writer:
        assert writer.stdout.readline() == "waiting\n"
        command("convert chip.yaml --out out/ours.yaml")
        assert len(list(Path("out").glob(".writing-*"))) == 2  # it is still alive
    command("convert chip.yaml --out out/ours.yaml")
    assert [path.name for path in Path("out").glob(".*")] == [".writing-a-paper"]
    texts = [Path("out", name).read_text("utf-8").split()[0] for name in ("widths.yaml", "mapping.yaml")]
    assert texts == ["old" if step < 5 else "new"] * 2
