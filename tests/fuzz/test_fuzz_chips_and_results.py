"""Damaged chips, mappings, sweeps and results give a result or an InputError. FUZZ_ROUNDS sets how many are tried."""

import contextlib
import copy
import json
import random
import re
from pathlib import Path

import pytest
from damage import ROUNDS, TOKENS, damaged_bytes, damaged_text
from peer_files import older_core, system
from toys import chain, chip

import stream_sim
from stream_sim import InputError
from stream_sim.formats import yaml_file
from stream_sim.formats.examples import bundled
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.utils import load_scme

STORED = Path(__file__).parents[1] / "promises" / "format_1"
MODEL = chain(("a", 8, 3), ("soft", "Softmax"), ("b", 4, 1), channels=4, side=6)
QUANTITIES = ["1 bit", "1 TiB", "0.001 bit/cycle", "1e9 bit/cycle", "1e9 cycles", "0 pJ/bit", "1e999 GHz", "nan B"]
MAPPING = {
    "stacks": [["a", "soft"]],
    "prefetch": 2,
    "layers": [
        {"match": "a", "cores": [0, 1], "split": {"OY": [1, 2]}, "tile": {"OX": 2}, "scan": "stripes", "dataflow": 0},
        {"match": "*", "cores": [1], "first_stripe": 0, "stationary": "inputs", "activation_bits": 16},
        {"match": "b", "preload": True, "tile": {"C": 2}, "minimize": "energy", "weight_bits": 4},
    ],
}
STREAM_MAPPING = [
    {"name": "default", "core_allocation": [0, 1], "intra_core_tiling": ["OY, all"], "inter_core_tiling": ["K, *"]},
    {"name": "b", "core_allocation": [1], "spatial_mapping": {"D1": ["K, 4"]}},
]
NEST = {"spatial": {"rows": {"K": 4}, "cols": {"C": 8}}, "temporal": [{"OX": 6}, {"OY": 6}], "levels": {}}
SWEEP = {
    "workloads": [{"workload": {"input": [4, 6, 6], "layers": [{"op": "relu"}]}, "batch": 2}],
    "hardware": chip(cores=2),
    "vary": {"offchip.bandwidth": ["8 bit/cycle", "16 bit/cycle"], "weight_bits": [4, 8]},
    "together": {"sram.size": ["1 KiB", "2 KiB"], "matrix.array.rows": [4, 8]},
    "sample": {"count": 3, "seed": 1},
    "search": {"evaluations": 2, "objectives": ["latency"], "max_energy": "1 mJ"},
    "area": {"budget": "20 mm2", "pe": "500 um2"},
}
SCALESIM = """\
[architecture_presets]
ArrayHeight: 32
ArrayWidth: 16
IfmapSramSzkB: 64
FilterSramSzkB: 64
OfmapSramSzkB: 32
Dataflow: os
Bandwidth: 10
[run_presets]
InterfaceBandwidth: USER
"""


def places(data):
    keys = list(data) if isinstance(data, dict) else range(len(data)) if isinstance(data, list) else ()
    for key in keys:
        yield data, key
        yield from places(data[key])


def damaged_data(rng, data):
    """Still well formed, so that the damage gets past the parser."""
    data = copy.deepcopy(data)
    for _ in range(rng.choice([1, 1, 2, 3])):
        if not (found := list(places(data))):
            break
        (holder, key), (other, other_key), way = rng.choice(found), rng.choice(found), rng.random()
        if way < 0.4 and not isinstance(holder[key], dict | list):
            number = rng.choice([0, 1, 2, 3, 7, 100, 1023, 10**6, 2**31 - 1, 2**62, -1, 0.001])
            holder[key] = number if isinstance(holder[key], int) else re.sub(r"[\d.]+", str(number), str(holder[key]))
        elif way < 0.6:
            holder[key] = copy.deepcopy(other[other_key])
        elif way < 0.75:
            del holder[key]
        else:
            holder[key] = rng.choice([rng.choice(TOKENS), rng.choice(QUANTITIES), [], {}, None, [holder[key]] * 2])
    return data


def fuzz(path, samples, read, rounds=ROUNDS):
    """`read` must take each sample as it is, and refuse some that are damaged."""
    refused = 0
    for sample in samples:
        path.write_text(sample if isinstance(sample, str) else json.dumps(sample), encoding="utf-8")
        read(path)
    for seed in range(rounds):
        rng = random.Random(seed)
        sample = rng.choice(samples)
        if isinstance(sample, str) or rng.random() < 0.2:
            path.write_bytes(damaged_text(rng, sample if isinstance(sample, str) else json.dumps(sample, indent=1)))
        else:
            path.write_text(json.dumps(damaged_data(rng, sample)), encoding="utf-8")
        try:
            read(path)
        except InputError:
            refused += 1
        except Exception as error:
            error.add_note(f"seed {seed}: {path.read_bytes()[:3000]!r}")
            raise
    assert 0 < refused < rounds


def runs_by_the_rules(hardware, mapping=None):
    scme = stream_sim.evaluate(MODEL, hardware, mapping)
    assert stream_sim.check(scme) == []
    assert scme.latency >= scme.lower_bound.latency_cycles >= 0


def test_our_chips(tmp_path):
    names = ("micro_npu", "phone_npu", "mixed_width", "row_stationary", "tile_array", "hbm_matrix")
    chips = [yaml_file.load(bundled("hardware")[name], name).data for name in names]
    fuzz(tmp_path / "chip.yaml", json.loads(json.dumps(chips)), runs_by_the_rules, ROUNDS // 2)


def test_the_text_of_a_chip(tmp_path):
    text = bundled("hardware")["micro_npu"].read_text("utf-8")
    fuzz(tmp_path / "chip.yaml", [text], lambda path: stream_sim.inspect(hardware=path), ROUNDS // 2)


def test_the_chips_of_peers(tmp_path):
    fuzz(
        tmp_path / "chip.yaml",
        [system(("bus", [0, 1, 2, 3], 64), ("link", [0, 1], 32))],
        runs_by_the_rules,
        ROUNDS // 4,
    )
    version_1 = SCALESIM.replace("SzkB: 64", "Sz: 64, 128").replace("SzkB", "Sz")
    fuzz(tmp_path / "chip.cfg", [SCALESIM, version_1], runs_by_the_rules, ROUNDS // 4)


def test_older_cores_and_keys_in_capitals(tmp_path):
    samples = [yaml_file.parse(json.dumps(each).upper(), "").data for each in (older_core(), chip(cores=2))]
    fuzz(tmp_path / "chip.yaml", samples, read_hardware)


def test_mappings(tmp_path):
    fuzz(tmp_path / "mapping.yaml", [MAPPING, STREAM_MAPPING], lambda path: runs_by_the_rules(chip(cores=2), path))


@pytest.mark.slow
def test_loop_nests(tmp_path):
    fuzz(tmp_path / "nest.yaml", [NEST], lambda path: stream_sim.cost_layer(MODEL, chip(), "b", nest=path))


@pytest.mark.slow
def test_sweeps(tmp_path):
    fuzz(tmp_path / "sweep.yaml", [SWEEP], lambda path: stream_sim.sweep(path, dry_run=True))


@pytest.mark.parametrize("name", ["schedule.json", "report.json"])
def test_stored_json(name, tmp_path):
    read = stream_sim.check if name == "schedule.json" else lambda path: stream_sim.compare(path, path)
    fuzz(tmp_path / name, [json.loads((STORED / "run" / name).read_bytes())], read)


def test_a_damaged_pickle_never_gives_other_figures(tmp_path):
    def content(front):
        """A function prints its address, so `settle` counts by what it gives."""
        return [
            (repr(vars(scme) | {"settle": scme.settle()}), scme.accelerator, scme.mapping, scme.schedule.as_dict())
            for scme in front
        ]

    stored, path = STORED / "run" / "hall_of_fame.pickle", tmp_path / "x.pickle"
    whole = content(load_scme(stored))
    for seed in range(ROUNDS * 5):
        path.write_bytes(damaged_bytes(random.Random(seed), stored.read_bytes()))
        with contextlib.suppress(InputError):
            assert all(scme in whole for scme in content(load_scme(path))), seed
