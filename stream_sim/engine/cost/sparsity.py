"""What a core gains from zeros: it skips an N:M pattern, skips any zeros as far as its lanes allow, or gates them."""

import math
from functools import lru_cache

import numpy as np

from stream_sim.engine.cost.operation import ArrayOperand, Operation, TileShape, flattened, flattened_extents
from stream_sim.model.hardware.accelerator import CoreType
from stream_sim.model.hardware.skipping import skipped_pattern
from stream_sim.model.hardware.widths import speed_at
from stream_sim.model.loops import REDUCTION_LOOPS, C, Extents
from stream_sim.model.patterns import Pattern
from stream_sim.support.jit import Array

_DEVIATIONS = 10  # from the mean, within which the busiest lane's work lies


def as_seen_by(core: CoreType, operation: Operation, shape: TileShape) -> tuple[Operation, TileShape]:
    """With a pattern that the core skips, the reduction is only as long as the values that are kept."""
    if not (operation.has_filters and (core.skips or core.gates)):
        return operation, shape
    if pattern := _pattern(operation, core):
        loops = REDUCTION_LOOPS if _flattens_reductions(core) else (C,)
        count = math.prod(shape.extents[loop] for loop in loops)
        kept = pattern.kept_of(count)
        extents = (kept if loop == C else 1 if loop in loops else size for loop, size in enumerate(shape.extents))
        shape = shape._replace(extents=tuple(extents))
        factors = (_condensed(operand, kept / count) for operand in operation.operands[1:3])
        operation = operation._replace(operands=(operation.operands[0], *factors, *operation.operands[3:]))
    return operation._replace(active_share=_density(operation, (*core.skips, *core.gates))), shape


def _condensed(operand: ArrayOperand, share: float) -> ArrayOperand:
    """A lane reads a weight with its index, and all the inputs that it picks from."""
    density = min(operand.density / share, 1) if operand.pattern else operand.density
    return operand._replace(packing=operand.packing / share, density=density)


def _flattens_reductions(core: CoreType) -> bool:
    """Then the groups of a pattern run on through the taps. Sums that stay in a systolic array see one stream."""
    ways = (any(set(REDUCTION_LOOPS) <= set(x.loops) and not x.factors for x in way) for way in core.dataflows)
    return core.systolic == "outputs" or (bool(core.dataflows) and all(ways))


def _pattern(operation: Operation, core: CoreType) -> Pattern | None:
    """That the core skips. Along C alone, a depthwise layer has no group."""
    grouped = (x for x in operation.operands[1:3] if x.pattern and (C in x.loops or _flattens_reductions(core)))
    return next(filter(None, (skipped_pattern(core, x.pattern) for x in grouped)), None)


def _sparse(operation: Operation, roles: tuple[str, ...]) -> list[ArrayOperand]:
    factors = operation.operands[1:3] if operation.has_filters else ()
    return [x for x in factors if x.density < 1 and ("weights" if x.role == "weights" else x.inner_role) in roles]


def _density(operation: Operation, roles: tuple[str, ...]) -> float:
    return math.prod(operand.density for operand in _sparse(operation, roles))


def step_share(
    operation: Operation, core: CoreType, extents: Extents, groups: tuple[tuple[int, ...], ...], factors: Array
) -> float:
    """Of a nest's steps, those that remain. Lanes skip on their own, and wait for each other as a sum ends."""
    skipped = _sparse(flattened(operation, groups), core.skips) if core.skips else []
    if not skipped:
        return 1
    extents, lanes = flattened_extents(extents, groups), factors.prod(axis=0).tolist()
    steps = math.prod(-(-extents[loop] // lanes[loop]) for loop in REDUCTION_LOOPS)
    unlike_lanes = math.prod(lanes[loop] for loop in frozenset().union(*(operand.loops for operand in skipped)))
    return busiest_lane_steps(steps, _density(operation, core.skips), unlike_lanes) / steps


@lru_cache(maxsize=4096)
def busiest_lane_steps(steps: int, density: float, lanes: int) -> float:
    """The mean of the largest of so many binomial counts, and of one step at the least."""
    from scipy.special import bdtr

    mean, reach = steps * density, _DEVIATIONS * (math.sqrt(steps * density * (1 - density)) + 1)
    first = max(int(mean - reach), 1)
    counts = np.arange(first, min(int(mean + reach), steps))
    return first + float((1 - bdtr(counts, steps, density) ** lanes).sum())


def least_shares(operation: Operation, core: CoreType) -> tuple[float, float]:
    """Of the time of its operations, and of their energy, in any tile."""
    if not (operation.has_filters and (core.skips or core.gates)):
        return 1, 1
    time, energy = (_density(operation, roles) for roles in (core.skips, (*core.skips, *core.gates)))
    if pattern := _pattern(operation, core):
        weights = min(operand.density for operand in operation.operands[1:3] if operand.pattern)
        share = pattern.kept / pattern.group
        time *= min(share / weights, 1) if "weights" in core.skips else share
        energy *= min(share / weights, 1) if "weights" in (*core.skips, *core.gates) else share
    return time, energy


def speed_of(operation: Operation, core: CoreType) -> float:
    """The most operations that one PE gets through in a cycle of the chip, those that it skips included."""
    return speed_at(core, operation.bits) / least_shares(operation, core)[0]
