"""The bundled chips that are in the spirit of real ones."""

import pytest
from toys import chain

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.report.inspect.chip import summarize_chip

# The peaks that each file's sources give or imply.
PEAK_OPS_PER_SECOND = {
    "chiplet_mesh": 128e12,
    "tile_array": 16 * 512 * 1e9,
    "phone_npu": 41.64e12,
    "micro_npu": 256 * 2 * 500e6,
    "hbm_matrix": 275e12,
}


@pytest.mark.parametrize("name", PEAK_OPS_PER_SECOND)
def test_a_chip_has_its_peak_and_runs_a_small_network(name):
    scme = stream_sim.evaluate(chain(("a", 32, 3), ("act", "Elu"), ("b", 16, 1), ("soft", "Softmax")), name)
    assert check_schedule(scme.schedule.as_dict()) == []
    assert scme.host_ops == ["soft"] * (name == "micro_npu")
    products = [core for core in summarize_chip(scme.accelerator)["core_types"] if "conv" in core["runs"]]
    assert sum(core["peak_ops_per_second"] for core in products) == pytest.approx(PEAK_OPS_PER_SECOND[name], rel=0.002)
