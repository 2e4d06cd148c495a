"""Draws the SNR of each layer, and that of each assignment against its cost."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from stream_sim.visualization.sheet import MARGIN_PX, TOP_PX, WIDTH_PX, Sheet
from stream_sim.visualization.style import BLUE, GREY, INK, MUTED, ORANGE, counted, energy_unit, printable

_LEFT_PX, _PLOT_PX = 80, 360
_SERIES = {
    "snr_db": ("Accumulated", BLUE),
    "snr_alone_db": ("Alone, at its own result", ORANGE),
    "channel_snr_alone_db": ("Alone, its median channel", "#4aa79b"),
    "output_snr_alone_db": ("Alone, at the model's outputs", GREY),
}


def draw_layers(document: dict[str, Any]) -> Figure:
    sheet = _sheet(document, "SNR by layer", [(name, color) for name, color in _SERIES.values()])
    axes = sheet.axes((_LEFT_PX, TOP_PX, WIDTH_PX - _LEFT_PX - MARGIN_PX, _PLOT_PX), "Layer, in order", "SNR (dB)")
    for key, (_, color) in reversed(_SERIES.items()):
        axes.plot(np.array([layer[key] for layer in document["layers"]], float), "o-", color=color, ms=3.5, lw=1)
    at, weakest = next(x for x in enumerate(document["layers"]) if x[1]["name"] == document["weakest_layer"])
    axes.plot(at, weakest["snr_alone_db"], "o", ms=11, mfc="none", mec=INK)
    is_late = at > len(document["layers"]) / 2
    place: dict[str, Any] = {"xytext": (-9 if is_late else 9, -12), "ha": "right" if is_late else "left"}
    name = printable(weakest["name"], 70)
    axes.annotate(name, (at, weakest["snr_alone_db"]), textcoords="offset points", size=8, parse_math=False, **place)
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
        for point in sorted(points, key=lambda point: point["is_chosen"]):
            is_mixed, place = point["name"].startswith("mixed"), (point[key] / scale, point["snr_db"])
            color = ORANGE if point["is_chosen"] else BLUE if is_mixed else GREY
            axes.plot(*place, "o", ms=7, mec="white", color=color)
            if not is_mixed:
                axes.annotate(point["name"], place, xytext=(6, 4), textcoords="offset points", size=8, color=INK)
        axes.margins(0.12)
    return sheet.figure


def _sheet(document: dict[str, Any], subject: str, legend: list[tuple[str, str]]) -> Sheet:
    title = f"{printable(document['workload'], 40)} on {printable(document['hardware'], 40)}: {subject}"
    data = "random inputs, so only indicative" if document["is_indicative"] else counted(document["samples"], "sample")
    sheet = Sheet(title, f"Against the float model, on {data}", TOP_PX + _PLOT_PX + 60)
    sheet.legend(WIDTH_PX - MARGIN_PX, TOP_PX - 8, legend, loc="lower right", ncols=len(legend))
    return sheet
