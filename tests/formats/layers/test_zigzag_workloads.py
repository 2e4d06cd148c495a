import math
import re

import pytest
from ruamel.yaml import YAML

import stream_sim
from stream_sim.formats.workload import read_workload
from stream_sim.support.errors import InputError

BITS = {"I": 8, "W": 8, "O": 16, "O_final": 8}


def layer(number, op, equation, loops, reads=None, **keys):
    return {
        "id": number,
        "operator_type": op,
        "equation": equation,
        "loop_dims": list(loops),
        "loop_sizes": list(loops.values()),
        "operand_precision": BITS,
        "operand_source": {"I": number, "W": number} | (reads or {}),
    } | keys


def conv(number, channels, size, stride=1, reads=None, groups=1, **keys):
    loops = {"B": 1, "G": groups, "K": channels[1], "C": channels[0], "OX": size + 1, "OY": size, "FX": 3, "FY": 3}
    relations = [f"ix={stride}*ox+1*fx", f"iy = {stride}*oy + fy"]
    equation = "O[b][g][k][ox][oy]+=W[g][k][c][fy][fx]*I[b][g][c][iy][ix]"
    return layer(number, "Conv", equation, loops, reads, **{"dimension_relations": relations} | keys)


def test_nulls_and_repeated_names():
    nulls = {"pr_loop_dims": None, "padding": None, "dimension_relations": None, "operand_source": {"W": None}}
    names = ["fc", "fc", "fc_1", None]
    dense = [layer(n, "Gemm", "O[k]+=W[k][c]*I[c]", {"K": 3, "C": 5}, name=x, **nulls) for n, x in enumerate(names)]
    workload = read_workload(dense)
    assert [(x.name, x.macs) for x in workload.layers] == [("fc", 15), ("fc_1_1", 15), ("fc_1", 15), ("Layer3", 15)]
    assert "id appended: fc_1_1." in " ".join(workload.assumptions)


def test_a_network_equals_the_same_one_in_our_format():
    pool = {"dimension_relations": ["ix=ox+fx", "iy=oy+fy"], "operand_precision": BITS | {"W": 0}}
    padded = {"pr_loop_dims": ["IX", "IY"], "pr_loop_sizes": [9, 8], "padding": [[1, 1], [1, 1]]}
    sizes = {"C": 8, "OY": 8, "OX": 9}
    theirs = [
        conv(0, (3, 8), 8, **padded),
        conv(1, (4, 4), 8, reads={"I": 0}, groups=2),
        layer(2, "Add", "O[c][oy][ox]=W[c][oy][ox]+I[c][oy][ox]", sizes, {"I": 1, "W": 0}),
        layer(
            3, "Pool", "O[c][oy][ox]+=W[]*I[c][iy][ix]", sizes | {"OY": 6, "OX": 7, "FY": 3, "FX": 3}, {"I": 2}, **pool
        ),
        layer(4, "Gemm", "O[b][k]+=W[k][c]*I[b][c]", {"B": 1, "K": 10, "C": 8 * 6 * 7}, {"I": 3}),
    ]
    ours = [
        {"op": "conv", "channels": 8, "kernel": 3, "padding": 1},
        {"op": "conv", "channels": 8, "kernel": 3, "padding": 1, "groups": 2},
        {"op": "add", "reads": ["conv2", "conv1"]},
        {"op": "maxpool", "kernel": 3, "stride": 1},
        {"op": "flatten"},
        {"op": "matmul", "columns": 10},
    ]
    workloads = read_workload(theirs), read_workload({"input": [1, 3, 8, 9], "layers": ours})
    assert workloads[0].total_macs == 8 * 3 * 72 * 9 + 8 * 4 * 72 * 9 + 10 * 336
    assert [x.dims for x in workloads[0].layers] == [x.dims for x in workloads[1].layers]
    mapping = {"stacks": "all", "layers": [{"match": "*", "cores": [0], "tile": {"OY": 1}}]}
    first, second = (stream_sim.evaluate(workload, "single_core", mapping) for workload in workloads)
    assert (first.latency, first.energy) == (second.latency, pytest.approx(second.energy))


def test_tensors_have_the_files_widths():
    narrow = {"operand_precision": {"I": 4, "W": 2, "O": 16, "O_final": 6}}
    layers = [conv(0, (3, 8), 8, **narrow), conv(1, (8, 2), 8, reads={"I": 0})]
    with pytest.raises(InputError, match="gives its own bit widths"):
        read_workload(layers, weight_bits=16)
    workload = read_workload(layers)
    assert [[operand.bits for operand in x.inputs + x.outputs] for x in workload.layers] == [[4, 2, 6], [6, 8, 8]]
    assert "not its own, in: Layer1." in workload.assumptions[-1]
    result = stream_sim.evaluate(workload, "single_core")
    assert result.offchip_read_bits == 4 * 3 * 10 * 11 + 2 * 8 * 3 * 9 + 8 * 2 * 8 * 9


def test_a_source_of_another_size_is_not_joined():
    workload = read_workload([conv(1, (5, 2), 8, reads={"I": 0}), conv(0, (3, 8), 8)])
    assert [x.name for x in workload.layers] == ["Layer0", "Layer1"]
    assert (len(workload.graph.edges), len(workload.outputs)) == (0, 2)
    assert "an input of their own: Layer1." in workload.assumptions[-1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"equation": "O[k]=I[k]"}, "[0].equation: this is no equation"),
        ({"dimension_relations": []}, '"iy" is unknown'),
        ({"dimension_relations": ["ix=ox-fx"]}, "[0].dimension_relations[0]: write it as"),
        ({"loop_sizes": [1, 2]}, 'Give one for each of the 8 "loop_dims"'),
        ({"equation": "O[k][ox][oy]+=W[k][fy][fx]*I[iy][ix]"}, "C indexes nothing"),
        ({"operand_source": {"I": 7}}, "no layer has the id 7"),
        ({"operand_precision": BITS | {"W": 0}}, "W needs a width"),
        ({"pr_loop_dims": ["IZ"]}, "IZ is not defined"),
    ],
)
def test_refuses(keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_workload([conv(0, (3, 8), 8) | keys])


def test_refuses_a_cycle():
    with pytest.raises(InputError, match="read each other"):
        read_workload([conv(0, (8, 8), 8, reads={"I": 1}), conv(1, (8, 8), 8, reads={"I": 0})])


def test_resnet18_has_the_files_loops_and_edges(shared):
    path = shared / "peers/stream/ga-2025/workload/resnet18.yaml"
    entries, workload = YAML(typ="safe").load(path), read_workload(path)
    assert [math.prod(x.dims) for x in workload.layers] == [math.prod(e["loop_sizes"]) for e in entries]
    assert workload.total_macs == sum(math.prod(e["loop_sizes"]) for e in entries if "Conv" in e["operator_type"])
    edges = {(f"Layer{s}", f"Layer{e['id']}") for e in entries for s in e["operand_source"].values() if s != e["id"]}
    assert {(a.name, b.name) for a, b in workload.graph.edges} == edges
    assert stream_sim.evaluate(workload, "quad_core").offchip_write_bits >= 8 * 1000
