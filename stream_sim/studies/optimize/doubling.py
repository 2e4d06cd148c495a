"""A chip with one resource doubled, for each of its resources."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from stream_sim.model.hardware.accelerator import Accelerator, Buffer, Dma, Link, MemoryLevel
from stream_sim.model.hardware.area import AreaRule
from stream_sim.model.hardware.widths import with_longer
from stream_sim.support.units import format_bits

_SIZE = "Energy per access and bandwidth are unchanged. Static power goes with area."
_BANDWIDTH = "Energy per bit, latency and static power are unchanged."
_ARRAY = (
    "Each dimension was doubled in turn, with a fixed factor of the dataflows along it, and this is the best. "
    "Memories that repeat along it are twice as many, each with its ports; those that it shares keep their size and "
    "ports. Energy per operation and per access is unchanged. Static power goes with area."
)


class Doubling(NamedTuple):
    resource: str  # the ways to double one resource share it
    change: str
    assumes: str
    accelerator: Accelerator


def doublings(chip: Accelerator) -> list[Doubling]:
    kinds = _offchip, _interconnect, _requests, _buffers, _memories, _arrays, _host
    found = [doubling for kind in kinds for doubling in kind(chip)]
    return [each._replace(accelerator=_with_static_power(chip, each.accelerator)) for each in found]


def _with_static_power(before: Accelerator, after: Accelerator) -> Accelerator:
    """As in a sweep: a core's goes with its area, and the rest with the chip's."""
    rule, cores = AreaRule(), []
    for old, new in zip(before.cores, after.cores, strict=True):
        factor = rule.grown(old, new)
        area_mm2 = new.area_mm2 and new.area_mm2 * factor
        awake, gated = new.static_pj_per_cycle * factor, new.gated_pj_per_cycle and new.gated_pj_per_cycle * factor
        cores.append(replace(new, area_mm2=area_mm2, static_pj_per_cycle=awake, gated_pj_per_cycle=gated))
    after = replace(after, cores=tuple(cores))
    return replace(after, static_pj_per_cycle=after.static_pj_per_cycle * (rule.of_chip(after) / rule.of_chip(before)))


def _offchip(chip: Accelerator) -> Iterator[Doubling]:
    for memory in chip.offchip:
        kind = "endpoint" if memory.is_endpoint else "off-chip"
        label = kind if memory.name == "offchip" else f"{kind} {memory.name}"
        yield _wider(chip, f"{label} bandwidth", [link for link in chip.links if link.memory == memory.name])
        if memory.size_bits:
            larger = replace(memory, size_bits=2 * memory.size_bits)
            changed = replace(chip, offchip=tuple(larger if each is memory else each for each in chip.offchip))
            yield Doubling(f"{label} size", _sizes([memory.size_bits]), _SIZE, changed)


def _interconnect(chip: Accelerator) -> Iterator[Doubling]:
    for kind in ("link", "bus", "interface"):
        if links := [link for link in chip.links if ("interface" if link.is_interface else link.kind) == kind]:
            yield _wider(chip, f"{kind} bandwidth", links)


def _requests(chip: Accelerator) -> Iterator[Doubling]:
    """Of all DMA engines together."""

    def deeper(dma: Dma | None) -> Dma | None:
        return replace(dma, outstanding=2 * dma.outstanding) if dma and dma.outstanding else dma

    engines = [*(core.dma for core in chip.cores), *(buffer.dma for buffer in chip.buffers)]
    if limits := sorted({dma.outstanding for dma in engines if dma and dma.outstanding}):
        cores = tuple(replace(core, dma=deeper(core.dma)) for core in chip.cores)
        buffers = tuple(replace(buffer, dma=deeper(buffer.dma)) for buffer in chip.buffers)
        change = "; ".join(f"{limit:,} to {2 * limit:,}" for limit in limits)
        assumes = "The size of a request, area and static power are unchanged."
        yield Doubling("outstanding DMA requests", change, assumes, replace(chip, cores=cores, buffers=buffers))


def _wider(chip: Accelerator, resource: str, links: list[Link]) -> Doubling:
    return Doubling(resource, _rates(link.bits_per_cycle for link in links), _BANDWIDTH, _with_wider(chip, links))


def _with_wider(chip: Accelerator, links: list[Link]) -> Accelerator:
    wider = {link: replace(link, bits_per_cycle=2 * link.bits_per_cycle) for link in links}
    return replace(chip, links=tuple(wider.get(link, link) for link in chip.links))


def _buffers(chip: Accelerator) -> Iterator[Doubling]:
    """Buffers that differ only in their number and their cores are one resource, as one entry of a file gives them."""
    alike: dict[Buffer, list[Buffer]] = {}
    for buffer in chip.buffers:
        alike.setdefault(replace(buffer, name=buffer.name.rstrip("0123456789"), cores=()), []).append(buffer)
    for form, group in alike.items():
        names = [buffer.name for buffer in group]
        label = f"buffer {names[0]}" if len(names) == 1 else f"buffers {names[0]} to {names[-1]}"
        larger = tuple(replace(b, size_bits=2 * b.size_bits) if b.name in names else b for b in chip.buffers)
        yield Doubling(f"{label} size", _sizes([form.size_bits]), _SIZE, replace(chip, buffers=larger))
        if form.bandwidths:
            rates = tuple((direction, 2 * rate) for direction, rate in form.bandwidths)
            wider = tuple(replace(b, bandwidths=rates) if b.name in names else b for b in chip.buffers)
            changed = _with_wider(replace(chip, buffers=wider), [link for link in chip.links if link.memory in names])
            yield Doubling(f"{label} bandwidth", _rates(rate for _, rate in form.bandwidths), _BANDWIDTH, changed)


def _memories(chip: Accelerator) -> Iterator[Doubling]:
    """By name, over all core types: so cores that share a memory still agree on it."""
    named: dict[str, list[MemoryLevel]] = {}
    for memory in (memory for core in chip.cores for memory in core.memories):
        named.setdefault(memory.name, []).append(memory)
    for name, memories in named.items():
        sizes = _sizes(memory.size_bits for memory in memories)
        yield Doubling(f"{name} size", sizes, _SIZE, _with_memories(chip, name, _larger))
        if rates := [port.bits_per_cycle for memory in memories for port in memory.ports]:
            yield Doubling(f"{name} bandwidth", _rates(rates), _BANDWIDTH, _with_memories(chip, name, _faster))


def _with_memories(chip: Accelerator, name: str, change: Callable[[MemoryLevel], MemoryLevel]) -> Accelerator:
    types = {
        core: replace(core, memories=tuple(change(m) if m.name == name else m for m in core.memories))
        for core in chip.cores
    }
    return replace(chip, cores=tuple(types[core] for core in chip.cores))


def _larger(memory: MemoryLevel) -> MemoryLevel:
    return replace(memory, size_bits=2 * memory.size_bits)


def _faster(memory: MemoryLevel) -> MemoryLevel:
    return replace(memory, ports=tuple(replace(port, bits_per_cycle=2 * port.bits_per_cycle) for port in memory.ports))


def _arrays(chip: Accelerator) -> Iterator[Doubling]:
    for core in (core for core in dict.fromkeys(chip.cores) if not core.macro):  # whose energies follow its size
        for dimension, size in [each for each in core.array if each[1] > 1] or core.array[:1]:
            larger = with_longer(core, dimension, 2)
            changed = replace(chip, cores=tuple(larger if each == core else each for each in chip.cores))
            yield Doubling(f"{core.name} array", f"{dimension} {size:,} to {2 * size:,}", _ARRAY, changed)


def _host(chip: Accelerator) -> Iterator[Doubling]:
    if host := chip.host:
        change = f"{host.ops_per_cycle:,g} to {2 * host.ops_per_cycle:,g} op/cycle"
        changed = replace(chip, host=replace(host, ops_per_cycle=2 * host.ops_per_cycle))
        yield Doubling("host throughput", change, "The latency of a call and the energy are unchanged.", changed)


def _sizes(bits: Iterable[int]) -> str:
    return "; ".join(f"{format_bits(size)} to {format_bits(2 * size)}" for size in sorted(set(bits)))


def _rates(bits_per_cycle: Iterable[float]) -> str:
    return "; ".join(f"{rate:,g} to {2 * rate:,g}" for rate in sorted(set(bits_per_cycle))) + " bit/cycle"
