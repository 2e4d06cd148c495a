"""Finds and validates the core files of Stream and ZigZag, and refuses by name what cannot be modelled."""

import os
from pathlib import Path
from typing import Any

from stream_sim.formats import yaml_file
from stream_sim.formats.hardware.peers.notes import Notes
from stream_sim.formats.hardware.peers.schema import CoreFile, is_true
from stream_sim.formats.yaml_file import YamlNode

_DROPPED_KEYS = ("r_bw", "w_bw", "r_port", "w_port", "rw_port", "min_r_granularity", "min_w_granularity")
_DROPPED = "belongs to an older core syntax, which Stream and ZigZag have dropped."
_NEW_PORTS = 'Give each port a "type", "bandwidth_min", "bandwidth_max" and "allocation".'


def find_core_file(reference: YamlNode, folder: Path | None) -> Path:
    """`folder` is that of the system file. The working directory is never searched."""
    name = reference.data
    if not isinstance(name, str) or not name:
        raise reference.error("expected the name of a core file, or a core's own keys.")
    path = Path(name if name.endswith((".yaml", ".yml")) else f"{name}.yaml")
    if path.is_absolute():
        candidates = [path]
    elif folder is None:
        raise reference.error(f'a dict has no folder to find "{name}" in. Give an absolute path, or the core itself.')
    else:
        candidates = [folder / path] if "/" in name else [folder / "cores" / path, folder / path]
    for candidate in candidates:
        if os.path.isfile(candidate):  # noqa: PTH113 (is_file raises on a name that is too long)
            return candidate
    raise reference.error(
        f'the core file "{name}" is missing: there is no {" and no ".join(map(str, candidates))}. '
        "Paths start from the folder of the system file."
    )


def load_core_file(path: Path, notes: Notes) -> YamlNode:
    root, repeats = yaml_file.load_with_repeats(path, str(path))
    notes.repeated(repeats)
    return root


def validate_core(root: YamlNode, notes: Notes) -> CoreFile:
    _refuse_other_cores(root)
    for name in _keys(root["memories"]) if "memories" in root.data else ():
        _refuse_other_memories(root["memories"][name])
    file = root.validate(CoreFile)
    for entry in (file, file.operational_array, *file.memories.values()):
        notes.ignore(entry.unmodelled_keys)
    notes.ignore(f"operand_precision.{key}" for key in file.operand_precision.unmodelled_keys)
    notes.ignore("auto_cost_extraction" for memory in file.memories.values() if memory.auto_cost_extraction)
    return file


def _refuse_other_cores(root: YamlNode) -> None:
    if str(kind := root.data.get("type")).startswith("aie2"):
        raise root["type"].error(
            f'"{kind}" cores are not supported: they describe no array or energies. Describe the chip in our format.'
        )
    if "multipliers" in root.data:
        raise root["multipliers"].error(f'"multipliers" {_DROPPED} Rename it to "operational_array".')


def _refuse_other_memories(memory: YamlNode) -> None:
    keys = _keys(memory)
    for key in _DROPPED_KEYS:
        if key in keys:
            raise memory[key].error(f'"{key}" {_DROPPED} {_NEW_PORTS}')
    if not {"fh", "tl", "fl", "th"}.isdisjoint(_keys(memory["ports"][0])):
        raise memory["ports"].error(f"a map from directions to ports {_DROPPED} {_NEW_PORTS}")
    if is_true(keys.get("auto_cost_extraction")) and None in (keys.get("r_cost"), keys.get("w_cost")):
        raise memory["auto_cost_extraction"].error(
            '"auto_cost_extraction" needs CACTI, which is not run. Give "r_cost" and "w_cost", in pJ per access.'
        )


def _keys(node: YamlNode) -> dict[str, Any]:
    """Before validation, a value may have any shape."""
    return node.data if isinstance(node.data, dict) else {}
