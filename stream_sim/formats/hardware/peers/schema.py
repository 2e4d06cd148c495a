"""The keys of Stream's and ZigZag's hardware files. Their numbers are bare: bits, bits per cycle and pJ."""

import re
from fractions import Fraction
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, model_validator

from stream_sim.formats.hardware.core_schema import MAX_PES
from stream_sim.formats.hardware.interconnect import MAX_LINKS
from stream_sim.formats.hardware.schema import MAX_CORES
from stream_sim.formats.yaml_schema import (
    Distinct,
    Flag,
    ForeignSchema,
    Keyed,
    Name,
    entries,
    one_of,
    text_of,
    unexpected,
    whole,
    without_nulls,
)
from stream_sim.model.hardware.accelerator import Flow
from stream_sim.model.loops import LOOPS, Role
from stream_sim.support.errors import did_you_mean
from stream_sim.support.spelling import spelled

ROLE_OF: dict[str, Role] = {"I1": "inputs", "I2": "weights", "O": "outputs"}
FLOW_OF: dict[str, Flow] = {"tl": "to_array", "fl": "from_array", "fh": "fill", "th": "drain"}
LOOP_OF = dict(zip(LOOPS, LOOPS, strict=True)) | {"D": "OX", "H": "G"}  # a matmul's rows and heads
BITS_OF = {"int4": 4, "int8": 8, "uint8": 8, "int16": 16, "bf16": 16, "fp16": 16, "int24": 24, "int32": 32, "fp32": 32}
CORE_KINDS = ("compute", "memory", "shim", "offchip")
MAX_WIDTH_BITS = 10**9

_UNMODELLED = "unmodelled"
Unmodelled = Annotated[Any, _UNMODELLED]


def _decimal(value: Any) -> Any:
    """These files are YAML 1.1, where 3_2000 and 0x7D00 are numbers, and a leading 0 means octal."""
    if not isinstance(value, str):
        return value
    digits = value.replace("_", "") if value[:1].isdigit() else value
    if re.fullmatch(r"0x[0-9a-fA-F]{1,20}|0b[01]{1,70}", digits):
        return str(int(digits, 0))
    if re.fullmatch(r"0\d+", digits):
        raise ValueError(f'"{value}" is ambiguous: YAML 1.1 reads it as octal. Remove the leading 0.')
    return digits


def _real(least: float, most: int) -> PlainValidator:
    expected = f"a number from {least:g} to {most:,}, without a unit"

    def validate(value: Any) -> Fraction:
        digits = _decimal(text_of(value, expected))
        is_number = re.fullmatch(r"\+?(\d{1,30}\.?\d{0,30}|\.\d{1,30})([eE][+-]?\d\d?)?", digits)
        if not is_number or not least <= float(digits) <= most:
            raise unexpected(value, expected)
        return Fraction(digits)

    return PlainValidator(validate)


def _commas(example: str) -> BeforeValidator:
    """An item such as `- K, 32` is one text to YAML."""

    def split(value: Any) -> list[str]:
        words = [word.strip() for word in text_of(value, f'an item such as "{example}"').split(",")]
        if len(words) < 2:
            raise unexpected(value, f'an item such as "{example}"')
        return words

    return BeforeValidator(split)


def _pair(words: list[str]) -> list[str]:
    if len(words) != 2:
        raise ValueError("expected two words with a comma between them. Give each pair an item of its own.")
    return words


def _loop(name: str) -> str:
    if (name := spelled(name, LOOP_OF)) not in LOOP_OF:
        raise ValueError(f'there is no loop "{name}". {did_you_mean(name, LOOP_OF)}')
    return name


_Decimal = BeforeValidator(_decimal)
Width = Annotated[int, whole(1, MAX_WIDTH_BITS), _Decimal]
Bandwidth = Annotated[Fraction, _real(0.001, MAX_WIDTH_BITS)]
Energy = Annotated[Fraction, _real(0, 10**9)]
CoreId = Annotated[int, whole(0, MAX_CORES), _Decimal]
Group = Annotated[Distinct[CoreId], _commas("0, 1")]
Operand = Annotated[str, one_of(*ROLE_OF)]
_Flow = Annotated[str, one_of(*FLOW_OF)]
Allocation = Annotated[tuple[Operand, _Flow], BeforeValidator(_pair), _commas("I1, tl")]
Factor = Annotated[
    tuple[Annotated[Name, AfterValidator(_loop)], Annotated[int, whole(1, MAX_PES), _Decimal]],
    BeforeValidator(_pair),
    _commas("K, 32"),
]


def is_true(value: Any) -> bool:
    return str(value).lower() in ("true", "yes", "on")


class PeerSchema(ForeignSchema):
    @property
    def unmodelled_keys(self) -> list[str]:
        fields = type(self).model_fields
        return [key for key in fields if key in self.model_fields_set and _UNMODELLED in fields[key].metadata]


class PeerPortEntry(PeerSchema):
    name: Name | None = None
    type: Annotated[str, one_of("read", "write", "read_write")] = Field(examples=["read_write"])
    bandwidth_min: Width = Field(examples=[64])
    bandwidth_max: Width = Field(examples=[64])
    allocation: list[Allocation] = Field(examples=['["I1, tl"]'])

    @model_validator(mode="after")
    def _is_consistent(self) -> "PeerPortEntry":
        if self.bandwidth_min > self.bandwidth_max:
            raise ValueError('"bandwidth_min" is more than "bandwidth_max". Lower it.')
        for operand, flow in self.allocation:
            if self.type == ("write" if flow.startswith("t") else "read"):
                raise ValueError(f'a {self.type} port cannot carry "{operand}, {flow}". Move it to another port.')
        return self


class _Memory(PeerSchema):
    size: Annotated[int, whole(1, 10**20), _Decimal] = Field(examples=[1048576])
    r_cost: Energy = Field(examples=[10])
    w_cost: Energy = Field(examples=[10])
    operands: Annotated[Distinct[Operand], entries(1)] = Field(examples=["[I1, I2, O]"])
    served_dimensions: Distinct[Name] = Field(examples=["[D1, D2]"])
    auto_cost_extraction: Flag = False
    area: Unmodelled = None
    latency: Unmodelled = None
    mem_type: Unmodelled = None
    force_double_buffering: Unmodelled = None


class PeerMemoryEntry(_Memory):
    ports: Annotated[list[PeerPortEntry], entries(1, 64)]
    _write_bits: int | None = None

    def bits_per_write(self, port_bits: int) -> int:
        """What `w_cost` pays for, on a port of that width."""
        return self._write_bits or port_bits


def _port_name(name: str) -> str:
    if not re.fullmatch(r"(r|w|rw)_port_[1-9][0-9]?", name.lower()):
        raise unexpected(name, "a port such as r_port_1, w_port_1 or rw_port_1")
    return name.lower()


_PortCount = Annotated[int, whole(0, 64)]
_PortOfFlow = Annotated[Keyed[_Flow, Annotated[Name, AfterValidator(_port_name)]], BeforeValidator(without_nulls)]


class OlderMemoryEntry(_Memory):
    """Up to ZigZag 3.7: one width for reads and one for writes, and for each operand the port of each direction."""

    r_bw: Width = Field(examples=[64])
    w_bw: Width = Field(examples=[64])
    min_r_granularity: Width | None = None
    min_w_granularity: Width | None = None
    r_port: _PortCount | None = None
    w_port: _PortCount | None = None
    rw_port: _PortCount | None = None
    ports: list[_PortOfFlow] = Field(examples=["[{fh: w_port_1, tl: r_port_1}]"])

    def with_typed_ports(self) -> PeerMemoryEntry:
        if len(self.ports) != len(self.operands) or not any(self.ports):
            raise ValueError('"ports" needs one entry for each of "operands", as in `{fh: w_port_1, tl: r_port_1}`.')
        allocations: dict[str, list[tuple[str, str]]] = {}
        for operand, port_of in zip(self.operands, self.ports, strict=True):
            for flow, name in port_of.items():
                if name.startswith("w_" if flow.startswith("t") else "r_"):
                    raise ValueError(f'{name} cannot carry "{flow}" of {operand}. Move it to another port.')
                allocations.setdefault(name, []).append((operand, flow))
        ports = [self._port(name, allocation) for name, allocation in sorted(allocations.items())]
        shared = {key: getattr(self, key) for key in self.model_fields_set & _Memory.model_fields.keys()}
        entry = PeerMemoryEntry.model_construct(**shared, ports=ports)
        entry._write_bits = self.w_bw
        return entry

    def _port(self, name: str, allocation: list[tuple[str, str]]) -> PeerPortEntry:
        """As in ZigZag, a port for both ways has the widths of reads."""
        key, _, number = name.rpartition("_")
        if (count := getattr(self, key)) is not None and count < int(number):
            raise ValueError(f'"ports" names {name}, but "{key}" is {count}. Make them agree.')
        kind = {"r_port": "read", "w_port": "write", "rw_port": "read_write"}[key]
        most, least = (self.w_bw, self.min_w_granularity) if kind == "write" else (self.r_bw, self.min_r_granularity)
        if (least or most) > most:
            raise ValueError(f"the granularity of {name} is more than its width of {most}. Lower it.")
        return PeerPortEntry.model_construct(
            name=name, type=kind, bandwidth_min=least or most, bandwidth_max=most, allocation=allocation
        )


def _in_either_syntax(data: Any) -> PeerMemoryEntry:
    """One file may have memories in both."""
    is_older = isinstance(data, dict) and any(key.lower() in ("r_bw", "w_bw") for key in without_nulls(data))
    return (
        OlderMemoryEntry.model_validate(data).with_typed_ports() if is_older else PeerMemoryEntry.model_validate(data)
    )


class ArrayEntry(PeerSchema):
    dimensions: Annotated[Distinct[Name], entries(1, 8)] = Field(examples=["[D1, D2]"])
    sizes: list[Annotated[int, whole(0, MAX_PES), _Decimal]] = Field(examples=["[32, 32]"])
    unit_energy: Energy | None = None
    systolic_dimensions: Distinct[Name] = Field(default_factory=list)
    is_imc: Flag = False
    unit_area: Unmodelled = None
    input_precision: Annotated[list[Annotated[int, whole(1, 64)]], entries(2, 2)] | None = None
    imc_type: Annotated[str, one_of("analog", "digital")] | None = None
    adc_resolution: Annotated[int, whole(0, 24)] = 0
    bit_serial_precision: Annotated[int, whole(1, 64)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _only_a_macro_has_precisions(cls, data: Any) -> Any:
        """Other arrays may have any value there."""
        if isinstance(data, dict) and not is_true(data.get(spelled("is_imc", data))):
            return {key: ["8", "8"] if key.lower() == "input_precision" else value for key, value in data.items()}
        return data

    @model_validator(mode="after")
    def _one_size_each(self) -> "ArrayEntry":
        if len(self.sizes) != len(self.dimensions):
            raise ValueError(f'"sizes" needs {len(self.dimensions)} entries, one for each of "dimensions".')
        needed = {"input_precision": "[8, 8]", "imc_type": "analog", "bit_serial_precision": "1"}
        for key, example in (needed if self.is_imc else {"unit_energy": "0.04"}).items():
            if getattr(self, key) is None:
                raise ValueError(f'"{key}" is missing. Add it, as in `{key}: {example}`.')
        return self

    @property
    def unmodelled_keys(self) -> list[str]:
        of_macros = ("input_precision", "imc_type", "adc_resolution", "bit_serial_precision")
        idle = ("unit_energy", "systolic_dimensions") if self.is_imc else of_macros
        return super().unmodelled_keys + [key for key in idle if key in self.model_fields_set]


class PrecisionEntry(PeerSchema):
    accumulator: Annotated[str, one_of(*BITS_OF)] | None = None
    input: Unmodelled = None


class CoreFile(PeerSchema):
    name: Name | None = None
    type: Annotated[str, one_of(*CORE_KINDS, *(f"zigzag.{kind}" for kind in CORE_KINDS))] | None = None
    memories: Annotated[dict[str, Annotated[PeerMemoryEntry, PlainValidator(_in_either_syntax)]], entries(1, 16)]
    operational_array: ArrayEntry = Field(examples=["{dimensions: [D1, D2], sizes: [32, 32], unit_energy: 0.04}"])
    dataflows: Annotated[dict[str, list[Factor]], BeforeValidator(without_nulls)] = Field(default_factory=dict)
    operator_types: Distinct[Name] | None = None
    operand_precision: PrecisionEntry = PrecisionEntry()
    banks: Unmodelled = None

    @property
    def computes(self) -> bool:
        return (self.type or "compute").endswith("compute") and all(self.operational_array.sizes)


class _System(PeerSchema):
    name: Name | None = None
    cores: Annotated[dict[str, Any], entries(1, MAX_CORES)] = Field(examples=["{0: tpu_like.yaml}"])
    unit_energy_cost: Energy = Fraction(0)
    core_memory_sharing: list[Group] = Field(default_factory=list)


class ImplicitSystem(_System):
    """The dialect of 2025: one bandwidth for all links, and off-chip memory reaches every core."""

    offchip_core: Name = Field(examples=["offchip.yaml"])
    bandwidth: Bandwidth = Field(examples=[32])
    core_connectivity: Annotated[list[Group], entries(0, MAX_LINKS // 2)] = Field(default_factory=list)


class Connection(PeerSchema):
    type: Annotated[str, one_of("link", "bus")] = "link"
    cores: Annotated[Distinct[CoreId], entries(2)] = Field(examples=["[0, 1]"])
    bandwidth: Bandwidth = Field(examples=[32])
    unit_energy_cost: Energy | None = None

    @model_validator(mode="after")
    def _link_has_two_ends(self) -> "Connection":
        if self.type == "link" and len(self.cores) != 2:
            raise ValueError("a link joins two cores. For more, write `type: bus`.")
        return self


class ExplicitSystem(_System):
    """The dialect of 1.13 and later: off-chip memory is one of the cores, reached only over what is listed."""

    offchip_core_id: CoreId = Field(examples=[4])
    core_connectivity: Annotated[list[Connection], entries(0, MAX_LINKS // 2)] = Field(default_factory=list)
    bandwidth: Unmodelled = None
    core_coordinates: Unmodelled = None
    technology_node: Unmodelled = None
    memory_aliases: Unmodelled = None
    kernel_library: Unmodelled = None
    reconfiguration: Unmodelled = None
