"""The files in ../shared/readers, each of which a user once could not read, give what their expected.json says."""

import json

import pytest

import stream_sim
from stream_sim.cli import main


def sizes_kib(chip):
    return [memory["size_bits"] // 8192 for memory in chip["memories"] if memory["name"].endswith("_sram")]


def array(chip):
    return list(chip["core_types"][0]["array"].values())


def widths(chip):
    return [port["bits_per_cycle"] for memory in chip["memories"] for port in memory["ports"]]


def reads_are_slow_only_with_narrow_banks(_):
    """The 16,384 inputs are needed once, at 2 a cycle. SCALE-Sim's prefetcher reads 65,536, and takes 33,800 cycles."""
    slow, fast = (stream_sim.evaluate("net.csv", name).latency for name in ("bw64_bank2.cfg", "bw2_bank64.cfg"))
    return slow > 5 * fast and 1 <= slow / (16_384 / 2) < 1.05


IN_WORDS = {  # the cases whose expectation is only a sentence
    "if_on_an_input": lambda found: "then_branch" in json.dumps(found),
    "scalesim_read_bandwidth": reads_are_slow_only_with_narrow_banks,
    "scalesim_v1_config": lambda x: (array(x["hardware"]), sizes_kib(x["hardware"])) == ([8, 10], [32, 32, 16]),
    "stream_core_path_from_project_root": lambda x: sum(len(t["cores"]) for t in x["hardware"]["core_types"]) == 2,
    "zigzag_2024_port_syntax": lambda x: (array(x["hardware"]), widths(x["hardware"])) == ([8, 8], [512, 64]),
    "zigzag_force_double_buffering": lambda x: "force_double_buffering" in " ".join(x["hardware"]["assumptions"]),
}


def test_every_case_gives_its_expected_result(shared, monkeypatch, capsys, tmp_path):
    cases, failures = sorted((shared / "readers").glob("*/expected.json")), {}
    for path in cases:
        name, expected = path.parent.name, json.loads(path.read_text("utf-8"))
        monkeypatch.chdir(path.parent)
        is_run = expected["command"][0] == "run"
        rest = ["--out", str(tmp_path / name), "--evaluations", "1", "--no-plots"] if is_run else []
        with pytest.raises(SystemExit) as ending:
            main([*expected["command"], *rest])
        printed = capsys.readouterr()
        if ending.value.code:
            failures[name] = printed.err
            continue
        found = {} if is_run else json.loads(printed.out)
        figures = {key: expected[key] for key in expected.keys() - {"command", "expect"}}
        assert figures or name in IN_WORDS, f"{name} needs a check of its sentence"
        if {key: found[key] for key in figures} != figures or not IN_WORDS.get(name, bool)(found):
            failures[name] = expected["expect"]
    assert cases
    assert failures == {}
