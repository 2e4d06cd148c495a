"""The area of a chip, by a rule of thumb. docs/guides/sweep.md gives its sources and what it leaves out."""

from dataclasses import dataclass

from stream_sim.model.hardware.accelerator import Accelerator, CoreType
from stream_sim.model.hardware.macros import is_programmed_by_transfers

_UM2 = 1e-6
_MULTIPLIER_MM2, _ADDER_MM2 = 6350 * _UM2, 278 * _UM2  # of 32 bits, in Aladdin's 40 nm library


@dataclass(frozen=True)
class AreaRule:
    pe_mm2: float | None = None  # by default, a multiplier and an adder
    sram_bit_mm2: float = 0.42 * _UM2  # CACTI 7, at 45 nm
    offchip_bit_mm2: float = 0.0  # for each bit a cycle of its ports

    def of_core(self, core: CoreType) -> float:
        """Whatever its own `area` says."""
        bits = sum(memory.size_bits * core.instances(memory) for memory in core.memories)
        if core.macro:  # its cells are SRAM, and the circuits at the foot of a column are taken as a PE
            (_, rows), _, _ = core.array
            bits += 0 if is_programmed_by_transfers(core) else core.pe_count * core.macro.cell_bits * core.macro.depth
            return core.pe_count / rows * self._of_pe(core) + bits * self.sram_bit_mm2
        return core.pe_count * self._of_pe(core) + bits * self.sram_bit_mm2

    def of_chip(self, chip: Accelerator) -> float:
        area = sum(self.of_core(core) if core.area_mm2 is None else core.area_mm2 for core in chip.cores)
        area += sum(buffer.size_bits for buffer in chip.buffers) * self.sram_bit_mm2
        area += sum(memory.size_bits or 0 for memory in chip.offchip if memory.is_endpoint) * self.sram_bit_mm2
        for shared in chip.shared_memories:  # the rule has counted it with each of its cores
            core = chip.cores[shared.cores[0]]
            memory = next(memory for memory in core.memories if memory.name == shared.memory)
            times = sum(chip.cores[index].area_mm2 is None for index in shared.cores)
            area -= (times - 1) * memory.size_bits * core.instances(memory) * self.sram_bit_mm2
        names = {memory.name for memory in chip.offchip if not memory.is_endpoint}
        return area + self.offchip_bit_mm2 * sum(link.bits_per_cycle for link in chip.links if link.memory in names)

    def grown(self, before: CoreType, after: CoreType) -> float:
        """The factor by which a core's area changes: by the rule, unless it states another area than it did."""
        if before.area_mm2 and after.area_mm2 and before.area_mm2 != after.area_mm2:
            return after.area_mm2 / before.area_mm2
        return self.of_core(after) / self.of_core(before)

    def _of_pe(self, core: CoreType) -> float:
        if self.pe_mm2 is not None:
            return self.pe_mm2
        products = max(
            (width.activation_bits * width.weight_bits * width.speed for width in core.widths), default=8 * 8
        )
        return _MULTIPLIER_MM2 * products / 32**2 + _ADDER_MM2 * core.accumulator_bits / 32
