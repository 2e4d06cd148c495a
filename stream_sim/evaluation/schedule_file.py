"""`schedule.json`. That of a large schedule has its events packed, as the result's pickle has."""

import base64
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stream_sim.checker import read_schedule
from stream_sim.engine.schedule.timeline import Schedule
from stream_sim.evaluation.evaluate import stream_of
from stream_sim.evaluation.saved import is_saved_result, solution_of
from stream_sim.support.errors import InputError
from stream_sim.support.result_files import SCHEDULE


def write_schedule(schedule: Schedule, path: Path) -> None:
    if schedule.is_large:
        packed = {"routes": schedule.routes, "tables": base64.b64encode(schedule.packed).decode()}
        path.write_text(json.dumps(schedule.header | {"packed": packed}, separators=(",", ":")), encoding="utf-8")
    else:
        schedule.write_json(path)


def load_schedule(path: str | os.PathLike[str]) -> dict[str, Any]:
    """The content of a `schedule.json`, or of that in a folder, with all its events as lists."""

    def unpacked(data: dict[str, Any]) -> dict[str, Any]:
        try:
            packed = data.pop("packed")
            return Schedule(data, packed["routes"], base64.b64decode(packed["tables"], validate=True)).as_dict()
        except MemoryError:
            raise
        except Exception:  # damaged data can fail in any way
            raise InputError(
                f"{path}: its packed events are damaged. Restore the file, or run the job again."
            ) from None

    return read_schedule(os.fspath(path), unpacked)


def schedules_of(result: Any, solution: int | None = None) -> Iterator[dict[str, Any]]:
    """All that there is to check: the schedule, and then the frames of the steady state if there are any.

    The `schedule.json` in a run's folder is solution 0's. It is read, since it may have been changed.
    """
    is_path = isinstance(result, str | os.PathLike)
    if is_path and not is_saved_result(result):
        schedule = load_schedule(result)
        if solution is not None:
            raise InputError(f"{result}: this is one schedule, with no front. Leave the solution out, or give the run.")
        yield schedule
        return
    scme = solution_of(result, 0 if solution is None else solution, "check")
    is_written = is_path and not solution and any(Path(result, name).exists() for name in (SCHEDULE, "summary.json"))
    yield load_schedule(result) if is_written else (scme.full_schedule or scme.schedule).as_dict()
    if stream := stream_of(scme):
        yield stream.as_dict()
