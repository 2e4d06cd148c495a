"""Buffers, shared bandwidth, several off-chip memories, bursts and the host, by arithmetic.

As in `test_machine_rules`, a map is 4,096 B and 512 cycles on the port; weights are 256 B and 32 cycles;
and a layer takes 1,024 cycles.
"""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from reference_cases import CASES
from toys import chain, chip, on

import stream_sim
from stream_sim import InputError
from stream_sim.checker import check_schedule
from stream_sim.formats.hardware.reader import read_hardware

ONE, TWO = chain(("a", 16, 1)), chain(("a", 16, 1), ("b", 16, 1))
MAP_BITS, WEIGHT_BITS = 32_768, 2_048
DRAM = {"bandwidth": "64 bit/cycle", "energy": "10 pJ/bit"}


def run(*inputs, **options):
    scme = stream_sim.evaluate(*inputs, **options)
    assert check_schedule(scme.schedule.as_dict()) == []
    return scme


def l2(cores, size="1 MiB", bandwidth="256 bit/cycle", **more):
    return [{"name": "l2", "size": size, "cores": cores, "bandwidth": bandwidth, "energy": "1 pJ/bit"} | more]


def moved_bits(scme, source, target):
    schedule = scme.schedule.as_dict()
    transfers = (t for t in schedule["transfers"] if t["source"] == source and target in t["targets"])
    return sum(schedule["blocks"][t["block"]]["bits"] for t in transfers)


# Buffers


def test_blocks_are_staged_in_the_buffer_both_ways():
    scme = run(ONE, chip(buffers=l2([0])), on(("a", [0])))
    # Once the map is in, it takes all of the buffer's port on its way out. Then the weights come in, and go out.
    assert scme.latency == 512 + (128 + 32 + 8) + 1024 + 128 + 512
    assert scme.energy_breakdown["transfer_accesses"] == 2 * (2 * MAP_BITS + WEIGHT_BITS)


def test_a_buffer_that_holds_the_spill_leaves_only_compulsory_traffic():
    case = CASES["unfused_spills"]
    scme = run(case.workload, case.hardware | {"buffers": l2([0], "512 KiB")}, case.mapping)
    image, filters = 8 * 64 * 64, 8 * 64 * 3 * 3
    assert (scme.offchip_read_bits, scme.offchip_write_bits) == (8 * (image + 2 * filters), 8 * image)


def test_what_the_buffer_cannot_hold_goes_offchip():
    rows = on(("a", [0], {"tile": {"OY": 1}}), ("b", [0], {"tile": {"OY": 1}}))
    scme = run(TWO, chip(size="1 KiB", buffers=l2([0], "1 KiB")), rows)
    assert 2 * MAP_BITS - 2 * 8192 <= scme.offchip_write_bits <= 2 * MAP_BITS


def test_cores_with_no_link_meet_in_their_buffer():
    scme = run(TWO, chip(2, buffers=l2([0, 1])), on(("a", [0]), ("b", [1])))
    assert scme.offchip_write_bits == MAP_BITS
    assert moved_bits(scme, "core0.sram", "l2") == MAP_BITS


def test_cores_under_one_buffer_share_what_it_fetched():
    mapping = on(("a", [0, 1, 2, 3], {"split": {"K": 4}}))
    assert run(ONE, chip(4), mapping).offchip_read_bits == 4 * MAP_BITS + WEIGHT_BITS
    assert run(ONE, chip(4, buffers=l2("all")), mapping).offchip_read_bits == MAP_BITS + WEIGHT_BITS


def test_weights_pass_by_a_buffer_that_does_not_hold_them():
    scme = run(ONE, chip(buffers=l2([0], holds=["inputs", "outputs"])), on(("a", [0])))
    assert moved_bits(scme, "offchip", "core0.sram") == WEIGHT_BITS


def test_a_buffers_bandwidth_is_one_budget_for_both_its_sides():
    scme = run(ONE, chip(buffers=l2([0], bandwidth="8 bit/cycle")), on(("a", [0], {"tile": {"OY": 1}})))
    assert scme.latency == pytest.approx(2 * (2 * MAP_BITS + WEIGHT_BITS) / 8, rel=0.01)


def test_no_block_is_larger_than_the_buffer():
    scme = run(ONE, chip(buffers=l2([0], "1 KiB")), on(("a", [0])))
    assert max(scme.schedule.blocks["bits"]) <= 8192


# A shared memory


def test_four_memory_bound_cores_share_one_bandwidth():
    shared = [{"memory": "sram", "cores": [0, 1, 2, 3]}]
    fast = {"bandwidth": "65536 bit/cycle", "energy": "0 pJ/bit"}
    hardware = chip(4, memory={"bandwidth": "8 bit/cycle"}, shared_memories=shared, offchip=fast)
    scme = run(chain(("a", "Relu")), hardware, on(("a", [0, 1, 2, 3], {"split": {"OY": 4}})))
    # Each element is filled, read, written and drained.
    assert 4 * MAP_BITS / 8 <= scme.latency <= 4 * MAP_BITS / 8 + 20


def test_cores_that_need_little_of_it_do_not_slow_each_other():
    mapping, wide = on(("a", [0, 1], {"split": {"OY": 2}})), {"bandwidth": "8192 bit/cycle"}
    scme = run(ONE, chip(2, memory=wide, shared_memories=[{"memory": "sram", "cores": [0, 1]}]), mapping)
    assert (scme.schedule.tiles["end"] - scme.schedule.tiles["start"]).tolist() == [512, 512]


# Several off-chip memories


def flash_and_dram(flash_size="1 MiB", dram_size="1 MiB"):
    flash = {"name": "flash", "size": flash_size, "holds": ["weights"], "bandwidth": "2 bit/cycle"}
    return [flash | {"energy": "30 pJ/bit"}, DRAM | {"name": "dram", "size": dram_size, "holds": ["inputs", "outputs"]}]


def test_each_memory_serves_what_it_holds_through_its_own_port():
    scme = run(ONE, chip(offchip=flash_and_dram()), on(("a", [0])))
    assert scme.latency == WEIGHT_BITS / 2 + 1024 + 512
    assert scme.energy_breakdown["offchip"] == 30 * WEIGHT_BITS + 10 * 2 * MAP_BITS
    assert scme.max_offchip_usage == {"flash": WEIGHT_BITS, "dram": 2 * MAP_BITS}


def test_two_memories_that_hold_the_same_share_the_tensors():
    twins = [DRAM | {"name": name} for name in ("left", "right")]
    assert run(ONE, chip(offchip=twins), on(("a", [0]))).latency == 512 + 1024 + 512


def test_weights_that_do_not_fit_say_by_how_much():
    with pytest.raises(InputError, match=r"does not fit off-chip memory flash, by .*\(56 B\)"):
        run(ONE, chip(offchip=flash_and_dram(flash_size="200 B")))


def test_a_spill_that_does_not_fit_says_by_how_much():
    # The input, the map between the two cores and nothing else lie there at once: the output comes later.
    with pytest.raises(InputError, match=r"does not fit off-chip memory dram, by .*\(192 B\)"):
        run(TWO, chip(2, offchip=flash_and_dram(dram_size="8000 B")), on(("a", [0]), ("b", [1])))


def test_a_channel_for_weights_carries_them_beside_the_rest():
    scme = run(ONE, chip(offchip=DRAM | {"weight_bandwidth": "8 bit/cycle"}), on(("a", [0])))
    assert scme.latency == max(512, WEIGHT_BITS / 8) + 1024 + 512
    scme = run(ONE, chip(offchip=DRAM | {"weight_bandwidth": "1 bit/cycle"}), on(("a", [0])))
    assert scme.latency == WEIGHT_BITS + 1024 + 512


# Bursts


@pytest.mark.parametrize(
    ("layout", "tile", "runs", "run_bytes"),
    [
        (None, {"OX": 1}, 16 * 16 * 16, 1),  # a column one element wide pays a burst per row
        (None, {"OY": 1}, 16 * 16, 16),
        (None, {"OY": 4}, 16 * 4, 64),
        ("channels_first", {"OY": 3}, 16 * 5 * 2 + 16, 32),  # 48 B are two bursts, and the last 16 B one
        ("channels_last", {"OX": 1}, 16 * 16, 16),
        ("channels_last", {"OY": 1}, 16, 256),
    ],
)
def test_each_run_of_a_block_rounds_up_to_bursts(layout, tile, runs, run_bytes):
    dram = DRAM | {"burst": "32 B"} | ({"layout": layout} if layout else {})
    scme = run(ONE, chip(offchip=dram), on(("a", [0], {"tile": tile})))
    map_bits = 8 * runs * max(run_bytes, 32)
    assert (scme.offchip_read_bits, scme.offchip_write_bits) == (map_bits + WEIGHT_BITS, map_bits)
    assert scme.energy_breakdown["offchip"] == 10 * (2 * map_bits + WEIGHT_BITS)
    assert scme.link_utilization["Core(1) <-> Any"] * scme.latency == pytest.approx((2 * map_bits + WEIGHT_BITS) / 64)


def test_a_transposed_read_pays_for_its_stride():
    nodes = [
        helper.make_node("Transpose", ["x"], ["t"], perm=[1, 0]),
        helper.make_node("MatMul", ["t", "w"], ["y"], "a"),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [32, 32]) for name in "xy")
    weights = numpy_helper.from_array(np.ones((32, 32), np.float32), "w")
    model = helper.make_model(helper.make_graph(nodes, "toy", [x], [y], [weights]))
    scme = run(model, chip(offchip=DRAM | {"burst": "32 B"}), on(("a", [0], {"tile": {"OX": 1}})))
    assert scme.offchip_read_bits == 8 * (32 * 32 * 32 + 32 * 32)


def test_efficiency_slows_the_port():
    assert run(ONE, chip(offchip=DRAM | {"efficiency": 0.5}), on(("a", [0]))).latency == 2 * (512 + 32 + 512) + 1024


# The host


def test_a_priced_host_takes_its_latency_and_its_operations():
    host = {"throughput": "4 op/cycle", "latency": "100 cycles", "op_energy": "2 pJ"}
    scme = run(chain(("a", 16, 1), ("b", "Softmax")), chip(core={"runs": ["conv"]}, host=host), on(("a", [0])))
    operations = 4096 * scme.workload.layers[1].ops_per_point
    assert scme.latency == 512 + 32 + 1024 + 512 + 100 + operations / 4
    assert scme.energy_breakdown["host"] == 2 * operations
    assert scme.is_complete
    assert not any("INCOMPLETE" in note for note in scme.assumptions)


def test_a_multiply_accumulate_on_the_host_is_two_operations():
    hardware = read_hardware(chip(core={"runs": ["pool"]}, host={"throughput": "1 GOP/s"}))
    assert run(ONE, hardware).latency == 2 * 65_536


# Full buffers


def with_outputs(model, *names):
    model.graph.output.extend(helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names)
    return model


@pytest.mark.parametrize("upper", ["256 B", "400 B"])
def test_a_block_on_its_way_down_passes_the_victim_on_its_way_up(upper):
    model = chain(*((name, 16, 1) for name in "abcd"), ("e", "Add"), side=4)
    model.graph.node[4].input.append("a_out")
    buffers = [l2([0], "256 B")[0] | {"name": "l1"}, *l2([0], upper)]
    run(model, chip(size="800 B", buffers=buffers), on(("*", [0])))


def test_at_depth_0_a_core_goes_on_when_a_multicast_has_filled_its_buffer():
    model = with_outputs(chain(*((name, 16, 1) for name in "abcd"), side=4), "c_out")
    model.graph.node[2].input[0], model.graph.node[3].input[0] = "a_out", "b_out"
    wide = {"bandwidth": "4096 bit/cycle"}
    buses = [{"bus": [0, 1, "l2"], "network": "A"} | wide, {"bus": [2, "l2"], "network": "B"} | wide]
    buffer = {"name": "l2", "size": "1 MiB", "cores": "all", "energy": "1 pJ/bit"}
    hardware = chip(3, buffers=[buffer], links=buses, offchip=DRAM | wide)
    run(model, hardware, on(("a", [0]), ("b", [1]), ("c", [2]), ("d", [0]), prefetch=0))


def test_at_depth_0_a_core_waits_for_room_in_a_full_buffer():
    model = with_outputs(chain(*((name, 16, 1) for name in "abc"), side=4), "a_out", "b_out")
    slow = {"read_bandwidth": "64 bit/cycle", "write_bandwidth": "1 bit/cycle", "energy": "1 pJ/bit"}
    hardware = chip(offchip=slow, buffers=l2([0], "256 B", holds=["inputs", "outputs"]))
    first, _, third = run(model, hardware, on(("*", [0]), prefetch=0)).schedule.tiles
    assert third["start"] >= first["end"] + 8 * 256  # the second result has room once the first has left, bit by bit
