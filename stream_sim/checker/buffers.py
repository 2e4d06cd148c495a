"""A buffer takes only what it holds, and nothing bypasses it."""

from collections.abc import Iterator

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
    for transfer in schedule.transfers:
        if schedule.offchip_end(transfer) is None:
            continue
        for name in (transfer.source, *transfer.targets):
            if (memory := schedule.memory.get(name)) and not memory.buffer:
                due = memory.buffers.weights if schedule.is_constant(transfer.block) else memory.buffers.activations
                if due is not None:
                    yield Violation("staging", f"{transfer} bypasses {due}, the buffer of {name}")
