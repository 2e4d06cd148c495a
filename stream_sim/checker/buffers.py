"""A buffer takes only what it holds, and no level is bypassed."""

from collections.abc import Iterator
from functools import cache, partial

from stream_sim.checker.records import Schedule
from stream_sim.checker.violation import Violation


def check_buffers(schedule: Schedule) -> Iterator[Violation]:
    if not schedule.buffer:
        return
    for residency in schedule.residencies:
        if buffer := schedule.buffer.get(residency.memory):
            roles = ["weights"] if schedule.is_constant(residency.block) else ["inputs", "outputs"]
            if set(roles).isdisjoint(buffer.holds):
                yield Violation("holds", f"{residency} is in a buffer that holds no {' or '.join(roles)}")
    bypassed = cache(partial(_bypassed, schedule))
    for transfer in schedule.transfers:
        constant = schedule.is_constant(transfer.block)
        for target in transfer.targets:
            for lower, upper in ((transfer.source, target), (target, transfer.source)):
                if due := bypassed(lower, upper, constant):
                    yield Violation("staging", f"{transfer} bypasses {due}, the buffer of {lower}")


def _bypassed(schedule: Schedule, lower: str, upper: str, constant: bool) -> str | None:
    """The buffer next above `lower`, if `upper` lies beyond it."""
    chain = schedule.above(lower, constant)
    return chain[0] if chain and (upper in chain[1:] or upper in schedule.offchip_memory) else None
