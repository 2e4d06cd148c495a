"""Small cores and systems in the formats of Stream and ZigZag, as dicts."""

READS, WRITES = ["I1, tl", "I2, tl", "O, tl", "O, th"], ["I1, fh", "I2, fh", "O, fh", "O, fl"]


def port(kind, bits, allocation=None, least=None):
    everything = {"read": READS, "write": WRITES, "read_write": READS + WRITES}[kind]
    return {"type": kind, "bandwidth_min": least or bits, "bandwidth_max": bits, "allocation": allocation or everything}


def memory(size, *ports, **keys):
    costs = {"r_cost": 32, "w_cost": 48, "area": 0, "latency": 1}
    return {
        "size": size,
        **costs,
        "operands": ["I1", "I2", "O"],
        "ports": ports,
        "served_dimensions": ["D1", "D2"],
    } | keys


def register(operand, size=16):
    return memory(size, port("read_write", 16), operands=[operand], served_dimensions=[])


SRAM = memory(2**20, port("read", 128, least=32), port("write", 64))
DRAM = memory(10**10, port("read_write", 32), r_cost=320, w_cost=640)


def core(memories=None, array=None, **keys):
    grid = {"dimensions": ["D1", "D2"], "sizes": [8, 4], "unit_energy": 0.5, "unit_area": 1}
    return {"name": "pe", "memories": memories or {"sram": SRAM}, "operational_array": grid | (array or {})} | keys


def offchip(dram=DRAM):
    return core({"dram": dram}, {"sizes": [0, 0]})


def system(*connections, cores=3, dram=DRAM, **keys):
    """In the dialect of 1.13, with off-chip memory last. A connection is (type, cores, bandwidth)."""
    listed = [dict(zip(("type", "cores", "bandwidth"), each, strict=True)) for each in connections]
    return {
        "name": "system",
        "cores": dict(enumerate([core()] * cores + [offchip(dram)])),
        "offchip_core_id": cores,
        "core_connectivity": listed or [{"type": "bus", "cores": range(cores + 1), "bandwidth": 128}],
    } | keys


_IN_AND_OUT = {"fh": "w_port_1", "tl": "r_port_1"}
OLDER_SRAM = SRAM | {
    "r_bw": 128,
    "w_bw": 64,
    "min_r_granularity": 32,
    "min_w_granularity": None,
    "r_port": 1,
    "w_port": 1,
    "rw_port": 0,
    "ports": [_IN_AND_OUT, _IN_AND_OUT, _IN_AND_OUT | {"fl": "w_port_1", "th": "r_port_1"}],
}


def older_core():
    """`core()`, as it was written in 2024."""
    grid = {"dimensions": ["D1", "D2"], "sizes": [8, 4], "multiplier_energy": 0.5, "multiplier_area": 1}
    return {"name": "pe", "memories": {"sram": OLDER_SRAM}, "multipliers": grid | {"input_precision": [8, 8]}}
