"""The JSON Schemas take what our readers take, and refuse the usual slips."""

import json
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from stream_sim.cli import main
from stream_sim.studies.schemas import json_schemas

ROOT = Path(__file__).parents[2]
SCHEMAS = json_schemas()
FOLDERS = {"hardware": "hardware", "mappings": "mapping", "sweeps": "sweep"}
CHIP = (ROOT / "inputs/hardware/single_core.yaml").read_text("utf-8")


def is_taken(kind, text):
    return Draft202012Validator(SCHEMAS[kind]).is_valid(YAML(typ="safe", pure=True).load(text))


def test_the_committed_schemas_are_those_that_the_command_writes(tmp_path):
    with pytest.raises(SystemExit, match="0"):
        main(["schemas", "--out", str(tmp_path)])
    written, committed = (
        {path.name: json.loads(path.read_bytes()) for path in folder.iterdir()}
        for folder in (tmp_path, ROOT / "schemas")
    )
    assert written == committed, "run: stream-sim schemas"
    for schema in written.values():
        Draft202012Validator.check_schema(schema)


@pytest.mark.parametrize(
    "path", [path for folder in FOLDERS for path in sorted(ROOT.glob(f"inputs/{folder}/*.yaml"))], ids=lambda p: p.stem
)
def test_every_bundled_file_is_taken(path):
    assert is_taken(FOLDERS[path.parent.name], path.read_text("utf-8"))


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("hardware", CHIP, CHIP.replace("clock:", "clok:")),
        ("hardware", CHIP + "static_power: 3 mW", CHIP + "static_power: 3"),
        ("hardware", CHIP + "host: {throughput: 1 TOPS}", CHIP + "host: {latency: 1 us}"),
        ("mapping", "layers: [{match: 1e3, cores: 0}]", "layers: [{match: a, cores: -1}]"),
        ("mapping", "layers: [{match: a, tile: {OY: 1}}]", "layers: [{match: a, tile: {H: 1}}]"),
        ("mapping", "stacks: all\nlayers:", "stacks: some"),
        ("sweep", "{workloads: bert, hardware: [a, b]}", "{workloads: bert}"),
        ("layers", "layers: [{op: conv, channels: 8, kernel: [3, 1]}]", "layers: [{op: conv, kernel: 3}]"),
        ("layers", "layers: [{op: softmax, axis: 1}]", "layers: [{op: relu, axis: 1}]"),
        ("layers", "layers: [{op: add, reads: [a, b]}]", "layers: [{op: plus}]"),
        ("nest", "temporal: [{K: 2}]", "temporal: [{K: 0}]"),
    ],
    ids=range(11),
)
def test_a_slip_is_refused(kind, good, bad):
    assert is_taken(kind, good)
    assert not is_taken(kind, bad)
