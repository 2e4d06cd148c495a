"""The keys of a hardware file. Quantities are in bits, cycles and pJ once read; None is "not given"."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PlainValidator, ValidationInfo, model_validator

from stream_sim import units
from stream_sim.errors import did_you_mean
from stream_sim.hardware.model import FLOWS, Flow
from stream_sim.loops import KINDS, ROLES, Role
from stream_sim.yaml_schema import (
    Distinct,
    Flag,
    Loop,
    Name,
    Schema,
    by_shape,
    entries,
    one_of,
    text_of,
    whole,
)

MAX_CORES = 1024
MAX_PORTS = 256
MAX_PES = 2**24
TOPOLOGIES = ("between", "bus", "ring", "mesh")
OFFCHIP = "offchip"  # in place of a core's id, on a link or a bus


def _quantity(read: Callable[[str], float]) -> PlainValidator:
    return PlainValidator(lambda value: read(text_of(value, "a number with a unit")))


def _clocked(read: Callable[[str, float], float]) -> PlainValidator:
    """The validation's context is the clock in Hz."""

    def validate(value: Any, info: ValidationInfo[float]) -> float:
        return read(text_of(value, "a number with a unit"), info.context)

    return PlainValidator(validate)


@cache
def onnx_ops() -> tuple[str, ...]:
    import onnx.defs  # slow to import, and most files name only kinds

    return tuple(sorted({schema.name for schema in onnx.defs.get_all_schemas()}))


def _kind_or_op(name: str) -> str:
    if name in KINDS or name == "all":
        return name
    ops = onnx_ops()
    if name not in ops:
        kinds = ", ".join(KINDS)
        hint = did_you_mean(name, [*ops, *KINDS])
        raise ValueError(f'"{name}" is neither a kind of layer ({kinds}) nor an ONNX op type. {hint}')
    return name


Bits = Annotated[int, _quantity(units.size_bits)]
PjPerBit = Annotated[float, _quantity(units.pj_per_bit)]
Bandwidth = Annotated[float, _clocked(units.bits_per_cycle)]
Cycles = Annotated[int, _clocked(units.cycles)]
Power = Annotated[float, _clocked(units.pj_per_cycle)]
PeCount = Annotated[int, whole(1, MAX_PES)]
CoreCount = Annotated[int, whole(1, MAX_CORES)]
CoreId = Annotated[int, whole(0, MAX_CORES - 1)]
Cores = Annotated[Distinct[CoreId], entries(1)]
Group = Annotated[Distinct[CoreId], entries(2)]
End = Annotated[int | str, whole(0, MAX_CORES - 1, OFFCHIP)]

_Flattened = Annotated[Distinct[Loop], entries(1)]
Unrolled = Annotated[
    str | list[str] | dict[str, int],
    by_shape("loops", {str: _Flattened, list: _Flattened, dict: Annotated[dict[Loop, PeCount], entries(1)]}, "any"),
]

_Role = Annotated[Role, one_of(*ROLES)]
_Flows = Annotated[Distinct[Annotated[Flow, one_of(*FLOWS)]], entries(1)]
Carried = Annotated[
    list[Flow] | dict[Role, list[Flow]],
    by_shape("flows", {str: _Flows, list: _Flows, dict: Annotated[dict[_Role, _Flows], entries(1)]}),
]


class Accessed(Schema):
    """What has one energy for reads and writes, or one for each."""

    energy: PjPerBit | None = None
    read_energy: PjPerBit | None = None
    write_energy: PjPerBit | None = None

    @model_validator(mode="after")
    def _one_energy_each_way(self) -> "Accessed":
        given = [energy is not None for energy in (self.energy, self.read_energy, self.write_energy)]
        if given not in ([True, False, False], [False, True, True]):
            raise ValueError('give either "energy", or both "read_energy" and "write_energy", in pJ/bit.')
        return self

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
    holds: Annotated[Distinct[_Role], entries(1)] = Field(examples=["[inputs, weights, outputs]"])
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


class CoreTypeEntry(Schema):
    runs: Annotated[Distinct[Annotated[Name, AfterValidator(_kind_or_op)]], entries(1)] | None = None
    array: Annotated[dict[str, PeCount], entries(1, 8)] = Field(examples=["{rows: 32, cols: 32}"])
    op_energy: Annotated[float, _quantity(units.energy_pj)] = Field(examples=["0.2 pJ"])
    accumulator: Bits | None = None
    dataflows: Annotated[list[Annotated[dict[str, Unrolled], entries(1)]], entries(0, 256)] = Field(
        default_factory=list
    )
    memories: Annotated[list[MemoryEntry], entries(1, 16)] = Field(
        examples=["[{name: sram, size: 64 KiB, holds: [inputs, weights, outputs], energy: 0.1 pJ/bit}]"]
    )
    systolic: _Role | None = None
    tile_overhead: Cycles | None = None
    static_power: Power | None = None
    area: Annotated[float, _quantity(units.area_mm2)] | None = None


class CoresEntry(Schema):
    type: Name
    count: CoreCount = 1


class Grid(Schema):
    rows: CoreCount = Field(examples=[4])
    cols: CoreCount = Field(examples=[4])


Mesh = Annotated[
    Grid | list[list[int]],
    by_shape(
        "rows of core ids, or {rows: 4, cols: 4}",
        {dict: Grid, list: Annotated[list[Annotated[list[CoreId], entries(1)]], entries(1)]},
    ),
]


class LinkEntry(Schema):
    between: Annotated[list[End], entries(2, 2)] | None = None
    bus: Annotated[Distinct[End], entries(2)] | None = None
    ring: Group | None = None
    mesh: Mesh | None = None
    bandwidth: Bandwidth = Field(examples=["64 bit/cycle"])
    latency: Cycles | None = None
    energy: PjPerBit | None = None

    @model_validator(mode="after")
    def _one_topology(self) -> "LinkEntry":
        if len(self.model_fields_set.intersection(TOPOLOGIES)) != 1:
            raise ValueError(f"give exactly one of: {', '.join(TOPOLOGIES)}.")
        return self


class OffchipEntry(Accessed):
    bandwidth: Bandwidth | None = None
    read_bandwidth: Bandwidth | None = None
    write_bandwidth: Bandwidth | None = None
    latency: Cycles | None = None
    ports: Annotated[int, whole(1, MAX_PORTS)] | None = None
    cores: (
        Annotated[
            list[Annotated[Any, by_shape("a core id, or a list of them", {str: CoreId, list: Cores})]],
            entries(1, MAX_CORES),
        ]
        | None
    ) = None

    @model_validator(mode="after")
    def _one_link_or_two(self) -> "OffchipEntry":
        given = [bool(each) for each in (self.bandwidth, self.read_bandwidth, self.write_bandwidth)]
        if given not in ([True, False, False], [False, True, True]):
            raise ValueError('give either "bandwidth", or both "read_bandwidth" and "write_bandwidth".')
        return self


class SharedMemoryEntry(Schema):
    memory: Name = Field(examples=["sram"])
    cores: Group = Field(examples=["[0, 1]"])


class HardwareFile(Schema):
    name: Name | None = None
    clock: Annotated[float, _quantity(units.frequency_hz)] = Field(examples=["1 GHz"])
    offchip: OffchipEntry = Field(examples=["{bandwidth: 64 bit/cycle, energy: 16 pJ/bit}"])
    core_types: Annotated[dict[str, CoreTypeEntry], entries(1, MAX_CORES)]
    cores: Annotated[
        list[Annotated[str | CoresEntry, by_shape("a core type", {str: Name, dict: CoresEntry})]], entries(1)
    ] = Field(examples=["[{type: matrix, count: 2}, vector]"])
    links: list[LinkEntry] = Field(default_factory=list)
    shared_memories: list[SharedMemoryEntry] = Field(default_factory=list)
    static_power: Power | None = None
