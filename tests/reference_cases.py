"""Small networks on small chips, and the ranges in which arithmetic puts their figures.

Every element is a byte. Unless a case says otherwise, a core does 64 MACs a cycle and the port moves 8 B a cycle.
"""

from typing import Any, NamedTuple

import numpy as np
from onnx import helper
from small_models import model, node
from toys import chain, chip, on

import stream_sim


class Case(NamedTuple):
    workload: Any
    hardware: dict
    mapping: dict | None
    ranges: dict[str, tuple[float, float]]
    batch: int = 1

    def explore(self, **options):
        return stream_sim.explore(self.workload, self.hardware, self.mapping, batch=self.batch, **options)


def exactly(figure):
    return figure, figure


def within(share, least):
    return least, least + int(share * least)


def roomy(cores=1, size="4 MiB", side=8, port_bits=64, ports=1, **more):
    offchip = {"bandwidth": f"{port_bits} bit/cycle", "energy": "10 pJ/bit", "ports": ports}
    return chip(cores, size, {"array": {"rows": side, "cols": side}}, offchip=offchip, **more)


def link(a, b, bits=64):
    return {"between": [a, b], "bandwidth": f"{bits} bit/cycle"}


ROWS = {"tile": {"OY": 1}}
TWO_CONVS = chain(("a", 16, 3), ("b", 16, 3), side=64)
ROW_CYCLES = 64 * 16 * 16 * 9 // 64  # of one of the 64 rows of either


def one_layer():
    """Loading, computing and storing follow one another."""
    loaded, macs, stored = 16 * 16 * 16 + 32 * 16 * 9, 32 * 16 * 9 * 16 * 16, 32 * 16 * 16
    ranges = {
        "latency_cycles": exactly(loaded // 8 + macs // 64 + stored // 8),
        "energy_pj": exactly(0.5 * macs + 10 * 8 * (loaded + stored)),
        "offchip_read_bits": exactly(8 * loaded),
        "offchip_write_bits": exactly(8 * stored),
    }
    return Case(chain(("a", 32, 3)), roomy(), on(("a", [0])), ranges)


def prefetch():
    """At a byte a cycle, weights load for as long as a layer computes. The second load hides behind the first layer."""
    image, weights, compute = 64 * 8 * 8, 64 * 64 * 9, 64 * 64 * 9 * 8 * 8 // 64
    workload = chain(("a", 64, 3), ("b", 64, 3), channels=64, side=8)
    cycles = image + weights + 2 * compute + image
    return Case(workload, roomy(port_bits=8), on(("*", [0])), {"latency_cycles": exactly(cycles)})


def two_hops():
    """Core 0 reaches core 2 through core 1, at the narrower link's 2 B a cycle. The port moves a byte a cycle."""
    image, weights, compute = 16 * 16 * 16, 16 * 16, 16 * 16 * 16 * 16 // 64
    cycles = image + weights + compute + image // 2 + compute + image
    return Case(
        chain(("a", 16, 1), ("b", 16, 1)),
        roomy(3, port_bits=8, links=[link(0, 1), link(1, 2, 16)]),
        on(("a", [0]), ("b", [2])),
        {"latency_cycles": exactly(cycles), "offchip_write_bits": exactly(8 * image)},
    )


def side_by_side(ports, exposed_cycles):
    """Two independent layers keep the ports busy. Each computes for 256 cycles on 64 x 64 PEs."""
    nodes = [node("Conv", "x,a_w", "a_out", "a"), node("Conv", "y,b_w", "b_out", "b")]
    images, weights = dict.fromkeys("xy", (1, 64, 16, 16)), dict.fromkeys(("a_w", "b_w"), (64, 64, 1, 1))
    busy = 2 * (2 * 64 * 16 * 16 + 64 * 64) // 8 // ports
    return Case(
        model(nodes, images, weights, ["a_out", "b_out"]),
        roomy(2, side=64, ports=ports),
        on(("a", [0], {"split": "none"}), ("b", [1], {"split": "none"})),
        {"latency_cycles": (busy, busy + exposed_cycles)},
    )


def pipeline():
    """The second layer trails the first by two rows, and the transfers add less than one more."""
    mapping = on(("a", [0], ROWS), ("b", [1], ROWS), stacks=[["a", "b"]])
    return Case(
        TWO_CONVS, roomy(2, links=[link(0, 1)]), mapping, {"latency_cycles": (66 * ROW_CYCLES, 67 * ROW_CYCLES)}
    )


def halo():
    """Each core has half the rows of both layers. Of the tensor between them, one row crosses each way."""
    ranges = {"moved_bits:a_out": exactly(2 * 8 * 16 * 64), "latency_cycles": within(0.2, 2 * 32 * ROW_CYCLES)}
    return Case(TWO_CONVS, roomy(2, links=[link(0, 1)]), on(("*", [0, 1], {"split": {"OY": 2}})), ranges)


def two_layers_on_one_core():
    """Both cores have the same work. Core 0 must run ahead in a while it waits for b, or it takes twice as long."""
    return Case(
        chain(("a", 16, 3), ("b", 32, 3), ("c", 8, 3), side=64),
        roomy(2, links=[link(0, 1)]),
        on(("a", [0], ROWS), ("b", [1], ROWS), ("c", [0], ROWS), stacks=[["a", "b", "c"]]),
        {"latency_cycles": within(0.075, 2 * 64 * ROW_CYCLES)},
    )


def wide_in_the_middle(is_fused):
    """The tensor between the layers is four times the memory. Unfused, what does not fit goes out and comes back."""
    image, weights, between, memory = 8 * 64 * 64, 2 * 8 * 64 * 9, 64 * 64 * 64, 64 * 1024
    spilled = (0, 0) if is_fused else (between - memory, between)
    return Case(
        chain(("a", 64, 3), ("b", 8, 3), channels=8, side=64),
        roomy(size="64 KiB"),
        on(("*", [0], ROWS), stacks=[["a", "b"]] if is_fused else "none"),
        {
            "offchip_read_bits": tuple(8 * (image + weights + size) for size in spilled),
            "offchip_write_bits": tuple(8 * (image + size) for size in spilled),
        },
    )


def weights_exceed_memory():
    """4 MiB of weights stream through 64 KiB, each byte once, and compute hides behind the port."""
    workload = model([node("Conv", "x,a_w", "a_out", "a")], {"x": (1, 4096, 1, 1)}, {"a_w": (1024, 4096, 1, 1)})
    cycles = (4096 + 1024 * 4096 + 1024) // 8
    return Case(workload, roomy(size="64 KiB", side=32), None, {"latency_cycles": within(0.05, cycles)})


def search_splits():
    """The search shares one layer out over four cores, in tiles small enough to hide the transfers."""
    ring = [link(core, (core + 1) % 4) for core in range(4)]
    ranges = {"latency_cycles": within(0.06, 64 * 64 * 9 * 64 * 64 // (4 * 64))}
    return Case(chain(("a", 64, 3), channels=64, side=64), roomy(4, links=ring), None, ranges)


def search_matches_dataflows():
    """The depthwise layer fills the array of core 1 alone, and the pointwise one that of core 0. They overlap."""
    nodes = [node("Conv", "x,a_w", "a_out", "a", group=64, pads=[1] * 4), node("Conv", "a_out,b_w", "b_out", "b")]
    workload = model(nodes, {"x": (1, 64, 64, 64)}, {"a_w": (64, 1, 3, 3), "b_w": (8, 64, 1, 1)})
    hardware = roomy(port_bits=1024, links=[link(0, 1, 1024)]) | {"cores": ["matrix", "depthwise"]}
    types = hardware["core_types"]
    types["depthwise"] = types["matrix"] | {"dataflows": [{"rows": "G", "cols": "OX"}]}
    depthwise, pointwise = 64 * 9 * 64 * 64 // 64, 8 * 64 * 64 * 64 // 64
    return Case(workload, hardware, None, {"latency_cycles": ((depthwise + pointwise) // 2, int(1.1 * depthwise))})


def npu(port_bytes=16, dataflows=()):
    """32 x 32 PEs."""
    core = {"array": {"rows": 32, "cols": 32}, "dataflows": list(dataflows)}
    return chip(core=core, offchip={"bandwidth": f"{port_bytes} B/cycle", "energy": "10 pJ/bit"})


def enlarged_output(last, sizes):
    """A view makes a map of 32 x 32 one of 256 x 256, all of which must reach off-chip memory."""
    workload = model([node("Conv", "x,w", "a"), last], {"x": (1, 8, 32, 32)}, {"w": (8, 8, 1, 1), "s": sizes})
    size = 8 * 256 * 256
    ranges = {"offchip_write_bits": within(0.02, 8 * size), "latency_cycles": within(0.25, size // 16)}
    return Case(workload, npu(), None, ranges)


def samples_are_rows():
    """Samples that share their weights are the rows of one matrix product, and fill the array as rows do."""
    workload = {"input": [1, 256], "layers": [{"op": "matmul", "columns": 256}]}
    ranges = {"latency_cycles": within(0.1, 1024 * 256 * 256 // (32 * 32))}
    return Case(workload, npu(256, [{"rows": "OX", "cols": "K"}]), None, ranges, batch=1024)


def scales_are_moved():
    """Weights of 4 bits, a scale of 16 bits for each 32 of them, and the input."""
    side, blocks = 2048, 2048 // 32
    product = node("MatMulNBits", "x,w,s", "y", domain="com.microsoft", K=side, N=side, bits=4, block_size=32)
    constants = {"w": np.ones((side, blocks, 16), np.uint8), "s": np.ones((side, blocks), np.float16)}
    workload = model([product], {"x": (1, side)}, constants)
    workload.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    bits = 4 * side * side + 16 * side * blocks + 8 * side
    return Case(workload, npu(), None, {"offchip_read_bits": within(0.01, bits)})


CASES = {
    "one_layer": one_layer(),
    "prefetch": prefetch(),
    "two_hops": two_hops(),
    "one_port": side_by_side(1, exposed_cycles=256),
    "two_ports": side_by_side(2, exposed_cycles=3 * 256),
    "pipeline": pipeline(),
    "halo": halo(),
    "two_layers_on_one_core": two_layers_on_one_core(),
    "fused_stays_on_chip": wide_in_the_middle(is_fused=True),
    "unfused_spills": wide_in_the_middle(is_fused=False),
    "weights_exceed_memory": weights_exceed_memory(),
    "search_splits": search_splits(),
    "search_matches_dataflows": search_matches_dataflows(),
    "output_through_pad": enlarged_output(node("Pad", "a,s", "y"), [0] * 6 + [224, 224]),
    "output_through_resize": enlarged_output(node("Resize", "a,,s", "y"), np.array([1, 1, 8, 8], np.float32)),
    "output_through_tile": enlarged_output(node("Tile", "a,s", "y"), [1, 1, 8, 8]),
    "samples_are_rows": samples_are_rows(),
    "scales_are_moved": scales_are_moved(),
}
