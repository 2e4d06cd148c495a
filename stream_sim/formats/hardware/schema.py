"""The keys of a hardware file. Quantities are in bits, cycles and pJ once read; None is "not given"."""

import re
from fractions import Fraction
from functools import partial
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Field, TypeAdapter, model_validator

from stream_sim.formats.yaml_schema import (
    Distinct,
    Flag,
    Keyed,
    Loop,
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
from stream_sim.model.hardware.accelerator import FLOWS, Cache, Direction, Dma, Encoding, FilterLayout, Flow, Layout
from stream_sim.model.loops import KINDS, ROLES, Role
from stream_sim.model.onnx_ops import onnx_ops
from stream_sim.model.patterns import ANY_PATTERN, pattern_of
from stream_sim.support import units
from stream_sim.support.errors import did_you_mean
from stream_sim.support.spelling import spelled

MAX_CORES = 1024
MAX_PORTS = 256
MAX_OFFCHIP = 16
MAX_BUFFERS = 1024
MAX_ROUTERS = 1024
MAX_PES = 2**24
MAX_SPEED = 64
MAX_INSTRUCTION_CYCLES = 10_000
TOPOLOGIES = ("between", "bus", "ring", "mesh", "torus")
OFFCHIP = "offchip"  # the name of an off-chip memory that is given none
NUMBER = re.compile(r"[+-]?\.?\d[\d_.]*([eE][+-]?\d+)?")
SET_BY_A_MACRO = ("array", "op_energy", "dataflows", "widths", "systolic", "sparsity", "zero_gating")
_FUSED_ACTIVATIONS = ("Silu", "Swish", "Gelu")  # which exporters write as several nodes


def _kind_or_op(name: str) -> str:
    """A kind goes before an op type of the same letters, unless that is spelled exactly: "Conv" is the op type."""
    if name not in ("all", *KINDS) and name not in onnx_ops():
        name = spelled(name, ("all", *KINDS))
    if name not in ("all", *KINDS) and (name := spelled(name, onnx_ops())) not in onnx_ops():
        hint = did_you_mean(name, [*onnx_ops(), *KINDS])
        raise ValueError(f'"{name}" is neither a kind of layer ({", ".join(KINDS)}) nor an ONNX op type. {hint}')
    return name


def _activation(name: str) -> str:
    name = spelled(name, ("all", *_FUSED_ACTIVATIONS))
    if name not in ("all", *_FUSED_ACTIVATIONS) and (name := spelled(name, onnx_ops())) not in onnx_ops():
        raise ValueError(f'"{name}" is not an ONNX op type. {did_you_mean(name, [*onnx_ops(), *_FUSED_ACTIVATIONS])}')
    return name


def _skipped(text: str) -> str:
    words = ANY_PATTERN, "weights", "inputs"
    if not (pattern := pattern_of(text)) and spelled(text, words) not in words:
        raise unexpected(text, f'a pattern such as "2:4", or one of {", ".join(words)}')
    return str(pattern or spelled(text, words))


def _end(value: Any) -> int | str:
    text = text_of(value, "a core id, or the name of a memory or a router")
    return _CORE_ID.validate_python(text) if NUMBER.fullmatch(text) else text


def _efficiency(value: Any) -> float:
    expected = "a number above 0 and at most 1, such as 0.8"
    if not re.fullmatch(r"[0-9]*\.?[0-9]+([eE]-?[0-9]+)?", text_of(value, expected)) or not 0 < float(value) <= 1:
        raise unexpected(value, expected)
    return float(value)


def _speed(value: Any) -> float:
    expected = f"a whole number up to {MAX_SPEED}, or one over one, such as 2, 0.5 or 1/3"
    is_number = re.fullmatch(r"[0-9]{0,3}\.?[0-9]{1,9}|1/[1-9][0-9]?", text_of(value, expected))
    speed = Fraction(value) if is_number else Fraction(0)
    if 1 not in (speed.numerator, speed.denominator) or not 1 / MAX_SPEED <= speed <= MAX_SPEED:
        raise unexpected(value, expected)
    return float(speed)


def _operand_width(text: str) -> int:
    if (bits := units.size_bits(text)) > 64:
        raise ValueError("give the width of one operand, at most 64 bit.")
    return bits


def _short_time(least: int, text: str, clock_hz: float) -> int:
    if not least <= (cycles := units.cycles(text, clock_hz)) <= MAX_INSTRUCTION_CYCLES:
        raise ValueError(f"give the time of one, from {least} to {MAX_INSTRUCTION_CYCLES:,} cycles.")
    return cycles


def _host_op_energy(text: str) -> float:
    if "mac" in text.lower():
        raise ValueError("the host counts a multiply-accumulate as two operations. Give the energy of one, in pJ.")
    return units.energy_pj(text)


Bits = Annotated[int, quantity(units.size_bits, "64 KiB")]
OperandWidth = Annotated[int, quantity(_operand_width, "8 bit")]
OpEnergy = Annotated[float, quantity(units.energy_pj, "0.2 pJ")]
PjPerBit = Annotated[float, quantity(units.pj_per_bit, "0.1 pJ/bit")]
Bandwidth = Annotated[float, quantity(units.bits_per_cycle, "64 bit/cycle")]
Cycles = Annotated[int, quantity(units.cycles, "10 cycles")]
_InstructionTime = Annotated[int, quantity(partial(_short_time, 0), "4 cycles")]
_FunctionTime = Annotated[int, quantity(partial(_short_time, 1), "8 cycles")]
Frequency = Annotated[float, quantity(units.frequency_hz, "1 GHz")]
Voltage = Annotated[float, quantity(units.volts, "0.8 V")]
Throughput = Annotated[float, quantity(units.ops_per_cycle, "20 GOP/s")]
Power = Annotated[float, quantity(units.pj_per_cycle, "5 mW")]
Efficiency = Annotated[float, scalar(_efficiency, type="number", exclusiveMinimum=0, maximum=1)]
PeCount = Annotated[int, whole(1, MAX_PES)]
CoreCount = Annotated[int, whole(1, MAX_CORES)]
CoreId = Annotated[int, whole(0, MAX_CORES - 1)]
Cores = Annotated[Distinct[CoreId], entries(1)]
_CORE_ID = TypeAdapter[int](CoreId)
End = Annotated[int | str, scalar(_end, type=["integer", "string"])]
CoreGroups = Annotated[
    list[Annotated[Any, by_shape("a core id, or a list of them", {str: CoreId, list: Cores})]], entries(1, MAX_CORES)
]

_Flattened = Annotated[Distinct[Loop], entries(1)]
Unrolled = Annotated[
    str | list[str] | dict[str, int],
    by_shape("loops", {str: _Flattened, list: _Flattened, dict: Annotated[Keyed[Loop, PeCount], entries(1)]}, "any"),
]

_Role = Annotated[Role, one_of(*ROLES)]
Holds = Annotated[Distinct[_Role], entries(1)]
_Flows = Annotated[Distinct[Annotated[Flow, one_of(*FLOWS)]], entries(1)]
Carried = Annotated[
    list[Flow] | dict[Role, list[Flow]],
    by_shape("flows", {str: _Flows, list: _Flows, dict: Annotated[Keyed[_Role, _Flows], entries(1)]}),
]


class Accessed(Schema):
    """What has one energy for reads and writes, or one for each."""

    energy: PjPerBit | None = None
    read_energy: PjPerBit | None = None
    write_energy: PjPerBit | None = None

    @model_validator(mode="after")
    def _one_energy_each_way(self) -> "Accessed":
        given = [energy is not None for energy in (self.energy, self.read_energy, self.write_energy)]
        if not self._covers_each_way(given):
            raise ValueError('give either "energy", or both "read_energy" and "write_energy", in pJ/bit.')
        return self

    def _covers_each_way(self, given: list[bool]) -> bool:
        """`given` says whether there is a figure for both ways, for reads, and for writes."""
        return given in ([True, False, False], [False, True, True], [False, True, self.is_written])

    @property
    def is_written(self) -> bool:
        return True

    @property
    def pj_per_bit(self) -> tuple[float, float]:
        """Of a read and of a write."""
        return self.read_energy or self.energy or 0.0, self.write_energy or self.energy or 0.0


class PortEntry(Schema):
    bandwidth: Bandwidth = Field(examples=["64 bit/cycle"])
    access: Bits | None = None
    carries: Carried | None = None
    read_energy: PjPerBit | None = None
    write_energy: PjPerBit | None = None


class MemoryEntry(Accessed):
    name: Name = Field(examples=["sram"])
    size: Bits = Field(examples=["64 KiB"])
    holds: Holds = Field(examples=["[inputs, weights, outputs]"])
    shared_by: Distinct[Name] | None = None
    bandwidth: Bandwidth | None = None
    read_bandwidth: Bandwidth | None = None
    write_bandwidth: Bandwidth | None = None
    access: Bits | None = None
    ports: Annotated[list[PortEntry], entries(1, len(ROLES) * len(FLOWS))] | None = None
    keeps_overlap: Flag = False

    @model_validator(mode="after")
    def _one_form_of_ports(self) -> "MemoryEntry":
        if self.bandwidth and (self.read_bandwidth or self.write_bandwidth):
            raise ValueError('give either "bandwidth" (one port), or "read_bandwidth" and "write_bandwidth".')
        has_bandwidth = self.bandwidth or self.read_bandwidth or self.write_bandwidth
        if self.ports and (has_bandwidth or self.access):
            raise ValueError('with "ports", give the "bandwidth" and "access" of each port inside its entry.')
        if self.access and not has_bandwidth:
            raise ValueError('"access" is the smallest access of a port. Give a "bandwidth" too.')
        return self


class WidthEntry(Schema):
    activations: OperandWidth = Field(examples=["8 bit"])
    weights: OperandWidth | None = None
    speed: Annotated[float, scalar(_speed, type=["number", "string"])] = 1
    along: Name | None = None
    op_energy: OpEnergy | None = None


class DmaEntry(Schema):
    setup: Cycles | None = None
    issue_interval: Cycles | None = None
    outstanding: Annotated[int, whole(1, 2**20)] | None = None
    request: Bits | None = None

    @model_validator(mode="after")
    def _has_an_effect(self) -> "DmaEntry":
        if self.request and not self.outstanding:
            raise ValueError('the size of a "request" counts only if their number is limited. Give "outstanding" too.')
        if not self.model_fields_set:
            raise ValueError('give any of "setup", "issue_interval" and "outstanding", or leave it out.')
        return self

    @property
    def engine(self) -> Dma:
        return Dma(self.setup or 0, self.issue_interval or 0, self.outstanding, self.request or Dma.request_bits)


class _Block(Schema):
    """Optional keys that go together."""

    @model_validator(mode="after")
    def _is_not_empty(self) -> "_Block":
        if not self.model_fields_set:
            raise ValueError(f"give any of: {', '.join(type(self).model_fields)}. Or leave it out.")
        return self


class FunctionTimesEntry(_Block):
    exp: _FunctionTime | None = None
    div: _FunctionTime | None = None
    sqrt: _FunctionTime | None = None


class InstructionEntry(_Block):
    granule: Annotated[Keyed[Loop, PeCount], entries(1)] | None = None
    overhead: _InstructionTime | None = None
    least: _InstructionTime | None = None
    least_with_weights: _InstructionTime | None = None

    @model_validator(mode="after")
    def _has_an_effect(self) -> "InstructionEntry":
        if self.model_fields_set == {"granule"}:
            raise ValueError('a granule alone costs nothing. Give "overhead", "least" or "least_with_weights" too.')
        return self


class PostProcessingEntry(_Block):
    throughput: Throughput | None = None
    op_energy: OpEnergy | None = None
    activations: Annotated[int, whole(0, 1000)] | None = None


class ArrayNetworkEntry(_Block):
    multicast_energy: PjPerBit | None = None
    reduction_energy: PjPerBit | None = None


class AdcEntry(Schema):
    columns: PeCount = 1
    time: _InstructionTime = Field(examples=["1 ns"])
    energy: OpEnergy = Field(examples=["1 pJ"])


class ProgrammingEntry(Schema):
    row_time: Annotated[Cycles, AfterValidator(lambda cycles: max(cycles, 1))] = Field(examples=["1 cycle"])
    energy: PjPerBit = Field(examples=["0.02 pJ/bit"])


class MacroEntry(Schema):
    rows: PeCount = Field(examples=[256])
    columns: PeCount = Field(examples=[256])
    count: PeCount = 1
    depth: PeCount = 1
    cell: OperandWidth = 1
    input_slice: OperandWidth = 1
    read_time: _FunctionTime = 1
    adc: AdcEntry | None = None
    cell_energy: OpEnergy = Field(examples=["1 fJ"])
    row_energy: OpEnergy = 0
    column_energy: OpEnergy = 0
    macro_energy: OpEnergy = 0
    programming: ProgrammingEntry = Field(examples=["{row_time: 1 cycle, energy: 0.02 pJ/bit}"])


class OperatingPointEntry(Schema):
    clock: Frequency = Field(examples=["400 MHz"])
    voltage: Voltage = Field(examples=["0.6 V"])


class CoreTypeEntry(Schema):
    runs: Distinct[Annotated[Name, AfterValidator(_kind_or_op)]] | None = None
    array: Annotated[dict[str, PeCount], entries(1, 8)] | None = None
    op_energy: OpEnergy | None = None
    macro: MacroEntry | None = None
    accumulator: Bits | None = None
    dataflows: Annotated[list[Annotated[dict[str, Unrolled], entries(1)]], entries(0, 256)] = Field(
        default_factory=list
    )
    memories: Annotated[list[MemoryEntry], entries(1, 16)] = Field(
        examples=["[{name: sram, size: 64 KiB, holds: [inputs, weights, outputs], energy: 0.1 pJ/bit}]"]
    )
    folds: Distinct[Annotated[Name, AfterValidator(_activation)]] | None = None
    widths: Annotated[list[WidthEntry], entries(1, 64)] | None = None
    systolic: _Role | None = None
    tile_overhead: Cycles | None = None
    instruction: InstructionEntry | None = None
    function_times: FunctionTimesEntry | None = None
    post_processing: PostProcessingEntry | None = None
    array_network: ArrayNetworkEntry | None = None
    dma: DmaEntry | None = None
    static_power: Power | None = None
    gated_power: Power | None = None
    wake_time: Cycles | None = None
    area: Annotated[float, quantity(units.area_mm2, "1.5 mm2")] | None = None
    sparsity: Distinct[Annotated[Name, AfterValidator(_skipped)]] | None = None
    zero_gating: Distinct[Annotated[Role, one_of("inputs", "weights")]] | None = None
    clock: Frequency | None = None
    voltage: Voltage | None = None
    operating_points: Annotated[dict[str, OperatingPointEntry], entries(1, 256)] | None = None
    operating_point: Name | None = None
    cost_model: Name | None = None

    @model_validator(mode="after")
    def _has_one_array(self) -> "CoreTypeEntry":
        if self.macro and (taken := sorted(self.model_fields_set.intersection(SET_BY_A_MACRO))):
            raise ValueError(f'a core with a "macro" takes no "{taken[0]}". Leave it out.')
        for key, example in () if self.macro else (("array", "{rows: 32, cols: 32}"), ("op_energy", "0.2 pJ")):
            if getattr(self, key) is None:
                raise ValueError(f'"{key}" is missing. Add it, as in `{key}: {example}`.')
        return self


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


class SoftwareEntry(_Block):
    launch: Cycles | None = None
    launch_per: Annotated[Literal["layer", "stack"], one_of("layer", "stack")] | None = None
    reloads: Distinct[Annotated[Role, one_of("inputs", "weights")]] | None = None
    prefetch: Annotated[int, whole(0, 2**20)] | None = None

    @model_validator(mode="after")
    def _has_an_effect(self) -> "SoftwareEntry":
        if self.launch_per and self.launch is None:
            raise ValueError('"launch_per" says how often a "launch" is paid. Give its time too.')
        return self


class CompressionEntry(_Block):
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
