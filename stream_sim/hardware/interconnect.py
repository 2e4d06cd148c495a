"""Builds the links, buses and off-chip ports of a hardware file."""

from collections.abc import Iterable
from itertools import groupby, pairwise

from stream_sim.hardware.model import Link
from stream_sim.hardware.schema import MAX_PORTS, Grid, HardwareFile, LinkEntry, OffchipEntry
from stream_sim.yaml_file import Node

MAX_LINKS = 16_384


def build_links(file: HardwareFile, core_count: int, root: Node) -> tuple[Link, ...]:
    """On-chip links in the order of the file, then the ports."""
    links: list[Link] = []
    declared: dict[str, Node] = {}
    for index, entry in enumerate(file.links):
        node = root["links"][index]
        for link in _links(entry, core_count, node):
            if link.name in declared:
                raise node.error(
                    f"{link.name} is already given by {declared[link.name].path}. "
                    "Keep one, with the bandwidth of both if you mean two."
                )
            declared[link.name] = node
            links.append(link)
        if len(links) > MAX_LINKS:
            raise node.error(f"a chip can have at most {MAX_LINKS:,} links. Use a bus or a mesh.")
    links += _ports(file.offchip, core_count, root["offchip"])
    _check_reach(links, core_count, root["offchip"]["cores"])
    return tuple(links)


def check_core_ids(cores: Iterable[int], core_count: int, node: Node) -> None:
    for core in cores:
        if core >= core_count:
            raise node.error(f"there is no core {core}. Core ids run from 0 to {core_count - 1}.")


def format_cores(cores: Iterable[int]) -> str:
    """Such as "0, 1, 2, 8-15"."""
    words = []
    for _, group in groupby(enumerate(sorted(cores)), key=lambda ranked: ranked[1] - ranked[0]):
        run = [str(core) for _, core in group]
        words += [f"{run[0]}-{run[-1]}"] if len(run) > 4 else run
    return ", ".join(words)


def _links(entry: LinkEntry, core_count: int, node: Node) -> list[Link]:
    costs = entry.bandwidth, entry.latency or 0, entry.energy or 0.0
    if entry.bus:
        check_core_ids(entry.bus, core_count, node["bus"])
        return [Link(f"Bus({format_cores(entry.bus)})", "bus", tuple(sorted(entry.bus)), *costs)]
    if entry.mesh:
        rows = _mesh_rows(entry.mesh, core_count, node["mesh"])
        pairs = [pair for line in (*rows, *zip(*rows, strict=True)) for pair in pairwise(line)]
    else:
        ring = entry.ring or entry.between or []  # a pair is a ring of two
        check_core_ids(ring, core_count, node["ring" if entry.ring else "between"])
        pairs = list(pairwise([*ring, ring[0]]))
    each_way = dict.fromkeys(way for a, b in pairs for way in ((a, b), (b, a)))
    return [Link(f"Core({a}) -> Core({b})", "link", (a, b), *costs) for a, b in each_way]


def _mesh_rows(mesh: Grid | list[list[int]], core_count: int, node: Node) -> list[list[int]]:
    if isinstance(mesh, Grid):
        if mesh.rows * mesh.cols > core_count:
            raise node.error(f"this mesh needs {mesh.rows * mesh.cols} cores, but the chip has {core_count}.")
        mesh = [list(range(row * mesh.cols, (row + 1) * mesh.cols)) for row in range(mesh.rows)]
    seen: set[int] = set()
    for index, row in enumerate(mesh):
        check_core_ids(row, core_count, node[index])
        if len(row) != len(mesh[0]):
            raise node[index].error(f"every row needs {len(mesh[0])} cores, as the first has.")
        for core in row:
            if core in seen:
                raise node[index].error(f"core {core} is in the mesh twice. Keep one.")
            seen.add(core)
    if len(seen) < 2:
        raise node.error("a mesh needs at least 2 cores. Leave it out for one.")
    return mesh


def _ports(entry: OffchipEntry, core_count: int, node: Node) -> list[Link]:
    attachments = _attachments(entry, core_count, node)
    ports = []
    for index, cores in enumerate(attachments):
        check_core_ids(cores, core_count, node["cores"])
        name = f"Core({core_count}) <-> Any" + (f" (port {index})" if len(attachments) > 1 else "")
        ports.append(Link(name, "port", tuple(sorted(cores)), entry.bandwidth, entry.latency or 0))
    return ports


def _attachments(entry: OffchipEntry, core_count: int, node: Node) -> list[list[int]]:
    """For each port, the cores where it attaches."""
    cores = entry.cores or list(range(core_count))
    if all(isinstance(core, int) for core in cores):
        if len(set(cores)) < len(cores):
            raise node["cores"].error("a core is listed twice. For a list per port, write [[0], [0]].")
        return [list(cores)] * (entry.ports or 1)
    per_port = [group for group in cores if isinstance(group, list)]
    if len(per_port) < len(cores):
        raise node["cores"].error("give core ids, as in [0, 1], or a list per port, as in [[0], [1]].")
    if len(per_port) > MAX_PORTS:
        raise node["cores"].error(f"a chip can have at most {MAX_PORTS} ports.")
    if entry.ports not in (None, len(per_port)):
        raise node["ports"].error(f'"cores" has a list per port, and gives {len(per_port)}. Make them agree.')
    return per_port


def _check_reach(links: list[Link], core_count: int, node: Node) -> None:
    """Every link here has its way back, so direction can be ignored."""
    neighbours: list[set[int]] = [set() for _ in range(core_count)]
    for link in links:
        for a, b in pairwise(link.cores):
            neighbours[a].add(b)
            neighbours[b].add(a)
    cut_off = set(range(core_count))
    frontier = {link.cores[0] for link in links if link.kind == "port"}
    while frontier:
        cut_off -= frontier
        frontier = {neighbour for core in frontier for neighbour in neighbours[core]} & cut_off
    if cut_off:
        raise node.error(
            f"core{'s' * (len(cut_off) > 1)} {format_cores(cut_off)} cannot reach off-chip memory. "
            'Attach a port there, or add to "links".'
        )
