"""An accelerator as arrays for the scheduler. The host is one more core, whose operands lie off-chip."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from stream_sim.hardware.model import Accelerator, Link
from stream_sim.hardware.places import Place
from stream_sim.hardware.routes import Route, Router
from stream_sim.jit import FLAG, INDEX, NONE, NUMBER, REAL, Array, record
from stream_sim.loops import ROLES
from stream_sim.tiling.nests import UNBOUNDED

PLACE = record(
    capacity_bits=NUMBER,  # off-chip memory never makes a transfer wait: its peak is checked afterwards
    buffers=(INDEX, 2),  # above it, for activations and for constants
    read_budget=INDEX,  # that a transfer draws on
    write_budget=INDEX,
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
WAY = record(channel=INDEX, distance=INDEX, pj_per_bit=REAL, cycles_per_bit=REAL)  # from a place to a place


class Machine(NamedTuple):
    places: Array
    ways: Array  # [whether the block is a constant, source place, target place]; with no route, the channel is NONE
    channels: Array
    routes: Array
    hops: Array  # of the routes
    node_count: int
    budgets: Array  # bits a cycle, of each port that several users share
    core_budgets: Array  # [core, n]: those that its tiles draw on, and then NONE
    link_rates: Array  # bits a cycle
    host_latency_cycles: int


def machine_of(accelerator: Accelerator, places: tuple[Place, ...]) -> Machine:
    ways, choices = _ways(accelerator, places)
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
    budgets = budgets_of(places)
    drawn = [
        [number for number, (place, _) in enumerate(budgets) if place.kind == "core" and core in place.nodes]
        for core in range(len(accelerator.cores) + 1)
    ]
    width = max(map(len, drawn))
    return Machine(
        places=_places(accelerator, places, budgets),
        ways=ways,
        channels=np.array(channels, CHANNEL),
        routes=np.array(routes, ROUTE),
        hops=np.array([_hop(*each) for each in enumerate(accelerator.links)], HOP)[hops],
        node_count=len(accelerator.cores) + len(accelerator.offchip) + len(accelerator.buffers),
        budgets=np.array([place.budgets[port][1] for place, port in budgets], REAL),
        core_budgets=np.array([row + [NONE] * (width - len(row)) for row in drawn], INDEX),
        link_rates=np.array([link.bits_per_cycle for link in accelerator.links], REAL),
        host_latency_cycles=accelerator.host.latency_cycles if accelerator.host else 0,
    )


def budgets_of(places: tuple[Place, ...]) -> list[tuple[Place, int]]:
    """Each budget of bandwidth, as its place and the number of its port there."""
    return [(place, port) for place in places for port in range(len(place.budgets))]


def _places(accelerator: Accelerator, places: tuple[Place, ...], budgets: list[tuple[Place, int]]) -> Array:
    index_of = {place.name: index for index, place in enumerate(places)}
    budget_of = {(p.name, p.budgets[port][0]): n for n, (p, port) in enumerate(budgets) if p.kind == "buffer"}
    ports = {memory.name: accelerator.host_ports(memory.name) for memory in accelerator.offchip}
    rows = [
        (
            UNBOUNDED if place.kind == "offchip" else place.capacity_bits,
            [NONE if name is None else index_of[name] for name in place.buffers],
            *(budget_of.get((place.name, way), budget_of.get((place.name, "both"), NONE)) for way in ("read", "write")),
            [ports.get(place.name, {}).get(role, NONE) for role in ROLES],
            place.kind == "buffer",
            place.kind == "offchip",
        )
        for place in places
    ]
    return np.array(rows, PLACE)


def _ways(accelerator: Accelerator, places: tuple[Place, ...]) -> tuple[Array, list[tuple[Route, ...]]]:
    """The ways, and each channel's choice of routes."""
    router, links = Router(accelerator), accelerator.links
    channel_of: dict[tuple[Route, ...], int] = {}

    @cache
    def pace_and_energy(route: Route) -> tuple[float, float]:
        return 1 / min(links[link].bits_per_cycle for link in route), sum(links[link].pj_per_bit for link in route)

    def way(source: Place, target: Place, is_constant: bool) -> tuple[int, int, float, float]:
        if not (choice := router.routes(source, target, is_constant)):
            return NONE, 0, 0.0, 0.0
        pace, pj_per_bit = min(map(pace_and_energy, choice))
        distance = len(choice[0]) + len(links) * (source.kind == "offchip")  # in hops; all on chip is nearer
        return channel_of.setdefault(choice, len(channel_of)), distance, source.read_pj_per_bit + pj_per_bit, pace

    ways = np.array([[[way(source, target, False) for target in places] for source in places]] * 2, WAY)
    for index, source in enumerate(places):
        if source.kind == "offchip":  # on chip, constants go as all else does
            ways[1, index] = [way(source, target, True) for target in places]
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
