"""The optimisations, in the order in which they are switched on, and what a search may do with each set of them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from stream_sim.model.mapping.constraints import Constraints, as_mapping
from stream_sim.model.rules import Mapping, Rule


class StepGraph(NamedTuple):
    is_folded: bool = False
    is_split: bool = False  # else a transposed convolution reads its zero-filled input


OF_RUN = StepGraph(is_folded=True, is_split=True)


@dataclass(frozen=True)
class StepSetting:
    graphs: dict[StepGraph, Constraints]  # the user's constraints on each
    usable: dict[str, tuple[int, ...]]  # by layer: the allowed cores that can hold it
    baseline_cores: dict[str, int]  # by layer: its core in the baseline
    graph: StepGraph
    prefetches: bool = False
    allocates: bool = False
    splits: bool = False
    fuses: bool = False

    @property
    def allowed(self) -> Constraints:
        return self.graphs[self.graph]

    def on(self, **change: bool) -> "StepSetting":
        return replace(self, graph=self.graph._replace(**change))

    @property
    def rules(self) -> list[Rule]:
        """Of the layers that a core runs."""
        return [rule for rule in self.allowed.rules if rule.cores]

    @property
    def mapping(self) -> Mapping:
        """Pins what is switched off. What the user pins holds throughout."""
        own = as_mapping(self.allowed)
        return Mapping(
            stacks="none" if own.stacks == "auto" and not self.fuses else own.stacks,
            rules=tuple(map(self._narrowed, own.rules)),
            prefetch=0 if own.prefetch is None and not self.prefetches else own.prefetch,
        )

    def _narrowed(self, rule: Rule) -> Rule:
        if rule.split or (rule.split is None and self.splits):  # parts need cores, with or without allocation
            return rule
        return replace(rule, split=(), cores=rule.cores if self.allocates else (self.baseline_cores[rule.match],))


class OptimizationStep(NamedTuple):
    name: str
    switch_on: Callable[[StepSetting], StepSetting]
    obstacle: Callable[[StepSetting], str | None]  # why it does not apply, if it does not
    is_done_by_run: bool = False  # no mapping switches it off, so it stays on unless it does harm


def _against_folding(setting: StepSetting) -> str | None:
    return "nothing to fold" if setting.allowed is setting.on(is_folded=True).allowed else None


def _against_phases(setting: StepSetting) -> str | None:
    return "nothing to split" if setting.allowed is setting.on(is_split=True).allowed else None


def _against_prefetch(setting: StepSetting) -> str | None:
    return None if setting.allowed.prefetch is None else "the mapping pins the prefetch depth"


def _against_allocation(setting: StepSetting) -> str | None:
    has_choice = any(not rule.split and len(setting.usable[rule.match]) > 1 for rule in setting.rules)
    return None if has_choice else "no whole layer has a choice of cores"


def _against_splitting(setting: StepSetting) -> str | None:
    shareable = [rule for rule in setting.rules if len(setting.usable[rule.match]) > 1]
    if not shareable:
        return "no layer may use two cores"
    return None if any(rule.split is None for rule in shareable) else "the mapping pins the splits"


def _against_fusion(setting: StepSetting) -> str | None:
    if len(setting.rules) < 2:
        return "only one layer runs on the chip"
    return None if setting.allowed.stacks is None else "the mapping pins the stacks"


STEPS = [
    OptimizationStep("operator folding", lambda s: s.on(is_folded=True), _against_folding, is_done_by_run=True),
    OptimizationStep(
        "transposed convolution split", lambda s: s.on(is_split=True), _against_phases, is_done_by_run=True
    ),
    OptimizationStep("prefetch", lambda s: replace(s, prefetches=True), _against_prefetch),
    OptimizationStep("allocation", lambda s: replace(s, allocates=True), _against_allocation),
    OptimizationStep("splitting", lambda s: replace(s, splits=True), _against_splitting),
    OptimizationStep("layer fusion", lambda s: replace(s, fuses=True), _against_fusion),
]
