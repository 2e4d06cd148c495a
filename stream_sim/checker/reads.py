"""Whoever reads a block finds it whole and current."""

from collections import Counter
from collections.abc import Iterator
from math import prod

from stream_sim.checker.geometry import is_output, volume
from stream_sim.checker.records import Schedule, Tile, Transfer
from stream_sim.checker.residencies import CheckedResidencies, CheckedResidency
from stream_sim.checker.violation import Violation


def check_reads(schedule: Schedule, residencies: CheckedResidencies) -> Iterator[Violation]:
    for tile, stays in zip(schedule.tiles, residencies.read_from, strict=True):
        for index, stay in zip(tile.reads, stays, strict=True):
            if fault := _on_chip_fault(residencies, stay, tile):
                block, memory = schedule.blocks[index], residencies.home(index, tile)
                yield Violation("tile-read", f"{tile} reads {block} from {memory}, but {fault}")
    for transfer, stay in zip(schedule.transfers, residencies.sent_from, strict=True):
        on_chip = transfer.source in schedule.memory
        if fault := _on_chip_fault(residencies, stay, transfer) if on_chip else _offchip_fault(residencies, transfer):
            yield Violation("transfer-source", f"{transfer} reads its source, but {fault}")
    yield from _host_reads(schedule, residencies)
    yield from _outputs(schedule, residencies)


def _on_chip_fault(
    residencies: CheckedResidencies, stay: CheckedResidency | None, reader: Tile | Transfer
) -> str | None:
    if stay is None:
        return "the block is not there"
    if stay.end < reader.end:
        return f"the block leaves at cycle {stay.end}"
    if reader.start < stay.ready:
        return f"the block is not whole until cycle {stay.ready}"
    if stay.residency.block not in residencies.writers:
        return None  # Only partial sums change.
    # A tile's own rewrite does not count against it.
    writer = residencies.last_writer(stay.residency.block, reader.start if isinstance(reader, Tile) else reader.end)
    if writer is None:
        return None
    if reader.start < writer.end:
        return f"{writer} is rewriting the block"
    written = residencies.find(stay.residency.block, residencies.home(stay.residency.block, writer), writer.start)
    if stay is not written and stay.start < writer.end:
        return f"{writer} has made that copy stale"
    return None


def _offchip_fault(residencies: CheckedResidencies, transfer: Transfer) -> str | None:
    if not residencies.is_offchip(transfer.block, transfer.start, transfer.source):
        return "no current copy has been written there"
    writer = residencies.last_writer(transfer.block, transfer.end)
    return f"{writer} is rewriting the block" if writer and transfer.start < writer.end else None


def _host_reads(schedule: Schedule, residencies: CheckedResidencies) -> Iterator[Violation]:
    for call in schedule.host_calls:
        for index in call.reads:
            # Calls may take no time, and within one cycle only their order tells which came first.
            writer = residencies.host_writer.get(index)
            if not residencies.is_offchip(index, call.start) or (writer and writer.index >= call.index):
                yield Violation("host-read", f"{call} reads {schedule.blocks[index]}, not off-chip by then")


def _outputs(schedule: Schedule, residencies: CheckedResidencies) -> Iterator[Violation]:
    end = max((event.end for event in schedule.events), default=0)
    stored: Counter[str] = Counter()
    for block in schedule.blocks:
        if is_output(block, tensor := schedule.tensor[block.tensor]):
            stored[block.tensor] += volume(block.box) * (tensor.kind != "constant")
            if not residencies.is_offchip(block.index, end):
                yield Violation("output", f"{block} holds an output, but is never written off-chip")
    for outputs in [[output] for output in schedule.outputs] + [schedule.outputs] * (len(schedule.outputs) > 1):
        names = dict.fromkeys(name for output in outputs for name in output.tensors)
        due, found = sum(prod(output.shape) for output in outputs), sum(stored[name] for name in names)
        if found < due:
            what = f"the output of shape {outputs[0].shape} has" if len(outputs) == 1 else "the outputs have"
            yield Violation("output-size", f"{what} {due} elements, but only {found} end off-chip")
