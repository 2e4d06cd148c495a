"""Names and indices lead somewhere, and ranges make sense."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator

from stream_sim.schedule.checker.geometry import inside
from stream_sim.schedule.checker.records import LOOPS, Schedule, show
from stream_sim.schedule.checker.violation import Violation


def check_references(schedule: Schedule) -> Iterator[Violation]:
    yield from _unique_names(schedule)
    yield from _hardware(schedule)
    yield from _workload(schedule)
    yield from _events(schedule)


def check_ranges(schedule: Schedule) -> Iterator[Violation]:
    for spans in (schedule.events, schedule.residencies):
        for span in spans:
            if not 0 <= span.start <= span.end:
                yield Violation("range", f"{span} starts before cycle 0, or ends before it starts")
    for tile in schedule.tiles:
        dims = schedule.layer[tile.layer].dims
        for loop, (low, high) in tile.ranges.items():
            if not 0 <= low < high <= dims[loop]:
                yield Violation("range", f"{tile} has {loop} {low}:{high}, empty or outside 0:{dims[loop]}")
    for block in schedule.blocks:
        tensor = schedule.tensor[block.tensor]
        if not inside(block.box, tensor.box):
            yield Violation("range", f"{block} is empty or outside the shape {tensor.shape}")
    for tensor in schedule.tensors:
        for box in tensor.output_boxes:
            if not inside(box, tensor.box):
                output = f"output {tensor.name}{show(box)}"
                yield Violation("range", f"{output} is empty or outside the shape {tensor.shape}")


def _dangling(owner: object, kind: str, names: Iterable[object], known: Container[object]) -> list[Violation]:
    return [
        Violation("reference", f"{owner} names {kind} {name!r}, which does not exist")
        for name in names
        if name not in known
    ]


def _unique_names(schedule: Schedule) -> Iterator[Violation]:
    for kind, names in (
        ("memories", [place.name for place in (*schedule.memories, *schedule.offchip)]),
        ("links", [link.name for link in schedule.links]),
        ("tensors", [tensor.name for tensor in schedule.tensors]),
        ("layers", [layer.name for layer in schedule.layers]),
    ):
        for name, count in Counter(names).items():
            if count > 1:
                yield Violation("reference", f"{count} {kind} are named {name!r}")


def _hardware(schedule: Schedule) -> Iterator[Violation]:
    cores = range(len(schedule.cores))
    for index, core in enumerate(schedule.cores):
        names = sorted({core.inputs, core.weights, core.outputs})
        yield from _dangling(f"core {index}", "on-chip memory", names, schedule.memory)
        for name in names:
            if name in schedule.memory and index not in schedule.memory[name].cores:
                yield Violation("reference", f"core {index} uses {name}, but is not among its cores")
    for memory in schedule.memories:
        yield from _dangling(f"memory {memory.name}", "core", memory.cores, cores)
    for link in schedule.links:
        yield from _dangling(f"link {link.name}", "core", link.cores, cores)
        if link.kind == "link" and len(link.cores) != 2:
            yield Violation("reference", f"link {link.name} names cores {link.cores}, not [from, to]")


def _workload(schedule: Schedule) -> Iterator[Violation]:
    for layer in schedule.layers:
        owner = f"layer {layer.name}"
        yield from _dangling(owner, "tensor", layer.inputs + layer.outputs, schedule.tensor)
        yield from _dangling(owner, "core", layer.cores, range(len(schedule.cores)))
        if set(layer.dims) != set(LOOPS):
            yield Violation("reference", f"{owner} has loops {' '.join(layer.dims)}, not {' '.join(LOOPS)}")
    for block in schedule.blocks:
        yield from _dangling(block, "tensor", [block.tensor], schedule.tensor)


def _events(schedule: Schedule) -> Iterator[Violation]:
    cores, blocks = range(len(schedule.cores)), range(len(schedule.blocks))
    for run in schedule.runs:
        yield from _dangling(run, "layer", [run.layer], schedule.layer)
        yield from _dangling(run, "block", run.reads + run.writes, blocks)
    for tile in schedule.tiles:
        yield from _dangling(tile, "core", [tile.core], cores)
        yield from _dangling(tile, "loop", tile.ranges, LOOPS)
    for transfer in schedule.transfers:
        yield from _dangling(transfer, "block", [transfer.block], blocks)
        yield from _dangling(transfer, "memory", [transfer.source, *transfer.targets], schedule.place)
        yield from _dangling(transfer, "link", transfer.links, schedule.link)
    for residency in schedule.residencies:
        yield from _dangling(residency, "block", [residency.block], blocks)
        yield from _dangling(residency, "on-chip memory", [residency.memory], schedule.memory)
    for event in schedule.events:
        if event.cause:
            kind, index = event.cause
            yield from _dangling(event, kind, [index], range(len(schedule.events_of(kind))))
