"""Cuts a tile smaller until it fits its cores: along output channels and space, and at last the reduction."""

import math
from contextlib import suppress
from copy import copy
from functools import lru_cache

import numpy as np

from stream_sim.engine.cost.modelled import largest_tile
from stream_sim.engine.cost.table import CostTable, Refused, TooSmall
from stream_sim.engine.tiling.nests import UNBOUNDED, Nests, new_slots
from stream_sim.engine.tiling.partitions import partitions_of, sites_of
from stream_sim.engine.tiling.plan import LayerPlan
from stream_sim.engine.tiling.walk import measure_room
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.hardware.memories import Memory
from stream_sim.model.loops import CHANNEL_LOOPS, OUTPUTS, OX, REDUCTION_LOOPS, SPACE_LOOPS, C, Extents, G, K
from stream_sim.model.workload.network import Layer, Workload
from stream_sim.support.errors import InputError
from stream_sim.support.jit import NONE, NUMBER, Array, copy_of

MOST_TILES = 2_000_000
_OUTPUT_LOOPS = CHANNEL_LOOPS + SPACE_LOOPS
_ALL_LOOPS = _OUTPUT_LOOPS + REDUCTION_LOOPS
_WORTHWHILE = 0.9  # a cut must leave less than this share of the need to be taken before one that idles PEs


class Fitter:
    def __init__(
        self, workload: Workload, accelerator: Accelerator, memories: tuple[Memory, ...], nests: Nests, costs: CostTable
    ) -> None:
        self._workload, self._accelerator, self._nests, self._costs = workload, accelerator, nests, costs
        self._memories, self.sites = memories, sites_of(accelerator, memories)
        self._capacity_bits = np.array([UNBOUNDED if p.kind == "offchip" else p.capacity_bits for p in memories])
        self._slots = new_slots(nests)
        layers, sites = workload.layers, self.sites  # not `self`, whose mappers a cycle would keep alive
        # A plan is costed soon after it is fitted.
        self.partitions_of = lru_cache(256)(lambda index, plan: partitions_of(index, layers[index], plan, sites))

    def fit(self, index: int, plan: LayerPlan) -> LayerPlan:
        """The plan with a tile that fits. A loop that the tile does not cut gets the layer's size."""
        layer = self._workload.layers[index]
        plan = _with_tile(layer, plan, plan.tile)
        if not plan.cores:
            return plan
        partitions = self._partitions(index, plan)
        if partitions["step_count"].sum() > MOST_TILES or self._overflow(partitions).any():
            plan = self._fit_memories(index, plan, partitions)
        if any(self._costs.limits_tiles[core] for core in plan.cores):
            plan = self._fit_instances(index, plan)
        return self._fit_models(index, plan) if any(self._costs.may_refuse[core] for core in plan.cores) else plan

    def at_whole_bits(self) -> "Fitter":
        """Its tiles fit however their operands are cut, though each compressed block rounds up to whole bits."""
        other, tensors = copy(self), copy_of(self._nests.tensors)
        tensors["bits"] = np.ceil(tensors["bits"])
        other._nests = self._nests._replace(tensors=tensors)
        return other

    def alike_cores(self) -> list[int]:
        """For each core, the first that fits the same tiles: of its type, with memories of the same sizes."""
        first: dict[object, int] = {}
        return [
            first.setdefault((core, *((site.memories.index(n), self._capacity_bits[n]) for n in site.memories)), index)
            for index, (core, site) in enumerate(zip(self._accelerator.cores, self.sites, strict=False))
        ]

    def check_room(self, index: int, plan: LayerPlan) -> None:
        """Raises the error for cores that cannot hold even a layer's smallest tile."""
        layer, partitions, needs = self._workload.layers[index], self._partitions(index, plan), []
        for loops in (_OUTPUT_LOOPS, _ALL_LOOPS):
            smallest = _probe(layer, _at_most(layer, plan, dict.fromkeys(loops, 1)), partitions)
            if not self._overflow(smallest).any():
                return
            needs.append(self._room_bits(smallest))
        capacity_bits = self._capacity_bits[partitions["memories"]]
        raise self._no_room(layer, partitions, min(needs, key=lambda bits: (bits / capacity_bits).max()))

    def spare_bits(self, partitions: Array) -> list[int]:
        """For each partition, the room that its largest tile leaves where outputs lie."""
        return list((self._capacity_bits[partitions["memories"]] - self._room_bits(partitions))[:, OUTPUTS].tolist())

    def _fit_memories(self, index: int, plan: LayerPlan, partitions: Array) -> LayerPlan:
        layer = self._workload.layers[index]
        self.check_room(index, plan)
        lanes = self._costs.lanes(index, plan.cores[0], _extents(layer, plan), plan.dataflow)
        # The reduction stays whole as long as a tile that fills the array can fit without cutting it.
        filling = _at_most(layer, plan, {loop: lanes[loop] for loop in _OUTPUT_LOOPS})
        loops = _ALL_LOOPS if self._overflow(_probe(layer, filling, partitions)).any() else _OUTPUT_LOOPS
        start, tries = plan, [_OUTPUT_LOOPS if C in loops else _ALL_LOOPS]
        while True:
            overflow = self._overflow(_probe(layer, plan, partitions))
            if not overflow.any():
                partitions = self._partitions(index, plan)
                self._check_tile_count(layer, partitions)
                overflow = self._overflow(partitions)
                if not overflow.any():
                    return plan
            if smaller := self._best_cut(layer, plan, partitions, loops, lanes, overflow):
                plan = smaller
            elif tries:  # partial sums can need more room than a short reduction does
                plan, loops = start, tries.pop()
            else:
                raise self._no_room(layer, partitions, self._room_bits(partitions))

    def _fit_instances(self, index: int, plan: LayerPlan) -> LayerPlan:
        """An outermost memory in several instances must hold each one's share, which only the mapper knows."""
        layer = self._workload.layers[index]
        while shortage := self._shortage(index, plan, Refused):
            options = []
            for loop in (
                loop for loop in _ALL_LOOPS if _extents(layer, plan)[loop] > 1 and loop not in layer.uncut_loops
            ):
                smaller = _at_most(layer, plan, {loop: math.ceil(_extents(layer, plan)[loop] / 2)})
                left = self._shortage(index, smaller, Refused)
                if left is None or left.ratio < shortage.ratio:
                    options.append((loop in REDUCTION_LOOPS, left.ratio if left else 0, loop, smaller))
            if not options:
                raise shortage
            plan = min(options)[-1]
        partitions = self._partitions(index, plan)
        self._check_tile_count(layer, partitions)
        return self.fit(index, plan) if self._overflow(partitions).any() else plan

    def _fit_models(self, index: int, plan: LayerPlan) -> LayerPlan:
        """A user's cost model may refuse a tile."""
        layer, refusals = self._workload.layers[index], []

        def with_tile(tile: Extents) -> LayerPlan:
            return _at_most(layer, plan, {n: size for n, size in enumerate(tile) if size < _extents(layer, plan)[n]})

        def runs(tile: Extents) -> bool:
            try:
                return self._shortage(index, with_tile(tile)) is None
            except Refused as refusal:
                refusals.append(refusal)
                return False

        if runs(_extents(layer, plan)):
            return plan
        if (tile := largest_tile(layer, _extents(layer, plan), runs)) is None:
            raise refusals[0]
        return self.fit(index, with_tile(tile))

    def _shortage(self, index: int, plan: LayerPlan, *ignored: type[Exception]) -> TooSmall | None:
        _, shapes = self.partitions_of(index, plan)
        try:
            for core, partition_shapes in zip(plan.cores, shapes, strict=True):
                for shape in partition_shapes:
                    with suppress(*ignored):
                        self._costs.cost(index, core, shape, plan.minimize, plan.dataflow)
        except TooSmall as shortage:
            return shortage
        return None

    def _partitions(self, index: int, plan: LayerPlan) -> Array:
        return self.partitions_of(index, plan)[0]

    def _room_bits(self, partitions: Array) -> Array:
        room_bits = np.zeros(partitions["memories"].shape, NUMBER)
        measure_room(self._nests, partitions, self._slots.copy(), room_bits)
        return room_bits

    def _overflow(self, partitions: Array) -> Array:
        return self._room_bits(partitions) > self._capacity_bits[partitions["memories"]]

    def _best_cut(
        self, layer: Layer, plan: LayerPlan, partitions: Array, loops: tuple[int, ...], lanes: Extents, overflow: Array
    ) -> LayerPlan | None:
        """Halves the loop that frees most, and where it can, one that still fills the array."""
        need = self._room_bits(_probe(layer, plan, partitions))[overflow].sum()
        extents, options = _extents(layer, plan), []
        for order, loop in enumerate(loops):
            size, step = extents[loop], lanes[loop]
            if size > 1 and loop not in layer.uncut_loops:
                half = step * math.ceil(size / 2 / step) if size > step else math.ceil(size / 2)
                smaller = _at_most(layer, plan, {loop: half})
                left = self._room_bits(_probe(layer, smaller, partitions))[overflow].sum()
                is_good = size > step and left < _WORTHWHILE * need
                options.append((not is_good, loop == layer.online_loop and is_good, left, order, smaller))
        return min(options)[-1] if options else None

    def _check_tile_count(self, layer: Layer, partitions: Array) -> None:
        if (count := partitions["step_count"].sum()) > MOST_TILES:
            raise InputError(
                f'{self._workload.name}: layer "{layer.name}" would run as {count:,} tiles on '
                f"{self._accelerator.name}, and the limit is {MOST_TILES:,}. Use larger tiles or larger memories."
            )

    def _no_room(self, layer: Layer, partitions: Array, room_bits: Array) -> InputError:
        shortage = room_bits - self._capacity_bits[partitions["memories"]]
        worst = np.unravel_index(shortage.argmax(), shortage.shape)
        memory = self._memories[partitions["memories"][worst]]
        return InputError(
            f'{self._accelerator.name}: memory {memory.name} cannot hold layer "{layer.name}" '
            f"of {self._workload.name}. Its smallest tile needs {room_bits[worst]:,} bits there, "
            f"and the memory has {memory.capacity_bits:,}. "
            "Make the memory larger, or run the layer on another core."
        )


def _extents(layer: Layer, plan: LayerPlan) -> Extents:
    return tuple(map(min, plan.tile, plan.partition(layer.dims)))


def _at_most(layer: Layer, plan: LayerPlan, sizes: dict[int, int]) -> LayerPlan:
    tile = (size if n in layer.uncut_loops else min(size, sizes.get(n, size)) for n, size in enumerate(plan.tile))
    return _with_tile(layer, plan, tuple(tile))


def _with_tile(layer: Layer, plan: LayerPlan, tile: Extents) -> LayerPlan:
    partition = plan.partition(layer.dims)
    sizes = [size if size < most else whole for size, most, whole in zip(tile, partition, layer.dims, strict=True)]
    # Some channels of each of several groups are not one range of the channel axis.
    if layer.kind == "conv" and partition[G] > 1 and any(min(sizes[n], partition[n]) < layer.dims[n] for n in (K, C)):
        sizes[G] = 1
    is_striped = (
        sizes[OX] < partition[OX]
    )  # else neither choice makes a difference, and plans that are the same are equal
    first_stripe = plan.first_stripe if is_striped and plan.first_stripe < sizes[OX] else 0
    return plan._replace(tile=tuple(sizes), first_stripe=first_stripe, scan=plan.scan if is_striped else "rows")


def _probe(layer: Layer, plan: LayerPlan, partitions: Array) -> Array:
    """On each core, the one tile likely to need most: in the middle of the layer, and ending its reduction."""
    dims, extents = np.array(layer.dims), np.array(_extents(layer, plan))
    start, reduction = (dims - extents) // 2, list(REDUCTION_LOOPS)
    start[reduction] = (dims - extents)[reduction]
    probe = copy_of(partitions)
    probe["start"], probe["stop"], probe["tile"], probe["first_tile"] = start, start + extents, extents, extents
    probe["step_count"], probe["cut_count"], probe["first_partial"] = 1, 0, 0 if start[reduction].any() else NONE
    return probe
