"""From a plan to its figures: tiles, their order, the copies of blocks, and the play of events."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar, cast

import numpy as np

from stream_sim.cost.operation import TileShape
from stream_sim.cost.table import CostTable, TileCost
from stream_sim.errors import InputError
from stream_sim.hardware.model import Accelerator, CoreType
from stream_sim.hardware.places import Place, places_of
from stream_sim.jit import INDEX, NONE, NUMBER, REAL, Array
from stream_sim.schedule.copies import NoRoom, plan_copies
from stream_sim.schedule.kernel import play
from stream_sim.schedule.ledger import Copies
from stream_sim.schedule.machine import budgets_of, machine_of
from stream_sim.schedule.order import order_tiles
from stream_sim.schedule.run import Durations, Run
from stream_sim.tiling.fit import MOST_TILES, Fitter
from stream_sim.tiling.homes import homes_of
from stream_sim.tiling.nests import UNBOUNDED, nests_of
from stream_sim.tiling.plan import LayerPlan, Plan
from stream_sim.tiling.tiler import Layout, Tiler, Tiling, TooFine
from stream_sim.tiling.walk import PART
from stream_sim.workload.model import Workload
from stream_sim.workload.twins import twins_of
from stream_sim.workload.unknown import check_known

MOST_ACCESSES = 20_000_000
_CACHED_LAYER_PLANS = 50_000
Value = TypeVar("Value")


class PreloadsTooLarge(InputError):
    """Smaller tiles might leave them room."""


class PricedLayer(NamedTuple):
    """A layer's parts and shapes of tile, as bytes since those join fastest."""

    tile_count: int
    part_count: int
    parts: bytes
    cycles: bytes
    budget_cycles: bytes
    energy_pj: bytes
    scratch_bits: bytes
    shapes: list[TileShape]
    costs: list[TileCost]


class Job(NamedTuple):
    """A plan with all its costs filled in."""

    plan: Plan
    layers: list[PricedLayer]

    @property
    def tile_count(self) -> int:
        return sum(layer.tile_count for layer in self.layers)


class Figures(NamedTuple):
    latency_cycles: int
    energy_pj: float
    peak_memory_bits: int
    excess_bits: int = 0  # by which off-chip memories are too small for the plan


class Outcome(NamedTuple):
    figures: Figures
    tiling: Tiling
    layout: Layout
    cuts: Array
    order: Array
    copies: Copies
    run: Run


class Simulator:
    """One workload on one accelerator. It only ever remembers what anyone would find, so threads may share it."""

    def __init__(self, workload: Workload, accelerator: Accelerator) -> None:
        check_known(workload)
        self.workload, self.accelerator = workload, accelerator
        self.places = places_of(accelerator)
        self.machine = machine_of(accelerator, self.places)
        self.costs = CostTable(workload, accelerator)
        self.static_pj_per_cycle = accelerator.static_pj_per_cycle + math.fsum(
            core.static_pj_per_cycle for core in accelerator.cores
        )
        self.nests = nests_of(workload)
        self.homes = homes_of(workload, accelerator, self.places)
        self.on_chip_count = len(self.places) - len(accelerator.offchip)  # of places
        self._offchip_bits = [memory.size_bits or UNBOUNDED for memory in accelerator.offchip]
        self._tiler = Tiler(self.nests, self.homes)
        self.fitter = Fitter(workload, accelerator, self.places, self.nests, self.costs)
        budgets = budgets_of(self.places)
        self._ports = [  # for each core, the memory and the port behind each of its budgets
            [None if n == NONE else _port_of(accelerator.cores[core], core, *budgets[n]) for n in row]
            for core, row in enumerate(self.machine.core_budgets.tolist())
            if core < len(accelerator.cores)
        ]
        self.twins = twins_of(workload)
        self._fitted: dict[tuple[int, LayerPlan], LayerPlan] = {}
        self._priced: dict[tuple[int, LayerPlan], PricedLayer] = {}
        self._read_pj_per_bit = np.array([place.read_pj_per_bit for place in self.places])
        self._write_pj_per_bit = np.array([place.write_pj_per_bit for place in self.places])
        self._link_pj_per_bit = np.array([link.pj_per_bit for link in accelerator.links])

    def fit(self, index: int, plan: LayerPlan) -> LayerPlan:
        key = self.twins[index], plan
        return self._fitted.get(key) or _keep(self._fitted, key, self.fitter.fit(index, plan))

    def price(self, plan: Plan) -> Job:
        """Fills in the costs of a plan whose tiles `fit`."""
        keys = list(zip(self.twins, plan.layers, strict=True))
        layers = list(map(self._priced.get, keys))
        for index in [index for index, layer in enumerate(layers) if layer is None]:
            key = keys[index]
            layers[index] = self._priced.get(key) or _keep(self._priced, key, self._price_layer(index, key[1]))
        return Job(plan, cast(list[PricedLayer], layers))

    def part_cycles(self, index: int, plan: LayerPlan) -> list[float]:
        """About how long each core computes its part of a layer, from the first shape of its tiles."""
        parts, shapes = self.fitter.parts_of(index, plan)
        points = (parts["stop"] - parts["start"]).prod(axis=1, dtype=REAL).tolist()
        return [
            self.costs.cost(index, core, shape, plan.minimize, plan.dataflow).cycles * count / math.prod(shape.extents)
            for core, (shape, *_), count in zip(plan.cores, shapes, points, strict=True)
        ]

    def _price_layer(self, index: int, plan: LayerPlan) -> PricedLayer:
        parts, shapes = self.fitter.parts_of(index, plan)
        costs = self._costs_of(index, plan, shapes, [math.inf] * len(parts))
        if any(cost.scratch_bits for cost in costs):
            costs = self._costs_of(index, plan, shapes, self.fitter.spare_bits(parts))
        budget_cycles = np.zeros((len(costs), self.machine.core_budgets.shape[1]), NUMBER)
        if plan.cores and budget_cycles.size:
            cores = np.repeat(plan.cores, parts["shape_count"])
            for row, core, cost in zip(budget_cycles, cores, costs, strict=True):
                row[:] = [cost.port_cycles.get(port, 0) if port else 0 for port in self._ports[core]]
        return PricedLayer(
            tile_count=int(parts["tile_count"].sum()),
            part_count=len(parts),
            parts=parts.tobytes(),
            cycles=np.array([cost.cycles for cost in costs], NUMBER).tobytes(),
            budget_cycles=budget_cycles.tobytes(),
            energy_pj=np.array([cost.energy_pj for cost in costs], REAL).tobytes(),
            scratch_bits=np.array([cost.scratch_bits for cost in costs], NUMBER).tobytes(),
            shapes=[shape for part_shapes in shapes for shape in part_shapes],
            costs=costs,
        )

    def _costs_of(
        self, index: int, plan: LayerPlan, shapes: list[list[TileShape]], spare_bits: Sequence[float]
    ) -> list[TileCost]:
        return [
            self.costs.cost(index, core, shape, plan.minimize, plan.dataflow, spare)
            for core, part_shapes, spare in zip(plan.cores, shapes, spare_bits, strict=False)
            for shape in part_shapes
        ] or [self.costs.on_host(index)]

    def simulate(self, job: Job, most_accesses: int = MOST_ACCESSES, keep_ranges: bool = False) -> Outcome:
        plan, (cores, width) = job.plan, self.machine.core_budgets.shape
        tile_counts, part_counts, packed, cycles, budget_cycles, energies, scratch, *_ = zip(*job.layers, strict=True)
        parts = np.frombuffer(bytearray().join(packed), PART)
        parts["layer"] = np.arange(len(part_counts)).repeat(part_counts)  # twins share their parts
        shape_cycles = np.frombuffer(b"".join(cycles), NUMBER)
        durations = Durations(
            shape_cycles, np.frombuffer(b"".join(budget_cycles), NUMBER).reshape(len(shape_cycles), width)
        )
        try:
            if sum(tile_counts) > MOST_TILES:
                raise TooFine(f"more than {MOST_TILES:,} tiles")
            tiling, layout, cuts = self._tiler.tile(
                parts,
                np.frombuffer(b"".join(scratch), NUMBER),
                most_accesses,
                keep_ranges,
            )
            order = order_tiles(tiling, shape_cycles, _stack_of_layer(plan.stacks), self.machine, cores)
            copies = plan_copies(tiling, order, self.machine, overlaps=plan.prefetch != 0)
        except TooFine as excess:
            raise InputError(
                f"{self.workload.name} on {self.accelerator.name}: the plan, of {sum(tile_counts):,} tiles, passes the "
                f"limit with {excess}. Use larger memories, or larger tiles."
            ) from None
        except NoRoom as full:
            raise PreloadsTooLarge(
                f"{self.accelerator.name}: the preloaded weights of {self.workload.name} leave no room in memory "
                f"{self.places[full.place].name}. Preload fewer layers, or make the memory larger."
            ) from None
        depth = UNBOUNDED if plan.prefetch is None else min(plan.prefetch, UNBOUNDED)
        latency, run = play(
            tiling, durations, order, self.machine, copies, depth, len(self._link_pj_per_bit), self.homes.fixed_bits
        )
        energy_terms = (
            run.shape_counts * np.frombuffer(b"".join(energies), REAL),
            run.places["read_bits"] * self._read_pj_per_bit + run.places["written_bits"] * self._write_pj_per_bit,
            run.links["bits"] * self._link_pj_per_bit,
        )
        energy_pj = np.concatenate(energy_terms).sum() + self.static_pj_per_cycle * latency
        peaks = run.places["peak_bits"].tolist()
        offchip = zip(peaks[self.on_chip_count :], self._offchip_bits, strict=True)
        excess_bits = sum(max(peak - size, 0) for peak, size in offchip)
        figures = Figures(int(latency), float(energy_pj), sum(peaks[: self.on_chip_count]), excess_bits)
        return Outcome(figures, tiling, layout, cuts, order, copies, run)


@lru_cache(maxsize=256)
def _stack_of_layer(stacks: tuple[tuple[int, ...], ...]) -> Array:
    numbers = {layer: number for number, stack in enumerate(stacks) for layer in stack}
    return np.array([numbers[layer] for layer in range(len(numbers))], INDEX)


def _keep(cache: dict[tuple[int, LayerPlan], Value], key: tuple[int, LayerPlan], value: Value) -> Value:
    if len(cache) > _CACHED_LAYER_PLANS:
        cache.clear()
    cache[key] = value
    return value


def _port_of(core_type: CoreType, core: int, place: Place, port: int) -> tuple[str, int]:
    role = next(role for each, role in place.serves if each == core)
    return core_type.outermost(role).name, port
