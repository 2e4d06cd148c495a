"""Lets one transfer fill several memories: on a bus, or along a tree of links."""

from stream_sim.engine.schedule.machine import Machine
from stream_sim.engine.schedule.residencies import ADMITTED
from stream_sim.engine.schedule.run import World, channel_to
from stream_sim.support.jit import NONE, helper, routine


@routine
def join_multicast(world: World, carrier: int, last: int, index: int) -> int:
    """A transfer also fills each of these siblings that has room and is in reach. Returns the last one carried."""
    residencies, states, source = world.plan.residencies, world.run.residencies, world.plan.residencies[carrier].source
    route = world.machine.routes[states[carrier].route]
    for _ in range(len(world.run.memories)):  # any further on are later residencies in the same memories
        if index == NONE:
            break
        channel = channel_to(world, source, index)
        if residencies[index].stage == ADMITTED and states[index].route == NONE and channel != NONE:
            if route.can_branch:
                if world.machine.channels[channel].can_branch:
                    _branch_to(world, carrier, index)
            elif _offers(world.machine, channel, states[carrier].route):
                states[index].route, states[index].first_hop = states[carrier].route, route.end_hop
            if states[index].route != NONE:
                states[last].next_carried, last = index, index
                residencies[residencies[index].source].uses_left -= 1  # never its last: this transfer still uses it
        index = residencies[index].next_sibling
    return last


@helper
def _branch_to(world: World, carrier: int, index: int) -> None:
    """Grows a transfer's tree along one of a residency's routes, if the further links are free and just as fast."""
    machine, run, event = world.machine, world.run, len(world.run.tiles) + carrier
    channel = machine.channels[channel_to(world, world.plan.residencies[index].source, index)]
    for route_index in range(channel.first_route, channel.end_route):
        route, hop = machine.routes[route_index], machine.routes[route_index].end_hop
        if not route.can_branch:
            continue
        is_as_fast = route.bits_per_cycle == machine.routes[run.residencies[carrier].route].bits_per_cycle
        node = machine.hops[hop - 1].head
        while node != NONE and run.branches[node].event != event and is_as_fast and hop > route.first_hop:
            hop -= 1
            node = machine.hops[hop].tail if run.links[machine.hops[hop].link].free_at <= run.clock[0].now else NONE
        if node != NONE and run.branches[node].event == event:
            run.residencies[index].route, run.residencies[index].first_hop = route_index, hop
            grow_tree(world, event, hop, route.end_hop)
            return


@helper
def grow_tree(world: World, event: int, first_hop: int, end_hop: int) -> None:
    branches, latency_cycles = world.run.branches, 0
    for index in range(first_hop, end_hop):
        hop = world.machine.hops[index]
        if hop.tail != NONE:
            if branches[hop.tail].event != event:  # the root
                branches[hop.tail].event, branches[hop.tail].latency_cycles = event, latency_cycles
            branches[hop.head].event = event
            branches[hop.head].latency_cycles = branches[hop.tail].latency_cycles + hop.latency_cycles
        latency_cycles += hop.latency_cycles


@helper
def _offers(machine: Machine, channel: int, route: int) -> bool:
    for index in range(machine.channels[channel].first_route, machine.channels[channel].end_route):
        if machine.routes[index].first_hop == machine.routes[route].first_hop:
            return True
    return False
