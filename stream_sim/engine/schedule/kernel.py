"""The discrete-event loop: cores run tiles, memories admit residencies, and links carry transfers.

An event is "tile done", numbered as its tile, or "transfer done", numbered as the first residency that it
fills plus the number of tiles. Events of one cycle go in the order of their numbers.
"""

import numpy as np

from stream_sim.engine.schedule.heap import NODE, pop, push
from stream_sim.engine.schedule.host import cross, crossing_cycles
from stream_sim.engine.schedule.links import end_transfer, offer, request_transfer, start_transfer
from stream_sim.engine.schedule.machine import Machine
from stream_sim.engine.schedule.residencies import FILLED, Residencies
from stream_sim.engine.schedule.run import (
    BRANCH_RUN,
    CHANNEL_RUN,
    CLOCK,
    CORE_RUN,
    LINK_RUN,
    MEMORY_RUN,
    RESIDENCY_RUN,
    TILE_RUN,
    Durations,
    Run,
    World,
    advance,
    book,
    end_use,
    is_complete,
    note_change,
    occupy,
    wake,
)
from stream_sim.engine.tiling.tiler import READ, WRITE, Tiling
from stream_sim.support.jit import INDEX, NONE, NUMBER, Array, helper, kernel


def simulate_events(
    tiling: Tiling,
    durations: Durations,
    order: Array,
    machine: Machine,
    plan: Residencies,
    depth: int,
    links: int,
    fixed_bits: Array,
) -> tuple[int, Run]:
    """Simulates a schedule, using up `plan`. Returns the latency and all that happened."""
    run = Run(
        tiles=np.empty(len(tiling.tiles), TILE_RUN),
        residencies=np.empty(len(plan.residencies), RESIDENCY_RUN),
        cores=np.zeros(len(machine.core_shared_ports), CORE_RUN),
        memories=np.zeros(len(machine.memories), MEMORY_RUN),
        links=np.zeros(links, LINK_RUN),
        shared_ports=np.zeros(len(machine.shared_ports), NUMBER),
        shape_counts=np.zeros(len(durations.cycles), NUMBER),
        branches=np.zeros(machine.node_count, BRANCH_RUN),
        channels=np.zeros(len(machine.channels), CHANNEL_RUN),
        active_channels=np.empty(len(machine.channels), INDEX),
        sleepers=np.empty(len(machine.channels), NODE),
        nodes=np.empty(len(tiling.tiles) + len(plan.residencies), NODE),
        clock=np.zeros(1, CLOCK),
    )
    latency_cycles = _simulate_events(World(tiling, durations, machine, plan, run), order, depth, fixed_bits)
    if latency_cycles == NONE:
        raise RuntimeError("The scheduler deadlocked. This is a fault in stream-sim: please report it.")
    return latency_cycles, run


@kernel
def _simulate_events(world: World, order: Array, depth: int, fixed_bits: Array) -> int:
    run, clock = world.run, world.run.clock[0]
    _begin(world, order, depth, fixed_bits)
    while True:
        while clock.first_changed != NONE:
            _admit_residencies(world, clock.first_changed)
        while clock.first_woken != NONE:
            _start_tile(world, clock.first_woken)
        while clock.asleep != NONE and run.sleepers[clock.asleep].key <= clock.now:
            run.active_channels[clock.active], clock.asleep = clock.asleep, pop(run.sleepers, clock.asleep)
            clock.active += 1
        # Links are granted once all the cycle's events are in, so that the most urgent transfer wins.
        while clock.active and (clock.events == NONE or run.nodes[clock.events].key > clock.now):
            if not start_transfer(world):
                break
        if clock.events == NONE:
            break
        clock.event, clock.now = clock.events, run.nodes[clock.events].key
        clock.events = pop(run.nodes, clock.events)
        if clock.event >= len(run.tiles):
            end_transfer(world, clock.event - len(run.tiles))
        elif world.tiling.tiles[clock.event].core == len(run.cores) - 1 and not run.cores[-1].is_crossing:
            _finish_host_call(world, clock.event)
        else:
            _end_tile(world, clock.event)
    for core in range(len(run.cores)):
        if run.cores[core].tile != NONE:
            return NONE
    for index in range(len(run.memories)):
        run.memories[index].peak_bits = max(run.memories[index].peak_bits, run.memories[index].used_bits)
    return clock.now


@helper
def _begin(world: World, order: Array, depth: int, fixed_bits: Array) -> None:
    run, clock = world.run, world.run.clock[0]
    clock.depth = depth
    clock.event = clock.events = clock.first_woken = clock.first_changed = clock.asleep = NONE
    for position in range(len(order)):
        core = run.cores[world.tiling.tiles[order[position]].core]
        run.tiles[order[position]].rank = core.done
        core.done += 1
    for index in range(len(run.cores)):
        core = run.cores[index]
        core.tile, core.cursor, core.first_held, core.done = NONE, NONE, NONE, 0
        wake(run, index)
    for position in range(len(order) - 1, -1, -1):
        core = run.cores[world.tiling.tiles[order[position]].core]
        run.tiles[order[position]].next_on_core, core.tile = core.tile, order[position]
    for index in range(len(run.memories)):
        memory = run.memories[index]
        memory.free_bits, memory.used_bits = world.machine.memories[index].capacity_bits, fixed_bits[index]
        memory.next_residency = world.plan.first_in_memory[index]
        note_change(run, index)
    for index in range(len(run.residencies)):
        residency, state = world.plan.residencies[index], run.residencies[index]
        state.route = state.next_carried = state.first_waiting = state.held_core = state.end = NONE
        if residency.stage == FILLED and world.machine.memories[residency.memory].is_offchip:
            residency.uses_left += 1  # it is among the fixed bits, and stays
        elif residency.stage == FILLED:
            run.memories[residency.memory].free_bits -= residency.bits
            occupy(world, index)


# Cores


@helper
def _start_tile(world: World, core_index: int) -> None:
    """A core starts its next tile once all that it reads is whole, and there is room for what it writes."""
    run, clock, core = world.run, world.run.clock[0], world.run.cores[core_index]
    clock.first_woken, core.is_waiting = core.next_waiting, False
    if core.is_busy or core.stores or core.tile == NONE:
        return
    tile = world.tiling.tiles[core.tile]
    for access in range(max(core.cursor, tile.first_access), tile.end_access):
        use = world.plan.uses[access]
        if world.plan.residencies[use.residency_index].stage < use.stage:
            awaited = run.residencies[use.residency_index]
            core.cursor, core.is_waiting = access, True
            core.next_waiting, awaited.first_waiting = awaited.first_waiting, core_index
            return
    for access in range(tile.first_access, tile.end_access):
        if world.tiling.accesses[access].mode == WRITE:
            occupy(world, world.plan.uses[access].residency_index)
    end = clock.now + world.durations.cycles[tile.shape_index]
    for number in range(world.machine.core_shared_ports.shape[1]):
        cycles = world.durations.shared_port_cycles[tile.shape_index, number]
        if cycles:
            end = max(end, book(run, world.machine.core_shared_ports[core_index, number], cycles))
    if core_index == len(run.cores) - 1:  # the host works while its operands cross
        end = max(end - crossing_cycles(world, tile), clock.now + world.machine.host_latency_cycles)
    core.is_busy = True
    core.busy_cycles += end - clock.now
    run.shape_counts[tile.shape_index] += 1
    run.tiles[core.tile].start, run.tiles[core.tile].end, run.tiles[core.tile].cause = clock.now, end, clock.event
    clock.events = push(run.nodes, clock.events, core.tile, end)


@helper
def _finish_host_call(world: World, index: int) -> None:
    run, clock = world.run, world.run.clock[0]
    run.cores[-1].is_crossing, run.tiles[index].end = True, cross(world, index)
    clock.events = push(run.nodes, clock.events, index, run.tiles[index].end)


@helper
def _end_tile(world: World, index: int) -> None:
    run, tile = world.run, world.tiling.tiles[index]
    core = run.cores[tile.core]
    core.is_busy, core.tile, core.cursor = False, run.tiles[index].next_on_core, NONE
    core.is_crossing = False
    core.done += 1
    for access in range(tile.first_access, tile.end_access):
        residency = world.plan.uses[access].residency_index
        if world.tiling.accesses[access].mode != READ:
            advance(world, residency)
            offer(world, residency, tile.core if run.clock[0].depth == 0 else NONE)
        end_use(world, residency)
    while core.first_held != NONE:  # the prefetch window has moved
        memory = run.memories[core.first_held]
        note_change(run, core.first_held)
        core.first_held, memory.is_held = memory.next_held, False
    wake(run, tile.core)


# Memories


@helper
def _admit_residencies(world: World, memory_index: int) -> None:
    """A memory gives room to its residencies in their order, as far as room and the prefetch depth allow."""
    run, clock, memory = world.run, world.run.clock[0], world.run.memories[memory_index]
    clock.first_changed, memory.is_changed = memory.next_changed, False
    while memory.next_residency != NONE:
        index = memory.next_residency
        residency = world.plan.residencies[index]
        if residency.bits > memory.free_bits or (
            residency.predecessor != NONE and run.residencies[residency.predecessor].end == NONE
        ):
            return
        core = run.cores[world.tiling.tiles[residency.tile].core]
        if run.tiles[residency.tile].rank > core.done + clock.depth:
            if not memory.is_held:
                memory.is_held, memory.next_held, core.first_held = True, core.first_held, memory_index
            return
        memory.free_bits -= residency.bits
        memory.next_residency = residency.next_in_memory
        advance(world, index)
        if residency.source != NONE and is_complete(world.plan.residencies[residency.source]):
            request_transfer(world, index)
