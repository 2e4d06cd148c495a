"""Small results whose pictures can be worked out on paper."""

from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import stream_sim
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.utils import load_scme

ODD_NAMES = ("</script><b>", "$x_$", "%{x}", "a<br>b", "_&amp;")
PORT, DRAM = "Core(3) <-> Any", "dram <-> Any"


def chip(**changes):
    """Three cores in a line, with off-chip memory at core 0."""
    memory = {"name": "sram", "size": "4 KiB", "holds": ["inputs", "weights", "outputs"], "energy": "0 pJ/bit"}
    core = {"runs": ["conv"], "array": {"rows": 4, "cols": 4}, "op_energy": "1 pJ", "memories": [memory]}
    description = {
        "name": "line",
        "clock": "1 GHz",
        "offchip": {"bandwidth": "32 bit/cycle", "energy": "1 pJ/bit", "cores": [0]},
        "core_types": {"matrix": core | {"dataflows": [{"rows": "K", "cols": "C"}]}},
        "cores": ["matrix"] * 3,
        "links": [{"between": pair, "bandwidth": "32 bit/cycle"} for pair in ([0, 1], [1, 2])],
    }
    return read_hardware(description | changes)


def chain(names, side=8, last_op="Conv"):
    """Convolutions of 1 × 1 from 4 channels to 4: 16 B of weights, and a cycle a pixel on `chip`."""
    tensors = ["x", *(f"{name}.out" for name in names)]
    nodes = [
        helper.make_node("Conv", [source, f"{name}.w"], [target], name)
        for name, (source, target) in zip(names, pairwise(tensors), strict=True)
    ]
    if last_op != "Conv":
        nodes[-1] = helper.make_node(last_op, tensors[-2:-1], tensors[-1:], names[-1])
    graph = helper.make_graph(
        nodes,
        "chain",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 4, side, side])],
        [helper.make_empty_tensor_value_info(tensors[-1])],
        [numpy_helper.from_array(np.ones((4, 4, 1, 1), np.float32), f"{name}.w") for name in names],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 18)])


@cache
def pair(side=8):
    """Layer a on core 0, then b on core 2, a tile each. An 8 × 8 tensor takes 64 cycles to move."""
    layers = [{"match": name, "cores": [core], "tile": "whole"} for name, core in (("a", 0), ("b", 2))]
    return stream_sim.evaluate(chain("ab", side), chip(), {"stacks": "none", "layers": layers})


@cache
def side_by_side():
    """Two cores each load 128 B of inputs over a link of a byte a cycle, from a port of four."""
    offchip = {"name": "dram", "bandwidth": "32 bit/cycle", "energy": "1 pJ/bit"}
    links = [{"between": ["dram", core], "bandwidth": "8 bit/cycle"} for core in (0, 1)]
    layers = [{"match": "a", "cores": [0, 1], "split": {"OY": 2}, "tile": "whole"}]
    return stream_sim.evaluate(chain("a"), chip(cores=["matrix"] * 2, offchip=offchip, links=links), {"layers": layers})


@cache
def crowd():
    """40 fused layers of 256 tiles: more than a timeline draws one by one."""
    names = [f"layer{index}" for index in range(40)]
    layers = [{"match": name, "cores": [i % 3], "tile": {"OY": 1, "OX": 1}} for i, name in enumerate(names)]
    return stream_sim.evaluate(chain(names, side=16), chip(), {"stacks": "all", "layers": layers})


@cache
def odd():
    layers = [{"match": "Conv", "cores": [0], "tile": "whole"}]
    return stream_sim.evaluate(chain(ODD_NAMES), chip(name="</title>$y^$"), {"stacks": "none", "layers": layers})


@cache
def on_host(names="ab"):
    """No core runs the last layer."""
    return stream_sim.evaluate(chain(names, last_op="Hardmax"), chip())


@cache
def on_a_free_host():
    """As the first release stored it: its last layer is on a host that takes no time."""
    return load_scme(Path(__file__).parents[1] / "promises" / "format_1" / "free_host.pickle")[0]


@cache
def priced():
    """The host runs the last layer, at a price. A cycle is 4 ns."""
    host = {"throughput": "1 op/cycle", "latency": "100 cycles", "op_energy": "2 pJ"}
    return stream_sim.evaluate(chain("ab", last_op="Hardmax"), chip(clock="250 MHz", host=host))


@cache
def front():
    return stream_sim.explore(chain(ODD_NAMES[:2]), chip(name="<i>$y^$"), evaluations=40, baseline={"stacks": "none"})
