"""The time that links, ports and DMA engines need for the traffic that no plan avoids.

Take any group of memories. An element that begins outside it and is read inside must enter it, and one that begins
inside and is read outside must leave. On its way it crosses every cut between where it begins and where it is read.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product

import numpy as np

from stream_sim.engine.bounds.cuts import LinkGraph
from stream_sim.engine.bounds.journeys import Crossing, Journey, Memories, choices_of, preload_room_bits
from stream_sim.engine.bounds.model import Limit, offchip_text
from stream_sim.engine.bounds.ports import Ports
from stream_sim.engine.schedule.machine import engine_name, engines_of
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.hardware.core_names import name_cores
from stream_sim.model.hardware.memories import Memory
from stream_sim.model.workload.network import Tensor
from stream_sim.support.jit import Array

_MOST_GROUPS = 10  # a pinned plan may have as many as it has layers


class Traffic:
    def __init__(
        self, accelerator: Accelerator, memories: tuple[Memory, ...], journeys: list[Journey], ports: Ports
    ) -> None:
        self._accelerator, self._memories, self._journeys, self._ports = accelerator, memories, journeys, ports
        self._graph, self._index_of = LinkGraph(accelerator, memories), {x.name: n for n, x in enumerate(memories)}
        self._offchip = frozenset(n for n, memory in enumerate(memories) if memory.kind == "offchip")
        self._owners = np.array([self._index_of.get(link.memory or "", -1) for link in accelerator.links])
        self._is_offchip_port = np.isin(self._owners, list(self._offchip))
        self._every_link = np.ones(len(accelerator.links), bool)
        ends = {end for journey in journeys for end in (journey.origins, *journey.reads)}
        # A block is copied only to where it is read, to a buffer, or off-chip.
        self._used = frozenset(n for n, memory in enumerate(memories) if memory.kind != "core").union(*ends)
        self._preload_bits = preload_room_bits(journeys, memories)
        self._backing_stores = {journey.tensor.name: journey.backing_store for journey in journeys}
        self._weight_rate = cache(self._rate_of_weights)
        self._holders = frozenset(n for n in self._used if any(role == "weights" for _, role in memories[n].serves))
        self._weight_room_bits = sum(memories[n].capacity_bits or 0 for n in self._holders)

    def limits(self) -> Iterator[Limit]:
        """Of equal limits, the first names the bound."""
        offchip = {n: self._crossings(frozenset([n])) for n in sorted(self._offchip)}
        port_cycles = 0.0
        for n, crossings in offchip.items():
            cycles = max((self._cut(choice, self._owners == n)[0] for choice in choices_of(crossings)), default=0.0)
            yield Limit("offchip", f"the {offchip_text(self._memories[n].name)} port", cycles)
            port_cycles = max(port_cycles, cycles)
        yield from self._buffer_limits()
        by_cores = {cores: list(map(self._crossings, groups)) for cores, groups in self._groups_by_cores().items()}
        for cores, borders in by_cores.items():
            names = name_cores(cores)
            of_links, of_ports = self._link_cycles(borders)
            yield Limit("links", f"links of {names}", of_links)
            if of_ports > max(of_links, port_cycles) * (1 + 1e-9):
                yield Limit("offchip", f"the off-chip ports of {names}", of_ports)
        # Nested groups often share their busiest ports, so only the smallest with the largest limit is named.
        memory_cycles = {cores: max(map(self._ports.cycles, by_cores[cores])) for cores in sorted(by_cores, key=len)}
        for cores in sorted(memory_cycles, key=lambda cores: -memory_cycles[cores])[:1]:
            yield Limit("memory", f"the memory ports of {name_cores(cores)}", memory_cycles[cores])
        for n, crossings in offchip.items():
            name = self._memories[n].name
            if len(offchip) > 1:  # the border of the only one is that of all cores
                yield Limit("links", f"links of {name}", self._link_cycles([crossings])[0])
            cycles = max((self._request_cycles(n, choice) for choice in choices_of(crossings)), default=0.0)
            yield Limit("dma", f"the DMA requests in flight to {offchip_text(name)} memory", cycles)

    def reload_limits(self, reloaded_bits: int) -> Iterator[Limit]:
        """With so many more bits to read, over all the off-chip ports together."""
        if reloaded_bits:
            bits = reloaded_bits + sum(each.bits for each in self._crossings(self._offchip))
            yield Limit(
                "offchip", "off-chip traffic, with reloads", bits / self._graph.rates[self._is_offchip_port].sum()
            )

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
        on_cores = frozenset(n for n in self._holders if self._memories[n].kind == "core")
        loads = Crossing(0, True, False, frozenset([backing_store]), on_cores)
        return math.fsum(self._graph.rates[self._graph.narrowest([loads], self._every_link)]) or math.inf

    def _cut(self, crossings: Sequence[Crossing], counted: Array) -> tuple[float, Array]:
        """The cycles of the narrowest cut, and its links."""
        links = self._graph.narrowest(crossings, counted)
        return sum(each.bits for each in crossings) / (math.fsum(self._graph.rates[links]) or math.inf), links

    def _link_cycles(self, borders: list[list[Crossing]]) -> tuple[float, float]:
        """Of cuts with a link on the chip, and of those of off-chip ports alone, so that none counts twice."""
        of_links = of_ports = 0.0
        for choice in dict.fromkeys(choice for crossings in borders for choice in choices_of(crossings)):
            cycles, links = self._cut(choice, self._every_link)
            if self._is_offchip_port[links].all():
                of_ports = max(of_ports, cycles)
                cycles = self._cut(choice, ~self._is_offchip_port)[0] if cycles > of_links else 0.0
            of_links = max(of_links, cycles)
        return of_links, of_ports

    def _request_cycles(self, offchip: int, crossings: Sequence[Crossing]) -> float:
        """By Little's law: each request holds a slot of its engine for the port's latency, and its own cycles there."""
        kinds, engines = {each.is_constant for each in crossings}, engines_of(self._accelerator)
        ends = {
            (end, is_constant)
            for journey in self._journeys
            if journey.backing_store == offchip and (is_constant := journey.tensor.kind == "constant") in kinds
            for end in (journey.origins, *journey.reads)
        }
        issuers = {engine_name(self._levels(n, kind)[-1]) for end, kind in ends for n in end - self._offchip}
        ports = [self._accelerator.links[n] for n in np.flatnonzero(self._owners == offchip)]
        is_striped = any(x.interleave_bits for x in self._accelerator.offchip if x.name == ports[0].memory)
        rates, latency_cycles = [port.bits_per_cycle for port in ports], min(port.latency_cycles for port in ports)
        cycles_per_bit = 1 / (sum(rates) if is_striped else max(rates))
        rate = math.fsum(
            dma.outstanding / (latency_cycles / dma.request_bits + cycles_per_bit)
            if dma and dma.outstanding
            else math.inf
            for dma in map(engines.get, issuers)
        )
        return sum(each.bits for each in crossings) / rate if rate else 0.0

    def _levels(self, index: int, is_constant: bool) -> list[Memory]:
        """A memory, and the buffers above it."""
        levels = [self._memories[index]]
        while (name := levels[-1].buffers[is_constant]) is not None:
            levels.append(self._memories[self._index_of[name]])
        return levels

    def _buffer_limits(self) -> Iterator[Limit]:
        """What only the cores under a buffer exchange with off-chip memory is written to it, and read from it."""
        under: dict[tuple[str, bool], set[int]] = defaultdict(set)
        for n, is_constant in product(self._used - self._offchip, (False, True)):
            for buffer in self._levels(n, is_constant)[1:]:
                under[buffer.name, is_constant].add(n)
        for buffer in (memory for memory in self._memories if memory.kind == "buffer"):
            bits = 0
            for is_constant in (False, True):
                if inside := frozenset(under[buffer.name, is_constant]):
                    # A core elsewhere that reads the tensor too could pass it on, around this buffer.
                    near = inside | self._offchip
                    own = [j for j in self._journeys if j.origins <= near and all(map(near.issuperset, j.reads))]
                    for ends in ((self._offchip, inside), (inside, self._offchip)):
                        bits += self._between(own, *ends, is_constant).bits
            cycles = (bits * (1 + (direction == "both")) / rate for direction, rate in buffer.ports)
            yield Limit("buffer", f"bandwidth of {buffer.name}", max(cycles, default=0.0))

    def _groups_by_cores(self) -> dict[tuple[int, ...], set[Memories]]:
        """The memories where some layer may keep an operand, if they are busy; and all those of the same cores."""
        groups: dict[tuple[int, ...], set[Memories]] = {}
        on_cores = frozenset(n for n in self._used if self._memories[n].kind == "core")
        loads: dict[Memories, float] = defaultdict(float)  # roughly, on each memory of a group
        for journey in self._journeys:
            for end in (journey.origins, *journey.reads):
                loads[end] += journey.tensor.size_bits / len(end)
        busiest = sorted((end for end in loads if end <= on_cores), key=lambda end: -loads[end])[:_MOST_GROUPS]
        for group in (on_cores, *busiest):
            if cores := {core for n in group for core in self._memories[n].cores}:
                whole = frozenset(n for n in on_cores if cores.issuperset(self._memories[n].cores))
                groups.setdefault(tuple(sorted(cores)), {whole}).add(group)
        return dict(sorted(groups.items()))

    def _crossings(self, group: Memories) -> list[Crossing]:
        outside = self._used - group
        crossings = (
            self._between(self._journeys, *ends, is_constant)._replace(is_outbound=is_outbound)
            for is_outbound, ends in ((False, (outside, group)), (True, (group, outside)))
            for is_constant in (False, True)
        )
        return [crossing for crossing in crossings if crossing.bits]

    def _between(self, journeys: list[Journey], sources: Memories, targets: Memories, is_constant: bool) -> Crossing:
        """With only those of the sources and targets that this traffic has."""
        fixed = preloadable = 0
        origins, goals = set[Memories](), set[Memories]()
        for journey in journeys:
            is_kind = (journey.tensor.kind == "constant") == is_constant
            if is_kind and journey.origins <= sources and (bits := journey.bits_to(targets.issuperset)):
                fixed, preloadable = (fixed, preloadable + bits) if journey.preloads else (fixed + bits, preloadable)
                origins.add(journey.origins)
                goals.update(filter(targets.issuperset, journey.reads))
        bits = fixed + max(preloadable - self._preload_bits, 0)
        return Crossing(bits, is_constant, False, frozenset[int]().union(*origins), frozenset[int]().union(*goals))
