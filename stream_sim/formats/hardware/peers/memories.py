"""A peer's memory inside a core, or outside. Its energies are per access of a port's full width."""

from fractions import Fraction

from stream_sim.formats.hardware.core_types import carried, dimensions_of
from stream_sim.formats.hardware.peers.notes import Notes
from stream_sim.formats.hardware.peers.schema import FLOW_OF, ROLE_OF, PeerMemoryEntry
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.hardware.accelerator import (
    READ_FLOWS,
    WRITE_FLOWS,
    Direction,
    Flow,
    MemoryLevel,
    OffchipMemory,
    Port,
)
from stream_sim.model.loops import ROLES
from stream_sim.support.units import MAX_BITS, format_bits


def build_memory(name: str, entry: PeerMemoryEntry, array: dict[str, int], node: YamlNode) -> MemoryLevel:
    shared_by = dimensions_of(entry.served_dimensions, array, node["served_dimensions"])
    holds = tuple(role for role in ROLES if role in map(ROLE_OF.get, entry.operands))
    # A flow that is named twice belongs to the later port.
    port_of = {(ROLE_OF[operand], FLOW_OF[flow]): port for port in entry.ports for operand, flow in port.allocation}

    def width(*preferred: Flow) -> int:
        ports = [port_of[pair] for flow in preferred for pair in carried(holds, [flow]) if pair in port_of]
        return (ports or entry.ports)[0].bandwidth_max

    # Transfers pay the memory's own energies, so those are of the ports that face away from the array.
    read_bits, write_bits = width("drain", "to_array"), entry.bits_per_write(width("fill", "from_array"))
    ports = []
    for port in entry.ports:
        bits, written = port.bandwidth_max, entry.bits_per_write(port.bandwidth_max)
        if carries := tuple(pair for pair in carried(holds) if port_of.get(pair) is port):
            flows = {flow for _, flow in carries}
            read_pj = float(entry.r_cost / bits) if bits != read_bits and flows & set(READ_FLOWS) else None
            write_pj = float(entry.w_cost / written) if written != write_bits and flows & set(WRITE_FLOWS) else None
            ports.append(Port(float(bits), carries, port.bandwidth_min, read_pj, write_pj))
    if not ports:
        raise node["ports"].error('no port carries any of the "operands". Add them to an "allocation".')
    energies = float(entry.r_cost / read_bits), float(entry.w_cost / write_bits)
    return MemoryLevel(name, entry.size, holds, shared_by, *energies, tuple(ports))


def build_offchip(
    entry: PeerMemoryEntry, node: YamlNode, notes: Notes, link_pj_per_cycle: Fraction = Fraction(0)
) -> tuple[OffchipMemory, dict[Direction, float]]:
    """With the width of each link to it."""
    notes.ignore(["the off-chip memory's bandwidth_min"])
    if entry.size > MAX_BITS:
        notes.say(f"Off-chip memory is larger than {format_bits(MAX_BITS)}, so it is taken as unlimited.")
    energies, widths = transfer_figures(entry, "off-chip memory", node, notes, link_pj_per_cycle)
    return OffchipMemory(*energies, size_bits=entry.size if entry.size <= MAX_BITS else None), widths


def transfer_figures(
    entry: PeerMemoryEntry, what: str, node: YamlNode, notes: Notes, link_pj_per_cycle: Fraction = Fraction(0)
) -> tuple[tuple[float, float], dict[Direction, float]]:
    """The pJ per bit read and written, and the widths: one for a single port, or else one each way."""
    readers = [port.bandwidth_max for port in entry.ports if port.type != "write"]
    writers = [port.bandwidth_max for port in entry.ports if port.type != "read"]
    if not readers or not writers:
        raise node["ports"].error(f"{what} needs a port that can {'write' if readers else 'read'}. Add one.")
    if len(entry.ports) > 1 and len(readers + writers) > 2:
        notes.say(
            f"{what.capitalize()} is read through its first port that can read, and written through its first that "
            "can write, both at once. Further ports add nothing."
        )
    read_pj = (entry.r_cost + link_pj_per_cycle) / readers[0]
    write_pj = entry.w_cost / entry.bits_per_write(writers[0]) + link_pj_per_cycle / writers[0]
    energies = float(read_pj), float(write_pj)
    if len(entry.ports) == 1:
        return energies, {"both": float(readers[0])}
    return energies, {"read": float(readers[0]), "write": float(writers[0])}
