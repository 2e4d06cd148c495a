"""What `convert` writes reads back equal, and what reads can be scheduled."""

import json
from dataclasses import replace
from random import Random

import pytest
from peer_files import DRAM, SRAM, core, memory, port, register, system
from random_plans import random_hardware
from toys import chain, chip

import stream_sim
from stream_sim.checker import check_schedule
from stream_sim.cli import main
from stream_sim.formats.examples import bundled
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.hardware.writer import hardware_text


@pytest.fixture(scope="module")
def peers(shared):
    """Each of the peers' hardware files: its accelerator, or why it is refused."""

    def read(path):
        try:
            return read_hardware(path)
        except stream_sim.InputError as error:
            return str(error)

    folder = shared / "peers"
    return {path.relative_to(folder).as_posix(): read(path) for path in folder.glob("**/hardware/**/*.yaml")}


@pytest.fixture
def assert_reads_back(tmp_path):
    def check(accelerator):
        path = tmp_path / "converted.yaml"
        path.write_text(hardware_text(accelerator), "utf-8")
        assert replace(read_hardware(path), assumptions=accelerator.assumptions) == accelerator

    return check


@pytest.mark.parametrize("clock", ["250 MHz", "1 GHz"])
def test_a_core_is_written_at_its_operating_point(assert_reads_back, clock):
    points = {"voltage": "1 V", "operating_points": {"low": {"clock": clock, "voltage": "0.5 V"}}}
    times = {"clock": "2 GHz", "tile_overhead": "5 ns", "dma": {"setup": "5 ns"}, "static_power": "8 mW"}
    accelerator = read_hardware(chip(core=points | times | {"operating_point": "low"}))
    assert_reads_back(accelerator)
    text = hardware_text(accelerator)
    assert "op_energy: 0.125 pJ" in text and "Only one operating point is taken, of: matrix (low)." in text


ODD_NAMES = [
    "null",
    "1e3",
    "a: b",
    "#1",
    " x",
    "a\nb",
    "ä😀",
    "👨\u200d🔬",
    "~",
    "<<x",
    "[a]",
    "- a",
    "a, b",
    "any",
    "x\n",
]
FLOW_ENERGIES = port("read", 128), port("read_write", 24, ["O, th", "I1, fh"], least=8), port("write", 64, ["O, fl"])
PORTS = {"read_bandwidth": "3.3 GB/s", "write_bandwidth": "1 bit/cycle", "energy": "1 fJ/B", "latency": "7 ns"}
SAMPLES = [
    *bundled("hardware"),
    *(chip(name=name, memory={"name": name}, core={"array": {name: 2}, "dataflows": []}) for name in ODD_NAMES),
    chip(2, clock="333.3333333 MHz", offchip=PORTS | {"cores": [[0], [0, 1]]}, static_power="1 mW"),
    chip(2, offchip=PORTS | {"ports": 2}, links=[{"bus": [1, "offchip", 0], "bandwidth": "1 B/cycle"}]),
    chip(size="1001 bit", memory={"keeps_overlap": True, "write_bandwidth": "1 B/cycle"}, core={"area": "7 um2"}),
    core({"w": register("I2"), "sram": SRAM}, {"systolic_dimensions": ["D1", "D2"]}, dataflows={"D2": ["K, 2"]}),
    core({"sram": memory(2**20, *FLOW_ENERGIES)}),
    system(("link", [3, 0], 8), ("link", [1, 0], 8), ("bus", [1, 2], 8), dram=DRAM | {"ports": SRAM["ports"]}),
]


@pytest.mark.parametrize("hardware", SAMPLES)
def test_samples_read_back(hardware, assert_reads_back):
    assert_reads_back(read_hardware(hardware))


def test_random_chips_read_back(assert_reads_back):
    for seed in range(60):
        assert_reads_back(read_hardware(random_hardware(Random(seed))))


def test_the_peers_files_read_back(peers, assert_reads_back):
    chips = [each for each in peers.values() if not isinstance(each, str)]
    assert len(chips) >= 29
    for accelerator in chips:
        assert_reads_back(accelerator)


def test_none_of_the_peers_systems_is_refused(peers):
    assert not {name: each for name, each in peers.items() if isinstance(each, str) and "/cores/" not in name}


def test_the_peers_systems_keep_the_rules(peers):
    network = chain(("a", 16, 3), ("pool", "GlobalAveragePool"), ("b", 8, 1))
    for name, accelerator in peers.items():
        if "/cores/" not in name:
            scme = stream_sim.evaluate(network, accelerator)
            assert scme.host_ops == ["pool"] * ("ironwood" in name), name  # none of its cores lists pooling
            assert check_schedule(scme.schedule.as_dict()) == [], name


def convert(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(["convert", *map(str, arguments)])
    return ended.value.code, *capsys.readouterr()


def test_the_command(tmp_path, capsys):
    source, out = tmp_path / "core.yaml", tmp_path / "new" / "ours.yaml"
    source.write_text(json.dumps(core()), encoding="utf-8")
    status, text, _ = convert(capsys, source)
    assert status == 0 and "# - The clock is taken as 1 GHz" in text and "\nclock: 1 GHz\n" in text
    assert convert(capsys, source, "--out", out) == (0, "", "")
    assert out.read_text("utf-8") == text
    assert convert(capsys, source, "--out", tmp_path)[0] == 2
    source.write_text(json.dumps(core(sizes=1)), encoding="utf-8")
    status, _, error = convert(capsys, source, "--out", out)
    assert status == 2 and "sizes: unknown key" in error and out.read_text("utf-8") == text
