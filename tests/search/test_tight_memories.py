"""Plans that are constructed for small memories, against traffic by arithmetic."""

import pytest
from toys import chip

import stream_sim
from stream_sim.checker import check_schedule

BYTE_SUMS = {"accumulator": "8 bit", "op_energy": "0 pJ"}


def products(rows, *widths):
    layers = [{"name": f"p{n}", "op": "matmul", "columns": width} for n, width in enumerate(widths[1:])]
    return {"layers": [layers[0] | {"input": [rows, widths[0]]}, *layers[1:]]}


def least_bytes(network, size):
    best = stream_sim.explore(network, chip(size=size, core=BYTE_SUMS), objectives="energy")[0]
    assert check_schedule(best.schedule.as_dict()) == [] and best.energy_gap >= 1
    return (best.offchip_read_bits + best.offchip_write_bits) // 8


def test_a_product_keeps_a_square_of_sums_that_nearly_fills_the_memory():
    # 64 x 64 sums stay, so each of the two operands comes 8 times. No halving of 512 fits 5 KiB better.
    assert least_bytes(products(512, 512, 512), "5 KiB") <= (2 * 8 + 1) * 512 * 512


def test_tiles_need_not_be_halves():
    # A third of the weights fits, but not half, so the input comes three times rather than four.
    assert least_bytes(products(4096, 96, 384), "15 KiB") <= 3 * 4096 * 96 + 96 * 384 + 4096 * 384


def test_two_products_fuse_through_a_cut_reduction():
    # 128 rows of the input and of the sums take 16 KiB. The 1,024 columns in between pass a few at a time.
    weight_bytes, passes = 2 * 64 * 1024, 512 // 128
    assert least_bytes(products(512, 64, 1024, 64), "20 KiB") <= passes * weight_bytes + 2 * 512 * 64


@pytest.mark.parametrize(("accumulator_bits", "result_bits"), [(32, 0), (8, 0), (4, 8)])
def test_results_take_the_room_of_their_sums_if_those_are_as_wide(accumulator_bits, result_bits):
    hardware = chip(core={"accumulator": f"{accumulator_bits} bit"})
    mapping = {"layers": [{"match": "p0", "tile": {"C": 8}}], "prefetch": 0}
    scme = stream_sim.evaluate(products(16, 32, 24), hardware, mapping)
    assert scme.peak_memory_bits == 8 * 8 * (16 + 24) + 16 * 24 * (accumulator_bits + result_bits)
    assert stream_sim.check(scme) == []


def test_the_checker_refuses_results_in_the_room_of_narrower_sums():
    mapping = {"layers": [{"match": "p0", "tile": {"C": 8}}]}
    schedule = stream_sim.evaluate(
        products(16, 32, 24), chip(core={"accumulator": "4 bit"}), mapping
    ).schedule.as_dict()
    last = schedule["tiles"][-1]
    next(each for each in schedule["residencies"] if each["block"] in last["writes"])["start"] = last["end"]
    assert "residency-missing" in {violation.rule for violation in check_schedule(schedule)}
