"""The state of the machine while a schedule plays, and the steps that cores, memories and links all take."""

from typing import NamedTuple

from stream_sim.jit import FLAG, INDEX, NONE, NUMBER, Array, Record, helper, record
from stream_sim.schedule.ledger import Copies
from stream_sim.schedule.machine import Machine
from stream_sim.tiling.tiler import Tiling

TILE_RUN = record(start=NUMBER, end=NUMBER, cause=INDEX, rank=INDEX, next_on_core=INDEX)
COPY_RUN = record(
    start=NUMBER,  # of its stay, and of the transfer that fills it
    filled=NUMBER,  # kept for the carrier
    end=NUMBER,
    cause=INDEX,
    route=INDEX,  # NONE until its transfer starts
    first_hop=INDEX,  # of those on that route which the transfer holds for this copy's sake
    carrier=INDEX,  # the first copy that this transfer fills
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
    first_held=INDEX,  # place, whose next copy is beyond the prefetch depth
    is_busy=FLAG,
    is_crossing=FLAG,  # the host, in the last part of a call
    is_waiting=FLAG,  # for a copy, or for its turn to look again
)
PLACE_RUN = record(
    free_bits=NUMBER,  # not yet promised to a copy
    used_bits=NUMBER,
    peak_bits=NUMBER,
    changed_at=NUMBER,
    read_bits=NUMBER,
    written_bits=NUMBER,
    next_copy=INDEX,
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
    copies: Array
    cores: Array
    places: Array
    links: Array
    budgets: Array  # the cycle up to which each is booked
    shape_counts: Array  # tiles of each shape
    branches: Array
    channels: Array
    active_channels: Array  # those with a queue, and perhaps a free route
    sleepers: Array  # per channel
    nodes: Array  # per event: in its channel's queue, and then among the events
    clock: Array


class Durations(NamedTuple):
    cycles: Array  # per shape
    budget_cycles: Array  # [shape, each of its core's budgets]


class World(NamedTuple):
    tiling: Tiling
    durations: Durations
    machine: Machine
    plan: Copies
    run: Run


@helper
def wake(run: Run, index: int) -> None:
    core, clock = run.cores[index], run.clock[0]
    if not core.is_waiting:
        core.is_waiting, core.next_waiting, clock.first_woken = True, clock.first_woken, index


@helper
def book(run: Run, budget: int, cycles: int) -> int:
    """A shared port serves its users in the order in which they start. Returns when it has served this one."""
    run.budgets[budget] = max(run.budgets[budget], run.clock[0].now) + cycles
    return int(run.budgets[budget])


@helper
def note_change(run: Run, index: int) -> None:
    place, clock = run.places[index], run.clock[0]
    if not place.is_changed:
        place.is_changed, place.next_changed, clock.first_changed = True, clock.first_changed, index


@helper
def is_complete(copy: Record) -> bool:
    return copy.stage == copy.last_stage


@helper
def advance(world: World, index: int) -> None:
    """Takes a copy to its next stage, and wakes the cores that wait for it."""
    run, clock, state = world.run, world.run.clock[0], world.run.copies[index]
    world.plan.copies[index].stage += 1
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
    copy = world.plan.copies[index]
    world.run.copies[index].start = world.run.clock[0].now
    _count_use(world.run, copy.place, copy.bits)


@helper
def end_use(world: World, index: int) -> None:
    """...to the end of its last use there."""
    copy = world.plan.copies[index]
    copy.uses_left -= 1
    if copy.uses_left == 0:
        world.run.copies[index].end = world.run.clock[0].now
        world.run.places[copy.place].free_bits += copy.bits
        _count_use(world.run, copy.place, -copy.bits)
        note_change(world.run, copy.place)


@helper
def _count_use(run: Run, index: int, bits: int) -> None:
    place, now = run.places[index], run.clock[0].now
    if now > place.changed_at:  # only what lasts a cycle counts towards the peak
        place.peak_bits, place.changed_at = max(place.peak_bits, place.used_bits), now
    place.used_bits += bits


@helper
def channel_to(world: World, source: int, target: int) -> int:
    copy = world.plan.copies[source]
    return world.machine.ways[copy.kind_index, copy.place, world.plan.copies[target].place].channel
