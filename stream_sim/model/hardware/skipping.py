"""The N:M pattern at which a core runs sparse weights."""

from stream_sim.model.hardware.accelerator import CoreType
from stream_sim.model.patterns import ANY_PATTERN, Pattern, pattern_of


def skipped_pattern(core: CoreType, pattern: Pattern | None) -> Pattern | None:
    """The sparsest of the core's patterns that these weights keep."""
    if pattern is None or ANY_PATTERN in core.skips:
        return pattern
    own = (each for each in filter(None, map(pattern_of, core.skips)) if pattern.implies(each))
    return min(own, key=lambda each: each.kept / each.group, default=None)
