"""The user's constraints. Whatever they leave open (None) is searched."""

from dataclasses import dataclass
from typing import Literal

from stream_sim.model.loops import Extents
from stream_sim.model.patterns import Pattern

Sizes = tuple[tuple[int, int], ...]
"""(loop, number) pairs."""

Stationary = Literal["weights", "inputs"]
Scan = Literal["rows", "stripes"]
GivenStacks = Literal["auto", "none", "all", "attention"] | tuple[tuple[str, ...], ...]  # names or globs
Goal = Literal["latency", "energy", "edp", "memory"]


@dataclass(frozen=True)
class Rule:
    match: str  # a layer's name, a glob, or an op type
    cores: tuple[int, ...] | None = None
    split: Sizes | None = None  # parts per loop, the first loop varying slowest; () is "none"
    shares: tuple[int, ...] | None = None  # with `split`: the proportions of its first loop's parts; () is even
    tile: Sizes | None = None  # a tile's extent per loop; () is "whole"
    tiles: Sizes | None = None  # instead of `tile`: how many each part has along a loop
    stationary: Stationary | None = None  # what consecutive tiles on a core have in common
    scan: Scan | None = None  # along each row of tiles, or down each vertical stripe
    order: tuple[int, ...] | None = None  # instead of those two: the loops over tiles, outermost first
    first_stripe: int | None = None  # the first tile's extent along OX; 0 is that of the rest
    minimize: Goal | None = None  # what the mapper minimises inside a tile
    dataflow: int | Literal["best"] | None = None  # an index into the core type's dataflows
    preload: bool | Literal["auto"] | None = None  # whether the weights lie on the cores at cycle 0; None is no
    input_bits: int | None = None  # of the model's own inputs that the layer reads
    weight_bits: int | None = None
    activation_bits: int | None = None  # of the layer's output
    sparsity: Pattern | Literal["none"] | None = None  # of its weights
    input_density: float | None = None  # the share that is not zero, of the same tensors as the widths
    weight_density: float | None = None
    activation_density: float | None = None
    lenient: bool = False  # as in Stream, what a layer cannot meet is capped or dropped rather than refused
    where: str = "mapping"  # file, line and path, to begin an error with
    network: str = ""  # of a scenario: it matches only this one's layers, and by their own names

    def tile_of(self, part: Extents) -> Extents | None:
        """The tile that it pins for a part of this size, if any."""
        if self.tile is None and self.tiles is None:
            return None
        sizes, counts = dict(self.tile or ()), dict(self.tiles or ())
        return tuple(min(sizes.get(loop, size), -(-size // counts.get(loop, 1))) for loop, size in enumerate(part))


@dataclass(frozen=True)
class Mapping:
    stacks: GivenStacks = "auto"
    rules: tuple[Rule, ...] = ()
    prefetch: int | Literal["unlimited"] | None = None  # in tiles ahead of the one that runs
    stacks_where: str = "mapping: stacks"
    notes: tuple[str, ...] = ()  # on what its file says that has no meaning here
    priority: tuple[str, ...] | None = None  # a scenario's networks, the most urgent first; () is by deadline
    priority_where: str = "mapping: priority"
    network_stacks: tuple[tuple[str, GivenStacks, str], ...] = ()  # network, stacks and where; if `stacks` is auto

    def __repr__(self) -> str:
        stacks = self.stacks if isinstance(self.stacks, str) else len(self.stacks)
        return f"<Mapping: {len(self.rules)} rules, stacks {stacks}, prefetch {self.prefetch}>"
