"""Which residency leaves a full memory first: by Belady's rule, the one whose next use is furthest away."""

from stream_sim.engine.schedule.heap import pop, push
from stream_sim.engine.schedule.residencies import AllocatorState, Bookkeeping, find, is_last_residency
from stream_sim.support.jit import NONE, Record, helper, routine

_NEVER = 1 << 40  # as a position in the order
_LOOK_AHEAD = 64  # accesses of a block, in search of one that will need a buffer's residency


@helper
def next_victim(work: Bookkeeping, memory: Record) -> int:
    while memory.victims != NONE:
        node, memory.victims = memory.victims, pop(work.nodes, memory.victims)
        index = work.node_residencies[node]
        if work.residencies[index].is_alive and work.residencies[index].node == node:
            return index
    return NONE


@routine
def rank_victims(allocator: AllocatorState, memory_index: int) -> None:
    """Gives a key to each residency touched since the last eviction. Memories that never fill pay nothing."""
    work, is_buffer = allocator.work, allocator.machine.memories[memory_index].is_buffer
    memory, state = work.memories[memory_index], work.state[0]
    index, spared, memory.first_touched = memory.first_touched, NONE, NONE
    if memory.ranked_at != state.position:
        spared, memory.first_spared, memory.ranked_at = memory.first_spared, NONE, state.position
    while index != NONE or spared != NONE:
        if index == NONE:
            index, spared = spared, NONE
        residency, following = work.residencies[index], work.residencies[index].next_touched
        residency.is_touched = False
        if residency.is_alive:
            due = _next_miss(allocator, index) if is_buffer else _next_due(allocator, index)
            if state.overlaps and residency.used_at >= memory.used_before and due > 2 * state.position:
                # The tile before may still run, and its room would come too late for a prefetch.
                due = 2 * state.position + 1
                residency.is_touched, residency.next_touched, memory.first_spared = True, memory.first_spared, index
            residency.node, work.node_residencies[state.node_count] = state.node_count, index
            memory.victims = push(work.nodes, memory.victims, residency.node, -due)
            state.node_count += 1
        index = following


@helper
def _next_due(allocator: AllocatorState, index: int) -> int:
    """Twice the position of a residency's next use; one more if that use is by another memory."""
    tiling, _, plan, work = allocator
    residency = plan.residencies[index]
    first = access = work.blocks[residency.block].next_access
    while access != NONE:
        if tiling.accesses[access].memory == residency.memory:
            return 2 * work.accesses[access].position
        access = work.accesses[access].next
    if is_last_residency(tiling, work, residency.block, index):
        return 2 * work.accesses[first].position + 1
    return _NEVER


@helper
def _next_miss(allocator: AllocatorState, index: int) -> int:
    """As `_next_due`, for a buffer: its residency is next used by a core under it, if no level below has it."""
    tiling, machine, plan, work = allocator
    residency = plan.residencies[index]
    first = access = work.blocks[residency.block].next_access
    for _ in range(_LOOK_AHEAD):
        if access == NONE:
            break
        memory = tiling.accesses[access].memory
        while memory != NONE and find(plan, work, residency.block, memory) == NONE:
            memory = machine.memories[memory].buffers[residency.kind_index]
        if memory == residency.memory:
            return 2 * work.accesses[access].position
        access = work.accesses[access].next
    if first != NONE and is_last_residency(tiling, work, residency.block, index):
        return 2 * work.accesses[first].position + 1
    return _NEVER
