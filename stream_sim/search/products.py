"""A transformer whose products are many tiles each: all is cut in powers of two, so that tensors fall into few blocks.

Tiles that suit each layer alone would cut across those of its neighbours, and every piece is a transfer of its own.
"""

import math
from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

from stream_sim.engine.tiling.plan import LayerPlan
from stream_sim.model.loops import OX, OY, OZ, B, C, G, K
from stream_sim.search.draft import Draft
from stream_sim.search.reuse import rooms_of
from stream_sim.search.sizes import even_split, power_below
from stream_sim.search.space import IN_TURN, Space
from stream_sim.search.trials import Choices, best_way, team_of


class Blocking(NamedTuple):
    sizes: tuple[int, ...]  # of a tile's rows, columns and sums
    split_loop: int
    outer_loop: int

    def neighbours(self) -> Iterator["Blocking"]:
        steps = (*permutations((2, 0.5, 1)), *set(permutations((2, 1, 1))), *set(permutations((0.5, 1, 1))))
        for step in steps:
            yield self._replace(sizes=tuple(max(int(a * b), 1) for a, b in zip(self.sizes, step, strict=True)))
        yield self._replace(split_loop=OX + K - self.split_loop)
        yield self._replace(outer_loop=OX + K - self.outer_loop)


def product_tiles(space: Space) -> float:
    """About how many the products of a transformer take, in tiles that fill their memories."""
    products = (n for n in space.on_chip if space.attentions and space.layers[n].kind == "matmul")
    return space.remembered(
        "product tiles", lambda: sum(_least_tiles(space, index, team_of(space, index)) for index in products)
    )


def block_all(draft: Draft, start: int, stop: int) -> None:
    """Layer by layer."""
    space = draft.space
    indices = [index for index in range(start, stop) if space.cores[index]]
    draft.cuts[start:stop] = [IN_TURN] * (stop - start)
    attending = {index for attention in space.attentions for index in attention.layers}
    products = [n for n in indices if space.layers[n].kind == "matmul" and n not in attending]
    for index in products:
        choice = _choices(space, index, _best_blocking(draft, index))[0][1]
        draft.set(index, choice._replace(minimize=draft.layers[index].minimize))
    rows = max((min(draft.layers[n].tile[OX], space.layers[n].dims[OX]) for n in products), default=1)
    for index in (index for index in indices if index not in products):
        draft.set(index, _halved(space, index, rows)._replace(minimize=draft.layers[index].minimize))


def _least_tiles(space: Space, index: int, cores: tuple[int, ...]) -> float:
    layer, room_bits = space.layers[index], min(rooms_of(space, cores))
    bits = space.estimates[index].bits(layer.dims, "inputs", "weights", "outputs")
    return max(math.prod(layer.dims) * layer.visible_share / _side(space, index, cores) ** 3 / 2, 2 * bits / room_bits)


def _side(space: Space, index: int, cores: tuple[int, ...]) -> float:
    """Of a tile's square of sums, with two buffers of operands twice as deep."""
    operand_bits = sum(operand.bits for operand in space.layers[index].inputs[:2])
    sum_bits = space.constraints.accelerator.cores[cores[0]].accumulator_bits
    return math.sqrt(min(rooms_of(space, cores)) / (sum_bits + 4 * operand_bits))


def _best_blocking(draft: Draft, index: int) -> Blocking:
    space, dims = draft.space, draft.space.layers[index].dims

    def work_out() -> Blocking:
        side = power_below(_side(space, index, team_of(space, index)))
        rows, columns = (min(side, power_below(2 * dims[loop] - 1)) for loop in (OX, K))
        sizes = rows, columns, min(4 * side * side // (rows + columns), 2 * dims[C] - 1)
        starts = (Blocking(tuple(map(power_below, sizes)), split, outer) for split in (K, OX) for outer in (K, OX))
        return best_way(draft, starts, Blocking.neighbours, lambda way: _choices(space, index, way))

    return space.remembered(("product", space.identical[index]), work_out)


def _choices(space: Space, index: int, blocking: Blocking) -> Choices:
    dims, cores, inner = space.layers[index].dims, team_of(space, index), OX + K - blocking.outer_loop
    split = even_split(dims, (G, blocking.split_loop, OX + K - blocking.split_loop), len(cores))
    choice = space.whole(index, cores[: math.prod(count for _, count in split)])._replace(split=split)
    tile, (rows, columns, depth) = list(dims), blocking.sizes
    tile[G], tile[K], tile[C] = 1, min(columns, dims[K]), min(depth, dims[C])
    for loop in (OX, OY, OZ, B):
        tile[loop] = min(rows, dims[loop])
        rows = max(rows // tile[loop], 1)
    loops = (G, K, B, OZ, OY, OX, C) if inner == OX else (G, B, OZ, OY, OX, K, C)
    return ((index, choice._replace(tile=tuple(tile), order=tuple(n for n in loops if tile[n] < dims[n]))),)


def _halved(space: Space, index: int, rows: int) -> LayerPlan:
    """A layer without weights keeps the products' rows if it can, and leaves room for a second buffer."""
    layer, cores = space.layers[index], team_of(space, index)
    loops = [loop for loop in (B, G, OZ, OY, K) if loop not in layer.whole_loops]
    row_loops = [OX] * (OX not in layer.whole_loops)
    split = even_split(layer.dims, (*row_loops, *loops), len(cores))
    choice = space.whole(index, cores[: math.prod(count for _, count in split)])._replace(split=split)
    tile, room_bits = list(choice.partition(layer.dims)), min(rooms_of(space, choice.cores))
    tile[OX] = min(tile[OX], rows) if row_loops else tile[OX]
    for loop in (*loops, *row_loops):
        while (
            tile[loop] > 1 and 2 * space.estimates[index].bits(tuple(tile), "inputs", "weights", "outputs") > room_bits
        ):
            tile[loop] = power_below(tile[loop] - 1)
    return choice._replace(tile=tuple(tile), stationary="inputs")
