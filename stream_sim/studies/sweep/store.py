"""The finished points of a sweep's folder. Each is a folder that appears whole, by one rename."""

import json
import os
from pathlib import Path
from typing import Any

from stream_sim.studies.sweep.points import PointOutcome
from stream_sim.support.errors import InputError
from stream_sim.support.scratch import DAMAGED, NEW, clear_abandoned, scratch_in

FORMAT = 1
_RESULT = "result.json"


class Store:
    def __init__(self, folder: Path) -> None:
        self._points = folder / "points"

    def figures(self, key: str) -> dict[str, Any] | None:
        """None if the point is not there, or is damaged."""
        try:
            result = json.loads((self._points / key / _RESULT).read_bytes())
            is_whole = all((self._points / key / name).stat().st_size == size for name, size in result["files"].items())
            return dict(result["figures"]) if is_whole and result["figures"]["status"] else None
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None

    def add(self, key: str, outcome: PointOutcome) -> None:
        sizes = {name: len(content) for name, content in outcome.files.items()}
        result = json.dumps({"format": FORMAT, "figures": outcome.figures, "files": sizes}, indent=1)
        try:
            with scratch_in(self._points) as scratch:
                new = scratch / NEW
                for name, content in (outcome.files | {_RESULT: result.encode()}).items():
                    with (new / name).open("wb") as file:
                        file.write(content)
                        file.flush()
                        os.fsync(file.fileno())
                self._publish(new, key)
        except OSError as error:
            raise InputError(
                f"{self._points}: cannot be written ({error.strerror or error}). The points that are stored are kept: "
                "make room, and run the sweep again."
            ) from error

    def _publish(self, new: Path, key: str) -> None:
        try:
            new.rename(self._points / key)
        except OSError:
            if self.figures(key) is None:  # else another sweep has stored it meanwhile
                (self._points / key).rename(new.with_name(DAMAGED))
                new.rename(self._points / key)

    def tidy(self) -> None:
        """Removes what a sweep that was killed left half written."""
        clear_abandoned(self._points)
