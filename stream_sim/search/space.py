"""The plans that a mapping allows."""

import itertools
import math
from bisect import bisect_left
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar, cast

import numpy as np

from stream_sim.engine.schedule.simulator import Simulator
from stream_sim.engine.tiling.plan import LayerPlan, Plan
from stream_sim.model.loops import INPUTS, OUTPUTS, ROLES
from stream_sim.model.mapping.constraints import Constraints, Stacks
from stream_sim.model.rules import Goal
from stream_sim.model.workload.attention import attentions_of
from stream_sim.model.workload.network import tensor_names
from stream_sim.search.estimates import Estimate, storage_of
from stream_sim.support.errors import InputError
from stream_sim.support.ordering import running_order

PREFETCH_DEPTHS = (0, 1, 2, 4, 8, 16, 64, None)
# As a layer's cut: it is in the stack before, or begins one. That runs in the model's order, as soon as it can, or
# just before its first reader.
JOINED, IN_TURN, EARLY, LATE = range(4)
_MOST_REMEMBERED = 50_000
Value = TypeVar("Value")


class Space:
    """Every choice goes through `settle` or `plan`, so what the mapping pins cannot be overridden."""

    def __init__(self, constraints: Constraints, goals: tuple[Goal, ...]) -> None:
        self.constraints, self.layers = constraints, constraints.workload.layers
        self.simulator = simulator = Simulator(constraints.workload, constraints.accelerator)
        self.goals = goals  # for the mapper, the default first
        self.may_preload = any(rule.preload == "auto" for rule in constraints.rules)
        first: dict[object, int] = {}
        forms = zip(simulator.identical, (replace(rule, match="", where="") for rule in constraints.rules), strict=True)
        self.identical = [first.setdefault(form, index) for index, form in enumerate(forms)]  # under the same rule, too
        self._alike = simulator.fitter.alike_cores()
        estimates = {index: self._estimate(index) for index in first.values()}
        self.estimates = [estimates[first_identical] for first_identical in self.identical]
        self.cores = [tuple(estimate.by_core) for estimate in self.estimates]
        self.on_chip = [index for index, cores in enumerate(self.cores) if cores]
        memories = np.array([site.memories for site in simulator.fitter.sites[:-1]])
        self.capacity_bits: list[list[int]] = simulator.machine.memories["capacity_bits"][
            memories[:, : len(ROLES)]
        ].tolist()  # by role
        self.memories = memories.tolist()
        ways = simulator.machine.ways[0][memories[:, OUTPUTS]][:, memories[:, INPUTS]]
        self.distances = np.where(ways["distance"] < 0, math.inf, ways["distance"])  # between cores
        np.fill_diagonal(self.distances, 0)
        self.cycles_per_bit = _usual_cycles_per_bit(simulator)
        self.storage = storage_of(simulator)
        writers = {out.sources[0].tensor.name: n for n, layer in enumerate(self.layers) for out in layer.outputs}
        self.producers = [sorted({writers[x] for x in tensor_names(y.inputs) if x in writers}) for y in self.layers]
        self.consumers: list[list[int]] = [[] for _ in self.layers]
        for index, producers in enumerate(self.producers):
            for producer in producers:
                self.consumers[producer].append(index)
        self.attentions = [x for x in attentions_of(constraints.workload) if all(self.cores[n] for n in x.layers)]
        changes = np.zeros(len(self.layers) + 1)
        for index, (layer, consumers) in enumerate(zip(self.layers, self.consumers, strict=True)):
            bits = math.prod(layer.output.shape) * layer.output.bits
            changes[index + 1] += bits
            changes[max(consumers, default=index) + 1] -= bits
        self.live_bits: list[float] = changes.cumsum().tolist()  # of earlier results, as each layer begins
        self._known: dict[Hashable, Any] = {}

    def remembered(self, key: Hashable, work_out: Callable[[], Value]) -> Value:
        """Of what follows from the key alone."""
        if (value := self._known.get(key)) is None:
            if len(self._known) > _MOST_REMEMBERED:
                self._known.clear()
            value = self._known[key] = work_out()
        return cast(Value, value)

    def settle(self, index: int, choice: LayerPlan) -> LayerPlan:
        """A layer's plan with all that its rule pins, and a tile that fits."""
        rule, dims = self.constraints.rules[index], self.layers[index].dims
        if rule.split is not None:
            # In the order that the rule lists them, if it leaves no choice of cores.
            cores = self.cores[index] if len(choice.cores) == len(self.cores[index]) else choice.cores
            choice = choice._replace(cores=cores, split=rule.split, shares=rule.shares or ())
        order = rule.order or (() if rule.stationary or rule.scan else choice.order)
        is_routed = self.layers[index].is_routed  # nobody knows beforehand which experts to preload
        settled = LayerPlan(
            cores=choice.cores,
            split=choice.split,
            shares=choice.shares,
            tile=rule.tile_of(choice.partition(dims)) or choice.tile,
            stationary="weights" if order else rule.stationary or choice.stationary,
            scan="rows" if order else rule.scan or choice.scan,
            order=order,
            first_stripe=choice.first_stripe if rule.first_stripe is None else rule.first_stripe,
            minimize=rule.minimize or choice.minimize,
            dataflow=self._dataflow(index),
            preload=choice.preload and not is_routed if rule.preload == "auto" else bool(rule.preload),
        )
        return self.simulator.fit(index, settled)

    def allows(self, index: int, choice: LayerPlan) -> bool:
        """Whether a layer may take these cores and this split, as far as `settle` cannot see to it."""
        layer = self.layers[index]
        return (
            len(choice.cores) in self.partition_counts(index)
            and all(core in self.estimates[index].by_core for core in choice.cores)
            and all(
                partitions <= layer.dims[loop] and loop not in layer.whole_loops for loop, partitions in choice.split
            )
            and (not choice.shares or sum(choice.shares) == layer.dims[choice.split[0][0]])
        )

    def plan(
        self, layers: Sequence[LayerPlan], cuts: Sequence[int], prefetch: int | None, priority: tuple[int, ...] = ()
    ) -> Plan:
        """`cuts[i]` says whether layer i begins a stack, and if so when that runs."""
        pinned = self.constraints.prefetch
        depth = prefetch if pinned is None else None if pinned == "unlimited" else pinned
        if (most := self.constraints.accelerator.software.prefetch) is not None:
            depth = most if depth is None else min(depth, most)
        stacks = self.constraints.stacks or self.remembered(("stacks", *cuts), lambda: self._stacks(cuts))
        given = self.constraints.priority
        return Plan(tuple(layers), stacks, depth, priority if given is None else given)

    def _stacks(self, cuts: Sequence[int]) -> Stacks:
        starts = [index for index, cut in enumerate(cuts) if cut or index == 0]
        stacks = [range(a, b) for a, b in itertools.pairwise([*starts, len(cuts)])]
        if max(cuts) > IN_TURN:
            stacks.sort(key=lambda stack: self._turn(stack, cuts[stack.start]))
            number = {index: n for n, stack in enumerate(stacks) for index in stack}
            awaited = {
                n: {number[x] for index in stack for x in self.producers[index]} - {n} for n, stack in enumerate(stacks)
            }
            stacks = [stacks[n] for n in running_order(awaited)]
        pinned = self.constraints.network_stacks
        taken = {index for stack in pinned for index in stack}
        free = filter(None, (tuple(index for index in stack if index not in taken) for stack in stacks))
        networks = self.simulator.owners.of_layers
        return tuple(sorted((*free, *pinned), key=lambda stack: networks[stack[0]]) if pinned else free)

    def _turn(self, stack: range, cut: int) -> float:
        if cut == LATE:
            return min((n for index in stack for n in self.consumers[index] if n not in stack), default=math.inf) - 0.5
        return -1 if cut == EARLY else stack.start

    def room_bits(self, role: int, cores: frozenset[int]) -> int:
        """Of the memories and buffers that hold a role for these cores."""
        served, on_chip = (
            {(core, ROLES[role]) for core in cores},
            self.simulator.memories[: self.simulator.on_chip_count],
        )
        return self.remembered(
            ("room", role, cores), lambda: sum(x.capacity_bits or 0 for x in on_chip if served.intersection(x.serves))
        )

    def whole(self, index: int, cores: tuple[int, ...]) -> LayerPlan:
        return LayerPlan(cores, (), self.layers[index].dims, minimize=self.goals[0])

    def partition_counts(self, index: int) -> range:
        split = self.constraints.rules[index].split
        if split is None:
            return range(1, len(self.cores[index]) + 1)
        partitions = math.prod(partitions for _, partitions in split)
        return range(partitions, partitions + 1)

    def _dataflow(self, index: int) -> int | None:
        dataflow = self.constraints.rules[index].dataflow
        return dataflow if isinstance(dataflow, int) else None

    def _estimate(self, index: int) -> Estimate:
        """For the rule's cores, less those whose memories cannot hold even the smallest tile or loop nest."""
        rule, layer, fitting, error = self.constraints.rules[index], self.layers[index], set(), None
        for core in dict.fromkeys(self._alike[core] for core in rule.cores or ()):
            try:
                self.simulator.fitter.check_room(index, self.whole(index, (core,)))
                self.simulator.costs.estimate(index, core, layer.dims, self._dataflow(index))
                if self.simulator.costs.may_refuse[core] and not rule.split:
                    whole = self.whole(index, (core,))
                    self.simulator.fit(index, whole._replace(tile=rule.tile_of(layer.dims) or whole.tile))
                fitting.add(core)
            except InputError as no_room:
                error = error or no_room
        usable = {core: self._alike[core] for core in rule.cores or () if self._alike[core] in fitting}
        if error and len(usable) < math.prod(partitions for _, partitions in rule.split or ()):
            raise error
        is_cold = not (rule.preload or self.constraints.workload.timings)
        return Estimate(self.simulator.costs, index, layer, usable, self._dataflow(index), is_cold)


def cuts_of(plan: Plan) -> list[int]:
    return list(_cuts(plan.stacks))


@lru_cache(maxsize=1024)
def _cuts(stacks: Stacks) -> tuple[int, ...]:
    """As few stacks as possible count as moved."""
    cuts, starts = [JOINED] * sum(map(len, stacks)), [stack[0] for stack in stacks]
    in_turn, latest = _longest_rising(starts), -1
    for start in starts:
        latest = start if start in in_turn else latest
        cuts[start] = IN_TURN if start in in_turn else LATE if start < latest else EARLY
    return tuple(cuts)


def _longest_rising(numbers: list[int]) -> set[int]:
    tails: list[int] = []
    before: dict[int, int | None] = {}
    for number in numbers:
        length = bisect_left(tails, number)
        tails[length : length + 1], before[number] = [number], tails[length - 1] if length else None
    chain = tails[-1:]
    while (earlier := before[chain[-1]]) is not None:
        chain.append(earlier)
    return set(chain)


def _usual_cycles_per_bit(simulator: Simulator) -> float:
    """The cycles that a bit takes to reach a core: from another memory on chip, if there is a way."""
    by_core = simulator.machine.ways[0]["cycles_per_bit"]
    on_chip = by_core[: simulator.on_chip_count, : simulator.on_chip_count]
    return float(np.median(on_chip[on_chip > 0]) if on_chip.any() else by_core[by_core > 0].min())
