"""The figures of one pass through a whole model, from a sample of its blocks.

The sample has each kind of layer. What one more block adds to it is multiplied, so overlap between blocks counts.
"""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial
from random import Random
from typing import NamedTuple

import numpy as np

from stream_sim.engine.bounds import lower_bound
from stream_sim.engine.bounds.model import Bound
from stream_sim.engine.schedule.critical_path import blame
from stream_sim.engine.schedule.simulator import CostedPlan, Outcome
from stream_sim.engine.tiling.plan import Plan
from stream_sim.evaluation.evaluate import plan_of
from stream_sim.evaluation.hall_of_fame import HallOfFame
from stream_sim.evaluation.sustained import SteadyState
from stream_sim.formats.decoders.reader import Pass
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.workload.identical import form_of
from stream_sim.model.workload.network import Workload
from stream_sim.pipeline import steps
from stream_sim.pipeline.options import Options
from stream_sim.pipeline.searching import pareto_front
from stream_sim.search.attention import best_blocking, fuse, needs_fusing
from stream_sim.search.draft import Draft
from stream_sim.search.heuristics import first_heuristics
from stream_sim.search.seeds import plain_plan, seeded, simulated
from stream_sim.search.space import IN_TURN, JOINED, Space, cuts_of
from stream_sim.studies.llm.caches import holds_a_block, thrashed, with_cold_caches
from stream_sim.studies.llm.kinds import ATTENTION, KINDS, kinds_of
from stream_sim.studies.llm.results import Dram
from stream_sim.studies.llm.storage import may_spread, scratch_bits
from stream_sim.support.assumptions import about
from stream_sim.support.errors import InputError
from stream_sim.support.jit import Array


class Costs(NamedTuple):
    """They add up."""

    cycles: float
    energy_pj: float
    offchip_bits: float
    executed_macs: float
    kind_cycles: tuple[float, ...]  # on the critical path, by `KINDS`

    def as_array(self) -> Array:
        return np.array([*self[:-1], *self.kind_cycles])

    @classmethod
    def of(cls, array: Array) -> "Costs":
        cycles, energy_pj, offchip_bits, macs, *kinds = array.tolist()
        return cls(cycles, energy_pj, offchip_bits, macs, tuple(kinds))


class PassFigures(NamedTuple):
    costs: Costs
    bound: Bound
    total_macs: int
    scratch_bits: int  # off-chip, beside the weights and the KV cache


class Planned(NamedTuple):
    space: Space
    plan: Plan


class PassSimulator:
    """One model on one chip, and the options of its searches."""

    def __init__(self, options: Options, chip: Accelerator, last: Pass, dram: Dram) -> None:
        self._options, self._chip, self._thrashed = options, chip, thrashed(chip, last)
        self._takes_all_blocks = may_spread(chip, dram) or holds_a_block(self._thrashed, last)

    def sample_of(self, one: Pass) -> list[int]:
        if self._takes_all_blocks:
            return one.sequence
        sample, forms = [], set[object]()
        for block in dict.fromkeys(one.sequence):
            if not forms.issuperset(own := list(map(form_of, one.blocks.layers_of(block)))):
                sample.append(block)
                forms.update(own)
        return sample

    def search(self, workload: Workload, part: str, work: int, note: str) -> tuple[Planned, HallOfFame]:
        """Its result is of a `part` of the model, so it says so, and has no rate of tokens."""
        space = self._space(replace(workload, name=f"{workload.name} ({part})", tokens=0))
        front = pareto_front(self._options, space, [about("one run", note)], work)
        if front[0].search.ending == "interrupt":
            raise KeyboardInterrupt
        # Between two passes of a part comes the rest of the model, so it has no stream of its own.
        cold = (replace(each, settle=partial(SteadyState, each.latency, each.energy)) for each in front)
        return Planned(space, plan_of(front[0])), HallOfFame(cold)

    def rough_cycles(self, one: Pass) -> float:
        """Of a sample outside its attention, in the plan that a search would construct first."""
        space = self._space(one.blocks.body(self.sample_of(one)))
        costs = _costs(Planned(space, seeded(space, plain_plan(space), *next(first_heuristics(space)))))[0]
        return costs.cycles - costs.kind_cycles[ATTENTION]

    def bound_of(self, one: Pass) -> tuple[Bound, int]:
        """Of the whole model, with its MACs."""
        whole = steps.apply_mapping(self._options, self._chip, one.blocks.body(one.sequence))
        bound = lower_bound(whole)
        # A term of phases names a layer of some block, and tells little more than the largest of the others.
        setter = next(term for term in bound.latency_terms if term.kind != "phases")
        others = (term for term in bound.latency_terms if term.kind != "phases" and term is not setter)
        terms = replace(setter, cycles=bound.latency_cycles), *others
        bound = replace(bound, latency_terms=terms, resource=setter.resource, resource_kind=setter.kind)
        return bound, whole.workload.total_macs

    def measure_alone(self, planned: Planned) -> PassFigures:
        costs, bits = _costs(planned)
        constraints = planned.space.constraints
        return PassFigures(costs, lower_bound(constraints), constraints.workload.total_macs, bits)

    def measure(self, one: Pass, searched: Planned, is_searched: bool) -> PassFigures:
        """With the plan that was searched for this pass, or for another of its phase."""
        sample = self.sample_of(one)
        planned, (costs, bits) = (searched, _costs(searched)) if is_searched else self._adapted(one, sample, searched)
        total = costs.as_array()
        for block, count in (Counter(one.sequence) - Counter(sample)).items():
            space = self._space(one.blocks.body([*sample, block]))
            longer = _costs(Planned(space, _with_further_block(planned, space)))[0]
            total += count * (longer.as_array() - costs.as_array())
        return PassFigures(Costs.of(total), *self.bound_of(one), bits)

    def _space(self, workload: Workload) -> Space:
        chip = with_cold_caches(self._chip, self._thrashed, workload)
        return steps.cost_layers(self._options, steps.apply_mapping(self._options, chip, workload))

    def _adapted(self, one: Pass, sample: list[int], searched: Planned) -> tuple[Planned, tuple[Costs, int]]:
        """Layers run as those of the same names do. Attention may do better in other blocks."""
        space = self._space(one.blocks.body(sample))
        names = {layer.name: index for index, layer in enumerate(searched.space.layers)}
        draft = _copied(searched, space, [names.get(layer.name) for layer in space.layers])
        copy = draft.plan()
        for attention in (each for each in space.attentions if needs_fusing(space, each)):
            fuse(draft, attention, best_blocking(draft, attention))
        found = [(fused := Planned(space, draft.plan()), _costs(fused))]
        if copy != fused.plan:
            with suppress(InputError):  # too fine at this length
                found.append((Planned(space, copy), _costs(Planned(space, copy))))
        return min(found, key=lambda each: each[1][0].cycles)


def _costs(planned: Planned) -> tuple[Costs, int]:
    space, simulator = planned.space, planned.space.simulator
    job, outcome = simulated(*planned)
    by_layer = blame(outcome.tiling, outcome.residencies, outcome.run, len(space.layers))
    by_kind = np.bincount(kinds_of(space.constraints.workload), by_layer, len(KINDS))
    cycles, offchip = outcome.figures.latency_cycles, outcome.run.memories[simulator.on_chip_count :]
    costs = Costs(
        cycles=cycles,
        energy_pj=outcome.figures.energy_pj,
        offchip_bits=int(offchip["read_bits"].sum() + offchip["written_bits"].sum()),
        executed_macs=_executed_macs(space, job, outcome),
        kind_cycles=tuple(by_kind * cycles / max(by_kind.sum(), 1)),
    )
    return costs, scratch_bits(space.constraints.workload, int(offchip["peak_bits"].sum()))


def _executed_macs(space: Space, job: CostedPlan, outcome: Outcome) -> int:
    """As a `Schedule` counts them. To record one for each sample would add a fifth to a generation's time."""
    layers = zip(space.layers, job.layers, strict=True)
    points = [math.prod(shape.extents) * (layer.macs > 0) for layer, own in layers for shape in own.shapes]
    return int(np.array(points)[outcome.tiling.tiles["shape_index"]].sum())


def _with_further_block(planned: Planned, space: Space) -> Plan:
    """Its layers run as the longest stretches of the sample that are like them."""
    count, forms = len(planned.space.layers), space.identical
    models: list[int | None] = [*range(count), *(form if form < count else None for form in forms[count:])]
    for a, b, size in SequenceMatcher(None, forms[:count], forms[count:], autojunk=False).get_matching_blocks():
        models[count + b : count + b + size] = range(a, a + size)
    return _copied(planned, space, models).plan()


def _copied(planned: Planned, space: Space, models: Sequence[int | None]) -> Draft:
    """Each layer takes the plan of its model, if it has one and can."""
    draft, cuts = Draft(space, Random(0), plain_plan(space)), cuts_of(planned.plan)
    draft.prefetch = planned.plan.prefetch
    for index, model in enumerate(models):
        if model is not None and space.cores[index]:
            choice, old, new = planned.plan.layers[model], planned.space.layers[model].dims, space.layers[index].dims
            tile = tuple(
                now if size == was else min(size, now) for size, was, now in zip(choice.tile, old, new, strict=True)
            )
            is_same = bool(choice.split) and old[choice.split[0][0]] == new[choice.split[0][0]]
            with suppress(InputError):
                draft.set(index, choice._replace(tile=tile, shares=choice.shares * is_same))
            is_next = index and model and models[index - 1] == model - 1
            draft.cuts[index] = cuts[model] if is_next or cuts[model] != JOINED else IN_TURN
    return draft
