"""Reads a list of links as a tree that grows from a source to its goals. A path is a tree with one goal."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice, product
from math import inf

from stream_sim.checker.records import Link

ROOT = -1
# Only buses and shared memories let a list be read as several trees. This bounds the work on an absurd one.
MAX_READINGS = 4096


@dataclass
class MulticastTree:
    """`links` may begin at the nodes `root`, and must reach one node of each of `goals`."""

    root: set[int]
    links: list[Link]
    goals: dict[str, set[int]]
    dead_ends: Collection[int]  # Nodes that a link may lead to, but that hand nothing on.
    root_delivers: bool  # Whether a goal at the root needs no link.

    def __post_init__(self) -> None:
        self.exits = [set(link.cores if link.kind == "bus" else link.cores[1:]) for link in self.links]
        onward = {ROOT: self.root} | {index: nodes.difference(self.dead_ends) for index, nodes in enumerate(self.exits)}
        # What may feed each link, the latest first.
        self.feeders = [
            [earlier for earlier in reversed(range(ROOT, index)) if onward[earlier].intersection(_entries(link))]
            for index, link in enumerate(self.links)
        ]

    def gap(self) -> str | None:
        """The first link or goal that the data cannot reach."""
        for link, feeders in zip(self.links, self.feeders, strict=True):
            if not feeders:
                return f"cannot enter {link.name} from the nodes reached before it"
        reached = set().union(*self.exits, self.root if self.root_delivers else ())
        for name, nodes in self.goals.items():
            if reached.isdisjoint(nodes):
                return f"arrives at nodes {sorted(reached)}, which do not reach {name}"
        return None

    def readings(self) -> Iterator[tuple[int, ...]]:
        """What feeds each link, for each way in which every link is on the way to a goal."""
        for feeders in islice(product(*self.feeders), MAX_READINGS):
            if self._each_serves_a_goal(set(range(len(self.links))).difference(feeders)):
                yield feeders

    def latencies(self) -> Iterator[int]:
        """The latency to the farthest goal, for each reading that takes the dimensions in order."""
        for feeders in filter(self._is_in_order, self.readings()):
            cycles = {ROOT: 0}
            for index, feeder in enumerate(feeders):
                cycles[index] = cycles[feeder] + self.links[index].latency_cycles
            yield max(cycles.values())

    def _is_in_order(self, feeders: tuple[int, ...]) -> bool:
        reached = {ROOT: -inf}
        for index, (link, feeder) in enumerate(zip(self.links, feeders, strict=True)):
            reached[index] = reached[feeder] if link.dimension is None else link.dimension
            if reached[index] < reached[feeder]:
                return False
        return True

    def _each_serves_a_goal(self, leaves: set[int]) -> bool:
        """Whether each link that feeds no other can have a goal of its own: a matching, by augmenting paths."""
        server: dict[str, int] = {}

        def match(leaf: int, tried: set[str]) -> bool:
            for name, nodes in self.goals.items():
                if name not in tried and not nodes.isdisjoint(self.exits[leaf]):
                    tried.add(name)
                    if name not in server or match(server[name], tried):
                        server[name] = leaf
                        return True
            return False

        return all(match(leaf, set()) for leaf in leaves)


def _entries(link: Link) -> list[int]:
    return link.cores if link.kind == "bus" else link.cores[:1]
