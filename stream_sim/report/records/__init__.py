"""The records of `report.json`, for mypy and for pydantic. docs/reference/report-format.md explains them."""

from typing import Any, NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from stream_sim.evaluation.front_table import FrontPoint
from stream_sim.report.records.chip import Chip
from stream_sim.report.records.network import BitWidths, Imported, LayerRow, ModelEnds
from stream_sim.report.records.solution import Nest, SolutionDetail
from stream_sim.support.assumptions import Topic


class Constraints(TypedDict):
    stacks: str | list[list[str]]
    prefetch: int | str | None
    preload: dict[str, bool | str]
    pinned: dict[str, dict[str, str]]


class Search(TypedDict):
    objectives: list[str]
    limits: dict[str, float]
    constraints: NotRequired[Constraints]  # an earlier release did not store them
    seed: int
    evaluations: int
    ending: str
    history: list[dict[str, float | None]]


class LatencyTerm(TypedDict):
    kind: str
    resource: str
    cycles: float


class LowerBound(TypedDict):
    latency_cycles: int
    energy_pj: float
    resource: str
    resource_kind: str
    latency_terms: list[LatencyTerm]
    energy_terms: dict[str, float]


class Mappings(TypedDict):
    """The solutions of a front share most lines of their files."""

    lines: list[str]
    solutions: list[list[int]]


class BaselinePoint(TypedDict):
    latency_cycles: int
    energy_pj: float
    peak_memory_bits: int


class WhatIf(TypedDict):
    resource: str
    change: str
    latency_cycles: float | None
    energy_pj: float | None
    reference_latency_cycles: float
    reference_energy_pj: float
    latency_gain: float | None
    energy_gain: float | None
    objective: str
    gain: float | None
    assumes: str
    error: str | None


class TimePair(TypedDict):
    measured_us: float
    estimated_us: float
    error: float | None


class MeasuredLayer(TimePair):
    layer: int
    with_layers: list[int]
    names: list[str]


class Unmatched(TypedDict):
    name: str
    measured_us: float


class Measured(TimePair):
    file: str
    layers: list[MeasuredLayer]
    mean_absolute_error: float | None
    unmatched: list[Unmatched]
    unmeasured: list[int]
    notes: list[str]


class Report(TypedDict):
    format: int
    workload: str
    hardware: str
    clock_hz: float
    batch: int
    own_batch: int
    macs: int
    versions: dict[str, str]
    complete: bool
    host_ops: list[str]
    assumptions: list[str]
    assumption_topics: dict[str, Topic]
    search: Search
    lower_bound: LowerBound
    lower_bound_unmapped: LowerBound
    front: list[FrontPoint]
    mappings: Mappings | None  # an earlier release did not store them
    baseline: BaselinePoint | None
    chip: Chip
    model: ModelEnds
    bit_widths: BitWidths
    imported: Imported
    layers: list[LayerRow]
    solutions: list[SolutionDetail]
    loop_nests: list[Nest]
    what_if: list[WhatIf] | None
    measured: Measured | None
    fixed_point: dict[str, Any] | None  # quantization.json, which is the study's own
    idle_threshold_us: float
