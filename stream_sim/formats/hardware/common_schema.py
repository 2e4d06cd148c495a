"""The quantities and blocks of keys that a core type has in common with the rest of a hardware file."""

from typing import Annotated

from pydantic import model_validator

from stream_sim.formats.yaml_schema import (
    Distinct,
    Schema,
    entries,
    one_of,
    quantity,
    whole,
)
from stream_sim.model.hardware.accelerator import Dma
from stream_sim.model.loops import ROLES, Role
from stream_sim.support import units

Bits = Annotated[int, quantity(units.size_bits, "64 KiB")]
PjPerBit = Annotated[float, quantity(units.pj_per_bit, "0.1 pJ/bit")]
Bandwidth = Annotated[float, quantity(units.bits_per_cycle, "64 bit/cycle")]
Cycles = Annotated[int, quantity(units.cycles, "10 cycles")]
Frequency = Annotated[float, quantity(units.frequency_hz, "1 GHz")]
Throughput = Annotated[float, quantity(units.ops_per_cycle, "20 GOP/s")]
Power = Annotated[float, quantity(units.pj_per_cycle, "5 mW")]
OneRole = Annotated[Role, one_of(*ROLES)]
Holds = Annotated[Distinct[OneRole], entries(1)]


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


class Block(Schema):
    """Optional keys that go together."""

    @model_validator(mode="after")
    def _is_not_empty(self) -> "Block":
        if not self.model_fields_set:
            raise ValueError(f"give any of: {', '.join(type(self).model_fields)}. Or leave it out.")
        return self
