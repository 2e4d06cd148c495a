"""What the Matplotlib pictures share: a titled sheet, laid out in pixels, with broken time axes.

Matplotlib's own layout engines take seconds for a few dozen axes, so sizes are worked out here.
"""

from collections.abc import Sequence
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from stream_sim.support.files import atomic_path
from stream_sim.visualization.arguments import FigPath, TimeWindow
from stream_sim.visualization.style import GRID, INK, MUTED

WIDTH_PX, MARGIN_PX, TOP_PX, AXIS_PX, NOTE_PX = 1300, 24, 92, 56, 17
PAPER_PX = 740  # about the width of a page of two columns
_PX_PER_INCH = 100
_BOLD_LETTER_PX_PER_PT = 0.86
_BREAK_PX = 20
_MOST_DOTS = 30_000  # along a side; Matplotlib and image viewers have their limits


class Sheet:
    """Places are in pixels from the top left corner."""

    def __init__(
        self, title: str, subtitle: str, height_px: float, notes: Sequence[str] = (), width_px: int = WIDTH_PX
    ) -> None:
        self.width_px, self.height_px = width_px, height_px + NOTE_PX * len(notes)
        size = (width_px / _PX_PER_INCH, self.height_px / _PX_PER_INCH)
        self.figure = Figure(figsize=size, dpi=_PX_PER_INCH, facecolor="white")
        self.figure.set_layout_engine("none")
        fitting = (width_px - 2 * MARGIN_PX) / (_BOLD_LETTER_PX_PER_PT * len(title))
        self.text(MARGIN_PX, 30, title, size=min(13, fitting), weight="bold", color=INK)
        self.text(MARGIN_PX, 54, subtitle, size=9.5)
        for row, note in enumerate(notes):
            self.text(MARGIN_PX, height_px + NOTE_PX * row, note)

    def text(self, x_px: float, y_px: float, text: str, **style: Any) -> None:
        x, y = self._place(x_px, y_px)
        plain: dict[str, Any] = {"size": 8, "color": MUTED}
        self.figure.text(x, y, text, va="center", parse_math=False, usetex=False, **plain | style)

    def legend(self, x_px: float, y_px: float, entries: Sequence[tuple[str, str]], **style: Any) -> None:
        """Entries are a name and a colour."""
        swatches = [Patch(facecolor=color) for _, color in entries]
        style = {"frameon": False, "fontsize": 8, "handlelength": 0.9, "borderaxespad": 0} | style
        place = self._place(x_px, y_px)
        legend = self.figure.legend(swatches, [" "] * len(entries), bbox_to_anchor=place, **style)
        # Names are set afterwards, since Matplotlib may drop a label that starts with an underscore.
        for text, (name, _) in zip(legend.get_texts(), entries, strict=True):
            text.set(text=name, parse_math=False, usetex=False, color=INK)

    def axes(self, box_px: tuple[float, float, float, float], across: str, up: str) -> Axes:
        """Plain axes in a box (left, top, width, height), with these names."""
        left, top, width, height = box_px
        axes = self.figure.add_axes((*self._place(left, top + height), width / self.width_px, height / self.height_px))
        axes.set_xlabel(across, size=9, color=INK)
        axes.set_ylabel(up, size=9, color=INK)
        axes.set_axisbelow(True)
        axes.grid(color=GRID, linewidth=0.6)
        axes.tick_params(which="both", labelsize=8, color=GRID, labelcolor=INK)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set(color=MUTED, linewidth=0.6)
        return axes

    def broken_axes(self, box_px: tuple[float, float, float, float], windows: Sequence[TimeWindow]) -> list[Axes]:
        """Axes side by side in a box (left, top, width, height), a window each."""
        left, top, width, height = box_px
        # One scale of time, unless that would leave a section too narrow to read.
        longest = max(window.cycles for window in windows)
        shares = [max(window.cycles / longest, 0.3) for window in windows]
        px_per_share = (width - _BREAK_PX * (len(windows) - 1)) / sum(shares)
        row = []
        for index, (window, share) in enumerate(zip(windows, shares, strict=True)):
            size = (share * px_per_share / self.width_px, height / self.height_px)
            axes = self.figure.add_axes((*self._place(left, top + height), *size))
            _set_time_axis(axes, window, share * px_per_share, is_alone=len(windows) == 1)
            _mark_breaks(axes, [0] * (index > 0) + [1] * (index < len(windows) - 1))
            row.append(axes)
            left += share * px_per_share + _BREAK_PX
        return row

    def _place(self, x_px: float, y_px: float) -> tuple[float, float]:
        return x_px / self.width_px, 1 - y_px / self.height_px


def saved(figure: Figure, path: FigPath) -> Figure:
    """Writes it, if there is a path. A PDF embeds TrueType fonts, since publishers refuse Matplotlib's Type 3."""
    if path is not None:
        with atomic_path(path) as scratch, rc_context({"pdf.fonttype": 42}):
            figure.savefig(scratch, dpi=min(150, _MOST_DOTS / figure.get_figheight()))
    return figure


def _set_time_axis(axes: Axes, window: TimeWindow, width_px: float, is_alone: bool) -> None:
    label_px = 7 * len(f"{window.end:,.0f}")
    locator = MaxNLocator(min(8, max(1, int(width_px / (label_px + 24)))), steps=[1, 2, 5, 10], integer=True)
    # A label at a break would run into its neighbour across it.
    edge = 0 if is_alone else max(0, label_px / 2 - _BREAK_PX / 3) * window.cycles / width_px
    low, high = window.start and window.start + edge, window.end - edge
    ticks = [tick for tick in locator.tick_values(*window) if low <= tick <= high]
    axes.set_xticks(ticks or [round(window.start + window.cycles / 2)])
    axes.set_xlim(window)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}" if window.cycles < 2 else "{x:,.0f}"))
    axes.set_yticks([])
    axes.set_axisbelow(True)
    axes.grid(axis="x", color=GRID, linewidth=0.6)
    axes.tick_params(labelsize=8, color=GRID, labelcolor=INK)
    axes.spines[["top", "left", "right"]].set_visible(False)
    axes.spines["bottom"].set(color=MUTED, linewidth=0.6)


def _mark_breaks(axes: Axes, sides: list[int]) -> None:
    slash: Any = [(-0.5, -1), (0.5, 1)]
    for side in sides:
        axes.plot(side, 0, marker=slash, ms=9, mew=0.9, color=MUTED, transform=axes.transAxes, clip_on=False)
