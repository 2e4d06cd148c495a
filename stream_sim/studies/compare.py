"""`compare`: two saved results side by side, layer by layer."""

import json
import os
from pathlib import Path
from typing import Any

from stream_sim.studies.analyze import PathLike, analyze
from stream_sim.support.files import check_folder, write_texts

FILES = ("compare.json", "compare.html")


def compare(a: Any, b: Any, *, out: PathLike | None = None) -> dict[str, Any]:
    """Solution 0 of each. A result is an SCME, a hall of fame, or the path of a pickle, a folder or a `report.json`.

    Layers are paired by name. With `out`, it writes `compare.json` and `compare.html` into that folder.
    """
    from stream_sim.report.comparison import comparison_of
    from stream_sim.report.page import render_page

    if out is not None:
        check_folder(Path(out))
    document = comparison_of(analyze(a), analyze(b))
    for side, source in (("a", a), ("b", b)):
        document[side]["source"] = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    if out is not None:
        texts = json.dumps(document, indent=1), render_page(document, "compare")
        write_texts(Path(out), dict(zip(FILES, texts, strict=True)))
    return document
