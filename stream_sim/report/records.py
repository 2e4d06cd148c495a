"""The records of `report.json`, for mypy and for pydantic. docs/reference/report-format.md explains them."""

from typing import Any, NotRequired

from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from stream_sim.evaluation.front_table import FrontPoint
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


# The chip


class ChipCore(TypedDict):
    type: str
    pes: int
    is_matrix: bool


class ChipNode(TypedDict):
    name: str
    kind: str


class ChipLink(TypedDict):
    name: str
    kind: str
    direction: str
    bits_per_cycle: float
    nodes: list[int]
    memory: int | None
    is_offchip: bool
    is_interface: bool


class ChipMemory(TypedDict):
    name: str
    cores: list[int]
    capacity_bits: int
    is_buffer: bool


class ChipChannel(TypedDict):
    name: str
    bits_per_cycle: float


class Chip(TypedDict):
    file: dict[str, Any]  # shaped like a hardware file
    cores: list[ChipCore]
    nodes: list[ChipNode]
    links: list[ChipLink]
    memories: list[ChipMemory]
    offchip_channels: list[ChipChannel]
    offchip_bits_per_cycle: float
    peak_macs_per_cycle: float


# The network


class TensorRow(TypedDict):
    name: str
    shape: list[int]
    type: str
    quantization: str | None
    is_constant: bool


class ScheduledTensor(TensorRow):
    bits: int
    layout: str


class ModelEnds(TypedDict):
    inputs: list[TensorRow]
    outputs: list[TensorRow]


class OperandWidths(TypedDict):
    input_bits: int | None
    weight_bits: int | None
    output_bits: int | None


class WidthCount(OperandWidths):
    op: str
    count: int


class BitWidths(TypedDict):
    activations: list[int]
    weights: list[int]
    layers: list[WidthCount]


class NodeRow(TypedDict):
    name: str
    profile_name: NotRequired[str | None]  # an earlier release did not store it
    op: str
    kind: str
    inputs: list[TensorRow]
    outputs: list[TensorRow]
    layers: list[int]
    macs: int


class Imported(TypedDict):
    nodes: list[NodeRow]
    totals: dict[str, int]


class LayerRow(OperandWidths):
    name: str
    op: str
    origin: list[str]
    kind: str
    dims: dict[str, int]
    macs: int
    inputs: list[ScheduledTensor]
    outputs: list[ScheduledTensor]


# A solution


class Figures(TypedDict):
    latency_cycles: int
    latency_ms: float
    span_cycles: int
    frames_per_second: float | None
    tokens_per_second: float | None
    energy_pj: float
    power_mw: float | None
    latency_gap: float | None
    energy_gap: float | None
    executed_macs: NotRequired[int]  # the first release had no masks that skip any
    mac_utilization: float | None
    peak_memory_bits: int
    offchip_read_bits: int
    offchip_weight_read_bits: int
    offchip_activation_read_bits: int
    offchip_write_bits: int
    offchip_bits_per_frame: float
    offchip_spill_bits: int
    tiles: int
    transfers: int
    prefetch: int | None
    stacks: int


class CoreUse(TypedDict):
    busy_cycles: int
    pe_utilization: float
    idle_cycles: dict[str, int]
    gap_count: int
    mean_gap_cycles: float
    longest_gap_cycles: int


class Gap(TypedDict):
    core: int
    start: int
    cycles: int
    cause: str
    layer: int | None


class GapColumns(TypedDict):
    """By core and time. An index that leads nowhere is -1."""

    core: list[int]
    start: list[int]
    end: list[int]
    cause: list[str]
    layer: list[int]
    tile: list[int]
    transfer: list[int]


class AwaitedTiles(TypedDict):
    layer: list[int]
    core: list[int]
    ranges: list[str]
    end: list[int]


class Idle(TypedDict):
    gaps: GapColumns
    cycles: dict[str, list[int]]
    tiles: AwaitedTiles


class Tensors(TypedDict):
    name: list[str]
    kind: list[str]


class Transfers(TypedDict):
    tensor: list[int]
    bits: list[int]
    source: list[int]
    targets: list[list[int]]


class LinkUse(TypedDict):
    busy_cycles: int
    bits: int


class ResourceUse(TypedDict):
    name: str
    kind: str
    busy_cycles: float


class Spans(TypedDict):
    """Columns, in order of time."""

    start: list[int]
    end: list[int]
    layer: list[int]


class Segments(Spans):
    part: list[str]
    lane: list[int]


class CriticalPath(TypedDict):
    cycles: dict[str, int]
    events: int
    is_aggregated: bool
    segments: Segments
    resources: dict[str, str]
    resource_shares: dict[str, float]
    offchip_weight_cycles: int


class Bars(Spans, total=False):
    count: list[int]
    busy_cycles: list[float]
    transfer: list[int]


class LaneBars(TypedDict):
    name: str
    kind: str
    is_aggregated: bool
    bars: Bars


class LegendEntry(TypedDict):
    layer: int
    color: str


class Lanes(TypedDict):
    is_aggregated: bool
    lanes: list[LaneBars]
    legend: list[LegendEntry]


class Steps(TypedDict):
    cycle: list[int]
    weight_bits: list[int]
    total_bits: list[int]


class Contents(TypedDict):
    cycle: list[int]
    tensor: list[int]
    bits: list[int]


class MemoryUse(TypedDict):
    peak_bits: int
    is_aggregated: bool
    steps: Steps
    peak_cycle: int
    contents: Contents | None  # an earlier release did not store them
    moments: list[int] | None


class Energy(TypedDict):
    by_component: dict[str, float]


class LoopLine(TypedDict):
    loop: str
    held: list[str]


class Nest(TypedDict):
    tile: dict[str, int]
    cycles: int
    utilization: float
    reasons: list[str]
    loops: list[LoopLine]


class TileNest(Nest):
    core: int


class Partition(TypedDict):
    core: int
    ranges: dict[str, list[int]]
    nest: int


class Times(TypedDict):
    """Of a layer, or summed over several."""

    sum_cycles: int
    compute_cycles: int
    io_cycles: int
    critical_cycles: int
    energy_pj: float


class Totals(Times):
    mac_cycles: int
    matrix_cycles: int
    other_cycles: int
    host_cycles: int
    read_bits: int
    weight_read_bits: int
    write_bits: int
    read_cycles: int
    weight_read_cycles: int
    write_cycles: int
    offchip_bits: int
    overlapped_cycles: int


class LayerUse(Totals):
    order: int
    tiles: int
    start: int
    end: int
    stack: int
    cores: list[int]
    loop_nest: TileNest | None
    split: dict[str, int] | None  # an earlier release did not store it
    partitions: list[Partition]


class OperatorTimes(Times):
    op: str
    layers: int
    macs: int


class RooflineRow(TypedDict):
    layer: int
    macs_per_byte: float | None
    macs_per_cycle: float
    channel: str | None
    channel_bits_per_cycle: float | None


class Verdict(TypedDict):
    sentences: list[str]
    bottleneck: str
    share: float
    resource: str


class PeakPower(TypedDict):
    window_s: float
    power_mw: float


class Sustained(TypedDict):
    interval_cycles: int
    energy_pj: float
    overlap: str
    in_flight: int
    bottleneck: str
    bottleneck_share: float
    bound_cycles: int
    bound_resource: str
    channel_bits: list[int]
    peak_memory_bits: int
    peak_power: list[PeakPower]
    idle_pj_per_cycle: float
    wakes: list[list[float]]


class NetworkTimes(TypedDict):
    network: str
    rate_hz: float
    deadline_cycles: int
    worst_cycles: int
    mean_cycles: float
    slack_cycles: int
    bound_cycles: float
    is_met: bool


class FrameTimes(TypedDict):
    network: str
    release: int
    deadline: int
    end: int


class Power(TypedDict):
    edges: list[float]
    power_mw: list[float]


class Detail(TypedDict):
    """All that a solution's verdict is made from."""

    index: int
    labels: list[str]
    figures: Figures
    cores: list[CoreUse]
    gaps: list[Gap]
    gaps_over_threshold: int
    longest_gaps: list[Gap]
    idle: Idle
    tensors: Tensors
    transfers: Transfers
    memory_names: list[str]
    resources: list[ResourceUse]
    links: list[LinkUse]
    offchip_channel_bits: list[int]
    critical_path: CriticalPath
    energy: Energy
    layers: list[LayerUse]
    totals: Totals
    top_total: list[int]
    top_io: list[int]
    by_op: list[OperatorTimes]
    roofline: list[RooflineRow]
    timeline: Lanes
    memory: list[MemoryUse]
    steady_state: Sustained
    networks: list[NetworkTimes]
    frames: list[FrameTimes]
    power: Power


class SolutionDetail(Detail):
    verdict: Verdict


# What `analyze` adds if asked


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
