"""Keys and words in any letter case give what the clean file gives."""

import random
import re

import pytest
from toys import chip

import stream_sim
from stream_sim.formats import yaml_file
from stream_sim.formats.examples import bundled
from stream_sim.formats.hardware import paths
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.mapping.reader import read_mapping
from stream_sim.formats.workload import read_workload
from stream_sim.formats.yaml_editing import edited, lines_of
from stream_sim.studies.sweep.study import Study
from stream_sim.support.errors import InputError

NAMING = ("core_types", "array", "operating_points", "dims")  # their keys are the user's names
KEPT = ("name", "network", "routers", "runs")  # "Conv" is an op type, and "conv" a kind
CHIP = """\
Clock: 500 MHz
OFFCHIP: {Bandwidth: 8 GB/s, Energy: 16 PJ/BIT}
Core_Types:
  Matrix:
    Array: {Rows: 4, cols: 8}
    Op_Energy: 0.2 pJ
    Runs: [CONV, gemm, Pool]
    Folds: [RELU, silu]
    Dataflows: [{rows: k, COLS: {c: 2, Fx: 3}}]
    Memories:
      - &reg {Name: Reg, Size: 8 B, Holds: Inputs, Shared_By: [ROWS], Energy: 0.1 pJ/bit}
      - {<<: *reg, name: SRAM, size: 64 KiB, holds: [Inputs, WEIGHTS, outputs], shared_by: [rows, Cols]}
Cores: [{Type: matrix, Count: 2}]
Shared_Memories: [{Memory: sram, Cores: [0, 1]}]
"""


def retyped(data, case, parent=""):
    if isinstance(data, dict):
        return {key if parent in NAMING else case(key): retyped(value, case, key) for key, value in data.items()}
    if isinstance(data, list):
        return [retyped(entry, case, parent) for entry in data]
    return case(data) if isinstance(data, str) and parent not in KEPT and not data[0].isdigit() else data


def at_random(seed):
    rng = random.Random(seed)
    return lambda word: rng.choice([str.upper, str.lower, str.title, str.swapcase])(word)


@pytest.mark.parametrize("name", bundled("hardware"))
def test_the_bundled_chips(name):
    data = yaml_file.load(bundled("hardware")[name], name).data
    assert read_hardware(retyped(data, at_random(name))) == read_hardware(data)


def test_names_keep_their_case(file):
    accelerator = read_hardware(file("chip.yaml", CHIP))
    core = accelerator.cores[1]
    assert (core.name, core.array) == ("Matrix", (("Rows", 4), ("cols", 8)))
    assert (core.runs, core.folds) == (("conv", "Gemm", "pool"), ("Relu", "Silu"))
    assert [(m.name, m.size_bits, m.shared_by) for m in core.memories] == [
        ("Reg", 64, ("Rows",)),
        ("SRAM", 2**19, ("Rows", "cols")),
    ]
    assert accelerator.shared_memories[0].memory == "SRAM"
    assert accelerator.links[0].bits_per_cycle == 8e9 * 8 / 500e6


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.2 pJ", "0.2", 'chip.yaml:6: Core_Types.Matrix.Op_Energy: "0.2" has no unit'),
        ("0.2 pJ", "0.2 MJ", '"MJ" is not a unit'),
        ("64 KiB", "64 kib", '"kib" is ambiguous'),
        ("Cores: [{", "clock: 1 GHz\nCores: [{", 'chip.yaml:13: clock: this is given twice, first as "Clock"'),
        ("Fx: 3", "C: 3", 'COLS.C: this is given twice, first as "c"'),
        ("COLS:", "ROWS:", 'chip.yaml:9: Core_Types.Matrix.Dataflows[0].ROWS: "Rows" is given twice'),
        ("WEIGHTS", "inputs", '"inputs" is listed twice'),
        ("cols: 8", "cols: 8, rows: 2", 'the array has no dimension "ROWS"'),
    ],
)
def test_refuses(file, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_hardware(file("chip.yaml", CHIP.replace(old, new)))


def test_mappings_and_lists_of_layers():
    layers = {
        "input": [1, 4, 8, 8],
        "layers": [
            {"op": "conv", "channels": 8, "kernel": 3, "padding": "same"},
            {"op": "add", "reads": ["conv1"] * 2},
        ],
    }
    rule = {"match": "Conv", "cores": [0, 1], "split": {"OY": 2}, "tile": {"K": 4}, "stationary": "weights"}
    mapping = {"stacks": "none", "prefetch": "unlimited", "layers": [rule | {"dataflow": "best", "sparsity": "none"}]}
    clean = stream_sim.evaluate(layers, chip(cores=2), mapping)
    typed = stream_sim.evaluate(retyped(layers, str.upper), chip(cores=2), retyped(mapping, str.swapcase))
    assert typed.schedule.as_dict() == clean.schedule.as_dict()
    assert read_workload(retyped(layers, str.title)).total_macs == 8 * 4 * 8 * 8 * 9
    with pytest.raises(InputError, match="given twice"):
        read_mapping({"layers": [rule | {"split": {"OY": 2, "oy": 2}}]})


def test_a_sweep_varies_a_chip_in_any_case():
    def designs(hardware, vary):
        workload = {"Workload": {"Input": [4, 6, 6], "Layers": [{"Op": "Relu"}]}}
        study = Study({"Workloads": [workload], "Hardware": hardware, "Vary": vary, "Search": {"Fusion": "None"}})
        return [(study.chips[0].changed(study.changes_of(each)), study.options_of(each)) for each in study.designs]

    clean = chip(cores=2)
    vary = {"sram.size": ["2 KiB", "8 KiB"], "cores.matrix.count": [3], "weight_bits": [4]}
    vary["offchip"] = [{"bandwidth": "8 bit/cycle", "energy": "1 pJ/bit"}]
    assert designs(retyped(clean, str.upper), retyped(vary, str.title)) == designs(clean, vary)


def test_a_path_does_not_choose_between_names_that_differ_only_in_case():
    locations = list(paths.locations_of({"core_types": {"big": {"area": "1 mm2"}, "BIG": {"area": "2 mm2"}}}))
    assert [x.keys for x in paths.matches("BIG.area", locations)] == [("core_types", "BIG", "area")]
    assert paths.matches("Big.area", locations) == []


def test_an_edited_file_keeps_its_spelling():
    data = paths.respelled(yaml_file.parse(CHIP, "").data)
    keys = ("core_types", "Matrix", "op_energy")
    assert edited(CHIP, paths.with_changes(data, [(keys, "0.3 pJ")])) == CHIP.replace("0.2 pJ", "0.3 pJ")
    assert list(lines_of(CHIP, [keys])) == [(5, ())]
