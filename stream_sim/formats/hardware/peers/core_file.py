"""Finds and validates the core files of Stream and ZigZag, and refuses by name what cannot be modelled."""

import os
from copy import deepcopy
from pathlib import Path

from stream_sim.formats import yaml_file
from stream_sim.formats.hardware.peers.notes import Notes
from stream_sim.formats.hardware.peers.schema import CoreFile, is_true
from stream_sim.formats.yaml_file import YamlNode

_OLDER_ARRAY_KEYS = {"multiplier_energy": "unit_energy", "multiplier_area": "unit_area"}


def find_core_file(reference: YamlNode, folder: Path | None, notes: Notes) -> Path:
    """`folder` is that of the system file."""
    if not isinstance(reference.data, str) or not reference.data:
        raise reference.error("expected the name of a core file, or a core's own keys.")
    name = reference.data.replace("\\", "/")
    path = Path(name if name.lower().endswith((".yaml", ".yml")) else f"{name}.yaml")
    further: list[Path] = []
    if path.is_absolute():
        near = [path]
    elif folder is None:
        raise reference.error(f'a dict has no folder to find "{name}" in. Give an absolute path, or the core itself.')
    else:
        near = [folder / path] if "/" in name else [folder / "cores" / path, folder / path]
        further = _from_the_projects_root(path, folder) if "/" in name and "./" not in name else []
    for candidate in (*near, *further):
        if os.path.isfile(candidate):  # noqa: PTH113 (is_file raises on a name that is too long)
            if candidate not in near:
                notes.add("Core paths that do not start at the system file's folder are read as: {}.", str(candidate))
            return candidate
    starts = "the folder of the system file" + ", a folder above it, or the working directory" * bool(further)
    raise reference.error(
        f'the core file "{name}" is missing: there is no {" and no ".join(map(str, near))}. Paths start from {starts}.'
    )


def _from_the_projects_root(path: Path, folder: Path) -> list[Path]:
    """Stream runs in its project's root. The system file lies below that, unless it was copied with its `cores`."""
    return [*(above / path for above in folder.resolve().parents), path, folder.joinpath(*path.parts[-2:])]


def load_core_file(path: Path, notes: Notes) -> YamlNode:
    root, repeats = yaml_file.load_with_repeats(path, str(path))
    notes.repeated(repeats)
    return root


def validate_core(root: YamlNode, notes: Notes) -> CoreFile:
    _refuse_what_needs_other_tools(root)
    root = deepcopy(root)  # with today's keys
    root.rename("multipliers", "operational_array")
    for old, new in _OLDER_ARRAY_KEYS.items():
        root["operational_array"].rename(old, new)
    file = root.validate(CoreFile)
    for entry in (file, file.operational_array, *file.memories.values()):
        notes.ignore(entry.unmodelled_keys)
    notes.ignore(f"operand_precision.{key}" for key in file.operand_precision.unmodelled_keys)
    notes.ignore("auto_cost_extraction" for memory in file.memories.values() if memory.auto_cost_extraction)
    notes.add(
        "A port for reads and writes has the one width r_bw, and only the energy of writes follows w_bw, in: {}.",
        *(
            name
            for name, memory in file.memories.items()
            if any(
                p.type == "read_write" and memory.bits_per_write(p.bandwidth_max) != p.bandwidth_max
                for p in memory.ports
            )
        ),
    )
    return file


def _refuse_what_needs_other_tools(root: YamlNode) -> None:
    if str(kind := root.get("type")).startswith("aie2"):
        raise root["type"].error(
            f'"{kind}" cores are not supported: they describe no array or energies. Describe the chip in our format.'
        )
    for name in root["memories"].data if isinstance(root.get("memories"), dict) else ():
        memory = root["memories"][name]
        if is_true(memory.get("auto_cost_extraction")) and None in (memory.get("r_cost"), memory.get("w_cost")):
            raise memory["auto_cost_extraction"].error(
                '"auto_cost_extraction" needs CACTI, which is not run. Give "r_cost" and "w_cost", in pJ per access.'
            )
