"""Tells the workloads that are not ONNX apart, by suffix and then by content."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx

from stream_sim.formats import yaml_file
from stream_sim.formats.layers.asv import asv_model, is_asv_list
from stream_sim.formats.layers.layer_list import layer_list_model
from stream_sim.formats.layers.scalesim import is_topology, topology_model
from stream_sim.formats.layers.zigzag import zigzag_workload
from stream_sim.formats.text_file import read_text
from stream_sim.model.patterns import Pattern
from stream_sim.model.workload.limits import MAX_ROWS
from stream_sim.model.workload.network import Workload
from stream_sim.model.workload.views import Shape
from stream_sim.support.errors import InputError

CSV_SUFFIXES = (".csv", ".tsv", ".txt")
TEXT_SUFFIXES = (".yaml", ".yml", ".json", *CSV_SUFFIXES)


def read_layers(
    source: Path | Mapping[str, Any] | list[Any], label: str, dims: Mapping[str, int], shapes: Mapping[str, Shape]
) -> tuple[onnx.ModelProto | Workload, list[str], dict[str, Pattern]]:
    """A model for the ONNX reader or a finished workload, what was assumed, and the layers with sparse weights."""
    patterns: dict[str, Pattern] = {}
    if dims:
        raise InputError(f"{label}: --dim {next(iter(dims))}: only an ONNX model has open dimensions. Leave it out.")
    name = source.stem if isinstance(source, Path) else label
    if isinstance(source, Path) and source.suffix.lower() in CSV_SUFFIXES:
        text = read_text(source, label)
        if (rows := len(re.findall(r"\d.*", text))) > MAX_ROWS:
            raise InputError(
                f"{label}: its {rows:,} rows of numbers are past the limit of {MAX_ROWS:,}. Split the file."
            )
        if is_asv_list(text) and not is_topology(text, label):
            model, notes = asv_model(text, label, shapes)
        else:
            model, notes, patterns = topology_model(text, label)
            _refuse_shapes(label, shapes)
    else:
        root = yaml_file.load(source, label, or_list=True)
        if isinstance(root.data, list):
            if "op" in root[0]:
                raise root.error('a list of layers needs the key "layers" above it.')
            _refuse_shapes(label, shapes)
            return zigzag_workload(root, name), [], patterns
        if "model_type" in root and "layers" not in root:
            raise root.error("this is the configuration of a language model. Give it to `stream-sim llm`.")
        if "networks" in root:
            raise root.error("this is a scenario, and here one network is needed. Give one of its workloads.")
        model, notes = layer_list_model(root, shapes), []
    model.graph.name = model.graph.name or name
    return model, notes, patterns


def _refuse_shapes(label: str, shapes: Mapping[str, Shape]) -> None:
    if shapes:
        raise InputError(f"{label}: --input-shape: this file states the sizes of every layer. Change them there.")
