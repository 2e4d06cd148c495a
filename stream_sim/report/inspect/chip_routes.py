"""The shortest routes between a chip's memories, in groups of those that are alike."""

import string
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from stream_sim.engine.schedule.routes import routes_between, routing_of
from stream_sim.model.hardware.accelerator import Accelerator, Buffer, OffchipMemory
from stream_sim.model.hardware.core_names import format_cores
from stream_sim.model.hardware.memories import Memory, memories_of

_MOST_PAIRS = 10_000  # of cores; there are a million on the largest chip


class _Way(NamedTuple):
    source: Memory
    target: Memory
    hops: int | None  # None if there is no route


def route_groups(accelerator: Accelerator) -> tuple[list[dict[str, Any]], list[str]]:
    """The groups, and a note if some pairs of cores were left out."""
    memories, notes = memories_of(accelerator), []
    routing, index_of = routing_of(accelerator, memories), {memory.name: n for n, memory in enumerate(memories)}
    writers, readers = (
        [memory for memory in memories if memory.kind == "core" and any(role == held for _, held in memory.serves)]
        for role in ("outputs", "inputs")
    )
    if len(writers) > (most := max(1, _MOST_PAIRS // len(readers))):
        writers = writers[:most]
        notes.append(f"Routes between cores are listed only from the first {most} memories.")
    between_cores = [(source, target, False) for source in writers for target in readers if source is not target]
    groups: dict[tuple[str, str, float | None, bool], list[_Way]] = defaultdict(list)
    for source, target, is_constant in (*_through_memories(accelerator, memories), *between_cores):
        route = next(iter(routes_between(routing, index_of[source.name], index_of[target.name], is_constant)), None)
        if route or source.kind == target.kind == "core":
            width = min(accelerator.links[link].bits_per_cycle for link in route) if route else None
            way = _Way(source, target, len(route) if route else None)
            groups[_family(source), _family(target), width, is_constant].append(way)
    carried: dict[tuple[float | None, tuple[_Way, ...]], list[str]] = defaultdict(list)
    for (_, _, width, is_constant), ways in groups.items():
        carried[width, tuple(ways)].append("weights" if is_constant else "activations")
    return [_group(ways, width, sorted(kinds)) for (width, ways), kinds in carried.items()], notes


def _through_memories(accelerator: Accelerator, memories: tuple[Memory, ...]) -> Iterator[tuple[Memory, Memory, bool]]:
    """Each (source, target, is_constant) from off-chip memory or a buffer towards the cores, and back."""
    levels: list[OffchipMemory | Buffer] = [*accelerator.offchip, *accelerator.buffers]
    roles = {memory.name: {role for _, role in memory.serves} for memory in memories}
    roles |= {level.name: set(level.holds) for level in levels}
    by_name = {memory.name: memory for memory in memories}
    for level in levels:
        outer = by_name[level.name]
        if isinstance(level, Buffer):
            inner = [memory for memory in memories if memory.kind == "core" and set(memory.cores) & set(level.cores)]
        else:
            inner = [memory for memory in memories if memory.kind != "offchip"]
        for memory in inner:
            shared = roles[memory.name] & roles[outer.name]
            if "weights" in shared:
                yield outer, memory, True
            if roles[outer.name] - {"weights"} and "inputs" in roles[memory.name]:
                yield outer, memory, False
            if "outputs" in shared:
                yield memory, outer, False


def _group(ways: tuple[_Way, ...], width: float | None, carries: list[str]) -> dict[str, Any]:
    hops = [way.hops for way in ways if way.hops]
    return {
        "source": _name_memories([way.source for way in ways]),
        "target": _name_memories([way.target for way in ways]),
        "carries": carries,
        "pairs": len(ways),
        "hops": [min(hops), max(hops)] if hops else None,
        "bits_per_cycle": width,
    }


def _family(memory: Memory) -> str:
    if memory.kind == "core":
        return memory.name[memory.name.index(".") :]
    return family_of(memory.name) if memory.kind == "buffer" else memory.name


def _name_memories(memories: list[Memory]) -> str:
    if memories[0].kind != "core":
        return name_all(memory.name for memory in memories)
    return f"{_family(memories[0])[1:]} of core {format_cores({core for memory in memories for core in memory.cores})}"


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
