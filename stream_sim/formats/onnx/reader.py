"""Reads an ONNX model, and leaves its weights where they are."""

import mmap
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from stream_sim.formats.onnx.functions import count_nodes
from stream_sim.formats.onnx.graph import domain_name, graphs_within, subgraphs
from stream_sim.formats.onnx.graph_inputs import named_batch
from stream_sim.formats.onnx.importing import with_profile_names
from stream_sim.formats.onnx.lowering import Lowering
from stream_sim.formats.onnx.operators import OPERATORS
from stream_sim.formats.onnx.rewrite.expansion import REWRITES
from stream_sim.formats.onnx.rewrite.simplifying import simplify
from stream_sim.formats.onnx.weightless import LARGE, without_weights
from stream_sim.model.workload.limits import MAX_NESTING, MAX_NODES, MAX_ONNX_BYTES
from stream_sim.model.workload.network import Workload
from stream_sim.model.workload.samples import with_own_batch
from stream_sim.model.workload.views import Shape
from stream_sim.support.errors import InputError

OLDEST_OPSET = 7
"""Before it, broadcasting followed other rules."""

_GET_IT_AGAIN = "Export or download the .onnx file again."
_TOO_DEEP = f"its subgraphs are nested past the limit of {MAX_NESTING} levels. Export it with less control flow."


def load_model(path: Path) -> onnx.ModelProto:
    """The model in a file, without the elements of its large tensors."""
    try:
        model = onnx.ModelProto.FromString(_read(path))
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}. Check its permissions.") from None
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        if "depth" in str(error).lower():  # protobuf stops at 100 messages, which are about 32 graphs
            raise InputError(_TOO_DEEP) from None
        lists = " A list of layers must end in .txt, .csv or .yaml." * (path.suffix.lower() != ".onnx")
        raise InputError(f"this is not an ONNX model, or it is cut short. {_GET_IT_AGAIN}{lists}") from None
    _check_complete(model)
    return model


def _read(path: Path) -> bytes:
    if (size := path.stat().st_size) > MAX_ONNX_BYTES:
        raise InputError(
            f"this is larger than {MAX_ONNX_BYTES >> 30} GiB, which no ONNX file is. "
            "Give the .onnx file, and not that of its weights."
        )
    if size >= LARGE:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
            return without_weights(mapped, 0, len(mapped))
    content = path.read_bytes()
    if not content:
        raise InputError(f"the file is empty. {_GET_IT_AGAIN}")
    if content.startswith(b"version https://git-lfs"):
        raise InputError('this is a Git LFS pointer, not the model. Fetch it with "git lfs pull".')
    return content


def convert(
    model: onnx.ModelProto,
    name: str,
    activation_bits: int,
    weight_bits: int,
    dims: Mapping[str, int],
    input_shapes: Mapping[str, Shape],
    split_transposed: bool,
    is_exported: bool,
    expert_skew: float = 0,
) -> Workload:
    """The workload of a model, which is left as it was. One that is not exported was made from a list of layers."""
    _check_complete(model)
    as_written, model = model.graph, without_functions(model)
    _check_nesting(model.graph)
    graph, imported, sizes, assumptions = simplify(model, dims, input_shapes, expert_skew)
    imported = with_profile_names(imported, as_written)
    workload = Lowering(graph, activation_bits, weight_bits, split_transposed).run(name, assumptions, imported)
    return with_own_batch(workload, named_batch(sizes), is_exported)


def without_functions(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with each call of a local function replaced by the function's nodes, unless we know it."""
    known = [(f.domain, f.name) for f in model.functions if f"{f.domain}.{f.name}" in OPERATORS.keys() | REWRITES]
    if count_nodes(model, known) > MAX_NODES:
        raise InputError(
            f"with its subgraphs and functions written out, the model is past the limit of {MAX_NODES:,} nodes. "
            "Export a part of it."
        )
    if not model.functions:
        return model
    try:
        return onnx.inliner.inline_selected_functions(model, known, exclude=True)
    except (onnx.checker.ValidationError, RuntimeError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(f"its local functions cannot be inlined: {reason}. {_GET_IT_AGAIN}") from None


def _check_nesting(graph: onnx.GraphProto) -> None:
    if any(depth > MAX_NESTING for _, depth in graphs_within(graph)):
        raise InputError(_TOO_DEEP)


def _check_complete(model: onnx.ModelProto) -> None:
    _check_nesting(model.graph)
    # A file that is cut between two fields still parses.
    if not model.graph.output or not model.opset_import:
        raise InputError(f"this is not a whole ONNX model: it has no outputs or no opset. {_GET_IT_AGAIN}")
    # Protobuf hands over a name that is not UTF-8 as bytes.
    names = [*_names(model.graph), *(entry.domain for entry in model.opset_import)]
    for function in model.functions:
        names += [function.name, function.domain, *function.input, *function.output, *_node_names(function.node)]
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"the names in the file are garbled. {_GET_IT_AGAIN}")
    opset = next((entry.version for entry in model.opset_import if not domain_name(entry.domain)), None)
    if opset is None and any(not domain_name(node.domain) for node in model.graph.node):
        raise InputError(f"the model does not say which opset it uses. {_GET_IT_AGAIN}")
    if opset is not None and opset < OLDEST_OPSET:
        raise InputError(
            f"opset {opset} is too old. Convert it to {OLDEST_OPSET} or later with onnx.version_converter."
        )
    for entry in model.opset_import:
        if not 0 <= entry.version < 2**31:
            raise InputError(f"there is no opset {entry.version}. {_GET_IT_AGAIN}")


def _names(graph: onnx.GraphProto) -> Iterator[str | bytes]:
    yield graph.name
    yield from (tensor.name for tensor in (*graph.initializer, *(t.values for t in graph.sparse_initializer)))
    for info in (*graph.input, *graph.output, *graph.value_info):
        yield from (info.name, *(dim.dim_param for dim in info.type.tensor_type.shape.dim))
    yield from _node_names(graph.node)


def _node_names(nodes: Iterable[onnx.NodeProto]) -> Iterator[str | bytes]:
    for node in nodes:
        yield from (node.name, node.op_type, node.domain, *node.input, *node.output)
        yield from (attribute.name for attribute in node.attribute)
        for body in subgraphs(node):
            yield from _names(body)
