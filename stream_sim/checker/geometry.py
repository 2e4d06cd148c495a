"""Boxes, and spans of time."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

from stream_sim.checker.records import Block, Box, HostCall, Range, Residency, Tensor, Tile, Transfer

Span = TypeVar("Span", bound=Tile | HostCall | Transfer | Residency)
Numbered = list[tuple[int, Box]]


def volume(box: Box) -> int:
    points = 1
    for low, high in box:
        points *= high - low
    return points


def inside(box: Box, outer: Box) -> bool:
    """Whether `box` is a part of `outer`, and not an empty one."""
    return len(box) == len(outer) and all(
        floor <= low < high <= ceiling for (low, high), (floor, ceiling) in zip(box, outer, strict=True)
    )


def meet(box: Box, other: Box) -> bool:
    return all(a[0] < b[1] and b[0] < a[1] for a, b in zip(box, other, strict=True))


def is_output(block: Block, tensor: Tensor) -> bool:
    """Whether `block` must end off-chip."""
    return not block.partial and any(meet(block.box, box) for box in tensor.output_boxes)


def clashes(spans: Iterable[Span]) -> Iterator[tuple[Span, Span]]:
    """Each span that starts before an earlier one has ended, paired with that one."""
    longest = None
    for span in sorted(spans, key=lambda span: (span.start, span.end)):
        if longest and span.start < longest.end:
            yield longest, span
        if not longest or span.end > longest.end:
            longest = span


def find_overlap(boxes: Sequence[Box]) -> tuple[int, int] | None:
    """The positions of two boxes that share a point, if there are any.

    On a grid, boxes overlap only if they are equal. Any other set is halved until its parts are grids.
    """
    pending = [list(enumerate(boxes))]
    while pending:
        part = pending.pop()
        axes = [sorted(set(ranges)) for ranges in zip(*(box for _, box in part), strict=True)]
        if any(left[1] > right[0] for ranges in axes for left, right in pairwise(ranges)):
            cuts = (_halve(part, axis, ranges) for axis, ranges in enumerate(axes) if len(ranges) > 1)
            pending += min(cuts, key=lambda halves: max(map(len, halves)))
            continue
        seen: dict[Box, int] = {}
        for position, box in part:
            if seen.setdefault(box, position) != position:
                return seen[box], position
    return None


def _halve(part: Numbered, axis: int, ranges: list[Range]) -> tuple[Numbered, Numbered]:
    """The boxes on either side of the axis's middle edge. One that crosses it is cut in two."""
    edges = sorted({edge for pair in ranges for edge in pair})
    cut = edges[len(edges) // 2]
    below: Numbered = []
    above: Numbered = []
    for position, box in part:
        low, high = box[axis]
        if low < cut < high:
            below.append((position, (*box[:axis], (low, cut), *box[axis + 1 :])))
            above.append((position, (*box[:axis], (cut, high), *box[axis + 1 :])))
        else:
            (below if high <= cut else above).append((position, box))
    return below, above
