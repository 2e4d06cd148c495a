"""The schedule as a timeline: a lane per core and resource, and a colour per layer."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.visualization import arguments
from stream_sim.visualization.arguments import WIDTH_INCHES, FigPath
from stream_sim.visualization.style import title_of
from stream_sim.visualization.timeline import Timeline

if TYPE_CHECKING:
    import matplotlib.figure
    import plotly.graph_objects

__all__ = ["plot_timeline_brokenaxes", "visualize_timeline_plotly"]


def visualize_timeline_plotly(
    scme: StreamCostModelEvaluation,
    draw_dependencies: bool = True,
    draw_communication: bool = True,
    fig_path: FigPath = None,
    *,
    window_cycles: tuple[float, float] | None = None,
) -> "plotly.graph_objects.Figure":
    """An interactive timeline, written as one offline page if `fig_path` is given.

    `draw_dependencies` is the initial state of the page's switch. In a long schedule short events are
    merged; `window_cycles=(start, stop)` draws a part of it, and so in more detail.
    """
    arguments.check_scme(scme)
    arguments.check_flags(draw_dependencies=draw_dependencies, draw_communication=draw_communication)
    arguments.check_path(fig_path, (".html", ".htm"))
    window = arguments.window_of(scme.schedule.span_cycles, window_cycles)
    from stream_sim.visualization.timeline_page import draw_timeline, write_page

    timeline = Timeline(scme, [window], dependencies=True, transfers=draw_communication)
    figure = draw_timeline(timeline, draw_dependencies)
    if fig_path is not None:
        write_page(figure, title_of(scme), fig_path)
    return figure


def plot_timeline_brokenaxes(
    scme: StreamCostModelEvaluation,
    draw_dependencies: bool = True,
    section_start_percent: Sequence[float] = (0,),
    percent_shown: Sequence[float] = (100,),
    plot_data_transfer: bool = True,
    fig_path: FigPath = None,
    *,
    width_inches: float = WIDTH_INCHES,
) -> "matplotlib.figure.Figure":
    """Sections of the timeline side by side, written as PNG, PDF or SVG if `fig_path` is given.

    Sections are in percent of the latency: (0, 90) and (10, 10) show its first and last tenth.
    Text is 7 pt or more at any width, so give the width at which it will be printed.
    """
    arguments.check_scme(scme)
    arguments.check_flags(draw_dependencies=draw_dependencies, plot_data_transfer=plot_data_transfer)
    arguments.check_path(fig_path, arguments.IMAGE_SUFFIXES)
    windows = arguments.sections_of(scme.schedule.span_cycles, section_start_percent, percent_shown)
    arguments.check_width(width_inches, len(windows))
    from stream_sim.visualization.sheet import saved
    from stream_sim.visualization.timeline_image import draw_timeline

    timeline = Timeline(scme, windows, draw_dependencies, plot_data_transfer, float(width_inches))
    return saved(draw_timeline(timeline, float(width_inches)), fig_path)
