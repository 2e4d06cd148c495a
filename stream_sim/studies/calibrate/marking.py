"""The fitted hardware file: the user's own text, with a comment at each value that was fitted."""

import re
from collections.abc import Mapping
from typing import Any

from stream_sim.formats.yaml_editing import edited, lines_of
from stream_sim.studies.calibrate.parameters import Place
from stream_sim.studies.calibrate.results import Error, FittedValue, Quantity, Stage
from stream_sim.support.result_files import sealed, unsealed

_MARK = re.compile(r"  # fitted: ([^;#]*); ([^#]* held-out rows)")


def marked(
    text: str, data: Any, places: Mapping[Place, FittedValue], errors: Mapping[Quantity, Mapping[Stage, Error]]
) -> str:
    text = edited(unsealed(text), data)
    lines, entries = text.removesuffix("\n").split("\n"), dict[int, dict[str, str]]()
    for place, (line, keys) in zip(places, lines_of(text, [x.location.keys for x in places]), strict=True):
        was = f"{place.text or 'not given'}{_doubt(places[place])}"
        entries.setdefault(line, {})[".".join(map(str, keys))] = " ".join(was.split())
    verdict = ", ".join(
        f"{each['held_out'].mean:.1%} mean error in {quantity} on {each['held_out'].rows:,} held-out rows"
        for quantity, each in errors.items()
    )
    for line, former in entries.items():
        listed = ", ".join(f"{name} was {was}".strip() for name, was in former.items())
        lines[line] = f"{_without_marks(lines[line], former)}  # fitted: {listed}; {verdict}"
    return sealed("\n".join(lines) + "\n")


def _doubt(value: FittedValue) -> str:
    if value.status == "determined":
        return ""
    trade = f"trades against {' and '.join(value.trades_against)}"
    return f" (not determined: {trade if value.status in ('correlated', 'in combination') else value.status})"


def _without_marks(line: str, names: Mapping[str, str]) -> str:
    """An earlier fit's mark stays for the other values on the line."""

    def kept(mark: re.Match[str]) -> str:
        others = [entry for entry in mark[1].split(", ") if entry.partition("was ")[0].strip() not in names]
        return f"  # fitted: {', '.join(others)}; {mark[2]}" if others else ""

    return _MARK.sub(kept, line).rstrip()
