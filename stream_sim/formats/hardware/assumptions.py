"""Says what a hardware file leaves free or unlimited, and what in it may not mean what it seems to."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import astuple
from itertools import combinations

from stream_sim.formats.hardware.buffers import groups_of
from stream_sim.formats.hardware.clocks import NOMINAL
from stream_sim.formats.hardware.core_schema import SET_BY_A_MACRO, CoreTypeEntry, MemoryEntry
from stream_sim.formats.hardware.core_types import carried
from stream_sim.formats.hardware.offchip import offchip_nodes
from stream_sim.formats.hardware.schema import OFFCHIP, EndpointEntry, HardwareFile, HostEntry, LinkEntry, OffchipEntry
from stream_sim.formats.hardware.sharing import unlike_ports
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.hardware.accelerator import Accelerator, CoreType, Dma, FunctionTimes
from stream_sim.model.hardware.core_names import format_cores
from stream_sim.model.hardware.macros import CELLS
from stream_sim.model.hardware.memories import memories_of
from stream_sim.support.assumptions import about, topic_of
from stream_sim.support.errors import listing
from stream_sim.support.units import format_bits, is_easily_misread

Finding = tuple[str, list[str]]
"""A sentence, and the names that it holds for. With no names it is left unsaid."""


def assumptions_of(file: HardwareFile, accelerator: Accelerator, root: YamlNode) -> tuple[str, ...]:
    in_use = {core.name for core in accelerator.cores}
    used = {name: entry for name, entry in file.core_types.items() if name in in_use}
    findings = (
        *_of_memories(used),
        *_of_cores(file, used),
        (
            "Only one operating point is taken, of: {}.",
            [f"{name} ({x.operating_point or NOMINAL})" for name, x in used.items() if x.operating_points],
        ),
        *_of_dma(file, used),
        *_of_offchip(file, accelerator),
        ("Only their links limit the bandwidth of: {}.", [entry.name for entry in file.buffers if not entry.widths]),
        *_of_nesting(accelerator),
        *_of_host(file.host),
        (
            about("system", "Launching a layer takes no time on {}."),
            ["this chip"] * (not file.software or file.software.launch is None),
        ),
        *_of_links(file, accelerator),
        *findings_of_layout(accelerator),
        (
            "Sizes are read to the letter (KiB and MiB are the powers of 1024): {}.",
            _misread_sizes(file, used, root),
        ),
        ("No core has these types: {}.", [name for name in file.core_types if name not in used]),
    )
    return worded(findings)


def worded(findings: Iterable[Finding]) -> tuple[str, ...]:
    return tuple(about(topic_of(sentence), sentence.format(_listing(names))) for sentence, names in findings if names)


def _listing(names: Iterable[str]) -> str:
    return listing(dict.fromkeys(names), 6)


def _of_memories(used: dict[str, CoreTypeEntry]) -> Iterator[Finding]:
    def those(holds: Callable[[MemoryEntry], object]) -> list[str]:
        """A name that holds on every core type that has it is given once, without the type."""
        memories = [(name, memory) for name, entry in used.items() for memory in entry.memories]
        mixed = {memory.name for _, memory in memories if not holds(memory)}
        return [f"{name}.{m.name}" if m.name in mixed else m.name for name, m in memories if holds(m)]

    yield (
        "No bandwidth is given, so these memories never stall: {}.",
        those(lambda m: not (m.bandwidth or m.read_bandwidth or m.write_bandwidth or m.ports)),
    )
    yield "One instance serves the whole array for: {}.", those(lambda m: m.shared_by is None)


def _of_cores(file: HardwareFile, used: dict[str, CoreTypeEntry]) -> Iterator[Finding]:
    def without(key: str) -> list[str]:
        names = [
            name
            for name, entry in used.items()
            if key not in entry.model_fields_set or (key == "dataflows" and not entry.dataflows)
            if not (entry.macro and key in (*SET_BY_A_MACRO, "runs"))
        ]
        return ["every core" if len(names) == len(used) else f"{_listing(names)} cores"] if names else []

    yield "Any kind of layer can run on {}.", without("runs")
    yield "No dataflows are given, so any loops can be unrolled on {}.", without("dataflows")
    yield f"Sums are {CoreType.accumulator_bits} bits wide on {{}}.", without("accumulator")
    yield about("functions", "An activation of any type can fold into the layer before it on {}."), without("folds")
    yield (
        about("refinements", "One activation folds, in a short pipeline behind each of the array's outputs, on {}."),
        without("post_processing"),
    )
    exp, div, sqrt = astuple(FunctionTimes())
    yield (
        about("functions", f"Exp, division and square root take {exp}, {div} and {sqrt} cycles a lane on {{}}."),
        without("function_times"),
    )
    yield (
        about("refinements", "Instructions are issued as fast as the array can take them on {}."),
        without("instruction"),
    )
    yield (
        about("refinements", "Multicast and reduction in the array take no energy of their own on {}."),
        without("array_network"),
    )
    yield about("widths", "An operation takes the same time and energy at any bit width on {}."), without("widths")
    yield (
        "The lower bounds leave out the work of the cores that a cost model prices: {}.",
        [f'{name} by "{entry.cost_model}"' for name, entry in used.items() if entry.cost_model],
    )
    yield (
        "Weights are taken to pack into the cells with no gaps, and to be computed exactly, on: {}.",
        [name for name, entry in used.items() if entry.macro],
    )
    yield "Tiles start with no overhead on {}.", without("tile_overhead")
    yield about("system", "No DMA engine is given, so transfers are issued for free on {}."), without("dma")
    outside = ["the chip outside its cores"] * (file.static_power is None)
    yield about("system", "Static power is taken as 0 for: {}."), without("static_power") + outside


def _of_dma(file: HardwareFile, used: dict[str, CoreTypeEntry]) -> Iterator[Finding]:
    yield (
        about("system", "No DMA engine is given, so these buffers issue transfers for free: {}."),
        [entry.name for entry in file.buffers if not entry.dma],
    )
    owners = [(f"{name} cores", entry.dma) for name, entry in used.items()] + [(b.name, b.dma) for b in file.buffers]
    free = {"setup": "no set-up time", "issue_interval": "no issue interval", "outstanding": "unlimited requests"}
    lacking: dict[str, list[str]] = {}
    for owner, dma in owners:
        lacks = [words for key, words in free.items() if dma and getattr(dma, key) is None]
        if dma and dma.outstanding and not dma.request:
            lacks.append(f"requests of {format_bits(Dma.request_bits)}")
        if lacks:
            lacking.setdefault(", ".join(lacks), []).append(owner)
    yield from (
        (about("system", f"Taken for the DMA engines of {{}}: {lacks}."), names) for lacks, names in lacking.items()
    )


def _of_nesting(accelerator: Accelerator) -> Iterator[Finding]:
    buffers = {memory.name: memory for memory in memories_of(accelerator) if memory.kind == "buffer"}
    yield (
        "Buffers are listed innermost first, so a smaller one feeds a larger one: {}.",
        [
            f"{upper} feeds {name}"
            for name, lower in buffers.items()
            for upper in filter(None, lower.buffers)
            if (buffers[upper].capacity_bits or 0) < (lower.capacity_bits or 0)
        ],
    )


def _called(entry: OffchipEntry | EndpointEntry) -> str:
    return "off-chip memory" if entry.name == OFFCHIP else entry.name


def _of_offchip(file: HardwareFile, accelerator: Accelerator) -> Iterator[Finding]:
    free = {"size": "unlimited size", "burst": "no bursts", "efficiency": "100% efficiency"}
    for entry in file.offchip:
        if lacks := [words for key, words in free.items() if getattr(entry, key) is None]:
            yield f"Taken for {{}}: {', '.join(lacks)}.", [_called(entry)]
    yield (
        "A write that misses the cache is taken to be half as fast as a read, in: {}.",
        [_called(entry) for entry in file.offchip if entry.cache and not entry.cache.write_miss_bandwidth],
    )
    yield (
        "No size is given, so these endpoints stream, giving or taking any block at any time: {}.",
        [entry.name for entry in file.endpoints if entry.size is None],
    )
    yield (
        "No layout is given, so tensors keep the network's order of axes in: {}.",
        [_called(entry) for entry in file.offchip if entry.burst and not entry.layout],
    )
    yield (
        'A "layout" changes nothing without a "burst": {}.',
        [_called(entry) for entry in file.offchip if (entry.layout or entry.filter_layout) and not entry.burst],
    )
    stores: list[OffchipEntry | EndpointEntry] = [*file.offchip, *file.endpoints]
    yield (
        "These hold no outputs, so their figures for writes are unused: {}.",
        [_called(e) for e in stores if not e.is_written and (e.write_bandwidth or e.write_energy is not None)],
    )
    spread = {link.memory for link in accelerator.links if len(link.cores) > 1}
    direct = [entry.name for entry in stores if entry.cores is None and entry.name in spread]
    if accelerator.buffers:
        yield about("refinements", "These reach every core, or the buffer above it, over no link: {}."), direct
    elif direct == [OFFCHIP]:
        yield about("refinements", "Off-chip memory reaches {} directly, over no link."), ["every core"]
    else:
        yield about("refinements", "These reach every core directly, over no link: {}."), direct


def _of_host(host: HostEntry | None) -> Iterator[Finding]:
    yield (
        about("host", "The host's {} is taken as 0."),
        [key for key in ("latency", "op_energy") if host and getattr(host, key) is None],
    )


def _of_links(file: HardwareFile, accelerator: Accelerator) -> Iterator[Finding]:
    def those(holds: Callable[[LinkEntry], bool]) -> list[str]:
        names = [f"links[{index}]" for index, entry in enumerate(file.links) if holds(entry)]
        return ["all links"] if names and len(names) == len(file.links) else names

    offchip = [_called(entry) for entry in file.offchip if entry.latency is None]
    offchip += [entry.name for entry in file.endpoints if entry.latency is None]
    ported = {link.memory for link in accelerator.links}
    buffers = [
        b.name
        for b in file.buffers
        if b.latency is None and not ported.isdisjoint(groups_of(b, len(accelerator.cores)))
    ]
    yield "Latency is taken as 0 for: {}.", offchip + buffers + those(lambda link: link.latency is None)
    yield "Energy is taken as 0 for: {}.", those(lambda link: link.energy is None)
    yield "Efficiency is taken as 100% for: {}.", those(lambda link: link.efficiency is None)


def findings_of_layout(accelerator: Accelerator) -> Iterator[Finding]:
    looped = {link.cores[0] for link in accelerator.links if link.kind == "link" and len(set(link.cores)) == 1}
    apart = [
        index
        for index, core in enumerate(accelerator.cores)
        if core.outermost("inputs") != core.outermost("outputs") and index not in looped
    ]
    yield (
        "Inputs and outputs lie in different memories of core {}, and no link joins such a core to itself, "
        "so its results go through off-chip memory to come back.",
        [format_cores(apart)] if apart else [],
    )
    islands = _islands(accelerator)
    yield (
        "Nothing on the chip joins these groups of cores, so data between them goes through off-chip memory: {}.",
        [f"({format_cores(cores)})" for cores in islands] if len(islands) > 1 else [],
    )
    yield (
        "These flows are on no port, so they never stall: {}.",
        [
            f"{flow} of {role} in {core.name}.{memory.name}"
            for core in dict.fromkeys(accelerator.cores)
            for memory in core.memories
            for role, flow in carried(memory.holds)
            if memory.ports and not memory.port(role, flow) and not (core.macro and memory.name == CELLS)
        ],
    )
    yield (
        "The cores that share these memories give them different ports: {}.",
        [each.memory for each in accelerator.shared_memories if unlike_ports(each, accelerator.cores) is not None],
    )
    yield (
        "Memories are listed innermost first, so a smaller one feeds a larger one: {}.",
        [
            f"{core.name}.{outer.name} feeds {inner.name}"
            for core in dict.fromkeys(accelerator.cores)
            for inner, outer in combinations(core.memories, 2)
            if outer.size_bits < inner.size_bits and set(inner.holds) & set(outer.holds)
        ],
    )


def _islands(chip: Accelerator) -> list[list[int]]:
    """The cores that links, shared memories or buffers join."""
    offchip = {chip.node_of(memory.name) for memory in chip.offchip}
    joints = [link.cores for link in chip.links if link.kind != "port"]
    joints += [shared.cores for shared in chip.shared_memories] + [buffer.cores for buffer in chip.buffers]
    island_of = {core: {core} for core in range(len(chip.cores))}
    for joint in joints:
        largest, *others = sorted((island_of.setdefault(n, {n}) for n in set(joint) - offchip), key=len, reverse=True)
        for other in (other for other in others if other is not largest):
            largest |= other
            island_of |= dict.fromkeys(other, largest)
    firsts = sorted({min(island_of[core]) for core in range(len(chip.cores))})
    return [[node for node in sorted(island_of[first]) if node < len(chip.cores)] for first in firsts]


def _misread_sizes(file: HardwareFile, used: dict[str, CoreTypeEntry], root: YamlNode) -> list[str]:
    sizes: list[tuple[int | None, YamlNode]] = [
        (memory.size, root["core_types"][name]["memories"][index]["size"])
        for name, entry in used.items()
        for index, memory in enumerate(entry.memories)
    ]
    sizes += [(entry.size, root["buffers"][index]["size"]) for index, entry in enumerate(file.buffers)]
    sizes += [(entry.size, root["endpoints"][index]["size"]) for index, entry in enumerate(file.endpoints)]
    for entry, node in zip(file.offchip, offchip_nodes(root["offchip"]), strict=True):
        sizes += [(entry.size, node["size"]), (entry.burst, node["burst"]), (entry.interleave, node["interleave"])]
        sizes += [(entry.cache.size, node["cache"]["size"])] if entry.cache else []
    return [f"{node.data} = {bits // 8:,} B" for bits, node in sizes if bits and is_easily_misread(node.data)]
