"""An SCME as a versioned payload of plain data, which is what a pickle of it holds."""

import copyreg
import dataclasses
import json
import zlib
from functools import cache, lru_cache
from typing import Any

from pydantic import TypeAdapter

from stream_sim.engine.bounds.model import Bound
from stream_sim.engine.schedule.timeline import Schedule
from stream_sim.evaluation.scme import Allocation, SearchRecord, StreamCostModelEvaluation
from stream_sim.evaluation.sustained import Response, SteadyState
from stream_sim.model.hardware.accelerator import Accelerator
from stream_sim.model.rules import Mapping
from stream_sim.model.workload.network import Workload
from stream_sim.support.errors import InputError

FORMAT = 2
_AS_JSON: dict[str, type] = {
    "workload": Workload,
    "accelerator": Accelerator,
    "mapping": Mapping,
    "lower_bound": Bound,
    "lower_bound_unmapped": Bound,
    "search": SearchRecord,
}
_SCHEDULES, _RESPONSES = ("schedule", "full_schedule"), tuple[Response, ...]


def payload_of(scme: StreamCostModelEvaluation) -> dict[str, Any]:
    payload = (
        {field.name: getattr(scme, field.name) for field in dataclasses.fields(scme) if field.name != "settle"}
        | {"format": FORMAT, "allocation": dict(scme.allocation)}
        | {key: _dump(getattr(scme, key)) for key in _AS_JSON}
        | {"steady_state": to_json(scme.steady_state), "responses": _adapter(_RESPONSES).dump_json(scme.responses)}
        | {key: _stored(getattr(scme, key)) for key in _SCHEDULES}
    )
    return payload | {"checksum": _checksum(payload)}


def rebuild_scme(payload: dict[str, Any]) -> StreamCostModelEvaluation:
    """Stored pickles call this function by its module and name, so neither may ever change."""
    if payload["format"] > FORMAT:
        raise InputError(f"this result has format {payload['format']}, from a newer stream-sim. Upgrade to open it.")
    fields = dict(payload)
    if fields.pop("checksum") != _checksum(fields):
        raise InputError("this result is damaged: its checksum is wrong. Restore the file, or run the job again.")
    del fields["format"]  # all that format 2 adds has a default that keeps an older result as it was
    fields["allocation"] = Allocation(fields["allocation"])
    for key in _SCHEDULES:
        stored = fields.get(key)
        fields[key] = stored and Schedule(json.loads(stored["header"]), stored["routes"], stored["packed"])
    steady = SteadyState(fields["latency"], fields["energy"])  # format 1 has one frame after another
    if text := fields.pop("steady_state", None):
        steady = from_json(SteadyState, text)
    fields["settle"], fields["responses"] = lambda: steady, from_json(_RESPONSES, fields.get("responses", b"[]"))
    return StreamCostModelEvaluation(**fields | {key: _load(kind, fields[key]) for key, kind in _AS_JSON.items()})


copyreg.pickle(StreamCostModelEvaluation, lambda scme: (rebuild_scme, (payload_of(scme),)))


def _stored(schedule: Schedule | None) -> dict[str, Any] | None:
    if schedule is None:
        return None
    return {"header": json.dumps(schedule.header), "routes": schedule.routes, "packed": schedule.packed}


def _checksum(payload: dict[str, Any]) -> int:
    """A pickle has none of its own, and one changed byte can be a plausible figure."""
    return zlib.crc32(json.dumps(payload, default=zlib.crc32).encode())


def to_json(value: Any) -> bytes:
    kind: type = type(value)
    return _adapter(kind).dump_json(value)  # with its defaults, since a later release may have others


def from_json(kind: type, text: bytes) -> Any:
    return _adapter(kind).validate_json(text)


# The members of a front share a workload and an accelerator. Given the same text, pickle stores it once.
_dump, _load = lru_cache(maxsize=12)(to_json), lru_cache(maxsize=12)(from_json)


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
