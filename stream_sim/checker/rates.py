"""How many bits an access moves, and how many cycles an amount takes."""

from fractions import Fraction
from functools import lru_cache
from math import ceil

from stream_sim.checker.geometry import volume
from stream_sim.checker.records import Block, Offchip, Tensor

# A bandwidth such as 204.8 or 1/3 is off by a few parts in 10^16 as a float. Forgive that and no more.
ROUNDING = Fraction(1, 10**14)
# Shared rates are worked out in floats, so a resource may seem to serve this much more than it can.
SLACK_CYCLES, RELATIVE_SLACK = 1e-6, 1e-9


def trusted(per_cycle: float) -> Fraction:
    """The highest rate that a number in the file may stand for."""
    rate = Fraction(per_cycle)
    return rate if rate.denominator == 1 else rate * (1 + ROUNDING)


def demand_of(bits: float, bits_per_cycle: float) -> float:
    """In cycles. It is kept finite, and any more would outlast every schedule."""
    return min(max(bits, 0) / bits_per_cycle, 2.0**64)


def least_cycles(demand: float) -> int:
    """The fewest whole cycles that can serve a demand."""
    return ceil(demand * (1 - RELATIVE_SLACK) - SLACK_CYCLES)


@lru_cache(maxsize=4096)
def cycles_for(amount: int, per_cycle: float) -> int:
    return ceil(amount / trusted(per_cycle))


def burst_bits(block: Block, tensor: Tensor, memory: Offchip) -> int:
    """The bits that `memory` moves for `block`: each contiguous run, rounded up to whole bursts."""
    runs = 1 if block.partial or memory.burst_bits == 1 else volume(block.box) // _run_elements(block, tensor)
    return runs * -(-block.bits // (runs * memory.burst_bits)) * memory.burst_bits


def _run_elements(block: Block, tensor: Tensor) -> int:
    elements = 1
    for axis in reversed(tensor.stored_axes or range(len(tensor.shape))):
        low, high = block.box[axis]
        elements *= high - low
        if high - low < tensor.shape[axis]:
            break
    return elements
