"""Chooses mixed widths: the cheapest found that keep the measured SNR."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

from stream_sim.studies.quantize.choices import Assignment, WidthChoices
from stream_sim.studies.quantize.network import FloatNetwork
from stream_sim.studies.quantize.options import ACTIVATION_WIDTHS, WEIGHT_WIDTHS
from stream_sim.studies.quantize.problem import Front, QuantizeProblem
from stream_sim.studies.quantize.qdq import FixedPoint, fixed_point
from stream_sim.studies.quantize.sites import Sites
from stream_sim.studies.quantize.snr import inner_powers, output_powers, worst_db
from stream_sim.support.errors import InputError

RANKING_SAMPLES = 8
_ROUNDS = 4  # each sets aside the step that missed the target, and goes on with the others
_SCHEDULED = 3  # of the mixed assignments that meet the target, the cheapest by the guess
Move = tuple[tuple[int, int], ...]
"""(choice, bits) pairs."""


class Candidate(NamedTuple):
    name: str
    problem: QuantizeProblem  # with its widths as rules
    snr_db: float
    front: Front


class MixedSearch:
    def __init__(
        self, problem: QuantizeProblem, network: FloatNetwork, choices: WidthChoices, say: Callable[[str], None]
    ) -> None:
        self._problem, self._network, self._choices, self._say = problem, network, choices, say
        self._measured: dict[Assignment, float] = {}
        self._noise = cache(self._noise_at_8_bits)

    def candidates(self, min_snr_db: float) -> list[Candidate]:
        """Each uniform assignment that the chip supports, and the best mixed ones."""
        choices, names = self._choices, {}
        for activations, weights in product(ACTIVATION_WIDTHS, WEIGHT_WIDTHS):
            if choices.cost(assignment := choices.uniform(activations, weights)) < math.inf:
                kinds = {choice.is_of_weights for choice in choices.all}
                names[assignment] = f"A{activations}" * (False in kinds) + f"W{weights}" * (True in kinds)
        if not names:
            self._problem.constraints()  # it names the layer
            raise InputError(f"{self._problem.chip.name}: its cores support no one pair of widths for all layers.")
        start = max(names, key=self._snr_db)
        if self._snr_db(start) < min_snr_db:
            raise InputError(
                f"--min-snr: no widths reach {min_snr_db:g} dB. The best that the chip and the options allow, "
                f"{names[start]}, give {self._snr_db(start):.1f} dB. Ask for less, or try another --calibration."
            )
        cheapest = min(names, key=choices.cost)
        savings = (self._saving(cheapest, move) for move in self._moves(cheapest))
        if self._snr_db(cheapest) < min_snr_db or any(saving > 0 for saving in savings):
            self._descend(start, min_snr_db)
        mixed = [each for each, snr_db in self._measured.items() if each not in names and snr_db >= min_snr_db]
        names |= {each: f"mixed {n}" for n, each in enumerate(sorted(mixed, key=choices.cost)[:_SCHEDULED], 1)}
        return [self._candidate(name, assignment) for assignment, name in names.items()]

    def _descend(self, start: Assignment, min_snr_db: float) -> None:
        """Along a path of ever narrower widths the SNR falls, so bisection finds how far it may go."""
        barred: set[Move] = set()
        for _ in range(_ROUNDS):
            path = list(self._path(start, barred))
            kept = bisect_left(path, True, key=lambda step: self._snr_db(step[1]) < min_snr_db)
            if kept == len(path):
                return
            start = path[kept - 1][1] if kept else start
            barred.add(path[kept][0])

    def _path(self, assignment: Assignment, barred: set[Move]) -> Iterator[tuple[Move, Assignment]]:
        """Each step saves the most for the noise that it adds."""
        while steps := [
            (worth, move)
            for move in self._moves(assignment)
            if move not in barred and (worth := self._worth(assignment, move)) > 0
        ]:
            move = max(steps)[1]
            assignment = _after(assignment, move)
            yield move, assignment

    def _moves(self, assignment: Assignment) -> Iterator[Move]:
        """One choice a width narrower; or activations with their layers' weights, as some cores need."""
        every = self._choices.all
        for index, (choice, bits) in enumerate(zip(every, assignment, strict=True)):
            if bits > min(choice.widths):
                yield (alone := ((index, bits // 2),))
                after = _after(assignment, alone)
                unfit = {layer for layer in choice.layers if self._choices.cost(after, [layer]) == math.inf}
                near = (n for n, other in enumerate(every) if unfit.intersection(other.layers) and other.is_of_weights)
                if unfit and not choice.is_of_weights:
                    yield (*alone, *((n, bits // 2) for n in near if assignment[n] == bits))

    def _saving(self, assignment: Assignment, move: Move) -> float:
        layers = {layer for index, _ in move for layer in self._choices.all[index].layers}
        return self._choices.cost(assignment, layers) - self._choices.cost(_after(assignment, move), layers)

    def _worth(self, assignment: Assignment, move: Move) -> float:
        if (saved := self._saving(assignment, move)) <= 0:
            return 0.0
        # Noise goes with the square of a step, and that of separate quantisers adds up.
        return saved / sum((self._noise(index) or 1e-30) * (127 / (2 ** (bits - 1) - 1)) ** 2 for index, bits in move)

    def _noise_at_8_bits(self, index: int) -> float:
        """Over the signal, at the worst output, with all else in float."""
        self._say(f"Ranking widths: {index + 1} of {len(self._choices.all)}")
        alone = fixed_point(self._network, dict.fromkeys(self._choices.all[index].values, 8))
        snr_db = worst_db(inner_powers(self._network, alone, (), RANKING_SAMPLES), self._network.outputs)
        return float(10 ** (-max(snr_db, -100) / 10))

    def _fixed_point(self, assignment: Assignment) -> tuple[QuantizeProblem, FixedPoint]:
        problem = self._problem.with_rules(self._choices.rules(assignment))
        return problem, fixed_point(self._network, Sites(problem.constraints().workload).widths)

    def _snr_db(self, assignment: Assignment) -> float:
        if assignment not in self._measured:
            self._say(f"Measuring assignment {len(self._measured) + 1}")
            powers, _ = output_powers(self._network, self._fixed_point(assignment)[1])
            self._measured[assignment] = worst_db(powers, powers)
        return self._measured[assignment]

    def _candidate(self, name: str, assignment: Assignment) -> Candidate:
        self._say(f"Scheduling {name}")
        problem, fixed = self._fixed_point(assignment)
        front = problem.scheduled(problem.read(fixed.model))
        if stop := {"interrupt": KeyboardInterrupt, "memory limit": MemoryError}.get(front[0].search.ending):
            raise stop  # a search that was cut short is no fair rival
        return Candidate(name, problem, self._snr_db(assignment), front)


def _after(assignment: Assignment, move: Move) -> Assignment:
    changed = dict(move)
    return tuple(changed.get(index, bits) for index, bits in enumerate(assignment))
