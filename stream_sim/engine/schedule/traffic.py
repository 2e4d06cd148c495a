"""Transfers alone, under the scheduler's own rules."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stream_sim.engine.schedule.flows import is_cycle_over, next_flow, with_more_demands
from stream_sim.engine.schedule.machine import Machine
from stream_sim.engine.schedule.residencies import ADMITTED, FILLED, RESIDENCY, Residencies
from stream_sim.engine.schedule.run import Durations, World, begin_run, run_for
from stream_sim.engine.schedule.transfers import end_transfer, request_transfer, share_bandwidth
from stream_sim.engine.tiling.tiler import Tiling
from stream_sim.support.jit import INDEX, NONE, NUMBER, Array, kernel


class Transfer(NamedTuple):
    start: int
    source: int  # memories
    target: int
    bits: int
    burst_bits: int
    network: int  # NONE is any
    kind: int  # of block


def ends_of(machine: Machine, transfers: Sequence[Transfer]) -> list[int]:
    """The cycle in which each arrives. The earlier start is the more urgent, and then the one listed first."""
    count, order = len(transfers), np.argsort([transfer.start for transfer in transfers], kind="stable")
    starts, sources, targets, bits, burst_bits, networks, kinds = (
        np.array(transfers, NUMBER).reshape(-1, 7)[order].T.copy()
    )
    residencies = np.zeros(2 * count, RESIDENCY)  # the targets, and then the sources
    residencies["memory"], residencies["bits"] = np.append(targets, sources), np.tile(bits, 2)
    residencies["block"] = residencies["priority"] = np.tile(np.arange(count), 2)
    residencies["source"], residencies["stage"] = residencies["block"] + count, ADMITTED
    residencies["last_stage"], residencies["first_child"], residencies["next_sibling"] = FILLED, NONE, NONE
    residencies["kind_index"] = np.tile(kinds, 2)
    nothing = np.empty(0, INDEX)
    tiling = Tiling(nothing, nothing, nothing, nothing, nothing, burst_bits)
    fixed = tiling, Durations(nothing, nothing, nothing), machine, Residencies(residencies, nothing, nothing)
    run = run_for(machine, 0, 2 * count, 0, kinds=int(networks.max(initial=0)) + 2)
    requested = np.full(1, NONE, INDEX)
    while not _simulate(World(*fixed, networks.astype(INDEX), run), starts, requested):
        run = run._replace(flows=with_more_demands(run.flows))
    return list(run.residencies["filled"][np.argsort(order)].tolist())


@kernel
def _simulate(world: World, starts: Array, requested: Array) -> bool:
    """False if it needs more room for demands."""
    state, clock = world.run.flows, world.run.flows.clock[0]
    if requested[0] == NONE:
        begin_run(world.run)
        requested[0] = 0
    while True:
        while requested[0] < len(starts) and starts[requested[0]] <= clock.now:
            request_transfer(world, requested[0])
            requested[0] += 1
        if is_cycle_over(state) and not share_bandwidth(world):
            return False
        if requested[0] < len(starts) and (clock.entries == 0 or starts[requested[0]] < state.agenda[0].cycle):
            clock.now = starts[requested[0]]
        elif clock.entries:
            end_transfer(world, next_flow(state))
        else:
            return True
