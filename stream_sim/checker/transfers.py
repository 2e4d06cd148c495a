"""Transfers follow real routes, at the links' pace, one at a time."""

from collections.abc import Iterator
from functools import cache, partial

from stream_sim.checker.geometry import clashes
from stream_sim.checker.host import port_holds
from stream_sim.checker.rates import burst_bits, cycles_for
from stream_sim.checker.records import HostCall, Schedule, Transfer
from stream_sim.checker.routes import RouteError, route_latencies
from stream_sim.checker.violation import Violation


def check_transfers(schedule: Schedule) -> Iterator[Violation]:
    latencies_of = cache(partial(route_latencies, schedule))  # Many transfers share few routes.
    budgeted = {name for name, buffer in schedule.buffer.items() if buffer.ports}
    carried: dict[str, list[Transfer | HostCall]] = {name: [] for name in schedule.link}
    for name, hold in port_holds(schedule):
        carried[name].append(hold)
    for transfer in schedule.transfers:
        for name in set(transfer.links):
            carried[name].append(transfer)
        constant = schedule.is_constant(transfer.block)
        try:
            latencies = latencies_of(transfer.source, tuple(transfer.targets), tuple(transfer.links), constant)
        except RouteError as error:
            yield Violation(error.rule, f"{transfer} {error}")
            continue
        streaming = _streaming_cycles(schedule, transfer)
        taken, due = transfer.end - transfer.start, min(latencies) + streaming
        if budgeted.isdisjoint((transfer.source, *transfer.targets)):
            if taken - streaming not in latencies:
                yield Violation("transfer-duration", f"{transfer} should take {due} cycles")
        elif taken < due:
            yield Violation("transfer-duration", f"{transfer} should take at least {due} cycles")
    for name, transfers in carried.items():
        for earlier, later in clashes(transfers):
            yield Violation("link-overlap", f"{later} takes {name} while {earlier} holds it")


def _streaming_cycles(schedule: Schedule, transfer: Transfer) -> int:
    """The cycles that a transfer on a sound route takes, latency apart."""
    block, links = schedule.blocks[transfer.block], [schedule.link[name] for name in transfer.links]
    cycles = cycles_for(block.bits, min(link.bits_per_cycle for link in links))
    if memory := schedule.offchip_end(transfer):
        port = links[0] if memory.name == transfer.source else links[-1]
        return max(cycles, cycles_for(burst_bits(block, schedule.tensor[block.tensor], memory), port.bits_per_cycle))
    return cycles
