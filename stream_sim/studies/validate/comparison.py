"""Runs the measured cases as a user would, and sets the results beside the measurements."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stream_sim.api import cost_layer, evaluate
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.studies.validate.cases import Case, Setup


@dataclass(frozen=True)
class Comparison:
    case: Case
    modelled_cycles: int
    active_pes: int | None

    @property
    def error(self) -> float:
        """As a share of the measurement. It is negative where the model is faster than the chip."""
        return self.modelled_cycles / self.case.measured_cycles - 1

    @property
    def is_miss(self) -> bool:
        return self.case.threshold is not None and abs(self.error) > self.case.threshold

    def as_dict(self) -> dict[str, Any]:
        return {
            "chip": self.case.chip,
            "case": self.case.name,
            "source": self.case.source,
            "measured_cycles": self.case.measured_cycles,
            "modelled_cycles": self.modelled_cycles,
            "error": self.error,
            "threshold": self.case.threshold,
            "is_miss": self.is_miss,
            "measured_active_pes": self.case.active_pes,
            "modelled_active_pes": self.active_pes,
        }


def compare(cases: Sequence[Case]) -> list[Comparison]:
    setups = dict.fromkeys(case.setup for case in cases)
    results = {setup: evaluate(*setup.arguments, **setup.options) for setup in setups}
    return [
        Comparison(case, results[case.setup].latency, None)
        if case.layer is None
        else Comparison(case, _running_cycles(results[case.setup], case.layer), _active_pes(case.setup, case.layer))
        for case in cases
    ]


def _running_cycles(scme: StreamCostModelEvaluation, layer: str) -> int:
    """A tile starts only once its data is on the chip, so this leaves out every wait for off-chip memory."""
    return sum(tile["end"] - tile["start"] for tile in scme.schedule.as_dict()["tiles"] if tile["layer"] == layer)


def _active_pes(setup: Setup, layer: str) -> int:
    """The PEs with work in the layer's first tile. A loop folded onto two sides may have lanes past its end."""
    cost = cost_layer(setup.workload, setup.hardware, layer, mapping=setup.mapping, **setup.options)
    lanes: dict[str, int] = defaultdict(lambda: 1)
    for side in cost.nest["spatial"].values():
        for loop, count in side.items():
            lanes[loop] *= count
    return math.prod(min(count, cost.tile[loop]) for loop, count in lanes.items())
