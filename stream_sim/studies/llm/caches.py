"""A cache in front of off-chip memory may hold the few blocks that are simulated, though not the whole model."""

from collections.abc import Collection
from dataclasses import replace

from stream_sim.formats.decoders.reader import Pass
from stream_sim.model.hardware.accelerator import Accelerator, OffchipMemory
from stream_sim.model.workload.decoders import cache_tensors
from stream_sim.model.workload.network import Workload, tensor_names


def thrashed(chip: Accelerator, last: Pass) -> list[OffchipMemory]:
    """The memories whose caches have lost a pass's weights and KV cache before the next pass reads them."""
    parts = last.blocks.body(last.sequence), last.blocks.head()
    return [
        memory
        for memory in chip.offchip
        if memory.cache and sum(_read_bits(part, memory, with_experts=True) for part in parts) > memory.cache.size_bits
    ]


def holds_a_block(memories: Collection[OffchipMemory], last: Pass) -> bool:
    """Then one more block would add misses that no further one does."""
    block = last.blocks.body([0])
    return any(x.cache and x.cache.size_bits >= _weight_bits(block, x, with_experts=False) for x in memories)


def with_cold_caches(chip: Accelerator, memories: Collection[OffchipMemory], part: Workload) -> Accelerator:
    """Their caches are just too small for this part of the model, so that it finds nothing of its own there."""

    def cold(memory: OffchipMemory) -> OffchipMemory:
        if memory not in memories or not memory.cache or not (bits := _read_bits(part, memory, with_experts=False)):
            return memory
        return replace(memory, cache=replace(memory.cache, size_bits=min(memory.cache.size_bits, bits - 1)))

    return replace(chip, offchip=tuple(map(cold, chip.offchip))) if memories else chip


def _read_bits(part: Workload, memory: OffchipMemory, with_experts: bool) -> int:
    """A pass reads only some experts, and the next pass others."""
    kv_cache_bits = sum(tensor.size_bits for tensor in cache_tensors(part)) if "inputs" in memory.holds else 0
    return _weight_bits(part, memory, with_experts) + kv_cache_bits


def _weight_bits(part: Workload, memory: OffchipMemory, with_experts: bool) -> int:
    weights = tuple(x.weights for x in part.layers if x.weights and (with_experts or not x.is_routed))
    return sum(part.tensors[name].size_bits for name in set(tensor_names(weights))) if "weights" in memory.holds else 0
