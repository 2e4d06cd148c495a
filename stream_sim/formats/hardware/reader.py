"""Reads a hardware file into an `Accelerator`."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from stream_sim.formats import yaml_file
from stream_sim.formats.examples import locate
from stream_sim.formats.hardware.assumptions import assumptions_of
from stream_sim.formats.hardware.buffers import buffer_ports, build_buffers
from stream_sim.formats.hardware.core_types import build_core_type
from stream_sim.formats.hardware.ends import Ends
from stream_sim.formats.hardware.interconnect import build_links
from stream_sim.formats.hardware.offchip import build_stores, offchip_ports
from stream_sim.formats.hardware.peers.reader import is_peer_file, read_peer_file
from stream_sim.formats.hardware.peers.scalesim import scalesim_hardware
from stream_sim.formats.hardware.reach import Reach
from stream_sim.formats.hardware.schema import MAX_CORES, NUMBER, OFFCHIP, HardwareFile, SoftwareEntry
from stream_sim.formats.hardware.sharing import build_shared_memories
from stream_sim.formats.text_file import read_text
from stream_sim.formats.yaml_file import Repeat, YamlNode
from stream_sim.model.hardware.accelerator import Accelerator, Compression, CoreType, Host, Software
from stream_sim.support.assumptions import about
from stream_sim.support.errors import InputError, did_you_mean
from stream_sim.support.spelling import spelled
from stream_sim.support.units import frequency_hz

_SCALESIM_SUFFIXES = (".cfg", ".ini")
_HOST_OPS_PER_SECOND, _HOST_OP_ENERGY_PJ = 10e9, 10.0  # a modest CPU core with short vectors


def read_hardware(
    source: str | os.PathLike[str] | dict[str, Any] | Accelerator, label: str = "hardware"
) -> Accelerator:
    """From a path, the name of a bundled example, or a dict of the file's shape. It may be a peer's file."""
    accelerator = _read(source, label)
    if accelerator.host:
        return accelerator
    host = Host(_HOST_OPS_PER_SECOND / accelerator.clock_hz, op_energy_pj=_HOST_OP_ENERGY_PJ, is_assumed=True)
    note = about(
        "host",
        f"No host is given, so one of {_HOST_OPS_PER_SECOND / 1e9:g} GOP/s and {_HOST_OP_ENERGY_PJ:g} pJ an operation "
        "takes what no core can run.",
    )
    return replace(accelerator, host=host, assumptions=(*accelerator.assumptions, note))


def own_keys(source: Path | dict[str, Any] | Accelerator, label: str) -> YamlNode | None:
    """Of a chip that is given in our format. They say more than its `Accelerator`, such as its operating points."""
    if isinstance(source, Accelerator) or (isinstance(source, Path) and source.suffix.lower() in _SCALESIM_SUFFIXES):
        return None
    root = yaml_file.load_with_repeats(source, label)[0]
    return None if is_peer_file(root) else root


def _read(source: object, label: str) -> Accelerator:
    if isinstance(source, Accelerator):
        return source
    if isinstance(source, dict):
        return _any_format(*yaml_file.load_with_repeats(source, label), None, "hardware")
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"hardware: expected a path, a name, a dict or an Accelerator, not {type(source).__name__}.")
    path = locate(source, "hardware")
    if path.suffix.lower() == ".onnx":
        raise InputError(f"{os.fspath(source)}: this is a workload, in the place of the hardware. Swap the two.")
    if path.suffix.lower() in _SCALESIM_SUFFIXES:
        return _from_scalesim(path, os.fspath(source))
    return _any_format(*yaml_file.load_with_repeats(path, os.fspath(source)), path.parent, path.stem)


def _from_scalesim(path: Path, label: str) -> Accelerator:
    keys, notes = scalesim_hardware(read_text(path, label), label)
    accelerator = _accelerator(yaml_file.load(keys, label), path.stem)
    return replace(accelerator, assumptions=notes + accelerator.assumptions)


def _any_format(root: YamlNode, repeats: list[Repeat], folder: Path | None, default_name: str) -> Accelerator:
    if is_peer_file(root):
        return read_peer_file(root, repeats, folder, default_name)
    yaml_file.refuse_repeats(repeats)
    return _accelerator(root, default_name)


def hardware_keys(root: YamlNode) -> HardwareFile:
    return root.validate(HardwareFile, context=_clock_hz(root))


def _accelerator(root: YamlNode, default_name: str) -> Accelerator:
    file = hardware_keys(root)
    cores = _cores(file, root)
    shared = [(entry.memory, entry.cores, root["shared_memories"][i]) for i, entry in enumerate(file.shared_memories)]
    stores = build_stores(file, root)
    buffers = build_buffers(file.buffers, len(cores), root["buffers"])
    offchip = tuple(each.memory for each in stores)
    ends = Ends(len(cores), tuple(m.name for m in offchip), tuple(b.buffer.name for b in buffers), tuple(file.routers))
    routers = [root["routers"][index] for index in range(len(file.routers))]
    _check_names(ends, len(file.offchip), [*(each.node for each in stores), *(each.node for each in buffers), *routers])
    links, ends = build_links(file.links, ends, root["links"])
    reach = Reach(links, ends)
    for name, node in zip(file.routers, routers, strict=True):
        if ends.ids[name] not in reach.linked:
            raise node.error(f'no link leads to "{name}". Name it in "links", or leave it out.')
    host = Host(file.host.throughput, file.host.latency or 0, file.host.op_energy or 0.0) if file.host else None
    accelerator = Accelerator(
        name=file.name or default_name,
        clock_hz=file.clock,
        cores=cores,
        links=(*links, *buffer_ports(buffers, reach, ends), *offchip_ports(stores, reach, ends, root["links"])),
        offchip=offchip,
        shared_memories=build_shared_memories(shared, cores),
        static_pj_per_cycle=file.static_power or 0.0,
        buffers=tuple(each.buffer for each in buffers),
        host=host,
        routers=ends.routers,
        software=_software(file.software) if file.software else Software(),
        compression=Compression(**dict(file.compression or {})),
    )
    return replace(accelerator, assumptions=assumptions_of(file, accelerator, root))


def _software(entry: SoftwareEntry) -> Software:
    reloads = tuple(sorted(entry.reloads or ()))
    return Software(entry.launch or 0, entry.launch_per or Software.launch_per, reloads, entry.prefetch)


def _check_names(ends: Ends, offchip_count: int, nodes: list[YamlNode]) -> None:
    """Links and results name cores, their memories, buffers, off-chip memories and routers side by side."""
    taken: dict[str, YamlNode] = {}
    for name, node in zip(ends.names, nodes, strict=True):
        if NUMBER.fullmatch(name) or re.fullmatch(r"(?is)core ?\(?[\d+]+\)?(\..*)?|any|.*->.*", name):
            raise node["name"].error(f'"{name}" looks like a core, a memory of one, or a link. Choose another name.')
        if taken.setdefault(name, node) is not node:
            raise node["name"].error(f'{taken[name].path} is already called "{name}". Rename one.')
    if OFFCHIP in ends.names[offchip_count:]:
        kind = "a buffer" if OFFCHIP in ends.buffers else "a router" if OFFCHIP in ends.routers else "an endpoint"
        raise taken[OFFCHIP]["name"].error(f'{kind} is on the chip. Choose another name than "{OFFCHIP}".')


def _clock_hz(root: YamlNode) -> float:
    """Other quantities need the clock, so it is read ahead. Validation then reports a bad or missing one."""
    try:
        return frequency_hz(str(root.get("clock")))
    except InputError:
        return 1e9


def core_types_of(file: HardwareFile, root: YamlNode) -> dict[str, CoreType]:
    return {name: build_core_type(name, x, root["core_types"][name], file.clock) for name, x in file.core_types.items()}


def _cores(file: HardwareFile, root: YamlNode) -> tuple[CoreType, ...]:
    types = core_types_of(file, root)
    cores: list[CoreType] = []
    for index, entry in enumerate(file.cores):
        node = root["cores"][index]
        name, count = (entry, 1) if isinstance(entry, str) else (entry.type, entry.count)
        if (name := spelled(name, types)) not in types:
            raise node["type"].error(f'there is no core type "{name}". {did_you_mean(name, types)}')
        cores += [types[name]] * count
        if len(cores) > MAX_CORES:
            raise node.error(f"a chip can have at most {MAX_CORES:,} cores.")
    return tuple(cores)
