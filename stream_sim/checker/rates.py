"""How many bits an access moves, and how many cycles an amount takes."""

from fractions import Fraction
from functools import lru_cache
from math import ceil

from stream_sim.checker.geometry import volume
from stream_sim.checker.records import Block, Offchip, Tensor

# A bandwidth such as 204.8 or 1/3 is off by a few parts in 10^16 as a float. Forgive that and no more.
ROUNDING = Fraction(1, 10**14)


def trusted(per_cycle: float) -> Fraction:
    """The highest rate that a number in the file may stand for."""
    rate = Fraction(per_cycle)
    return rate if rate.denominator == 1 else rate * (1 + ROUNDING)


@lru_cache(maxsize=4096)
def cycles_for(amount: int, per_cycle: float) -> int:
    return ceil(amount / trusted(per_cycle))


def burst_bits(block: Block, tensor: Tensor, memory: Offchip) -> int:
    """The bits that `memory` moves for `block`: each contiguous run, rounded up to whole bursts."""
    runs = 1 if block.partial else volume(block.box) // _run_elements(block, tensor)
    return runs * -(-block.bits // (runs * memory.burst_bits)) * memory.burst_bits


def _run_elements(block: Block, tensor: Tensor) -> int:
    elements = 1
    for axis in reversed(tensor.stored_axes or range(len(tensor.shape))):
        low, high = block.box[axis]
        elements *= high - low
        if high - low < tensor.shape[axis]:
            break
    return elements
