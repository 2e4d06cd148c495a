"""A sweep's workloads and mappings, read once and packed to travel with its jobs."""

import json
import pickle
import zlib
from dataclasses import astuple
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from stream_sim.evaluation.storage import to_json
from stream_sim.formats.decoders.reader import read_decoder
from stream_sim.formats.deployment import READING, read_deployment
from stream_sim.formats.examples import is_built_to_size, locate
from stream_sim.formats.mapping.reader import read_mapping
from stream_sim.formats.pytorch import exported
from stream_sim.formats.several import Settable, settable_names
from stream_sim.model.rules import Mapping
from stream_sim.model.workload.unknown import check_known
from stream_sim.pipeline.limits import objectives_of
from stream_sim.pipeline.options import Options
from stream_sim.studies.llm.options import Request
from stream_sim.studies.sweep.schema import GENERATION_METRICS, WorkloadEntry
from stream_sim.support.errors import InputError, did_you_mean

OF_THE_READER = (*READING, "mapping", "weight_group")
_LENGTHS = ("prompt", "generate", "prefill_chunk")
_OF_LLM = (*_LENGTHS, "weight_group")  # any of these makes a workload a language model's generation
_FOR_LLM = {*_OF_LLM, *READING, "seed", "evaluations"} - {"input_shapes", "free_ops"}
_BY_NAME = ("dims", "input_shapes")


class Setting(NamedTuple):
    """All of a point but its chip."""

    workload: bytes
    mapping: Mapping
    search: dict[str, Any]
    request: Request | None = None  # then the workload is a `Decoder`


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
        self._decoders, self._source = lru_cache(maxsize=16)(self._packed_decoder), cache(self._located)

    def setting(self, index: int, varied: dict[str, Any]) -> Setting:
        """Of sizes that are given for all workloads, each takes those that it has."""
        shared = merged(self._search, varied)
        if any(key in given for key in _OF_LLM for given in (shared, self._entries[index].given)):
            return self._generation(index, merged(shared, self._entries[index].given))
        if set(_objectives(shared)) & set(GENERATION_METRICS):
            raise InputError("objectives: this ranks language models. Give this one a prompt.")
        for kind, key in enumerate(_BY_NAME):
            if key in shared:
                shared[key] = {name: size for name, size in shared[key].items() if self._takes(index, kind, name)}
        options = merged(shared, self._entries[index].given)
        reading = {key: options.pop(key) for key in OF_THE_READER if key in options}
        _check_search(options := _without_area(options))
        return Setting(*self._read(index, json.dumps(reading)), options)

    def _generation(self, index: int, options: dict[str, Any]) -> Setting:
        if other := [key for key in options if key not in (*_FOR_LLM, "objectives")]:
            raise InputError(f"{other[0]}: a language model's generation does not take this. Leave it out.")
        options.pop("objectives", None)  # they only rank the designs
        request = Request(**{key: options.pop(key) for key in _LENGTHS if key in options})
        reading = {key: options.pop(key) for key in OF_THE_READER if key in options}
        return Setting(self._decoders(index, json.dumps(reading)), Mapping(), options, request)

    def _packed_decoder(self, index: int, reading_text: str) -> bytes:
        if not isinstance(source := self._entries[index].workload, str):
            raise InputError("a language model cannot be written out here. Give the path of its config.json.")
        decoder = read_decoder(source, self._folder, **json.loads(reading_text))
        decoder.read(1, 1)  # for its errors
        return zlib.compress(pickle.dumps(astuple(decoder)))

    def check(self, options: dict[str, Any]) -> None:
        """Refuses what no workload could take."""
        own = {key: value for key, value in options.items() if key not in (*OF_THE_READER, *_LENGTHS)}
        _check_search(
            own | {"objectives": [x for x in _objectives(own) if x not in (*GENERATION_METRICS, "area")] or "latency"}
        )
        if any(key in given for key in _OF_LLM for given in (options, *self.givens)):
            return
        for kind, key in enumerate(_BY_NAME):
            for name in options.get(key, ()):
                known = [each for index in range(len(self._entries)) for each in self._settable(index)[kind]]
                if not any(self._takes(index, kind, name) for index in range(len(self._entries))):
                    cure = did_you_mean(name, known) if known else "Leave it out."
                    raise InputError(f'no workload has "{name}" among its {key}. {cure}')
        if isinstance(options.get("mapping"), str):
            locate(options["mapping"], "mappings", self._folder)

    def _located(self, index: int) -> Any:
        given = self._entries[index].workload
        if isinstance(given, dict) and isinstance(networks := given.get("networks"), list):  # its paths start here too
            return given | {"networks": [self._of_scenario(network) for network in networks]}
        if not isinstance(given, str) or is_built_to_size(given, self._folder):
            return exported(given)
        return locate(given, "workloads", self._folder)

    def _of_scenario(self, network: Any) -> Any:
        def located(source: Any) -> Any:
            is_file = isinstance(source, str) and (self._folder / source).is_file()
            return str(self._folder / source) if is_file else exported(source)

        if not isinstance(network, dict):  # the scenario's reader refuses it
            return network
        return network | {key: located(network[key]) for key in ("workload", "mapping") if key in network}

    def _takes(self, index: int, kind: int, name: str) -> bool:
        own = self._settable(index)
        if kind or name in own.dims:
            return name in own[kind]
        return own.takes_dim(name, [self._settable(other) for other in range(len(self._entries))])

    def _names(self, index: int) -> Settable:
        return settable_names(self._source(index), {})

    def _packed(self, index: int, reading_text: str) -> tuple[bytes, Mapping]:
        reading = json.loads(reading_text)
        mapping = reading.pop("mapping", None)
        workload = read_deployment(self._source(index), **reading)
        check_known(workload)
        source = locate(mapping, "mappings", self._folder) if isinstance(mapping, str) else mapping
        return zlib.compress(to_json(workload)), read_mapping(source, workload)


def _objectives(options: dict[str, Any]) -> list[str]:
    given = options.get("objectives", "latency")
    return [name.strip().lower() for name in (given.split(",") if isinstance(given, str) else given)]


def _without_area(options: dict[str, Any]) -> dict[str, Any]:
    """It ranks the designs, and no plan changes it."""
    if "area" not in (names := _objectives(options)):
        return options
    return options | {"objectives": [name for name in names if name != "area"] or ["latency"]}


def first_objective(options: dict[str, Any]) -> str:
    return _objectives(options)[0]


def _check_search(options: dict[str, Any]) -> None:
    objectives_of(Options(workload=None, hardware=None, **options), clock_hz=1e9)
