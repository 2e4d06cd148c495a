"""JSON Schemas of our YAML files, for editors. They are made from the schemas that read those files.

They know each key and the form of its value. What only the whole file can tell is left to its reader.
"""

from typing import Any

from pydantic.json_schema import models_json_schema

from stream_sim.formats.hardware.schema import HardwareFile
from stream_sim.formats.json_schema import AsWritten
from stream_sim.formats.layers.layer_ops import OPS
from stream_sim.formats.layers.layer_schema import LayerListFile
from stream_sim.formats.mapping.schema import MappingFile
from stream_sim.formats.scenario import ScenarioFile
from stream_sim.formats.yaml_schema import Schema
from stream_sim.report.inspect.nest_file import NestFile
from stream_sim.studies.calibrate.schema import MeasurementsFile
from stream_sim.studies.sweep.schema import SweepFile

_FILES: dict[str, type[Schema]] = {
    "hardware": HardwareFile,
    "mapping": MappingFile,
    "sweep": SweepFile,
    "layers": LayerListFile,
    "scenario": ScenarioFile,
    "nest": NestFile,
    "measurements": MeasurementsFile,
}


def json_schemas() -> dict[str, dict[str, Any]]:
    """By the kind of file."""
    schemas = {kind: file.model_json_schema(schema_generator=AsWritten) for kind, file in _FILES.items()}
    _add_ops(schemas["layers"])
    return {
        kind: {"$schema": AsWritten.schema_dialect} | schema | {"title": f"A {kind} file of stream-sim"}
        for kind, schema in schemas.items()
    }


def _add_ops(schema: dict[str, Any]) -> None:
    """A layer's `op` says which keys it takes."""
    entries = dict.fromkeys(op.entry for op in OPS.values())
    references, shared = models_json_schema([(entry, "validation") for entry in entries], schema_generator=AsWritten)
    cases = [
        {"if": {"properties": {"op": {"enum": [name for name, op in OPS.items() if op.entry is entry]}}}, "then": keys}
        for (entry, _), keys in references.items()
    ]
    layer = {"type": "object", "required": ["op"], "properties": {"op": {"enum": list(OPS)}}, "allOf": cases}
    schema["properties"]["layers"]["items"] = layer
    schema.update(shared)
