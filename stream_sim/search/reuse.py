"""The tile of a layer that makes most of a small memory, by a closed form for its reuse. It only proposes.

Loops fall into three groups: rows, channels and the sum. An operand comes again for each tile of a group that does not
index it, unless that group is innermost, or the room beside the tile keeps it. Many sizes are rated at once.
"""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from stream_sim.engine.tiling.plan import LayerPlan
from stream_sim.model.loops import CHANNEL_LOOPS, INPUTS, OUTPUTS, OX, OY, ROLES, SPACE_LOOPS, WEIGHTS, C, Extents, G, K
from stream_sim.model.workload.network import Layer, Operand
from stream_sim.search.estimates import BackingStore
from stream_sim.search.sizes import even_sizes
from stream_sim.search.space import Space
from stream_sim.support.jit import Array

THRIFT = 0.03  # twice the tiles must gain 2%, since they take twice as long to simulate
_SUM = (C,)
_ORDERS = (  # innermost first
    (_SUM, SPACE_LOOPS, CHANNEL_LOOPS),
    (_SUM, CHANNEL_LOOPS, SPACE_LOOPS),
    (SPACE_LOOPS, _SUM, CHANNEL_LOOPS),
    (CHANNEL_LOOPS, _SUM, SPACE_LOOPS),
)
_MANY_BLOCKS = 80_000  # a layer of so many must be twice as fast to be worth simulating
_EXPOSED = 0.25  # the share of the shorter of computing and moving that double buffering fails to hide
_LOCAL_SHARE = 0.02  # of the cost of a bit that leaves the chip, for one that moves within it
Sizes = Sequence[Any]  # by loop: a number, or one for each candidate


class TileGoal(NamedTuple):
    overlaps: bool = True  # with room for the next tile, and for the least time; else for the least traffic
    share: float = 1.0  # of each memory


class Rated(NamedTuple):
    cost: float  # in cycles: of the layer, or of its off-chip traffic
    choice: LayerPlan


class _Operand(NamedTuple):
    operand: Operand
    role: int
    loops: frozenset[int]
    is_offchip: bool  # it is too large to lie on the chip between its layers
    is_buffered: bool  # what comes again comes from a buffer
    backing_store: BackingStore


def best_tile(space: Space, index: int, choice: LayerPlan, goal: TileGoal) -> Rated:
    """With its order, and no larger than the tile that `choice` has."""
    key = "tile", space.identical[index], choice.cores, choice.split, choice.shares, choice.tile, goal
    cost, tile, order = space.remembered(key, lambda: _Model(space, space.identical[index], choice, goal).best())
    loops = tuple(loop for group in order[::-1] for loop in group if tile[loop] < space.layers[index].dims[loop])
    is_plain = order[0] is _SUM or C not in loops or loops[-1] == C
    channels_first = order.index(CHANNEL_LOOPS) > order.index(SPACE_LOOPS)
    stationary: Any = "weights" if channels_first else "inputs"
    return Rated(cost, choice._replace(tile=tile, stationary=stationary, scan="rows", order=() if is_plain else loops))


def cut_like(space: Space, index: int, choice: LayerPlan, other: int, theirs: LayerPlan) -> LayerPlan:
    """A layer without filters reuses little, so it may take the tiles of a neighbour, and add no blocks."""
    layer, sizes = space.layers[index], list(map(min, theirs.tile, theirs.partition(space.layers[other].dims)))
    tile, is_consumer = list(layer.dims), other > index
    tile[G] = max(sizes[G], sizes[C if is_consumer else K])
    for loop in SPACE_LOOPS:
        tile[loop] = -(-sizes[loop] * layer.dims[loop] // space.layers[other].dims[loop])
    return choice._replace(tile=tuple(layer.dims[n] if n in layer.whole_loops else size for n, size in enumerate(tile)))


def is_roomy(space: Space, index: int, choice: LayerPlan) -> bool:
    """Whether its tile leaves so much room that its shape hardly matters."""
    estimate, (inputs, weights, outputs) = space.estimates[index], rooms_of(space, choice.cores)
    tile = tuple(map(min, choice.tile, choice.partition(estimate.dims)))
    shares = (estimate.bits(tile, role) / room for role, room in zip(ROLES, (inputs, weights, outputs), strict=True))
    return sum(shares) < 0.5


def footprint(operand: Operand, sizes: Sizes) -> Any:
    """The elements that a box of points touches."""
    elements = 1.0
    for axis in operand.axes:
        if axis.size > 1:
            reach = axis.span + sum(abs(step) * (sizes[loop] - 1) for loop, step in axis.terms) // axis.divisor
            elements = elements * (min if isinstance(reach, int) else np.minimum)(reach, axis.size)
    return elements


def rooms_of(space: Space, cores: tuple[int, ...]) -> list[float]:
    """By role: the bits of the smallest of these cores' memories, shared out among those that have it in common."""
    rooms = []
    for role in (INPUTS, WEIGHTS, OUTPUTS):
        sharers = Counter(space.memories[core][role] for core in cores)
        rooms.append(min(space.capacity_bits[core][role] / sharers[space.memories[core][role]] for core in cores))
    return rooms


class _Model:
    def __init__(self, space: Space, index: int, choice: LayerPlan, goal: TileGoal) -> None:
        self._space, self._choice, self._goal = space, choice, goal
        self._layer = layer = space.layers[index]
        self._estimate, self._whole = space.estimates[index], choice.partition(layer.dims)
        self._most = tuple(map(min, choice.tile, self._whole))
        self._core = space.constraints.accelerator.cores[choice.cores[0]]
        self._prefetches = 0 not in (space.constraints.prefetch, space.constraints.accelerator.software.prefetch)
        self._memories = space.memories[choice.cores[0]]
        self._rooms = dict(zip(self._memories, (goal.share * n for n in rooms_of(space, choice.cores)), strict=False))
        self._operands = [_described(space, layer, each) for each in (layer.outputs[0], *layer.reads)]

    def best(self) -> tuple[float, Extents, tuple[tuple[int, ...], ...]]:
        """First among sizes far apart, and then around the best of those."""
        found = self._best_of([self._sizes(loop, 1.6) for loop in range(len(self._most))])
        if found[0] < math.inf:
            near = [
                [n for n in self._sizes(loop, 1.03, found[1][loop]) if found[1][loop] / 1.7 < n < found[1][loop] * 1.7]
                for loop in range(len(self._most))
            ]
            found = min(found, self._best_of([sizes[:: -(-len(sizes) // 24)] for sizes in near]), key=lambda x: x[0])
        sizes = zip(found[1], self._whole, self._layer.dims, strict=True)
        return found[0], tuple(size if size < whole else dim for size, whole, dim in sizes), found[2]

    def _sizes(self, loop: int, ratio: float, *further: int) -> list[int]:
        whole, most = self._whole[loop], self._most[loop]
        if most == 1 or loop in self._layer.whole_loops or loop not in (*SPACE_LOOPS, *CHANNEL_LOOPS, C):
            return [most]
        step = self._estimate.lanes(self._choice.cores, loop)
        powers = (1 << n for n in range(9))  # they suit bursts, and the neighbours' cuts
        return sorted({size for size in (*even_sizes(whole, step, ratio), *powers, *further) if size < most} | {most})

    def _boxes(self, loops: tuple[int, ...], candidates: list[list[int]]) -> Array:
        """An inner loop is cut only once the outer ones are at their least. But rows and columns go together."""
        boxes, least = list[tuple[int, ...]](), [candidates[loop][0] for loop in loops]
        for at, loop in enumerate(loops):
            is_free = loop == OY and len(candidates[OX]) > 1
            inner = [candidates[n] if is_free else candidates[n][-1:] for n in loops[at + 1 :]]
            if len(candidates[loop]) > 1 or not boxes:
                boxes += itertools.product(*([size] for size in least[:at]), candidates[loop], *inner)
        if loops == CHANNEL_LOOPS and len(candidates[G]) > 1 and len(candidates[K]) > 1:
            boxes += itertools.product([max(least[0], self._estimate.lanes(self._choice.cores, G))], candidates[K])
        return np.array(
            [box for box in dict.fromkeys(boxes) if all(box[n] <= self._most[x] for n, x in enumerate(loops))]
        )

    def _best_of(self, candidates: list[list[int]]) -> tuple[float, Extents, tuple[tuple[int, ...], ...]]:
        sizes: list[Any] = list(self._most)
        for axis, loops in enumerate((SPACE_LOOPS, CHANNEL_LOOPS, _SUM)):
            for loop, column in zip(loops, self._boxes(loops, candidates).T, strict=True):
                if len(candidates[loop]) > 1:
                    sizes[loop] = column.reshape([-1 if n == axis else 1 for n in range(3)])
                else:
                    sizes[loop] = candidates[loop][0]
        fill = np.atleast_3d(self._fill(self._tile_bits(sizes)))
        fill = np.broadcast_to(fill, np.broadcast_shapes(fill.shape, *map(np.shape, sizes)))
        fullest = fill.max(where=fill <= 1, initial=0)
        if not fullest:
            return math.inf, self._most, _ORDERS[0]
        worthy = (fill <= 1) & (fill >= fullest / 8)
        sizes = [np.broadcast_to(size, fill.shape)[worthy] if np.ndim(size) else size for size in sizes]
        costs = np.array([np.broadcast_to(cost, worthy.sum()) for cost in self._costs(sizes)])
        order, at = np.unravel_index(costs.argmin(), costs.shape)
        return float(costs[order, at]), tuple(int(x[at]) if np.ndim(x) else x for x in sizes), _ORDERS[order]

    def _tile_bits(self, sizes: Sizes) -> list[Any]:
        bits = [footprint(each.operand, sizes) * each.operand.stored_bits for each in self._operands]
        bits[0] = bits[0] * np.where(sizes[C] < self._layer.dims[C], self._widening, 1)
        return bits

    @property
    def _widening(self) -> float:
        return max(self._core.accumulator_bits / self._operands[0].operand.bits, 1)

    def _needs(self, bits: list[Any]) -> dict[int, Any]:
        needs: dict[int, Any] = dict.fromkeys(self._rooms, 0.0)
        for each, own in zip(self._operands, bits, strict=True):
            needs[self._memories[each.role]] = needs[self._memories[each.role]] + own
        return needs

    def _fill(self, bits: list[Any]) -> Any:
        """The share of the fullest memory."""
        fill: Any = 0.0
        for memory, need in self._needs(bits).items():
            fill = np.maximum(fill, need / self._rooms[memory])
        return fill

    def _costs(self, sizes: Sizes) -> list[Any]:
        """For each order."""
        counts = [-(-whole // size) for whole, size in zip(self._whole, sizes, strict=True)]
        tiles, bits = math.prod(counts), self._tile_bits(sizes)
        once = [self._bits_once(each.operand, sizes, counts) for each in self._operands]
        shared = [math.prod(n for loop, n in self._choice.split if loop in each.loops) for each in self._operands]
        bursts = [n * self._burst_waste(each, sizes) for n, each in zip(shared, self._operands, strict=True)]
        bursts = [n * each.backing_store.cycles_per_bit for n, each in zip(bursts, self._operands, strict=True)]
        computing = self._cycles(sizes, counts) + tiles * self._core.tile_overhead_cycles
        dma, blocks, costs = self._core.dma, tiles * self._blocks_per_tile(sizes), []
        penalty = (blocks if self._goal.overlaps else 3 * tiles) ** THRIFT
        penalty = penalty * (1 + self._goal.overlaps * (blocks * len(self._choice.cores) / _MANY_BLOCKS) ** 2)
        for order in _ORDERS:
            moved, stalls = self._traffic(order, counts, bits, once)
            local = sum(moved) * len(self._choice.cores) ** self._space.storage.is_bus
            offchip = sum(
                waste * (first * each.is_offchip if each.is_buffered else total - first * (not each.is_offchip))
                for each, first, total, waste in zip(self._operands, once, moved, bursts, strict=True)
            )
            if self._goal.overlaps:
                moving = np.maximum(local * self._space.cycles_per_bit, offchip)
                moving = moving + blocks * (dma.issue_interval_cycles if dma else 0)
                exposed = np.minimum(_EXPOSED + stalls + 1 / tiles, 1)
                cost = np.maximum(computing, moving) + exposed * np.minimum(computing, moving)
            else:
                cost = (
                    offchip + _LOCAL_SHARE * local * self._operands[0].backing_store.cycles_per_bit + 1e-5 * computing
                )
            costs.append(cost * penalty)
        return costs

    def _blocks_per_tile(self, sizes: Sizes) -> Any:
        """Its input falls into blocks at its halos, and at the cuts of its producer, which is taken to be like it."""
        blocks: Any = 1.0
        for axis in self._operands[1].operand.axes:
            reach, loops = footprint(Operand((axis,), ()), sizes), [loop for loop, _ in axis.terms]
            if (loop := next((n for n in loops if n in SPACE_LOOPS), None)) is not None:
                has_halo = any(self._whole[n] > 1 for n in loops if n != loop)
                cells = np.minimum(1 + 4 * has_halo, reach)
                blocks = blocks * np.where(sizes[loop] < self._layer.dims[loop], cells, 1)
            elif C in loops and self._layer.dims[C] > 1:
                is_nested = (sizes[C] % sizes[K] == 0) | (sizes[K] % sizes[C] == 0)
                blocks = blocks * np.where(is_nested, np.maximum(sizes[C] / sizes[K], 1), 1 + sizes[C] / sizes[K])
        return 2 + blocks

    def _traffic(
        self, order: tuple[tuple[int, ...], ...], counts: Sizes, bits: list[Any], once: list[Any]
    ) -> tuple[list[Any], Any]:
        """The bits of each operand that move, and the share of them for which no second buffer is left."""
        spare = {memory: self._rooms[memory] - need for memory, need in self._needs(bits).items()}
        late: list[Any] = [1.0] * len(bits)
        if self._goal.overlaps and self._prefetches:
            for n in sorted(range(len(bits)), key=lambda n: not self._operands[n].loops.intersection(order[0])):
                memory = self._memories[self._operands[n].role]
                late[n] = 1 - np.minimum(spare[memory] / np.maximum(bits[n], 1), 1)
                spare[memory] = np.maximum(spare[memory] - bits[n], 0)
        passes: list[Any] = [1.0] * len(bits)
        strips = list(bits)  # what the loops so far touch
        for loops in order:
            for n, each in enumerate(self._operands):
                again = math.prod(counts[loop] for loop in loops if loop not in each.loops)
                if np.ndim(again) or again > 1:
                    memory, beyond = self._memories[each.role], (strips[n] - bits[n]) * (again > 1)
                    kept = np.minimum(spare[memory], beyond)
                    spare[memory] = spare[memory] - kept
                    passes[n] = passes[n] * (1 + (again - 1) * (beyond - kept) / np.maximum(strips[n] - bits[n], 1))
                strips[n] = strips[n] * math.prod(counts[loop] for loop in loops if loop in each.loops)
        passes[0] = 1 + (passes[0] - 1) * 2 * self._widening  # sums go out and come back
        moved = [first * count for first, count in zip(once, passes, strict=True)]
        return moved, sum(own * share for own, share in zip(moved, late, strict=True)) / sum(moved)

    def _bits_once(self, operand: Operand, sizes: Sizes, counts: Sizes) -> Any:
        """Of one pass over a partition. About half of the halos are still there from the tile before."""
        bits = footprint(operand, self._whole) * operand.stored_bits
        for axis in (axis for axis in operand.axes if len(axis.terms) > 1):
            halo = sum(abs(step) * (self._whole[loop] - 1) for loop, step in axis.terms if loop not in SPACE_LOOPS)
            for loop, step in (term for term in axis.terms if term[0] in SPACE_LOOPS):
                bits = bits * (
                    1 + max(halo + 1 - abs(step), 0) * (counts[loop] - 1) / (2 * self._whole[loop] * abs(step))
                )
        return bits

    def _burst_waste(self, each: _Operand, sizes: Sizes) -> Any:
        """The bits of whole bursts, over those of a tile's contiguous runs."""
        operand, (_, _, burst_bits, stored_axes) = each.operand, each.backing_store
        if burst_bits == 1 or operand.sources[0].view:
            return 1
        run: Any = operand.bits
        is_whole = True
        for axis in (operand.axes[n] for n in stored_axes[::-1]):
            extent = footprint(Operand((axis,), ()), sizes)
            run, is_whole = run * np.where(is_whole, extent, 1), is_whole & (extent == axis.size)
        return np.ceil(run / burst_bits) * burst_bits / run

    def _cycles(self, sizes: Sizes, counts: Sizes) -> Any:
        """In proportion to the steps of the array, unrolled as for the whole layer."""
        core = self._choice.cores[0]
        cycles, lanes, groups, _ = self._estimate.by_core[core]
        flattened = {loop for loops, _ in groups for loop in loops}
        steps: Any = 1.0
        for loops, width in (*groups, *(((n,), lanes[n]) for n in range(len(lanes)) if n not in flattened)):
            cuts = [((counts[n] - 1, sizes[n]), (1, self._whole[n] - (counts[n] - 1) * sizes[n])) for n in loops]
            own = sum(
                math.prod(count for count, _ in each) * -(-math.prod(size for _, size in each) // width)
                for each in itertools.product(*(both[not np.any(both[0][0]) :] for both in cuts))
            )
            steps = steps * own / -(-math.prod(self._layer.dims[n] for n in loops) // width)
        return cycles * steps


def _described(space: Space, layer: Layer, operand: Operand) -> _Operand:
    tensor = operand.sources[0].tensor
    role = OUTPUTS if operand is layer.outputs[0] else WEIGHTS if operand.is_constant else INPUTS
    bits = tensor.size_bits
    is_offchip = tensor.kind != "activation" or bits > space.storage.on_chip_bits / 3
    loops = frozenset(loop for axis in operand.axes for loop, _ in axis.terms)
    return _Operand(
        operand,
        role,
        loops,
        is_offchip,
        bits < space.storage.buffer_bits / 2,
        space.storage.backing_stores[tensor.name],
    )
