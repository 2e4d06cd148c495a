"""Layers that differ only in their names, as in a transformer's repeated blocks."""

from stream_sim.model.workload.network import Layer, Operand, Tensor, Workload
from stream_sim.model.workload.vector_work import functions_of


def identical_of(workload: Workload) -> list[int]:
    """For each layer, the index of the first that is like it."""
    first: dict[object, int] = {}
    return [first.setdefault(form_of(layer), index) for index, layer in enumerate(workload.layers)]


def form_of(layer: Layer) -> object:
    operands = tuple(map(_operand_form, layer.reads + layer.outputs))
    folded = tuple((fold.ops_per_point, functions_of(fold)) for fold in layer.folds)
    work = len(layer.inputs), layer.host_operations, layer.functions, folded, layer.mask, layer.online_outputs
    return (
        layer.op,
        layer.kind,
        layer.dims,
        layer.ops_per_point,
        layer.whole_loops,
        layer.macs,
        work,
        operands,
        layer.is_routed,
    )


def _operand_form(operand: Operand) -> object:
    return operand.axes, *((source.view, _tensor_form(source.tensor)) for source in operand.sources)


def _tensor_form(tensor: Tensor) -> object:
    return tensor.shape, tensor.bits, tensor.kind == "constant", tensor.density, tensor.pattern, tensor.packed_bits
