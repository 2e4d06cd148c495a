"""The ways over links from one place to another."""

import math
from functools import cache

from stream_sim.hardware.model import Accelerator
from stream_sim.hardware.places import Place

Route = tuple[int, ...]
"""Indices of links, in the order crossed."""


class Router:
    """Offers the routes of fewest hops, and the widest. None passes through the off-chip controller."""

    def __init__(self, accelerator: Accelerator) -> None:
        self._links = accelerator.links
        self._controller = len(accelerator.cores)
        ports = [(index, link) for index, link in enumerate(self._links) if link.kind == "port"]
        self._read_ports = [(index, link.cores) for index, link in ports if link.direction != "write"]
        self._write_ports = [(index, link.cores) for index, link in ports if link.direction != "read"]
        self._hops: list[list[tuple[int, int]]] = [[] for _ in range(self._controller + 1)]  # (link, next core)
        for index, link in enumerate(self._links):
            if link.kind == "link":
                self._hops[link.cores[0]].append((index, link.cores[1]))
            elif link.kind == "bus":
                for core in link.cores:
                    self._hops[core] += [(index, other) for other in link.cores if other != core]
        self._widths = sorted({link.bits_per_cycle for link in self._links if link.kind != "port"}, reverse=True)
        self._from, self._between = cache(self._explore), cache(self._between_cores)

    def routes(self, source: Place, target: Place) -> tuple[Route, ...]:
        """The routes that a transfer may choose from, shortest first."""
        if source == target:
            return ()
        if source.capacity_bits is None:
            ways = [(port, *way) for port, cores in self._read_ports for way in self._join(cores, target.cores)]
        elif target.capacity_bits is None:
            ways = [(*way, port) for port, cores in self._write_ports for way in self._join(source.cores, cores)]
        else:
            ways = self._between(source.cores, target.cores)
        return tuple(sorted(ways, key=self._rank))

    def _between_cores(self, sources: tuple[int, ...], targets: tuple[int, ...]) -> list[Route]:
        if both := [core for core in sources if core in targets]:  # two memories of one core
            return [(link,) for core in both for link, to in self._hops[core] if to == core]
        best = self._join(sources, targets)
        by_first_link: dict[int, Route] = {}
        for core in sources if best else ():
            for link, neighbour in self._hops[core]:
                for rest in self._shortest((neighbour,), targets) if neighbour != self._controller else ():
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
            frontier = {core: way for core, way in further.items() if core != self._controller}
        return reached

    def _width(self, route: Route) -> float:
        return min((self._links[link].bits_per_cycle for link in route), default=math.inf)

    def _rank(self, route: Route) -> tuple[int, float, Route]:
        return len(route), -self._width(route), route
