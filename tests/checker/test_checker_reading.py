"""A bad file gives one clear error, and nothing in a file makes the checker crash."""

import json
import re
from contextlib import suppress

import pytest
from checker_chips import buffered, priced, sharing
from checker_flows import FLOWS
from checker_schedules import edited, hosted, pipeline, reduction

from stream_sim.checker import check_schedule, read_schedule
from stream_sim.support.errors import InputError


def test_a_file_or_its_folder_is_read(tmp_path):
    (tmp_path / "schedule.json").write_text(json.dumps(pipeline()), encoding="utf-8")
    assert read_schedule(tmp_path) == read_schedule(str(tmp_path / "schedule.json")) == pipeline()


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"schedule\.json: no such file"):
        read_schedule(tmp_path)
    (tmp_path / "schedule.json").mkdir()
    with pytest.raises(InputError, match="cannot be read"):
        read_schedule(tmp_path)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'{\n"format": ', "schedule.json:2:11: not valid JSON"),
        (b"\x80\x04pickle", "not valid JSON"),
        pytest.param(b"[" * 100_000, "not valid JSON", id="deep"),
        (b"[]", "not a schedule"),
        (b"{}", "latency_cycles is missing"),
        (b'{"format": 3}', "format 3 is newer"),
    ],
)
def test_a_file_that_is_no_schedule(tmp_path, content, words):
    (tmp_path / "schedule.json").write_bytes(content)
    with pytest.raises(InputError, match=re.escape(words)):
        read_schedule(tmp_path)


@pytest.mark.parametrize(
    ("edits", "words"),
    [
        ({"tiles.1.end": ...}, "tiles[1].end is missing."),
        ({"tiles.1.end": "10"}, "tiles[1].end: should be a valid integer (found '10')."),
        ({"tiles.1.end": 10.5}, "tiles[1].end: should be a valid integer"),
        ({"tiles.1.reads": [True]}, "tiles[1].reads[0]: should be a valid integer"),
        ({"tiles.1": 3}, "tiles[1]: should be an object"),
        ({"blocks.0.box": [0, 2]}, "blocks[0].box[0]: should be a list"),
        ({"links.0.bits_per_cycle": 0}, "links[0].bits_per_cycle: should be greater than 0"),
        ({"energy_pj": float("nan")}, "energy_pj: should be a finite number"),
    ],
)
def test_a_wrong_field_is_named(tmp_path, edits, words):
    schedule = edited(pipeline, edits)
    (tmp_path / "schedule.json").write_text(json.dumps(schedule), encoding="utf-8")
    with pytest.raises(InputError, match=re.escape(f"schedule.json: {words}")):
        read_schedule(tmp_path)
    with pytest.raises(InputError, match=re.escape(words)):
        check_schedule(schedule)


def paths(node, prefix=""):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield f"{prefix}{key}"
        yield from paths(child, f"{prefix}{key}.")


@pytest.mark.parametrize("build", [reduction, hosted, buffered, sharing, priced, *FLOWS])
@pytest.mark.slow
def test_no_value_anywhere_crashes_the_checker(build):
    def fresh():
        return json.loads(text)

    text = json.dumps(build())
    for path in paths(fresh()):
        for value in (..., None, -1, 0, 2**62, "dram", []):
            with suppress(InputError):
                check_schedule(edited(fresh, {path: value}))
