"""Paths into the keys of a hardware file, such as `core_types.matrix.memories.sram.size`."""

import difflib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cache
from typing import Any, NamedTuple

from stream_sim.formats.hardware.schema import HardwareFile
from stream_sim.formats.json_schema import AsWritten
from stream_sim.support.spelling import folded, spelled

Keys = tuple[str | int, ...]
Change = tuple[Keys, Any]
Form = dict[str, Any]  # the JSON Schema of a value
RIVALS = {  # a key for both ways takes the place of those for each, which the file may have
    "bandwidth": ("read_bandwidth", "write_bandwidth"),
    "energy": ("read_energy", "write_energy"),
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


def all_locations_of(data: Any) -> list[Location]:
    """With the keys of each block that is left out, such as the `setup` of a `dma`."""
    found = list(locations_of(data))
    for location in found:  # it grows, so that blocks may nest
        if not location.is_given:
            found += locations_of({}, location.keys, location.names)
    return found


def forms_at(keys: Keys) -> list[Form]:
    """Each that the schema allows there."""
    forms = [_json_schema()]
    for key in keys:
        forms = [each for form in forms if (inner := _under(form, key)) for each in _alternatives(inner)]
    return forms


def _keys_allowed(keys: Keys) -> list[str]:
    return [key for x in forms_at(keys) for key in x.get("properties") or x.get("propertyNames", {}).get("enum", ())]


def _under(form: Form, key: str | int) -> Form | None:
    if isinstance(key, int):
        return form.get("items")
    return form["properties"].get(key) if "properties" in form else form.get("additionalProperties")


def _alternatives(form: Form) -> list[Form]:
    if "$ref" in form:
        return [_json_schema()["$defs"][form["$ref"].rpartition("/")[2]]]
    return [each for option in form["anyOf"] for each in _alternatives(option)] if "anyOf" in form else [form]


@cache
def _json_schema() -> Form:
    return HardwareFile.model_json_schema(schema_generator=AsWritten)


def matches(path: str, locations: list[Location]) -> list[Location]:
    """A path may hold globs, and leave out its beginning, unless that leaves one word with several meanings.

    Its letter case is free, unless names differ in nothing else.
    """
    if found := _matches(path, locations, str):
        return found
    found = _matches(path, locations, folded)
    names = {name for location in found for name in enumerate(location.names)}
    return found if len({(depth, folded(name)) for depth, name in names}) == len(names) else []


def _matches(path: str, locations: list[Location], fold: Callable[[str], str]) -> list[Location]:
    words = re.sub(r"\[([^\]]*)\]", r".\1", fold(path)).split(".")

    def ends_so(location: Location) -> bool:
        spelt = [(fold(name), fold(str(key))) for name, key in zip(location.names, location.keys, strict=True)]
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


def with_changes(data: Any, changes: Iterable[Change]) -> Any:
    """A copy, in which a block that was left out is added."""
    data = unshared(data)
    for (*parents, key), value in changes:
        entry = data
        for parent in parents:
            entry = entry.setdefault(parent, {}) if isinstance(entry, dict) else entry[parent]
        entry[key] = respelled(value, (*parents, key))
        for both, each_way in RIVALS.items() if isinstance(entry, dict) else ():
            if key in each_way and both in entry:
                entry.update(dict.fromkeys(set(each_way) - set(entry), entry.pop(both)))
            for rival in each_way if key == both else ():
                entry.pop(rival, None)
    return data


def respelled(data: Any, keys: Keys = ()) -> Any:
    """A copy of the value at `keys`, with our keys spelled our way, so that code can name them."""
    if isinstance(data, list):
        return [respelled(entry, (*keys, index)) for index, entry in enumerate(data)]
    if not isinstance(data, dict):
        return data
    allowed, copy = _keys_allowed(keys), {}
    for key, value in data.items():
        ours = spelled(key, allowed)
        name = key if ours in data or ours in copy else ours  # two spellings stay two, to be refused
        copy[name] = respelled(value, (*keys, ours))
    return copy


def unshared(data: Any) -> Any:
    """Unlike a deep copy, it parts what an anchor has shared."""
    return json.loads(json.dumps(data))
