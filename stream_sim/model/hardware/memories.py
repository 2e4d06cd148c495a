"""The memories where blocks lie: the cores' outermost memories, buffers, and off-chip memories."""

from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import Literal

from stream_sim.model.hardware.accelerator import (
    READ_FLOWS,
    Accelerator,
    Buffer,
    Direction,
    Flow,
    MemoryLevel,
    OffchipMemory,
)
from stream_sim.model.loops import ROLES, Role

KIND_ROLES: tuple[tuple[Role, ...], ...] = (("inputs", "outputs"), ("weights",))
"""The two kinds of block, by which pairs here are indexed: activations, and constants."""
_FILLS: tuple[tuple[tuple[Role, Flow], ...], ...] = ((("inputs", "fill"), ("outputs", "fill")), (("weights", "fill"),))
_DRAINS: tuple[tuple[tuple[Role, Flow], ...], ...] = (
    (("outputs", "drain"), ("inputs", "to_array")),
    (("weights", "to_array"),),
)


@dataclass(frozen=True)
class Memory:
    name: str
    kind: Literal["core", "buffer", "offchip"]
    serves: tuple[tuple[int, Role], ...]  # which core keeps, or stages, which operand here
    capacity_bits: int | None  # None is unlimited
    read_pj_per_bit: float
    write_pj_per_bit: float
    nodes: tuple[int, ...] = ()  # where routes to it end; off-chip memory has its ports instead
    ports: tuple[tuple[Direction, float], ...] = ()  # the bits a cycle of each, which tiles and transfers share
    buffers: tuple[str | None, ...] = (None, None)  # the next above it
    fill_ports: tuple[int | None, ...] = (None, None)  # by which a transfer writes it
    drain_ports: tuple[int | None, ...] = (None, None)

    @property
    def cores(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(core for core, _ in self.serves))

    def port_name(self, number: int) -> str:
        return f"{self.name} port {number}"


def memories_of(accelerator: Accelerator) -> tuple[Memory, ...]:
    """The cores' memories in the order of their cores, then the buffers, and last the off-chip memories."""
    sharers = {(core, s.memory): sorted(s.cores) for s in accelerator.shared_memories for core in s.cores}
    served: dict[str, list[tuple[int, Role]]] = {}
    for core, core_type in enumerate(accelerator.cores):
        for role in ROLES:
            memory = core_type.outermost(role).name
            owners = "+".join(map(str, sharers.get((core, memory), [core])))
            served.setdefault(f"core{owners}.{memory}", []).append((core, role))
    chains: dict[tuple[int, Role], list[str]] = {}  # the buffers of each core, innermost first
    for buffer in accelerator.buffers:
        for each in ((core, role) for core in buffer.cores for role in buffer.holds):
            chains.setdefault(each, []).append(buffer.name)
    above = {(lower, role): upper for (_, role), chain in chains.items() for lower, upper in pairwise(chain)}
    ported = {link.memory for link in accelerator.links}
    return (
        *(_core_memory(accelerator, name, serves, chains) for name, serves in served.items()),
        *(_buffer(accelerator, buffer, buffer.name in ported, above) for buffer in accelerator.buffers),
        *map(_offchip, accelerator.offchip),
    )


def _core_memory(
    accelerator: Accelerator, name: str, serves: list[tuple[int, Role]], chains: dict[tuple[int, Role], list[str]]
) -> Memory:
    tops = {core: accelerator.cores[core].outermost(role) for core, role in serves}
    core, top = next(iter(tops.items()))
    instances = accelerator.cores[core].instances(top)

    def port_for(flows: tuple[tuple[Role, Flow], ...]) -> int | None:
        """That of the first of these flows which the memory has."""
        for role, flow in flows:
            if view := next((tops[core] for core, held in serves if held == role), None):
                return view.ports.index(port) if (port := view.port(role, flow)) else None
        return None

    return Memory(
        name,
        "core",
        tuple(serves),
        top.size_bits * instances,
        top.read_pj_per_bit,
        top.write_pj_per_bit,
        tuple(tops),
        _ports([(top, accelerator.cores[core].clock_ratio) for core, top in tops.items()], instances),
        tuple(next((chains[s][0] for s in serves if s in chains and s[1] in roles), None) for roles in KIND_ROLES),
        tuple(map(port_for, _FILLS)),
        tuple(map(port_for, _DRAINS)),
    )


def _ports(tops: list[tuple[MemoryLevel, float]], instances: int) -> tuple[tuple[Direction, float], ...]:
    """Each core's n-th port is one and the same. A core that reaches it more narrowly needs it for longer."""
    ports: list[tuple[Direction, float]] = []
    for views in zip_longest(*(top.ports for top, _ in tops)):
        reads = {flow in READ_FLOWS for port in filter(None, views) for _, flow in port.carries}
        widest = max(port.bits_per_cycle * ratio for port, (_, ratio) in zip(views, tops, strict=True) if port)
        ports.append(("both" if len(reads) > 1 else "read" if True in reads else "write", widest * instances))
    return tuple(ports)


def _buffer(accelerator: Accelerator, buffer: Buffer, has_ports: bool, above: dict[tuple[str, Role], str]) -> Memory:
    numbers = {direction: number for number, (direction, _) in enumerate(buffer.bandwidths)}
    return Memory(
        buffer.name,
        "buffer",
        tuple((core, role) for core in buffer.cores for role in buffer.holds),
        buffer.size_bits,
        buffer.read_pj_per_bit,
        buffer.write_pj_per_bit,
        buffer.cores if has_ports else (accelerator.node_of(buffer.name),),
        buffer.bandwidths,
        tuple(above.get((buffer.name, roles[0])) for roles in KIND_ROLES),
        (numbers.get("write", numbers.get("both")),) * 2,
        (numbers.get("read", numbers.get("both")),) * 2,
    )


def _offchip(memory: OffchipMemory) -> Memory:
    return Memory(memory.name, "offchip", (), memory.size_bits, memory.read_pj_per_bit, memory.write_pj_per_bit)
