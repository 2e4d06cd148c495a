"""The keys of a core type. Quantities are in bits, cycles and pJ once read; None is "not given"."""

import re
from fractions import Fraction
from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from stream_sim.formats.hardware.common_schema import (
    Accessed,
    Bandwidth,
    Bits,
    Block,
    Cycles,
    DmaEntry,
    Frequency,
    Holds,
    OneRole,
    PjPerBit,
    Power,
    Throughput,
)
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
from stream_sim.model.hardware.accelerator import FLOWS, Flow
from stream_sim.model.loops import KINDS, ROLES, Role
from stream_sim.model.onnx_ops import onnx_ops
from stream_sim.model.patterns import ANY_PATTERN, pattern_of
from stream_sim.support import units
from stream_sim.support.errors import did_you_mean
from stream_sim.support.spelling import spelled

MAX_PES = 2**24
MAX_SPEED = 64
MAX_INSTRUCTION_CYCLES = 10_000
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


OperandWidth = Annotated[int, quantity(_operand_width, "8 bit")]
OpEnergy = Annotated[float, quantity(units.energy_pj, "0.2 pJ")]
_InstructionTime = Annotated[int, quantity(partial(_short_time, 0), "4 cycles")]
_FunctionTime = Annotated[int, quantity(partial(_short_time, 1), "8 cycles")]
Voltage = Annotated[float, quantity(units.volts, "0.8 V")]
PeCount = Annotated[int, whole(1, MAX_PES)]

_Flattened = Annotated[Distinct[Loop], entries(1)]
Unrolled = Annotated[
    str | list[str] | dict[str, int],
    by_shape("loops", {str: _Flattened, list: _Flattened, dict: Annotated[Keyed[Loop, PeCount], entries(1)]}, "any"),
]

_Flows = Annotated[Distinct[Annotated[Flow, one_of(*FLOWS)]], entries(1)]
Carried = Annotated[
    list[Flow] | dict[Role, list[Flow]],
    by_shape("flows", {str: _Flows, list: _Flows, dict: Annotated[Keyed[OneRole, _Flows], entries(1)]}),
]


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


class FunctionTimesEntry(Block):
    exp: _FunctionTime | None = None
    div: _FunctionTime | None = None
    sqrt: _FunctionTime | None = None


class InstructionEntry(Block):
    granule: Annotated[Keyed[Loop, PeCount], entries(1)] | None = None
    overhead: _InstructionTime | None = None
    least: _InstructionTime | None = None
    least_with_weights: _InstructionTime | None = None

    @model_validator(mode="after")
    def _has_an_effect(self) -> "InstructionEntry":
        if self.model_fields_set == {"granule"}:
            raise ValueError('a granule alone costs nothing. Give "overhead", "least" or "least_with_weights" too.')
        return self


class PostProcessingEntry(Block):
    throughput: Throughput | None = None
    op_energy: OpEnergy | None = None
    activations: Annotated[int, whole(0, 1000)] | None = None


class ArrayNetworkEntry(Block):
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
    systolic: OneRole | None = None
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
