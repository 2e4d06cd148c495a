"""An accelerator as arrays for the scheduler. The host is one more core, whose place is off-chip."""

from functools import cache
from typing import NamedTuple

import numpy as np

from stream_sim.hardware.model import Accelerator
from stream_sim.hardware.places import Place
from stream_sim.hardware.routes import Route, Router
from stream_sim.jit import FLAG, INDEX, NONE, NUMBER, REAL, Array, record
from stream_sim.tiling.nests import UNBOUNDED

ROUTE = record(first_hop=INDEX, end_hop=INDEX, latency_cycles=NUMBER, bits_per_cycle=REAL, ends_on_bus=FLAG)
CHANNEL = record(first_route=INDEX, end_route=INDEX)  # transfers with the same choice of routes queue together
WAY = record(channel=INDEX, pj_per_bit=REAL, cycles_per_bit=REAL)  # from a place to a place


class Machine(NamedTuple):
    capacity_bits: Array  # per place; off-chip memory is the last
    ways: Array  # [source place, target place]; the channel is NONE where there is no route
    channels: Array
    routes: Array
    hops: Array  # the routes' links


def machine_of(accelerator: Accelerator, places: tuple[Place, ...]) -> Machine:
    router, links = Router(accelerator), accelerator.links

    @cache
    def pace_and_energy(route: Route) -> tuple[float, float]:
        return 1 / min(links[link].bits_per_cycle for link in route), sum(links[link].pj_per_bit for link in route)

    channel_of: dict[tuple[Route, ...], int] = {}
    ways = []
    for source in places:
        for target in places:
            if choice := router.routes(source, target):
                pace, pj_per_bit = min(map(pace_and_energy, choice))
                ways.append((channel_of.setdefault(choice, len(channel_of)), source.read_pj_per_bit + pj_per_bit, pace))
            else:
                ways.append((NONE, 0.0, 0.0))
    channels = []
    routes: list[tuple[int, int, int, float, bool]] = []
    hops: list[int] = []
    first_hops: dict[Route, int] = {}  # so a route is known by its first hop, in whichever channel
    for choice in channel_of:
        channels.append((len(routes), len(routes) + len(choice)))
        for route in choice:
            crossed, first = [links[link] for link in route], first_hops.setdefault(route, len(hops))
            latency_cycles = sum(link.latency_cycles for link in crossed)
            narrowest = min(link.bits_per_cycle for link in crossed)
            routes.append((first, first + len(route), latency_cycles, narrowest, crossed[-1].kind == "bus"))
            hops.extend(route if first == len(hops) else ())
    return Machine(
        capacity_bits=np.array([place.capacity_bits or UNBOUNDED for place in places], NUMBER),
        ways=np.array(ways, WAY).reshape(len(places), len(places)),
        channels=np.array(channels, CHANNEL),
        routes=np.array(routes, ROUTE),
        hops=np.array(hops, INDEX),
    )
