"""An interrupt or a full disk, at any step of writing, leaves the earlier outputs or the new ones, whole."""

import errno
import itertools
import json
import os
import shutil
from pathlib import Path

import pytest
from toys import chain, chip

import stream_sim
from stream_sim import InputError
from stream_sim.cli import main
from stream_sim.support.files import atomic_files
from stream_sim.support.result_files import sealed
from stream_sim.utils import save_scme

MODEL = chain(("a", 8, 1), channels=4, side=4)
FAULTS = [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")]


def content(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}


def fail_at(patch, step, fault):
    """Before or after a write, a flush or a rename. Returns whether the fault has come."""
    steps, raised = itertools.count(), []

    def tick():
        if next(steps) == step:
            raised.append(fault)
            raise fault

    def failing(call):
        def wrapped(*arguments, **keywords):
            tick()
            result = call(*arguments, **keywords)
            if isinstance(fault, KeyboardInterrupt):
                tick()
            return result

        return wrapped

    for owner, name in ((Path, "write_text"), (Path, "write_bytes"), (Path, "replace"), (os, "fsync")):
        patch.setattr(owner, name, failing(getattr(owner, name)))
    return raised


def run(folder, clock):
    hardware = folder.parent / "chip.yaml"
    with hardware.open("w", encoding="utf-8") as file:
        json.dump(chip(clock=clock), file)
    with pytest.raises(SystemExit) as end:
        words = ["--hardware", str(hardware), "--evaluations=1", "--no-plots"]
        main(["run", str(Path(__file__).parents[1] / "promises/format_1/layers.yaml"), *words, f"--out={folder}"])
    if end.value.code:
        raise InputError(end.value.code)


def result(clock):
    return stream_sim.evaluate(MODEL, chip(clock=clock))


def replace_and_remove(folder, clock):
    is_first = clock == "1 GHz"
    with atomic_files(folder, stale=["widths.yaml"]) as scratch:
        for name in ("mapping.yaml", "widths.yaml" if is_first else "optimized_mapping.yaml"):
            (scratch / name).write_text(sealed(f"# {clock}\n"), encoding="utf-8")


JOBS = {
    "run": run,
    "analyze": lambda folder, clock: stream_sim.analyze(result(clock), out=folder),
    "compare": lambda folder, clock: stream_sim.compare(result(clock), result(clock), out=folder),
    "optimize": lambda folder, clock: stream_sim.optimize(MODEL, chip(clock=clock), evaluations=1, out=folder),
    "stale files": replace_and_remove,
}


@pytest.mark.parametrize("fault", FAULTS, ids=["interrupt", "full disk"])
@pytest.mark.parametrize("job", JOBS)
@pytest.mark.sampled(3)
def test_a_folder_is_never_a_mix_of_two_results(job, fault, tmp_path, monkeypatch):
    folder = tmp_path / "out"
    JOBS[job](folder, "2 GHz")
    later = content(folder)
    shutil.rmtree(folder)
    JOBS[job](folder, "1 GHz")
    earlier = content(folder)
    # A run saves its front, then its schedule, and then its report.
    front = ["hall_of_fame.pickle", "summary.json", "mapping.yaml"]
    parts = [{name: later[name] for name in names} for names in (front, [*front, "schedule.json"]) if job == "run"]
    for step in itertools.count():
        for name, data in earlier.items():
            (folder / name).write_bytes(data)
        with monkeypatch.context() as patch:
            raised = fail_at(patch, step, fault)
            try:
                JOBS[job](folder, "2 GHz")
            except (KeyboardInterrupt, InputError) as error:
                assert ".writing-" not in str(error)
                assert raised and content(folder) in (earlier, *parts), step
            else:
                assert not raised
                break
    assert step > 5 and content(folder) == later != earlier


@pytest.mark.parametrize("fault", FAULTS, ids=["interrupt", "full disk"])
def test_a_file_is_the_earlier_one_or_the_new_one(fault, tmp_path, monkeypatch):
    wholes = []
    for scme in (new := result("2 GHz"), result("1 GHz")):
        save_scme(scme, tmp_path / "x.pickle")
        wholes.append(content(tmp_path))
    for step in range(3 if isinstance(fault, OSError) else 6):
        with monkeypatch.context() as patch, pytest.raises((KeyboardInterrupt, InputError)):
            fail_at(patch, step, fault)
            save_scme(new, tmp_path / "x.pickle")
        assert content(tmp_path) in wholes


def test_a_folder_in_a_files_place_is_refused_and_kept(tmp_path):
    (tmp_path / "report.log").mkdir()
    with pytest.raises(InputError, match="cannot be written"):
        stream_sim.analyze(result("1 GHz"), out=tmp_path)
    assert content(tmp_path) == {"report.log": False}
