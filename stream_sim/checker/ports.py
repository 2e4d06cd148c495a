"""A tile owns up to the port cycles that it cannot do without."""

from collections import Counter
from collections.abc import Iterator

from stream_sim.checker.geometry import volume
from stream_sim.checker.rates import RELATIVE_SLACK
from stream_sim.checker.records import OUTPUT_LOOPS, Schedule, Tile
from stream_sim.checker.residencies import CheckedResidencies
from stream_sim.checker.violation import Violation


def check_port_cycles(schedule: Schedule, residencies: CheckedResidencies) -> Iterator[Violation]:
    cores = {core for memory in schedule.memories if memory.ports and not memory.buffer for core in memory.cores}
    for tile in schedule.tiles:
        if tile.core in cores and not schedule.cores[tile.core].cost_model:
            yield from _claims(schedule, residencies, tile)


def _claims(schedule: Schedule, residencies: CheckedResidencies, tile: Tile) -> Iterator[Violation]:
    """The cycles that a tile lists must carry the least that it can move through each memory."""
    least_bits = _least_bits(schedule, residencies, tile)
    for name in dict.fromkeys(name for name, _ in least_bits):
        memory = schedule.memory[name]
        if memory.has_free_flows:
            continue
        for directions in (["read"], ["write"], ["read", "write"]):
            if not all(map(memory.ports_for, directions)):
                continue  # A direction with no port is unlimited.
            ports, bits = memory.ports_for(*directions), sum(least_bits[name, each] for each in directions)
            listed_bits = sum(tile.port_cycles.get(port.name, 0) * port.bits_per_cycle for port in ports)
            if listed_bits < bits * (1 - RELATIVE_SLACK):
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
        tensor = schedule.tensor_of(index)
        return core.accumulator_bits if is_sum else min(tensor.bits, int(tensor.packed_bits or tensor.bits))

    # The loop nest of a layer without MACs may have no weights, though the layer has constants.
    loads_weights = tile.macs > 0 and not tile.keeps_weights
    for index in tile.reads:
        if not loads_weights and schedule.is_constant(index):
            continue
        key = residencies.home(index, tile), "read"
        least_bits[key] = min(least_bits.get(key, width_bits(index)), width_bits(index))
    if tile.writes:
        elements = sum(volume(schedule.blocks[index].box) for index in tile.writes)
        results = min(elements, volume(schedule.tile_boxes[tile.index][: len(OUTPUT_LOOPS)]))
        least_bits[core.outputs, "write"] = results * min(map(width_bits, tile.writes))
    return least_bits
