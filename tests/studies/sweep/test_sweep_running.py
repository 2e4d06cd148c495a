"""Every way to run a sweep, and to disturb one, gives the table of single runs."""

import errno
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest
from distributed import Client
from sweep_cases import small_sweep, stored, table, wait_for
from toys import chip

import stream_sim
from stream_sim.utils import load_scme


def start(stack, *arguments, **keywords):
    process = subprocess.Popen([sys.executable, "-m", *map(str, arguments)], stdout=subprocess.DEVNULL, **keywords)
    stack.callback(process.wait)
    stack.callback(process.kill)
    return process


def start_sweep(stack, file, out):
    return start(stack, "stream_sim.cli", "sweep", file, "--out", out, "--jobs", 1)


def test_each_row_is_a_single_run_of_its_point(finished):
    file, out = finished
    rows = table(out)
    assert len(rows) == 12
    for row in rows:
        hardware = chip(2, offchip={"bandwidth": row["offchip.bandwidth"], "energy": "10 pJ/bit"})
        options = {"weight_bits": int(row["weight_bits"]), "evaluations": 60, "seed": 3}
        front = stream_sim.explore(file.parent / row["workload"], hardware, **options)
        assert (row["status"], int(row["latency_cycles"])) == ("ok", front[0].latency)
        assert (float(row["energy_pj"]), float(row["latency_gap"])) == (front[0].energy, front[0].latency_gap)
        kept = load_scme(out / row["point"] / "hall_of_fame.pickle")
        assert [(x.latency, x.energy) for x in kept] == [(x.latency, x.energy) for x in front]
    point = out / row["point"]
    again = stream_sim.evaluate(file.parent / row["workload"], point / "hardware.yaml", point / "mapping.yaml")
    assert again.energy == front[0].energy


@pytest.mark.slow
def test_a_dask_cluster_gives_the_local_table_even_if_a_worker_is_killed(finished, tmp_path):
    file, expected = finished
    contact, empty = tmp_path / "scheduler.json", tmp_path / "workers"
    empty.mkdir()
    with ExitStack() as stack:
        common = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        start(stack, "dask", "scheduler", *common, "--port", 0, "--scheduler-file", contact, stderr=subprocess.DEVNULL)
        wait_for(lambda: contact.exists() and contact.read_text("utf-8").rstrip().endswith("}"))
        address = json.loads(contact.read_text("utf-8"))["address"]
        worker = ("dask", "worker", address, *common, "--nthreads", 1, "--no-nanny")
        workers = [start(stack, *worker, cwd=empty, stderr=subprocess.DEVNULL) for _ in range(2)]
        client = stack.enter_context(Client(address, set_as_default=False))
        client.wait_for_workers(2, timeout=240)

        stream_sim.sweep(file, tmp_path / "by client", scheduler=client)
        assert table(tmp_path / "by client") == table(expected)
        assert client.status == "running"

        with ThreadPoolExecutor(1) as thread:
            sweep = thread.submit(stream_sim.sweep, file, tmp_path / "by address", scheduler=address)
            wait_for(lambda: stored(tmp_path / "by address") or sweep.done())
            workers[0].kill()
            assert len(stored(tmp_path / "by address")) < 12
            sweep.result()
        assert table(tmp_path / "by address") == table(expected)


@pytest.mark.slow
def test_a_sweep_outlives_a_local_worker_and_a_rerun_completes_a_killed_sweep(finished, tmp_path):
    file, expected = finished
    with ExitStack() as stack:
        sweep = start_sweep(stack, file, tmp_path)
        wait_for(lambda: stored(tmp_path))
        (worker,) = psutil.Process(sweep.pid).children()
        worker.kill()
        count = len(stored(tmp_path))
        wait_for(lambda: len(stored(tmp_path)) > count + 1)
        (worker,) = psutil.Process(sweep.pid).children()
        sweep.kill()
        sweep.wait()
        wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    before = stored(tmp_path)
    assert len(before) < 12
    counts = stream_sim.sweep(file, tmp_path, jobs=1)["counts"]
    assert counts == {"points": 12, "stored": len(before), "run": 12 - len(before)}
    assert before.items() <= stored(tmp_path).items()
    assert table(tmp_path) == table(expected)


@pytest.mark.slow
def test_two_sweeps_in_one_folder_corrupt_nothing(finished, tmp_path):
    file, expected = finished
    with ExitStack() as stack:
        assert [each.wait() for each in [start_sweep(stack, file, tmp_path) for _ in range(2)]] == [0, 0]
    assert table(tmp_path) == table(expected)
    assert {path.name for path in (tmp_path / "points").iterdir()} == set(stored(expected))
    assert all(load_scme(path) for path in tmp_path.glob("points/*/hall_of_fame.pickle"))


@pytest.mark.slow
def test_a_full_disk_and_a_damaged_point_lose_nothing_else(finished, tmp_path, monkeypatch):
    file, expected = finished
    out = shutil.copytree(expected, tmp_path / "out")
    gone, damaged, *_ = stored(out)
    shutil.rmtree(out / "points" / gone)
    (out / "points" / damaged / "hall_of_fame.pickle").write_bytes(b"cut")
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(stream_sim.InputError, match=r"No space left.*stored are kept"):
            stream_sim.sweep(file, out, jobs=1)
    assert {path: path.read_bytes() for path in out.rglob("*") if path.is_file()} == before
    assert stream_sim.sweep(file, out, jobs=1)["counts"]["run"] == 2
    assert table(out) == table(expected)
    assert load_scme(out / "points" / damaged / "hall_of_fame.pickle")


def test_only_what_has_changed_in_content_is_run_again(finished, tmp_path):
    def to_run(file):
        return stream_sim.sweep(file, finished[1], dry_run=True)["counts"]["to_run"]

    moved = small_sweep(tmp_path)
    hardware = tmp_path / "chip.yaml"
    hardware.write_text("# a comment\n" + hardware.read_text("utf-8").replace("1 MiB", "1024 KiB"), encoding="utf-8")
    assert to_run(moved) == 0
    shutil.copyfile(tmp_path / "wide.onnx", tmp_path / "deep.onnx")
    assert to_run(moved) == 6
    hardware.write_text(hardware.read_text("utf-8").replace("0.5 pJ", "0.6 pJ"), encoding="utf-8")
    assert to_run(moved) == 12
    assert (
        to_run(small_sweep(tmp_path, vary={"offchip.bandwidth": ["2 B/cycle", "3 B/cycle"], "weight_bits": [4]})) == 2
    )
    assert to_run(small_sweep(tmp_path, search={"evaluations": 60, "seed": 4})) == 12
