"""Where each tensor lies off-chip, or would spill to, and in what order its axes are stored there."""

import math
from typing import NamedTuple

import numpy as np

from stream_sim.model.hardware.accelerator import Accelerator, OffchipMemory
from stream_sim.model.hardware.memories import Memory
from stream_sim.model.loops import ROLES, Role
from stream_sim.model.workload.channels import channel_axes, filter_axes
from stream_sim.model.workload.network import Tensor, Workload
from stream_sim.support.errors import InputError
from stream_sim.support.jit import INDEX, NUMBER, Array
from stream_sim.support.units import format_bits

_ROLE_OF: dict[str, Role] = {"constant": "weights", "input": "inputs", "activation": "outputs"}


class BackingStores(NamedTuple):
    memories: Array  # by tensor
    burst_bits: Array  # by tensor
    stored_axes: Array  # for each tensor in turn, outermost first
    fixed_bits: Array  # by memory: the inputs and constants, which lie there throughout


def backing_stores_of(workload: Workload, accelerator: Accelerator, memories: tuple[Memory, ...]) -> BackingStores:
    index_of = {memory.name: index for index, memory in enumerate(memories)}
    backing_stores, fixed_bits = _share_out(workload, accelerator)
    for offchip, bits in fixed_bits.items():
        if offchip.size_bits is not None and bits > offchip.size_bits:
            kinds = {_ROLE_OF[t.kind] for t in workload.tensors.values() if backing_stores[t.name] is offchip} - {
                "outputs"
            }
            raise overflow_error(workload, accelerator, offchip, bits, f"its {' and '.join(sorted(kinds))}")
    channel_axis = channel_axes(workload) if any(offchip.layout for offchip in accelerator.offchip) else {}
    filters = filter_axes(workload) if any(offchip.filter_layout for offchip in accelerator.offchip) else {}
    by_memory = np.zeros(len(memories), NUMBER)
    by_memory[[index_of[offchip.name] for offchip in fixed_bits]] = list(fixed_bits.values())
    orders = (_order(t, backing_stores[n], channel_axis.get(n), filters.get(n)) for n, t in workload.tensors.items())
    return BackingStores(
        memories=np.array([index_of[backing_stores[name].name] for name in workload.tensors], INDEX),
        burst_bits=np.array([backing_stores[name].burst_bits for name in workload.tensors], NUMBER),
        stored_axes=np.array([axis for order in orders for axis in order], INDEX),
        fixed_bits=by_memory,
    )


def overflow_error(
    workload: Workload, accelerator: Accelerator, memory: OffchipMemory, bits: int, what: str
) -> InputError:
    size_bits, kind = memory.size_bits or 0, "endpoint" if memory.is_endpoint else "off-chip memory"
    return InputError(
        f"{accelerator.name}: {workload.name} does not fit {kind} {memory.name}, "
        f"by {format_bits(bits - size_bits)} ({math.ceil((bits - size_bits) / 8):,} B). It needs {format_bits(bits)} "
        f"for {what}, and the memory has {format_bits(size_bits)}. Make the memory larger, or the bit widths smaller."
    )


def _share_out(
    workload: Workload, accelerator: Accelerator
) -> tuple[dict[str, OffchipMemory], dict[OffchipMemory, int]]:
    """Largest first, each tensor goes whole to the memory that has room and is least loaded for its bandwidth."""
    general = [memory for memory in accelerator.offchip if not memory.is_endpoint]
    bandwidths: dict[Role, dict[OffchipMemory, float]] = {
        role: {memory: _bandwidth(accelerator, memory, role) for memory in general if role in memory.holds}
        for role in ROLES
    }
    fixed_bits, spilt_bits = dict.fromkeys(accelerator.offchip, 0), dict.fromkeys(accelerator.offchip, 0)
    backing_stores = _at_endpoints(workload, accelerator)
    for tensor in sorted(workload.tensors.values(), key=lambda t: (t.kind == "activation", -t.size_bits)):
        bits, loads = tensor.size_bits, spilt_bits if tensor.kind == "activation" else fixed_bits
        ranks = {
            memory: (max(fixed_bits[memory] + bits - (memory.size_bits or math.inf), 0), (loads[memory] + bits) / rate)
            for memory, rate in bandwidths[_ROLE_OF[tensor.kind]].items()
        }
        loads[backing_stores.setdefault(tensor.name, min(ranks, key=ranks.__getitem__))] += bits
    return backing_stores, fixed_bits


def _at_endpoints(workload: Workload, accelerator: Accelerator) -> dict[str, OffchipMemory]:
    """The network's inputs, and what its layers write of its outputs. No other tensor spills there."""
    endpoints = {memory.holds[0]: memory for memory in accelerator.offchip if memory.is_endpoint}
    outputs = {source.tensor.name for operand in workload.outputs for source in operand.sources}
    return {
        name: endpoints[_ROLE_OF[tensor.kind]]
        for name, tensor in workload.tensors.items()
        if _ROLE_OF[tensor.kind] in endpoints and (tensor.kind == "input" or name in outputs)
    }


def _bandwidth(accelerator: Accelerator, memory: OffchipMemory, role: Role) -> float:
    """Of all the ports that carry this role."""
    direction = accelerator.links[accelerator.host_ports(memory.name)[role]].direction
    return sum(x.bits_per_cycle for x in accelerator.links if (x.memory, x.direction) == (memory.name, direction))


def _order(
    tensor: Tensor, memory: OffchipMemory, channel_axis: int | None, of_filter: tuple[int | None, int | None] | None
) -> list[int]:
    axes = list(range(len(tensor.shape)))
    if of_filter and memory.filter_layout:
        letters = dict(zip(of_filter, "OI", strict=True))
        place = memory.filter_layout.index
        return sorted(axes, key=lambda axis: place(letters.get(axis, "H")))
    if channel_axis is not None and memory.layout is not None:
        axes.remove(channel_axis)
        axes.insert(len(axes) if memory.layout == "channels_last" else min(1, channel_axis), channel_axis)
    return axes
