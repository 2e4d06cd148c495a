"""Reads an ONNX model, and leaves its external weights where they are."""

from collections.abc import Mapping
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from stream_sim.errors import InputError
from stream_sim.workload.graph import build_graph, domain_name
from stream_sim.workload.graph_inputs import settle_inputs
from stream_sim.workload.lowering import Lowering
from stream_sim.workload.model import Workload
from stream_sim.workload.shapes import infer_shapes
from stream_sim.workload.views import Shape

OLDEST_OPSET = 7
"""Before it, broadcasting followed other rules."""

_GET_IT_AGAIN = "Export or download the .onnx file again."


def load_model(path: Path) -> onnx.ModelProto:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror}. Check its permissions.") from None
    if not content:
        raise InputError(f"the file is empty. {_GET_IT_AGAIN}")
    if content.startswith(b"version https://git-lfs"):
        raise InputError('this is a Git LFS pointer, not the model. Fetch it with "git lfs pull".')
    try:
        return onnx.ModelProto.FromString(content)
    except (DecodeError, UnicodeDecodeError):
        raise InputError(f"this is not an ONNX model, or it is cut short. {_GET_IT_AGAIN}") from None


def convert(
    model: onnx.ModelProto,
    name: str,
    activation_bits: int,
    weight_bits: int,
    dims: Mapping[str, int],
    input_shapes: Mapping[str, Shape],
) -> Workload:
    """The workload of a model, which is left as it was."""
    _check_complete(model)
    assumptions: list[str] = []
    graph = build_graph(model)
    sizes = settle_inputs(graph, model.graph, dims, input_shapes, assumptions)
    infer_shapes(graph, model.graph, sizes)
    return Lowering(graph, activation_bits, weight_bits).run(name, assumptions)


def _check_complete(model: onnx.ModelProto) -> None:
    # A file that is cut between two fields still parses.
    if not model.graph.output or not model.opset_import:
        raise InputError(f"this is not a whole ONNX model: it has no outputs or no opset. {_GET_IT_AGAIN}")
    # Protobuf hands over a name that is not UTF-8 as bytes.
    names = (name for n in model.graph.node for name in (n.name, n.op_type, n.domain, *n.input, *n.output))
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"the names in the file are garbled. {_GET_IT_AGAIN}")
    opset = next((entry.version for entry in model.opset_import if not domain_name(entry.domain)), None)
    if opset is None and any(not domain_name(node.domain) for node in model.graph.node):
        raise InputError(f"the model does not say which opset it uses. {_GET_IT_AGAIN}")
    if opset is not None and opset < OLDEST_OPSET:
        raise InputError(
            f"opset {opset} is too old. Convert it to {OLDEST_OPSET} or later with onnx.version_converter."
        )
