"""The stacks and tiles of least off-chip traffic: a closed form for each stack, and dynamic programming for the cuts.

A stack takes some rows at a time through all its layers, and its weights come again for each such pass, as far as they
do not stay. A product may hand its channels on a few at a time to the next, which cuts its reduction to take them.
"""

import math
from collections.abc import Iterator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from stream_sim.engine.tiling.plan import LayerPlan
from stream_sim.model.loops import OUTPUTS, SPACE_LOOPS, C, Extents, G, K
from stream_sim.model.workload.network import Layer
from stream_sim.search.reuse import THRIFT, TileGoal, best_tile, footprint, rooms_of
from stream_sim.search.sizes import even_sizes
from stream_sim.search.space import Space
from stream_sim.support.jit import Array

_LONGEST = 8  # layers of a stack
_STREAMING = (1 / 64, 1 / 16, 1 / 4)  # shares of the memory for what only passes through


class Stack(NamedTuple):
    cycles: float  # of its traffic, and a little for each tile
    choices: dict[int, LayerPlan]


def least_traffic(space: Space, choices: dict[int, LayerPlan], share: float) -> list[dict[int, LayerPlan]]:
    """The stacks of these layers, with their tiles. `choices` give their cores."""
    indices = list(choices)
    best: list[tuple[float, list[dict[int, LayerPlan]]]] = [(0.0, [])]
    for stop in range(1, len(indices) + 1):
        starts = range(stop - 1, max(stop - _LONGEST, 0) - 1, -1)
        stacks = ((start, _stack(space, {n: choices[n] for n in indices[start:stop]}, share)) for start in starts)
        best.append(min(((best[n][0] + x.cycles, [*best[n][1], x.choices]) for n, x in stacks), key=lambda x: x[0]))
    return best[-1][1]


def _stack(space: Space, choices: dict[int, LayerPlan], share: float) -> Stack:
    first, last = min(choices), max(choices)
    if len(choices) == 1:
        cost, choice = best_tile(space, first, choices[first], TileGoal(False, share))
        return Stack(cost, {first: choice})
    layers = [space.layers[index] for index in choices]
    is_chain = all(any(n in choices for n in space.consumers[index]) for index in range(first, last))
    fills = any(
        x.outputs[0].bits * footprint(x.outputs[0], x.dims) > space.storage.on_chip_bits / 8 for x in layers[:-1]
    )
    if space.constraints.stacks or last - first >= len(choices) or not is_chain or not fills:
        return Stack(math.inf, {})
    chain = _Chain(space, choices, share)
    key = "stack", tuple((space.identical[n], choice) for n, choice in choices.items()), chain.setting, share
    bits, tiled = space.remembered(key, lambda: min(chain.options(), key=lambda option: option[0]))
    return Stack(bits, dict(zip(choices, tiled, strict=False)))


def _is_product(layer: Layer) -> bool:
    return layer.dims[K] > 1 and layer.dims[G] == 1 and layer.kind in ("conv", "matmul")


def _is_channelwise(layer: Layer) -> bool:
    return layer.dims[K] == layer.dims[C] == 1 and G not in layer.whole_loops


class _Chain:
    """All figures are those of one core's partitions."""

    def __init__(self, space: Space, choices: dict[int, LayerPlan], share: float) -> None:
        self._space, self._choices = space, list(choices.values())
        self._layers = layers = [space.layers[index] for index in choices]
        self._lanes = [space.estimates[index].by_core[choice.cores[0]].lanes for index, choice in choices.items()]
        self._wholes = [choice.partition(x.dims) for choice, x in zip(self._choices, layers, strict=True)]
        cores = self._choices[0].cores
        rooms = dict(zip(space.memories[cores[0]], rooms_of(space, cores), strict=False))
        self._room, self._result_room = share * sum(rooms.values()), share * rooms[space.memories[cores[0]][OUTPUTS]]
        self._sum_bits = space.constraints.accelerator.cores[cores[0]].accumulator_bits
        readers = [space.consumers[index] for index in choices]
        # For each layer: how far on in the stack its result is last read, and whether it is read beyond.
        self._edges = tuple(
            (max((n - index for n in own if n in choices), default=0), not own or not choices.keys() >= set(own))
            for index, own in zip(choices, readers, strict=True)
        )
        made = {layer.output.name for layer in layers}
        inputs = {
            operand.sources[0].tensor.name: footprint(operand, whole) * operand.bits
            for layer, whole in zip(layers, self._wholes, strict=True)
            for operand in layer.inputs
            if not operand.is_constant and operand.sources[0].tensor.name not in made
        }
        self._results = [self._result_bits(n, whole) for n, whole in enumerate(self._wholes)]
        self._weights = [self._bits(n, whole, True) for n, whole in enumerate(self._wholes)]
        stored = sum(bits for bits, (_, leaves) in zip(self._results, self._edges, strict=True) if leaves)
        backing_stores = space.storage.backing_stores
        self._cycles_per_bit = backing_stores[layers[-1].output.name].cycles_per_bit
        constants = (x.sources[0].tensor.name for layer in layers for x in layer.inputs if x.is_constant)
        # What a bit of weights costs beside one of activations. Cores that need the same weights fetch them once.
        self._weight_cost = (
            backing_stores[next(constants, layers[-1].output.name)].cycles_per_bit / self._cycles_per_bit
        )
        all_weights = sum(self._bits(n, layer.dims, True) for n, layer in enumerate(layers))
        self._weight_cost *= all_weights / (sum(self._weights) * len(cores) or 1)
        self._once = sum(inputs.values()) + stored + self._weight_cost * sum(self._weights)
        self._burst_bits = backing_stores[layers[-1].output.name].burst_bits
        # All that tells it from another run of identical layers.
        self.setting = self._edges, self._once, self._weight_cost, self._cycles_per_bit, self._burst_bits

    def options(self) -> Iterator[tuple[float, list[LayerPlan]]]:
        yield math.inf, []
        rows = math.prod(self._wholes[-1][loop] for loop in SPACE_LOOPS)
        passes = np.unique([-(-rows // size) for size in even_sizes(rows, 1, 1.06)])
        yield self._in_rows(passes, None)
        products = [n for n, layer in enumerate(self._layers) if _is_product(layer)]
        for streaming in _STREAMING if sum(self._weights) > self._room / 2 else ():
            yield self._in_rows(passes, streaming * self._room)
            if products == [0, len(self._layers) - 1] and self._may_pipe(*products):
                yield from self._pair(passes[:, None], streaming * self._room)

    def _bits(self, at: int, sizes: Any, are_constant: bool) -> Any:
        operands = self._layers[at].reads
        return sum(footprint(each, sizes) * each.bits for each in operands if each.is_constant == are_constant)

    def _result_bits(self, at: int, sizes: Any, is_sum: bool = False) -> Any:
        output = self._layers[at].outputs[0]
        return footprint(output, sizes) * max(output.bits, self._sum_bits * is_sum)

    def _rows(self, at: int, passes: Any) -> list[Any]:
        """The tile of one pass: cut along the outermost loops of rows."""
        sizes: list[Any] = list(self._wholes[at])
        for loop in (loop for loop in SPACE_LOOPS if sizes[loop] > 1 and loop not in self._layers[at].whole_loops):
            whole, sizes[loop] = sizes[loop], -(-sizes[loop] // passes)
            passes = np.maximum(passes // whole, 1)
        return sizes

    def _may_pipe(self, first: int, last: int) -> bool:
        """Whether these layers can go through their channels together."""
        layers = self._layers[first : last + 1]
        widths = {
            x.dims[G if _is_channelwise(x) else K if n == 0 else C] if _is_channelwise(x) or _is_product(x) else -n
            for n, x in enumerate(layers)
        }
        is_plain = all(edge == (1, False) for edge in self._edges[first:last])
        return is_plain and len(widths) == 1 and min(widths) > 1 and all(map(_is_channelwise, layers[1:-1]))

    def _segments(self) -> list[tuple[int, int, bool]]:
        """Runs of layers between tensors that are held whole, so that the largest need of room is least.

        With each, whether its last layer cuts its sum.
        """
        count, best = len(self._layers), [(0.0, list[tuple[int, int, bool]]())]
        for last in range(count):
            options = []
            for first in (n for n in range(last + 1) if n == last or self._may_pipe(n, last)):
                can_sum = _is_product(self._layers[last]) and (first < last or first == 0)
                for sums in {can_sum, can_sum and first < last}:
                    need = self._held_bits(first, last, sums, self._wholes)
                    options.append((max(best[first][0], need), [*best[first][1], (first, last, sums)]))
            best.append(min(options, key=lambda option: option[0]))
        return best[-1][1]

    def _held_bits(self, first: int, last: int, sums: bool, tiles: Any) -> Any:
        is_fed = first == 0 and not (_is_product(self._layers[0]) and not (sums and last == 0))
        is_drained = last == len(self._layers) - 1 and not sums
        skipping = (n for n in range(first) if n + self._edges[n][0] > first)
        return (
            (0 if is_fed else self._bits(first, tiles[first], False))
            + (0 if is_drained else self._result_bits(last, tiles[last], sums))
            + sum(self._result_bits(n, tiles[n]) for n in skipping)
        )

    def _in_rows(self, passes: Array, streaming_bits: float | None) -> tuple[float, list[LayerPlan]]:
        """With no room for streaming, all channels are whole."""
        count = len(self._layers)
        tiles = [self._rows(n, passes) for n in range(count)]
        segments = self._segments() if streaming_bits else [(n, n, False) for n in range(count)]
        held: Any = 0
        for first, last, sums in segments:
            if streaming_bits:
                held = np.maximum(held, self._held_bits(first, last, sums, tiles) + streaming_bits)
                self._cut_channels(tiles, first, last, sums, streaming_bits)
            else:
                held = np.maximum(held, self._bits(first, tiles[first], False) + self._result_bits(first, tiles[first]))
        lines = sum(
            self._bits(n, tiles[n], False) / 2 for n, x in enumerate(self._layers) if math.prod(x.dims[-3:]) > 1
        )
        spare = self._room - held - lines * (passes > 1)
        fits = (held <= self._result_room) & (spare >= (0 if streaming_bits else max(self._weights)))
        bits = self._once + (passes - 1) * self._weight_cost * np.maximum(sum(self._weights) - spare, 0)
        return self._best(np.where(fits, bits, math.inf), tiles, [()] * count)

    def _cut_channels(self, tiles: list[list[Any]], first: int, last: int, sums: bool, streaming_bits: float) -> None:
        loops = {
            n: C if sums and n == last else K if _is_product(self._layers[n]) else G
            for n in range(first, last + 1)
            if _is_product(self._layers[n]) or _is_channelwise(self._layers[n])
        }
        passing = [
            self._weights[n] + (self._bits(n, tiles[n], False) if loop == C else self._result_bits(n, tiles[n]))
            for n, loop in loops.items()
        ]
        for n, loop in loops.items():
            tiles[n][loop] = self._piece(first, loops.get(first, loop), reduce(np.maximum, passing) / streaming_bits)

    def _piece(self, at: int, loop: int, count: Any) -> Any:
        """The size that cuts a loop into at least so many, and keeps the lanes full if it can."""
        whole, step = self._wholes[at][loop], self._lanes[at][loop]
        least = min(-(-self._burst_bits // self._layers[at].output.bits), whole)
        size = np.clip(whole // np.maximum(count, 1), least, whole).astype(int)
        return np.where((size > step) & (size < whole), size // step * step, size)

    def _pair(self, passes: Array, streaming_bits: float) -> Iterator[tuple[float, list[LayerPlan]]]:
        """Two products, and one block of the tensor between them at a time. All else stays as far as there is room."""
        last, width = len(self._layers) - 1, self._wholes[0][K]
        block = np.array(even_sizes(width, self._lanes[0][K], 1.15))[None]
        blocks, tiles = -(-width // block), [self._rows(n, passes) for n in range(last + 1)]
        for n, tile in enumerate(tiles):
            tile[K if n == 0 else C if n == last else G] = block
        inputs, sums = self._bits(0, tiles[0], False), self._result_bits(last, tiles[last], True)
        weights, between = sum(self._weights), self._result_bits(0, tiles[0], True) * (2 if last > 1 else 1)
        spare = self._room - streaming_bits - between
        tiles[0][C] = self._piece(0, C, (inputs + self._weights[0] / blocks) / streaming_bits)
        tiles[last][K] = self._piece(last, K, (sums + self._weights[last] / blocks) / streaming_bits)
        rereads = 2 * np.maximum(sums - spare, 0) + np.clip(inputs + sums - spare, 0, inputs)
        reloads = np.maximum(weights - np.maximum(spare - (inputs + sums) * (blocks > 1), 0), 0)
        by_rows = (blocks - 1) * passes * rereads + (passes - 1) * self._weight_cost * reloads
        reloads = np.maximum(weights - blocks * spare, 0)
        by_blocks = (blocks - 1) * passes * (inputs + 2 * sums) + (passes - 1) * self._weight_cost * reloads
        for bits, order in ((by_rows, lambda x: (*SPACE_LOOPS, x)), (by_blocks, lambda x: (x, *SPACE_LOOPS))):
            orders = [(*order(K), C), *[order(G)] * (last - 1), (*order(C), K)]
            yield self._best(np.where(spare >= 0, self._once + bits, math.inf), tiles, orders)

    def _best(self, bits: Array, tiles: list[list[Any]], orders: list[Any]) -> tuple[float, list[LayerPlan]]:
        counts = sum(
            math.prod(-(-size // piece) for size, piece in zip(whole, tile, strict=True))
            for whole, tile in zip(self._wholes, tiles, strict=True)
        )
        costs = bits * (3 * counts / len(tiles)) ** THRIFT  # a tile has three blocks
        at = np.unravel_index(costs.argmin(), costs.shape)

        def sizes(tile: list[Any]) -> Extents:
            return tuple(int(np.broadcast_to(size, costs.shape)[at]) for size in tile)

        return float(costs[at]) * self._cycles_per_bit * len(self._choices[0].cores), [
            choice._replace(tile=sizes(tile), stationary="inputs", scan="rows", order=order)
            for choice, tile, order in zip(self._choices, tiles, orders, strict=True)
        ]
