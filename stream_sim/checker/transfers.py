"""What each transfer needs on its way, and that it takes the time for it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial

from stream_sim.checker.rates import burst_bits, cycles_for, demand_of, least_cycles
from stream_sim.checker.records import Dma, Schedule, Transfer
from stream_sim.checker.routes import RouteError, ports_allowing, route_latencies
from stream_sim.checker.violation import Violation


@dataclass(slots=True)
class Passage:
    """What follows from a transfer's route and size. Many transfers have the same."""

    links: dict[str, float]  # Its demands, in cycles: on links, buses and their ports,
    others: dict[str, float]  # and on memory ports and its DMA engine.
    delays: set[int]  # Several, if its links can be read as several trees.
    sending: int  # The fewest cycles from `start` to `sent`.
    alone: int | None = None  # Those from `start` to `end`, if requests are in flight while it is being sent.


Passages = list[tuple[Transfer, Passage]]


def trace_transfers(schedule: Schedule) -> tuple[Passages, list[Violation]]:
    """The passage of each transfer whose route is sound, and the faults of the others."""
    latencies_of = cache(partial(route_latencies, schedule))
    ports_for = cache(partial(ports_allowing, schedule))
    known: dict[object, Passage] = {}
    passages, faults = [], []
    for transfer in schedule.transfers:
        block, constant = schedule.blocks[transfer.block], schedule.is_constant(transfer.block)
        port_bits, stripes = block.bits, 1
        if memory := schedule.offchip_end(transfer):
            port_bits = burst_bits(block, schedule.tensor[block.tensor], memory)
            if memory.interleave_bits:
                ports = ports_for(memory.name, memory.name == transfer.source, constant)
                stripes = max(1, min(-(-block.bits // memory.interleave_bits), ports))
        route = transfer.source, tuple(transfer.targets), tuple(transfer.links), stripes, constant
        try:
            if transfer.stripes != stripes:
                raise RouteError(f"has {transfer.stripes} stripes, not {stripes}", "stripes")
            if memory and memory.interleave_bits and len(transfer.targets) > 1:
                raise RouteError(f"has several targets, but {memory.name} is interleaved", "multicast")
            if (key := (route, block.bits, port_bits)) not in known:
                known[key] = _passage(schedule, transfer, latencies_of(*route), port_bits)
            passages.append((transfer, known[key]))
        except RouteError as error:
            faults.append(Violation(error.rule, f"{transfer} {error}"))
    return passages, faults


def check_durations(schedule: Schedule, passages: Passages) -> Iterator[Violation]:
    fault_of = _held_fault if schedule.holds_links else _shared_fault
    for transfer, passage in passages:
        if fault := fault_of(transfer, passage):
            yield Violation("transfer-duration", f"{transfer} should {fault}")


def _shared_fault(transfer: Transfer, passage: Passage) -> str | None:
    delay = transfer.end - transfer.sent
    if transfer.sent - transfer.start < passage.sending:
        return f"take at least {passage.sending} cycles to be sent"
    if passage.alone is None:
        return None if delay in passage.delays else f"end {min(passage.delays)} cycles after it is sent"
    if delay > max(passage.delays):
        return f"end at most {max(passage.delays)} cycles after it is sent"
    return f"take at least {passage.alone} cycles" if transfer.end - transfer.start < passage.alone else None


def _held_fault(transfer: Transfer, passage: Passage) -> str | None:
    """In format 1, only a buffer's port can slow a transfer."""
    delay, due = transfer.end - transfer.start - passage.sending, passage.sending + min(passage.delays)
    if passage.others:
        return f"take at least {due} cycles" if delay < min(passage.delays) else None
    return None if delay in passage.delays else f"take {due} cycles"


def _passage(schedule: Schedule, transfer: Transfer, latencies: set[int], port_bits: int) -> Passage:
    bits, constant = schedule.blocks[transfer.block].bits, schedule.is_constant(transfer.block)
    crossings = [  # Stripes may cross a link more than once.
        (link, times * (port_bits if link.kind == "port" else bits))
        for link, times in ((schedule.link[name], times) for name, times in Counter(transfer.links).items())
    ]
    links = {link.name: demand_of(amount / transfer.stripes, link.bits_per_cycle) for link, amount in crossings}
    ports = {}
    for name in (transfer.source, *transfer.targets):
        memory = schedule.memory.get(name)
        if memory and (port := (memory.drains if name == transfer.source else memory.fills).of(constant)):
            ports[port_resource(port)] = demand_of(bits, schedule.port[port].bits_per_cycle)
    if schedule.holds_links:
        sending = max(cycles_for(amount, link.bits_per_cycle) for link, amount in crossings)
        return Passage(links, {name: least_cycles(cycles) for name, cycles in ports.items()}, latencies, sending)
    streaming = max(*links.values(), *ports.values(), 0)
    if dma := _engine(schedule, transfer, constant):
        issuing, alone = _issue(dma, bits, min(latencies), streaming)
        delays = {dma.setup_cycles + cycles for cycles in latencies}
        return Passage(links, ports | issuing, delays, least_cycles(max([streaming, *issuing.values()])), alone)
    return Passage(links, ports, latencies, least_cycles(streaming))


def port_resource(name: str) -> str:
    """Apart from a link of the same name."""
    return f"port {name}"


def _engine(schedule: Schedule, transfer: Transfer, constant: bool) -> Dma | None:
    source, target = schedule.memory.get(transfer.source), schedule.memory.get(transfer.targets[0])
    if target is None or (source and target.buffer and not source.buffer):
        issuer = source
    else:
        issuer = source if target.name in schedule.above(transfer.source, constant) else target
    return schedule.dma[issuer.dma] if issuer and issuer.dma is not None else None


def _issue(dma: Dma, bits: int, latency: int, streaming: float) -> tuple[dict[str, float], int | None]:
    """A transfer's demands on its engine. If it has any, also the cycles in which it would arrive alone."""
    demands: dict[str, float] = {}
    stalls = 0.0
    if dma.issue_interval_cycles:
        demands[f"the issue logic of {dma.name}"] = dma.issue_interval_cycles
    if dma.outstanding:
        requests = max(1, -(-bits // dma.request_bits))
        each = streaming / requests
        demands[f"the request slots of {dma.name}"] = requests * (latency + each) / dma.outstanding
        stalls = (requests - 1) // dma.outstanding * max(0, latency + each - dma.outstanding * each)
    return demands, dma.setup_cycles + latency + least_cycles(streaming + stalls) if demands else None
