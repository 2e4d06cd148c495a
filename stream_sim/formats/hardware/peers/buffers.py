"""Stream's memory-only cores as buffers. The files do not say whom each serves, so it serves the nearest cores."""

from collections.abc import Sequence
from dataclasses import replace

from stream_sim.formats.hardware.ends import Ends
from stream_sim.formats.hardware.peers.memories import transfer_figures
from stream_sim.formats.hardware.peers.notes import Notes
from stream_sim.formats.hardware.peers.schema import ROLE_OF, CoreFile
from stream_sim.formats.hardware.reach import hops_from
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.hardware.accelerator import Buffer, Link
from stream_sim.model.loops import ROLES, Role
from stream_sim.support.units import MAX_BITS, format_bits


def build_buffer(their_id: int, file: CoreFile, root: YamlNode, notes: Notes) -> Buffer:
    """It serves no core yet."""
    if (file.type or "").endswith(("shim", "offchip")):
        raise root["type"].error("a system can have one off-chip memory, and no shim. Describe the chip in our format.")
    if len(file.memories) != 1:
        raise root["memories"].error("a core that only holds data must have one memory. Give each a core of its own.")
    ((name, entry),) = file.memories.items()
    node = root["memories"][name]
    holds = tuple(role for role in ROLES if role in map(ROLE_OF.get, entry.operands))
    if ("inputs" in holds) != ("outputs" in holds):
        raise node["operands"].error("one layer's outputs are the next one's inputs. List both I1 and O, or neither.")
    if entry.size > MAX_BITS:
        raise node["size"].error(f"a memory on the chip can hold at most {format_bits(MAX_BITS)}.")
    notes.ignore(["a memory core's bandwidth_min"])
    energies, widths = transfer_figures(entry, "a memory core", node, notes)
    return Buffer(f"{name}_{their_id}", entry.size, (), *energies, tuple(widths.items()), holds)


def serving_nearest(
    buffers: Sequence[Buffer], links: Sequence[Link], ends: Ends, nodes: Sequence[YamlNode]
) -> tuple[Buffer, ...]:
    """Of buffers that are equally near, a core takes the one with the fewest cores so far."""
    hops = [hops_from([ends.ids[buffer.name]], links, ends) for buffer in buffers]
    served: list[list[int]] = [[] for _ in buffers]
    for core in range(ends.core_count):
        held: set[Role] = set()
        for *_, index in sorted((far[core], len(served[i]), i) for i, far in enumerate(hops) if core in far):
            if held.isdisjoint(buffers[index].holds):
                held.update(buffers[index].holds)
                served[index].append(core)
    for cores, node in zip(served, nodes, strict=True):
        if not cores:
            raise node.error(
                "this memory core is the nearest of no core that computes, so it would hold nothing. "
                "Link it to one, or leave it out."
            )
    return tuple(replace(buffer, cores=tuple(cores)) for buffer, cores in zip(buffers, served, strict=True))
