"""What buffers, bursts, budgets and trees allow, and their formulas against brute force."""

import random

import numpy as np
import pytest
from checker_chips import buffered, column, link, port, priced, sharing, tree
from checker_flows import streamed
from checker_schedules import edited, hosted, reduction, relay

from stream_sim.checker import check_schedule
from stream_sim.checker.rates import burst_bits
from stream_sim.checker.records import Block, Offchip, Tensor

ALLOWED = {
    "a schedule that names no format is of format 1": (buffered, {"format": ...}),
    "a tile needs no port for a flow that has none": (
        streamed,
        {"tiles.0.port_cycles.rw": ..., "memories.0.has_free_flows": True},
    ),
    "a spilled partial sum is freed after its read": (reduction, {"offchip.0.peak_bits": 48 + 48 + 32}),
    # x, and in cycle 16 to 23 z. At the very end y takes z's place; u lasts no cycle.
    "what lasts no cycle takes no room": (hosted, {"offchip.0.peak_bits": 32 + 32}),
    "the use at the very end counts": (
        hosted,
        {"tensors.5.bits": 16, "blocks.7.bits": 64, "offchip.0.peak_bits": 32 + 64},
    ),
    "an output stays for ever": (priced, {"tensors.1.output_boxes": [[[0, 1]]], "offchip.0.peak_bits": 88}),
    "a fractional host": (
        priced,
        {"host.ops_per_cycle": 10 / 3, "layers.1.host_ops": 6, "host_calls.1.energy_pj": 18, "energy_pj": 53.5},
    ),
    "a row stored as a column pays the same bursts": (
        column,
        {"tensors.0.stored_axes": [1, 0], "blocks.0.box": [[1, 2], [0, 4]]},
    ),
    "separate read and write budgets": (
        buffered,
        {"memories.5.ports": [port("r", 8, "read"), port("w", 8, "write")]},
    ),
    "a route through a buffer's node": (
        buffered,
        {
            "links.+": link("far>1", "link", [7, 1], 16, 0, 0),
            "transfers.1.links": ["flash.w", "0>far", "far>1"],
        },
    ),
    "a memory with only a read port writes freely": (sharing, {"memories.2.ports": [port("budget", 8, "read")]}),
    "a port at its own node": (
        tree,
        {
            "links.0.cores": [4],
            "links.+": link("4>0", "link", [4, 0], 8, 0, 0),
            "transfers.0.links": ["port", "4>0", "0>3", "0>1"],
        },
    ),
    "a port that attaches everywhere enters at one node": (tree, {"links.0.cores": [0, 1, 2, 3]}),
    "a branch of two links": (tree, {"transfers.0.links": ["port", "0>1", "0>3", "1>2"]}),
}


@pytest.mark.parametrize("name", ALLOWED)
def test_it_is_allowed(name):
    assert check_schedule(edited(*ALLOWED[name])) == []


def test_the_prefetch_depth_does_not_bind_a_buffer():
    def early(edits):
        edits |= {"transfers.2": {"start": 3, "end": 6}, "residencies.1.start": 3}
        return {found.rule for found in check_schedule(edited(relay, edits))}

    as_buffer = {"memories.0.buffer": True, "cores.0": {"inputs": "w0", "outputs": "w0"}}
    assert early({}) - early(as_buffer) == {"prefetch"}


def test_burst_bits_match_a_walk_over_addresses():
    rng = random.Random(0)
    for _ in range(300):
        shape = [rng.randint(1, 4) for _ in range(rng.randint(1, 4))]
        axes, burst = rng.sample(range(len(shape)), len(shape)), rng.choice([1, 8, 24, 64])
        box = tuple(tuple(sorted(rng.sample(range(size + 1), 2))) for size in shape)
        inside = np.zeros(shape, dtype=bool)
        inside[tuple(slice(*pair) for pair in box)] = True
        addresses = np.flatnonzero(inside.transpose(axes))
        runs = np.split(addresses, np.flatnonzero(np.diff(addresses) > 1) + 1)
        due = sum(len(range(0, 4 * len(run), burst)) * burst for run in runs)
        tensor = Tensor("x", shape, 4, "input", [], stored_axes=axes)
        memory = Offchip(name="dram", read_pj_per_bit=0, write_pj_per_bit=0, burst_bits=burst)
        assert burst_bits(Block("x", box, 4 * len(addresses)), tensor, memory) == due


def test_partial_sums_are_one_run():
    tensor = Tensor("y", [4, 4], 8, "activation", [])
    memory = Offchip(name="dram", read_pj_per_bit=0, write_pj_per_bit=0, burst_bits=48)
    assert burst_bits(Block("y", ((0, 4), (0, 1)), 128, partial=True), tensor, memory) == 144
