"""Draws the SNR of each layer, and that of each assignment against its cost."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from stream_sim.visualization.paper import MARGIN_PX, PX_PER_PT, Paper
from stream_sim.visualization.sheet import TOP_PX, WIDTH_PX, Sheet
from stream_sim.visualization.style import BLUE, GREY, INK, MUTED, ORANGE, counted, energy_unit, printable

_LEFT_PX, _PLOT_PX = 80, 360
_DOT_PX, _ROW_PX = 10, 14
_SERIES = {
    "snr_db": ("Accumulated", BLUE),
    "snr_alone_db": ("Alone, at its own result", ORANGE),
    "channel_snr_alone_db": ("Alone, its median channel", "#4aa79b"),
    "output_snr_alone_db": ("Alone, at the model's outputs", GREY),
}


def draw_layers(document: dict[str, Any]) -> Figure:
    note = f"The ring is at the weakest layer, {printable(document['weakest_layer'], 140)}."
    sheet = _sheet(document, "SNR by layer", list(_SERIES.values()), [note])
    axes = sheet.axes((_LEFT_PX, TOP_PX, WIDTH_PX - _LEFT_PX - MARGIN_PX, _PLOT_PX), "Layer, in order", "SNR (dB)")
    for key, (_, color) in reversed(_SERIES.items()):
        axes.plot(np.array([layer[key] for layer in document["layers"]], float), "o-", color=color, ms=3.5, lw=1)
    at, weakest = next(x for x in enumerate(document["layers"]) if x[1]["name"] == document["weakest_layer"])
    axes.plot(at, weakest["snr_alone_db"], "o", ms=11, mfc="none", mec=INK)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.margins(0.02, 0.1)
    return sheet.figure


def draw_candidates(document: dict[str, Any], clock_hz: float) -> Figure:
    points = [point for point in document["candidates"] if point["snr_db"] is not None]
    sheet = _sheet(document, "SNR against cost", [("Uniform", GREY), ("Mixed", BLUE), ("Chosen", ORANGE)])
    unit_pj, unit = energy_unit(document["energy_pj"])
    costs = {"Latency (ms)": ("latency_cycles", clock_hz / 1e3), f"Energy ({unit})": ("energy_pj", unit_pj)}
    for column, (title, (key, scale)) in enumerate(costs.items()):
        box = (_LEFT_PX + column * WIDTH_PX / 2, TOP_PX, WIDTH_PX / 2 - _LEFT_PX - MARGIN_PX, _PLOT_PX)
        axes = sheet.axes(box, title, "SNR of the worst output (dB)")
        axes.axhline(document["min_snr_db"], color=MUTED, linewidth=0.9, dashes=(4, 3))
        places, labels = [], []
        for point in sorted(points, key=lambda point: point["is_chosen"]):
            is_mixed, place = point["name"].startswith("mixed"), (point[key] / scale, point["snr_db"])
            color = ORANGE if point["is_chosen"] else BLUE if is_mixed else GREY
            axes.plot(*place, "o", ms=7, mec="white", color=color)
            places.append(place)
            labels.append("" if is_mixed else point["name"])
        axes.margins(0.12)
        _label_points(axes, sheet.paper, places, labels)
    return sheet.figure


def _label_points(axes: Axes, paper: Paper, places: list[tuple[float, float]], labels: list[str]) -> None:
    """Each label takes the nearest free place beside its point. One that had to move is tied to it by a line."""
    axes.autoscale_view()
    dots = [axes.transData.transform(place) for place in places]
    taken = [Bbox.from_bounds(x - _DOT_PX / 2, y - _DOT_PX / 2, _DOT_PX, _DOT_PX) for x, y in dots]
    for place, (x, y), label in zip(places, dots, labels, strict=True):
        if not label:
            continue
        width = paper.text_px(label)
        shifts = (
            (side * _DOT_PX * (1 + bool(n)), way * n * _ROW_PX) for n in count() for way in (1, -1) for side in (1, -1)
        )
        for across, up in shifts:
            box = Bbox.from_bounds(x + across - width * (across < 0), y + up - _ROW_PX / 2, width, _ROW_PX - 0.1)
            is_inside = axes.bbox.contains(*box.min) and axes.bbox.contains(*box.max)
            if (is_inside or abs(up) > _PLOT_PX) and not box.count_overlaps(taken):
                break
        taken.append(box)
        tie = {"arrowstyle": "-", "color": MUTED, "linewidth": 0.5, "shrinkA": 0, "relpos": (across < 0, 0.5)}
        style: dict[str, Any] = {"ha": "right" if across < 0 else "left", "va": "center", "size": 8, "color": INK}
        shift_pt = (across / PX_PER_PT, up / PX_PER_PT)
        axes.annotate(label, place, shift_pt, textcoords="offset points", arrowprops=tie if up else None, **style)


def _sheet(document: dict[str, Any], subject: str, legend: list[tuple[str, str]], notes: Sequence[str] = ()) -> Sheet:
    title = f"{printable(document['workload'], 40)} on {printable(document['hardware'], 40)}: {subject}"
    data = "random inputs, so only indicative" if document["is_indicative"] else counted(document["samples"], "sample")
    sheet = Sheet(title, f"Against the float model, on {data}", TOP_PX + _PLOT_PX + 60, notes)
    sheet.legend(WIDTH_PX - MARGIN_PX, TOP_PX - 8, legend, loc="lower right", ncols=len(legend))
    return sheet
