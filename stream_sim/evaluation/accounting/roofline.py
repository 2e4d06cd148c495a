"""Each layer's MACs against its off-chip traffic, and the chip's roofs."""

from typing import NamedTuple

from stream_sim.engine.cost.operation import operation_of
from stream_sim.engine.cost.sparsity import speed_of
from stream_sim.engine.schedule.timeline import Table
from stream_sim.evaluation.accounting.layers import is_matrix
from stream_sim.evaluation.accounting.offchip import Channel, busiest
from stream_sim.model.hardware.accelerator import Accelerator, CoreType
from stream_sim.model.hardware.widths import speed_at, supports
from stream_sim.model.workload.network import Layer, Workload


class RooflinePoint(NamedTuple):
    """It stands under the roof of the off-chip channel that it keeps busy longest. With no traffic, that is None."""

    layer: int
    macs_per_byte: float | None  # of that channel
    macs_per_cycle: float  # in the cycles in which any of its tiles or transfers runs
    channel: str | None
    channel_bits_per_cycle: float | None


def roofline_points(
    executed_macs: list[int], accounts: Table, channels: list[Channel], bits: Table
) -> list[RooflinePoint]:
    """Of the layers that have MACs and run on cores. `accounts` are their `layer_accounts`, `bits` their traffic."""
    rows = zip(executed_macs, accounts[["overlapped_cycles", "mac_cycles"]].tolist(), strict=True)
    return [
        roofline_point(index, macs, cycles, channels, bits[index])
        for index, (macs, (cycles, mac_cycles)) in enumerate(rows)
        if macs and mac_cycles
    ]


def roofline_point(layer: int, macs: int, cycles: int, channels: list[Channel], bits: Table) -> RooflinePoint:
    if not bits.any():
        return RooflinePoint(layer, None, macs / cycles, None, None)
    channel = channels[number := busiest(channels, bits)]
    return RooflinePoint(layer, 8 * macs / int(bits[number]), macs / cycles, channel.name, channel.bits_per_cycle)


def peak_macs_per_cycle(accelerator: Accelerator, workload: Workload) -> float:
    """Each matrix core at the fastest of the workload's bit widths that it supports, with the zeros that it skips."""
    products = [layer for layer in workload.layers if layer.macs]
    speeds = {core: _top_speed(core, products) for core in set(accelerator.cores) if is_matrix(core)}
    peak = sum(core.pe_count * speeds.get(core, 0) for core in accelerator.cores)
    return int(peak) if peak == int(peak) else peak


def _top_speed(core: CoreType, products: list[Layer]) -> float:
    able = [layer for layer in products if supports(core, layer.operand_bits)]
    if core.skips:
        return max((speed_of(operation_of(layer), core) for layer in able), default=core.clock_ratio)
    return max((speed_at(core, bits) for bits in {layer.operand_bits for layer in able}), default=core.clock_ratio)
