"""What a compiler's autotuner does: it times a few splits and tiles of each layer alone, and keeps the best."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

from stream_sim.engine.schedule.simulator import Seams
from stream_sim.engine.tiling.plan import LayerPlan, Plan
from stream_sim.model.loops import OX, OY, OZ, WEIGHTS, B, C, G, K
from stream_sim.model.workload.views import with_item
from stream_sim.search.descent import descend, measure
from stream_sim.search.reuse import TileGoal, best_tile, cut_like
from stream_sim.search.sizes import with_size
from stream_sim.search.space import Space
from stream_sim.search.splits import SPLIT_LOOPS, even_option, options
from stream_sim.support.errors import InputError

_TRIALS, _TRIALS_PER_LAYER = 100, 70  # the layers that take longest get them first
_MOST_ACCESSES = 20_000  # of a trial. A layer of so many tiles overlaps well enough
_MOST_TILES = 1_000  # of a layer that is tuned. Its neighbours had better not cut across more
_MOST_CORES = 256  # of a new split. The blocks that two layers exchange grow with the product of their cores
_LEAST_GAIN = 0.02  # for which a plan may become less plain


def is_better(cost: float, than: float) -> bool:
    return cost < than * (1 - _LEAST_GAIN)


def tuned_plan(space: Space, plain: Plan) -> Plan:
    counts, rules = Counter(space.identical[index] for index in space.on_chip), space.constraints.rules
    is_open = [
        n for n in counts if rules[n].tile_of(space.layers[n].dims) is None or len(space.partition_counts(n)) > 1
    ]
    choices = {index: _double_buffered(space, index, plain.layers[index]) for index in is_open}
    for index in [n for n in is_open if space.layers[n].dims[K] == 1 and choices[n].tile != space.layers[n].dims]:
        neighbours = [space.identical[n] for n in (*space.consumers[index], *space.producers[index])]
        count, other = max(((_tile_count(space, n, choices[n]), n) for n in neighbours if n in is_open), default=(0, 0))
        if count > _MOST_TILES and space.layers[other].dims[K] > 1:
            with suppress(InputError):
                choices[index] = space.settle(index, cut_like(space, index, choices[index], other, choices[other]))
                is_open.remove(index)
    trials = _TRIALS
    for index in sorted(is_open, key=lambda n: -counts[n] * _rough_cycles(space, n, plain.layers[n])):
        if trials > 0 and _tile_count(space, index, choices[index]) <= _MOST_TILES:
            choices[index], spent = _tuned(space, plain, index, choices[index], min(trials, _TRIALS_PER_LAYER))
            trials -= spent
    return plain._replace(
        layers=tuple(choices.get(n, own) for n, own in zip(space.identical, plain.layers, strict=True))
    )


def _tile_count(space: Space, index: int, choice: LayerPlan) -> int:
    return int(space.simulator.fitter.partitions_of(index, choice)[0]["tile_count"].sum())


def _rough_cycles(space: Space, index: int, choice: LayerPlan) -> float:
    estimate = space.estimates[index]
    moving_cycles = estimate.bits(estimate.dims, "inputs", "weights", "outputs") * space.cycles_per_bit
    return estimate.cycles(choice.cores[0], choice.partition(estimate.dims)) + moving_cycles


def _double_buffered(space: Space, index: int, choice: LayerPlan) -> LayerPlan:
    """A layer that does not fit whole leaves room for its next tile, and for the cores that share its memory."""
    estimate, dims = space.estimates[index], space.layers[index].dims
    sharers = max(Counter(space.memories[core][WEIGHTS] for core in choice.cores).values())
    whole = space.settle(index, choice._replace(tile=dims))
    bits = sharers * estimate.bits(choice.partition(dims), "inputs", "weights", "outputs")
    if whole.tile == dims and (sharers == 1 or bits < min(space.capacity_bits[choice.cores[0]])):
        return whole
    goal = TileGoal(overlaps=space.goals[0] != "energy")
    try:
        return space.settle(index, best_tile(space, index, choice._replace(tile=dims), goal).choice)
    except InputError:  # too many tiles
        return whole


def _tuned(space: Space, plan: Plan, index: int, best: LayerPlan, trials: int) -> tuple[LayerPlan, int]:
    """The best that so many trials find, and how many it took."""
    dims, simulator = space.layers[index].dims, space.simulator
    cold = Seams(is_at_hand=simulator.tensor_bits < 0, is_stored=simulator.tensor_bits > 0)

    @cache
    def cost(choice: LayerPlan) -> float:
        try:
            job = simulator.cost_excerpt(plan._replace(layers=with_item(plan.layers, index, choice)), [index])
            return measure(space, simulator.simulate(job, _MOST_ACCESSES, seams=cold).figures)
        except InputError:
            return math.inf

    def cheapest(choices: Iterable[LayerPlan], count: int) -> list[LayerPlan]:
        tried = [
            each for each in dict.fromkeys(choices) if cost.cache_info().currsize < trials and cost(each) < math.inf
        ]
        return sorted(tried, key=cost)[:count]

    if cost(best) < math.inf:
        splits = cheapest([best, *_resplit(space, index, best)], 2)
        # Tiles only shrink, so it also starts from the largest.
        for start in cheapest([*splits, *(space.settle(index, each._replace(tile=dims)) for each in splits)], 4):
            choice = descend(start, lambda each: cheapest(_retiled(space, index, each), 1), cost, _LEAST_GAIN)
            best = choice if is_better(cost(choice), cost(best)) else best
    return best, cost.cache_info().currsize


def _resplit(space: Space, index: int, choice: LayerPlan) -> Iterator[LayerPlan]:
    """The splits that promise most, counting their traffic; and those of them with half the cores."""
    cores = space.cores[index]
    if len(cores) > _MOST_CORES:
        cores = tuple(dict.fromkeys(choice.cores + cores))[: max(_MOST_CORES, len(choice.cores))]
    ranked = sorted(options(space, index, cores, SPLIT_LOOPS), key=lambda o: o.cycles + o.moving_cycles)
    for option in ranked[:3]:
        halved = tuple((loop, -(-count // 2)) for loop, count in option.choice.split[:1] if count > 2)
        for each in (option, even_option(space, index, option.choice.cores[::2], halved)):
            if space.allows(index, each.choice):
                try:
                    yield _double_buffered(space, index, each.choice._replace(preload=choice.preload))
                except InputError:
                    continue


def _retiled(space: Space, index: int, choice: LayerPlan) -> Iterator[LayerPlan]:
    """Tiles of a half and a quarter of the rows, the channels or the sum, which still fill the array."""
    layer, estimate = space.layers[index], space.estimates[index]
    tile = list(map(min, choice.tile, choice.partition(layer.dims)))
    steps = {loop: estimate.lanes(choice.cores, loop) for loop in (B, G, OZ, OY, OX, K, C)}
    loops = [loop for loop, step in steps.items() if tile[loop] > step and loop not in layer.whole_loops]
    outermost = [loop for loop in loops if loop not in (K, C)][:1]
    changed = [choice._replace(stationary="inputs" if choice.stationary == "weights" else "weights")] * (
        choice.tile[K] < layer.dims[K]
    )
    for loop in (*outermost, *(loop for loop in (K, C) if loop in loops)):
        changed += [with_size(choice, loop, steps[loop] * -(-tile[loop] // (n * steps[loop]))) for n in (2, 4)]
    for each in changed:
        try:
            yield space.settle(index, each)
        except InputError:  # too many tiles
            continue
