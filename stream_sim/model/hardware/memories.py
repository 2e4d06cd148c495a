"""The memories where blocks lie: the cores' outermost memories, buffers, and off-chip memories."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from stream_sim.model.hardware.accelerator import READ_FLOWS, Accelerator, Buffer, Direction, MemoryLevel, OffchipMemory
from stream_sim.model.loops import ROLES, Role


@dataclass(frozen=True)
class Memory:
    name: str
    kind: Literal["core", "buffer", "offchip"]
    serves: tuple[tuple[int, Role], ...]  # which core keeps, or stages, which operand here
    capacity_bits: int | None  # None is unlimited
    read_pj_per_bit: float
    write_pj_per_bit: float
    nodes: tuple[int, ...] = ()  # where routes to it end; off-chip memory has its ports instead
    shared_ports: tuple[tuple[Direction, float], ...] = ()  # the bits a cycle of each port that several users share
    buffers: tuple[str | None, str | None] = (None, None)  # above it: for activations, and for constants

    @property
    def cores(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(core for core, _ in self.serves))


def memories_of(accelerator: Accelerator) -> tuple[Memory, ...]:
    """The cores' memories in the order of their cores, then the buffers, and last the off-chip memories."""
    sharers = {(core, s.memory): sorted(s.cores) for s in accelerator.shared_memories for core in s.cores}
    served: dict[str, list[tuple[int, Role]]] = {}
    for core, core_type in enumerate(accelerator.cores):
        for role in ROLES:
            memory = core_type.outermost(role).name
            owners = "+".join(map(str, sharers.get((core, memory), [core])))
            served.setdefault(f"core{owners}.{memory}", []).append((core, role))
    buffers = [_buffer(accelerator, buffer) for buffer in accelerator.buffers]
    above = {each: buffer.name for buffer in buffers for each in buffer.serves}
    return (
        *(_core_memory(accelerator, name, serves, above) for name, serves in served.items()),
        *buffers,
        *map(_offchip, accelerator.offchip),
    )


def _core_memory(
    accelerator: Accelerator, name: str, serves: list[tuple[int, Role]], above: dict[tuple[int, Role], str]
) -> Memory:
    tops = {core: accelerator.cores[core].outermost(role) for core, role in serves}
    core, top = next(iter(tops.items()))
    buffers = [[above[s] for s in serves if s in above and (s[1] == "weights") == kind] for kind in (False, True)]
    activations, constants = (names[0] if names else None for names in buffers)
    return Memory(
        name,
        "core",
        tuple(serves),
        top.size_bits * accelerator.cores[core].instances(top),
        top.read_pj_per_bit,
        top.write_pj_per_bit,
        tuple(tops),
        _shared_ports(list(tops.values())) if len(tops) > 1 else (),
        (activations, constants),
    )


def _shared_ports(tops: list[MemoryLevel]) -> tuple[tuple[Direction, float], ...]:
    """Each core's n-th port is one and the same. A core that reaches it more narrowly holds it for longer."""
    shared_ports: list[tuple[Direction, float]] = []
    for views in zip_longest(*(top.ports for top in tops)):
        reads = {flow in READ_FLOWS for port in filter(None, views) for _, flow in port.carries}
        widest = max(port.bits_per_cycle for port in filter(None, views))
        shared_ports.append(("both" if len(reads) > 1 else "read" if True in reads else "write", widest))
    return tuple(shared_ports)


def _buffer(accelerator: Accelerator, buffer: Buffer) -> Memory:
    has_ports = any(link.memory == buffer.name for link in accelerator.links)
    return Memory(
        buffer.name,
        "buffer",
        tuple((core, role) for core in buffer.cores for role in buffer.holds),
        buffer.size_bits,
        buffer.read_pj_per_bit,
        buffer.write_pj_per_bit,
        buffer.cores if has_ports else (accelerator.node_of(buffer.name),),
        buffer.bandwidths,
    )


def _offchip(memory: OffchipMemory) -> Memory:
    return Memory(memory.name, "offchip", (), memory.size_bits, memory.read_pj_per_bit, memory.write_pj_per_bit)
