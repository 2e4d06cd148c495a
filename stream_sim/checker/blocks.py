"""Finished blocks divide their tensors, and each activation is written once."""

from collections import Counter
from collections.abc import Iterator

from stream_sim.checker.geometry import find_overlap, volume
from stream_sim.checker.masks import visible_elements
from stream_sim.checker.records import OUTPUT_LOOPS, Block, Mask, Schedule, Tensor
from stream_sim.checker.violation import Violation


def check_blocks(schedule: Schedule) -> Iterator[Violation]:
    finished: dict[str, list[Block]] = {name: [] for name in schedule.tensor}
    for block in schedule.blocks:
        if not block.partial:
            finished[block.tensor].append(block)
    writes = Counter(index for run in schedule.runs for index in run.writes)
    masks = {name: x.mask for x in schedule.layers if x.mask and x.mask.keys in OUTPUT_LOOPS for name in x.outputs}
    for tensor in schedule.tensors:
        yield from _tensor(tensor, finished[tensor.name], writes, masks.get(tensor.name))


def _tensor(tensor: Tensor, blocks: list[Block], writes: Counter[int], mask: Mask | None) -> Iterator[Violation]:
    is_activation = tensor.kind == "activation"
    writes_due = 1 if is_activation else 0
    covered = 0
    for block in blocks:
        elements = volume(block.box)
        covered += visible_elements(mask, block.box)
        if block.bits != tensor.bits_of(elements):
            yield Violation(
                "block-bits", f"{block} has {block.bits} bits, not {elements} × {tensor.packed_bits or tensor.bits}"
            )
        if writes[block.index] != writes_due:
            yield Violation("block-writer", f"{block} has {writes[block.index]} writers, not {writes_due}")
    if pair := find_overlap([block.box for block in blocks]):
        yield Violation("block-overlap", f"{blocks[pair[0]]} overlaps {blocks[pair[1]]}")
    elif is_activation and covered != (size := visible_elements(mask, tensor.box)):
        yield Violation("block-cover", f"the blocks of {tensor.name} cover {covered} of its {size} elements")
