"""The public surface, as a line for each thing that a program may rely on."""

import dataclasses
import importlib
import inspect
import pkgutil
from pathlib import PurePath

import typer

import stream_sim
from stream_sim.cli import app
from stream_sim.formats.deployment import READING
from stream_sim.stages import stream_names
from stream_sim.studies.dataflow.options import DataflowOptions
from stream_sim.studies.optimize.job import KEYWORDS as OF_OPTIMIZE
from stream_sim.studies.quantize.job import KEYWORDS as OF_QUANTIZE
from stream_sim.studies.schemas import json_schemas

NOT_IN_THE_MANUAL = {"options", "evaluations", "assumption_topics", "settle"}  # of a Context, and of an SCME


def names():
    found = pkgutil.walk_packages(stream_sim.__path__, "stream_sim.")
    for name in ["stream_sim", *(module.name for module in found if not module.name.endswith("__main__"))]:
        module = importlib.import_module(name)
        for public in getattr(module, "__all__", ()):
            yield f"{name}.{public}"
            value = getattr(module, public)
            if inspect.isfunction(value) or (inspect.isclass(value) and public == "MainStage"):
                yield from (f"{name}.{public}({text})" for text in parameters(value))
            if public in ("StreamCostModelEvaluation", "MainStage", "Stage", "Context"):
                members = {*dir(value), *getattr(value, "__annotations__", ())} - NOT_IN_THE_MANUAL
                yield from (f"{name}.{public}.{member}" for member in members if not member.startswith("_"))


def parameters(function):
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        text = str(parameter.replace(annotation=parameter.empty))
        yield f"{position}: {text}" if parameter.kind == parameter.POSITIONAL_OR_KEYWORD else text


def keywords():
    def with_defaults(options):
        fields = dataclasses.fields(options)
        return [f.name if f.default is dataclasses.MISSING else f"{f.name}={f.default!r}" for f in fields]

    taken = {
        "MainStage, explore, evaluate": stream_names.KEYWORDS,
        "MainStage": stream_names.INPUTS,
        "cost_layer, inspect, visualize_graph": READING,
        "dataflow": with_defaults(DataflowOptions),
        "optimize": OF_OPTIMIZE,
        "quantize": OF_QUANTIZE,
    }
    return (f"keyword of {functions}: {keyword}" for functions, each in taken.items() for keyword in each)


def flags():
    main = typer.main.get_command(app)
    for name, command in {"": main, **main.commands}.items():
        for parameter in command.params:
            flag = parameter.opts[0] if parameter.param_type_name == "option" else "ARGUMENT"
            takes = "" if getattr(parameter, "is_flag", False) else f" ({parameter.nargs})"
            default = parameter.default.name if isinstance(parameter.default, PurePath) else parameter.default
            rest = " required" if parameter.required else f" = {default}" if default else ""
            yield " ".join(f"stream-sim {name} {flag}{takes}{rest}".split())


def yaml_keys():
    def below(schema, root, path):
        if "$ref" in schema:
            schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
        for key, value in schema.get("properties", {}).items():
            yield f"{path}.{key}" + " required" * (key in schema.get("required", ()))
            yield from below(value, root, f"{path}.{key}")
        inner = [schema.get(key) for key in ("items", "additionalProperties", "then")]
        for each in (*inner, *schema.get("anyOf", ()), *schema.get("allOf", ())):
            yield from below(each, root, path) if isinstance(each, dict) else ()

    return (line for kind, schema in json_schemas().items() for line in below(schema, schema, f"yaml {kind}"))


def surface():
    return {*names(), *keywords(), *flags(), *yaml_keys()}


if __name__ == "__main__":
    print("\n".join(sorted(surface())))
