"""A PyTorch module with example inputs, as an ONNX model from PyTorch's own exporter."""

import ast
import logging
import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from stream_sim.support.errors import InputError

if TYPE_CHECKING:
    import onnx

_OPSET = 23  # the first with Attention and RMSNormalization
_MOST_KEPT = 1024  # elements of a tensor, unless the weights are wanted: shapes and scales are smaller
_PRODUCTS = ("Conv", "ConvTranspose", "MatMul", "Gemm", "Einsum", "Attention", "LSTM", "GRU")
_FORM = "Give (module, example_inputs): a tensor, a tuple of arguments, or a dict of keywords."


def is_module(source: Any) -> bool:
    """With or without its inputs. Whoever has a module has imported torch."""
    first = source[0] if isinstance(source, tuple | list) and len(source) == 2 else source
    return (torch := sys.modules.get("torch")) is not None and isinstance(first, torch.nn.Module)


def exported(source: Any, with_weights: bool = False) -> Any:
    """Any other workload stays as it is."""
    if not is_module(source):
        return source
    module, inputs = source if isinstance(source, tuple | list) else (source, None)
    name = type(module).__name__
    if inputs is None or is_module(inputs):
        raise InputError(f"{name}: a PyTorch module needs example inputs. {_FORM}")
    try:
        import onnxscript
    except ImportError:
        raise InputError(
            f'{name}: PyTorch\'s exporter needs onnxscript. Install stream-sim with its extra: pip install ".[torch]".'
        ) from None
    graph = (model := _export(module, inputs, name)).graph
    for value in graph.initializers.values():
        tensor = value.const_value
        if getattr(tensor.raw, "is_meta", False) or (tensor.size > _MOST_KEPT and not with_weights):
            value.const_value = _without_values(tensor)
    proto: onnx.ModelProto = onnxscript.ir.to_proto(model)
    proto.graph.name = name
    _name_after_modules(proto.graph, {path for path, each in module.named_modules() if not any(each.children())})
    return proto


def _export(module: Any, inputs: Any, name: str) -> Any:
    """As in inference, whatever mode the module is in. Unoptimised, since that needs the weights' values."""
    import torch

    keywords = dict(inputs) if isinstance(inputs, Mapping) else {}
    arguments = () if keywords else tuple(inputs) if isinstance(inputs, tuple | list) else (inputs,)
    modes = [(each, each.training) for each in module.modules()]
    logging.getLogger("torch.onnx._internal.exporter._registration").setLevel(logging.ERROR)  # it asks for torchvision
    try:
        with warnings.catch_warnings(action="ignore"):
            options: dict[str, Any] = {"opset_version": _OPSET, "dynamo": True, "optimize": False, "verbose": False}
            return torch.onnx.export(module.eval(), arguments, kwargs=keywords, **options).model
    except torch.onnx.OnnxExporterError as error:
        reason = str(error.__cause__ or error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"{name}: PyTorch cannot export it: {reason}. "
            "Check the example inputs, and that torch.export.export takes it."
        ) from error
    finally:
        for each, is_training in modes:
            each.training = is_training


def _without_values(tensor: Any) -> Any:
    import onnx
    from onnxscript import ir

    return ir.from_proto(onnx.TensorProto(name=tensor.name, data_type=int(tensor.dtype), dims=tensor.shape.numpy()))


def _name_after_modules(graph: "onnx.GraphProto", leaves: set[str]) -> None:
    """A call of a module without children has the module's path. Any other has the function's name after it."""
    calls: dict[tuple[str, str], list[onnx.NodeProto]] = defaultdict(list)
    for node in graph.node:
        scopes = next((x.value for x in node.metadata_props if x.key == "pkg.torch.onnx.name_scopes"), "[]")
        path, function = ["", "", *ast.literal_eval(scopes)][-2:]
        calls[path, function].append(node)
    taken = Counter[str]()
    with_products = {path for (path, _), nodes in calls.items() if any(map(_is_product, nodes))}
    for (path, function), nodes in calls.items():
        is_whole = path and path in leaves and (path not in with_products or any(map(_is_product, nodes)))
        base = path if is_whole else f"{path}.{function.rstrip('0123456789').rstrip('_')}".strip(".")
        main = next(filter(_is_product, nodes), nodes[-1])
        for node in nodes:
            name = base if node is main and base else f"{base}.{node.op_type}".strip(".")
            taken[name] += 1
            node.name = name if taken[name] == 1 else f"{name}_{taken[name]}"


def _is_product(node: "onnx.NodeProto") -> bool:
    return node.op_type in _PRODUCTS
