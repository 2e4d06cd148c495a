"""The content of `schedule.json` as typed records. Their annotations are the file's schema."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import ceil
from typing import Annotated, Literal

from pydantic import Field, StrictBool, StrictStr

OUTPUT_LOOPS = ("B", "G", "K", "OZ", "OY", "OX")
REDUCTION_LOOPS = ("C", "FZ", "FY", "FX")
LOOPS = OUTPUT_LOOPS + REDUCTION_LOOPS

# What the scheduler decides may be any number, so that a wrong one is a violation and not a bad file.
Int = Annotated[int, Field(strict=True, gt=-(2**63) - 1, lt=2**63)]
Real = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Count = Annotated[int, Field(strict=True, ge=0, lt=2**63)]
Size = Annotated[int, Field(strict=True, gt=0, lt=2**63)]
Cost = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=0)]
Rate = Annotated[float, Field(strict=True, allow_inf_nan=False, gt=0)]
Name = StrictStr
Range = tuple[Int, Int]
Box = tuple[Range, ...]
Role = Literal["inputs", "weights", "outputs"]
ROLES: tuple[Role, ...] = ("inputs", "weights", "outputs")
Cause = tuple[Literal["tile", "transfer", "host_call"], Int] | None


@dataclass
class Core:
    type: Name
    pes: Size
    accumulator_bits: Size
    inputs: Name
    weights: Name
    outputs: Name
    gating_pj_per_cycle: Cost = 0.0  # That it saves while gated.
    wake_cycles: Count = 0
    cost_model: Name | None = None  # A user's. Its tiles take what it says, whatever the PEs and ports.


@dataclass
class Host:
    ops_per_cycle: Rate
    latency_cycles: Count
    op_energy_pj: Cost


@dataclass
class Software:
    launch_cycles: Count = 0
    launch_per: Literal["layer", "stack"] = "layer"
    reloads: tuple[Role, ...] = ()
    prefetch: Count | None = None


@dataclass(kw_only=True)
class AnyMemory:
    """Where blocks lie."""

    name: Name
    read_pj_per_bit: Cost
    write_pj_per_bit: Cost
    holds: tuple[Role, ...] = ROLES


@dataclass
class Offchip(AnyMemory):
    capacity_bits: Count | None = None
    peak_bits: Int | None = None
    burst_bits: Size = 1
    interleave_bits: Size | None = None
    endpoint: StrictBool = False
    host_ports: dict[Role, Name] = field(default_factory=dict)


@dataclass
class Port:
    """A budget of bandwidth, for all who use a memory. It is not a link."""

    name: Name
    bits_per_cycle: Rate
    direction: Literal["both", "read", "write"] = "both"


@dataclass
class Dma:
    name: Name
    setup_cycles: Count
    issue_interval_cycles: Count
    outstanding: Size | None
    request_bits: Size


@dataclass
class ByKind:
    """A name for constants, and one for all other blocks."""

    weights: Name | None = None
    activations: Name | None = None

    def of(self, constant: bool) -> str | None:
        return self.weights if constant else self.activations

    @property
    def names(self) -> list[str]:
        return [name for name in (self.weights, self.activations) if name is not None]


@dataclass
class Memory(AnyMemory):
    """A core memory or a buffer."""

    cores: list[Int]
    capacity_bits: Count
    peak_bits: Int
    buffer: StrictBool = False
    node: Int | None = None
    buffers: ByKind = field(default_factory=ByKind)  # The next above it.
    ports: list[Port] = field(default_factory=list)
    fills: ByKind = field(default_factory=ByKind)
    drains: ByKind = field(default_factory=ByKind)
    has_free_flows: StrictBool = False
    dma: Name | None = None

    def ports_for(self, *directions: str) -> list[Port]:
        return [port for port in self.ports if port.direction in ("both", *directions)]


@dataclass
class Link:
    name: Name
    kind: Literal["link", "bus", "port"]
    cores: list[Int]
    bits_per_cycle: Rate
    latency_cycles: Count
    pj_per_bit: Cost
    direction: Literal["both", "read", "write", "weights"] = "both"
    memory: Name | None = None
    network: Name | None = None
    dimension: Int | None = None


@dataclass
class Tensor:
    name: Name
    shape: list[Count]
    bits: Size
    kind: Literal["input", "constant", "activation"]
    output_boxes: list[Box]
    home: Name | None = None
    stored_axes: list[Int] | None = None
    packed_bits: Rate | None = None  # Of an element in the mean, if it is compressed.
    frame: Int | None = None  # These two are not in the file: see `written_out`.
    origin: Name | None = None

    def bits_of(self, elements: int) -> int:
        return ceil(elements * (self.packed_bits or self.bits))

    @cached_property
    def box(self) -> Box:
        return tuple((0, size) for size in self.shape)


@dataclass
class Output:
    """An output of the network, which may be a view of several tensors."""

    shape: list[Count]
    tensors: list[Name]


@dataclass(frozen=True)
class Mask:
    """Row `i` stands at key `past + i`. It sees `back` keys before and `ahead` after, within its chunk."""

    rows: Name
    keys: Name
    past: Int
    back: Int | None
    ahead: Int | None
    chunk: Size | None
    phase: Count


@dataclass
class Layer:
    name: Name
    op: Name
    dims: dict[Name, Count]
    macs: Count
    ops_per_point: Cost
    inputs: list[Name]
    outputs: list[Name]
    cores: list[Int]
    preload: StrictBool
    host_ops: Count = 0
    speeds: list[Rate] = field(default_factory=list)  # on each of `cores`: the operations of a PE in a cycle
    mask: Mask | None = None
    online: Name | None = None  # the axis of a softmax, if its tiles may cut it

    @cached_property
    def ranges(self) -> dict[str, Range]:
        return {loop: (0, self.dims[loop]) for loop in LOOPS}

    @cached_property
    def box(self) -> Box:
        return tuple(self.ranges.values())


@dataclass(slots=True)
class Block:
    tensor: Name
    box: Box
    bits: Int
    partial: StrictBool = False
    frame: Int | None = None
    index: int = field(init=False, default=0)

    def __str__(self) -> str:
        return f"block {self.index} ({'partial sums of ' * self.partial}{self.tensor}{show(self.box)})"


@dataclass(slots=True)
class Tile:
    layer: Name
    core: Int
    ranges: dict[Name, Range]
    macs: Int
    start: Int
    end: Int
    energy_pj: Real
    reads: list[Int]
    writes: list[Int]
    cause: Cause
    scratch_bits: Int = 0
    cycles: Int = 0  # With nothing to slow it.
    port_cycles: dict[Name, Real] = field(default_factory=dict)
    keeps_weights: StrictBool = False
    launched: Count = 0  # The cycle in which its own launch ends.
    frame: Int | None = None
    index: int = field(init=False, default=0)

    def __str__(self) -> str:
        return f"tile {self.index} ({self.layer} on core {self.core}, cycles {self.start}-{self.end})"


@dataclass(slots=True)
class HostCall:
    layer: Name
    start: Int
    end: Int
    reads: list[Int]
    writes: list[Int]
    cause: Cause
    energy_pj: Real = 0.0
    frame: Int | None = None
    index: int = field(init=False, default=0)

    def __str__(self) -> str:
        return f"host call {self.index} ({self.layer}, cycles {self.start}-{self.end})"


@dataclass(slots=True)
class Transfer:
    block: Int
    source: Name
    targets: list[Name]
    links: list[Name]
    start: Int
    end: Int
    energy_pj: Real
    cause: Cause
    sent: Int = -1  # Only format 1 may leave it out.
    stripes: Size = 1
    index: int = field(init=False, default=0)

    def __str__(self) -> str:
        way = f"from {self.source} to {', '.join(self.targets) or 'nowhere'}"
        return f"transfer {self.index} (block {self.block} {way}, cycles {self.start}-{self.end})"


@dataclass(slots=True)
class Residency:
    block: Int
    memory: Name
    start: Int
    end: Int
    preloaded: StrictBool = False
    index: int = field(init=False, default=0)

    def __str__(self) -> str:
        return f"residency {self.index} (block {self.block} in {self.memory}, cycles {self.start}-{self.end})"


Event = Tile | Transfer | HostCall


@dataclass
class Frame:
    release: Count
    end: Int
    network: Name | None = None
    deadline: Int | None = None


@dataclass
class Steady:
    """The frames that have settled, from the first to before the second, and the time between their results."""

    frames: Range
    interval_cycles: Real


@dataclass
class Schedule:
    latency_cycles: Int
    energy_pj: Real
    static_pj_per_cycle: Cost
    prefetch: Count | None
    cores: list[Core]
    memories: list[Memory]
    offchip: list[Offchip]
    links: list[Link]
    tensors: list[Tensor]
    layers: list[Layer]
    blocks: list[Block]
    tiles: list[Tile]
    host_calls: list[HostCall]
    transfers: list[Transfer]
    residencies: list[Residency]
    format: Size = 1
    dmas: list[Dma] = field(default_factory=list)
    host: Host | None = None
    software: Software = field(default_factory=Software)
    outputs: list[Output] = field(default_factory=list)
    frames: list[Frame] = field(default_factory=list)
    shared: list[Name] = field(default_factory=list)  # The tensors that all frames read.
    steady: Steady | None = None

    def __post_init__(self) -> None:
        for records in (self.blocks, self.tiles, self.host_calls, self.transfers, self.residencies):
            _number(records)
        self.memory = {memory.name: memory for memory in self.memories}
        self.buffer = {memory.name: memory for memory in self.memories if memory.buffer}
        self.offchip_memory = {memory.name: memory for memory in self.offchip}
        self.place = {place.name: place for place in (*self.memories, *self.offchip)}
        self.link = {link.name: link for link in self.links}
        self.port = {port.name: port for memory in self.memories for port in memory.ports}
        self.dma = {dma.name: dma for dma in self.dmas}
        self.tensor = {tensor.name: tensor for tensor in self.tensors}
        self.layer = {layer.name: layer for layer in self.layers}
        self.events: list[Event] = [*self.tiles, *self.transfers, *self.host_calls]
        self.runs: list[Tile | HostCall] = [*self.tiles, *self.host_calls]
        self.offchip_nodes = range(len(self.cores), len(self.cores) + len(self.offchip))
        first = next(iter(self.offchip_memory), None)
        for tensor in self.tensors:
            tensor.home = first if tensor.home is None else tensor.home
        for link in self.links:
            link.memory = first if link.memory is None else link.memory
        self.holds_links = self.format == 1
        if self.holds_links:
            self._state_what_format_1_implies()

    def _state_what_format_1_implies(self) -> None:
        for transfer in self.transfers:
            transfer.sent = transfer.end
        for buffer in self.buffer.values():
            for port in buffer.ports_for("write"):
                buffer.fills = ByKind(port.name, port.name)
            for port in buffer.ports_for("read"):
                buffer.drains = ByKind(port.name, port.name)

    def above(self, memory: str, constant: bool) -> list[str]:
        """The buffers between a memory and off-chip memory, innermost first. A loop ends before it repeats."""
        chain: list[str] = []
        while memory in self.memory and (name := self.memory[memory].buffers.of(constant)) and name not in chain:
            chain.append(memory := name)
        return chain

    def tensor_of(self, block: int) -> Tensor:
        return self.tensor[self.blocks[block].tensor]

    def is_reloaded(self, block: int, memory: str) -> bool:
        """Whether each tile fetches a block into this memory anew."""
        role = "weights" if self.is_constant(block) else "inputs"
        return role in self.software.reloads and not self.blocks[block].partial and memory not in self.buffer

    def is_constant(self, block: int) -> bool:
        return self.tensor_of(block).kind == "constant"

    def offchip_end(self, transfer: Transfer) -> Offchip | None:
        """The off-chip memory that `transfer` reads or writes, if any."""
        for name in (transfer.source, *transfer.targets):
            if name in self.offchip_memory:
                return self.offchip_memory[name]
        return None

    def events_of(self, kind: str) -> list[Tile] | list[Transfer] | list[HostCall]:
        """The events that a cause of this kind counts among."""
        return self.tiles if kind == "tile" else self.transfers if kind == "transfer" else self.host_calls

    @cached_property
    def tile_boxes(self) -> list[Box]:
        """Each tile's range in every one of `LOOPS`."""
        return [tuple((self.layer[tile.layer].ranges | tile.ranges).values()) for tile in self.tiles]

    @cached_property
    def layer_tiles(self) -> dict[str, list[Tile]]:
        """Each layer's tiles, in the order in which they run."""
        tiles: dict[str, list[Tile]] = {name: [] for name in self.layer}
        for tile in self._running_order:
            tiles[tile.layer].append(tile)
        return tiles

    @cached_property
    def core_tiles(self) -> list[list[Tile]]:
        """Each core's tiles, in the order in which they run."""
        tiles: list[list[Tile]] = [[] for _ in self.cores]
        for tile in self._running_order:
            tiles[tile.core].append(tile)
        return tiles

    @cached_property
    def _running_order(self) -> list[Tile]:
        return sorted(self.tiles, key=lambda tile: (tile.start, tile.end))


def _number(records: Sequence[Block | Event | Residency]) -> None:
    for index, record in enumerate(records):
        record.index = index


def show(box: Box) -> str:
    return f"[{', '.join(f'{low}:{high}' for low, high in box)}]"
