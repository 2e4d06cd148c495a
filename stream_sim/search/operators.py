"""Crossover and mutation of plans."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from stream_sim.loops import SPACE_LOOPS
from stream_sim.search.seeds import in_pieces
from stream_sim.search.space import PREFETCH_DEPTHS, SPLIT_LOOPS, TILE_LOOPS, Space, cuts_of
from stream_sim.tiling.plan import LayerPlan, Plan

_CROSSOVER_RATE = 0.3
_FURTHER_MUTATION_RATE = 0.35


@dataclass
class _Child:
    space: Space
    rng: Random
    layers: list[LayerPlan]
    is_cut: list[bool]
    prefetch: int | None

    def set(self, index: int, choice: LayerPlan) -> None:
        self.layers[index] = self.space.settle(index, choice)

    def pick_layers(self) -> list[int]:
        """Mostly one layer, but often a run: neighbours gain from being alike."""
        on_chip = self.space.on_chip
        first = self.rng.randrange(len(on_chip))
        return on_chip[first : first + self.rng.choice([1, 1, 1, 1, 2, 3, 6])]


def offspring(space: Space, rng: Random, mother: Plan, father: Plan) -> Plan:
    child = _Child(space, rng, list(mother.layers), cuts_of(mother), mother.prefetch)
    is_crossed = rng.random() < _CROSSOVER_RATE
    if is_crossed:
        start, stop = sorted(rng.sample(range(len(child.layers) + 1), 2))
        child.layers[start:stop], child.is_cut[start:stop] = (
            father.layers[start:stop],
            cuts_of(father)[start:stop],
        )
    mutates = not is_crossed or rng.random() < _FURTHER_MUTATION_RATE
    while mutates and space.on_chip:
        rng.choices(list(_MUTATIONS), list(_MUTATIONS.values()))[0](child)
        mutates = rng.random() < _FURTHER_MUTATION_RATE
    return space.plan(child.layers, child.is_cut, child.prefetch)


def _reallocate(child: _Child) -> None:
    """Other cores and another split, the same for a run of layers as far as they allow."""
    space, rng, indices = child.space, child.rng, child.pick_layers()
    counts, now = space.part_counts(indices[0]), child.layers[indices[0]].cores
    count = len(now) if rng.random() < 0.4 else rng.choice([rng.choice(counts), counts[-1], counts[0]])
    splits = space.splits(indices[0], count)
    if not splits:
        return
    others = [core for core in space.cores[indices[0]] if core not in now]
    if rng.random() < 0.6:  # stay on the present cores as far as possible
        cores = (rng.sample(now, len(now)) + rng.sample(others, len(others)))[:count]
    else:
        cores = rng.sample(space.cores[indices[0]], count)
    split = rng.choice(rng.choice([splits, [split for split in splits if len(split) < 2] or splits]))
    cores = cores if rng.random() < 0.15 else sorted(cores)
    for index in indices:
        if (
            count in space.part_counts(index)
            and set(cores) <= set(space.cores[index])
            and split in space.splits(index, count)
        ):
            child.set(index, child.layers[index]._replace(cores=tuple(cores), split=split))


def _speed_up(child: _Child) -> None:
    loops = child.rng.choice([SPLIT_LOOPS, SPACE_LOOPS, SPLIT_LOOPS[:2], ()])
    for index in child.pick_layers():
        fastest = child.space.fastest(index, loops)
        child.set(index, child.layers[index]._replace(cores=fastest.cores, split=fastest.split))


def _retile(child: _Child) -> None:
    """Along one loop: the next size up or down, any size, or whole."""
    space, rng, indices = child.space, child.rng, child.pick_layers()
    loops = [loop for loop in TILE_LOOPS if space.layers[indices[0]].dims[loop] > 1]
    loop, move = rng.choice(loops or TILE_LOOPS), rng.choice(["up", "up", "down", "down", "any", "whole"])
    for index in indices:
        choice = child.layers[index]
        sizes = space.tile_sizes(index, choice.cores[0], choice.split, loop)
        at = sum(size < choice.tile[loop] for size in sizes[:-1])
        to = {"up": at + 1, "down": at - 1, "any": rng.randrange(len(sizes)), "whole": len(sizes)}[move]
        size = sizes[max(0, min(to, len(sizes) - 1))]
        child.set(index, choice._replace(tile=(*choice.tile[:loop], size, *choice.tile[loop + 1 :])))


def _fuse(child: _Child) -> None:
    """A stack of a run of layers, in tiles of rows: whole tiles could not interleave."""
    first = child.rng.randrange(len(child.layers))
    count = child.rng.choice([2, 4, 8, 16, 64])
    for index in range(first, min(first + child.rng.choice([2, 2, 3, 5, 8]), len(child.layers))):
        child.is_cut[index] &= index == first
        child.set(index, in_pieces(child.space, index, child.layers[index], SPACE_LOOPS, count))


def _flip_cut(child: _Child) -> None:
    child.is_cut[child.rng.randrange(len(child.layers))] ^= True


def _change_prefetch(child: _Child) -> None:
    child.prefetch = child.rng.choice(PREFETCH_DEPTHS)


def _change_stationary(child: _Child) -> None:
    for index in child.pick_layers():
        choice = child.layers[index]
        child.set(index, choice._replace(stationary="inputs" if choice.stationary == "weights" else "weights"))


def _change_goal(child: _Child) -> None:
    goal = child.rng.choice(child.space.goals)
    for index in child.pick_layers():
        child.set(index, child.layers[index]._replace(minimize=goal))


_MUTATIONS: dict[Callable[[_Child], None], int] = {
    _reallocate: 30,
    _speed_up: 5,
    _retile: 35,
    _fuse: 6,
    _flip_cut: 10,
    _change_prefetch: 5,
    _change_stationary: 3,
    _change_goal: 6,
}
