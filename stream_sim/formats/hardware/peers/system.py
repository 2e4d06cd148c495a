"""Builds an accelerator from a system file of Stream, in either dialect."""

from fractions import Fraction
from pathlib import Path

from stream_sim.formats.hardware.ends import Ends
from stream_sim.formats.hardware.interconnect import bus, each_way, ports_of
from stream_sim.formats.hardware.peers.buffers import build_buffer, serving_nearest
from stream_sim.formats.hardware.peers.core_file import find_core_file, load_core_file, validate_core
from stream_sim.formats.hardware.peers.core_types import build_core_type
from stream_sim.formats.hardware.peers.memories import build_offchip
from stream_sim.formats.hardware.peers.notes import Notes
from stream_sim.formats.hardware.peers.schema import (
    Connection,
    CoreFile,
    ExplicitSystem,
    ImplicitSystem,
    PeerMemoryEntry,
)
from stream_sim.formats.hardware.reach import Reach
from stream_sim.formats.hardware.sharing import build_shared_memories
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.hardware.accelerator import Accelerator, Buffer, CoreType, Link, SharedMemory
from stream_sim.model.hardware.core_names import format_cores
from stream_sim.model.loops import ROLES

CLOCK_HZ = 1e9


class _CoreFiles:
    """Reads each core file once, however many cores name it."""

    def __init__(self, folder: Path | None, notes: Notes) -> None:
        self._folder, self._notes = folder, notes
        self._files: dict[Path | str, tuple[CoreFile, YamlNode]] = {}
        self._types: dict[Path | str, CoreType] = {}

    def core_type(self, reference: YamlNode) -> CoreType:
        key = self._key(reference)
        if key not in self._types:
            file, root = self.read(reference)
            # The name inside a core file is a label, which different cores may have in common.
            label = (file.name or "core") if isinstance(key, str) else Path(root.file).stem
            taken = {core.name for core in self._types.values()}
            name = next(n for n in (label, *(f"{label}_{i + 2}" for i in range(len(taken)))) if n not in taken)
            self._types[key] = build_core_type(name, file, root, self._notes)
        return self._types[key]

    def offchip(self, reference: YamlNode) -> tuple[PeerMemoryEntry, YamlNode]:
        file, root = self.read(reference)
        if file.computes or len(file.memories) != 1:
            raise reference.error("off-chip memory must be a core with one memory, and an array of size 0.")
        ((name, memory),) = file.memories.items()
        return memory, root["memories"][name]

    def read(self, reference: YamlNode) -> tuple[CoreFile, YamlNode]:
        key = self._key(reference)
        if key not in self._files:
            is_inline = isinstance(key, str)
            root = reference if is_inline else load_core_file(self._path(reference), self._notes)
            self._files[key] = validate_core(root, self._notes), root
        return self._files[key]

    def _key(self, reference: YamlNode) -> Path | str:
        is_inline = isinstance(reference.data, dict)
        return repr(reference.data) if is_inline else self._path(reference).resolve()

    def _path(self, reference: YamlNode) -> Path:
        return find_core_file(reference, self._folder, self._notes)


def read_system(root: YamlNode, folder: Path | None, default_name: str, notes: Notes) -> Accelerator:
    is_explicit = "offchip_core_id" in root or not ("offchip_core" in root or "bandwidth" in root)
    file = root.validate(ExplicitSystem) if is_explicit else root.validate(ImplicitSystem)
    notes.ignore(file.unmodelled_keys)
    files = _CoreFiles(folder, notes)
    entries = _on_chip(file, root)
    computing = [theirs for theirs, entry in entries.items() if files.read(entry)[0].computes]
    if not computing:
        raise root["cores"].error("no core computes. Add one with an operational array.")
    cores = tuple(files.core_type(entries[theirs]) for theirs in computing)
    stores = {t: build_buffer(t, *files.read(entry), notes) for t, entry in entries.items() if t not in computing}
    ends = Ends(len(cores), buffers=tuple(buffer.name for buffer in stores.values()))
    core_ids = {theirs: ours for ours, theirs in enumerate(computing)}
    ids = core_ids | {theirs: ends.ids[buffer.name] for theirs, buffer in stores.items()}
    if isinstance(file, ExplicitSystem):
        offchip, widths = build_offchip(*files.offchip(root["cores"][str(file.offchip_core_id)]), notes)
        connections, attachment = file.core_connectivity, [ends.ids[offchip.name]]
        ids[file.offchip_core_id] = ends.ids[offchip.name]
        notes.say("Off-chip transfers share the memory's own port, as well as the links or bus that reach it.")
    else:
        offchip, widths = build_offchip(*files.offchip(root["offchip_core"]), notes, file.unit_energy_cost)
        connections = [
            Connection.model_construct(type="bus" if len(group) > 2 else "link", cores=group, bandwidth=file.bandwidth)
            for group in file.core_connectivity
        ]
        attachment = list(ids.values())
    links = _links(connections, ids, ends, file.unit_energy_cost, root, notes)
    links += ports_of(offchip.name, [attachment], ends, widths)
    reach = Reach(links, ends)
    if fault := reach.fault(attachment, reach.clients, "off-chip memory"):
        raise root["core_connectivity"].error(f"{fault}. Add a link or a bus.")
    buffers = serving_nearest(list(stores.values()), links, ends, [entries[theirs] for theirs in stores])
    _note_ids(ids, buffers, ends, notes)
    shared = _shared_memories(file.core_memory_sharing, core_ids, cores, root["core_memory_sharing"])
    return Accelerator(file.name or default_name, CLOCK_HZ, cores, tuple(links), (offchip,), shared, buffers=buffers)


def _on_chip(file: ExplicitSystem | ImplicitSystem, root: YamlNode) -> dict[int, YamlNode]:
    """The entry of each core but off-chip memory, by the file's id."""
    theirs = list(range(len(file.cores)))
    if strays := sorted(file.cores.keys() - set(map(str, theirs))):
        raise root["cores"][strays[0]].error(f"the ids of {len(theirs)} cores must run from 0 to {theirs[-1]}.")
    if isinstance(file, ExplicitSystem):
        if file.offchip_core_id not in theirs or len(theirs) == 1:
            raise root["offchip_core_id"].error('"cores" must have this id, and at least one other.')
        theirs.remove(file.offchip_core_id)
    return {each: root["cores"][str(each)] for each in theirs}


def _note_ids(ids: dict[int, int], buffers: tuple[Buffer, ...], ends: Ends, notes: Notes) -> None:
    notes.add(
        "Memory cores are buffers, each of the cores nearest to it: {}.",
        *(f"{buffer.name} ({format_cores(buffer.cores)})" for buffer in buffers),
    )
    shifts: dict[int, list[int]] = {}
    for theirs, ours in ids.items():
        if ours < min(theirs, ends.core_count):
            shifts.setdefault(theirs - ours, []).append(theirs)
    notes.add(
        "Only cores that compute are numbered, in order, so these ids of the file change: {}.",
        *(f"{format_cores(run)} to {format_cores(t - shift for t in run)}" for shift, run in shifts.items()),
    )


def _ours(members: list[int], ids: dict[int, int], node: YamlNode) -> list[int]:
    for member in members:
        if member not in ids:
            raise node.error(f"there is no core {member} on the chip, or none of the kind needed here.")
    return [ids[member] for member in members]


def _links(
    connections: list[Connection], ids: dict[int, int], ends: Ends, default_pj: Fraction, root: YamlNode, notes: Notes
) -> list[Link]:
    links: dict[str, Link] = {}
    for index, entry in enumerate(connections):
        node = root["core_connectivity"][index]
        members = _ours(entry.cores, ids, node["cores"])
        pj_per_cycle = default_pj if entry.unit_energy_cost is None else entry.unit_energy_cost
        costs = float(entry.bandwidth), 0, float(pj_per_cycle / entry.bandwidth)
        made = [bus(members, ends, *costs)] if entry.type == "bus" else each_way([members], ends, *costs)
        if made[0].name in links:
            notes.add("Of connections between the same cores, the last counts: {}.", node.path)
        links |= {link.name: link for link in made}
    notes.add(
        "A bus leaves its cores' other connections in place, where Stream keeps only the last: {}.",
        *(
            each.name
            for each in links.values()
            if each.kind == "bus" and any(len(set(each.cores) & set(o.cores)) > 1 for o in links.values() if o != each)
        ),
    )
    return list(links.values())


def _shared_memories(
    groups: list[list[int]], ids: dict[int, int], cores: tuple[CoreType, ...], node: YamlNode
) -> tuple[SharedMemory, ...]:
    """A group shares every one of its outermost memories."""
    shared = []
    for index, group in enumerate(groups):
        members = _ours(group, ids, node[index])
        names = [[cores[core].outermost(role).name for role in ROLES] for core in members]
        for theirs, each in zip(group, names, strict=True):
            if each != names[0]:
                raise node[index].error(
                    f"the outermost memories of cores {group[0]} and {theirs} must have the same names and operands."
                )
        shared += [(name, members, node[index]) for name in dict.fromkeys(names[0])]
    return build_shared_memories(shared, cores)
