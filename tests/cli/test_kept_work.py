"""What a search or an analysis found survives a Ctrl-C, a lack of memory, and the next command."""

import json
import signal
import tracemalloc
from pathlib import Path

import pytest
from toys import chain, chip, on

import stream_sim
from stream_sim.engine.schedule import timeline
from stream_sim.evaluation import evaluate
from stream_sim.pipeline.progress import ProgressBar
from stream_sim.report import analysis, outputs
from stream_sim.search import nsga2
from stream_sim.studies.optimize import what_if
from stream_sim.utils import load_scme

ON = "toy.onnx --hardware chip.yaml --evaluations 100 --jobs 1 --out out"
RUN = f"run {ON} --no-plots"


@pytest.fixture(autouse=True)
def default_handler():
    """A background job inherits "ignore"."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, earlier) is signal.default_int_handler


def before(patch, owner, name, action, calls=(0,)):
    """Does `action` before these calls of a function."""
    function, count = getattr(owner, name), iter(range(10**9))

    def wrapped(*arguments, **keywords):
        if next(count) in calls:
            action()
        return function(*arguments, **keywords)

    patch.setattr(owner, name, wrapped)


def ctrl_c(times=1):
    return lambda: [signal.raise_signal(signal.SIGINT) for _ in range(times)]


def no_memory():
    raise MemoryError


def figures(front):
    return [(scme.latency, scme.energy) for scme in front]


def expected():
    return figures(stream_sim.explore("toy.onnx", "chip.yaml", evaluations=100))


def report():
    return json.loads(Path("out/report.json").read_bytes())


@pytest.mark.parametrize("times", [1, 2])
@pytest.mark.parametrize("place", [(nsga2, "thinned"), (evaluate, "record"), (outputs, "save_scme")])
def test_ctrl_c_after_the_search_loses_nothing(place, times, command, monkeypatch):
    whole = expected()
    before(monkeypatch, *place, ctrl_c(times))
    assert command(RUN)[0] == 0
    assert figures(load_scme("out")) == whole and stream_sim.check("out") == []


def test_a_third_ctrl_c_gives_up(command, monkeypatch):
    before(monkeypatch, nsga2, "thinned", ctrl_c(3))
    assert command(RUN)[0] != 0
    assert not Path("out").exists()


@pytest.mark.parametrize(("line", "file"), [("quantize --mode 0", "quantization.json"), ("analyze", "report.json")])
def test_other_commands_keep_their_search_too(line, file, command, monkeypatch):
    before(monkeypatch, evaluate, "record", ctrl_c())
    assert command(f"{line} {ON}")[0] == 0
    assert Path("out", file).exists() and report()["front"][0]["latency_cycles"] == expected()[0][0]


def test_ctrl_c_between_the_searches_of_optimize_is_not_swallowed(command, monkeypatch):
    before(monkeypatch, evaluate, "record", ctrl_c())
    with pytest.raises(KeyboardInterrupt):
        stream_sim.optimize("toy.onnx", "chip.yaml", evaluations=2)


@pytest.mark.parametrize(("fault", "status"), [(no_memory, 2), (ctrl_c(), 130)])
@pytest.mark.parametrize("place", [(timeline.Schedule, "write_json"), (analysis, "analyze")])
def test_the_front_is_saved_and_printed_before_the_large_files(place, fault, status, command, monkeypatch):
    whole = expected()
    assert command(f"{RUN} --weight-bits 4")[0] == 0
    before(monkeypatch, *place, fault)
    code, out, error = command(RUN)
    assert code == status and "The front is saved in" in error and f"{whole[0][0]:,}" in out
    assert figures(load_scme("out")) == whole
    assert not list(Path("out").glob("report.*"))  # it was of the earlier result
    assert command(f"{RUN} --resume out --evaluations 1")[0] == 0
    assert figures(load_scme("out")) == whole and stream_sim.check("out") == []


def test_a_lack_of_memory_ends_the_search_with_its_front(command, monkeypatch):
    before(monkeypatch, ProgressBar, "show_front", no_memory)  # after the first population, of 64
    front = stream_sim.explore("toy.onnx", "chip.yaml", evaluations=100)
    assert (front[0].search.ending, front[0].search.evaluations) == ("memory limit", 64)


def test_a_plan_that_cannot_be_recorded_does_not_cost_the_others(command, monkeypatch):
    whole = expected()
    assert len(whole) > 1
    before(monkeypatch, evaluate, "record", no_memory, calls=(0, len(whole)))
    status, out, _ = command(RUN)
    assert status == 0 and "1 plan(s) of the front are left out" in out
    assert figures(load_scme("out")) == whole[1:]


def test_two_runs_never_mix_their_files(command, monkeypatch):
    before(monkeypatch, analysis, "analyze", lambda: command(f"{RUN} --batch 2"))
    status, _, error = command(RUN)
    assert status == 2 and "another command has replaced this result" in error
    assert report()["batch"] == load_scme("out")[0].batch == 2


def test_a_schedule_is_written_in_less_memory_than_its_text(tmp_path, monkeypatch):
    model = chain(("a", 16, 3), ("b", 16, 3), side=64)
    schedule = stream_sim.evaluate(model, chip(), on(("*", [0], {"tile": {"OY": 1, "OX": 2}}))).schedule
    text = json.dumps(schedule.as_dict(), separators=(",", ":"))
    monkeypatch.setattr(timeline, "_CHUNK", 37)
    tracemalloc.start()
    schedule.write_json(tmp_path / "schedule.json")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (tmp_path / "schedule.json").read_text("utf-8") == text
    assert peak < len(text)


@pytest.mark.parametrize("flags", ["--objectives latency", "--max-memory 100000", "--fusion none --preload"])
def test_a_result_is_resumed_in_place_only_if_it_cannot_get_worse(flags, command):
    assert command(RUN)[0] == 0
    saved = Path("out/hall_of_fame.pickle").read_bytes()
    status, _, error = command(f"{RUN} --resume out {flags}")
    assert status == 2 and "would overwrite the result that it resumes" in error
    assert Path("out/hall_of_fame.pickle").read_bytes() == saved
    assert command(f"{RUN} --resume out {flags} --out other")[0] == 0


def test_a_second_analyze_keeps_the_what_if_and_the_measured_times(command):
    Path("times.csv").write_text("layer,time_us\na,5\n", encoding="utf-8")
    command(RUN)
    assert command("analyze out --what-if --evaluations 1")[0] == 0
    first = report()
    assert first["what_if"] and command("analyze out --measured times.csv")[0] == 0
    assert command("analyze out --target-fps 30")[0] == 0
    assert report()["what_if"] == first["what_if"] and report()["measured"]["measured_us"] == 5
    sentences = report()["solutions"][0]["verdict"]["sentences"]
    assert sentences == first["solutions"][0]["verdict"]["sentences"] and "In simulation" in " ".join(sentences)


def test_a_what_if_is_not_kept_for_another_chip_with_the_same_figures(tmp_path):
    model = chain(("a", 8, 1))
    small, large = (stream_sim.evaluate(model, chip(size=size)) for size in ("1 MiB", "2 MiB"))
    assert figures([small]) == figures([large])
    gains = stream_sim.analyze(small, out=tmp_path, what_if=True, evaluations=1)["what_if"]
    assert stream_sim.analyze(small, out=tmp_path)["what_if"] == gains
    assert stream_sim.analyze(large, out=tmp_path)["what_if"] is None


def test_times_that_match_no_layer_are_refused_before_the_what_if(command, monkeypatch):
    Path("times.csv").write_text("layer,time_us\nnone,5\n", encoding="utf-8")
    monkeypatch.setattr(what_if, "what_if", lambda *_, **__: pytest.fail("the what-if began"))
    assert "no name here" in command(f"analyze {ON} --what-if --measured times.csv")[2]
