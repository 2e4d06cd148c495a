"""A case by arithmetic for each key of DMA engines, networks, nested buffers, interleaving and endpoints."""

import pytest
from toys import chain, chip, on

import stream_sim

BITS = 1024  # 32 cycles on a `wire`
HOP = {"latency": "10 cycles"}
DRAM = {"name": "dram", "bandwidth": "64 bit/cycle", "energy": "10 pJ/bit"}


def wire(kind, *ends, **keys):
    return {kind: list(ends), "bandwidth": "32 bit/cycle"} | keys


def buffer(name, size="1 MiB", width=32, **keys):
    return {"name": name, "size": size, "cores": "all", "bandwidth": f"{width} bit/cycle", "energy": "0 pJ/bit"} | keys


def ends(hardware, *pairs, bits=BITS):
    """Of transfers as (source, target), or (source, target, network)."""
    keys = "source", "target", "network"
    return stream_sim.simulate_traffic(hardware, [dict(zip(keys, p, strict=False), bits=bits) for p in pairs])


def test_efficiency_scales_a_link():
    assert ends(chip(2, links=[wire("between", 0, 1, efficiency=0.5)]), (0, 1)) == [64]


@pytest.mark.parametrize(("kind", "hops"), [("mesh", 2 + 2), ("torus", 1 + 1)])
def test_a_torus_wraps_around(kind, hops):
    assert ends(chip(9, links=[wire(kind, [0, 1, 2], [3, 4, 5], [6, 7, 8], **HOP)]), (0, 8)) == [32 + 10 * hops]


def test_one_way_back_is_the_long_way_round():
    ring = chip(4, links=[wire("ring", 0, 1, 2, 3, one_way=True, **HOP)])
    assert ends(ring, (0, 1), (1, 0)) == [32 + 10, 32 + 30]


@pytest.mark.parametrize(
    ("routing", "other", "last"), [("xy", (1, 3), 64), ("yx", (1, 3), 32), ("xy", (2, 3), 32), ("yx", (2, 3), 64)]
)
def test_a_fixed_route_shares_its_links_though_others_are_free(routing, other, last):
    assert max(ends(chip(4, links=[wire("mesh", [0, 1], [2, 3], routing=routing)]), other, (0, 3))) == last


def test_networks_carry_transfers_side_by_side():
    links = [wire("between", 0, 1, network="a"), wire("between", 0, 1, network="b", bandwidth="16 bit/cycle")]
    hardware = chip(3, links=[*links, wire("between", 1, 2)])
    assert ends(hardware, (0, 1, "a"), (0, 2, "b")) == [32, 64]
    assert sorted(ends(hardware, (0, 1, "a"), (0, 2, "a"))) == [32, 64]
    assert sorted(ends(hardware, (0, 1, "b"), (0, 2, "b"))) == [64, 128]


def test_a_route_keeps_to_one_network():
    hardware = chip(3, links=[wire("between", 0, 1, network="a"), wire("between", 1, 2, network="b")])
    with pytest.raises(stream_sim.InputError, match="no route"):
        ends(hardware, (0, 2))


def test_an_interface_limits_all_that_a_core_sends_or_receives():
    assert ends(chip(3, links=[wire("mesh", [0, 1, 2])]), (1, 0), (1, 2)) == [32, 32]
    hardware = chip(3, links=[wire("mesh", [0, 1, 2], interface="16 bit/cycle")])
    assert max(ends(hardware, (1, 0), (1, 2))) == max(ends(hardware, (0, 1), (2, 1))) == 2 * 64
    assert ends(hardware, (0, 2), (1, 0), (2, 1)) == [64, 64, 64]  # passing core 1 takes none of its interface


def test_a_router_is_a_hop():
    assert ends(chip(2, routers=["hub"], links=[wire("mesh", [0, "hub", 1], **HOP)]), (0, 1)) == [32 + 20]


def test_setup_delays_each_transfer_and_holds_no_link():
    hardware = chip(2, core={"dma": {"setup": "20 cycles"}}, links=[wire("between", 0, 1, **HOP)])
    assert ends(hardware, (0, 1), (0, 1)) == [20 + 32 + 10, 20 + 64 + 10]


def test_the_issue_interval_paces_small_transfers():
    hardware = chip(2, core={"dma": {"issue_interval": "8 cycles"}}, links=[wire("between", 0, 1)])
    assert max(ends(hardware, *[(0, 1)] * 10, bits=32)) == 10 * 8
    assert max(ends(hardware, *[(0, 1)] * 10)) == 10 * 32


@pytest.mark.parametrize(("outstanding", "cycles"), [(16, 3 * 121 + 120 + 16), (64, 120 + 64), (1, 64 * 121)])
def test_outstanding_requests_limit_bandwidth_over_a_latency(outstanding, cycles):
    """Each of 64 requests takes a cycle on the port, and frees its slot 121 cycles after it is sent."""
    dram = DRAM | {"bandwidth": "64 B/cycle", "latency": "120 cycles"}
    hardware = chip(core={"dma": {"outstanding": outstanding, "request": "64 B"}}, offchip=dram)
    assert ends(hardware, ("dram", 0), bits=64 * 512) == [cycles]


def test_a_buffer_issues_its_transfers_with_the_level_above():
    hardware = chip(offchip=DRAM, buffers=[buffer("l2", dma={"setup": "20 cycles"})])
    cycles = [ends(hardware, pair)[0] for pair in (("dram", "l2"), ("l2", "dram"), ("l2", 0))]
    assert cycles == [20 + 32, 20 + 32, 32]


def test_nested_buffers_are_joined_by_the_upper_ones_port():
    buffers = [buffer("l2", width=256, latency="3 cycles"), buffer("l3", **HOP)]
    assert [ends(chip(buffers=buffers), pair)[0] for pair in (("l3", "l2"), ("l2", "l3"))] == [32 + 10] * 2


def test_nested_buffers_that_are_nodes_are_joined_by_links():
    buffers = [buffer("l2", width=256), buffer("l3", width=256)]
    assert ends(chip(buffers=buffers, links=[wire("mesh", [0, "l2", "l3"], **HOP)]), ("l3", "l2")) == [32 + 10]


def test_what_overflows_one_buffer_stays_in_the_next():
    network = chain(("a", 64, 1), ("b", 8, 1), channels=8, side=32)  # 64 KiB lie between the layers
    rules = on(("*", [0], {"tile": {"OY": 1}}))
    l2, l3 = buffer("l2", "16 KiB"), buffer("l3")
    nested, flat = (stream_sim.evaluate(network, chip(size="8 KiB", buffers=each), rules) for each in ([l2, l3], [l2]))
    assert (nested.offchip_read_bits, nested.offchip_write_bits) == (8 * (8 * 32 * 32 + 2 * 8 * 64), 8 * 8 * 32 * 32)
    assert flat.offchip_write_bits >= nested.offchip_write_bits + 8 * (64 - 16 - 8) * 1024


@pytest.mark.parametrize(("size", "ports"), [(256, 1), (512, 2), (4096, 4)])
def test_interleaving_spreads_a_block_over_the_ports(size, ports):
    dram = DRAM | {"ports": 4}
    assert ends(chip(offchip=dram), ("dram", 0), bits=8 * size) == [size // 8]
    assert ends(chip(offchip=dram | {"interleave": "256 B"}), ("dram", 0), bits=8 * size) == [size // 8 // ports]


def test_inputs_and_outputs_pass_through_endpoints():
    camera = {"name": "camera", "holds": "inputs", "bandwidth": "1 B/cycle", "energy": "1 pJ/bit"}
    display = {"name": "display", "holds": "outputs", "bandwidth": "4 B/cycle", "energy": "2 pJ/bit"}
    scme = stream_sim.evaluate(chain(("a", 16, 1)), chip(endpoints=[camera, display]), on(("a", [0])))
    size, weights, macs = 16 * 16 * 16, 16 * 16, 16**4
    assert scme.latency == size + macs // 64 + size // 4  # the weights load meanwhile
    assert (scme.offchip_read_bits, scme.offchip_write_bits) == (8 * weights, 0)
    assert scme.energy == pytest.approx(0.5 * macs + 8 * (size * (1 + 2) + weights * 10))
