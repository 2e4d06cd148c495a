"""The state of the machine while a schedule is simulated, and the steps that cores, memories and links all take."""

from typing import NamedTuple

import numpy as np

from stream_sim.engine.schedule.flows import Flows, begin_flows, flows_for
from stream_sim.engine.schedule.machine import Machine
from stream_sim.engine.schedule.residencies import Residencies
from stream_sim.engine.schedule.routes import list_routes, room_for_routes
from stream_sim.engine.tiling.tiler import Tiling
from stream_sim.support.jit import FLAG, INDEX, NONE, NUMBER, Array, Record, helper, record

TILE_RUN = record(
    start=NUMBER,
    end=NUMBER,
    frame=INDEX,
    cause=INDEX,
    rank=INDEX,  # on its core
    launches=INDEX,  # that its core must have done before it
    kernel=INDEX,  # its layer or stack, if those are launched
    router=INDEX,  # the tile whose end tells which weights it needs, or NONE
    first_waiting=INDEX,  # core, with a launch
    launched=NUMBER,  # the cycle in which its own launch ends
    next_on_core=INDEX,
    cost=INDEX,
)
RESIDENCY_RUN = record(
    start=NUMBER,  # of its residency, and of the transfer that fills it
    sent=NUMBER,  # these are kept for the carrier
    filled=NUMBER,
    end=NUMBER,
    cause=INDEX,
    stripes=INDEX,
    carrier=INDEX,  # the first residency that its transfer fills; NONE until that starts
    next_carried=INDEX,
    first_waiting=INDEX,  # core
    held_core=INDEX,  # waits for this transfer, since nothing may overlap
)
CORE_RUN = record(
    busy_cycles=NUMBER,
    tile=INDEX,  # running or next
    last_tile=INDEX,
    cursor=INDEX,  # its first access not known to be ready
    done=INDEX,
    launches=INDEX,
    stores=INDEX,
    next_waiting=INDEX,
    first_held=INDEX,  # memory, whose next residency is beyond the prefetch depth, a launch or a router
    is_busy=FLAG,
    is_waiting=FLAG,  # for a residency or a tile, or for its turn to look again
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
FRAME_RUN = record(release=NUMBER, left=INDEX)  # nothing is done for it sooner; its tiles, and its outputs to store
BRANCH = record(latency_cycles=NUMBER, event=INDEX)  # per node: the last multicast to reach it, and how soon
QUEUE = record(
    head=INDEX,  # an event
    behind=INDEX,  # a heap of them
    first_choice=INDEX,  # its routes, once they are listed
    end_choice=INDEX,
    is_open=FLAG,
)
AGENTS = record(
    depth=NUMBER,
    first_woken=INDEX,
    first_changed=INDEX,
    choices=INDEX,
    timed=INDEX,  # the frames that are released by the clock: the first so many
    released=INDEX,  # of those, so far
)
_KEPT_CHOICES = 2**16


class Run(NamedTuple):
    tiles: Array
    residencies: Array
    cores: Array
    memories: Array
    cost_counts: Array  # tiles of each cost
    branches: Array
    queues: Array  # [kind of block, source memory, target memory]
    choices: Array  # the queues' routes. Those beyond `_KEPT_CHOICES` are listed anew each time
    agents: Array
    flows: Flows
    frames: Array


class Durations(NamedTuple):
    """Each shape of tile has two costs: its own, and then that with its weights in place."""

    cycles: Array  # by cost
    port_cycles: Array  # [cost, each of its core's ports]
    weight_layouts: Array  # by shape: equal if the weights lie alike in inner memories; 0 if they do not stay


class World(NamedTuple):
    tiling: Tiling
    durations: Durations
    machine: Machine
    plan: Residencies
    networks: Array  # by residency: the one that its transfer must take, or NONE. Empty if any will do for all
    run: Run


def run_for(
    machine: Machine, tile_count: int, residency_count: int, cost_count: int, kinds: int = 2, frames: int = 1
) -> Run:
    memories, events = len(machine.memories), tile_count + residency_count
    return Run(
        tiles=np.empty(tile_count, TILE_RUN),
        residencies=np.empty(residency_count, RESIDENCY_RUN),
        cores=np.zeros(len(machine.core_ports), CORE_RUN),
        memories=np.zeros(memories, MEMORY_RUN),
        cost_counts=np.zeros(cost_count, NUMBER),
        branches=np.empty(len(machine.routing.tables.nodes), BRANCH),
        queues=np.zeros((kinds, memories, memories), QUEUE),
        choices=room_for_routes(machine.routing, _KEPT_CHOICES),
        agents=np.zeros(1, AGENTS),
        flows=flows_for(len(machine.cycles_per_bit), tile_count, events, 6 * events + 2 * most_demands(machine)),
        frames=np.zeros(frames, FRAME_RUN),
    )


@helper
def most_demands(machine: Machine) -> int:
    """Of one flow: one on each resource, and a longest route for each stripe."""
    return len(machine.cycles_per_bit) + machine.most_stripes * (len(machine.routing.tables.nodes) + 1)


@helper
def is_short(world: World) -> bool:
    """Kernels allocate nothing, so one that has no room for another flow's demands returns, and is called again."""
    state = world.run.flows
    return bool(state.clock[0].demands + most_demands(world.machine) > len(state.demands))


@helper
def begin_run(run: Run) -> None:
    begin_flows(run.flows)
    run.agents[0].first_woken = run.agents[0].first_changed = NONE
    for node in range(len(run.branches)):
        run.branches[node].event = NONE
    for index in range(len(run.residencies)):
        state = run.residencies[index]
        state.carrier = state.next_carried = state.first_waiting = state.held_core = state.end = NONE


@helper
def wake(run: Run, index: int) -> None:
    core, agents = run.cores[index], run.agents[0]
    if not core.is_waiting:
        core.is_waiting, core.next_waiting, agents.first_woken = True, agents.first_woken, index


@helper
def note_change(run: Run, index: int) -> None:
    memory, agents = run.memories[index], run.agents[0]
    if not memory.is_changed:
        memory.is_changed, memory.next_changed, agents.first_changed = True, agents.first_changed, index


@helper
def is_complete(residency: Record) -> bool:
    return residency.stage == residency.last_stage


@helper
def advance(world: World, index: int) -> None:
    """Takes a residency to its next stage, and wakes the cores that wait for it."""
    world.plan.residencies[index].stage += 1
    wake_all(world.run, world.run.residencies[index].first_waiting)
    world.run.residencies[index].first_waiting = NONE


@helper
def wake_all(run: Run, first_waiting: int) -> None:
    agents = run.agents[0]
    while first_waiting != NONE:
        woken, core = first_waiting, run.cores[first_waiting]
        first_waiting, core.next_waiting, agents.first_woken = core.next_waiting, agents.first_woken, woken


@helper
def occupy(world: World, index: int) -> None:
    """A block takes room from the start of the transfer or tile that fills it..."""
    residency = world.plan.residencies[index]
    world.run.residencies[index].start = world.run.flows.clock[0].now
    _count_use(world.run, residency.memory, residency.bits)


@helper
def end_use(world: World, index: int) -> None:
    """...to the end of its last use there."""
    residency = world.plan.residencies[index]
    residency.uses_left -= 1
    if residency.uses_left == 0:
        world.run.residencies[index].end = world.run.flows.clock[0].now
        world.run.memories[residency.memory].free_bits += residency.bits
        _count_use(world.run, residency.memory, -residency.bits)
        note_change(world.run, residency.memory)


@helper
def _count_use(run: Run, index: int, bits: int) -> None:
    memory, now = run.memories[index], run.flows.clock[0].now
    if now > memory.changed_at:  # only what lasts a cycle counts towards the peak
        memory.peak_bits, memory.changed_at = max(memory.peak_bits, memory.used_bits), now
    memory.used_bits += bits


@helper
def choices_of(world: World, kind: int, source: int, target: int) -> tuple[int, int]:
    """Where the routes between two memories begin and end among the choices."""
    run, queue = world.run, world.run.queues[kind, source, target]
    first, end = queue.first_choice, queue.end_choice
    if first == end:
        first = run.agents[0].choices
        end = first + list_routes(world.machine.routing, kind, source, target, run.choices[first:], True)
        if end <= _KEPT_CHOICES:
            queue.first_choice, queue.end_choice, run.agents[0].choices = first, end, end
    return first, end


@helper
def burst_bits_of(world: World, residency: Record) -> int:
    """What a transfer costs at its port: whole bursts, if one end is off-chip."""
    memories, bursts = world.machine.memories, world.tiling.burst_bits
    source = world.plan.residencies[residency.source].memory
    has_bursts = len(bursts) and (memories[source].is_offchip or memories[residency.memory].is_offchip)
    return int(bursts[residency.block] if has_bursts else residency.bits)
