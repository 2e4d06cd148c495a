"""A plan: one point of the search."""

from typing import NamedTuple

from stream_sim.model.loops import Extents
from stream_sim.model.rules import Goal, Rule, Scan, Sizes, Stationary


class LayerPlan(NamedTuple):
    """How one layer runs. With no cores, it runs on the host."""

    cores: tuple[int, ...]  # one for each partition
    split: Sizes  # partitions per loop, the first loop varying slowest
    tile: Extents  # the most that a tile takes of each loop
    stationary: Stationary = "weights"
    minimize: Goal = "latency"
    dataflow: int | None = None  # None leaves it to the mapper
    preload: bool = False
    shares: tuple[int, ...] = ()  # the partitions' sizes along the first split loop, if they are not even
    scan: Scan = "rows"
    first_stripe: int = 0  # the first tile's extent along OX, if it is narrower than the rest
    order: tuple[int, ...] = ()  # in place of `stationary` and `scan`: loops, outermost first, which always holds

    def partition(self, dims: Extents) -> Extents:
        """The most that a partition takes of each loop."""
        sizes = list(dims)
        for loop, partitions in self.split:
            sizes[loop] = -(-dims[loop] // partitions)
        if self.shares:
            sizes[self.split[0][0]] = max(self.shares)
        return tuple(sizes)


def pinned_plan(rule: Rule, dims: Extents) -> LayerPlan:
    """From a rule that leaves nothing open, as a result's mapping has."""
    return LayerPlan(
        cores=rule.cores or (),
        split=rule.split or (),
        tile=rule.tile_of(dims) or dims,
        stationary=rule.stationary or "weights",
        minimize=rule.minimize or "latency",
        dataflow=rule.dataflow if isinstance(rule.dataflow, int) else None,
        preload=bool(rule.preload),
        shares=rule.shares or (),
        scan=rule.scan or "rows",
        first_stripe=rule.first_stripe or 0,
        order=rule.order or (),
    )


class Plan(NamedTuple):
    layers: tuple[LayerPlan, ...]  # as the workload lists them
    stacks: tuple[tuple[int, ...], ...]  # every layer once, in running order: after the stacks that it reads
    prefetch: int | None = None  # tiles ahead; None is no limit
    priority: tuple[int, ...] = ()  # a scenario's networks, the most urgent first; () is earliest deadline first
