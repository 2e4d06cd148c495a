"""JSON Schemas of our YAML files, for editors. They are made from the schemas that read those files.

They know each key and the form of its value. What only the whole file can tell is left to its reader.
"""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from stream_sim.formats.hardware.schema import HardwareFile
from stream_sim.formats.layers.layer_ops import OPS
from stream_sim.formats.layers.layer_schema import LayerListFile
from stream_sim.formats.mapping.schema import MappingFile
from stream_sim.formats.yaml_schema import Schema
from stream_sim.report.inspect.nest_file import NestFile
from stream_sim.studies.sweep.schema import SweepFile

_FILES: dict[str, type[Schema]] = {
    "hardware": HardwareFile,
    "mapping": MappingFile,
    "sweep": SweepFile,
    "layers": LayerListFile,
    "nest": NestFile,
}


def json_schemas() -> dict[str, dict[str, Any]]:
    """By the kind of file."""
    schemas = {kind: file.model_json_schema(schema_generator=_AsWritten) for kind, file in _FILES.items()}
    _add_ops(schemas["layers"])
    return {
        kind: {"$schema": _AsWritten.schema_dialect} | schema | {"title": f"A {kind} file of stream-sim"}
        for kind, schema in schemas.items()
    }


def _add_ops(schema: dict[str, Any]) -> None:
    """A layer's `op` says which keys it takes."""
    entries = dict.fromkeys(op.entry for op in OPS.values())
    references, shared = models_json_schema([(entry, "validation") for entry in entries], schema_generator=_AsWritten)
    cases = [
        {"if": {"properties": {"op": {"enum": [name for name, op in OPS.items() if op.entry is entry]}}}, "then": keys}
        for (entry, _), keys in references.items()
    ]
    layer = {"type": "object", "required": ["op"], "properties": {"op": {"enum": list(OPS)}}, "allOf": cases}
    schema["properties"]["layers"]["items"] = layer
    schema.update(shared)


class _AsWritten(GenerateJsonSchema):
    """Defaults are in our own units once read, and a key that is not given is left out, never null."""

    def nullable_schema(self, schema: Any) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> JsonSchemaValue:
        inner = self.generate_inner(schema["schema"])
        return {"anyOf": [inner, {"type": "null"}]} if schema.get("default_factory") is list else inner

    def dict_schema(self, schema: Any) -> JsonSchemaValue:
        """Keys are text to JSON Schema, so only a fixed set of them can be stated."""
        keys = self.generate_inner(schema["keys_schema"])
        values = {"type": "object", "additionalProperties": self.generate_inner(schema["values_schema"])}
        return values | ({"propertyNames": keys} if "enum" in keys else {})

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        model = super().model_schema(schema)
        for described in (model, *model["properties"].values()):
            for key in ("title", "description"):  # those of the code
                described.pop(key, None)
            if str(described.get("examples", [""])[0]).startswith(("[", "{")):  # YAML text, for our own errors
                del described["examples"]
        return model
