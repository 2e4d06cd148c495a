"""One solution in detail."""

from typing import NotRequired

from typing_extensions import TypedDict

from stream_sim.report.records.timeline import Idle, Lanes, MemoryUse, Power, Segments, Tensors, Transfers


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


class LinkUse(TypedDict):
    busy_cycles: int
    bits: int


class ResourceUse(TypedDict):
    name: str
    kind: str
    busy_cycles: float


class CriticalPath(TypedDict):
    cycles: dict[str, int]
    events: int
    is_aggregated: bool
    segments: Segments
    resources: dict[str, str]
    resource_shares: dict[str, float]
    offchip_weight_cycles: int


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
    bound_resource: str
    is_met: bool
    worst_offsets: list[int]


class FrameTimes(TypedDict):
    network: str
    release: int
    deadline: int
    end: int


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


def path_cycles(solution: Detail) -> int:
    """The latency that the critical path makes up. In a scenario, that of the frame with the least slack."""
    return sum(solution["critical_path"]["cycles"].values())
