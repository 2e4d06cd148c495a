"""A memory's bandwidth is one budget, for all the tiles or transfers that use it."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from heapq import heappop, heappush
from math import inf

from stream_sim.checker.geometry import volume
from stream_sim.checker.rates import cycles_for, trusted
from stream_sim.checker.records import OUTPUT_LOOPS, Schedule, Tile, Transfer
from stream_sim.checker.residencies import CheckedResidencies
from stream_sim.checker.violation import Violation


@dataclass(slots=True)
class Demand:
    """The cycles of one port that an event needs while it lasts."""

    event: Tile | Transfer
    cycles: int


def check_ports(schedule: Schedule, residencies: CheckedResidencies) -> Iterator[Violation]:
    if not any(memory.ports for memory in schedule.memories):
        return
    for tile in schedule.tiles:
        yield from _claims(schedule, residencies, tile)
    for name, demands in _demands(schedule).items():
        for late, short in missed_deadlines(demands):
            need = f"{late.event} needs {late.cycles} cycles of port {name}"
            yield Violation("port-budget", f"{need}, but is {short} short when it ends")


def missed_deadlines(demands: list[Demand]) -> Iterator[tuple[Demand, int]]:
    """Serves the earliest deadline first, which fails only if every order does. Yields who is short, by how much."""
    demands = sorted(demands, key=lambda demand: demand.event.start)
    waiting: list[tuple[int, int, int]] = []  # Deadline, position, cycles still due.
    for position, demand in enumerate(demands):
        now = demand.event.start
        heappush(waiting, (demand.event.end, position, demand.cycles))
        next_start = demands[position + 1].event.start if position + 1 < len(demands) else inf
        while waiting and now < next_start:
            deadline, first, due = heappop(waiting)
            served = int(min(due, deadline - now, next_start - now))
            now, due = now + served, due - served
            if due and now == deadline:
                yield demands[first], due
            elif due:
                heappush(waiting, (deadline, first, due))


def _demands(schedule: Schedule) -> dict[str, list[Demand]]:
    demands: dict[str, list[Demand]] = defaultdict(list)
    for tile in schedule.tiles:
        for name, cycles in tile.port_cycles.items():
            demands[name].append(Demand(tile, cycles))
    for transfer in schedule.transfers:
        bits = max(schedule.blocks[transfer.block].bits, 0)
        for name in (transfer.source, *transfer.targets):
            if buffer := schedule.buffer.get(name):
                for port in buffer.ports_for("read" if name == transfer.source else "write"):
                    demands[port.name].append(Demand(transfer, cycles_for(bits, port.bits_per_cycle)))
    return demands


def _claims(schedule: Schedule, residencies: CheckedResidencies, tile: Tile) -> Iterator[Violation]:
    """The cycles that a tile lists must carry the least that it can move through each shared memory."""
    least_bits = _least_bits(schedule, residencies, tile)
    for name in dict.fromkeys(name for name, _ in least_bits):
        memory = schedule.memory[name]
        if len(memory.cores) < 2:
            continue
        for directions in (["read"], ["write"], ["read", "write"]):
            if not all(map(memory.ports_for, directions)):
                continue  # A direction with no port is unlimited.
            ports, bits = memory.ports_for(*directions), sum(least_bits[name, each] for each in directions)
            if sum(tile.port_cycles.get(port.name, 0) * trusted(port.bits_per_cycle) for port in ports) < bits:
                need = f"must {' and '.join(directions)} at least {bits} bits in {name}"
                yield Violation("port-cycles", f"{tile} {need}, but lists too few cycles of its ports")
                break


def _least_bits(schedule: Schedule, residencies: CheckedResidencies, tile: Tile) -> Counter[tuple[str, str]]:
    """By memory and direction. A tile writes each result once, but may need just one element of what it reads."""
    core = schedule.cores[tile.core]
    least_bits: Counter[tuple[str, str]] = Counter()

    def width_bits(index: int) -> int:
        # A running maximum has an accumulator's room, but is no wider than its result.
        is_sum = schedule.blocks[index].partial and not any(
            word in schedule.layer[tile.layer].op for word in ("Max", "Min")
        )
        return core.accumulator_bits if is_sum else schedule.tensor_of(index).bits

    for index in tile.reads:
        key = residencies.home(index, tile), "read"
        least_bits[key] = min(least_bits.get(key, width_bits(index)), width_bits(index))
    if tile.writes:
        elements = sum(volume(schedule.blocks[index].box) for index in tile.writes)
        results = min(elements, volume(schedule.tile_boxes[tile.index][: len(OUTPUT_LOOPS)]))
        least_bits[core.outputs, "write"] = results * min(map(width_bits, tile.writes))
    return least_bits
