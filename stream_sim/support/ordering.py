"""The topological order that keeps things where they are, as far as it can."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from graphlib import TopologicalSorter


def running_order(awaited: Mapping[int, Iterable[int]]) -> Iterator[int]:
    """Each after those that it awaits, and otherwise the lowest first. Raises `graphlib.CycleError`."""
    sorter, ready = TopologicalSorter(awaited), list[int]()
    sorter.prepare()
    while sorter:
        for node in sorter.get_ready():
            heapq.heappush(ready, node)
        yield (node := heapq.heappop(ready))
        sorter.done(node)
