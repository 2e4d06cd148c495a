"""The short searches that are compared with each other."""

from collections.abc import Sequence
from typing import Any

from stream_sim.api import explore
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.support.interrupts import interrupt_guard

Front = list[StreamCostModelEvaluation]


def search_from(starts: Sequence[StreamCostModelEvaluation], further: int, *inputs: Any, **options: Any) -> Front:
    """Simulates the default plan, `starts`, and `further` plans more. `inputs` and `options` are `explore`'s."""
    with interrupt_guard() as guard:
        front = explore(*inputs, resume=list(starts) or None, evaluations=1 + further, progress=False, **options)
    # A search that was cut short compares with no other.
    if guard.is_pressed or front[0].search.ending == "interrupt":
        raise KeyboardInterrupt
    if front[0].search.ending == "memory limit":
        raise MemoryError
    return front
