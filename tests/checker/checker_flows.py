"""Valid schedules of format 2, worked out by arithmetic, on the machine of `checker_schedules`."""

from checker_chips import buffer, link, port
from checker_schedules import (
    LEFT,
    LOAD_A0,
    RIGHT,
    STORE_A0,
    block,
    edited,
    halves,
    host_call,
    layer,
    schedule,
    stays,
    tensor,
    tile,
    transfer,
)


def flow(index, bits, route, start, sent, end, cause):
    return transfer(index, bits, route, start, end, cause) | {"sent": sent}


def dma(name="dma", setup=0, interval=0, outstanding=None, request_bits=8):
    limits = {"outstanding": outstanding, "request_bits": request_bits}
    return {"name": name, "setup_cycles": setup, "issue_interval_cycles": interval} | limits


def engine(**limits):
    """Edits that give core 0 a DMA engine."""
    return {"dmas": [dma(**limits)], "memories.0.dma": "dma"}


def one_port(name, bits_per_cycle):
    return {"ports": [port(name, bits_per_cycle)], "fills": {"activations": name}, "drains": {"activations": name}}


def streamed():
    """Loads follow each other behind their latency. Tiles and transfers share a port, and the weights stay."""
    data = schedule(
        format=2,
        tensors=[tensor("x", 4, "input"), tensor("w", 1, "constant"), tensor("y", 4, output=True)],
        layers=[layer("a", ["x", "w"], "y", [0], preload=True, OX=4, FX=2)],
        blocks=[*halves("x"), *halves("y"), block("w", 0, 1)],
        tiles=[  # Each reads at least 8 bits and writes 16, at 16 a cycle.
            tile("a", 0, LEFT, 3, 5, [0, 4], [2], ["transfer", 0]) | {"port_cycles": {"rw": 1.5, "wr": 1}},
            tile("a", 0, RIGHT, 5, 7, [1, 4], [3], ["tile", 0]) | {"port_cycles": {"rw": 1.5}, "keeps_weights": True},
        ],
        transfers=[
            flow(0, 16, LOAD_A0, 0, 2, 3, None),
            flow(1, 16, LOAD_A0, 2, 4, 5, ["transfer", 0]),
            flow(2, 16, STORE_A0, 5, 8, 9, ["tile", 0]),  # With tile 1, it needs 2.5 cycles of rw.
            flow(3, 16, STORE_A0, 7, 9, 10, ["tile", 1]),
        ],
        residencies=[
            *stays("a0", (0, 0, 5), (1, 2, 7), (2, 3, 9), (3, 5, 10)),
            *stays("w0", (4, 0, 7), preloaded=True),
        ],
        peak_bits={"a0": 48, "w0": 8},
        prefetch=1,
        latency_cycles=10,
        energy_pj=2 * 7 + 32 * (15 + 24) + 10 * 0.5,
    )
    data["memories"][0] |= one_port("rw", 16)
    data["memories"][1]["ports"] = [port("wr", 8, "read")]
    return data


def pair(sent, delay, route=LOAD_A0, stripes=1):
    """Two blocks of 16 bits are sent side by side from cycle 0, for one tile."""
    (memory,), end = route[1], sent + delay
    return schedule(
        format=2,
        tensors=[tensor("x", 4, "input"), tensor("y", 4)],
        layers=[layer("a", ["x"], "y", [0, 1], OX=4, FX=2)],
        blocks=[*halves("x"), block("y", 0, 4)],
        tiles=[tile("a", int(memory != "a0"), {}, end, end + 4, [0, 1], [2], ["transfer", 0])],
        transfers=[flow(index, 16, route, 0, sent, end, None) | {"stripes": stripes} for index in (0, 1)],
        residencies=stays(memory, (0, 0, end + 4), (1, 0, end + 4), (2, end, end + 4)),
        peak_bits={memory: 64},
        prefetch=None,
        latency_cycles=end + 4,
        energy_pj=7 + 32 * route[3] + (end + 4) * 0.5,
    )


def with_host(sent, delay):
    """Beside the pair, the host reads 32 bits and writes 8."""
    data = pair(sent, delay)
    host_pj = 32 * (3 + 10) + 8 * (3 + 20)
    data["tensors"].append(tensor("z", 1, output=True))
    data["layers"].append(layer("h", ["x"], "z", []))
    data["blocks"].append(block("z", 0, 1))
    data["host_calls"] = [host_call("h", 0, [0, 1], [3], None) | {"end": sent, "energy_pj": host_pj}]
    data["offchip"][0]["host_ports"] = dict.fromkeys(["inputs", "weights", "outputs"], "port")
    return data | {"energy_pj": data["energy_pj"] + host_pj}


def striped(sent=4, delay=4):
    """Half of each block comes through each of two ports, and all of it over one link. The far port takes 2 + 2."""
    route = ("dram", ["shared"], ["port", "0>1", "far", "0>1"], 10 + (3 + 5) / 2 + 0.5 + 2)
    edits = {"offchip.0.interleave_bits": 8, "links.+": link("far", "port", [0], 8, 2, 5), "links.1.bits_per_cycle": 8}
    return edited(lambda: pair(sent, delay, route, stripes=2), edits)


def routed():
    """Core 3 hands its results to itself through router 5. Its input comes along x to router 6, and then along y."""
    data = schedule(
        format=2,
        tensors=[tensor("x", 4, "input"), tensor("t", 4), tensor("y", 4)],
        layers=[layer("a", ["x"], "t", [3], OX=4, FX=2), layer("b", ["t"], "y", [3], OX=4, FX=2)],
        blocks=[block(name, 0, 4) for name in "xty"],
        tiles=[
            tile("a", 3, {}, 8, 12, [0], [1], ["transfer", 0]),
            tile("b", 3, {}, 16, 20, [1], [2], ["transfer", 1]),
        ],
        transfers=[
            flow(0, 32, ("dram", ["in3"], ["port", "x", "y", "eject"], 15), 0, 4, 8, None),
            flow(1, 32, ("out3", ["in3"], ["inject", "eject"], 3), 12, 14, 16, ["tile", 0]),
        ],
        residencies=[*stays("in3", (0, 0, 12), (1, 12, 20)), *stays("out3", (1, 8, 16), (2, 16, 20))],
        peak_bits={"in3": 32, "out3": 32},
        prefetch=None,
        latency_cycles=20,
        energy_pj=2 * 7 + 32 * (15 + 3) + 20 * 0.5,
    )
    data["offchip"][0]["endpoint"] = True
    data["links"] += [
        link("x", "link", [0, 6], 16, 1, 0, network="noc0", dimension=0),
        link("y", "link", [6, 5], 16, 1, 0, network="noc0", dimension=1),
        link("eject", "link", [5, 3], 16, 1, 0, network="noc0", is_interface=True),
        link("inject", "link", [3, 5], 16, 1, 0, network="noc0", is_interface=True),
    ]
    return data


def nested():
    """A block comes down through l3 and l2, and one goes up. Engines set up in 1 (the core's), 2 (l2) or 3 cycles."""
    data = schedule(
        format=2,
        dmas=[dma("core", setup=1), dma("l2", setup=2), dma("l3", setup=3)],
        tensors=[tensor("x", 4, "input"), tensor("y", 4, output=True)],
        layers=[layer("a", ["x"], "y", [0], OX=4, FX=2)],
        blocks=[block("x", 0, 4), block("y", 0, 4)],
        tiles=[tile("a", 0, {}, 17, 21, [0], [1], ["transfer", 2])],
        transfers=[
            flow(0, 32, ("dram", ["l3"], ["port"], 15), 0, 4, 8, None),  # 32/8, and 1 + 3
            flow(0, 32, ("l3", ["l2"], ["l3.port"], 4), 8, 12, 14, ["transfer", 0]),  # l3 gives 8 a cycle
            flow(0, 32, ("l2", ["a0"], ["l2.port"], 4), 14, 16, 17, ["transfer", 1]),
            flow(1, 32, ("a0", ["l2"], ["l2.port"], 4), 21, 23, 24, ["tile", 0]),
            flow(1, 32, ("l2", ["l3"], ["l3.port"], 4), 24, 28, 30, ["transfer", 3]),
            flow(1, 32, ("l3", ["dram"], ["port"], 24), 30, 34, 38, ["transfer", 4]),
        ],
        residencies=[
            *stays("l3", (0, 0, 14), (1, 24, 38)),
            *stays("l2", (0, 8, 17), (1, 21, 30)),
            *stays("a0", (0, 14, 21), (1, 17, 24)),
        ],
        peak_bits={"a0": 64},
        prefetch=None,
        latency_cycles=38,
        energy_pj=7 + 32 * (15 + 4 * 4 + 24) + 38 * 0.5,
    )
    data["memories"][0] |= {"buffers": {"activations": "l2"}, "dma": "core"}
    data["memories"] += [
        buffer("l2", [0], 32, buffers={"activations": "l3"}, dma="l2"),
        buffer("l3", [0, 1], 32, dma="l3", **one_port("l3.rw", 8)),
    ]
    data["links"] += [
        link("l2.port", "port", [0], 16, 0, 1, memory="l2"),
        link("l3.port", "port", [0, 1], 16, 0, 1, memory="l3"),
    ]
    return data


FLOWS = [streamed, striped, routed, nested]
