"""An accelerator as arrays for the scheduler. The host is one more core, whose operands lie off-chip."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from stream_sim.engine.tiling.nests import UNBOUNDED
from stream_sim.model.hardware.accelerator import Accelerator, Link
from stream_sim.model.hardware.memories import Memory
from stream_sim.model.hardware.routes import Route, Router
from stream_sim.model.loops import ROLES
from stream_sim.support.jit import FLAG, INDEX, NONE, NUMBER, REAL, Array, record

MEMORY = record(
    capacity_bits=NUMBER,  # off-chip memory never makes a transfer wait: its peak is checked afterwards
    buffers=(INDEX, 2),  # above it, for activations and for constants
    read_shared_port=INDEX,  # that a transfer draws on
    write_shared_port=INDEX,
    host_ports=(INDEX, len(ROLES)),  # of an off-chip memory
    is_buffer=FLAG,
    is_offchip=FLAG,
)
ROUTE = record(
    first_hop=INDEX,
    end_hop=INDEX,
    latency_cycles=NUMBER,
    bits_per_cycle=REAL,  # of its narrowest link
    offchip_bits_per_cycle=REAL,  # of the port that carries whole bursts
    ends_on_bus=FLAG,
    can_branch=FLAG,  # it runs on plain links, after an off-chip port at most
)
HOP = record(link=INDEX, tail=INDEX, head=INDEX, latency_cycles=NUMBER)  # only a plain link has a tail and a head node
# Transfers with the same choice of routes queue together.
CHANNEL = record(first_route=INDEX, end_route=INDEX, can_branch=FLAG)
WAY = record(channel=INDEX, distance=INDEX, pj_per_bit=REAL, cycles_per_bit=REAL)  # from a memory to a memory


class Machine(NamedTuple):
    memories: Array
    ways: Array  # [whether the block is a constant, source memory, target memory]; with no route, the channel is NONE
    channels: Array
    routes: Array
    hops: Array  # of the routes
    node_count: int
    shared_ports: Array  # bits a cycle, of each port that several users share
    core_shared_ports: Array  # [core, n]: those that its tiles draw on, and then NONE
    link_rates: Array  # bits a cycle
    host_latency_cycles: int


def machine_of(accelerator: Accelerator, memories: tuple[Memory, ...]) -> Machine:
    ways, choices = _ways(accelerator, memories)
    offchip = {memory.name for memory in accelerator.offchip}
    channels = []
    routes: list[tuple[object, ...]] = []
    hops: list[int] = []
    rows: dict[Route, tuple[object, ...]] = {}  # so a route is known by its first hop, in whichever channel
    for choice in choices:
        for route in choice:
            if route not in rows:
                rows[route] = _route([accelerator.links[link] for link in route], len(hops), offchip)
                hops += route
            routes.append(rows[route])
        channels.append((len(routes) - len(choice), len(routes), any(rows[route][-1] for route in choice)))
    shared_ports = shared_ports_of(memories)
    drawn = [
        [number for number, (memory, _) in enumerate(shared_ports) if memory.kind == "core" and core in memory.nodes]
        for core in range(len(accelerator.cores) + 1)
    ]
    width = max(map(len, drawn))
    return Machine(
        memories=_memories(accelerator, memories, shared_ports),
        ways=ways,
        channels=np.array(channels, CHANNEL),
        routes=np.array(routes, ROUTE),
        hops=np.array([_hop(*each) for each in enumerate(accelerator.links)], HOP)[hops],
        node_count=len(accelerator.cores) + len(accelerator.offchip) + len(accelerator.buffers),
        shared_ports=np.array([memory.shared_ports[port][1] for memory, port in shared_ports], REAL),
        core_shared_ports=np.array([row + [NONE] * (width - len(row)) for row in drawn], INDEX),
        link_rates=np.array([link.bits_per_cycle for link in accelerator.links], REAL),
        host_latency_cycles=accelerator.host.latency_cycles if accelerator.host else 0,
    )


def shared_ports_of(memories: tuple[Memory, ...]) -> list[tuple[Memory, int]]:
    """Each shared port of bandwidth, as its memory and the number of its port there."""
    return [(memory, port) for memory in memories for port in range(len(memory.shared_ports))]


def _memories(accelerator: Accelerator, memories: tuple[Memory, ...], shared_ports: list[tuple[Memory, int]]) -> Array:
    index_of = {memory.name: index for index, memory in enumerate(memories)}
    shared_port_of = {
        (p.name, p.shared_ports[port][0]): n for n, (p, port) in enumerate(shared_ports) if p.kind == "buffer"
    }
    ports = {memory.name: accelerator.host_ports(memory.name) for memory in accelerator.offchip}
    rows = [
        (
            UNBOUNDED if memory.kind == "offchip" else memory.capacity_bits,
            [NONE if name is None else index_of[name] for name in memory.buffers],
            *(
                shared_port_of.get((memory.name, way), shared_port_of.get((memory.name, "both"), NONE))
                for way in ("read", "write")
            ),
            [ports.get(memory.name, {}).get(role, NONE) for role in ROLES],
            memory.kind == "buffer",
            memory.kind == "offchip",
        )
        for memory in memories
    ]
    return np.array(rows, MEMORY)


def _ways(accelerator: Accelerator, memories: tuple[Memory, ...]) -> tuple[Array, list[tuple[Route, ...]]]:
    """The ways, and each channel's choice of routes."""
    router, links = Router(accelerator), accelerator.links
    channel_of: dict[tuple[Route, ...], int] = {}

    @cache
    def pace_and_energy(route: Route) -> tuple[float, float]:
        return 1 / min(links[link].bits_per_cycle for link in route), sum(links[link].pj_per_bit for link in route)

    def way(source: Memory, target: Memory, is_constant: bool) -> tuple[int, int, float, float]:
        if not (choice := router.routes(source, target, is_constant)):
            return NONE, 0, 0.0, 0.0
        pace, pj_per_bit = min(map(pace_and_energy, choice))
        distance = len(choice[0]) + len(links) * (source.kind == "offchip")  # in hops; all on chip is nearer
        return channel_of.setdefault(choice, len(channel_of)), distance, source.read_pj_per_bit + pj_per_bit, pace

    ways = np.array([[[way(source, target, False) for target in memories] for source in memories]] * 2, WAY)
    for index, source in enumerate(memories):
        if source.kind == "offchip":  # on chip, constants go as all else does
            ways[1, index] = [way(source, target, True) for target in memories]
    return ways, list(channel_of)


def _route(crossed: list[Link], first_hop: int, offchip: set[str]) -> tuple[object, ...]:
    last = crossed[-1]
    return (
        first_hop,
        first_hop + len(crossed),
        sum(link.latency_cycles for link in crossed),
        min(link.bits_per_cycle for link in crossed),
        next((link.bits_per_cycle for link in crossed if link.memory in offchip), math.inf),
        last.kind == "bus" or (last.kind == "port" and last.memory not in offchip),
        last.kind == "link"
        and len(set(last.cores)) > 1
        and all(link.kind == "link" or link.memory in offchip for link in crossed),
    )


def _hop(index: int, link: Link) -> tuple[int, ...]:
    return index, *(link.cores if link.kind == "link" else (NONE, NONE)), link.latency_cycles
