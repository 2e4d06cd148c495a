"""What users of the second release stored keeps opening."""

import json
import shutil

import pytest
from test_promises import HERE, MACS, holds

import stream_sim
from stream_sim.utils import load_scme

STORED, LAYERS = HERE / "format_2", HERE / "format_1/layers.yaml"
OFFCHIP_BITS = 5 * (16 * 8 * 8 + 16 * 16 * 9 + 8 * 16) + 8 * 8 * 8 * 8  # the input and the weights are packed


def cycles(clock_ratio):
    """Half of the MACs are skipped. With no prefetch, nothing overlaps."""
    return MACS / 2 / 64 / clock_ratio + OFFCHIP_BITS / 64


def test_stored_yaml_files_and_their_result_have_the_figures():
    mappings = STORED / "mapping.yaml", STORED / "run/mapping.yaml"
    for scme in (*(stream_sim.evaluate(LAYERS, STORED / "chip.yaml", x) for x in mappings), *load_scme(STORED / "run")):
        assert (scme.latency, scme.offchip_read_bits + scme.offchip_write_bits) == (cycles(0.5), OFFCHIP_BITS)
    assert stream_sim.evaluate(STORED / "scenario.yaml", STORED / "chip.yaml").meets_deadlines


@pytest.mark.parametrize("folder", ["run", "streams"])
def test_a_stored_result_opens_whole(folder, tmp_path):
    front, summary = load_scme(STORED / folder), json.loads((STORED / folder / "summary.json").read_bytes())
    for scme, then in zip(front, summary["solutions"], strict=True):
        now = scme.latencies, scme.interval_cycles, scme.energy, scme.power_mw
        assert now == tuple(then[key] for key in ("latencies_cycles", "interval_cycles", "energy_pj", "power_mw"))
    schedule = front[0].full_schedule or front[0].schedule
    assert holds(schedule.as_dict(), json.loads((STORED / folder / "schedule.json").read_bytes()))
    assert stream_sim.check(STORED / folder) == []
    for source in (STORED / folder, STORED / folder / "report.json"):
        assert stream_sim.analyze(source, out=tmp_path / source.name)["front"][0]["energy_pj"] == front[0].energy


def test_a_stored_sweep_opens_and_runs_again(tmp_path):
    folder = shutil.copytree(HERE, tmp_path / "copy") / "format_2"
    rows, expected = json.loads((folder / "sweep/sweep.json").read_bytes())["rows"], [cycles(0.5), cycles(1)]
    again = stream_sim.sweep(folder / "sweep.yaml", folder / "sweep", jobs=1)
    assert [row["latency_cycles"] for row in again["rows"]] == expected
    assert [load_scme(folder / "sweep" / row["point"])[0].latency for row in rows] == expected
