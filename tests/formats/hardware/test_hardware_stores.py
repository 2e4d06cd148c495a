"""The keys for buffers, off-chip memories, the host and the activations that fold."""

import re
from dataclasses import replace
from random import Random

import pytest

from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.hardware.writer import hardware_text
from stream_sim.model.hardware.accelerator import Buffer, Host, Link, OffchipMemory
from stream_sim.support.errors import InputError

SRAM = {"name": "sram", "size": "1 KiB", "holds": ["inputs", "weights", "outputs"], "energy": "1 pJ/bit"}
CORE = {"array": {"rows": 8}, "op_energy": "1 pJ", "memories": [SRAM]}
PLAIN = {"bandwidth": "64 bit/cycle", "energy": "10 pJ/bit"}
DRAM = PLAIN | {"name": "dram"}
FLASH = {"name": "flash", "holds": ["weights"], "read_bandwidth": "16 bit/cycle", "read_energy": "30 pJ/bit"}
BARE = {"name": "l2", "size": "1 MiB", "cores": [0, 1], "energy": "2 pJ/bit"}
L2 = BARE | {"bandwidth": "256 bit/cycle"}
APART = {"read_bandwidth": "8 bit/cycle", "write_bandwidth": "4 bit/cycle"}
ACTIVATIONS = ["inputs", "outputs"]


def chip(count=4, core=None, **top):
    """Alike cores at 500 MHz."""
    base = {"clock": "500 MHz", "offchip": PLAIN, "core_types": {"pe": CORE | (core or {})}}
    return read_hardware(base | {"cores": [{"type": "pe", "count": count}]} | top)


@pytest.fixture
def read(tmp_path):
    """As `chip`, having checked that it reads back from what `convert` writes."""

    def checked(**keys):
        accelerator, path = chip(**keys), tmp_path / "converted.yaml"
        path.write_text(hardware_text(accelerator), "utf-8")
        assert replace(read_hardware(path), assumptions=accelerator.assumptions) == accelerator
        return accelerator

    return checked


def wire(kind, *ends):
    return {kind: ends, "bandwidth": "32 bit/cycle"}


def test_two_off_chip_memories(read):
    dram = DRAM | {"holds": ["outputs", "inputs"], "burst": "32 B", "efficiency": 0.75, "layout": "channels_last"}
    accelerator = read(offchip=[FLASH | {"size": "8 MiB", "latency": "10 ns"}, dram])
    assert accelerator.offchip == (
        OffchipMemory(30, 0, "flash", 2**26, ("weights",)),
        OffchipMemory(10, 10, "dram", None, ("inputs", "outputs"), 256, "channels_last", 0.75),
    )
    assert accelerator.links == (
        Link("flash -> Any", "port", (0, 1, 2, 3), 16, 5, 0, "read", "flash"),
        Link("dram <-> Any", "port", (0, 1, 2, 3), 48, 0, 0, "both", "dram"),
    )


def test_each_port_has_a_channel_for_weights(read):
    offchip = APART | {"energy": "1 pJ/bit", "weight_bandwidth": "2 B/cycle", "efficiency": 0.5, "cores": [[0], [1]]}
    assert [(p.name, p.cores, p.direction, p.bits_per_cycle) for p in read(count=2, offchip=offchip).links[3:]] == [
        ("Core(2) -> Any (port 1)", (1,), "read", 4),
        ("Any -> Core(2) (port 1)", (1,), "write", 2),
        ("Core(2) -> Any (weights) (port 1)", (1,), "weights", 8),
    ]


def test_any_efficiency_reads_back(read):
    rng = Random(0)
    for _ in range(60):
        width, efficiency = rng.choice([rng.randint(1, 999), rng.uniform(1, 999)]), rng.randint(1, 100) / 100
        accelerator = read(offchip=PLAIN | {"bandwidth": f"{width} bit/cycle", "efficiency": efficiency})
        assert accelerator.links[0].bits_per_cycle == width * efficiency


def test_a_buffer_that_no_link_names_has_ports_at_its_cores(read):
    weights = BARE | APART | {"name": "wb", "cores": [3, 1], "holds": "weights", "latency": "4 ns"}
    accelerator = read(buffers=[L2 | {"holds": ACTIVATIONS}, weights])
    assert accelerator.buffers == (
        Buffer("l2", 2**23, (0, 1), 2, 2, (("both", 256),), ("inputs", "outputs")),
        Buffer("wb", 2**23, (1, 3), 2, 2, (("read", 8), ("write", 4)), ("weights",)),
    )
    assert accelerator.links == (
        Link("l2 <-> Any", "port", (0, 1), 256, memory="l2"),
        Link("wb -> Any", "port", (1, 3), 8, 2, 0, "read", "wb"),
        Link("Any -> wb", "port", (1, 3), 4, 2, 0, "write", "wb"),
        Link("Core(4) <-> Any", "port", (0, 1, 2, 3), 64, memory="offchip"),
    )


@pytest.mark.parametrize(
    ("cores", "expected"),
    [
        ("all", {"gb": (0, 1, 2)}),
        ("each", {"gb0": (0,), "gb1": (1,), "gb2": (2,)}),
        ([[2], [1, 0]], {"gb0": (2,), "gb1": (0, 1)}),
    ],
)
def test_one_entry_for_several_buffers(read, cores, expected):
    accelerator = read(count=3, buffers=[L2 | {"name": "gb", "cores": cores}])
    assert {buffer.name: buffer.cores for buffer in accelerator.buffers} == expected


def test_a_buffer_that_links_name_is_a_node(read):
    links = [wire("bus", "l2", 1, 0), wire("between", "l2", "dram")]
    accelerator = read(count=2, offchip=[FLASH, DRAM], buffers=[BARE], links=links)
    assert [accelerator.node_of(name) for name in ("flash", "dram", "l2")] == [2, 3, 4]
    assert {link.name: link.cores for link in accelerator.links} == {
        "Bus(0-1, l2)": (0, 1, 4),
        "l2 -> dram": (4, 3),
        "dram -> l2": (3, 4),
        "flash -> Any": (0, 1, 4),
        "dram <-> Any": (3,),
    }


def test_buffers_in_a_mesh(read):
    tiles = BARE | {"name": "tile", "cores": [[0], [1]]}
    mesh = wire("mesh", ["tile0", "tile1"], [0, 1])
    accelerator = read(count=2, offchip=PLAIN | {"cores": [0, 1]}, buffers=[tiles], links=[mesh])
    assert [link.cores for link in accelerator.links[::2]] == [(3, 4), (0, 1), (3, 0), (4, 1), (0, 1)]


@pytest.mark.parametrize(
    ("typed", "ops_per_cycle"),
    [("20 GOP/s", 40), ("1 TOPS", 2000), ("8 op/cycle", 8), ("8 MACs/cycle", 16), ("50 mops", 0.1), ("1 GFLOPS", 2)],
)
def test_the_host(read, typed, ops_per_cycle):
    accelerator = read(host={"throughput": typed, "latency": "1 us", "op_energy": "3 pJ"})
    assert accelerator.host == Host(ops_per_cycle, 500, 3)


@pytest.mark.parametrize(
    ("folds", "expected"),
    [("all", None), ([], ()), ("Relu", ("Relu",)), (["Silu", "Swish", "Gelu"], ("Silu", "Swish", "Gelu"))],
)
def test_folds(read, folds, expected):
    accelerator = read(core={"folds": folds})
    assert accelerator.cores[0].folds == expected
    assert "of any type can fold" not in " ".join(accelerator.assumptions)


ASSUMED = {
    "Taken for off-chip memory: unlimited size, no bursts, 100% efficiency.": {},
    "An activation of any type can fold into the layer before it on every core.": {},
    "One activation folds, in a short pipeline behind each of the array's outputs, on every core.": {},
    "Exp, division and square root take 8, 9 and 8 cycles a lane on every core.": {},
    "Instructions are issued as fast as the array can take them on every core.": {},
    "Multicast and reduction in the array take no energy of their own on every core.": {},
    "Launching a layer takes no time on this chip.": {},
    "No host is given, so one of 10 GOP/s": {},
    "The host's latency, op_energy is taken as 0.": {"host": {"throughput": "1 TOPS"}},
    "Taken for flash: no bursts.": {"offchip": [DRAM, FLASH | {"size": "1 MiB", "efficiency": 1}]},
    "These reach every core directly, over no link: dram, flash.": {"offchip": [DRAM, FLASH]},
    "order of axes in: dram.": {"offchip": DRAM | {"burst": "32 B"}},
    'changes nothing without a "burst": dram.': {"offchip": DRAM | {"layout": "channels_last"}},
    "figures for writes are unused: flash.": {"offchip": [DRAM, FLASH | APART]},
    "Latency is taken as 0 for: off-chip memory, l2.": {"buffers": [L2]},
    "Only their links limit the bandwidth of: l2.": {"buffers": [BARE], "links": [wire("bus", 0, 1, "l2")]},
    "2 MB = 2,000,000 B, 1 GB = 1,000,000,000 B": {
        "buffers": [L2 | {"size": "2 MB"}],
        "offchip": DRAM | {"size": "1 GB"},
    },
}


@pytest.mark.parametrize("sentence", ASSUMED)
def test_assumptions(read, sentence):
    assert sentence in " ".join(read(**ASSUMED[sentence]).assumptions)


ON_A_BUS = {"links": [wire("bus", 0, 1, "l2")]}
REFUSED = {
    "offchip: has 0 entries": {"offchip": []},
    "offchip: has 17 entries": {"offchip": [PLAIN | {"name": f"m{index}"} for index in range(17)]},
    'offchip[1]: "name" is missing': {"offchip": [DRAM, PLAIN]},
    'offchip[1].name: offchip[0] is already called "dram"': {"offchip": [DRAM, DRAM]},
    'buffers[0].name: offchip is already called "dram"': {"offchip": DRAM, "buffers": [L2 | {"name": "dram"}]},
    'already called "l20"': {"buffers": [L2 | {"cores": [[0]]}, L2 | {"name": "l20", "cores": [1]}]},
    '"3" looks like a core': {"offchip": DRAM | {"name": 3}},
    '"core0.sram" looks like': {"buffers": [L2 | {"name": "core0.sram"}]},
    '"core0" looks like': {"buffers": [L2 | {"name": "core", "cores": "each"}]},
    '"Any" looks like': {"buffers": [L2 | {"name": "Any"}]},
    "a buffer is on the chip": {"offchip": DRAM, "buffers": [L2 | {"name": "offchip"}]},
    "offchip.holds: no off-chip memory holds inputs": {"offchip": FLASH},
    "offchip: no off-chip memory holds outputs": {"offchip": [FLASH, DRAM | {"holds": "inputs"}]},
    'offchip[0]: give either "energy"': {"offchip": [FLASH | {"holds": ACTIVATIONS}]},
    'offchip[0]: give either "bandwidth"': {"offchip": [FLASH | {"bandwidth": "1 B/cycle"}]},
    'offchip[0].size: "8" has no unit': {"offchip": [DRAM | {"size": 8}]},
    "burst: give the size of one burst": {"offchip": DRAM | {"burst": "2 MiB"}},
    'at most 1, such as 0.8, not "0"': {"offchip": DRAM | {"efficiency": 0}},
    'at most 1, such as 0.8, not "80"': {"offchip": DRAM | {"efficiency": 80}},
    'at most 1, such as 0.8, not "80%"': {"offchip": DRAM | {"efficiency": "80%"}},
    "leaves less than 0.001": {"offchip": DRAM | {"efficiency": "1e-9"}},
    "layout: expected one of channels_first, channels_last": {"offchip": DRAM | {"layout": "NHWC"}},
    "holds no weights": {"offchip": [FLASH, DRAM | {"holds": ACTIVATIONS, "weight_bandwidth": "1 B/cycle"}]},
    "holds only weights": {"offchip": [DRAM, FLASH | {"weight_bandwidth": "1 B/cycle"}]},
    "at most 256 ports": {"offchip": [DRAM | {"ports": 256}, FLASH]},
    'cores 1-3 cannot reach off-chip memory "flash"': {"offchip": [DRAM, FLASH | {"cores": [0]}]},
    'cores 2-3 cannot reach off-chip memory "flash"': {  # but through the other
        "offchip": [DRAM, FLASH],
        "links": [wire("bus", 0, 1, "dram", "flash"), wire("bus", 2, 3, "dram")],
    },
    "one end must be a core or a buffer": {"offchip": [DRAM, FLASH], "links": [wire("between", "dram", "flash")]},
    'bus[1]: "offchip" is neither a core id': {"offchip": DRAM, "links": [wire("bus", 0, "offchip")]},
    'between[0]: expected a whole number from 0 to 1,023, not "-1"': {"links": [wire("between", -1, 0)]},
    "only a core can be linked to itself": {"buffers": [L2], "links": [wire("between", "l2", "l2")]},
    '"l2" is in the mesh twice': {"buffers": [L2], "links": [wire("mesh", ["l2", 0, "l2"])]},
    "buffers[0].holds: one layer's outputs": {"buffers": [L2 | {"holds": ["inputs", "weights"]}]},
    "buffers[0].cores: there is no core 4": {"buffers": [L2 | {"cores": [[4]]}]},
    "or a list per buffer": {"buffers": [L2 | {"cores": [0, [1]]}]},
    "a core is listed twice": {"buffers": [L2 | {"cores": [0, 0]}]},
    'cores: expected "all" or "each" or core ids': {"buffers": [L2 | {"cores": "every"}]},
    'no link leads to "l2"': {"buffers": [BARE]},
    'buffers[0]: give either "bandwidth"': {"buffers": [BARE | {"read_bandwidth": "1 B/cycle"}]},
    "Give the latency there": ON_A_BUS | {"buffers": [BARE | {"latency": "1 ns"}]},
    'core 2 cannot reach "l2"': ON_A_BUS | {"buffers": [BARE | {"cores": [1, 2]}]},
    'core 1 cannot reach "l2"': {
        "buffers": [BARE],
        "links": [wire("bus", 0, "l2", "offchip"), wire("bus", 1, "offchip")],
    },
    "at most 1,024 buffers": {
        "count": 513,
        "buffers": [
            L2 | {"cores": "each", "holds": "weights"},
            L2 | {"name": "a", "cores": "each", "holds": ACTIVATIONS},
        ],
    },
    'host: "throughput" is missing': {"host": {"latency": "1 us"}},
    '"GB/s" is not a unit of throughput': {"host": {"throughput": "1 GB/s"}},
    '"GMACs" is not a unit of throughput': {"host": {"throughput": "1 GMACs"}},
    '"0 TOPS" is out of range': {"host": {"throughput": "0 TOPS"}},
    "as two operations": {"host": {"throughput": "1 TOPS", "op_energy": "1 pJ/MAC"}},
    'folds[0]: "rellu" is not an ONNX op type. Did you mean "Relu"?': {"core": {"folds": ["rellu"]}},
}


@pytest.mark.parametrize("message", REFUSED)
def test_refuses(message):
    with pytest.raises(InputError, match=re.escape(message)):
        chip(**REFUSED[message])


def test_documented_examples(request, tmp_path):
    page = (request.config.rootpath / "docs" / "reference" / "hardware.md").read_text("utf-8")
    first, *others = re.findall(r"```yaml\n(.*?)```", page, re.S)
    parts = [part for part in others if part.startswith(("offchip:", "buffers:", "host:"))]
    path = tmp_path / "example.yaml"
    path.write_text(re.sub(r"offchip: .*\n", "", first) + "".join(parts), "utf-8")
    accelerator = read_hardware(path)
    names = [memory.name for memory in accelerator.offchip + accelerator.buffers]
    assert names == ["flash", "dram", "l2", "wb0", "wb1", "wb2"]
    assert accelerator.host == Host(20 / 0.8, 4000, 10)
