import pytest
from toys import chip

from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.studies.optimize.doubling import doublings


def test_a_doubled_memory_leaks_more_and_a_doubled_port_does_not():
    hardware = read_hardware(chip(core={"static_power": "10 mW"}, static_power="4 mW"))
    chips = {each.resource: each.accelerator for each in doublings(hardware)}
    sram_um2, pes_um2 = 2**23 * 0.42, 64 * (6350 / 16 + 278)
    for resource, factor in (("sram size", 1 + sram_um2 / (sram_um2 + pes_um2)), ("off-chip bandwidth", 1)):
        found = chips[resource].cores[0].static_pj_per_cycle, chips[resource].static_pj_per_cycle
        assert found == pytest.approx((10 * factor, 4 * factor))
