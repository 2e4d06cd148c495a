"""A chip of the sweep file, and that chip with some values changed."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from stream_sim.formats import yaml_file
from stream_sim.formats.hardware.paths import Change, Keys, locations_of, respelled, value_at, with_changes
from stream_sim.formats.hardware.reader import core_types_of, hardware_keys, own_keys, read_hardware
from stream_sim.formats.hardware.writer import hardware_entries
from stream_sim.model.hardware.accelerator import Accelerator, CoreType
from stream_sim.model.hardware.area import AreaRule
from stream_sim.studies.sweep.renumbering import Data, renumber
from stream_sim.support import units
from stream_sim.support.errors import InputError

_ENERGIES = ("energy", "read_energy", "write_energy")


class BaseChip:
    def __init__(self, source: Path | Data, label: str, rule: AreaRule, energy_exponent: float) -> None:
        self.label, self._rule, self._exponent = label, rule, energy_exponent
        self._base = read_hardware(source)
        ours = own_keys(source, label)
        self.notes = () if ours else self._base.assumptions
        self._data = respelled((ours or yaml_file.load(hardware_entries(self._base), label)).data)
        self._data.setdefault("name", self._base.name)
        counts = [(name, len(list(run))) for name, run in groupby(core.name for core in self._base.cores)]
        self._data["cores"] = [{"type": name, "count": str(count)} for name, count in counts]
        self.locations = list(locations_of(self._data))
        root = yaml_file.load(self._data, label)
        self._types = core_types_of(hardware_keys(root), root)  # with those that only a varied list of cores uses
        of_cores = (core.static_pj_per_cycle for core in self._types.values())
        self.has_static_power = any((self._base.static_pj_per_cycle, *of_cores))

    def check(self, changes: Sequence[Change]) -> None:
        """Refuses a value that its key never takes. Whether it suits the rest of the chip is left to each point."""
        hardware_keys(yaml_file.load(with_changes(self._data, changes), self.label))

    def changed(self, changes: Sequence[Change]) -> tuple[Accelerator, float]:
        """With its area."""
        data, varied = with_changes(self._data, changes), [keys for keys, _ in changes]
        hardware_keys(yaml_file.load(data, self.label))
        try:
            renumber(self._data, data, varied)
        except InputError as error:
            raise InputError(f"{self.label}: with this number of cores, {error}") from None
        self._scale_energies(data, varied)
        chip = read_hardware(data, self.label)
        resized = {core: self._resized(core, varied) for core in set(chip.cores)}
        chip = replace(chip, cores=tuple(resized[core] for core in chip.cores))
        area_mm2 = self._rule.of_chip(chip)
        if ("static_power",) not in varied:
            factor = area_mm2 / self._rule.of_chip(self._base)
            chip = replace(chip, static_pj_per_cycle=_scaled(chip.static_pj_per_cycle, factor))
        return chip, area_mm2

    def _resized(self, core: CoreType, varied: list[Keys]) -> CoreType:
        """Its stated area and its static power follow its size, unless the sweep sets them."""

        def is_set(key: str) -> bool:
            return any(("core_types", core.name, key)[: len(keys)] == keys for keys in varied)

        if core.name not in self._types:
            return core
        factor = self._rule.grown(self._types[core.name], core)
        if core.area_mm2 and not is_set("area"):
            core = replace(core, area_mm2=_scaled(core.area_mm2, factor))
        if not is_set("static_power"):
            core = replace(core, static_pj_per_cycle=_scaled(core.static_pj_per_cycle, factor))
        if core.gated_pj_per_cycle and not is_set("gated_power"):
            core = replace(core, gated_pj_per_cycle=_scaled(core.gated_pj_per_cycle, factor))
        return core

    def _scale_energies(self, data: Data, varied: list[Keys]) -> None:
        for *memory, key in varied:
            if key != "size" or memory[0] == "offchip" or not isinstance(memory[-1], int):
                continue
            entry, old = (value_at(each, tuple(memory)) for each in (data, self._data))
            factor = (units.size_bits(entry["size"]) / units.size_bits(old["size"])) ** self._exponent
            if factor != 1 and not any((*memory, energy) in varied for energy in _ENERGIES):
                for holder in (entry, *entry.get("ports", ())):
                    for energy in filter(holder.get, _ENERGIES):
                        holder[energy] = f"{units.pj_per_bit(holder[energy]) * factor:.12g} pJ/bit"


def _scaled(figure: float, factor: float) -> float:
    """With few enough digits to read well in a point's hardware.yaml."""
    return figure if factor == 1 else float(f"{figure * factor:.12g}")
