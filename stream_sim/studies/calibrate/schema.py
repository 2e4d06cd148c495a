"""The keys of a file of measurements. None is "not given"."""

import math
from typing import Annotated, Any, get_args

from pydantic import Field, model_validator

from stream_sim.formats.deployment import READING
from stream_sim.formats.scenario import ReadingEntry
from stream_sim.formats.yaml_schema import (
    Flag,
    Name,
    Schema,
    by_shape,
    entries,
    one_of,
    quantity,
    scalar,
    text_of,
    unexpected,
    whole,
)
from stream_sim.model.mapping.constraints import Fusion
from stream_sim.support import units

MAX_ROWS = 10_000
MAX_FIGURE = 1e18  # cycles or pJ
OPTIONS = (*READING, "fusion", "preload")


def _cycles(value: Any) -> float:
    expected = "a number of cycles, such as 12500"
    try:
        return float(text_of(value, expected))
    except ValueError:
        raise unexpected(value, expected) from None


def _time(text: str) -> str:
    """It stays text, since the row's own chip has the clock."""
    units.duration_cycles(text, 1e9)
    return text


_End = Annotated[
    Any, scalar(lambda x: int(x) if text_of(x, "a core or a memory").isdecimal() else x, type=["integer", "string"])
]
_Source = Annotated[
    Any, by_shape("a file, a bundled example, or a file's keys", {str: Name, dict: dict[str, Any], list: list[Any]})
]


class TransferEntry(Schema):
    source: _End = Field(examples=[0])
    target: _End = Field(examples=[1])
    bits: Annotated[int, whole(1, 2**48)] = Field(examples=[4096])
    network: Name | None = None
    start: Annotated[int, whole(0, 2**48)] | None = None


class RowEntry(ReadingEntry):
    name: Name | None = None
    group: Name | None = None
    workload: _Source | None = None
    mapping: _Source | None = None
    fusion: Annotated[Fusion, one_of(*get_args(Fusion))] | None = None
    preload: Flag | None = None
    transfers: Annotated[list[TransferEntry], entries(1)] | None = None
    set: dict[str, Any] | None = None
    cycles: Annotated[float, scalar(_cycles, type="number", exclusiveMinimum=0)] | None = None
    time: Annotated[str, quantity(_time, "1.5 ms")] | None = None
    energy: Annotated[float, quantity(units.total_energy_pj, "2 mJ")] | None = None
    layers: Name | None = None

    @model_validator(mode="after")
    def _one_experiment(self) -> "RowEntry":
        given = self.model_fields_set
        if ("workload" in given) == ("transfers" in given):
            raise ValueError('give either a "workload" or "transfers".')
        for key in ("mapping", *OPTIONS, "energy", "layers") if self.transfers else ():
            if key in given:
                raise ValueError(f'"{key}" goes with a workload, and this row has "transfers". Leave it out.')
        if given >= {"cycles", "time"}:
            raise ValueError('"cycles" and "time" are the same measurement. Keep one.')
        if given.isdisjoint(("cycles", "time", "energy", "layers")):
            raise ValueError('nothing is measured. Give "cycles", "time", "energy" or "layers".')
        return self


class MeasurementsFile(Schema):
    measurements: Annotated[list[RowEntry], entries(1, MAX_ROWS)] = Field(
        examples=["[{workload: resnet18, time: 2.1 ms}]"]
    )


def is_figure(number: float) -> bool:
    """Errors are relative, so 0 is none."""
    return math.isfinite(number) and 1e-6 <= number <= MAX_FIGURE
