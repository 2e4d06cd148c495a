"""The Pareto front of a search."""

from typing import Any

from stream_sim.evaluation.front_table import front_table, points_of
from stream_sim.evaluation.notebook import notebook_html
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.evaluation.wording import format_time
from stream_sim.support.tables import Column, Listing


class HallOfFame(list[StreamCostModelEvaluation]):
    """A list of SCMEs that shows itself as a table in a notebook."""

    def _repr_html_(self) -> str | None:
        if not self or not all(isinstance(each, StreamCostModelEvaluation) for each in self):
            return None
        names = [f"[{index}]" for index in range(len(self))]
        table = front_table(points_of(self), names, self[0].search.objectives, self[0].accelerator.clock_hz)
        index, cycles, *others = table.columns
        times = Column("Time", "number", [format_time(scme.latency / scme.accelerator.clock_hz) for scme in self])
        return notebook_html(
            (f"{scme.workload.name} on {scme.accelerator.name}" for scme in self),
            all(scme.is_complete for scme in self),
            (note for scme in self for note in scme.assumptions),
            Listing(table.title, [index, cycles, times, *others]),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """It is stored as a plain list, so that no pickle depends on this class."""
        return list, (list(self),)
