"""Builds the links, buses, routers and ports of a hardware file."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from stream_sim.formats.hardware.ends import Ends, check_core_ids
from stream_sim.formats.hardware.schema import Grid, LinkEntry
from stream_sim.formats.hardware.topologies import Way, both_ways, grid_ways, line_ways
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.hardware.accelerator import Direction, Link
from stream_sim.model.hardware.core_names import format_cores
from stream_sim.support.errors import did_you_mean
from stream_sim.support.spelling import spelled

MAX_LINKS = 16_384
MAX_NETWORKS = 16
LEAST_BITS_PER_CYCLE = 0.001
_PORT_NAMES = {"both": "{} <-> Any", "read": "{} -> Any", "write": "Any -> {}", "weights": "{} -> Any (weights)"}

_Rows = list[list[int]]
"""The members of an entry. Only a mesh or a torus has several rows."""
_Interfaces = dict[tuple[str | None, int], float]
"""The bits a cycle of each, by network and core."""


def build_links(entries: Sequence[LinkEntry], ends: Ends, root: YamlNode) -> tuple[list[Link], Ends]:
    """The links in the order of the file, and then the interfaces; and `ends` with the routers of these."""
    if len({entry.network for entry in entries} - {None}) > MAX_NETWORKS:
        raise root.error(f"a chip can have at most {MAX_NETWORKS} networks.")
    members = [_members(entry, ends, root[index]) for index, entry in enumerate(entries)]
    interfaces = _interfaces(entries, members, ends, root)
    ends = replace(ends, routers=(*ends.routers, *(_router_name(*each) for each in interfaces)))
    routers = {each: ends.ids[_router_name(*each)] for each in interfaces}
    links: list[Link] = []
    declared: dict[str, YamlNode] = {}
    for index, (entry, rows) in enumerate(zip(entries, members, strict=True)):
        node = root[index]
        if (entry.network or entry.interface) and not entry.is_loop:
            rows = [[routers.get((entry.network, end), end) for end in row] for row in rows]
        for link in _links(entry, rows, ends, node):
            if link.name in declared:
                raise node.error(
                    f"{link.name} is already given by {declared[link.name].path}. "
                    "Keep one, with the bandwidth of both if you mean two."
                )
            declared[link.name] = node
            links.append(link)
        if len(links) + 2 * len(interfaces) > MAX_LINKS:
            raise node.error(f"a chip can have at most {MAX_LINKS:,} links. Use a bus or a mesh.")
    for (network, core), width in interfaces.items():
        pair = each_way([(core, routers[network, core])], ends, width, 0, 0.0)
        links += [replace(link, network=network, is_interface=True) for link in pair]
    return links, ends


def bus(members: Iterable[int], ends: Ends, bits_per_cycle: float, latency_cycles: int, pj_per_bit: float) -> Link:
    cores = tuple(sorted(members))
    words = format_cores(end for end in cores if not ends.name(end)), *map(ends.name, cores)
    return Link(f"Bus({', '.join(filter(None, words))})", "bus", cores, bits_per_cycle, latency_cycles, pj_per_bit)


def each_way(
    pairs: Iterable[Sequence[int]], ends: Ends, bits_per_cycle: float, latency_cycles: int, pj_per_bit: float
) -> list[Link]:
    return [_link(way, ends, bits_per_cycle, latency_cycles, pj_per_bit) for way in both_ways(pairs)]


def ports_of(
    memory: str,
    attachments: Sequence[Iterable[int]],
    ends: Ends,
    widths: dict[Direction, float],
    latency_cycles: int = 0,
) -> list[Link]:
    """For each attachment, a link for each direction in `widths`."""
    label, ports = ends.label(ends.ids[memory]), []
    for index, cores in enumerate(attachments):
        for direction, bits_per_cycle in widths.items():
            name = _PORT_NAMES[direction].format(label) + (f" (port {index})" if len(attachments) > 1 else "")
            ports.append(
                Link(name, "port", tuple(sorted(cores)), bits_per_cycle, latency_cycles, 0.0, direction, memory)
            )
    return ports


def effective(peak: float, efficiency: float | None, node: YamlNode) -> float:
    """The bits a cycle that an entry's efficiency leaves."""
    if efficiency and peak * efficiency < LEAST_BITS_PER_CYCLE:
        raise node["efficiency"].error(f"this leaves less than {LEAST_BITS_PER_CYCLE} bit/cycle. Raise it.")
    return peak * (efficiency or 1.0)


def _link(way: Way, ends: Ends, bits_per_cycle: float, latency_cycles: int, pj_per_bit: float) -> Link:
    return Link(" -> ".join(map(ends.label, way)), "link", way, bits_per_cycle, latency_cycles, pj_per_bit)


def _router_name(network: str | None, core: int) -> str:
    return f"{network}.router{core}" if network else f"router{core}"


def _interfaces(entries: Sequence[LinkEntry], members: Sequence[_Rows], ends: Ends, root: YamlNode) -> _Interfaces:
    interfaces: _Interfaces = {}
    for index, (entry, rows) in enumerate(zip(entries, members, strict=True)):
        if not entry.interface:
            continue
        node, width = root[index]["interface"], effective(entry.interface, entry.efficiency, root[index])
        cores = [end for row in rows for end in row if end < ends.core_count]
        if not cores or entry.is_loop:
            raise node.error("this entry joins no core to another end, so it needs no interface. Leave it out.")
        for core in cores:
            if (name := _router_name(entry.network, core)) in ends.ids:
                raise node.error(f'the router of core {core} is called "{name}", and so is another end. Rename that.')
            if (other := interfaces.setdefault((entry.network, core), width)) != width:
                raise node.error(
                    f"core {core} already has an interface of {other:g} bit/cycle to this network, and this one has "
                    f'{width:g}. Make them agree, or give this entry another "network".'
                )
    return dict(sorted(interfaces.items(), key=lambda item: (item[0][0] or "", item[0][1])))


def _links(entry: LinkEntry, rows: _Rows, ends: Ends, node: YamlNode) -> list[Link]:
    costs = effective(entry.bandwidth, entry.efficiency, node), entry.latency or 0, entry.energy or 0.0
    if entry.bus:
        links = [bus(rows[0], ends, *costs)]
    elif entry.mesh or entry.torus:
        ways = grid_ways(rows, bool(entry.torus), entry.one_way, entry.routing)
        links = [replace(_link(way, ends, *costs), dimension=dimension) for way, dimension in ways.items()]
    else:
        links = [_link(way, ends, *costs) for way in line_ways(rows[0], bool(entry.ring), entry.one_way)]
    for link in links:
        if all(map(ends.is_offchip, link.cores)):
            raise node.error("one end must be a core or a buffer, or a router.")
        if len(set(link.cores)) == 1 and link.cores[0] >= ends.core_count:
            raise node.error("only a core can be linked to itself. Name another end.")
    if entry.network:
        return [replace(link, name=f"{link.name} ({entry.network})", network=entry.network) for link in links]
    return links


def _members(entry: LinkEntry, ends: Ends, node: YamlNode) -> _Rows:
    if grid := entry.mesh or entry.torus:
        return _grid_rows(grid, entry.topology, ends, node[entry.topology])
    members = _ids(entry.between or entry.ring or entry.bus or [], ends, node[entry.topology])
    if not entry.between and len(set(members)) < len(members):
        raise node[entry.topology].error("a name is listed twice. Keep one.")
    return [members]


def _ids(members: Sequence[int | str], ends: Ends, node: YamlNode) -> list[int]:
    check_core_ids((end for end in members if isinstance(end, int)), ends.core_count, node)
    members = [spelled(end, ends.ids) for end in members]
    for index, end in enumerate(members):
        if isinstance(end, str) and end not in ends.ids:
            raise node[index].error(
                f'"{end}" is neither a core id, a buffer nor an off-chip memory, endpoint or router. '
                + did_you_mean(end, ends.ids)
            )
    return [end if isinstance(end, int) else ends.ids[end] for end in members]


def _grid_rows(grid: Grid | list[list[int | str]], noun: str, ends: Ends, node: YamlNode) -> _Rows:
    if isinstance(grid, Grid):
        if grid.rows * grid.cols > ends.core_count:
            raise node.error(f"this {noun} needs {grid.rows * grid.cols} cores, but the chip has {ends.core_count}.")
        grid = [list(range(row * grid.cols, (row + 1) * grid.cols)) for row in range(grid.rows)]
    seen: set[int | str] = set()
    for index, row in enumerate(grid):
        if len(row) != len(grid[0]):
            raise node[index].error(f"every row needs {len(grid[0])} cores, as the first has.")
        for end in (spelled(end, ends.ids) for end in row):
            if end in seen:
                label = f"core {end}" if isinstance(end, int) else f'"{end}"'
                raise node[index].error(f"{label} is in the {noun} twice. Keep one.")
            seen.add(end)
    if len(seen) < 2:
        raise node.error(f"a {noun} needs at least 2 cores. Leave it out for one.")
    return [_ids(row, ends, node[index]) for index, row in enumerate(grid)]
