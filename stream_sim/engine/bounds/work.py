"""The time that the cores need for the layers."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from stream_sim.engine.bounds.layers import CorePort, LeastCost, least_cost, room_of
from stream_sim.engine.bounds.model import Limit
from stream_sim.engine.bounds.sharing import least_time
from stream_sim.engine.cost.operation import Operation, operation_of
from stream_sim.model.hardware.core_names import name_cores
from stream_sim.model.loops import Extents
from stream_sim.model.mapping.constraints import Constraints
from stream_sim.support.jit import Array

_LEAST_PRICE = 1e-6  # a core with less has time to spare


class ComputeWork:
    def __init__(self, constraints: Constraints, frames: Sequence[float] = ()) -> None:
        """With `frames`, each layer runs so many times in a stream, and may find its weights in the array."""
        cores = constraints.accelerator.cores
        self._layers, self._rules = constraints.workload.layers, constraints.rules
        self.costs: dict[int, LeastCost] = {}  # of the layers on the chip
        self._cycles = np.full((len(self._layers), len(cores)), np.inf)
        types = list(dict.fromkeys(cores))
        self._type_of = type_of = [types.index(core) for core in cores]
        self.port_cycles: dict[CorePort, Array] = defaultdict(lambda: np.zeros((len(self._layers), len(types))))
        for index, (layer, rule) in enumerate(zip(self._layers, self._rules, strict=True)):
            if rule.cores and (not frames or frames[index]):
                allowed = sorted({type_of[core] for core in rule.cores})
                dataflow = rule.dataflow if isinstance(rule.dataflow, int) else None
                own_types = tuple(types[n] for n in allowed)
                operation = _with_weights_kept(operation_of(layer)) if frames else operation_of(layer)
                cost = least_cost(operation, layer.dims, own_types, dataflow, room_of(layer))
                cost = cost.times(layer.visible_share) if layer.mask else cost
                self.costs[index] = cost = cost.repeated(frames[index]) if frames else cost
                self._cycles[index, list(rule.cores)] = [cost.cycles[allowed.index(type_of[c])] for c in rule.cores]
                for core_type, loads in zip(allowed, cost.port_cycles, strict=True):
                    for port, cycles in loads.items():
                        self.port_cycles[port][index, core_type] = cycles
        teams = defaultdict(list)  # cores that are alike for every layer work as one faster core
        for core, column in enumerate(self._cycles.T):
            teams[column.tobytes()].append(core)
        self._teams = list(teams.values())

    def limit_of(self, points: dict[int, Extents]) -> Limit:
        """For a box of each of these layers."""
        rows = [index for index in points if index in self.costs and min(self.costs[index].cycles)]  # 0 is unknown
        if not rows:
            return Limit("cores", "cores", 0.0)
        shares = np.array([self._share(index, points[index]) for index in rows])
        by_team = self._cycles[np.ix_(rows, [team[0] for team in self._teams])] / [len(team) for team in self._teams]
        cycles, prices = least_time(by_team * shares[:, None])
        busy = [core for team, price in zip(self._teams, prices, strict=True) if price > _LEAST_PRICE for core in team]
        return Limit("cores", name_cores(busy), cycles)

    def least_price(self, prices: dict[CorePort, Array]) -> float:
        """Of all layers' port cycles, given the price of a cycle of each port on each core."""
        costs = np.where(np.isfinite(self._cycles), 0.0, np.inf)
        for port, cycles in self.port_cycles.items():
            costs += cycles[:, self._type_of] * prices[port]
        return float(costs[list(self.costs)].min(axis=1).sum())

    def partition_limits(self) -> list[Limit]:
        """A layer whose split is pinned runs on no more cores than it has partitions. Only the longest matters."""
        limits = [
            Limit("cores", f'the largest part of "{layer.name}"', cycles / math.prod(n for _, n in rule.split))
            for layer, rule, cycles in zip(self._layers, self._rules, self._cycles.min(axis=1).tolist(), strict=True)
            if cycles < math.inf and rule.split is not None
        ]
        return sorted(limits, key=lambda limit: -limit.cycles)[:1]

    def _share(self, index: int, box: Extents) -> float:
        """A partition of a layer may fill the lanes that the whole must leave idle."""
        dims = self._layers[index].dims
        if box != dims and self._layers[index].mask:  # which may hide all of the box
            return 0.0
        return 1.0 if box == dims else math.prod(box) / math.prod(dims) * self.costs[index].fill


def _with_weights_kept(operation: Operation) -> Operation:
    kept = (x._replace(passes=0) if x.role == x.inner_role == "weights" else x for x in operation.operands)
    return operation._replace(operands=tuple(kept))
