"""A sweep's workloads and mappings, read once and packed to travel with its jobs."""

import json
import zlib
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from stream_sim.evaluation.storage import to_json
from stream_sim.formats.deployment import READING, read_deployment
from stream_sim.formats.examples import is_built_to_size, locate
from stream_sim.formats.mapping.reader import read_mapping
from stream_sim.formats.several import settable_names
from stream_sim.model.mapping.rules import Mapping
from stream_sim.model.workload.unknown import check_known
from stream_sim.pipeline.limits import objectives_of
from stream_sim.pipeline.options import Options
from stream_sim.studies.sweep.schema import WorkloadEntry
from stream_sim.support.errors import InputError, did_you_mean

OF_THE_READER = (*READING, "mapping")
_BY_NAME = ("dims", "input_shapes")


class Setting(NamedTuple):
    """All of a point but its chip."""

    workload: bytes
    mapping: Mapping
    search: dict[str, Any]


def merged(*layers: dict[str, Any]) -> dict[str, Any]:
    """Later options win."""
    options: dict[str, Any] = {}
    for layer in layers:
        options |= {key: options.get(key, {}) | value if key in _BY_NAME else value for key, value in layer.items()}
    return options


class Networks:
    def __init__(self, entries: list[WorkloadEntry], search: dict[str, Any], folder: Path) -> None:
        self._entries, self._search, self._folder = entries, search, folder
        self.givens = [search, *(entry.given for entry in entries)]
        self.labels = [
            entry.name or (entry.workload if isinstance(entry.workload, str) else f"workloads[{index}]")
            for index, entry in enumerate(entries)
        ]
        self._read, self._settable = lru_cache(maxsize=16)(self._packed), cache(self._names)

    def setting(self, index: int, varied: dict[str, Any]) -> Setting:
        """Of sizes that are given for all workloads, each takes those that it has."""
        shared = merged(self._search, varied)
        for kind, key in enumerate(_BY_NAME):
            if key in shared:
                shared[key] = {name: size for name, size in shared[key].items() if name in self._settable(index)[kind]}
        options = merged(shared, self._entries[index].given)
        reading = {key: options.pop(key) for key in OF_THE_READER if key in options}
        _check_search(options)
        return Setting(*self._read(index, json.dumps(reading)), options)

    def check(self, options: dict[str, Any]) -> None:
        """Refuses what no workload could take."""
        _check_search({key: value for key, value in options.items() if key not in OF_THE_READER})
        for kind, key in enumerate(_BY_NAME):
            for name in options.get(key, ()):
                known = [each for index in range(len(self._entries)) for each in self._settable(index)[kind]]
                if name not in known:
                    cure = did_you_mean(name, known) if known else "Leave it out."
                    raise InputError(f'no workload has "{name}" among its {key}. {cure}')
        if isinstance(options.get("mapping"), str):
            locate(options["mapping"], "mappings", self._folder)

    def _source(self, index: int) -> Any:
        given = self._entries[index].workload
        if not isinstance(given, str) or is_built_to_size(given, self._folder):
            return given
        return locate(given, "workloads", self._folder)

    def _names(self, index: int) -> tuple[list[str], list[str]]:
        return settable_names(self._source(index), {})

    def _packed(self, index: int, reading_text: str) -> tuple[bytes, Mapping]:
        reading = json.loads(reading_text)
        mapping = reading.pop("mapping", None)
        workload = read_deployment(self._source(index), **reading)
        check_known(workload)
        source = locate(mapping, "mappings", self._folder) if isinstance(mapping, str) else mapping
        return zlib.compress(to_json(workload)), read_mapping(source, workload)


def _check_search(options: dict[str, Any]) -> None:
    objectives_of(Options(workload=None, hardware=None, **options), clock_hz=1e9)
