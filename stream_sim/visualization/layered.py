"""Lays a graph out in rows, from top to bottom, after Sugiyama; with straight blocks, after Brandes and Köpf.

All the edges that leave a node share one trunk down the rows, so a dense network has a line per tensor.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from graphlib import TopologicalSorter
from itertools import pairwise
from statistics import fmean, median_low

NODE_WIDTH, NODE_HEIGHT = 264, 48
MOST_BENDS = 60_000  # the rows that all trunks together may pass; the longest edges are left out to keep to it
_TRUNK_WIDTH, _NODE_MARGIN, _LEAST_GAP, _MOST_GAP = 12, 20, 24, 90
_SWEEPS = 4
_MANY_READERS = 8  # as of a mask that every block reads


@dataclass(frozen=True)
class GraphLayout:
    """In pixels, by node."""

    x: list[int]  # of its middle
    y: list[int]  # of its top
    paths: list[str]  # all its outgoing edges, as SVG
    span: tuple[int, int]  # the left and right of all that is drawn
    hidden_edges: int


@dataclass(eq=False, slots=True)
class _Slot:
    """A node, or its trunk in a lower row."""

    node: int
    is_trunk: bool
    parents: list["_Slot"] = field(default_factory=list)
    children: list["_Slot"] = field(default_factory=list)
    position: float = 0  # in its row
    block: int = -1  # the slots of a block lie straight under each other

    @property
    def width(self) -> int:
        return _TRUNK_WIDTH if self.is_trunk else NODE_WIDTH + _NODE_MARGIN


def lay_out(readers: Sequence[Sequence[int]]) -> GraphLayout:
    """`readers` has the nodes that read each node, and they all come after it."""
    ranks = _ranks(readers)
    drawn = _affordable(readers, ranks)
    rows = _rows(drawn, ranks)
    _order(rows)
    block_x = _place(rows, _align(rows))
    x, y, paths = [0] * len(ranks), [0] * len(ranks), [list[str]() for _ in ranks]
    top = 0
    for row in rows:
        reach = max((abs(block_x[s.block] - block_x[child.block]) for s in row for child in s.children), default=0)
        bottom, gap = top + NODE_HEIGHT, min(_MOST_GAP, _LEAST_GAP + reach // 12)
        for slot in row:
            if not slot.is_trunk:
                x[slot.node], y[slot.node] = block_x[slot.block], top
            for child in slot.children:
                paths[slot.node].append(_step(block_x[slot.block], bottom, block_x[child.block], gap, child.is_trunk))
        top = bottom + gap
    span = min(min(x) - NODE_WIDTH // 2, *block_x), max(max(x) + NODE_WIDTH // 2, *block_x)
    return GraphLayout(x, y, ["".join(path) for path in paths], span, sum(map(len, readers)) - sum(map(len, drawn)))


def _step(x: int, y: int, to_x: int, gap: int, goes_on: bool) -> str:
    across, half = to_x - x, gap // 2
    curve = f"c0 {half} {across} {half} {across} {gap}" if across else f"v{gap}"
    return f"M{x} {y}{curve}" + (f"v{NODE_HEIGHT}" if goes_on else "m-3.5-6 3.5 6 3.5-6")


def _ranks(readers: Sequence[Sequence[int]]) -> list[int]:
    """As early as possible; but a side branch with inputs of its own lies just above its first reader."""
    ranks, feeders = [0] * len(readers), [list[int]() for _ in readers]
    for node, own in enumerate(readers):
        for reader in own:
            ranks[reader] = max(ranks[reader], ranks[node] + 1)
            feeders[reader].append(node)
    is_private: list[bool] = []  # moving it down stretches no edge, or only one that has a long trunk anyway
    for own in feeders:
        is_private.append(
            all((is_private[f] and len(readers[f]) == 1) or len(readers[f]) >= _MANY_READERS for f in own)
        )
    for node in reversed(range(len(readers))):
        if is_private[node] and readers[node]:
            ranks[node] = min(ranks[reader] for reader in readers[node]) - 1
    return ranks


def _affordable(readers: Sequence[Sequence[int]], ranks: list[int]) -> Sequence[Sequence[int]]:
    drawn, longest = readers, max(ranks)
    while sum(max(ranks[r] for r in own) - ranks[node] - 1 for node, own in enumerate(drawn) if own) > MOST_BENDS:
        longest = max(1, longest // 2)
        drawn = [[r for r in own if ranks[r] - ranks[node] <= longest] for node, own in enumerate(drawn)]
    return drawn


def _rows(readers: Sequence[Sequence[int]], ranks: list[int]) -> list[list[_Slot]]:
    rows: list[list[_Slot]] = [[] for _ in range(max(ranks) + 1)]
    slots = [_Slot(node, False) for node in range(len(ranks))]

    def join(parent: _Slot, child: _Slot) -> None:
        parent.children.append(child)
        child.parents.append(parent)

    for slot, rank, own in zip(slots, ranks, readers, strict=True):
        rows[rank].append(slot)
        trunk = [slot]
        for row in rows[rank + 1 : max((ranks[reader] for reader in own), default=0)]:
            row.append(_Slot(slot.node, True))
            join(trunk[-1], row[-1])
            trunk.append(row[-1])
        for reader in own:
            join(trunk[ranks[reader] - rank - 1], slots[reader])
    return rows


def _order(rows: list[list[_Slot]]) -> None:
    """Each slot goes under its parents. A trunk has one, so trunks never cross."""
    for row in rows:
        keys = {slot: fmean(parent.position for parent in _nearest(slot)) for slot in row if slot.parents}
        for slot in row:
            if not slot.parents:  # an input goes beside what it will meet
                met = [keys[other] for child in slot.children for other in child.parents if other.parents]
                keys[slot] = max(met, default=len(rows) + len(row))
        row.sort(key=lambda slot: (keys[slot], not slot.parents, slot.is_trunk))
        for position, slot in enumerate(row):
            slot.position = position


def _nearest(slot: _Slot) -> list[_Slot]:
    """Its parents; but a node follows the nodes that feed it rather than the trunks."""
    return [parent for parent in slot.parents if not parent.is_trunk] or slot.parents


def _spine(rows: list[list[_Slot]]) -> dict[_Slot, _Slot]:
    """A longest path of nodes, as the parent of each."""
    length: dict[_Slot, int] = {}
    for slot in (slot for row in rows for slot in row):
        length[slot] = 0 if slot.is_trunk else 1 + max((length[parent] for parent in slot.parents), default=0)

    def longest(slots: list[_Slot]) -> _Slot:
        return max(slots, key=lambda slot: (length[slot], -slot.position))

    path = [longest(rows[-1])]
    while length[path[-1]] > 1:
        path.append(longest(path[-1].parents))
    return dict(pairwise(path))


def _align(rows: list[list[_Slot]]) -> int:
    """Lets each slot join a parent's block, if that crosses no other. Returns how many blocks there are.

    The spine goes first, or a network of many like stages would drift sideways; and then the trunks.
    """
    count, spine = 0, _spine(rows)
    for row in rows:
        joins: list[tuple[float, float]] = []  # the positions above and below, in order
        for slot in sorted(row, key=lambda s: (s not in spine, not (s.is_trunk and s.parents[0].is_trunk))):
            for parent in [spine[slot]] if slot in spine else sorted(slot.parents, key=lambda parent: parent.position):
                at = bisect_left(joins, join := (parent.position, slot.position))
                around = [*joins[max(at - 1, 0) : at], join, *joins[at : at + 1]]
                if all(a[0] < b[0] and a[1] < b[1] for a, b in pairwise(around)):
                    joins.insert(at, join)
                    slot.block = parent.block
                    break
            else:
                slot.block, count = count, count + 1
    return count


def _place(rows: list[list[_Slot]], count: int) -> list[int]:
    """The middle of each block: packed to the left, and then drawn towards the blocks that it is joined to."""
    lefts, rights = ([dict[int, int]() for _ in range(count)] for _ in range(2))  # the least distance to each
    joined = [list[int]() for _ in range(count)]
    for row in rows:
        for left, right in pairwise(row):
            distance = max((left.width + right.width) // 2, lefts[right.block].get(left.block, 0))
            lefts[right.block][left.block] = rights[left.block][right.block] = distance
        for slot in row:
            joined[slot.block] += [other.block for other in slot.parents + slot.children if other.block != slot.block]
    order, x = list(TopologicalSorter(dict(enumerate(lefts))).static_order()), [0] * count
    for block in order:
        x[block] = max((x[left] + distance for left, distance in lefts[block].items()), default=0)
    for block in (order[::-1] + order) * _SWEEPS:
        wish = median_low([x[other] for other in joined[block]] or [x[block]])
        wish = min([wish, *(x[right] - distance for right, distance in rights[block].items())])
        x[block] = max([wish, *(x[left] + distance for left, distance in lefts[block].items())])
    return x
