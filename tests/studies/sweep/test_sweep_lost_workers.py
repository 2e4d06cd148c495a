"""Only the point that kills its worker fails."""

import os

import dask
import pytest
from distributed import Client, LocalCluster
from toys import chip

import stream_sim

LAYER = {"layers": [{"name": "a", "op": "conv", "input": [16, 8, 8], "channels": 16, "kernel": 1}]}
SWEEP = {
    "workloads": [{"workload": LAYER}],
    "hardware": chip(),
    "vary": {"seed": [13, 1, 2]},
    "search": {"evaluations": 1},
}
KILLER = """
import os, time
from stream_sim.studies.sweep import points

def explore(*arguments, search=points.explore, **options):
    if options["seed"] == 13:
        time.sleep(0.5)  # so that the next job is queued beside it
        os._exit(3)
    return search(*arguments, **options)

points.explore = explore
"""


@pytest.fixture
def killer(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(KILLER, encoding="utf-8")
    return tmp_path / "sitecustomize.py"


@pytest.mark.slow
def test_on_dask(killer):
    place = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": os.fspath(killer.parent)}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, threads_per_worker=1, preload=[KILLER], **place) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        rows = stream_sim.sweep(SWEEP, scheduler=client)["rows"]
    assert [row["status"] for row in rows] == ["failed", "ok", "ok"]
    assert "KilledWorker" in rows[0]["reason"]


@pytest.mark.slow
def test_on_local_processes(killer, monkeypatch):
    monkeypatch.syspath_prepend(killer.parent)  # a worker takes our path, and imports the file as it starts
    rows = stream_sim.sweep(SWEEP, jobs=1)["rows"]
    assert [row["status"] for row in rows] == ["failed", "ok", "ok"]
    assert "died with status 3" in rows[0]["reason"]
