"""What is built runs anywhere, and leaves its host as it was."""

import json
import os
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from toys import chip

import stream_sim

ROOT = Path(__file__).parents[2]
LAYERS = {"input": [4, 6, 6], "layers": [{"op": "conv", "name": "卷积 ü", "channels": 8, "kernel": 1}]}


def python(*arguments, cwd, **environment):
    variables = {name: value for name, value in (os.environ | environment).items() if value is not None}
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, env=variables, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the sdist, and unpacked."""
    folder = tmp_path_factory.mktemp("built")
    python("-m", "hatchling", "build", "-t", "sdist", "-d", folder, cwd=ROOT)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as sdist:
        sdist.extractall(folder / "source", filter="data")
    python("-m", "hatchling", "build", "-t", "wheel", "-d", folder, cwd=next((folder / "source").iterdir()))
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as built:
        built.extractall(folder / "site")
    return folder / "site"


def test_the_wheel_has_all_that_is_not_python(wheel):
    def files(folder):
        found = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        return {path.relative_to(folder) for path in found if path.suffix != ".py"}

    assert Path("py.typed") in files(ROOT / "stream_sim") <= files(wheel / "stream_sim")
    assert files(ROOT / "inputs") == files(wheel / "stream_sim/inputs")
    assert files(ROOT / "schemas") == files(wheel / "stream_sim/schemas")
    assert "MIT License" in next(wheel.glob("*.dist-info/licenses/LICENSE")).read_text("utf-8")


@pytest.mark.slow
def test_the_wheel_runs_in_an_empty_folder(wheel, tmp_path):
    (tmp_path / "net.yaml").write_text(json.dumps(LAYERS), encoding="utf-8")
    place = {"cwd": tmp_path, "PYTHONPATH": str(wheel), "NUMBA_DISABLE_JIT": "1"}
    assert str(wheel) in python("-c", "import stream_sim; print(stream_sim.__file__)", **place)[0]
    assert python("-m", "stream_sim.cli", "--version", **place)[0].split() == ["stream-sim", stream_sim.__version__]
    assert "1,814,073,344 MACs" in python("-m", "stream_sim.cli", "inspect", "resnet18", **place)[0]
    python("-m", "stream_sim.cli", "run", "net.yaml", "--hardware", "single_core", "--evaluations", "1", **place)
    assert stream_sim.check(tmp_path / "outputs/net-single_core") == []


def test_a_shell_completes_flags(tmp_path):
    asked = {"_STREAM_SIM_COMPLETE": "complete_bash", "COMP_WORDS": "stream-sim run --hard", "COMP_CWORD": "2"}
    assert python("-m", "stream_sim.cli", cwd=tmp_path, **asked)[0].split() == ["--hardware"]


@pytest.mark.slow
def test_no_utf_8_locale_and_no_fork_are_needed(tmp_path):
    (tmp_path / "my net.yaml").write_text(json.dumps(LAYERS, ensure_ascii=False), encoding="utf-8")
    sweep = {"workloads": "my net.yaml", "hardware": chip(name="чип"), "search": {"evaluations": 2}}
    (tmp_path / "sweep.yaml").write_text(json.dumps(sweep, ensure_ascii=False), encoding="utf-8")
    script = """
import contextlib, os, warnings
for name in ("fork", "sched_getaffinity"):
    os.__dict__.pop(name, None)
warnings.filterwarnings("error", category=EncodingWarning, module="stream_sim")
from stream_sim.cli import main
for words in (
    ["run", "my net.yaml", "--hardware", "single_core", "--evaluations", "5", "--out", "a b"],
    ["run", "my net.yaml", "--hardware", "single_core", "--mapping", "a b/mapping.yaml", "--no-plots", "--out", "c"],
    ["sweep", "sweep.yaml"], ["compare", "a b", "c", "--out", "d"], ["visualize", "c"], ["check", "c"],
):
    try:
        main(words)
    except SystemExit as end:
        assert not end.code, words
"""
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": None}
    python("-X", "warn_default_encoding", "-c", script, cwd=tmp_path, **ascii_only)
    assert "卷积 ü" in (tmp_path / "a b/report.log").read_text("utf-8")
    assert json.loads((tmp_path / "outputs/sweep/sweep.json").read_bytes())["statuses"] == {"ok": 1}


@pytest.mark.slow
def test_an_import_and_a_run_print_nothing_and_set_nothing(tmp_path):
    script = f"""
import gc, importlib, logging, os, pkgutil, random, signal, sys, threading, warnings
import deap.creator, matplotlib.figure, networkx, numba, numpy, onnx, plotly.io, rich.console
import scipy.optimize, scipy.sparse, typer

def state():
    return (
        dict(os.environ), list(sys.path), sys.getrecursionlimit(), sys.getswitchinterval(), sys.excepthook, os.getcwd(),
        gc.isenabled(), gc.get_threshold(), list(logging.root.handlers), logging.root.level, threading.active_count(),
        signal.getsignal(signal.SIGINT), random.getstate(), numpy.random.get_state()[1].tolist(), numpy.geterr(),
        numpy.get_printoptions(), dict(dict.items(matplotlib.rcParams)), plotly.io.templates.default, dir(deap.creator),
    )

before, filters = state(), list(warnings.filters)
import stream_sim, stream_sim.stages, stream_sim.utils
assert warnings.filters == filters
for module in pkgutil.walk_packages(stream_sim.__path__, "stream_sim."):
    if not module.name.endswith("__main__") and "quantization." not in module.name:
        importlib.import_module(module.name)
front = stream_sim.explore({LAYERS!a}, "single_core", evaluations=20)
stream_sim.visualization.energy.plot_energy(front[0])
changed = [str(new)[-300:] for old, new in zip(before, state()) if old != new]
assert not changed, changed
"""
    assert python("-c", script, cwd=tmp_path) == ("", "")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="there, no variable moves the user's cache folder")
@pytest.mark.slow
def test_a_read_only_install_keeps_its_kernels_in_the_users_cache_or_nowhere(tmp_path):
    package, home = tmp_path / "package", tmp_path / "home"
    package.mkdir()
    (package / "__pycache__").touch()  # nobody can write under a file, root included
    source = "from stream_sim.support.jit import kernel\n@kernel\ndef twice(x):\n    return 2 * x\n"
    (package / "compiled.py").write_text(source, encoding="utf-8")

    def run(home):
        variables = dict.fromkeys(("XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "NUMBA_DISABLE_JIT")) | {"HOME": str(home)}
        return python("-c", "import compiled; print(compiled.twice(21), end='')", cwd=package, **variables)

    assert run(home) == ("42", "")
    assert len(list(home.rglob("*.nbc"))) == 1
    printed, warned = run(package / "__pycache__")
    assert printed == "42" and "NUMBA_CACHE_DIR" in warned
