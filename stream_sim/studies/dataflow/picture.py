"""Draws each layer's cycles, traffic and shares of the buffer."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, PercentFormatter

from stream_sim.model.loops import ROLES
from stream_sim.studies.dataflow.results import parts_of
from stream_sim.support.units import format_bits
from stream_sim.visualization.paper import MARGIN_PX
from stream_sim.visualization.sheet import TOP_PX, WIDTH_PX, Sheet
from stream_sim.visualization.style import BLUE, GREY, INK, ORANGE, printable

_ROW_PX, _GAP_PX, _LETTER_PX = 20, 36, 6.8
_BOUNDS = (("C", "bound by the array", BLUE), ("M", "bound by memory", ORANGE))
_ROLE_COLORS = ("#6fb59a", "#9b8ac4", "#d98b8b")


def draw_dataflow(report: dict[str, Any]) -> Figure:
    layers, system, totals = list(map(parts_of, report["dnn_result"])), report["system_info"], report["overall_result"]
    names = [printable(data["name"], 36) for data in report["dnn"]]
    title = (
        f"{printable(report['name'], 40)} on a {system['sa_size']} × {system['sa_size']} array, with "
        f"{format_bits(8 * system['bufsize'])} and {system['memory_bandwidth']:g} GB/s"
    )
    switches = [name for name, is_on in report["schedule"].items() if is_on]
    subtitle = f"{totals['total_cycle']:,} cycles  ·  {totals['total_transfer']:,} bytes moved  ·  "
    top, left, height = TOP_PX + 24, MARGIN_PX + 8 + _LETTER_PX * max(map(len, names)), _ROW_PX * max(len(names), 2)
    sheet = Sheet(title, subtitle + ", ".join((report["method"], *switches)), top + height + 60)
    largest = [max(parts, key=lambda part: part["total_cycle"]) for parts in layers]
    panels: dict[str, list[tuple[str, str, list[float]]]] = {
        "Cycles": [
            (name, color, [sum(part["total_cycle"] for part in parts if part["Bound"] == key) for parts in layers])
            for key, name, color in _BOUNDS
        ],
        "Off-chip traffic (bytes)": [("", GREY, [entry["total_transfer"] for entry in report["dnn_result"]])],
        "Share of the buffer (of a split layer, in its longest part)": [
            (role, color, [part["buffer_bytes"][role] / system["bufsize"] for part in largest])
            for role, color in zip(ROLES, _ROLE_COLORS, strict=True)
        ],
    }
    width = (WIDTH_PX - left - 2 * MARGIN_PX - 2 * _GAP_PX) / 3
    for column, (label, series) in enumerate(panels.items()):
        x_px = left + column * (width + _GAP_PX)
        axes, ends = sheet.axes((x_px, top, width, height), label, ""), np.zeros(len(names))
        for _, color, values in series:
            axes.barh(range(len(names)), values, 0.7, ends, color=color)
            ends = ends + values
        axes.set_yticks(range(len(names)), [""] * len(names) if column else names, parse_math=False, color=INK)
        axes.set(xlim=(0, 1 if column == 2 else 1.03 * ends.max()), ylim=(len(names) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.xaxis.set_major_formatter(PercentFormatter(1) if column == 2 else EngFormatter())
        axes.grid(False, axis="y")
        axes.tick_params(axis="y", length=0)
        if len(series) > 1:
            sheet.legend(x_px, top - 6, [entry[:2] for entry in series], loc="lower left", ncols=len(series))
    return sheet.figure
