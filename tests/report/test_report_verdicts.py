"""On cases built to have a bottleneck, the verdict names it."""

import re

import pytest
import reference_cases
from toys import chain, chip, on

import stream_sim
from stream_sim.report.verdict import verdict_of

CASES = {  # the bottleneck, and words that the reason for the case calls for
    "fused_stays_on_chip": ("compute", "core 0"),
    "halo": ("compute", "cores 0-1"),
    "one_layer": ("compute", "core 0"),
    "one_port": ("offchip", "on the off-chip port,"),
    "pipeline": ("compute", "compute on cores 0-1"),
    "prefetch": ("offchip", "narrower weights"),
    "search_matches_dataflows": ("compute", "core"),
    "search_splits": ("compute", "compute on cores 0-3"),
    "two_hops": ("offchip", "16% is on-chip transfers on the link Core(1) -> Core(2)"),
    "two_layers_on_one_core": ("compute", "compute on cores 0-1"),
    "two_ports": ("offchip", "on the off-chip ports,"),
    "unfused_spills": ("compute", "go off-chip and come back"),
    "weights_exceed_memory": ("offchip", "narrower weights, which take 100%"),
}


def report_of(name):
    return stream_sim.analyze(reference_cases.CASES[name].explore(evaluations=100, jobs=1))


@pytest.mark.parametrize("name", CASES)
def test_the_verdict_names_the_bottleneck(name):
    verdict, (bottleneck, words) = report_of(name)["solutions"][0]["verdict"], CASES[name]
    text = " ".join(verdict["sentences"])
    assert verdict["bottleneck"] == bottleneck
    assert words in text
    assert ("come back" in text) == (name == "unfused_spills")


def test_the_largest_part_is_no_bottleneck_if_another_resource_is_full():
    report = report_of("prefetch")
    solution = report["solutions"][0]
    solution["figures"]["latency_cycles"] = 100
    solution["critical_path"]["cycles"] |= {"compute": 60, "offchip": 40}
    solution["critical_path"]["offchip_weight_cycles"] = 30
    report["lower_bound"]["latency_terms"] = [
        {"kind": "offchip", "resource": "the port", "cycles": 97},
        {"kind": "cores", "resource": "core 0", "cycles": 75},
    ]
    verdict = verdict_of(report, solution)
    assert (verdict["bottleneck"], verdict["share"]) == ("offchip", 0.4)
    assert "Relieving compute would gain less, since the port must be busy 97% of the time." in verdict["sentences"]
    assert "More bandwidth alone can save at most 25.0%, because of core 0." in verdict["sentences"]


def test_a_core_is_not_credited_with_anothers_compute():
    model = chain(("long", 16, 5), ("short", 16, 1))
    hardware = chip(2, offchip={"bandwidth": "1 TB/s", "energy": "1 pJ/bit"})
    solution = stream_sim.analyze(stream_sim.evaluate(model, hardware, on(("long", [0]), ("short", [1]))))["solutions"][
        0
    ]
    assert solution["critical_path"]["resource_shares"]["compute"] == 25 / 26
    assert "compute mostly on core 0," in solution["verdict"]["sentences"][0]


def test_a_split_layer_is_judged_by_its_slowest_core_and_the_log_has_each_nest(tmp_path):
    """16 × 16 channels fill the 8 × 8 PEs of core 0, and a quarter of the 32 × 32 of the others, which take longer."""
    hardware = chip(offchip={"bandwidth": "65536 bit/cycle", "energy": "1 pJ/bit"})
    hardware["cores"] = ["matrix", "wide", "wide"]
    hardware["core_types"]["wide"] = hardware["core_types"]["matrix"] | {"array": {"rows": 32, "cols": 32}}
    scme = stream_sim.evaluate(chain(("a", 16, 1)), hardware, on(("a", [0, 1, 2], {"split": {"OY": [1, 5, 10]}})))
    sentences = stream_sim.analyze(scme, out=tmp_path)["solutions"][0]["verdict"]["sentences"]
    assert (
        'A dataflow that suits "a" would help: it uses 25% of the PEs of core 2, where it takes longest.' in sentences
    )
    nests = re.findall(r"^a on core (\d), .*: (\d+) cycles, (.*)%", (tmp_path / "report.log").read_text("utf-8"), re.M)
    assert nests == [("0", "64", "100.0"), ("1", "80", "25.0"), ("2", "160", "25.0")]
