"""Paths into the keys of a hardware file, such as `core_types.matrix.memories.sram.size`."""

import difflib
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from stream_sim.formats.hardware import schema
from stream_sim.formats.yaml_schema import Schema

Keys = tuple[str | int, ...]
_SCHEMAS: dict[str, type[Schema]] = {  # of what stands under a key, or in the list there
    "offchip": schema.OffchipEntry,
    "cores": schema.CoresEntry,
    "links": schema.LinkEntry,
    "buffers": schema.BufferEntry,
    "endpoints": schema.EndpointEntry,
    "dma": schema.DmaEntry,
    "host": schema.HostEntry,
    "memories": schema.MemoryEntry,
    "ports": schema.PortEntry,
    "widths": schema.WidthEntry,
}


class Location(NamedTuple):
    keys: Keys
    names: tuple[str, ...]  # an entry of a list goes by its name, if it has one
    is_given: bool

    def __str__(self) -> str:
        return ".".join(self.names)


def locations_of(data: Any, keys: Keys = (), names: tuple[str, ...] = ()) -> Iterator[Location]:
    """Each value, and each optional key that is left out."""
    if isinstance(data, dict):
        children = [(key, key) for key in data]
        for key in _keys_allowed(keys):
            if key not in data:
                yield Location((*keys, key), (*names, key), False)
    elif isinstance(data, list) and all(isinstance(entry, dict) for entry in data):
        children = [(index, str(entry.get("name") or entry.get("type") or index)) for index, entry in enumerate(data)]
    else:
        return
    for key, name in children:
        yield Location((*keys, key), (*names, name), True)
        yield from locations_of(data[key], (*keys, key), (*names, name))


def _keys_allowed(keys: Keys) -> list[str]:
    if not keys:
        return list(schema.HardwareFile.model_fields)
    if keys[0] == "core_types" and len(keys) <= 2:
        return list(schema.CoreTypeEntry.model_fields) if len(keys) == 2 else []
    key = keys[-1] if isinstance(keys[-1], str) else keys[-2]
    return list(_SCHEMAS[key].model_fields) if key in _SCHEMAS else []


def matches(path: str, locations: list[Location]) -> list[Location]:
    """A path may hold globs, and leave out its beginning, unless that leaves one word with several meanings."""
    words = re.sub(r"\[([^\]]*)\]", r".\1", path).split(".")

    def ends_so(location: Location) -> bool:
        spelt = [(name, str(key)) for name, key in zip(location.names, location.keys, strict=True)]
        left = words
        while left and spelt:
            names = spelt.pop()
            count = names[0].count(".") + 1  # a name may hold dots too
            if any(name == ".".join(left[-count:]) for name in names):
                left = left[:-count]
            elif any(name == left[-1] for name in names) or fnmatchcase(names[0], left[-1]):
                left = left[:-1]
            else:
                return False
        return not left

    found = [location for location in locations if ends_so(location)]
    if whole := [location for location in found if len(location.keys) == len(words)]:
        return whole
    found = [location for location in found if location.is_given] or found
    return found if len(words) > 1 or len(found) == 1 else []


def nearest(path: str, locations: list[Location], others: list[str]) -> list[str]:
    count = path.count(".") + 1
    spellings = {name: [name] for name in others} | {
        str(each): [str(each), ".".join(each.names[-count:])]
        for each in sorted(locations, key=lambda x: not x.is_given)
    }

    def likeness(name: str) -> float:
        return max(difflib.SequenceMatcher(None, path.lower(), each.lower()).ratio() for each in spellings[name])

    return sorted(spellings, key=likeness, reverse=True)[:4]


def value_at(data: Any, keys: Keys) -> Any:
    for key in keys:
        data = data[key]
    return data
