"""Convolutions take the steps that Stream counts, on its own hardware and workload files."""

import json

import stream_sim
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.workload import read_workload


def test_each_convolution_takes_streams_compute_cycles(shared):
    folder = shared / "peers/stream"
    run = json.loads((folder / "results/resnet18_lbl_rr_norelu.json").read_text("utf-8"))
    workload = read_workload(folder / "ga-2025/workload" / run["workload"])
    hardware = read_hardware(folder / "ga-2025/hardware" / run["hardware"])
    ours, theirs = {}, {}
    for layer in run["layers"]:
        if layer["op"] == "conv":
            cost = stream_sim.cost_layer(workload, hardware, layer["name"], core=layer["cores"][0], from_offchip=True)
            ours[layer["name"]], theirs[layer["name"]] = cost.steps, layer["compute_cycles"]
    assert len(theirs) == 20
    assert ours == theirs
