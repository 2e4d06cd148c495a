"""Core types whose speed and energy follow the bit widths."""

import json

import pytest
from toys import chain, chip

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.hardware.writer import hardware_text
from stream_sim.report.analysis import analyze

WIDTHS = [
    {"activations": "8 bit", "weights": "4 bit", "speed": 2, "along": "cols", "op_energy": "0.25 pJ"},
    {"activations": "8 bit"},
    {"activations": "16 bit", "speed": "1/3", "op_energy": "2 pJ"},
]
MACS = 16 * 16 * 16 * 16


@pytest.mark.parametrize(("bits", "cycles", "op_pj"), [((8, 4), 512, 0.25), ((8, 8), 1024, 0.5), ((16, 16), 3072, 2)])
def test_speed_and_energy_follow_the_widths_everywhere(bits, cycles, op_pj):
    """65,536 MACs on 64 PEs, with a port so wide that it takes a cycle each time."""
    hardware = chip(core={"widths": WIDTHS}, offchip={"bandwidth": "1000000 bit/cycle", "energy": "0 pJ/bit"})
    given = {"activation_bits": bits[0], "weight_bits": bits[1]}
    scme = stream_sim.evaluate(chain(("a", 16, 1)), hardware, **given)
    assert (scme.latency, scme.energy) == (cycles + 3, pytest.approx(MACS * op_pj))
    assert cycles <= scme.lower_bound.latency_cycles <= cycles + 3
    assert scme.lower_bound.energy_pj == pytest.approx(MACS * op_pj)
    figures = analyze([scme])["solutions"][0]["figures"]
    assert scme.pe_utilization[0] == pytest.approx(cycles / (cycles + 3)) == figures["mac_utilization"]
    for from_offchip in (False, True):
        cost = stream_sim.cost_layer(chain(("a", 16, 1)), hardware, "a", from_offchip=from_offchip, **given)
        assert (cost.cycles, cost.utilization) == (pytest.approx(cycles, abs=2), pytest.approx(1, abs=0.01))
    schedule = json.loads(json.dumps(scme.schedule.as_dict()))
    assert check_schedule(schedule) == []
    schedule["tiles"][0]["end"] -= 1
    assert "tile-duration" in {violation.rule for violation in check_schedule(schedule)}


def test_further_lanes_gain_nothing_that_a_layer_cannot_fill():
    cost = stream_sim.cost_layer(chain(("a", 16, 1), channels=8), chip(core={"widths": WIDTHS}), "a", weight_bits=4)
    assert (cost.cycles, cost.utilization) == (512, 0.5)


def test_the_search_takes_only_cores_that_support_a_layers_widths():
    hardware = chip(core={"widths": WIDTHS[:1]})
    hardware["core_types"]["wide"] = hardware["core_types"]["matrix"] | {"widths": WIDTHS[1:]}
    hardware["cores"] = ["matrix", "wide"]
    model, rules = chain(("a", 16, 3), ("b", 16, 3)), [{"match": "a", "weight_bits": 4}]
    front = stream_sim.explore(model, hardware, {"layers": rules}, evaluations=60)
    assert all(scme.allocation == {"a": [0], "b": [1]} for scme in front)
    with pytest.raises(stream_sim.InputError, match=r"at its bit widths. Cores \[0\] can"):
        stream_sim.evaluate(model, hardware, {"layers": [rules[0] | {"cores": [1]}]})
    with pytest.raises(stream_sim.InputError, match="8 x 4, 8 x 8, 16 x 16"):
        stream_sim.evaluate(model, hardware, weight_bits=16)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"speed": 1.5}, "a whole number up to 64, or one over one"),
        ({"speed": 0}, "a whole number up to 64"),
        ({"speed": 2}, 'Add "along": rows or cols'),
        ({"speed": 2, "along": "col"}, 'Did you mean "cols"'),
        ({"along": "cols"}, "adds lanes"),
        ({"weights": "4"}, "no unit"),
        ({"weights": "4 bit"}, "listed twice"),
    ],
)
def test_a_bad_width_is_named(entry, message):
    with pytest.raises(stream_sim.InputError, match=rf"widths\[1\].*{message}"):
        read_hardware(chip(core={"widths": [WIDTHS[0], {"activations": "8 bit"} | entry]}))


def test_widths_are_written_as_they_were_read(tmp_path):
    hardware = read_hardware(chip(core={"widths": WIDTHS}))
    (tmp_path / "chip.yaml").write_text(hardware_text(hardware), encoding="utf-8")
    assert read_hardware(tmp_path / "chip.yaml").cores == hardware.cores
