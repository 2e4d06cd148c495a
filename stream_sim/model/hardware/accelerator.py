"""An accelerator: cores with their memories, the links between them, buffers, and off-chip memories."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

from stream_sim.model.loops import ROLES, Role

Flow = Literal["to_array", "from_array", "fill", "drain"]
"""A memory is read `to_array` and written `from_array`; from the far side it is filled and drained."""
FLOWS: tuple[Flow, ...] = get_args(Flow)
READ_FLOWS: tuple[Flow, ...] = ("to_array", "drain")
WRITE_FLOWS: tuple[Flow, ...] = ("from_array", "fill")
FLOWS_OF: dict[Role, tuple[Flow, ...]] = {
    "inputs": ("to_array", "fill"),
    "weights": ("to_array", "fill"),
    "outputs": FLOWS,  # partial sums come back down
}

Direction = Literal["both", "read", "write", "weights"]
"""What a port does to its memory. Where one port reads `weights` alone, weights take no other."""
Layout = Literal["channels_first", "channels_last"]
FilterLayout = Literal["OIHW", "OHWI", "HWIO"]
"""Outermost first: output channels, input channels, and the kernel's axes."""
Encoding = Literal["bitmask", "run_length"]


@dataclass(frozen=True)
class Port:
    """A port of each instance of a memory. The flows that it carries share its cycles."""

    bits_per_cycle: float
    carries: tuple[tuple[Role, Flow], ...]
    access_bits: int = 1  # a burst rounds up to whole accesses
    read_pj_per_bit: float | None = None  # None is the memory's
    write_pj_per_bit: float | None = None


@dataclass(frozen=True)
class MemoryLevel:
    name: str
    size_bits: int  # of one instance
    holds: tuple[Role, ...]
    shared_by: tuple[str, ...]  # the array dimensions that one instance serves
    read_pj_per_bit: float
    write_pj_per_bit: float
    ports: tuple[Port, ...] = ()  # a flow on no port never stalls
    keeps_overlap: bool = False  # it slides its window, so what successive input tiles share is fetched once

    def port(self, role: Role, flow: Flow) -> Port | None:
        return next((port for port in self.ports if (role, flow) in port.carries), None)

    def pj_per_bit(self, role: Role, flow: Flow) -> float:
        port = self.port(role, flow)
        if flow in READ_FLOWS:
            return self.read_pj_per_bit if port is None or port.read_pj_per_bit is None else port.read_pj_per_bit
        return self.write_pj_per_bit if port is None or port.write_pj_per_bit is None else port.write_pj_per_bit


@dataclass(frozen=True)
class Unrolling:
    """The loops along one array dimension: flattened onto it, or each by its own fixed factor."""

    dimension: str
    loops: tuple[int, ...]  # with none, the mapper is free along this dimension
    factors: tuple[int, ...] | None = None


Dataflow = tuple[Unrolling, ...]
"""An array dimension that it leaves out stays idle."""


@dataclass(frozen=True)
class Width:
    """A pair of operand widths that a core type supports."""

    activation_bits: int
    weight_bits: int
    op_energy_pj: float
    speed: float = 1  # the operations of one PE in a cycle: a whole number, or one over one
    along: str | None = None  # above 1, the array dimension that has so many more lanes


@dataclass(frozen=True)
class Dma:
    """The engine that issues a core's transfers, or a buffer's."""

    setup_cycles: int = 0  # before each transfer's first bit
    issue_interval_cycles: int = 0  # from one transfer to the next
    outstanding: int | None = None  # requests in flight; None is unlimited
    request_bits: int = 512


@dataclass(frozen=True)
class FunctionTimes:
    """The cycles of a lane for one result, where an addition takes one. docs/internals/cost-model.md has the source."""

    exp: int = 8
    div: int = 9
    sqrt: int = 8


@dataclass(frozen=True)
class Instruction:
    """What a core's sequencer issues at a time: one operation on a granule of points."""

    granule: tuple[tuple[int, int], ...] = ()  # (loop, size); of any other loop, one step of the array
    overhead_cycles: int = 0  # in which the array is idle
    least_cycles: int = 0
    least_with_weights_cycles: int = 0  # of the first to use its weights


@dataclass(frozen=True)
class PostProcessing:
    """The unit that applies folded operations to the results of convolutions and matmuls."""

    ops_per_cycle: float | None = None  # None is a short pipeline behind each of the array's outputs
    op_energy_pj: float | None = None  # None is the core's
    activations: int = 1  # that fold into one layer


@dataclass(frozen=True)
class Macro:
    """An array that computes in its memory. In one activation, it multiplies a slice of its inputs by its weights."""

    cell_bits: int  # a wider weight takes several columns
    input_bits: int  # of a slice
    read_cycles: int
    columns_per_adc: int | None  # which take turns; None if it is digital
    adc_cycles: int
    adc_pj: float  # of one conversion
    cell_pj: float  # these are spent in each activation, by each that is in use
    row_pj: float
    column_pj: float
    macro_pj: float
    depth: int  # the sets of weights that it stores, of which one computes
    row_write_cycles: int  # to program one row
    write_pj_per_bit: float

    @property
    def activation_cycles(self) -> int:
        return self.read_cycles + (self.columns_per_adc or 0) * self.adc_cycles


@dataclass(frozen=True)
class CoreType:
    """Times and rates are in its own cycles, but for those of its DMA engine and its power."""

    name: str
    array: tuple[tuple[str, int], ...]  # (dimension, size)
    op_energy_pj: float
    memories: tuple[MemoryLevel, ...]  # innermost first; each role is held by at least one
    runs: tuple[str, ...] | None = None  # kinds of layer and ONNX op types; None is all
    dataflows: tuple[Dataflow, ...] = ()  # with none, the mapper is free
    accumulator_bits: int = 32
    systolic: Role | None = None  # the operand that stays in the PEs
    tile_overhead_cycles: int = 0
    static_pj_per_cycle: float = 0.0
    area_mm2: float | None = None
    folds: tuple[str, ...] | None = None  # the activations that it can apply to results; None is all
    widths: tuple[Width, ...] = ()  # with none, any widths run alike
    mode: Width | None = None  # in place of `widths`, once `at_width` has chosen
    dma: Dma | None = None
    function_times: FunctionTimes = FunctionTimes()
    instruction: Instruction | None = None
    post_processing: PostProcessing = PostProcessing()
    multicast_pj_per_bit: float = 0.0  # of the array's own network: for each PE or memory instance that a bit reaches
    reduction_pj_per_bit: float = 0.0  # and for each that a sum leaves
    gated_pj_per_cycle: float | None = None  # in place of the static power; None if it is never gated
    wake_cycles: int = 0
    clock_ratio: float = 1.0  # its own cycles in one of the chip
    cost_model: str | None = None  # the name of a user's
    macro: Macro | None = None  # then its array is the cells' rows and columns, and the macros
    skips: tuple[str, ...] = ()  # the zeros that take no time: patterns such as "2:4", or any in "weights" or "inputs"
    gates: tuple[Role, ...] = ()  # the operands whose zeros take time, but no energy

    @property
    def gating_pj_per_cycle(self) -> float:
        """What gating saves."""
        return 0.0 if self.gated_pj_per_cycle is None else max(self.static_pj_per_cycle - self.gated_pj_per_cycle, 0)

    @property
    def pe_count(self) -> int:
        return math.prod(size for _, size in self.array)

    @property
    def cycles_per_op(self) -> int:
        return max(round(1 / self.mode.speed), 1) if self.mode else 1

    @property
    def physical_sides(self) -> list[int]:
        """Of the array, in PEs rather than in the lanes of its mode."""
        mode = self.mode
        return [size // round(mode.speed) if mode and name == mode.along else size for name, size in self.array]

    def instances(self, memory: MemoryLevel) -> int:
        return math.prod(size for dimension, size in self.array if dimension not in memory.shared_by)

    def outermost(self, role: Role) -> MemoryLevel:
        return next(memory for memory in reversed(self.memories) if role in memory.holds)

    def can_run(self, kind: str, op: str) -> bool:
        return kind != "host" and (self.runs is None or kind in self.runs or op in self.runs)


@dataclass(frozen=True)
class Link:
    """Transfers share its bandwidth.

    `cores` is (from, to) for a "link", the members of a "bus", and where a "port" of a buffer or of an
    off-chip memory attaches. Besides cores, they may be the ids that `Accelerator.node_of` gives.
    """

    name: str
    kind: Literal["link", "bus", "port"]
    cores: tuple[int, ...]
    bits_per_cycle: float
    latency_cycles: int = 0
    pj_per_bit: float = 0.0
    direction: Direction = "both"  # of a port
    memory: str | None = None  # the buffer or off-chip memory whose port it is
    network: str | None = None  # a route keeps to one named network, and links of none
    dimension: int | None = None  # with dimension-ordered routing, its turn: routes take the lower first
    is_interface: bool = False  # it joins a core and its router


@dataclass(frozen=True)
class Cache:
    """Hardware manages it, in front of an off-chip memory. A hit takes only the port's own time."""

    size_bits: int
    miss_bits_per_cycle: float  # of what lies behind it, for each port
    write_miss_bits_per_cycle: float


@dataclass(frozen=True)
class OffchipMemory:
    read_pj_per_bit: float
    write_pj_per_bit: float
    name: str = "offchip"
    size_bits: int | None = None  # None is unlimited
    holds: tuple[Role, ...] = ROLES  # `outputs` are all that layers write: spills too
    burst_bits: int = 1
    layout: Layout | None = None  # None leaves each tensor's axes as the network has them
    efficiency: float = 1.0  # its ports' `bits_per_cycle` are already scaled by it
    interleave_bits: int | None = None  # the stripe in which tensors are spread over its ports
    is_endpoint: bool = False  # it is on the chip, and holds only the network's inputs or its outputs
    filter_layout: FilterLayout | None = None  # None follows `layout`
    cache: Cache | None = None


@dataclass(frozen=True)
class Buffer:
    """All that it holds passes through it, between its cores and off-chip memory.

    Either links lead to its node, or it has ports among the links, at its cores.
    """

    name: str
    size_bits: int
    cores: tuple[int, ...]  # of a core's buffers, the one listed first is innermost
    read_pj_per_bit: float
    write_pj_per_bit: float
    bandwidths: tuple[tuple[Direction, float], ...] = ()  # in bits a cycle: "both", or "read" and "write"
    holds: tuple[Role, ...] = ROLES  # inputs and outputs go together
    dma: Dma | None = None


@dataclass(frozen=True)
class Host:
    """The processor that takes what no core can run."""

    ops_per_cycle: float  # a multiply-accumulate is two
    latency_cycles: int = 0  # of each call
    op_energy_pj: float = 0.0
    is_assumed: bool = False  # the hardware file has none


@dataclass(frozen=True)
class Software:
    """What the chip's runtime and kernels cost, and cannot do."""

    launch_cycles: int = 0  # on each core, before it loads or runs anything of a layer or stack
    launch_per: Literal["layer", "stack"] = "layer"
    reloads: tuple[Role, ...] = ()  # the operands that each tile fetches anew
    prefetch: int | None = None  # the greatest depth


@dataclass(frozen=True)
class Compression:
    """How tensors of a known density are stored and moved. None is as they are."""

    weights: Encoding | None = None
    activations: Encoding | None = None


@dataclass(frozen=True)
class SharedMemory:
    """The outermost memory of this name is one and the same on all these cores."""

    memory: str
    cores: tuple[int, ...]


@dataclass(frozen=True)
class Accelerator:
    name: str
    clock_hz: float
    cores: tuple[CoreType, ...]  # a core's id is its index
    links: tuple[Link, ...]  # the ports among them
    offchip: tuple[OffchipMemory, ...]  # each role is held by at least one
    shared_memories: tuple[SharedMemory, ...] = ()
    static_pj_per_cycle: float = 0.0  # of all that is not in a core
    buffers: tuple[Buffer, ...] = ()
    host: Host | None = None  # None only in results of format 1, where it took no time
    assumptions: tuple[str, ...] = ()
    routers: tuple[str, ...] = ()  # nodes that only pass data on
    software: Software = Software()
    compression: Compression = Compression()

    def node_of(self, name: str) -> int:
        """The id by which links name a memory or a router."""
        return self._nodes[name]

    @cached_property
    def _nodes(self) -> dict[str, int]:
        """Off-chip memories count on from the cores, then buffers, and then routers."""
        names = (*(m.name for m in self.offchip), *(b.name for b in self.buffers), *self.routers)
        return {name: node for node, name in enumerate(names, len(self.cores))}

    @cached_property
    def awake_pj_per_cycle(self) -> float:
        """The static power of the whole chip."""
        return self.static_pj_per_cycle + math.fsum(core.static_pj_per_cycle for core in self.cores)

    @cached_property
    def idle_pj_per_cycle(self) -> float:
        """The same, with every core gated that can be."""
        return self.awake_pj_per_cycle - math.fsum(core.gating_pj_per_cycle for core in self.cores)

    @property
    def node_count(self) -> int:
        return len(self.cores) + len(self._nodes)

    def host_ports(self, memory: str) -> dict[Role, int]:
        """The link by which the host reads inputs and weights in an off-chip memory, and writes outputs there."""
        ports = {link.direction: n for n, link in reversed(list(enumerate(self.links))) if link.memory == memory}
        reading = ports.get("read", ports.get("both"))
        found = zip(ROLES, (reading, ports.get("weights", reading), ports.get("write", ports.get("both"))), strict=True)
        return {role: link for role, link in found if link is not None}

    def __repr__(self) -> str:
        return f"<Accelerator {self.name}: {len(self.cores)} cores>"
