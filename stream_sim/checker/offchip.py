"""Off-chip, each tensor lies in its home alone, and there is room for it."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from stream_sim.checker.geometry import is_output, volume
from stream_sim.checker.memories import check_peak
from stream_sim.checker.records import HostCall, Schedule, Transfer
from stream_sim.checker.residencies import END, CheckedResidencies
from stream_sim.checker.violation import Violation

ROLE_OF_KIND = {"constant": "weights", "input": "inputs", "activation": "outputs"}
Access = Transfer | HostCall


def check_offchip(schedule: Schedule, residencies: CheckedResidencies) -> Iterator[Violation]:
    yield from _homes(schedule)
    change_bits = _changes(schedule, residencies)
    for memory in schedule.offchip:
        yield from check_peak(memory, change_bits[memory.name])


def _homes(schedule: Schedule) -> Iterator[Violation]:
    for memory in schedule.offchip:
        for tensor in schedule.tensors:
            if tensor.home == memory.name and (role := ROLE_OF_KIND[tensor.kind]) not in memory.holds:
                yield Violation("holds", f"the home of {tensor.name} is {memory.name}, which holds no {role}")
    for transfer in schedule.transfers:
        tensor, end = schedule.tensor_of(transfer.block), schedule.offchip_end(transfer)
        if end and end.name != tensor.home:
            yield Violation("home", f"{transfer} uses {end.name}, but the home of {tensor.name} is {tensor.home}")


def _changes(schedule: Schedule, residencies: CheckedResidencies) -> dict[str | None, dict[int, int]]:
    """For each home, the net change of its use in each cycle."""
    change_bits: dict[str | None, dict[int, int]] = defaultdict(lambda: defaultdict(int))
    for tensor in {tensor.origin or tensor.name: tensor for tensor in schedule.tensors}.values():
        if tensor.kind == "constant":
            change_bits[tensor.home][0] += tensor.bits_of(volume(tensor.box))
    for tensor in (tensor for tensor in schedule.tensors if tensor.kind == "input"):
        frame = None if tensor.frame is None else schedule.frames[tensor.frame]
        change_bits[tensor.home][frame.release if frame else 0] += tensor.bits_of(volume(tensor.box))
        if frame:
            change_bits[tensor.home][frame.end] -= tensor.bits_of(volume(tensor.box))
    reads = _reads(schedule)
    for block in schedule.blocks:
        tensor = schedule.tensor[block.tensor]
        writes: list[Access] = [*residencies.write_backs.get(block.index, [])]
        if call := residencies.host_writer.get(block.index):
            writes.insert(0, call)
        if not writes or tensor.kind != "activation":
            continue
        for write, end in zip(writes, _ends(writes, reads[block.index]), strict=True):
            change_bits[tensor.home][write.start] += block.bits
            if not is_output(block, tensor):
                change_bits[tensor.home][end] -= block.bits
            elif tensor.frame is not None:
                change_bits[tensor.home][schedule.frames[tensor.frame].end] -= block.bits
    return change_bits


def _reads(schedule: Schedule) -> dict[int, list[Access]]:
    """Who reads each block off-chip."""
    reads: dict[int, list[Access]] = defaultdict(list)
    for transfer in schedule.transfers:
        if transfer.source in schedule.offchip_memory:
            reads[transfer.block].append(transfer)
    for call in schedule.host_calls:
        for index in call.reads:
            reads[index].append(call)
    return reads


def _ends(writes: list[Access], reads: list[Access]) -> list[int]:
    """When the copy of each of `writes` (sorted by end) is done with. A read uses the latest whole one."""
    ends = [write.end for write in writes]
    for read in reads:
        if whole := bisect_right(writes, read.start, key=END):
            ends[whole - 1] = max(ends[whole - 1], read.end)
    return ends
