"""Reads a mapping file. Whether it suits a workload and a chip is judged later."""

import os
from typing import Any

from stream_sim.formats import yaml_file
from stream_sim.formats.examples import locate
from stream_sim.formats.mapping.schema import MappingFile, RuleEntry
from stream_sim.formats.mapping.stream_mapping import is_stream_mapping, stream_mapping
from stream_sim.formats.yaml_file import Repeat, YamlNode
from stream_sim.model.loops import LOOPS
from stream_sim.model.rules import Mapping, Rule, Sizes
from stream_sim.model.workload.network import Workload
from stream_sim.support.errors import InputError


def read_mapping(
    source: str | os.PathLike[str] | dict[str, Any] | list[Any] | Mapping | None, workload: Workload | None = None
) -> Mapping:
    """From a path, a bundled example's name, or a dict of the file's shape. None leaves everything open.

    The tilings in a mapping of Stream need the `workload`.
    """
    if source is None or isinstance(source, Mapping):
        return source or Mapping()
    if isinstance(source, dict | list):
        root, repeats = yaml_file.load_with_repeats(source, "mapping")
    elif isinstance(source, str | os.PathLike):
        root, repeats = yaml_file.load_with_repeats(locate(source, "mappings"), os.fspath(source), or_list=True)
    else:
        raise InputError(f"mapping: expected a path, a dict or a Mapping, not {type(source).__name__}.")
    return mapping_of(root, repeats, workload)


def mapping_of(root: YamlNode, repeats: list[Repeat], workload: Workload | None) -> Mapping:
    if is_stream_mapping(root):
        return stream_mapping(root, repeats, workload)
    yaml_file.refuse_repeats(repeats)
    file = root.validate(MappingFile)
    return Mapping(
        stacks=file.stacks if isinstance(file.stacks, str) else _stacks(file.stacks, root["stacks"]),
        rules=tuple(_rule(entry, root["layers"][index]) for index, entry in enumerate(file.layers)),
        prefetch=file.prefetch,
        stacks_where=root["stacks"].where if "stacks" in root else f"{root.file}: stacks",
        priority=None if file.priority is None else () if file.priority == "deadline" else tuple(file.priority),
        priority_where=root["priority"].where if file.priority else Mapping.priority_where,
    )


def _stacks(stacks: list[list[str]], node: YamlNode) -> tuple[tuple[str, ...], ...]:
    seen: set[str] = set()
    for index, stack in enumerate(stacks):
        for position, name in enumerate(stack):
            if name in seen:
                raise node[index][position].error(f'"{name}" is listed twice. A layer is in one stack only.')
            seen.add(name)
    return tuple(map(tuple, stacks))


def _rule(entry: RuleEntry, node: YamlNode) -> Rule:
    split, shares = _split(entry.split, node)
    cores = None if entry.cores is None else tuple(entry.cores)
    if entry.order and (entry.stationary or entry.scan):
        raise node["order"].error('this sets the order of all loops. Leave out "stationary" and "scan".')
    order = entry.order and tuple(map(LOOPS.index, entry.order))
    keys: dict[str, Any] = dict(entry, cores=cores, split=split, tile=_sizes(entry.tile), order=order)
    return Rule(**keys, shares=shares, where=node.where)


def _split(
    given: str | dict[str, int | list[int]] | None, node: YamlNode
) -> tuple[Sizes | None, tuple[int, ...] | None]:
    if not isinstance(given, dict):
        return _sizes(given), None
    first, *others = given.values()
    if any(isinstance(parts, list) for parts in others):
        raise node["split"].error(
            "only the first loop may have uneven parts. Put it first, and give the rest as numbers."
        )
    counts = {loop: len(parts) if isinstance(parts, list) else parts for loop, parts in given.items()}
    return _sizes(counts), tuple(first) if isinstance(first, list) else None


def _sizes(given: str | dict[str, int] | None) -> Sizes | None:
    if isinstance(given, dict):
        return tuple((LOOPS.index(loop), number) for loop, number in given.items())
    return None if given is None else ()  # "none" or "whole"
