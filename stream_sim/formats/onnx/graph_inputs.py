"""Settles a graph's inputs: the sizes that the file leaves open, and which inputs are weights."""

import re
from collections.abc import Mapping

import onnx

from stream_sim.formats.onnx.graph import Graph, Node, Value
from stream_sim.model.workload.limits import SMALLER, shape_fault
from stream_sim.model.workload.views import Shape
from stream_sim.support.errors import InputError, did_you_mean, listing

Declared = tuple[int | str, ...]
"""A shape as a file has it: per axis a size, the name of an open size, or "" for one with no name."""

_PARAMETERS = {  # the positions of the inputs that are no data
    **dict.fromkeys(("Conv", "ConvTranspose", "Gemm", "BatchNormalization", "PRelu"), range(1, 5)),
    **dict.fromkeys(("ConvInteger", "QLinearConv", "com.microsoft.MatMulNBits", "com.microsoft.QGemm"), range(1, 9)),
    **dict.fromkeys(("com.microsoft.Attention", "com.microsoft.FusedConv", "com.microsoft.FusedGemm"), range(1, 3)),
    **dict.fromkeys(("GRU", "LSTM", "RNN"), range(1, 4)),
}
_REARRANGE = {"Identity", "Cast", "Transpose", "Reshape", "Squeeze", "Unsqueeze", "DequantizeLinear"}
_PAST = re.compile("past|cache", re.IGNORECASE)
_NOT_A_BATCH = re.compile(r"seq|len|time|step|token|frame|height|width|channel|^[hwtl]$", re.IGNORECASE)


def declared_shape(type_proto: onnx.TypeProto) -> Declared | None:
    if not type_proto.tensor_type.HasField("shape"):
        return None
    return tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param.strip("?")
        for dim in type_proto.tensor_type.shape.dim
    )


def fed_inputs(proto: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Those without an initializer. Older files list their weights as inputs too."""
    stored = {t.name for t in proto.initializer} | {t.values.name for t in proto.sparse_initializer}
    return [info for info in proto.input if info.name not in stored]


def settle_inputs(
    graph: Graph,
    proto: onnx.GraphProto,
    dims: Mapping[str, int],
    input_shapes: Mapping[str, Shape],
    assumptions: list[str],
) -> dict[str, int] | None:
    """Fills in the inputs. Returns the size of each named dimension, or None if `input_shapes`
    overrides a fixed size, since the shapes stored in the file then no longer hold."""
    types = {info.name: info.type for info in fed_inputs(proto)}
    declared = {name: declared_shape(type_proto) for name, type_proto in types.items()}
    _check_names(declared, input_shapes)
    for name, kind in ((name, type_proto.WhichOneof("value")) for name, type_proto in types.items()):
        if name in graph.sources and kind in ("sequence_type", "optional_type", "map_type"):
            raise InputError(
                f'input "{name}" is no tensor, but of {kind}. Export the model with tensors as its inputs.'
            )
    borrowing = _borrowed_keys(graph)
    check_sizes(
        {name: size for name, size in dims.items() if not any(name in (declared.get(k) or ()) for k in borrowing)}
    )
    sizes = dict(dims)
    overrides = [_bind(name, declared[name], shape, sizes) for name, shape in input_shapes.items()]
    used = {name: input_shapes.get(name, shape) for name, shape in declared.items() if name in graph.sources}
    for name, shape in _close(used, sizes, assumptions).items():
        value = graph.sources[name]
        value.shape, value.element_type = shape, types[name].tensor_type.elem_type
        if any(sizes.get(dim) == 0 for dim in declared[name] or () if isinstance(dim, str)) or (
            0 in shape and name in borrowing
        ):
            value.is_constant = True  # an empty past, of which nothing is left to read
        elif 0 in shape:
            raise InputError(f'input "{name}" of shape {shape} is empty. Add {_shape_flag(name, shape)}.')
        if fault := shape_fault(shape):
            raise InputError(f'input "{name}" {fault}. {SMALLER}')
    named = [] if proto.initializer or proto.sparse_initializer else _pytorch_parameters(list(declared))
    by_use = _weights_among([graph.sources[name] for name in used], graph)
    if weights := dict.fromkeys([*by_use, *(graph.sources[name] for name in named if name in used)]):
        for value in weights:
            value.is_constant = True
        names = listing(value.name for value in weights)
        assumptions.append(f"Inputs used only as weights or other parameters are constants: {names}.")
    return None if any(overrides) else sizes


def check_sizes(dims: Mapping[str, int]) -> None:
    """Of all sizes, only the length of a cache may be 0."""
    for name, size in dims.items():
        if not size and not _PAST.search(name):
            raise InputError(f"--dim {name}: 0 is not a size. Give a whole number of 1 or more.")


def _borrowed_keys(graph: Graph) -> set[str]:
    """The inputs that may be empty, since an attention without new keys reads the cache of another layer."""
    attentions = (node for node in graph.nodes if node.op == "com.microsoft.GroupQueryAttention" and 3 in node.inputs)
    return {node.inputs[n].name for node in attentions for n in (1, 2) if n in node.inputs}


def open_dims(proto: onnx.GraphProto) -> list[str]:
    """The names of the inputs' open dimensions."""
    shapes = (declared_shape(info.type) or () for info in fed_inputs(proto))
    return list(dict.fromkeys(dim for shape in shapes for dim in shape if dim and isinstance(dim, str)))


def no_such_dim(name: str, proto: onnx.GraphProto) -> InputError:
    cure = did_you_mean(name, named) if (named := open_dims(proto)) else "To change a fixed size, use --input-shape."
    return InputError(
        f'--dim {name}: no input has an open dimension "{name}", and the data decide no such number. {cure}'
    )


def _check_names(declared: dict[str, Declared | None], input_shapes: Mapping[str, Shape]) -> None:
    for name in input_shapes:
        if name not in declared:
            raise InputError(f'--input-shape {name}: no input is "{name}". {did_you_mean(name, declared)}')


def _bind(name: str, declared: Declared | None, given: Shape, sizes: dict[str, int]) -> bool:
    """Adds the named sizes that a given shape implies. Says whether it overrides a fixed size."""
    if declared is None:
        return False
    if len(declared) != len(given):
        raise InputError(
            f"--input-shape {name}: this input has {len(declared)} axes, not {len(given)}. "
            f"Write {_shape_flag(name, declared)}."
        )
    pairs = list(zip(declared, given, strict=True))
    for dim, size in pairs:
        if dim and isinstance(dim, str) and sizes.setdefault(dim, size) != size:
            raise InputError(
                f'--input-shape {name}: "{dim}" is {size} here but {sizes[dim]} elsewhere. Give it one size.'
            )
    return any(isinstance(dim, int) and dim != size for dim, size in pairs)


def _close(declared: dict[str, Declared | None], sizes: dict[str, int], assumptions: list[str]) -> dict[str, Shape]:
    """Every input's shape, with an open batch as 1."""
    ranked = {name: shape for name, shape in declared.items() if shape is not None}
    missing = {f'the shape of "{name}"': f"--input-shape {name}=N,..." for name in declared.keys() - ranked}
    for dim in _batch_names(list(ranked.values())):
        if dim not in sizes:
            sizes[dim] = 1
            assumptions.append(f'The open batch "{dim}" is 1. For more samples at once, give --batch N.')
    shapes = {}
    for name, shape in ranked.items():
        known = [sizes.get(dim, dim) if isinstance(dim, str) else dim for dim in shape]
        if len(shape) > 1 and shape[0] == "" and not any(map(_says_batch, shape)):
            assumptions.append(f'The open batch of "{name}" is 1. For more samples at once, give --batch N.')
            known[0] = 1
        if "" in known:
            missing[f'unnamed axes of "{name}"'] = _shape_flag(name, tuple(known))
        missing |= {f'"{dim}"': dim_flag(dim) for dim in known if dim and isinstance(dim, str)}
        shapes[name] = tuple(dim for dim in known if isinstance(dim, int))
    if missing:
        what = sorted(missing)
        flags = " ".join(missing[item] for item in what)
        raise InputError(f"the model leaves sizes open: {', '.join(what)}. Add {flags}, with a size for N.")
    return shapes


def named_batch(sizes: Mapping[str, int]) -> int | None:
    return min((size for name, size in sizes.items() if _says_batch(name)), default=None)


def _says_batch(dim: int | str) -> bool:
    return isinstance(dim, str) and "batch" in dim.casefold() and not _NOT_A_BATCH.search(dim)


def _batch_names(shapes: list[Declared]) -> list[str]:
    """The names that say "batch". Failing those, names that only ever lead and suggest nothing else."""
    names = [dim for shape in shapes for dim in shape if _says_batch(dim)]
    if not names:
        inner = {dim for shape in shapes for dim in shape[1:]}
        names = [shape[0] for shape in shapes if len(shape) > 1 and shape[0] not in inner]
    return [d for d in dict.fromkeys(names) if d and isinstance(d, str) and not _NOT_A_BATCH.search(d)]


def dim_flag(name: str, number: int | str = "N") -> str:
    return f"--dim {name}={number}" if name.isidentifier() else f'--dim "{name}={number}"'


def _shape_flag(name: str, shape: Declared) -> str:
    return f"--input-shape {name}={','.join(str(d) if d and isinstance(d, int) else 'N' for d in shape)}"


def _pytorch_parameters(names: list[str]) -> list[str]:
    """The inputs that stand for weights in PyTorch's export without them, where they follow the data.

    Their use cannot tell: a MatMul or an Add may as well read two inputs of data.
    """

    def is_telling(name: str) -> bool:
        # Unnamed data is numbered by its position, and what the exporter derives from weights beyond that.
        derived = re.fullmatch(r"onnx::\w+_(\d{1,18})", name)
        return int(derived[1]) >= len(names) if derived else "." in name and name.endswith(("weight", "bias"))

    first = next((position for position, name in enumerate(names) if is_telling(name)), 0)
    return [name for name in names[first:] if is_telling(name) or "." in name] if first else []


def _weights_among(inputs: list[Value], graph: Graph) -> list[Value]:
    """The inputs that serve only as parameters, of operators whose data comes from other inputs."""
    readers = graph.readers()

    def users(value: Value) -> list[tuple[Node, Value]]:
        found, pending = [], [value]
        while pending:
            for node in readers[value := pending.pop()]:
                if node.op in _REARRANGE and node.inputs.get(0) is value and 0 in node.outputs:
                    pending.append(node.outputs[0])
                else:
                    found.append((node, value))
        return found

    def is_parameter(node: Node, value: Value) -> bool:
        return all(i in _PARAMETERS.get(node.op, ()) for i, read in node.inputs.items() if read is value)

    uses = {value: users(value) for value in inputs}
    candidates = [value for value in inputs if uses[value] and all(is_parameter(*u) for u in uses[value])]
    data = set(inputs) - set(candidates)
    for node in graph.nodes:
        if not data.isdisjoint(node.inputs.values()):
            data.update(node.outputs.values())
    return [value for value in candidates if all(node.inputs.get(0) in data for node, _ in uses[value])]
