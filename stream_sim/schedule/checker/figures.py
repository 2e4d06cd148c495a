"""The latency and energy that the schedule claims follow from its events."""

from collections.abc import Iterator
from math import isclose

from stream_sim.schedule.checker.records import Schedule, Transfer
from stream_sim.schedule.checker.violation import Violation

TOLERANCE = 1e-9


def check_figures(schedule: Schedule) -> Iterator[Violation]:
    end = max((event.end for event in schedule.events), default=0)
    if schedule.latency_cycles != end:
        claim = f"latency_cycles is {schedule.latency_cycles}"
        yield Violation("latency", f"{claim}, but the last event ends at cycle {end}")

    total_pj = schedule.static_pj_per_cycle * end
    for tile in schedule.tiles:
        total_pj += tile.energy_pj
        if tile.energy_pj < 0:
            yield Violation("energy", f"{tile} claims a negative energy, {tile.energy_pj} pJ")
    for transfer in schedule.transfers:
        energy_pj = _energy_pj(schedule, transfer)
        total_pj += energy_pj
        if not isclose(transfer.energy_pj, energy_pj, rel_tol=TOLERANCE):
            yield Violation("energy", f"{transfer} claims {transfer.energy_pj} pJ, but takes {energy_pj}")
    if not isclose(schedule.energy_pj, total_pj, rel_tol=TOLERANCE):
        claim = f"energy_pj is {schedule.energy_pj}"
        yield Violation("energy", f"{claim}, but tiles, transfers and static power take {total_pj}")


def _energy_pj(schedule: Schedule, transfer: Transfer) -> float:
    pj_per_bit = schedule.place[transfer.source].read_pj_per_bit
    for name in transfer.links:
        pj_per_bit += schedule.link[name].pj_per_bit
    for name in transfer.targets:
        pj_per_bit += schedule.place[name].write_pj_per_bit
    return schedule.blocks[transfer.block].bits * pj_per_bit
