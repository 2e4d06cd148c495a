"""A lower bound, as plain data."""

import math
from dataclasses import dataclass, field
from typing import Literal

Resource = Literal["offchip", "links", "buffer", "memory", "dma", "cores", "host", "phases", "chain", "launch"]


@dataclass(frozen=True)
class Limit:
    """One reason why no plan takes fewer than so many cycles."""

    kind: Resource
    resource: str
    cycles: float


@dataclass(frozen=True, repr=False)
class Bound:
    """No plan is faster than `latency_cycles`, and none spends less than `energy_pj`."""

    latency_cycles: int
    energy_pj: float
    resource: str  # what sets the latency
    resource_kind: Resource
    latency_terms: tuple[Limit, ...]  # the largest first, which is the bound
    energy_terms: dict[str, float] = field(hash=False)  # they add up, under the names of `energy_breakdown`

    def __repr__(self) -> str:
        return f"<Bound: {self.latency_cycles:,} cycles, set by {self.resource}; {self.energy_pj:.4g} pJ>"


def whole_cycles(cycles: float) -> int:
    """The error of a float must not round a whole number up."""
    return math.ceil(cycles * (1 - 1e-10))


def offchip_text(name: str) -> str:
    """An off-chip memory, as in "the dram port"."""
    return "off-chip" if name == "offchip" else name
