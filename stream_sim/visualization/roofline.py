"""Each layer's speed against its off-chip traffic, under the chip's roofs."""

from typing import TYPE_CHECKING

from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.visualization import arguments
from stream_sim.visualization.arguments import FigPath

if TYPE_CHECKING:
    import matplotlib.figure

__all__ = ["plot_roofline"]


def plot_roofline(scme: StreamCostModelEvaluation, fig_path: FigPath = None) -> "matplotlib.figure.Figure":
    """A point for each layer with MACs, and one for the run; written as PNG, PDF or SVG if `fig_path` is given."""
    arguments.check_scme(scme)
    arguments.check_path(fig_path, arguments.IMAGE_SUFFIXES)
    from stream_sim.visualization.roofline_image import draw_roofline
    from stream_sim.visualization.sheet import saved

    return saved(draw_roofline(scme), fig_path)
