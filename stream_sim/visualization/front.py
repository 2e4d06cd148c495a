"""The Pareto front, with its lower bounds and the baseline."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.search.objectives import read_objectives
from stream_sim.support.errors import InputError
from stream_sim.visualization import arguments
from stream_sim.visualization.arguments import FigPath

if TYPE_CHECKING:
    import matplotlib.figure

__all__ = ["plot_front"]


def plot_front(
    hall_of_fame: Sequence[StreamCostModelEvaluation],
    objectives: Sequence[str] | None = None,
    fig_path: FigPath = None,
) -> "matplotlib.figure.Figure":
    """Every solution by two objectives, written as PNG, PDF or SVG if `fig_path` is given.

    They are the search's first two by default, or latency and energy if it had one.
    """
    front = arguments.front_of(hall_of_fame)
    arguments.check_path(fig_path, arguments.IMAGE_SUFFIXES)
    searched = front[0].search.objectives
    if objectives is None:
        objectives = searched[:2] if len(searched) > 1 else ("latency", "energy")
    if not isinstance(objectives, list | tuple) or len(names := read_objectives(objectives)) != 2:
        raise InputError(f'objectives must be two names, as in ("latency", "energy"), but it is {objectives!r:.60}.')
    from stream_sim.visualization.front_image import draw_front
    from stream_sim.visualization.sheet import saved

    return saved(draw_front(front, *names), fig_path)
