"""The ways over links from one memory to another."""

import math
from collections import defaultdict
from functools import cache

from stream_sim.model.hardware.accelerator import Accelerator, Direction
from stream_sim.model.hardware.memories import Memory

Route = tuple[int, ...]
"""Indices of links, in the order crossed."""


class Router:
    """Offers the routes of fewest hops, and the widest. None passes through an off-chip memory's controller."""

    def __init__(self, accelerator: Accelerator) -> None:
        self._links = accelerator.links
        self._controllers = {accelerator.node_of(memory.name) for memory in accelerator.offchip}
        self._ports: dict[str | None, list[int]] = defaultdict(list)  # by memory
        self._hops: dict[int, list[tuple[int, int]]] = defaultdict(list)  # by node: (link, next node)
        for index, link in enumerate(self._links):
            if link.kind == "link":
                self._hops[link.cores[0]].append((index, link.cores[1]))
            elif link.kind == "bus":
                for core in link.cores:
                    self._hops[core] += [(index, other) for other in link.cores if other != core]
            else:
                self._ports[link.memory].append(index)
        self._widths = sorted({link.bits_per_cycle for link in self._links if link.kind != "port"}, reverse=True)
        self._from, self._between = cache(self._explore), cache(self._between_cores)

    def routes(self, source: Memory, target: Memory, is_constant: bool = False) -> tuple[Route, ...]:
        """The routes that a transfer may choose from, shortest first. None goes past a buffer to off-chip memory."""
        links, ways = self._links, []
        if source.kind == "offchip":
            ports = (is_constant and self._ports_for(source, "weights")) or self._ports_for(source, "both", "read")
            for port in () if target.buffers[is_constant] else ports:
                ways += [(port, *way) for way in self._join(links[port].cores, target.nodes)]
        elif target.kind == "offchip":
            for port in () if source.buffers[is_constant] else self._ports_for(target, "both", "write"):
                ways += [(*way, port) for way in self._join(source.nodes, links[port].cores)]
        elif source.kind != target.kind and not set(source.nodes).isdisjoint(target.nodes):  # a buffer and its core
            ways = [(p,) for p in self._ports_for(source, "both", "read") + self._ports_for(target, "both", "write")]
        elif source is not target:
            ways = self._between(source.nodes, target.nodes)
        return tuple(sorted(ways, key=self._rank))

    def _ports_for(self, memory: Memory, *directions: Direction) -> list[int]:
        return [port for port in self._ports[memory.name] if self._links[port].direction in directions]

    def _between_cores(self, sources: tuple[int, ...], targets: tuple[int, ...]) -> list[Route]:
        if both := [core for core in sources if core in targets]:  # two memories of one core
            return [(link,) for core in both for link, to in self._hops[core] if to == core]
        best = self._join(sources, targets)
        by_first_link: dict[int, Route] = {}
        for core in sources if best else ():
            for link, neighbour in self._hops[core]:
                for rest in self._shortest((neighbour,), targets) if neighbour not in self._controllers else ():
                    if 1 + len(rest) == len(best[0]):
                        way = (link, *rest)
                        by_first_link[link] = min(by_first_link.get(link, way), way, key=self._rank)
        return [*by_first_link.values(), *best[1:]]

    def _join(self, sources: tuple[int, ...], targets: tuple[int, ...]) -> list[Route]:
        """The shortest way from any of some cores to any of others, if there is one; and then a wider, if there is."""
        ways = self._shortest(sources, targets)
        for width in self._widths:
            if ways and width > self._width(ways[0]) and (wider := self._shortest(sources, targets, width)):
                return ways + wider
        return ways

    def _shortest(self, sources: tuple[int, ...], targets: tuple[int, ...], least_width: float = 0) -> list[Route]:
        reached = self._from(sources, least_width)
        return sorted((reached[core] for core in targets if core in reached), key=self._rank)[:1]

    def _explore(self, sources: tuple[int, ...], least_width: float) -> dict[int, Route]:
        reached: dict[int, Route] = dict.fromkeys(sources, ())
        frontier = dict(reached)
        while frontier:
            further: dict[int, Route] = {}
            for core, way in frontier.items():
                for link, neighbour in self._hops[core]:
                    if neighbour not in reached and self._links[link].bits_per_cycle >= least_width:
                        longer = (*way, link)
                        further[neighbour] = min(further.get(neighbour, longer), longer, key=self._rank)
            reached |= further
            frontier = {core: way for core, way in further.items() if core not in self._controllers}
        return reached

    def _width(self, route: Route) -> float:
        return min((self._links[link].bits_per_cycle for link in route), default=math.inf)

    def _rank(self, route: Route) -> tuple[int, float, Route]:
        return len(route), -self._width(route), route
