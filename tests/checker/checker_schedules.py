"""Valid schedules, worked out by arithmetic, all on one small machine.

Every core has 2 PEs, and every element 8 bits. Cores 1 and 2 share a memory. Per bit, an on-chip read takes
1 pJ and a write 2; an off-chip read 10 and a write 20.
"""

from math import prod

LOOPS = ["B", "G", "K", "C", "OZ", "OY", "OX", "FZ", "FY", "FX"]
HOMES = [("a0", "w0", "a0"), ("shared",) * 3, ("shared",) * 3, ("in3", "in3", "out3")]
MEMORIES = {"a0": [0], "w0": [0], "shared": [1, 2], "in3": [3], "out3": [3]}
LINK_KEYS = ["name", "kind", "cores", "bits_per_cycle", "latency_cycles", "pj_per_bit"]
LINKS = [
    ("port", "port", [0], 8, 1, 3),
    ("0>1", "link", [0, 1], 16, 2, 0.5),
    ("1>0", "link", [1, 0], 16, 2, 0.5),
    ("3>3", "link", [3, 3], 16, 0, 0),
    ("bus", "bus", [0, 1, 3], 3.2, 0, 0.25),
]

# Source, targets, links, pJ per bit.
LOAD_A0 = ("dram", ["a0"], ["port"], 15)
LOAD_W0 = ("dram", ["w0"], ["port"], 15)
LOAD_SHARED = ("dram", ["shared"], ["port", "0>1"], 15.5)
LOAD_BOTH = ("dram", ["a0", "shared"], ["port", "bus"], 17.25)
STORE_A0 = ("a0", ["dram"], ["port"], 24)
STORE_SHARED = ("shared", ["dram"], ["1>0", "port"], 24.5)
STORE_OUT3 = ("out3", ["dram"], ["bus", "port"], 24.25)
A0_TO_SHARED = ("a0", ["shared"], ["0>1"], 3.5)
SHARED_TO_A0 = ("shared", ["a0"], ["1>0"], 3.5)
A0_TO_IN3 = ("a0", ["in3"], ["bus"], 3.25)
OUT3_TO_IN3 = ("out3", ["in3"], ["3>3"], 3)

LEFT, RIGHT = {"OX": [0, 2]}, {"OX": [2, 4]}


def schedule(peak_bits, prefetch, latency_cycles, energy_pj, host_calls=(), **lists):
    """Each memory is exactly as large as its peak."""
    return {
        "format": 1,
        "latency_cycles": latency_cycles,
        "energy_pj": energy_pj,
        "static_pj_per_cycle": 0.5,
        "prefetch": prefetch,
        "cores": [
            {"type": "tiny", "pes": 2, "accumulator_bits": 32, "inputs": i, "weights": w, "outputs": o}
            for i, w, o in HOMES
        ],
        "memories": [
            {"name": name, "cores": list(cores), "read_pj_per_bit": 1, "write_pj_per_bit": 2}
            | dict.fromkeys(["capacity_bits", "peak_bits"], peak_bits.get(name, 0))
            for name, cores in MEMORIES.items()
        ],
        "offchip": [{"name": "dram", "read_pj_per_bit": 10, "write_pj_per_bit": 20}],
        "links": [dict(zip(LINK_KEYS, link, strict=True)) for link in LINKS],
        "host_calls": list(host_calls),
        **lists,
    }


def tensor(name, size, kind="activation", output=False):
    boxes = [[[0, size]]] if output else []
    return {"name": name, "shape": [size], "bits": 8, "kind": kind, "output_boxes": boxes}


def layer(name, inputs, output, cores, preload=False, **dims):
    work = {"op": "Conv", "dims": dict.fromkeys(LOOPS, 1) | dims, "macs": prod(dims.values())}
    operands = {"inputs": inputs, "outputs": [output]}
    return {"name": name, **work, "ops_per_point": 1, **operands, "cores": cores, "preload": preload}


def block(name, low, high):
    return {"tensor": name, "box": [[low, high]], "bits": 8 * (high - low)}


def halves(name):
    return [block(name, 0, 2), block(name, 2, 4)]


def tile(name, core, ranges, start, end, reads, writes, cause):
    """A tile that keeps both PEs busy, and takes 7 pJ."""
    work = {"layer": name, "core": core, "ranges": dict(ranges), "macs": 2 * (end - start), "energy_pj": 7}
    return {**work, "start": start, "end": end, "reads": reads, "writes": writes, "cause": cause}


def transfer(index, bits, route, start, end, cause):
    source, targets, links, pj_per_bit = route
    way = {"source": source, "targets": list(targets), "links": list(links)}
    return {"block": index, **way, "start": start, "end": end, "energy_pj": bits * pj_per_bit, "cause": cause}


def host_call(name, time, reads, writes, cause):
    return {"layer": name, "start": time, "end": time, "reads": reads, "writes": writes, "cause": cause}


def stays(memory, *spans, **extra):
    return [{"block": i, "memory": memory, "start": start, "end": end, **extra} for i, start, end in spans]


def pipeline():
    """Two layers on two cores, in two tiles each. The result leaves over two hops."""
    return schedule(
        tensors=[
            tensor("x", 4, "input"),
            tensor("w", 1, "constant"),
            tensor("t", 4),
            tensor("y", 4, output=True),
        ],
        layers=[layer("a", ["x", "w"], "t", [0], OX=4, FX=2), layer("b", ["t"], "y", [1, 2], OX=4, FX=2)],
        blocks=[*halves("x"), *halves("t"), *halves("y"), block("w", 0, 1)],
        tiles=[
            tile("a", 0, LEFT, 5, 7, [0, 6], [2], ["transfer", 1]),
            tile("a", 0, RIGHT, 8, 10, [1, 6], [3], ["transfer", 2]),
            tile("b", 1, LEFT, 10, 12, [2], [4], ["transfer", 3]),
            tile("b", 1, RIGHT, 13, 15, [3], [5], ["transfer", 4]),
        ],
        transfers=[
            transfer(6, 8, LOAD_W0, 0, 2, None),  # 1 + 8/8
            transfer(0, 16, LOAD_A0, 2, 5, ["transfer", 0]),  # 1 + 16/8
            transfer(1, 16, LOAD_A0, 5, 8, ["transfer", 1]),
            transfer(2, 16, A0_TO_SHARED, 7, 10, ["tile", 0]),  # 2 + 16/16
            transfer(3, 16, A0_TO_SHARED, 10, 13, ["tile", 1]),
            transfer(4, 16, STORE_SHARED, 12, 17, ["tile", 2]),  # 2 + 1 + 16/8
            transfer(5, 16, STORE_SHARED, 17, 22, ["transfer", 5]),
        ],
        residencies=[
            *stays("a0", (0, 2, 7), (1, 5, 10), (2, 5, 10), (3, 8, 13)),
            *stays("shared", (2, 7, 12), (3, 10, 15), (4, 10, 17), (5, 13, 22)),
            *stays("w0", (6, 0, 10)),
        ],
        peak_bits={"a0": 48, "shared": 48, "w0": 8},
        prefetch=1,
        latency_cycles=22,
        energy_pj=4 * 7 + 40 * 15 + 32 * 3.5 + 32 * 24.5 + 22 * 0.5,
    )


def reduction():
    """A sum cut in three, over two cores. Weights are preloaded, the input is multicast, the sums spill."""
    sums = {"tensor": "y", "box": [[0, 1]], "bits": 32, "partial": True}
    return schedule(
        tensors=[tensor("x", 6, "input"), tensor("w", 6, "constant"), tensor("y", 1, output=True)],
        layers=[layer("fc", ["x", "w"], "y", [0, 1], preload=True, C=6)],
        blocks=[block("x", 0, 6), block("w", 0, 6), sums, block("y", 0, 1)],
        tiles=[
            tile("fc", 0, {"C": [0, 2]}, 16, 17, [0, 1], [2], ["transfer", 0]),
            tile("fc", 1, {"C": [2, 4]}, 29, 30, [0, 1, 2], [2], ["transfer", 2]),
            tile("fc", 0, {"C": [4, 6]}, 34, 35, [0, 1, 2], [3], ["transfer", 3]),
        ],
        transfers=[
            transfer(0, 48, LOAD_BOTH, 0, 16, None),  # 1 + 48/3.2
            transfer(2, 32, STORE_A0, 17, 22, ["tile", 0]),  # 1 + 32/8
            transfer(2, 32, LOAD_SHARED, 22, 29, ["transfer", 1]),  # 1 + 2 + 32/8
            transfer(2, 32, SHARED_TO_A0, 30, 34, ["tile", 1]),  # 2 + 32/16
            transfer(3, 8, STORE_A0, 35, 37, ["tile", 2]),
        ],
        residencies=[
            *stays("a0", (0, 0, 35), (2, 16, 22), (2, 30, 35), (3, 34, 37)),
            *stays("shared", (0, 0, 30), (2, 22, 34)),
            *stays("w0", (1, 0, 35), preloaded=True),
            *stays("shared", (1, 0, 30), preloaded=True),
        ],
        peak_bits={"a0": 48 + 32 + 8, "shared": 48 + 48 + 32, "w0": 48},
        prefetch=None,
        latency_cycles=37,
        energy_pj=3 * 7 + 48 * 17.25 + 32 * (24 + 15.5 + 3.5) + 8 * 24 + 37 * 0.5,
    )


def hosted():
    """Host calls around two cores that share a memory. Only tile 2 entitles block 3 to come so early."""
    return schedule(
        tensors=[tensor("x", 4, "input"), *(tensor(name, 4) for name in "uvtz"), tensor("y", 4, output=True)],
        layers=[
            layer("first", ["x"], "u", []),
            layer("second", ["u"], "v", []),
            layer("a", ["v"], "t", [1], OX=4, FX=2),
            layer("b", ["t", "v"], "z", [2], OX=4, FX=2),
            layer("last", ["z"], "y", []),
        ],
        blocks=[
            block("x", 0, 4),
            block("u", 0, 4),
            *halves("v"),
            *halves("t"),
            block("z", 0, 4),
            block("y", 0, 4),
        ],
        host_calls=[
            host_call("first", 0, [0], [1], None),
            host_call("second", 0, [1], [2, 3], ["host_call", 0]),
            host_call("last", 23, [6], [7], ["transfer", 2]),
        ],
        tiles=[
            tile("a", 1, LEFT, 5, 7, [2], [4], ["transfer", 0]),
            tile("a", 1, RIGHT, 10, 12, [3], [5], ["transfer", 1]),
            tile("b", 2, {}, 12, 16, [3, 4, 5], [6], ["tile", 1]),
        ],
        transfers=[
            transfer(2, 16, LOAD_SHARED, 0, 5, ["host_call", 1]),
            transfer(3, 16, LOAD_SHARED, 5, 10, ["transfer", 0]),
            transfer(6, 32, STORE_SHARED, 16, 23, ["tile", 2]),
        ],
        residencies=stays("shared", (2, 0, 7), (3, 5, 16), (4, 5, 16), (5, 10, 16), (6, 12, 23)),
        peak_bits={"shared": 3 * 16 + 32},
        prefetch=0,
        latency_cycles=23,
        energy_pj=3 * 7 + 32 * 15.5 + 32 * 24.5 + 23 * 0.5,
    )


def relay():
    """Inputs reach core 3 by way of core 0's memory, and its outputs return to it over a link to itself."""
    return schedule(
        tensors=[tensor("x", 4, "input"), tensor("t", 4), tensor("y", 4, output=True)],
        layers=[layer("a", ["x"], "t", [3], OX=4, FX=2), layer("b", ["t"], "y", [3], OX=4, FX=2)],
        blocks=[*halves("x"), *halves("t"), block("y", 0, 4)],
        tiles=[
            tile("a", 3, LEFT, 8, 10, [0], [2], ["transfer", 1]),
            tile("a", 3, RIGHT, 18, 20, [1], [3], ["transfer", 3]),
            tile("b", 3, {}, 22, 26, [2, 3], [4], ["transfer", 5]),
        ],
        transfers=[
            transfer(0, 16, LOAD_A0, 0, 3, None),
            transfer(0, 16, A0_TO_IN3, 3, 8, ["transfer", 0]),  # 16/3.2
            transfer(1, 16, LOAD_A0, 10, 13, ["tile", 0]),
            transfer(1, 16, A0_TO_IN3, 13, 18, ["transfer", 2]),
            transfer(2, 16, OUT3_TO_IN3, 20, 21, ["tile", 1]),
            transfer(3, 16, OUT3_TO_IN3, 21, 22, ["transfer", 4]),
            transfer(4, 32, STORE_OUT3, 26, 37, ["tile", 2]),  # 1 + 32/3.2
        ],
        residencies=[
            *stays("a0", (0, 0, 8), (1, 10, 18)),
            *stays("in3", (0, 3, 10), (1, 13, 20), (2, 20, 26), (3, 21, 26)),
            *stays("out3", (2, 8, 21), (3, 18, 22), (4, 22, 37)),
        ],
        peak_bits={"a0": 16, "in3": 32, "out3": 32},
        prefetch=0,
        latency_cycles=37,
        energy_pj=3 * 7 + 32 * (15 + 3.25 + 3 + 24.25) + 37 * 0.5,
    )


def serial(count=2, window=1):
    """`count` tiles with no overlap at all. Each loads one block, reads the last `window`, and stores one."""
    tiles, transfers, residencies = [], [], []
    for n in range(count):
        time, reads = 8 * n, list(range(max(0, n - window + 1), n + 1))
        tiles.append(
            tile(
                "a",
                0,
                {"OX": [2 * n, 2 * n + 2]},
                time + 3,
                time + 5,
                reads,
                [count + n],
                ["transfer", 2 * n],
            )
        )
        transfers.append(transfer(n, 16, LOAD_A0, time, time + 3, ["transfer", 2 * n - 1] if n else None))
        transfers.append(transfer(count + n, 16, STORE_A0, time + 5, time + 8, ["tile", n]))
        last_reader = min(n + window, count) - 1
        residencies += stays("a0", (n, time, 8 * last_reader + 5), (count + n, time + 3, time + 8))
    return schedule(
        tensors=[tensor("x", 2 * count, "input"), tensor("y", 2 * count, output=True)],
        layers=[layer("a", ["x"], "y", [0], OX=2 * count, FX=2)],
        blocks=[block(name, 2 * n, 2 * n + 2) for name in "xy" for n in range(count)],
        tiles=tiles,
        transfers=transfers,
        residencies=residencies,
        peak_bits={"a0": 16 * (window + 1)},
        prefetch=0,
        latency_cycles=8 * count,
        energy_pj=count * (7 + 16 * (15 + 24) + 8 * 0.5),
    )


def two_frames():
    """The two tiles of `serial` as two frames. The second is released as the first ends."""
    data = serial()
    data["tensors"] = [tensor("x", 2, "input"), tensor("y", 2, output=True)]
    data["layers"] = [layer("a", ["x"], "y", [0], OX=2, FX=2)]
    data["blocks"] = [block(name, 0, 2) | {"frame": n} for name in "xy" for n in range(2)]
    data["tiles"] = [each | {"ranges": dict(LEFT), "frame": n} for n, each in enumerate(data["tiles"])]
    frames = [{"release": 0, "end": 8}, {"release": 8, "end": 16}]
    return data | {"frames": frames, "steady": {"frames": [1, 2], "interval_cycles": 8}}


VALID = [pipeline, reduction, hosted, relay, serial, two_frames]


def edited(build, edits):
    """A schedule with changes at paths like "tiles.0.end". A dict is merged, `...` deletes, "+" appends."""
    data = build()
    for path, value in edits.items():
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        parent = data
        for step in steps:
            parent = parent[step]
        if value is ...:
            del parent[last]
        elif last == "+":
            parent.append(value)
        elif isinstance(value, dict):
            parent[last] = parent[last] | value
        else:
            parent[last] = value
    return data
