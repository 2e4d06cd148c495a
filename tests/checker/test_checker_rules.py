"""Valid schedules pass, and a fault of each kind is caught under its rule."""

import copy
from pathlib import Path
from typing import get_args

import pytest
from checker_chips import CHIPS, buffered, column, port, priced, sharing, tree
from checker_flows import FLOWS, nested, routed, streamed, striped, with_host
from checker_schedules import (
    LOAD_A0,
    STORE_A0,
    VALID,
    block,
    edited,
    host_call,
    hosted,
    pipeline,
    reduction,
    relay,
    serial,
    stays,
    transfer,
    two_frames,
)

from stream_sim.checker import check_schedule
from stream_sim.checker.violation import Rule

SECOND_DRAM = {"name": "flash", "read_pj_per_bit": 10, "write_pj_per_bit": 20}

# For each rule: a valid schedule, the edits that break it, and words of the message.
BROKEN = {
    "reference": [
        (pipeline, {"tiles.0.reads": [0, 7]}, "block 7"),
        (pipeline, {"tiles.0.writes": [-1]}, "block -1"),
        (pipeline, {"tiles.0.core": 4}, "core 4"),
        (pipeline, {"tiles.0.layer": "c"}, "layer 'c'"),
        (pipeline, {"tiles.0.ranges": {"X": [0, 1]}}, "loop 'X'"),
        (pipeline, {"tiles.0.cause": ["host_call", 0]}, "host_call 0"),
        (pipeline, {"transfers.0.block": 7}, "block 7"),
        (pipeline, {"transfers.0.source": "disk"}, "'disk'"),
        (pipeline, {"transfers.0.links": ["wire"]}, "'wire'"),
        (pipeline, {"residencies.0.memory": "dram"}, "on-chip memory 'dram'"),
        (pipeline, {"blocks.0.tensor": "q"}, "tensor 'q'"),
        (pipeline, {"layers.0.inputs": ["q"]}, "tensor 'q'"),
        (pipeline, {"layers.0.dims.FZ": ...}, "has loops"),
        (pipeline, {"links.1.name": "port"}, "2 links"),
        (pipeline, {"links.1.cores": [0, 1, 2]}, "not [from, to]"),
        (pipeline, {"cores.1.inputs": "a0"}, "not among its cores"),
        (buffered, {"tensors.0.home": "l2"}, "off-chip memory 'l2'"),
        (column, {"tensors.0.stored_axes": [0, 0]}, "not an order"),
        (buffered, {"links.7.memory": "a0"}, "or buffer 'a0'"),
        (buffered, {"links.8.cores": [0, 6]}, "node 6"),
        (buffered, {"memories.6.node": 6}, "not 7 or null"),
        (buffered, {"memories.0.node": 6}, "is no buffer"),
        (buffered, {"memories.0.buffers": {"weights": "w0"}}, "buffer 'w0'"),
        (buffered, {"cores.0.inputs": "l2"}, "no tile reads or writes"),
        (buffered, {"memories.5.ports.+": port("more", 8, "read")}, "several ports that read"),
        (buffered, {"memories.6.ports": [port("l2.rw", 8)]}, "2 ports"),
        (sharing, {"tiles.0.core": 0}, "port 'budget'"),
        (streamed, {"memories.0.fills": {"weights": "wr"}}, "write port 'wr'"),
        (streamed, {"memories.0.ports.0.direction": "write"}, "read port 'rw'"),
        (nested, {"memories.0.dma": "l4"}, "DMA engine 'l4'"),
        (nested, {"dmas.0.name": "l2"}, "2 DMA engines"),
        (nested, {"memories.6": {"buffers": {"activations": "l2"}}}, "above itself"),
        (routed, {"links.5.cores": [0, -1]}, "node -1"),
    ],
    "range": [
        (pipeline, {"tiles.0.end": 4}, "ends before"),
        (pipeline, {"residencies.0.start": -1}, "before cycle 0"),
        (pipeline, {"tiles.1.ranges": {"OX": [3, 5]}}, "outside 0:4"),
        (pipeline, {"tiles.1.ranges": {"OX": [2, 2]}}, "empty"),
        (pipeline, {"blocks.1.box": [[3, 5]]}, "outside the shape"),
        (pipeline, {"blocks.1.box": [[2, 4], [0, 1]]}, "outside the shape"),
        (pipeline, {"tensors.3.output_boxes": [[[0, 5]]]}, "output y[0:5]"),
        (sharing, {"tiles.0.port_cycles": {"budget": -1}}, "negative"),
        (streamed, {"transfers.0.sent": ...}, "no `sent`"),
        (streamed, {"transfers.0.sent": 4}, "no `sent`"),
    ],
    "core-overlap": [(pipeline, {"tiles.0.end": 9}, "tile 1 (a on core 0, cycles 8-10) starts while tile 0")],
    "core-allowed": [
        (pipeline, {"layers.1.cores": [2]}, "only cores [2]"),
        (pipeline, {"layers.1.cores": []}, "only the host"),
    ],
    "tile-duration": [
        (pipeline, {"tiles.0.end": 6}, "4 operations on 2 PEs"),
        (pipeline, {"layers.0.ops_per_point": 2}, "8 operations"),
        (reduction, {"layers.0.ops_per_point": 1.5}, "3 operations"),
        (streamed, {"tiles.0.cycles": 3}, "its 3 cycles"),
    ],
    "kept-weights": [
        (streamed, {"tiles.0.keeps_weights": True}, "tile 0"),
        (streamed, {"tiles.0.reads": [0]}, "tile 1"),
        (routed, {"tiles.1.keeps_weights": True}, "tile 1"),
    ],
    "tile-cover": [
        (pipeline, {"tiles.1.ranges": {"OX": [1, 3]}}, "the same points"),
        (pipeline, {"tiles.1.ranges": {"OX": [2, 3]}}, "6 of its 8"),
        (hosted, {"layers.0.cores": [0]}, "0 of its 1"),
    ],
    "macs": [
        (pipeline, {"layers.0.macs": 9}, "the layer has 9"),
        (pipeline, {"tiles.0.macs": 3, "tiles.1.macs": 5}, "3 MACs for 4 points"),
    ],
    "host-call": [
        (hosted, {"host_calls.2": ...}, "0 host calls, not 1"),
        (hosted, {"host_calls.+": host_call("last", 23, [], [], None)}, "2 host calls, not 1"),
        (hosted, {"host_calls.2.layer": "b"}, "1 host calls, not 0"),
        (hosted, {"host_calls.0": {"start": 1, "end": 1}}, "listed after"),
        (priced, {"host_calls.1": {"start": 4, "end": 8}}, "starts while host call 0"),
    ],
    "host-duration": [
        (priced, {"host_calls.0.end": 4}, "take 5 cycles"),
        (priced, {"host.latency_cycles": 1}, "take 4 cycles"),
        (priced, {"host": None}, "take 0 cycles"),
        (lambda: with_host(4, 1), {}, "at least 5 cycles"),
    ],
    "operand": [
        (pipeline, {"layers.0.inputs": ["x"]}, "no input"),
        (pipeline, {"layers.0.outputs": ["y"]}, "no output"),
        (hosted, {"host_calls.2.reads": [0]}, "no input"),
    ],
    "block-bits": [
        (pipeline, {"blocks.0.bits": 15}, "not 2 × 8"),
        (reduction, {"blocks.2.bits": 8}, "not 1 × 32"),
        (reduction, {"cores.1.accumulator_bits": 48}, "not 1 × 48"),
    ],
    "block-overlap": [(pipeline, {"blocks.1.box": [[1, 3]]}, "block 0 (x[0:2]) overlaps block 1 (x[1:3])")],
    "block-cover": [(pipeline, {"tensors.2.shape": [5]}, "4 of its 5")],
    "block-writer": [
        (pipeline, {"tiles.1.writes": [2]}, "2 writers"),
        (pipeline, {"tiles.1.writes": []}, "0 writers"),
        (pipeline, {"tensors.2.kind": "input"}, "1 writers, not 0"),
    ],
    "tile-output": [
        (pipeline, {"tiles.0.writes": [2, 3], "tiles.1.writes": []}, "writes 4 of its 4"),
        (pipeline, {"blocks.2": block("t", 0, 1), "blocks.3": block("t", 1, 4)}, "writes 1 of its 4"),
    ],
    "partial-sum": [
        (reduction, {"tiles.0.writes": []}, "writes no partial sums"),
        (reduction, {"tiles.0.reads": [0, 1, 2]}, "reads partial-sum blocks [2], not []"),
        (reduction, {"tiles.1.reads": [0, 1]}, "reads partial-sum blocks [], not [2]"),
        (reduction, {"tiles.1.writes": []}, "writes partial-sum blocks [], not [2]"),
        (reduction, {"tiles.2.reads": [0, 1]}, "reads partial-sum blocks [], not [2]"),
        (reduction, {"tiles.2.writes": [2, 3]}, "writes partial-sum blocks [2], not []"),
        (reduction, {"tiles.1.writes": [2, 3], "tiles.2.writes": []}, "before its reduction ends"),
        (reduction, {"tiles.1.end": 35}, "starts before tile 1"),
        (reduction, {"layers.0.dims": {"C": 8}}, "sums 6 terms, not 8"),
        (reduction, {"tensors.2.shape": [2], "blocks.2.box": [[1, 2]]}, "not the box"),
        (reduction, {"blocks.+": reduction()["blocks"][2]}, "begins 0 chains"),
        (hosted, {"blocks.6.partial": True}, "host call 2"),
    ],
    "tile-read": [
        (pipeline, {"tiles.2.reads": [2, 3]}, "not whole until cycle 13"),
        (pipeline, {"tiles.1.reads": [0, 1, 6]}, "leaves at cycle 7"),
        (pipeline, {"residencies.0.end": 6}, "leaves at cycle 6"),
        (
            pipeline,
            {"transfers.0.targets": ["a0"], "residencies.8.memory": "a0"},
            "from w0, but the block is not",
        ),
        (relay, {"residencies.4.memory": "out3"}, "from in3, but the block is not"),
        (reduction, {"cores.0.outputs": "w0"}, "(partial sums of y[0:1]) from w0"),
        (reduction, {"residencies.2": ..., "residencies.1.end": 35}, "stale"),
        (hosted, {"tiles.2": {"start": 11, "end": 15}}, "not whole until cycle 12"),
    ],
    "transfer-source": [
        (pipeline, {"transfers.3": {"start": 6, "end": 9}}, "not whole until cycle 7"),
        (pipeline, {"residencies.2.end": 9}, "leaves at cycle 9"),
        (pipeline, {"transfers.3.source": "w0"}, "not there"),
        (pipeline, {"transfers.3.source": "dram"}, "no current copy"),
        (reduction, {"transfers.2.start": 21}, "no current copy"),
        (reduction, {"transfers.3.source": "dram"}, "no current copy"),
        (reduction, {"offchip.+": SECOND_DRAM, "transfers.2.source": "flash"}, "no current copy"),
        (reduction, {"transfers.3.start": 29}, "rewriting"),
        (reduction, {"transfers.2.end": 30}, "rewriting"),
        (reduction, {"residencies.1.end": 38, "residencies.2": ..., "transfers.4.block": 2}, "stale"),
        (hosted, {"host_calls.1.end": 1}, "no current copy"),
        (buffered, {"transfers.2.start": 4}, "not whole until cycle 5"),
    ],
    "host-read": [
        (hosted, {"host_calls.2.start": 22}, "block 6"),
        (hosted, {"host_calls": [hosted()["host_calls"][i] for i in (1, 0, 2)]}, "block 1"),
        (priced, {"host_calls.1": {"start": 4, "end": 8}}, "block 1"),
    ],
    "output": [
        (pipeline, {"transfers.6": ...}, "block 5"),
        (pipeline, {"tensors.2.output_boxes": [[[1, 2]]]}, "block 2"),
    ],
    "output-size": [(pipeline, {"outputs": [{"shape": [99], "tensors": []}]}, "99 elements")],
    "residency-missing": [
        (pipeline, {"residencies.6": ...}, "tile 2"),
        (reduction, {"residencies.4": ...}, "transfer 0"),
        (relay, {"residencies.6.memory": "in3"}, "in out3"),
    ],
    "residency-start": [
        (pipeline, {"residencies.0.start": 1}, "with 0"),
        (pipeline, {"residencies.0.start": 3}, "with 0"),
        (pipeline, {"transfers.+": pipeline()["transfers"][1]}, "with 2"),
        (reduction, {"residencies.6.preloaded": ...}, "with 0"),
    ],
    "residency-end": [
        (pipeline, {"residencies.0.end": 8}, "at cycle 7"),
        (pipeline, {"residencies.2.end": 7}, "at cycle 10"),
        (pipeline, {"transfers.6": ...}, "at cycle 15"),
    ],
    "residency-overlap": [(reduction, {"residencies.1.end": 31}, "residency 2")],
    "preload": [
        (reduction, {"layers.0.preload": False}, "may preload"),
        (reduction, {"tensors.1.kind": "input"}, "may preload"),
        (reduction, {"residencies.6.memory": "in3"}, "may preload"),
        (reduction, {"residencies.6.start": 1}, "cycle 0"),
    ],
    "unused-transfer": [(pipeline, {"tiles.0.reads": [6]}, "transfer 1")],
    "home": [
        (buffered, {"tensors.1.home": "dram"}, "uses flash, but the home of w is dram"),
        (buffered, {"tensors.2.home": "flash"}, "uses dram, but the home of y is flash"),
    ],
    "holds": [
        (buffered, {"tensors.1.home": ...}, "holds no weights"),
        (buffered, {"offchip.0.holds": ["outputs"]}, "holds no inputs"),
        (buffered, {"offchip.0.holds": ["inputs"]}, "holds no outputs"),
        (buffered, {"memories.6.holds": ["weights"]}, "holds no inputs or outputs"),
    ],
    "staging": [
        (buffered, {"memories.2.buffers": {"weights": "far"}}, "bypasses far, the buffer of shared"),
        (buffered, {"transfers.5.source": "a0"}, "bypasses l2, the buffer of a0"),
        (nested, {"transfers.2.source": "l3"}, "bypasses l2, the buffer of a0"),
        (nested, {"transfers.3.targets": ["l3"]}, "bypasses l2, the buffer of a0"),
        (nested, {"transfers.1.source": "dram"}, "bypasses l3, the buffer of l2"),
        (nested, {"transfers.5.source": "l2"}, "bypasses l3, the buffer of l2"),
    ],
    "capacity": [
        (pipeline, {"memories.0.capacity_bits": 47}, "a0 peaks at 48 bits in cycle 5"),
        (buffered, {"memories.5.capacity_bits": 31}, "l2 peaks at 32"),
        (buffered, {"offchip.0.capacity_bits": 63}, "dram peaks at 64 bits in cycle 16"),
        (buffered, {"offchip.1.capacity_bits": 7}, "flash peaks at 8"),
    ],
    "peak": [
        (pipeline, {"memories.0.peak_bits": 47}, "is 47"),
        (pipeline, {"memories.0.peak_bits": 49}, "is 49"),
        (priced, {"offchip.0.peak_bits": 88}, "dram peaks at 80 bits in cycle 5"),
        (column, {"offchip.0.peak_bits": 64}, "dram peaks at 160"),
    ],
    "route": [
        (pipeline, {"transfers.3.links": []}, "needs a target and a link"),
        (pipeline, {"transfers.3.targets": []}, "needs a target and a link"),
        (pipeline, {"transfers.3.links": ["1>0"]}, "cannot enter 1>0"),
        (pipeline, {"transfers.3.links": ["0>1", "1>0", "0>1"]}, "a link twice"),
        (pipeline, {"transfers.3.links": ["port", "0>1"]}, "within the chip"),
        (pipeline, {"transfers.1.links": ["bus"]}, "does not begin at a port"),
        (pipeline, {"transfers.5.links": ["1>0"]}, "to a port"),
        (pipeline, {"transfers.5.links": ["port"]}, "do not reach port"),
        (pipeline, {"links.0.direction": "write"}, "which only writes"),
        (pipeline, {"links.0.direction": "read"}, "which only reads"),
        (pipeline, {"links.0.cores": [4]}, "do not reach a0"),
        (
            pipeline,
            {"links.1.cores": [0, 4], "links.2.cores": [4, 1], "transfers.3.links": ["0>1", "1>0"]},
            "enter 1>0",
        ),
        (hosted, {"transfers.0.links": ["port"]}, "do not reach shared"),
        (reduction, {"links.4.cores": [0, 3]}, "do not reach shared"),
        (reduction, {"links.4.cores": [1, 3]}, "cannot enter bus"),
        (relay, {"transfers.4.targets": ["out3"]}, "a memory twice"),
        (serial, {"offchip.+": SECOND_DRAM, "transfers.0.targets": ["flash"]}, "to a port"),
        (buffered, {"transfers.1.links": ["flash.rw", "0>1"]}, "flash.w is the port for weights"),
        (buffered, {"transfers.1.links": ["port", "0>1"]}, "no port of flash"),
        (buffered, {"transfers.5.links": ["flash.rw"]}, "no port of dram"),
        (buffered, {"links.0.direction": "weights"}, "only reads constants"),
        (serial, {"links.0.direction": "weights"}, "writes through port, which only reads"),
        (buffered, {"links.7.direction": "write"}, "only writes"),
        (buffered, {"links.7.direction": "read"}, "only reads"),
        (buffered, {"links.7.cores": [0]}, "does not reach shared"),
        (buffered, {"transfers.2.targets": ["a0", "in3"]}, "does not reach in3"),
        (buffered, {"transfers.2.links": ["bus"]}, "one port and nothing else"),
        (buffered, {"transfers.3.links": ["port"]}, "no port of l2"),
        (buffered, {"transfers.5.links": ["l2.port", "port"]}, "within the chip"),
        (buffered, {"transfers.4.links": ["1>0"]}, "do not reach far"),
        (buffered, {"transfers.6.links": ["1>0", "port"]}, "cannot enter 1>0"),
        (buffered, {"links.5.cores": [4], "links.1.cores": [4, 1]}, "cannot enter 0>1"),
        (pipeline, {"transfers.3.links": ["0>1", "1>0"]}, "on the way to no target"),
        (tree, {"transfers.0.links": ["port", "1>2", "0>1", "0>3"]}, "cannot enter 1>2"),
        (tree, {"transfers.0.links": ["port", "0>1"]}, "do not reach in3"),
        (routed, {"links.7.network": "noc1"}, "networks noc0 and noc1"),
        (routed, {"links.5.dimension": 2}, "lower dimension"),
        (routed, {"links.6.dimension": None, "links.7.dimension": -1}, "lower dimension"),
        (routed, {"transfers.1.links": ["inject"]}, "do not reach in3"),
        (nested, {"transfers.1.links": ["l2.port"]}, "no port of l3"),
        (nested, {"transfers.4.links": ["l2.port"]}, "no port of l3"),
        (striped, {"transfers.0.links": ["port", "0>1", "far"]}, "do not reach shared"),
    ],
    "stripes": [
        (striped, {"transfers.0": {"stripes": 1, "links": ["port", "0>1"]}}, "1 stripes, not 2"),
        (striped, {"offchip.0.interleave_bits": 16}, "2 stripes, not 1"),
        (striped, {"links.5.direction": "write"}, "2 stripes, not 1"),
        (striped, {"transfers.0.links.2": "port"}, "a port of its own"),
    ],
    "multicast": [
        (striped, {"transfers.0.targets.+": "a0"}, "is interleaved"),
        (pipeline, {"transfers.1.targets": ["a0", "w0"]}, "port is not a bus"),
        (tree, {"links.0.cores": [0, 3], "transfers.0.links": ["port", "0>1"]}, "port is not a bus"),
        (tree, {"transfers.0.targets": ["a0", "shared"]}, "on the way to no target"),
        (tree, {"links.6.cores": [0, 2], "transfers.0.links.+": "1>2"}, "on the way to no target"),
        (buffered, {"transfers.3.targets": ["l2", "shared"]}, "no other target"),
        (serial, {"transfers.1.targets": ["dram", "w0"]}, "no other target"),
    ],
    "transfer-duration": [
        (pipeline, {"transfers.6.end": 21}, "take 5 cycles"),
        (pipeline, {"transfers.6.end": 23}, "take 5 cycles"),
        (relay, {"transfers.1.end": 9}, "take 5 cycles"),
        (relay, {"links.4.bits_per_cycle": 3.199999999}, "take 6 cycles"),
        (column, {"transfers.0.end": 5}, "take 13 cycles"),
        (column, {"tensors.0.stored_axes": [1, 0]}, "take 7 cycles"),
        (reduction, {"offchip.0.burst_bits": 256}, "take 33 cycles"),
        (buffered, {"transfers.2.end": 6}, "at least 2 cycles"),
        (buffered, {"memories.5.ports": []}, "take 2 cycles"),
        (buffered, {"transfers.4.end": 17}, "take 5 cycles"),
        (tree, {"transfers.0.end": 16}, "take 14 cycles"),
        (tree, {"links.1.latency_cycles": 6}, "take 15 cycles"),
        (streamed, {"transfers.0": {"sent": 1, "end": 2}}, "at least 2 cycles to be sent"),
        (streamed, {"transfers.0.sent": 3}, "end 1 cycles after"),
        (striped, {"links.5.latency_cycles": 0}, "end 3 cycles after"),
        (nested, {"transfers.1": {"sent": 11, "end": 13}}, "at least 4 cycles to be sent"),
        (nested, {"dmas.1.setup_cycles": 7}, "end 7 cycles after"),
    ],
    "port-cycles": [
        (sharing, {"tiles.0.port_cycles": ...}, "must read at least 8 bits"),
        (sharing, {"memories.2.ports": [port("budget", 15)]}, "must write at least 16 bits"),
        (sharing, {"memories.2.ports": [port("budget", 23)]}, "must read and write at least 24 bits"),
        (streamed, {"tiles.1.keeps_weights": False}, "must read at least 8 bits in w0"),
        (streamed, {"tiles.1.port_cycles.rw": 1.4}, "at least 24 bits in a0"),
    ],
    "bandwidth": [
        (pipeline, {"transfers.2": {"start": 4, "end": 7}}, "of link port"),
        (pipeline, {"transfers.6": {"start": 16, "end": 21}}, "of link 1>0"),
        (serial, {"transfers.2": {"start": 5, "end": 8}}, "of link port"),
        (streamed, {"format": 1}, "of link port"),
        (streamed, {"transfers.2": {"sent": 7, "end": 8}}, "of port rw, but is 0.5 short"),
        (sharing, {"tiles.0.port_cycles": {"budget": 2}}, "port budget, but is 1 short"),
        (buffered, {"transfers.2.end": 7}, "needs 4 cycles of port l2.rw, but is 2 short"),
        (buffered, {"memories.5.ports": [port("w", 4, "write")]}, "transfer 0"),
        (buffered, {"transfers.5": {"start": 11, "end": 14}}, "is 1 short"),
    ],
    "prefetch": [
        (pipeline, {"prefetch": 0}, "fetches for tile 1"),
        (hosted, {"tiles.2.reads": [4, 5]}, "from cycle 7"),
        (relay, {"transfers.2": {"start": 3, "end": 6}, "residencies.1.start": 3}, "transfer 2"),
        (serial, {"tiles.1": {"start": 5, "end": 7}}, "starts during transfer 1"),
        (
            lambda: serial(3),
            {"prefetch": 1, "transfers.4.start": 4, "residencies.4.start": 4},
            "from cycle 5",
        ),
    ],
    "launch": [
        (lambda: pipeline() | {"software": {"launch_cycles": 1}}, {}, "needs a launch"),
    ],
    "cause": [
        (pipeline, {"tiles.0.cause": None}, "no cause"),
        (pipeline, {"tiles.0.cause": ["transfer", 0]}, "as its cause ends"),
        (streamed, {"transfers.2.cause": ["transfer", 0]}, "or is sent"),
        (hosted, {"host_calls.0.cause": ["host_call", 0]}, "after its cause"),
        (hosted, {"host_calls.0.cause": ["host_call", 1]}, "after its cause"),
    ],
    "release": [
        (two_frames, {"frames.1.release": 9}, "transfer 2"),  # its input comes from cycle 8
        (two_frames, {"frames.1.release": 12}, "tile 1"),
    ],
    "interval": [
        (two_frames, {"steady.interval_cycles": 7}, "8.0 apart"),
        (two_frames, {"steady.interval_cycles": 7.99}, "8.0 apart"),
    ],
    "latency": [
        (pipeline, {"latency_cycles": 21}, "cycle 22"),
        (pipeline, {"latency_cycles": 23}, "cycle 22"),
        (priced, {"latency_cycles": 9}, "cycle 11"),
    ],
    "energy": [
        (pipeline, {"energy_pj": 1535.00001}, "take 1535.0"),
        (pipeline, {"static_pj_per_cycle": 0}, "take 1524.0"),
        (pipeline, {"transfers.0.energy_pj": 119, "energy_pj": 1534}, "takes 120.0"),
        (pipeline, {"tiles.0.energy_pj": -7, "energy_pj": 1521}, "negative"),
        (column, {"transfers.0.energy_pj": 32 * 15}, "takes 1120.0"),
        (priced, {"host_calls.0.energy_pj": 0}, "takes 30.0"),
        (priced, {"energy_pj": 5.5}, "take 59.5"),
        (striped, {"links.5.pj_per_bit": 7}, "takes 280.0"),
    ],
}
CASES = [pytest.param(rule, *case, id=f"{rule}-{n}") for rule, cases in BROKEN.items() for n, case in enumerate(cases)]


@pytest.mark.parametrize("build", VALID + CHIPS + FLOWS)
def test_a_valid_schedule_passes_and_is_left_unchanged(build):
    schedule = build()
    before = copy.deepcopy(schedule)
    assert check_schedule(schedule) == []
    assert schedule == before


@pytest.mark.parametrize(("rule", "build", "edits", "words"), CASES)
def test_a_fault_is_caught(rule, build, edits, words):
    violations = check_schedule(edited(build, edits))
    assert any(found.rule == rule and words in found.message for found in violations), violations


@pytest.mark.parametrize("rule", get_args(Rule))
def test_a_rule_has_a_breaking_case_and_is_documented(rule):
    assert BROKEN.get(rule)
    assert f"| `{rule}` |" in (Path(__file__).parents[2] / "docs/internals/checker.md").read_text("utf-8")


@pytest.mark.parametrize("build", VALID + CHIPS + FLOWS)
def test_moving_any_start_or_end_by_one_cycle_is_caught(build):
    for key in ("tiles", "transfers", "host_calls", "residencies"):
        for index, span in enumerate(build()[key]):
            for edge, step in (("start", -1), ("start", 1), ("end", -1), ("end", 1)):
                edits = {f"{key}.{index}.{edge}": span[edge] + step}
                assert check_schedule(edited(build, edits)), edits


@pytest.mark.parametrize(
    ("bits_per_cycle", "cycles"),
    [(3.2, 5), (16 / 3, 3), (16 / 49, 49), (16 / 7, 7), (0.1 * 3 / 3, 160), (5, 4)],
)
def test_a_fractional_bandwidth_gives_exactly_one_duration(bits_per_cycle, cycles):
    for taken in (cycles - 1, cycles, cycles + 1):
        edits = {"links.4.bits_per_cycle": bits_per_cycle, "transfers.1.end": 3 + taken}
        messages = [v.message for v in check_schedule(edited(relay, edits)) if v.rule == "transfer-duration"]
        assert any(message.startswith("transfer 1 ") for message in messages) == (taken != cycles)


def test_a_block_that_is_no_output_and_has_no_reader_ends_with_its_tile():
    edits = {
        "tensors.1.output_boxes": [[[0, 2]]],
        "transfers.3": ...,
        "residencies.3.end": 13,
        "latency_cycles": 13,
        "energy_pj": 2 * 7 + 32 * 15 + 16 * 24 + 13 * 0.5,
    }
    assert check_schedule(edited(serial, edits)) == []


def test_a_block_may_return_in_the_cycle_in_which_it_left():
    edits = {
        "transfers.2": transfer(0, 16, LOAD_A0, 5, 8, ["tile", 0]),
        "transfers.1": transfer(2, 16, STORE_A0, 8, 11, ["transfer", 2]),
        "tiles.1": {"reads": [0], "cause": ["transfer", 1]},
        "residencies": stays("a0", (0, 0, 5), (0, 5, 13), (2, 3, 11), (3, 11, 16)),
    }
    assert check_schedule(edited(serial, edits)) == []


def test_a_long_schedule_passes():
    assert check_schedule(serial(count=5000, window=10)) == []
