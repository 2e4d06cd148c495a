"""The use of each on-chip memory over time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.visualization import arguments
from stream_sim.visualization.arguments import WIDTH_INCHES, FigPath

if TYPE_CHECKING:
    import matplotlib.figure

__all__ = ["plot_memory_usage"]


def plot_memory_usage(
    scme: StreamCostModelEvaluation,
    section_start_percent: Sequence[float] = (0,),
    percent_shown: Sequence[float] = (100,),
    fig_path: FigPath = None,
    *,
    width_inches: float = WIDTH_INCHES,
) -> "matplotlib.figure.Figure":
    """A panel per memory, with activations on top of weights, written as PNG, PDF or SVG if asked.

    Sections are in percent of the latency: (0, 90) and (10, 10) show its first and last tenth.
    Text is 7 pt or more at any width, so give the width at which it will be printed.
    """
    arguments.check_scme(scme)
    arguments.check_path(fig_path, arguments.IMAGE_SUFFIXES)
    windows = arguments.sections_of(scme.schedule.span_cycles, section_start_percent, percent_shown)
    arguments.check_width(width_inches, len(windows))
    from stream_sim.visualization.memory_image import draw_memories
    from stream_sim.visualization.sheet import saved

    return saved(draw_memories(scme, windows, float(width_inches)), fig_path)
