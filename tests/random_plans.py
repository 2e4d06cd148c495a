"""Random accelerators and mappings, as dicts shaped like their files."""

from itertools import pairwise

from stream_sim.model.loops import KINDS, LOOPS, ROLES

HOLDINGS = [
    [["inputs", "weights", "outputs"]],
    [["weights"], ["inputs", "outputs"]],
    [["inputs"], ["weights"], ["outputs"]],
    [["inputs", "weights"], ["outputs"]],
]
DATAFLOWS = [{"a": "K", "b": "C"}, {"a": "G", "b": ["OY", "OX"]}, {"a": {"K": 2}, "b": "OX"}, {"a": ["C", "FY", "FX"]}]


def random_hardware(rng):
    """A few unlike cores, whose memories range from roomy to a few dozen elements."""
    count = rng.randint(1, 5)
    types = {f"type{n}": _core_type(rng) for n in range(rng.randint(1, 2))}
    cores = [rng.choice(list(types)) for _ in range(count)]
    hardware = {
        "name": "random",
        "clock": "1 GHz",
        "static_power": f"{rng.randint(0, 3)} mW",
        "offchip": _link(rng) | {"energy": f"{rng.choice([0, 10])} pJ/bit", "ports": rng.randint(1, 3)},
        "core_types": types,
        "cores": cores,
        "links": [{"between": [a, b]} | _link(rng) for b in range(count) for a in range(b + 1) if rng.random() < 0.25],
    }
    if count > 1 and rng.random() < 0.6:
        members = list(range(count)) if rng.random() < 0.7 else rng.sample(range(count), 2)
        hardware["links"].append({"bus": members} | _link(rng))
        if len(members) == count and rng.random() < 0.6:
            hardware["offchip"]["cores"] = [rng.randrange(count)]
    elif count > 2 and rng.random() < 0.8:  # trees need links of one speed
        hardware["links"] = [{"ring": list(range(count))} | _link(rng)]
        hardware["offchip"] |= {"cores": [0], "bandwidth": hardware["links"][0]["bandwidth"]}
    alike = [core for core in range(count) if cores[core] == cores[0]]
    if len(alike) > 1 and rng.random() < 0.35:
        memory = rng.choice([m["name"] for m in types[cores[0]]["memories"] if m["name"] != "register"])
        hardware["shared_memories"] = [{"memory": memory, "cores": alike[: rng.randint(2, len(alike))]}]
    return hardware


def with_real_features(rng, hardware):
    """Adds networks, DMA engines, buffers, further memories, bursts and a host to what `random_hardware` drew."""
    cores = list(range(len(hardware["cores"])))
    if len(cores) > 1 and rng.random() < 0.5:
        hardware = hardware | _networks(rng, cores)
    types = {name: entry | _dma(rng) for name, entry in hardware["core_types"].items()}
    dram = hardware["offchip"] | {"name": "dram"}
    memories = [dram]
    if rng.random() < 0.6:
        holds = rng.choice([["weights"], ["weights", "inputs"], list(ROLES)])
        memories.append(_link(rng) | {"name": "flash", "holds": holds, "size": "1 MiB"})
        dram["holds"] = rng.choice([["inputs", "outputs"], list(ROLES)])
    for memory in memories:
        if rng.random() < 0.5:
            memory |= {"burst": f"{rng.choice([3, 8, 32])} B", "efficiency": rng.choice([0.8, 1])}
            memory |= rng.choice([{}, {"layout": "channels_first"}, {"layout": "channels_last"}])
        if {"weights"} < set(memory.get("holds", ROLES)) and rng.random() < 0.3:
            memory["weight_bandwidth"] = "8 bit/cycle"
        if memory.get("ports", 1) > 1 and rng.random() < 0.5:
            memory["interleave"] = f"{rng.choice([2, 16, 100])} B"
    rng.shuffle(cores)
    cut, buffers, links = rng.randint(1, len(cores)), [], list(hardware["links"])
    is_linked = False
    levels = [("near", cores[:cut], 0.7), ("far", cores[cut:], 0.7), ("upper", cores, 0.3), ("top", cores, 0.15)]
    for name, group, chance in levels:
        if group and rng.random() < chance:
            holds = rng.choice([list(ROLES), list(ROLES), ["inputs", "outputs"], ["weights"]])
            buffer = {"name": name, "size": f"{rng.choice([40, 100, 400, 9000])} B", "cores": group, "holds": holds}
            apart = {"read_bandwidth": "48 bit/cycle", "write_bandwidth": "5 bit/cycle"}
            buffer |= rng.choice([{"bandwidth": "20 bit/cycle"}, apart]) | {"energy": "1 pJ/bit"}
            buffers.append(buffer | _dma(rng))
            if rng.random() < 0.35 or (is_linked and name in ("upper", "top")):  # as all above a linked one must be
                links.append({"bus": [*group, name]} | _link(rng))
                is_linked = True
    endpoints = []
    for name, role in (("camera", "inputs"), ("display", "outputs")):
        if rng.random() < 0.25:
            endpoints.append({"name": name, "holds": role} | _link(rng))
            if rng.random() < 0.4:
                links.append({"bus": [*cores, name]} | _link(rng))
    host = {"throughput": f"{rng.choice([0.1, 4])} op/cycle", "latency": "7 cycles", "op_energy": "3 pJ"}
    drawn = {"core_types": types, "offchip": memories, "buffers": buffers, "endpoints": endpoints, "links": links}
    return hardware | drawn | rng.choice([{}, {"host": host}])


def _networks(rng, cores):
    """One or two networks in place of the links, each of which joins all cores."""
    names = rng.choice([[None], ["noc0"], ["noc0", "noc1"]])
    width = rng.randint(1, 3)
    routers = [f"spare{n}" for n in range(-len(cores) % width + rng.choice([0, 0, width]))]
    places = rng.sample(cores + routers, len(cores) + len(routers))
    links = []
    for name in names:
        rows = [places[at : at + width] for at in range(0, len(places), width)]
        routing, one_way = rng.choice([{}, {"routing": "xy"}, {"routing": "yx"}]), {"one_way": rng.random() < 0.6}
        link = rng.choice([{"mesh": rows} | routing, {"torus": rows} | routing | one_way, {"ring": places} | one_way])
        link |= rng.choice([{}, {"interface": rng.choice(["5 bit/cycle", "64 bit/cycle"])}])
        links.append(link | _link(rng) | rng.choice([{}, {"efficiency": 0.8}]) | ({"network": name} if name else {}))
        places = places[::-1]
    return {"routers": routers, "links": links}


def _dma(rng):
    limits = {"outstanding": rng.choice([1, 2, 16]), "request": f"{rng.choice([2, 8, 64])} B"}
    dma = {"setup": f"{rng.choice([0, 4])} cycles", "issue_interval": f"{rng.choice([0, 3, 20])} cycles"}
    return rng.choice([{}, {}, {"dma": dma}, {"dma": dma | limits}])


def _link(rng):
    bandwidth = rng.choice(["3 bit/cycle", "16 bit/cycle", "64 bit/cycle", "25.6 GB/s"])
    return {"bandwidth": bandwidth, "latency": f"{rng.choice([0, 0, 5])} cycles", "energy": "0.25 pJ/bit"}


def _core_type(rng):
    memories = [
        {"name": f"sram{n}", "size": f"{rng.choice([48, 96, 200, 600, 5000])} B", "holds": holds}
        | {"energy": "0.5 pJ/bit"}
        | rng.choice([{}, {"bandwidth": "24 bit/cycle"}])
        for n, holds in enumerate(rng.choice(HOLDINGS))
    ]
    register = {"name": "register", "size": "8 B", "holds": [rng.choice(ROLES)], "shared_by": [], "energy": "0 pJ/bit"}
    return {
        "runs": rng.sample(KINDS, rng.choice([5, 5, 5, 3])),
        "array": {"a": rng.randint(2, 4), "b": rng.randint(1, 4)},
        "op_energy": "0.5 pJ",
        "accumulator": f"{rng.choice([16, 32])} bit",
        "tile_overhead": f"{rng.choice([0, 3])} cycles",
        "memories": [register] * rng.randint(0, 1) + memories,
    } | ({"dataflows": rng.sample(DATAFLOWS, rng.randint(1, 2))} if rng.random() < 0.9 else {})


def random_mapping(rng, workload, accelerator):
    """Pins a random plan: splits and tiles along any loops, the reduction's too."""
    rules, stacks = [], [[]]
    for layer in workload.layers:
        stacks[-1].append(layer.name)
        if rng.random() < 0.35:
            stacks.append([])
        able = [index for index, core in enumerate(accelerator.cores) if core.can_run(layer.kind, layer.op)]
        if able:
            rules.append(_rule(rng, layer, able))
    prefetch = rng.choice([0, 1, 3, "unlimited", "unlimited"])
    return {"stacks": [stack for stack in stacks if stack], "layers": rules, "prefetch": prefetch}


def _rule(rng, layer, able):
    sizes = {LOOPS[n]: size for n, size in enumerate(layer.dims) if size > 1 and n not in layer.whole_loops}
    split, parts = {}, 1
    for loop in rng.sample(list(sizes), min(len(sizes), rng.randint(0, 2))):
        split[loop] = rng.randint(1, min(sizes[loop], len(able) // parts))
        parts *= split[loop]
    tile = {loop: rng.randint(1, sizes[loop]) for loop in rng.sample(list(sizes), min(len(sizes), rng.randint(0, 3)))}
    for loop, count in list(split.items())[:1]:
        if count > 1 and rng.random() < 0.5:
            edges = [0, *sorted(rng.sample(range(1, sizes[loop]), count - 1)), sizes[loop]]
            split[loop] = [b - a for a, b in pairwise(edges)]
    return {
        "match": layer.name,
        "scan": rng.choice(["rows", "stripes"]),
        "first_stripe": rng.choice([0, 1, 2]),
        "cores": rng.sample(able, parts),
        "split": split or "none",
        "tile": tile or "whole",
        "stationary": rng.choice(["weights", "inputs"]),
        "minimize": rng.choice(["latency", "energy", "edp"]),
        "preload": rng.random() < 0.1,
    }
