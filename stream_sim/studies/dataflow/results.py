"""Searches each layer, and words what it finds under the keys of ASV's optimiser."""

import math
from functools import cache
from typing import Any

import numpy as np

from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.model.loops import ROLES
from stream_sim.studies.dataflow.network import CostedProduct, Network, Part
from stream_sim.studies.dataflow.options import DataflowOptions
from stream_sim.studies.dataflow.tiled import NEVER, SystolicArray, TiledLayer, machine_of, sum_bits
from stream_sim.studies.dataflow.tilings import ArrayTiling, grid_cost
from stream_sim.support.errors import InputError

MOST_EXTENT = 2**24
MOST_COUNTS = 2**22  # combinations of how many tiles there are along each axis
_MOST_WORST_CASE = 2**62  # of the bits and cycles of any tiling, so that they are exact in 64 bits


def layer_results(network: Network, options: DataflowOptions) -> list[dict[str, Any]]:
    shared = machine_of(read_hardware(options.hardware), options.shares)
    machine = shared if options.static else shared._replace(share_bits=None)
    for entry in network.entries:
        for part in entry.ways[-1]:
            _check(part.layer, machine, f'{network.name}: layer "{entry.data["name"]}"')

    @cache
    def search(layer: TiledLayer) -> ArrayTiling:
        if options.search_method == "Exhaustive":
            from stream_sim.studies.dataflow.exhaustive import exhaustive

            return exhaustive(layer, machine)
        from stream_sim.studies.dataflow.constrained import combined, constrained

        return (combined if options.search_method == "Combined" else constrained)(layer, machine)

    def result(entry: CostedProduct) -> dict[str, Any]:
        ways = [way for way in entry.ways if all(_fits(part.layer, machine) for part in way)]
        way = min(ways, key=lambda way: np.sum([search(part.layer)[:2] for part in way], axis=0).tolist())
        parts = [_figures(part, machine, search(part.layer), len(entry.data["kernel"])) for part in way]
        totals = {key: sum(part[key] for part in parts) for key in ("total_cycle", "total_transfer")}
        return {"data": entry.data, "result": parts if entry.is_split else parts[0], **totals}

    return list(map(result, network.entries))


def rules_note(options: DataflowOptions) -> list[str]:
    notes = [
        "Each layer runs alone, from and to off-chip memory, at 1 GHz. It takes the larger of its array steps and its "
        "bytes over the bandwidth: no fill, drain or first load, and no room for a second buffer.",
        "A tile holds whole kernels, and reads all the input that it spans but no padding. "
        f"Partial sums take {max(32, options.bit_width)} bits.",
    ]
    if options.buffer_partition and not options.static:
        notes.append("--buffer_partition has no effect without --static.")
    return notes


def _fits(layer: TiledLayer, machine: SystolicArray) -> bool:
    return grid_cost(layer, machine, [[1]] * 5).cycles.item() != NEVER


def _check(layer: TiledLayer, machine: SystolicArray, where: str) -> None:
    window = math.prod(min(reach.size, 2 * reach.stride + reach.halo) for reach in layer.reaches)
    points = layer.groups * layer.filters * layer.channels * math.prod(layer.extents) + layer.blank_outputs
    worst_bits = points * (window + layer.taps + 3) * max(*layer.bits, sum_bits(layer, machine))
    if (
        max(layer.filters, *layer.extents) > MOST_EXTENT
        or math.prod(min(extent, 2 * math.isqrt(extent) + 1) for extent in layer.extents) > MOST_COUNTS
        or worst_bits / min(float(machine.bits_per_cycle), 1) > _MOST_WORST_CASE
    ):
        raise InputError(f"{where} is too large to search, with {layer.macs:,} MACs. Give a smaller input.")
    if _fits(layer, machine):
        return
    # The least room is that of one input channel with a partial sum, or of all channels with a finished one.
    wide = machine._replace(buffer_bits=2**62, share_bits=None)
    inputs, weights, outputs = (bits.item() for bits in grid_cost(layer, wide, [[1]] * 5).held_bits)
    cut = inputs // layer.channels, weights // layer.channels, sum_bits(layer, machine)
    needs = [-(-bits // 8) for bits in min(cut, (inputs, weights, outputs), key=sum)]
    if machine.share_bits is None:
        raise InputError(
            f"{where}: its smallest tile needs {sum(needs):,} bytes, and the buffer has {machine.buffer_bits // 8:,}. "
            "Give a larger --bufsize."
        )
    role, need, share = max(zip(ROLES, needs, machine.share_bits, strict=True), key=lambda x: 8 * x[1] - x[2])
    raise InputError(
        f"{where}: its smallest tile needs {need:,} bytes for {role}, and their share of the buffer is {share // 8:,}. "
        "Give a larger --bufsize, or another --buffer_partition."
    )


def _figures(part: Part, machine: SystolicArray, tiling: ArrayTiling, rank: int) -> dict[str, Any]:
    layer, cost = part.layer, grid_cost(part.layer, machine, [[size] for size in tiling.sizes])
    steps, channels, held = cost.steps.item(), cost.channels.item(), [bits.item() for bits in cost.held_bits]
    (filters, *tile), extents = tiling.sizes, layer.extents
    counts = [-(-extent // size) for extent, size in zip(extents, tile, strict=True)]
    return {
        "Bound": "C" if steps == tiling.cycles else "M",
        "Tile size": [layer.groups * -(-layer.filters // filters), *counts[::-1][:rank]],
        "c_0, w_0, h_0": [filters, *tile[::-1][:rank]],
        "buffer_utilization": sum(held) / machine.buffer_bits,
        "systolic_array_utilization": layer.macs / (steps * machine.filter_lanes * machine.position_lanes),
        "total_cycle": tiling.cycles,
        "total_transfer": -(-tiling.moved_bits // 8),
        "kernels": part.kernels,
        "tile_input_channels": channels,
        "tile_batch": math.prod(tile[:-rank]),
        "stays": ROLES[cost.stays.item()],
        "array_steps": steps,
        "buffer_bytes": {role: bits // 8 if not bits % 8 else bits / 8 for role, bits in zip(ROLES, held, strict=True)},
    }


def parts_of(entry: dict[str, Any]) -> list[dict[str, Any]]:
    """Of an entry of `dnn_result`."""
    return entry["result"] if isinstance(entry["result"], list) else [entry["result"]]
