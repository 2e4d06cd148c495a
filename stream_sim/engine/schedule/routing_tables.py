"""Routing tables: at each node, the next link towards each terminal.

A *terminal* is the nodes of a memory, or those where a port attaches. A *plane* is one network under one metric:
the fewest hops or, if its links differ in width, the widest route.
"""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.support.jit import FLAG, INDEX, NONE, NUMBER, REAL, Array, Record, helper, kernel, record

LINK = record(
    cycles_per_bit=REAL,
    pj_per_bit=REAL,
    latency_cycles=NUMBER,
    network=INDEX,
    dimension=INDEX,
    first_tail=INDEX,  # among the members
    end_tail=INDEX,
    first_head=INDEX,
    end_head=INDEX,
    is_bus=FLAG,
    is_interface=FLAG,
)
NODE = record(first_in=INDEX, end_in=INDEX, first_out=INDEX, end_out=INDEX, is_controller=FLAG)
PLANE = record(network=INDEX, is_widest=FLAG)  # a widest plane follows that of the fewest hops
STEP = record(link=INDEX, node=INDEX, hops=INDEX, cycles_per_bit=np.float32, pj_per_bit=np.float32)  # to the goal


class Tables(NamedTuple):
    links: Array
    nodes: Array
    leaving: Array  # links, by the node that they leave
    terminals: Array  # where each begins among the members
    members: Array  # nodes
    planes: Array
    steps: Array  # [plane, goal, node]. Out of reach, `hops` is NONE; at the goal, `link` is
    origins: Array  # [plane, start, goal]: the node of `start` where the route begins, or NONE


def networks_of(accelerator: Accelerator) -> list[str]:
    return list(dict.fromkeys(link.network for link in accelerator.links if link.network is not None))


def tables_of(accelerator: Accelerator, terminals: list[tuple[int, ...]]) -> Tables:
    members, networks, rows = [node for nodes in terminals for node in nodes], networks_of(accelerator), []
    entering, leaving = ([list[int]() for _ in range(accelerator.node_count)] for _ in range(2))
    for index, link in enumerate(accelerator.links):
        ends = {"link": (link.cores[:1], link.cores[1:]), "bus": (link.cores, link.cores), "port": ((), ())}[link.kind]
        spans = []
        for own, by_node in zip(ends, (leaving, entering), strict=True):
            spans += [len(members), len(members) + len(own)]
            members += own
            for node in own:
                by_node[node].append(index)
        costs = 1 / link.bits_per_cycle, link.pj_per_bit, link.latency_cycles
        network = NONE if link.network is None else networks.index(link.network)
        dimension = NONE if link.dimension is None else link.dimension
        rows.append((*costs, network, dimension, *spans, link.kind == "bus", link.is_interface))
    links, nodes = np.array(rows, LINK), np.zeros(accelerator.node_count, NODE)
    for way, by_node in (("in", entering), ("out", leaving)):
        edges = list(accumulate(map(len, by_node), initial=0))
        nodes[f"first_{way}"], nodes[f"end_{way}"] = edges[:-1], edges[1:]
    nodes["is_controller"][[accelerator.node_of(memory.name) for memory in accelerator.offchip]] = True
    planes = np.array([plane for network in range(len(networks) or 1) for plane in _planes(links, network)], PLANE)
    tables = Tables(
        links=links,
        nodes=nodes,
        leaving=np.array([link for own in leaving for link in own], INDEX),
        terminals=np.array(list(accumulate(map(len, terminals), initial=0)), INDEX),
        members=np.array(members, INDEX),
        planes=planes,
        steps=np.empty((len(planes), len(terminals), len(nodes)), STEP),
        origins=np.empty((len(planes), len(terminals), len(terminals)), INDEX),
    )
    queue, is_queued, via = np.empty(len(nodes) + 1, INDEX), np.zeros(len(nodes), FLAG), np.empty(len(links), INDEX)
    _fill(tables, np.array([link for own in entering for link in own], INDEX), queue, is_queued, via)
    return tables


def _planes(links: Array, network: int) -> list[tuple[int, bool]]:
    own = links[np.isin(links["network"], (network, NONE)) & (links["end_head"] > links["first_head"])]
    has_choice = len(np.unique(own["cycles_per_bit"][~own["is_interface"]])) > 1 and (own["dimension"] == NONE).all()
    return [(network, False), (network, True)][: 1 + bool(has_choice)]


@kernel
def _fill(tables: Tables, entering: Array, queue: Array, is_queued: Array, via: Array) -> None:
    for plane in range(len(tables.planes)):
        is_widest = tables.planes[plane].is_widest
        for goal in range(len(tables.terminals) - 1):
            steps = tables.steps[plane, goal]
            _spread(tables, tables.planes[plane], goal, steps, entering, queue, is_queued, via)
            for start in range(len(tables.terminals) - 1):
                origin = NONE
                for member in range(tables.terminals[start], tables.terminals[start + 1]):
                    node = tables.members[member]
                    if steps[node].hops != NONE and (origin == NONE or _is_nearer(steps, node, origin, is_widest)):
                        origin = node
                if is_widest and origin != NONE:  # it is a choice only if it is wider
                    shortest = tables.steps[plane - 1, goal, tables.origins[plane - 1, start, goal]]
                    origin = origin if steps[origin].cycles_per_bit < shortest.cycles_per_bit else NONE
                tables.origins[plane, start, goal] = origin


@helper
def _rank(hops: int, dimension: int, cycles_per_bit: float, link: int, is_widest: bool) -> tuple[float, ...]:
    """Of equally short routes, the one that begins in the lowest dimension is the dimension-ordered one."""
    return float(cycles_per_bit) * is_widest, float(hops), float(dimension), float(cycles_per_bit), float(link)


@helper
def _is_nearer(steps: Array, a: int, b: int, is_widest: bool) -> bool:
    one, other = steps[a], steps[b]
    return _rank(one.hops, 0, one.cycles_per_bit, one.link, is_widest) < _rank(
        other.hops, 0, other.cycles_per_bit, other.link, is_widest
    )


@helper
def _spread(
    tables: Tables, plane: Record, goal: int, steps: Array, entering: Array, queue: Array, is_queued: Array, via: Array
) -> None:
    """Bellman-Ford, backwards from the goal. No route passes through an off-chip memory's controller."""
    for node in range(len(steps)):
        steps[node].hops = steps[node].link = steps[node].node = NONE
    for index in range(len(via)):
        via[index] = NONE
    front = back = 0
    for member in range(tables.terminals[goal], tables.terminals[goal + 1]):
        node = queue[back] = tables.members[member]
        steps[node].hops, steps[node].cycles_per_bit, steps[node].pj_per_bit, back = 0, 0, 0, back + 1
    while front != back:
        node, front = queue[front], (front + 1) % len(queue)
        is_queued[node], onward = False, steps[node]
        if onward.hops and tables.nodes[node].is_controller:
            continue
        for slot in range(tables.nodes[node].first_in, tables.nodes[node].end_in):
            index = entering[slot]
            link = tables.links[index]
            if link.network != NONE and link.network != plane.network:
                continue
            if via[index] != NONE and via[index] != node and not _is_nearer(steps, node, via[index], plane.is_widest):
                continue  # a bus is left at its best member
            via[index], pace = node, max(np.float32(link.cycles_per_bit), onward.cycles_per_bit)
            rank = _rank(onward.hops + 1, link.dimension, float(pace), index, plane.is_widest)
            for member in range(link.first_tail, link.end_tail):
                tail = tables.members[member]
                step = steps[tail]
                if step.hops == NONE or (
                    step.hops
                    and rank
                    < _rank(
                        step.hops, tables.links[step.link].dimension, step.cycles_per_bit, step.link, plane.is_widest
                    )
                ):
                    step.link, step.node, step.hops = index, node, onward.hops + 1
                    step.cycles_per_bit, step.pj_per_bit = pace, onward.pj_per_bit + link.pj_per_bit
                    if not is_queued[tail]:
                        is_queued[tail], queue[back], back = True, tail, (back + 1) % len(queue)
