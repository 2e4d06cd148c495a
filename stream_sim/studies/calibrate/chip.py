"""The hardware file that is held against the measurements."""

import os
from collections.abc import Iterable
from typing import Any

from stream_sim.formats import yaml_file
from stream_sim.formats.examples import locate
from stream_sim.formats.hardware import paths
from stream_sim.formats.hardware.clocks import AT_THE_CHIPS_CLOCK
from stream_sim.formats.hardware.paths import Change, Keys, Location
from stream_sim.formats.hardware.reader import hardware_keys, own_keys, read_hardware
from stream_sim.formats.hardware.writer import hardware_text
from stream_sim.formats.text_file import read_text
from stream_sim.formats.yaml_editing import yaml_text
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.support.errors import InputError


class Chip:
    """`text` is the user's own file, or else what `convert` would write."""

    def __init__(self, source: Any) -> None:
        accelerator = read_hardware(source)
        self.name, self.clock_hz = accelerator.name, accelerator.clock_hz
        self.path = locate(source, "hardware") if isinstance(source, str | os.PathLike) else None
        self.label = os.fspath(source) if self.path else "hardware"
        if ours := own_keys(self.path or source, self.label):
            self.text = read_text(self.path, self.label) if self.path else yaml_text(ours.data)
        else:
            self.text = hardware_text(accelerator)
        self.data = paths.respelled(yaml_file.parse(self.text, self.label).data)
        self._locations = paths.all_locations_of(self.data)

    def find(self, path: str) -> list[Location]:
        if found := paths.matches(path, self._locations):
            return found
        nearest = ", ".join(paths.nearest(path, self._locations, []))
        raise InputError(f'"{path}" names no one value of {self.label}. The nearest are: {nearest}.')

    def clock_at(self, keys: Keys) -> float:
        """That in whose cycles a value is read, in Hz."""
        if keys[0] != "core_types" or keys[2] in AT_THE_CHIPS_CLOCK:
            return self.clock_hz
        return hardware_keys(yaml_file.load(self.data, self.label)).core_types[str(keys[1])].clock or self.clock_hz

    def takes(self, changes: Iterable[Change]) -> bool:
        """Whether each key takes its value. That is quicker than to read the chip."""
        try:
            hardware_keys(yaml_file.load(paths.with_changes(self.data, changes), self.label))
        except InputError:
            return False
        return True

    def changed(self, changes: Iterable[Change]) -> Accelerator:
        return read_hardware(self.keys_with(changes), self.label)

    def keys_with(self, changes: Iterable[Change]) -> dict[str, Any]:
        return {"name": self.name} | paths.with_changes(self.data, changes)
