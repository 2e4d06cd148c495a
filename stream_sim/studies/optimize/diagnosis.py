"""What the report says of a model's file and of its inputs."""

import os
from typing import Any

import onnx

from stream_sim.formats.deployment import sources_of
from stream_sim.formats.examples import is_built_to_size, locate
from stream_sim.formats.layers.reader import TEXT_SUFFIXES
from stream_sim.formats.onnx.graph_inputs import declared_shape, fed_inputs
from stream_sim.formats.onnx.reader import load_model
from stream_sim.formats.scenario import network_sources, scenario_in
from stream_sim.model.workload.network import Tensor, Workload


def input_format(source: Any) -> str:
    return "+".join(dict.fromkeys(map(_format, _networks(source))))


def _networks(source: Any) -> list[Any]:
    return network_sources(*scenario) if (scenario := scenario_in(source)) else sources_of(source)


def shape_variation(source: Any, workload: Workload) -> str:
    if any(map(_has_open_sizes, _networks(source))):
        return "dynamic"
    inputs = _inputs(workload)
    shapes = {tuple(x.shape for x in inputs if x.name.startswith(f"{name}/")) for name in workload.networks}
    return "multiple_static_shapes" if len(shapes) > 1 else "static"


def inputs_text(workload: Workload) -> str:
    return "; ".join(f"{x.name} shape: {x.shape} data type: {x.bits} bit" for x in _inputs(workload))


def _inputs(workload: Workload) -> list[Tensor]:
    return [tensor for tensor in workload.tensors.values() if tensor.kind == "input"]


def _format(source: Any) -> str:
    if isinstance(source, onnx.ModelProto) or is_built_to_size(source):
        return "onnx"
    if not isinstance(source, str | os.PathLike):
        return "python"
    suffix = locate(source, "workloads").suffix.lower()
    return suffix.removeprefix(".") if suffix in TEXT_SUFFIXES else "onnx"


def _has_open_sizes(source: Any) -> bool:
    if is_built_to_size(source):
        return True
    if _format(source) != "onnx":
        return False
    graph = (source if isinstance(source, onnx.ModelProto) else load_model(locate(source, "workloads"))).graph
    shapes = [declared_shape(info.type) for info in fed_inputs(graph)]
    return any(shape is None or any(isinstance(size, str) for size in shape) for shape in shapes)
