"""Reads the hardware files of Stream and ZigZag: a system with its core files, or a single core."""

import re
from dataclasses import replace
from pathlib import Path

from stream_sim.formats.hardware.assumptions import findings_of_layout, worded
from stream_sim.formats.hardware.ends import Ends
from stream_sim.formats.hardware.interconnect import ports_of
from stream_sim.formats.hardware.peers.core_file import validate_core
from stream_sim.formats.hardware.peers.core_types import build_core_type
from stream_sim.formats.hardware.peers.macros import macro_clock_hz
from stream_sim.formats.hardware.peers.memories import build_offchip
from stream_sim.formats.hardware.peers.notes import Notes
from stream_sim.formats.hardware.peers.schema import ROLE_OF, PeerMemoryEntry
from stream_sim.formats.hardware.peers.system import CLOCK_HZ, read_system
from stream_sim.formats.yaml_file import Repeat, YamlNode
from stream_sim.model.hardware.accelerator import Accelerator, Direction, OffchipMemory

# For a core file without a DRAM: that of Stream's examples, 1000 pJ for each access of 64 bits.
ASSUMED_OFFCHIP_BITS = 64
ASSUMED_OFFCHIP_PJ_PER_BIT = 1000 / 64
LEAST_DRAM_BITS = 10**9

_SYSTEM_KEYS = {"offchip_core", "offchip_core_id", "core_connectivity"}
_CORE_KEYS = {"memories", "operational_array", "multipliers", "type"}


def is_peer_file(root: YamlNode) -> bool:
    return "core_types" not in root and any(key in root for key in _SYSTEM_KEYS | _CORE_KEYS)


def read_peer_file(root: YamlNode, repeats: list[Repeat], folder: Path | None, default_name: str) -> Accelerator:
    """Core files are looked for in `folder`."""
    notes = Notes()
    notes.say("Static power, the latency of links and the overhead of tiles are taken as 0.")
    notes.say("An operation takes the same time and energy at any bit width.")
    notes.say("Off-chip memory has no bursts and 100% efficiency. Every activation folds.")
    notes.repeated(repeats)
    if not any(key in root for key in _SYSTEM_KEYS):
        accelerator = _single_core(root, default_name, notes)
    else:
        accelerator = read_system(root, folder, default_name, notes)
    clock = "taken as 1 GHz" if accelerator.clock_hz == CLOCK_HZ else "that of the macro's longest path"
    first = f"The clock is {clock}, since files of Stream and ZigZag have none."
    return replace(accelerator, assumptions=(first, *notes.sentences(), *worded(findings_of_layout(accelerator))))


def _single_core(root: YamlNode, default_name: str, notes: Notes) -> Accelerator:
    """ZigZag's files end with the DRAM and Stream's core files do not, in one and the same syntax."""
    file = validate_core(root, notes)
    *inner, (last, memory) = file.memories.items()
    widths: dict[Direction, float]
    if _is_dram(last, memory):
        if len(memory.operands) < len(ROLE_OF):
            raise root["memories"][last]["operands"].error("off-chip memory must hold I1, I2 and O. List all three.")
        notes.add("The last memory, {}, is taken as off-chip memory.", last)
        offchip, widths = build_offchip(memory, root["memories"][last], notes)
        file = file.model_copy(update={"memories": dict(inner)})
    else:
        notes.add(
            f"The last memory, {{}}, is taken to be on the chip, with off-chip memory of "
            f"{ASSUMED_OFFCHIP_BITS} bit/cycle and {ASSUMED_OFFCHIP_PJ_PER_BIT} pJ/bit behind it, of unlimited size.",
            last,
        )
        offchip = OffchipMemory(ASSUMED_OFFCHIP_PJ_PER_BIT, ASSUMED_OFFCHIP_PJ_PER_BIT)
        widths = {"both": float(ASSUMED_OFFCHIP_BITS)}
    name = file.name or default_name
    core = build_core_type(name, file, root, notes)
    clock_hz = macro_clock_hz(file.operational_array) if core.macro else CLOCK_HZ
    return Accelerator(name, clock_hz, (core,), tuple(ports_of(offchip.name, [[0]], Ends(1), widths)), (offchip,))


def _is_dram(name: str, memory: PeerMemoryEntry) -> bool:
    is_named_so = re.search(r"(?<!e)dram|ddr|hbm|off.?chip", f"{name} {memory.mem_type}", re.IGNORECASE)
    return bool(is_named_so) or memory.size >= LEAST_DRAM_BITS
