"""Tries a change on an excerpt of its plan: the layers that it touches, and their neighbours.

That costs what the change is large, however long the network is and however often its blocks repeat.
"""

from typing import NamedTuple

from stream_sim.engine.schedule.repeats import Extrapolation, estimate
from stream_sim.engine.tiling.plan import Plan
from stream_sim.search.course import Course
from stream_sim.search.space import Space, cuts_of

_MOST_LAYERS = 24
_FINER = 4  # times the work of the layers as they were
_MOST_NEIGHBOURS = 2  # further producers, and consumers, of one layer
_STACK_REACH = 3  # layers of a fused stack that count on either side, since they share its memories


class Worth(NamedTuple):
    """What a share of each figure is worth."""

    latency: float
    energy: float
    memory: float
    work: float


class Screened(NamedTuple):
    gain: float
    work: int  # that was simulated. The plan before is often known


def screen(space: Space, before: Plan, after: Plan, indices: list[int], course: Course, worth: Worth) -> Screened:
    """`course` is that of a plan much like `before`."""
    seams, members = course.seams(indices), set(indices)

    most_accesses = _FINER * max(int(course.work[indices].sum()), 2_000)

    def estimated(plan: Plan) -> Extrapolation:
        stacks = tuple(filter(None, (tuple(n for n in stack if n in members) for stack in plan.stacks)))
        genes = tuple(plan.layers[n] for n in indices), stacks, plan.prefetch
        key = genes, most_accesses, *(flags.tobytes() for flags in seams)
        return space.remembered(key, lambda: estimate(space.simulator, plan, indices, seams, most_accesses))

    new, old = estimated(after), estimated(before)
    wholes = (*course.figures[:3], course.work.sum())
    changes = zip(worth, old[:4], new[:4], wholes, strict=True)
    return Screened(
        sum(weight * (was - now) / whole for weight, was, now, whole in changes if whole),
        new.simulated + old.simulated // 2,
    )


def excerpt_around(space: Space, before: Plan, after: Plan) -> list[int] | None:
    """The layers that tell whether a change gains. None if it is too wide for that."""
    cuts = list(zip(cuts_of(before), cuts_of(after), strict=True))
    pairs = zip(before.layers, after.layers, cuts, strict=True)
    changed = [n for n, (old, new, (was, now)) in enumerate(pairs) if (old is not new and old != new) or was != now]
    if not changed or before.prefetch != after.prefetch:
        return None
    start, stop = changed[0], changed[-1] + 1
    for _ in range(_STACK_REACH):
        start -= start > 0 and not all(cuts[start])
        stop += stop < len(cuts) and not all(cuts[stop])
    indices = set(range(max(min(start, changed[0] - 1), 0), min(max(stop, changed[-1] + 2), len(cuts))))
    for index in changed:
        indices.update(space.producers[index][-_MOST_NEIGHBOURS:], space.consumers[index][:_MOST_NEIGHBOURS])
    return sorted(indices) if len(indices) <= _MOST_LAYERS else None
