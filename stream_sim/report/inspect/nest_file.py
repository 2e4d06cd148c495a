"""Reads a user's own loop nest."""

import math
import os
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from stream_sim.engine.cost.loop_nest import LoopNest, loop_name
from stream_sim.engine.cost.operation import Operation, flattened_extents
from stream_sim.engine.cost.problem import chain_of
from stream_sim.formats.yaml_file import YamlNode, load
from stream_sim.formats.yaml_schema import Distinct, Keyed, Name, Schema, entries, whole
from stream_sim.model.hardware.accelerator import CoreType
from stream_sim.model.loops import LOOPS, REDUCTION_LOOPS, Extents
from stream_sim.support.errors import did_you_mean
from stream_sim.support.jit import NUMBER
from stream_sim.support.spelling import spelled

_Counts = dict[Name, Annotated[int, whole(1, 2**40)]]
_MOST_LOOPS = 64


class NestFile(Schema):
    spatial: dict[Name, _Counts] = Field(default_factory=dict)
    temporal: Annotated[list[_Counts], entries(0, _MOST_LOOPS)] = Field(default_factory=list)
    levels: Keyed[Name, dict[Name, Annotated[int, whole(0, _MOST_LOOPS)]]] = Field(default_factory=dict)
    double_buffered: dict[Name, Distinct[Name]] | None = None


def read_nest(source: Any, operation: Operation, core: CoreType, extents: Extents) -> tuple[LoopNest, YamlNode]:
    """`source` is a path or a dict. Returns the nest, and the place to blame if it does not fit."""
    root = load(Path(source), str(source)) if isinstance(source, str | os.PathLike) else load(source, "nest")
    file = root.validate(NestFile)
    groups: dict[int, tuple[int, ...]] = {}  # of each loop named so far
    dimensions = dict(core.array)
    factors = np.ones((len(dimensions), len(LOOPS)), NUMBER)
    for typed, counts in file.spatial.items():
        node = root["spatial"][typed]
        if (name := spelled(typed, dimensions)) not in dimensions:
            raise node.error(f'{core.name} has no array dimension "{name}". {did_you_mean(name, dimensions)}')
        if (lanes := math.prod(counts.values()) * int(factors[list(dimensions).index(name)].prod())) > dimensions[name]:
            raise node.error(f"this takes {lanes} lanes, and {name} has {dimensions[name]}. Unroll less.")
        for loops, count in counts.items():
            factors[list(dimensions).index(name), _loop(loops, groups, node)] *= count
    temporal = [
        (_loop(loops, groups, root["temporal"][index]), count)
        for index, counts in enumerate(file.temporal)
        for loops, count in counts.items()
    ]
    nest = LoopNest(tuple({group for group in groups.values() if len(group) > 1}), factors, temporal, {}, set())
    _check_cover(nest, flattened_extents(extents, nest.groups), root["temporal"])
    for operand_name, levels in file.levels.items():
        for memory, level in levels.items():
            nest.levels[_transfer(operand_name, memory, operation, core, root["levels"][operand_name][memory])] = level
    for index, operand in enumerate(operation.operands):
        _check_levels(nest, index, root["levels"][operand.name])
        level = 0
        for memory_index, _ in reversed(chain_of(operand, core)[1:]):
            level = nest.levels.setdefault((index, memory_index), level)
    for operand_name, memories in (file.double_buffered or {}).items():
        nest.doubled.update(
            _transfer(operand_name, m, operation, core, root["double_buffered"][operand_name]) for m in memories
        )
    return nest, root


def _loop(text: str, groups: dict[int, tuple[int, ...]], node: YamlNode) -> int:
    names = [name.strip().upper() for name in text.split("*")]
    for name in names:
        if name not in LOOPS:
            raise node.error(f'there is no loop "{name}". {did_you_mean(name, LOOPS)}')
    group = tuple(dict.fromkeys(map(LOOPS.index, names)))
    if len({loop in REDUCTION_LOOPS for loop in group}) > 1:
        raise node.error(f'"{text}" flattens loops of the reduction with others. Give each its own lanes.')
    for loop in group:
        if set(groups.setdefault(loop, group)) != set(group):
            other = "*".join(LOOPS[member] for member in groups[loop])
            raise node.error(f'{LOOPS[loop]} appears both as "{other}" and as "{text}". Name it one way.')
    return groups[group[0]][0]


def _check_cover(nest: LoopNest, extents: Extents, node: YamlNode) -> None:
    for loop, extent in enumerate(extents):
        lanes = math.prod(nest.factors[:, loop].tolist())
        trips, needed = math.prod(n for other, n in nest.temporal if other == loop), -(-extent // lanes)
        if trips < needed:
            raise node.error(
                f"the tile has {loop_name(loop, nest.groups)} = {extent}, which on {lanes} lane(s) takes "
                f"{needed} trips. These loops make {trips}. Add the rest."
            )


def _transfer(operand_name: str, memory: str, operation: Operation, core: CoreType, node: YamlNode) -> tuple[int, int]:
    names = [operand.name for operand in operation.operands]
    if (operand_name := spelled(operand_name, names)) not in names:
        raise node.error(f'the layer has no operand "{operand_name}". {did_you_mean(operand_name, names)}')
    operand = names.index(operand_name)
    inner = {core.memories[index].name: index for index, _ in chain_of(operation.operands[operand], core)[1:]}
    if (memory := spelled(memory, inner)) not in inner:
        cure = did_you_mean(memory, inner) if inner else "They pass none."
        raise node.error(f'"{memory}" is no inner memory of the {operand_name}. {cure}')
    return operand, inner[memory]


def _check_levels(nest: LoopNest, operand: int, node: YamlNode) -> None:
    levels = [level for (owner, _), level in sorted(nest.levels.items()) if owner == operand]
    if levels != sorted(levels) or max(levels, default=0) > len(nest.temporal):
        raise node.error(f"levels must not fall from inner memories to outer, nor pass the {len(nest.temporal)} loops.")
