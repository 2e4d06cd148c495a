"""A loop nest as people write it, with loops in order, and as the model takes it, with a tile for each transfer."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from stream_sim.engine.cost.counts import MOVE
from stream_sim.engine.cost.problem import INNER, Problem
from stream_sim.model.hardware.accelerator import CoreType
from stream_sim.model.loops import LOOP_COUNT, LOOPS, REDUCTION_LOOPS
from stream_sim.support.jit import NONE, Array


class LoopNest(NamedTuple):
    groups: tuple[tuple[int, ...], ...]  # of loops that are flattened into their first
    factors: Array  # lanes by array dimension and loop
    temporal: list[tuple[int, int]]  # (loop, trips), innermost first
    levels: dict[tuple[int, int], int]  # by operand and inner memory: how many of those loops a tile spans
    doubled: set[tuple[int, int]]


def moves_of(nest: LoopNest, problem: Problem, core: CoreType) -> Array:
    """The tile of each transfer. `problem` must be posed."""
    lanes = nest.factors.prod(axis=0).tolist()
    trips = [-(-extent // n) for extent, n in zip(problem.loops["extent"].tolist(), lanes, strict=True)]
    tiles = [[1] * LOOP_COUNT]  # below each loop, and last the whole
    for loop, count in nest.temporal:
        tiles.append([min(n * count, trips[loop]) if index == loop else n for index, n in enumerate(tiles[-1])])
    grown = [loop if tiles[n + 1] != tiles[n] else None for n, (loop, _) in enumerate(nest.temporal)]
    moves, levels = np.zeros(len(problem.transfers), MOVE), [0] * len(problem.transfers)
    for index, transfer in reversed(list(enumerate(problem.transfers))):
        move, key = moves[index], (transfer.operand, transfer.memory[INNER])
        is_memory = transfer.child != NONE
        level = max(nest.levels[key], levels[transfer.child]) if is_memory else 0
        while (
            (is_memory or not transfer.is_output) and level < len(grown) and not _indexes(transfer.loops, grown[level])
        ):
            level += 1
        levels[index], move.trips, move.is_double, move.slide_loop = level, tiles[level], key in nest.doubled, NONE
        spread = nest.factors[[name not in core.memories[key[1]].shared_by for name, _ in core.array]].prod(axis=0)
        for loop, tap, _, dilation, _ in transfer.windows[: transfer.window_count if transfer.keeps_overlap else 0]:
            if grown[level : level + 1] == [loop] and dilation == 1 and spread[loop] * spread[tap] == 1:
                run = len(list(itertools.takewhile((loop, None).__contains__, grown[level:])))
                move.slide_loop, move.slide_trips = loop, tiles[level + run][loop]
    return moves


def _indexes(loops: int, loop: int | None) -> bool:
    return loop is not None and bool(loops >> loop & 1)


def nest_of(problem: Problem, groups: tuple[tuple[int, ...], ...], factors: Array, moves: Array) -> LoopNest:
    """An order of loops that gives these tiles. Between two tiles the reduction goes first, to park fewest sums."""
    tiles = {tuple(move.trips.tolist()) for move in moves}
    for move in moves[moves["slide_loop"] != NONE]:
        tiles.add(
            tuple(int(move.slide_trips) if n == move.slide_loop else t for n, t in enumerate(move.trips.tolist()))
        )
    whole = tuple((-(-problem.loops["extent"] // factors.prod(axis=0))).tolist())
    temporal: list[tuple[int, int]] = []
    level_of, below = {}, (1,) * LOOP_COUNT
    for tile in sorted(tiles | {whole}, key=math.prod):
        for loop in sorted(range(LOOP_COUNT), key=lambda loop: (loop not in REDUCTION_LOOPS, -loop)):
            if tile[loop] > below[loop]:
                temporal.append((loop, -(-tile[loop] // below[loop])))
        level_of[tile], below = len(temporal), tile
    held = [
        ((int(f.operand), int(f.memory[INNER])), move)
        for f, move in zip(problem.transfers, moves, strict=True)
        if f.child != NONE
    ]
    levels = {key: level_of[tuple(move.trips.tolist())] for key, move in sorted(held, key=lambda pair: pair[0])}
    return LoopNest(groups, factors, temporal, levels, {key for key, move in held if move.is_double})


def loop_name(loop: int, groups: tuple[tuple[int, ...], ...]) -> str:
    return "*".join(LOOPS[member] for member in next((group for group in groups if group[0] == loop), (loop,)))


def as_dict(nest: LoopNest, core: CoreType, operands: list[str]) -> dict[str, Any]:
    """The nest in the shape of its file."""
    levels: dict[str, dict[str, int]] = {}
    doubled: dict[str, list[str]] = {}
    for (operand, memory), level in nest.levels.items():
        levels.setdefault(operands[operand], {})[core.memories[memory].name] = level
        if (operand, memory) in nest.doubled:
            doubled.setdefault(operands[operand], []).append(core.memories[memory].name)
    return {
        "spatial": {
            name: {loop_name(loop, nest.groups): lanes for loop, lanes in enumerate(row) if lanes > 1}
            for (name, _), row in zip(core.array, nest.factors.tolist(), strict=True)
            if max(row) > 1
        },
        "temporal": [{loop_name(loop, nest.groups): trips} for loop, trips in nest.temporal],
        "levels": levels,
        "double_buffered": doubled,
    }
