"""The discrete-event loop: cores run tiles, memories admit residencies, and resources serve both tiles and transfers.

A tile's event is numbered as the tile. A transfer's is numbered as the first residency that it fills, plus the number
of tiles.
"""

import numpy as np

from stream_sim.engine.schedule.flows import (
    add_demand,
    drop_flow,
    is_cycle_over,
    largest_demand,
    new_flow,
    next_flow,
    release,
    start_flow,
    with_more_demands,
)
from stream_sim.engine.schedule.frames import Frames
from stream_sim.engine.schedule.machine import Machine
from stream_sim.engine.schedule.residencies import FILLED, Residencies
from stream_sim.engine.schedule.run import (
    Durations,
    Run,
    World,
    advance,
    begin_run,
    end_use,
    is_complete,
    is_short,
    note_change,
    occupy,
    run_for,
    wake,
    wake_all,
)
from stream_sim.engine.schedule.transfers import end_transfer, offer, request_transfer, share_bandwidth
from stream_sim.engine.tiling.tiler import READ, WRITE, Tiling
from stream_sim.model.loops import OUTPUTS
from stream_sim.support.jit import INDEX, NONE, NUMBER, Array, Record, helper, kernel

_ANY_NETWORK = np.empty(0, INDEX)
_NEVER = 2**62


def simulate_events(
    tiling: Tiling,
    durations: Durations,
    order: Array,
    machine: Machine,
    plan: Residencies,
    depth: int,
    fixed_bits: Array,
    kernels: Array,
    routers: Array | int,
    frames: Frames | None,
) -> tuple[int, Run]:
    """Simulates a schedule, using up `plan`. Returns the latency and all that happened.

    `kernels` has the layer or stack of each tile, or is empty if launches take no time.
    `routers` has the `router` of each tile.
    """
    counts = len(tiling.tiles), len(plan.residencies), len(durations.cycles)
    run, is_first = run_for(machine, *counts, frames=len(frames.networks) if frames else 1), True
    run.agents["depth"], run.tiles["launches"], run.tiles["router"] = depth, 0, routers
    run.tiles["frame"] = frames.tile_frames if frames else 0
    if frames:
        timed = run.agents["timed"] = len(frames.releases)
        run.frames["release"][:timed], run.frames["release"][timed:] = frames.releases, _NEVER
    if len(kernels):  # a launch comes before each core's first tile of each
        cores, count = tiling.tiles["core"], len(run.cores)
        on_chip = order[cores[order] < count - 1]
        firsts = np.unique(kernels[on_chip].astype(NUMBER) * count + cores[on_chip], return_index=True)[1]
        run.tiles["kernel"], run.tiles["launches"][on_chip[firsts]] = kernels, 1
    fixed = tiling, durations, machine, plan, _ANY_NETWORK
    while not _simulate_events(World(*fixed, run), order, fixed_bits, is_first):
        run, is_first = run._replace(flows=with_more_demands(run.flows)), False
    if (run.cores["tile"] != NONE).any():
        raise RuntimeError("The scheduler deadlocked. This is a fault in stream-sim: please report it.")
    return int(run.flows.clock["now"][0]), run


@kernel
def _simulate_events(world: World, order: Array, fixed_bits: Array, is_first: bool) -> bool:
    """False if it needs more room for demands."""
    run, agents = world.run, world.run.agents[0]
    if is_first:
        _begin(world, order, fixed_bits)
    while True:
        while agents.first_changed != NONE:
            _admit_residencies(world, agents.first_changed)
        while agents.first_woken != NONE:
            if is_short(world):
                return False
            _start_tile(world, agents.first_woken)
        if is_cycle_over(run.flows) and not share_bandwidth(world):
            return False
        is_over = run.flows.clock[0].entries == 0
        if agents.released < agents.timed and (
            is_over or run.frames[agents.released].release <= run.flows.agenda[0].cycle
        ):
            run.flows.clock[0].now, run.flows.clock[0].event = (
                run.frames[agents.released].release,
                NONE,
            )  # it has no cause
            agents.released += 1
            _wake_everything(run)
            continue
        if is_over:
            break
        flow = next_flow(run.flows)
        if flow.event >= len(run.tiles):
            end_transfer(world, flow)
            _note_stores(world, flow.event)
        elif _needs_launch(run, flow.event, world.tiling.tiles[flow.event].core):
            _end_launch(world, flow)
        else:
            _end_tile(world, flow)
    for index in range(len(run.memories)):
        run.memories[index].peak_bits = max(run.memories[index].peak_bits, run.memories[index].used_bits)
    return True


@helper
def _begin(world: World, order: Array, fixed_bits: Array) -> None:
    run = world.run
    begin_run(run)
    for position in range(len(order)):
        core = run.cores[world.tiling.tiles[order[position]].core]
        state = run.tiles[order[position]]
        core.launches += state.launches
        state.rank, state.launches = core.done, core.launches
        state.end, state.first_waiting, state.launched = NONE, NONE, 0
        core.done += 1
        run.frames[state.frame].left += 1
    for index in range(len(run.cores)):
        core = run.cores[index]
        core.tile, core.last_tile, core.cursor, core.first_held = NONE, NONE, NONE, NONE
        core.done = core.launches = 0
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
        residency = world.plan.residencies[index]
        if residency.stage == FILLED and world.machine.memories[residency.memory].is_offchip:
            residency.uses_left += 1  # it is among the fixed bits, and stays
        elif residency.stage == FILLED:
            run.memories[residency.memory].free_bits -= residency.bits
            occupy(world, index)
        elif run.agents[0].timed and _stored_for(world, index) != NONE:
            run.frames[_stored_for(world, index)].left += 1


# Frames


@helper
def _is_released(run: Run, tile: int) -> bool:
    return bool(run.frames[run.tiles[tile].frame].release <= run.flows.clock[0].now)


@helper
def _stored_for(world: World, index: int) -> int:
    """The frame whose output a transfer takes to this residency off-chip, or NONE."""
    residency = world.plan.residencies[index]
    if residency.source == NONE or not world.machine.memories[residency.memory].is_offchip:
        return NONE
    block = world.tiling.blocks[residency.block]
    return int(world.run.tiles[block.writer].frame) if block.is_output else NONE


@helper
def _note_stores(world: World, event: int) -> None:
    run = world.run
    index = event - len(run.tiles) if run.agents[0].timed and run.flows.events[event].flow == NONE else NONE
    while index != NONE:
        if _stored_for(world, index) != NONE:
            _count_down(run, _stored_for(world, index))
        index = run.residencies[index].next_carried


@helper
def _count_down(run: Run, frame: int) -> None:
    """The end of a frame releases one that the clock does not, so that as many stay in flight."""
    run.frames[frame].left -= 1
    following = frame + run.agents[0].timed
    if run.frames[frame].left == 0 and frame < following < len(run.frames):
        run.frames[following].release = run.flows.clock[0].now
        _wake_everything(run)


@helper
def _wake_everything(run: Run) -> None:
    for index in range(len(run.cores)):
        wake(run, index)
    for index in range(len(run.memories)):
        note_change(run, index)


# Cores


@helper
def _start_tile(world: World, core_index: int) -> None:
    """A core starts its next tile once all that it reads is whole, and there is room for what it writes."""
    run, clock, core = world.run, world.run.flows.clock[0], world.run.cores[core_index]
    run.agents[0].first_woken, core.is_waiting = core.next_waiting, False
    if core.is_busy or core.tile == NONE or not _is_released(run, core.tile):
        return
    if _needs_launch(run, core.tile, core_index):
        _start_launch(world, core_index)
        return
    if core.stores:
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
        if world.tiling.accesses[access].mode == WRITE and not tile.is_in_place:
            occupy(world, world.plan.uses[access].residency_index)
    cost, flow = 2 * tile.shape_index + _keeps_weights(world, core.last_tile, tile), new_flow(run.flows, core.tile)
    for number in range(world.machine.core_ports.shape[1]):
        cycles = world.durations.port_cycles[cost, number]
        if cycles:
            add_demand(run.flows, flow, world.machine.core_ports[core_index, number], float(cycles), False)
    latency_cycles = 0
    if core_index == len(run.cores) - 1:
        latency_cycles = world.machine.host_latency_cycles
        _cross_to_host(world, flow, tile)
    full_cycles = max(float(world.durations.cycles[cost]), latency_cycles + largest_demand(run.flows, flow))
    start_flow(run.flows, flow, full_cycles)
    state, core.is_busy = run.tiles[core.tile], True
    state.start, state.cause, state.cost = clock.now, clock.event, cost
    run.cost_counts[cost] += 1


@helper
def _needs_launch(run: Run, tile: int, core: int) -> bool:
    return bool(run.tiles[tile].launches > run.cores[core].launches)


@helper
def _start_launch(world: World, core_index: int) -> None:
    """Once the results of other kernels that the next tile reads have been computed."""
    run, core = world.run, world.run.cores[core_index]
    tile, state = world.tiling.tiles[core.tile], run.tiles[core.tile]
    for access in range(max(core.cursor, tile.first_access), tile.end_access):
        index = world.tiling.accesses[access].producer
        if index != NONE and run.tiles[index].end == NONE and run.tiles[index].kernel != state.kernel:
            core.cursor, core.is_waiting = access, True
            core.next_waiting, run.tiles[index].first_waiting = run.tiles[index].first_waiting, core_index
            return
    core.is_busy, core.cursor, state.cause = True, NONE, run.flows.clock[0].event
    start_flow(run.flows, new_flow(run.flows, core.tile), float(world.machine.launch_cycles))


@helper
def _end_launch(world: World, flow: Record) -> None:
    """A launch is no event of the schedule. What it starts has the launch's own cause."""
    run, index, state = world.run, world.tiling.tiles[flow.event].core, world.run.tiles[flow.event]
    drop_flow(run.flows, flow.event)
    core = run.cores[index]
    core.is_busy, core.launches, run.flows.clock[0].event = False, core.launches + 1, state.cause
    state.launched = run.flows.clock[0].now
    _go_on(run, index)


@helper
def _keeps_weights(world: World, last_index: int, tile: Record) -> bool:
    """Whether the core's last tile has left this one's weights in place."""
    tiling, layouts = world.tiling, world.durations.weight_layouts
    if last_index == NONE or layouts[tile.shape_index] == 0:
        return False
    last = tiling.tiles[last_index]
    if last.partition != tile.partition or layouts[last.shape_index] != layouts[tile.shape_index]:
        return False
    own, other = tile.first_access, last.first_access
    while True:
        own, other = _next_constant(tiling, own, tile.end_access), _next_constant(tiling, other, last.end_access)
        if own == NONE or other == NONE or tiling.accesses[own].block != tiling.accesses[other].block:
            return own == other
        own, other = own + 1, other + 1


@helper
def _next_constant(tiling: Tiling, first: int, end: int) -> int:
    for index in range(first, end):
        if tiling.blocks[tiling.accesses[index].block].is_constant:
            return index
    return NONE


@helper
def _cross_to_host(world: World, flow: Record, tile: Record) -> None:
    """The host's operands cross the off-chip ports while it works."""
    for index in range(tile.first_access, tile.end_access):
        access = world.tiling.accesses[index]
        block, memory = world.tiling.blocks[access.block], world.run.memories[access.memory]
        port = world.machine.memories[access.memory].host_ports[
            int(block.is_constant) if access.mode == READ else OUTPUTS
        ]
        add_demand(world.run.flows, flow, port, block.bits * world.machine.cycles_per_bit[port], False)
        world.run.flows.resources[port].bits += block.bits
        memory.read_bits += block.bits * (access.mode == READ)
        memory.written_bits += block.bits * (access.mode != READ)


@helper
def _end_tile(world: World, flow: Record) -> None:
    run, index = world.run, flow.event
    tile, state = world.tiling.tiles[index], run.tiles[index]
    release(run.flows, flow)
    drop_flow(run.flows, index)
    core, state.end = run.cores[tile.core], run.flows.clock[0].now
    core.is_busy, core.last_tile, core.tile, core.cursor = False, index, state.next_on_core, NONE
    core.busy_cycles += state.end - state.start
    core.done += 1
    for access in range(tile.first_access, tile.end_access):
        residency = world.plan.uses[access].residency_index
        if world.plan.residencies[residency].is_in_place and world.tiling.accesses[access].mode == WRITE:
            run.memories[world.plan.residencies[residency].memory].free_bits -= world.plan.residencies[residency].bits
            occupy(world, residency)
        if world.tiling.accesses[access].mode != READ:
            advance(world, residency)
            offer(world, residency, tile.core if run.agents[0].depth == 0 else NONE)
        end_use(world, residency)
    wake_all(run, state.first_waiting)
    _count_down(run, state.frame)
    _go_on(run, tile.core)


@helper
def _go_on(run: Run, index: int) -> None:
    """A core is free, and its prefetch window has moved."""
    core = run.cores[index]
    while core.first_held != NONE:
        memory = run.memories[core.first_held]
        note_change(run, core.first_held)
        core.first_held, memory.is_held = memory.next_held, False
    wake(run, index)


# Memories


@helper
def _admit_residencies(world: World, memory_index: int) -> None:
    """A memory gives room to its residencies in their order, as far as room and the prefetch depth allow."""
    run, agents, memory = world.run, world.run.agents[0], world.run.memories[memory_index]
    agents.first_changed, memory.is_changed = memory.next_changed, False
    while memory.next_residency != NONE:
        index = memory.next_residency
        residency = world.plan.residencies[index]
        bits = 0 if residency.is_in_place else residency.bits
        if bits > memory.free_bits or (
            residency.predecessor != NONE and run.residencies[residency.predecessor].end == NONE
        ):
            return
        core, tile = run.cores[world.tiling.tiles[residency.tile].core], run.tiles[residency.tile]
        if not _is_released(run, residency.tile):
            return
        is_early = tile.rank > core.done + agents.depth or tile.launches > core.launches
        if not is_early and tile.router != NONE and residency.kind_index and run.tiles[tile.router].end == NONE:
            is_early, core = True, run.cores[world.tiling.tiles[tile.router].core]
        if is_early:
            if not memory.is_held:
                memory.is_held, memory.next_held, core.first_held = True, core.first_held, memory_index
            return
        memory.free_bits -= bits
        memory.next_residency = residency.next_in_memory
        advance(world, index)
        if residency.source != NONE and is_complete(world.plan.residencies[residency.source]):
            request_transfer(world, index)
        elif residency.source == NONE and world.tiling.blocks[residency.block].is_at_hand:
            occupy(world, index)
            advance(world, index)
            offer(world, index, NONE)
