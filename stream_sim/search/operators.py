"""Crossover and mutation of plans. They go where the parent spends its time, and treat repeated blocks alike."""

import itertools
from collections.abc import Callable
from random import Random
from typing import NamedTuple

from stream_sim.engine.tiling.plan import LayerPlan, Plan
from stream_sim.model.loops import CHANNEL_LOOPS, OX, SPACE_LOOPS, C
from stream_sim.search.attention import AttentionBlocking, best_blocking, fuse
from stream_sim.search.course import Course
from stream_sim.search.draft import Draft
from stream_sim.search.heuristics import lay_out, random_heuristic
from stream_sim.search.reuse import TileGoal, best_tile, is_roomy
from stream_sim.search.seeds import preload_what_fits
from stream_sim.search.sizes import TILE_LOOPS, in_pieces, tile_sizes, with_room, with_size
from stream_sim.search.space import EARLY, IN_TURN, LATE, PREFETCH_DEPTHS, Space, cuts_of
from stream_sim.search.splits import SPLIT_LOOPS, best_split, even_shares, with_shares

_RUN_LENGTHS = (1, 1, 1, 1, 2, 2, 3, 4, 6, 10)


class Parent(NamedTuple):
    """A plan, and what its simulation showed."""

    plan: Plan
    course: Course


class Child(Draft):
    def __init__(self, space: Space, rng: Random, mother: Parent) -> None:
        super().__init__(space, rng, mother.plan)
        self.mother = mother

    def pick(self, among: list[int] | None = None) -> int:
        """A layer: mostly one on the critical path."""
        among = among or self.space.on_chip
        weights = self.mother.course.blame[among]
        if self.rng.random() < 0.3 or not weights.any():
            return self.rng.choice(among)
        return among[int(weights.cumsum().searchsorted(self.rng.random() * weights.sum(), "right")) % len(among)]

    def pick_span(self, lengths: tuple[int, ...] = _RUN_LENGTHS) -> range:
        length = min(self.rng.choice(lengths), len(self.layers))
        start = max(0, min(self.pick() - self.rng.randrange(length), len(self.layers) - length))
        return range(start, start + length)

    def pick_run(self) -> list[int]:
        """Mostly one layer, but often several in a row: neighbours gain from being alike."""
        return [index for index in self.pick_span() if self.space.cores[index]]

    def reshare(self, index: int, split: LayerPlan) -> None:
        """Gives a layer the cores and the split of another plan, in as many tiles as it has now."""
        now, dims = self.layers[index], self.space.layers[index].dims
        choice = now._replace(cores=split.cores, split=split.split, shares=split.shares)
        if self.space.allows(index, choice):
            if self.rng.random() < 0.5:
                old, new = now.partition(dims), choice.partition(dims)
                for loop in (loop for loop in SPLIT_LOOPS if now.tile[loop] < old[loop] != new[loop]):
                    wanted = now.tile[loop] * new[loop] / old[loop]
                    nearest = min((abs(size - wanted), size) for size in tile_sizes(self.space, index, choice, loop))
                    choice = with_size(choice, loop, nearest[1])
            elif not is_roomy(self.space, index, whole := choice._replace(tile=dims)) and self.rng.random() < 0.7:
                choice = best_tile(self.space, index, whole, TileGoal()).choice
            self.set(index, choice)


class Mutation(NamedTuple):
    name: str
    weight: float  # in proportion to what it gains in a second, over many networks
    applies: Callable[[Space], bool]  # whether the mapping leaves it something to change
    mutate: Callable[[Child], None]
    is_local: bool = True  # it changes a few layers in a row


def drawn(mutations: list[Mutation], rng: Random, further_rate: float) -> list[Mutation]:
    """One, or now and then several."""
    count = 1
    while rng.random() < further_rate:
        count += 1
    return rng.choices(mutations, [mutation.weight for mutation in mutations], k=count)


def crossed(space: Space, seed: int, mother: Plan, father: Plan) -> Plan:
    """Takes a run of layers from the father."""
    child = Draft(space, rng := Random(seed), mother)
    start, stop = sorted(rng.sample(range(len(child.layers) + 1), 2))
    child.layers[start:stop], child.cuts[start:stop] = father.layers[start:stop], cuts_of(father)[start:stop]
    return child.plan()


def replayed(space: Space, mother: Plan, changes: list[tuple[Plan, Plan]]) -> Plan:
    """Makes changes that paid off in other plans, where no other has come between. So the gains of siblings add up."""
    genes, prefetch = _genes(mother), mother.prefetch
    for before, after in changes:
        triples = list(zip(genes, _genes(before), _genes(after), strict=True))
        for is_changed, run in itertools.groupby(enumerate(triples), lambda each: each[1][1] != each[1][2]):
            members = list(run) if is_changed else []
            if all(own == old for _, (own, old, _) in members):
                for index, (_, _, new) in members:
                    genes[index] = new
        prefetch = prefetch if before.prefetch == after.prefetch else after.prefetch
    layers, cuts = zip(*genes, strict=True)
    return space.plan(layers, cuts, prefetch, mother.priority)


def _genes(plan: Plan) -> list[tuple[LayerPlan, int]]:
    return list(zip(plan.layers, cuts_of(plan), strict=True))


def repeat_in_alike_layers(child: Child) -> None:
    before, identical = child.mother.plan, child.space.identical
    pairs = zip(child.layers, before.layers, child.cuts, cuts_of(before), strict=True)
    changed = [index for index, (new, old, cut, was_cut) in enumerate(pairs) if new != old or cut != was_cut]
    if not changed:
        return
    margin = child.rng.choice([0, 1])  # of neighbours that must be alike too
    start, stop = max(changed[0] - margin, 0), changed[-1] + 1
    at, length = 0, stop - start
    while at <= len(identical) - length:
        is_apart = abs(at - start) >= length
        if is_apart and identical[at] == identical[start] and identical[at : at + length] == identical[start:stop]:
            for index in changed:
                child.layers[at + index - start] = child.layers[index]
                child.cuts[at + index - start] = child.cuts[index]
            at += length
        else:
            at += 1


# Whole stretches


def _reseed(child: Child) -> None:
    span = child.pick_span((1, 1, 2, 2, 3, 4, 6, 8, 12, 20))
    lay_out(child, span.start, span.stop, random_heuristic(child.space, child.rng))


def _reseed_widely(child: Child) -> None:
    """From the first layer or to the last, since networks change in kind along their depth."""
    count, heuristic = len(child.layers), random_heuristic(child.space, child.rng)
    turn = child.rng.randint(1, count)
    lay_out(child, *child.rng.choice([(0, turn), (0, turn), (turn - 1, count), (0, count)]), heuristic)


# Cores


def _resplit(child: Child) -> None:
    """The best split along some loops, over some cores."""
    space, rng, indices = child.space, child.rng, child.pick_run()
    one, three = (rng.choice([*SPLIT_LOOPS, C]),), tuple(rng.sample(SPLIT_LOOPS, 3))
    loops = rng.choice([one, SPLIT_LOOPS, SPACE_LOOPS, CHANNEL_LOOPS, three])
    moving_weight, share, centre = rng.choice([0, 0.3, 1, 3]), rng.choice([1, 1, 1, rng.random()]), rng.random()
    for index in indices:
        cores = space.cores[index]
        count = max(round(share * len(cores)), space.partition_counts(index)[0])
        near = sorted(cores, key=space.distances[cores[int(centre * len(cores))]].__getitem__)[:count]
        child.reshare(index, best_split(space, index, tuple(sorted(near)), loops, moving_weight))


def _reallocate(child: Child) -> None:
    """Any cores, in any order, and an even split: what no estimate would suggest."""
    space, rng, indices = child.space, child.rng, child.pick_run()
    first = indices[0]
    now, dims = child.layers[first], space.layers[first].dims
    count = len(now.cores) if rng.random() < 0.5 else rng.choice(space.partition_counts(first))
    loops = [loop for loop in (*SPLIT_LOOPS, C) if dims[loop] >= count]
    if count != len(now.cores) or (rng.random() < 0.5 and loops):
        now = now._replace(split=((rng.choice(loops or [C]), count),) if count > 1 else (), shares=())
    cores = rng.sample(space.cores[first], count)
    for index in indices:
        child.reshare(index, now._replace(cores=tuple(cores if rng.random() < 0.3 else sorted(cores))))


def _shift_work(child: Child) -> None:
    """Moves some of a layer from one core to another: mostly from its longest partition to its shortest."""
    rng, simulator = child.rng, child.space.simulator
    for index in child.pick_run() if rng.random() < 0.3 else [child.pick()]:
        choice, cores = child.layers[index], child.space.cores[index]
        cycles: dict[int, float] = dict.fromkeys(cores, 0)
        cycles.update(zip(choice.cores, simulator.partition_cycles(index, choice), strict=True))
        giver, taker = rng.choice(choice.cores), rng.choice(cores)
        if rng.random() < 0.7:
            giver = max(choice.cores, key=cycles.__getitem__)
            taker = min(rng.choices(cores, k=4), key=cycles.__getitem__)
        _move(child, index, giver, taker)


def _relieve_busiest(child: Child) -> None:
    """Moves a layer, or some of it, from the busiest core to a less busy one."""
    space, rng, busy = child.space, child.rng, child.mother.course.busy_cycles
    movable = [index for index in space.on_chip if len(space.cores[index]) > 1]
    used = {core for index in movable for core in child.layers[index].cores}
    if used:
        giver = max(sorted(used), key=lambda core: busy[core] * rng.uniform(0.9, 1))
        index = child.pick([index for index in movable if giver in child.layers[index].cores])
        takers = [core for core in space.cores[index] if core != giver]
        _move(child, index, giver, min(rng.choices(takers, k=2), key=busy.__getitem__))


def _move(child: Child, index: int, giver: int, taker: int) -> None:
    choice, rng, dims = child.layers[index], child.rng, child.space.layers[index].dims
    if taker not in choice.cores and (len(choice.split) > 1 or rng.random() < 0.5):
        child.set(index, choice._replace(cores=tuple(taker if core == giver else core for core in choice.cores)))
    elif len(choice.split) <= 1:
        loop = choice.split[0][0] if choice.split else rng.choice([n for n in SPLIT_LOOPS if dims[n] > 1] or [C])
        sizes = dict(zip(choice.cores, choice.shares or even_shares(dims[loop], len(choice.cores)), strict=True))
        step = child.space.estimates[index].lanes((giver, taker), loop)
        moved = min(step * max(1, sizes[giver] // (step * rng.choice([1, 2, 4, 8, 16]))), sizes[giver])
        sizes[giver] -= moved
        sizes[taker] = sizes.get(taker, 0) + moved
        child.set(index, with_shares(choice, loop, sizes))


def _follow_neighbour(child: Child) -> None:
    """Splits and cuts a layer as one next to it, so that what passes between them stays put."""
    space, index = child.space, child.pick()
    others = [n for n in range(max(index - 3, 0), min(index + 4, len(space.layers))) if n != index and space.cores[n]]
    if not others:
        return
    other = child.rng.choice(others)
    if child.rng.random() < 0.5:
        index, other = other, index
    model, dims, theirs = child.layers[other], space.layers[index].dims, space.layers[other].dims
    has_filters = dims[CHANNEL_LOOPS[1]] > 1
    split = tuple((CHANNEL_LOOPS[has_filters] if n in CHANNEL_LOOPS else n, count) for n, count in model.split)
    is_same = bool(split) and dims[split[0][0]] == theirs[model.split[0][0]]
    choice = child.layers[index]._replace(cores=model.cores, split=split, shares=model.shares if is_same else ())
    if len(dict(split)) < len(split) or not space.allows(index, choice):
        choice = child.layers[index]
    for loop in (loop for loop in SPACE_LOOPS if loop not in space.layers[index].whole_loops):
        choice = with_size(choice, loop, -(-dims[loop] * model.tile[loop] // theirs[loop]))
    child.set(index, choice)


# Tiles


def _retile(child: Child) -> None:
    """Along one loop: the next size up or down, any size, or whole."""
    space, rng, indices = child.space, child.rng, child.pick_run()
    loops = [loop for loop in TILE_LOOPS if space.layers[indices[0]].dims[loop] > 1]
    loop, move = rng.choice(loops or TILE_LOOPS), rng.choice(["up", "up", "down", "down", "down", "any", "whole"])
    for index in indices:
        choice = child.layers[index]
        sizes = tile_sizes(space, index, choice, loop)
        at = sum(size < choice.tile[loop] for size in sizes[:-1])
        to = {"up": at + 1, "down": at - 1, "any": rng.randrange(len(sizes)), "whole": len(sizes)}[move]
        child.set(index, with_size(choice, loop, sizes[max(0, min(to, len(sizes) - 1))]))


def _recut(child: Child) -> None:
    heuristic = random_heuristic(child.space, child.rng)
    for index in child.pick_run():
        choice = in_pieces(child.space, index, child.layers[index], heuristic.piece_loops, heuristic.pieces)
        child.set(index, with_room(child.space, index, choice, heuristic.room_share))


def _refit(child: Child) -> None:
    """The best tile by the closed form, in some share of the room."""
    space, rng = child.space, child.rng
    goal, is_free = TileGoal(rng.random() < 0.8, rng.choice([1, 1, 0.8, 0.6, 0.4, 0.25])), rng.random() < 0.7
    for index in child.pick_run():
        now, dims = child.layers[index], space.layers[index].dims
        most = tuple(size if loop in SPACE_LOOPS and not is_free else dims[loop] for loop, size in enumerate(now.tile))
        if not is_roomy(space, index, now._replace(tile=dims)):
            child.set(index, best_tile(space, index, now._replace(tile=most), goal).choice)


def _reorder(child: Child) -> None:
    for index in child.pick_run():
        choice = child.layers[index]._replace(order=())
        partition = choice.partition(child.space.layers[index].dims)
        loops = [loop for loop in TILE_LOOPS if choice.tile[loop] < partition[loop]]
        if (len(loops) > 2 or (len(loops) == 2 and C in loops)) and child.rng.random() < 0.5:
            child.set(index, choice._replace(order=tuple(child.rng.sample(loops, len(loops)))))
        elif choice.tile[OX] < partition[OX] and child.rng.random() < 0.3:
            child.set(index, choice._replace(scan="stripes" if choice.scan == "rows" else "rows"))
        else:
            child.set(index, choice._replace(stationary="inputs" if choice.stationary == "weights" else "weights"))


def _reblock_attention(child: Child) -> None:
    """All its layers at once, a few steps from the best blocks that trials found."""
    rng, attentions = child.rng, {n: attention for attention in child.space.attentions for n in attention.layers}
    attention = attentions[child.pick(list(attentions))]
    blocking = best_blocking(child, attention)
    for _ in range(rng.randrange(3)):
        blocking = rng.choice(list(blocking.neighbours()))
    rows, keys = (int(size * rng.choice([1, 1, 1.25, 1.5])) for size in blocking[:2])
    fuse(child, attention, AttentionBlocking(rows, keys, *(flag != (rng.random() < 0.2) for flag in blocking[2:])))


def _change_goal(child: Child) -> None:
    """Of a run, or of all the layers that the latency does not wait for."""
    goal, blame, on_chip = child.rng.choice(child.space.goals), child.mother.course.blame, child.space.on_chip
    if goal == "latency" or child.rng.random() < 0.6:
        indices = child.pick_run()
    else:
        span = child.pick_span((4, 16, 64, len(blame)))
        least = child.rng.choice([0, blame.mean()])
        indices = [index for index in on_chip if index in span and blame[index] <= least]
    for index in indices:
        child.set(index, child.layers[index]._replace(minimize=goal))


# Stacks, and fetching ahead


def _fuse(child: Child) -> None:
    """Makes a run of layers one stack, or stacks of one."""
    span, is_cut = child.pick_span((2, 2, 3, 4, 6, 10)), child.rng.random() < 0.35
    child.cuts[span.start + 1 : span.stop] = [is_cut] * (len(span) - 1)


def _move_cut(child: Child) -> None:
    edges = [n for n, (a, b) in enumerate(itertools.pairwise(child.cuts[1:]), 1) if a != b]
    if edges and child.rng.random() < 0.6:
        at = child.rng.choice(edges)
        child.cuts[at], child.cuts[at + 1] = child.cuts[at + 1], child.cuts[at]
    else:
        index = child.pick()
        child.cuts[index] = not child.cuts[index]


def _move_branch(child: Child) -> None:
    """Runs a stack that its neighbour in the model's order does not depend on sooner, or later."""
    space = child.space
    index = child.rng.choice(_branch_starts(space))
    start = max(n for n in range(index + 1) if child.cuts[n] or n == 0)
    start, turn = child.rng.choice([(start, EARLY), (max(start - 1, 0), LATE), (start, LATE), (start, IN_TURN)])
    child.cuts[start] = turn


def _branch_starts(space: Space) -> list[int]:
    return [index for index, producers in enumerate(space.producers) if index and index - 1 not in producers]


def _change_prefetch(child: Child) -> None:
    child.prefetch = child.rng.choice(PREFETCH_DEPTHS)


def _change_preloads(child: Child) -> None:
    if child.rng.random() < 0.3:
        preload_what_fits(child, child.rng.uniform(0.3, 1))
    else:
        index = child.rng.choice(child.space.on_chip)
        child.set(index, child.layers[index]._replace(preload=not child.layers[index].preload))


def _change_priority(child: Child) -> None:
    """Earliest deadline first, or some fixed order."""
    count = len(child.space.constraints.workload.timings)
    child.priority = () if child.priority and child.rng.random() < 0.3 else tuple(child.rng.sample(range(count), count))


def _has_open_priority(space: Space) -> bool:
    return len(space.constraints.workload.timings) > 1 and space.constraints.priority is None


def _always(_: Space) -> bool:
    return True


MUTATIONS = (
    Mutation("reseed", 10, _always, _reseed),
    Mutation("reseed widely", 2, _always, _reseed_widely, False),
    Mutation("resplit", 12, _always, _resplit),
    Mutation("reallocate", 5, _always, _reallocate),
    Mutation("shift work", 10, _always, _shift_work),
    Mutation("relieve busiest", 8, _always, _relieve_busiest),
    Mutation("follow neighbour", 8, _always, _follow_neighbour),
    Mutation("retile", 20, _always, _retile),
    Mutation("recut", 8, _always, _recut),
    Mutation("refit", 6, _always, _refit),
    Mutation("reorder", 4, _always, _reorder),
    Mutation("reblock attention", 5, lambda space: bool(space.attentions), _reblock_attention),
    Mutation("change goal", 6, lambda space: len(space.goals) > 1, _change_goal),
    Mutation("fuse", 3, lambda space: space.constraints.stacks is None, _fuse),
    Mutation("move cut", 4, lambda space: space.constraints.stacks is None, _move_cut),
    Mutation("move branch", 4, lambda x: x.constraints.stacks is None and bool(_branch_starts(x)), _move_branch, False),
    Mutation("change prefetch", 2, lambda space: space.constraints.prefetch is None, _change_prefetch, False),
    Mutation("change preloads", 5, lambda space: space.may_preload, _change_preloads, False),
    Mutation("change priority", 8, _has_open_priority, _change_priority, False),
)
