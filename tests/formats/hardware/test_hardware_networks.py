"""The keys for DMA engines, networks, routers, nested buffers, interleaving and endpoints."""

import re
from dataclasses import replace
from random import Random

import pytest
from random_plans import random_hardware, with_real_features
from toys import chain, chip

from stream_sim.engine.tiling.backing_stores import backing_stores_of
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.hardware.writer import hardware_entries, hardware_text
from stream_sim.formats.workload import read_workload
from stream_sim.model.hardware.accelerator import Dma, Link, OffchipMemory
from stream_sim.model.hardware.area import AreaRule
from stream_sim.model.hardware.memories import memories_of
from stream_sim.report.inspect.chip import summarize_chip
from stream_sim.report.inspect.chip_tables import chip_tables
from stream_sim.studies.optimize.doubling import doublings
from stream_sim.studies.sweep.chips import BaseChip
from stream_sim.support.errors import InputError

DRAM = {"name": "dram", "bandwidth": "64 bit/cycle", "energy": "10 pJ/bit"}
BARE = {"name": "l2", "size": "1 MiB", "cores": [0, 1], "energy": "2 pJ/bit"}
L2 = BARE | {"bandwidth": "256 bit/cycle"}
L3 = L2 | {"name": "l3", "cores": "all"}
CAMERA = {"name": "camera", "holds": "inputs", "bandwidth": "8 bit/cycle", "energy": "1 pJ/bit"}
DISPLAY = CAMERA | {"name": "display", "holds": "outputs"}
DMA = {"setup": "20 ns", "issue_interval": "8 cycles", "outstanding": 16, "request": "32 B"}
ROWS = [[0, 1, 2], [3, 4, 5]]


def wire(kind, *ends, **keys):
    return {kind: list(ends), "bandwidth": "32 bit/cycle"} | keys


def ways(accelerator):
    return {link.cores: link.dimension for link in accelerator.links if link.kind == "link"}


@pytest.fixture
def reads_back(tmp_path):
    def checked(hardware):
        accelerator, path = read_hardware(hardware), tmp_path / "converted.yaml"
        path.write_text(hardware_text(accelerator), "utf-8")
        assert replace(read_hardware(path), assumptions=accelerator.assumptions) == accelerator
        return accelerator

    return checked


@pytest.fixture
def read(reads_back):
    return lambda cores=6, **keys: reads_back(chip(cores, **keys))


def test_dma_engines(read):
    accelerator = read(core={"dma": DMA}, buffers=[L2 | {"dma": {"outstanding": 4}}, L3])
    assert accelerator.cores[0].dma == Dma(20, 8, 16, 256)
    assert [buffer.dma for buffer in accelerator.buffers] == [Dma(0, 0, 4, 512), None]


def test_efficiency_scales_links_and_interfaces(read):
    accelerator = read(links=[wire("between", 0, 1, efficiency=0.75, interface="8 bit/cycle")])
    assert [link.bits_per_cycle for link in accelerator.links[:-1]] == [24, 24, 6, 6, 6, 6]


ALONG, DOWN = [(0, 1), (1, 2), (3, 4), (4, 5)], [(0, 3), (1, 4), (2, 5)]
WRAPS = [(2, 0), (5, 3), (3, 0), (4, 1), (5, 2)]


@pytest.mark.parametrize(
    ("entry", "pairs"),
    [
        (wire("between", 2, 0), [(2, 0)]),
        (wire("ring", 0, 2, 1), [(0, 2), (2, 1), (1, 0)]),
        (wire("mesh", *ROWS), ALONG + DOWN),
        (wire("torus", *ROWS), ALONG + DOWN + WRAPS),
        (wire("torus") | {"torus": {"rows": 2, "cols": 3}}, ALONG + DOWN + WRAPS),
        (wire("torus", [0, 1, 2]), [(0, 1), (1, 2), (2, 0)]),
    ],
)
def test_one_way_and_both(read, entry, pairs):
    assert set(ways(read(links=[entry | {"one_way": True}]))) == set(pairs)
    assert set(ways(read(links=[entry]))) == {*pairs, *(pair[::-1] for pair in pairs)}


@pytest.mark.parametrize(("routing", "along"), [("xy", 0), ("yx", 1)])
def test_routing_orders_the_dimensions(read, routing, along):
    accelerator = read(links=[wire("mesh", *ROWS, one_way=True, routing=routing)])
    assert ways(accelerator) == dict.fromkeys(ALONG, along) | dict.fromkeys(DOWN, 1 - along)
    assert [entry["mesh"] for entry in hardware_entries(accelerator)["links"]] == [ROWS]


def test_networks_may_join_the_same_cores(read):
    accelerator = read(links=[wire("between", 0, 1, one_way=True, network=name) for name in ("a", "b")])
    assert [(link.name, link.network) for link in accelerator.links[:2]] == [
        ("Core(0) -> Core(1) (a)", "a"),
        ("Core(0) -> Core(1) (b)", "b"),
    ]


def test_interfaces_and_routers(read):
    first = wire("between", 0, "hub", network="n", interface="8 bit/cycle", latency="3 cycles", one_way=True)
    others = [wire("between", 1, 0, network="n", one_way=True), wire("between", 0, 1, one_way=True)]
    accelerator = read(2, routers=["hub"], buffers=[L2], links=[first, *others])
    assert accelerator.routers == ("hub", "n.router0")
    assert [accelerator.node_of(name) for name in ("offchip", "l2", "hub", "n.router0")] == [2, 3, 4, 5]
    assert accelerator.links[:5] == (
        Link("n.router0 -> hub (n)", "link", (5, 4), 32, 3, network="n"),
        Link("Core(1) -> n.router0 (n)", "link", (1, 5), 32, network="n"),
        Link("Core(0) -> Core(1)", "link", (0, 1), 32),
        Link("Core(0) -> n.router0", "link", (0, 5), 8, network="n", is_interface=True),
        Link("n.router0 -> Core(0)", "link", (5, 0), 8, network="n", is_interface=True),
    )


def test_a_route_may_leave_by_one_network_and_return_by_another(read):
    there, back = (wire("between", *ends, one_way=True, network=str(ends)) for ends in ((0, 1), (1, 0)))
    read(2, offchip=DRAM | {"cores": [0]}, links=[there, back])


def test_what_is_only_read_needs_no_way_back(read):
    read(1, endpoints=[CAMERA], links=[wire("between", "camera", 0, one_way=True)])


def test_the_largest_chip_with_two_tori(reads_back):
    torus = {"torus": {"rows": 32, "cols": 32}, "bandwidth": "1 B/cycle", "interface": "1 B/cycle", "routing": "xy"}
    dram = DRAM | {"cores": [[core] for core in range(0, 1024, 4)], "interleave": "64 B"}
    accelerator = reads_back(chip(1024, offchip=dram, links=[torus | {"network": name} for name in "ab"]))
    assert len(accelerator.links) == 2 * 1024 * (4 + 2) + 256


def test_buffers_nest_for_each_kind(read):
    accelerator = read(4, buffers=[L2 | {"cores": [[0, 1], [2, 3]]}, L3 | {"name": "wb", "holds": "weights"}, L3])
    above = {memory.name: memory.buffers for memory in memories_of(accelerator)}
    assert above["core3.sram"] == ("l21", "l21")
    assert (above["l21"], above["wb"], above["l3"]) == (("l3", "wb"), (None, "l3"), (None, None))


def test_interleave(read):
    assert read(offchip=DRAM | {"ports": 2, "interleave": "256 B"}).offchip[0].interleave_bits == 2048


def test_endpoints_follow_the_off_chip_memories(read):
    camera = CAMERA | {"size": "1 KiB", "latency": "2 cycles", "cores": [[0], [0]]}
    accelerator = read(1, endpoints=[camera, DISPLAY], links=[wire("between", 0, "display")])
    assert accelerator.offchip[1:] == (
        OffchipMemory(1, 1, "camera", 8192, ("inputs",), is_endpoint=True),
        OffchipMemory(1, 1, "display", None, ("outputs",), is_endpoint=True),
    )


def backing_stores(*endpoints):
    workload = read_workload(chain(("a", 16, 3), ("b", 16, 3)))
    accelerator = read_hardware(chip(endpoints=list(endpoints)))
    memories = memories_of(accelerator)
    stores = backing_stores_of(workload, accelerator, memories).memories
    return {name: memories[store].name for name, store in zip(workload.tensors, stores, strict=True)}


def test_only_inputs_and_outputs_lie_in_endpoints():
    fast = {"bandwidth": "1 TB/s"}
    stores = backing_stores(CAMERA | fast, DISPLAY | fast)
    assert {name: store for name, store in stores.items() if store != "offchip"} == {"x": "camera", "b_out": "display"}


def test_inputs_must_fit_an_endpoint_with_a_size():
    with pytest.raises(InputError, match=r"does not fit endpoint camera, by 3 KiB"):  # 16 x 16 x 16 B
        backing_stores(CAMERA | {"size": "1 KiB"})


def test_random_chips_read_back(reads_back):
    for seed in range(150):
        rng = Random(seed)
        reads_back(with_real_features(rng, random_hardware(rng)))


def test_grids_that_adjoin_read_back(read):
    routed = {"routing": "xy", "one_way": True}
    read(
        links=[wire("mesh", [0, 1], **routed), wire("mesh", [1, 2], [3, 4], **routed), wire("mesh", [4], [5], **routed)]
    )


def test_wormhole():
    accelerator = read_hardware("wormhole")
    assert len(accelerator.cores) == 120
    assert sum(core.can_run("matmul", "MatMul") for core in accelerator.cores) == 64
    turns = {link.name: link.dimension for link in accelerator.links}
    # From (1, 1): right and then down, or up and then left.
    steps = [("noc0", 12), ("noc0", 21), ("noc1", 1), ("noc1", 10)]
    assert [turns[f"{noc}.router11 -> {noc}.router{to} ({noc})"] for noc, to in steps] == [0, 1, 0, 1]


TORUS = {"torus": {"rows": 2, "cols": 2}, "bandwidth": "32 bit/cycle", "interface": "8 bit/cycle", "routing": "xy"}
EVERYTHING = chip(
    4,
    core={"dma": DMA},
    offchip=DRAM | {"ports": 2, "interleave": "256 B"},
    buffers=[L2, L3],
    endpoints=[CAMERA | {"cores": [3]}],
    links=[TORUS | {"network": name} for name in "ab"],
)


def test_inspect_shows_them():
    text = str([table.rows for table in chip_tables(summarize_chip(read_hardware(EVERYTHING)))])
    shown = "16 x 32 B", "stripes of 256 B", "below l3", "endpoint", "link of a, dimension-ordered", "interface of b"
    assert [words for words in shown if words not in text] == []


def test_they_can_be_doubled():
    found = {each.resource: each.accelerator for each in doublings(read_hardware(EVERYTHING))}
    assert found["outstanding DMA requests"].cores[0].dma == Dma(20, 8, 32, 256)
    assert {link.bits_per_cycle for link in found["interface bandwidth"].links if link.kind == "link"} == {16, 32}
    assert "endpoint camera bandwidth" in found


@pytest.mark.parametrize("change", [(("cores", 0, "count"), "6"), (("links", 1, "torus", "cols"), "3")])
def test_tori_and_endpoints_follow_a_sweep(change):
    swept = BaseChip(EVERYTHING | {"buffers": []}, "chip", AreaRule(), 0.5)
    accelerator, _ = swept.changed([change])
    assert (len(accelerator.cores), len(accelerator.routers)) == (6, 12)
    assert [link.cores for link in accelerator.links if link.memory == "camera"] == [(5,)]  # still the far corner


ASSUMED = {
    "transfers are issued for free on every core.": {},
    "these buffers issue transfers for free: l2.": {"buffers": [L2]},
    "DMA engines of matrix cores: no issue interval, unlimited requests.": {"core": {"dma": {"setup": "1 ns"}}},
    "of l2: no set-up time, no issue interval, requests of 64 B.": {"buffers": [L2 | {"dma": {"outstanding": 2}}]},
    "Efficiency is taken as 100% for: all links.": {"links": [wire("bus", 0, 1)]},
    "a smaller one feeds a larger one: l3 feeds l2.": {"buffers": [L2, L3 | {"size": "1 KiB"}]},
    "endpoints stream, giving or taking any block at any time: camera.": {"endpoints": [CAMERA]},
}


@pytest.mark.parametrize("sentence", ASSUMED)
def test_assumptions(read, sentence):
    assert sentence in " ".join(read(**ASSUMED[sentence]).assumptions)


AT_0 = {"offchip": DRAM | {"cores": [0]}}
NARROW = {"interface": "8 bit/cycle"}
REFUSED = {
    'dma: the size of a "request" counts only': {"core": {"dma": {"request": "64 B"}}},
    'dma: give any of "setup"': {"core": {"dma": {}}},
    "dma.outstanding: expected a whole number from 1": {"buffers": [L2 | {"dma": {"outstanding": 0}}]},
    "links[0].efficiency: this leaves less than": {"links": [wire("bus", 0, 1, efficiency="1e-9")]},
    "a bus has no direction": {"links": [wire("bus", 0, 1, one_way=True)]},
    '"routing" orders the dimensions': {"links": [wire("ring", 0, 1, 2, routing="xy")]},
    "routing: expected one of xy, yx": {"links": [wire("mesh", [0, 1], routing="zx")]},
    "torus[1]: core 0 is in the torus twice": {"links": [wire("torus", [0], [0])]},
    "Core(0) -> Core(1) (a) is already given": {"links": [wire("between", 0, 1, network="a")] * 2},
    "at most 16 networks": {"links": [wire("between", 0, 1, network=f"n{n}") for n in range(17)]},
    "links[0].interface: this entry joins no core": {"links": [wire("between", 0, 0, **NARROW)]},
    "links[1].interface: core 1 already has an interface of 8": {
        "links": [wire("between", 0, 1, **NARROW), wire("between", 1, 2, interface="4 bit/cycle")]
    },
    'the router of core 0 is called "router0"': {"routers": "router0", "links": [wire("bus", 0, "router0", **NARROW)]},
    'routers[0]: no link leads to "hub"': {"routers": ["hub"]},
    'routers[0]: buffers[0] is already called "l2"': {"routers": ["l2"], "buffers": [L2]},
    'routers[0]: "7" looks like a core': {"routers": [7]},
    "cores 1-2 cannot reach off-chip": AT_0 | {"links": [wire("mesh", [0, 1, 2], one_way=True)]},
    "cores 1-2 cannot be reached from off-chip": AT_0 | {"links": [wire("mesh", [2, 1, 0], one_way=True)]},
    "core 2 cannot reach off-chip": AT_0
    | {"links": [wire("between", 0, 1, network="a"), wire("between", 1, 2, network="b")]},
    'cores 0-1 cannot be reached from "l2"': {
        "buffers": [BARE],
        "links": [wire("mesh", [0, 1, "l2"], one_way=True)],
    },
    'of "l3" need the same next buffer for inputs, but core 0 has "l2" and core 2 has none': {"buffers": [L3, L2]},
    'core 0 has none and core 1 has "l21"': {"buffers": [L2 | {"cores": [[0, 1], [1]]}]},
    '"l3" has its port at its cores, but "l2" below it': {"buffers": [L2, L3], "links": [wire("bus", 0, 1, "l2")]},
    'buffer "l2" cannot reach "l3"': {
        "buffers": [L2, L3],
        "links": [wire("bus", 0, 1, "l2", network="a"), wire("bus", 0, 1, 2, "l3", network="b")],
    },
    "interleave: this memory has one port": {"offchip": DRAM | {"interleave": "64 B"}},
    "core 2 cannot reach port 0 of the interleaved": {"offchip": DRAM | {"interleave": "1 B", "cores": [[0, 1], [2]]}},
    'endpoints[1].holds: "camera" is already the endpoint of inputs': {"endpoints": [CAMERA, CAMERA | {"name": "b"}]},
    "holds: expected one of inputs, outputs": {"endpoints": [CAMERA | {"holds": "weights"}]},
    "endpoints[0].burst: unknown key": {"endpoints": [CAMERA | {"burst": "8 B"}]},
    'cores 1-2 cannot reach endpoint "display"': {"endpoints": [DISPLAY | {"cores": [0]}]},
    "an endpoint is on the chip": {"offchip": DRAM, "endpoints": [CAMERA | {"name": "offchip"}]},
}


@pytest.mark.parametrize("message", REFUSED)
def test_refuses(message):
    with pytest.raises(InputError, match=re.escape(message)):
        read_hardware(chip(3, **REFUSED[message]))


def test_documented_examples(request, tmp_path):
    page = (request.config.rootpath / "docs" / "reference" / "hardware.md").read_text("utf-8")
    first, *others = re.findall(r"```yaml\n(.*?)```", page, re.S)
    parts = [part for part in others if part.startswith(("routers:", "endpoints:"))]
    path = tmp_path / "example.yaml"
    path.write_text(first.partition("links:")[0] + "".join(parts), "utf-8")
    accelerator = read_hardware(path)
    assert [memory.name for memory in accelerator.offchip] == ["offchip", "camera", "display"]
    assert accelerator.routers[:2] == ("corner", "east.router0")
