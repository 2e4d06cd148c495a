"""What the links of a hardware file can join."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from stream_sim.formats.hardware.schema import OFFCHIP
from stream_sim.formats.yaml_file import YamlNode


@dataclass(frozen=True)
class Ends:
    """Numbered as by `Accelerator.node_of`."""

    core_count: int
    offchip: tuple[str, ...] = (OFFCHIP,)  # the endpoints too
    buffers: tuple[str, ...] = ()
    routers: tuple[str, ...] = ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.offchip + self.buffers + self.routers

    @cached_property
    def ids(self) -> dict[str, int]:
        return {name: end for end, name in enumerate(self.names, self.core_count)}

    def is_offchip(self, end: int) -> bool:
        return 0 <= end - self.core_count < len(self.offchip)

    def name(self, end: int) -> str | None:
        """None for what goes by its number: a core, or the off-chip memory that was given no name."""
        name = self.names[end - self.core_count] if end >= self.core_count else None
        return None if name == OFFCHIP else name

    def label(self, end: int) -> str:
        return self.name(end) or f"Core({end})"


def check_core_ids(cores: Iterable[int], core_count: int, node: YamlNode) -> None:
    for core in cores:
        if core >= core_count:
            raise node.error(f"there is no core {core}. Core ids run from 0 to {core_count - 1}.")


def check_core_groups(cores: Sequence[Any], thing: str, core_count: int, node: YamlNode) -> None:
    """`cores` are ids, or a list of ids for each `thing`."""
    groups = [group for group in cores if isinstance(group, list)]
    if 0 < len(groups) < len(cores):
        raise node.error(f"give core ids, as in [0, 1], or a list per {thing}, as in [[0], [1]].")
    if not groups and len(set(cores)) < len(cores):
        raise node.error(f"a core is listed twice. Keep one, or write a list per {thing}, as in [[0], [1]].")
    check_core_ids((core for group in groups or [list(cores)] for core in group), core_count, node)
