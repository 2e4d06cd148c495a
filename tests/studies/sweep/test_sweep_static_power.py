"""Static power goes with area."""

import pytest
from toys import chip

import stream_sim
from stream_sim.utils import load_scme

LAYER = {"layers": [{"name": "a", "op": "conv", "input": [16, 8, 8], "channels": 16, "kernel": 1}]}
AREA = {"pe": "1024 um2", "sram_bit": "1 um2"}  # so 64 PEs take as much as 8 KiB


@pytest.mark.parametrize(
    ("vary", "core", "expected_mw"),
    [
        ({"sram.size": ["8 KiB"]}, {}, 10 + 4),
        ({"sram.size": ["40 KiB"]}, {}, 3 * (10 + 4)),
        ({"sram.size": ["40 KiB"]}, {"area": "5 mm2"}, 3 * (10 + 4)),
        ({"sram.size": ["40 KiB"], "clock": ["2 GHz"]}, {}, 3 * (10 + 4)),
        ({"array.rows": [24]}, {}, 2 * (10 + 4)),
        ({"cores.matrix.count": [3]}, {}, 3 * (10 + 4)),
        ({"matrix.area": ["10 mm2"]}, {"area": "5 mm2"}, 2 * (10 + 4)),
        ({"sram.size": ["40 KiB"], "matrix.static_power": ["7 mW"]}, {}, 7 + 3 * 4),
        ({"sram.size": ["40 KiB"], "static_power": ["1 mW"]}, {}, 3 * 10 + 1),
    ],
)
@pytest.mark.slow
@pytest.mark.sampled(4)
def test_static_power_follows_area_unless_it_is_varied(tmp_path, vary, core, expected_mw):
    hardware = chip(size="8 KiB", core={"static_power": "10 mW"} | core, static_power="4 mW")
    keys = {"workloads": [{"workload": LAYER}], "hardware": hardware, "vary": vary, "area": AREA}
    (row,) = stream_sim.sweep(keys | {"search": {"evaluations": 1}}, tmp_path, jobs=1)["rows"]
    static_pj = load_scme(tmp_path / row["point"])[0].energy_breakdown["static"]
    assert static_pj == pytest.approx(1e6 * expected_mw * row["latency_ms"])
