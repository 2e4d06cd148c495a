"""Which transfers miss the cache in front of an off-chip memory. They are taken in the order of their tiles."""

import numpy as np

from stream_sim.model.hardware.accelerator import Cache
from stream_sim.support.jit import NUMBER, Array, kernel

_NEVER = -(2**62)


def note_misses(cache: Cache, memory: int, residencies: Array, addresses: Array) -> None:
    """Inferences follow one another, so nothing misses if all that one of them keeps in this memory fits.

    `addresses` are by block. Frames use the same ones.
    """
    there = residencies[["block", "bits"]][residencies["memory"] == memory]
    if there["bits"][np.unique(addresses[there["block"]], return_index=True)[1]].sum() > cache.size_bits:
        rates = cache.miss_bits_per_cycle, cache.write_miss_bits_per_cycle
        _note_misses(residencies, addresses, np.full(len(addresses), _NEVER, NUMBER), memory, cache.size_bits, rates)


@kernel
def _note_misses(
    residencies: Array,
    addresses: Array,
    used_at: Array,
    memory: int,
    size_bits: int,
    bits_per_cycle: tuple[float, float],
) -> None:
    """A block stays until, since its last use, the cache's size in other blocks has come in."""
    missed_bits = 0
    for index in range(len(residencies)):
        residency = residencies[index]
        is_write = residency.memory == memory
        if residency.source >= 0 and (is_write or residencies[residency.source].memory == memory):
            address = addresses[residency.block]
            if missed_bits - used_at[address] + residency.bits > size_bits:
                missed_bits += residency.bits
                residency.miss_cycles = residency.bits / bits_per_cycle[int(is_write)]
            used_at[address] = missed_bits
