"""Views of tensors, and the algebra that keeps their index maps short and tight."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from stream_sim.model.loops import OX, OY, OZ, B, G, K
from stream_sim.model.workload.network import Axis, Box, IndexMap, Source, Tensor

Shape = tuple[int, ...]
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class View:
    """An array of some shape, and the tensors in which its elements lie."""

    shape: Shape
    sources: tuple[Source, ...]
    loops: tuple[int | None, ...]  # the loop that named each axis in the producer, where known
    before_reshape: "View | None" = None

    @classmethod
    def of(cls, tensor: Tensor, loops: tuple[int | None, ...] | None = None) -> "View":
        return cls(tensor.shape, (Source(tensor),), loops or (None,) * len(tensor.shape))

    @classmethod
    def joined(cls, parts: Sequence["View"]) -> "View":
        """The union of views of one shape, each of which is padding where another has elements."""
        loops = max((part.loops for part in parts), key=lambda loops: sum(loop is not None for loop in loops))
        return cls(parts[0].shape, tuple(source for part in parts for source in part.sources), loops)

    @classmethod
    def concatenated(cls, parts: Sequence["View"], axis: int) -> "View":
        parts = [part for part in parts if 0 not in part.shape]
        shape = with_item(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
        offsets, placed = [0] * len(shape), []
        for part in parts:
            placed.append(part.shifted(shape, offsets))
            offsets[axis] -= part.shape[axis]
        return cls.joined(placed)

    def through(self, shape: Shape, index_map: IndexMap) -> "View":
        """The view of `shape` whose indices `index_map` turns into ours."""
        index_map = tuple(_without_unit_terms(axis, shape) for axis in index_map)
        sources = [Source(s.tensor, _prepend(index_map, s.view, shape)) for s in self.sources]
        everything = tuple((0, size) for size in shape)
        # A slice may miss parts of a concat. One that sees only padding still needs a source.
        reached = [source for source in sources if box_behind(source, everything) is not None] or sources[:1]
        return View(shape, tuple(reached), _loops_through(index_map, self.loops, len(shape)))

    def shifted(self, shape: Shape, offsets: Sequence[int]) -> "View":
        """The view whose index `i` is our `i + offset`, as in a split, a pad or a concat."""
        return self.through(shape, tuple(Axis(n, ((i, 1),), offsets[i]) for i, n in enumerate(self.shape)))

    def sliced(self, axis: int, indices: Sequence[int]) -> "View":
        """The view of some evenly spaced indices along one axis."""
        step = indices[1] - indices[0] if len(indices) > 1 else 0
        return self.stepped(axis, indices[0] if indices else 0, step, len(indices))

    def stepped(self, axis: int, first: int, step: int, count: int) -> "View":
        """The same for `count` indices from `first`. With no step, they repeat one element."""
        steps = Axis(self.shape[axis], ((axis, step),) if step else (), first)
        return self.through(with_item(self.shape, axis, count), with_item(identity(self.shape), axis, steps))

    def transposed(self, order: Sequence[int]) -> "View":
        axes = tuple(Axis(size, ((order.index(axis), 1),)) for axis, size in enumerate(self.shape))
        return self.through(tuple(self.shape[axis] for axis in order), axes)

    def spread(self, shape: Shape, starts: Shape, strides: Shape) -> "View":
        """The view whose index `start + i * stride` is our `i`, with padding in between."""
        gapped = [axis for axis, stride in enumerate(strides) if stride > 1]
        # Each stride gets an axis for the remainder, along which only index 0 is not padding.
        thin = self.through((*self.shape, *[1] * len(gapped)), identity(self.shape))
        padded = thin.shifted((*self.shape, *(strides[axis] for axis in gapped)), [0] * len(thin.shape))
        quotients = (Axis(size, ((i, 1),), -starts[i], strides[i]) for i, size in enumerate(self.shape))
        remainders = (Axis(strides[i], ((i, 1),), -starts[i], wraps=True) for i in gapped)
        return padded.through(shape, (*quotients, *remainders))

    def reshaped(self, shape: Shape) -> "View":
        base = self.before_reshape or self
        return replace(base.through(shape, reshape_map(shape, base.shape)), before_reshape=base)


def identity(shape: Shape) -> IndexMap:
    return tuple(Axis(size, ((axis, 1),)) for axis, size in enumerate(shape))


def shape_of(axes: IndexMap) -> Shape:
    return tuple(axis.size for axis in axes)


def with_item(items: tuple[T, ...], position: int, item: T) -> tuple[T, ...]:
    return (*items[:position], item, *items[position + 1 :])


def _loops_through(index_map: IndexMap, old: Sequence[int | None], rank: int) -> tuple[int | None, ...]:
    """The loops that name the axes of a view, given those that name the axes behind it."""
    loops: list[int | None] = [None] * rank
    for axis, loop in zip(index_map, old, strict=True):
        sources = [source for source, _ in sorted(axis.terms, key=lambda term: -term[1])]
        if len(sources) == 1:
            are_rows = loop == OX and loops[sources[0]] in (B, OZ, OY)  # as the pixels of a flattened image
            if loops[sources[0]] is None or are_rows:
                loops[sources[0]] = loop
        elif len(sources) == 2 and loop in (G, K):  # channels split into heads
            loops[sources[0]], loops[sources[1]] = G, K
    return tuple(loops)


def whole(shape: Shape) -> IndexMap:
    """Axes that touch every element, whatever the tile."""
    return tuple(Axis(size, span=size) for size in shape)


def blocked(shape: Shape, counts: Sequence[int], block: int = 0) -> IndexMap:
    """From each element to its block, with so many blocks along each axis. They are even, or `block` long."""
    return tuple(
        Axis(count, ((axis, 1),), divisor=block if block and count == -(-size // block) else -(-size // count))
        for axis, (size, count) in enumerate(zip(shape, counts, strict=True))
    )


def reshape_map(new: Shape, old: Shape) -> IndexMap:
    """From the indices of a reshaped array to those of the original."""
    axes = [Axis(size) for size in old]
    for new_group, old_group in _groups(new, old):
        strides = {i: math.prod(new[j] for j in new_group if j > i) for i in new_group}
        for i in old_group:
            divisor = math.prod(old[j] for j in old_group if j > i)
            axes[i] = _digit(old[i], divisor, strides, new)
    return tuple(axes)


def _groups(new: Shape, old: Shape) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of axes that hold equally many elements on both sides."""
    new_left, old_left = ([i for i, size in enumerate(shape) if size > 1] for shape in (new, old))
    while new_left:
        new_group, old_group = [new_left.pop(0)], [old_left.pop(0)]
        while excess := math.prod(new[i] for i in new_group) - math.prod(old[i] for i in old_group):
            if excess < 0:
                new_group.append(new_left.pop(0))
            else:
                old_group.append(old_left.pop(0))
        yield new_group, old_group


def _digit(size: int, divisor: int, strides: dict[int, int], shape: Shape) -> Axis:
    """`flat index // divisor % size`, without the terms too coarse or too fine to change it."""
    terms = {i: s for i, s in strides.items() if s % (divisor * size) and divisor % (s * shape[i])}
    common = math.gcd(divisor, *terms.values())
    axis = Axis(size, tuple((i, s // common) for i, s in terms.items()), divisor=divisor // common)
    return replace(axis, wraps=clips(axis, shape))


def _without_unit_terms(axis: Axis, shape: Shape) -> Axis:
    return replace(axis, terms=tuple((i, c) for i, c in axis.terms if shape[i] > 1))


def _reach(axis: Axis, box: Sequence[tuple[int, int]]) -> tuple[int, int]:
    """The half-open range that a box touches along an axis, before clipping."""
    ends = [(c * box[i][0], c * (box[i][1] - 1)) for i, c in axis.terms]
    first, last = (axis.offset + sum(map(pick, ends)) for pick in (min, max))
    start, stop = first // axis.divisor, last // axis.divisor + axis.span
    if not axis.wraps:
        return start, stop
    is_one_turn = axis.size and start // axis.size == (stop - 1) // axis.size
    return (start % axis.size, (stop - 1) % axis.size + 1) if is_one_turn else (0, axis.size)


def clips(axis: Axis, shape: Shape) -> bool:
    start, stop = _reach(axis, [(0, size) for size in shape])
    return start < 0 or stop > axis.size


def box_behind(source: Source, box: Box) -> Box | None:
    """The box of a tensor that encloses what a box of its view touches. None, if that is only padding."""
    for index_map in source.view:
        ranges = [_reach(axis, box) for axis in index_map]
        box = tuple((max(a, 0), min(b, axis.size)) for (a, b), axis in zip(ranges, index_map, strict=True))
        if any(start >= stop for start, stop in box):
            return None
    return box


def _prepend(index_map: IndexMap, view: tuple[IndexMap, ...], shape: Shape) -> tuple[IndexMap, ...]:
    while view and (merged := _merge(index_map, view[0], shape)) is not None:
        index_map, view = merged, view[1:]
    is_identity = index_map == tuple(_without_unit_terms(axis, shape) for axis in identity(shape))
    return view if is_identity else (index_map, *view)


def _merge(outer: IndexMap, inner: IndexMap, shape: Shape) -> IndexMap | None:
    """One map that does what `outer` and then `inner` do, if there is one."""
    for i, axis in enumerate(outer):
        if clips(axis, shape) and not any(_clips_too(later, i, axis.size) for later in inner):
            return None
    merged = []
    for axis in inner:
        sources = [outer[i] for i, _ in axis.terms]
        if len(sources) == 1 and axis == Axis(sources[0].size, ((axis.terms[0][0], 1),)):
            merged.append(sources[0])
        elif all(map(_is_affine, sources)):
            merged.append(_simplified(_substitute(axis, outer), shape))
        else:
            return None
    return tuple(merged)


def _simplified(axis: Axis, shape: Shape) -> Axis:
    """An axis without the division or remainder that only undoes an earlier merging of axes."""
    if axis.span > 1:
        return axis
    box = [(0, size) for size in shape]
    if axis.wraps:
        terms = tuple((i, c) for i, c in axis.terms if c % (axis.divisor * axis.size))
        axis = replace(axis, terms=terms, wraps=clips(replace(axis, terms=terms, wraps=False), shape))
    fine = tuple((i, c) for i, c in axis.terms if c % axis.divisor)
    start, stop = _reach(replace(axis, terms=fine, wraps=False), box)
    if stop - start > 1:
        return axis
    coarse = tuple((i, c // axis.divisor) for i, c in axis.terms if not c % axis.divisor)
    return replace(axis, terms=coarse, offset=start, divisor=1)


def _is_affine(axis: Axis) -> bool:
    return axis.divisor == 1 and axis.span == 1 and not axis.wraps


def _clips_too(axis: Axis, source: int, size: int) -> bool:
    """Whether every index outside `range(size)` of the source axis falls outside this axis too."""
    is_shift = _is_affine(axis) and axis.terms == ((source, 1),)
    return is_shift and axis.offset <= 0 and size + axis.offset >= axis.size


def _substitute(axis: Axis, outer: IndexMap) -> Axis:
    terms: Counter[int] = Counter()
    for middle, factor in axis.terms:
        for source, coefficient in outer[middle].terms:
            terms[source] += factor * coefficient
    offset = axis.offset + sum(factor * outer[middle].offset for middle, factor in axis.terms)
    return replace(axis, terms=tuple(sorted(term for term in terms.items() if term[1])), offset=offset)
