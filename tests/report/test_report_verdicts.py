"""On cases built to have a bottleneck, the verdict names it."""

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
    assert "That alone can save at most 25.0%, because of core 0." in verdict["sentences"]


def test_a_core_is_not_credited_with_anothers_compute():
    model = chain(("long", 16, 5), ("short", 16, 1))
    hardware = chip(2, offchip={"bandwidth": "1 TB/s", "energy": "1 pJ/bit"})
    solution = stream_sim.analyze(stream_sim.evaluate(model, hardware, on(("long", [0]), ("short", [1]))))["solutions"][
        0
    ]
    assert solution["critical_path"]["resource_shares"]["compute"] == 25 / 26
    assert "compute mostly on core 0," in solution["verdict"]["sentences"][0]
