"""The discrete-event loop: cores run tiles, memories admit copies, and links carry transfers.

An event is "tile done", numbered as its tile, or "transfer done", numbered as the first copy that it
fills plus the number of tiles. Events of one cycle go in the order of their numbers.
"""

import numpy as np

from stream_sim.jit import INDEX, NONE, NUMBER, Array, helper, kernel
from stream_sim.schedule.heap import NODE, pop, push
from stream_sim.schedule.host import cross, crossing_cycles
from stream_sim.schedule.ledger import FILLED, Copies
from stream_sim.schedule.links import end_transfer, offer, request_transfer, start_transfer
from stream_sim.schedule.machine import Machine
from stream_sim.schedule.run import (
    BRANCH_RUN,
    CHANNEL_RUN,
    CLOCK,
    COPY_RUN,
    CORE_RUN,
    LINK_RUN,
    PLACE_RUN,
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
from stream_sim.tiling.tiler import READ, WRITE, Tiling


def play(
    tiling: Tiling,
    durations: Durations,
    order: Array,
    machine: Machine,
    plan: Copies,
    depth: int,
    links: int,
    fixed_bits: Array,
) -> tuple[int, Run]:
    """Plays a schedule out, using up `plan`. Returns the latency and all that happened."""
    run = Run(
        tiles=np.empty(len(tiling.tiles), TILE_RUN),
        copies=np.empty(len(plan.copies), COPY_RUN),
        cores=np.zeros(len(machine.core_budgets), CORE_RUN),
        places=np.zeros(len(machine.places), PLACE_RUN),
        links=np.zeros(links, LINK_RUN),
        budgets=np.zeros(len(machine.budgets), NUMBER),
        shape_counts=np.zeros(len(durations.cycles), NUMBER),
        branches=np.zeros(machine.node_count, BRANCH_RUN),
        channels=np.zeros(len(machine.channels), CHANNEL_RUN),
        active_channels=np.empty(len(machine.channels), INDEX),
        sleepers=np.empty(len(machine.channels), NODE),
        nodes=np.empty(len(tiling.tiles) + len(plan.copies), NODE),
        clock=np.zeros(1, CLOCK),
    )
    latency_cycles = _play(World(tiling, durations, machine, plan, run), order, depth, fixed_bits)
    if latency_cycles == NONE:
        raise RuntimeError("The scheduler deadlocked. This is a fault in stream-sim: please report it.")
    return latency_cycles, run


@kernel
def _play(world: World, order: Array, depth: int, fixed_bits: Array) -> int:
    run, clock = world.run, world.run.clock[0]
    _begin(world, order, depth, fixed_bits)
    while True:
        while clock.first_changed != NONE:
            _admit_copies(world, clock.first_changed)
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
    for index in range(len(run.places)):
        run.places[index].peak_bits = max(run.places[index].peak_bits, run.places[index].used_bits)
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
    for index in range(len(run.places)):
        place = run.places[index]
        place.free_bits, place.used_bits = world.machine.places[index].capacity_bits, fixed_bits[index]
        place.next_copy = world.plan.first_in_place[index]
        note_change(run, index)
    for index in range(len(run.copies)):
        copy, state = world.plan.copies[index], run.copies[index]
        state.route = state.next_carried = state.first_waiting = state.held_core = state.end = NONE
        if copy.stage == FILLED and world.machine.places[copy.place].is_offchip:
            copy.uses_left += 1  # it is among the fixed bits, and stays
        elif copy.stage == FILLED:
            run.places[copy.place].free_bits -= copy.bits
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
        if world.plan.copies[use.copy_index].stage < use.stage:
            awaited = run.copies[use.copy_index]
            core.cursor, core.is_waiting = access, True
            core.next_waiting, awaited.first_waiting = awaited.first_waiting, core_index
            return
    for access in range(tile.first_access, tile.end_access):
        if world.tiling.accesses[access].mode == WRITE:
            occupy(world, world.plan.uses[access].copy_index)
    end = clock.now + world.durations.cycles[tile.shape_index]
    for number in range(world.machine.core_budgets.shape[1]):
        cycles = world.durations.budget_cycles[tile.shape_index, number]
        if cycles:
            end = max(end, book(run, world.machine.core_budgets[core_index, number], cycles))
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
        copy = world.plan.uses[access].copy_index
        if world.tiling.accesses[access].mode != READ:
            advance(world, copy)
            offer(world, copy, tile.core if run.clock[0].depth == 0 else NONE)
        end_use(world, copy)
    while core.first_held != NONE:  # the prefetch window has moved
        place = run.places[core.first_held]
        note_change(run, core.first_held)
        core.first_held, place.is_held = place.next_held, False
    wake(run, tile.core)


# Memories


@helper
def _admit_copies(world: World, place_index: int) -> None:
    """A memory gives room to its copies in their order, as far as room and the prefetch depth allow."""
    run, clock, place = world.run, world.run.clock[0], world.run.places[place_index]
    clock.first_changed, place.is_changed = place.next_changed, False
    while place.next_copy != NONE:
        index = place.next_copy
        copy = world.plan.copies[index]
        if copy.bits > place.free_bits or (copy.predecessor != NONE and run.copies[copy.predecessor].end == NONE):
            return
        core = run.cores[world.tiling.tiles[copy.tile].core]
        if run.tiles[copy.tile].rank > core.done + clock.depth:
            if not place.is_held:
                place.is_held, place.next_held, core.first_held = True, core.first_held, place_index
            return
        place.free_bits -= copy.bits
        place.next_copy = copy.next_in_place
        advance(world, index)
        if copy.source != NONE and is_complete(world.plan.copies[copy.source]):
            request_transfer(world, index)
