"""What the Matplotlib pictures share: a titled sheet, laid out in pixels, with broken time axes.

Matplotlib's own layout engines take seconds for a few dozen axes, so sizes are worked out here.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from stream_sim.support.files import atomic_path
from stream_sim.visualization.arguments import FigPath, TimeWindow
from stream_sim.visualization.paper import PX_PER_INCH, PX_PER_PT, Paper
from stream_sim.visualization.style import GRID, INK, MUTED

WIDTH_PX, TOP_PX = 1300, 92
_BREAK_PX, _TICK_GAP_PX = 20, 12
_SWATCH_EM, _SWATCH_GAP_EM, _COLUMN_GAP_EM = 0.9, 0.5, 1.2
_DOTS_ACROSS, _LEAST_DPI = 2100, 150  # 300 to the inch on a page, and 600 in a column
_MOST_DOTS = 30_000  # along a side; Matplotlib and image viewers have their limits


class Sheet:
    """Places are in pixels from the top left corner."""

    def __init__(
        self, title: str, subtitle: str, height_px: float, notes: Sequence[str] = (), width_px: float = WIDTH_PX
    ) -> None:
        self.paper = paper = Paper(width_px)
        lines = [line for note in notes for line in paper.wrapped(note)]
        self.width_px, self.height_px = width_px, height_px + paper.row_px * len(lines)
        size = (width_px / PX_PER_INCH, self.height_px / PX_PER_INCH)
        self.figure = Figure(figsize=size, dpi=PX_PER_INCH, facecolor="white")
        self.figure.set_layout_engine("none")
        for each in paper.heading(title, subtitle):
            style: dict[str, Any] = {"weight": "bold", "color": INK} if each.is_bold else {}
            self.text(paper.margin_px, each.y_px, each.text, size=each.size_pt, **style)
        for row, line in enumerate(lines):
            self.text(paper.margin_px, height_px + paper.row_px * row, line)

    def text(self, x_px: float, y_px: float, text: str, **style: Any) -> None:
        x, y = self._place(x_px, y_px)
        plain: dict[str, Any] = {"size": self.paper.font_pt, "color": MUTED}
        self.figure.text(x, y, text, va="center", parse_math=False, usetex=False, **plain | style)

    def legend(self, x_px: float, y_px: float, entries: Sequence[tuple[str, str]], **style: Any) -> None:
        """Entries are a name and a colour."""
        swatches = [Patch(facecolor=color) for _, color in entries]
        gaps = {"handletextpad": _SWATCH_GAP_EM, "columnspacing": _COLUMN_GAP_EM, "borderaxespad": 0, "borderpad": 0}
        gaps["labelspacing"] = self.paper.row_px / (self.paper.font_pt * PX_PER_PT) - 1.1
        style = {"frameon": False, "fontsize": self.paper.font_pt, "handlelength": _SWATCH_EM} | gaps | style
        place = self._place(x_px, y_px)
        legend = self.figure.legend(swatches, [" "] * len(entries), bbox_to_anchor=place, **style)
        # Names are set afterwards, since Matplotlib may drop a label that starts with an underscore.
        for text, (name, _) in zip(legend.get_texts(), entries, strict=True):
            text.set(text=name, parse_math=False, usetex=False, color=INK)

    def titled_legend(self, top_px: float, title: str, entries: Sequence[tuple[str, str]]) -> None:
        """Across the sheet, as high as `legend_size` says."""
        left, columns = self.paper.margin_px, legend_size(self.paper, entries)[0]
        self.text(left, top_px, title, color=INK, weight="bold")
        self.legend(left, top_px + 0.7 * self.paper.row_px, entries, loc="upper left", ncols=columns)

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
        row, free_px = [], left - 2 * _TICK_GAP_PX
        for index, (window, share) in enumerate(zip(windows, shares, strict=True)):
            size = (share * px_per_share / self.width_px, height / self.height_px)
            axes = self.figure.add_axes((*self._place(left, top + height), *size))
            _set_time_axis(axes, window, self.paper)
            # A label may reach into a break, but no further.
            right = left + share * px_per_share
            end_px = right + _BREAK_PX / 2 if index < len(windows) - 1 else min(right + 24, self.width_px)
            ticks = _ticks(self.paper, window, (left, right), (free_px, end_px))
            axes.set_xticks(list(ticks), list(ticks.values()))
            free_px = end_px + _TICK_GAP_PX / 2
            _mark_breaks(axes, [0] * (index > 0) + [1] * (index < len(windows) - 1))
            row.append(axes)
            left += share * px_per_share + _BREAK_PX
        return row

    def _place(self, x_px: float, y_px: float) -> tuple[float, float]:
        return x_px / self.width_px, 1 - y_px / self.height_px


def legend_size(paper: Paper, entries: Sequence[tuple[str, str]]) -> tuple[int, float]:
    """The columns of a titled legend, and its height in pixels."""
    em_px = paper.font_pt * PX_PER_PT
    entry_px = max(paper.text_px(name) for name, _ in entries) + (_SWATCH_EM + _SWATCH_GAP_EM + _COLUMN_GAP_EM) * em_px
    columns = min(8, max(1, int((paper.room_px + _COLUMN_GAP_EM * em_px) / entry_px)))
    return columns, paper.row_px * (-(-len(entries) // columns) + 1.8)


def saved(figure: Figure, path: FigPath) -> Figure:
    """Writes it, if there is a path. A PDF embeds TrueType fonts, since publishers refuse Matplotlib's Type 3."""
    if path is not None:
        with atomic_path(path) as scratch, rc_context({"pdf.fonttype": 42}):
            dpi = max(_LEAST_DPI, 50 * int(_DOTS_ACROSS / figure.get_figwidth() / 50))
            figure.savefig(scratch, dpi=min(dpi, _MOST_DOTS / figure.get_figheight()))
    return figure


def _ticks(
    paper: Paper, window: TimeWindow, ends_px: tuple[float, float], room_px: tuple[float, float]
) -> dict[float, str]:
    """The most round cycles whose labels stay apart and within their room."""
    for count in range(8, 0, -1):
        cycles = MaxNLocator(count, steps=[1, 2, 5, 10], integer=True).tick_values(*window)
        ticks, reach_px = {}, -np.inf
        for cycle in (float(cycle) for cycle in cycles if window.start <= cycle <= window.end):
            label = _cycles_text(cycle, paper.is_narrow)
            x_px, half_px = float(np.interp(cycle, window, ends_px)), paper.text_px(label) / 2
            if x_px - half_px < reach_px + _TICK_GAP_PX:
                break
            reach_px = x_px + half_px
            if room_px[0] <= x_px - half_px and x_px + half_px <= room_px[1]:
                ticks[cycle] = label
        else:
            if ticks:
                return ticks
    # No round cycle is far enough from the breaks.
    label = _cycles_text(middle := round(window.start + window.cycles / 2), paper.is_narrow)
    fits = paper.text_px(label) / 2 <= min(sum(ends_px) / 2 - room_px[0], room_px[1] - sum(ends_px) / 2)
    return {middle: label} if fits and window.start <= middle <= window.end else {}


def _cycles_text(cycles: float, is_short: bool) -> str:
    prefixes = ((1e9, "G"), (1e6, "M"), (1e3, "k")) if is_short else ()
    unit, prefix = next((pair for pair in prefixes if cycles >= pair[0]), (1, ""))
    return f"{cycles / unit:,.15g}{prefix}"


def _set_time_axis(axes: Axes, window: TimeWindow, paper: Paper) -> None:
    axes.set_xlim(window)
    axes.set_yticks([])
    axes.set_axisbelow(True)
    axes.grid(axis="x", color=GRID, linewidth=0.6)
    axes.tick_params(labelsize=paper.font_pt, color=GRID, labelcolor=INK)
    axes.spines[["top", "left", "right"]].set_visible(False)
    axes.spines["bottom"].set(color=MUTED, linewidth=0.6)


def _mark_breaks(axes: Axes, sides: list[int]) -> None:
    slash: Any = [(-0.5, -1), (0.5, 1)]
    for side in sides:
        axes.plot(side, 0, marker=slash, ms=9, mew=0.9, color=MUTED, transform=axes.transAxes, clip_on=False)
