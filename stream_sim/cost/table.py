"""The cost of a tile on a core, worked out once for each shape and core type."""

from typing import NamedTuple

from stream_sim.cost.mapper import best_cost
from stream_sim.cost.model import Nest, TileCost, nest_of
from stream_sim.hardware.model import Accelerator
from stream_sim.loops import Extents
from stream_sim.mapping.model import Goal
from stream_sim.workload.model import Workload


class TileShape(NamedTuple):
    extents: Extents
    begins: bool = True  # its reduction; else it takes up partial sums
    ends: bool = True  # its reduction; else it leaves partial sums


class CostTable:
    """Layers that differ only in name share their entries, as do cores of one type."""

    def __init__(self, workload: Workload, accelerator: Accelerator) -> None:
        self._cores = accelerator.cores
        self._core_class = [self._cores.index(core) for core in self._cores]
        self._nests = [nest_of(layer) for layer in workload.layers]
        classes: dict[Nest, int] = {}
        self._nest_class = [classes.setdefault(nest, len(classes)) for nest in self._nests]
        self._costs: dict[tuple[object, ...], TileCost] = {}

    def cost(self, layer: int, core: int, shape: TileShape, goal: Goal, dataflow: int | None) -> TileCost:
        key = (self._nest_class[layer], self._core_class[core], shape, goal, dataflow)
        if key not in self._costs:
            self._costs[key] = best_cost(self._nests[layer], self._cores[core], *shape, goal, dataflow)
        return self._costs[key]
