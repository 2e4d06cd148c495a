"""Draws a timeline with Plotly, and writes it as one offline page."""

import html
import os
from itertools import compress
from typing import Any

import numpy as np
import plotly.graph_objects as go

from stream_sim.engine.schedule.timeline import Table
from stream_sim.support.files import atomic_path
from stream_sim.support.units import format_power
from stream_sim.visualization.hover import escaped, flow_text, host_text, tile_text
from stream_sim.visualization.layers import OTHER_COLOR, OTHER_NAME, short_names
from stream_sim.visualization.style import (
    BAND,
    GRID,
    INK,
    MUTED,
    PALE_BLUE,
    RED,
    ROSE,
    figures_of,
    outline_color,
    title_of,
)
from stream_sim.visualization.timeline import Timeline

_FONT = "Inter, system-ui, -apple-system, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif"
_TOP_PX, _AXIS_PX, _NOTE_PX, _LEGEND_ROW_PX = 122, 60, 16, 19
_LANE_PX, _THIN_PX = 1_000, 2.5  # a lane is about that long
_LEAST_OUTLINE_PX = 0.011  # with less, Plotly widens every bar to a whole pixel, and an idle lane looks busy
_CONFIG = {
    "displaylogo": False,
    "responsive": True,
    "modeBarButtons": [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]],
    "toImageButtonOptions": {"filename": "timeline", "scale": 2, "width": None, "height": None},
}
_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="data:,">
</head>
<body style="margin: 0; min-width: 900px; background: white">{plot}</body>
</html>
"""


def draw_timeline(timeline: Timeline, show_dependencies: bool) -> go.Figure:
    legend_title, listed, _ = timeline.legend()
    traces = [*_bar_traces(timeline, listed), *_host_traces(timeline), *_frame_traces(timeline), _power_trace(timeline)]
    traces.append(_dependency_trace(timeline, show_dependencies))
    # A short chip gets taller lanes rather than a legend that scrolls.
    lanes_px = max(timeline.height, _LEGEND_ROW_PX * (len(listed) + 3))
    bottom_px = _AXIS_PX + _NOTE_PX * len(timeline.notes)
    layout = {
        "template": "none",
        "font": {"family": _FONT, "size": 12, "color": INK},
        "height": _TOP_PX + lanes_px + bottom_px,
        "margin": {"t": _TOP_PX, "b": bottom_px, "l": 90, "r": 56},
        "title": _title(timeline),
        "barmode": "overlay",
        "hovermode": "closest",
        "hoverdistance": 4,
        "hoverlabel": {
            "bgcolor": "white",
            "bordercolor": MUTED,
            "align": "left",
            "font": {"family": _FONT, "color": INK},
        },
        "showlegend": True,
        "legend": _legend(legend_title),
        "shapes": _bands(timeline),
        "annotations": _notes(timeline),
        "updatemenus": [_switch(len(traces) - 1, show_dependencies)],
    }
    return go.Figure(traces, layout | _axes(timeline))


def write_page(figure: go.Figure, title: str, path: str | os.PathLike[str]) -> None:
    plot = figure.to_html(config=_CONFIG, include_plotlyjs=True, full_html=False, div_id="timeline")
    with atomic_path(path) as scratch:
        scratch.write_text(_PAGE.format(title=html.escape(title), plot=plot), encoding="utf-8")


def _bar_traces(timeline: Timeline, listed: list[int]) -> list[dict[str, Any]]:
    """A group of traces for each layer in the legend, and one for all the rest."""
    schedule, section = timeline.scme.schedule, timeline.sections[0]
    bars = np.concatenate([section.tiles, section.transfers])
    texts = [tile_text(schedule, bar) for bar in section.tiles]
    texts += [flow_text(schedule, bar) for bar in section.transfers]
    is_thin = bars["width"] < _THIN_PX * section.window.cycles / _LANE_PX
    outlines_px = timeline.outlines_px(bars, section.window.cycles / _LANE_PX).round(3).clip(_LEAST_OUTLINE_PX)

    def group(key: str, chosen: Table, name: str, color: str) -> list[dict[str, Any]]:
        marker = {"color": color, "line": {"color": outline_color(color), "width": outlines_px[chosen]}}
        parts = [(_bar_trace(timeline, bars[chosen]) | {"name": name, "marker": marker}, chosen)]
        if (thin := chosen & is_thin).any():
            parts.append((_handle_trace(timeline, bars[thin]), thin))
        return [
            trace | {"legendgroup": key, "hoverinfo": "text", "hovertext": list(compress(texts, shown))}
            for trace, shown in parts
        ]

    traces, labels = [], short_names(timeline.layer_names, 28)
    for layer in listed:
        traces += group(str(layer), bars["layer"] == layer, escaped(labels[layer]), timeline.keys[layer].color)
    if (rest := ~np.isin(bars["layer"], listed)).any():
        traces += group("rest", rest, OTHER_NAME, OTHER_COLOR)
    return traces


def _handle_trace(timeline: Timeline, bars: Table) -> dict[str, Any]:
    """Unseen points that catch the pointer near bars too thin to hit."""
    return {
        "type": "scatter",
        "mode": "lines",  # markers would each add an element to the page
        "x": bars["left"] + bars["width"] / 2,
        "y": timeline.extents(bars)[0],
        "line": {"width": 0},
        "showlegend": False,
    }


def _bar_trace(timeline: Timeline, bars: Table) -> dict[str, Any]:
    middles, thicknesses = timeline.extents(bars)
    return {
        "type": "bar",
        "orientation": "h",
        "base": bars["left"].astype(float),
        "x": bars["width"].astype(float),
        "y": middles,
        "width": thicknesses,
    }


def _host_traces(timeline: Timeline) -> list[dict[str, Any]]:
    schedule, rows = timeline.scme.schedule, timeline.sections[0].host_calls
    if not len(rows):
        return []
    trace = {
        "type": "scatter",
        "mode": "markers",
        "name": "Host calls",
        "x": schedule.tiles["start"][rows].astype(float),
        "y": np.full(len(rows), timeline.middles[timeline.host_lane]),
        "marker": {"symbol": "diamond", "size": 9, "color": INK},
        "hovertext": [host_text(schedule, row) for row in rows],
    }
    return [trace | {"hoverinfo": "text", "showlegend": False, "cliponaxis": False}]


def _frame_traces(timeline: Timeline) -> list[dict[str, Any]]:
    if not len(frames := timeline.frames):
        return []
    names = [escaped(name) for name in timeline.scme.workload.networks]
    texts = [
        f"<b>A frame of {names[network]}</b><br>Released at {release:,.0f}, done at {end:,.0f}, due at {due:,.0f}"
        for network, _, release, end, due in frames.tolist()
    ]
    common = {"y": frames["y"], "hovertext": texts, "hoverinfo": "text", "showlegend": False}
    colors = np.where(frames["end"] > frames["deadline"], ROSE, PALE_BLUE).tolist()
    bars = {"base": frames["release"], "x": frames["end"] - frames["release"], "width": 9, "marker": {"color": colors}}
    marks = {
        "release": {"symbol": "triangle-right", "size": 9, "color": INK},
        "deadline": {"symbol": "line-ns", "size": 12, "line": {"color": RED, "width": 2}},
    }
    points = common | {"type": "scatter", "mode": "markers"}
    return [
        common | bars | {"type": "bar", "orientation": "h", "name": "Frames"},
        *(points | {"name": f"{key.capitalize()}s", "x": frames[key], "marker": mark} for key, mark in marks.items()),
    ]


def _power_trace(timeline: Timeline) -> dict[str, Any]:
    edges, powers_mw = timeline.sections[0].power
    floor = [timeline.height - 1]
    return {
        "type": "scatter",
        "mode": "lines",
        "name": "Power",
        "x": edges.repeat(2).astype(float),
        "y": np.concatenate([floor, timeline.power_heights(powers_mw).repeat(2), floor]),
        "fill": "toself",
        "fillcolor": ROSE,
        "line": {"width": 0},
        "hoveron": "points",
        "hovertext": [format_power(power_mw) for power_mw in (0, *powers_mw.repeat(2), 0)],
        "hoverinfo": "text",
        "showlegend": False,
    }


def _dependency_trace(timeline: Timeline, visible: bool) -> dict[str, Any]:
    lines = timeline.sections[0].dependencies
    gaps = np.full(len(lines), np.nan)
    return {
        "type": "scatter",
        "mode": "lines",
        "name": "Dependencies",
        "x": np.column_stack([lines["cycles"], gaps]).ravel(),
        "y": np.column_stack([lines["y"], gaps]).ravel(),
        "line": {"color": INK, "width": 0.8},
        "opacity": max(timeline.line_opacity, 0.2),  # a single line must show after zooming in
        "visible": bool(visible),
        "hoverinfo": "skip",
        "showlegend": False,
    }


def _title(timeline: Timeline) -> dict[str, Any]:
    name = f"<b>{escaped(title_of(timeline.scme), 200)}</b>"
    figures = f'<span style="font-size: 13px; color: {MUTED}">{escaped(figures_of(timeline.scme), 300)}</span>'
    place = {"x": 0, "xref": "paper", "xanchor": "left", "y": 1, "yanchor": "top", "pad": {"t": 36}}
    return {"text": f"{name}<br>{figures}", "font": {"size": 18}} | place


def _axes(timeline: Timeline) -> dict[str, Any]:
    names = short_names([lane.name for lane in timeline.lanes], 40)
    down = {"range": [timeline.height, 0], "fixedrange": True, "showgrid": False, "zeroline": False}
    down |= {"tickvals": timeline.middles.tolist(), "tickfont": {"size": 11}, "ticklabelstandoff": 6}
    return {
        "xaxis": {
            "title": {"text": "Time (cycles)", "standoff": 10},
            "range": list(timeline.sections[0].window),
            "tickformat": ",~f",
            "ticks": "outside",
            "nticks": 10,
            "tickcolor": GRID,
            "gridcolor": GRID,
            "zeroline": False,
        },
        "yaxis": down | {"ticktext": list(map(escaped, names)), "automargin": True},
    }


def _legend(title: str) -> dict[str, Any]:
    place = {"x": 1, "xref": "container", "xanchor": "right", "y": 1, "yanchor": "top"}
    return place | {"title": {"text": f"<b>{title}</b>"}, "font": {"size": 11}, "tracegroupgap": 0}


def _bands(timeline: Timeline) -> list[dict[str, Any]]:
    band = {"type": "rect", "xref": "paper", "x0": 0, "x1": 1, "fillcolor": BAND, "line": {"width": 0}}
    return [
        band | {"y0": lane.top + 1, "y1": lane.top + lane.height - 1, "layer": "below", "opacity": 1}
        for lane in timeline.lanes
    ]


def _notes(timeline: Timeline) -> list[dict[str, Any]]:
    """Each lane's busy share at its right, and what was merged under the axis."""
    small = {"showarrow": False, "xref": "paper", "font": {"size": 11, "color": MUTED}}
    right = small | {"x": 1, "xanchor": "right", "xshift": 40}
    notes = [right | {"text": escaped(lane.busy), "y": lane.middle} for lane in timeline.lanes if lane.busy]
    notes.append(right | {"text": "Busy", "yref": "paper", "y": 1, "yanchor": "bottom"})
    below = small | {"x": 0, "xanchor": "left", "yref": "paper", "y": 0, "yanchor": "top"}
    for row, note in enumerate(timeline.notes):
        notes.append(below | {"text": note, "yshift": 8 - _AXIS_PX - _NOTE_PX * row})
    return notes


def _switch(trace: int, is_on: bool) -> dict[str, Any]:
    buttons = [
        {"label": label, "method": "restyle", "args": [{"visible": visible}, [trace]]}
        for label, visible in (("Hide dependencies", False), ("Show dependencies", True))
    ]
    place = {"x": 0, "xanchor": "left", "y": 1, "yanchor": "bottom", "pad": {"b": 10}}
    look = {"type": "buttons", "direction": "right", "bordercolor": GRID, "font": {"size": 11}}
    return place | look | {"buttons": buttons, "active": int(is_on)}
