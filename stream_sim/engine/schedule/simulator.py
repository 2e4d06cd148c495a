"""From a plan to its figures: tiles, their order, the residencies of blocks, and the events."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar, cast

import numpy as np

from stream_sim.engine.cost.operation import TileShape
from stream_sim.engine.cost.table import CostTable
from stream_sim.engine.cost.tile_cost import TileCost
from stream_sim.engine.schedule.allocator import NoRoom, plan_residencies
from stream_sim.engine.schedule.caches import note_misses
from stream_sim.engine.schedule.frames import Frames, owners_of
from stream_sim.engine.schedule.kernel import simulate_events
from stream_sim.engine.schedule.machine import Machine, machine_of, ports_by_core
from stream_sim.engine.schedule.order import order_tiles
from stream_sim.engine.schedule.power import static_pj
from stream_sim.engine.schedule.residencies import Residencies
from stream_sim.engine.schedule.run import Durations, Run
from stream_sim.engine.tiling.backing_stores import backing_stores_of
from stream_sim.engine.tiling.fit import MOST_TILES, Fitter
from stream_sim.engine.tiling.nests import UNBOUNDED, nests_of
from stream_sim.engine.tiling.plan import LayerPlan, Plan
from stream_sim.engine.tiling.tiler import Layout, Tiler, Tiling, TooFine
from stream_sim.engine.tiling.walk import PARTITION
from stream_sim.model.hardware.accelerator import Accelerator, CoreType
from stream_sim.model.hardware.memories import Memory, memories_of
from stream_sim.model.workload.identical import identical_of
from stream_sim.model.workload.network import Workload
from stream_sim.model.workload.unknown import check_known
from stream_sim.support.errors import InputError
from stream_sim.support.jit import INDEX, NONE, NUMBER, REAL, Array

MOST_ACCESSES = 20_000_000
_CACHED_LAYER_PLANS = 50_000
Value = TypeVar("Value")


class PreloadsTooLarge(InputError):
    """Smaller tiles might leave them room."""


class CostedLayer(NamedTuple):
    """A layer's partitions and shapes of tile, as bytes since those join fastest."""

    tile_count: int
    partition_count: int
    partitions: bytes
    cycles: bytes
    port_cycles: bytes
    weight_layouts: bytes
    energy_pj: bytes
    scratch_bits: bytes
    shapes: list[TileShape]
    costs: list[TileCost]  # two for each shape, as in `Durations`


_NO_TILES = CostedLayer(0, 0, b"", b"", b"", b"", b"", b"", [], [])


class CostedPlan(NamedTuple):
    """A plan with all its costs filled in."""

    plan: Plan
    layers: list[CostedLayer]

    @property
    def tile_count(self) -> int:
        return sum(layer.tile_count for layer in self.layers)


class Figures(NamedTuple):
    latency_cycles: int
    energy_pj: float
    peak_memory_bits: int
    excess_bits: int = 0  # by which off-chip memories are too small for the plan


class Seams(NamedTuple):
    """How an excerpt of a plan meets the rest. By tensor."""

    is_at_hand: Array  # it is on chip before the excerpt begins
    is_stored: Array  # it must go off-chip

    def mark(self, blocks: Array) -> None:
        is_written = blocks["writer"] != NONE
        blocks["is_at_hand"] = self.is_at_hand[blocks["tensor"]] & ~is_written
        blocks["is_output"] = self.is_stored[blocks["tensor"]] & is_written & ~blocks["is_partial"]


class Tiled(NamedTuple):
    """What all frames of a plan have in common."""

    job: CostedPlan
    layout: Layout
    cuts: Array
    durations: Durations
    energies_pj: Array  # by cost


class Outcome(NamedTuple):
    figures: Figures
    tiled: Tiled
    tiling: Tiling
    order: Array
    residencies: Residencies
    run: Run
    frames: Frames | None


class Simulator:
    """One workload on one accelerator. It only ever remembers what anyone would find, so threads may share it."""

    def __init__(self, workload: Workload, accelerator: Accelerator) -> None:
        check_known(workload)
        self.workload, self.accelerator = workload, accelerator
        self.memories, self.machine = _machine(accelerator)
        self.costs = CostTable(workload, accelerator)
        self.owners = owners_of(workload)
        self.is_outside = np.array(  # by memory: an endpoint is on the chip
            [False] * (len(self.memories) - len(accelerator.offchip)) + [not x.is_endpoint for x in accelerator.offchip]
        )
        self.nests = nests_of(workload)
        self.tensor_bits = np.array([max(t.size_bits, 1) for t in workload.tensors.values()], REAL)
        self.backing_stores = backing_stores_of(workload, accelerator, self.memories)
        self.on_chip_count = len(self.memories) - len(accelerator.offchip)  # of memories
        self._offchip_bits = [memory.size_bits or UNBOUNDED for memory in accelerator.offchip]
        self._tiler = Tiler(self.nests, self.backing_stores)
        self.fitter = Fitter(workload, accelerator, self.memories, self.nests, self.costs)
        self._ports = [  # for each core, as a tile's cost names them
            [_port_of(accelerator.cores[core], core, *port) for port in ports]
            for core, ports in enumerate(ports_by_core(self.memories, len(accelerator.cores)))
        ]
        self.identical = identical_of(workload)
        self._is_routed = np.array([layer.is_routed for layer in workload.layers])
        self._is_router = np.array([layer.op == "TopK" for layer in workload.layers])
        self._fitted: dict[tuple[int, LayerPlan], LayerPlan] = {}
        self._costed: dict[tuple[int, LayerPlan], CostedLayer] = {}
        self.read_pj_per_bit = np.array([memory.read_pj_per_bit for memory in self.memories])
        self.write_pj_per_bit = np.array([memory.write_pj_per_bit for memory in self.memories])
        self.link_pj_per_bit = np.array([link.pj_per_bit for link in accelerator.links])

    def fit(self, index: int, plan: LayerPlan) -> LayerPlan:
        key = self.identical[index], plan
        return self._fitted.get(key) or _keep(self._fitted, key, self.fitter.fit(index, plan))

    def cost(self, plan: Plan) -> CostedPlan:
        """Fills in the costs of a plan whose tiles `fit`."""
        keys = list(zip(self.identical, plan.layers, strict=True))
        layers = list(map(self._costed.get, keys))
        for index in [index for index, layer in enumerate(layers) if layer is None]:
            key = keys[index]
            layers[index] = self._costed.get(key) or _keep(self._costed, key, self._cost_layer(index, key[1]))
        return CostedPlan(plan, cast(list[CostedLayer], layers))

    def partition_cycles(self, index: int, plan: LayerPlan) -> list[float]:
        """About how long each core computes its partition of a layer, from the first shape of its tiles."""
        partitions, shapes = self.fitter.partitions_of(index, plan)
        points = (partitions["stop"] - partitions["start"]).prod(axis=1, dtype=REAL).tolist()
        return [
            self.costs.cost(index, core, shape, plan.minimize, plan.dataflow).cycles * count / math.prod(shape.extents)
            for core, (shape, *_), count in zip(plan.cores, shapes, points, strict=True)
        ]

    def _cost_layer(self, index: int, plan: LayerPlan) -> CostedLayer:
        partitions, shapes = self.fitter.partitions_of(index, plan)
        costs = self._costs_of(index, plan, shapes, [math.inf] * len(partitions))
        if any(cost.scratch_bits for cost in costs):
            costs = self._costs_of(index, plan, shapes, self.fitter.spare_bits(partitions))
        both = [each for cost in costs for each in (cost, cost.with_weights_kept or cost)]
        port_cycles = np.zeros((len(both), self.machine.core_ports.shape[1]), NUMBER)
        if plan.cores and port_cycles.size:
            for row, core, cost in zip(
                port_cycles, np.repeat(plan.cores, 2 * partitions["shape_count"]), both, strict=True
            ):
                row[: len(self._ports[core])] = [cost.port_cycles.get(port, 0) for port in self._ports[core]]
        return CostedLayer(
            tile_count=int(partitions["tile_count"].sum()),
            partition_count=len(partitions),
            partitions=partitions.tobytes(),
            cycles=np.array([cost.cycles for cost in both], NUMBER).tobytes(),
            port_cycles=port_cycles.tobytes(),
            energy_pj=np.array([cost.energy_pj for cost in both], REAL).tobytes(),
            weight_layouts=np.array([cost.weight_layout for cost in costs], NUMBER).tobytes(),
            scratch_bits=np.array([cost.scratch_bits for cost in costs], NUMBER).tobytes(),
            shapes=[shape for partition_shapes in shapes for shape in partition_shapes],
            costs=both,
        )

    def _costs_of(
        self, index: int, plan: LayerPlan, shapes: list[list[TileShape]], spare_bits: Sequence[float]
    ) -> list[TileCost]:
        return [
            self.costs.cost(index, core, shape, plan.minimize, plan.dataflow, spare)
            for core, partition_shapes, spare in zip(plan.cores, shapes, spare_bits, strict=False)
            for shape in partition_shapes
        ] or [self.costs.on_host(index)]

    def cost_excerpt(self, plan: Plan, indices: Iterable[int]) -> CostedPlan:
        """The same, with only these layers."""
        layers = [_NO_TILES] * len(plan.layers)
        for index in indices:
            key = self.identical[index], plan.layers[index]
            layers[index] = self._costed.get(key) or _keep(self._costed, key, self._cost_layer(index, key[1]))
        return CostedPlan(plan, layers)

    def simulate(
        self, job: CostedPlan, most_accesses: int = MOST_ACCESSES, keep_ranges: bool = False, seams: Seams | None = None
    ) -> Outcome:
        """One frame of each network, from a cold start. An excerpt has `seams`."""
        cores, width = self.machine.core_ports.shape
        tile_counts, partition_counts, packed, *timing, energies, scratch, _, _ = zip(*job.layers, strict=True)
        partitions = np.frombuffer(bytearray().join(packed), PARTITION)
        # Identical layers share their partitions.
        partitions["layer"] = np.arange(len(partition_counts)).repeat(partition_counts)
        cycles, port_cycles, layouts = (np.frombuffer(b"".join(each), NUMBER) for each in timing)
        try:
            if sum(tile_counts) > MOST_TILES:
                raise TooFine(f"more than {MOST_TILES:,} tiles")
            tiling, layout, cuts = self._tiler.tile(
                partitions,
                np.frombuffer(b"".join(scratch), NUMBER),
                most_accesses,
                keep_ranges,
            )
        except TooFine as excess:
            raise InputError(
                f"{self.workload.name} on {self.accelerator.name}: the plan, of {sum(tile_counts):,} tiles, passes the "
                f"limit with {excess}. Use larger memories, or larger tiles."
            ) from None
        if seams:
            seams.mark(tiling.blocks)
        order = order_tiles(tiling, cycles[::2].copy(), _stack_of_layer(job.plan.stacks), self.machine, cores)
        durations = Durations(cycles, port_cycles.reshape(len(cycles), width), layouts)
        return self.simulate_in_order(
            Tiled(job, layout, cuts, durations, np.frombuffer(b"".join(energies), REAL)), tiling, order
        )

    def simulate_in_order(self, tiled: Tiled, tiling: Tiling, order: Array, frames: Frames | None = None) -> Outcome:
        """Runs tiles in this order. Of several frames, the figures are those of them all, and no room off-chip."""
        plan = tiled.job.plan
        try:
            residencies = plan_residencies(tiling, order, self.machine, overlaps=plan.prefetch != 0)
        except NoRoom as full:
            raise PreloadsTooLarge(
                f"{self.accelerator.name}: the preloaded weights of {self.workload.name} leave no room in memory "
                f"{self.memories[full.memory].name}. Preload fewer layers, or make the memory larger."
            ) from None
        for memory, offchip in enumerate(self.accelerator.offchip, self.on_chip_count):
            if offchip.cache:
                addresses = frames.block_origins if frames else np.arange(len(tiling.blocks), dtype=INDEX)
                note_misses(offchip.cache, memory, residencies.residencies, addresses)
        latency, run = simulate_events(
            tiling,
            tiled.durations,
            order,
            self.machine,
            residencies,
            UNBOUNDED if plan.prefetch is None else min(plan.prefetch, UNBOUNDED),
            self.backing_stores.fixed_bits,
            self._kernels(plan, tiling, frames),
            self._routers(tiling, order, frames) if self._is_routed.any() else NONE,
            frames,
        )
        read_bits, written_bits = run.memories["read_bits"], run.memories["written_bits"]
        energy_terms = (
            run.cost_counts * tiled.energies_pj,
            read_bits * self.read_pj_per_bit + written_bits * self.write_pj_per_bit,
            run.flows.resources["bits"][: len(self.link_pj_per_bit)] * self.link_pj_per_bit,
        )
        energy_pj = np.concatenate(energy_terms).sum() + static_pj(self.accelerator, tiling, run, 0, latency)
        peaks = run.memories["peak_bits"].tolist()
        figures = Figures(
            int(latency),
            float(energy_pj),
            sum(peaks[: self.on_chip_count]),
            0 if frames else self.excess_bits(peaks[self.on_chip_count :]),
        )
        return Outcome(figures, tiled, tiling, order, residencies, run, frames)

    def excess_bits(self, offchip_peaks: Sequence[int]) -> int:
        return sum(max(peak - size, 0) for peak, size in zip(offchip_peaks, self._offchip_bits, strict=True))

    def _kernels(self, plan: Plan, tiling: Tiling, frames: Frames | None) -> Array:
        """What is launched for each tile: its layer, or its stack. Each frame launches it anew."""
        software = self.accelerator.software
        layers = tiling.partitions["layer"][tiling.tiles["partition"][: None if software.launch_cycles else 0]]
        kernels = _stack_of_layer(plan.stacks)[layers] if software.launch_per == "stack" else layers
        return cast(Array, kernels + len(plan.layers) * frames.tile_frames if frames and len(kernels) else kernels)

    def _routers(self, tiling: Tiling, order: Array, frames: Frames | None) -> Array:
        """For each tile of a routed expert, the last tile of a TopK before it in its frame."""
        if frames:
            order = order[np.argsort(frames.tile_frames[order], kind="stable")]
        layers = tiling.partitions["layer"][tiling.tiles["partition"][order]]
        last = np.maximum.accumulate(np.where(self._is_router[layers], np.arange(len(order)), NONE))
        routers = np.empty_like(order)
        routers[order] = np.where(self._is_routed[layers] & (last != NONE), order[last], NONE)
        return routers


@lru_cache(maxsize=1)  # a calibration runs many small workloads on one chip, and a large chip's routes take much room
def _machine(accelerator: Accelerator) -> tuple[tuple[Memory, ...], Machine]:
    memories = memories_of(accelerator)
    return memories, machine_of(accelerator, memories)


@lru_cache(maxsize=256)
def _stack_of_layer(stacks: tuple[tuple[int, ...], ...]) -> Array:
    numbers = {layer: number for number, stack in enumerate(stacks) for layer in stack}
    return np.array([numbers[layer] for layer in range(len(numbers))], INDEX)


def _keep(cache: dict[tuple[int, LayerPlan], Value], key: tuple[int, LayerPlan], value: Value) -> Value:
    if len(cache) > _CACHED_LAYER_PLANS:
        cache.clear()
    cache[key] = value
    return value


def _port_of(core_type: CoreType, core: int, memory: Memory, port: int) -> tuple[str, int]:
    role = next(role for each, role in memory.serves if each == core)
    return core_type.outermost(role).name, port
