"""Sizes of tiles that keep the arrays full, and leave room to fetch ahead."""

import math
from collections.abc import Callable

from stream_sim.engine.tiling.plan import LayerPlan
from stream_sim.model.loops import CHANNEL_LOOPS, INPUTS, OUTPUTS, SPACE_LOOPS, WEIGHTS, B, C, Extents, G, K, Role
from stream_sim.model.rules import Sizes
from stream_sim.search.space import Space

TILE_LOOPS = (*CHANNEL_LOOPS, *SPACE_LOOPS, C)


def tile_sizes(space: Space, index: int, choice: LayerPlan, loop: int) -> list[int]:
    """Sizes worth trying, smallest first: those that cut the partition evenly and keep the arrays full."""
    layer = space.layers[index]
    partition = choice.partition(layer.dims)[loop]
    if loop in layer.uncut_loops:
        return [partition]
    return even_sizes(partition, min(space.estimates[index].lanes(choice.cores, loop), partition), 2**0.5)


def even_sizes(extent: int, step: int, ratio: float) -> list[int]:
    """Sizes that cut a loop nearly evenly, about `ratio` apart. The larger ones are multiples of `step`."""
    counts = {round(ratio**n) for n in range(int(math.log(extent, ratio)) + 2)}
    sizes = {-(-extent // count) for count in counts} | {min(step, extent)}
    return sorted({min(step * -(-size // step), extent) if size > step else size for size in sizes})


def power_below(size: float) -> int:
    """The largest power of two that is at most this, or 1."""
    return 1 << int(max(size, 1)).bit_length() - 1


def even_split(dims: Extents, loops: tuple[int, ...], count: int) -> Sizes:
    """Over up to so many cores, along the first of these loops that can take them."""
    split = []
    for loop in loops:
        parts = min(dims[loop], count) if loop == loops[-1] or dims[loop] >= 4 * count else math.gcd(dims[loop], count)
        split += [(loop, parts)] * (parts > 1)
        count //= parts
    return tuple(split)


def with_size(choice: LayerPlan, loop: int, size: int) -> LayerPlan:
    return choice._replace(tile=(*choice.tile[:loop], size, *choice.tile[loop + 1 :]))


def in_pieces(space: Space, index: int, choice: LayerPlan, loops: tuple[int, ...], count: int) -> LayerPlan:
    """Each partition in about `count` tiles, cut along the first of `loops`, and further ones if that is too short."""
    layer, estimate = space.layers[index], space.estimates[index]
    partition, tile = choice.partition(layer.dims), list(layer.dims)
    for loop in loops:
        if count > 1 and partition[loop] > 1 and loop not in layer.whole_loops:
            step = estimate.lanes(choice.cores, loop)
            tile[loop] = step * -(-partition[loop] // (count * step))
            count //= -(-partition[loop] // tile[loop])
            if tile[loop] > step or partition[loop] > 8 * step:  # a long loop in single steps, such as rows, is enough
                break
    return choice._replace(tile=tuple(tile))


def with_room(space: Space, index: int, choice: LayerPlan, share: float) -> LayerPlan:
    """Cuts the tile until it takes about this share of its memories, and orders the tiles for the least traffic."""
    layer, estimate = space.layers[index], space.estimates[index]
    partition = choice.partition(layer.dims)
    tile = list(map(min, choice.tile, partition))
    capacities = [space.capacity_bits[core] for core in choice.cores]
    inputs, weights, outputs = (min(bits[role] for bits in capacities) for role in (INPUTS, WEIGHTS, OUTPUTS))
    memories = space.memories[choice.cores[0]]
    share /= 2 if memories[WEIGHTS] == memories[INPUTS] else 1

    def cut(loops: tuple[int, ...], need: Callable[[Extents], float], room: float) -> None:
        for loop in loops:
            step = 1 if loop == G and layer.kind != "conv" and layer.dims[K] > 1 else estimate.lanes(choice.cores, loop)
            while tile[loop] > step and loop not in layer.whole_loops and (bits := need(tuple(tile))) > room:
                size, tile[loop] = tile[loop], step * -(-tile[loop] // (2 * step))
                if need(tuple(tile)) == bits:
                    tile[loop] = size
                    break

    cut((*CHANNEL_LOOPS, *SPACE_LOOPS), lambda box: estimate.bits(box, "weights"), share * weights)
    # Attention's heads have nothing in common, so taking them one at a time costs no reuse.
    has_heads = layer.kind in ("matmul", "reduce") and layer.dims[G] > 1 and G not in layer.whole_loops
    loops = (B, G) * has_heads + SPACE_LOOPS + CHANNEL_LOOPS
    cut(loops, lambda box: estimate.bits(box, "inputs", "outputs"), share * min(inputs, outputs))

    def rereads(role: Role, capacity_bits: int) -> tuple[float, float]:
        """The bits of an operand that come again if the other stays, unless it all fits; and then its own."""
        other: Role = "inputs" if role == "weights" else "weights"
        bits = estimate.bits(partition, role)
        tiles = estimate.bits(partition, other) / (estimate.bits(tuple(tile), other) or 1)
        return bits * max(tiles - 1, 0) if bits > capacity_bits / 2 else 0, bits

    keeps_weights = has_heads or rereads("weights", weights) > rereads("inputs", inputs)
    return choice._replace(tile=tuple(tile), stationary="weights" if keeps_weights else "inputs")
