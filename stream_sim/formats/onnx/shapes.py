"""Infers every shape in one walk of the graph, without weights and without stored shapes."""

from collections.abc import Callable, Mapping

import onnx
from onnx import helper

from stream_sim.formats.onnx import constants
from stream_sim.formats.onnx.graph import EXPORT_AGAIN, Graph, Node, Value
from stream_sim.formats.onnx.graph_inputs import Declared, declared_shape
from stream_sim.formats.onnx.operators import OPERATORS
from stream_sim.formats.onnx.operators.rule import TensorType
from stream_sim.formats.onnx.schemas import known_inputs, with_inference
from stream_sim.model.workload.limits import MAX_RANK, shape_fault
from stream_sim.support.errors import InputError

_ONNX_ERRORS = (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError, RuntimeError)
_AXES = ("axes", "axis", "batch_dims", "perm")


class Shapes:
    """Fills in the initializers at once, and then node by node. The file's stored shapes, with their
    named dimensions at `sizes`, serve only where inference fails; if `sizes` is None they are stale."""

    def __init__(self, graph: Graph, proto: onnx.GraphProto, sizes: Mapping[str, int] | None) -> None:
        infos = (*proto.value_info, *proto.output)
        self._types = {info.name: info.type for info in infos if info.type.tensor_type.HasField("shape")}
        self._sizes = sizes or {}
        stored = {info.name: found for info in infos if (found := _tensor_type(info.type, sizes or {}))}
        _read_initializers(graph, proto, stored)
        self._graph, self._stored = graph, {} if sizes is None else stored
        self._trusting: Node | None = None

    def infer(self, node: Node, estimate: Callable[[], dict[int, TensorType]], refusal: str | None = None) -> None:
        """`estimate` is the last resort. `refusal` says why an operator that we know is not modelled here."""

        def fallback(positions: list[int]) -> dict[int, TensorType]:
            types = {i: self._stored[name] for i in positions if (name := node.outputs[i].in_file) in self._stored}
            if types:
                self._trusting = self._trusting or node
            return types if len(types) == len(positions) else estimate() | types

        infer_node(node, fallback, refusal)

    def stored_shapes(self, node: Node) -> dict[int, tuple[int, ...]]:
        """Of a node's outputs, by position, as far as the file tells them."""
        return {i: self._stored[v.in_file].shape for i, v in node.outputs.items() if v.in_file in self._stored}

    def declared(self, value: Value) -> Declared:
        """Its shape in the file, with the names of its open axes."""
        return (value.in_file in self._types and declared_shape(self._types[value.in_file])) or ()

    def with_sizes(self, node: Node, sizes: Mapping[str, int]) -> dict[int, TensorType]:
        """The stored outputs of a node that these further sizes complete."""
        types = {i: self._types[v.in_file] for i, v in node.outputs.items() if sizes and v.in_file in self._types}
        return {i: found for i, each in types.items() if (found := _tensor_type(each, {**self._sizes, **sizes}))}

    def check_stored(self) -> None:
        """One stored shape that is wrong casts doubt on those that we had to take on trust."""
        if not self._trusting:
            return
        for value in (value for node in self._graph.nodes for value in node.outputs.values()):
            if value.in_file in self._stored and self._stored[value.in_file].shape != value.shape:
                raise self._trusting.error(
                    f'only the file tells its output shape, but the shapes there are stale: "{value.name}" '
                    f"is stored as {self._stored[value.in_file].shape} and is {value.shape}",
                    "Export the model at the sizes that you want.",
                )


def _tensor_type(type_proto: onnx.TypeProto, sizes: Mapping[str, int]) -> TensorType | None:
    declared = declared_shape(type_proto)
    if declared is None or any(isinstance(dim, str) and dim not in sizes for dim in declared):
        return None
    shape = tuple(sizes[dim] if isinstance(dim, str) else dim for dim in declared)
    return TensorType(shape, type_proto.tensor_type.elem_type)


def _read_initializers(graph: Graph, proto: onnx.GraphProto, stored: dict[str, TensorType]) -> None:
    tensors: dict[str, onnx.TensorProto | onnx.SparseTensorProto] = {t.name: t for t in proto.initializer}
    tensors |= {tensor.values.name: tensor for tensor in proto.sparse_initializer}
    inputs, outputs = ({info.name for info in infos} for infos in (proto.input, proto.output))
    for name, value in graph.sources.items():
        if name in tensors:
            constants.set_constant(value, tensors[name])
        elif name in inputs:
            continue
        elif name in stored and name not in outputs:  # an initializer that was removed whole
            value.shape, value.element_type = stored[name]
            value.is_constant = True
        elif readers := graph.readers()[value]:
            raise readers[0].error(f'it reads "{name}", which is no input, initializer or output of a node')
        else:
            raise InputError(f'no node makes the output "{name}". {EXPORT_AGAIN}')
        if fault := shape_fault(value.shape):
            raise InputError(f'initializer "{name}" {fault}. {EXPORT_AGAIN}')


def infer_node(
    node: Node, fallback: Callable[[list[int]], dict[int, TensorType]] | None = None, refusal: str | None = None
) -> None:
    """Fills in a node's outputs. `fallback` is asked for those, by position, that cannot be inferred."""
    if not constants.read_literal(node):
        _compute(node, fallback, refusal)
    for value in node.outputs.values():
        if fault := shape_fault(value.shape):
            raise (node.mismatch if min(value.shape) < 0 else node.too_large)(f'its output "{value.name}" {fault}')
        if 0 in value.shape and not value.is_constant:
            raise node.mismatch(f'its output "{value.name}" of shape {value.shape} is empty')


def _compute(node: Node, fallback: Callable[[list[int]], dict[int, TensorType]] | None, refusal: str | None) -> None:
    types = _output_types(node)
    is_constant = constants.gives_constants(node)
    results = constants.evaluate(node) if is_constant and constants.is_cheap(node, types) else {}
    if fallback and (unknown := [i for i in node.outputs if i not in results and i not in types]):
        types = fallback(unknown) | types
    for position, value in node.outputs.items():
        value.is_constant = is_constant
        if position in results:
            constants.set_data(value, results[position])
        elif position in types:
            value.shape, value.element_type = types[position]
        else:
            raise _unknown_shape(node, value, refusal)


def has_schema(node: Node) -> bool:
    return _schema(node) is not None


def _schema(node: Node) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(node.proto.op_type, node.opset, node.domain)
    except onnx.defs.SchemaError:
        return None


def _output_types(node: Node) -> dict[int, TensorType]:
    """The outputs that the operator's own rule, or else ONNX, can tell in full."""
    schema, rule = _schema(node), OPERATORS.get(node.op)
    if rule and rule.infer and rule.attributes is None:  # a user's, which need not be what ONNX means by the name
        return dict(enumerate(rule.infer(node)))
    if rule and not schema and not node.domain:
        raise node.error(f"opset {node.opset} has no such operator")
    if schema:
        _check_integers(node)
    try:
        if rule and rule.infer:
            if schema and not schema.deprecated:  # the checker refuses those, though runtimes take them
                _verify(node)
            return dict(enumerate(rule.infer(node)))
        return _ask_onnx(node, with_inference(schema)) if schema else {}
    except InputError:
        raise
    except _ONNX_ERRORS as error:
        shapes = ", ".join(f"{value.name} {value.shape}" for value in node.inputs.values())
        reason = str(error).strip().partition("\n")[0].split("Error] ")[-1].rstrip(". ")
        raise node.mismatch(f"ONNX rejects it with the inputs {shapes}: {reason}") from None


def _check_integers(node: Node) -> None:
    """ONNX's inference cuts some numbers to 32 bits, and keeps dimensions for a 1 alone, so it would mislead us."""
    if node.op == "Split" and 0 in node.inputs and (size := max(node.inputs[0].shape, default=0)) >= 2**31:
        raise node.too_large(f"an axis of {size:,} is too large for ONNX to split")
    for attribute in node.proto.attribute:
        numbers = [attribute.i, *attribute.ints]
        is_no_axis = attribute.name in _AXES and max(map(abs, numbers)) > MAX_RANK
        if is_no_axis or (attribute.name == "keepdims" and attribute.i not in (0, 1)):
            raise node.error(f'its "{attribute.name}" cannot be {node.attribute(attribute.name)}')


def _verify(node: Node) -> None:
    context = onnx.checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {node.proto.domain: node.opset}
    onnx.checker.check_node(node.proto, context)


def _ask_onnx(node: Node, schema: onnx.defs.OpSchema) -> dict[int, TensorType]:
    inputs = node.named_inputs.items()
    inferred = onnx.shape_inference.infer_node_outputs(
        schema,
        node.proto,
        {name: helper.make_tensor_type_proto(value.element_type, value.shape) for name, value in inputs},
        known_inputs(node),
        opset_imports=[helper.make_opsetid(node.domain, node.opset)],
    )
    for name, found in inferred.items():
        if min(sizes := [dim.dim_value for dim in found.tensor_type.shape.dim], default=0) < 0:
            raise node.mismatch(f'its output "{name}" {shape_fault(tuple(sizes))}')
    types = {i: _tensor_type(inferred[name], {}) for i in node.outputs if (name := node.proto.output[i]) in inferred}
    return {i: found for i, found in types.items() if found}


def _unknown_shape(node: Node, output: Value, refusal: str | None) -> InputError:
    problem = f'the shape of its output "{output.name}" is unknown'
    if refusal or not has_schema(node):
        return node.error(
            f"{refusal or 'this operator is not supported'}, and {problem}",
            "Export the model with standard ONNX operators, or with that shape stored in the file.",
        )
    for position, value in node.inputs.items():
        if position and value.is_constant and value.data is None and len(value.shape) <= 1:
            return node.error(
                f'{problem}, and the file does not hold the value of "{value.name}"',
                "Save the model with its small constants inside the file.",
            )
    return node.error(f"{problem} until the model runs", "Export it with fixed shapes, or cut it off here.")
