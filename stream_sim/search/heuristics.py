"""Ways in which a person would lay out a run of layers. The search starts from them, and tries them on any stretch."""

import math
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from stream_sim.engine.tiling.plan import LayerPlan
from stream_sim.model.loops import CHANNEL_LOOPS, OUTPUTS, OX, OY, OZ, SPACE_LOOPS, WEIGHTS, B, C, G, K, Role
from stream_sim.model.rules import Goal
from stream_sim.search.affinity import aligned_splits
from stream_sim.search.attention import best_blocking, fuse, needs_fusing
from stream_sim.search.draft import Draft
from stream_sim.search.fusion import least_traffic
from stream_sim.search.products import block_all, product_tiles
from stream_sim.search.reuse import TileGoal, best_tile, is_roomy
from stream_sim.search.sizes import in_pieces, with_room, with_size
from stream_sim.search.space import Space
from stream_sim.search.splits import MANY_CORES, SPLIT_LOOPS, best_split, options, soonest
from stream_sim.search.stages import staged_cores
from stream_sim.search.tradeoff import cheapest_teams

_PRICES = (0, 0.3, 0.1, 0.03, 0.01, 0.18, 0.06, 0.002)
_SOME_TILES, _MANY_TILES = 8, 150  # for each layer
_BY_HEADS = (B, G, *SPACE_LOOPS[1:])
_ACROSS_ROWS = (G, K, OX)  # splits whose partitions advance down a fused stack together


class SeedingHeuristic(NamedTuple):
    loops: tuple[int, ...] = SPLIT_LOOPS  # to split along; with none, a layer has one core
    moving_weight: float = 0.3  # how much a split's traffic counts beside its compute time
    slowest: float = math.inf  # cores that are so many times slower at a layer than the best are left out
    spread: float = 0  # with it, the layers of a stack share the cores out: each takes so many times its due
    fused_share: float = 0.0  # a stack ends when its weights would pass this share of the room for them
    fuses_large: bool = True  # but it never ends at a result that would fill the chip
    live_share: float = 0.33  # of the room for results, that counts as filling it
    pieces: int = 4  # tiles of each partition
    piece_loops: tuple[int, ...] = SPACE_LOOPS
    sum_pieces: int = 1  # along the sum, if weights are slow to come: a tile then starts on the first of them
    room_share: float = 0.3  # of a memory, that one tile may take
    stripes: int = 1
    goal: Goal | None = None
    cycle_price: float | None = (
        None  # with it, layers take the cores and goals that trade energy for time at that price
    )
    overlap: float = 1.0  # see `cheapest_teams`
    is_aligned: bool = False  # splits follow one another, so that tensors stay where they are
    weights_share: float = 0.4  # of `moving_weight`, for weights in aligned splits: they can be fetched ahead
    tile_goal: TileGoal | None = None  # for a closed form to choose the tiles that do not fit easily
    is_blocked: bool = False  # in place of all the above: see `block_all`
    fuses_attention: bool = True  # where its scores are large, or masked
    stages: int = 0  # with it, so many runs of layers each have cores of their own, whose weights may then stay
    is_first: bool = False  # one of those that are always tried


def coarse_heuristics() -> Iterator[SeedingHeuristic]:
    """Tiles as large as fit, cut alike from layer to layer, so that tensors fall into few blocks."""
    coarse = SeedingHeuristic(moving_weight=3, slowest=1.2, pieces=1, room_share=2)
    yield from (coarse, coarse._replace(loops=(), slowest=math.inf))


def first_heuristics(space: Space) -> Iterator[tuple[SeedingHeuristic, int | None]]:
    """With a prefetch depth. Layer by layer over all cores, fusion while the weights fit, balanced pipelines."""
    aligned = SeedingHeuristic(moving_weight=1, pieces=1, is_aligned=True, tile_goal=TileGoal(), is_first=True)
    lowest_energy = aligned._replace(
        tile_goal=TileGoal(overlaps=False), goal="energy" if "energy" in space.goals else None
    )
    is_timed, is_tight = space.goals[0] != "energy", _is_tight(space)
    if is_timed and product_tiles(space) > _SOME_TILES * len(space.on_chip):
        yield SeedingHeuristic(is_blocked=True, is_first=True), None
        if is_huge(space):
            return
    if is_timed or not is_tight:
        yield aligned._replace(fuses_large=False), None
    if is_timed and len(space.memories) >= MANY_CORES:
        yield aligned._replace(fuses_large=False, weights_share=1, sum_pieces=2), None
    if is_timed and is_tight:
        yield aligned._replace(moving_weight=2, live_share=0.7), None
        yield aligned._replace(tile_goal=TileGoal(False, 0.6)), None
    if is_tight:
        yield lowest_energy, 0
    yield SeedingHeuristic(), None
    if "energy" in space.goals:
        priced = SeedingHeuristic(moving_weight=1, room_share=0.5, live_share=0.12, is_aligned=True, overlap=0.5)
        yield from ((priced._replace(cycle_price=price), None) for price in _PRICES)
    yield SeedingHeuristic(CHANNEL_LOOPS, fuses_large=False, pieces=1), None
    yield SeedingHeuristic(fused_share=0.25, pieces=8), None
    yield SeedingHeuristic(_ACROSS_ROWS, fused_share=0.5, pieces=32), None
    yield SeedingHeuristic(_ACROSS_ROWS, spread=1, slowest=1.5, fused_share=0.5, pieces=16), None
    yield SeedingHeuristic(CHANNEL_LOOPS, 0, spread=1000, fused_share=0.5, pieces=16, room_share=0.15), None
    yield SeedingHeuristic((), spread=1, fused_share=math.inf, pieces=32), None
    if "memory" in space.goals:
        lines = SeedingHeuristic((), fused_share=math.inf, pieces=1 << 16, goal="memory", fuses_attention=False)
        for heuristic in (lines, lines._replace(piece_loops=(B, OZ, OX, OY)), lines._replace(stripes=4)):
            yield from ((heuristic, prefetch) for prefetch in (0, 2))


def staged_heuristics(space: Space) -> Iterator[tuple[SeedingHeuristic, int | None]]:
    """For streams of frames: ever fewer stages, from one for each core."""
    stages = min(max(map(len, space.cores)), len(space.on_chip))
    staged = SeedingHeuristic(moving_weight=1, fuses_large=False, is_aligned=True, room_share=0.5, is_first=True)
    while stages > 1:
        yield from ((staged._replace(stages=stages, pieces=pieces), None) for pieces in (1, 4))
        stages //= 2


def is_huge(space: Space) -> bool:
    """Whether it is a transformer of so many tiles that other seeds would use up the search."""
    return space.goals[0] != "energy" and product_tiles(space) > _MANY_TILES * max(len(space.on_chip), 20)


def _is_tight(space: Space) -> bool:
    """Whether some tensor takes a good part of the chip's memories."""
    bits = (space.estimates[n].bits(space.layers[n].dims, "inputs", "outputs") for n in space.on_chip)
    return space.remembered("tight", lambda: max(bits, default=0) > space.storage.on_chip_bits / 3)


def random_heuristic(space: Space, rng: Random) -> SeedingHeuristic:
    fused_share = rng.choice([0, 0, 0, 0.1, 0.25, 0.5, math.inf])
    for_energy = "energy" in space.goals and rng.random() < 0.3
    return SeedingHeuristic(
        loops=rng.choice([SPLIT_LOOPS, SPLIT_LOOPS, CHANNEL_LOOPS, SPACE_LOOPS, _ACROSS_ROWS, _BY_HEADS]),
        moving_weight=rng.choice([0, 0.3, 1, 3]),
        slowest=rng.choice([1.2, 2, 4, math.inf, math.inf]),
        spread=0 if for_energy else rng.choice([0, 0, 0, 1, 3, 1000, 1000]),
        fused_share=fused_share,
        fuses_large=rng.random() < 0.8,
        pieces=rng.choice([4, 8, 8, 16, 16, 32, 64, 256] if fused_share else [1, 2, 2, 4, 4, 8, 16]),
        piece_loops=rng.choice([SPACE_LOOPS, SPACE_LOOPS, SPACE_LOOPS, _BY_HEADS, CHANNEL_LOOPS]),
        room_share=rng.choice([0.08, 0.15, 0.3, 0.3, 0.5, 0.9]),
        stripes=rng.choice([1, 1, 1, 1, 2, 4, 8]) if fused_share else 1,
        cycle_price=rng.choice(_PRICES) * rng.uniform(0.7, 1.4) if for_energy else None,
        overlap=rng.choice([0, 0.5, 1, 1.5]),
        live_share=rng.choice([0.1, 0.33, 0.7]),
        sum_pieces=rng.choice([1, 1, 2, 2, 4]) if len(space.memories) >= MANY_CORES else 1,
        weights_share=rng.choice([0.4, 1, 1, 2.5]),
        is_aligned=rng.random() < 0.5,
        fuses_attention=bool(space.attentions) and rng.random() < 0.7,
        tile_goal=rng.choice([None, None, None, TileGoal(), TileGoal(), TileGoal(share=0.6), TileGoal(False, 0.6)])
        if _is_tight(space) or len(space.memories) >= MANY_CORES
        else None,
    )


def lay_out(draft: Draft, start: int, stop: int, heuristic: SeedingHeuristic) -> None:
    if heuristic.is_blocked:
        block_all(draft, start, stop)
    else:
        _split_and_tile(draft, start, stop, heuristic)
    if stop < len(draft.cuts):
        draft.cuts[stop] = True
    for attention in draft.space.attentions if heuristic.fuses_attention else ():
        is_within = start <= attention.layers[-1] and attention.layers[0] < stop
        if is_within and (heuristic.is_blocked or needs_fusing(draft.space, attention)):
            fuse(draft, attention, best_blocking(draft, attention))


def _split_and_tile(draft: Draft, start: int, stop: int, heuristic: SeedingHeuristic) -> None:
    space = draft.space
    cores = {index: _cores(space, index, heuristic) for index in range(start, stop) if space.cores[index]}
    cores = staged_cores(space, cores, heuristic.stages) if heuristic.stages else cores
    goals: dict[int, Goal | None] = dict.fromkeys(cores, heuristic.goal)
    if heuristic.cycle_price is not None:
        for index, team in cheapest_teams(space, list(cores), heuristic.cycle_price, heuristic.overlap).items():
            cores[index], goals[index] = team.cores, team.goal
    worth = heuristic.moving_weight, heuristic.moving_weight * heuristic.weights_share
    aligned = aligned_splits(space, cores, heuristic.loops, worth) if heuristic.is_aligned else {}
    if heuristic.tile_goal and not heuristic.tile_goal.overlaps:
        splits = aligned or {index: best_split(space, index, own, *heuristic[:2]) for index, own in cores.items()}
        draft.cuts[start:stop] = [True] * (stop - start)
        for tiled in least_traffic(space, splits, heuristic.tile_goal.share):
            for index, choice in tiled.items():
                draft.cuts[index] = index == min(tiled)
                _take(draft, index, choice, goals[index])
    else:
        for stack in _stacks(space, start, stop, cores, heuristic):
            draft.cuts[stack.start : stack.stop] = [index == stack.start for index in stack]
            own = {index: cores[index] for index in stack if index in cores}
            for index, choice in _tiled_stack(space, stack, own, aligned, heuristic):
                _take(draft, index, choice, goals[index])


def _tiled_stack(
    space: Space,
    stack: range,
    cores: dict[int, tuple[int, ...]],
    aligned: dict[int, LayerPlan],
    heuristic: SeedingHeuristic,
) -> Iterator[tuple[int, LayerPlan]]:
    indices = list(cores)
    splits = _pipeline(space, indices, heuristic) if heuristic.spread and len(indices) > 1 else aligned
    live_share = max(_live_share(space, index, cores) for index in stack)
    pieces = max(heuristic.pieces, 1 << int(2 * live_share).bit_length() if len(stack) > 1 and aligned else 1)
    lags = _lags(space, indices) if heuristic.stripes > 1 else {}
    for index in indices:
        choice = splits.get(index) or best_split(space, index, cores[index], *heuristic[:2])
        is_alone = (
            heuristic.cycle_price is not None and len(stack) == len(choice.cores) == 1 and space.layers[index].macs
        )
        choice = in_pieces(space, index, choice, heuristic.piece_loops, 1 if is_alone else pieces)
        if heuristic.sum_pieces > 1 and _waits_for_weights(space, index, choice):
            choice = with_size(choice, C, in_pieces(space, index, choice, (C,), heuristic.sum_pieces).tile[C])
        if index in lags:
            width = -(-(choice.partition(space.layers[index].dims)[OX] + max(lags.values())) // heuristic.stripes)
            choice = with_size(choice, OX, width)._replace(scan="stripes", first_stripe=max(width - lags[index], 1))
        roomy = with_room(space, index, choice, heuristic.room_share)
        if heuristic.tile_goal and not is_roomy(space, index, choice):
            roomy = best_tile(space, index, choice, heuristic.tile_goal).choice
        if len(stack) > 1 and heuristic.tile_goal and heuristic.piece_loops == SPACE_LOOPS:
            roomy = roomy._replace(stationary="inputs", order=())  # the layers go down their rows together
        yield index, roomy


def _waits_for_weights(space: Space, index: int, choice: LayerPlan) -> bool:
    estimate = space.estimates[index]
    partition = choice.partition(estimate.dims)
    return estimate.bits(partition, "weights") * space.cycles_per_bit > estimate.cycles(choice.cores[0], partition) / 2


def _take(draft: Draft, index: int, choice: LayerPlan, goal: Goal | None) -> None:
    now = draft.layers[index]
    draft.set(index, choice._replace(minimize=goal or now.minimize, preload=now.preload))


def _stacks(
    space: Space, start: int, stop: int, cores: dict[int, tuple[int, ...]], heuristic: SeedingHeuristic
) -> Iterator[range]:
    def whole_bits(index: int, role: Role) -> float:
        return space.estimates[index].bits(space.layers[index].dims, role)

    room_bits, bits = heuristic.fused_share * space.room_bits(WEIGHTS, frozenset().union(*cores.values())), 0.0
    most_share = heuristic.live_share if heuristic.fuses_large else math.inf
    for index in range(start, stop):
        own = whole_bits(index, "weights")
        is_full = bits + own > room_bits or not room_bits
        # Weights that do not stay come again for each piece, which may cost more than to spill the result.
        fits = (
            bits + own < space.room_bits(WEIGHTS, frozenset(cores.get(index, ())))
            or bits + own < space.live_bits[index]
        )
        if index > start and is_full and (_live_share(space, index, cores) < most_share or not fits):
            yield range(start, index)
            start, bits = index, 0.0
        bits += own
    yield range(start, stop)


def _live_share(space: Space, index: int, cores: dict[int, tuple[int, ...]]) -> float:
    """Of the memories of this layer's cores and the last one's, that earlier results fill as it begins."""
    near = frozenset(core for n in (index - 1, index) for core in cores.get(n, ()))
    return space.live_bits[index] / (space.room_bits(OUTPUTS, near) or math.inf)


def _cores(space: Space, index: int, heuristic: SeedingHeuristic) -> tuple[int, ...]:
    """The cores that suit a layer, and enough of them."""
    by_core = space.estimates[index].by_core
    costs = {core: on_core.total_cycles for core, on_core in by_core.items()}
    ranked = sorted(costs.values())
    most = max(ranked[space.partition_counts(index)[0] - 1], ranked[0] * heuristic.slowest if ranked[0] else 0)
    return tuple(core for core, cost in costs.items() if cost <= most)


def _pipeline(space: Space, indices: list[int], heuristic: SeedingHeuristic) -> dict[int, LayerPlan]:
    """Each layer takes as few cores as keep pace with the stack: the least loaded, and near the layer before."""
    loads, choices = [0.0] * len(space.memories), {}
    suited = {index: _cores(space, index, heuristic) for index in indices}
    work = {index: min(x.total_cycles for x in space.estimates[index].by_core.values()) for index in indices}
    near = suited[indices[0]][0]
    for index in sorted(indices, key=lambda index: len(suited[index])):
        estimate, cores = space.estimates[index], suited[index]
        rivals = sum(work[other] for other in indices if space.cores[other] == space.cores[index])
        due = math.ceil(heuristic.spread * len(space.cores[index]) * work[index] / max(rivals, 1))
        count = min(max(due, space.partition_counts(index)[0]), len(cores))
        ranked = sorted(
            cores, key=lambda c: (loads[c] + estimate.by_core[c].total_cycles / count, space.distances[near, c])
        )
        choice = soonest(options(space, index, tuple(ranked[:count]), heuristic.loops, loads), heuristic.moving_weight)
        partition = list(choice.partition(estimate.dims))
        for number, core in enumerate(choice.cores):
            if choice.shares:
                partition[choice.split[0][0]] = choice.shares[number]
            loads[core] += estimate.cycles(core, tuple(partition))
        choices[index], near = choice, choice.cores[-1]
    return choices


def _lags(space: Space, indices: list[int]) -> dict[int, int]:
    """By how many columns each layer's stripes must trail the first's, so that a stripe needs none to its right."""
    lag_of_tensor: dict[str, int] = {}
    lags = {}
    for index in indices:
        layer, lag = space.layers[index], 0
        for operand in layer.inputs:
            for axis in (axis for axis in operand.axes if dict(axis.terms).get(OX, 0) > 0):
                reach = axis.offset + sum(step * (layer.dims[loop] - 1) for loop, step in axis.terms if loop != OX)
                behind = [lag_of_tensor[s.tensor.name] for s in operand.sources if s.tensor.name in lag_of_tensor]
                lag = max([lag, *((before + reach) // dict(axis.terms)[OX] for before in behind)])
        lag_of_tensor[layer.output.name] = lag
        if layer.dims[OY] > 1 and layer.dims[OX] > 1 and OX not in layer.whole_loops:
            lags[index] = lag
    return lags
