"""The latency and energy that the schedule claims follow from its events."""

from collections.abc import Iterator
from math import isclose

from stream_sim.checker.host import host_energy_pj
from stream_sim.checker.rates import burst_bits
from stream_sim.checker.records import HostCall, Schedule, Transfer
from stream_sim.checker.violation import Violation

TOLERANCE = 1e-9


def check_figures(schedule: Schedule) -> Iterator[Violation]:
    end = max((event.end for event in schedule.events), default=0)
    if schedule.latency_cycles != end:
        claim = f"latency_cycles is {schedule.latency_cycles}"
        yield Violation("latency", f"{claim}, but the last event ends at cycle {end}")

    total_pj = schedule.static_pj_per_cycle * end - _gating_pj(schedule, end)
    for tile in schedule.tiles:
        total_pj += tile.energy_pj
        if tile.energy_pj < 0:
            yield Violation("energy", f"{tile} claims a negative energy, {tile.energy_pj} pJ")
    priced: list[tuple[Transfer | HostCall, float]] = [
        *((transfer, _energy_pj(schedule, transfer)) for transfer in schedule.transfers),
        *((call, host_energy_pj(schedule, call)) for call in schedule.host_calls),
    ]
    for event, energy_pj in priced:
        total_pj += energy_pj
        if not isclose(event.energy_pj, energy_pj, rel_tol=TOLERANCE):
            yield Violation("energy", f"{event} claims {event.energy_pj} pJ, but takes {energy_pj}")
    if not isclose(schedule.energy_pj, total_pj, rel_tol=TOLERANCE):
        claim = f"energy_pj is {schedule.energy_pj}"
        yield Violation("energy", f"{claim}, but tiles, transfers, host calls and static power take {total_pj}")


def _gating_pj(schedule: Schedule, end: int) -> float:
    """A core is gated whenever it has no tile, until it must wake for the next."""
    saved_pj = 0.0
    for core, tiles in zip(schedule.cores, schedule.core_tiles, strict=True):
        free = zip(
            [0, *(tile.end for tile in tiles)], [*(tile.start - core.wake_cycles for tile in tiles), end], strict=True
        )
        saved_pj += core.gating_pj_per_cycle * sum(max(until - since, 0) for since, until in free)
    return saved_pj


def _energy_pj(schedule: Schedule, transfer: Transfer) -> float:
    block = schedule.blocks[transfer.block]

    def accessed_bits(name: str) -> int:
        memory = schedule.offchip_memory.get(name)
        return burst_bits(block, schedule.tensor[block.tensor], memory) if memory else block.bits

    energy_pj = accessed_bits(transfer.source) * schedule.place[transfer.source].read_pj_per_bit
    for name in transfer.links:
        energy_pj += block.bits * schedule.link[name].pj_per_bit / transfer.stripes
    for name in transfer.targets:
        energy_pj += accessed_bits(name) * schedule.place[name].write_pj_per_bit
    return energy_pj
