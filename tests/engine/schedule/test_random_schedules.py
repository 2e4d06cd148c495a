import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from random_schedules import digest, random_scme

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.formats.mapping.writer import mapping_text


@pytest.mark.slow
def test_every_schedule_ends_and_keeps_the_rules():
    seen = Counter()
    for seed in range(500):
        if (scme := random_scme(seed)) is None:
            continue
        schedule = scme.schedule.as_dict()
        assert check_schedule(schedule) == [], f"seed {seed}"
        assert sum(scme.energy_breakdown.values()) == pytest.approx(scme.energy, rel=1e-12)
        seen.update(name for name, is_there in _features(schedule).items() if is_there)
        seen["schedules"] += 1
    assert seen["schedules"] > 450
    assert min(seen[name] for name in _features(schedule)) >= 5, seen


def _features(schedule):
    """What the random schedules must exercise, for their passing to mean something."""
    transfers, blocks = schedule["transfers"], schedule["blocks"]
    plain = {link["name"] for link in schedule["links"] if link["kind"] == "link"}
    offchip = {memory["name"] for memory in schedule["offchip"]}
    buffers = {memory["name"]: memory for memory in schedule["memories"] if memory.get("buffer")}
    stored = {t["block"] for t in transfers if t["targets"][0] in offchip}
    fetched = {t["block"] for t in transfers if t["source"] in offchip}
    drained = {t["block"] for t in transfers if t["source"] in buffers and t["targets"][0] in offchip}
    return {
        "spill": bool(stored & fetched),
        "spill through a buffer": bool(drained & fetched),
        "multicast from a buffer": any(t["source"] in buffers and len(t["targets"]) > 1 for t in transfers),
        "buffer on links": any(buffer["node"] is not None for buffer in buffers.values()),
        "several off-chip memories": len({t["source"] for t in transfers} & offchip) > 1,
        "bursts": any(memory["burst_bits"] > 1 for memory in schedule["offchip"]),
        "shared bandwidth": any(tile.get("port_cycles") for tile in schedule["tiles"]),
        "priced host": any(call["end"] > call["start"] for call in schedule["host_calls"]),
        "spilt partial sums": any(blocks[block].get("partial") for block in stored),
        "multicast": any(len(t["targets"]) > 1 for t in transfers),
        "multicast along a tree": any(len(t["targets"]) > 1 and t["links"][-1] in plain for t in transfers),
        "several hops": any(len(t["links"]) > 1 for t in transfers),
        "shared memory": any(len(memory["cores"]) > 1 for memory in schedule["memories"]),
        "preload": any(stay.get("preloaded") for stay in schedule["residencies"]),
        "host": bool(schedule["host_calls"]),
        "full memory": any(memory["peak_bits"] == memory["capacity_bits"] for memory in schedule["memories"]),
    }


@settings(max_examples=60)
@given(seed=st.integers(0, 10**9))
@pytest.mark.slow
def test_a_written_mapping_reproduces_its_schedule(tmp_path_factory, seed):
    scme = random_scme(seed)
    assume(scme is not None)
    path = tmp_path_factory.mktemp("mapping") / "mapping.yaml"
    path.write_text(mapping_text(scme.mapping), encoding="utf-8")
    again = stream_sim.evaluate(scme.workload, scme.accelerator, path)
    assert again.schedule.as_dict() == scme.schedule.as_dict()


@pytest.mark.parametrize(("switch", "count"), [("NUMBA_DISABLE_JIT", 12), ("NUMBA_BOUNDSCHECK", 200)])
@pytest.mark.slow
@pytest.mark.sampled(2)
def test_compiled_equals_interpreted_and_stays_in_bounds(switch, count):
    script = Path(__file__).with_name("random_schedules.py")
    environment = os.environ | {switch: "1", "PYTHONPATH": os.pathsep.join(map(str, script.parents[2:4]))}
    command = [sys.executable, "-W", "error::RuntimeWarning", script, *map(str, range(count))]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == [digest(seed) for seed in range(count)]
