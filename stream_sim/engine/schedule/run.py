"""The state of the machine while a schedule is simulated, and the steps that cores, memories and links all take."""

from typing import NamedTuple

from stream_sim.engine.schedule.machine import Machine
from stream_sim.engine.schedule.residencies import Residencies
from stream_sim.engine.tiling.tiler import Tiling
from stream_sim.support.jit import FLAG, INDEX, NONE, NUMBER, Array, Record, helper, record

TILE_RUN = record(start=NUMBER, end=NUMBER, cause=INDEX, rank=INDEX, next_on_core=INDEX)
RESIDENCY_RUN = record(
    start=NUMBER,  # of its residency, and of the transfer that fills it
    filled=NUMBER,  # kept for the carrier
    end=NUMBER,
    cause=INDEX,
    route=INDEX,  # NONE until its transfer starts
    first_hop=INDEX,  # of those on that route which the transfer holds for this residency's sake
    carrier=INDEX,  # the first residency that this transfer fills
    next_carried=INDEX,
    first_waiting=INDEX,  # core
    held_core=INDEX,  # waits for this transfer, since nothing may overlap
)
CORE_RUN = record(
    busy_cycles=NUMBER,
    tile=INDEX,  # running or next
    cursor=INDEX,  # its first access not known to be ready
    done=INDEX,
    stores=INDEX,
    next_waiting=INDEX,
    first_held=INDEX,  # memory, whose next residency is beyond the prefetch depth
    is_busy=FLAG,
    is_crossing=FLAG,  # the host, in the last part of a call
    is_waiting=FLAG,  # for a residency, or for its turn to look again
)
MEMORY_RUN = record(
    free_bits=NUMBER,  # not yet promised to a residency
    used_bits=NUMBER,
    peak_bits=NUMBER,
    changed_at=NUMBER,
    read_bits=NUMBER,
    written_bits=NUMBER,
    next_residency=INDEX,
    next_changed=INDEX,
    next_held=INDEX,
    is_changed=FLAG,
    is_held=FLAG,
)
LINK_RUN = record(free_at=NUMBER, busy_cycles=NUMBER, bits=NUMBER, event=INDEX)
BRANCH_RUN = record(latency_cycles=NUMBER, event=INDEX)  # per node: the last multicast to reach it, and how soon
CHANNEL_RUN = record(queue=INDEX, has_queue=FLAG)
CLOCK = record(
    now=NUMBER,
    depth=NUMBER,
    event=INDEX,
    events=INDEX,
    first_woken=INDEX,
    first_changed=INDEX,
    active=INDEX,  # how many channels are
    asleep=INDEX,  # the heap of those whose routes are all taken
)


class Run(NamedTuple):
    tiles: Array
    residencies: Array
    cores: Array
    memories: Array
    links: Array
    shared_ports: Array  # the cycle up to which each is booked
    shape_counts: Array  # tiles of each shape
    branches: Array
    channels: Array
    active_channels: Array  # those with a queue, and perhaps a free route
    sleepers: Array  # per channel
    nodes: Array  # per event: in its channel's queue, and then among the events
    clock: Array


class Durations(NamedTuple):
    cycles: Array  # per shape
    shared_port_cycles: Array  # [shape, each of its core's shared ports]


class World(NamedTuple):
    tiling: Tiling
    durations: Durations
    machine: Machine
    plan: Residencies
    run: Run


@helper
def wake(run: Run, index: int) -> None:
    core, clock = run.cores[index], run.clock[0]
    if not core.is_waiting:
        core.is_waiting, core.next_waiting, clock.first_woken = True, clock.first_woken, index


@helper
def book(run: Run, shared_port: int, cycles: int) -> int:
    """A shared port serves its users in the order in which they start. Returns when it has served this one."""
    run.shared_ports[shared_port] = max(run.shared_ports[shared_port], run.clock[0].now) + cycles
    return int(run.shared_ports[shared_port])


@helper
def note_change(run: Run, index: int) -> None:
    memory, clock = run.memories[index], run.clock[0]
    if not memory.is_changed:
        memory.is_changed, memory.next_changed, clock.first_changed = True, clock.first_changed, index


@helper
def is_complete(residency: Record) -> bool:
    return residency.stage == residency.last_stage


@helper
def advance(world: World, index: int) -> None:
    """Takes a residency to its next stage, and wakes the cores that wait for it."""
    run, clock, state = world.run, world.run.clock[0], world.run.residencies[index]
    world.plan.residencies[index].stage += 1
    while state.first_waiting != NONE:
        woken, core = state.first_waiting, run.cores[state.first_waiting]
        state.first_waiting, core.next_waiting, clock.first_woken = (
            core.next_waiting,
            clock.first_woken,
            woken,
        )


@helper
def occupy(world: World, index: int) -> None:
    """A block takes room from the start of the transfer or tile that fills it..."""
    residency = world.plan.residencies[index]
    world.run.residencies[index].start = world.run.clock[0].now
    _count_use(world.run, residency.memory, residency.bits)


@helper
def end_use(world: World, index: int) -> None:
    """...to the end of its last use there."""
    residency = world.plan.residencies[index]
    residency.uses_left -= 1
    if residency.uses_left == 0:
        world.run.residencies[index].end = world.run.clock[0].now
        world.run.memories[residency.memory].free_bits += residency.bits
        _count_use(world.run, residency.memory, -residency.bits)
        note_change(world.run, residency.memory)


@helper
def _count_use(run: Run, index: int, bits: int) -> None:
    memory, now = run.memories[index], run.clock[0].now
    if now > memory.changed_at:  # only what lasts a cycle counts towards the peak
        memory.peak_bits, memory.changed_at = max(memory.peak_bits, memory.used_bits), now
    memory.used_bits += bits


@helper
def channel_to(world: World, source: int, target: int) -> int:
    residency = world.plan.residencies[source]
    return world.machine.ways[residency.kind_index, residency.memory, world.plan.residencies[target].memory].channel
