"""Workloads that are too large or make no sense are refused by name, and no model reads outside its folder."""

import io
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from small_models import model, node, read

from stream_sim.formats.deployment import read_deployment
from stream_sim.formats.onnx import lowering, weightless
from stream_sim.formats.onnx import reader as onnx_file
from stream_sim.formats.onnx.operators import layout
from stream_sim.formats.onnx.rewrite import builder
from stream_sim.formats.workload import read_workload
from stream_sim.report import measurements
from stream_sim.studies.quantize.float_model import load_float_model
from stream_sim.studies.quantize.samples import Data, Input
from stream_sim.support.errors import InputError

RELU = [node("Relu", "x", "y")]
IMAGE = {"x": (1, 1, 4, 4)}


def refusal(function, *arguments, **keywords):
    with pytest.raises(InputError) as caught:
        function(*arguments, **keywords)
    return str(caught.value)


def products(count):
    """Each is of 2**46 MACs."""
    return {"input": [2**16, 2**15], "layers": [{"op": "matmul", "columns": 2**15}] * count}


def test_a_network_has_at_most_2_to_the_52_operations():
    assert read_workload(products(64)).total_macs == 2**52
    assert "the network is too large, with 4.6e+15 operations" in refusal(read_workload, products(65))
    assert "the network is too large" in refusal(read_deployment, [products(33), products(32)])


def test_a_batch_counts_towards_the_limits():
    small = model(RELU, {"x": (1, 2**20)})
    assert read_deployment(small, batch=2**26).layers[0].dims[0] == 2**26
    assert f'--batch {2**26 + 1}: layer "y" is too large' in refusal(read_deployment, small, batch=2**26 + 1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"batch": 2**30 + 1}, "--batch: this is too large"),
        ({"dims": {"hidden": 10**5000}}, "--dim hidden: this is too large"),
        ({"input_shapes": {"tokens": (1, 2**63)}}, "--input-shape tokens: this is too large"),
        ({"weight_bits": 65}, "--weight-bits: this is too large. Give a whole number from 1 to 64"),
        ({"dims": {"sequence": 2**30, "layers": 1}}, "is too large"),
        ({"dims": dict.fromkeys(("batch", "sequence", "hidden", "heads"), 2**30)}, "is too large"),
    ],
)
def test_options_have_limits(options, words):
    assert words in refusal(read_deployment, "bert", **options)


@pytest.mark.parametrize(
    ("nodes", "inputs", "constants", "words"),
    [
        (RELU, {"x": (2**24, 2**23)}, {}, 'input "x" is too large'),
        (RELU, {"x": (2**30 + 1,)}, {}, 'layer "y" is too large'),
        (RELU, {"x": (1,) * 33}, {}, "has 33 axes, past the limit of 32"),
        ([node("Expand", "x,s", "y")], {"x": (1,)}, {"s": [2**40, 2**40]}, 'its output "y" is too large'),
        ([node("Tile", "x,s", "y")], {"x": (4,)}, {"s": [2**50]}, 'its output "y" is too large'),
        ([node("ConstantOfShape", "s", "c"), node("Add", "x,c", "y")], {"x": (1,)}, {"s": [2**50]}, '"c" is too large'),
        ([node("Pad", "x,p", "y")], {"x": (4,)}, {"p": [-9, 0]}, "negative"),
        ([node("Conv", "x,w", "y", strides=[0, 1])], IMAGE, {"w": (1, 1, 1, 1)}, "strides=[0, 1]"),
        ([node("Conv", "x,w", "y", group=0)], IMAGE, {"w": (1, 1, 1, 1)}, "into 0 groups"),
        (
            [node("Conv", "x,w", "y", strides=[2**62, 1], pads=[2**62, 0, 2**62, 0])],
            IMAGE,
            {"w": (1, 1, 1, 1)},
            'layer "y" reads at indices past the limit',
        ),
        ([node("ConvTranspose", "x,w", "y", strides=[65, 64])], IMAGE, {"w": (1, 1, 65, 64)}, "into 4,160 layers"),
        ([node("Resize", "x,,,s", "y")], IMAGE, {"s": [1, 1, 4, 2**40]}, "it resizes an axis to 1,099,511,627,776"),
        ([node("Resize", "x,,s", "y")], IMAGE, {"s": np.float32([1, 1, 1, np.nan])}, 'node "y" (Resize)'),
        (
            [node("RNN", "x,w,r", "y", hidden_size=1)],
            {"x": (10_001, 1, 1)},
            {"w": (1, 1, 1), "r": (1, 1, 1)},
            "its 10,001 steps are past the limit of 10,000",
        ),
        ([node("Split", "x,s", "y,z", axis=2**32)], {"x": (4,)}, {"s": [1, 3]}, f'its "axis" cannot be {2**32}'),
        ([node("Split", "x", "y,z", num_outputs=2)], {"x": (2**32 + 8,)}, {}, "too large for ONNX to split"),
        ([node("ReduceMax", "x", "y", keepdims=2)], IMAGE, {}, 'its "keepdims" cannot be 2'),
        ([node("GatherElements", "x,i", "y")], IMAGE, {"i": [0]}, "do not suit this operator"),
        ([node("InstanceNormalization", "x,w,w", "y")], IMAGE, {"w": (2, 2)}, "do not suit this operator"),
        ([node("ScatterND", "x,i,x", "y")], IMAGE, {"i": [0]}, "do not suit this operator"),
        ([node("NonMaxSuppression", "x,x", "y")], IMAGE, {}, 'node "y" (NonMaxSuppression)'),
    ],
)
def test_a_small_model_that_asks_too_much_is_refused(nodes, inputs, constants, words):
    assert words in refusal(read, nodes, inputs, constants)


def test_large_constants_and_margins_are_never_built():
    size = 2**29
    numbers = {"start": np.int64(0), "stop": np.int64(size), "step": np.int64(1), "pads": [size - 4, 0]}
    nodes = [
        node("Range", "start,stop,step", "range"),
        node("Cast", "range", "ramp", to=TensorProto.FLOAT),
        node("Pad", "x,pads", "long", mode="edge"),
        node("Add", "long,ramp", "y"),
    ]
    assert max(read(nodes, {"x": (4,)}, numbers).layers[0].dims) == size


def test_a_long_chain_of_views_and_a_long_cycle():
    chain = [node("Identity", f"v{n}", f"v{n + 1}") for n in range(1500)]
    assert len(read([*chain, node("Relu", "v1500", "y")], {"v0": (4,)}).layers) == 1
    message = refusal(read, [*chain, node("Add", "x,v1500", "v0")], {"x": (4,)})
    assert "form a cycle" in message and len(message) < 250


def test_concats_that_double_are_stopped(monkeypatch):
    nodes = [*(node("Concat", f"v{n},v{n}", f"v{n + 1}", axis=0) for n in range(25)), node("Relu", "v25", "y")]
    monkeypatch.setattr(layout, "MAX_PIECES", 100)  # v5 is 32 tensors and 32 maps, and v6 reads it twice
    assert 'node "v6" (Concat): it reads over 100 pieces' in refusal(read, nodes, {"v0": (1,)})
    monkeypatch.setattr(lowering, "MAX_PIECES_IN_ALL", 50)  # 2 + 8 + 16 + 32
    assert 'node "v4" (Concat): up to here' in refusal(read, nodes, {"v0": (1,)})


def with_functions(callees):
    """Function n calls function `callees[n]` twice. The last is a Relu."""

    def call(number, source, target):
        return helper.make_node(f"f{number}", [source], [target], domain="local")

    made = model([call(0, "x", "y")], {"x": (4,)})
    made.opset_import.append(helper.make_opsetid("local", 1))
    for number, body in enumerate([*([call(n, "x", "t"), call(n, "t", "y")] for n in callees), RELU]):
        made.functions.append(helper.make_function("local", f"f{number}", ["x"], ["y"], body, made.opset_import))
    return made


def test_functions_are_counted_before_they_are_inlined():
    assert len(read_workload(with_functions([1, 2, 3])).imported.nodes) == 2**3
    assert "past the limit of 200,000 nodes" in refusal(read_workload, with_functions(range(1, 41)))
    assert "f0 -> f1 -> f0 form a cycle" in refusal(read_workload, with_functions([1, 0]))


def test_the_nodes_that_rewrites_write_are_counted(monkeypatch):
    monkeypatch.setattr(builder, "MAX_NODES", 50)
    nodes, weights = [node("RNN", "x,w,r", "y", hidden_size=1)], {"w": (1, 1, 1), "r": (1, 1, 1)}
    assert "past the limit of 50 nodes" in refusal(read, nodes, {"x": (50, 1, 1)}, weights)


def test_files_have_limits(tmp_path, monkeypatch):
    path = tmp_path / "large.onnx"
    path.write_bytes(b"\x08\x01" * 2**16)
    monkeypatch.setattr(weightless, "_MOST_FIELDS", 1000)
    assert "this is not an ONNX model" in refusal(read_workload, path)
    monkeypatch.setattr(onnx_file, "MAX_ONNX_BYTES", 1000)
    assert "large.onnx: this is larger than" in refusal(read_workload, path)
    monkeypatch.setattr(measurements, "MAX_MEASURED_BYTES", 1000)
    assert "large.onnx: this is larger than" in refusal(measurements.read_measurements, path, 1e9)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("ifmap,4,4,1\n" + "1,3,3,1,True\n" * 70, "list.txt:23: the output of this layer is too large"),  # 4**(2 + 22)
        ("channels,width,height,stride,deconv\n16,3,3,1,\n", "list.txt:1: this header is that of convolutions"),
        ("ifmap,8,8,3,\n16,3,3,1,\n", "list.txt:2: the fifth field is empty"),
        ("1,1,1\n" * 20_001, "its 20,001 rows of numbers are past the limit of 20,000"),
    ],
    ids=["growing", "cut", "cut without a header", "long"],
)
def test_lists_of_asv(tmp_path, text, words):
    (tmp_path / "list.txt").write_bytes(text.encode())
    assert words in refusal(read_workload, tmp_path / "list.txt")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_measured_times_as_spreadsheets_save_them(tmp_path, encoding, end):
    (tmp_path / "my times.txt").write_bytes(f"Layer\tTime (ms){end}层\t1,5{end}".encode(encoding))
    assert measurements.read_measurements(tmp_path / "my times.txt", 1e9).times_us == {"层": 1500}


@pytest.mark.parametrize(
    ("text", "words"), [("layer,time_us,\na,1,024,\n", "more cells"), ("layer,time_s\na,1e308\n", "is not a time")]
)
def test_measured_times_that_would_be_misread(tmp_path, text, words):
    (tmp_path / "times.csv").write_bytes(text.encode())
    assert words in refusal(measurements.read_measurements, tmp_path / "times.csv", 1e9)


def test_samples_whose_header_promises_too_much(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": (1, 2**50)})
    (tmp_path / "x.npy").write_bytes(header.getvalue())
    assert "cut short" in refusal(Data, tmp_path / "x.npy", {"x": Input(np.dtype("f4"), (1, None))})


def test_a_model_too_large_to_compute():
    large = model(RELU, {"x": (2**16, 2**15)})
    assert "too large to compute" in refusal(load_float_model, large, read_workload(large).imported, "net")


WEIGHTS = np.float32([7, 8, 9, 10])


def apart(location, kept_as="initializer"):
    """A model that adds four numbers, which lie in the file at `location`."""
    tensor = TensorProto(name="w", dims=[4], data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=location)
    constant = [node("Constant", "", "w", value=tensor)] * (kept_as == "constant")
    made = model([*constant, node("Add", "x,w", "y")], {"x": (1, 4)}, opset=21)
    if kept_as == "initializer":
        made.graph.initializer.append(tensor)
    elif kept_as == "sparse":
        indices = numpy_helper.from_array(np.arange(4, dtype=np.int64))
        made.graph.sparse_initializer.append(helper.make_sparse_tensor(tensor, indices, [4]))
    return made


def loaded(made, path):
    path.write_bytes(made.SerializeToString())
    return load_float_model(path, read_workload(path).imported, path.name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """That of the model. The working directory is the one above, which holds weights too."""
    monkeypatch.chdir(tmp_path)
    (inner := tmp_path / "my model").mkdir()
    for place in (tmp_path, inner):
        (place / "w.bin").write_bytes(WEIGHTS.tobytes())
    return inner


def test_weights_beside_the_model_are_read(folder):
    assert (numpy_helper.to_array(loaded(apart("w.bin"), folder / "net.onnx").graph.initializer[0]) == WEIGHTS).all()


@pytest.mark.parametrize("kept_as", ["initializer", "constant", "sparse"])
@pytest.mark.parametrize("way", ["parent", "absolute", "linked file", "linked folder"])
def test_weights_outside_the_folder_are_not_read(folder, kept_as, way):
    if way.startswith("linked"):
        try:
            (folder / "file").symlink_to(folder.parent / "w.bin")
            (folder / "up").symlink_to(folder.parent, target_is_directory=True)
        except OSError:
            pytest.skip("needs the right to make links")
    ways = {"parent": "../w.bin", "absolute": str(Path("w.bin").resolve()), "linked file": "file"}
    assert "outside the model's folder" in refusal(loaded, apart(ways.get(way, "up/w.bin"), kept_as), folder / "n.onnx")


@pytest.mark.parametrize("kept_as", ["initializer", "constant", "sparse"])
def test_a_model_in_memory_has_no_folder(folder, kept_as):
    made = apart("w.bin", kept_as)
    assert "its weights are absent: w" in refusal(load_float_model, made, read_workload(made).imported, "net")


def test_folding_constants_opens_no_file(folder):
    Path("size.bin").write_bytes(np.int64(4).tobytes())
    size = TensorProto(name="size", dims=[1], data_type=TensorProto.INT64, data_location=TensorProto.EXTERNAL)
    size.external_data.add(key="location", value="size.bin")
    nodes = [node("ConstantOfShape", "one", "s", value=size), node("Expand", "x,s", "wide"), node("Relu", "wide", "y")]
    assert 'the file does not hold the value of "s"' in refusal(read, nodes, {"x": (1,)}, {"one": [1]})
