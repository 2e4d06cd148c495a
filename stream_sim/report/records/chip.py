"""The chip."""

from typing import Any

from typing_extensions import TypedDict


class ChipCore(TypedDict):
    type: str
    pes: int
    is_matrix: bool


class ChipNode(TypedDict):
    name: str
    kind: str


class ChipLink(TypedDict):
    name: str
    kind: str
    direction: str
    bits_per_cycle: float
    nodes: list[int]
    memory: int | None
    is_offchip: bool
    is_interface: bool


class ChipMemory(TypedDict):
    name: str
    cores: list[int]
    capacity_bits: int
    is_buffer: bool


class ChipChannel(TypedDict):
    name: str
    bits_per_cycle: float


class Chip(TypedDict):
    file: dict[str, Any]  # shaped like a hardware file
    cores: list[ChipCore]
    nodes: list[ChipNode]
    links: list[ChipLink]
    memories: list[ChipMemory]
    offchip_channels: list[ChipChannel]
    offchip_bits_per_cycle: float
    peak_macs_per_cycle: float
