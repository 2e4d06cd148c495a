"""A cache in front of off-chip memory, by arithmetic. Nothing overlaps, so a latency is a sum.

The port moves 8 B a cycle, and a miss 2 B. The layer has 4096 B of inputs and of outputs, 256 B of weights, and
1024 steps.
"""

import pytest
from toys import chain, chip, on

import stream_sim
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.hardware.writer import hardware_entries

ALL_BYTES, STEPS = 4096 + 256 + 4096, 1024
MISSES = (4096 + 256 + 2 * 4096) // 2  # a write reads its lines and writes them back


def cached(size_bytes, **top):
    cache = {"size": f"{size_bytes} B", "miss_bandwidth": "2 B/cycle"}
    return chip(offchip={"bandwidth": "8 B/cycle", "energy": "1 pJ/bit", "cache": cache}, **top)


def latency(hardware, **rule):
    scme = stream_sim.evaluate(chain(("a", 16, 1)), hardware, on(("a", [0], {"split": "none"} | rule), prefetch=0))
    assert stream_sim.check(scme) == []
    return scme.latency


@pytest.mark.parametrize(("size_bytes", "miss_cycles"), [(ALL_BYTES, 0), (ALL_BYTES - 1, MISSES)])
def test_a_workload_that_fits_is_warm_and_any_other_misses_each_block_once(size_bytes, miss_cycles):
    assert latency(cached(size_bytes)) == ALL_BYTES // 8 + STEPS + miss_cycles


@pytest.mark.parametrize(("size_bytes", "misses_again"), [(8000, False), (4096, True)])
def test_a_reload_hits_only_if_little_has_come_in_since(size_bytes, misses_again):
    """Both tiles read all the inputs. Between the two come 2048 B of outputs and some weights."""
    found = latency(cached(size_bytes, software={"reloads": ["inputs"]}), tile={"K": 8})
    assert found == (ALL_BYTES + 4096) // 8 + STEPS + MISSES + misses_again * 4096 // 2


def test_writes_may_miss_at_a_rate_of_their_own():
    hardware = cached(4096)
    hardware["offchip"]["cache"]["write_miss_bandwidth"] = "4 B/cycle"
    assert latency(hardware) == ALL_BYTES // 8 + STEPS + (4096 + 256) // 2 + 4096 // 4


def test_a_cache_is_written_back_and_shown():
    accelerator = read_hardware(cached(4096))
    assert read_hardware(hardware_entries(accelerator)).offchip == accelerator.offchip
    assert stream_sim.inspect(hardware=cached(4096))["hardware"]["memories"][-1]["cache"]["size_bits"] == 8 * 4096


@pytest.mark.parametrize("spare_bytes", [0, -1])
def test_compressed_weights_fill_the_cache_and_miss_by_their_stored_size(spare_bytes):
    weight_bytes = 256 // 4 + 256 // 8  # a quarter of the values, and a bit for each
    stored_bytes, misses = 2 * 4096 + weight_bytes, (3 * 4096 + weight_bytes) // 2
    hardware = cached(stored_bytes + spare_bytes, compression={"weights": "bitmask"})
    assert latency(hardware, weight_density=0.25) == stored_bytes // 8 + STEPS + misses * (spare_bytes < 0)
