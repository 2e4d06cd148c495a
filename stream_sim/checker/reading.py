"""Reads `schedule.json`, and refuses what is not in its format."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from stream_sim.checker.records import Schedule
from stream_sim.support.errors import InputError
from stream_sim.support.process import collector_paused

FORMAT = 2


@collector_paused()
def read_schedule(path: str | Path, unpack: Callable[[dict[str, Any]], dict[str, Any]] = dict) -> dict[str, Any]:
    """The content of a `schedule.json`, given the file or its folder. `unpack` lists the events of a packed one."""
    file = Path(path)
    try:
        if file.is_dir():
            file /= "schedule.json"
        data = json.loads(file.read_bytes())
    except FileNotFoundError:
        below = "".join(f", such as {each.parent}" for each in sorted(Path(path).glob("*/schedule.json"))[:1])
        raise InputError(f"{file}: no such file. Give a schedule.json, or a folder that holds one{below}.") from None
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}.") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{file}:{error.lineno}:{error.colno}: not valid JSON: {error.msg}.") from None
    except (ValueError, RecursionError):
        raise InputError(f"{file}: not valid JSON. Give a schedule.json, or a folder that holds one.") from None
    if isinstance(data, dict) and "packed" in data:
        data = unpack(data)
    parse(data, str(file))
    return data


def parse(data: object, origin: str) -> Schedule:
    """Typed records of `data`. An error names `origin` and the first fault."""
    if not isinstance(data, dict):
        raise InputError(f"{origin}: not a schedule, which is a JSON object.")
    version = data.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise InputError(f"{origin}: format {version} is newer than format {FORMAT}. Upgrade stream-sim.")
    try:
        return _adapter().validate_python(data)
    except ValidationError as error:
        raise InputError(f"{origin}: {_first_fault(error)}") from None


@cache
def _adapter() -> TypeAdapter[Schedule]:
    return TypeAdapter(Schedule)


def _first_fault(error: ValidationError) -> str:
    fault = error.errors(include_url=False)[0]
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"]).lstrip(".")
    if fault["type"] == "missing":
        return f"{place} is missing."
    # Pydantic speaks of Python's types, but the user is looking at JSON.
    plain = {"dataclass_type": "an object", "dict_type": "an object", "tuple_type": "a list"}
    demand = f"should be {plain[fault['type']]}" if fault["type"] in plain else fault["msg"]
    return f"{place}: {demand.removeprefix('Input ')} (found {fault['input']!r:.40})."
