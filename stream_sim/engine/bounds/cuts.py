"""Minimum cuts of the graph of links. They hold under any routing, and for multicast trees.

A solver picks the cut, by rounded rates. Any cut gives a bound from its true rates, so rounding can only weaken that.
"""

from collections.abc import Collection
from functools import cache
from itertools import accumulate, pairwise, starmap

import numpy as np

from stream_sim.engine.bounds.journeys import Crossing
from stream_sim.model.hardware.accelerator import Accelerator, Direction
from stream_sim.model.hardware.memories import Memory
from stream_sim.support.jit import Array

_UNLIMITED = 2**30 - 1  # the solver counts in 32 bits


class _Vertices:
    def __init__(self, links: int, nodes: int, memories: int) -> None:
        spans = starmap(range, pairwise(accumulate([0, links, links, nodes, nodes, memories, 3])))
        # A link is an edge between two vertices, so that all who use it share its rate.
        self.entries, self.exits = next(spans), next(spans)
        # A node has two as well, so that nothing passes between a core's own memories without a link.
        self.arrivals, self.departures = next(spans), next(spans)
        self.memories = next(spans)
        self.root, self.source, self.sink = next(spans)  # the root's one edge keeps the flow within 32 bits


class LinkGraph:
    def __init__(self, accelerator: Accelerator, memories: tuple[Memory, ...]) -> None:
        self._accelerator, self._memories = accelerator, memories
        self.rates = np.array([link.bits_per_cycle for link in accelerator.links])
        self._at = _Vertices(len(self.rates), accelerator.node_count, len(memories))
        self._joints = cache(self._joints_of)

    def narrowest(self, crossings: Collection[Crossing], counted: Array) -> Array:
        """Those of the `counted` links, of the least rate, one of which all this traffic takes. Or none."""
        from scipy.sparse import csgraph, csr_array  # slow to import

        at = self._at
        # Outbound traffic is followed backwards, so that one flow finds the links that both directions share.
        outer = {n for each in crossings for n in (each.targets if each.is_outbound else each.sources)}
        inner = {n for each in crossings for n in (each.sources if each.is_outbound else each.targets)}
        ends = [(at.source, at.memories[n]) for n in outer] + [(at.memories[n], at.sink) for n in inner]
        links = np.add.outer(np.arange(len(self.rates)), [at.entries.start, at.exits.start])
        joints = [self._joints(each.is_constant, each.is_outbound) for each in crossings]
        size = at.sink + 1
        keys = np.sort(np.concatenate([[(at.root, at.source), *ends], *joints]) @ [size, 1])
        tails, heads = np.concatenate([links.T, np.divmod(keys[np.diff(keys, prepend=-1) > 0], size)], axis=1)
        capacities = np.full(len(tails), _UNLIMITED, np.int32)
        capacities[np.flatnonzero(counted)] = np.ceil(self.rates[counted] / self.rates[counted].sum() * 2**29)
        graph = csr_array((capacities, (tails.astype(np.int32), heads.astype(np.int32))), (size, size))
        residual = graph - csgraph.maximum_flow(graph, at.root, at.sink).flow
        is_reached = np.zeros(size, bool)
        is_reached[csgraph.breadth_first_order(residual, at.root, return_predecessors=False)] = True
        return np.flatnonzero(is_reached[links[:, 0]] & ~is_reached[links[:, 1]])

    def _joints_of(self, is_constant: bool, is_backwards: bool) -> Array:
        """The edges of unlimited rate. Any memory may pass a block on."""
        accelerator, at = self._accelerator, self._at
        memory_at = {memory.name: vertex for memory, vertex in zip(self._memories, at.memories, strict=True)}
        apart = {link.memory for link in accelerator.links if link.direction == "weights"} if is_constant else set()
        ported = {link.memory for link in accelerator.links}
        joints = list(zip(at.arrivals, at.departures, strict=True))
        for memory in self._memories:
            for node in () if memory.name in ported else memory.nodes:
                joints += [(at.arrivals[node], memory_at[memory.name]), (memory_at[memory.name], at.departures[node])]
        for link, entry, exit_ in zip(accelerator.links, at.entries, at.exits, strict=True):
            tails, heads = (link.cores[:1], link.cores[1:]) if link.kind == "link" else (link.cores, link.cores)
            tails, heads = (heads, tails) if is_backwards else (tails, heads)
            into, out_of = [(at.departures[n], entry) for n in tails], [(exit_, at.arrivals[n]) for n in heads]
            if link.memory is None:
                joints += into + out_of
                continue
            reading: tuple[Direction, ...] = ("weights",) if link.memory in apart else ("both", "read")
            is_read, is_written = link.direction in reading, link.direction in ("both", "write")
            leads_out, leads_in = (is_written, is_read) if is_backwards else (is_read, is_written)
            joints += [(memory_at[link.memory], entry), *out_of] * leads_out
            joints += [*into, (exit_, memory_at[link.memory])] * leads_in
        return np.array(joints)
