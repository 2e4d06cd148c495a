"""Off-chip memory that sits on links or a bus, or has its reads and writes apart."""

from random import Random

import pytest
from random_models import random_model
from random_plans import random_hardware, random_mapping
from toys import chain, chip, on

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.engine.schedule.routes import routes_between, routing_of
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.workload import read_workload
from stream_sim.model.hardware.memories import memories_of

APART = {"read_bandwidth": "64 bit/cycle", "write_bandwidth": "16 bit/cycle", "energy": "10 pJ/bit"}


def wire(kind, *ends, bits=32):
    return {kind: ends, "bandwidth": f"{bits} bit/cycle", "energy": "1 pJ/bit"}


def routes(hardware, source, target):
    accelerator = read_hardware(hardware)
    found = routes_between(routing_of(accelerator, memories_of(accelerator)), source, target, False)
    return [[accelerator.links[link].name for link in route] for route in found]


def test_reads_and_writes_take_their_own_port_and_the_links_to_it():
    hardware = chip(2, offchip=APART, links=[wire("between", 0, "offchip"), wire("between", 0, 1)])
    assert routes(hardware, 2, 1) == [["Core(2) -> Any", "Core(2) -> Core(0)", "Core(0) -> Core(1)"]]
    assert routes(hardware, 0, 2) == [["Core(0) -> Core(2)", "Any -> Core(2)"]]


def test_no_route_passes_through_the_controller():
    spokes = [wire("between", core, "offchip", bits=512) for core in (0, 2)]
    assert routes(chip(3, links=[*spokes, wire("between", 0, 1)]), 0, 2) == []
    line = [wire("between", 0, 1), wire("between", 1, 2)]
    assert routes(chip(3, links=spokes + line), 0, 2) == [["Core(0) -> Core(1)", "Core(1) -> Core(2)"]]


@pytest.mark.parametrize(("bus_bits", "narrowest"), [(128, 64), (32, 32)])
def test_off_chip_transfers_hold_the_bus_and_the_port(bus_bits, narrowest):
    hardware = chip(2, links=[wire("bus", 0, 1, "offchip", bits=bus_bits)])
    scme = stream_sim.evaluate(chain(("a", 16, 1)), hardware, on(("a", [0, 1], {"split": {"K": 2}})))
    schedule = scme.schedule.as_dict()
    assert check_schedule(schedule) == []
    assert [len(each["targets"]) for each in schedule["transfers"]].count(2) == 1  # the input goes to both cores
    moved_bits = 8 * (2 * 16**3 + 16 * 16)
    for name in ("Bus(0-2)", "Core(2) <-> Any"):
        assert sum(t["end"] - t["start"] for t in schedule["transfers"] if name in t["links"]) == moved_bits / narrowest
    assert scme.energy_breakdown["links"] == moved_bits


def test_random_schedules_keep_the_rules():
    checked = 0
    for seed in range(60):
        rng = Random(seed)
        workload, hardware = read_workload(random_model(rng, rng.randint(1, 5))), random_hardware(rng)
        cores = range(len(hardware["cores"]))
        hardware["offchip"] = rng.choice([APART, chip()["offchip"]]) | {"ports": rng.randint(1, 2)}
        hardware["links"] += rng.choice(
            [[wire("bus", *cores, "offchip")], [wire("between", c, "offchip") for c in cores]]
        )
        accelerator = read_hardware(hardware)
        try:
            scme = stream_sim.evaluate(workload, accelerator, random_mapping(rng, workload, accelerator))
        except stream_sim.InputError:  # no room for its tiles
            continue
        assert check_schedule(scme.schedule.as_dict()) == [], f"seed {seed}"
        checked += 1
    assert checked > 40
