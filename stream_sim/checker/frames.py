"""A stream of frames. Each has layers and tensors of its own, so every other rule holds for it as for one."""

from collections.abc import Iterator
from dataclasses import replace

from stream_sim.checker.records import Event, Output, Schedule, Transfer
from stream_sim.checker.violation import Violation


def check_frame_numbers(schedule: Schedule) -> Iterator[Violation]:
    for record in (*schedule.runs, *schedule.blocks):
        if record.frame is not None and not 0 <= record.frame < len(schedule.frames):
            yield Violation("reference", f"{record} names frame {record.frame}, which does not exist")


def written_out(schedule: Schedule) -> Schedule:
    """With a copy of the layers and tensors for each frame. Its name ends in "#" and the frame's number."""
    shared = set(schedule.shared)

    def own(names: list[str], frame: int | None) -> list[str]:
        return [name if name in shared or frame is None else f"{name}#{frame}" for name in names]

    tensors, layers, outputs = [tensor for tensor in schedule.tensors if tensor.name in shared], [], []
    for number, frame in enumerate(schedule.frames):
        prefix = f"{frame.network}/" if frame.network else ""
        tensors += [
            replace(tensor, name=f"{tensor.name}#{number}", frame=number, origin=tensor.name)
            for tensor in schedule.tensors
            if tensor.name.startswith(prefix) and tensor.name not in shared
        ]
        layers += [
            replace(x, name=f"{x.name}#{number}", inputs=own(x.inputs, number), outputs=own(x.outputs, number))
            for x in schedule.layers
            if x.name.startswith(prefix)
        ]
        outputs += [
            Output(x.shape, own(x.tensors, number)) for x in schedule.outputs if x.tensors[0].startswith(prefix)
        ]
    for block in schedule.blocks:
        [block.tensor] = own([block.tensor], block.frame)
    for run in schedule.runs:
        run.layer = f"{run.layer}#{run.frame}"
    return replace(schedule, tensors=tensors, layers=layers, outputs=outputs)


def check_frames(schedule: Schedule) -> Iterator[Violation]:
    ends = [0] * len(schedule.frames)
    for event in schedule.events:
        if (number := _frame_of(schedule, event)) is not None:
            ends[number] = max(ends[number], event.end)
            if event.start < (release := schedule.frames[number].release):
                yield Violation("release", f"{event} starts before its frame {number} is released, at cycle {release}")
    for number, (frame, end) in enumerate(zip(schedule.frames, ends, strict=True)):
        if frame.end != end:
            yield Violation("latency", f"frame {number} claims to end at cycle {frame.end}, but does at {end}")
    if steady := schedule.steady:
        first, stop = steady.frames
        if not 0 < first < stop <= len(ends):
            yield Violation("range", f"the steady state has frames {first}:{stop}, empty or outside 1:{len(ends)}")
            return
        spacing = (max(ends[:stop]) - max(ends[:first])) / (stop - first)
        if steady.interval_cycles < spacing:
            yield Violation(
                "interval", f"it claims an interval of {steady.interval_cycles}, but results are {spacing} apart"
            )


def _frame_of(schedule: Schedule, event: Event) -> int | None:
    return schedule.blocks[event.block].frame if isinstance(event, Transfer) else event.frame
