"""Where each tensor lies off-chip, or would spill to, and in what order its axes are stored there."""

import math
from typing import NamedTuple

import numpy as np

from stream_sim.errors import InputError
from stream_sim.hardware.model import Accelerator, Layout, OffchipMemory
from stream_sim.hardware.places import Place
from stream_sim.jit import INDEX, NUMBER, Array
from stream_sim.loops import ROLES, Role
from stream_sim.units import format_bits
from stream_sim.workload.channels import channel_axes
from stream_sim.workload.model import Tensor, Workload

_ROLE_OF: dict[str, Role] = {"constant": "weights", "input": "inputs", "activation": "outputs"}


class Homes(NamedTuple):
    places: Array  # by tensor
    burst_bits: Array  # by tensor
    stored_axes: Array  # for each tensor in turn, outermost first
    fixed_bits: Array  # by place: the inputs and constants, which lie there throughout


def homes_of(workload: Workload, accelerator: Accelerator, places: tuple[Place, ...]) -> Homes:
    index_of = {place.name: index for index, place in enumerate(places)}
    homes, fixed_bits = _share_out(workload, accelerator)
    for memory, bits in fixed_bits.items():
        if memory.size_bits is not None and bits > memory.size_bits:
            kinds = {_ROLE_OF[t.kind] for t in workload.tensors.values() if homes[t.name] is memory} - {"outputs"}
            raise overflow_error(workload, accelerator, memory, bits, f"its {' and '.join(sorted(kinds))}")
    channel_axis = channel_axes(workload) if any(memory.layout for memory in accelerator.offchip) else {}
    by_place = np.zeros(len(places), NUMBER)
    by_place[[index_of[memory.name] for memory in fixed_bits]] = list(fixed_bits.values())
    orders = (_order(t, channel_axis.get(name), homes[name].layout) for name, t in workload.tensors.items())
    return Homes(
        places=np.array([index_of[homes[name].name] for name in workload.tensors], INDEX),
        burst_bits=np.array([homes[name].burst_bits for name in workload.tensors], NUMBER),
        stored_axes=np.array([axis for order in orders for axis in order], INDEX),
        fixed_bits=by_place,
    )


def overflow_error(
    workload: Workload, accelerator: Accelerator, memory: OffchipMemory, bits: int, what: str
) -> InputError:
    size_bits = memory.size_bits or 0
    return InputError(
        f"{accelerator.name}: {workload.name} does not fit off-chip memory {memory.name}, "
        f"by {format_bits(bits - size_bits)} ({math.ceil((bits - size_bits) / 8):,} B). It needs {format_bits(bits)} "
        f"for {what}, and the memory has {format_bits(size_bits)}. Make the memory larger, or the bit widths smaller."
    )


def _share_out(
    workload: Workload, accelerator: Accelerator
) -> tuple[dict[str, OffchipMemory], dict[OffchipMemory, int]]:
    """Largest first, each tensor goes whole to the memory that has room and is least loaded for its bandwidth."""
    bandwidths: dict[Role, dict[OffchipMemory, float]] = {
        role: {memory: _bandwidth(accelerator, memory, role) for memory in accelerator.offchip if role in memory.holds}
        for role in ROLES
    }
    fixed_bits, spilt_bits = dict.fromkeys(accelerator.offchip, 0), dict.fromkeys(accelerator.offchip, 0)
    homes = {}
    for tensor in sorted(workload.tensors.values(), key=lambda t: (t.kind == "activation", -_bits(t))):
        bits, loads = _bits(tensor), spilt_bits if tensor.kind == "activation" else fixed_bits
        ranks = {
            memory: (max(fixed_bits[memory] + bits - (memory.size_bits or math.inf), 0), (loads[memory] + bits) / rate)
            for memory, rate in bandwidths[_ROLE_OF[tensor.kind]].items()
        }
        homes[tensor.name] = min(ranks, key=ranks.__getitem__)
        loads[homes[tensor.name]] += bits
    return homes, fixed_bits


def _bandwidth(accelerator: Accelerator, memory: OffchipMemory, role: Role) -> float:
    """Of all the ports that carry this role."""
    direction = accelerator.links[accelerator.host_ports(memory.name)[role]].direction
    return sum(x.bits_per_cycle for x in accelerator.links if (x.memory, x.direction) == (memory.name, direction))


def _bits(tensor: Tensor) -> int:
    return math.prod(tensor.shape) * tensor.bits


def _order(tensor: Tensor, channel_axis: int | None, layout: Layout | None) -> list[int]:
    axes = list(range(len(tensor.shape)))
    if channel_axis is not None and layout is not None:
        axes.remove(channel_axis)
        axes.insert(len(axes) if layout == "channels_last" else min(1, channel_axis), channel_axis)
    return axes
