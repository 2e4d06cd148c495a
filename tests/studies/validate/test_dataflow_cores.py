"""Each bundled one-dataflow chip does what its name says."""

import math

import pytest
from ruamel.yaml import YAML

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.formats.examples import bundled

SRAM = "sram_2MB"
CHIPS = ["weight_stationary", "output_stationary", "row_stationary", "depthwise"]
CONVOLUTIONS = ["layer1.0.conv1", "layer2.0.conv1", "layer2.0.downsample", "layer3.1.conv1", "layer4.1.conv1"]


def size(cost, loops):
    return math.prod(cost.tile[loop] for loop in loops.split())


def moved(cost, operand, flow="to_array", memory=SRAM):
    traffic = cost.accesses.get((memory, operand, flow))
    return traffic.elements if traffic else 0


def assert_only_finished_sums_reach_the_sram(cost):
    assert cost.accesses[SRAM, "outputs", "from_array"].bits == 8 * size(cost, "G K OY OX")
    assert moved(cost, "outputs") == 0


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("workload", ["resnet18", "mobilenetv2"])
@pytest.mark.slow
@pytest.mark.sampled(3)
def test_networks_run_and_pass_the_checker(workload, chip):
    best = stream_sim.explore(workload, chip, evaluations=20)[0]
    assert best.is_complete
    assert best.accelerator.cores[0].pe_count in (1008, 1024)
    assert check_schedule(best.schedule.as_dict()) == []


@pytest.mark.parametrize("layer", CONVOLUTIONS[1:])
def test_weight_stationary_reads_each_weight_once(layer):
    cost = stream_sim.cost_layer("resnet18", "weight_stationary", layer, minimize="energy")
    weights = size(cost, "K C FY FX")
    assert moved(cost, "weights") == moved(cost, "weights", "fill", "weight_reg") == weights
    assert_only_finished_sums_reach_the_sram(cost)


def test_weight_stationary_has_accumulators_for_56_by_56_pixels():
    """The mapper prefers to read these weights twice: with two filters at a time, it halves the reads of inputs."""
    nest = {
        "spatial": {"rows": {"C*FY*FX": 32}, "cols": {"K": 32}},
        "temporal": [{"OX": 56}, {"OY": 56}, {"C*FY*FX": 18}, {"K": 2}],
        "levels": {"outputs": {"accumulators": 3}},
    }
    cost = stream_sim.cost_layer("resnet18", "weight_stationary", "layer1.0.conv1", nest=nest)
    assert moved(cost, "weights") == size(cost, "K C FY FX")
    assert_only_finished_sums_reach_the_sram(cost)


@pytest.mark.parametrize("minimize", ["latency", "energy"])
@pytest.mark.parametrize("layer", ["conv1", *CONVOLUTIONS, "fc"])
def test_output_stationary_keeps_partial_sums_in_the_pes(layer, minimize):
    cost = stream_sim.cost_layer("resnet18", "output_stationary", layer, minimize=minimize)
    assert moved(cost, "outputs", "drain", "sum_reg") == size(cost, "K OY OX")
    assert_only_finished_sums_reach_the_sram(cost)


def test_row_stationary_keeps_filter_rows_in_the_pes():
    cost = stream_sim.cost_layer("resnet18", "row_stationary", "layer1.0.conv1", minimize="energy")
    assert cost.nest["spatial"]["rows"]["FY"] == 3
    assert moved(cost, "weights") == size(cost, "K C FY FX")


def test_row_stationary_shares_input_rows_and_slides_along_them():
    nest = {
        "spatial": {"rows": {"FY": 3, "C": 4}, "cols": {"OY": 14}, "sets": {"K": 6}},
        "temporal": [{"FX": 3}, {"OX": 56}, {"OY": 4}, {"C": 16}, {"K": 11}],
        "levels": {"inputs": {"input_spad": 1}, "weights": {"weight_spad": 1}},
    }
    chip = YAML(typ="safe").load(bundled("hardware")["row_stationary"])
    rows = 11 * 64 * 4 * (14 + 2)  # the 3 × 14 PEs of a channel need only 16 different rows
    assert moved(stream_sim.cost_layer("resnet18", chip, "layer1.0.conv1", nest=nest), "inputs") == rows * 56

    chip["core_types"]["row_stationary"]["memories"][1]["keeps_overlap"] = False
    assert moved(stream_sim.cost_layer("resnet18", chip, "layer1.0.conv1", nest=nest), "inputs") == rows * 56 * 3


@pytest.mark.parametrize("chip", ["row_stationary", "depthwise"])
def test_mapper_uses_the_sliding_window_to_read_each_input_once(chip):
    cost = stream_sim.cost_layer("mobilenetv2", chip, "block8.depthwise")
    assert moved(cost, "inputs") == 384 * 14 * 14


@pytest.mark.parametrize("block", range(1, 18))
def test_depthwise_layers_fill_the_depthwise_core(block):
    cost = stream_sim.cost_layer("mobilenetv2", "depthwise", f"block{block}.depthwise")
    assert cost.steps * 1008 == size(cost, "G OY OX FY FX")
    assert cost.utilization > 0.99


@pytest.mark.parametrize("chip", ["weight_stationary", "output_stationary"])
def test_depthwise_layers_use_one_column_of_a_systolic_core(chip):
    assert stream_sim.cost_layer("mobilenetv2", chip, "block8.depthwise").utilization < 1 / 32
