"""The shortest routes between a chip's memories, in groups of those that are alike."""

import string
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from stream_sim.hardware.core_names import format_cores
from stream_sim.hardware.model import Accelerator, Buffer, OffchipMemory
from stream_sim.hardware.places import Place, places_of
from stream_sim.hardware.routes import Router

_MOST_PAIRS = 10_000  # of cores; there are a million on the largest chip


class _Way(NamedTuple):
    source: Place
    target: Place
    hops: int | None  # None if there is no route


def route_groups(accelerator: Accelerator) -> tuple[list[dict[str, Any]], list[str]]:
    """The groups, and a note if some pairs of cores were left out."""
    places, router, notes = places_of(accelerator), Router(accelerator), []
    writers, readers = (
        [place for place in places if place.kind == "core" and any(role == held for _, held in place.serves)]
        for role in ("outputs", "inputs")
    )
    if len(writers) > (most := max(1, _MOST_PAIRS // len(readers))):
        writers = writers[:most]
        notes.append(f"Routes between cores are listed only from the first {most} memories.")
    between_cores = [(source, target, False) for source in writers for target in readers if source is not target]
    groups: dict[tuple[str, str, float | None, bool], list[_Way]] = defaultdict(list)
    for source, target, is_constant in (*_through_memories(accelerator, places), *between_cores):
        route = next(iter(router.routes(source, target, is_constant)), None)
        if route or source.kind == target.kind == "core":
            width = min(accelerator.links[link].bits_per_cycle for link in route) if route else None
            way = _Way(source, target, len(route) if route else None)
            groups[_family(source), _family(target), width, is_constant].append(way)
    carried: dict[tuple[float | None, tuple[_Way, ...]], list[str]] = defaultdict(list)
    for (_, _, width, is_constant), ways in groups.items():
        carried[width, tuple(ways)].append("weights" if is_constant else "activations")
    return [_group(ways, width, sorted(kinds)) for (width, ways), kinds in carried.items()], notes


def _through_memories(accelerator: Accelerator, places: tuple[Place, ...]) -> Iterator[tuple[Place, Place, bool]]:
    """Each (source, target, is_constant) from off-chip memory or a buffer towards the cores, and back."""
    memories: list[OffchipMemory | Buffer] = [*accelerator.offchip, *accelerator.buffers]
    roles = {place.name: {role for _, role in place.serves} for place in places}
    roles |= {memory.name: set(memory.holds) for memory in memories}
    by_name = {place.name: place for place in places}
    for memory in memories:
        outer = by_name[memory.name]
        if isinstance(memory, Buffer):
            inner = [place for place in places if place.kind == "core" and set(place.cores) & set(memory.cores)]
        else:
            inner = [place for place in places if place.kind != "offchip"]
        for place in inner:
            shared = roles[place.name] & roles[outer.name]
            if "weights" in shared:
                yield outer, place, True
            if roles[outer.name] - {"weights"} and "inputs" in roles[place.name]:
                yield outer, place, False
            if "outputs" in shared:
                yield place, outer, False


def _group(ways: tuple[_Way, ...], width: float | None, carries: list[str]) -> dict[str, Any]:
    hops = [way.hops for way in ways if way.hops]
    return {
        "source": _name_places([way.source for way in ways]),
        "target": _name_places([way.target for way in ways]),
        "carries": carries,
        "pairs": len(ways),
        "hops": [min(hops), max(hops)] if hops else None,
        "bits_per_cycle": width,
    }


def _family(place: Place) -> str:
    if place.kind == "core":
        return place.name[place.name.index(".") :]
    return family_of(place.name) if place.kind == "buffer" else place.name


def _name_places(places: list[Place]) -> str:
    if places[0].kind != "core":
        return name_all(place.name for place in places)
    return f"{_family(places[0])[1:]} of core {format_cores({core for place in places for core in place.cores})}"


def family_of(name: str) -> str:
    """The buffers that one entry of a file gives have its name and a number."""
    return name.rstrip(string.digits)


def name_all(names: Iterable[str]) -> str:
    """Such as "dram, tile0 to tile3"."""
    runs: list[list[str]] = []
    for name in sorted(set(names), key=lambda name: (family_of(name), len(name), name)):
        number = name.removeprefix(family_of(name))
        if runs and number and runs[-1][-1] == f"{family_of(name)}{int(number) - 1}":
            runs[-1].append(name)
        else:
            runs.append([name])
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(run) for run in runs)
