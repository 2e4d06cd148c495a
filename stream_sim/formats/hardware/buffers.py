"""Builds the buffers of a hardware file, and the ports of those that no link names."""

from collections.abc import Sequence
from typing import NamedTuple

from stream_sim.formats.hardware.interconnect import Ends, check_core_groups, hops_from, ports_of
from stream_sim.formats.hardware.schema import MAX_BUFFERS, BufferEntry
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.hardware.accelerator import Buffer, Link
from stream_sim.model.hardware.core_names import name_cores
from stream_sim.model.loops import Role


class Declared(NamedTuple):
    """A buffer, with the entry that gives it and perhaps others."""

    buffer: Buffer
    entry: BufferEntry
    node: YamlNode


def groups_of(entry: BufferEntry, core_count: int) -> dict[str, list[int]]:
    """The cores of each buffer that an entry stands for, by its name."""
    if entry.cores == "all":
        return {entry.name: list(range(core_count))}
    groups = [[core] for core in range(core_count)] if isinstance(entry.cores, str) else entry.cores
    if not isinstance(entry.cores, str) and isinstance(entry.cores[0], int):
        return {entry.name: entry.cores}
    return {f"{entry.name}{index}": group for index, group in enumerate(groups)}


def build_buffers(entries: Sequence[BufferEntry], core_count: int, root: YamlNode) -> list[Declared]:
    declared = []
    serving: dict[tuple[int, Role], str] = {}
    for index, entry in enumerate(entries):
        node = root[index]
        if ("inputs" in entry.holds) != ("outputs" in entry.holds):
            raise node["holds"].error("one layer's outputs are the next one's inputs. List both, or neither.")
        if isinstance(entry.cores, list):
            check_core_groups(entry.cores, "buffer", core_count, node["cores"])
        for name, cores in groups_of(entry, core_count).items():
            for core, role in ((core, role) for core in cores for role in entry.roles):
                if (core, role) in serving:
                    raise node["cores"].error(
                        f'core {core} already has the buffer "{serving[core, role]}" for {role}. A core can have one '
                        'for weights, and one for inputs and outputs: change "cores" or "holds".'
                    )
                serving[core, role] = name
            bandwidths = tuple(entry.widths.items())
            buffer = Buffer(name, entry.size, tuple(sorted(cores)), *entry.pj_per_bit, bandwidths, entry.roles)
            declared.append(Declared(buffer, entry, node))
        if len(declared) > MAX_BUFFERS:
            raise node.error(f"a chip can have at most {MAX_BUFFERS:,} buffers.")
    return declared


def buffer_ports(declared: Sequence[Declared], links: Sequence[Link], ends: Ends) -> list[Link]:
    linked = {end for link in links for end in link.cores}
    ports: list[Link] = []
    joined: set[int] = set()
    for buffer, entry, node in declared:
        end = ends.ids[buffer.name]
        if end not in linked:
            if not buffer.bandwidths:
                raise node.error(f'no link leads to "{buffer.name}". Give it a "bandwidth", or name it in "links".')
            ports += ports_of(buffer.name, [buffer.cores], ends, entry.widths, entry.latency or 0)
            continue
        if entry.latency is not None:
            raise node["latency"].error(f'"{buffer.name}" is reached over "links". Give the latency there.')
        joined = joined if end in joined else set(hops_from([end], links, ends))
        if cut_off := set(buffer.cores) - joined:
            raise node["cores"].error(f'{name_cores(cut_off)} cannot reach "{buffer.name}". Add to "links".')
    return ports
