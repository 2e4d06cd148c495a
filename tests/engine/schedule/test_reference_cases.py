import json

import pytest
from reference_cases import CASES

import stream_sim
from stream_sim.checker import check_schedule


@pytest.mark.parametrize("name", CASES)
def test_case_falls_in_its_ranges(name):
    best = CASES[name].explore(evaluations=500)[0]
    schedule = best.schedule.as_dict()
    assert check_schedule(schedule) == []
    figures = {"latency_cycles": best.latency, "energy_pj": best.energy} | vars(best)
    for transfer in schedule["transfers"]:
        block = schedule["blocks"][transfer["block"]]
        figures[f"moved_bits:{block['tensor']}"] = figures.get(f"moved_bits:{block['tensor']}", 0) + block["bits"]
    for figure, (least, most) in CASES[name].ranges.items():
        assert least <= figures[figure] <= most, figure


@pytest.mark.parametrize("name", ["resnet50_ts", "light_squeezenet", "light_vgg19"])
@pytest.mark.sampled(3)
def test_real_model_runs_all_its_macs(shared, name):
    facts = json.loads((shared / "models" / f"{name}.json").read_text("utf-8"))
    best = stream_sim.explore(shared / "models" / f"{name}.onnx", "quad_core", dims=facts["dims"], evaluations=100)[0]
    schedule = best.schedule.as_dict()
    assert best.is_complete
    assert sum(tile["macs"] for tile in schedule["tiles"]) == facts["total_macs"]
    assert check_schedule(schedule) == []


@pytest.mark.parametrize("hardware", ["single_core", "quad_core", "mesh_4x4"])
@pytest.mark.parametrize("workload", ["resnet18", "mobilenetv2", "fsrcnn"])
@pytest.mark.slow
@pytest.mark.sampled(4)
def test_bundled_examples_run(workload, hardware):
    best = stream_sim.explore(workload, hardware, evaluations=20)[0]
    assert best.is_complete
    assert check_schedule(best.schedule.as_dict()) == []
