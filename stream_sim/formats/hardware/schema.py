"""The keys of a hardware file. Quantities are in bits, cycles and pJ once read; None is "not given"."""

import re
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Field, TypeAdapter, model_validator

from stream_sim.formats.hardware.common_schema import (
    Accessed,
    Bandwidth,
    Bits,
    Block,
    Cycles,
    DmaEntry,
    Frequency,
    Holds,
    PjPerBit,
    Power,
    Throughput,
)
from stream_sim.formats.hardware.core_schema import CoreTypeEntry
from stream_sim.formats.yaml_schema import (
    Distinct,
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
from stream_sim.model.hardware.accelerator import Cache, Direction, Encoding, FilterLayout, Layout
from stream_sim.model.loops import ROLES, Role
from stream_sim.support import units

MAX_CORES = 1024
MAX_PORTS = 256
MAX_OFFCHIP = 16
MAX_BUFFERS = 1024
MAX_ROUTERS = 1024
TOPOLOGIES = ("between", "bus", "ring", "mesh", "torus")
OFFCHIP = "offchip"  # the name of an off-chip memory that is given none
NUMBER = re.compile(r"[+-]?\.?\d[\d_.]*([eE][+-]?\d+)?")


def _end(value: Any) -> int | str:
    text = text_of(value, "a core id, or the name of a memory or a router")
    return _CORE_ID.validate_python(text) if NUMBER.fullmatch(text) else text


def _efficiency(value: Any) -> float:
    expected = "a number above 0 and at most 1, such as 0.8"
    if not re.fullmatch(r"[0-9]*\.?[0-9]+([eE]-?[0-9]+)?", text_of(value, expected)) or not 0 < float(value) <= 1:
        raise unexpected(value, expected)
    return float(value)


def _host_op_energy(text: str) -> float:
    if "mac" in text.lower():
        raise ValueError("the host counts a multiply-accumulate as two operations. Give the energy of one, in pJ.")
    return units.energy_pj(text)


Efficiency = Annotated[float, scalar(_efficiency, type="number", exclusiveMinimum=0, maximum=1)]
CoreCount = Annotated[int, whole(1, MAX_CORES)]
CoreId = Annotated[int, whole(0, MAX_CORES - 1)]
Cores = Annotated[Distinct[CoreId], entries(1)]
_CORE_ID = TypeAdapter[int](CoreId)
End = Annotated[int | str, scalar(_end, type=["integer", "string"])]
CoreGroups = Annotated[
    list[Annotated[Any, by_shape("a core id, or a list of them", {str: CoreId, list: Cores})]], entries(1, MAX_CORES)
]


class CoresEntry(Schema):
    type: Name
    count: CoreCount = 1


class Grid(Schema):
    rows: CoreCount = Field(examples=[4])
    cols: CoreCount = Field(examples=[4])


Mesh = Annotated[
    Grid | list[list[int | str]],
    by_shape(
        "rows of core ids, or {rows: 4, cols: 4}",
        {dict: Grid, list: Annotated[list[Annotated[list[End], entries(1)]], entries(1)]},
    ),
]


class LinkEntry(Schema):
    between: Annotated[list[End], entries(2, 2)] | None = None
    bus: Annotated[Distinct[End], entries(2)] | None = None
    ring: Annotated[Distinct[End], entries(2)] | None = None
    mesh: Mesh | None = None
    torus: Mesh | None = None
    bandwidth: Bandwidth = Field(examples=["64 bit/cycle"])
    latency: Cycles | None = None
    energy: PjPerBit | None = None
    efficiency: Efficiency | None = None
    one_way: Flag = False
    routing: Annotated[str, one_of("xy", "yx")] | None = None
    network: Name | None = None
    interface: Bandwidth | None = None

    @model_validator(mode="after")
    def _one_topology(self) -> "LinkEntry":
        if len(self.model_fields_set.intersection(TOPOLOGIES)) != 1:
            raise ValueError(f"give exactly one of: {', '.join(TOPOLOGIES)}.")
        if self.one_way and self.bus:
            raise ValueError('a bus has no direction. Leave out "one_way", or use a "ring".')
        if self.routing and not (self.mesh or self.torus):
            raise ValueError('"routing" orders the dimensions of a "mesh" or a "torus". Leave it out.')
        return self

    @property
    def topology(self) -> str:
        return next(key for key in TOPOLOGIES if key in self.model_fields_set)

    @property
    def is_loop(self) -> bool:
        """It joins the memories of one core."""
        return self.between is not None and self.between[0] == self.between[1]


class StoreEntry(Accessed):
    """A memory outside the cores: a buffer, an off-chip memory or an endpoint."""

    holds: Holds = Field(default=list(ROLES))
    bandwidth: Bandwidth | None = None
    read_bandwidth: Bandwidth | None = None
    write_bandwidth: Bandwidth | None = None
    latency: Cycles | None = None

    @property
    def roles(self) -> tuple[Role, ...]:
        return tuple(role for role in ROLES if role in self.holds)

    @property
    def widths(self) -> dict[Direction, float]:
        given: dict[Direction, float | None] = {
            "both": self.bandwidth,
            "read": self.read_bandwidth,
            "write": self.write_bandwidth,
        }
        return {direction: width for direction, width in given.items() if width}

    @model_validator(mode="after")
    def _one_form_of_bandwidth(self) -> "StoreEntry":
        """A buffer may have none."""
        given = [direction in self.widths for direction in ("both", "read", "write")]
        if (any(given) or not isinstance(self, BufferEntry)) and not self._covers_each_way(given):
            raise ValueError('give either "bandwidth", or both "read_bandwidth" and "write_bandwidth".')
        return self


class CacheEntry(Schema):
    size: Bits = Field(examples=["4 MiB"])
    miss_bandwidth: Bandwidth = Field(examples=["4 B/cycle"])
    write_miss_bandwidth: Bandwidth | None = None

    @property
    def cache(self) -> Cache:
        """A write that misses brings its lines in, and they go back when they are evicted."""
        return Cache(self.size, self.miss_bandwidth, self.write_miss_bandwidth or self.miss_bandwidth / 2)


class OffchipEntry(StoreEntry):
    name: Name = OFFCHIP
    size: Bits | None = None
    burst: Bits | None = None
    efficiency: Efficiency | None = None
    interleave: Bits | None = None
    layout: Annotated[Layout, one_of(*get_args(Layout))] | None = None
    filter_layout: Annotated[FilterLayout, one_of(*get_args(FilterLayout))] | None = None
    cache: CacheEntry | None = None
    weight_bandwidth: Bandwidth | None = None
    ports: Annotated[int, whole(1, MAX_PORTS)] | None = None
    cores: CoreGroups | None = None

    @property
    def is_written(self) -> bool:
        return "outputs" in self.holds


class ListedOffchipEntry(OffchipEntry):
    name: Name = Field(examples=["dram"])


_OffchipList = Annotated[list[ListedOffchipEntry], entries(1, MAX_OFFCHIP)]
_OneOffchip = Annotated[OffchipEntry, AfterValidator(lambda entry: [entry])]


class EndpointEntry(StoreEntry):
    name: Name = Field(examples=["camera"])
    holds: Annotated[Distinct[Annotated[Role, one_of("inputs", "outputs")]], entries(1, 1)] = Field(examples=["inputs"])
    size: Bits | None = None
    cores: CoreGroups | None = None

    @property
    def is_written(self) -> bool:
        return "outputs" in self.holds


class BufferEntry(StoreEntry):
    name: Name = Field(examples=["l2"])
    size: Bits = Field(examples=["2 MiB"])
    cores: Annotated[
        str | list[Any],
        by_shape("core ids, as in [0, 1], or a list per buffer, as in [[0], [1]]", {list: CoreGroups}, "all", "each"),
    ] = Field(examples=["[0, 1]"])
    dma: DmaEntry | None = None


class HostEntry(Schema):
    throughput: Throughput = Field(examples=["20 GOP/s"])
    latency: Cycles | None = None
    op_energy: Annotated[float, quantity(_host_op_energy, "5 pJ")] | None = None


class SoftwareEntry(Block):
    launch: Cycles | None = None
    launch_per: Annotated[Literal["layer", "stack"], one_of("layer", "stack")] | None = None
    reloads: Distinct[Annotated[Role, one_of("inputs", "weights")]] | None = None
    prefetch: Annotated[int, whole(0, 2**20)] | None = None

    @model_validator(mode="after")
    def _has_an_effect(self) -> "SoftwareEntry":
        if self.launch_per and self.launch is None:
            raise ValueError('"launch_per" says how often a "launch" is paid. Give its time too.')
        return self


class CompressionEntry(Block):
    weights: Annotated[Encoding, one_of(*get_args(Encoding))] | None = None
    activations: Annotated[Encoding, one_of(*get_args(Encoding))] | None = None


class SharedMemoryEntry(Schema):
    memory: Name = Field(examples=["sram"])
    cores: Annotated[Distinct[CoreId], entries(2)] = Field(examples=["[0, 1]"])


class HardwareFile(Schema):
    name: Name | None = None
    clock: Frequency = Field(examples=["1 GHz"])
    offchip: Annotated[
        list[OffchipEntry], by_shape("keys with values, or a list", {dict: _OneOffchip, list: _OffchipList})
    ] = Field(examples=["{bandwidth: 64 bit/cycle, energy: 16 pJ/bit}"])
    core_types: Annotated[dict[str, CoreTypeEntry], entries(1, MAX_CORES)]
    cores: Annotated[
        list[Annotated[str | CoresEntry, by_shape("a core type", {str: Name, dict: CoresEntry})]], entries(1)
    ] = Field(examples=["[{type: matrix, count: 2}, vector]"])
    links: list[LinkEntry] = Field(default_factory=list)
    buffers: list[BufferEntry] = Field(default_factory=list)
    routers: Annotated[Distinct[Name], entries(0, MAX_ROUTERS)] = Field(default_factory=list)
    endpoints: list[EndpointEntry] = Field(default_factory=list)
    host: HostEntry | None = None
    software: SoftwareEntry | None = None
    compression: CompressionEntry | None = None
    shared_memories: list[SharedMemoryEntry] = Field(default_factory=list)
    static_power: Power | None = None
