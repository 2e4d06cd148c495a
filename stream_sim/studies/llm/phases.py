"""Which passes of a phase are simulated, and the sum over all of them."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stream_sim.engine.bounds.model import Bound
from stream_sim.studies.llm.kinds import KINDS, LOGITS
from stream_sim.studies.llm.passes import Costs, PassFigures
from stream_sim.studies.llm.results import Phase, Sample
from stream_sim.support.jit import Array

_WIDE = 1.5  # the growth of the context, beyond which the middle of a phase is simulated too


class Step(NamedTuple):
    rows: int
    past: int


class Steps(NamedTuple):
    """The passes of a phase: so many of equal length, and perhaps a shorter one."""

    rows: int
    pasts: range
    rest: int = 0

    def sampled(self, windows: Collection[int]) -> list[Step]:
        """The one to search comes first. Costs bend where a window fills."""
        pasts, last = self.pasts, len(self.pasts) - 1
        is_wide = pasts[-1] + self.rows > _WIDE * (pasts[0] + self.rows)
        bends = (-(-(window - 1 - pasts.start) // pasts.step) - before for window in windows for before in (0, 1))
        chosen = [(last + 1) // 2] * is_wide + [last, 0, *(n for n in bends if 0 < n < last)]
        rest = [Step(self.rest, pasts[-1] + self.rows)] * (self.rest > 0)
        return [*(Step(self.rows, pasts[n]) for n in dict.fromkeys(chosen)), *rest]


def phase_of(
    steps: Steps, measured: dict[Step, PassFigures], head: PassFigures, is_decode: bool, clock_hz: float, batch: int
) -> Phase:
    """Each figure, and each term of the bound, is linear in the context between two samples."""
    full = sorted(step for step in measured if step.rows == steps.rows)
    rest = [step for step in measured if step.rows != steps.rows]

    def of_all(values: dict[Step, float]) -> Array:
        between = np.interp(steps.pasts, [step.past for step in full], [values[step] for step in full])
        return np.append(between, [values[step] for step in rest])

    heads = len(steps.pasts) if is_decode else 1
    arrays = {step: each.costs.as_array() for step, each in measured.items()}
    head_costs = head.costs._replace(kind_cycles=tuple(head.costs.cycles * (n == LOGITS) for n in range(len(KINDS))))
    sums = [of_all({step: own[n] for step, own in arrays.items()}).sum() for n in range(len(arrays[full[0]]))]
    total = Costs.of(np.array(sums) + heads * head_costs.as_array())
    terms = {
        step: {(x.resource, x.kind): x.cycles for x in each.bound.latency_terms} for step, each in measured.items()
    }
    limits = list(dict.fromkeys(limit for own in terms.values() for limit in own))
    by_limit = np.array([of_all({step: own.get(limit, 0) for step, own in terms.items()}) for limit in limits])
    setters = Counter(dict(enumerate(np.bincount(by_limit.argmax(axis=0), by_limit.max(axis=0)))))
    bound_cycles = float(by_limit.max(axis=0).sum()) + heads * head.bound.latency_cycles
    macs = of_all({step: each.total_macs for step, each in measured.items()}).sum() + heads * head.total_macs

    def sample(step: Step) -> Sample:
        own = [measured[step], *[head] * is_decode]
        seconds = sum(each.costs.cycles for each in own) / clock_hz
        bound_seconds = sum(each.bound.latency_cycles for each in own) / clock_hz
        energy_pj = sum(each.costs.energy_pj for each in own)
        return Sample(step.past, step.rows, seconds, bound_seconds, energy_pj, batch * step.rows / seconds)

    resource, kind = limits[setters.most_common(1)[0][0]]
    return Phase(
        passes=len(steps.pasts) + len(rest),
        seconds=total.cycles / clock_hz,
        bound_seconds=bound_cycles / clock_hz,
        gap=total.cycles / bound_cycles,
        bound_by=resource,
        bound_kind=kind,
        energy_pj=total.energy_pj,
        offchip_bits=round(total.offchip_bits),
        total_macs=round(macs),
        executed_macs=round(total.executed_macs),
        seconds_by_kind=_by_kind(total, clock_hz),
        samples=[sample(step) for step in (*full, *rest)],
    )


def with_bound(phase: Phase, bound: Bound, head: PassFigures, clock_hz: float) -> Phase:
    seconds = (bound.latency_cycles + head.bound.latency_cycles) / clock_hz
    return replace(
        phase,
        bound_seconds=seconds,
        gap=phase.seconds / seconds,
        bound_by=bound.resource,
        bound_kind=bound.resource_kind,
    )


def _by_kind(total: Costs, clock_hz: float) -> dict[str, float]:
    """A further block may take a little from another kind, which multiplied could go below nothing."""
    cycles = np.maximum(total.kind_cycles, 0)
    return dict(zip(KINDS, (cycles * total.cycles / cycles.sum() / clock_hz).tolist(), strict=True))
