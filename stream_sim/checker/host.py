"""The host runs each of its layers once, one at a time, at its own pace. Its operands cross the off-chip ports."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from stream_sim.checker.geometry import clashes
from stream_sim.checker.rates import cycles_for, demand_of, least_cycles
from stream_sim.checker.records import HostCall, Link, Role, Schedule
from stream_sim.checker.violation import Violation


def check_host(schedule: Schedule) -> Iterator[Violation]:
    calls = Counter(call.layer for call in schedule.host_calls)
    for layer in schedule.layers:
        due = 0 if layer.cores else 1
        if calls[layer.name] != due:
            yield Violation("host-call", f"layer {layer.name} has {calls[layer.name]} host calls, not {due}")
    for earlier, later in pairwise(schedule.host_calls):
        if later.start < earlier.start:
            yield Violation("host-call", f"{later} is listed after {earlier}")
    for earlier, later in clashes(schedule.host_calls):
        yield Violation("host-call", f"{later} starts while {earlier} runs")
    for call in schedule.host_calls:
        yield from _duration(schedule, call)


def host_demands(schedule: Schedule, call: HostCall) -> dict[str, float]:
    """The cycles that a call needs of each off-chip port."""
    bits: Counter[str] = Counter()
    for port, block_bits, _ in _crossings(schedule, call):
        bits[port.name] += block_bits
    return {name: demand_of(bits[name], schedule.link[name].bits_per_cycle) for name in bits}


def host_energy_pj(schedule: Schedule, call: HostCall) -> float:
    energy_pj = schedule.layer[call.layer].host_ops * schedule.host.op_energy_pj if schedule.host else 0.0
    return energy_pj + sum(bits * (port.pj_per_bit + pj) for port, bits, pj in _crossings(schedule, call))


def _duration(schedule: Schedule, call: HostCall) -> Iterator[Violation]:
    """A call may be longer only if it has a port to share."""
    host, demands = schedule.host, host_demands(schedule, call)
    working = cycles_for(schedule.layer[call.layer].host_ops, host.ops_per_cycle) if host else 0
    due = (host.latency_cycles if host else 0) + max(working, least_cycles(max(demands.values(), default=0)))
    taken = call.end - call.start
    if taken < due or (taken > due and not demands):
        yield Violation("host-duration", f"{call} should take {'at least ' * bool(demands)}{due} cycles")


def _crossings(schedule: Schedule, call: HostCall) -> Iterator[tuple[Link, int, float]]:
    """For each block: its port, its bits, and its memory's energy per bit."""
    for blocks, is_write in ((call.reads, False), (call.writes, True)):
        for index in blocks:
            memory = schedule.offchip_memory[str(schedule.tensor_of(index).home)]
            role: Role = "outputs" if is_write else "weights" if schedule.is_constant(index) else "inputs"
            if port := memory.host_ports.get(role):
                pj_per_bit = memory.write_pj_per_bit if is_write else memory.read_pj_per_bit
                yield schedule.link[port], schedule.blocks[index].bits, pj_per_bit
