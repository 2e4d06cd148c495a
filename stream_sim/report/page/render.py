"""Joins the template, the styles, the scripts and the report into one file."""

import base64
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, cast

import jinja2

from stream_sim.report.page.content import content_of
from stream_sim.report.records import Report

_FOLDER = Path(__file__).parent


def render_page(
    document: Mapping[str, Any],
    kind: Literal["report", "sweep", "compare", "calibration", "llm"] = "report",
    **options: Any,
) -> str:
    """The page of what `report.json`, `sweep.json`, `compare.json` or `llm.json` holds, or of a calibration.

    `options` are those of a report's `content_of`.
    """
    style = _joined("styles/*.css")
    # The scripts only declare things until `main` runs, so their order does not matter.
    script = f'"use strict";\n{_joined("scripts/parts/*.js")}\n{_joined(f"scripts/{kind}/**/*.js")}\nmain();\n'
    template = jinja2.Template(
        (_FOLDER / "page.html.jinja").read_text(encoding="utf-8"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return template.render(
        kind=kind,
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        data=_script_data(content_of(cast(Report, document), **options) if kind == "report" else document),
    )


def _joined(pattern: str) -> str:
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(_FOLDER.glob(pattern)))


def _hash(text: str) -> str:
    """How the Content-Security-Policy names the one script and the one style that may run."""
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def _script_data(content: Mapping[str, Any]) -> str:
    """JSON without `<`, so that no name can end its element."""
    return json.dumps(content, separators=(",", ":"), allow_nan=False, default=vars).replace("<", "\\u003c")
