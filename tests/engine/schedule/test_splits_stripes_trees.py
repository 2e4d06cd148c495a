"""Uneven parts, vertical stripes and multicast along trees, by arithmetic."""

import pytest
from toys import chain, chip, on

import stream_sim
from stream_sim.checker import check_schedule

ONE = chain(("a", 16, 1))
MAP_BITS = 32_768


def run(*inputs):
    schedule = (scme := stream_sim.evaluate(*inputs)).schedule.as_dict()
    assert check_schedule(schedule) == []
    return scme, schedule


@pytest.mark.parametrize("shares", [[12, 4], [3, 1]])
def test_uneven_parts_are_in_proportion(shares):
    _, schedule = run(ONE, chip(2), on(("a", [1, 0], {"split": {"OY": shares}})))
    assert {tile["core"]: tile["ranges"]["OY"] for tile in schedule["tiles"]} == {1: [0, 12], 0: [12, 16]}


@pytest.mark.parametrize(
    ("split", "message"),
    [({"OY": [1, 99]}, "would be empty"), ({"K": 2, "OY": [1, 2]}, "only the first loop may have uneven parts")],
)
def test_uneven_parts_that_cannot_be_are_refused(split, message):
    with pytest.raises(stream_sim.InputError, match=message):
        run(ONE, chip(4), on(("a", [0, 1, 2, 3], {"split": split})))


def test_stripes_go_down_before_they_go_across():
    rule = {"tile": {"OY": 8, "OX": 8}, "scan": "stripes", "first_stripe": 5}
    _, schedule = run(ONE, chip(), on(("a", [0], rule)))
    columns = [[0, 5], [5, 13], [13, 16]]
    assert [tile["ranges"] for tile in schedule["tiles"]] == [
        {"OY": rows, "OX": stripe} for stripe in columns for rows in ([0, 8], [8, 16])
    ]


@pytest.mark.slow
def test_a_stack_too_wide_for_its_memory_runs_in_stripes_without_spilling():
    # Three lines of the input and three of the map between are 6 x 16 x 256 = 24,576 B. The chip has 16,384.
    model, hardware = chain(("a", 16, 3), ("b", 16, 3), side=256), chip(size="16 KiB")
    rows, _ = run(model, hardware, on(("*", [0], {"tile": {"OY": 1, "OX": 33}}), stacks="all"))
    stripes = {"tile": {"OY": 1, "OX": 33}, "scan": "stripes"}
    trailing = on(("b", [0], stripes | {"first_stripe": 32}), ("a", [0], stripes), stacks="all")
    striped, _ = run(model, hardware, trailing)
    image_bits = 8 * 16 * 256 * 256
    # Only the two columns that stripes share, at each of 7 seams, may leave the chip.
    assert striped.offchip_write_bits <= image_bits + 7 * 2 * 256 * 16 * 8
    assert rows.offchip_read_bits + rows.offchip_write_bits > striped.offchip_read_bits + striped.offchip_write_bits


def test_one_transfer_fills_a_mesh_along_a_tree():
    links = [{"mesh": {"rows": 2, "cols": 2}, "bandwidth": "64 bit/cycle", "latency": "3 cycles", "energy": "1 pJ/bit"}]
    mapping = on(("a", [0]), ("b", [1, 2, 3], {"split": {"K": 3}}))
    scme, schedule = run(chain(("a", 16, 1), ("b", 24, 1)), chip(4, links=links), mapping)
    (transfer,) = [t for t in schedule["transfers"] if schedule["blocks"][t["block"]]["tensor"] == "a_out"]
    assert sorted(transfer["targets"]) == ["core1.sram", "core2.sram", "core3.sram"]
    assert transfer["end"] - transfer["start"] == 2 * 3 + MAP_BITS / 64  # the far corner is two hops away
    assert scme.energy_breakdown["links"] == 3 * MAP_BITS
