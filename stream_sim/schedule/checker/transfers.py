"""Transfers follow real routes, at the links' pace, one at a time."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache, partial
from math import ceil

from stream_sim.schedule.checker.geometry import clashes
from stream_sim.schedule.checker.records import Link, Schedule, Transfer
from stream_sim.schedule.checker.violation import Violation

# A bandwidth such as 204.8 or 1/3 is off by a few parts in 10^16 as a float. Forgive that and no more.
ROUNDING = Fraction(1, 10**14)


def check_transfers(schedule: Schedule) -> Iterator[Violation]:
    # Many transfers share few routes and sizes.
    route_fault, cycles = cache(partial(_route_fault, schedule)), cache(partial(_cycles, schedule))
    carried: dict[str, list[Transfer]] = {name: [] for name in schedule.link}
    for transfer in schedule.transfers:
        links = tuple(transfer.links)
        if fault := route_fault(transfer.source, tuple(transfer.targets), links):
            yield Violation("route", f"{transfer} {fault}")
        if not links:
            continue
        if len(transfer.targets) > 1 and schedule.link[links[-1]].kind != "bus":
            yield Violation("multicast", f"{transfer} has several targets, but {links[-1]} is not a bus")
        due = cycles(schedule.blocks[transfer.block].bits, links)
        if transfer.end - transfer.start != due:
            yield Violation("transfer-duration", f"{transfer} should take {due} cycles")
        for name in set(links):
            carried[name].append(transfer)
    for name, transfers in carried.items():
        for earlier, later in clashes(transfers):
            yield Violation("link-overlap", f"{later} takes {name} while {earlier} holds it")


def _cycles(schedule: Schedule, bits: int, names: tuple[str, ...]) -> int:
    links = [schedule.link[name] for name in names]
    bits_per_cycle = Fraction(min(link.bits_per_cycle for link in links))
    if bits_per_cycle.denominator > 1:
        bits_per_cycle *= 1 + ROUNDING
    return sum(link.latency_cycles for link in links) + ceil(bits / bits_per_cycle)


def _route_fault(schedule: Schedule, source: str, targets: tuple[str, ...], names: tuple[str, ...]) -> str | None:
    if not targets or not names:
        return "needs a target and a link"
    if len({source, *targets}) != 1 + len(targets):
        return "names a memory twice"
    if len(set(names)) != len(names):
        return "crosses a link twice"
    links = [schedule.link[name] for name in names]
    if source in schedule.memory:
        reached = set(schedule.memory[source].cores)
    elif links[0].kind == "port":
        if links[0].direction == "write":
            return f"reads through {links[0].name}, which only writes"
        reached = set(links.pop(0).cores)
    else:
        return "reads off-chip memory, but does not begin at a port"
    if all(target in schedule.memory for target in targets):
        goals = {target: schedule.memory[target].cores for target in targets}
    elif source in schedule.memory and links[-1].kind == "port":
        port = links.pop()
        if port.direction == "read":
            return f"writes through {port.name}, which only reads"
        goals = {port.name: port.cores}
    else:
        return "writes off-chip memory, but does not run from a core to a port"
    return _path_fault(reached, links, goals, controller=len(schedule.cores))


def _path_fault(reached: set[int], links: list[Link], goals: dict[str, list[int]], controller: int) -> str | None:
    """Walks the on-chip `links` from the cores `reached`, to one of the cores of each goal."""
    for index, link in enumerate(links):
        if index:  # a route may begin or end at the controller of off-chip memory, but not pass through it
            reached.discard(controller)
        if link.kind == "port":
            return f"crosses the port {link.name} within the chip"
        entries, exits = (link.cores, link.cores) if link.kind == "bus" else (link.cores[:1], link.cores[1:])
        if reached.isdisjoint(entries):
            return f"cannot enter {link.name} from cores {sorted(reached)}"
        reached = set(exits)
    for name, cores in goals.items():
        if reached.isdisjoint(cores):
            return f"arrives at cores {sorted(reached)}, which do not reach {name}"
    return None
