"""Transfers: they queue by channel, and the most urgent one with a free route goes."""

import math

from stream_sim.engine.schedule.heap import pop, precedes, push
from stream_sim.engine.schedule.multicast import grow_tree, join_multicast
from stream_sim.engine.schedule.residencies import FILLED, PLANNED
from stream_sim.engine.schedule.run import World, advance, book, channel_to, end_use, is_complete, occupy, wake
from stream_sim.engine.tiling.nests import UNBOUNDED
from stream_sim.support.jit import NONE, Record, helper, routine


@helper
def offer(world: World, source: int, held_core: int) -> None:
    """Once a residency is complete, its transfers may go to the targets that have room."""
    index = world.plan.residencies[source].first_child if is_complete(world.plan.residencies[source]) else NONE
    while index != NONE:
        child = world.plan.residencies[index]
        if child.stage != PLANNED and world.run.residencies[index].route == NONE:
            request_transfer(world, index)
            memory = world.machine.memories[child.memory]
            if held_core != NONE and (memory.is_offchip or memory.is_buffer):
                world.run.residencies[index].held_core = held_core
                world.run.cores[held_core].stores += 1
        index = child.next_sibling


@helper
def request_transfer(world: World, index: int) -> None:
    run, clock, residency = world.run, world.run.clock[0], world.plan.residencies[index]
    channel_index = channel_to(world, residency.source, index)
    channel = run.channels[channel_index]
    if not channel.has_queue:
        channel.has_queue, channel.queue, run.active_channels[clock.active] = True, NONE, channel_index
        clock.active += 1
    channel.queue = push(run.nodes, channel.queue, len(run.tiles) + index, residency.priority)
    run.residencies[index].start, run.residencies[index].cause = clock.now, clock.event


@helper
def start_transfer(world: World) -> bool:
    """Starts the most urgent transfer that can go now. False if there is none."""
    run, clock = world.run, world.run.clock[0]
    best = best_channel = best_route = NONE
    for slot in range(clock.active - 1, -1, -1):
        channel_index = run.active_channels[slot]
        channel, free_at = run.channels[channel_index], clock.now
        while channel.queue != NONE and run.residencies[channel.queue - len(run.tiles)].route != NONE:
            channel.queue = pop(run.nodes, channel.queue)  # a multicast has served it
        if channel.queue != NONE and (best == NONE or precedes(run.nodes, channel.queue, best)):
            route, free_at = _free_route(world, channel_index, world.plan.residencies[channel.queue - len(run.tiles)])
            if route != NONE:
                best, best_channel, best_route = channel.queue, channel_index, route
        if channel.queue == NONE or free_at > clock.now:
            clock.active -= 1
            channel.has_queue, run.active_channels[slot] = channel.queue != NONE, run.active_channels[clock.active]
            if channel.has_queue:
                clock.asleep = push(run.sleepers, clock.asleep, channel_index, free_at)
    if best == NONE:
        return False
    run.channels[best_channel].queue = pop(run.nodes, best)
    _carry(world, best - len(run.tiles), best_route)
    return True


@helper
def _free_route(world: World, channel_index: int, residency: Record) -> tuple[int, int]:
    """The channel's route that would deliver first, if it is free now. Else NONE, and when to look again."""
    machine, now, channel = world.machine, world.run.clock[0].now, world.machine.channels[channel_index]
    links, wake_at = world.run.links, UNBOUNDED
    for index in range(channel.first_route, channel.end_route):  # ports, at the ends, are what is mostly taken
        first, last = machine.hops[machine.routes[index].first_hop], machine.hops[machine.routes[index].end_hop - 1]
        wake_at = min(wake_at, max(links[first.link].free_at, links[last.link].free_at))
    if wake_at > now:
        return NONE, wake_at
    best, best_start, best_end = NONE, now, UNBOUNDED
    for index in range(channel.first_route, channel.end_route):
        route, start = machine.routes[index], now
        for hop in range(route.first_hop, route.end_hop):
            start = max(start, links[machine.hops[hop].link].free_at)
        has_rivals = channel.end_route - channel.first_route > 1
        end = start + route.latency_cycles + _streaming_cycles(world, route, residency) if has_rivals else start
        if end < best_end:
            best, best_start, best_end = index, start, end
    return best if best_start == now else NONE, best_start


@helper
def cycles_for(bits: int, bits_per_cycle: float) -> int:
    # A bandwidth such as 204.8 is not exact in binary, and must not round a whole quotient up.
    return math.ceil(bits / bits_per_cycle * (1 - 1e-15))


@helper
def _streaming_cycles(world: World, route: Record, residency: Record) -> int:
    cycles = cycles_for(residency.bits, route.bits_per_cycle)
    if len(world.tiling.burst_bits):
        cycles = max(cycles, cycles_for(world.tiling.burst_bits[residency.block], route.offchip_bits_per_cycle))
    return cycles


@routine
def _carry(world: World, index: int, route_index: int) -> None:
    """A transfer holds every link on its route, for its latency and its bits over the narrowest link."""
    run, clock, route = world.run, world.run.clock[0], world.machine.routes[route_index]
    residency, state, event = world.plan.residencies[index], run.residencies[index], len(run.tiles) + index
    has_waited, state.route, state.first_hop = state.start < clock.now, route_index, route.first_hop
    latency_cycles, end = (
        route.latency_cycles,
        _access(world, world.plan.residencies[residency.source].memory, residency, False),
    )
    may_multicast = (route.ends_on_bus or route.can_branch) and (
        residency.next_sibling != NONE or residency.first_child != NONE
    )
    if may_multicast and route.can_branch:
        grow_tree(world, event, route.first_hop, route.end_hop)
    target = last = index
    while target != NONE:
        end = max(end, _access(world, world.plan.residencies[target].memory, residency, True))
        run.residencies[target].carrier = index
        occupy(world, target)
        if may_multicast:
            if target == index:
                last = join_multicast(world, index, last, residency.next_sibling)
            # The children of a rewritten residency want a later version, and a buffer's must wait their turn there.
            if world.plan.residencies[target].last_stage == FILLED and not _is_buffer(world, target):
                last = join_multicast(world, index, last, world.plan.residencies[target].first_child)
            if route.can_branch:
                leaf = world.machine.hops[world.machine.routes[run.residencies[target].route].end_hop - 1].head
                latency_cycles = max(latency_cycles, run.branches[leaf].latency_cycles)
        target = run.residencies[target].next_carried
    state.filled = max(end, clock.now + latency_cycles + _streaming_cycles(world, route, residency))
    if has_waited:
        state.cause = clock.event
    target = index
    while target != NONE:
        for hop in range(
            run.residencies[target].first_hop, world.machine.routes[run.residencies[target].route].end_hop
        ):
            link = run.links[world.machine.hops[hop].link]
            if has_waited and target == index and link.free_at == clock.now:
                state.cause = link.event
            link.free_at, link.event = state.filled, event
            link.busy_cycles += state.filled - clock.now
            link.bits += residency.bits
        target = run.residencies[target].next_carried
    clock.events = push(run.nodes, clock.events, event, state.filled)


@helper
def _is_buffer(world: World, index: int) -> bool:
    return world.machine.memories[world.plan.residencies[index].memory].is_buffer


@helper
def _access(world: World, memory_index: int, residency: Record, is_write: bool) -> int:
    """Counts a transfer's read or write of a memory. Returns the cycle in which its bandwidth lets that end."""
    memory, state, bits = world.machine.memories[memory_index], world.run.memories[memory_index], residency.bits
    if memory.is_offchip and len(world.tiling.burst_bits):
        bits = world.tiling.burst_bits[residency.block]
    if is_write:
        state.written_bits += bits
    else:
        state.read_bits += bits
    shared_port = memory.write_shared_port if is_write else memory.read_shared_port
    return (
        0
        if shared_port == NONE
        else book(world.run, shared_port, cycles_for(bits, world.machine.shared_ports[shared_port]))
    )


@helper
def end_transfer(world: World, carrier: int) -> None:
    run, index = world.run, carrier
    end_use(world, world.plan.residencies[carrier].source)
    while index != NONE:
        advance(world, index)
        offer(world, index, NONE)
        index = run.residencies[index].next_carried
    if run.residencies[carrier].held_core != NONE:
        run.cores[run.residencies[carrier].held_core].stores -= 1
        wake(run, run.residencies[carrier].held_core)
