"""What the page draws over time, mostly as columns."""

from typing_extensions import TypedDict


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


class Spans(TypedDict):
    """Columns, in order of time."""

    start: list[int]
    end: list[int]
    layer: list[int]


class Segments(Spans):
    part: list[str]
    lane: list[int]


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


class Power(TypedDict):
    edges: list[float]
    power_mw: list[float]
