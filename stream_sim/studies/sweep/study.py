"""A sweep file as read: its chips, its workloads, and the designs that its values make."""

import math
import os
import random
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from stream_sim.formats import yaml_file
from stream_sim.formats.examples import locate
from stream_sim.formats.hardware import paths
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.hardware.area import AreaRule
from stream_sim.studies.sweep.chips import BaseChip
from stream_sim.studies.sweep.networks import Networks, merged
from stream_sim.studies.sweep.schema import MAX_POINTS, RunOptions, SweepFile, WorkloadEntry
from stream_sim.support.errors import InputError, errors_of

_NAMED = {"dims": "dims", "dim": "dims", "input_shapes": "input_shapes", "input_shape": "input_shapes"}


class SweepParameter(NamedTuple):
    path: str
    node: YamlNode  # its list of values
    options: list[dict[str, Any]] | None  # for each value, if it is an option of `run`
    locations: list[list[paths.Location]]  # otherwise, for each chip


Axis = list[SweepParameter]
"""Parameters whose values move together."""


class Design(NamedTuple):
    chip: int
    steps: tuple[int, ...]  # along each axis


class Study:
    """Making one checks every path, value and file."""

    def __init__(self, source: Any) -> None:
        root, folder = _load(source)
        self.file = file = root.validate(SweepFile)
        self.name = file.name or (Path(source).stem if not isinstance(source, Mapping) else "sweep")
        areas = {f"{key}_mm2": value for key, value in file.area if value is not None and key != "budget"}
        self.area_rule = AreaRule(**areas)
        self.chips = [self._chip(node, folder) for node in _listed(root, "hardware")]
        groups = [{path: root["vary"][path]} for path in file.vary]
        groups += [{path: group[path] for path in group.data} for group in _listed(root, "together")]
        self.axes = self._axes(groups)
        workloads = _listed(root, "workloads")
        self.designs = self._designs(len(workloads), root)
        named = WorkloadEntry.model_construct
        entries = [named(workload=x.data) if isinstance(x.data, str) else x.validate(WorkloadEntry) for x in workloads]
        self.networks = Networks(entries, file.search.given, folder)
        for key, labels in (("hardware", [chip.label for chip in self.chips]), ("workloads", self.networks.labels)):
            if twice := next((label for label in labels if labels.count(label) > 1), None):
                raise root[key].error(f'"{twice}" is listed twice. Keep one, or give each a "name".')
        self._check_options(workloads, root)

    @property
    def parameters(self) -> list[SweepParameter]:
        return [parameter for axis in self.axes for parameter in axis]

    def values_of(self, design: Design) -> dict[str, str]:
        return {parameter.path: text_of(parameter.node.data[step]) for parameter, step in self._steps(design)}

    def step_text(self, axis: int, step: int) -> str:
        return " and ".join(text_of(parameter.node.data[step]) for parameter in self.axes[axis])

    def changes_of(self, design: Design) -> list[paths.Change]:
        return [
            (location.keys, parameter.node.data[step])
            for parameter, step in self._steps(design)
            if parameter.options is None
            for location in parameter.locations[design.chip]
        ]

    def options_of(self, design: Design) -> dict[str, Any]:
        return merged(*(parameter.options[step] for parameter, step in self._steps(design) if parameter.options))

    def _steps(self, design: Design) -> Iterator[tuple[SweepParameter, int]]:
        return ((parameter, step) for axis, step in zip(self.axes, design.steps, strict=True) for parameter in axis)

    def _chip(self, node: YamlNode, folder: Path) -> BaseChip:
        with errors_of(node.where):
            is_inline = isinstance(node.data, dict)
            source = node.data if is_inline else locate(node.data, "hardware", folder)
            label = str(node.get("name") or node.path) if is_inline else node.data
            return BaseChip(source, label, self.area_rule, self.file.sram_energy_exponent)

    def _axes(self, groups: list[dict[str, YamlNode]]) -> list[Axis]:
        axes = [[self._parameter(path, node) for path, node in group.items()] for group in groups]
        taken: list[tuple[paths.Keys, str]] = []
        for axis in axes:
            for parameter in axis:
                if len(parameter.node.data) != len(axis[0].node.data):
                    counts = f"{len(parameter.node.data)} values, and {axis[0].path} has {len(axis[0].node.data)}"
                    raise parameter.node.error(f"this has {counts}. Give those that move together as many.")
                own: list[paths.Keys] = [(n, *x.keys) for n, found in enumerate(parameter.locations) for x in found]
                own += [_option_keys(parameter.options[0])] if parameter.options else []
                for keys, other in taken:
                    if any(keys[: len(each)] == each[: len(keys)] for each in own):
                        raise parameter.node.error(f"{other} varies this too. Keep one.")
                taken += [(keys, parameter.path) for keys in own]
            steps = list(zip(*(map(text_of, parameter.node.data) for parameter in axis), strict=True))
            if twice := next((n for n, step in enumerate(steps) if step in steps[:n]), None):
                raise axis[0].node[twice].error("this value is listed twice. Keep one.")
            self._check_values(axis)
        return axes

    def _parameter(self, path: str, node: YamlNode) -> SweepParameter:
        option, _, name = re.sub(r"(?i)^search\.", "", path).lstrip("-").partition(".")
        option = option.replace("-", "_").lower()
        if (option in RunOptions.model_fields and not name) or (option in _NAMED and name):
            options = []
            for value in (node[index] for index in range(len(node.data))):
                keys = {_NAMED[option]: {name: value.data}} if name else {option: value.data}
                try:
                    options.append(YamlNode(keys, "").validate(RunOptions).given)
                except InputError as error:
                    raise value.error(str(error).split(": ", 2)[2]) from None
            return SweepParameter(path, node, options, [])
        locations = [paths.matches(path, chip.locations) for chip in self.chips]
        for chip, found in zip(self.chips, locations, strict=True):
            if not found:
                near = ", ".join(paths.nearest(path, chip.locations, list(RunOptions.model_fields)))
                raise node.error(
                    f"this names no one value of {chip.label}, and no option of run. The nearest are: {near}."
                )
        return SweepParameter(path, node, None, locations)

    def _check_values(self, axis: Axis) -> None:
        of_chips = [parameter for parameter in axis if parameter.options is None]
        for step in range(len(axis[0].node.data) if of_chips else 0):
            for index, chip in enumerate(self.chips):
                with errors_of(of_chips[0].node[step].where):
                    chip.check([(x.keys, each.node.data[step]) for each in of_chips for x in each.locations[index]])

    def _designs(self, workload_count: int, root: YamlNode) -> list[Design]:
        sizes = [len(self.chips), *(len(axis[0].node.data) for axis in self.axes)]
        total, sample = math.prod(sizes), self.file.sample
        count = min(total, sample.count) if sample else total
        if count * workload_count > MAX_POINTS:
            raise InputError(
                f"{root.file}: this makes {count * workload_count:,} points, and a sweep can have {MAX_POINTS:,}. "
                "Vary less, or draw some with `sample: {count: 1000}`."
            )
        numbers = set(range(total)) if count == total else set()
        rng = random.Random(sample.seed if sample else 0)
        while len(numbers) < count:  # so a larger count keeps the designs of a smaller one
            numbers.add(rng.randrange(total))
        designs = []
        for number in sorted(numbers):
            steps = []
            for size in reversed(sizes):
                number, step = divmod(number, size)
                steps.append(step)
            designs.append(Design(steps.pop(), tuple(reversed(steps))))
        return designs

    def _check_options(self, workloads: list[YamlNode], root: YamlNode) -> None:
        varied = [parameter for parameter in self.parameters if parameter.options]
        first = merged(*(parameter.options[0] for parameter in varied if parameter.options))
        for index, node in enumerate(workloads):
            with errors_of(node.where):
                self.networks.setting(index, first)
        with errors_of(root["search"].where):
            self.networks.check(self.file.search.given)
        for parameter in varied:
            keys = _option_keys((parameter.options or [{}])[0])
            for given in self.networks.givens:
                if keys[0] in given and (len(keys) == 1 or keys[1] in given[str(keys[0])]):
                    raise parameter.node.error('"search" or a workload sets this too. Keep one.')
            for step, options in enumerate(parameter.options or ()):
                with errors_of(parameter.node[step].where):
                    self.networks.check(options)


def text_of(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {text_of(each)}" for key, each in value.items()) + "}"
    return f"[{', '.join(map(text_of, value))}]" if isinstance(value, list) else str(value)


def _option_keys(options: dict[str, Any]) -> paths.Keys:
    ((option, value),) = options.items()
    return (option, *value) if option in _NAMED and len(value) == 1 else (option,)


def _load(source: Any) -> tuple[YamlNode, Path]:
    """And the folder that its paths begin in."""
    if isinstance(source, Mapping):
        return yaml_file.load(source, "sweep"), Path()
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"sweep: expected a path, or a dict of the file's shape, not {type(source).__name__}.")
    path = locate(source, "sweeps")
    return yaml_file.load(path, os.fspath(source)), path.parent


def _listed(root: YamlNode, key: str) -> list[YamlNode]:
    if root.get(key) is None:
        return []
    node = root[key]
    return [node[index] for index in range(len(node.data))] if isinstance(node.data, list) else [node]
