"""Whole networks: the bundled ones, and real exports whose MACs were counted with ONNX Runtime."""

import json
import math
import runpy
from collections import Counter
from pathlib import Path

import onnx
import pytest
from reference_cases import CASES
from workload_checks import check_form, check_runs, host_ops

from stream_sim.formats.examples import bundled
from stream_sim.formats.workload import read_workload


def exports(shared):
    """Each real export, and what was counted in it."""
    paths = sorted((shared / "models").glob("*.onnx"))
    assert len(paths) == 25
    for path in paths:
        expected = json.loads(path.with_suffix(".json").read_text("utf-8"))
        yield read_workload(path, dims=expected["dims"]), expected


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


@pytest.mark.parametrize("third", range(3))
@pytest.mark.sampled(3)
def test_real_exports_run_and_keep_the_rules(shared, third):
    for workload, _ in list(exports(shared))[third::3]:
        check_runs(workload)


def test_either_exporter_gives_the_same_layers(shared):
    def layers(name):
        path = shared / "models" / f"{name}.onnx"
        workload = read_workload(path, dims=json.loads(path.with_suffix(".json").read_text("utf-8"))["dims"])
        return Counter((x.op, x.dims, x.ops_per_point, x.whole_loops, len(x.inputs)) for x in workload.layers)

    assert layers("bert_base_ts") == layers("bert_base_dynamo")


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.mapping])
def test_layers_are_named_as_their_nodes(name):
    model = CASES[name].workload
    assert [layer.name for layer in read_workload(model).layers] == [node.name for node in model.graph.node]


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
