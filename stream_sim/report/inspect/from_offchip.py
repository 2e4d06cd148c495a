"""Off-chip memory as a core's outermost, so that one loop nest can run a whole layer."""

from collections import defaultdict
from dataclasses import replace

from stream_sim.engine.tiling.nests import UNBOUNDED
from stream_sim.model.hardware.accelerator import (
    FLOWS_OF,
    READ_FLOWS,
    Accelerator,
    CoreType,
    Direction,
    Flow,
    MemoryLevel,
    Port,
)
from stream_sim.model.loops import ROLES, Role
from stream_sim.support.errors import InputError

FROM_OFFCHIP = "The core has every off-chip port to itself. Links on the way, latency and off-chip sizes are left out."


def check_is_plain(accelerator: Accelerator, cores: tuple[int, ...]) -> None:
    """Refuses what a loop nest alone cannot price."""
    problems = [f'the buffer "{b.name}"' for b in accelerator.buffers if set(b.cores) & set(cores)]
    problems += [f'the bursts of "{memory.name}"' for memory in accelerator.offchip if memory.burst_bits > 1]
    problems += [f'the endpoint "{memory.name}"' for memory in accelerator.offchip if memory.is_endpoint]
    for role in ROLES:
        if sum(role in memory.holds for memory in accelerator.offchip) > 1:
            problems.append(f"several off-chip memories that hold {role}")
    if problems:
        raise InputError(
            f"{accelerator.name}: from_offchip cannot price {problems[0]}. "
            "Leave it out to see one tile, or schedule the network with `stream-sim run`."
        )


def with_offchip(core: CoreType, accelerator: Accelerator) -> CoreType:
    dimensions, memories = tuple(name for name, _ in core.array), list(core.memories)
    for offchip in accelerator.offchip:
        widths = _widths(accelerator, offchip.name)
        carried: dict[Direction, list[tuple[Role, Flow]]] = defaultdict(list)
        for role in offchip.holds:
            for flow in FLOWS_OF[role]:
                if direction := _direction(role, flow, widths):
                    carried[direction].append((role, flow))
        ports = tuple(Port(widths[direction], tuple(flows)) for direction, flows in carried.items())
        energies = offchip.read_pj_per_bit, offchip.write_pj_per_bit
        memories.append(MemoryLevel(offchip.name, UNBOUNDED, offchip.holds, dimensions, *energies, ports))
    return replace(core, memories=tuple(memories))


def _widths(accelerator: Accelerator, memory: str) -> dict[Direction, float]:
    widths: dict[Direction, float] = defaultdict(float)
    for link in accelerator.links:
        if link.memory == memory:
            widths[link.direction] += link.bits_per_cycle
    return widths


def _direction(role: Role, flow: Flow, widths: dict[Direction, float]) -> Direction | None:
    own: tuple[Direction, ...] = ("weights",) if role == "weights" and flow in READ_FLOWS else ()
    choices: tuple[Direction, ...] = (*own, "both", "read" if flow in READ_FLOWS else "write")
    return next((direction for direction in choices if direction in widths), None)
