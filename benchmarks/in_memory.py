"""ResNet-18's distinct layers on ZigZag's analog and digital macros, beside ZigZag. Each figure is ours over ZigZag's.

docs/internals/peer-validation.md explains the columns, and numbers the conventions.
"""

import math
from collections import Counter
from pathlib import Path

from peers import run_peer

import stream_sim
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.formats.workload import read_workload
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.workload.network import Layer

WORD_BITS = 64  # of off-chip memory, which moves one in a cycle


def alone(layer: Layer, sizes: dict[str, int]) -> dict:
    shape = list(layer.inputs[0].sources[0].tensor.shape)
    if layer.op == "Gemm":
        return {"layers": [{"op": "matmul", "input": [1, sizes["C"]], "columns": sizes["K"]}]}
    window = {"kernel": sizes["FX"], "padding": sizes["FX"] // 2, "stride": shape[-1] // sizes["OX"]}
    return {"layers": [{"op": "conv", "input": shape, "channels": sizes["K"], **window}]}


def mapping_of(theirs: dict) -> dict:
    """ZigZag's tiles, in its order. One has the loops within which the weights stay and the sums are on the chip."""
    weights, outputs = theirs["temporal"]["W"], theirs["temporal"]["O"]
    loops, inner = weights[0] + weights[1], min(len(weights[0]), len(outputs[0] + outputs[1]))
    tile = dict.fromkeys(("K", "C", "FY", "FX", "OY", "OX"), 1)
    for loop, size in [*loops[:inner], *(each for lanes in theirs["spatial"].values() for each in lanes.items())]:
        tile[loop] *= size
    order = list(dict.fromkeys(loop for loop, _ in reversed(loops[inner:])))
    return {"prefetch": 1, "layers": [{"match": "*", "tile": tile, "order": order}]}


def offchip_words(theirs: dict) -> Counter:
    """By operand, and "sums" for partial sums that come back."""
    words = {operand: levels[-1] for operand, levels in theirs["words"].items()}
    reads = {"sums" if operand == "O" else operand: each["rd_out_to_low"] for operand, each in words.items()}
    return Counter(reads | {"O": words["O"]["wr_in_by_low"]})


def traffic_pj(words: Counter, chip: Accelerator) -> float:
    """At our prices."""
    (offchip,), (cells, *_, sram) = chip.offchip, chip.cores[0].memories
    reads = (words["I"] + words["sums"]) * (offchip.read_pj_per_bit + sram.write_pj_per_bit)
    reads += words["W"] * (offchip.read_pj_per_bit + cells.write_pj_per_bit)
    return WORD_BITS * (reads + words["O"] * (sram.read_pj_per_bit + offchip.write_pj_per_bit))


def sums_pj(theirs: dict, chip: Accelerator) -> float:
    """Conventions 2 and 4: where partial sums pass through the SRAM, each is read once more, and ends at 16 bits."""
    sram, results = chip.cores[0].memories[-1], math.prod(theirs["sizes"].get(x, 1) for x in ("K", "OY", "OX"))
    has_partial_sums = theirs["words"]["O"][1]["rd_out_to_low"] > 0
    return has_partial_sums * results * (16 * sram.read_pj_per_bit + 8 * sram.write_pj_per_bit)


def ratios(theirs: dict, workload: dict, chip: Accelerator) -> dict[str, float]:
    pinned = stream_sim.evaluate(workload, chip, mapping_of(theirs), progress=False)
    front = stream_sim.explore(workload, chip, evaluations=300, jobs=1, progress=False)
    energy, words = pinned.energy_breakdown, offchip_words(theirs)
    compute = pinned.schedule.tiles["ideal_cycles"].sum()
    moved = (pinned.offchip_read_bits + pinned.offchip_write_bits) / WORD_BITS
    restated_pj = energy["operations"] + energy["core_accesses"] + traffic_pj(words, chip) + sums_pj(theirs, chip)
    return {
        "macro pJ": energy["operations"] / theirs["macro_pj"],
        "compute": compute / theirs["compute_cycles"],
        "traffic": moved / words.total(),
        "energy": pinned.energy / theirs["energy_pj"],
        "restated": restated_pj / theirs["energy_pj"],
        "cycles": pinned.latency / theirs["cycles"],
        "its rule": max(words.total(), compute + words["W"]) / theirs["cycles"],
        "our rule": pinned.latency / max(moved, compute),
        "least pJ": min(each.energy for each in front) / theirs["energy_pj"],
        "fastest": front[0].latency / theirs["cycles"],
    }


def compare(hardware: Path, results: list[dict]) -> None:
    chip = read_hardware(hardware)
    layers = {layer.name: layer for layer in read_workload(hardware.parents[1] / "workload/resnet18.onnx").layers}
    print(f"\n{hardware.name}: a cycle is {1e9 / chip.clock_hz:.5f} ns, and ZigZag's {results[0]['clock_ns']:.5f} ns")
    rows = {x["name"]: ratios(x, alone(layers[x["name"]], x["sizes"]), chip) for x in results}
    print(" " * 46, *(f"{title:>8}" for title in next(iter(rows.values()))))
    for name, row in rows.items():
        print(f"{name:46}", *(f"{ratio:8.3f}" for ratio in row.values()))


for path, results in run_peer("zigzag-3.8.5", ["zigzag-dse==3.8.5", "six"], "in_zigzag_imc.py").items():
    compare(Path(path), results)
