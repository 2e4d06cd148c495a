"""Whole networks: the bundled ones, and real exports whose MACs were counted with ONNX Runtime."""

import json
import math
import runpy
from collections import Counter
from pathlib import Path

import onnx
import pytest

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.formats.examples import bundled
from stream_sim.formats.workload import read_workload
from stream_sim.model.loops import REDUCTION_LOOPS, G, K


def host_ops(workload):
    return {layer.name for layer in workload.layers if layer.kind == "host"}


def check_form(workload):
    """What the tiler and the cost model rely on."""
    assert len({layer.name for layer in workload.layers}) == len(workload.layers)
    written = set()
    for layer in workload.layers:
        sources = [source for operand in layer.inputs for source in operand.sources]
        assert all(s.tensor.kind != "activation" or s.tensor.name in written for s in sources)
        written |= {operand.sources[0].tensor.name for operand in layer.outputs}
        for axis in (axis for operand in layer.inputs + layer.outputs for axis in operand.axes):
            assert (axis.divisor, axis.wraps) == (1, False)
            assert all(layer.dims[loop] > 1 for loop, _ in axis.terms)
            # Only a window may move along an axis of one element: there it runs into the padding.
            assert axis.size > 1 or not axis.terms or layer.kind in ("conv", "pool")
        if layer.kind != "host":
            axes = layer.outputs[0].axes
            assert all([c for _, c in a.terms] in ([], [1]) or a.terms == ((G, layer.dims[K]), (K, 1)) for a in axes)
            kept = [loop for loop, size in enumerate(layer.dims) if size > 1 and loop not in REDUCTION_LOOPS]
            assert sorted(loop for axis in axes for loop, _ in axis.terms) == kept
            assert math.prod(layer.dims[loop] for loop in kept) == math.prod(layer.output.shape)


def exports(shared):
    """Each real export, and what was counted in it."""
    paths = sorted((shared / "models").glob("*.onnx"))
    assert len(paths) == 25
    for path in paths:
        expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
        yield read_workload(path, dims=expected["dims"]), expected


def check_runs(workload):
    assert check_schedule(stream_sim.evaluate(workload, "quad_core").schedule.as_dict()) == [], workload.name


def test_real_exports_have_exact_macs(shared):
    for workload, expected in exports(shared):
        check_form(workload)
        assert not host_ops(workload), workload.name
        assert workload.total_macs == expected["total_macs"], workload.name
        macs, layers = Counter(), {layer.name: layer for layer in workload.layers}
        for layer in workload.layers:
            macs.update(dict.fromkeys(layer.origin, layer.macs))
        for name, node in expected["nodes"].items():
            assert node.get("constant") or macs[name] == node["macs"], (workload.name, name)
            if node["op"] in ("Conv", "Gemm", "MatMul") and not node.get("constant"):
                assert list(layers[name].output.shape) == node["output_shape"], (workload.name, name)


def test_real_exports_run_and_keep_the_rules(shared):
    for workload, _ in exports(shared):
        check_runs(workload)


def test_either_exporter_gives_the_same_layers(shared):
    def layers(name):
        path = shared / "models" / f"{name}.onnx"
        workload = read_workload(path, dims=json.loads(path.with_suffix(".json").read_text("utf-8"))["dims"])
        return Counter((x.op, x.dims, x.ops_per_point, x.whole_loops, len(x.inputs)) for x in workload.layers)

    assert layers("bert_base_ts") == layers("bert_base_dynamo")


def test_often_miscounted_operators(shared):
    for name, expected in json.loads((shared / "operators" / "expected.json").read_text("utf-8")).items():
        workload = read_workload(shared / "operators" / f"{name}.onnx", dims=expected["dims"])
        check_form(workload)
        assert not host_ops(workload), name
        assert workload.total_macs == expected["total_macs"], name
        check_runs(workload)


def test_scheduling_cases_read(shared):
    paths = sorted((shared / "cases").glob("*/model.onnx"))
    assert len(paths) == 13
    for path in paths:
        nodes = onnx.load(path, load_external_data=False).graph.node
        assert [layer.name for layer in read_workload(path).layers] == [node.name for node in nodes]


@pytest.mark.parametrize(
    ("name", "layers", "macs", "weights"),
    [
        # torchvision's parameter counts, less those of the batch norms and the classifier's bias
        ("resnet18", 31, 1_814_073_344, 11_689_512 - 9_600 - 1_000),
        ("mobilenetv2", 64, 300_774_272, 3_504_872 - 34_112 - 1_000),
        ("fsrcnn", 8, 540 * 960 * 15_992, 56 * 25 + 12 * 56 + 4 * 12 * 12 * 9 + 56 * 12 + 16 * 56 * 9),
    ],
)
def test_bundled_networks(name, layers, macs, weights):
    workload = read_workload(name)
    check_form(workload)
    assert (workload.name, len(workload.layers), workload.total_macs) == (name, layers, macs)
    operands = {source.tensor for layer in workload.layers for o in layer.inputs for source in o.sources}
    assert sum(math.prod(t.shape) for t in operands if t.kind == "constant") == weights


def test_bundled_files_are_what_the_script_builds():
    script = runpy.run_path(str(Path(__file__).parents[3] / "inputs" / "build_workloads.py"))
    built = {build.__name__: build() for build in script["NETWORKS"]}
    files = {name: path for name, path in bundled("workloads").items() if path.suffix == ".onnx"}
    assert built.keys() == files.keys()
    for name, path in files.items():
        onnx.checker.check_model(built[name], full_check=True)
        assert onnx.load(path) == built[name]
