"""The keys of a sweep file. None is "not given"."""

from typing import Annotated, Any, get_args

from pydantic import Field, PlainValidator

from stream_sim.formats.scenario import Count, ReadingEntry, Source
from stream_sim.formats.yaml_schema import (
    Distinct,
    Flag,
    Name,
    Schema,
    by_shape,
    entries,
    number,
    one_of,
    quantity,
    whole,
)
from stream_sim.model.mapping.constraints import Fusion
from stream_sim.support import units

MAX_POINTS = 100_000
MAX_VALUES_OF_A_PATH = 1000
# The objectives that rank generations, and the figure of each.
GENERATION_METRICS = {
    "time_to_first_token": "time_to_first_token_s",
    "tokens_per_second": "tokens_per_second",
    "energy_per_token": "energy_per_token_pj",
}
_MOST = 2**31 - 1


_Seed = Annotated[int, whole(0, _MOST)]
_Area = Annotated[float, quantity(units.area_mm2, "20 mm2")]


def _one_or_more(entry: Any) -> PlainValidator:
    return by_shape("one entry, or a list", {str: entry, dict: entry, list: Annotated[list[entry], entries(1, 1000)]})


class RunOptions(ReadingEntry):
    """Those of `run` and `llm`, by their names in Python."""

    mapping: Source | None = None
    prompt: Count | None = None
    generate: Count | None = None
    prefill_chunk: Count | None = None
    weight_group: Count | None = None
    strict: Flag | None = None
    fusion: Annotated[Fusion, one_of(*get_args(Fusion))] | None = None
    objectives: Annotated[Any, by_shape("objectives", {str: Name, list: Distinct[Name]})] | None = None
    preload: Flag | None = None
    max_latency: Name | None = None
    max_energy: Name | None = None
    max_memory: Name | None = None
    max_power: Name | None = None
    min_throughput: Name | None = None
    seed: _Seed | None = None
    evaluations: Count | None = None
    patience: Count | None = None
    nb_ga_individuals: Annotated[int, whole(2, _MOST)] | None = None
    nb_ga_generations: _Seed | None = None
    time_limit: Annotated[float, number("a positive number of seconds", 1e-3, 1e9)] | None = None

    @property
    def given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in RunOptions.model_fields if name in self.model_fields_set}


class WorkloadEntry(RunOptions):
    workload: Source = Field(examples=["resnet18"])
    name: Name | None = None


class SampleEntry(Schema):
    count: Annotated[int, whole(1, MAX_POINTS)] = Field(examples=[100])
    seed: _Seed = 0


class AreaEntry(Schema):
    budget: _Area | None = None
    pe: _Area | None = None
    sram_bit: _Area | None = None
    offchip_bit: _Area | None = None


_Varied = dict[
    str, Annotated[Any, by_shape("a list of values", {list: Annotated[list[Any], entries(1, MAX_VALUES_OF_A_PATH)]})]
]


class SweepFile(Schema):
    name: Name | None = None
    workloads: Annotated[
        Any, _one_or_more(Annotated[Any, by_shape("a workload", {str: Name, dict: WorkloadEntry})])
    ] = Field(examples=["[resnet18, mobilenetv2]"])
    hardware: Annotated[Any, _one_or_more(Source)] = Field(examples=["quad_core"])
    vary: _Varied = Field(default_factory=dict)
    together: Annotated[Any, _one_or_more(Annotated[_Varied, entries(1)])] = Field(default_factory=list)
    sample: SampleEntry | None = None
    search: RunOptions = Field(default_factory=RunOptions.model_construct)
    area: AreaEntry = Field(default_factory=AreaEntry.model_construct)
    sram_energy_exponent: Annotated[float, number("a number from 0 to 1", 0, 1)] = 0.5
