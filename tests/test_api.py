import dataclasses
import inspect
import os
import pickle
import pprint
import struct
import subprocess
import sys

import pytest
from toys import chain, chip

import stream_sim
from stream_sim import InputError
from stream_sim.evaluation import storage
from stream_sim.pipeline.options import Options
from stream_sim.stages import (
    AcceleratorParserStage,
    GenerateCNWorkloadHybridStage,
    InterCoreMappingStage,
    IntraCoreMappingStage,
    MainStage,
    ONNXModelParserStage,
    Stage,
)
from stream_sim.utils import load_scme, save_scme

STAGES = [
    AcceleratorParserStage,
    ONNXModelParserStage,
    GenerateCNWorkloadHybridStage,
    IntraCoreMappingStage,
    InterCoreMappingStage,
]
TOY = {"accelerator": chip(2), "workload_path": chain(("a", 16, 3), ("b", 16, 1))}


@pytest.fixture(scope="module")
def hall_of_fame():
    options = {"nb_ga_individuals": 8, "nb_ga_generations": 4}
    front, context = MainStage(STAGES, accelerator="quad_core", workload_path="resnet18", **options).run()
    assert context.evaluations == 8 * 5
    return front


def test_an_scme_prints_on_a_screen_or_two(hall_of_fame):
    assert len(pprint.pformat(vars(hall_of_fame[0])).splitlines()) < 120
    assert hall_of_fame[0].workload.graph.number_of_nodes() == 31


def test_a_users_stage_goes_anywhere_and_takes_its_own_keywords():
    class Overclock(Stage):
        needs, keywords = ("accelerator",), ("clock_hz",)

        def run(self, context):
            context.accelerator = dataclasses.replace(context.accelerator, clock_hz=context.keywords["clock_hz"])

    class KeepFirst(Stage):
        needs = ("hall_of_fame",)

        def run(self, context):
            del context.hall_of_fame[1:]

    front, _ = MainStage([STAGES[0], Overclock, *STAGES[1:], KeepFirst], **TOY, clock_hz=2e9, evaluations=100).run()
    assert [scme.accelerator.clock_hz for scme in front] == [2e9]
    with pytest.raises(InputError, match="Put it before GenerateCNWorkloadHybridStage"):
        MainStage([*STAGES[:3], Overclock, *STAGES[3:]], **TOY, clock_hz=2e9).run()


@pytest.mark.parametrize(
    ("stages", "keywords", "message"),
    [
        (STAGES[1:], TOY, "GenerateCNWorkloadHybridStage needs the accelerator. Put AcceleratorParserStage before"),
        ([*STAGES[:3], STAGES[4], STAGES[3]], TOY, "Put IntraCoreMappingStage before it"),
        (STAGES[:4], TOY, "Add InterCoreMappingStage"),
        ([*STAGES, print], TOY, "is not a stage"),
        (STAGES, TOY | {"nb_ga_individual": 4}, 'Did you mean "nb_ga_individuals"'),
        (STAGES, {"accelerator": "quad_core"}, "needs the keyword workload_path"),
        (STAGES, TOY | {"evaluations": 0}, "evaluations: 0 will not do"),
        (STAGES, TOY | {"preload": "False"}, "preload: 'False' will not do"),
        (STAGES, TOY | {"time_limit": float("nan")}, "time_limit"),
        (STAGES, TOY | {"objectives": "latency,heat"}, 'no objective "heat"'),
    ],
)
def test_a_faulty_pipeline_says_what_it_needs(stages, keywords, message):
    with pytest.raises(InputError, match=message):
        MainStage(stages, **keywords).run()


def test_explore_spells_out_every_option_with_its_default():
    options = {field.name: field.default for field in dataclasses.fields(Options)}
    spelt = {
        function: {
            name: dataclasses.MISSING if each.default is each.empty else each.default
            for name, each in inspect.signature(function).parameters.items()
        }
        for function in (stream_sim.explore, stream_sim.evaluate)
    }
    assert spelt[stream_sim.explore] == options
    assert spelt[stream_sim.evaluate].items() < options.items()
    with pytest.raises(InputError, match='Did you mean "evaluations"'):
        stream_sim.explore("resnet18", "quad_core", evaluation=3)


def test_the_stages_and_explore_run_the_same_steps(hall_of_fame):
    front = stream_sim.explore("resnet18", "quad_core", nb_ga_individuals=8, nb_ga_generations=4)
    assert [scme.mapping for scme in front] == [scme.mapping for scme in hall_of_fame]


def test_evaluate_takes_no_option_of_the_search():
    with pytest.raises(InputError, match="does not search"):
        stream_sim.evaluate("resnet18", "quad_core", seed=3)


def test_a_saved_result_comes_back_whole(hall_of_fame, tmp_path):
    save_scme(hall_of_fame, tmp_path / "new" / "front.pickle")
    for loaded, scme in zip(load_scme(tmp_path / "new" / "front.pickle"), hall_of_fame, strict=True):
        assert loaded.steady_state == scme.steady_state
        assert pprint.pformat(vars(loaded) | {"settle": None}) == pprint.pformat(vars(scme) | {"settle": None})
        assert loaded.schedule.as_dict() == scme.schedule.as_dict()
        assert (loaded.accelerator, loaded.mapping) == (scme.accelerator, scme.mapping)
    again = stream_sim.evaluate(loaded.workload, loaded.accelerator, loaded.mapping)
    assert (again.latency, again.energy) == (scme.latency, scme.energy)


def test_a_failed_save_leaves_the_earlier_file(hall_of_fame, tmp_path, monkeypatch):
    def fill_disk(descriptor):
        os.ftruncate(descriptor, 4)
        raise OSError(28, "No space left on device")

    path = tmp_path / "best.pickle"
    save_scme(hall_of_fame[0], path)
    monkeypatch.setattr(os, "fsync", fill_disk)
    with pytest.raises(InputError, match="No space left"):
        save_scme(hall_of_fame, path)
    assert load_scme(path).latency == hall_of_fame[0].latency
    assert list(tmp_path.iterdir()) == [path]


def test_other_pickles_are_refused(hall_of_fame, tmp_path, monkeypatch):
    whole = pickle.dumps(hall_of_fame[0])
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT", storage.FORMAT + 1)
        newer = pickle.dumps(hall_of_fame[0])
    changed = whole.replace(struct.pack(">d", hall_of_fame[0].energy), struct.pack(">d", 1.5))
    files = {"cut short": whole[:-99], "checksum": changed, "newer": newer}
    files |= {"not ours": pickle.dumps(print), "no result": pickle.dumps({})}
    for message, data in files.items():
        (tmp_path / "x.pickle").write_bytes(data)
        with pytest.raises(InputError, match=f"x.pickle: .*{message}"):
            load_scme(tmp_path / "x.pickle")


def test_the_heavy_libraries_are_imported_late():
    code = "import sys, stream_sim.cli; print({'numba', 'onnx', 'plotly', 'matplotlib', 'deap'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
