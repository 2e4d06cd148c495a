"""Checks that the cores which share a memory describe one and the same."""

from collections.abc import Iterable, Sequence

from stream_sim.formats.hardware.ends import check_core_ids
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.hardware.accelerator import CoreType, SharedMemory
from stream_sim.model.loops import ROLES
from stream_sim.support.errors import did_you_mean
from stream_sim.support.spelling import spelled


def build_shared_memories(
    groups: Iterable[tuple[str, Sequence[int], YamlNode]], cores: Sequence[CoreType]
) -> tuple[SharedMemory, ...]:
    """Each group is a memory's name, its cores, and where the file says so."""
    shared = []
    taken: set[tuple[int, str]] = set()
    for typed, members, node in groups:
        check_core_ids(members, len(cores), node["cores"])
        name = spelled(typed, [memory.name for memory in cores[members[0]].memories])
        figures = {core: _shared_figures(name, core, cores[core], node["memory"]) for core in members}
        for core in members:
            if figures[core] != figures[members[0]]:
                raise node.error(
                    f'"{name}" differs between cores {members[0]} and {core}. Give it one size and energy. '
                    "An operating point scales its energy, so give the cores that share it one voltage."
                )
            if (core, name) in taken:
                raise node.error(f'core {core} already shares "{name}". Join the two groups into one.')
            taken.add((core, name))
        shared.append(SharedMemory(name, tuple(sorted(members))))
    return tuple(shared)


def unlike_ports(shared: SharedMemory, cores: Sequence[CoreType]) -> int | None:
    """A core that gives the memory other ports than its first core does, if there is one."""
    memories = {core: next(m for m in cores[core].memories if m.name == shared.memory) for core in shared.cores}
    widths = {n: [port.bits_per_cycle * cores[n].clock_ratio for port in x.ports] for n, x in memories.items()}
    return next((core for core in shared.cores if widths[core] != widths[shared.cores[0]]), None)


def _shared_figures(name: str, core: int, core_type: CoreType, node: YamlNode) -> tuple[float, ...]:
    """What must be equal on all the cores that share a memory."""
    outermost = {memory.name: memory for memory in map(core_type.outermost, ROLES)}
    if name not in outermost:
        raise node.error(
            f'"{name}" is not an outermost memory of core {core}, and only those can be shared. '
            + did_you_mean(name, outermost)
        )
    memory = outermost[name]
    return memory.size_bits, core_type.instances(memory), memory.read_pj_per_bit, memory.write_pj_per_bit
