"""The cost of one loop nest, access by access."""

from typing import NamedTuple

import numpy as np

from stream_sim.cost.counts import count_residents, count_returns, measure, room_bits, traffic, unroll
from stream_sim.cost.problem import SIDE_OF_FLOW, Problem
from stream_sim.cost.timing import Clockwork, clockwork_for, count_cycles
from stream_sim.hardware.model import FLOWS
from stream_sim.jit import NONE, REAL, Array, kernel


class Traffic(NamedTuple):
    elements: int
    bits: int
    energy_pj: float


class NestCost(NamedTuple):
    cycles: int
    steps: int
    energy_pj: float
    traffic: dict[tuple[int, int, int], Traffic]  # by memory, stream and flow
    room_bits: list[int]  # by memory: what one instance must hold
    port_cycles: list[float]


def nest_cost(problem: Problem, factors: Array, moves: Array) -> NestCost:
    """`moves` give each feed's tile, and are completed here."""
    clock = clockwork_for(problem)
    flows, rooms = np.zeros((len(moves), len(FLOWS), 3), REAL), np.zeros(len(problem.memories), REAL)
    cycles = _cost(problem, factors, moves, moves[:1].copy(), clock, flows, rooms)
    accesses = {}
    for feed, rows in zip(problem.feeds, flows.tolist(), strict=True):
        for flow, (elements, bits, charged_bits) in enumerate(rows):
            if elements and (memory := int(feed.memory[SIDE_OF_FLOW[flow]])) != NONE:
                energy_pj = charged_bits * float(feed.pj_per_bit[flow])
                accesses[memory, int(feed.stream), flow] = Traffic(round(elements), round(bits), energy_pj)
    task = problem.task[0]
    energy_pj = float(task.points * task.ops_per_point * task.op_pj) + sum(a.energy_pj for a in accesses.values())
    return NestCost(
        int(cycles), int(task.steps), energy_pj, accesses, rooms.astype(int).tolist(), clock.loads[0].tolist()
    )


@kernel
def _cost(
    problem: Problem, factors: Array, moves: Array, spare: Array, clock: Clockwork, flows: Array, rooms: Array
) -> float:
    unroll(problem, factors)
    count_residents(problem, spare[0])
    for index in range(len(moves)):
        feed, move = problem.feeds[index], moves[index]
        measure(problem, feed, move)
        count_returns(problem, feed, moves, move, True)
        for flow in range(4):
            flows[index, flow, 0], flows[index, flow, 1], flows[index, flow, 2] = traffic(problem, feed, move, flow)
    for memory in range(len(rooms)):
        rooms[memory] = room_bits(problem, moves, len(moves), memory)
    return count_cycles(problem, moves, len(moves), clock)
