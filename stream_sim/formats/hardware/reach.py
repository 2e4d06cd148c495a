"""Where the links of a chip lead."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from stream_sim.formats.hardware.ends import Ends
from stream_sim.model.hardware.accelerator import Link
from stream_sim.model.hardware.core_names import name_cores


class Reach:
    """A route keeps to one named network and the links of none, and never passes through off-chip memory."""

    def __init__(self, links: Sequence[Link], ends: Ends) -> None:
        self._ends = ends
        self.linked = {end for link in links for end in link.cores}
        buffers = [ends.ids[name] for name in ends.buffers if ends.ids[name] in self.linked]
        self.clients = [*range(ends.core_count), *buffers]  # of off-chip memory
        names: set[str | None] = {link.network for link in links if link.network} or {None}
        self._networks = [_Network([x for x in links if x.network in (None, name)], ends) for name in names]

    def fault(self, nodes: Iterable[int], places: Sequence[int], name: str, is_written: bool = True) -> str:
        """Says which of `places` cannot exchange data with the memory `name`, which attaches at `nodes`, if any."""
        closures = [network.closures(node) for node in nodes for network in self._networks]
        unreached, unable = set(places), set(places)
        for onward, backward in {id(pair): pair for pair in closures}.values():
            unreached, unable = unreached - onward, unable - backward
        if faulty := unable if is_written else unable & unreached:
            return f"{self._name(faulty)} cannot reach {name}"
        return f"{self._name(unreached)} cannot be reached from {name}" if unreached else ""

    def _name(self, places: set[int]) -> str:
        cores = {place for place in places if place < self._ends.core_count}
        return name_cores(cores) if cores else f'buffer "{self._ends.name(min(places))}"'


class _Network:
    def __init__(self, links: Sequence[Link], ends: Ends) -> None:
        self._ends = ends
        self._onward: dict[int, list[Link]] = defaultdict(list)
        self._backward: dict[int, list[Link]] = defaultdict(list)
        self._closures: dict[int, tuple[set[int], set[int]]] = {}
        for link in (link for link in links if link.kind != "port"):
            for end in link.cores if link.kind == "bus" else link.cores[:1]:
                self._onward[end].append(link)
            for end in link.cores if link.kind == "bus" else link.cores[1:]:
                self._backward[end].append(link)

    def closures(self, node: int) -> tuple[set[int], set[int]]:
        """The nodes that it reaches, and those that reach it."""
        if node not in self._closures:
            onward, backward = set(self.hops([node])), set(self.hops([node], is_backward=True))
            # Nodes that reach each other reach the same others, so one search serves a whole mesh.
            alike = {node} if self._ends.is_offchip(node) else onward & backward
            self._closures |= dict.fromkeys(alike, (onward, backward))
        return self._closures[node]

    def hops(self, starts: Iterable[int], is_backward: bool = False) -> dict[int, int]:
        links_at = self._backward if is_backward else self._onward
        hops = dict.fromkeys(starts, 0)
        frontier, distance = set(hops), 0
        while frontier:
            crossed = {link.name: link for end in frontier for link in links_at[end]}
            found = {end for link in crossed.values() for end in link.cores}
            frontier = {end for end in found if not (end in hops or self._ends.is_offchip(end))}
            distance += 1
            hops |= dict.fromkeys(frontier, distance)
        return hops


def hops_from(starts: Iterable[int], links: Sequence[Link], ends: Ends) -> dict[int, int]:
    """The fewest links and buses to each node that `starts` reach, if all are of one network."""
    return _Network(links, ends).hops(starts)
