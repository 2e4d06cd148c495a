import json
import re

import pytest
from peer_files import DRAM, SRAM, core, memory, offchip, port, register, system

from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.model.hardware.accelerator import Buffer, Link, OffchipMemory, SharedMemory, Unrolling
from stream_sim.model.loops import FX, OX, C, K
from stream_sim.support.errors import InputError


def said(accelerator):
    return " ".join(accelerator.assumptions)


def test_a_zigzag_file_ends_with_off_chip_memory():
    accelerator = read_hardware(core({"sram": SRAM, "main": DRAM}))
    assert [each.name for each in accelerator.cores[0].memories] == ["sram"]
    assert accelerator.offchip == (OffchipMemory(320 / 32, 640 / 32, size_bits=10**10),)
    assert accelerator.links == (Link("Core(1) <-> Any", "port", (0,), 32, memory="offchip"),)
    assert (accelerator.clock_hz, accelerator.cores[0].accumulator_bits) == (1e9, 16)
    for words in ("1 GHz", "main, is taken as off-chip", "16 bits wide on: pe", "any kind of layer can run on: pe"):
        assert words in said(accelerator)


@pytest.mark.parametrize("name", ["sram", "edram"])
def test_a_lone_stream_core_is_given_off_chip_memory(name):
    accelerator = read_hardware(core({name: SRAM}))
    assert accelerator.cores[0].outermost("weights").name == name
    assert (accelerator.offchip[0].read_pj_per_bit, accelerator.links[0].bits_per_cycle) == (1000 / 64, 64)
    assert "64 bit/cycle and 15.625 pJ/bit" in said(accelerator)


def test_each_port_pays_the_cost_for_an_access_of_its_own_width():
    ports = port("read", 128, least=32), port("read", 16, ["O, th"]), port("write", 64), port("write", 8, ["O, fl"])
    (sram,) = read_hardware(core({"sram": memory(2**20, *ports)})).cores[0].memories
    flows = ("to_array", "drain", "fill", "from_array")
    assert [sram.pj_per_bit("outputs", flow) for flow in flows] == [32 / 128, 32 / 16, 48 / 64, 48 / 8]
    assert [sram.port("outputs", flow).access_bits for flow in flows] == [32, 16, 64, 8]
    assert (sram.read_pj_per_bit, sram.write_pj_per_bit) == (32 / 16, 48 / 64)  # what transfers pay


def test_dataflows_are_fixed_factors_and_free_elsewhere():
    accelerator = read_hardware(core(dataflows={"D1": ["FX, 3", "D, 4"]}))
    assert accelerator.cores[0].dataflows == ((Unrolling("D1", (FX, OX), (3, 2)), Unrolling("D2", ())),)
    for words in ("pe.D1 D 4 to 2", "D as OX", "OX and FX run along the width"):
        assert words in said(accelerator)


def test_operator_types():
    accelerator = read_hardware(core(operator_types=["Conv", "SSM"]))
    assert accelerator.cores[0].runs == ("Conv",)
    assert "match no layer: SSM." in said(accelerator)


@pytest.mark.parametrize(("register_bits", "bits"), [(32, 32), (24, 16)])
def test_the_accumulator_counts_if_the_registers_hold_it(register_bits, bits):
    file = core({"sums": register("O", register_bits), "sram": SRAM}, operand_precision={"accumulator": "fp32"})
    assert read_hardware(file).cores[0].accumulator_bits == bits


@pytest.mark.parametrize(
    ("operands", "dimensions", "role"),
    [(["I2"], ["D1", "D2"], "weights"), (["I2"], ["D1"], None), (["I2", "O"], ["D1", "D2"], None)],
)
def test_systolic_dimensions(operands, dimensions, role):
    memories = {operand: register(operand) for operand in operands} | {"sram": SRAM}
    accelerator = read_hardware(core(memories, {"systolic_dimensions": dimensions}))
    assert accelerator.cores[0].systolic == role
    assert "systolic" in said(accelerator)


def test_unmodelled_keys_are_listed_once():
    lines = [line for line in read_hardware(system(technology_node="n3")).assumptions if "not modelled" in line]
    keys = "area, latency, technology_node, the off-chip memory's bandwidth_min, unit_area"
    assert lines == [f"These keys are not modelled: {keys}."]


@pytest.mark.parametrize("typed", ["32_000", "3_2000", "0x7D00", "3.2e+4", "32000.0"])
def test_numbers_of_yaml_1_1(typed):
    (sram,) = read_hardware(core({"sram": SRAM | {"size": typed, "r_cost": typed}})).cores[0].memories
    assert (sram.size_bits, sram.read_pj_per_bit) == (32000, 250)


def test_a_bus_does_not_erase_links():
    accelerator = read_hardware(
        system(("link", [1, 0], 8), ("bus", [0, 1, 2, 3], 128), ("link", [0, 1], 16), unit_energy_cost=4)
    )
    assert accelerator.links == (
        Link("Core(1) -> Core(0)", "link", (1, 0), 16, 0, 4 / 16),
        Link("Core(0) -> Core(1)", "link", (0, 1), 16, 0, 4 / 16),
        Link("Bus(0-3)", "bus", (0, 1, 2, 3), 128, 0, 4 / 128),
        Link("Core(3) <-> Any", "port", (3,), 32, memory="offchip"),
    )
    assert "the last counts: core_connectivity[2]" in said(accelerator) and "in place" in said(accelerator)


def test_a_dram_with_two_ports_has_a_link_for_each():
    accelerator = read_hardware(system(dram=DRAM | {"ports": [port("write", 16), port("read", 64)]}))
    assert [(link.direction, link.bits_per_cycle) for link in accelerator.links[1:]] == [("read", 64), ("write", 16)]
    assert accelerator.offchip == (OffchipMemory(320 / 64, 640 / 16, size_bits=10**10),)


def test_ids_above_off_chip_memory_shift_down():
    cores = {3: core(array={"sizes": [2, 2]}), 0: core(), 1: offchip(), 2: core()}
    connections = ("link", [1, 0], 8), ("bus", [0, 3], 8)
    accelerator = read_hardware(
        system(*connections, ("link", [2, 1], 8), core_memory_sharing=["3, 2"]) | {"cores": cores, "offchip_core_id": 1}
    )
    assert [(each.name, each.pe_count) for each in accelerator.cores] == [("pe", 32), ("pe", 32), ("pe_2", 4)]
    assert [link.cores for link in accelerator.links] == [(3, 0), (0, 3), (0, 2), (1, 3), (3, 1), (3,)]
    assert accelerator.shared_memories == (SharedMemory("sram", (1, 2)),)
    assert "ids of the file change: 2-3 to 1-2." in said(accelerator)


def store(**keys):
    return core({"tile": SRAM | keys}, type="zigzag.memory")


def with_stores(stores, *connections):
    """Cores 0 to 5, of which `stores` only hold data, and off-chip memory as 6."""
    file = system(*connections, cores=6)
    return read_hardware(file | {"cores": file["cores"] | stores})


def test_a_memory_core_is_a_buffer_of_the_nearest_cores():
    line = [("link", [end, end + 1], 8) for end in range(6)]
    accelerator = with_stores({0: store(), 5: store(ports=[port("read_write", 16)])}, *line)
    assert accelerator.buffers == (
        Buffer("tile_0", 2**20, (0, 1), 32 / 128, 48 / 64, (("read", 128), ("write", 64))),
        Buffer("tile_5", 2**20, (2, 3), 32 / 16, 48 / 16, (("both", 16),)),
    )
    assert [link.cores for link in accelerator.links[::2]] == [(5, 0), (0, 1), (1, 2), (2, 3), (3, 6), (6, 4), (4,)]
    assert "tile_0 (0-1), tile_5 (2-3)." in said(accelerator) and "1-4 to 0-3." in said(accelerator)


def test_equally_near_memory_cores_share_the_cores_out_unless_they_hold_other_operands():
    assert [each.cores for each in with_stores({4: store(), 5: store()}).buffers] == [(0, 2), (1, 3)]
    apart = with_stores({4: store(operands=["I2"]), 5: store(operands=["O", "I1"])})
    assert [each.cores for each in apart.buffers] == [(0, 1, 2, 3)] * 2
    assert [each.holds for each in apart.buffers] == [("weights",), ("inputs", "outputs")]


def test_sharers_may_disagree_on_ports():
    accelerator = read_hardware(
        with_core(sram(ports=[*SRAM["ports"], port("read", 128, ["I1, tl"])]), core_memory_sharing=["0, 1"])
    )
    assert "give them different ports: sram." in said(accelerator)


SYSTEM_2025 = """\
name: trio
cores:
  0: big.yaml
  1: ./cores/big.yaml
  2: other/small.yaml
offchip_core: dram.yaml
core_connectivity:
  - 0, 1
  - 0, 1, 2
bandwidth: 16
unit_energy_cost: 8
"""


@pytest.fixture
def trio(tmp_path):
    folder = tmp_path / "chip"
    for name, content in {"cores/big": core(), "other/small": core(array={"sizes": [2, 2]}), "dram": offchip()}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.yaml").write_text(json.dumps(content, indent=1), encoding="utf-8")
    (folder / "trio.yaml").write_text(SYSTEM_2025, encoding="utf-8")
    return folder / "trio.yaml"


def test_the_dialect_of_2025(trio):
    accelerator = read_hardware(trio)
    assert [each.name for each in accelerator.cores] == ["big", "big", "small"]
    assert [(link.kind, link.cores, link.bits_per_cycle, link.pj_per_bit) for link in accelerator.links] == [
        ("link", (0, 1), 16, 8 / 16),
        ("link", (1, 0), 16, 8 / 16),
        ("bus", (0, 1, 2), 16, 8 / 16),
        ("port", (0, 1, 2), 32, 0),
    ]
    assert accelerator.offchip == (OffchipMemory((320 + 8) / 32, (640 + 8) / 32, size_bits=10**10),)


@pytest.mark.parametrize(
    ("written", "folder"),
    [("chip/other", "chip/other"), ("lib/other", "work/lib/other"), ("stream/inputs/other", "chip/other")],
    ids=["a folder above", "the working directory", "copied out of its project"],
)
def test_core_paths_from_the_projects_root(trio, tmp_path, monkeypatch, written, folder):
    (tmp_path / "work/lib").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "work")
    (trio.parent / "other").rename(tmp_path / folder)
    trio.write_text(SYSTEM_2025.replace("other/small", f"{written}/small"), encoding="utf-8")
    accelerator = read_hardware(trio)
    assert accelerator.cores[2].pe_count == 2 * 2
    assert "do not start at the system file's folder" in said(accelerator)


def test_a_core_file_is_not_taken_for_its_name_alone(trio):
    (trio.parent / "other/small.yaml").rename(trio.parent / "cores/small.yaml")
    with pytest.raises(InputError, match=r'trio.yaml:5: cores.2: the core file "other/small.yaml" is missing'):
        read_hardware(trio)


def test_an_error_names_the_core_file_and_its_line(trio):
    path = trio.parent / "cores" / "big.yaml"
    path.write_text(path.read_text("utf-8").replace('"size"', '"sise"'), encoding="utf-8")
    with pytest.raises(InputError) as error:
        read_hardware(trio)
    assert str(error.value) == f'{path}:5: memories.sram.sise: unknown key. Did you mean "size"?'


def test_of_a_repeated_key_the_second_counts(trio):
    trio.write_text(SYSTEM_2025 + "bandwidth: 4\n", encoding="utf-8")
    accelerator = read_hardware(trio)
    assert accelerator.links[0].bits_per_cycle == 4
    assert f"bandwidth at {trio}:12" in said(accelerator)


def sram(**keys):
    return core({"sram": SRAM | keys})


def with_core(other, **keys):
    return system(**keys) | {"cores": {0: core(), 1: other, 2: core(), 3: offchip()}}


REFUSED = {
    '"aie2.compute" cores are not supported': with_core({"type": "aie2.compute", "memory": {}}),
    '"input_precision" is missing': core(array={"is_imc": True}),
    "needs CACTI": sram(auto_cost_extraction=True, r_cost=None),
    "type: this core only holds data": core(type="zigzag.memory"),
    "operational_array: this core only holds data": offchip(),
    "cores.1.type: a system can have one off-chip memory": with_core(core(type="zigzag.offchip")),
    "must have one memory": with_core(core({"a": SRAM, "b": SRAM}, type="memory")),
    "List both I1 and O": with_core(store(operands=["I1"])),
    "can hold at most 1 TiB": with_core(store(size=2**44)),
    "a memory core needs a port that can write": with_core(store(ports=[port("read", 8)])),
    "no core computes": system(cores=1) | {"cores": {0: store(), 1: offchip()}},
    "cores.2: this memory core is the nearest of no": system()
    | {"cores": {0: core(), 1: store(), 2: store(), 3: offchip()}},
    "there is no core 1 ": with_core(store(), core_memory_sharing=["0, 1"]),
    "no memory on the chip holds I2": core({"sram": SRAM | {"operands": ["I1", "O"]}, "dram": DRAM}),
    "off-chip memory must hold": core({"sram": SRAM, "dram": DRAM | {"operands": ["I2"]}}),
    "reads it as octal": sram(size="0100"),
    'r_cost: expected a number from 0 to 1,000,000,000, without a unit, not "3 pJ"': sram(r_cost="3 pJ"),
    'a read port cannot carry "O, fl"': sram(ports=[port("read", 8, ["O, fl"])]),
    "allocation[0]: expected one of tl, fl, fh, th": sram(ports=[port("read", 8, ["O, up"])]),
    '"bandwidth_min" is more': sram(ports=[port("read", 8, least=16)]),
    'served_dimensions[0]: the array has no dimension "D3"': sram(served_dimensions=["D3"]),
    "innermost first": core({"sram": SRAM, "sums": register("O")}),
    '"sizes" needs 2 entries': core(array={"sizes": [8]}),
    'dataflows.D3: the array has no dimension "D3"': core(dataflows={"D3": ["K, 2"]}),
    'there is no loop "IX"': core(dataflows={"D1": ["IX, 2"]}),
    'expected an item such as "K, 32"': core(dataflows={"D1": ["K", 2]}),
    "names no ONNX op type": core(operator_types=["convolution"]),
    "must run from 0 to 1": system() | {"cores": {0: core(), 3: offchip()}},
    "an array of size 0": system(offchip_core_id=0) | {"cores": {0: core(), 1: core()}},
    "a port that can write": system(dram=DRAM | {"ports": [port("read", 8)]}),
    "there is no core 7": system(("bus", [0, 1, 7], 8)),
    "a link joins two cores": system(("link", [0, 1, 2], 8)),
    "core 2 cannot reach off-chip": system(("bus", [0, 1, 3], 8)),
    "there is no core 3": system(core_memory_sharing=["0, 3"]),
    "same names and operands": with_core(core({"buffer": SRAM}), core_memory_sharing=["0, 1"]),
    '"sram" differs between cores 0 and 1': with_core(sram(size=64), core_memory_sharing=["0, 1"]),
    "a dict has no folder": with_core("core.yaml"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refuses(message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_hardware(REFUSED[message])


def test_zigzags_tpu_like(shared):
    accelerator = read_hardware(shared / "peers/zigzag/hardware/tpu_like.yaml")
    (tpu,) = accelerator.cores
    assert [(each.name, tpu.instances(each)) for each in tpu.memories] == [
        ("rf_128B", 1024),
        ("rf_2B", 1024),
        ("sram_2MB", 1),
    ]
    buffer = tpu.memories[-1]
    assert [(each.bits_per_cycle, each.access_bits) for each in buffer.ports] == [(2048, 64)] * 2
    assert buffer.pj_per_bit("inputs", "to_array") == pytest.approx(416.16 / 2048)
    assert accelerator.offchip == (OffchipMemory(700 / 64, 750 / 64, size_bits=10**10),)


def test_streams_quad_core_in_both_dialects(shared):
    old, new = (
        read_hardware(shared / f"peers/stream/{each}/hardware/tpu_like_quad_core.yaml") for each in ("ga-2025", "v1.13")
    )
    assert (
        [each.name for each in old.cores] == [each.name for each in new.cores] == ["tpu_like"] * 4 + ["pooling", "simd"]
    )
    assert old.cores[0].dataflows == ((Unrolling("D1", (K,), (32,)), Unrolling("D2", (C,), (32,))),)
    assert old.offchip == new.offchip == (OffchipMemory(1000 / 64, 1000 / 64, size_bits=10**10),)
    assert old.links[:-1] == new.links[:-2] and len(old.links) == 2 * (4 + 4 + 4) + 1
    assert [(link.cores, link.bits_per_cycle) for link in new.links[-2:]] == [(tuple(range(7)), 128), ((6,), 64)]
    assert new.cores[4].can_run("pool", "MaxPool") and not new.cores[4].can_run("conv", "Conv")


def test_streams_ironwood(shared):
    accelerator = read_hardware(shared / "peers/stream/v1.13/hardware/tpu_v7_ironwood.yaml")
    assert [each.name for each in accelerator.cores] == (["tpu_v7_mxu"] * 8 + ["tpu_v7_vpu"]) * 4
    assert [(each.size_bits, each.cores) for each in accelerator.buffers] == [
        (64 * 2**23, tuple(range(first, first + 9))) for first in (0, 9, 18, 27)
    ]
    assert accelerator.offchip[0].size_bits == 384 * 2**33
    assert [link.cores for link in accelerator.links[-2:]] == [(36, 37, 38, 39, 40), (36,)]


def test_streams_fusemax(shared):
    accelerator = read_hardware(shared / "peers/stream/v1.13/hardware/fusemax.yaml")
    assert accelerator.shared_memories == (SharedMemory("sram", (0, 1)),)
    assert accelerator.offchip == (OffchipMemory(32000 / 3200, 32000 / 3200),)
    assert "larger than 1 TiB, so it is taken as unlimited" in said(accelerator)
    assert [(link.bits_per_cycle, link.pj_per_bit) for link in accelerator.links] == [(512, 1)] * 4 + [(3200, 0)] * 2
