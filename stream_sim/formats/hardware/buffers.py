"""Builds the buffers of a hardware file, and the ports of those that no link names."""

from collections.abc import Sequence
from typing import NamedTuple

from stream_sim.formats.hardware.ends import Ends, check_core_groups
from stream_sim.formats.hardware.interconnect import ports_of
from stream_sim.formats.hardware.reach import Reach
from stream_sim.formats.hardware.schema import MAX_BUFFERS, BufferEntry
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.hardware.accelerator import Buffer, Link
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
    for index, entry in enumerate(entries):
        node = root[index]
        if ("inputs" in entry.holds) != ("outputs" in entry.holds):
            raise node["holds"].error("one layer's outputs are the next one's inputs. List both, or neither.")
        if isinstance(entry.cores, list):
            check_core_groups(entry.cores, "buffer", core_count, node["cores"])
        bandwidths, dma = tuple(entry.widths.items()), entry.dma.engine if entry.dma else None
        for name, cores in groups_of(entry, core_count).items():
            buffer = Buffer(name, entry.size, tuple(sorted(cores)), *entry.pj_per_bit, bandwidths, entry.roles, dma)
            declared.append(Declared(buffer, entry, node))
        if len(declared) > MAX_BUFFERS:
            raise node.error(f"a chip can have at most {MAX_BUFFERS:,} buffers.")
    return declared


def nested_pairs(declared: Sequence[Declared]) -> list[tuple[Declared, Declared]]:
    """Each buffer with the next above it, for either kind of block."""
    pairs: dict[tuple[int, int], None] = {}
    nearest: dict[tuple[int, Role], int] = {}  # by core: of the buffers listed after the one at hand
    for index, (buffer, _, node) in reversed(list(enumerate(declared))):
        for role in buffer.holds:
            uppers = {nearest.get((core, role)): core for core in reversed(buffer.cores)}
            if len(uppers) > 1:
                one, other, *_ = (
                    f"core {core} has " + ("none" if upper is None else f'"{declared[upper].buffer.name}"')
                    for upper, core in sorted(uppers.items(), key=lambda item: item[1])
                )
                raise node["cores"].error(
                    f'the cores of "{buffer.name}" need the same next buffer for {role}, but {one} and {other}. '
                    'List buffers innermost first, each with all the "cores" of those below it.'
                )
            pairs |= {(index, upper): None for upper in uppers if upper is not None}
            nearest |= {(core, role): index for core in buffer.cores}
    return [(declared[lower], declared[upper]) for lower, upper in sorted(pairs)]


def buffer_ports(declared: Sequence[Declared], reach: Reach, ends: Ends) -> list[Link]:
    pairs = nested_pairs(declared)
    ports: list[Link] = []
    for buffer, entry, node in declared:
        end = ends.ids[buffer.name]
        if end not in reach.linked:
            if not buffer.bandwidths:
                raise node.error(f'no link leads to "{buffer.name}". Give it a "bandwidth", or name it in "links".')
            ports += ports_of(buffer.name, [buffer.cores], ends, entry.widths, entry.latency or 0)
        elif entry.latency is not None:
            raise node["latency"].error(f'"{buffer.name}" is reached over "links". Give the latency there.')
        elif fault := reach.fault([end], buffer.cores, f'"{buffer.name}"'):
            raise node["cores"].error(f'{fault}. Add to "links".')
    for lower, upper in pairs:
        _check_joined(lower.buffer.name, upper, reach, ends)
    return ports


def _check_joined(lower: str, upper: Declared, reach: Reach, ends: Ends) -> None:
    name = upper.buffer.name
    if ends.ids[lower] not in reach.linked:
        return
    if ends.ids[name] not in reach.linked:
        raise upper.node.error(
            f'"{name}" has its port at its cores, but "{lower}" below it is reached over "links". '
            "Name both there, or neither."
        )
    if fault := reach.fault([ends.ids[name]], [ends.ids[lower]], f'"{name}"'):
        raise upper.node.error(f'{fault}. Add to "links".')
