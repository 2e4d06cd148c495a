"""The user's model with its weights, in a form that takes quantisers of 4 to 16 bits."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import onnx
import onnx.version_converter
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper
from onnx.external_data_helper import ExternalDataInfo, load_external_data_for_tensor

from stream_sim.formats.examples import TRANSFORMERS, locate
from stream_sim.formats.layers.reader import TEXT_SUFFIXES
from stream_sim.formats.onnx.external import external_tensors
from stream_sim.formats.onnx.graph import domain_name, unique_names
from stream_sim.formats.onnx.graph_inputs import fed_inputs
from stream_sim.formats.onnx.operators import layout
from stream_sim.formats.onnx.reader import without_functions
from stream_sim.model.workload.imported import ImportedGraph, ImportedNode, ImportedTensor
from stream_sim.model.workload.limits import MAX_ONNX_BYTES
from stream_sim.support.errors import InputError, listing

OPSET = 21  # the first with 4-bit and 16-bit quantisers
_MOST_BYTES = 2**31 - 2**26  # a protobuf holds 2 GiB
MAX_COMPUTED = 2**30  # elements of one tensor, in a model that is run
_QUANTISED = ("Quantize", "Dequantize", "QLinear", "Integer", "QGemm", "QAttention", "QEmbed", "NBits", "Bnb4")


class Cures(NamedTuple):
    """What a command offers for a model whose weights are absent, and for one too large to load."""

    absent: str
    large: str


_OF_QUANTIZE = Cures(
    "Modes 1 to 3 need the trained weights. Export the model with them, or give --mode 0.", "Give --mode 0."
)


def first_quantised(graph: ImportedGraph) -> ImportedNode | None:
    return next((node for node in graph.nodes if any(part in node.op for part in _QUANTISED)), None)


def check_is_float(graph: ImportedGraph, label: str) -> None:
    if node := first_quantised(graph):
        raise InputError(
            f'{label}: this model is already quantised: node "{node.name}" is a {node.op}. '
            "Give its float original, or schedule it as it is with `stream-sim run`."
        )


def load_float_model(source: Any, graph: ImportedGraph, label: str) -> onnx.ModelProto:
    """`graph` is the same model as imported."""
    model = load_with_weights(source, graph, label, _OF_QUANTIZE)
    if half := next((t for t in graph.tensors if t.dtype in ("float16", "bfloat16") and t.shape[1:]), None):
        raise InputError(f'{label}: "{half.name}" is {half.dtype}. Export the model in float32, or give --mode 0.')
    check_computable(graph.tensors, label, "Use a smaller input, or give --mode 0.")
    model = without_functions(model)
    _check_no_inner_layers(model, graph, label)
    for node, name in zip(model.graph.node, list(unique_names(model.graph.node)), strict=True):
        node.name = name  # names made from positions would change as quantisers come in
        if node.op_type == "AveragePool" and set(attributes_of(node).get("dilations", ())) == {1}:
            # ONNX Runtime's 8-bit average refuses this attribute, even where it changes nothing.
            node.attribute.remove(next(each for each in node.attribute if each.name == "dilations"))
    inputs = fed_inputs(model.graph)
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    model.ir_version = max(model.ir_version, onnx.IR_VERSION_2019_1_22)  # from which weights need not be inputs
    if any(not domain_name(entry.domain) and entry.version < OPSET for entry in model.opset_import):
        model = _converted(model, label)
    # The oldest that will do, since ONNX Runtime lags behind the onnx package.
    model.ir_version = helper.find_min_ir_version_for(list(model.opset_import), ignore_unknown=True)
    return model


def _check_no_inner_layers(model: onnx.ModelProto, graph: ImportedGraph, label: str) -> None:
    """ONNX Runtime shows no value from within a branch or a loop, so no range can be measured there."""
    outer = {name for node in model.graph.node for name in node.output}
    working = (node for node in graph.nodes if node.op not in layout.RULES and not graph.is_constant(node))
    if inner := next((node for node in working if outer.isdisjoint(node.outputs)), None):
        raise InputError(
            f'{label}: node "{inner.name}" lies within control flow, which modes 1 to 3 cannot calibrate. '
            "Export the model without it, or give --mode 0."
        )


def check_computable(tensors: Iterable[ImportedTensor], label: str, cure: str) -> None:
    if large := next((t for t in tensors if math.prod(t.shape) > MAX_COMPUTED), None):
        raise InputError(
            f'{label}: "{large.name}" of shape {large.shape} is too large to compute. '
            f"The limit is {MAX_COMPUTED:,} elements. {cure}"
        )


def load_with_weights(source: Any, graph: ImportedGraph, label: str, cures: Cures) -> onnx.ModelProto:
    """A copy of the model that holds all its weights itself."""
    if isinstance(source, onnx.ModelProto):
        model, folder = onnx.ModelProto(), None
        model.CopyFrom(source)
    else:
        is_file = isinstance(source, Path) or (isinstance(source, str) and source not in TRANSFORMERS)
        path = locate(source, "workloads") if is_file else None
        if path is None or path.suffix.lower() in TEXT_SUFFIXES:
            raise InputError(f"{label}: this workload has no weights. {cures.absent}")
        try:
            model, folder = onnx.load(path, format="protobuf", load_external_data=False), path.parent
        except DecodeError:  # in the weights, which the reader of workloads skips
            raise InputError(f"{label}: its weights are damaged. Export or download the .onnx file again.") from None
    _load_external(model, folder, label, cures)
    _check_weights(model, graph, label, cures)
    return model


def _load_external(model: onnx.ModelProto, folder: Path | None, label: str, cures: Cures) -> None:
    """Leaves no tensor external, or ONNX Runtime would look for its file from the working directory."""
    apart = [(tensor, _location(tensor)) for tensor in external_tensors(model)]
    if not apart:
        return
    absent = f"{label}: its weights are absent"
    if folder is None:
        names = listing(tensor.name for tensor, _ in apart)
        raise InputError(f"{absent}: {names}. Load the model with its external data, or give its path.")
    total = model.ByteSize()
    for tensor, location in apart:
        try:
            file = _inside(folder, location)
            info = ExternalDataInfo(tensor)
            total += min(info.length or MAX_ONNX_BYTES, file.stat().st_size - (info.offset or 0))
            if total <= _MOST_BYTES:
                load_external_data_for_tensor(tensor, str(folder))
        except (OSError, ValueError, RuntimeError, onnx.checker.ValidationError):
            raise InputError(
                f"{absent}: {location} is missing, cut short, a link, or outside the model's folder. {cures.absent}"
            ) from None
        tensor.data_location = TensorProto.DEFAULT
        del tensor.external_data[:]
    if total > _MOST_BYTES:
        raise InputError(f"{label}: its weights take 2 GiB or more, which one file cannot hold. {cures.large}")


def _location(tensor: TensorProto) -> str:
    return {entry.key: entry.value for entry in tensor.external_data}.get("location", "")


def _inside(folder: Path, location: str) -> Path:
    """Raises ValueError for a file elsewhere. Older versions of ONNX would follow a link out of the folder."""
    return folder / (folder / location).resolve().relative_to(folder.resolve())


def _check_weights(model: onnx.ModelProto, graph: ImportedGraph, label: str, cures: Cures) -> None:
    stored = {tensor.name: tensor for tensor in model.graph.initializer}
    constants = {tensor.name for tensor in graph.tensors if tensor.is_constant}
    filled = {node.output[0] for node in model.graph.node if node.op_type == "ConstantOfShape"}
    absent = [
        *(info.name for info in model.graph.input if info.name in constants and info.name not in stored),
        *(name for name, tensor in stored.items() if name in constants and _is_hollow(tensor)),
        *(n.input[1] for n in model.graph.node if n.op_type in ("Conv", "Gemm", "MatMul") and n.input[1] in filled),
    ]
    if absent:
        raise InputError(f"{label}: its weights are absent: {listing(absent)}. {cures.absent}")


def _is_hollow(tensor: TensorProto) -> bool:
    filled = {field.name for field, _ in tensor.ListFields()} - {"external_data"}
    return not any(name.endswith("_data") for name in filled) and 0 not in tensor.dims


def _converted(model: onnx.ModelProto, label: str) -> onnx.ModelProto:
    try:
        return onnx.version_converter.convert_version(model, OPSET)
    except (RuntimeError, onnx.version_converter.ConvertError, onnx.shape_inference.InferenceError) as error:
        reason = str(error).strip().splitlines()[-1].rpartition("failed: ")[2].rstrip(".")
        raise InputError(f"{label}: it cannot be raised to opset {OPSET}: {reason}. Export it with that one.") from None


def upstream(names: Iterable[str], producers: Mapping[str, onnx.NodeProto], stops: tuple[str, ...] = ()) -> set[str]:
    """These values and all that they are made from, short of the inputs of operators among `stops`."""
    found, pending = set(), list(names)
    while pending:
        if (name := pending.pop()) not in found:
            found.add(name)
            if name in producers and producers[name].op_type not in stops:
                pending += producers[name].input
    return found


def producers_of(model: onnx.ModelProto) -> dict[str, onnx.NodeProto]:
    return {name: node for node in model.graph.node for name in node.output if name}


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
