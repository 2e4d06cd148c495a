"""One layer alone, from off-chip memories that differ."""

import pytest
from toys import chain, chip

import stream_sim
from stream_sim.support.errors import InputError

NET = chain(("conv", 64, 1), channels=64, side=1)
WEIGHT_BITS, VECTOR_BITS = 64 * 64 * 8, 64 * 8
DRAM = {"name": "dram", "bandwidth": "4096 bit/cycle", "energy": "10 pJ/bit"}
FLASH = {"name": "flash", "holds": ["weights"], "bandwidth": "1 bit/cycle", "energy": "30 pJ/bit"}


def cost(**top):
    return stream_sim.cost_layer(NET, chip(**top), "conv", from_offchip=True)


def test_each_operand_comes_from_the_memory_that_holds_it():
    found = cost(offchip=[DRAM | {"holds": ["inputs", "outputs"]}, FLASH])
    assert found.energy_pj == pytest.approx(64 * 64 * 0.5 + WEIGHT_BITS * 30 + 2 * VECTOR_BITS * 10)
    assert WEIGHT_BITS <= found.cycles <= WEIGHT_BITS + 64 + 2  # at worst, nothing overlaps


def test_weights_keep_to_their_own_channel():
    assert WEIGHT_BITS <= cost(offchip=DRAM | {"weight_bandwidth": "1 bit/cycle"}).cycles <= WEIGHT_BITS + 64 + 2


@pytest.mark.parametrize(
    ("top", "words"),
    [
        ({"offchip": DRAM | {"burst": "32 B"}}, 'the bursts of "dram"'),
        ({"offchip": [DRAM, FLASH]}, "several off-chip memories that hold weights"),
        ({"buffers": [DRAM | {"name": "l2", "size": "1 MiB", "cores": [0]}]}, 'the buffer "l2"'),
    ],
)
def test_what_a_loop_nest_cannot_price_is_refused(top, words):
    with pytest.raises(InputError, match=words):
        cost(**top)
