"""Builds the off-chip memories and the endpoints of a hardware file, and their ports."""

from collections.abc import Sequence
from typing import NamedTuple

from stream_sim.formats.hardware.ends import Ends, check_core_groups
from stream_sim.formats.hardware.interconnect import effective, ports_of
from stream_sim.formats.hardware.reach import Reach
from stream_sim.formats.hardware.schema import MAX_PORTS, OFFCHIP, HardwareFile, OffchipEntry
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.hardware.accelerator import Link, OffchipMemory
from stream_sim.model.loops import ROLES
from stream_sim.support.units import format_bits

MAX_BURST_BITS = 2**23


class StoreEntry(NamedTuple):
    """An off-chip memory or an endpoint, with the entry that gives it."""

    memory: OffchipMemory
    entry: OffchipEntry
    node: YamlNode


def offchip_nodes(node: YamlNode) -> list[YamlNode]:
    """The file gives one entry, or a list."""
    return [node[index] for index in range(len(node.data))] if isinstance(node.data, list) else [node]


def build_stores(file: HardwareFile, root: YamlNode) -> list[StoreEntry]:
    """The off-chip memories, and then the endpoints."""
    node = root["offchip"]
    for role in ROLES:
        if not any(role in entry.holds for entry in file.offchip):
            raise node["holds"].error(f'no off-chip memory holds {role}. Add "{role}" to the "holds" of one.')
    stores = list(map(_store, file.offchip, offchip_nodes(node)))
    for index, endpoint in enumerate(file.endpoints):
        node = root["endpoints"][index]
        if other := next((each for each in file.endpoints[:index] if each.holds == endpoint.holds), None):
            raise node["holds"].error(f'"{other.name}" is already the endpoint of {other.holds[0]}. Keep one.')
        stores.append(_store(OffchipEntry.model_construct(**dict(endpoint)), node, is_endpoint=True))
    return stores


def _store(entry: OffchipEntry, node: YamlNode, is_endpoint: bool = False) -> StoreEntry:
    if (entry.burst or 0) > MAX_BURST_BITS:
        raise node["burst"].error(f"give the size of one burst, at most {format_bits(MAX_BURST_BITS)}.")
    if entry.weight_bandwidth and "weights" not in entry.holds:
        raise node["weight_bandwidth"].error('this memory holds no weights. Leave it out, or add them to "holds".')
    if entry.weight_bandwidth and entry.holds == ["weights"]:
        raise node["weight_bandwidth"].error('this memory holds only weights. Give their channel as "bandwidth".')
    memory = OffchipMemory(
        *entry.pj_per_bit,
        name=entry.name,
        size_bits=entry.size,
        holds=entry.roles,
        burst_bits=entry.burst or 1,
        layout=entry.layout,
        filter_layout=entry.filter_layout,
        cache=entry.cache.cache if entry.cache else None,
        efficiency=entry.efficiency or 1.0,
        interleave_bits=entry.interleave,
        is_endpoint=is_endpoint,
    )
    return StoreEntry(memory, entry, node)


def offchip_ports(stores: Sequence[StoreEntry], reach: Reach, ends: Ends, links_node: YamlNode) -> list[Link]:
    ports: list[Link] = []
    port_count = 0
    for memory, entry, node in stores:
        is_linked = ends.ids[entry.name] in reach.linked
        if is_linked and entry.cores:
            raise node["cores"].error(f'"links" already says where {entry.name} attaches. Keep one of the two.')
        attachments = _attachments(entry, [ends.ids[entry.name]] if is_linked else reach.clients, ends, node)
        if (port_count := port_count + len(attachments)) > MAX_PORTS:
            raise node["cores"].error(f"a chip can have at most {MAX_PORTS} ports to off-chip memory.")
        if entry.interleave and len(attachments) == 1:
            raise node["interleave"].error('this memory has one port. Give it several "ports", or leave this out.')
        ports += _ports(entry, attachments, ends, node)
        for name, nodes in _entrances(memory, attachments).items():
            if fault := reach.fault(nodes, reach.clients, name, entry.is_written):
                where = links_node if is_linked else node["cores"]
                raise where.error(f'{fault}. Attach it there, or add to "links".')
    return ports


def _entrances(memory: OffchipMemory, attachments: list[list[int]]) -> dict[str, set[int]]:
    """The nodes of which every core must reach one, by what to call them. Stripes lie behind every port."""
    kind = "endpoint" if memory.is_endpoint else "off-chip memory"
    name = kind if memory.name == OFFCHIP else f'{kind} "{memory.name}"'
    if not memory.interleave_bits:
        return {name: {node for nodes in attachments for node in nodes}}
    firsts = {tuple(nodes): index for index, nodes in reversed(list(enumerate(attachments)))}
    return {f"port {index} of the interleaved {name}": set(nodes) for nodes, index in reversed(firsts.items())}


def _ports(entry: OffchipEntry, attachments: list[list[int]], ends: Ends, node: YamlNode) -> list[Link]:
    peaks = entry.widths
    if entry.weight_bandwidth:
        peaks["weights"] = entry.weight_bandwidth
    widths = {direction: effective(peak, entry.efficiency, node) for direction, peak in peaks.items()}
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
