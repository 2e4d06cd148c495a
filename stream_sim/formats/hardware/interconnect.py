"""Builds the links, buses and ports of a hardware file, and checks that they lead everywhere."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from stream_sim.formats.hardware.schema import OFFCHIP, Grid, LinkEntry
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.hardware.accelerator import Direction, Link
from stream_sim.model.hardware.core_names import format_cores, name_cores
from stream_sim.support.errors import did_you_mean

MAX_LINKS = 16_384
_PORT_NAMES = {"both": "{} <-> Any", "read": "{} -> Any", "write": "Any -> {}", "weights": "{} -> Any (weights)"}


@dataclass(frozen=True)
class Ends:
    """What links can join, numbered as by `Accelerator.node_of`."""

    core_count: int
    offchip: tuple[str, ...] = (OFFCHIP,)
    buffers: tuple[str, ...] = ()

    @cached_property
    def ids(self) -> dict[str, int]:
        return {name: end for end, name in enumerate(self.offchip + self.buffers, self.core_count)}

    def is_offchip(self, end: int) -> bool:
        return 0 <= end - self.core_count < len(self.offchip)

    def name(self, end: int) -> str | None:
        """None for what goes by its number: a core, or the off-chip memory that was given no name."""
        name = (self.offchip + self.buffers)[end - self.core_count] if end >= self.core_count else None
        return None if name == OFFCHIP else name

    def label(self, end: int) -> str:
        return self.name(end) or f"Core({end})"


def build_links(entries: Sequence[LinkEntry], ends: Ends, root: YamlNode) -> list[Link]:
    """In the order of the file."""
    links: list[Link] = []
    declared: dict[str, YamlNode] = {}
    for index, entry in enumerate(entries):
        node = root[index]
        for link in _links(entry, ends, node):
            if link.name in declared:
                raise node.error(
                    f"{link.name} is already given by {declared[link.name].path}. "
                    "Keep one, with the bandwidth of both if you mean two."
                )
            declared[link.name] = node
            links.append(link)
        if len(links) > MAX_LINKS:
            raise node.error(f"a chip can have at most {MAX_LINKS:,} links. Use a bus or a mesh.")
    return links


def bus(members: Iterable[int], ends: Ends, bits_per_cycle: float, latency_cycles: int, pj_per_bit: float) -> Link:
    cores = tuple(sorted(members))
    words = format_cores(end for end in cores if not ends.name(end)), *map(ends.name, cores)
    return Link(f"Bus({', '.join(filter(None, words))})", "bus", cores, bits_per_cycle, latency_cycles, pj_per_bit)


def each_way(
    pairs: Iterable[Sequence[int]], ends: Ends, bits_per_cycle: float, latency_cycles: int, pj_per_bit: float
) -> list[Link]:
    ways = dict.fromkeys(way for a, b in pairs for way in ((a, b), (b, a)))
    return [
        Link(" -> ".join(map(ends.label, way)), "link", way, bits_per_cycle, latency_cycles, pj_per_bit) for way in ways
    ]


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


def hops_from(starts: Iterable[int], links: Sequence[Link], ends: Ends) -> dict[int, int]:
    """The fewest links and buses to each core and buffer that `starts` reach, never through off-chip memory."""
    links_at: dict[int, list[Link]] = {}
    for link in links:
        for end in link.cores if link.kind != "port" else ():
            links_at.setdefault(end, []).append(link)
    hops = dict.fromkeys(starts, 0)
    frontier, distance = set(hops), 0
    while frontier:
        crossed = {link.name: link for end in frontier for link in links_at.get(end, ())}  # each has its way back
        frontier = {end for link in crossed.values() for end in link.cores if not (end in hops or ends.is_offchip(end))}
        distance += 1
        hops |= dict.fromkeys(frontier, distance)
    return hops


def cut_off_from(memory: str, links: Sequence[Link], ends: Ends) -> str:
    """Names the cores that have no way to an off-chip memory, or else such a buffer, if there is any."""
    found = set(hops_from({end for link in links if link.memory == memory for end in link.cores}, links, ends))
    if cores := set(range(ends.core_count)) - found:
        return name_cores(cores)
    linked = {end for link in links for end in link.cores}
    return next((f'buffer "{name}"' for name in ends.buffers if ends.ids[name] in linked - found), "")


def check_core_ids(cores: Iterable[int], core_count: int, node: YamlNode) -> None:
    for core in cores:
        if core >= core_count:
            raise node.error(f"there is no core {core}. Core ids run from 0 to {core_count - 1}.")


def check_core_groups(cores: Sequence[Any], thing: str, core_count: int, node: YamlNode) -> None:
    """`cores` are ids, or a list of ids for each `thing`."""
    groups = [group for group in cores if isinstance(group, list)]
    if 0 < len(groups) < len(cores):
        raise node.error(f"give core ids, as in [0, 1], or a list per {thing}, as in [[0], [1]].")
    if not groups and len(set(cores)) < len(cores):
        raise node.error(f"a core is listed twice. Keep one, or write a list per {thing}, as in [[0], [1]].")
    check_core_ids((core for group in groups or [list(cores)] for core in group), core_count, node)


def _links(entry: LinkEntry, ends: Ends, node: YamlNode) -> list[Link]:
    costs = entry.bandwidth, entry.latency or 0, entry.energy or 0.0
    if entry.bus:
        links = [bus(_ids(entry.bus, ends, node["bus"]), ends, *costs)]
    elif entry.mesh:
        rows = _mesh_rows(entry.mesh, ends, node["mesh"])
        pairs = [pair for line in (*rows, *zip(*rows, strict=True)) for pair in pairwise(line)]
        links = each_way(pairs, ends, *costs)
    else:  # a pair is a ring of two
        ring = _ids(entry.ring or entry.between or [], ends, node["ring" if entry.ring else "between"])
        links = each_way(pairwise([*ring, ring[0]]), ends, *costs)
    for link in links:
        if all(map(ends.is_offchip, link.cores)):
            raise node.error("one end must be a core or a buffer.")
        if len(set(link.cores)) == 1 and link.cores[0] >= ends.core_count:
            raise node.error("only a core can be linked to itself. Name another end.")
    return links


def _ids(members: Sequence[int | str], ends: Ends, node: YamlNode) -> list[int]:
    check_core_ids((end for end in members if isinstance(end, int)), ends.core_count, node)
    for index, end in enumerate(members):
        if isinstance(end, str) and end not in ends.ids:
            raise node[index].error(
                f'"{end}" is neither a core id, a buffer nor an off-chip memory. {did_you_mean(end, ends.ids)}'
            )
    return [end if isinstance(end, int) else ends.ids[end] for end in members]


def _mesh_rows(mesh: Grid | list[list[int | str]], ends: Ends, node: YamlNode) -> list[list[int]]:
    if isinstance(mesh, Grid):
        if mesh.rows * mesh.cols > ends.core_count:
            raise node.error(f"this mesh needs {mesh.rows * mesh.cols} cores, but the chip has {ends.core_count}.")
        mesh = [list(range(row * mesh.cols, (row + 1) * mesh.cols)) for row in range(mesh.rows)]
    seen: set[int | str] = set()
    for index, row in enumerate(mesh):
        if len(row) != len(mesh[0]):
            raise node[index].error(f"every row needs {len(mesh[0])} cores, as the first has.")
        for end in row:
            if end in seen:
                label = f"core {end}" if isinstance(end, int) else f'"{end}"'
                raise node[index].error(f"{label} is in the mesh twice. Keep one.")
            seen.add(end)
    if len(seen) < 2:
        raise node.error("a mesh needs at least 2 cores. Leave it out for one.")
    return [_ids(row, ends, node[index]) for index, row in enumerate(mesh)]
