"""The user's constraints. Whatever they leave open (None) is searched."""

from dataclasses import dataclass
from typing import Literal

Sizes = tuple[tuple[int, int], ...]
"""(loop, number) pairs."""

Stationary = Literal["weights", "inputs"]
Goal = Literal["latency", "energy", "edp", "memory"]


@dataclass(frozen=True)
class Rule:
    match: str  # a layer's name, a glob, or an op type
    cores: tuple[int, ...] | None = None
    split: Sizes | None = None  # parts per loop, the first loop varying slowest; () is "none"
    tile: Sizes | None = None  # a tile's extent per loop; () is "whole"
    stationary: Stationary | None = None  # what consecutive tiles on a core have in common
    minimize: Goal | None = None  # what the mapper minimises inside a tile
    dataflow: int | Literal["best"] | None = None  # an index into the core type's dataflows
    preload: bool | None = None  # whether the weights lie on the cores at cycle 0
    where: str = "mapping"  # file, line and path, to begin an error with


@dataclass(frozen=True)
class Mapping:
    stacks: Literal["auto", "none", "all"] | tuple[tuple[str, ...], ...] = "auto"  # names or globs
    rules: tuple[Rule, ...] = ()
    prefetch: int | Literal["unlimited"] | None = None  # in tiles ahead of the one that runs
    stacks_where: str = "mapping: stacks"

    def __repr__(self) -> str:
        stacks = self.stacks if isinstance(self.stacks, str) else len(self.stacks)
        return f"<Mapping: {len(self.rules)} rules, stacks {stacks}, prefetch {self.prefetch}>"
