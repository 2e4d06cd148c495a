"""ONNX Runtime's profiles. Those of a GPU are laid out as its GPUProfilerBase::MergeEvents does."""

import json

import pytest
from toys import chain, chip, on

import stream_sim


@pytest.fixture
def measure(tmp_path):
    scme = stream_sim.evaluate(chain(("a", 16, 3), ("b", 8, 1), ("c", 8, 1)), chip(), on(("*", [0])))

    def measure(events):
        (tmp_path / "profile.json").write_text(json.dumps(events), encoding="utf-8")
        return stream_sim.analyze(scme, measured=tmp_path / "profile.json")["measured"]

    return measure


def call(name, us, provider="CUDA", op="Conv", start=0):
    args = {"op_name": op, "provider": f"{provider}ExecutionProvider", "node_index": str(ord(name[0]))}
    return {"cat": "Node", "name": f"{name}_kernel_time", "ts": start, "dur": us, "args": args}


def kernel(us, **args):
    return {"cat": "Kernel", "name": "sgemm", "dur": us, "args": {"stream": "7"} | args}


def times(measured):
    return {row["names"][0]: row["measured_us"] for row in measured["layers"]}


@pytest.mark.parametrize("names_parents", [True, False])
def test_a_node_on_a_gpu_takes_the_sum_of_its_kernels(measure, names_parents):
    def launched(name, *kernels_us):
        parent = {"parent_name": f"{name}_kernel_time"} if names_parents else {}
        return [call(name, 5), *(kernel(us, op_name="Conv", **parent) for us in kernels_us)]

    events = []
    for slowness in (50, 1, 2):  # of three runs, the last is the median
        copy = kernel(1000)  # of the inputs, which no node launches
        events += [call("c", 7 * slowness, "CPU"), *launched("a", 100 * slowness, 20), *launched("b", 30), copy]
    measured = measure(events)
    assert times(measured) == {"a": 220, "b": 30, "c": 14}
    assert "3,000 us of Kernel events belong to no node" in " ".join(measured["notes"])


def test_the_times_of_launches_never_pass_for_those_of_the_work(measure):
    assert measure([call("a", 5), kernel(90, op_name="Conv"), call("b", 5)])["unmeasured"] == [1, 2]
    with pytest.raises(stream_sim.InputError, match=r'profile.json: "a" ran on a GPU.*--enable_cuda_profiling'):
        measure([call("a", 5), call("b", 5)])


def test_a_node_of_a_subgraph_is_not_taken_for_its_namesake(measure):
    events = [call("a", 8, "CPU", start=1), call("a", 50, "CPU", start=11), call("b", 60, "CPU", "Loop", start=10)]
    assert times(measure(events)) == {"a": 8, "b": 60}
