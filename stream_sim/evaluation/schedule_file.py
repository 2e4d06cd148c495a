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
from stream_sim.evaluation.saved import front_of
from stream_sim.evaluation.scme import StreamCostModelEvaluation
from stream_sim.support.errors import InputError
from stream_sim.support.result_files import PICKLE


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


def schedules_of(result: StreamCostModelEvaluation | str | os.PathLike[str]) -> Iterator[dict[str, Any]]:
    """All that there is to check: the schedule, and then the frames of the steady state if there are any."""
    if isinstance(result, StreamCostModelEvaluation):
        yield (result.played or result.schedule).as_dict()
    else:
        yield load_schedule(result)
        if not Path(result, PICKLE).is_file():
            return
        result = front_of(result, "check")[0]
    if stream := stream_of(result):
        yield stream.as_dict()
