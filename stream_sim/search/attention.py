"""Flash attention: the layers of an attention as one stack, a block of scores at a time.

A few ways to share it out and to size the block are simulated on some of its heads, as an autotuner would.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from stream_sim.engine.tiling.plan import LayerPlan
from stream_sim.model.loops import OY, OZ, B, C, G, K
from stream_sim.model.workload.attention import Attention
from stream_sim.search.draft import Draft
from stream_sim.search.reuse import rooms_of
from stream_sim.search.sizes import even_split, power_below
from stream_sim.search.space import IN_TURN, JOINED, Space
from stream_sim.search.trials import best_way, team_of

_HEAD_LOOPS = (B, G, OZ, OY)
_STEPS = ((2, 0.5), (0.5, 2), (1, 0.5), (0.5, 1), (2, 1), (1, 2))


class AttentionBlocking(NamedTuple):
    rows: int  # of a block of scores, counting the heads that share their keys
    keys: int
    is_pipeline: bool  # half of the matrix cores make scores, and the others take them
    is_by_rows: bool  # cores share out rows, rather than heads

    def neighbours(self) -> Iterator["AttentionBlocking"]:
        for rows, keys in _STEPS:
            yield self._replace(rows=max(int(self.rows * rows), 1), keys=max(int(self.keys * keys), 1))


def needs_fusing(space: Space, attention: Attention) -> bool:
    """Whether its scores would fill the chip, or it has tiles to skip."""
    softmax = space.layers[attention.softmax]
    return bool(softmax.mask) or math.prod(softmax.dims) * softmax.output.bits > space.storage.on_chip_bits / 3


def fuse(draft: Draft, attention: Attention, blocking: AttentionBlocking) -> None:
    first, last = attention.layers[0], attention.layers[-1]
    draft.cuts[first : last + 1] = [IN_TURN, *[JOINED] * (last - first)]
    draft.cuts[last + 1 : last + 2] = [IN_TURN] * (last + 1 < len(draft.cuts))
    for index, choice in _choices(draft.space, attention, blocking):
        draft.set(index, choice._replace(minimize=draft.layers[index].minimize))


def best_blocking(draft: Draft, attention: Attention) -> AttentionBlocking:
    key = "attention", *(draft.space.identical[index] for index in attention.layers)

    def work_out() -> AttentionBlocking:
        rows, keys = _roomy(draft.space, attention)
        starts = (AttentionBlocking(rows, keys, a, b) for b in (False, True) for a in (False, True))
        return best_way(
            draft, starts, AttentionBlocking.neighbours, lambda way: tuple(_choices(draft.space, attention, way))
        )

    return draft.space.remembered(key, work_out)


def _roomy(space: Space, attention: Attention) -> tuple[int, int]:
    """Blocks go in and out of the softmax, each twice for double buffering. The sums take a third of their memory."""
    softmax, context = space.layers[attention.softmax], space.layers[attention.layers[-1]]
    (*_, rows, keys), cores = softmax.output.shape, team_of(space, attention.layers[-1])
    room_bits = min(min(rooms_of(space, team_of(space, index))) for index in attention.layers)
    sum_bits = space.constraints.accelerator.cores[cores[0]].accumulator_bits * context.dims[K]
    scores = room_bits / (4 * softmax.output.bits)
    most_rows = min(
        min(rooms_of(space, cores)) / (3 * sum_bits), 2 * math.sqrt(scores), rows * _sharing(space, attention)
    )
    block_rows = power_below(most_rows)
    return block_rows, power_below(min(scores / block_rows, 2 * keys - 1))


def _sharing(space: Space, attention: Attention) -> int:
    """The heads that have the same keys and values."""
    return math.prod(space.layers[attention.layers[-1]].dims[loop] for loop in _shared_loops(space, attention))


def _shared_loops(space: Space, attention: Attention) -> list[int]:
    context = space.layers[attention.layers[-1]]
    of_values = {loop for axis in context.inputs[1].axes for loop, _ in axis.terms}
    return [loop for loop in _HEAD_LOOPS if loop not in of_values and loop != attention.loops[-1][0]]


def _choices(space: Space, attention: Attention, blocking: AttentionBlocking) -> Iterator[tuple[int, LayerPlan]]:
    shared = _shared_loops(space, attention)
    for index, (rows, keys) in zip(attention.layers, attention.loops, strict=True):
        dims, cores = space.layers[index].dims, team_of(space, index)
        if blocking.is_pipeline and space.layers[index].kind == "matmul" and len(cores) > 1:
            cores = cores[index == attention.layers[-1] :: 2]
        outer = [loop for loop in _HEAD_LOOPS if loop not in (rows, keys, *shared)]
        inner = [loop for loop in shared if loop not in (rows, keys)]
        split = even_split(dims, (rows, *inner) if blocking.is_by_rows else (*outer, *inner, rows), len(cores))
        choice = space.whole(index, cores[: math.prod(count for _, count in split)])._replace(split=split)
        tile, left = list(dims), blocking.rows
        for loop in (*inner, rows):
            tile[loop] = min(dims[loop], left)
            left = max(left // tile[loop], 1)
        # Short rows leave room for several heads.
        left = left * blocking.keys // dims[keys] if tile[rows] == dims[rows] else 1
        for loop in reversed(outer):
            tile[loop] = min(dims[loop], max(left, 1))
            left //= dims[loop]
        tile[keys] = min(dims[keys], blocking.keys)
        order = tuple(dict.fromkeys((*outer, rows, *inner, K, keys, C)))
        yield index, choice._replace(tile=tuple(tile), order=tuple(loop for loop in order if tile[loop] < dims[loop]))
