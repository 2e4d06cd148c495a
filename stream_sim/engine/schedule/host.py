"""A host call ends with its operands crossing the off-chip ports, which it holds as a transfer would."""

from stream_sim.engine.schedule.links import cycles_for
from stream_sim.engine.schedule.run import World
from stream_sim.engine.tiling.tiler import READ
from stream_sim.support.jit import Record, helper, routine


@helper
def _port(world: World, access: Record) -> int:
    way = int(world.tiling.blocks[access.block].is_constant) if access.mode == READ else 2
    return world.machine.memories[access.memory].host_ports[way]


@routine
def crossing_cycles(world: World, tile: Record) -> int:
    cycles = 0
    for index in range(tile.first_access, tile.end_access):
        access = world.tiling.accesses[index]
        bits_per_cycle = world.machine.link_rates[_port(world, access)]
        cycles += cycles_for(world.tiling.blocks[access.block].bits, bits_per_cycle)
    return cycles


@routine
def cross(world: World, index: int) -> int:
    """Takes the ports once the transfers on them are done. Returns when it lets them go."""
    run, tile, start = world.run, world.tiling.tiles[index], world.run.clock[0].now
    for access in range(tile.first_access, tile.end_access):
        start = max(start, run.links[_port(world, world.tiling.accesses[access])].free_at)
    cycles = crossing_cycles(world, tile)
    for number in range(tile.first_access, tile.end_access):
        access = world.tiling.accesses[number]
        link, bits = run.links[_port(world, access)], world.tiling.blocks[access.block].bits
        if link.free_at < start + cycles:
            link.free_at, link.event = start + cycles, index
            link.busy_cycles += cycles
        link.bits += bits
        if access.mode == READ:
            run.memories[access.memory].read_bits += bits
        else:
            run.memories[access.memory].written_bits += bits
    return start + cycles
