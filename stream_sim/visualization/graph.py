"""The network's graph as one offline page, before and after folding."""

import html
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stream_sim.evaluation.saved import is_saved_result
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.formats.deployment import READING, read_deployment
from stream_sim.formats.hardware.reader import read_hardware
from stream_sim.model.mapping.constraints import as_folded_on, cores_of_kind
from stream_sim.model.workload.network import Workload
from stream_sim.support.errors import InputError, check_keywords
from stream_sim.support.files import atomic_path, check_file
from stream_sim.support.result_files import is_graph_page
from stream_sim.visualization import arguments
from stream_sim.visualization.arguments import FigPath
from stream_sim.visualization.graph_data import graph_data
from stream_sim.visualization.style import figures_of, printable, title_of

__all__ = ["visualize_graph"]

_FOLDER = Path(__file__).parent / "graph_page"
_SUFFIXES = (".html", ".htm")


@dataclass(frozen=True, repr=False)
class GraphPage:
    """It shows itself in a notebook."""

    name: str  # the workload's, and for a result the chip's too
    assumptions: tuple[str, ...]
    html: str

    def save(self, path: str | os.PathLike[str]) -> None:
        arguments.check_path(path, _SUFFIXES, is_needed=True)
        check_file(path, "path", is_graph_page)
        with atomic_path(path) as scratch:
            scratch.write_text(self.html, encoding="utf-8")

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 640px; border: 1px solid #dde2e8"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'

    def __repr__(self) -> str:
        return f"<GraphPage: {self.name}>"


def visualize_graph(source: Any, fig_path: FigPath = None, *, hardware: Any = None, **reading: Any) -> GraphPage:
    """Draws a workload, in any form that `explore` takes; or an SCME's, coloured by core and by stack.

    With `hardware`, a workload is folded as on that chip. `reading` takes `batch`, `dims`, `input_shapes`,
    `activation_bits` and `weight_bits`.
    """
    arguments.check_path(fig_path, _SUFFIXES)
    check_keywords("visualize_graph", reading, READING)
    first = source[0] if isinstance(source, list | tuple) and source else source
    if isinstance(first, StreamCostModelEvaluation) or is_saved_result(first):
        arguments.check_scme(source)
        if hardware is not None or reading:
            raise InputError(f'A result is drawn as it was run, so "{next(iter(reading), "hardware")}" cannot be set.')
        data = graph_data(source.workload, set(source.host_ops), source)
        name = f"{source.workload.name}-{source.accelerator.name}"
        page = _page(name, title_of(source), figures_of(source), tuple(source.assumptions), data)
    else:
        page = _workload_page(read_deployment(source, **reading), hardware)
    if fig_path is not None:
        page.save(fig_path)
    return page


def _workload_page(workload: Workload, hardware: Any) -> GraphPage:
    subtitle, on_host = "", {layer.name for layer in workload.layers if layer.kind == "host"}
    if hardware is not None:
        accelerator = read_hardware(hardware)
        workload = as_folded_on(accelerator, workload)
        on_host = {layer.name for layer in workload.layers if not cores_of_kind(layer, accelerator)}
        subtitle = f"Folded as on {printable(accelerator.name, 40)}"
    data = graph_data(workload, on_host, None)
    return _page(workload.name, printable(workload.name, 80), subtitle, workload.assumptions, data)


def _page(name: str, title: str, subtitle: str, assumptions: tuple[str, ...], data: dict[str, Any]) -> GraphPage:
    def read(file: str) -> str:
        return (_FOLDER / file).read_text(encoding="utf-8")

    parts = {
        "title": html.escape(title),
        "subtitle": html.escape(subtitle),
        "style": read("page.css"),
        "script": "\n".join(map(read, ("drawing.js", "panel.js", "controls.js"))),
        # Without "<", no name can end its element.
        "data": json.dumps(data | {"assumptions": assumptions}, separators=(",", ":")).replace("<", "\\u003c"),
    }
    return GraphPage(name, assumptions, re.sub(r"\{\{(\w+)\}\}", lambda match: parts[match[1]], read("page.html")))
