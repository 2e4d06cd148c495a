"""No link, port or DMA engine serves more than one cycle of demand a cycle."""

from collections import defaultdict
from collections.abc import Iterator
from heapq import heappop, heappush, heapreplace
from operator import attrgetter
from typing import NamedTuple

from stream_sim.checker.host import host_demands
from stream_sim.checker.rates import RELATIVE_SLACK, SLACK_CYCLES
from stream_sim.checker.records import Event, Schedule
from stream_sim.checker.transfers import Passages, port_resource
from stream_sim.checker.violation import Violation

TICKS = 2**40  # To a cycle. Sums of whole ticks are exact, however long the schedule.


class Demand(NamedTuple):
    """The cycles of one resource that an event needs, at any time from `start` to `deadline`."""

    start: int
    deadline: int
    cycles: float
    event: Event


def check_resources(schedule: Schedule, passages: Passages) -> Iterator[Violation]:
    for resource, demands in _demands(schedule, passages).items():
        for late, short in missed_deadlines(demands):
            need = f"{late.event} needs {late.cycles:.10g} cycles of {resource}"
            yield Violation("bandwidth", f"{need}, but is {short:.6g} short at cycle {late.deadline}")


def missed_deadlines(demands: list[Demand]) -> Iterator[tuple[Demand, float]]:
    """Serves the earliest deadline first, which fails only if every order does. Yields who is short, by how much.

    Slack moves the deadlines and forgives no demand, so any interval has it once, however many demands it holds.
    """
    demands = sorted(demands, key=attrgetter("start"))
    slack, ticks_due = int(SLACK_CYCLES * TICKS), TICKS * (1 - RELATIVE_SLACK)
    horizon = max((demand.deadline for demand in demands), default=0) + 1
    waiting: list[tuple[int, int, int]] = []  # Deadline, position, ticks still due.
    now = 0
    for position, demand in enumerate(demands):
        now = max(now, demand.start * TICKS)
        heappush(waiting, (demand.deadline * TICKS + slack, position, int(min(demand.cycles, 2.0**64) * ticks_due)))
        next_start = (demands[position + 1].start if position + 1 < len(demands) else horizon) * TICKS
        while waiting and now < next_start:
            deadline, first, due = waiting[0]
            served = min(due, deadline - now, next_start - now)
            now, due = now + served, due - served
            if due and now < deadline:
                heapreplace(waiting, (deadline, first, due))
                continue
            heappop(waiting)
            if due:
                yield demands[first], (due + slack) / ticks_due
                now = deadline - slack  # The next is not to blame for this one's use of the slack.


def _demands(schedule: Schedule, passages: Passages) -> dict[str, list[Demand]]:
    demands: dict[str, list[Demand]] = defaultdict(list)
    on_links: dict[str, list[Demand]] = defaultdict(list)
    for tile in schedule.tiles:
        for name, cycles in tile.port_cycles.items():
            demands[port_resource(name)].append(Demand(tile.start, tile.end, cycles, tile))
    for call in schedule.host_calls:
        for name, cycles in host_demands(schedule, call).items():
            on_links[name].append(Demand(call.start, call.end, cycles, call))
    for transfer, passage in passages:
        start, sent = transfer.start, transfer.sent
        for name, cycles in passage.links.items():
            # To hold a link is to need all of it, all the time.
            on_links[name].append(Demand(start, sent, sent - start if schedule.holds_links else cycles, transfer))
        for name, cycles in passage.others.items():
            demands[name].append(Demand(start, sent, cycles, transfer))
    return demands | {f"link {name}": each for name, each in on_links.items()}
