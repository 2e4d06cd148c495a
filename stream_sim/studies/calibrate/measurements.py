"""Reads measurements into experiments to simulate, and the rows that each is compared with."""

import json
import os
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from stream_sim.api import evaluate
from stream_sim.formats import yaml_file
from stream_sim.formats.deployment import READING, sources_of
from stream_sim.formats.examples import is_built_to_size, locate
from stream_sim.formats.hardware.paths import Change
from stream_sim.formats.mapping.reader import read_mapping
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.workload.network import Layer, Workload
from stream_sim.pipeline import steps
from stream_sim.pipeline.options import Options
from stream_sim.report.analysis import analyze
from stream_sim.report.measured import compare
from stream_sim.report.measurements import read_measurements
from stream_sim.studies.calibrate.chip import Chip
from stream_sim.studies.calibrate.experiments import Experiment, Inference, Traffic
from stream_sim.studies.calibrate.results import Quantity
from stream_sim.studies.calibrate.schema import OPTIONS, MeasurementsFile, RowEntry, is_figure
from stream_sim.studies.calibrate.spreadsheet import rows_of_csv
from stream_sim.studies.traffic import Interconnect
from stream_sim.support import units
from stream_sim.support.errors import InputError, errors_of, listing


class Row(NamedTuple):
    """One measured number."""

    name: str
    quantity: Quantity
    measured: float  # cycles or pJ
    group: Hashable  # rows of one group are held out together
    experiment: int
    layers: tuple[int, ...] = ()  # whose time it is, if not the whole experiment's


class Measurements:
    def __init__(self, source: Any, chip: Chip) -> None:
        self.experiments: list[Experiment] = []
        self.rows: list[Row] = []
        self.notes: list[str] = []
        self.files: list[Path] = []  # all that were read
        self.label = os.fspath(source) if isinstance(source, str | os.PathLike) else "measurements"
        self._chip, self._folder = chip, Path(self.label).parent
        self._accelerator = cache(lambda changes: chip.changed(json.loads(changes)))
        self._interconnect = cache(lambda changes: Interconnect(self._accelerator(changes)))
        self._workloads: dict[str, Workload] = {}
        for number, (node, objects) in enumerate(self._nodes(source), 1):
            self._add(node.validate(RowEntry), node, objects, number)
        self.notes = list(dict.fromkeys(self.notes))

    def _nodes(self, source: Any) -> Iterator[tuple[YamlNode, Mapping[str, Any]]]:
        """Each row, and what Python gave for it: a workload or a mapping may be an object."""
        if isinstance(source, str | os.PathLike):
            self.files.append(path := Path(source))
            if path.suffix.lower() in (".csv", ".tsv", ".txt"):
                yield from ((node, {}) for node in rows_of_csv(path, self.label))
                return
            root = yaml_file.load(path, self.label)
            count = len(root.validate(MeasurementsFile).measurements)
            yield from ((root["measurements"][index], {}) for index in range(count))
            return
        rows = source["measurements"] if isinstance(source, Mapping) and set(source) == {"measurements"} else source
        if not isinstance(rows, Sequence) or not rows or not all(isinstance(row, Mapping) for row in rows):
            raise InputError("measurements: give the path of a YAML or CSV file, or a list with a dict for each row.")
        for index, row in enumerate(rows):
            given = {key: value for key, value in row.items() if value is not None}
            objects = {key: given[key] for key in ("workload", "mapping") if key in given}
            yield yaml_file.load(given | dict.fromkeys(objects, "object"), f"measurements[{index}]"), objects

    def _add(self, entry: RowEntry, node: YamlNode, objects: Mapping[str, Any], number: int) -> None:
        changes = self._changes(entry, node)
        with errors_of(node["set"].where):
            accelerator = self._accelerator(key := json.dumps(changes))
        experiment: Experiment
        shape: Hashable
        with errors_of(node.where):
            if entry.transfers:
                given = enumerate(each.model_dump(exclude_none=True) for each in entry.transfers)
                shape = transfers = tuple(self._interconnect(key).transfer(x, f"transfers[{n}]") for n, x in given)
                experiment, name = Traffic(node.where, changes, transfers), "transfers"
            else:
                options = self._options(entry, objects)
                steps.apply_mapping(options, accelerator, options.workload)  # for its errors
                experiment = Inference(node.where, changes, options, by_layer=bool(entry.layers))
                name, shape = options.workload.name, _shapes(options.workload.layers)
        name, index = entry.name or f"{name} (row {number})", len(self.experiments)
        self.experiments.append(experiment)
        cycles = units.duration_cycles(entry.time, accelerator.clock_hz) if entry.time else entry.cycles
        figures: dict[Quantity, float | None] = {"time": cycles, "energy": entry.energy}
        for quantity, figure in figures.items():
            if figure is None:
                continue
            if not is_figure(figure):
                key = "cycles" if quantity == "time" and not entry.time else quantity
                raise node[key].error(f'"{node[key].data}" is no measurement. Give one above 0, or leave it out.')
            self.rows.append(Row(name, quantity, figure, entry.group or shape, index))
        if isinstance(experiment, Inference) and entry.layers:
            with errors_of(node["layers"].where):
                self._add_layers(entry, experiment, accelerator, name)

    def _changes(self, entry: RowEntry, node: YamlNode) -> tuple[Change, ...]:
        changes: list[Change] = []
        for path, value in (entry.set or {}).items():
            with errors_of(node["set"][path].where):
                for location in self._chip.find(path):
                    if any(keys[: len(location.keys)] == location.keys[: len(keys)] for keys, _ in changes):
                        raise InputError(f"an earlier path sets {location}, or a part of it. Keep one.")
                    changes.append((location.keys, value))
        return tuple(changes)

    def _options(self, entry: RowEntry, objects: Mapping[str, Any]) -> Options:
        given = {key: getattr(entry, key) for key in OPTIONS if key in entry.model_fields_set}
        sources = [self._located(each, "workloads") for each in sources_of(objects.get("workload", entry.workload))]
        key = repr([list(map(_identity, sources)), [given.get(name) for name in READING]])
        if key not in self._workloads:
            source = sources if len(sources) > 1 else sources[0]
            self._workloads[key] = steps.read_network(Options(workload=source, hardware=None, **given))
        workload = self._workloads[key]
        mapping = self._located(objects.get("mapping", entry.mapping), "mappings")
        mapping = mapping(workload) if callable(mapping) else read_mapping(mapping, workload)
        rest = {name: value for name, value in given.items() if name not in READING}
        return Options(workload=workload, hardware=None, mapping=mapping, **rest)

    def _located(self, source: Any, folder: Any) -> Any:
        if not isinstance(source, str | os.PathLike) or is_built_to_size(source, self._folder):
            return source
        self.files.append(locate(source, folder, self._folder))
        return self.files[-1]

    def _add_layers(self, entry: RowEntry, experiment: Inference, accelerator: Accelerator, name: str) -> None:
        """Names are matched to layers as `--measured` matches them."""
        self.files.append(path := self._folder / str(entry.layers))
        times, options = read_measurements(path, accelerator.clock_hz), experiment.options
        keywords: dict[str, Any] = {"fusion": options.fusion, "preload": options.preload, "progress": False}
        scme = evaluate(options.workload, accelerator, options.mapping, **keywords)
        matched = compare(analyze([scme]), times)
        count, left_out = len(self.rows), [each["name"] for each in matched["unmatched"]]
        for pair in matched["layers"]:
            indices, cycles = (pair["layer"], *pair["with_layers"]), pair["measured_us"] * accelerator.clock_hz / 1e6
            layers = [scme.workload.layers[index] for index in indices]
            if is_figure(cycles):
                group, number = entry.group or _shapes(layers), len(self.experiments) - 1
                self.rows.append(Row(f"{name}: {layers[0].name}", "time", cycles, group, number, indices))
            else:
                left_out += pair["names"]
        if len(self.rows) == count:
            raise InputError(f"{path}: every layer's time is 0. Give more digits, or a smaller unit.")
        self.notes += [f"{times.file}: {note}" for note in times.notes]
        if left_out:
            self.notes.append(
                f"{times.file}: these name no layer, or take no time, and are left out: {listing(left_out)}."
            )


def _shapes(layers: Sequence[Layer]) -> Hashable:
    return tuple((layer.kind, layer.dims) for layer in layers)


def _identity(source: object) -> object:
    """Equal for rows that have the same workload. The caller's rows keep each object alive."""
    return source if isinstance(source, str | Path | list | dict) else id(source)
