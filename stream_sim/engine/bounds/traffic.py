"""The time that links and buffers need for the traffic that no plan avoids.

Take any group of memories. An element that begins outside it and is read inside must enter it, over the last link of a
route. One that begins inside and is read outside must leave, over a first link. A link carries one transfer at a
time, and no faster than the narrowest link of its route.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from itertools import combinations, product
from typing import NamedTuple

from stream_sim.engine.bounds.journeys import Journey, Memories, preload_room_bits
from stream_sim.engine.bounds.model import Limit, offchip_text
from stream_sim.engine.schedule.routes import routes_between, routing_of
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.hardware.core_names import name_cores
from stream_sim.model.hardware.memories import Memory
from stream_sim.model.workload.network import Tensor

_MOST_GROUPS = 10  # a pinned plan may have as many as it has layers


class Crossing(NamedTuple):
    """One kind of traffic over a group's border."""

    bits: int
    rates: dict[int, float]  # the links that may carry it, and the most bits a cycle that each then does
    on_chip_rates: dict[int, float]  # the same, however fast the off-chip ports were


class Traffic:
    def __init__(self, accelerator: Accelerator, memories: tuple[Memory, ...], journeys: list[Journey]) -> None:
        self._links, self._memories, self._journeys = accelerator.links, memories, journeys
        offchip_names = {memory.name for memory in accelerator.offchip}
        self._offchip_ports = {n for n, link in enumerate(self._links) if link.memory in offchip_names}
        self._routes = cache(partial(routes_between, routing_of(accelerator, memories)))
        ends = {end for journey in journeys for end in (journey.origins, *journey.reads)}
        # A block is copied only to where it is read, to a buffer, or off-chip.
        self._used = frozenset(n for n, memory in enumerate(memories) if memory.kind != "core").union(*ends)
        self._preload_bits = preload_room_bits(journeys, memories)
        self._backing_stores = {journey.tensor.name: journey.backing_store for journey in journeys}
        self._weight_rate = cache(self._rate_of_weights)
        holders = [memories[n] for n in self._used if any(role == "weights" for _, role in memories[n].serves)]
        self._weight_room_bits = sum(memory.capacity_bits or 0 for memory in holders)

    def limits(self) -> Iterator[Limit]:
        offchip = []
        for index, memory in enumerate(self._memories):
            if memory.kind == "offchip":
                offchip.append(max(map(_cycles, self._choices(frozenset([index]))), default=0.0))
                yield Limit("offchip", f"the {offchip_text(memory.name)} port", offchip[-1])
            elif memory.kind == "buffer":
                yield Limit("buffer", f"bandwidth of {memory.name}", self._buffer_cycles(memory))
        for cores, groups in self._groups_by_cores().items():
            names, choices = name_cores(list(cores)), [choice for group in groups for choice in self._choices(group)]
            own = max(map(_cycles_of_links, choices), default=0.0)
            yield Limit("links", f"links of {names}", own)
            if (cycles := max(map(_cycles, choices), default=0.0)) > max(own, *offchip) * (1 + 1e-9):
                yield Limit("offchip", f"the off-chip ports of {names}", cycles)

    def loading_cycles(self, bits_of: dict[Tensor, int]) -> float:
        """To bring so many bits of these constants on chip, if as many as fit are there already."""
        by_backing_store: dict[int, int] = defaultdict(int)
        for tensor, bits in bits_of.items():
            by_backing_store[self._backing_stores[tensor.name]] += bits
        times = [
            (bits - self._weight_room_bits) / self._weight_rate(backing_store)
            for backing_store, bits in by_backing_store.items()
        ]
        return max([0.0, *times])

    def _rate_of_weights(self, backing_store: int) -> float:
        return sum(self._rates(frozenset([backing_store]), self._used, True, 0).values())

    def _rates(
        self, sources: Memories, targets: Memories, is_constant: bool, end: int, with_ports: bool = True
    ) -> dict[int, float]:
        """For the first links (`end` 0) or the last (-1) of the routes between these memories."""
        rates: dict[int, float] = {}
        for source, target in product(sources & self._used, targets & self._used):
            kinds = self._memories[source].kind, self._memories[target].kind
            for route in self._routes(source, target, is_constant) if kinds != ("offchip", "offchip") else ():
                counted = (self._links[link] for link in [route[end]] if with_ports or link not in self._offchip_ports)
                width = min((link.bits_per_cycle for link in counted), default=math.inf)
                rates[route[end]] = max(rates.get(route[end], 0), width)
        return rates

    def _groups_by_cores(self) -> dict[tuple[int, ...], set[Memories]]:
        """The memories where some layer may keep an operand, if they are busy; and all those of the same cores."""
        groups: dict[tuple[int, ...], set[Memories]] = {}
        on_cores = frozenset(n for n in self._used if self._memories[n].kind == "core")
        loads: dict[Memories, float] = defaultdict(float)  # roughly, on each memory of a group
        for journey in self._journeys:
            for end in (journey.origins, *journey.reads):
                loads[end] += math.prod(journey.tensor.shape) * journey.tensor.bits / len(end)
        busiest = sorted((end for end in loads if end <= on_cores), key=lambda end: -loads[end])[:_MOST_GROUPS]
        for group in (on_cores, *busiest):
            if cores := {core for n in group for core in self._memories[n].cores}:
                whole = frozenset(n for n in on_cores if cores.issuperset(self._memories[n].cores))
                groups.setdefault(tuple(sorted(cores)), {whole}).add(group)
        return dict(sorted(groups.items()))

    def _choices(self, group: Memories) -> list[tuple[Crossing, ...]]:
        """Any choice of the kinds of traffic must pass through the links that those kinds may take."""
        outside, crossings = self._used - group, []
        for (sources, targets, end), is_constant in product([(outside, group, -1), (group, outside, 0)], (False, True)):
            if bits := self._bits(sources, targets, is_constant):
                rates = (self._rates(sources, targets, is_constant, end, with_ports) for with_ports in (True, False))
                crossings.append(Crossing(bits, *rates))
        return [choice for count in range(len(crossings)) for choice in combinations(crossings, count + 1)]

    def _buffer_cycles(self, buffer: Memory) -> float:
        """What only the cores under a buffer exchange with off-chip memory is written to it, and read from it."""
        offchip = frozenset(n for n, memory in enumerate(self._memories) if memory.kind == "offchip")
        bits = 0
        for is_constant in (False, True):
            under = frozenset(
                n for n, memory in enumerate(self._memories) if memory.buffers[is_constant] == buffer.name
            )
            # A core elsewhere that reads the tensor too could pass it on, around this buffer.
            own = [j for j in self._journeys if j.origins.union(*j.reads) <= under | offchip]
            bits += self._bits(offchip, under, is_constant, own) + self._bits(under, offchip, is_constant, own)
        # On a bus, one transfer may fill a buffer and a core, so only the write is certain.
        return max((bits / rate for direction, rate in buffer.ports if direction != "read"), default=0.0)

    def _bits(self, sources: Memories, targets: Memories, is_constant: bool, among: list[Journey] | None = None) -> int:
        fixed = preloadable = 0
        for journey in self._journeys if among is None else among:
            if journey.origins <= sources and (journey.tensor.kind == "constant") == is_constant:
                bits = journey.bits_to(targets.issuperset)
                fixed, preloadable = (fixed, preloadable + bits) if journey.preloads else (fixed + bits, preloadable)
        return fixed + max(preloadable - self._preload_bits, 0)


def _cycles_of_links(crossings: tuple[Crossing, ...]) -> float:
    """Where the off-chip ports alone set the pace, their limit is not counted again."""
    if any(rate == each.on_chip_rates[link] for each in crossings for link, rate in each.rates.items()):
        return _cycles(crossings)
    return _cycles(tuple(each._replace(rates=each.on_chip_rates) for each in crossings))


def _cycles(crossings: tuple[Crossing, ...]) -> float:
    links = {link for crossing in crossings for link in crossing.rates}
    rate = sum(max(crossing.rates.get(link, 0) for crossing in crossings) for link in sorted(links))
    return sum(crossing.bits for crossing in crossings) / rate if rate else 0.0
