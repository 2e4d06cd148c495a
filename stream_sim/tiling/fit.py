"""Cuts a tile smaller until it fits its cores: along output channels and space, and at last the reduction."""

import math

import numpy as np

from stream_sim.cost.table import CostTable, TileShape
from stream_sim.errors import InputError
from stream_sim.hardware.model import Accelerator
from stream_sim.hardware.places import places_of
from stream_sim.jit import NONE, NUMBER, Array
from stream_sim.loops import CHANNEL_LOOPS, REDUCTION_LOOPS, ROLES, SPACE_LOOPS, C, Extents, G, K
from stream_sim.tiling.nests import UNBOUNDED, Nests, new_slots
from stream_sim.tiling.parts import largest_part, parts_of, sites_of
from stream_sim.tiling.plan import LayerPlan
from stream_sim.tiling.walk import measure_room
from stream_sim.workload.model import Layer, Workload

MOST_TILES = 2_000_000
_OUTPUT_LOOPS = CHANNEL_LOOPS + SPACE_LOOPS
_WORTHWHILE = 0.9  # a cut must leave less than this share of the need to be taken before one that idles PEs


class Fitter:
    def __init__(self, workload: Workload, accelerator: Accelerator, nests: Nests, costs: CostTable) -> None:
        self._workload, self._accelerator, self._nests, self._costs = workload, accelerator, nests, costs
        self._places = places_of(accelerator)
        self._sites = sites_of(accelerator, self._places)
        self._capacity_bits = np.array([place.capacity_bits or UNBOUNDED for place in self._places])
        self._slots = new_slots(nests)

    def fit(self, index: int, plan: LayerPlan) -> LayerPlan:
        """The plan with a tile that fits. A loop that the tile does not cut gets the layer's size."""
        layer = self._workload.layers[index]
        plan = _with_tile(layer, plan, plan.tile)
        parts = self._parts(index, plan)
        if not plan.cores or (parts["tile_count"].sum() <= MOST_TILES and not self._overflow(parts).any()):
            return plan
        loops = self._loops_to_cut(index, plan, parts)
        part = largest_part(layer.dims, plan.split)
        unrolled = self._costs.cost(index, plan.cores[0], TileShape(part), "latency", plan.dataflow).unrolled
        while True:
            overflow = self._overflow(_probe(layer, plan, parts))
            if not overflow.any():
                parts = self._parts(index, plan)
                self._check_tile_count(layer, parts)
                overflow = self._overflow(parts)
                if not overflow.any():
                    return plan
            smaller = self._best_cut(layer, plan, parts, loops, unrolled, overflow)
            if smaller is None and C in loops:
                raise self._no_room(layer, parts, self._room_bits(parts))
            plan, loops = (plan, _OUTPUT_LOOPS + REDUCTION_LOOPS) if smaller is None else (smaller, loops)

    def check_room(self, index: int, core: int) -> None:
        """Raises the error for a core that cannot hold even a layer's smallest tile."""
        plan = LayerPlan((core,), (), self._workload.layers[index].dims)
        self._loops_to_cut(index, plan, self._parts(index, plan))

    def _parts(self, index: int, plan: LayerPlan) -> Array:
        return parts_of(index, self._workload.layers[index], plan, self._sites)[0]

    def _room_bits(self, parts: Array) -> Array:
        room_bits = np.zeros((len(parts), len(ROLES)), NUMBER)
        measure_room(self._nests, parts, self._slots, room_bits)
        return room_bits

    def _overflow(self, parts: Array) -> Array:
        return self._room_bits(parts) > self._capacity_bits[parts["places"]]

    def _loops_to_cut(self, index: int, plan: LayerPlan, parts: Array) -> tuple[int, ...]:
        layer, needs = self._workload.layers[index], []
        for loops in (_OUTPUT_LOOPS, _OUTPUT_LOOPS + REDUCTION_LOOPS):
            tile = tuple(1 if n in loops and n not in layer.whole_loops else s for n, s in enumerate(plan.tile))
            smallest = _probe(layer, plan._replace(tile=tile), parts)
            if not self._overflow(smallest).any():
                return loops
            needs.append(self._room_bits(smallest))
        raise self._no_room(
            layer, parts, min(needs, key=lambda bits: (bits / self._capacity_bits[parts["places"]]).max())
        )

    def _best_cut(
        self,
        layer: Layer,
        plan: LayerPlan,
        parts: Array,
        loops: tuple[int, ...],
        unrolled: Extents,
        overflow: Array,
    ) -> LayerPlan | None:
        """Halves the loop that frees most, and where it can, one that still fills the array."""
        need = self._room_bits(_probe(layer, plan, parts))[overflow].sum()
        extents = np.minimum(plan.tile, largest_part(layer.dims, plan.split)).tolist()
        options: list[tuple[bool, int, int, LayerPlan]] = []
        for loop in loops:
            size, step = extents[loop], unrolled[loop]
            if size > 1 and loop not in layer.whole_loops:
                half = step * math.ceil(size / 2 / step) if size > step else math.ceil(size / 2)
                smaller = _with_tile(layer, plan, (*plan.tile[:loop], half, *plan.tile[loop + 1 :]))
                left = self._room_bits(_probe(layer, smaller, parts))[overflow].sum()
                options.append((not (size > step and left < _WORTHWHILE * need), left, len(options), smaller))
        return min(options)[-1] if options else None

    def _check_tile_count(self, layer: Layer, parts: Array) -> None:
        if (count := parts["tile_count"].sum()) > MOST_TILES:
            raise InputError(
                f'{self._workload.name}: layer "{layer.name}" would run as {count:,} tiles on '
                f"{self._accelerator.name}, and the limit is {MOST_TILES:,}. Use larger tiles or larger memories."
            )

    def _no_room(self, layer: Layer, parts: Array, room_bits: Array) -> InputError:
        shortage = room_bits - self._capacity_bits[parts["places"]]
        worst = np.unravel_index(shortage.argmax(), shortage.shape)
        place = self._places[parts["places"][worst]]
        return InputError(
            f'{self._accelerator.name}: memory {place.name} cannot hold layer "{layer.name}" of {self._workload.name}. '
            f"Its smallest tile needs {room_bits[worst]:,} bits there, and the memory has {place.capacity_bits:,}. "
            "Make the memory larger, or run the layer on another core."
        )


def _with_tile(layer: Layer, plan: LayerPlan, tile: Extents) -> LayerPlan:
    part = largest_part(layer.dims, plan.split)
    sizes = [size if size < most else whole for size, most, whole in zip(tile, part, layer.dims, strict=True)]
    # Some channels of each of several groups are not one range of the channel axis.
    if layer.kind == "conv" and part[G] > 1 and any(min(sizes[n], part[n]) < layer.dims[n] for n in (K, C)):
        sizes[G] = 1
    return plan._replace(tile=tuple(sizes))


def _probe(layer: Layer, plan: LayerPlan, parts: Array) -> Array:
    """On each core, the one tile likely to need most: in the middle of the layer, and ending its reduction."""
    dims = np.array(layer.dims)
    extents = np.minimum(plan.tile, largest_part(layer.dims, plan.split))
    start, reduction = (dims - extents) // 2, list(REDUCTION_LOOPS)
    start[reduction] = (dims - extents)[reduction]
    probe = parts.copy()
    probe["start"], probe["stop"], probe["tile"] = start, start + extents, extents
    probe["tile_count"], probe["cut_count"], probe["first_partial"] = (
        1,
        0,
        0 if start[reduction].any() else NONE,
    )
    return probe
