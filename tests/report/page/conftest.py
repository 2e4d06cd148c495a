from functools import cache
from typing import NamedTuple

import pytest

import stream_sim
from stream_sim.report.analysis import analyze
from stream_sim.report.page import render_page
from stream_sim.report.records import Report

SCENARIO = """
networks:
  - {name: near, workload: fsrcnn, rate: 30 Hz, input_shapes: {input: [1, 1, 32, 32]}}
  - {name: far, workload: fsrcnn, rate: 60 Hz, deadline: 8 ms, input_shapes: {input: [1, 1, 24, 24]}}
"""
DECODER = {"layers": 1, "past": 32, "hidden": 256, "heads": 4, "kv_heads": 2, "ffn": 512, "vocabulary": 1000}
RUNS = {
    "resnet18": ("resnet18", "quad_core", {}),
    "bert": (
        "bert",
        "phone_npu",
        {"dims": {"layers": 1, "sequence": 16}, "objectives": ["energy", "memory", "latency"]},
    ),
    "mesh": ("mobilenetv2", "mesh_4x4", {"evaluations": 4}),
    "decoder": ("llama_decode", "quad_core", {"dims": DECODER, "objectives": ["throughput", "power", "offchip"]}),
    "scenario": (None, "quad_core", {}),
}


class Run(NamedTuple):
    front: list
    report: Report


@pytest.fixture(scope="session")
def run_named(tmp_path_factory):
    """Gives a tiny search of `RUNS`, made once. Tests share it, so they must not change it."""
    scenario = tmp_path_factory.mktemp("runs") / "cameras.yaml"
    scenario.write_text(SCENARIO, encoding="utf-8")

    @cache
    def run_named(name):
        workload, hardware, options = RUNS[name]
        front = stream_sim.explore(workload or scenario, hardware, **{"evaluations": 20, "jobs": 1} | options)
        return Run(front, analyze(front))

    return run_named


@pytest.fixture(params=RUNS)
def run(request, run_named):
    """Each of the five in turn. `show(run.report)` opens its page."""
    return run_named(request.param)


@pytest.fixture(scope="module")
def page(browser):
    """One for a module, since opening it takes longer than most tests."""
    return browser.new_page(viewport={"width": 1366, "height": 900}, offline=True)


@pytest.fixture
def show(page, tmp_path):
    """Opens a report's page at a tab. Afterwards, it must have logged no error and asked for no other file."""
    path, errors, requests = tmp_path / "report.html", [], []
    listeners = {
        "console": lambda message: message.type == "error" and errors.append(message.text),
        "pageerror": lambda error: errors.append(error),
        "request": lambda request: requests.append(request.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)

    def show(report, tab="overview", kind="report", **options):
        path.write_text(render_page(report, kind, **options), encoding="utf-8")
        page.goto(f"{path.as_uri()}#{tab}")
        return page

    yield show
    page.evaluate("new Promise(requestAnimationFrame)")  # the timeline draws a frame late
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert errors == []
    assert set(requests) == {path.as_uri()}
