"""`compare`: two saved results side by side, layer by layer."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from stream_sim.studies.analyze import PathLike, analyze
from stream_sim.support.errors import InputError
from stream_sim.support.files import check_folder, write_texts

FILES = ("compare.json", "compare.html")


def compare(
    a: Any, b: Any, *, solution: int | Sequence[int] | None = None, out: PathLike | None = None
) -> dict[str, Any]:
    """A result is an SCME, a hall of fame, or the path of a pickle, a folder or a `report.json`.

    `solution` is one number for both or a pair, and by default 0, or that which a report is of.
    Layers are paired by name. With `out`, it writes `compare.json` and `compare.html` into that folder.
    """
    from stream_sim.report.comparison import comparison_of
    from stream_sim.report.page import render_page

    if out is not None:
        check_folder(Path(out))
    given: list[Any] = list(solution) if isinstance(solution, list | tuple) else [solution]
    if len(given) not in (1, 2):
        raise InputError(f"solution: {len(given)} are given. Give one for both results, or one for each.")
    document = comparison_of(analyze(a, solution=given[0]), analyze(b, solution=given[-1]))
    for side, source in (("a", a), ("b", b)):
        document[side]["source"] = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    if out is not None:
        texts = json.dumps(document, indent=1), render_page(document, "compare")
        write_texts(Path(out), dict(zip(FILES, texts, strict=True)))
    return document
