"""A scenario: networks that share a chip, each at its own rate and with its own deadline."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, WrapValidator

from stream_sim.formats import yaml_file
from stream_sim.formats.examples import is_built_to_size, locate
from stream_sim.formats.mapping.reader import mapping_of, read_mapping
from stream_sim.formats.yaml_file import YamlNode
from stream_sim.formats.yaml_schema import Distinct, Name, Schema, by_shape, entries, number, quantity, whole
from stream_sim.model import rules
from stream_sim.model.workload.limits import within_limits
from stream_sim.model.workload.merging import merged
from stream_sim.model.workload.network import Workload
from stream_sim.model.workload.timing import MOST_FRAMES, Timing, hyperperiod_of
from stream_sim.support import units
from stream_sim.support.errors import InputError, errors_of

MOST_NETWORKS = 64
_MOST = 2**31 - 1
_SUFFIXES = (".yaml", ".yml", ".json")


def _time(text: str) -> str:
    text = "0 cycles" if text == "0" else text  # it is the same in any unit
    if not 0 <= units.duration_cycles(text, 1.0) < 1e15:
        raise ValueError(f'"{text}" is out of range. Give a time such as "8 ms".')
    return text


def _or_object(value: Any, as_written: Callable[[Any], Any]) -> Any:
    """A dict from Python may hold a network itself."""
    return as_written(value) if isinstance(value, str | dict | list) else value


Count = Annotated[int, whole(1, _MOST)]
_Written = by_shape("a file, a bundled example, or a file's keys", {str: Name, dict: dict[str, Any]})
Source = Annotated[Any, _Written, WrapValidator(_or_object)]
_Bits = Annotated[int, whole(1, 64)]
_Time = Annotated[Name, AfterValidator(_time)]


class ReadingEntry(Schema):
    """The options of a workload, by their names in Python."""

    activation_bits: _Bits | None = None
    weight_bits: _Bits | None = None
    kv_bits: _Bits | None = None
    expert_skew: Annotated[float, number("a number from 0 to 10", 0, 10)] | None = None
    dims: dict[str, Annotated[int, whole(0, _MOST)]] | None = None
    input_shapes: dict[str, list[Count]] | None = None
    batch: Count | None = None
    free_ops: Distinct[Name] | None = None


class NetworkEntry(ReadingEntry):
    workload: Source = Field(examples=["detector.onnx"])
    rate: Annotated[float, quantity(units.rate_hz, "30 Hz")] = Field(examples=["30 Hz"])
    deadline: _Time | None = None
    offset: _Time | None = None
    name: Name | None = None
    mapping: Source | None = None

    @property
    def reading(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ReadingEntry.model_fields if name in self.model_fields_set}


class ScenarioFile(Schema):
    name: Name | None = None
    networks: Annotated[list[NetworkEntry], entries(1, MOST_NETWORKS)] = Field(
        examples=["[{workload: detector.onnx, rate: 30 Hz}]"]
    )


def scenario_in(source: object) -> tuple[YamlNode, Path] | None:
    """Its keys, and the folder that its paths start from. None for any other workload."""
    if isinstance(source, Mapping):
        return (yaml_file.load(source, "scenario"), Path()) if _has_networks(source) else None
    if not isinstance(source, str | os.PathLike) or is_built_to_size(source):
        return None
    if (path := locate(source, "workloads")).suffix.lower() not in _SUFFIXES:
        return None
    root = yaml_file.load(path, os.fspath(source), or_list=True)
    return (root, path.parent) if isinstance(root.data, dict) and _has_networks(root.data) else None


def _has_networks(keys: Mapping[str, Any]) -> bool:
    return any(str(key).lower() == "networks" for key in keys)


def network_sources(root: YamlNode, folder: Path) -> list[Any]:
    sources = []
    for index, entry in enumerate(root.validate(ScenarioFile).networks):
        with errors_of(root["networks"][index]["workload"].where):
            is_file = isinstance(entry.workload, str) and not is_built_to_size(entry.workload, folder)
            source = locate(entry.workload, "workloads", folder) if is_file else entry.workload
            is_bundled = is_file and not any(Path(start, entry.workload).exists() for start in (folder, ""))
            sources.append(entry.workload if is_bundled else source)  # errors then give its name
            if scenario_in(sources[-1]):
                raise InputError("this is a scenario too. List its networks here.")
    return sources


def read_scenario(
    root: YamlNode, folder: Path, sources: list[Any], read: Callable[..., Workload], shared: list[dict[str, Any]]
) -> Workload:
    """`shared` has the run's options for each network. They hold where it gives none of its own."""
    file, workloads, timings, mappings = root.validate(ScenarioFile), list[Workload](), [], []
    for index, (entry, source) in enumerate(zip(file.networks, sources, strict=True)):
        node, options = root["networks"][index], shared[index] | entry.reading
        for key in {"dims", "input_shapes"} & set(shared[index]) & set(entry.reading):
            options[key] = shared[index][key] | entry.reading[key]
        with errors_of(node.where):
            workload = read(source, **options)
        if entry.name and entry.name in [other.name for other in file.networks[:index]]:
            raise node["name"].error(f'two networks are called "{entry.name}". Rename one.')
        if entry.deadline and not units.duration_cycles(entry.deadline, 1.0):
            raise node["deadline"].error("nothing is done in no time. Give the time from a release to its deadline.")
        workloads.append(replace(workload, name=entry.name or workload.name))
        timings.append(Timing(entry.rate, entry.deadline, entry.offset, workload.batch))
        mappings.append(_own_mapping(node, folder, workload) if entry.mapping else rules.Mapping())
    if len(depths := {str(mapping.prefetch) for mapping in mappings if mapping.prefetch is not None}) > 1:
        raise root["networks"].error(f"the chip has one prefetch depth, not {' and '.join(sorted(depths))}. Give one.")
    hyperperiod = hyperperiod_of(timings)
    if (frames := sum(hyperperiod.counts)) > MOST_FRAMES:
        raise root["networks"].error(
            f"{frames:,} frames pass before these rates repeat, which is past the limit of {MOST_FRAMES:,}. "
            "Give the slowest network a higher rate, or the fastest a batch at a lower one."
        )
    together = merged(workloads, tuple(timings))
    notes = [
        f"{name} is simulated at {timing.rate_hz * float(rounding):.6g} Hz, and not {timing.rate_hz:g}, so that the "
        "rates repeat soon. As they really drift apart, several phases are tried, and the worst counts."
        for name, timing, rounding in zip(together.networks, timings, hyperperiod.rounding, strict=True)
        if rounding != 1
    ]
    own = tuple(mappings) if any(entry.mapping for entry in file.networks) else ()
    name = file.name or Path(root.file).stem
    scenario = replace(together, name=name, assumptions=(*together.assumptions, *notes), mappings=own)
    return within_limits(scenario, root.file)


def _own_mapping(network: YamlNode, folder: Path, workload: Workload) -> rules.Mapping:
    node = network["mapping"]
    if isinstance(node.data, dict):
        mapping = mapping_of(node, [], workload)
    else:
        with errors_of(node.where):
            mapping = read_mapping(locate(node.data, "mappings", folder), workload)
    if mapping.priority is not None:
        raise InputError(f"{mapping.priority_where}: this orders all networks. Give it in the run's --mapping.")
    return mapping
