"""Builds the off-chip memories of a hardware file, and their ports."""

from collections.abc import Sequence

from stream_sim.formats.hardware.interconnect import Ends, check_core_groups, cut_off_from, ports_of
from stream_sim.formats.hardware.schema import MAX_PORTS, OFFCHIP, OffchipEntry
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.hardware.accelerator import Link, OffchipMemory
from stream_sim.model.loops import ROLES
from stream_sim.support.units import format_bits

MAX_BURST_BITS = 2**23
LEAST_BITS_PER_CYCLE = 0.001


def offchip_nodes(node: YamlNode) -> list[YamlNode]:
    """The file gives one entry, or a list."""
    return [node[index] for index in range(len(node.data))] if isinstance(node.data, list) else [node]


def build_offchip(entries: Sequence[OffchipEntry], node: YamlNode) -> tuple[OffchipMemory, ...]:
    for role in ROLES:
        if not any(role in entry.holds for entry in entries):
            raise node["holds"].error(f'no off-chip memory holds {role}. Add "{role}" to the "holds" of one.')
    return tuple(map(_memory, entries, offchip_nodes(node)))


def _memory(entry: OffchipEntry, node: YamlNode) -> OffchipMemory:
    if (entry.burst or 0) > MAX_BURST_BITS:
        raise node["burst"].error(f"give the size of one burst, at most {format_bits(MAX_BURST_BITS)}.")
    if entry.weight_bandwidth and "weights" not in entry.holds:
        raise node["weight_bandwidth"].error('this memory holds no weights. Leave it out, or add them to "holds".')
    if entry.weight_bandwidth and entry.holds == ["weights"]:
        raise node["weight_bandwidth"].error('this memory holds only weights. Give their channel as "bandwidth".')
    return OffchipMemory(
        *entry.pj_per_bit,
        name=entry.name,
        size_bits=entry.size,
        holds=entry.roles,
        burst_bits=entry.burst or 1,
        layout=entry.layout,
        efficiency=entry.efficiency or 1.0,
    )


def offchip_ports(entries: Sequence[OffchipEntry], links: Sequence[Link], ends: Ends, root: YamlNode) -> list[Link]:
    linked = {end for link in links for end in link.cores}
    everywhere = [*range(ends.core_count), *(ends.ids[name] for name in ends.buffers if ends.ids[name] in linked)]
    ports: list[Link] = []
    port_count = 0
    for entry, node in zip(entries, offchip_nodes(root["offchip"]), strict=True):
        is_linked = ends.ids[entry.name] in linked
        if is_linked and entry.cores:
            raise node["cores"].error(f'"links" already says where {entry.name} attaches. Keep one of the two.')
        attachments = _attachments(entry, [ends.ids[entry.name]] if is_linked else everywhere, ends, node)
        if (port_count := port_count + len(attachments)) > MAX_PORTS:
            raise node["cores"].error(f"a chip can have at most {MAX_PORTS} ports to off-chip memory.")
        ports += _ports(entry, attachments, ends, node)
        if cut_off := cut_off_from(entry.name, [*links, *ports], ends):
            memory = "off-chip memory" if entry.name == OFFCHIP else f'off-chip memory "{entry.name}"'
            where = root["links"] if is_linked else node["cores"]
            raise where.error(f'{cut_off} cannot reach {memory}. Attach it there, or add to "links".')
    return ports


def _ports(entry: OffchipEntry, attachments: list[list[int]], ends: Ends, node: YamlNode) -> list[Link]:
    peaks = entry.widths
    if entry.weight_bandwidth:
        peaks["weights"] = entry.weight_bandwidth
    widths = {direction: peak * (entry.efficiency or 1.0) for direction, peak in peaks.items()}
    if min(widths.values()) < LEAST_BITS_PER_CYCLE:
        raise node["efficiency"].error(f"this leaves less than {LEAST_BITS_PER_CYCLE} bit/cycle. Raise it.")
    return ports_of(entry.name, attachments, ends, widths, entry.latency or 0)


def _attachments(entry: OffchipEntry, default: list[int], ends: Ends, node: YamlNode) -> list[list[int]]:
    """For each port, where it attaches."""
    if not entry.cores:
        return [default] * (entry.ports or 1)
    check_core_groups(entry.cores, "port", ends.core_count, node["cores"])
    if isinstance(entry.cores[0], int):
        return [entry.cores] * (entry.ports or 1)
    if entry.ports not in (None, len(entry.cores)):
        raise node["ports"].error(f'"cores" has a list per port, and gives {len(entry.cores)}. Make them agree.')
    return entry.cores
