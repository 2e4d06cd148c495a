"""The most lanes that a dataflow can keep busy, in any tile of a layer."""

import math
from collections.abc import Collection
from typing import NamedTuple

from stream_sim.model.hardware.accelerator import CoreType, Dataflow
from stream_sim.model.loops import LOOP_COUNT, Extents

ALL_LOOPS = range(LOOP_COUNT)


class Side(NamedTuple):
    """A dimension of the array, and the most lanes that each loop may have along it."""

    name: str
    size: int
    most: dict[int, int]
    is_fixed: bool  # each of its loops has these lanes to itself, whether it fills them or not


def sides_of(core: CoreType, dataflow: Dataflow | None, dims: Extents) -> list[Side]:
    if dataflow is None:
        return [Side(name, size, dict.fromkeys(ALL_LOOPS, size), False) for name, size in core.array]
    sides = []
    for unrolling in dataflow:
        size = dict(core.array)[unrolling.dimension]
        factors = dict(zip(unrolling.loops, unrolling.factors or (), strict=False))
        most = {loop: factors.get(loop, size) for loop in unrolling.loops or ALL_LOOPS if dims[loop] > 1}
        sides.append(Side(unrolling.dimension, size, most, bool(factors) or (bool(unrolling.loops) and len(most) < 2)))
    return sides


def most_lanes(sides: list[Side], dims: Extents, loops: Collection[int] = ALL_LOOPS) -> int:
    """That these loops can fill at once."""
    by_side = (
        min(side.size, math.prod(min(lanes, dims[loop]) for loop, lanes in side.most.items() if loop in loops))
        for side in sides
    )
    by_loop = (min(dims[loop], math.prod(side.most.get(loop, 1) for side in sides)) for loop in loops)
    return min(math.prod(by_side), math.prod(by_loop))


def padded(dims: Extents, choices: list[list[Side]]) -> Extents:
    """Each loop rounded up to a number that divides its lanes in all these dataflows.

    Any tile of it then occupies a whole multiple of that number, so no way of cutting it avoids the idle lanes.
    """
    grains = [math.gcd(*(_fixed_lanes(sides, loop) for sides in choices)) for loop in ALL_LOOPS]
    return tuple(-(-size // grain) * grain for size, grain in zip(dims, grains, strict=True))


def _fixed_lanes(sides: list[Side], loop: int) -> int:
    own = [side for side in sides if loop in side.most]
    return math.prod(side.most[loop] for side in own) if all(side.is_fixed for side in own) else 1
