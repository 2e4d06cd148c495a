import math
import random
import re

import pytest

import stream_sim
from stream_sim.formats.workload import read_workload
from stream_sim.support.errors import InputError

NETWORK = """\
name: block
input: [1, 3, 32, 32]
layers:
  - {name: stem, op: conv, channels: 16, kernel: 3, stride: 2, padding: 1}
  - {name: act, op: relu}
  - {op: conv, channels: 16, groups: 16, kernel: 3, dilation: 2, padding: same}
  - {op: add, reads: [act, conv2]}
  - {op: maxpool, kernel: 2}
  - {op: avgpool}
  - {op: flatten}
  - {name: fc, op: matmul, columns: 10}
  - {op: softmax}
"""
MACS = 16 * 3 * 16 * 16 * 9 + 16 * 16 * 16 * 9 + 16 * 10


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, **options):
        (tmp_path / "f.yaml").write_text(text, "utf-8")
        return read_workload("f.yaml", **options)

    return read


def test_each_layer_reads_the_one_before_unless_it_names_others(read):
    workload = read(NETWORK)
    assert (workload.name, workload.total_macs) == ("block", MACS)
    assert {layer.name: layer.output.shape for layer in workload.layers} == {
        **dict.fromkeys(("stem", "conv2", "add1"), (1, 16, 16, 16)),
        "maxpool1": (1, 16, 8, 8),
        "avgpool1": (1, 16, 1, 1),
        **dict.fromkeys(("fc", "softmax1"), (1, 10)),
    }
    assert {layer.name for layer in workload.graph.predecessors(workload.layers[2])} == {"stem", "conv2"}


def test_options_set_the_input_and_the_widths(read):
    workload = read(NETWORK, input_shapes={"input": (4, 3, 32, 32)}, weight_bits=4)
    assert workload.total_macs == 4 * MACS
    assert workload.tensors["stem.weight"].bits == 4
    with pytest.raises(InputError, match='Did you mean "input"'):
        read(NETWORK, input_shapes={"inputs": (4, 3, 32, 32)})


def test_only_weights_and_inputs_are_read_and_only_the_output_written(read):
    result = stream_sim.evaluate(read(NETWORK), "single_core")
    assert result.offchip_read_bits == 8 * (3 * 32 * 32 + 16 * 3 * 9 + 16 * 9 + 16 * 10)
    assert result.offchip_write_bits == 8 * 10


def test_free_standing_layers_from_python():
    layers = [
        {"op": "conv", "input": (2, 6, 10, 20), "channels": 4, "groups": 2, "kernel": (1, 5), "stride": (1, 3)},
        {"op": "conv", "input": (1, 2, 9), "channels": 3, "kernel": 4, "padding": [(3, 0)]},
        {"op": "matmul", "input": (7, 5), "columns": 3},
        {"op": "add", "input": (7, 5)},
    ]
    workload = read_workload({"layers": layers})
    assert [layer.macs for layer in workload.layers] == [2 * 4 * 3 * 10 * 6 * 5, 3 * 2 * 9 * 4, 7 * 5 * 3, 0]
    assert (len(workload.outputs), len(workload.graph.edges), len(workload.layers[-1].inputs)) == (4, 0, 2)


def test_a_product_of_two_layers():
    layers = [
        {"name": "q", "op": "matmul", "columns": 8},
        {"name": "k", "op": "matmul", "columns": 8, "reads": "input"},
        {"op": "transpose"},
        {"op": "matmul", "reads": ["q", "transpose1"]},
        {"op": "concat", "reads": ["matmul3", "q"]},
        {"op": "reshape", "shape": [2, 5, 13, 1]},
        {"op": "relu"},
    ]
    workload = read_workload({"input": [2, 5, 6], "layers": layers})
    assert workload.total_macs == 2 * (2 * 5 * 6 * 8) + 2 * 5 * 8 * 5
    assert math.prod(workload.layers[-1].dims) == 2 * 5 * 13


REFUSED = [
    ("op: relu", "op: rellu", 'f.yaml:5: layers[1].op: there is no op "rellu". Did you mean "relu"?'),
    ("stride: 2", "strides: 2", 'f.yaml:4: layers[0].strides: unknown key. Did you mean "stride"?'),
    ("groups: 16", "groups: 3", "f.yaml:6: layers[2].groups: 16 input and 16 output channels do not divide"),
    ("[act, conv2]", "[act, fc]", 'f.yaml:7: layers[3].reads[1]: no layer above this one is "fc"'),
    ("[act, conv2]", "[act, input]", "f.yaml:7: layers[3].reads: act [1, 16, 16, 16] and input [1, 3, 32, 32] do not"),
    (", reads: [act, conv2]", "", "f.yaml:7: layers[3]: add cannot read 1"),
    ("kernel: 2", "kernel: 17", "f.yaml:8: layers[4].kernel: a window of 17 does not fit"),
    ("kernel: 2", "stride: 2", "f.yaml:8: layers[4]: a pool without a kernel"),
    ("kernel: 2", "kernel: [2, 2, 2]", "the input has 2 spatial axes, not 3"),
    ("op: flatten", "op: relu", "f.yaml:11: layers[7]: this reads a feature map"),
    ("name: fc", "name: stem", 'f.yaml:11: layers[7].name: the name "stem" is taken'),
    ("input: [1, 3, 32, 32]", "", "nothing comes before this layer"),
    ("[1, 3, 32, 32]", "[3, 32]", "reads a batch, channels and 1 to 3 spatial axes"),
    ("name: block\ninput: [1, 3, 32, 32]\nlayers:", "", 'needs the key "layers"'),
]


@pytest.mark.parametrize(("old", "new", "message"), REFUSED)
def test_refuses(read, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(NETWORK.replace(old, new))


def test_a_slip_gives_a_result_or_names_the_file(read):
    rng, spans = random.Random(0), [match.span() for match in re.finditer(r"\w+|\[.*?\]", NETWORK)]
    for start, end in rng.choices(spans, k=80):
        try:
            read(NETWORK[:start] + rng.choice(["", "0", "1", "7", "[]", "[2]", "[[1]]", "{}", "x"]) + NETWORK[end:])
        except InputError as error:
            assert re.match(r"f\.yaml:\d+: ", str(error))
